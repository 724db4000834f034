"""The grammar of each tool's arguments, kept by tool, and within a budget for the whole set."""

from collections.abc import Mapping
from dataclasses import replace
from threading import Lock

from cachetools import LRUCache, cached

from gateway.schemas import Schema
from grammars.arguments import Fragment, arguments_fragment
from grammars.effort import EFFORTS
from parsers.branches import Keyword
from parsers.description import ArgumentSyntax
from parsers.shapes import ANY_OBJECT, ANYTHING, Object

# Each time a set's rules have cost this much more, its remaining tools get the next lower effort.
_COST_PER_EFFORT = 1500
_CACHED_CHARACTERS = 16_000_000


def fragments(schemas: Mapping[str, Schema | None], syntax: ArgumentSyntax) -> dict[str, Fragment]:
    """A tool with no schema gets the grammar of any object."""
    chosen: dict[str, Fragment] = {}
    counted: set[str] = set()
    cost = 0.0
    for name, schema in schemas.items():
        chosen[name] = fragment(schema, syntax, int(cost // _COST_PER_EFFORT))
        costs = chosen[name].rules.costs
        cost += sum(costs[rule] for rule in costs.keys() - counted)
        counted.update(costs)
    return chosen


@cached(
    LRUCache(_CACHED_CHARACTERS, getsizeof=lambda fragment: fragment.rules.size),
    key=lambda schema, *rest, tight=False: (schema and schema.identity, *rest, tight),
    lock=Lock(),
)
def fragment(
    schema: Schema | None, syntax: ArgumentSyntax, level: int, *, tight: bool = False
) -> Fragment:
    """The best grammar from the effort at `level` downwards. It notes all that it leaves out."""
    if schema is None:
        return _unpinned(syntax, is_object=True)
    shape, loose = schema.normalised.shape, schema.normalised.loose
    for effort in EFFORTS[level:]:
        effort = replace(effort, tight=tight)
        if built := arguments_fragment(shape, syntax, effort, schema.identity):
            return replace(built, loose=built.loose | loose)
    everything = frozenset(Keyword(name, "#") for name in schema.normalised.keywords)
    is_object = len(shape.all(Object)) == len(shape.options)
    return replace(_unpinned(syntax, is_object=is_object), loose=everything)


def _unpinned(syntax: ArgumentSyntax, *, is_object: bool) -> Fragment:
    built = arguments_fragment(ANY_OBJECT if is_object else ANYTHING, syntax, EFFORTS[0], "")
    assert built is not None
    return built
