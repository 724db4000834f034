"""From a JSON Schema to its `Shape`, noting the keywords that a shape cannot express."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from grammars.schema.branches import Branch, Expander, Keyword, identity
from grammars.schema.walk import InvalidSchema, Part
from grammars.string_formats import FORMAT_PATTERNS
from parsers.json_spelling import Json
from parsers.shapes import (
    ANYTHING,
    Array,
    Bound,
    Constants,
    Number,
    Object,
    Option,
    Shape,
    String,
    is_odd_key,
)

_WORDS = (("null", None), ("boolean", True), ("boolean", False))
_EXPRESSED = {
    *("type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf"),
    *("minLength", "maxLength", "pattern", "format"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("items", "prefixItems", "additionalItems", "minItems", "maxItems"),
    *("properties", "required", "additionalProperties"),
}
# Keywords under which an object may declare more properties than its `properties` show.
_MAY_DECLARE = {"then", "else", "dependentSchemas", "dependencies", "$dynamicRef", "$recursiveRef"}
_UNEXPRESSED = {
    *_MAY_DECLARE,
    *("not", "uniqueItems", "contains", "unevaluatedItems", "unevaluatedProperties"),
    *("patternProperties", "propertyNames", "minProperties", "maxProperties", "dependentRequired"),
}
_FOLLOWED = {"not", "if", "then", "else", "contains", "propertyNames"}
_NO_LIMITS: tuple[object, ...] = (True, {})
_KEYWORDS = _EXPRESSED | _UNEXPRESSED
_PLAIN_TYPES: dict[str, Option] = {
    "string": String(),
    "integer": Number(integer=True),
    "number": Number(),
    "boolean": Constants((True, False)),
}


class MisusedKeyword(InvalidSchema):
    """The metaschema can say more exactly what is wrong."""


@dataclass(frozen=True)
class Normalised:
    shape: Shape
    # The names of the keywords that constrain a value somewhere in the schema.
    keywords: frozenset[str]
    # Those that the shape leaves out: it admits all that the schema does, and more.
    loose: frozenset[Keyword]
    # The declared keys, at any depth, that a syntax without quotes could take for punctuation.
    odd_keys: frozenset[str] = frozenset()
    # The work that it took, in subschemas.
    steps: int = 0
    # Whether a value may be one of several options of a kind, which all begin alike.
    is_ambiguous: bool = False


def normalise(schema: Json, *also: Part) -> Normalised:
    """Raises `InvalidSchema` if the schema makes no sense, or no value can fit it."""
    normaliser = _Normaliser(schema)
    root = normaliser.shape([Part("#", schema), *also])
    # The list grows meanwhile, which unfolds even a deep schema without recursion.
    for shape, parts in normaliser.unfolding:
        try:
            shape.options += normaliser.all_options(parts)
        except (TypeError, AttributeError, LookupError, ArithmeticError, ValueError) as error:
            raise MisusedKeyword(shape.path, "a keyword has the wrong kind of value") from error
    shapes = [shape for shape, _ in normaliser.unfolding]
    if normaliser.expander.has_referred or not all(shape.options for shape in shapes):
        _drop_impossible_options(shapes)
    keywords, loose = frozenset(normaliser.keywords), frozenset(normaliser.expander.loose)
    return Normalised(
        root,
        keywords,
        loose,
        frozenset(filter(is_odd_key, normaliser.keys)),
        normaliser.expander.steps,
        any(len(set(map(type, s.options))) < len(s.options) for s in shapes if s.options[1:]),
    )


def parameters_shape(schema: dict[str, Any]) -> Normalised:
    """Arguments are an object even if the schema does not say so. Empty `properties` mean none."""
    types = schema.get("type", "object")
    if "object" not in (types if isinstance(types, list) else [types]):
        raise InvalidSchema("#/type", f'its type must be "object", not {json.dumps(types)}')
    is_bare = _KEYWORDS.intersection(schema) <= {"type", "properties", "required"}
    takes_none = is_bare and schema.get("properties") == {} and not schema.get("required")
    if schema.get("type") == "object" and not takes_none and "$ref" not in schema:
        return normalise(schema)
    closed = {"additionalProperties": False} if takes_none else {}
    return normalise(schema, Part("#/type", {"type": "object", **closed}))


class _Normaliser:
    def __init__(self, schema: Any) -> None:
        self.expander = Expander(schema)
        self.keywords: set[str] = set()
        self.keys: set[str] = set()
        self.unfolding: list[tuple[Shape, list[Part]]] = []
        self._shapes: dict[frozenset[str], Shape] = {}

    def shape(self, parts: list[Part]) -> Shape:
        """The shape of a value that fits all the parts. Its options are filled in later."""
        unique = {part.path: part for part in parts if part.schema not in _NO_LIMITS}
        if not unique:
            return ANYTHING
        key = frozenset(unique)
        if key not in self._shapes:
            self._shapes[key] = Shape(next(iter(unique)))
            self.unfolding.append((self._shapes[key], list(unique.values())))
        return self._shapes[key]

    def all_options(self, parts: list[Part]) -> list[Option]:
        schema = parts[0].schema
        # Half of all subschemas are no more than this.
        is_plain = isinstance(schema, dict) and _KEYWORDS.intersection(schema) == {"type"}
        if is_plain and len(parts) == 1 and (plain := _PLAIN_TYPES.get(str(schema["type"]))):
            self.keywords.add("type")
            self.expander.spend()
            return [plain]
        return [option for way in self.expander.branches(parts) for option in self.options(way)]

    def options(self, branch: Branch) -> list[Option]:
        for path, schema in branch.parts:
            self.keywords |= _KEYWORDS.intersection(schema)
            for name in _UNEXPRESSED.intersection(schema):
                if (name, schema[name]) != ("uniqueItems", False):
                    self._leave_out("if" if name in ("then", "else") else name, path)
            for name in _FOLLOWED.intersection(schema):
                # Only to count the steps, which the validator would take too.
                with suppress(InvalidSchema):
                    self.expander.branches([Part(path, schema).child(name)])
        if enums := branch.enums():
            return self._enumerated(branch, enums)
        types = branch.types()
        options = self._scalars(branch, types) if types - {"array", "object"} else []
        if "array" in types:
            options += self._array(branch)
        if "object" in types:
            options.append(self._object(branch))
        return options

    def _leave_out(self, name: str, path: str) -> None:
        self.expander.loose.add(Keyword(name, path))

    def _only(self, branch: Branch, name: str, values: list[Any]) -> Any:
        """The first of several values, where a shape has room for one."""
        if len(set(values)) > 1:
            self._leave_out(name, branch.parts[0].path)
        return values[0] if values else None

    def _scalars(self, branch: Branch, types: set[str]) -> list[Option]:
        options: list[Option] = []
        words = tuple(word for name, word in _WORDS if name in types)
        if words:
            options.append(Constants(words))
        shortest, longest = _range(branch, "minLength", "maxLength")
        if "string" in types and (longest is None or shortest <= longest):
            formats = [name for name in branch.values("format") if name in FORMAT_PATTERNS]
            pattern = self._only(branch, "pattern", branch.values("pattern"))
            options.append(
                String(shortest, longest, pattern, self._only(branch, "format", formats))
            )
        if "integer" in types:
            step = self._only(branch, "multipleOf", branch.values("multipleOf"))
            options += _number(branch, "number" not in types, step and Decimal(str(step)))
        return options

    def _enumerated(self, branch: Branch, enums: list[list[Any]]) -> list[Option]:
        path = branch.parts[0].path
        self.expander.spend(sum(map(len, enums)) // 8)
        allowed = Shape(path, self._scalars(branch, branch.types()))
        others = [{identity(value) for value in values} for values in enums[1:]]
        values = [v for v in enums[0] if all(identity(v) in other for other in others)]
        scalars = tuple(value for value in values if allowed.admits(value))
        if any(isinstance(o, String) and (o.pattern or o.format) for o in allowed.options):
            self._leave_out("pattern" if branch.values("pattern") else "format", path)
        options: list[Option] = [Constants(scalars)] if scalars else []
        # As a schema of its own, a constant object may come in any order and with any spacing.
        plain = [Part(p.path, _without(p.schema, "enum", "const")) for p in branch.parts]
        for at, value in enumerate(values):
            if isinstance(value, dict | list):
                options += self.options(
                    Branch((Part(f"{path}/enum/{at}", _exactly(value)), *plain))
                )
        return options

    def _array(self, branch: Branch) -> list[Option]:
        layouts = [_layout(part) for part in branch.parts]
        longest_prefix = max((len(prefix) for prefix, _ in layouts), default=0)
        *prefix, items = (
            self.shape([p for fixed, rest in layouts for p in fixed[at : at + 1] or rest])
            for at in range(longest_prefix + 1)
        )
        least, most = _range(branch, "minItems", "maxItems")
        return [Array(items, tuple(prefix), least, most)] if most is None or least <= most else []

    def _object(self, branch: Branch) -> Object:
        declared = {key: None for keys in branch.values("properties") for key in keys}
        required = {key: None for keys in branch.values("required") for key in keys}
        self.expander.spend(len(branch.parts) * len(declared) // 8)
        properties = {key: self.shape(_under(branch, key)) for key in declared | required}
        self.keys.update(properties)
        for_others = _under(branch, None)
        welcoming = {*_MAY_DECLARE, "patternProperties", "propertyNames"}
        # Where declared keys stand alone, any other would be a parameter that the model invented.
        is_open = (
            not declared
            or for_others
            or any(welcoming & part.schema.keys() for part in branch.parts)
            or any(branch.values("unevaluatedProperties"))
            or max(branch.values("minProperties"), default=0) > len(properties)
        )
        is_shut = any(part.schema is False for part in for_others)
        others = self.shape(for_others) if is_open and not is_shut else None
        return Object(properties, tuple(required), others)


def _under(branch: Branch, key: str | None) -> list[Part]:
    """The schemas for the value under a key, or under any undeclared key."""
    parts = []
    for part in branch.parts:
        if key is not None and key in part.schema.get("properties", ()):
            parts.append(part.child("properties", key))
        elif "additionalProperties" in part.schema and "patternProperties" not in part.schema:
            parts.append(part.child("additionalProperties"))
    return parts


def _layout(part: Part) -> tuple[list[Part], list[Part]]:
    """The schemas of an array's first items, and the schema of the rest if it has one."""
    in_draft_7 = isinstance(part.schema.get("items"), list)
    first, rest = ("items", "additionalItems") if in_draft_7 else ("prefixItems", "items")
    return list(part.each(first)), [part.child(rest)] if rest in part.schema else []


