"""callgate beside `vllm serve`: one run, equal engine flags, servers taking turns.

python -m benchmarks.versus_vllm --data FOLDER
python -m benchmarks.versus_vllm --conversations TRACE.jsonl --rows agent
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.side_by_side import Servers, argument_parser, compare, held_out_cases
from benchmarks.traces import half_of
from gateway.bench.cases import CATEGORIES, Case
from gateway.bench.conversations import in_order
from gateway.bench.workload import Workload
from parsers.json_spelling import Json

NGRAM = {
    "method": "ngram",
    "prompt_lookup_min": 1,
    "prompt_lookup_max": 8,
    "num_speculative_tokens": 5,
}


@dataclass(frozen=True)
class Row:
    workload: Workload
    cases: int
    with_ngram: bool = False


ROWS = {
    "cached": Row(Workload(cache="cached"), 40, with_ngram=True),
    "agent": Row(Workload(cache="cached", max_tokens=128), 30, with_ngram=True),
    "cold": Row(Workload(cache="cold"), 20),
    "4-concurrent": Row(Workload(cache="cached", concurrency=4, batch=12), 24),
    "16-concurrent": Row(Workload(cache="cached", concurrency=16, batch=32), 32),
    "required": Row(Workload("required", cache="cached"), 10),
    "named": Row(Workload("named", cache="cached"), 10),
    "chat": Row(Workload("chat", cache="cached", max_tokens=64), 10),
    "chat-16-concurrent": Row(Workload("chat", cache="cached", max_tokens=64, concurrency=16), 32),
}


def lines(name: str, report: Json) -> str:
    """A ratio is the peer's mean latency over ours, or our throughput over the peer's."""
    ours, *peers = report["servers"]
    return "\n".join(
        f"| {name} | {ours['requests']} | {peer['name']} "
        f"| {ours['seconds']['mean']:.2f} / {peer['seconds']['mean']:.2f} "
        f"| {1 / peer['against_first']['speed']['mean']:.2f}x "
        f"| {1 / peer['against_first']['speed']['p50']:.2f}x "
        f"| {1 / peer['against_first']['throughput']:.2f}x "
        f"| {ours['mean_completion_tokens']:.0f} / {peer['mean_completion_tokens']:.0f} "
        f"| {_share(ours['accuracy'])} / {_share(peer['accuracy'])} "
        f"| {ours['errors']} / {peer['errors']} |"
        for peer in peers
    )


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"


def _cases(row: str, args: argparse.Namespace) -> list[Case]:
    if row == "agent":
        return in_order(half_of(args.conversations, tuning=False), 1)
    return held_out_cases(args.data, CATEGORIES)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--rows", nargs="+", choices=ROWS, default=[r for r in ROWS if r != "agent"]
    )
    parser.add_argument("--conversations", type=Path, help="for the agent row")
    parser.add_argument("--scale", type=float, default=1, help="of each row's number of cases")
    parser.add_argument("--ngram", type=json.loads, default=NGRAM, help="a --speculative-config")
    args = parser.parse_args()
    if ("agent" in args.rows) != bool(args.conversations):
        parser.error("The agent row and --conversations go together.")
    cases = {name: _cases(name, args) for name in args.rows}
    with Servers(args) as start:
        servers = [start.callgate("callgate"), start.vllm("vllm serve")]
        if any(ROWS[name].with_ngram for name in args.rows):
            config = json.dumps(args.ngram, separators=(",", ":"))
            servers.append(start.vllm("with n-grams", f"--speculative-config {config}"))
        print("| Work | Cases | Peer | Mean s | Mean | Median | Rate | Tokens | Right | Errors |")
        for name in args.rows:
            row = ROWS[name]
            chosen = cases[name][: round(row.cases * args.scale)]
            report = compare(servers[: 2 + row.with_ngram], chosen, row.workload)
            print(lines(name, report), flush=True)


if __name__ == "__main__":
    main()
