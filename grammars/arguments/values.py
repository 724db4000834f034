"""Rules for the values of a shape, as JSON's, Python's or Gemma's literals."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from grammars.arguments.effort import BuildContext
from grammars.arguments.keys import bare_key, quoted_key
from grammars.arguments.members import members_rule
from grammars.arguments.numbers import multiples_rule, range_expression, rounded_expression
from grammars.arguments.strings import string_rule
from grammars.characters import Encoding, Quoted, Raw, lookahead
from grammars.rules import literal, rule_name
from parsers.shapes import ANYTHING, Array, Constants, Number, Object, Option, Scalar, Shape, String

# No model writes this many items, so a larger `maxItems` needs no counting.
_COUNTLESS = 1_000_000
_ALWAYS_LISTED = 16
_VALUE_STARTS = "\"'<{[0123456789tfnTFN-"


@dataclass(frozen=True)
class Literals:
    python: bool = False
    # With one, strings stand raw between two of it, and keys are bare.
    delimiter: str = ""
    # The control characters that a quoted string may have without an escape.
    unescaped: str = ""


class Values:
    def __init__(self, context: BuildContext, literals: Literals) -> None:
        self._context = context
        self._rules = context.rules
        self._literals = literals
        self._gap = self._rules.gap(lookahead(_VALUE_STARTS))
        self._quotes = "\"'" if literals.python else '"'
        self.key_gap = self._rules.gap(lookahead(self._quotes))
        self._known: dict[Shape, str] = {}
        self._reentered: set[Shape] = set()
        self._comma = self._rules.add(f'("," | " ,") {self._gap}')

    def value(self, shape: Shape) -> str:
        if shape in self._known:
            self._reentered.add(shape)
            return self._known[shape]
        identity = "" if shape is ANYTHING else f"{self._context.identity} {len(self._known)}"
        alias = self._known[shape] = rule_name(
            f"{self._literals} {self._context.odd_keys} {identity}"
        )
        rule = self._known[shape] = self.any_of(shape.options, shape.path)
        if shape in self._reentered:
            self._rules.define(alias, rule)
        return rule

    def any_of(self, options: Sequence[Option], path: str) -> str:
        return self._rules.either([self._option(option, path) for option in options])

    def closing(self, bracket: str) -> str:
        return self._rules.add(f"{self._rules.gap(lookahead(bracket))} {literal(bracket)}")

    def bare_members(self, option: Object, path: str, assign: str, bracket: str) -> str:
        """Members with keys that have no quotes, up to and with the closing bracket."""
        # Half of all tokens are a space and a word. In a gap, each would be tried at every step.
        keys = {key: self._rules.words([key, f" {key}"]) for key in option.properties}
        other = bare_key(self._context, option, path, assign, spaced=True)
        return self._members(option, path, keys, other, assign, bracket)

    def _option(self, option: Option, path: str) -> str:
        match option:
            case Constants(values):
                return self._constants(values, path)
            case String():
                return self._string(option, path)
            case Number():
                return self._number(option, path)
            case Array():
                return self._array(option, path)
            case Object():
                return self._object(option, path)

    def _encodings(self) -> list[tuple[str, Encoding, str]]:
        """Each way to write a string, with what comes before it and after its own rule."""
        if delimiter := self._literals.delimiter:
            return [(literal(delimiter), Raw((delimiter,)), literal(delimiter))]
        followers = ",]}\n" + ")" * self._literals.python
        unescaped = self._literals.unescaped
        return [(literal(q), Quoted(q, followers, unescaped), "") for q in self._quotes]

    def _string(self, string: String, path: str) -> str:
        return self._rules.either(
            f"{before} {string_rule(self._context, string, encoding, path)} {after}"
            for before, encoding, after in self._encodings()
        )

    def _spellings(self, value: Scalar) -> list[str]:
        delimiter = self._literals.delimiter
        if isinstance(value, str):
            forms = [form for _, how, _ in self._encodings() for form in how.spellings(value)]
            return [delimiter + form + delimiter for form in forms]
        forms = [json.dumps(value), repr(value)] if self._literals.python else [json.dumps(value)]
        return [*forms, str(int(value))] if isinstance(value, float) and value % 1 == 0 else forms

    def _constants(self, values: Sequence[Scalar], path: str) -> str:
        texts = [text for value in values for text in self._spellings(value)]
        if len(values) <= _ALWAYS_LISTED:
            return self._rules.words(texts)
        if rule := self._context.attempt(lambda: self._rules.words(texts)):
            return rule
        self._context.leave_to_validation("enum", path)
        words = Constants(tuple({v: None for v in values if v is None or isinstance(v, bool)}))
        options: list[Option] = [words] if words.values else []
        if any(isinstance(value, str) for value in values):
            options.append(String())
        if any(map(Number().admits, values)):
            options.append(Number())
        return self.any_of(options, path)

    def _number(self, number: Number, path: str) -> str:
        if number.multiple_of and not (number.integer and 1 % number.multiple_of == 0):
            rule = self._context.attempt(lambda: multiples_rule(self._rules, number))
            if rule:
                return rule
            self._context.leave_to_validation("multipleOf", path)
            if self._context.effort.tight and (rounded := rounded_expression(number)):
                return self._rules.add(rounded, len(rounded) / 100)
        expression = range_expression(number)
        if expression is None:
            self._context.leave_to_validation("minimum", path)
            return self._number(replace(number, low=None, high=None, multiple_of=None), path)
        return self._rules.add(expression, len(expression) / 100)

    def _array(self, array: Array, path: str) -> str:
        rules, end = self._rules, self.closing("]")
        shapes = [*array.prefix, array.items]
        most = array.max_items if array.max_items is not None else _COUNTLESS
        most = min([most, *(at for at, shape in enumerate(shapes) if not shape.options)])
        if array.min_items >= _COUNTLESS:
            self._context.leave_to_validation("minItems", path)
        least = array.min_items if array.min_items < _COUNTLESS else 0
        # The first item has no comma, so it is written out like those of the prefix.
        written_out = min(most, max(len(array.prefix), 1))
        rest = end
        if most > written_out:
            item = rules.add(f"{self._comma} {self.value(array.items)}")
            limit = "" if most >= _COUNTLESS else most - written_out
            rest = rules.add(f"{item}{{{max(least - written_out, 0)},{limit}}} {end}")
        for at in reversed(range(written_out)):
            more = f"{self._comma if at else self._gap} {self.value(array.item(at))} {rest}"
            rest = rules.either([more, end] if at >= least else [more])
        return rules.add(f'"[" {rest}')

    def _object(self, option: Object, path: str) -> str:
        if self._literals.delimiter:
            members = self.bare_members(option, path, ":", "}")
        else:
            keys = {key: self._rules.words(self._spellings(key)) for key in option.properties}
            other = quoted_key(self._context, option, path, self._quotes)
            members = self._members(option, path, keys, other, ":", "}")
        return self._rules.add(f'"{{" {self.key_gap} {members}')

    def _members(
        self,
        option: Object,
        path: str,
        keys: dict[str, str],
        other_key: str | None,
        assign: str,
        bracket: str,
    ) -> str:
        rules = self._rules
        spaced = [before + assign + after for before in ("", " ") for after in ("", " ")]
        between = rules.add(" | ".join(map(literal, spaced)) + lookahead(_VALUE_STARTS))
        comma = rules.add(f'("," | " ,") {self.key_gap}')
        members = {
            key: rules.add(f"{keys[key]} {between} {self.value(shape)}")
            for key, shape in option.properties.items()
            if shape.options
        }
        other = None
        if other_key and option.others:
            other = rules.add(f"{other_key} {between} {self.value(option.others)}")
        return members_rule(
            self._context, option, path, members, other, comma, self.closing(bracket)
        )
