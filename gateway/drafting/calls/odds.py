"""How likely each choice in a call is, judged by the request's own words.

Odds are relative within one choice. They only decide what is drafted, never what is generated.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from gateway.drafting.calls.mentions import Mention, Mentions, telling_stems
from gateway.drafting.calls.outline import Slot
from gateway.drafting.calls.toolkit import Function

# What each sign adds to the logarithm of the odds.
WEIGHTS = {
    # A value, against one that nobody could have guessed.
    "quoted": 1.5,
    "title": 0.5,
    "code": -1.0,
    "phrase": -2.5,
    "word": -2.5,
    "number": 1.0,
    "numeral": -0.5,
    "fraction": 1.5,
    "after_key": 2.5,
    "before_key": 2.5,
    "after_description": 1.5,
    "before_description": 1.5,
    "has_key": -1.5,
    "taken": -2.5,
    "comes_next": 1.5,
    "adjacent": 1.0,
    "in_description": 2.0,
    "constant": 3.0,
    "constant_mentioned": 3.0,
    "true": 1.0,
    "default": 0.0,
    "example": -1.5,
    "as_before": 2.0,
    # A key, against the object's end.
    "key": -3.5,
    "required": 4.0,
    "in_order": 3.5,
    "key_mentioned": 2.0,
    "order_as_before": 3.0,
    "keys_missing": -6.0,
    # Another item or call, against the end of them.
    "item": -1.5,
    "list_goes_on": 3.5,
    "call": -3.0,
    "values_left": 3.5,
    # A function, against the others.
    "name_mentioned": 3.0,
    "description_mentioned": 1.0,
    "named_next": 3.0,
    "called": -2.0,
}

_EXAMPLE = re.compile(r"""(?<!\w)['"]([^'"]{1,40})['"](?!\w)""")


def odds(**signs: float) -> float:
    return math.exp(min(sum(WEIGHTS[sign] * strength for sign, strength in signs.items()), 30))


class Memory(NamedTuple):
    """What the turn's calls have used so far. Guessing goes on from it without changing it."""

    called: tuple[str, ...] = ()
    # The mentions' first words, and the last word of the latest.
    taken: frozenset[int] = frozenset()
    place: int = -1
    values: Mapping[str, str] = {}
    # The key that has followed each key.
    successors: Mapping[str, str] = {}


