"""`callgate serve`."""

import argparse
import logging
import os
import re
import signal
import sys
from importlib.util import find_spec

from gateway.cli.vllm_flags import add_vllm_flags, check_vllm_flags
from gateway.engines.protocol import EngineFactory
from gateway.errors import StartupError
from gateway.settings import add_engine_choice, add_serve_arguments, read_settings

logger = logging.getLogger(__name__)

ENGINE_FLAGS = (
    "With vLLM, every engine flag of `vllm serve` works too, such as --max-model-len and "
    "--tensor-parallel-size, and so do --lora-modules and --engine-timeout; --help=all lists "
    "them. The other engines take --max-model-len, --revision, --tokenizer-mode, "
    "--trust-remote-code and --override-generation-config. transformers adds --dtype. --upstream "
    "adds --upstream-api-key (default: $CALLGATE_UPSTREAM_API_KEY), --upstream-timeout and "
    "--upstream-retries."
)


def parse_serve_arguments(arguments: list[str]) -> tuple[EngineFactory, argparse.Namespace]:
    """The engine decides which flags exist, so it is chosen first and its parser reads the rest."""
    first_pass = argparse.ArgumentParser(prog="callgate serve", add_help=False, allow_abbrev=False)
    add_engine_choice(first_pass)
    choice = first_pass.parse_known_args(arguments)[0]
    engine = _engine_named("upstream" if choice.upstream is not None else choice.engine)

    args = serve_parser(engine).parse_args([_dashed(argument) for argument in arguments])
    if args.upstream != choice.upstream:
        raise StartupError("--upstream must be spelled out on the command line.")
    check_vllm_flags(args)
    args.model = args.model_tag or args.model
    return engine, args


def serve_parser(engine: EngineFactory) -> argparse.ArgumentParser:
    parser = engine.argument_parser()
    parser.prog, parser.usage = "callgate serve", "%(prog)s [MODEL] [flags]  (see --help)"
    add_serve_arguments(parser)
    add_vllm_flags(parser)
    return parser


def run(arguments: list[str]) -> None:
    # By default SIGTERM skips clean-up, and an engine that is still starting would live on.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    engine, args = parse_serve_arguments(arguments)

    from gateway.server.run import serve

    serve(read_settings(args), lambda: engine(args))


def _engine_named(name: str) -> EngineFactory:
    if name == "upstream":
        from gateway.engines.upstream.engine import UpstreamEngine

        return UpstreamEngine
    has_vllm = find_spec("vllm") is not None
    if name == "vllm" and not has_vllm:
        raise StartupError("vLLM is not installed. In a clone, run: pip install '.[vllm]'")
    if name != "transformers" and has_vllm:
        os.environ["VLLM_NO_USAGE_STATS"] = "1"
        from gateway.engines.vllm.engine import VllmEngine

        return VllmEngine
    if name == "auto":
        logger.warning(
            "vLLM is not installed, so the transformers engine is used. It serves one request "
            "at a time, and takes few of vLLM's flags."
        )
    from gateway.engines.transformers import TransformersEngine

    return TransformersEngine


def _dashed(argument: str) -> str:
    """vLLM takes `--max_model_len` for `--max-model-len`, so every engine does."""
    return re.sub(r"^--[\w-]+", lambda flag: flag[0].replace("_", "-"), argument)
