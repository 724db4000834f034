"""CPU time of callgate's front end beside vLLM's, each on vLLM's protocol with a scripted core.

    python -m benchmarks.front_end

`vllm-rs` takes part if the installed vLLM has it, as the official 0.36 does.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import vllm
from transformers import AutoTokenizer

from benchmarks import conversations
from benchmarks.conversations import Json
from tests.e2e.engine_core import ScriptedCore
from tests.processes import PRIVATE, START_SECONDS, running
from tests.serving import CHAT, free_port
from tests.support import GRANITE, OSLO, hermes, wait_until

CONTEXT = 65_536
FLAGS = f"--host 127.0.0.1 --max-model-len {CONTEXT} --enable-auto-tool-choice"
# callgate does not draft for a core that it has not started. Here it must do that work as well.
_DRAFTING = (
    "from dataclasses import replace; from gateway.cli import main; "
    "from gateway.engines.vllm.engine import VllmEngine as E; start = E.start; "
    "E.start = lambda self: replace(start(self), drafts=True); "
    "E.generate = lambda self, *job: "
    "self._generate(*job, job[2].drafting_args(remember=True, chat=True)); main()"
)
_STOCK_JINJA = (
    "from unittest.mock import patch; "
    "from transformers.utils.chat_template_utils import _compile_jinja_template as stock; "
    "patch('gateway.prompt.template.compile_template', stock).start(); "
)
_SERVE = ["serve", GRANITE, "--enforce-eager"]
COMMANDS = {
    "callgate": [sys.executable, "-c", _DRAFTING, *_SERVE],
    "callgate on stock Jinja": [sys.executable, "-c", _STOCK_JINJA + _DRAFTING, *_SERVE],
    "vLLM's Python server": [
        *(sys.executable, "-m", "vllm.entrypoints.openai.api_server", "--model", GRANITE),
        *("--enforce-eager", "--tool-call-parser", "hermes"),
    ],
    "vllm-rs": [
        *(str(Path(vllm.__file__).with_name("vllm-rs")), "serve", GRANITE),
        *("--tool-call-parser", "hermes"),
    ],
}
ENVIRONMENT = {
    "PYTHONPATH": os.pathsep.join([str(Path("tests/e2e/no_device").resolve()), os.getcwd()]),
    "VLLM_ALLOW_LONG_MAX_MODEL_LEN": "1",
    **PRIVATE,
}
TOKENIZER = AutoTokenizer.from_pretrained(GRANITE)


@dataclass(frozen=True)
class FrontEnd:
    process: psutil.Process
    core: ScriptedCore
    url: str

    def play(self, text: str, tokens_a_step: int = 1) -> int:
        self.core.tokens_a_step = tokens_a_step
        self.core.tokens = [*TOKENIZER.encode(text), TOKENIZER.eos_token_id]
        return len(self.core.tokens)

    def cpu_seconds(self) -> float:
        # The clock of another process, to the nanosecond.
        return time.clock_gettime((~self.process.pid << 3) | 2)


@contextmanager
def start(command: list[str]) -> Iterator[FrontEnd]:
    core, port = ScriptedCore(CONTEXT), free_port()
    core.start()
    command = [*command, *f"{FLAGS} {core.flags} --port {port}".split()]
    with (
        tempfile.TemporaryDirectory() as folder,
        running(command, Path(folder), **ENVIRONMENT) as server,
    ):
        front_end = FrontEnd(server.process, core, f"http://127.0.0.1:{port}")

        def is_up() -> bool:
            assert server.process.poll() is None, server.log.read_text()
            try:
                return httpx.get(f"{front_end.url}/health").is_success
            except httpx.TransportError:
                return False

        wait_until(is_up, START_SECONDS)
        yield front_end


def turn_cost(servers: dict[str, FrontEnd], first_turn: int, jobs: int) -> tuple[int, list[float]]:
    """Mean prompt tokens, and each server's CPU seconds a turn as each job's history grows."""
    seconds, tokens = dict.fromkeys(servers, 0.0), []
    with httpx.Client(timeout=60) as client:
        for job in range(jobs):
            body = {"model": GRANITE, "tools": conversations.tools(30), "max_tokens": 200}
            for turn in range(11):
                messages = conversations.history(first_turn + turn, seed=1000 * first_turn + job)
                for name, server in servers.items():
                    # In one step, since what each token costs has its own rows.
                    server.play(hermes("get_weather", OSLO), tokens_a_step=100)
                    before = server.cpu_seconds()
                    reply = client.post(server.url + CHAT, json={**body, "messages": messages})
                    assert reply.json()["choices"][0]["finish_reason"] == "tool_calls", reply.text
                    # What is left to do after the reply belongs to this turn too.
                    time.sleep(0.01)
                    # The first request stands for all the turns that led up to it.
                    seconds[name] += (server.cpu_seconds() - before) * bool(turn)
                tokens.append(reply.json()["usage"]["prompt_tokens"])
    return sum(tokens) // len(tokens), [total / (10 * jobs) for total in seconds.values()]


def token_cost(servers: dict[str, FrontEnd], text: str, rounds: int) -> list[float]:
    body = {"model": GRANITE, "messages": conversations.history(0), "stream": True}
    body |= {"tools": conversations.tools(1), "max_tokens": 4000}

    async def streams(url: str) -> None:
        async with httpx.AsyncClient(timeout=120) as client:
            replies = await asyncio.gather(*(client.post(url, json=body) for _ in range(16)))
        assert all(reply.text.rstrip().endswith("[DONE]") for reply in replies)

    seconds = dict.fromkeys(servers, 0.0)
    for round in range(rounds + 1):
        for name, server in servers.items():
            tokens, before = 16 * server.play(text), server.cpu_seconds()
            asyncio.run(streams(server.url + CHAT))
            seconds[name] += (server.cpu_seconds() - before) * bool(round) / (tokens * rounds)
    return list(seconds.values())


def row(work: str, costs: list[float], unit: float) -> str:
    ours, *peers = costs
    cells = [f"{ours * unit:.1f}", *(f"{peer * unit:.1f} ({peer / ours:.1f}x)" for peer in peers)]
    return f"| {work} | {' | '.join(cells)} |"


def measure(servers: dict[str, FrontEnd], rounds: int) -> Iterator[str]:
    yield f"| vLLM {vllm.__version__} | {' | '.join(servers)} |\n{'|---' * (len(servers) + 1)}|"
    turn_cost(servers, 1, 1)
    for first_turn in (11, 148):
        tokens, costs = turn_cost(servers, first_turn, rounds)
        yield row(f"ms a turn, {tokens:,} tokens", costs, 1e3)
    prose: Json = conversations.turn(0)[1]
    for kind, text in (
        ("text", 3 * prose["content"]),
        ("arguments", hermes("get_weather", {"city": 3 * prose["content"], "unit": "c"})),
    ):
        yield row(f"µs a streamed token of {kind}", token_cost(servers, text, rounds), 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    args = parser.parse_args()
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(start(COMMANDS[name]))
            for name in args.only
            if Path(COMMANDS[name][0]).exists()
        }
        for line in measure(servers, args.rounds):
            print(line, flush=True)


if __name__ == "__main__":
    main()
