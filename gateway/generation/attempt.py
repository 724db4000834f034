"""One sequence of the engine's: tokens in, checked events out.

Each token is decoded and fed to the reader, whose events pass the stop strings and then the gate.
A step with a finish reason is the last, even if the engine would go on: after a stop string, the
only call that the turn may have, or a call that could not be read.
"""

import codecs
from collections.abc import Sequence

from gateway.engines.protocol import Delta, Logprobs
from gateway.generation.gate import Gate
from gateway.generation.rejection import Rejection
from gateway.generation.stop_strings import StopFilter
from gateway.output import Step, TokenLogprob
from gateway.planning.planner import Turn
from gateway.prompt.tokenizer import Tokenizer
from parsers.events import Call, CallStart, Event


class Attempt:
    def __init__(
        self, index: int, turn: Turn, tokenizer: Tokenizer, earlier: Sequence[Call]
    ) -> None:
        contract = turn.contract
        self.gate = Gate(contract, earlier)
        self.tokens = 0
        self.cached_tokens = 0
        self.reasoning_tokens = 0
        self._index = index
        self._contract = contract
        self._tokenizer = tokenizer
        self._stop = StopFilter(turn.request.stop) if turn.request.stop else None
        # After one call, the grammar leaves nothing to write but closing markers.
        self._ends_with_call = bool(contract.grammar and contract.is_single)
        self._logprobs: list[TokenLogprob] = []
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._reader = contract.new_reader()
        # A forced opening stops short of the arguments, so it has no events.
        for token in turn.opening.tokens:
            self._read(token)

    async def advance(self, delta: Delta) -> Step:
        step = Step(self._index, [], [])
        self.cached_tokens = max(self.cached_tokens, delta.cached_tokens)
        last = len(delta.tokens) - 1
        for position, token in enumerate(delta.tokens):
            if position == last and delta.finish == "stop":
                self.tokens += 1
                break
            if delta.logprobs:
                self._logprobs.append(self._logprob(token, delta.logprobs[position]))
            if not await self._admit(self._read(token), step, final=False):
                return await self._finish(step, cut=False)
        if delta.finish:
            cut = delta.finish == "length"
            went_to_the_end = await self._admit(self._reader.end(cut=cut), step, final=True)
            return await self._finish(step, cut=cut and went_to_the_end)
        await self.gate.pause(step.events)
        if self.gate.is_shut:
            return await self._finish(step, cut=False)
        # Those of a call or an answer wait with it, since it may yet be rejected.
        if self._logprobs and not (self._reader.inside_calls or self._contract.answer):
            self._hand_over_logprobs(step)
        return step

    def _read(self, token: int) -> list[Event]:
        reader, spelling = self._reader, self._tokenizer.token_bytes(token)
        is_stray = token in self._tokenizer.special_ids and not reader.awaits(spelling.decode())
        self.tokens += 1
        self.reasoning_tokens += reader.inside_reasoning
        return reader.feed("" if is_stray else self._decoder.decode(spelling))

    async def _admit(self, events: list[Event], step: Step, *, final: bool) -> bool:
        """Add events to the step, and return whether the attempt goes on."""
        gate = self.gate
        if self._stop:
            events = self._stop.apply(events, final=final)
        for event in events:
            if gate.written and self._contract.plan.single_call and isinstance(event, CallStart):
                return False
            await gate.admit(event, step.events)
            if self._logprobs and isinstance(event, Call):
                self._hand_over_logprobs(step)
            if gate.is_shut or (gate.written and self._ends_with_call):
                return False
        return not (self._stop and self._stop.stopped)

    async def _finish(self, step: Step, *, cut: bool) -> Step:
        step.stop_string = self._stop.stopped if self._stop else None
        await self.gate.close(step.events, is_whole=not cut and not step.stop_string)
        step.finish = "length" if cut else "stop"
        self._hand_over_logprobs(step)
        return step

    def _hand_over_logprobs(self, step: Step) -> None:
        written = self.gate.written
        if not (written and isinstance(written[-1], Rejection)):
            step.logprobs += self._logprobs
        self._logprobs.clear()

    def _logprob(self, token: int, logprobs: Logprobs) -> TokenLogprob:
        token_bytes = self._tokenizer.token_bytes
        top = tuple(TokenLogprob(token_bytes(id), logprob) for id, logprob in logprobs.top)
        return TokenLogprob(token_bytes(token), logprobs.chosen, top)
