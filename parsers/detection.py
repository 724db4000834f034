"""Recognising known formats from the way a chat template spells a call."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from parsers.description import Format, Spelling, Thinking, words
from parsers.events import Call, CallFailed, Text
from parsers.markers import shared_length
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


def detect_format(sample: Sample, formats: Iterable[Format]) -> Format | None:
    """The format that reads the call back best, with the spelling that did so put first."""
    matches = [
        (rank, format, spelling)
        for format in formats
        for spelling in format.spellings
        for rank in _ranks(sample, format, spelling)
    ]
    if not matches:
        return None
    _, format, spelling = min(matches, key=lambda match: match[0])
    return replace(format, spellings=(spelling, *(s for s in format.spellings if s != spelling)))


def detect_thinking(template_text: str) -> Thinking:
    """The family whose markers a template's source and renderings have most fully."""

    def evidence(thinking: Thinking) -> tuple[bool, int]:
        found = [marker for marker in thinking.markers if marker in template_text]
        reasons = any(
            marker not in (thinking.answer.open, thinking.answer.close) for marker in found
        )
        return reasons, len(found) * reasons

    return max((NO_THINKING, *THINKING.values()), key=evidence)


def _ranks(sample: Sample, format: Format, spelling: Spelling) -> Iterator[tuple[int, ...]]:
    """One for each place from which the spelling reads the call. Lower is better."""
    text = sample.with_call
    diverges = shared_length(text, sample.with_text)
    at = text.rfind(spelling.opener, 0, max(text.rfind(sample.call.name), 0))
    # Without a marker of its own, a call must be all that the template put in place of the text.
    if at < 0 or (spelling.only_at_start and text[diverges:at].strip()):
        return
    if not _reads_back(text[at:], replace(format, spellings=(spelling,)), sample.call):
        return
    written = write_calls(spelling, [sample.call])
    own_markers = format.thinking.markers if format.thinking else ()
    yield (
        at,
        written.strip() not in text,
        sum(word not in text for word in words(written)),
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
