"""The rules for one call's arguments, in a format's own syntax."""

from dataclasses import dataclass, replace

from grammars.arguments.effort import BuildContext, Effort
from grammars.arguments.elements import Elements
from grammars.arguments.keys import bare_key
from grammars.arguments.members import members_rule
from grammars.arguments.strings import string_rule
from grammars.arguments.values import Literals, Values
from grammars.characters import Raw
from grammars.markup import marker
from grammars.rules import EMPTY, Rules, TooCostly, literal
from grammars.schema.branches import Keyword
from parsers.description import (
    ElementArguments,
    GemmaArguments,
    JsonArguments,
    PythonArguments,
    Spelling,
    TaggedArguments,
    words,
)
from parsers.shapes import ANYTHING, Array, Constants, Object, Option, Shape, String

# A closing tag ends a value only if, after one of these, the next key or the call's end follows.
_GAPS = ("", "\n", " ")


@dataclass(frozen=True)
class ValueGrammar:
    """The rules for one call's arguments, or for an answer."""

    root: str
    rules: Rules
    # The keywords of the shape that the rules do not hold.
    loose: frozenset[Keyword]


def build_value_grammar(
    shape: Shape, spelling: Spelling, effort: Effort, identity: str, odd_keys: tuple[str, ...] = ()
) -> ValueGrammar | None:
    """None if the effort's budget is too small. Python's arguments start after their bracket."""
    context = BuildContext(Rules(effort.budget), effort, f"{identity} {effort}", odd_keys)
    try:
        root = _arguments(context, shape, spelling)
    except (TooCostly, RecursionError):
        return None
    return ValueGrammar(root, context.rules, frozenset(context.loose))


def _arguments(context: BuildContext, shape: Shape, spelling: Spelling) -> str:
    rules, objects = context.rules, shape.all(Object)
    match spelling.arguments:
        case JsonArguments():
            return Values(context, Literals()).value(shape)
        case GemmaArguments(delimiter):
            return Values(context, Literals(delimiter=delimiter)).value(shape)
        case PythonArguments():
            # LFM2.5's templates write a string's lines as they are, and so teach that to the model.
            values = Values(context, Literals(python=True, unescaped="\t\n\r"))
            members = (values.bare_members(option, shape.path, "=", ")") for option in objects)
            return rules.add(f"{values.key_gap} {rules.either(members)}")
        case TaggedArguments() as syntax:
            # Each value is read by its key alone, before it is known which object it is in.
            if len(objects) != 1:
                context.leave_to_validation("anyOf", shape.path)
            tagged = (
                Elements(context, syntax)
                if isinstance(syntax, ElementArguments)
                else _Tagged(context, syntax, spelling.call.close)
            )
            return rules.either(tagged.members(option, shape.path) for option in objects)


class _Tagged:
    def __init__(self, context: BuildContext, syntax: TaggedArguments, call_close: str) -> None:
        self._context = context
        self._rules = context.rules
        self._syntax = syntax
        self._values = Values(context, Literals(python=True))
        self._raw = Raw(
            tuple(
                syntax.close + gap + follower
                for gap in _GAPS
                for follower in (syntax.key.open, call_close.strip(), words(call_close)[-1])
            )
        )

    def members(self, option: Object, path: str) -> str:
        members = {
            key: self._member(literal(key), shape)
            for key, shape in option.properties.items()
            if shape.options
        }
        other_key = bare_key(self._context, option, path, self._syntax.key.close[0])
        other = self._member(other_key, option.others) if other_key and option.others else None
        return members_rule(self._context, option, path, members, other, EMPTY, EMPTY)

    def _member(self, key: str, shape: Shape) -> str:
        rules, syntax = self._rules, self._syntax
        value = rules.either(self._value(shape))
        closing = rules.add(marker(rules, syntax.close + syntax.after))
        return rules.add(f"{rules.add(marker(rules, syntax.key.open))} {key} {value} {closing}")

    def _value(self, shape: Shape) -> list[str]:
        rules, syntax, gap = self._rules, self._syntax, self._rules.gap()
        before_text = rules.add(marker(rules, syntax.key.close))
        ways = [f"{before_text} {text}" for text in self._texts(shape)]
        others = [other for option in shape.options for other in _less_strings(option)]
        if others and not syntax.json_key_close:
            if shape.has_strings:
                self._note_ambiguity(shape, others)
            if String() in shape.options:
                return ways
        if others:
            closes = syntax.json_key_closes or [syntax.key.close]
            before = rules.either(marker(rules, close) for close in closes)
            ways.append(f"{before} {gap} {self._values.any_of(others, shape.path)} {gap}")
        return ways

    def _texts(self, shape: Shape) -> list[str]:
        context, rules = self._context, self._rules
        padding = literal(self._syntax.padding)
        strings = shape.all(String)
        if names := [value for value in shape.constants if isinstance(value, str)]:
            listed = context.attempt(lambda: rules.words(names))
            if not listed or any(self._syntax.close in n for n in names):
                context.leave_to_validation("enum", shape.path)
            strings += [] if listed else [String()]
        else:
            listed = None
        if String() in strings:
            return [string_rule(context, String(), self._raw, shape.path)]
        padded = replace(self._raw, padding=self._syntax.padding)
        texts = [string_rule(context, string, padded, shape.path) for string in strings]
        return [f"{padding} {text}" for text in (*texts, listed and f"{listed} {padding}") if text]

    def _note_ambiguity(self, shape: Shape, others: list[Option]) -> None:
        """Text that looks like an array or an object is read as one, whatever is in it."""
        containers = (option for option in others if isinstance(option, Array | Object))
        if not all(c in ANYTHING.options for c in containers):
            self._context.leave_to_validation("type", shape.path)


def _less_strings(option: Option) -> list[Option]:
    if isinstance(option, Constants):
        values = tuple(value for value in option.values if not isinstance(value, str))
        return [replace(option, values=values)] if values else []
    return [] if isinstance(option, String) else [option]
