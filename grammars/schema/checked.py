"""A client's schema, checked once and kept: its shape and its validator."""

import hashlib
import json
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import jsonschema_rs
import pydantic_core
from cachetools import LRUCache, cached

from grammars.arguments.lark import fits_grammar, lark_to_ebnf
from grammars.schema.normalise import MisusedKeyword, Normalised, normalise, parameters_shape
from grammars.schema.pattern_limits import (
    MAX_BYTES_OF_ONE,
    MAX_PATTERN_BYTES,
    is_pattern,
    pattern_bytes,
)
from grammars.schema.walk import InvalidSchema, drop_nulls, subschemas
from grammars.string_formats import FORMAT_PATTERNS
from parsers.shapes import ANY_OBJECT, CUSTOM_KEY, String

MAX_SCHEMA_BYTES = 2 * 2**20
_CACHED_SCHEMA_BYTES = 2 * MAX_SCHEMA_BYTES
_SMALLEST_WEIGHT = 2000

# The formats that the validator knows, of which only some are to be held.
_KNOWN_FORMATS = (
    *("uri", "uri-reference", "uri-template", "iri", "iri-reference", "idn-email", "idn-hostname"),
    *("json-pointer", "relative-json-pointer", "regex", *FORMAT_PATTERNS),
)
_VALIDATOR_OPTIONS: dict[str, Any] = {
    "offline": True,
    "pattern_options": jsonschema_rs.FancyRegexOptions(size_limit=MAX_BYTES_OF_ONE),
    "validate_formats": True,
    "formats": {name: lambda value: True for name in _KNOWN_FORMATS if name not in FORMAT_PATTERNS},
}
_UNCHECKED = Normalised(ANY_OBJECT, frozenset(), frozenset())


@dataclass(frozen=True)
class Violation:
    keyword: str
    path: str


@dataclass(frozen=True, eq=False)
class Schema:
    # A digest of its text.
    identity: str
    size: int
    normalised: Normalised = _UNCHECKED
    # None if this is no valid JSON Schema.
    validator: jsonschema_rs.Validator | None = None
    # Why it is invalid, or else why a part of it goes unchecked.
    problem: str | None = None
    # A custom tool's grammar.
    ebnf: str | None = None
    pattern_bytes: int = 0

    @property
    def weight(self) -> int:
        """A request at either limit, of text or of patterns, fills half of the cache."""
        patterns = self.pattern_bytes * MAX_SCHEMA_BYTES // MAX_PATTERN_BYTES
        # Even the smallest schema has objects that outweigh its text.
        return max(self.size, patterns) + _SMALLEST_WEIGHT

    def violation(self, text: str, *, unique_keys: bool = False) -> Violation | None:
        if self.validator is None:
            return None
        try:
            value = json.loads(text, object_pairs_hook=_unrepeated if unique_keys else None)
            self.validator.validate(value)
        except jsonschema_rs.ValidationError as error:
            return Violation(error.kind.name, _pointer(error))
        except _RepeatedKey:
            return Violation("properties", "/")
        except (ValueError, RecursionError):
            # The value has no JSON form, as with half of a surrogate pair.
            return Violation("type", "/")
        if self.ebnf and not fits_grammar(self.ebnf, value[CUSTOM_KEY]):
            return Violation("grammar", f"/{CUSTOM_KEY}")
        return None


def parameters_schema(schema: dict[str, Any], lark: str | None = None) -> Schema:
    """With a `lark` grammar, the schema has one string, and that must fit the grammar too."""
    return _checked(pydantic_core.to_json(schema), True, lark)


def answer_schema(schema: dict[str, Any]) -> Schema:
    return _checked(pydantic_core.to_json(schema), False, None)


@cached(
    LRUCache(_CACHED_SCHEMA_BYTES, getsizeof=lambda schema: schema.weight),
    key=lambda *arguments: arguments,
    lock=Lock(),
)
def _checked(text: bytes, is_parameters: bool, lark: str | None) -> Schema:
    identity = hashlib.blake2b(text + bytes([is_parameters]), digest_size=12).hexdigest()
    schema = Schema(identity, len(text))
    try:
        return _with_grammar(_analysed(schema, text, is_parameters), lark)
    except jsonschema_rs.ValidationError as error:
        return replace(schema, problem=f"{error.message} (at #{_pointer(error).rstrip('/')})")
    except (InvalidSchema, ValueError) as error:
        return replace(schema, problem=str(error))


def _analysed(schema: Schema, text: bytes, is_parameters: bool) -> Schema:
    if len(text) > MAX_SCHEMA_BYTES:
        raise ValueError(f"it is larger than {MAX_SCHEMA_BYTES >> 20} MiB")
    document, problem = drop_nulls(json.loads(text)), None
    schema = replace(schema, pattern_bytes=pattern_bytes(document))
    shape_of = parameters_shape if is_parameters else normalise
    try:
        # First, since it notices references that would keep the validator busy for ever.
        normalised = shape_of(document)
    except MisusedKeyword:
        _validator(document)
        raise
    try:
        validator = _validator(document)
    except jsonschema_rs.ValidationError as error:
        # JavaScript takes patterns that the standard does not, and its clients send them.
        if not _drop_bad_patterns(document):
            raise
        problem = f"{error.message} (at #{_pointer(error)})"
        normalised = shape_of(document)
        validator = _validator(document)
    return replace(schema, normalised=normalised, validator=validator, problem=problem)


def _with_grammar(schema: Schema, lark: str | None) -> Schema:
    if lark is None:
        return schema
    ebnf = lark_to_ebnf(lark)
    schema.normalised.shape.member(CUSTOM_KEY).options[:] = [String(grammar=ebnf)]
    return replace(schema, ebnf=ebnf)


def _validator(schema: dict[str, Any]) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.validator_for(schema, **_VALIDATOR_OPTIONS)
    except jsonschema_rs.ValidationError:
        # Clients send the idioms of older drafts, such as a list of `items`, with no `$schema`.
        for draft in (jsonschema_rs.Draft7Validator, jsonschema_rs.Draft4Validator):
            try:
                return draft(schema, **_VALIDATOR_OPTIONS)
            except jsonschema_rs.ValidationError:
                continue
        raise


def _drop_bad_patterns(root: Any) -> bool:
    """Returns whether there were any."""
    patterned = (s for _, s in subschemas(root) if isinstance(s.get("pattern"), str))
    return bool(
        [schema.pop("pattern") for schema in patterned if not is_pattern(schema["pattern"])]
    )


class _RepeatedKey(Exception):
    pass


def _unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise _RepeatedKey
    return members


def _pointer(error: jsonschema_rs.ValidationError) -> str:
    return "/" + "/".join(map(str, error.instance_path))
