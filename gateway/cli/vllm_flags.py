"""The front-end flags of `vllm serve` that set nothing here: each is accepted, or says why not."""

import argparse
from dataclasses import dataclass
from typing import Any

from gateway.errors import StartupError

# What these ask for is so already, or concerns only something that is refused below.
_IDLE_SWITCHES = (
    "enable-prompt-tokens-details",
    "enable-request-id-headers",
    "enable-log-deltas",
    "log-error-stack",
    "enable-flash-late-interaction",
    "cohere-is-reasoning-model",
)
_IDLE_OPTIONS = (
    # Content reaches a template in the form that it reads.
    "chat-template-content-format",
    "cohere-format",
    "data-parallel-supervisor-port",
    "dp-supervisor-probe-interval-s",
    "dp-supervisor-probe-timeout-s",
    "dp-supervisor-probe-failure-threshold",
    "endpoint-plugin-stop-timeout",
)


@dataclass(frozen=True)
class _Refusal:
    reason: str
    switches: tuple[str, ...] = ()
    # Each with the values that ask for nothing.
    options: tuple[tuple[str, ...], ...] = ()


_REFUSALS = (
    _Refusal(
        'tool calling is always on. A request turns it off with tool_choice "none"',
        ("no-enable-auto-tool-choice",),
    ),
    _Refusal(
        "such a node runs no front end. Run `vllm serve` there, and callgate on the first node",
        ("headless",),
        (("headless-client-handshake-address",),),
    ),
    _Refusal(
        "callgate does not have that route or protocol. Run `vllm serve` with the flag, and "
        "callgate in front of it with --upstream",
        (
            *("grpc", "tokens-only", "enable-scale-out", "enable-tokenizer-info-endpoint"),
            *("enable-server-load-tracking", "enable-prompt-token-ids"),
        ),
        (("grpc-port",), ("mm-tensor-refs-config",)),
    ),
    _Refusal(
        "a request may not bring code or processor settings. Use --chat-template and "
        "--mm-processor-kwargs",
        ("trust-request-chat-template", "trust-request-mm-kwargs"),
    ),
    _Refusal(
        "callgate runs no tools. Offer them as functions, and run them in the client",
        options=(("tool-server",),),
    ),
    _Refusal(
        "a stream has usage only if it asks. Send stream_options.include_usage, or read "
        "callgate_tokens_total from /metrics",
        ("enable-force-include-usage",),
    ),
    _Refusal(
        "replies keep OpenAI's shape. Remove the flag; return_token_ids and /metrics have ids "
        "and timings",
        ("return-tokens-as-token-ids", "enable-per-request-metrics"),
        (("response-role", "assistant"), ("fingerprint-mode", "none"), ("fingerprint-value",)),
    ),
    _Refusal(
        "an effort that the template refuses becomes its nearest one. Remove the flag",
        options=(("anthropic-disabled-thinking-effort", "auto"), ("reasoning-effort-map",)),
    ),
    _Refusal(
        "headers are limited to 64 KiB in all, and text to be tokenized by the context. Remove "
        "the flag",
        options=(
            ("h11-max-incomplete-event-size",),
            ("h11-max-header-count",),
            ("max-tokenize-tokens",),
        ),
    ),
    _Refusal(
        "/docs loads its scripts from the web. Read /openapi.json instead",
        ("enable-offline-docs",),
    ),
)


def add_vllm_flags(parser: argparse.ArgumentParser) -> None:
    for name in (*_IDLE_SWITCHES, *(name for r in _REFUSALS for name in r.switches)):
        action: Any = "store_true" if name.startswith("no-") else argparse.BooleanOptionalAction
        parser.add_argument(f"--{name}", action=action, help=argparse.SUPPRESS)
    for name in (*_IDLE_OPTIONS, *(option[0] for r in _REFUSALS for option in r.options)):
        parser.add_argument(f"--{name}", help=argparse.SUPPRESS)


def check_vllm_flags(args: argparse.Namespace) -> None:
    for refusal in _REFUSALS:
        for name, *harmless in (*((name,) for name in refusal.switches), *refusal.options):
            if getattr(args, name.replace("-", "_")) not in (None, False, *harmless):
                raise StartupError(f"--{name} is not supported: {refusal.reason}.")
