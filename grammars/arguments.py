"""The grammar of one call's arguments."""

from typing import Any

import xgrammar

from grammars.tag import Node, tag_text

Schema = dict[str, Any]

ANY_OBJECT: Schema = {"type": "object"}

# Room for indented JSON, but none for a model to loop in.
MAX_WHITESPACE = 32


def arguments_node(schema: Schema) -> Node:
    # Arguments are an object whether or not the schema says so.
    object_schema = {**schema, "type": "object"}
    return {
        "type": "json_schema",
        "json_schema": object_schema,
        "max_whitespace_cnt": MAX_WHITESPACE,
    }


def why_not_compilable(schema: Schema) -> str | None:
    try:
        xgrammar.Grammar.from_structural_tag(tag_text(arguments_node(schema)))
    except RuntimeError as error:
        # The message starts with a time and a place in xgrammar's source.
        return str(error).split(": ", 1)[-1].strip()
    return None
