"""The one way through: policy, prompt, grammar, engine, reader, metrics."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from gateway.engines.protocol import Engine, ModelInfo
from gateway.generation.choice import Choice
from gateway.generation.resampling import generate
from gateway.metrics import Metrics
from gateway.output import Step, Usage
from gateway.planning.planner import Planner
from gateway.request import Request


@dataclass(frozen=True)
class Pipeline:
    engine: Engine
    model: ModelInfo
    planner: Planner
    metrics: Metrics

    async def run(self, request: Request) -> AsyncGenerator[Step | Usage, None]:
        started = time.perf_counter()
        # In a thread, so that a long history does not hold up other clients' streams.
        turn = await asyncio.to_thread(self.planner.prepare, request, self.model)
        choices = [
            Choice(index, turn.contract, self.planner.prompts.tokenizer, request.stop)
            for index in range(request.choices)
        ]
        streams = [generate(self.engine, turn, choice) for choice in choices]
        try:
            async with aclosing(streams[0] if len(streams) == 1 else _merge(streams)) as steps:
                first = await anext(steps)
                self.metrics.observe_first_token(request.api, time.perf_counter() - started)
                yield first
                async for step in steps:
                    yield step
        finally:
            usage = Usage(
                len(turn.prompt),
                min(choices[0].cached_tokens, len(turn.prompt)),
                sum(choice.completion_tokens for choice in choices),
                sum(choice.reasoning_tokens for choice in choices),
            )
            self.metrics.count_tokens(request.api, usage)
            for choice in choices:
                if request.tools and choice.outcome:
                    self.metrics.count_choice(request, choice.outcome, choice.whole_calls)
        self.metrics.observe_duration(request.api, time.perf_counter() - started)
        yield usage

    async def count_tokens(self, request: Request) -> int:
        return await asyncio.to_thread(self.planner.count_tokens, request)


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
