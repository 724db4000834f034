"""Recognising known formats from the way a chat template spells a call, or from its markers."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from parsers.description import Format, JsonHead, Spelling, Thinking, tags, words
from parsers.events import Call, CallFailed, Text
from parsers.markers import dense
from parsers.reader import Reader
from parsers.shapes import ANY_OBJECT
from parsers.thinking import NO_THINKING, THINKING
from parsers.writer import call_frame, write_arguments, write_calls


@dataclass(frozen=True)
class Sample:
    """One conversation rendered twice: with `call` as the assistant's turn, and with text."""

    call: Call
    with_call: str
    with_text: str


def detect_format(candidates: Iterable[tuple[Format, Sample]]) -> Format | None:
    """The format that reads its sample back best, with the spelling that did so put first."""
    return _best(
        (rank, format, spelling)
        for format, sample in candidates
        for spelling in format.spellings
        for rank in _ranks(sample, format, spelling)
    )


def recognise_format(
    formats: Iterable[Format], call: Call, turns: Collection[str], markup: str, tokens: str
) -> Format | None:
    """For a template that damages past calls or leaves them out.

    `turns` has what it made of the call, from the start of the assistant's text. Where there are
    any, the call should open as the format's do, since a known tag may surround an unknown syntax.
    Otherwise the markers must all be in its `markup`, or else among the tokenizer's `tokens`.
    """
    return _best(
        ((*rank, format.spellings.index(spelling)), format, spelling)
        for format in formats
        for spelling in format.spellings
        if any(rank := _likeness(format, spelling, call, turns, markup, tokens))
    )


def _likeness(
    format: Format, spelling: Spelling, call: Call, turns: Collection[str], markup: str, tokens: str
) -> tuple[int, ...]:
    """Lower is better, and all zeros are no likeness."""
    has_sign = any(sign in markup for sign in format.signs)
    if turns:
        key = next(iter(json.loads(call.arguments)))
        before_id = replace(spelling, id=spelling.id and replace(spelling.id, template="\0"))
        opening = spelling.section.open + call_frame(before_id, call.name).open
        opening += write_arguments(spelling.arguments, call.arguments).partition(key)[0]
        opening = dense(opening.partition("\0")[0] if call.name in opening else opening)
        if spelling.only_at_start and isinstance(spelling.head, JsonHead):
            return ()
        finds = str.startswith if spelling.only_at_start else str.__contains__
        if any(finds(dense(turn), opening) for turn in turns):
            return -len(opening), -has_sign
        if any(spelling.opener in turn for turn in turns):
            return ()
        tokens = ""
    markers = {spelling.opener, *tags(write_calls(spelling, [call]))}
    if spelling.only_at_start or not (has_sign or all(m in markup + tokens for m in markers)):
        return ()
    return 0, -has_sign, -sum(marker in markup for marker in markers), -len(markers)


def _best(matches: Iterable[tuple[tuple[int, ...], Format, Spelling]]) -> Format | None:
    if not (best := min(matches, key=lambda match: match[0], default=None)):
        return None
    _, format, spelling = best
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
