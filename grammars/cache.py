"""From checked schemas to a turn's grammar, kept by tool and by set of tools."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from threading import Lock

from cachetools import LRUCache, cached

from grammars.arguments import ValueGrammar, build_value_grammar
from grammars.arguments.effort import EFFORTS, Efforts
from grammars.confinement import Budget, Overrun, confined
from grammars.schema.branches import Keyword
from grammars.schema.checked import Schema, normal_form
from grammars.schema.checker import Checker
from grammars.trial import passes_trial
from grammars.turn import TurnGrammar
from parsers.description import Format, Spelling
from parsers.formats import PLAIN_JSON
from parsers.shapes import ANY_OBJECT, ANYTHING, Object, Shape
from parsers.thinking import TurnStart

# Each time a set's rules have cost this much more, its remaining tools get the next lower effort.
_COST_PER_EFFORT = 1500
# Tools that are left by then get any object.
_BUILDING_SECONDS = 0.7
_CACHED_CHARACTERS = 16_000_000
_CACHED_TAG_CHARACTERS = 32_000_000


# An answer is JSON, whatever the format.
_ANSWER_SPELLING = PLAIN_JSON.spellings[0]


@dataclass(frozen=True)
class Demands:
    """What a turn's grammar holds the model to."""

    # The tools that it lists by name. One with no schema takes any object.
    tools: Mapping[str, Schema | None]
    # Whether any other name may be called too, with any object.
    any_name: bool = False
    odd_keys: tuple[str, ...] = ()
    must_call: bool = False
    single_call: bool = False
    answer: Schema | None = None
    bans_unmarked_calls: bool = False
    # Whether to admit too little, and not too much, where exact rules would cost too much.
    tight: bool = False

    def key(self) -> tuple[object, ...]:
        """It holds no `Schema`, which would keep that alive beyond its own cache."""
        tools = tuple((name, schema and schema.identity) for name, schema in self.tools.items())
        plain = {**vars(self), "tools": tools, "answer": self.answer and self.answer.identity}
        return tuple(plain.values())


@cached(
    # Its parts and its forced openings weigh about twice as much as the tag.
    LRUCache(_CACHED_TAG_CHARACTERS, lambda turn: min(3 * len(turn.tag), _CACHED_TAG_CHARACTERS)),
    key=lambda format, start, demands: (format, start, demands.key()),
    lock=Lock(),
)
def turn_grammar(format: Format, start: TurnStart, demands: Demands) -> TurnGrammar:
    spelling, answer = format.spellings[0], demands.answer
    any_object = _free(ANY_OBJECT, spelling, demands.odd_keys)
    pinned = _pinned(demands.tools, spelling, demands.tight)
    turn = TurnGrammar(
        format,
        start,
        functions={name: pinned.get(name, any_object) for name in demands.tools},
        other_functions=any_object if demands.any_name else None,
        must_call=demands.must_call,
        single_call=demands.single_call,
        answer=_value_grammar(answer, _ANSWER_SPELLING, 0, demands.tight) if answer else None,
        bans_unmarked_calls=demands.bans_unmarked_calls,
    )
    # Here, or it would be written under the cache's lock.
    assert turn.tag
    return turn


def _pinned(
    schemas: Mapping[str, Schema | None], spelling: Spelling, tight: bool
) -> dict[str, ValueGrammar]:
    chosen: dict[str, ValueGrammar] = {}
    counted: set[str] = set()
    cost, budget = 0.0, Budget(_BUILDING_SECONDS)
    for name, schema in schemas.items():
        if schema:
            level = len(EFFORTS) if budget.is_spent() else int(cost // _COST_PER_EFFORT)
            chosen[name] = _value_grammar(schema, spelling, level, tight)
            costs = chosen[name].rules.costs
            cost += sum(costs[rule] for rule in costs.keys() - counted)
            counted.update(costs)
    return chosen


@cached(
    LRUCache(_CACHED_CHARACTERS, getsizeof=lambda grammar: grammar.rules.size),
    key=lambda schema, *rest: (schema.identity, *rest),
    lock=Lock(),
)
def _value_grammar(schema: Schema, spelling: Spelling, level: int, tight: bool) -> ValueGrammar:
    """The best grammar from the effort at `level` downwards. It notes all that it leaves out."""
    shape, efforts = schema.normalised.shape, EFFORTS[level:]
    efforts = tuple(effort.tightened() for effort in efforts) if tight else efforts
    with suppress(Overrun):
        if schema.is_plain or not efforts:
            built = _first_built(shape, spelling, efforts, schema.identity)
        else:
            source = schema.checker, schema.is_parameters
            built = confined(_built_from_text, *source, spelling, efforts, schema.identity)
        needs_trial = schema.normalised.is_ambiguous or schema.checker.ebnf
        if built and (not needs_trial or passes_trial(built.rules, built.root)):
            return replace(built, loose=built.loose | schema.normalised.loose)
    everything = frozenset(Keyword(name, "#") for name in schema.normalised.keywords)
    is_object = len(shape.all(Object)) == len(shape.options)
    odd_keys = tuple(sorted(schema.normalised.odd_keys))
    free = _free(ANY_OBJECT if is_object else ANYTHING, spelling, odd_keys)
    return replace(free, loose=everything)


def _built_from_text(
    checker: Checker, is_parameters: bool, spelling: Spelling, efforts: Efforts, identity: str
) -> ValueGrammar | None:
    """A shape can be too deep to send to a worker."""
    shape = normal_form(json.loads(checker.schema), is_parameters, checker.ebnf).shape
    return _first_built(shape, spelling, efforts, identity)


def _first_built(
    shape: Shape, spelling: Spelling, efforts: Efforts, identity: str
) -> ValueGrammar | None:
    built = (build_value_grammar(shape, spelling, effort, identity) for effort in efforts)
    return next(filter(None, built), None)


@lru_cache(maxsize=16)
def _free(shape: Shape, spelling: Spelling, odd_keys: tuple[str, ...]) -> ValueGrammar:
    built = build_value_grammar(shape, spelling, EFFORTS[0], "", odd_keys)
    # Odd keys may be beyond the budget, but any object never is.
    return built or _free(shape, spelling, ())