def _range(branch: Branch, least: str, most: str) -> tuple[int, int | None]:
    highest = min(map(int, branch.values(most)), default=None)
    return max(map(int, branch.values(least)), default=0), highest


def _number(branch: Branch, integer: bool, step: Decimal | None) -> list[Option]:
    lows = _bounds(branch, "minimum", "exclusiveMinimum")
    highs = _bounds(branch, "maximum", "exclusiveMaximum")
    low = max(lows, key=lambda bound: (bound.value, bound.exclusive), default=None)
    high = min(highs, key=lambda bound: (bound.value, not bound.exclusive), default=None)
    if integer and low:
        low = Bound(Decimal(math.floor(low.value) + 1 if low.exclusive else math.ceil(low.value)))
    if integer and high:
        top = math.ceil(high.value) - 1 if high.exclusive else math.floor(high.value)
        high = Bound(Decimal(top))
    number = Number(integer, low, high, step)
    if low and high:
        if low.value > high.value or (
            low.value == high.value and (low.exclusive or high.exclusive)
        ):
            return []
        if step and math.ceil(low.value / step) > math.floor(high.value / step):
            return []
    return [number]


def _bounds(branch: Branch, inclusive: str, exclusive: str) -> list[Bound]:
    bounds = []
    for _, schema in branch.parts:
        # In draft 4, the exclusive keyword is a flag on the other.
        is_flag = isinstance(schema.get(exclusive), bool)
        if inclusive in schema:
            bounds.append(Bound(Decimal(str(schema[inclusive])), is_flag and schema[exclusive]))
        if exclusive in schema and not is_flag:
            bounds.append(Bound(Decimal(str(schema[exclusive])), exclusive=True))
    return bounds


