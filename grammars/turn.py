"""The structural tag for a whole turn, as the JSON text that engines take."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from grammars.arguments import ValueGrammar
from grammars.calls import Calls
from grammars.free_text import FreeText
from grammars.rules import EMPTY, Rules, literal, optional
from parsers.description import Format, Spelling
from parsers.json_spelling import to_json
from parsers.thinking import TurnStart

Node = dict[str, Any]


def tag_text(node: Node) -> str:
    return to_json({"type": "structural_tag", "format": node})


@dataclass(frozen=True, eq=False)
class TurnGrammar:
    """Reasoning if the model may, and then calls or an answer."""

    format: Format
    start: TurnStart = field(default_factory=TurnStart)
    # The arguments of each tool that is listed by name, and those that any other name may take.
    functions: Mapping[str, ValueGrammar] = field(default_factory=dict)
    other_functions: ValueGrammar | None = None
    must_call: bool = False
    single_call: bool = False
    # What an answer must be. None leaves it free text.
    answer: ValueGrammar | None = None
    # Whether text that allows no call may not even start as a call without a marker would.
    bans_unmarked_calls: bool = False

    @property
    def may_call(self) -> bool:
        return bool(self.functions or self.other_functions)

    @cached_property
    def tag(self) -> str:
        builder = _TagBuilder(self)
        return builder.tag(builder.after_reasoning(builder.body()))

    def tag_after_prefix(self, spelling: Spelling, rests: Mapping[str, str]) -> str:
        """For a turn that has begun with a call. `rests` has the rest of each tool's opening."""
        builder = _TagBuilder(self)
        calls = builder.calls(spelling)
        ways = (f"{literal(rest)} {calls.from_arguments(name)}" for name, rest in rests.items())
        return builder.tag(f"({' | '.join(ways)}) {builder.after_calls()}")

    def tag_before_name(self, spelling: Spelling, rest: str) -> str:
        """For a turn that has begun with a call. `rest` is what remains before its name."""
        builder = _TagBuilder(self)
        call = builder.calls(spelling).from_name()
        return builder.tag(f"{literal(rest)} {call} {builder.after_calls()}")

    def tag_around(self, foreign: Node) -> str:
        """For reasoning, followed by a part of a structural tag that was made elsewhere."""
        builder = _TagBuilder(self)
        reasoning = builder.node(builder.after_reasoning(EMPTY, may_end=False))
        return tag_text({"type": "sequence", "elements": [reasoning, foreign]})


class _TagBuilder:
    def __init__(self, turn: TurnGrammar) -> None:
        self._turn = turn
        self._rules = Rules()
        self._gap = self._rules.gap()
        self._single = turn.single_call or turn.format.single_call
        self._has_free_text = not turn.must_call and not turn.answer
        self._calls: dict[Spelling, Calls] = {}
        for part in (*turn.functions.values(), turn.other_functions, turn.answer):
            if part:
                self._rules.include(part.rules)

    @cached_property
    def _free_text(self) -> FreeText:
        turn = self._turn
        calls = {s: self.calls(s) for s in turn.format.spellings} if turn.may_call else {}
        ending = self._ending(turn.start.thinking.answer_wraps_calls) if self._single else None
        return FreeText(self._rules, turn.format, calls, list(turn.functions), ending)

    def node(self, root: str) -> Node:
        return {"type": "grammar", "grammar": self._rules.grammar(root)}

    def tag(self, root: str) -> str:
        return tag_text(self.node(root))

    def calls(self, spelling: Spelling) -> Calls:
        if spelling not in self._calls:
            arguments = {name: part.root for name, part in self._turn.functions.items()}
            others = self._turn.other_functions
            self._calls[spelling] = Calls(
                self._rules,
                spelling,
                arguments,
                others.root if others else None,
                single=self._single,
                amid_text=self._has_free_text,
            )
        return self._calls[spelling]

    def after_reasoning(self, body: str, *, may_end: bool = True) -> str:
        rules, start = self._rules, self._turn.start

        def reasoning(opener: str) -> str:
            closers = start.closers(opener)
            rest = f"{rules.words(closers)} {body}"
            # A model may end on calls that it wrote without closing its reasoning.
            is_optional = may_end and self._has_free_text
            return f"{rules.text(closers)} {optional(rest) if is_optional else rest}"

        if start.opened:
            return reasoning(start.opened)
        ways = (f"{self._gap} {literal(opener)} {reasoning(opener)}" for opener in start.openers)
        return rules.either([body, *ways])

    def body(self) -> str:
        turn, thinking = self._turn, self._turn.start.thinking
        if self._has_free_text:
            text = self._free_text
            return text.whole() if turn.may_call else text.without_calls(turn.bans_unmarked_calls)
        opener = f"{literal(thinking.answer.open)} {self._gap}"
        ways = []
        if turn.may_call:
            calls = self._rules.either(self.calls(s).whole() for s in turn.format.spellings)
            wrapper = optional(opener) if thinking.answer_wraps_calls else ""
            ways.append(f"{wrapper} {calls} {self.after_calls()}")
        if turn.answer and not turn.must_call:
            ways.append(f"{turn.answer.root} {self._gap}")
            if thinking.answer.open:
                ways.append(f"{opener} {turn.answer.root} {self._ending(is_wrapped=True)}")
        return self._rules.add(f"{self._gap} {self._rules.either(ways)}")

    def after_calls(self) -> str:
        if self._has_free_text and not self._single:
            return self._free_text.after_calls()
        return self._ending(self._turn.start.thinking.answer_wraps_calls)

    def _ending(self, is_wrapped: bool) -> str:
        answer = self._turn.start.thinking.answer
        closer = f"{literal(answer.close)} {self._gap}" if is_wrapped and answer.close else ""
        return f"{self._gap} {optional(closer)}"
