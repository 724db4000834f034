"""Rules for keys that an object does not declare.

They must differ from the declared ones, or a declared key could come with any value at all.
"""

from collections.abc import Callable, Iterable
from functools import partial

from grammars import characters
from grammars.arguments.effort import BuildContext
from grammars.characters import ALL, Characters, Encoding, Quoted, Raw
from grammars.rules import EMPTY, WORDY_POSITION, Rules, literal
from parsers.shapes import Object

_NOT_IN_BARE_KEYS = "=:,(){}[]<>\"' \n\r\t"


def bare_key(
    context: BuildContext, option: Object, path: str, before: str, *, spaced: bool = False
) -> str | None:
    """`before` is the character that follows such a key. A `spaced` one may follow a space."""
    if not _takes_others(option):
        return None
    rules, allowed = context.rules, characters.without(ALL, characters.of(_NOT_IN_BARE_KEYS))
    encoding, more = Raw(follower=before), characters.bracketed(allowed)
    ahead = encoding.ahead
    rest = rules.recursive(ahead, lambda again: f"{EMPTY} | {more} {again}{ahead}")
    build = partial(other_than, rules, encoding, allowed, rest, EMPTY)
    plain = _undeclared(context, option, path, lambda taken: build(["", *taken]))
    key = rules.either([plain, rules.words(context.odd_keys)]) if context.odd_keys else plain
    return rules.add(f'{key} | " " {key}{ahead}', WORDY_POSITION) if spaced else key


def quoted_key(context: BuildContext, option: Object, path: str, quotes: str) -> str | None:
    if not _takes_others(option):
        return None
    rules, keys = context.rules, []
    for quote in quotes:
        encoding = Quoted(quote, ":")
        build = partial(other_than, rules, encoding, ALL, encoding.anything(rules), encoding.end)
        keys.append(f"{literal(quote)} {_undeclared(context, option, path, build)}")
    return rules.either(keys)


def other_than(
    rules: Rules,
    encoding: Encoding,
    allowed: Characters,
    rest: str,
    end: str | None,
    taken: Iterable[str],
) -> str:
    """Text that is none of the `taken` texts. Once it has departed from them, `rest` follows.

    `end` lets it stop short of one. Without that, it cannot go on past one either.
    """

    def place(tails: list[str]) -> str:
        following = "".join(sorted({tail[0] for tail in tails if tail}))
        ways = encoding.step(rules, characters.without(allowed, characters.of(following)), rest)
        for character in following:
            further = [tail[1:] for tail in tails if tail.startswith(character)]
            if characters.has(allowed, character) and (end or "" not in further):
                ways += encoding.step(rules, characters.of(character), place(further))
        ways += [end] if end and "" not in tails else []
        return rules.add(" | ".join(ways) + encoding.ahead, WORDY_POSITION)

    return place(texts) if (texts := list(taken)) else rest


def _undeclared(
    context: BuildContext, option: Object, path: str, build: Callable[[Iterable[str]], str]
) -> str:
    rule = context.attempt(lambda: build(option.properties))
    if not rule and option.properties:
        context.leave_to_validation("additionalProperties", path)
    return rule or build([])


def _takes_others(option: Object) -> bool:
    return bool(option.others and option.others.options)
