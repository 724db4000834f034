"""Multiplying a schema's references and combinators out into plain alternatives."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

from grammars.schema.references import References
from grammars.schema.walk import InvalidSchema, OversizedSchema, Part

TYPES = ("null", "boolean", "string", "integer", "number", "array", "object")

_TYPES_OF: dict[type, tuple[str, ...]] = {
    type(None): ("null",),
    bool: ("boolean",),
    str: ("string",),
    int: ("integer", "number"),
    float: ("integer", "number"),
    list: ("array",),
    dict: ("object",),
}

_COMBINATORS = frozenset({"$ref", "allOf", "anyOf", "oneOf"})

_MAX_BRANCHES = 256
_MAX_STEPS = 200_000
_MAX_REFERENCE_CHAIN = 100


class Keyword(NamedTuple):
    name: str
    path: str


@dataclass(frozen=True)
class Branch:
    """Schemas that all apply to one value. Their combinators have been dealt with."""

    parts: tuple[Part, ...] = ()

    def values(self, keyword: str) -> list[Any]:
        return [part.schema[keyword] for part in self.parts if keyword in part.schema]

    def types(self) -> set[str]:
        types = set(TYPES)
        for named in self.values("type"):
            listed = {named} if isinstance(named, str) else set(named)
            types &= listed | ({"integer"} if "number" in listed else set())
        return types

    def enums(self) -> list[list[Any]]:
        return [[constant] for constant in self.values("const")] + self.values("enum")


class Expander:
    def __init__(self, root: Any) -> None:
        # Keywords that the branches do not do justice to.
        self.loose: set[Keyword] = set()
        self._references = References(root)
        self.steps = 0
        self.has_referred = False

    def branches(self, parts: list[Part]) -> list[Branch]:
        """The ways for a value to fit all the parts."""
        if len(parts) == 1:
            return self._expand(parts[0], ())
        return self._product([(part, self._expand(part, ())) for part in parts])

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > _MAX_STEPS:
            # The validator would follow the same references, for just as long.
            raise OversizedSchema(f"it unfolds into more than {_MAX_STEPS:,} subschemas")

    def _expand(self, part: Part, trail: tuple[str, ...]) -> list[Branch]:
        self.spend()
        if not isinstance(part.schema, dict):
            return [] if part.schema is False else [Branch()]
        if part.path in trail or len(trail) > _MAX_REFERENCE_CHAIN:
            raise InvalidSchema(part.path, "its references never come to an end")
        named = part.schema.get("type", [])
        for name in named if isinstance(named, list) else [named]:
            if name not in TYPES:
                problem = f"the type {name!r} is none of {', '.join(TYPES)}"
                raise InvalidSchema(f"{part.path}/type", problem)
        if _COMBINATORS.isdisjoint(part.schema):
            return [Branch((part,))]
        trail += (part.path,)
        required = list(part.each("allOf"))
        if isinstance(part.schema.get("$ref"), str):
            self.has_referred = True
            required.append(self._references.target(part))
            if self._references.hide_siblings:
                return self._expand(required[-1], trail)
        factors = [[Branch((part,))], *(self._expand(other, trail) for other in required)]
        for keyword in ("anyOf", "oneOf"):
            if choices := [self._expand(choice, trail) for choice in part.each(keyword)]:
                factors.append([branch for choice in choices for branch in choice])
                if keyword == "oneOf" and not _are_disjoint(factors[-1]):
                    self.loose.add(Keyword(keyword, part.path))
        return self._product([(part, factor) for factor in factors])

    def _product(self, factors: list[tuple[Part, list[Branch]]]) -> list[Branch]:
        product = [Branch()]
        for part, factor in factors:
            if len(product) * len(factor) > max(_MAX_BRANCHES, len(product), len(factor)):
                self.loose.add(Keyword("anyOf", part.path))
                # What is left out may have declared properties, which must stay possible.
                factor = [Branch((Part(f"{part.path}/anyOf", {"additionalProperties": True}),))]
            product = [Branch(one.parts + other.parts) for one in product for other in factor]
            self.spend(sum(len(branch.parts) for branch in product) // 8)
        return product


def _are_disjoint(branches: list[Branch]) -> bool:
    """Whether types, constants or a discriminating property show that no value fits two."""
    if len(branches) > _MAX_BRANCHES:
        return False
    marks = [(_possible_types(branch), _marks(branch)) for branch in branches]
    for (types, one), (other_types, other) in combinations(marks, 2):
        shared = types & other_types
        telling = (key for key in one.keys() & other.keys() if key is None or shared == {"object"})
        if shared and all(one[key] & other[key] for key in telling):
            return False
    return True


def _possible_types(branch: Branch) -> set[str]:
    types = branch.types()
    for values in branch.enums():
        types &= {name for value in values for name in _TYPES_OF[type(value)]}
    return types


def _marks(branch: Branch) -> dict[str | None, set[object]]:
    """The constants that the value (under None) and its required properties are limited to."""
    required = {key for keys in branch.values("required") for key in keys}
    limited: dict[str | None, Branch] = {None: branch}
    for properties in branch.values("properties"):
        for key in required & properties.keys():
            if isinstance(properties[key], dict):
                limited[key] = Branch((Part("", properties[key]),))
    enums = {key: limits.enums() for key, limits in limited.items()}
    return {key: set(map(identity, values[0])) for key, values in enums.items() if values}


def identity(value: Any) -> object:
    """A hashable stand-in, equal for values that JSON holds equal."""
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    return (
        tuple(map(identity, value))
        if isinstance(value, list)
        else (value is True, value is False, value)
    )
