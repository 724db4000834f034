"""One try at a turn: tokens in, checked events out.

Each token is decoded and fed to the reader, whose events pass the stop strings and then the gate.
A step with a finish reason is the last, even if the engine would go on: after a stop string, the
only call that the turn may have, or a call that could not be read. A step after which there is
a `resumption` is the last of its sequence, and the attempt goes on with the next.
"""

import codecs
import math
from collections.abc import Sequence

from gateway.engines.protocol import Delta, Logprobs
from gateway.generation.gate import Gate
from gateway.generation.rejection import Rejection
from gateway.generation.resumption import MAX_RESUMPTIONS, Resumption, closer_for, is_empty
from gateway.generation.stop_strings import StopFilter
from gateway.output import FinishReason, Step, TokenLogprob
from gateway.planning.planner import Planner, Turn
from parsers.events import Call, CallStart, Event


class Attempt:
    def __init__(self, index: int, turn: Turn, planner: Planner, earlier: Sequence[Call]) -> None:
        contract = turn.contract
        self.gate = Gate(contract, earlier)
        self.tokens = 0
        self.cached_tokens = 0
        self.image_tokens = 0
        self.reasoning_tokens = 0
        # Those that have been read, which leaves out the ends of turns.
        self.output: list[int] = []
        self.finish: FinishReason | None = None
        self.resumption: Resumption | None = None
        self._resumed: list[Resumption] = []
        self._reported = 0
        self._index = index
        self._turn = turn
        self._thinking = planner.dialect.thinking
        budget = turn.request.reasoning_budget
        self._budget = math.inf if budget is None or not self._thinking.spellings else budget
        self._contract = contract
        self._tokenizer = planner.prompts.tokenizer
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
        step = await self._advance(delta)
        step.tokens, self._reported = self.output[self._reported :], len(self.output)
        if delta.finish == "stop":
            step.tokens = [*step.tokens, *delta.tokens[-1:]]
        step.kv_transfer_params = delta.kv_transfer_params
        return step

    async def _advance(self, delta: Delta) -> Step:
        if not self._resumed:
            self.cached_tokens = max(self.cached_tokens, delta.cached_tokens)
        self.image_tokens = self.image_tokens or delta.image_tokens
        step = Step(self._index, [], [], None, None, self.cached_tokens, self.image_tokens)
        last = len(delta.tokens) - 1
        for position, token in enumerate(delta.tokens):
            if position == last and delta.finish == "stop":
                self.tokens += 1
                if self._is_unanswered():
                    return await self._refuse_end(token, step)
                break
            if delta.logprobs:
                self._logprobs.append(self._logprob(token, delta.logprobs[position]))
            if not await self._admit(self._read(token), step, final=False):
                return await self._finish(step, cut=False)
            if self.reasoning_tokens >= self._budget and await self._close_reasoning(step):
                return step
        if delta.finish == "length" and self._was_one_token():
            self.resumption = Resumption(self._resumed[-1].closer)
        elif delta.finish:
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

    def resume(self) -> Resumption | None:
        resumption, self.resumption = self.resumption, None
        if resumption:
            self._resumed.append(resumption)
        return resumption

    @property
    def text(self) -> str:
        return self._tokenizer.text_of(self.output)

    def _is_unanswered(self) -> bool:
        if not (self._resumed or self._reader.inside_reasoning) or self.gate.written:
            return False
        return bool(self._thinking.spellings) and is_empty(self._turn, self.text)

    async def _refuse_end(self, token: int, step: Step) -> Step:
        if not self._reader.inside_reasoning and self._has_room(0):
            self.resumption = Resumption(self._resumed[-1].closer, token)
        elif not await self._close_reasoning(step):
            await self._admit(self._reader.end(cut=True), step, final=True)
            return await self._finish(step, cut=True)
        return step

    async def _close_reasoning(self, step: Step) -> bool:
        # Not in the middle of a character.
        if not self._reader.inside_reasoning or self._decoder.getstate()[0]:
            return False
        closer = closer_for(self._thinking, self._turn, self.text, is_again=bool(self._resumed))
        if not self._has_room(len(tokens := self._tokenizer.encode(closer))):
            self._budget = math.inf
            return False
        for token in tokens:
            await self._admit(self._read(token), step, final=False)
        self.resumption = Resumption(closer)
        return True

    def _has_room(self, tokens: int) -> bool:
        is_within_limit = self.tokens + tokens < self._turn.sampling.max_tokens
        return is_within_limit and len(self._resumed) < MAX_RESUMPTIONS

    def _was_one_token(self) -> bool:
        """Whether the sequence ended at a limit of ours, and not at the client's."""
        is_banning = bool(self._resumed) and self._resumed[-1].banned_token is not None
        return is_banning and self.tokens < self._turn.sampling.max_tokens

    def _read(self, token: int) -> list[Event]:
        reader, spelling = self._reader, self._tokenizer.token_bytes(token)
        is_stray = token in self._tokenizer.special_ids and not reader.awaits(spelling.decode())
        is_stray &= not self._turn.request.keeps_special_tokens
        self.output.append(token)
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
        step.finish = self.finish = "length" if cut else "stop"
        self.resumption = None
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
