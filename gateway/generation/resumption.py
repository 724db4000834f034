"""Breaking into a turn's reasoning, and going on from there in a new sequence of the engine's.

| When                                                | The next sequence                        |
| The reasoning has spent its budget                  | Follows a closing marker of ours         |
| The model ends its turn in reasoning, with no call  | Likewise                                 |
| It then ends the turn again, with nothing to show   | Is one token, which may not be that end  |

That needs nothing of an engine but its prefix cache.
"""

from dataclasses import dataclass

from gateway.planning.planner import Turn
from parsers.description import Thinking
from parsers.events import Reasoning, Text
from parsers.thinking import turn_start

# A model that reasons again each time, or writes only blanks, must not be asked without end.
MAX_RESUMPTIONS = 8


@dataclass(frozen=True)
class Resumption:
    # The marker with which the reasoning was closed.
    closer: str
    banned_token: int | None = None


def closer_for(thinking: Thinking, turn: Turn, output: str, *, is_again: bool) -> str:
    """The marker that fits the opener in use, padded as templates pad it."""
    opened = turn_start(thinking, turn.ending).opened
    marks = max(thinking.spellings, key=lambda marks: (opened + output).rfind(marks.open.strip()))
    if is_again and not turn.contract.plan.must_call and thinking.answer.open not in marks.close:
        # The model has gone back to reasoning, so this time its answer is opened too.
        return marks.close + thinking.answer.open
    return f"\n{marks.close}\n\n" if marks.close.startswith("</") else marks.close


def is_empty(turn: Turn, output: str) -> bool:
    """Whether a turn that ended here would hold no text and no call. Readers cannot look ahead."""
    reader = turn.contract.new_reader()
    events = reader.feed(output) + reader.end(cut=False)
    return all(
        isinstance(e, Reasoning) or (isinstance(e, Text) and e.text.isspace()) for e in events
    )
