"""An attempt as the messages that show the model what it wrote, and what became of that."""

import re
from contextlib import suppress

import pydantic_core

from gateway.generation.gate import Gate
from gateway.generation.rejection import Rejection
from gateway.prompt import wording
from gateway.request import Message, PastCall
from parsers.events import Call
from parsers.json_spelling import to_json


def telling(gate: Gate, round: int) -> tuple[Message, ...]:
    said = Message("assistant", "".join(gate.text), reasoning="".join(gate.reasoning))
    if (first := gate.rejections[0]).cause == "invalid_answer":
        return said, Message("user", wording.answer_refused(_faults(first)))
    calls, results = [], []
    for number, written in enumerate(gate.written):
        id = f"told{round}{number:04}"
        if isinstance(written, Call):
            calls.append(PastCall(id, written.name, written.arguments))
            results.append(Message("tool", wording.CALL_ACCEPTED, call_id=id))
        else:
            calls.append(_past_call(id, written))
            results.append(Message("tool", _refusal(written), call_id=id, is_error=True))
    said.calls = tuple(calls)
    return said, *results


def _past_call(id: str, rejection: Rejection) -> PastCall:
    name, arguments = rejection.name, rejection.text
    if rejection.cause == "unknown_tool":
        # Mistral's format refuses any other name.
        name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
    elif rejection.cause == "malformed":
        with suppress(ValueError):
            arguments = to_json(
                pydantic_core.from_json(arguments, allow_partial="trailing-strings")
            )
    return PastCall(id, name, arguments)


def _refusal(rejection: Rejection) -> str:
    if rejection.cause == "unknown_tool":
        return wording.tool_unavailable(rejection.name)
    if rejection.cause == "malformed":
        return wording.call_unreadable(rejection.reason)
    return wording.call_refused(_faults(rejection))


def _faults(rejection: Rejection) -> list[tuple[str, str]]:
    return [(violation.path.strip("/"), violation.message) for violation in rejection.violations]
