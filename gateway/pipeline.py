"""The one way through: policy, prompt, grammar, engine, reader, metrics."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from gateway.admission import check_schemas
from gateway.choice import Choice, Continuation
from gateway.contract import Contract, draw_up
from gateway.drafting.brief import Brief, focus_of
from gateway.drafting.toolkit import write_toolkit
from gateway.engines.protocol import Engine, ModelInfo, Sampling
from gateway.errors import RequestError
from gateway.family import Family
from gateway.forced import forced_opening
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
    opening: Continuation


@dataclass(frozen=True)
class Pipeline:
    engine: Engine
    model: ModelInfo
    family: Family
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
        yield Usage(
            len(turn.prompt),
            min(choices[0].cached_tokens, len(turn.prompt)),
            sum(choice.completion_tokens for choice in choices),
            sum(choice.reasoning_tokens for choice in choices),
        )

    async def count_tokens(self, request: Request) -> int:
        """The length of the request's prompt, even if that is beyond the context."""
        tools = plan_turn(request, self.policy, self.family.format).prompt_tools
        return await asyncio.to_thread(self.prompts.count_tokens, request, tools)

    def _prepare(self, request: Request) -> _Turn:
        plan = plan_turn(request, self.policy, self.family.format)
        schemas = check_schemas(request, plan)
        prompt = self.prompts.build(request, plan.prompt_tools, self.model.context_length)
        contract = draw_up(request, plan, schemas, self.family, self.prompts.ending_of(prompt))
        sampling = self._sampling(request, len(prompt))
        if self.model.drafts:
            sampling = replace(sampling, brief=_brief(request, contract))
        return _Turn(contract, prompt, sampling, self._opening(request, contract, sampling))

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

    def _opening(self, request: Request, contract: Contract, sampling: Sampling) -> Continuation:
        # Tokens that are not generated have no log probabilities.
        if contract.grammar and self.family.is_spelling_known and sampling.logprobs is None:
            opening = forced_opening(contract.grammar, self.prompts.tokenizer, request.past_calls)
            if len(opening.tokens) < sampling.max_tokens:
                return opening
        return Continuation([], contract.tag)

    async def _generate(self, turn: _Turn, choice: Choice) -> AsyncGenerator[Step, None]:
        start = turn.opening
        while True:
            choice.take_as_written(start.tokens)
            prompt = turn.prompt + start.tokens if start.tokens else turn.prompt
            sampling = _for_attempt(turn.sampling, choice)
            async with aclosing(self.engine.generate(prompt, start.tag, sampling)) as deltas:
                async for delta in deltas:
                    step = choice.advance(delta)
                    if step.finish is None and choice.rejected is None:
                        yield step
                        continue
                    if delta.finish:
                        # Left to end by itself, the engine does not log the request as aborted.
                        await anext(deltas, None)
                    break
                else:
                    raise RequestError("The engine ended the request without a reason.", status=500)
            yield step
            if step.finish:
                return
            start = await asyncio.to_thread(choice.redo)


def _brief(request: Request, contract: Contract) -> Brief:
    plan, format = contract.plan, contract.format
    if not plan.callable_tools or format is None:
        return Brief()
    toolkit = write_toolkit(format.spellings[0], plan.callable_tools, contract.schemas)
    is_single = plan.single_call or format.single_call
    return Brief(toolkit, focus_of(request.messages), request.past_calls, is_single)


def _for_attempt(sampling: Sampling, choice: Choice) -> Sampling:
    if sampling.brief and choice.completion_tokens:
        sampling = replace(
            sampling, brief=replace(sampling.brief, written=choice.completion_tokens)
        )
    sampling = replace(sampling, max_tokens=max(sampling.max_tokens - choice.completion_tokens, 1))
    if choice.attempts > 1:
        # The same settings might well give the same invalid text.
        temperature = max(sampling.temperature, 0.4 * choice.attempts - 0.1)
        sampling = replace(sampling, temperature=temperature, top_p=1.0, top_k=0, min_p=0.0)
    if sampling.seed is None:
        return sampling
    # A seed of its own for each choice and attempt, within the 63 bits that every engine takes.
    seed = sampling.seed + choice.index + ((choice.attempts - 1) << 32)
    return replace(sampling, seed=seed % 2**63)
