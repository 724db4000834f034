"""What the drafter is told about a request, in plain values that can travel to the engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from gateway.request import Message

_FOCUS_CHARACTERS = 1500


@dataclass(frozen=True)
class Brief:
    # A `Toolkit` as JSON, or nothing if there can be no calls.
    toolkit: str = ""
    # The newest words of the conversation, from which short values are guessed.
    focus: str = ""
    past_calls: int = 0
    single_call: bool = False
    # How many tokens at the prompt's end belong to the turn.
    written: int = 0


def focus_of(messages: Sequence[Message]) -> str:
    """The user's last message, and the results that have just come in."""
    question = next((m.content for m in reversed(messages) if m.role == "user"), "")
    results = list(takewhile(lambda message: message.role == "tool", reversed(messages)))
    texts = [question[-_FOCUS_CHARACTERS:], *(m.content[:_FOCUS_CHARACTERS] for m in results[:4])]
    return "\n".join(texts)[: 2 * _FOCUS_CHARACTERS]
