"""`callgate explain`: what the server would make of a request, without loading weights."""

import argparse
import asyncio
import sys
from pathlib import Path

from gateway.errors import RequestError, StartupError
from gateway.settings import (
    DEFAULT_MODEL,
    add_model_arguments,
    read_model_settings,
)

HELP = "show the prompt, the policy, the grammar and the keywords held for a request"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("file", type=Path, metavar="REQUEST.json", help="a body of any of the three APIs")
    flag(
        "--api",
        choices=("chat_completions", "responses", "messages"),
        help="default: told from the body",
    )
    flag("--model", help=f"default: the request's model, or {DEFAULT_MODEL}")
    flag("--revision", help="as for serve")
    flag("--tokenizer-mode", default="auto", help="as for serve")
    flag("--trust-remote-code", action="store_true", help="as for serve")
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gateway.cli.any_body import read_request
    from gateway.cli.explanation import explain
    from gateway.engines.protocol import ModelInfo, TokenizerSource
    from gateway.images.sources import Sources
    from gateway.model.loading import load_front_end
    from gateway.planning.images import with_images
    from gateway.planning.planner import Planner

    try:
        request = read_request(args.file.read_bytes(), args.api)
        model = args.model or request.model or DEFAULT_MODEL
        settings = read_model_settings(args, model)
        source = TokenizerSource(model, args.revision, args.trust_remote_code, args.tokenizer_mode)
        try:
            dialect, prompts = load_front_end(settings, source)
        except (OSError, ValueError) as error:
            raise StartupError(f"{model} cannot be loaded; pass --model. {error}") from error
        if prompts.adapter.habits.shows_images:
            request = asyncio.run(with_images(request, Sources(), sys.maxsize))
        print(explain(request, Planner(dialect, prompts, settings.policy), ModelInfo(sys.maxsize)))
    except OSError as error:
        raise StartupError(f"The request cannot be read: {error}") from error
    except RequestError as error:
        raise StartupError(f"The server would answer {error.status}: {error}") from error