def _exactly(value: dict[str, Any] | list[Any]) -> dict[str, Any]:
    if isinstance(value, list):
        items = [{"const": item} for item in value]
        return {"type": "array", "prefixItems": items, "items": False, "minItems": len(items)}
    return {
        "type": "object",
        "properties": {key: {"const": item} for key, item in value.items()},
        "required": list(value),
        "additionalProperties": False,
    }


def _without(schema: dict[str, Any], *keywords: str) -> dict[str, Any]:
    return {key: value for key, value in schema.items() if key not in keywords}


def _needs(option: Option) -> list[Shape]:
    """The shapes that must have a value for the option to have one."""
    if isinstance(option, Object):
        return [option.properties[key] for key in option.required]
    if isinstance(option, Array):
        return [*option.prefix, option.items][: option.min_items]
    return []


def _drop_impossible_options(shapes: list[Shape]) -> None:
    possible, doubtful = {ANYTHING}, shapes[::-1]
    while True:
        for shape in doubtful:
            if any(possible.issuperset(_needs(option)) for option in shape.options):
                possible.add(shape)
        if len(still := [shape for shape in doubtful if shape not in possible]) == len(doubtful):
            break
        doubtful = still
    if shapes and shapes[0] not in possible:
        raise InvalidSchema(_culprit(shapes[0], possible).path, "no value can satisfy it")
    for shape in shapes:
        shape.options = [o for o in shape.options if possible.issuperset(_needs(o))]


def _culprit(shape: Shape, possible: set[Shape]) -> Shape:
    """Follow what an impossible shape needs, down to where that ends or comes round again."""
    seen = set()
    while shape.options and shape not in seen:
        seen.add(shape)
        shape = next(need for need in _needs(shape.options[0]) if need not in possible)
    return shape
