"""A client's schema, analysed once and kept: its shape and its checker."""

import copyreg
import hashlib
import re
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

import pydantic_core
from cachetools import LRUCache, cached

from grammars.confinement import LIMITS, Overrun, confined
from grammars.languages.lark import lark_to_ebnf
from grammars.schema.checker import Checker
from grammars.schema.normalise import MisusedKeyword, Normalised, normalise, parameters_shape
from grammars.schema.sloppy import drop_at, read_idioms, tidy
from grammars.schema.validation import Violation, build_validator
from grammars.schema.walk import InvalidSchema, OversizedSchema, subschemas
from parsers.json_spelling import Json
from parsers.shapes import ANY_OBJECT, ANYTHING, CUSTOM_KEY, Shape, String

MAX_SCHEMA_BYTES = 2 * 2**20
_CACHED_SCHEMA_BYTES = 2 * MAX_SCHEMA_BYTES
_SMALLEST_WEIGHT = 2000
_WEIGHT_OF_A_STEP = 10
# Each takes a new analysis. A schema with more faults that `tidy` does not know goes unchecked.
_MAX_DROPS = 4
# Without these, the work on a schema is linear in its size.
_MULTIPLYING = re.compile(rb'[rR]ef":"|Of":\[|"pattern":"|"patternProperties":|"unevaluated')
_MAX_PLAIN_BYTES = 16_384


@dataclass(frozen=True, eq=False)
class Schema:
    # A digest of its text.
    identity: str
    size: int
    # Whether it can be worked on outside confinement.
    is_plain: bool
    is_parameters: bool
    normalised: Normalised
    checker: Checker = field(default_factory=Checker)
    # The first thing found wrong with it. What could be read of it is held all the same.
    problem: str | None = None
    # Whether the problem is one of the limits. Then none of it is held.
    is_oversized: bool = False

    @property
    def text(self) -> str:
        """What could be read of it, as JSON."""
        return self.checker.schema

    @property
    def weight(self) -> int:
        """A request at the limit fills half of the cache."""
        size = max(self.size, _WEIGHT_OF_A_STEP * self.normalised.steps)
        # Even the smallest schema has objects that outweigh its text.
        return size + len(self.checker.ebnf or "") + _SMALLEST_WEIGHT

    def violations(self, text: str, *, unique_keys: bool = True) -> list[Violation]:
        return self.checker.violations(text, unique_keys=unique_keys)


def parameters_schema(schema: Json, lark: str | None = None) -> Schema:
    """With a `lark` grammar, the schema has one string, and that must fit the grammar too."""
    return _checked(pydantic_core.to_json(schema), True, lark)


def answer_schema(schema: Json) -> Schema:
    return _checked(pydantic_core.to_json(schema), False, None)


def normal_form(document: Json, is_parameters: bool, ebnf: str | None = None) -> Normalised:
    normalised = parameters_shape(document) if is_parameters else normalise(document)
    if ebnf:
        normalised.shape.member(CUSTOM_KEY).options[:] = [String(grammar=ebnf)]
    return normalised


@cached(
    LRUCache(_CACHED_SCHEMA_BYTES, getsizeof=lambda schema: schema.weight),
    key=lambda *arguments: arguments,
    lock=Lock(),
)
def _checked(text: bytes, is_parameters: bool, lark: str | None) -> Schema:
    identity = hashlib.blake2b(text + repr((is_parameters, lark)).encode(), digest_size=12)
    is_plain = lark is None and len(text) <= _MAX_PLAIN_BYTES and not _MULTIPLYING.search(text)
    free = Normalised(ANY_OBJECT if is_parameters else ANYTHING, frozenset(), frozenset())
    schema = Schema(identity.hexdigest(), len(text), is_plain, is_parameters, free)
    try:
        if len(text) > MAX_SCHEMA_BYTES:
            raise OversizedSchema(f"it is larger than {MAX_SCHEMA_BYTES >> 20} MiB")
        if is_plain:
            return _analysed(schema, text, lark)
        return confined(_analysed, schema, text, lark)
    except Overrun:
        return replace(schema, problem=f"reading it takes more than {LIMITS}", is_oversized=True)
    except OversizedSchema as error:
        return replace(schema, problem=str(error), is_oversized=True)
    except ValueError as error:
        return replace(schema, problem=str(error))


def _analysed(unchecked: Schema, text: bytes, lark: str | None) -> Schema:
    document, problem = pydantic_core.from_json(text), None
    ebnf = None if lark is None else lark_to_ebnf(lark)
    for _, subschema in subschemas(document):
        read_idioms(subschema)
    for _ in range(2 + _MAX_DROPS):
        try:
            normalised = _proven(document, unchecked.is_parameters, ebnf)
        except InvalidSchema as error:
            if problem is None:
                problem = str(error)
                tidy(document)
            elif not drop_at(document, error.path):
                break
        else:
            checker = Checker(pydantic_core.to_json(document).decode(), ebnf)
            return replace(unchecked, normalised=normalised, checker=checker, problem=problem)
    return replace(unchecked, problem=problem)


def _proven(document: Json, is_parameters: bool, ebnf: str | None) -> Normalised:
    """Raises `InvalidSchema` unless the document has both a shape and a validator."""
    try:
        # First, since it notices references that would keep the validator busy for ever.
        normalised = normal_form(document, is_parameters, ebnf)
    except MisusedKeyword:
        build_validator(document)
        raise
    build_validator(document)
    return normalised


def _pickled_shape(shape: Shape) -> Any:
    """The constants are known by their identity, which pickling by name keeps."""
    names = {ANYTHING: "ANYTHING", ANY_OBJECT: "ANY_OBJECT"}
    return names.get(shape) or shape.__reduce_ex__(2)


copyreg.pickle(Shape, _pickled_shape)
