"""Spelling calls in a format."""

import json
from collections.abc import Iterable
from typing import Any

from parsers.description import (
    ArgumentSyntax,
    ElementArguments,
    GemmaArguments,
    JsonArguments,
    JsonHead,
    PythonArguments,
    Spelling,
    TaggedArguments,
    Wrapper,
)
from parsers.events import Call
from parsers.json_spelling import escaped, to_json

_TYPES = {
    int: "number",
    float: "number",
    bool: "boolean",
    type(None): "null",
    list: "array",
    dict: "object",
}


def write_calls(spelling: Spelling, calls: Iterable[Call], first_index: int = 0) -> str:
    written = []
    for index, call in enumerate(calls, first_index):
        frame = call_frame(spelling, call.name, index)
        written.append(
            frame.open + write_arguments(spelling.arguments, call.arguments) + frame.close
        )
    section = spelling.section
    return section.open + spelling.separator.join(written) + section.close + spelling.stop


def call_frame(spelling: Spelling, name: str, index: int = 0) -> Wrapper:
    """Everything that stands before and after the arguments of a call."""
    head, call, id = spelling.head, spelling.call, spelling.id
    id_text = id.template.format(index=index) if id else ""
    opening = name_opening(spelling, index) + spelled_name(spelling, name)
    if isinstance(head, JsonHead):
        last = f', "{id.label}": "{id_text}"' if id and not id.before_name else ""
        return Wrapper(f'{opening}", "{head.argument_keys[0]}": ', f"{last}}}{call.close}")
    filler = head.fillers[0] if head.fillers else ""
    return Wrapper(opening + (id.label if id else "") + id_text + filler + head.end, call.close)


def name_opening(spelling: Spelling, index: int = 0) -> str:
    """All of a call that stands before its name."""
    if not isinstance(spelling.head, JsonHead):
        return spelling.call.open
    id = spelling.id
    first = f'"{id.label}": "{id.template.format(index=index)}", ' if id and id.before_name else ""
    return f'{spelling.call.open}{{{first}"{spelling.head.name_key}": "'


def spelled_name(spelling: Spelling, name: str) -> str:
    return escaped(name) if isinstance(spelling.head, JsonHead) else name


def write_arguments(syntax: ArgumentSyntax, arguments: str) -> str:
    if isinstance(syntax, JsonArguments):
        return arguments
    values = json.loads(arguments)
    match syntax:
        case PythonArguments():
            return f"({', '.join(f'{key}={_python(value)}' for key, value in values.items())})"
        case GemmaArguments(delimiter):
            return _gemma(values, delimiter)
        case ElementArguments():
            return _elements(syntax, values)
        case TaggedArguments():
            return "".join(_tagged(syntax, key, value) for key, value in values.items())


def _python(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{to_json(key)}: {_python(item)}' for key, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    return to_json(value) if isinstance(value, str) else repr(value)


def _gemma(value: Any, delimiter: str) -> str:
    if isinstance(value, dict):
        members = (f"{key}:{_gemma(item, delimiter)}" for key, item in value.items())
        return f"{{{','.join(members)}}}"
    if isinstance(value, list):
        return f"[{','.join(_gemma(item, delimiter) for item in value)}]"
    return delimiter + value + delimiter if isinstance(value, str) else to_json(value)


def _tagged(syntax: TaggedArguments, key: str, value: Any) -> str:
    key_close, text = syntax.key.close, str(value)
    if not isinstance(value, str):
        key_close = syntax.json_key_close.format(type=_TYPES[type(value)]) or key_close
        text = to_json(value)
    elif syntax.verbatim and any(character in value for character in "<&\n"):
        text = syntax.verbatim.open + value + syntax.verbatim.close
    text = syntax.padding + text + syntax.padding
    return syntax.key.open + key + key_close + text + syntax.close + syntax.after


def _elements(syntax: ElementArguments, value: Any) -> str:
    if not isinstance(value, dict | list):
        return value if isinstance(value, str) else to_json(value)
    children = value.items() if isinstance(value, dict) else ((syntax.item, v) for v in value)
    opening, close = syntax.key, syntax.close
    return "".join(
        opening.open + key + opening.close + _elements(syntax, child) + close.format(key=key)
        for key, child in children
    )
