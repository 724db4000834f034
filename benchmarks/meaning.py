"""What becomes of requests that a tool's schema forbids, on real vLLM.

    python -m benchmarks.meaning [--every-way] [--required] [--level LEVEL] [CASES.jsonl]

`meaning.jsonl` has 30 such requests, each with the model-labelled call that the user meant.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import anthropic
import openai

from benchmarks.side_by_side import Servers, argument_parser
from parsers.json_spelling import Json
from tests.asking import EVERY_WAY
from tests.support import metric


def is_meant(case: Json, name: str, arguments: Json) -> bool:
    meant = case["meant"]
    return name == meant["name"] and all(
        arguments.get(k) == v for k, v in meant["arguments"].items()
    )


def outcome(url: str, case: Json, ask: Any, stream: bool) -> tuple[str, object]:
    def corrections() -> float:
        return metric(url, "callgate_repairs_total", outcome="corrected")

    before = corrections()
    try:
        text, calls = ask(url, case, stream)
    except (openai.APIError, anthropic.APIError) as error:
        return "error", error
    if not calls:
        return "text", text
    if all(is_meant(case, *call) for call in calls):
        return "correction", calls
    return "substitute, after being told" if corrections() > before else "substitute, untold", calls


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_suffix(".jsonl"))
    parser.add_argument("--cases", type=int, help="only the first so many")
    parser.add_argument("--every-way", action="store_true", help="all APIs, streamed and not")
    parser.add_argument("--required", action="store_true", help="as the tool_choice")
    parser.add_argument("--level", default="repair")
    args, counts = parser.parse_args(), Counter[str]()
    choice = {"tool_choice": "required"} if args.required else {}
    cases = [choice | json.loads(line) for line in args.file.read_text().splitlines()]
    with Servers(args) as start:
        url = start.callgate("m", f"--served-model-name m --tool-strict-level {args.level}").url
        for case in cases[: args.cases]:
            for ask, stream in EVERY_WAY if args.every_way else EVERY_WAY[:1]:
                kind, detail = outcome(url, case, ask, stream)
                counts[kind] += 1
                print(f"{case['id']}: {kind}: {detail!r}", flush=True)
    print(dict(counts))
    if counts["substitute, after being told"] * 12 > counts.total():
        sys.exit("Over 1 in 12 ended in a substitute after the model was told.")


if __name__ == "__main__":
    main()
