"""Sets of characters, and how a string's characters are spelled in each syntax."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from grammars.rules import WORDY_POSITION, Rules, literal

# Sorted, inclusive ranges of code points.
Characters = tuple[tuple[int, int], ...]

ALL: Characters = ((0, 0xD7FF), (0xE000, 0x10FFFF))
_NON_ASCII: Characters = ((0x80, 0xD7FF), ALL[1])
_CONTROLS = "".join(map(chr, range(0x20)))

_TELLING_LENGTH = 5

_BACKSLASH = literal("\\")
_HEX = "[0-9a-fA-F]"
_NON_ASCII_ESCAPE = (
    f"u(00[89a-fA-F]{_HEX}|0[1-9a-fA-F]{_HEX}{{2}}|[1-9a-cA-CefEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}"
    rf"|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"
)


def of(text: str) -> Characters:
    return tuple((ord(character), ord(character)) for character in sorted(set(text)))


def without(characters: Characters, removed: Iterable[tuple[int, int]]) -> Characters:
    for first, last in removed:
        pieces = (((lo, min(hi, first - 1)), (max(lo, last + 1), hi)) for lo, hi in characters)
        characters = tuple((lo, hi) for pair in pieces for lo, hi in pair if lo <= hi)
    return characters


def has(characters: Characters, character: str) -> bool:
    return any(lo <= ord(character) <= hi for lo, hi in characters)


@lru_cache(maxsize=1024)
def bracketed(characters: Characters) -> str:
    # xgrammar is far quicker at a negated set than at the same set spelled out.
    is_wide = not without(_NON_ASCII, characters)
    listed = without(ALL, characters) if is_wide else characters
    if is_wide and not listed:
        return r"[\u0000-\U0010ffff]"
    ranges = "".join(_point(lo) + (f"-{_point(hi)}" if hi > lo else "") for lo, hi in listed)
    return f"[{'^' if is_wide else ''}{ranges}]"


@lru_cache(maxsize=1024)
def cost(characters: Characters) -> float:
    letters = sum(has(characters, letter) for letter in "etaoinsr") / 8
    return letters * WORDY_POSITION * (1 if has(characters, " ") else 0.2)


def lookahead(followers: str) -> str:
    """Told what follows a rule, xgrammar need not try every token that goes past its end.

    It is one character long, since xgrammar would take a token that fits a longer one on trust.
    """
    return f" (={bracketed(without(ALL, without(ALL, of(followers))))})" if followers else ""


def _point(code: int) -> str:
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


@dataclass(frozen=True)
class Quoted:
    """Text between quotes, with JSON's escapes."""

    quote: str
    # The characters with which a token may go on after the closing quote.
    followers: str
    # The control characters that may also stand for themselves.
    unescaped: str = ""

    def step(self, rules: Rules, characters: Characters, then: str) -> list[str]:
        """The ways to write one of the characters and go on with the rule `then`."""
        plain = _quoted_forms(characters, self.quote, self._controls)[0]
        ways = [f"{bracketed(plain)} {then}"] if plain else []
        if escape := self._escape(rules, characters):
            ways.append(f"{_BACKSLASH} {escape} {then}")
        return ways

    @property
    def _controls(self) -> str:
        """Those that need an escape."""
        return _CONTROLS.translate(dict.fromkeys(map(ord, self.unescaped)))

    def _escape(self, rules: Rules, characters: Characters) -> str:
        _, escapes, has_non_ascii = _quoted_forms(characters, self.quote, self._controls)
        ways = [rules.words(escapes)] if escapes else []
        if has_non_ascii:
            ways.append(rules.regex(_NON_ASCII_ESCAPE))
        return rules.either(ways) if ways else ""

    @property
    def ahead(self) -> str:
        return lookahead(self.followers)

    def anything(self, rules: Rules) -> str:
        """Any text, and its end."""
        return rules.recursive(
            repr(self),
            lambda again: " | ".join([self.end, *self.step(rules, ALL, again)]) + self.ahead,
            WORDY_POSITION,
        )

    def at_most(self, rules: Rules, length: int) -> str:
        """It counts each character of an escape, and the masks near its limit are slow."""
        escape = self._escape(rules, ALL)
        text = rules.text(
            self.quote + self._controls[1:], [("\\", escape)], loop=True, longest=length
        )
        return rules.add(f"{text} {self.end}")

    @property
    def end(self) -> str:
        return literal(self.quote)

    def spellings(self, text: str) -> list[str]:
        """Whole strings, quotes and all."""
        bodies = (json.dumps(text, ensure_ascii=ascii)[1:-1] for ascii in (False, True))
        if self.quote == "'":
            bodies = (body.replace('\\"', '"').replace("'", "\\'") for body in bodies)
        return list(dict.fromkeys(self.quote + body + self.quote for body in bodies))


@dataclass(frozen=True)
class Raw:
    """Text without escapes. It cannot hold any of the `endings`, which all start alike."""

    endings: tuple[str, ...] = ()
    # What ends a text before its ending, and the character that follows a text with no ending.
    padding: str = ""
    follower: str = ""

    def step(self, rules: Rules, characters: Characters, then: str) -> list[str]:
        return [f"{bracketed(characters)} {then}"] if characters else []

    @property
    def ahead(self) -> str:
        return lookahead(self.endings[0][0] if self.endings else self.follower)

    def anything(self, rules: Rules) -> str:
        return rules.add(f"{rules.text(self.endings)} {self.end}{self.ahead}")

    def from_false_ending(self, rules: Rules) -> str:
        """Any text that starts as the endings do, and soon turns out to be none of them."""
        ending, rest, ways = self.endings[0][:_TELLING_LENGTH], self.anything(rules), []
        for character in reversed(ending[1:]):
            ways += [self.end, *self.step(rules, without(ALL, of(character)), rest)]
            rule = rules.add(" | ".join(ways) + self.ahead, WORDY_POSITION)
            ending = ending[:-1]
            ways = [f"{literal(ending[-1])} {rule}"]
        return ways[0]

    def at_most(self, rules: Rules, length: int) -> str:
        return rules.add(f"{rules.text(self.endings, longest=length)} {self.end}")

    @property
    def end(self) -> str:
        return literal(self.padding)

    def spellings(self, text: str) -> list[str]:
        return [text]


Encoding = Quoted | Raw


@lru_cache(maxsize=1024)
def _quoted_forms(
    characters: Characters, quote: str, controls: str
) -> tuple[Characters, list[str], bool]:
    """Those that stand for themselves, the escapes less their backslash, and if any `\\u` does."""
    plain = without(characters, of(quote + "\\" + controls))
    singles = [chr(lo) for lo, hi in characters if lo == hi > 0x7F]
    escapes = [json.dumps(c)[2:-1] for c in (*_CONTROLS, '"', "\\", *singles) if has(characters, c)]
    escapes += [c for c in "/" + quote.strip('"') if has(characters, c)]
    return plain, escapes, not without(_NON_ASCII, characters)
