"""The structural tag for a whole turn, as the JSON text that engines take."""

from collections.abc import Mapping

from grammars.arguments import Schema, arguments_node
from grammars.tag import Node, tag_text
from parsers.description import Format
from parsers.writer import call_frame

_PADDING: Node = {"type": "regex", "pattern": r"[ \n]{0,2}"}


def text_only(format: Format) -> str:
    return tag_text({"type": "any_text", "excludes": list(format.markers)})


def calls_only(format: Format, functions: Mapping[str, Schema], *, single: bool) -> str:
    """At least one call, and nothing else."""
    calls = _section(format, functions, single)
    return tag_text({"type": "sequence", "elements": [_PADDING, calls]})


def text_or_calls(format: Format, functions: Mapping[str, Schema], *, single: bool) -> str:
    """Free text, in which an opener must go on to be a valid call."""
    tags = (
        [_section(format, functions, single)] if format.section.open else _calls(format, functions)
    )
    return tag_text(
        {
            "type": "triggered_tags",
            "triggers": [format.opener],
            "tags": tags,
            "excludes": [marker for marker in format.markers if marker != format.opener],
            "stop_after_first": single,
        }
    )


def _calls(format: Format, functions: Mapping[str, Schema]) -> list[Node]:
    tags = []
    for name, schema in functions.items():
        frame = call_frame(format, name)
        content = arguments_node(schema)
        tags.append({"type": "tag", "begin": frame.open, "content": content, "end": frame.close})
    return tags


def _section(format: Format, functions: Mapping[str, Schema], single: bool) -> Node:
    calls = {
        "type": "tags_with_separator",
        "tags": _calls(format, functions),
        "separator": format.separator,
        "at_least_one": True,
        "stop_after_first": single,
    }
    section = format.section
    if not section.open:
        return calls
    return {"type": "tag", "begin": section.open, "content": calls, "end": section.close}
