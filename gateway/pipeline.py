"""The one way through: policy, prompt, grammar, engine, reader, metrics."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from gateway.choice import Choice
from gateway.contract import Contract, draw_up
from gateway.engines.protocol import Engine, ModelInfo, Sampling
from gateway.errors import RequestError
from gateway.metrics import Metrics
from gateway.policy import Policy, plan_turn
from gateway.prompt.builder import PromptBuilder
from gateway.request import Request
from gateway.steps import Step, Usage
from gateway.streams import merge


@dataclass(frozen=True)
class _Turn:
    contract: Contract
    prompt: list[int]
    sampling: Sampling


@dataclass(frozen=True)
class Pipeline:
    engine: Engine
    model: ModelInfo
    prompts: PromptBuilder
    policy: Policy
    metrics: Metrics

    async def run(self, request: Request) -> AsyncGenerator[Step | Usage, None]:
        started = time.perf_counter()
        # In a thread, so that a long history does not hold up other clients' streams.
        turn = await asyncio.to_thread(self._prepare, request)
        choices = [
            Choice(index, turn.contract, self.prompts.tokenizer, request.stop)
            for index in range(request.choices)
        ]
        streams = [self._generate(turn, choice) for choice in choices]
        try:
            async with aclosing(streams[0] if len(streams) == 1 else merge(streams)) as steps:
                first = await anext(steps)
                self.metrics.observe_first_token(request.api, time.perf_counter() - started)
                yield first
                async for step in steps:
                    yield step
        finally:
            self.metrics.count_work(request, len(turn.prompt), choices)
        self.metrics.observe_duration(request.api, time.perf_counter() - started)
        completion_tokens = sum(choice.completion_tokens for choice in choices)
        yield Usage(len(turn.prompt), choices[0].cached_tokens, completion_tokens)

    async def count_tokens(self, request: Request) -> int:
        """The length of the request's prompt, even if that is beyond the context."""
        tools = plan_turn(request, self.policy).prompt_tools
        return await asyncio.to_thread(self.prompts.count_tokens, request, tools)

    def _prepare(self, request: Request) -> _Turn:
        plan = plan_turn(request, self.policy)
        contract = draw_up(plan, self.prompts.format)
        prompt = self.prompts.build(request, plan.prompt_tools, self.model.context_length)
        return _Turn(contract, prompt, self._sampling(request, len(prompt)))

    def _sampling(self, request: Request, prompt_tokens: int) -> Sampling:
        room = self.model.context_length - prompt_tokens
        room = min(room, self.model.max_output_tokens or room)
        values = {**self.model.sampling_defaults, **request.sampling}
        values["max_tokens"] = min(values.get("max_tokens", room), room)
        for token in values.get("logit_bias", ()):
            if token >= self.prompts.tokenizer.size:
                message = f"logit_bias names token {token}, which is not in the vocabulary."
                raise RequestError(message, param="logit_bias")
        return Sampling(**values, model=request.model)

    async def _generate(self, turn: _Turn, choice: Choice) -> AsyncGenerator[Step, None]:
        sampling = turn.sampling
        if sampling.seed is not None:
            # A seed of its own for each choice, within the 63 bits that every engine takes.
            sampling = replace(sampling, seed=(sampling.seed + choice.index) % 2**63)
        deltas = self.engine.generate(turn.prompt, turn.contract.tag, sampling)
        async with aclosing(deltas):
            async for delta in deltas:
                step = choice.advance(delta)
                if step.finish is None:
                    yield step
                    continue
                if delta.finish:
                    # Left to end by itself, the engine does not log the request as aborted.
                    await anext(deltas, None)
                break
            else:
                raise RequestError("The engine ended the request without a reason.", status=500)
        yield step
