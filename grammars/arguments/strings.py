"""Rules for strings: lengths, patterns and formats, in any encoding."""

from collections.abc import Callable

from grammars import characters
from grammars.arguments.effort import BuildContext
from grammars.arguments.lark import lark_rule
from grammars.arguments.patterns import PatternRules, parse
from grammars.characters import ALL, Encoding, Raw, without
from grammars.rules import EMPTY, WORDY_POSITION, Rules
from grammars.string_formats import FORMAT_PATTERNS, LOOSE_FORMATS
from parsers.shapes import String

# From here on, a few escapes make no difference to what fits a `maxLength`.
_ROOMY_LENGTH = 4096


def string_rule(context: BuildContext, string: String, encoding: Encoding, path: str) -> str:
    """The string's text, followed by its closing quote if it has one."""
    rules, end = context.rules, encoding.end(context.rules)
    patterns = PatternRules(rules, encoding, end)
    if context.effort.tight and string.max_length is not None:
        patterns.most_repeats = string.max_length
    shortest, longest = 0, None
    rule = None
    if grammar := string.grammar:
        inner = PatternRules(rules, encoding, rules.add(EMPTY), whole=False)
        rule = context.attempt(lambda: lark_rule(rules, inner, grammar, repr(encoding)))
        if not rule or not inner.is_exact:
            context.leave_to_validation("grammar", path)
        rule = rule and rules.add(f"{rule} {end}")
    if pattern := string.pattern:
        if rule := context.attempt(lambda: patterns.containing(pattern)):
            shortest, longest = _lengths(pattern)
        if not rule or not patterns.is_exact:
            context.leave_to_validation("pattern", path)
    if format := string.format:
        own = None if rule else context.attempt(lambda: patterns.matching(FORMAT_PATTERNS[format]))
        if not own or format in LOOSE_FORMATS:
            context.leave_to_validation("format", path)
        rule = rule or own
    if rule is None:
        return _by_length(context, string, encoding, end, path)
    if string.min_length > shortest:
        context.leave_to_validation("minLength", path)
    if string.max_length is not None and (longest is None or longest > string.max_length):
        context.leave_to_validation("maxLength", path)
    return rule


def _lengths(pattern: str) -> tuple[int, int | None]:
    """How short and how long a string that has a match can be."""
    shortest, longest = parse(pattern).getwidth()
    is_whole = pattern.startswith("^") and pattern.endswith("$") and not pattern.endswith("\\$")
    return shortest, longest if is_whole and "|" not in pattern else None


def _by_length(
    context: BuildContext, string: String, encoding: Encoding, end: str, path: str
) -> str:
    rules, least, most = context.rules, string.min_length, string.max_length

    def rest(used: int) -> str:
        if most is None:
            return encoding.anything(rules, end)
        return encoding.at_most(rules, most - used, end)

    def counted() -> str:
        if isinstance(encoding, Raw):
            return _raw_start(rules, encoding, string, rest) if least else rest(0)
        if most is not None and most < _ROOMY_LENGTH:
            return PatternRules(rules, encoding, end).matching(rf"[\s\S]{{{least},{most}}}")
        return PatternRules(rules, encoding, rest(least)).matching(rf"[\s\S]{{{least}}}")

    if rule := context.attempt(counted):
        return rule
    if least != 0:
        context.leave_to_validation("minLength", path)
    if context.effort.tight or (isinstance(encoding, Raw) and most is not None):
        return rest(0)
    if most is not None:
        context.leave_to_validation("maxLength", path)
    return encoding.anything(rules, end)


def _raw_start(rules: Rules, encoding: Raw, string: String, rest: Callable[[int], str]) -> str:
    """Counts the first characters one by one. No closing marker can begin among them."""
    first, second = encoding.endings[0][0], encoding.endings[0][1]
    count, has_room = string.min_length, string.min_length != string.max_length
    # `wary` is the rule that follows the marker's first character, and `free` any other.
    free = rest(count)
    longer = encoding.step(rules, _other_than(second), rest(count + 1)) if has_room else []
    wary = rules.either([EMPTY, *longer], WORDY_POSITION)
    for _ in range(count):
        risky = encoding.step(rules, characters.of(first), wary)
        free, wary = (
            rules.either(encoding.step(rules, _other_than(banned), free) + risky, WORDY_POSITION)
            for banned in (first, first + second)
        )
    return free


def _other_than(text: str) -> characters.Characters:
    return without(ALL, characters.of(text))
