"""What the drafter is told about a request, in plain values that can travel to the engine."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from gateway.request import Message

MAX_DRAFT_TOKENS = 32

# Under this name, a brief's text travels in vLLM's `extra_args`.
BRIEF_KEY = "callgate_brief"

_FOCUS_CHARACTERS = 1500
# The most that the engine takes of each text and number.
_LIMITS = {"toolkit": 2**21, "focus": 2 * _FOCUS_CHARACTERS, "past_calls": 2**31, "written": 2**16}


@dataclass(frozen=True)
class Brief:
    """Any client of an upstream can send one, so the engine trusts nothing in it."""

    # A `Toolkit` as JSON, or nothing if there can be no calls.
    toolkit: str = ""
    # The newest words of the conversation, from which short values are guessed.
    focus: str = ""
    past_calls: int = 0
    single_call: bool = False
    # How many tokens at the prompt's end belong to the turn.
    written: int = 0
    # Whether the strings of a call have JSON's escapes.
    escapes: bool = False
    # Whether the output may be kept, for the drafts of later requests in its scope.
    remember: bool = True


def write_brief(brief: Brief) -> str:
    return json.dumps(vars(brief))


def read_brief(text: str) -> Brief | None:
    """None for what is no brief, or one beyond the limits."""
    try:
        brief = Brief(**json.loads(text))
    except (RecursionError, TypeError, ValueError):
        return None
    for name, value in vars(brief).items():
        if type(value) is not type(getattr(Brief, name)):
            return None
        if not 0 <= (len(value) if isinstance(value, str) else value) <= _LIMITS.get(name, 1):
            return None
    return brief


def focus_of(messages: Sequence[Message]) -> str:
    """The user's last message, and the results that have just come in."""
    question = next((m.content for m in reversed(messages) if m.role == "user"), "")
    results = list(takewhile(lambda message: message.role == "tool", reversed(messages)))
    texts = [question[-_FOCUS_CHARACTERS:], *(m.content[:_FOCUS_CHARACTERS] for m in results[:4])]
    return "\n".join(texts)[: 2 * _FOCUS_CHARACTERS]
