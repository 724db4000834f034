"""Recognising known formats from the way a chat template spells a call."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from parsers.description import Format, JsonHead, Spelling, Thinking, words
from parsers.events import Call, CallFailed, Text
from parsers.markers import dense
from parsers.reader import Reader
from parsers.shapes import ANY_OBJECT
from parsers.thinking import NO_THINKING, THINKING
from parsers.writer import write_calls


@dataclass(frozen=True)
class Sample:
    """One conversation rendered twice: with `call` as the assistant's turn, and with text."""

    call: Call
    with_call: str
    with_text: str


def detect_format(candidates: Iterable[tuple[Format, Sample]]) -> Format | None:
    """The format that reads its sample back best, with the spelling that did so put first."""
    matches = [
        (rank, format, spelling)
        for format, sample in candidates
        for spelling in format.spellings
        for rank in _ranks(sample, format, spelling)
    ]
    if not matches:
        return None
    _, format, spelling = min(matches, key=lambda match: match[0])
    return replace(format, spellings=(spelling, *(s for s in format.spellings if s != spelling)))


def detect_thinking(chats: str, markup: str) -> Thinking:
    """The family whose markers a template's `markup` has most fully.

    An answer's wrapper counts only in plain `chats`, since elsewhere it may wrap a tool's result.
    """

    def evidence(thinking: Thinking) -> int:
        wrapper = (thinking.answer.open, thinking.answer.close)
        reasoning = sum(m in markup for m in thinking.markers if m not in wrapper)
        return reasoning and reasoning + sum(m in chats for m in wrapper if m)

    return max((NO_THINKING, *THINKING.values()), key=evidence)


def _ranks(sample: Sample, format: Format, spelling: Spelling) -> Iterator[tuple[int, ...]]:
    """One if the spelling reads the call, and none if not. Lower is better."""
    text = sample.with_call
    at = text.rfind(spelling.opener, 0, max(text.rfind(sample.call.name), 0))
    if at < 0 or not _reads_back(text[at:], replace(format, spellings=(spelling,)), sample.call):
        return
    written = write_calls(spelling, [sample.call])
    missing = sum(word not in text[at:] for word in words(written))
    # Without a marker of its own, a call must be all that the template put in place of the text.
    if spelling.only_at_start and not (
        dense(sample.with_text).startswith(dense(text[:at]))
        and (not isinstance(head := spelling.head, JsonHead) or head.argument_keys[0] in text[at:])
    ):
        return
    own_markers = format.thinking.markers if format.thinking else ()
    yield (
        at,
        written.strip() not in text,
        missing,
        -sum(marker in text + sample.with_text for marker in own_markers),
        format.spellings.index(spelling),
    )


def _reads_back(text: str, format: Format, call: Call) -> bool:
    reader = Reader(format, {call.name: ANY_OBJECT})
    for event in reader.feed(text) + reader.end(cut=False):
        if isinstance(event, Call):
            return bool(json.loads(event.arguments) == json.loads(call.arguments))
        if isinstance(event, Text | CallFailed):
            break
    return False
