"""An engine that plays back given tokens, for tests and benchmarks. It enforces no grammar."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass

from gateway.engines.protocol import Delta, Engine, Logprobs, ModelInfo, Sampling, TokenizerSource

TOKENS_AN_IMAGE = 100
_LONGEST_OPENING = 64


@dataclass(frozen=True)
class Job:
    prompt: list[int]
    tag: str | None
    sampling: Sampling


@dataclass
class ScriptedEngine(Engine):
    tokenizer_source: TokenizerSource
    info: ModelInfo
    stop_token: int
    # The tokens of a job's whole turn. The stop token follows them.
    script: Callable[[Job], Iterable[int]]
    seconds_per_token: float = 0.0
    healthy: bool = True
    running: int = 0
    description: str = "scripted"

    def start(self) -> ModelInfo:
        return self.info

    async def generate(
        self, prompt: list[int], tag: str | None, sampling: Sampling
    ) -> AsyncGenerator[Delta, None]:
        image_tokens = TOKENS_AN_IMAGE * len(sampling.images)
        if image_tokens:
            sampling = sampling.within(self.info.context_length, len(prompt) + image_tokens)
        self.running += 1
        try:
            tokens = iter(_continuation(prompt, self.script(Job(prompt, tag, sampling))))
            for count in range(1, sampling.max_tokens + 1):
                await asyncio.sleep(self.seconds_per_token)
                token = next(tokens, self.stop_token)
                delta = Delta([token], image_tokens=image_tokens)
                if sampling.logprobs is not None:
                    delta.logprobs = [Logprobs(0.0, [(token, 0.0)][: sampling.logprobs])]
                if token == self.stop_token and not sampling.ignore_eos:
                    delta.finish = "stop"
                elif count == sampling.max_tokens:
                    delta.finish = "length"
                yield delta
                if delta.finish:
                    return
        finally:
            self.running -= 1

    async def is_healthy(self) -> bool:
        return self.healthy

    def shutdown(self) -> None:
        self.healthy = False


def _continuation(prompt: list[int], turn: Iterable[int]) -> Iterable[int]:
    """Like a model, go on from whatever start of the turn the prompt ends with."""
    if not isinstance(turn, list):
        return turn
    lengths = range(min(len(turn), _LONGEST_OPENING), 0, -1)
    return turn[next((length for length in lengths if prompt[-length:] == turn[:length]), 0) :]
