"""The `callgate` command. Heavy imports wait until they are needed, so that help is instant."""

import argparse
import logging
import sys
from importlib.metadata import version

from gateway.commands import serve
from gateway.errors import StartupError
from gateway.settings import add_serve_arguments


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="callgate", description="An OpenAI-compatible tool-calling gateway."
    )
    parser.add_argument("--version", action="version", version=version("callgate"))
    commands = parser.add_subparsers(dest="command", required=True)
    serve_help = commands.add_parser("serve", help="serve a model", epilog=serve.ENGINE_FLAGS)
    add_serve_arguments(serve_help)

    arguments = sys.argv[1:]
    if arguments[:1] != ["serve"] or {"-h", "--help"} & set(arguments):
        parser.parse_args(arguments)
    _log_to_stderr()
    try:
        serve.run(arguments[1:])
    except StartupError as error:
        sys.exit(f"callgate: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(levelname)s %(asctime)s %(message)s"))
    logging.getLogger("gateway").addHandler(handler)
