"""From checked schemas to a turn's grammar, kept by tool and by set of tools."""

from collections.abc import Mapping
from dataclasses import replace
from threading import Lock

from cachetools import LRUCache, cached

from grammars.arguments import ValueGrammar, build_value_grammar
from grammars.arguments.effort import EFFORTS
from grammars.schema.branches import Keyword
from grammars.schema.checked import Schema
from grammars.turn import TurnGrammar
from parsers.description import ArgumentSyntax, Format, JsonArguments
from parsers.shapes import ANY_OBJECT, ANYTHING, Object
from parsers.thinking import TurnStart

# Each time a set's rules have cost this much more, its remaining tools get the next lower effort.
_COST_PER_EFFORT = 1500
_CACHED_CHARACTERS = 16_000_000
_CACHED_TAG_CHARACTERS = 32_000_000


@cached(
    # Its parts and its forced openings weigh about twice as much as the tag.
    LRUCache(_CACHED_TAG_CHARACTERS, lambda turn: min(3 * len(turn.tag), _CACHED_TAG_CHARACTERS)),
    key=lambda format, start, tools, must, single, answer: (
        format,
        start,
        tuple((n, s and s.identity) for n, s in tools.items()),
        must,
        single,
        answer and answer.identity,
    ),
    lock=Lock(),
)
def turn_grammar(
    format: Format,
    start: TurnStart,
    tools: Mapping[str, Schema | None],
    must_call: bool,
    single_call: bool,
    answer: Schema | None,
) -> TurnGrammar:
    functions = tool_grammars(tools, format.spellings[0].arguments)
    answer_rules = value_grammar(answer, JsonArguments(), 0) if answer else None
    turn = TurnGrammar(format, start, functions, must_call, single_call, answer_rules)
    # Here, or it would be written under the cache's lock.
    assert turn.tag
    return turn


def tool_grammars(
    schemas: Mapping[str, Schema | None], syntax: ArgumentSyntax
) -> dict[str, ValueGrammar]:
    """A tool with no schema gets the grammar of any object."""
    chosen: dict[str, ValueGrammar] = {}
    counted: set[str] = set()
    cost = 0.0
    for name, schema in schemas.items():
        chosen[name] = value_grammar(schema, syntax, int(cost // _COST_PER_EFFORT))
        costs = chosen[name].rules.costs
        cost += sum(costs[rule] for rule in costs.keys() - counted)
        counted.update(costs)
    return chosen


@cached(
    LRUCache(_CACHED_CHARACTERS, getsizeof=lambda grammar: grammar.rules.size),
    key=lambda schema, *rest, tight=False: (schema and schema.identity, *rest, tight),
    lock=Lock(),
)
def value_grammar(
    schema: Schema | None, syntax: ArgumentSyntax, level: int, *, tight: bool = False
) -> ValueGrammar:
    """The best grammar from the effort at `level` downwards. It notes all that it leaves out."""
    if schema is None:
        return _unpinned(syntax, is_object=True)
    shape, loose = schema.normalised.shape, schema.normalised.loose
    for effort in EFFORTS[level:]:
        effort = replace(effort, tight=tight)
        if built := build_value_grammar(shape, syntax, effort, schema.identity):
            return replace(built, loose=built.loose | loose)
    everything = frozenset(Keyword(name, "#") for name in schema.normalised.keywords)
    is_object = len(shape.all(Object)) == len(shape.options)
    return replace(_unpinned(syntax, is_object=is_object), loose=everything)


def _unpinned(syntax: ArgumentSyntax, *, is_object: bool) -> ValueGrammar:
    built = build_value_grammar(ANY_OBJECT if is_object else ANYTHING, syntax, EFFORTS[0], "")
    assert built is not None
    return built
