"""A client's schema, checked once and kept: its shape and its validator."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from threading import Lock
from typing import Any

import jsonschema_rs
import pydantic_core
from cachetools import LRUCache, cached

from grammars.schema.lark import fits_grammar, lark_to_ebnf
from grammars.schema.normalise import MisusedKeyword, Normalised, normalise, parameters_shape
from grammars.schema.pattern_limits import MAX_PATTERN_BYTES, pattern_bytes
from grammars.schema.sloppy import drop_at, read_idioms, tidy
from grammars.schema.validation import Violation, build_validator, has_lasting_violation, violations
from grammars.schema.walk import InvalidSchema, OversizedSchema, subschemas
from parsers.json_spelling import Json
from parsers.shapes import ANY_OBJECT, ANYTHING, CUSTOM_KEY, String

MAX_SCHEMA_BYTES = 2 * 2**20
_CACHED_SCHEMA_BYTES = 2 * MAX_SCHEMA_BYTES
_SMALLEST_WEIGHT = 2000
# Each takes a new analysis. A schema with more faults that `tidy` does not know goes unchecked.
_MAX_DROPS = 4
_MAX_VIOLATIONS = 5


@dataclass(frozen=True, eq=False)
class Schema:
    # A digest of its text.
    identity: str
    size: int
    normalised: Normalised
    # None if no part of it can be checked.
    validator: jsonschema_rs.Validator | None = None
    # The first thing found wrong with it. What could be read of it is held all the same.
    problem: str | None = None
    # A custom tool's grammar.
    ebnf: str | None = None
    pattern_bytes: int = 0
    # What could be read of it, as JSON.
    text: str = "{}"

    @property
    def weight(self) -> int:
        """A request at either limit, of text or of patterns, fills half of the cache."""
        patterns = self.pattern_bytes * MAX_SCHEMA_BYTES // MAX_PATTERN_BYTES
        # Even the smallest schema has objects that outweigh its text.
        return max(self.size, patterns) + _SMALLEST_WEIGHT

    def violations(self, text: str, *, unique_keys: bool = True) -> list[Violation]:
        """The first few ways in which JSON text breaks the schema."""
        try:
            value = json.loads(text, object_pairs_hook=_unrepeated if unique_keys else None)
        except _RepeatedKey as key:
            return [Violation("properties", "/", f"the key {key} is given twice")]
        except (ValueError, RecursionError):
            return [Violation("type", "/", "it is not valid JSON")]
        if self.validator is None:
            return []
        if found := list(islice(violations(self.validator, value), _MAX_VIOLATIONS)):
            return found
        if self.ebnf and not fits_grammar(self.ebnf, value[CUSTOM_KEY]):
            return [Violation("grammar", f"/{CUSTOM_KEY}", "it does not fit the tool's grammar")]
        return []

    def rules_out(self, beginning: str) -> bool:
        """Whether JSON that begins so is invalid, however it goes on."""
        return self.validator is not None and has_lasting_violation(self.validator, beginning)


def parameters_schema(schema: Json, lark: str | None = None) -> Schema:
    """With a `lark` grammar, the schema has one string, and that must fit the grammar too."""
    return _checked(pydantic_core.to_json(schema), True, lark)


def answer_schema(schema: Json) -> Schema:
    return _checked(pydantic_core.to_json(schema), False, None)


@cached(
    LRUCache(_CACHED_SCHEMA_BYTES, getsizeof=lambda schema: schema.weight),
    key=lambda *arguments: arguments,
    lock=Lock(),
)
def _checked(text: bytes, is_parameters: bool, lark: str | None) -> Schema:
    identity = hashlib.blake2b(text + repr((is_parameters, lark)).encode(), digest_size=12)
    shape = ANY_OBJECT if is_parameters else ANYTHING
    schema = Schema(identity.hexdigest(), len(text), Normalised(shape, frozenset(), frozenset()))
    try:
        if len(text) > MAX_SCHEMA_BYTES:
            raise OversizedSchema(f"it is larger than {MAX_SCHEMA_BYTES >> 20} MiB")
        return _with_grammar(_analysed(schema, pydantic_core.from_json(text), is_parameters), lark)
    except (OversizedSchema, ValueError) as error:
        return replace(schema, problem=str(error))


def _analysed(unchecked: Schema, document: Json, is_parameters: bool) -> Schema:
    schemas = []
    for _, subschema in subschemas(document):
        read_idioms(subschema)
        schemas.append(subschema)
    size, problem = pattern_bytes(schemas), None
    for _ in range(2 + _MAX_DROPS):
        try:
            normalised, validator = _compiled(document, is_parameters)
        except InvalidSchema as error:
            if problem is None:
                problem = str(error)
                tidy(document)
            elif not drop_at(document, error.path):
                break
        else:
            return replace(
                unchecked,
                normalised=normalised,
                validator=validator,
                problem=problem,
                pattern_bytes=size,
                text=pydantic_core.to_json(document).decode(),
            )
    return replace(unchecked, problem=problem)


def _compiled(document: Json, is_parameters: bool) -> tuple[Normalised, jsonschema_rs.Validator]:
    try:
        # First, since it notices references that would keep the validator busy for ever.
        normalised = parameters_shape(document) if is_parameters else normalise(document)
    except MisusedKeyword:
        build_validator(document)
        raise
    return normalised, build_validator(document)


def _with_grammar(schema: Schema, lark: str | None) -> Schema:
    if lark is None:
        return schema
    ebnf = lark_to_ebnf(lark)
    schema.normalised.shape.member(CUSTOM_KEY).options[:] = [String(grammar=ebnf)]
    return replace(schema, ebnf=ebnf)


class _RepeatedKey(Exception):
    pass


def _unrepeated(pairs: list[tuple[str, Any]]) -> Json:
    if len(members := dict(pairs)) < len(pairs):
        raise _RepeatedKey(json.dumps(Counter(key for key, _ in pairs).most_common(1)[0][0]))
    return members
