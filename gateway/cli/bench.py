"""`callgate bench`."""

import argparse
import json
import os
import re
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from gateway.bench.cases import CATEGORIES, LIVE_CATEGORIES, Case, load_cases, sample
from gateway.bench.conversations import in_order, read_conversations
from gateway.bench.workload import Cache, ToolChoice, Workload
from gateway.errors import StartupError
from gateway.settings.flag_types import at_least
from parsers.json_spelling import Json

if TYPE_CHECKING:
    from gateway.bench.client import Server

HELP = "measure OpenAI-compatible servers, side by side, on BFCL cases or conversations"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("servers", nargs="+", metavar="[NAME=]URL", help="ratios are against the first")
    each = "once for all servers, or once for each"
    flag("--model", action="append", help=f"{each} (default: the first that it lists)")
    flag("--api-key", action="append", help=f"{each} (default: $VLLM_API_KEY)")

    cases = parser.add_argument_group("cases")
    flag = cases.add_mutually_exclusive_group().add_argument
    flag("--data", type=Path, metavar="FOLDER", help="default: the bfcl-eval package's files")
    flag(
        "--conversations",
        type=Path,
        metavar="FILE",
        help="replay these turn by turn, in order: one Chat Completions body a line",
    )
    flag = cases.add_argument
    flag(
        "--categories",
        type=_categories,
        default=CATEGORIES,
        metavar="A,B",
        help=f"default: {', '.join(CATEGORIES)}. Also: {', '.join(LIVE_CATEGORIES)}",
    )
    flag("--cases", type=at_least(1), default=100, metavar="N", help="default: %(default)s")
    flag("--seed", type=int, default=0, help="of the shuffle (default: %(default)s)")
    flag("--skip", type=at_least(0), default=0, metavar="N", help="the shuffle's first N cases")

    flag = parser.add_argument_group("requests").add_argument
    flag("--tool-choice", choices=get_args(ToolChoice), help="chat sends no tools (default: auto)")
    flag("--strict", action="store_true", help="mark every tool strict")
    flag("--stream", action="store_true", help="stream, and time the first token")
    flag("--max-tokens", type=at_least(1), metavar="N", help="default: %(default)s")
    flag(
        "--cache",
        choices=get_args(Cache),
        help="cold starts each prompt with a nonce; cached sends it once before, untimed "
        "(default: %(default)s)",
    )
    flag("--concurrency", type=at_least(1), metavar="N", help="default: %(default)s")
    flag("--batch", type=at_least(1), metavar="N", help="cases a turn (default: the concurrency)")
    flag("--timeout", type=at_least(1), metavar="SECONDS", help="of silence (default: %(default)s)")

    flag = parser.add_argument_group("output").add_argument
    flag("--json", type=_output, metavar="FILE", help="the figures, and every reply")
    flag("--chart", type=_chart, metavar="FILE.svg", help="a bar chart")
    for field in fields(Workload):
        parser.set_defaults(**{field.name: field.default})


def run(args: argparse.Namespace) -> None:
    import asyncio
    import logging

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from gateway.bench import runner
    from gateway.bench.chart import chart
    from gateway.bench.report import build_report
    from gateway.bench.table import table

    logging.getLogger("httpx").setLevel(logging.WARNING)
    workload = Workload(**{field.name: getattr(args, field.name) for field in fields(Workload)})
    if workload.batch and workload.batch < workload.concurrency:
        raise StartupError("--batch must be at least --concurrency.")
    servers = _servers(args)
    cases = _cases(args)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task("Requests", total=len(cases) * len(servers))
        runs = asyncio.run(runner.run(servers, cases, workload, lambda: bar.advance(task)))

    report = build_report(cases, runs, workload)
    report["sample"] = {"categories": args.categories, "seed": args.seed, "skip": args.skip}
    if args.conversations:
        report["sample"] = {"conversations": args.conversations.name, "skip": args.skip}
    Console().print(table(report))
    try:
        if args.json:
            args.json.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
        if args.chart:
            args.chart.write_text(chart(report), encoding="utf-8")
    except OSError as error:
        raise StartupError(f"The report cannot be written: {error}") from error
    _exit_on_errors(report)


def _cases(args: argparse.Namespace) -> list[Case]:
    if not args.conversations:
        cases = load_cases(args.data, args.categories)
        return sample(cases, args.cases, seed=args.seed, skip=args.skip)
    turns = in_order(read_conversations(args.conversations), args.concurrency)
    if args.skip >= len(turns):
        raise StartupError(f"No turn is left after skipping {args.skip} of {len(turns)}.")
    return turns[args.skip :][: args.cases]


def _exit_on_errors(report: Json) -> None:
    for case in report["cases"]:
        for name, reply in case["replies"].items():
            if reply["error"]:
                sys.exit(
                    f"callgate: the first error was {name}'s on {case['id']}: {reply['error']}"
                )


def _servers(args: argparse.Namespace) -> list["Server"]:
    from gateway.bench.client import Server

    count = len(args.servers)
    models = _for_each(args.model or [None], count, "--model")
    keys = _for_each(args.api_key or [os.environ.get("VLLM_API_KEY")], count, "--api-key")
    servers = []
    for text, model, key in zip(args.servers, models, keys, strict=True):
        named = re.fullmatch(r"([^=/]+)=(.*)", text)
        # An unnamed server goes by its host and port, without any password before them.
        name, url = named.groups() if named else (re.sub(r"^\w+://(.*@)?|/.*", "", text), text)
        servers.append(Server(name, url, model, key))
    return servers


def _for_each(values: list[str | None], count: int, flag: str) -> list[str | None]:
    if len(values) not in (1, count):
        raise StartupError(f"Pass {flag} once, or once for each of the {count} servers.")
    return values * count if len(values) == 1 else values


def _categories(text: str) -> list[str]:
    names, known = [name.strip() for name in text.split(",")], CATEGORIES + LIVE_CATEGORIES
    for name in names:
        if name not in known:
            raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(known)}")
    return names


def _output(text: str) -> Path:
    """Checked now, so that a long run is not lost at its end."""
    path = Path(text)
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"{text} must be a file in a folder that can be written")
    return path


def _chart(text: str) -> Path:
    if not text.lower().endswith(".svg"):
        raise argparse.ArgumentTypeError("the chart is an SVG, so its name must end in .svg")
    return _output(text)
