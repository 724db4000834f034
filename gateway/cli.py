"""The `callgate` command. Heavy imports wait until they are needed, so that help is instant."""

import argparse
import logging
import os
import re
import signal
import sys
from importlib.metadata import version
from importlib.util import find_spec

from gateway.engines.protocol import EngineFactory
from gateway.errors import StartupError
from gateway.settings import add_engine_choice, add_serve_arguments, read_settings

logger = logging.getLogger(__name__)

_ENGINE_FLAGS = (
    "With vLLM, every engine flag of `vllm serve` works too, such as --max-model-len and "
    "--tensor-parallel-size; --help=all lists them. The transformers engine takes "
    "--max-model-len, --dtype, --revision and --trust-remote-code."
)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="callgate", description="An OpenAI-compatible tool-calling gateway."
    )
    parser.add_argument("--version", action="version", version=version("callgate"))
    commands = parser.add_subparsers(dest="command", required=True)
    serve_help = commands.add_parser("serve", help="serve a model", epilog=_ENGINE_FLAGS)
    add_serve_arguments(serve_help)

    arguments = sys.argv[1:]
    if arguments[:1] != ["serve"] or {"-h", "--help"} & set(arguments):
        parser.parse_args(arguments)
    _log_to_stderr()
    # By default SIGTERM skips clean-up, and an engine that is still starting would live on.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        _serve(arguments[1:])
    except StartupError as error:
        sys.exit(f"callgate: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def parse_serve_arguments(arguments: list[str]) -> tuple[EngineFactory, argparse.Namespace]:
    """The engine decides which flags exist, so it is chosen first and its parser reads the rest."""
    first_pass = argparse.ArgumentParser(prog="callgate serve", add_help=False, allow_abbrev=False)
    add_engine_choice(first_pass)
    engine = _engine_named(first_pass.parse_known_args(arguments)[0].engine)

    parser = engine.argument_parser()
    parser.prog, parser.usage = "callgate serve", "%(prog)s [MODEL] [flags]  (see --help)"
    add_serve_arguments(parser)
    args = parser.parse_args([_dashed(argument) for argument in arguments])
    args.model = args.model_tag or args.model
    return engine, args


def _serve(arguments: list[str]) -> None:
    engine, args = parse_serve_arguments(arguments)

    from gateway.server import serve

    serve(read_settings(args), lambda: engine(args))


def _engine_named(name: str) -> EngineFactory:
    has_vllm = find_spec("vllm") is not None
    if name == "vllm" and not has_vllm:
        raise StartupError("vLLM is not installed. In a clone, run: pip install '.[vllm]'")
    if name != "transformers" and has_vllm:
        os.environ["VLLM_NO_USAGE_STATS"] = "1"
        from gateway.engines.vllm import VllmEngine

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


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(levelname)s %(asctime)s %(message)s"))
    logging.getLogger("gateway").addHandler(handler)
