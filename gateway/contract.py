"""A plan made concrete for one model: the tag to generate under and the schemas to check."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from threading import Lock

from cachetools import LRUCache

from gateway.admission import Schemas
from gateway.family import Family
from gateway.foreign.reader import ForeignParser, ForeignReader
from gateway.fragments import fragment, fragments
from gateway.policy import Plan
from gateway.request import Request
from gateway.schemas import Schema
from grammars.turn import Turn
from parsers.description import Format, JsonArguments
from parsers.events import NameEnd
from parsers.formats import PLAIN_JSON
from parsers.reader import Reader
from parsers.thinking import TurnStart, turn_start

_CACHED_TAG_CHARACTERS = 32_000_000


@dataclass(frozen=True, eq=False)
class Grammar:
    """A turn's grammar. Requests with the same tools share one."""

    turn: Turn
    tag: str

    @cached_property
    def loose_tools(self) -> frozenset[str]:
        """Those whose schemas it does not hold in full."""
        return frozenset(name for name, part in self.turn.functions.items() if part.loose)


@dataclass(frozen=True)
class Contract:
    plan: Plan
    # One for each tool that may be called.
    schemas: Mapping[str, Schema]
    answer: Schema | None
    # None where a foreign parser reads the calls.
    format: Format | None
    grammar: Grammar | None
    tag: str | None
    new_reader: Callable[[], Reader | ForeignReader]
    is_streamed: bool

    def is_loose(self, name: str) -> bool:
        """Whether validation alone stands between a pinned tool and an invalid call."""
        return name in self.plan.pinned and (not self.grammar or name in self.grammar.loose_tools)

    @property
    def is_answer_loose(self) -> bool:
        return bool(self.grammar and self.grammar.turn.answer and self.grammar.turn.answer.loose)

    def tag_to_redo_call(self, name: str, place: NameEnd) -> str:
        assert self.grammar is not None
        turn = self.grammar.turn
        tight = fragment(self.schemas[name], place.spelling.arguments, 0, tight=True)
        turn = replace(turn, functions={**turn.functions, name: tight})
        return turn.tag_after_name(place.spelling, name)

    def tag_to_redo_answer(self) -> str:
        assert self.grammar is not None
        tight = fragment(self.answer, JsonArguments(), 0, tight=True)
        return replace(self.grammar.turn, answer=tight).tag_for_answer()


def draw_up(
    request: Request, plan: Plan, checked: Schemas, family: Family, prompt_ending: str = ""
) -> Contract:
    schemas, answer = checked.tools, checked.answer
    start = turn_start(family.thinking, prompt_ending)
    contract = partial(Contract, plan, schemas, answer, is_streamed=request.stream)

    if (foreign := family.foreign) and not answer:
        wanted = foreign.constraint(request, plan) if plan.constraint == "tag" else None
        if wanted or (not plan.must_call and (schemas or foreign.reads_reasoning)):
            tag = Turn(PLAIN_JSON, start).tag_around(wanted) if wanted else None
            reader = partial(_foreign_reader, foreign, request, plan, start, prompt_ending)
            return contract(None, None, tag, reader)

    format = PLAIN_JSON if plan.constraint == "json" else family.format
    shapes = {name: schema.normalised.shape for name, schema in schemas.items()}
    new_reader = partial(Reader, format, shapes, start, structured=answer is not None)
    has_nothing_to_ban = plan.constraint == "text_only" and not format.openers
    if not answer and (plan.constraint == "free" or has_nothing_to_ban):
        return contract(format, None, None, new_reader)
    grammar = _grammar(plan, format, start, schemas, answer)
    return contract(format, grammar, grammar.tag, new_reader)


def _foreign_reader(
    foreign: ForeignParser, request: Request, plan: Plan, start: TurnStart, prompt_ending: str
) -> ForeignReader:
    offered = {tool.name for tool in plan.callable_tools}
    parsing = foreign.begin(request, plan, prompt_ending)
    return ForeignReader(parsing, offered, TurnStart() if foreign.reads_reasoning else start)


_grammars: LRUCache[object, Grammar] = LRUCache(
    # Its fragments and its forced openings weigh about as much again as the tag.
    _CACHED_TAG_CHARACTERS,
    getsizeof=lambda grammar: min(3 * len(grammar.tag), _CACHED_TAG_CHARACTERS),
)
_lock = Lock()


def _grammar(
    plan: Plan, format: Format, start: TurnStart, schemas: dict[str, Schema], answer: Schema | None
) -> Grammar:
    pinned = {name: schema if name in plan.pinned else None for name, schema in schemas.items()}
    identities = tuple((name, schema and schema.identity) for name, schema in pinned.items())
    key = (format, start, identities, answer and answer.identity, plan.must_call, plan.single_call)
    with _lock:
        if grammar := _grammars.get(key):
            return grammar
    functions = fragments(pinned, format.spellings[0].arguments)
    answer_rules = fragment(answer, JsonArguments(), 0) if answer else None
    turn = Turn(format, start, functions, plan.must_call, plan.single_call, answer_rules)
    grammar = Grammar(turn, turn.tag())
    with _lock:
        _grammars[key] = grammar
    return grammar
