"""callgate beside `vllm serve` on a GPU, on dummy weights that recite recorded turns.

python -m benchmarks.recital TRACE.jsonl ... [--data BFCL]

All else is real: HTTP, prefill, kernels, graphs, masks and drafts. It needs vLLM 0.36. No turn is
asked twice, since a drafter would remember it.
"""

import argparse
import asyncio
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from statistics import fmean

from transformers import AutoTokenizer, Qwen3Config

from benchmarks import prompter
from benchmarks.traces import Player, bfcl_half, calls_of, half_of
from gateway.bench.cases import Case
from gateway.bench.client import Reply, Server, connect, send
from gateway.bench.scoring import is_valid_call
from gateway.bench.workload import Workload, request_body
from parsers.json_spelling import Json
from tests.processes import PRIVATE, SERVING, VLLM_SERVING, callgate, running, vllm_command
from tests.serving import free_port
from tests.support import GRANITE, user

# The sizes of Qwen2.5-7B. The vocabulary is Granite's.
SHAPE = {
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
}
CONTEXT, LONGEST_PROMPT = 65536, 56000
# Sized for three servers in 80 GB.
FLAGS = "--max-num-seqs 256 --kv-cache-memory-bytes 7000000000 --gpu-memory-utilization 0.25"
PEERS = {"vllm serve": None, "suffix decoding": {"method": "suffix"}}
CHAT_TOKENS = 64


@dataclass(frozen=True)
class Ask:
    body: Json
    reply: list[int]


def recorded(player: Player, conversations: list[list[Case]]) -> Iterator[Ask]:
    """Without invalid calls, after which a recital could not go on."""
    for case in (case for cases in conversations for case in cases):
        if (case.recorded or case.expected) and all(
            is_valid_call(case, call.name, json.loads(call.arguments)) for call in calls_of(case)
        ):
            turn = player.turn(case)
            if len(turn.prompt) < LONGEST_PROMPT and len(turn.output) < prompter.FIRST_REPLY:
                yield Ask(request_body(case, Workload()), turn.output)


def chat(end: int) -> Iterator[Ask]:
    """Noise that no drafter can guess, to show what having one costs."""
    noise = random.Random(0)
    while True:
        body = {"messages": [user(f"Tell story {noise.random()}.")]}
        yield Ask(body, [*noise.choices(range(1000, 20000), k=CHAT_TOKENS), end])


def write_model(folder: Path, shape: Json) -> int:
    """Returns the token that ends a turn."""
    tokenizer = AutoTokenizer.from_pretrained(GRANITE)
    tokenizer.save_pretrained(folder)
    end = int(tokenizer.eos_token_id)
    fields = {"architectures": ["Qwen3ForCausalLM"], "dtype": "bfloat16", "eos_token_id": end}
    sizes = {"vocab_size": len(tokenizer), "max_position_embeddings": CONTEXT}
    Qwen3Config(**fields | sizes | shape).save_pretrained(folder)
    return end


def start_servers(
    stack: ExitStack, folder: Path, args: argparse.Namespace, replies: list[list[int]]
) -> list[Server]:
    environment = prompter.install(folder, replies) | PRIVATE | {"TORCHDYNAMO_DISABLE": "0"}
    model, flags = folder / "model", f"--served-model-name m --load-format dummy {args.flags}"
    ours = stack.enter_context(callgate(f"{model} {flags}", folder / "callgate", **environment))
    peers = []
    for name, speculation in args.peers.items():
        command = vllm_command(model, port := free_port(), flags)
        command += ["--enable-auto-tool-choice", "--tool-call-parser", "granite4"]
        command += ["--speculative-config", json.dumps(speculation)] if speculation else []
        peer = stack.enter_context(running(command, folder / name, **environment))
        peers.append((peer, Server(name, f"http://127.0.0.1:{port}")))
    url = ours.wait_for(SERVING)[1]
    print(ours.wait_for(r"vllm [\d.]+, .*")[0], file=sys.stderr)
    return [Server("callgate", url), *(one for peer, one in peers if peer.wait_for(VLLM_SERVING))]


async def play(server: Server, bodies: list[Json], clients: int) -> list[Reply]:
    """Each client asks for a run of turns, in a conversation whose history is already cached."""
    ends = [len(bodies) * number // clients for number in range(clients + 1)]
    lanes = [bodies[start:end] for start, end in pairwise(ends)]
    async with connect(server, 120) as client:

        async def ask(lane: list[Json]) -> list[Reply]:
            return [await send(client, body) for body in lane]

        for lane in lanes:
            await send(client, lane[0] | {"max_tokens": 1})
        return [reply for lane in await asyncio.gather(*map(ask, lanes)) for reply in lane]


def print_row(name: str, clients: int, asks: list[Ask], results: list[list[Reply]]) -> None:
    ours, *peers = (fmean(reply.seconds for reply in replies) for replies in results)
    strays = [
        sum(r.completion_tokens != len(a.reply) for r, a in zip(replies, asks, strict=True))
        for replies in results
    ]
    cells = [name, clients, len(asks), f"{fmean(len(ask.reply) for ask in asks):.0f}"]
    cells += [f"{ours:.3f}", *(f"{peer:.3f} ({peer / ours:.2f}x)" for peer in peers)]
    print("|", " | ".join(map(str, cells)), "|", " / ".join(map(str, strays)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path)
    parser.add_argument("--data", type=Path, help="BFCL's files")
    parser.add_argument("--clients", nargs="+", type=int, default=[1, 16, 64])
    parser.add_argument("--turns", type=int, default=24, help="for a row with few clients")
    parser.add_argument("--shape", type=json.loads, default=SHAPE, help="of the model")
    parser.add_argument("--peers", type=json.loads, default=PEERS, help="speculative configs")
    parser.add_argument("--flags", default=FLAGS, help="for every engine")
    args, player = parser.parse_args(), Player()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        end = write_model(folder / "model", args.shape)
        sources = {path.stem: recorded(player, half_of(path, False)) for path in args.traces}
        if args.data:
            sources["BFCL"] = recorded(player, bfcl_half(args.data, False))
        rows = [
            (name, clients, asks)
            for name, source in (sources | {"Plain chat": chat(end)}).items()
            for clients in args.clients
            if (asks := list(islice(source, max(args.turns, 5 * clients))))
            and len(asks) >= min(args.turns, 3) * clients
        ]
        replies = [ask.reply for *_, asks in rows for ask in asks]
        servers, number = start_servers(stack, folder, args, replies), prompter.FIRST_REPLY
        names = " | ".join(server.name for server in servers)
        print(f"| Mean seconds a turn | Clients | Turns | Tokens | {names} | Not as recorded |")
        for name, clients, asks in rows:
            bodies = [
                ask.body | {"model": "m", "temperature": 0, "max_tokens": number + at}
                for at, ask in enumerate(asks)
            ]
            number += len(asks)
            print_row(name, clients, asks, [asyncio.run(play(s, bodies, clients)) for s in servers])


if __name__ == "__main__":
    main()
