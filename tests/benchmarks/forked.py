"""Running a script without most of its start-up: the imports, and the servers of a real model."""

import multiprocessing
import os
import runpy
import sys
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import uvicorn
from transformers import AutoTokenizer
from vllm.entrypoints.launchers.cli_args import make_arg_parser
from vllm.utils.argparse_utils import FlexibleArgumentParser

from gateway.cli.serve import parse_serve_arguments
from gateway.engines.protocol import ModelInfo, TokenizerSource
from gateway.server.app import create_app
from gateway.server.run import load_pipeline
from gateway.settings import read_settings
from tests.scripted_engine import ScriptedEngine
from tests.serving import in_thread
from tests.support import OSLO, hermes

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__])


def run_script(name, arguments, log, *, on_stand_ins=False):
    """Returns its exit status."""
    process = _forks.Process(target=_as_main, args=(name, arguments, log, on_stand_ins))
    process.start()
    process.join(900)
    process.kill()
    return process.exitcode


def _as_main(name, arguments, log, on_stand_ins):
    os.chdir(Path(__file__).parents[2])
    with log.open("w") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    if on_stand_ins:
        patch.multiple("tests.processes", callgate=_callgate, running=_vllm).start()
        patch("gateway.cli.serve.parse_serve_arguments", _with_scripted_engine).start()
    sys.argv[1:] = arguments
    runpy.run_module(f"benchmarks.{name}", run_name="__main__", alter_sys=True)


def _scripted_engine(args):
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    call = tokenizer.encode(hermes("get_weather", OSLO))

    def script(job):
        return repeat(100) if job.sampling.logit_bias else call

    source = TokenizerSource(args.model)
    return ScriptedEngine(source, ModelInfo(4096), tokenizer.eos_token_id, script, 0.002)


def _with_scripted_engine(arguments):
    return _scripted_engine, parse_serve_arguments(arguments)[1]


@contextmanager
def _callgate(arguments, folder, port=0):
    """The real flags and app, on an engine that always asks for the weather."""
    args = parse_serve_arguments([*arguments.split(), "--no-store"])[1]
    settings = read_settings(args)
    app = partial(create_app, load_pipeline(settings, _scripted_engine(args)), settings)
    with in_thread(uvicorn.Config(app, factory=True, log_level="warning"), port) as taken:
        yield SimpleNamespace(wait_for=lambda _: ["", f"http://127.0.0.1:{taken}"])


def _vllm(command, folder, **environment):
    """vLLM's own parser must take the flags."""
    args = make_arg_parser(FlexibleArgumentParser()).parse_args(command[3:])
    return _callgate(args.model, folder, args.port)
