"""Every sentence of our own that a model reads."""

from collections.abc import Iterable, Mapping
from typing import Any

from parsers.description import Format
from parsers.events import Call
from parsers.json_spelling import to_json
from parsers.writer import write_calls

NO_RESULT = "No result was given."
# For templates that let the user speak only after an answer, and refuse an empty one.
ACKNOWLEDGEMENT = "OK."
# For templates that refuse a conversation which ends with an answer.
GO_ON = "Go on."
IMAGE_FOLLOWS = "[the image follows]"
CALL_ACCEPTED = "The call was accepted. Its result will come later."


def write_definitions(format: Format, functions: Iterable[Mapping[str, Any]]) -> str:
    listing = "\n".join(map(to_json, functions))
    example = write_calls(format.spellings[0], [Call("FUNCTION_NAME", '{"PARAMETER": "VALUE"}')])
    return f"You can call these functions:\n{listing}\n\nTo call one, write:\n{example}"


def write_answer_format(schema: Mapping[str, Any], has_tools: bool) -> str:
    when = "Call the tools that you need first. Give your final answer" if has_tools else "Answer"
    return f"{when} as JSON that fits this schema: {to_json(schema)}"


def write_result(name: str, result: str) -> str:
    return f"Result of {name}:\n{result}"


def write_stray_result(result: str) -> str:
    return f"Result of an earlier call:\n{result}"


def write_note(note: str) -> str:
    """For a system message that has to stand inside a tool's result."""
    return f"System message:\n{note}"


def write_remark(remark: str) -> str:
    """For the model's text beside a call, where only the call's result has room for it."""
    return f"(You wrote with this call: {remark})"


def with_schema(description: object, schema: Mapping[str, Any]) -> str:
    return f"{description or ''} JSON Schema: {to_json(schema)}".lstrip()


def left_out(kind: str) -> str:
    return f"[{kind} left out: you cannot read it]"


def tool_found(name: str) -> str:
    return f"The tool {name} can be called."


def call_refused(faults: Iterable[tuple[str, str]]) -> str:
    """It gives no instruction: a model would repeat one to the user, or obey it with a guess."""
    return f"The call was not run, because {_listed(faults)}."


def tool_unavailable(name: str) -> str:
    return f"The call was not run: the tool {name} is not available."


def call_unreadable(reason: str) -> str:
    return f"The call was not run, because it could not be read: {reason}."


def answer_refused(faults: Iterable[tuple[str, str]]) -> str:
    return (
        f"That answer does not fit the schema, because {_listed(faults)}. Give it again, corrected."
    )


def _listed(faults: Iterable[tuple[str, str]]) -> str:
    return "; and ".join(f"{place} {fault}".lstrip() for place, fault in faults)
