"""The rules for an answer that may be any text, in which what reads as a call must be valid."""

from collections.abc import Mapping, Sequence

from grammars import characters
from grammars.arguments.keys import other_than
from grammars.calls import Calls, call_opening
from grammars.characters import ALL, Raw, lookahead
from grammars.markup import marker
from grammars.rules import EMPTY, Rules, literal, optional
from parsers.description import Format, JsonHead, Spelling
from parsers.json_spelling import to_json

_SPACES = " \t\r\n"
# These rules come round to themselves, so they cannot be named after their content.
_WATCHED, _AFTER_CALLS = "watched_text", "after_calls"


class FreeText:
    def __init__(
        self,
        rules: Rules,
        format: Format,
        calls: Mapping[Spelling, Calls],
        names: Sequence[str],
        ending: str | None,
    ) -> None:
        """With an `ending`, only that may follow the first call."""
        self._rules = rules
        self._format = format
        self._calls = calls
        self._names = names
        # Half of all tokens are a space and a word. In a gap, each would be tried at every step,
        # so `_spaced` takes them instead.
        self._gap = rules.gap(lookahead('"[{<'))
        # What follows calls. Where this is None, the text just goes on.
        self._then = ending
        if ending is None and any(spelling.is_open_ended for spelling in calls):
            self._then = _AFTER_CALLS
            rules.define(_AFTER_CALLS, self._after_open_ended_calls())

    def whole(self) -> str:
        format, rules = self._format, self._rules
        unmarked = [spelling for spelling in format.spellings if spelling.only_at_start]
        if not unmarked:
            return self._text()
        # Only an answer that starts as such a call does is watched for the names of tools.
        rules.define(_WATCHED, self._text(self._name_triggers(unmarked[0])))
        plain = self._spaced(f"{self._plain_start()} {self._text()}")
        return rules.either([_WATCHED, f"{self._gap} {plain}"])

    def without_calls(self, bans_unmarked: bool) -> str:
        format = self._format
        text = self._rules.text((*format.openers, *format.closers))
        if bans_unmarked and any(spelling.only_at_start for spelling in format.spellings):
            return f"{self._gap} {self._spaced(f'{self._plain_start()} {text}')}"
        return text

    def after_calls(self) -> str:
        return self._then or self._text()

    def _text(self, name_triggers: Sequence[tuple[str, str]] = ()) -> str:
        triggers = [(opener, self._opened_by(opener)) for opener in self._format.openers]
        return self._rules.text(
            self._format.closers, [*triggers, *name_triggers], loop=self._then is None
        )

    def _opened_by(self, opener: str) -> str:
        spellings = self._format.opened_by(opener)
        return self._rules.either(self._and_then(self._calls[s].whole(opener)) for s in spellings)

    def _and_then(self, calls: str) -> str:
        return f"{calls} {self._then}" if self._then else calls

    def _spaced(self, text: str) -> str:
        return self._rules.either([text, f'" " {text}'])

    def _plain_start(self, separators: str = "") -> str:
        """A first character with which no call can start."""
        firsts = "".join(spelling.opener[0] for spelling in self._format.spellings)
        banned = characters.of(firsts + separators + _SPACES)
        return characters.bracketed(characters.without(ALL, banned))

    def _after_open_ended_calls(self) -> str:
        """The reader takes a brace here for another call, so no text may start with one."""
        rules, format = self._rules, self._format
        separator = next(s.separator.strip() for s in format.spellings if s.is_open_ended)
        ways = [f"{literal(opener)} {self._opened_by(opener)}" for opener in format.openers]
        ways.append(self._spaced(f"{self._plain_start(separator + '{')} {self._text()}"))
        parting = optional(f"{marker(rules, separator)} {self._gap}") if separator else ""
        return f"{self._gap} {parting} {optional(rules.either(ways))}"

    def _name_triggers(self, spelling: Spelling) -> list[tuple[str, str]]:
        """Without a marker, it is a tool's name in the place of one that shows a call."""
        rules, calls, head = self._rules, self._calls[spelling], spelling.head
        rests = {name: self._and_then(calls.from_arguments(name)) for name in self._names}
        if not isinstance(head, JsonHead):
            return [(call_opening(spelling, n).strip(), rules.add(r)) for n, r in rests.items()]
        keys = [to_json(key) for key in head.argument_keys]
        visible = characters.without(ALL, characters.of(_SPACES))
        # It is text again as soon as the next key is seen to be another.
        then, encoding = (_WATCHED, Raw()) if self._then else (EMPTY, Raw(follower='"'))
        no_call = other_than(rules, encoding, visible, then, None, keys)
        no_call = self._spaced(no_call) if self._then else no_call
        key = calls.arguments_key(head)
        return [
            (f"{to_json(name)},", rules.add(f"{self._gap} ({no_call} | {key} {rest})"))
            for name, rest in rests.items()
        ]
