"""One choice of a request: the engine's tokens in, checked events out.

Each token is decoded and fed to the reader, whose events pass the stop strings and then the gate.
A choice runs until one of these happens:

| Event                                                | Result                               |
| The engine ends the sequence                         | The step has a finish reason         |
| A stop string, or the end of the only call allowed   | The same, though the engine goes on  |
| The gate rejects a call or an answer                 | `rejected` is set, until a `rewind`  |
"""

import codecs
from collections.abc import Sequence

from gateway.engines.protocol import Delta, Logprobs
from gateway.generation.stop_strings import StopFilter
from gateway.generation.validation import Gate, Rejected
from gateway.output import Outcome, Step, TokenLogprob
from gateway.planning.contract import Contract
from gateway.prompt.tokenizer import Tokenizer
from parsers.events import CallStart, Event


class Choice:
    def __init__(
        self, index: int, contract: Contract, tokenizer: Tokenizer, stop: Sequence[str]
    ) -> None:
        self.index = index
        self.cached_tokens = 0
        self.reasoning_tokens = 0
        self._is_rewound = False
        self.rejected: Rejected | None = None
        # None until the choice has ended.
        self.outcome: Outcome | None = None
        self._contract = contract
        self._tokenizer = tokenizer
        self._stop = StopFilter(stop) if stop else None
        self._gate = Gate(contract)
        # After one whole call, the grammar leaves nothing to write but closing markers.
        self._ends_with_call = bool(contract.grammar and contract.is_single)
        self._tokens: list[int] = []
        # The text that the reader was given for each token.
        self._pieces: list[str] = []
        self._logprobs: list[tuple[int, TokenLogprob]] = []
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.reader = contract.new_reader()

    @property
    def completion_tokens(self) -> int:
        return len(self._tokens)

    @property
    def whole_calls(self) -> int:
        return self._gate.whole_calls

    def take_as_written(self, tokens: Sequence[int]) -> None:
        """Read tokens whose events are none, or have been sent already."""
        for token in tokens:
            self._read(token)

    def advance(self, delta: Delta) -> Step:
        """Once a step has a finish reason the choice is over, even if the engine is not."""
        step = Step(self.index, [], [])
        if not self._is_rewound and delta.cached_tokens > self.cached_tokens:
            self.cached_tokens = delta.cached_tokens
        try:
            self._advance(delta, step)
        except Rejected as rejected:
            self.rejected = rejected
        # Those of a call or an answer wait with it, since it may yet be sampled again.
        is_settled = not (self.reader.inside_calls or self._contract.answer or self.rejected)
        if self._logprobs and (step.finish or is_settled):
            step.logprobs, self._logprobs = [entry for _, entry in self._logprobs], []
        return step

    def _advance(self, delta: Delta, step: Step) -> None:
        last = len(delta.tokens) - 1
        for position, token in enumerate(delta.tokens):
            if position == last and delta.finish == "stop":
                self._tokens.append(token)
                break
            if delta.logprobs:
                entry = self._logprob(token, delta.logprobs[position])
                self._logprobs.append((len(self._tokens), entry))
            if not self._admit(self._read(token), step, final=False):
                return self._finish(step, cut=False)
        if delta.finish:
            cut = delta.finish == "length"
            went_to_the_end = self._admit(self.reader.end(cut=cut), step, final=True)
            self._finish(step, cut=cut and went_to_the_end)
        return None

    def _read(self, token: int) -> list[Event]:
        reader, spelling = self.reader, self._tokenizer.token_bytes(token)
        is_stray = token in self._tokenizer.special_ids and not reader.awaits(spelling.decode())
        piece = "" if is_stray else self._decoder.decode(spelling)
        self._tokens.append(token)
        self._pieces.append(piece)
        self.reasoning_tokens += reader.inside_reasoning
        return reader.feed(piece)

    def _admit(self, events: list[Event], step: Step, *, final: bool) -> bool:
        """Add events to the step, and return whether the choice goes on."""
        gate = self._gate
        if self._stop:
            events = self._stop.apply(events, final=final)
        for event in events:
            if (
                gate.whole_calls
                and self._contract.plan.single_call
                and isinstance(event, CallStart)
            ):
                return False
            gate.admit(event, step.events)
            if gate.whole_calls and self._ends_with_call:
                return False
        return not (self._stop and self._stop.stopped)

    def _finish(self, step: Step, *, cut: bool) -> None:
        gate = self._gate
        step.stop_string = self._stop.stopped if self._stop else None
        gate.close(step.events, is_whole=not cut and not step.stop_string)
        all_calls_whole = gate.whole_calls == gate.started_calls > 0
        step.finish = "length" if cut else "tool_calls" if all_calls_whole else "stop"
        if gate.fault:
            self.outcome = gate.fault
        elif gate.whole_calls:
            self.outcome = "tool_call"
        else:
            self.outcome = "cut" if self._contract.plan.must_call else "text"

    def rewind(self, offset: int) -> list[int]:
        """Start afresh, and return the tokens that spelled the output up to the offset."""
        count = length = 0
        while length < offset and length + len(self._pieces[count]) <= offset:
            length += len(self._pieces[count])
            count += 1
        # Rarely, a token reaches across the place.
        rest = "".join(self._pieces[count : count + 1])[: offset - length]
        tokens = self._tokens[:count] + (self._tokenizer.encode(rest) if rest else [])
        self._logprobs = [entry for entry in self._logprobs if entry[0] < count]
        self._tokens, self._pieces, self.reasoning_tokens = [], [], 0
        self._decoder.reset()
        self.reader = self._contract.new_reader()
        self.rejected, self._is_rewound = None, True
        return tokens

    def _logprob(self, token: int, logprobs: Logprobs) -> TokenLogprob:
        token_bytes = self._tokenizer.token_bytes
        top = tuple(TokenLogprob(token_bytes(id), logprob) for id, logprob in logprobs.top)
        return TokenLogprob(token_bytes(token), logprobs.chosen, top)
