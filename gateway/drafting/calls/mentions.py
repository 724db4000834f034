"""The numbers and phrases in a text that could be the values of arguments."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal, NamedTuple

Form = Literal["quoted", "title", "code", "phrase", "word", "number", "numeral", "fraction"]

_MAX_MENTIONS = 150
_WORD = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])")
_NUMBER = re.compile(r"(?<![\w.])-?\d{1,15}(?:,\d{3}(?!\d))*(?:\.\d{1,15})?(%| percent)?")
_NUMERALS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_FILLERS = frozenset(
    """a about after all also am an and any are as at be been between but by can could did do does
    find for from get give had has have help how i if in into is it its like me my need new of on or
    please tell than that the their them then there these they this to using want was we were what
    when where which who will with would you your""".split()  # noqa: SIM905
)
_NOT_FILLER = rf"(?!(?i:{'|'.join(sorted(_FILLERS - {'new'}))})\b)"
_PHRASES: dict[Form, re.Pattern[str]] = {
    "quoted": re.compile(r"""(?<!\w)(['"`])(?P<text>\S[^'"`\n]{0,120})\1(?!\w)"""),
    "title": re.compile(rf"\b(?P<text>{_NOT_FILLER}[A-Z]\w*(?:(?: |-| of | of the )[A-Z]\w+)*)"),
    "code": re.compile(
        r"(?<![\w/.:@$,-])(?P<text>[\w/~]{1,60}(?:[./:@_-]{1,3}\w{1,60})+|(?=\w*\d)\d*[^\W\d]\w*)"
    ),
    "phrase": re.compile(rf"\b(?P<text>{_NOT_FILLER}[a-z]+ {_NOT_FILLER}[a-z]+)\b"),
    "word": re.compile(rf"\b(?P<text>{_NOT_FILLER}[^\W\dA-Z_]{{3,}})\b"),
}


class Mention(NamedTuple):
    text: str
    form: Form
    # Where it stands, counted in words.
    first: int
    last: int


def stems(text: str) -> list[str]:
    """Rough enough to match "rates" with "interestRate"."""
    return [word.lower().removesuffix("s")[:5] for word in _WORD.findall(text)]


def telling_stems(text: str) -> set[str]:
    return set(stems(text)) - _FILLER_STEMS


_FILLER_STEMS = {stem for word in _FILLERS for stem in stems(word)}


class Mentions:
    def __init__(self, text: str) -> None:
        self.lowercase = text.lower()
        self.stems = stems(text)
        self.known_stems = set(self.stems)
        self._starts = [word.start() for word in _WORD.finditer(text)]
        self.numbers = sorted(self._numbers(text), key=lambda m: m.first)[:_MAX_MENTIONS]
        phrases: dict[tuple[str, int], Mention] = {}
        for form, pattern in _PHRASES.items():
            for found in pattern.finditer(text):
                # Any word has a capital at the start of a sentence.
                before = text[max(found.start() - 3, 0) : found.start()].rstrip('" ')
                is_plain = form == "title" and found[0][1:].islower() and before[-1:] in ".?!\n"
                mention = self._mention(found["text"], "word" if is_plain else form, found)
                phrases.setdefault((mention.text, mention.first), mention)
        self.phrases = list(phrases.values())[:_MAX_MENTIONS]

    def nearness(self, mention: Mention, cues: set[str]) -> tuple[float, float]:
        """How closely one of the cues comes before the mention, and after it, from 0 to 1."""
        before = self.stems[max(mention.first - 5, 0) : mention.first][::-1]
        after = self.stems[mention.last + 1 : mention.last + 3]
        return (
            next((1 - 0.18 * gap for gap, stem in enumerate(before) if stem in cues), 0.0),
            next((1 - 0.4 * gap for gap, stem in enumerate(after) if stem in cues), 0.0),
        )

    def _numbers(self, text: str) -> Iterator[Mention]:
        for found in _NUMBER.finditer(text):
            digits = found[0].removesuffix(found[1] or "").replace(",", "")
            yield self._mention(digits, "number", found)
            if found[1]:
                yield self._mention(f"{Decimal(digits) / 100:f}", "fraction", found)
        for found in re.finditer(rf"\b(?:{'|'.join(_NUMERALS)})\b", text):
            yield self._mention(str(_NUMERALS.index(found[0])), "numeral", found)

    def _mention(self, text: str, form: Form, found: re.Match[str]) -> Mention:
        first, after = (bisect_left(self._starts, at) for at in found.span())
        return Mention(text, form, first, after - 1)
