"""The rules for calls in one spelling: its envelope around each tool's arguments."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import takewhile
from operator import methodcaller

from grammars import characters
from grammars.characters import bracketed
from grammars.markup import marker
from grammars.rules import EMPTY, Rules, literal, optional
from parsers.description import (
    LONGEST_ADDRESS,
    NAME_CHARACTERS,
    JsonHead,
    NameHead,
    PythonArguments,
    Spelling,
)
from parsers.json_spelling import to_json
from parsers.writer import call_frame, spelled_name

# Each character that is banned from other names takes a millisecond to compile. So of many listed
# names, only the ends are banned.
_BANNED_CHARACTERS, _SHORTEST_BAN = 250, 5

_MOST_MARKS = 4

_QUOTE = literal('"')
_NOT_IN_NAMES = [c for c in map(chr, range(1, 128)) if c not in NAME_CHARACTERS]
_IN_NAMES = characters.without(((1, 127),), characters.of("".join(_NOT_IN_NAMES)))


def call_opening(spelling: Spelling, name: str, index: int = 0) -> str:
    """The text before the rule for the arguments of a turn's first call."""
    bracket = "(" if isinstance(spelling.arguments, PythonArguments) else ""
    return spelling.section.open + call_frame(spelling, name, index).open + bracket


def needs_listing(name: str, pinned: Iterable[str]) -> bool:
    """Whether the rule for any other name would miss this one."""
    return bool(name.strip(NAME_CHARACTERS)) or any(
        other[-_SHORTEST_BAN:] in name for other in pinned
    )


