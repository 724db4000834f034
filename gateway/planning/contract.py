"""A plan made concrete for one model: the tag to generate under and the schemas to check."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from gateway.model.dialect import Dialect
from gateway.model.foreign.reader import ForeignParser, ForeignReader
from gateway.planning.schema_checks import Schemas
from gateway.policy import Plan
from gateway.request import Request
from grammars.cache import Demands, turn_grammar
from grammars.calls import needs_listing
from grammars.schema.checked import Schema
from grammars.turn import TurnGrammar
from parsers.description import Format, JsonArguments, TaggedArguments
from parsers.formats import PLAIN_JSON
from parsers.reader import Reader
from parsers.reading.section import OtherNames
from parsers.shapes import ANY_OBJECT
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

    def is_exact(self, name: str) -> bool:
        """Whether the grammar alone makes the tool's calls valid."""
        if not self.grammar or name not in self.plan.pinned or self.has_tagged_arguments:
            return False
        return name in self.grammar.functions and not self.grammar.functions[name].loose

    @property
    def has_tagged_arguments(self) -> bool:
        """Under any grammar, it may be unclear where one of those ends."""
        return bool(self.format and isinstance(self.format.spellings[0].arguments, TaggedArguments))

    @property
    def is_single(self) -> bool:
        """Whether the turn can have only one call."""
        return self.plan.single_call or bool(self.format and self.format.single_call)

    @property
    def is_answer_loose(self) -> bool:
        return bool(self.grammar and self.grammar.answer and self.grammar.answer.loose)


def build_contract(
    request: Request,
    plan: Plan,
    checked: Schemas,
    dialect: Dialect,
    prompt_ending: str = "",
    *,
    tight: bool = False,
) -> Contract:
    schemas, answer = checked.tools, checked.answer
    start = turn_start(dialect.thinking, prompt_ending)
    contract = partial(Contract, plan, schemas, answer, is_streamed=request.stream)

    if (foreign := dialect.foreign) and not answer:
        # Its own tag would force the name.
        wants_tag = plan.constraint == "tag" and not plan.open_names
        wanted = foreign.constraint(request, plan) if wants_tag else None
        if wanted or (not plan.must_call and (schemas or foreign.reads_reasoning)):
            tag = TurnGrammar(PLAIN_JSON, start).tag_around(wanted) if wanted else None
            reader = partial(_foreign_reader, foreign, request, plan, start, prompt_ending)
            return contract(None, None, tag, reader)

    format = PLAIN_JSON if plan.constraint == "json" else dialect.format
    new_reader = _own_reader(request, plan, checked, format, start)
    has_nothing_to_ban = plan.constraint == "text_only" and not format.openers and not schemas
    if not answer and (plan.constraint == "free" or has_nothing_to_ban):
        return contract(format, None, None, new_reader)
    grammar = turn_grammar(format, start, _demands(plan, checked, format, tight))
    return contract(format, grammar, grammar.tag, new_reader)


def _demands(plan: Plan, checked: Schemas, format: Format, tight: bool) -> Demands:
    if plan.constraint == "text_only":
        return Demands({}, answer=checked.answer, bans_unmarked_calls=bool(checked.tools))
    tools = {n: schema if n in plan.pinned else None for n, schema in checked.tools.items()}
    odd_keys: set[str] = set()
    if not isinstance(format.spellings[0].arguments, JsonArguments):
        odd_keys.update(*(s.normalised.odd_keys for n, s in checked.tools.items() if not tools[n]))
    if plan.open_names:
        # The fewer are listed, the more requests share one grammar.
        pinned = {name: schema for name, schema in tools.items() if schema}
        names = (tool.name for tool in plan.prompt_tools if tool.name not in pinned)
        tools = dict.fromkeys(name for name in names if needs_listing(name, pinned)) | pinned
    return Demands(
        tools,
        plan.open_names,
        tuple(sorted(odd_keys)),
        plan.must_call,
        plan.single_call,
        checked.answer,
        tight=tight,
    )


def _own_reader(
    request: Request, plan: Plan, checked: Schemas, format: Format, start: TurnStart
) -> Callable[[], Reader]:
    shapes = {name: schema.normalised.shape for name, schema in checked.tools.items()}
    other_names: OtherNames = "none"
    if plan.open_names:
        other_names = "all" if plan.must_call else "after_a_marker"
        # Even without a marker, these names show a call.
        known = [call.name for message in request.messages for call in message.calls if call.name]
        known += [tool.name for tool in plan.prompt_tools]
        shapes = dict.fromkeys(known, ANY_OBJECT) | shapes
    structured = checked.answer is not None
    return partial(Reader, format, shapes, start, structured=structured, other_names=other_names)


def _foreign_reader(
    foreign: ForeignParser, request: Request, plan: Plan, start: TurnStart, prompt_ending: str
) -> ForeignReader:
    offered = None if plan.open_names else {tool.name for tool in plan.callable_tools}
    parsing = foreign.begin(request, plan, prompt_ending)
    return ForeignReader(parsing, offered, TurnStart() if foreign.reads_reasoning else start)
