"""Spelling calls in a format, and the prompt text for templates that know no tools."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from parsers.description import Format, Wrapper
from parsers.events import Call


def call_frame(format: Format, name: str) -> Wrapper:
    """Everything that stands before and after the arguments of a call to `name`."""
    head = format.head
    start = f'{{"{head.name_key}": {to_json(name)}, "{head.argument_keys[0]}": '
    return Wrapper(format.call.open + start, "}" + format.call.close)


def write_calls(format: Format, calls: Iterable[Call]) -> str:
    written = []
    for call in calls:
        frame = call_frame(format, call.name)
        written.append(frame.open + call.arguments + frame.close)
    return format.section.open + format.separator.join(written) + format.section.close


def write_definitions(format: Format, functions: Iterable[Mapping[str, Any]]) -> str:
    listing = "\n".join(map(to_json, functions))
    example = write_calls(format, [Call("FUNCTION_NAME", '{"PARAMETER": VALUE}')])
    return f"You can call these functions:\n{listing}\n\nTo call one, write:\n{example}"


def write_result(name: str, result: str) -> str:
    return f"Result of {name}:\n{result}"


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
