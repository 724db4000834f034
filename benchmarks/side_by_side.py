"""What the benchmarks on a real model share: their flags, their servers and their cases."""

import argparse
import asyncio
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from gateway.bench import runner
from gateway.bench.cases import Case, load_cases, sample
from gateway.bench.client import Server
from gateway.bench.report import build_report
from gateway.bench.workload import Workload
from parsers.json_spelling import Json
from tests.processes import PRIVATE, SERVING, VLLM_SERVING, callgate, running, vllm_command
from tests.serving import free_port
from tests.support import GRANITE


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="BFCL's files (default: bfcl-eval's)")
    parser.add_argument("--model", default=GRANITE)
    parser.add_argument("--parser", default="granite4", help="vLLM's --tool-call-parser")
    parser.add_argument(
        "--flags",
        default="--enforce-eager --max-model-len 4096",
        help="for every engine (default: %(default)s)",
    )
    return parser


def held_out_cases(folder: Path | None, categories: Sequence[str]) -> list[Case]:
    """Shuffled. The drafter was tuned on the half that is left out."""
    cases = load_cases(folder, categories)
    return sample([case for case in cases if zlib.crc32(case.id.encode()) % 2], None)


def compare(servers: Sequence[Server], cases: Sequence[Case], workload: Workload) -> Json:
    return build_report(cases, asyncio.run(runner.run(servers, cases, workload)), workload)


class Servers(ExitStack):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        self._args = args

    def vllm(self, name: str, flags: str = "") -> Server:
        args, port = self._args, free_port()
        flags = f"{args.flags} --enable-auto-tool-choice --tool-call-parser {args.parser} {flags}"
        started = running(vllm_command(args.model, port, flags), self._folder(), **PRIVATE)
        self.enter_context(started).wait_for(VLLM_SERVING)
        return Server(name, f"http://127.0.0.1:{port}")

    def callgate(self, name: str, flags: str = "") -> Server:
        started = callgate(f"{self._args.model} {self._args.flags} {flags}", self._folder())
        return Server(name, self.enter_context(started).wait_for(SERVING)[1])

    def _folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory()))
