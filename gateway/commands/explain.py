"""`callgate explain`: what the server would make of a request, without loading weights."""

import argparse
from pathlib import Path
from typing import get_args

from gateway.errors import RequestError, StartupError
from gateway.plugins import add_plugin_argument
from gateway.policy import Level, Policy
from gateway.settings import DEFAULT_MODEL, Settings, read_policy

HELP = "show the prompt, the policy, the grammar and the keywords held for a request"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("file", type=Path, metavar="REQUEST.json", help="a Chat Completions body")
    flag("--model", help=f"default: the request's model, or {DEFAULT_MODEL}")
    for name in ("--tool-call-parser", "--reasoning-parser", "--chat-template", "--revision"):
        flag(name, help="as for serve")
    flag("--tokenizer-mode", default="auto", help="as for serve")
    flag("--tool-strict-level", choices=get_args(Level), default=Policy.level, help="as for serve")
    for name in ("--exclude-tools-when-tool-choice-none", "--trust-remote-code"):
        flag(name, action="store_true", help="as for serve")
    add_plugin_argument(parser)


def run(args: argparse.Namespace) -> None:
    from gateway.api.chat.body import ChatBody
    from gateway.api.chat.request import to_request
    from gateway.api.transport import parse_body
    from gateway.engines.protocol import TokenizerSource
    from gateway.explanation import explain
    from gateway.loading import load_front_end

    try:
        body = parse_body(args.file.read_bytes(), ChatBody)
        request, model = to_request(body), args.model or body.model or DEFAULT_MODEL
        settings = Settings(
            (model,),
            read_policy(args),
            format_name=args.tool_call_parser,
            chat_template=args.chat_template,
            reasoning_name=args.reasoning_parser,
            parser_plugin=args.tool_parser_plugin,
        )
        source = TokenizerSource(model, args.revision, args.trust_remote_code, args.tokenizer_mode)
        try:
            family, prompts = load_front_end(settings, source)
        except (OSError, ValueError) as error:
            raise StartupError(f"{model} cannot be loaded; pass --model. {error}") from error
        print(explain(request, settings.policy, family, prompts))
    except OSError as error:
        raise StartupError(f"The request cannot be read: {error}") from error
    except RequestError as error:
        raise StartupError(f"The server would answer {error.status}: {error}") from error
