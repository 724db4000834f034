"""One sequence that only continues a text: nothing in it is read as a call or as reasoning."""

import codecs
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from gateway.engines.protocol import Delta, Engine, Sampling
from gateway.errors import RequestError
from gateway.generation.stop_strings import StopFilter
from gateway.output import Step, TokenLogprob
from gateway.prompt.tokenizer import Tokenizer
from gateway.request import Request
from parsers.events import Event, Text


@dataclass
class Completion:
    index: int
    prompt: list[int]
    sampling: Sampling
    request: Request
    tokenizer: Tokenizer
    tokens: int = 0
    cached_tokens: int = 0

    def __post_init__(self) -> None:
        self._stop = StopFilter(self.request.stop)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    async def steps(self, engine: Engine) -> AsyncGenerator[Step, None]:
        sampling = self.sampling
        if sampling.seed is not None:
            seed = (sampling.seed + self.index % self.request.choices) % 2**63
            sampling = replace(sampling, seed=seed)
        async with aclosing(engine.generate(self.prompt, None, sampling)) as deltas:
            async for delta in deltas:
                yield (step := self._step(delta))
                if step.finish:
                    if delta.finish:
                        # Left to end by itself, it is not logged as aborted.
                        await anext(deltas, None)
                    return
        raise RequestError("The engine ended the request without a reason.", status=500)

    def _step(self, delta: Delta) -> Step:
        step = Step(self.index, [], [], delta.finish, kv_transfer_params=delta.kv_transfer_params)
        self.cached_tokens = max(self.cached_tokens, delta.cached_tokens)
        count = 0
        for count, token in enumerate(delta.tokens, 1):
            is_end = count == len(delta.tokens) and delta.finish == "stop"
            if delta.logprobs:
                logprobs, spell = delta.logprobs[count - 1], self.tokenizer.token_bytes
                top = tuple(TokenLogprob(spell(id), logprob) for id, logprob in logprobs.top)
                step.logprobs.append(TokenLogprob(spell(token), logprobs.chosen, top))
            if not is_end:
                step.events += self._text_of(token, self.tokens + count)
            if self._stop.stopped:
                break
        step.tokens = delta.tokens[:count]
        self.tokens += count
        if delta.finish and not self._stop.stopped:
            step.events += self._stop.apply([], final=True)
        if self._stop.stopped:
            step.finish, step.stop_string = "stop", self._stop.stopped
        return step

    def _text_of(self, token: int, count: int) -> list[Event]:
        if token in self.tokenizer.special_ids and not self.request.keeps_special_tokens:
            return []
        text: list[Event] = [Text(self._decoder.decode(self.tokenizer.token_bytes(token)))]
        return text if count <= self.sampling.min_tokens else self._stop.apply(text, final=False)
