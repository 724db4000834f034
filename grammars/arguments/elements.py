"""Rules for arguments that are nested elements."""

from grammars import characters
from grammars.arguments.effort import BuildContext
from grammars.arguments.keys import other_than
from grammars.arguments.members import members_rule
from grammars.arguments.strings import string_rule
from grammars.arguments.values import Literals, Values
from grammars.characters import ALL, Raw
from grammars.rules import EMPTY, literal, optional, rule_name
from parsers.description import ElementArguments
from parsers.shapes import ANYTHING, Array, Constants, Object, Option, Shape, String

# Counting further is left to validation.
_COUNTED_ITEMS = 1000
_NO_SCALAR = (String, Array, Object)


class Elements:
    def __init__(self, context: BuildContext, syntax: ElementArguments) -> None:
        self._context = context
        self._rules = rules = context.rules
        self._syntax = syntax
        self._gap = rules.gap()
        self._scalars = Values(context, Literals(python=True))
        self._raw = Raw((syntax.tag_start,))
        self._known: dict[Shape, str] = {}
        in_keys = characters.without(ALL, characters.of("<>\n"))
        # With a slash first, an opening tag would be a closing one.
        self._key_start = characters.without(in_keys, characters.of("/"))
        self._keys = Raw(follower=syntax.key.close)
        more, ahead = characters.bracketed(in_keys), self._keys.ahead
        self._key_rest = rules.recursive("element key", lambda it: f"{EMPTY} | {more} {it}{ahead}")

    def members(self, option: Object, path: str) -> str:
        members = {
            key: self._element(literal(key), literal(key), shape)
            for key, shape in option.properties.items()
            if shape.options
        }
        other = None
        if option.others and option.others.options:
            key = self._context.attempt(lambda: self._key_other_than(*option.properties))
            if not key:
                self._context.leave_to_validation("additionalProperties", path)
            any_key = self._key_other_than()
            other = self._element(key or any_key, any_key, option.others)
        return members_rule(self._context, option, path, members, other, EMPTY, EMPTY)

    def _key_other_than(self, *taken: str) -> str:
        rest = self._key_rest
        return other_than(self._rules, self._keys, self._key_start, rest, EMPTY, ["", *taken])

    def _element(self, key: str, closing_key: str, shape: Shape) -> str:
        opening, closing = self._syntax.key, self._syntax.closing
        return self._rules.add(
            f"{literal(opening.open)} {key} {literal(opening.close)} {self._value(shape)} "
            f"{literal(closing.open)} {closing_key} {literal(closing.close)} {self._gap}"
        )

    def _value(self, shape: Shape) -> str:
        if shape not in self._known:
            identity = "" if shape is ANYTHING else f"{self._context.identity} {len(self._known)}"
            name = self._known[shape] = rule_name(f"{self._syntax} {identity}")
            # Free text has every scalar's spelling too.
            is_free = String() in shape.options
            options = (o for o in shape.options if not is_free or isinstance(o, _NO_SCALAR))
            self._rules.define(name, " | ".join(self._option(o, shape.path) for o in options))
        return self._known[shape]

    def _option(self, option: Option, path: str) -> str:
        match option:
            case String():
                return string_rule(self._context, option, self._raw, path)
            case Constants(values):
                texts = [value for value in values if isinstance(value, str)]
                others = Constants(tuple(v for v in values if not isinstance(v, str)))
                ways = [self._rules.words(texts)] if texts else []
                ways += [self._scalars.any_of([others], path)] if others.values else []
                return self._rules.either([*ways, EMPTY] if None in values else ways)
            case Array():
                return f"{self._gap} {self._items(option, path)}"
            case Object():
                return f"{self._gap} {self.members(option, path)}"
            case _:
                return self._scalars.any_of([option], path)

    def _items(self, array: Array, path: str) -> str:
        key, shapes = literal(self._syntax.item), [*array.prefix, array.items]
        ends = [at for at, shape in enumerate(shapes) if not shape.options]
        most = min(ends if array.max_items is None else [*ends, array.max_items], default=None)
        least = array.min_items
        if max(least, most or 0) > _COUNTED_ITEMS:
            self._context.leave_to_validation("maxItems" if most else "minItems", path)
            least, most = 0, None
        listed = len(array.prefix) if most is None else min(most, len(array.prefix))
        rest = EMPTY
        if array.items.options and (most is None or most > listed):
            counts = f"{max(least - listed, 0)},{'' if most is None else most - listed}"
            rest = f"{self._element(key, key, array.items)}{{{counts}}}"
        for at in reversed(range(listed)):
            more = self._rules.add(f"{self._element(key, key, array.prefix[at])} {rest}")
            rest = more if at < least else optional(more)
        return rest