class Calls:
    def __init__(
        self,
        rules: Rules,
        spelling: Spelling,
        arguments: Mapping[str, str],
        others: str | None,
        *,
        single: bool,
        amid_text: bool,
    ) -> None:
        """`arguments` has the rule of each listed tool's arguments, and `others` of any other's."""
        self._rules = rules
        self._spelling = spelling
        self._arguments = arguments
        self._colon = rules.add('" "? ":" " "?')
        self._comma = rules.add(marker(rules, ","))
        self._after_name = rules.add(self._between_name_and_arguments() or EMPTY)
        names = {literal(spelled_name(spelling, name)): rule for name, rule in arguments.items()}
        if others:
            names[rules.either(self._other_names())] = others
        self._named = rules.either(f"{n} {self._after_name} {rule}" for n, rule in names.items())
        # Amid text, framing is text.
        self._framing = "" if amid_text else self._any_framing()
        # Amid text, a call with a marker of its own is found like the first, and needs no rule.
        is_found_anew = amid_text and spelling.call.open and not spelling.section.open
        self._tail = rules.add(self._after_arguments(repeats=not single and not is_found_anew))

    def whole(self, written: str = "") -> str:
        """One or more calls, less the start of their opening that is `written`."""
        opening = f"{self._framing} {self._opening(written)}".lstrip()
        return self._rules.add(f"{opening} {self._before_name()} {self.from_name()}")

    def from_name(self) -> str:
        return f"{self._named} {self._tail}"

    def from_arguments(self, name: str) -> str:
        return f"{self._arguments[name]} {self._tail}"

    def arguments_key(self, head: JsonHead) -> str:
        return f"{self._rules.words([to_json(key) for key in head.argument_keys])} {self._colon}"

    def _other_names(self) -> list[str]:
        """They differ from the listed names, or one of those could come with any arguments.

        Rules that follow each listed name letter by letter would take seconds to compile. So
        another name either holds none of them, or starts with one and goes on as none does.
        """
        rules, listed = self._rules, sorted(self._arguments)
        rest = rules.recursive("name", lambda again: f"{EMPTY} | {bracketed(_IN_NAMES)} {again}")
        if not listed:
            return [f"{bracketed(_IN_NAMES)} {rest}"]
        by_next_letters = defaultdict(list)
        for at, name in enumerate(listed):
            longer = takewhile(methodcaller("startswith", name), listed[at + 1 :])
            by_next_letters[characters.of("".join(other[len(name)] for other in longer))].append(
                name
            )
        length = max(_BANNED_CHARACTERS // len(listed), _SHORTEST_BAN)
        return [
            rules.text(dict.fromkeys([*_NOT_IN_NAMES, *(name[-length:] for name in listed)])),
            *(
                f"{rules.words(names)} {bracketed(free)} {rest}"
                for letters, names in by_next_letters.items()
                if (free := characters.without(_IN_NAMES, letters))
            ),
        ]

    def _any_framing(self) -> str:
        rules, framing = self._rules, self._spelling.framing
        if not framing:
            return ""
        marks = f"{rules.add(f'{rules.words(framing.marks)} {rules.gap()}')}{{0,{_MOST_MARKS}}}"
        if not (address := framing.address):
            return rules.add(marks)
        name = rules.regex(f"[A-Za-z0-9_./:-]{{1,{LONGEST_ADDRESS}}}")
        named = f"{marker(rules, address.open)} {name} {marker(rules, address.close)}"
        return rules.add(f"{marks} {optional(named)}")

    def _opening(self, written: str = "") -> str:
        spelling = self._spelling
        if written or spelling.only_at_start:
            return marker(self._rules, spelling.opening, written)
        # The reader searches text for exactly this.
        return f"{literal(spelling.opener)} {self._opening(spelling.opener)}"

    def _before_name(self) -> str:
        head, id = self._spelling.head, self._spelling.id
        if isinstance(head, NameHead):
            return ""
        first = f"{self._json_id()} {self._comma}" if id and id.before_name else ""
        name_key = literal(to_json(head.name_key))
        return f'"{{" {self._rules.gap()} {first} {name_key} {self._colon} {_QUOTE}'

    def _json_id(self) -> str:
        id = self._spelling.id
        assert id is not None
        value = self._rules.regex(f'"{id.pattern}"')
        return f"{literal(to_json(id.label))} {self._colon} {value}"

    def _between_name_and_arguments(self) -> str:
        rules, head, id = self._rules, self._spelling.head, self._spelling.id
        if isinstance(head, JsonHead):
            return f"{_QUOTE} {self._comma} {self.arguments_key(head)}"
        parts = [f"{literal(id.label)} {rules.regex(id.pattern)}"] if id else []
        if head.fillers:
            parts.append(rules.words(head.fillers))
        parts.append(marker(rules, head.end + (" " if head.fillers else "")))
        if isinstance(self._spelling.arguments, PythonArguments):
            parts.append('"("')
        return " ".join(filter(None, parts))

    def _after_arguments(self, *, repeats: bool) -> str:
        rules, spelling, id = self._rules, self._spelling, self._spelling.id
        closing = marker(rules, spelling.call.close)
        if isinstance(spelling.head, JsonHead):
            has_last_id = id and not id.before_name
            last = optional(f"{self._comma} {self._json_id()}") if has_last_id else ""
            closing = f"{last} {marker(rules, '}')} {closing}"
        more = ""
        if repeats:
            separator = marker(rules, spelling.separator)
            if spelling.is_open_ended:
                separator = f"{optional(marker(rules, spelling.separator.strip()))} {rules.gap()}"
            opening = (
                marker(rules, spelling.call.open) if spelling.section.open else self._opening()
            )
            between = "" if spelling.section.open else self._framing
            if spelling.call.open.startswith(" "):
                between += rules.gap()
            call = f"{separator} {between} {opening} {self._before_name()} {self._named} {closing}"
            more = f"{rules.add(call)}*"
        ending = f"{marker(rules, spelling.section.close)} {optional(marker(rules, spelling.stop))}"
        if self._framing and spelling.framing:
            if repeats and spelling.section.open:
                call = f"{self._framing} {self._opening()} {self._before_name()} {self._named}"
                ending += f" {rules.add(f'{call} {closing} {more} {ending}')}*"
            ending += f" {optional(rules.words(spelling.framing.marks))}"
        return f"{closing} {more} {ending}".strip() or EMPTY
