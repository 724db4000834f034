"""Accuracy on BFCL at three levels, and whether drafting changes a reply.

    python -m benchmarks.quality --data FOLDER

The gateways share one embedded engine, so that each prompt is computed only once.
"""

import asyncio
import socket
from dataclasses import replace

import uvicorn
from rich.console import Console

from benchmarks.side_by_side import argument_parser, held_out_cases
from gateway.bench import runner
from gateway.bench.cases import CATEGORIES, Case
from gateway.bench.client import Server
from gateway.bench.report import build_report
from gateway.bench.table import table
from gateway.bench.workload import Workload
from gateway.cli.serve import parse_serve_arguments
from gateway.pipeline import Pipeline
from gateway.policy import Policy
from gateway.server.app import create_app
from gateway.server.run import load_pipeline
from gateway.settings import Settings
from parsers.json_spelling import Json
from tests.support import replanned

WORKLOAD = Workload(concurrency=16, max_tokens=400, timeout=1800)


async def compare(pipeline: Pipeline, settings: Settings, cases: list[Case]) -> Json:
    await pipeline.engine.finish_start()
    pipelines = {
        "repair": pipeline,
        "parameter": replanned(pipeline, policy=Policy("parameter")),
        "auto": replanned(pipeline, policy=Policy("auto")),
        "repair, undrafted": replace(pipeline, model=replace(pipeline.model, drafts=False)),
    }
    servers, tasks = [], []
    for name, variant in pipelines.items():
        listener = socket.create_server(("127.0.0.1", 0))
        config = uvicorn.Config(create_app(variant, settings), lifespan="off", log_level="warning")
        tasks.append(asyncio.create_task(uvicorn.Server(config).serve([listener])))
        servers.append(Server(name, f"http://127.0.0.1:{listener.getsockname()[1]}"))
    return build_report(cases, await runner.run(servers, cases, WORKLOAD), WORKLOAD)


def print_differences(report: Json) -> None:
    for case in report["cases"]:
        (first_name, first), *others = (
            (name, [reply[key] for key in ("correct", "content", "calls", "error")])
            for name, reply in case["replies"].items()
        )
        for name, other in others:
            if other != first:
                print(f"{case['id']}\n  {first_name}: {first}\n  {name}: {other}")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cases", type=int, default=208)
    args = parser.parse_args()
    cases = held_out_cases(args.data, CATEGORIES)[: args.cases]
    engine, flags = parse_serve_arguments([args.model, *args.flags.split()])
    settings = Settings((args.model,), Policy())
    pipeline = load_pipeline(settings, engine(flags))
    try:
        report = asyncio.run(compare(pipeline, settings, cases))
    finally:
        pipeline.engine.shutdown()
    Console(width=120).print(table(report))
    print_differences(report)


if __name__ == "__main__":
    main()
