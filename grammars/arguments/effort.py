"""How much of a schema a grammar tries to hold, and the record of what it does not."""

from collections.abc import Callable
from dataclasses import dataclass, field

from grammars.rules import Rules
from grammars.schema.branches import Keyword


@dataclass(frozen=True)
class Effort:
    # Keeping track of n keys in any order takes 2**n rules.
    tracked_keys: int
    # What one construct, such as a pattern, and what the whole schema may cost. See `rules`.
    allowance: float
    budget: float
    # Where exact rules cost too much, a tight grammar admits too little instead of too much.
    tight: bool = False

    def tightened(self) -> "Effort":
        """It is the last resort before an error, so it may take longer."""
        return Effort(self.tracked_keys, 2 * self.allowance, 2 * self.budget, tight=True)


Efforts = tuple[Effort, ...]

# In falling order. A schema that exceeds them all gets the grammar of any object.
EFFORTS: Efforts = (Effort(8, 600, 900), Effort(5, 40, 400), Effort(2, 2, 400))


@dataclass
class BuildContext:
    rules: Rules
    effort: Effort
    # Tells this schema's recursive rules from those of any other.
    identity: str
    # Keys that any object may have, although they could not otherwise stand without quotes.
    odd_keys: tuple[str, ...] = ()
    loose: set[Keyword] = field(default_factory=set)

    def attempt(self, build: Callable[[], str | None]) -> str | None:
        return self.rules.attempt(build, self.effort.allowance)

    def leave_to_validation(self, name: str, path: str) -> None:
        self.loose.add(Keyword(name, path))
