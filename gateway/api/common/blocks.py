"""One choice's events as a run of blocks, each of reasoning, of text or of one call."""

from dataclasses import dataclass, field
from typing import Literal

from gateway.output import Step
from parsers.events import Arguments, Call, CallFailed, CallStart, Reasoning, Text

Kind = Literal["reasoning", "text", "call"]
State = Literal["open", "whole", "cut", "malformed"]


@dataclass(slots=True)
class Block:
    index: int
    kind: Kind
    tool: str = ""
    pieces: list[str] = field(default_factory=list)
    state: State = "open"

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def is_broken_call(self) -> bool:
        return self.kind == "call" and self.state != "whole"


# What happened, to which block, and the text that it grew by.
Change = tuple[Literal["opened", "grew", "closed"], Block, str]


class Blocks:
    def __init__(self, *, with_reasoning: bool = True) -> None:
        self._with_reasoning = with_reasoning
        self._count = 0
        self._open: Block | None = None

    def advance(self, step: Step) -> list[Change]:
        changes: list[Change] = []
        for event in step.events:
            if isinstance(event, Text):
                self._grow("text", event.text, changes)
            elif isinstance(event, Arguments):
                self._grow("call", event.text, changes)
            elif isinstance(event, Reasoning) and self._with_reasoning:
                self._grow("reasoning", event.text, changes)
            elif isinstance(event, CallStart):
                self._start("call", changes).tool = event.name
            elif isinstance(event, Call):
                self._close("whole", changes)
            elif isinstance(event, CallFailed) and self._open and self._open.kind == "call":
                self._close(event.kind, changes)
        if step.finish:
            self._close("cut" if step.finish == "length" else None, changes)
        return changes

    def _grow(self, kind: Kind, text: str, changes: list[Change]) -> None:
        if not text:
            return
        block = self._open
        if block is None or block.kind != kind:
            block = self._start(kind, changes)
        block.pieces.append(text)
        changes.append(("grew", block, text))

    def _start(self, kind: Kind, changes: list[Change]) -> Block:
        self._close(None, changes)
        block = self._open = Block(self._count, kind)
        self._count += 1
        changes.append(("opened", block, ""))
        return block

    def _close(self, state: State | None, changes: list[Change]) -> None:
        if block := self._open:
            # Only its own event makes a call whole.
            block.state = state or ("malformed" if block.kind == "call" else "whole")
            changes.append(("closed", block, ""))
            self._open = None