class Odds:
    def __init__(self, focus: str, functions: Sequence[Function]) -> None:
        self._focus = focus
        self._functions = functions

    @cached_property
    def _mentions(self) -> Mentions:
        return Mentions(self._focus)

    @cached_property
    def _function_stems(self) -> list[tuple[dict[str, float], float]]:
        """The said stems of each function's name, and the sum for its description.

        A stem counts for less, the more functions have it.
        """
        said = self._mentions.known_stems
        names = [telling_stems(function.name) & said for function in self._functions]
        notes = [telling_stems(function.description) & said for function in self._functions]
        pairs = list(zip(names, notes, strict=True))
        counts = Counter(stem for name, note in pairs for stem in name | note)
        return [
            ({stem: 1 / counts[stem] for stem in name}, sum(1 / counts[s] for s in note - name))
            for name, note in pairs
        ]

    def of_functions(self, memory: Memory) -> list[float]:
        ahead = set(self._mentions.stems[memory.place + 1 : memory.place + 25])
        return [
            odds(
                name_mentioned=sum(name.values()),
                description_mentioned=note,
                named_next=sum(share for stem, share in name.items() if stem in ahead),
                called=function.name in memory.called,
            )
            for function, (name, note) in zip(self._functions, self._function_stems, strict=True)
        ]

    def of_another_call(self, memory: Memory) -> float:
        numbers, phrases = self._mentions.numbers, self._mentions.phrases
        values = {m.first for m in (*numbers, *phrases) if m.form in ("number", "quoted", "title")}
        left = len({at for at in values - memory.taken if at > memory.place})
        return odds(call=1, values_left=left / (left + len(memory.taken) / 2 + 0.5))

    def of_another_item(self, memory: Memory) -> float:
        mentions, place = self._mentions, memory.place
        following = place + 2 if mentions.stems[place + 1 : place + 2] == ["and"] else place + 1
        starts = (m.first for m in (*mentions.numbers, *mentions.phrases) if m.form != "word")
        return odds(item=1, list_goes_on=following in starts)

    def of_keys(self, slot: Slot, written: Sequence[str], memory: Memory) -> dict[str, float]:
        keys = [key for key in slot.members if key not in written]
        last = written[-1] if written else ""
        order = [*slot.members]
        later = order[order.index(last) + 1 :] if last in order else order
        in_order = next((key for key in later if key not in written), None)
        return {
            key: odds(
                key=1,
                required=key in slot.required,
                in_order=key == in_order,
                key_mentioned=key not in slot.required and self._mentioned(key, slot, memory),
                order_as_before=memory.successors.get(last) == key,
            )
            for key in keys
        }

    def of_the_last_key(self, slot: Slot, written: Sequence[str], memory: Memory) -> float:
        as_before = memory.successors.get(written[-1] if written else "") == ""
        missing = any(key not in written for key in slot.required)
        return odds(keys_missing=missing, order_as_before=as_before)

    def of_values(self, key: str, slot: Slot, is_string: bool, memory: Memory) -> dict[str, float]:
        chances: defaultdict[str, float] = defaultdict(float)
        for constant in slot.strings if is_string else slot.scalars:
            chances[constant] += odds(
                constant=is_string or slot.numbers == "none",
                constant_mentioned=self._says(constant),
                true=constant == "true",
            )
        is_free = not slot.strings if is_string else slot.numbers != "none"
        if is_free:
            for mention, value in self._mentioned_values(key, slot, is_string, memory):
                chances[mention.text] += value
            for example in _EXAMPLE.findall(slot.description) if is_string else ():
                chances[example] += odds(example=1, constant_mentioned=self._says(example))
        for known, sign in ((slot.default, "default"), (memory.values.get(key), "as_before")):
            if known is not None and (is_free or known in chances):
                chances[known] += odds(**{sign: 1}, constant=not is_free)
        return chances

    def after_value(self, key: str, value: str, is_string: bool, memory: Memory) -> Memory:
        pool, wanted = (
            self._mentions.phrases if is_string else self._mentions.numbers,
            value.lower(),
        )
        sources = [m for m in pool if wanted in (m.text.lower(), f"{m.text}.0")]
        memory = memory._replace(values={**memory.values, key: value})
        if not sources:
            return memory
        source = min(sources, key=lambda m: (m.first in memory.taken, m.first < memory.place))
        return memory._replace(taken=memory.taken | {source.first}, place=source.last)

    def _mentioned_values(
        self, key: str, slot: Slot, is_string: bool, memory: Memory
    ) -> list[tuple[Mention, float]]:
        mentions, names = self._mentions, telling_stems(key)
        notes, description = telling_stems(slot.description) - names, slot.description.lower()
        pool = mentions.phrases if is_string else mentions.numbers
        if slot.numbers == "integer" and not is_string:
            pool = [mention for mention in pool if "." not in mention.text]
        ahead = (
            m.first for m in pool if m.first > memory.place and m.form not in ("word", "phrase")
        )
        following = min(ahead, default=None)
        scored = []
        for mention in pool:
            after_key, before_key = mentions.nearness(mention, names)
            after_description, before_description = mentions.nearness(mention, notes)
            own = mentions.stems[mention.first : mention.last + 1]
            value = odds(
                **{str(mention.form): 1},
                after_key=after_key,
                before_key=before_key,
                after_description=after_description,
                before_description=before_description,
                has_key=is_string and not names.isdisjoint(own),
                taken=mention.first in memory.taken,
                comes_next=mention.first == following,
                adjacent=memory.place >= 0 and 0 < mention.first - memory.place <= 2,
                in_description=mention.form == "title" and mention.text.lower() in description,
            )
            scored.append((mention, value))
        return scored

    def _mentioned(self, key: str, owner: Slot, memory: Memory) -> float:
        mentions, names, slot = self._mentions, telling_stems(key), owner.members[key]
        has_number = slot.numbers != "none" and any(
            number.first not in memory.taken for number in mentions.numbers
        )
        named = len(names & mentions.known_stems) / max(len(names), 1)
        return named + has_number / 2 + any(map(self._says, slot.strings))

    def _says(self, constant: str) -> bool:
        return len(constant) > 1 and constant.lower().replace("_", " ") in self._mentions.lowercase
