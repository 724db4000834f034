"""The one way through: policy, prompt, grammar, engine, reader, metrics."""

import asyncio
import hashlib
import json
import math
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial

from gateway.engines.protocol import Engine, ModelInfo
from gateway.errors import ContextOverflow
from gateway.generation.choice import Choice
from gateway.generation.completion import Completion
from gateway.images.sources import Sources
from gateway.metrics import Metrics
from gateway.output import Step, Usage
from gateway.planning.images import with_images
from gateway.planning.lanes import in_thread
from gateway.planning.planner import Planner, Turn
from gateway.request import Request

Steps = AsyncGenerator[Step | Usage, None]


@dataclass(frozen=True)
class Run:
    # The engine starts at the first of them, and stops when they are closed.
    steps: Steps
    ignored: list[str]
    prompt: list[int]

    @property
    def prompt_tokens(self) -> int:
        return len(self.prompt)


@dataclass(frozen=True)
class Pipeline:
    engine: Engine
    model: ModelInfo
    planner: Planner
    metrics: Metrics
    logs_outputs: bool = False
    image_sources: Sources = field(default_factory=Sources)

    async def start(self, request: Request, api_key: str) -> Run:
        """Raises `RequestError` for whatever is wrong with the request itself."""
        started = time.perf_counter()
        request = await self._with_images(_salted(request, api_key))
        turn = await self._prepare(request)
        # An image's tokens are learned from the engine, and those that remain may be larger ones.
        while request.truncates and turn.sampling.images:
            each = math.ceil(await self._image_tokens(turn) / len(turn.sampling.images))
            if each <= request.tokens_an_image:
                break
            request = replace(request, tokens_an_image=each)
            before, turn = turn, await self._prepare(request)
            if turn.prompt == before.prompt:
                break
        return Run(self._steps(turn, started), turn.ignored, turn.prompt)

    def complete(self, request: Request, prompts: list[list[int]], api_key: str) -> Steps:
        """Continue each prompt as it stands."""
        started, request = time.perf_counter(), _salted(request, api_key)
        tokenizer, count = self.planner.prompts.tokenizer, request.choices
        sequences = [
            Completion(at * count + n, prompt, sampling, request, tokenizer)
            for at, prompt in enumerate(prompts)
            for sampling in [self.planner.sampling(request, self.model, len(prompt))]
            for n in range(count)
        ]

        def account() -> Usage:
            cached = sum(sequence.cached_tokens for sequence in sequences[::count])
            return Usage(sum(map(len, prompts)), cached, sum(s.tokens for s in sequences))

        return self._measured(request, [s.steps(self.engine) for s in sequences], started, account)

    async def count_tokens(self, request: Request, api_key: str) -> int:
        request = await self._with_images(_salted(request, api_key))
        if not request.images:
            return await in_thread(partial(self.planner.count_tokens, request, self.model))
        turn = await self._prepare(request)
        return len(turn.prompt) + await self._image_tokens(turn)

    async def _prepare(self, request: Request) -> Turn:
        """In a thread, so that a long history does not hold up other clients' streams."""
        return await in_thread(partial(self.planner.prepare, request, self.model))

    async def _image_tokens(self, turn: Turn) -> int:
        """Only the engine knows what an image becomes. The prompt is then in its cache."""
        sampling = replace(turn.sampling, max_tokens=1)
        try:
            deltas = [delta async for delta in self.engine.generate(turn.prompt, None, sampling)]
        except ContextOverflow as overflow:
            return overflow.tokens - len(turn.prompt)
        return deltas[0].image_tokens

    async def _with_images(self, request: Request) -> Request:
        if not (self.model.max_images and self.planner.prompts.adapter.habits.shows_images):
            return request
        return await with_images(request, self.image_sources, self.model.max_images)

    def _steps(self, turn: Turn, started: float) -> Steps:
        request = turn.request
        choices = [
            Choice(n, turn, self.planner, self.model, self.logs_outputs)
            for n in range(request.choices)
        ]
        streams = [choice.steps(self.engine) for choice in choices]
        return self._measured(request, streams, started, partial(self._account, turn, choices))

    async def _measured(
        self,
        request: Request,
        streams: Sequence[AsyncGenerator[Step, None]],
        started: float,
        account: Callable[[], Usage],
    ) -> Steps:
        try:
            async with aclosing(streams[0] if len(streams) == 1 else _merge(streams)) as steps:
                first = await anext(steps)
                self.metrics.observe_first_token(request.api, time.perf_counter() - started)
                yield first
                async for step in steps:
                    yield step
        finally:
            self.metrics.count_tokens(request.api, usage := account())
        self.metrics.observe_duration(request.api, time.perf_counter() - started)
        yield usage

    def _account(self, turn: Turn, choices: list[Choice]) -> Usage:
        request = turn.request
        for choice in choices:
            if request.tools and choice.outcome:
                self.metrics.count_choice(request, choice.outcome, choice.calls)
            for cause, outcome in choice.repairs():
                self.metrics.count_repair(request.api, cause, outcome)
        return _usage(turn, choices)


def _salted(request: Request, api_key: str) -> Request:
    """Or `cached_tokens` and latency would confirm guesses at others' prompts."""
    secrets = json.dumps(["cache_salt", api_key, request.sampling.get("cache_salt")])
    salt = hashlib.sha256(secrets.encode()).hexdigest()
    return replace(request, sampling={**request.sampling, "cache_salt": salt})


def _usage(turn: Turn, choices: list[Choice]) -> Usage:
    """Each token counts once, since clients judge by the sum how full the context is."""
    attempts = [attempt for choice in choices for attempt in choice.attempts]
    prompt_tokens = len(turn.prompt) + max((a.image_tokens for a in attempts), default=0)
    return Usage(
        prompt_tokens + sum(choice.told_tokens for choice in choices),
        min(attempts[0].cached_tokens, prompt_tokens) if attempts else 0,
        sum(attempt.tokens for attempt in attempts),
        sum(attempt.reasoning_tokens for attempt in attempts),
    )


async def _merge(streams: Sequence[AsyncGenerator[Step, None]]) -> AsyncGenerator[Step, None]:
    """Yield items as they come. One stream's failure, or closing this one, closes them all."""
    # Bounded, so that the streams go no faster than their consumer.
    arrivals: asyncio.Queue[Step | Exception | None] = asyncio.Queue(len(streams))

    async def forward(stream: AsyncGenerator[Step, None]) -> None:
        try:
            async with aclosing(stream):
                async for item in stream:
                    await arrivals.put(item)
        except Exception as error:
            await arrivals.put(error)
        else:
            await arrivals.put(None)

    tasks = [asyncio.create_task(forward(stream)) for stream in streams]
    try:
        for _ in tasks:
            while (arrival := await arrivals.get()) is not None:
                if isinstance(arrival, Exception):
                    raise arrival
                yield arrival
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
