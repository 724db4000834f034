"""A structural tag in the form that xgrammar and the engines take."""

from typing import Any

from parsers.writer import to_json

Node = dict[str, Any]


def tag_text(node: Node) -> str:
    return to_json({"type": "structural_tag", "format": node})
