"""The one walk over a raw schema, which tells its keywords from names and data."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

# An object within an object takes two levels.
MAX_NESTING = 150

_DATA = frozenset({"const", "enum", "default", "examples", "required"})
_CONTAINERS = (dict, list)
BY_NAME = frozenset(
    {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"}
)


class InvalidSchema(Exception):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{problem} (at {path})")
        self.path = path


class OversizedSchema(Exception):
    """A schema is beyond one of the limits, so leaving a keyword out would not help."""


class Part(NamedTuple):
    """A schema, with the JSON pointer to it."""

    path: str
    schema: Any

    def child(self, *keys: str | int) -> "Part":
        path, schema = self
        for key in keys:
            if isinstance(key, str) and ("/" in key or "~" in key):
                path += "/" + key.replace("~", "~0").replace("/", "~1")
            else:
                path += f"/{key}"
            schema = schema[key]
        return Part(path, schema)

    def at(self, pointer: str) -> "Part":
        """Raises `LookupError` if the JSON pointer leads to nothing."""
        part = self
        try:
            for key in pointer.split("/")[1:]:
                key = key.replace("~1", "/").replace("~0", "~")
                part = part.child(int(key) if isinstance(part.schema, list) else key)
        except (TypeError, ValueError) as error:
            raise LookupError(pointer) from error
        return part

    def each(self, keyword: str) -> Iterator["Part"]:
        return (self.child(keyword, at) for at in range(len(self.schema.get(keyword, ()))))


def subschemas(root: Any) -> Iterator[Part]:
    """Each object that is a schema, once, and before those in it. It may be changed meanwhile.

    An unknown keyword counts as holding schemas, and data only where a reference points into it.
    """
    whole = Part("#", root)
    pending, seen = [whole], set()
    for part in pending:
        path, node = part
        if path.count("/") > MAX_NESTING:
            raise OversizedSchema(f"its JSON is nested more than {MAX_NESTING} levels deep")
        if isinstance(node, list):
            pending += _containers(part)
        elif isinstance(node, dict) and id(node) not in seen:
            seen.add(id(node))
            yield part
            for key, value in node.items():
                if isinstance(value, str):
                    if key == "$ref" and "#/" in value:
                        with suppress(LookupError):
                            pending.append(whole.at(unquote(value.partition("#")[2])))
                elif key in BY_NAME and isinstance(value, dict):
                    pending += _containers(part.child(key))
                elif key not in _DATA and isinstance(value, _CONTAINERS):
                    pending.append(part.child(key))


def _containers(part: Part) -> list[Part]:
    items = part.schema.items() if isinstance(part.schema, dict) else enumerate(part.schema)
    return [part.child(key) for key, value in items if isinstance(value, _CONTAINERS)]
