"""Rules for an object's members in any order, with each required one there and none twice."""

from collections.abc import Mapping

from grammars.arguments.effort import BuildContext
from grammars.rules import rule_name
from parsers.shapes import Object


def members_rule(
    context: BuildContext,
    option: Object,
    path: str,
    members: Mapping[str, str],
    other: str | None,
    separator: str,
    end: str,
) -> str:
    """`members` has the rule of each declared key with its value, and `other` that of any other.

    There is one rule for each set of keys that can have been written. A wide object therefore
    keeps track of its required keys alone, or of none.
    """
    limit = context.effort.tracked_keys
    tracked = list(members) if len(members) <= limit else list(option.required)
    in_order = len(tracked) > limit and context.effort.tight
    if len(tracked) > limit and not in_order:
        tracked = []
    if len(tracked) != len(members):
        context.leave_to_validation("properties", path)
    if not set(tracked).issuperset(option.required):
        context.leave_to_validation("required", path)

    untracked = [members[key] for key in members.keys() - tracked] + ([other] if other else [])
    repeatable = context.rules.either(sorted(untracked)) if untracked else None
    required = sum(1 << at for at, key in enumerate(tracked) if key in option.required)
    rules = [members[key] for key in tracked]
    name = rule_name(repr((rules, required, in_order, repeatable, separator, end)))

    def state(written: int, before: str) -> str:
        missing = [at for at in range(len(rules)) if not written >> at & 1]
        ways = [(rules[at], written | 1 << at) for at in (missing[:1] if in_order else missing)]
        if repeatable:
            ways.append((repeatable, written))
        bodies = [f"{before}{member} {name}{label(after)}" for member, after in ways]
        may_end = written & required == required and (before or tracked or not option.required)
        return " | ".join([*bodies, end] if may_end else bodies)

    def label(written: int) -> int:
        return written.bit_length() if in_order else written

    count = len(rules)
    for written in ((1 << at) - 1 for at in range(count + 1)) if in_order else range(1 << count):
        if written or repeatable:
            context.rules.define(f"{name}{label(written)}", state(written, f"{separator} "))
    return context.rules.add(state(0, ""))
