"""The `callgate` command. Heavy imports wait until they are needed, so that help is instant."""

import argparse
import logging.config
import sys
from importlib.metadata import version

from gateway.cli import bench, explain, formats, parse, serve
from gateway.errors import StartupError
from gateway.logs import log_config
from gateway.settings import add_serve_arguments


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="callgate", description="An OpenAI-compatible tool-calling gateway."
    )
    parser.add_argument("--version", action="version", version=version("callgate"))
    commands = parser.add_subparsers(dest="command", required=True)
    serve_help = commands.add_parser("serve", help="serve a model", epilog=serve.ENGINE_FLAGS)
    add_serve_arguments(serve_help)
    for command in (formats, parse, explain, bench):
        name = command.__name__.rpartition(".")[2]
        own = commands.add_parser(name, help=command.HELP, description=command.HELP)
        command.add_arguments(own)
        own.set_defaults(run=command.run)

    arguments = sys.argv[1:]
    logging.config.dictConfig(log_config())
    try:
        # The flags of `serve` depend on its engine, so it reads them itself.
        if arguments[:1] == ["serve"] and not {"-h", "--help"} & set(arguments):
            serve.run(arguments[1:])
        else:
            args = parser.parse_args(arguments)
            args.run(args)
    except StartupError as error:
        sys.exit(f"callgate: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
