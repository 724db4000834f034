"""One choice of a request: the engine's tokens in, checked events out."""

import codecs
import logging
from collections.abc import Sequence
from typing import Literal

from gateway.contract import Contract
from gateway.engines.protocol import Delta, Logprobs
from gateway.errors import RequestError
from gateway.prompt.tokenizer import Tokenizer
from gateway.steps import FinishReason, Step, TokenLogprob
from gateway.stop import StopFilter
from parsers.events import Call, CallFailed, CallStart, Event
from parsers.reader import Reader

logger = logging.getLogger(__name__)

Outcome = Literal["text", "tool_call", "malformed", "cut", "schema_violation"]


class Choice:
    def __init__(
        self, index: int, contract: Contract, tokenizer: Tokenizer, stop: Sequence[str]
    ) -> None:
        self.completion_tokens = 0
        self.cached_tokens = 0
        self.whole_calls = 0
        # None until the choice has ended.
        self.outcome: Outcome | None = None
        self.index = index
        self._contract = contract
        self._tokenizer = tokenizer
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._reader = Reader(contract.format, contract.schemas)
        self._stop = StopFilter(stop) if stop else None
        self._started_calls = 0
        self._fault: Outcome | None = None

    def advance(self, delta: Delta) -> Step:
        """Once a step has a finish reason the choice is over, even if the engine is not."""
        step = Step(self.index, [], [])
        self.cached_tokens = max(self.cached_tokens, delta.cached_tokens)
        for position, token in enumerate(delta.tokens):
            self.completion_tokens += 1
            if delta.finish == "stop" and position == len(delta.tokens) - 1:
                break
            if delta.logprobs:
                step.logprobs.append(self._logprob(token, delta.logprobs[position]))
            if self._is_stray_special(token):
                continue
            text = self._decoder.decode(self._tokenizer.token_bytes(token))
            if not self._accept(self._reader.feed(text), step, final=False):
                return self._finish(step, cut=False)
        if delta.finish is None:
            return step
        cut = delta.finish == "length"
        went_to_the_end = self._accept(self._reader.end(cut=cut), step, final=True)
        return self._finish(step, cut=cut and went_to_the_end)

    def _is_stray_special(self, token: int) -> bool:
        """Outside calls, a special token is no text, unless it is part of the format's markup."""
        if token not in self._tokenizer.special_ids or self._reader.inside_calls:
            return False
        spelling = self._tokenizer.token_bytes(token).decode()
        return not (self._contract.schemas and spelling in self._contract.format.opener)

    def _accept(self, events: list[Event], step: Step, *, final: bool) -> bool:
        """Add events to the step, and return whether the choice goes on."""
        if self._stop:
            events = self._stop.apply(events, final=final)
        for event in events:
            if isinstance(event, CallStart):
                if self.whole_calls and self._contract.plan.single_call:
                    return False
                self._started_calls += 1
            elif isinstance(event, Call):
                self._validate(event)
                self.whole_calls += 1
            elif isinstance(event, CallFailed):
                logger.warning("A tool call was %s: %s", event.kind, event.reason)
                self._fault = event.kind
            step.events.append(event)
        return not (self._stop and self._stop.stopped)

    def _validate(self, call: Call) -> None:
        violation = self._contract.schemas[call.name].violation(call.arguments)
        if violation is None:
            return
        logger.warning("A call to %r broke the keyword %r", call.name, violation.keyword)
        self._fault = "schema_violation"
        if call.name in self._contract.plan.pinned:
            # The step that would have closed the arguments is never sent.
            self.outcome = self._fault
            raise RequestError(
                f"The model's call to {call.name!r} breaks the keyword {violation.keyword!r} at "
                f"{violation.path}, which the grammar could not hold.",
                code="invalid_tool_call",
                status=500,
            )

    def _finish(self, step: Step, *, cut: bool) -> Step:
        all_calls_whole = self.whole_calls == self._started_calls > 0
        reason: FinishReason = "length" if cut else "tool_calls" if all_calls_whole else "stop"
        step.finish = reason
        step.stop_string = self._stop.stopped if self._stop else None
        if self._fault:
            self.outcome = self._fault
        elif self.whole_calls:
            self.outcome = "tool_call"
        else:
            self.outcome = "cut" if self._contract.plan.must_call else "text"
        return step

    def _logprob(self, token: int, logprobs: Logprobs) -> TokenLogprob:
        token_bytes = self._tokenizer.token_bytes
        top = tuple(TokenLogprob(token_bytes(id), logprob) for id, logprob in logprobs.top)
        return TokenLogprob(token_bytes(token), logprobs.chosen, top)
