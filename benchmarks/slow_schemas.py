"""Schemas that take xgrammar's own compiler seconds, on real vLLM beside another client's stream.

    python -m benchmarks.slow_schemas

The template shows no schemas, so that the time is the grammar's and not a long prompt's.
"""

import resource
import sys
import tempfile
import threading
import time
from itertools import pairwise
from pathlib import Path

import httpx
import psutil

from benchmarks import conversations
from benchmarks.side_by_side import Servers, argument_parser
from parsers.json_spelling import Json
from tests.serving import CHAT
from tests.support import tool, user, wait_until

TEMPLATE = (
    "{% if tools %}{{ tools[0].function.description }}{% endif %}"
    "{% for message in messages %}{{ message.content }}{% endfor %}"
)
HEADROOM_BYTES = 2**30
STR = {"type": "string"}


def one(**properties: Json) -> list[Json]:
    return [tool("f", {"type": "object", "properties": properties}, description="A tool.")]


def nested(depth: int) -> Json:
    return {"type": "object", "properties": {"a": nested(depth - 1)}} if depth else STR


TOOLS = {
    "one string": one(a=STR),
    "maxLength 128": one(a={**STR, "maxLength": 128}),
    "maxLength 2,000": one(a={**STR, "minLength": 1, "maxLength": 2000}),
    "enum of 10,000": one(a={"enum": [f"value_{number}" for number in range(10_000)]}),
    "^[a-z]{1,10000}$": one(a={**STR, "pattern": "^[a-z]{1,10000}$"}),
    "1,000 optional properties": one(**{f"key_{number}": STR for number in range(1000)}),
    "nested bounded regex": one(a={**STR, "pattern": "^(([a-z]{1,50}-){1,50}x){1,50}$"}),
    "depth 32": one(a=nested(32)),
    "512 tools": conversations.tools(512),
    "1,025 tools": conversations.tools(1025),
}


def stream(url: str, arrivals: list[float], done: threading.Event) -> None:
    body = {"messages": [user("Count.")], "stream": True, "logit_bias": {"0": 100}}
    with httpx.stream("POST", url + CHAT, json=body, timeout=60) as reply:
        for _ in reply.iter_raw():
            arrivals.append(time.perf_counter())
            if done.is_set():
                return


def first_token(url: str, tools: list[Json]) -> tuple[int, float, float]:
    """Its status and seconds, and the longest gap in the other client's stream meanwhile."""
    arrivals, done = list[float](), threading.Event()
    other = threading.Thread(target=stream, args=(url, arrivals, done))
    other.start()
    wait_until(lambda: len(arrivals) > 2)
    body = {"messages": [user("Go.")], "tools": tools, "max_tokens": 1}
    reply = httpx.post(url + CHAT, json=body, timeout=120)
    done.set()
    other.join()
    gap = max(later - earlier for earlier, later in pairwise(arrivals))
    return reply.status_code, reply.elapsed.total_seconds(), gap


def cap_memory() -> None:
    for process in psutil.Process().children(recursive=True):
        cap = process.memory_info().data + HEADROOM_BYTES
        process.rlimit(resource.RLIMIT_DATA, (cap, cap))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--formats", nargs="+", default=["hermes", "qwen3_xml"])
    parser.add_argument("--only", nargs="+", choices=TOOLS, default=list(TOOLS), metavar="NAME")
    parser.add_argument("--limit", type=float, default=2, help="seconds for one tool")
    args, worst = parser.parse_args(), 0.0
    with tempfile.TemporaryDirectory() as folder:
        template = Path(folder, "template.jinja")
        template.write_text(TEMPLATE)
        for format in args.formats:
            with Servers(args) as start:
                flags = f"--tool-call-parser {format} --chat-template {template}"
                flags += " --tool-strict-level parameter"
                url = start.callgate(format, flags).url
                first_token(url, one(warm=STR))
                cap_memory()
                for name in args.only:
                    tools = TOOLS[name]
                    status, seconds, gap = first_token(url, tools)
                    print(
                        f"| {format} | {name} | {status} | {seconds:.2f} | {gap:.2f} |", flush=True
                    )
                    if len(tools) == 1:
                        worst = max(worst, seconds if status < 500 else float("inf"))
    sys.exit(f"The slowest schema took {worst:.1f} s." if worst > args.limit else None)


if __name__ == "__main__":
    main()
