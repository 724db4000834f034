"""A plan made concrete for one model: the tag to generate under and the schemas to check."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from gateway.model.dialect import Dialect
from gateway.model.foreign.reader import ForeignParser, ForeignReader
from gateway.planning.schema_checks import Schemas
from gateway.policy import Plan
from gateway.request import Request
from grammars.cache import turn_grammar
from grammars.schema.checked import Schema
from grammars.turn import TurnGrammar
from parsers.description import Format
from parsers.formats import PLAIN_JSON
from parsers.reader import Reader
from parsers.thinking import TurnStart, turn_start


@dataclass(frozen=True)
class Contract:
    plan: Plan
    # One for each tool that may be called.
    schemas: Mapping[str, Schema]
    answer: Schema | None
    # None where a foreign parser reads the calls.
    format: Format | None
    grammar: TurnGrammar | None
    tag: str | None
    new_reader: Callable[[], Reader | ForeignReader]
    is_streamed: bool

    def is_loose(self, name: str) -> bool:
        """Whether validation alone stands between a pinned tool and an invalid call."""
        is_held = self.grammar and not self.grammar.functions[name].loose
        return name in self.plan.pinned and not is_held

    @property
    def is_single(self) -> bool:
        """Whether the turn can have only one call."""
        return self.plan.single_call or bool(self.format and self.format.single_call)

    @property
    def is_answer_loose(self) -> bool:
        return bool(self.grammar and self.grammar.answer and self.grammar.answer.loose)


def build_contract(
    request: Request, plan: Plan, checked: Schemas, dialect: Dialect, prompt_ending: str = ""
) -> Contract:
    schemas, answer = checked.tools, checked.answer
    start = turn_start(dialect.thinking, prompt_ending)
    contract = partial(Contract, plan, schemas, answer, is_streamed=request.stream)

    if (foreign := dialect.foreign) and not answer:
        wanted = foreign.constraint(request, plan) if plan.constraint == "tag" else None
        if wanted or (not plan.must_call and (schemas or foreign.reads_reasoning)):
            tag = TurnGrammar(PLAIN_JSON, start).tag_around(wanted) if wanted else None
            reader = partial(_foreign_reader, foreign, request, plan, start, prompt_ending)
            return contract(None, None, tag, reader)

    format = PLAIN_JSON if plan.constraint == "json" else dialect.format
    shapes = {name: schema.normalised.shape for name, schema in schemas.items()}
    new_reader = partial(Reader, format, shapes, start, structured=answer is not None)
    has_nothing_to_ban = plan.constraint == "text_only" and not format.openers
    if not answer and (plan.constraint == "free" or has_nothing_to_ban):
        return contract(format, None, None, new_reader)
    pinned = {name: schema if name in plan.pinned else None for name, schema in schemas.items()}
    grammar = turn_grammar(format, start, pinned, plan.must_call, plan.single_call, answer)
    return contract(format, grammar, grammar.tag, new_reader)


def _foreign_reader(
    foreign: ForeignParser, request: Request, plan: Plan, start: TurnStart, prompt_ending: str
) -> ForeignReader:
    offered = {tool.name for tool in plan.callable_tools}
    parsing = foreign.begin(request, plan, prompt_ending)
    return ForeignReader(parsing, offered, TurnStart() if foreign.reads_reasoning else start)
