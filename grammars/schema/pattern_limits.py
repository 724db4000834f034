"""The memory that a validator's patterns take. A dozen characters can compile to megabytes."""

import re
from collections.abc import Iterable, Iterator

import jsonschema_rs

from grammars.schema.walk import OversizedSchema
from parsers.json_spelling import Json

# For all of a request's tools. Compiling this much takes about half a second.
MAX_PATTERN_BYTES = 128 * 2**20
MAX_BYTES_OF_ONE = 32 * 2**20

_LEAST_BYTES = 8 * 2**10
# Look-around, word boundaries and back-references. What is in and after each is compiled apart.
_DIVIDER = re.compile(r"\(\?<?[=!>]|\\[bBk1-9]")

is_pattern = jsonschema_rs.validator_for({"format": "regex"}, validate_formats=True).is_valid


def pattern_bytes(schemas: Iterable[Json]) -> int:
    """Raises `OversizedSchema` once they turn out too large, before they take that much."""
    total = 0
    for pattern in filter(is_pattern, dict.fromkeys(_patterns(schemas))):
        if (total := total + _compiled_bytes(pattern)) > MAX_PATTERN_BYTES:
            raise OversizedSchema(
                f"its patterns compile to more than {MAX_PATTERN_BYTES >> 20} MiB"
            )
    return total


def _compiled_bytes(pattern: str) -> int:
    """The library does not tell a size, but it refuses a part above the limit that it is given."""
    parts, limit = 1 + 2 * len(_DIVIDER.findall(pattern)), _LEAST_BYTES
    while limit <= MAX_BYTES_OF_ONE and limit * parts <= MAX_PATTERN_BYTES:
        options = jsonschema_rs.FancyRegexOptions(size_limit=limit)
        try:
            jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=options)
        except jsonschema_rs.ValidationError:
            limit *= 2
        else:
            return limit * parts
    raise OversizedSchema(
        f"the pattern {pattern[:200]!r} is too large to check, or has an unknown \\p"
    )


def _patterns(schemas: Iterable[Json]) -> Iterator[str]:
    for schema in schemas:
        if isinstance(pattern := schema.get("pattern"), str):
            yield pattern
        if isinstance(keyed := schema.get("patternProperties"), dict):
            yield from keyed
