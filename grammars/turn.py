"""The structural tag for a whole turn, as the JSON text that engines take."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from grammars import characters
from grammars.arguments import Fragment
from grammars.calls import Calls, call_opening
from grammars.characters import ALL, Raw
from grammars.keys import other_than
from grammars.markup import optional
from grammars.rules import EMPTY, Rules, literal
from grammars.tag import Node, tag_text
from parsers.description import Format, JsonHead, Spelling
from parsers.thinking import TurnStart
from parsers.writer import to_json


@dataclass(frozen=True)
class Turn:
    """Reasoning if the model may, and then calls or an answer."""

    format: Format
    start: TurnStart = field(default_factory=TurnStart)
    # The arguments of each tool that may be called.
    functions: Mapping[str, Fragment] = field(default_factory=dict)
    must_call: bool = False
    single_call: bool = False
    # What an answer must be. None leaves it free text.
    answer: Fragment | None = None

    @property
    def is_single(self) -> bool:
        return self.single_call or self.format.single_call

    def tag(self) -> str:
        grammar = _Grammar(self)
        return grammar.tag(grammar.after_reasoning(grammar.body()))

    def tag_after_name(self, spelling: Spelling, name: str) -> str:
        """For the rest of the turn, once the name of a call has been written."""
        grammar = _Grammar(self)
        rest = grammar.calls(spelling).after_name(name)
        return grammar.tag(f"{rest} {grammar.after_calls()}")

    def tag_after_prefix(self, spelling: Spelling, rests: Mapping[str, str]) -> str:
        """For a turn that has begun with a call. `rests` has the rest of each tool's opening."""
        grammar = _Grammar(self)
        calls = grammar.calls(spelling)
        ways = (f"{literal(rest)} {calls.from_arguments(name)}" for name, rest in rests.items())
        return grammar.tag(f"({' | '.join(ways)}) {grammar.after_calls()}")

    def tag_for_answer(self) -> str:
        """For the rest of the turn, once it has turned out to be an answer."""
        grammar = _Grammar(self)
        return grammar.tag(grammar.answer())

    def tag_around(self, foreign: Node) -> str:
        """For reasoning, followed by a part of a structural tag that was made elsewhere."""
        grammar = _Grammar(self)
        reasoning = grammar.node(grammar.after_reasoning(EMPTY, may_end=False))
        return tag_text({"type": "sequence", "elements": [reasoning, foreign]})


class _Grammar:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._rules = Rules()
        self._gap = self._rules.gap()
        self._single = turn.is_single
        self._has_free_text = not turn.must_call and not turn.answer
        self._calls: dict[Spelling, Calls] = {}
        for fragment in (*turn.functions.values(), turn.answer):
            if fragment:
                self._rules.include(fragment.rules)

    def node(self, root: str) -> Node:
        return {"type": "grammar", "grammar": self._rules.grammar(root)}

    def tag(self, root: str) -> str:
        return tag_text(self.node(root))

    def calls(self, spelling: Spelling) -> Calls:
        if spelling not in self._calls:
            arguments = {name: fragment.root for name, fragment in self._turn.functions.items()}
            self._calls[spelling] = Calls(
                self._rules, spelling, arguments, single=self._single, amid_text=self._has_free_text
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
            return self._free_text()
        opener = f"{literal(thinking.answer.open)} {self._gap}"
        ways = []
        if turn.functions:
            calls = self._rules.either(self.calls(s).whole() for s in turn.format.spellings)
            wrapper = optional(opener) if thinking.answer_wraps_calls else ""
            ways.append(f"{wrapper} {calls} {self.after_calls()}")
        if turn.answer and not turn.must_call:
            ways.append(f"{turn.answer.root} {self._gap}")
            if thinking.answer.open:
                ways.append(f"{opener} {turn.answer.root} {self._ending(is_wrapped=True)}")
        return self._rules.add(f"{self._gap} {self._rules.either(ways)}")

    def answer(self) -> str:
        assert self._turn.answer is not None
        return f"{self._gap} {self._turn.answer.root} {self._gap}"

    def after_calls(self) -> str:
        if self._has_free_text and not self._single:
            return self._text_with_calls()
        return self._ending(self._turn.start.thinking.answer_wraps_calls)

    def _ending(self, is_wrapped: bool) -> str:
        answer = self._turn.start.thinking.answer
        closer = f"{literal(answer.close)} {self._gap}" if is_wrapped and answer.close else ""
        return f"{self._gap} {optional(closer)}"

    def _free_text(self) -> str:
        turn, rules = self._turn, self._rules
        if not turn.functions:
            return rules.text((*turn.format.openers, *turn.format.closers))
        unmarked = [spelling for spelling in turn.format.spellings if spelling.only_at_start]
        ending = self.after_calls() if self._single else ""
        plain = f"{self._text_with_calls()} {ending}"
        if not unmarked:
            return rules.add(plain)
        # Only an answer that starts as such a call does is watched for the names of tools.
        firsts = "".join(spelling.opener[0] for spelling in turn.format.spellings)
        other = characters.bracketed(characters.without(ALL, characters.of(firsts + " \t\r\n")))
        watched = self._text_with_calls(self._name_triggers(unmarked[0]))
        return rules.either([watched, f"{self._gap} {other} {plain}"])

    def _text_with_calls(self, name_triggers: list[tuple[str, str]] | None = None) -> str:
        format, rules = self._turn.format, self._rules
        triggers = [
            (opener, rules.either(self.calls(s).whole(opener) for s in format.opened_by(opener)))
            for opener in format.openers
        ]
        loop = bool(name_triggers) or not self._single
        return rules.text(format.closers, triggers + (name_triggers or []), loop=loop)

    def _name_triggers(self, spelling: Spelling) -> list[tuple[str, str]]:
        """Without a marker, it is a tool's name in the place of one that shows a call."""
        rules, calls, head = self._rules, self.calls(spelling), spelling.head
        if not isinstance(head, JsonHead):
            return [
                (call_opening(spelling, name).strip(), rules.add(calls.from_arguments(name)))
                for name in self._turn.functions
            ]
        keys = [to_json(key) for key in head.argument_keys]
        visible = characters.without(ALL, characters.of(" \t\r\n"))
        # The trigger's rule is over as soon as the next key is seen to be another.
        no_call = other_than(rules, Raw(()), visible, EMPTY, None, keys)
        return [
            (
                f"{to_json(name)},",
                rules.add(
                    f"{self._gap} ({no_call} | {calls.arguments_key(head)} "
                    f"{calls.from_arguments(name)})"
                ),
            )
            for name in self._turn.functions
        ]
