"""Dear schemas, patterns and grammars, on real vLLM beside another client's stream.

    python -m benchmarks.hostile                    # the list below
    python -m benchmarks.hostile --generate 600     # seeded ones, for that many seconds
    python -m benchmarks.hostile --cases FILE.jsonl # each line's `body`, with default settings

Each request is sent twice: for one token, which is timed, and then whole. Every process has 1 GiB
of memory to spare. But for `--cases`, the template shows no schemas, so that the time is the
grammar's and not a long prompt's.
"""

import itertools
import json
import random
import resource
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import httpx
import psutil

from benchmarks import conversations
from benchmarks.side_by_side import Servers, argument_parser
from parsers.json_spelling import Json
from tests.grammars import generators
from tests.grammars.lark_grammars import REALISTIC
from tests.serving import CHAT
from tests.support import tool, user, wait_until

# It shows the tools of the probe at start-up, or else callgate would list all tools itself.
TEMPLATE = (
    "{% if tools and 'sample' in tools[0].function.description %}{{ tools }}{% endif %}"
    "{% for message in messages %}{{ message.content }}{% endfor %}"
)
HEADROOM_BYTES = 2**30
JSON_HEADERS = {"content-type": "application/json"}
STR = {"type": "string"}


def function(parameters: Json) -> list[Json]:
    return [tool("f", parameters, description="A tool.")]


def one(**properties: Json) -> list[Json]:
    return function({"type": "object", "properties": properties, "required": [*properties][:1]})


def custom(definition: str, syntax: str = "lark") -> list[Json]:
    format = {"type": "grammar", "grammar": {"syntax": syntax, "definition": definition}}
    return [{"type": "custom", "custom": {"name": "f", "description": "A tool.", "format": format}}]


def nested(depth: int) -> Json:
    return {"type": "object", "properties": {"a": nested(depth - 1)}} if depth else STR


def enum(prefix: str, count: int) -> Json:
    return {"enum": [f"{prefix}{number}" for number in range(count)]}


TOOLS = {
    "one string": one(a=STR),
    "maxLength 40": one(a={**STR, "maxLength": 40}),
    "maxLength 2,000": one(a={**STR, "minLength": 1, "maxLength": 2000}),
    "enum of 10,000": one(a=enum("value_", 10_000)),
    "oneOf two enums of 50,000": one(a={"oneOf": [enum("a", 50_000), enum("b", 50_000)]}),
    "1,000 optional properties": one(**{f"key_{number}": STR for number in range(1000)}),
    "depth 32": one(a=nested(32)),
    "references that double": function(generators.doubling_references()),
    r".*\S.*": one(a={**STR, "pattern": r".*\S.*"}),
    "^[a-z]{1,10000}$": one(a={**STR, "pattern": "^[a-z]{1,10000}$"}),
    "nested counted repeats": one(a={**STR, "pattern": "^(([a-z]{1,50}-){1,50}x){1,50}$"}),
    "nested empty repeats": one(a={**STR, "pattern": "^(?:(?:(?:a{0}){9999}){9999}){9999}$"}),
    **{f"Lark: {name}": custom(grammar) for name, grammar in generators.DEAR_LARK.items()},
    **{f"Lark: {name}": custom(grammar) for name, (grammar, _, _) in REALISTIC.items()},
    "512 tools": conversations.tools(512),
    "1,025 tools": conversations.tools(1025),
}


def forcing(tools: list[Json]) -> Json:
    return {"messages": [user("Go.")], "tools": tools, "tool_choice": "required", "max_tokens": 30}


def generated(seconds: float, first_seed: int) -> Iterator[tuple[str, Json]]:
    deadline = time.monotonic() + seconds
    for seed in itertools.count(first_seed):
        generator = random.Random(seed)
        if seed % 3 == 0:
            tools = function(generators.some_schema(generator))
        elif seed % 3 == 1:
            tools = custom(generators.some_pattern(generator, 4, 999, is_regular=False), "regex")
        else:
            tools = custom(generators.some_lark(generator))
        yield f"seed {seed}", forcing(tools) | {"temperature": 1}
        if time.monotonic() > deadline:
            return


def stream(url: str, arrivals: list[float], done: threading.Event) -> None:
    body = {"messages": [user("Count.")], "stream": True, "logit_bias": {"1000": 100}}
    with httpx.stream("POST", url + CHAT, json=body, timeout=60) as reply:
        for _ in reply.iter_raw():
            arrivals.append(time.perf_counter())
            if done.is_set():
                return


def attempt(url: str, body: Json) -> tuple[str, float, float]:
    """Its outcome, its seconds to the first token, and the other stream's longest gap."""
    # Encoding a large body would hold up this process's own reading of the stream.
    short, long = (json.dumps(one).encode() for one in (body | {"max_tokens": 1}, body))
    post = partial(httpx.post, url + CHAT, headers=JSON_HEADERS, timeout=120)
    arrivals, done = list[float](), threading.Event()
    other = threading.Thread(target=stream, args=(url, arrivals, done))
    other.start()
    wait_until(lambda: len(arrivals) > 2)
    first = post(content=short)
    whole = post(content=long) if first.is_success else first
    done.set()
    other.join()
    # The model was told that its call is invalid, and wrote no better one.
    outcome = "invalid_tool_call" if "invalid_tool_call" in whole.text else str(whole.status_code)
    gap = max(later - earlier for earlier, later in pairwise(arrivals))
    return outcome, first.elapsed.total_seconds(), gap


def cap_memory() -> None:
    for process in psutil.Process().children(recursive=True):
        cap = process.memory_info().data + HEADROOM_BYTES
        process.rlimit(resource.RLIMIT_DATA, (cap, cap))


def judge(url: str, bodies: Iterator[tuple[str, Json]], limit: float) -> list[str]:
    """The names of those that took too long, held up the other stream or broke the server."""
    attempt(url, forcing(one(warm={**STR, "pattern": "^a$"})))
    cap_memory()
    results = {}
    for name, body in bodies:
        outcome, seconds, gap = results[name] = attempt(url, body)
        print(f"| {name} | {outcome} | {seconds:.2f} | {gap:.2f} |", flush=True)
    outcomes, times, gaps = zip(*results.values(), strict=True)
    print(f"{dict(Counter(outcomes))}, at most {max(times):.2f} s, gaps to {max(gaps):.2f} s")
    return [
        name
        for name, (outcome, seconds, gap) in results.items()
        if outcome.startswith("5") or seconds > limit or gap > limit / 4
    ]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--format", default="hermes")
    parser.add_argument("--only", nargs="+", choices=TOOLS, default=list(TOOLS), metavar="NAME")
    parser.add_argument("--generate", type=float, metavar="SECONDS")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=Path)
    parser.add_argument("--limit", type=float, default=2, help="seconds; a quarter of it for a gap")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Servers(args) as start:
        template = Path(folder, "template.jinja")
        template.write_text(TEMPLATE)
        flags = f"--tool-call-parser {args.format} --chat-template {template}"
        flags += " --tool-strict-level parameter"
        bodies = ((name, forcing(TOOLS[name])) for name in args.only)
        if args.generate:
            bodies = generated(args.generate, args.seed)
        elif args.cases:
            cases = map(json.loads, args.cases.read_text().splitlines())
            flags, bodies = "", ((case["id"], case["body"]) for case in cases)
        failed = judge(start.callgate("callgate", flags).url, bodies, args.limit)
    sys.exit(f"Beyond a limit: {', '.join(failed)}" if failed else None)


if __name__ == "__main__":
    main()
