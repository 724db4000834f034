"""Accuracy on BFCL at the levels `parameter` and `auto`, and whether drafting changes a reply.

    python -m benchmarks.quality --data FOLDER

The two undrafted gateways share one vLLM server, so that each prompt is computed once for both.
"""

from rich.console import Console

from benchmarks.side_by_side import Servers, argument_parser, compare, held_out_cases
from gateway.bench.cases import CATEGORIES
from gateway.bench.table import table
from gateway.bench.workload import Workload


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cases", type=int, default=208)
    args = parser.parse_args()
    cases = held_out_cases(args.data, CATEGORIES)[: args.cases]
    with Servers(args) as start:
        engine = start.vllm("engine")
        servers = [
            start.callgate("parameter", upstream=engine),
            start.callgate("auto", "--tool-strict-level auto", upstream=engine),
            start.callgate("parameter, drafted"),
        ]
        report = compare(servers, cases, Workload(concurrency=16, max_tokens=400, timeout=1800))
    Console(width=120).print(table(report))
    for case in report["cases"]:
        outputs = {
            name: (reply["content"], reply["calls"], reply["error"], reply["correct"])
            for name, reply in case["replies"].items()
        }
        first, *others = outputs.items()
        for name, output in others:
            if output != first[1]:
                print(f"{case['id']}\n  {first[0]}: {first[1]}\n  {name}: {output}")


if __name__ == "__main__":
    main()
