"""The flags and environment of `callgate serve`."""

import argparse
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from gateway.policy import Level, Policy
from gateway.settings.http import HttpSettings, add_http_arguments, read_http_settings
from gateway.settings.store import StoreSettings, add_store_arguments, read_store_settings

DEFAULT_MODEL = "ibm-granite/granite-4.0-350m"


@dataclass(frozen=True)
class Settings:
    model_names: tuple[str, ...]
    policy: Policy
    host: str = "127.0.0.1"
    port: int = 8000
    format_name: str | None = None
    chat_template: str | None = None
    template_defaults: Mapping[str, Any] = field(default_factory=dict)
    reasoning_name: str | None = None
    parser_plugin: str | None = None
    reasoning_plugin: str | None = None
    log_outputs: bool = False
    # Where images may come from, beside the request itself.
    media_domains: tuple[str, ...] = ()
    media_folder: Path | None = None
    # None stores nothing.
    store: StoreSettings | None = None
    http: HttpSettings = field(default_factory=HttpSettings)


def add_engine_choice(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--engine",
        choices=["auto", "vllm", "transformers"],
        default="auto",
        help="auto takes vLLM if it is installed, and transformers otherwise",
    )
    choice.add_argument(
        "--upstream", metavar="URL", help="generate on this vLLM server, or a router before many"
    )


def add_plugin_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tool-parser-plugin", metavar="FILE", help="a Python file that adds formats"
    )


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that shape a request's prompt and grammar, which `explain` takes too."""
    flag = parser.add_argument
    flag(
        "--tool-call-parser",
        metavar="FORMAT",
        help="`callgate formats` lists them (default: detected from the chat template)",
    )
    flag("--reasoning-parser", metavar="NAME", help="default: detected from the chat template")
    add_plugin_argument(parser)
    flag("--reasoning-parser-plugin", metavar="FILE", help="a reasoning parser in vLLM's style")
    flag(
        "--tool-strict-level",
        choices=get_args(Level),
        default=Policy.level,
        help="for tools that do not set strict: auto checks nothing, repair tells the model "
        "what is wrong, and function and parameter force the name or all (default: %(default)s)",
    )
    flag(
        "--exclude-tools-when-tool-choice-none",
        action=argparse.BooleanOptionalAction,
        default=False,
        help='leave the tools out of the prompt under tool_choice "none"',
    )
    flag(
        "--chat-template",
        metavar="TEMPLATE",
        help="a file, Jinja source, or the name of one of the checkpoint's templates",
    )
    flag(
        "--default-chat-template-kwargs",
        type=_json_object,
        default={},
        metavar="JSON",
        help="variables for the template, unless a request sets them",
    )


def add_serve_arguments(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag(
        "model_tag",
        nargs="?",
        metavar="MODEL",
        help=f"a Hugging Face name or a folder (default: {DEFAULT_MODEL})",
    )
    flag("--model", default=DEFAULT_MODEL, help=argparse.SUPPRESS)
    add_engine_choice(parser)
    flag("--host", default=Settings.host, help="default: %(default)s")
    flag("--port", type=int, default=Settings.port, help="default: %(default)s")
    flag("--served-model-name", nargs="+", metavar="NAME", help="default: MODEL")
    add_model_arguments(parser)
    flag("--enable-auto-tool-choice", action="store_true", help="accepted; it is always on")
    flag(
        "--no-draft",
        dest="draft",
        action="store_false",
        help="do not let the embedded vLLM draft tokens from the tools' schemas",
    )
    flag(
        "--enable-log-outputs",
        action=argparse.BooleanOptionalAction,
        default=False,
        help="log all that the model writes, in lines that `callgate parse` reads",
    )
    flag("--allowed-media-domains", nargs="+", metavar="HOST", help="that images are fetched from")
    flag("--allowed-local-media-path", default="", metavar="FOLDER", help="for file: images")
    add_store_arguments(parser)
    add_http_arguments(parser)


def read_model_settings(args: argparse.Namespace, *model_names: str) -> Settings:
    # Read as vLLM reads it.
    tags = os.environ.get("VLLM_ENFORCE_STRICT_TOOL_CALLING", "true").lower() in ("true", "1")
    return Settings(
        model_names,
        Policy(args.tool_strict_level, tags, args.exclude_tools_when_tool_choice_none),
        format_name=args.tool_call_parser,
        chat_template=args.chat_template,
        template_defaults=args.default_chat_template_kwargs,
        reasoning_name=args.reasoning_parser or None,
        parser_plugin=args.tool_parser_plugin,
        reasoning_plugin=args.reasoning_parser_plugin or None,
    )


def read_settings(args: argparse.Namespace) -> Settings:
    return replace(
        read_model_settings(args, *args.served_model_name or [args.model]),
        host=args.host,
        port=args.port,
        log_outputs=args.enable_log_outputs,
        media_domains=tuple(domain.lower() for domain in args.allowed_media_domains or ()),
        media_folder=Path(folder) if (folder := args.allowed_local_media_path) else None,
        store=read_store_settings(args),
        http=read_http_settings(args),
    )


def _json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise argparse.ArgumentTypeError("expected a JSON object")
