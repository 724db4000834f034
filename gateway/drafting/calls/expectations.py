"""What can come next in a call, as a stack that both following and guessing work down."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from gateway.drafting.brief import Brief
from gateway.drafting.calls.odds import Memory, Odds
from gateway.drafting.calls.outline import Slot
from gateway.drafting.calls.punctuation import ID, Container
from gateway.drafting.calls.toolkit import Toolkit


@dataclass(frozen=True)
class Value:
    """A string or a scalar, which ends where its `closer` begins."""

    key: str
    slot: Slot
    # Empty for a scalar.
    closer: str = ""
    escapes: bool = False


class Way(NamedTuple):
    text: str
    odds: float
    then: tuple["Expectation", ...]
    memory: Memory


Fork = Callable[[Memory], list[Way]]
Expectation = str | Value | Fork


class Expectations:
    def __init__(self, toolkit: Toolkit, brief: Brief, odds: Odds) -> None:
        self._toolkit = toolkit
        self._marks = toolkit.punctuation
        self._brief = brief
        self._odds = odds

    def calls(self, memory: Memory) -> tuple[Expectation, ...]:
        envelope = self._marks.envelope
        opening = envelope.section.open + envelope.before_name
        return (*self._with_id(opening, memory), self._name)

    def _with_id(self, text: str, memory: Memory) -> tuple[Expectation, ...]:
        before, has_id, after = text.partition(ID)
        if not has_id:
            return (text,)
        index = self._brief.past_calls + len(memory.called)
        id = self._marks.envelope.id_template.format(index=index)
        return before, Value(f"{ID}{index}", Slot(numbers="none", scalars=(id,))), after

    def _name(self, memory: Memory) -> list[Way]:
        functions = self._toolkit.functions
        return [
            Way(function.name, odds, (partial(self._call, at),), memory)
            for at, (function, odds) in enumerate(
                zip(functions, self._odds.of_functions(memory), strict=True)
            )
        ]

    def _call(self, at: int, memory: Memory) -> list[Way]:
        function, marks = self._toolkit.functions[at], self._marks
        then = (
            *self._with_id(marks.envelope.after_name + marks.arguments.open, memory),
            partial(self._members, function.slot, marks.arguments, ()),
            *self._with_id(marks.envelope.after_arguments, memory),
            self._next_call,
        )
        return [Way("", 1, then, memory._replace(called=(*memory.called, function.name)))]

    def _next_call(self, memory: Memory) -> list[Way]:
        envelope = self._marks.envelope
        ways = [Way(envelope.section.close, 1, (), memory)]
        if not self._brief.single_call:
            first, *rest = self._with_id(envelope.separator + envelope.before_name, memory)
            odds = self._odds.of_another_call(memory)
            ways.append(Way(str(first), odds, (*rest, self._name), memory))
        return ways

    def _members(
        self, slot: Slot, marks: Container, written: tuple[str, ...], memory: Memory
    ) -> list[Way]:
        keys = self._odds.of_keys(slot, written, memory)
        last_odds = self._odds.of_the_last_key(slot, written, memory)
        ways = [Way(marks.close, last_odds, (), _followed(memory, written, ""))]
        if keys:
            text = (marks.separator if written else "") + marks.before_key
            choice = partial(self._key, slot, marks, written, keys)
            ways.append(Way(text, sum(keys.values()), (choice,), memory))
        return ways

    def _key(
        self,
        slot: Slot,
        marks: Container,
        written: tuple[str, ...],
        keys: dict[str, float],
        memory: Memory,
    ) -> list[Way]:
        return [
            Way(
                key,
                odds,
                (
                    partial(self._value, key, slot.members[key], marks),
                    partial(self._members, slot, marks, (*written, key)),
                ),
                _followed(memory, written, key),
            )
            for key, odds in keys.items()
        ]

    def _items(self, key: str, slot: Slot, is_first: bool, memory: Memory) -> list[Way]:
        marks = self._marks.arrays
        then = (partial(self._value, key, slot, marks), partial(self._items, key, slot, False))
        odds = 30 if is_first else self._odds.of_another_item(memory)
        # Unlike the next call's value, the next item is seldom the same again.
        memory = memory._replace(values={k: v for k, v in memory.values.items() if k != key})
        return [
            Way(marks.close, 1, (), memory),
            Way("" if is_first else marks.separator, odds, then, memory),
        ]

    def _value(self, key: str, slot: Slot, marks: Container, memory: Memory) -> list[Way]:
        string, other = marks.string, marks.other
        objects, arrays = self._marks.objects, self._marks.arrays
        items = partial(self._items, key, slot.item or Slot(description=slot.description), True)
        members = partial(self._members, slot, objects, ())
        closer, end = (wrapper.close.replace("{key}", key) for wrapper in (string, other))
        scalar = "boolean" if slot.numbers == "none" else "number"

        def opening(type: str) -> str:
            return other.open.replace("{type}", type)

        starts: dict[str, tuple[str, tuple[Expectation, ...]]] = {
            "string": (string.open, (Value(key, slot, closer, marks.escapes), closer)),
            "scalar": (opening(scalar), (Value(key, slot), end)),
            "array": (opening("array") + arrays.open, (items, _after(arrays, end))),
            "object": (opening("object") + objects.open, (members, _after(objects, end))),
        }
        return [
            Way(starts[kind][0], 0.2**rank, starts[kind][1], memory)
            for rank, kind in enumerate(slot.kinds)
        ]


def _after(container: Container, end: str) -> str:
    """A container without brackets is closed by the start of the tag that follows it."""
    return end if container.open else end.removeprefix(container.close)


def _followed(memory: Memory, written: tuple[str, ...], key: str) -> Memory:
    return memory._replace(successors={**memory.successors, written[-1] if written else "": key})
