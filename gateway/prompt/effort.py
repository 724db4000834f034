"""The reasoning efforts that the APIs name, of which some templates refuse a few."""

from collections.abc import Collection

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def nearest_effort(effort: str, taken: Collection[str]) -> str | None:
    """Of two that are as near, the higher. None leaves it to the template."""
    rank = EFFORTS.index(effort)
    # A client that asks for little reasoning has not asked for none.
    levels = [level for level in reversed(EFFORTS[1:]) if level in taken]
    return min(levels, key=lambda level: abs(EFFORTS.index(level) - rank), default=None)
