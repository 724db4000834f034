"""The one event stream that the pipeline yields and each API translates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from parsers.events import Event

FinishReason = Literal["stop", "length", "tool_calls"]
Outcome = Literal["text", "tool_call", "malformed", "cut", "schema_violation"]
RepairCause = Literal["slip", "invalid_arguments", "unknown_tool", "malformed", "invalid_answer"]
RepairOutcome = Literal["mended", "corrected", "text", "dropped", "cut", "failed"]


@dataclass(frozen=True, slots=True)
class TokenLogprob:
    token: bytes
    logprob: float
    top: tuple["TokenLogprob", ...] = ()


@dataclass(slots=True)
class Step:
    """What one choice gained from the tokens that arrived together."""

    choice: int
    events: list[Event]
    logprobs: list[TokenLogprob]
    finish: FinishReason | None = None
    # The stop string that finished the choice, if one did.
    stop_string: str | None = None
    # Of the prompt, as far as the engine has told.
    cached_tokens: int = 0
    image_tokens: int = 0
    # As the engine gave them, and any that were put in the model's mouth.
    tokens: Sequence[int] = ()
    kv_transfer_params: dict[str, Any] | None = None


@dataclass(frozen=True)
class Usage:
    """The last item of a stream."""

    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    # Part of the completion tokens.
    reasoning_tokens: int = 0
