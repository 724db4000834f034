"""Running a choice on the engine, and again from where a call or an answer turned out invalid."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from gateway.engines.protocol import Engine, Sampling
from gateway.errors import RequestError
from gateway.generation.choice import Choice
from gateway.output import Step
from gateway.planning.contract import Contract
from gateway.planning.forced_opening import Continuation
from gateway.planning.planner import Turn
from grammars.cache import value_grammar
from parsers.description import JsonArguments
from parsers.events import CallStart

_MAX_ATTEMPTS = 4


async def generate(engine: Engine, turn: Turn, choice: Choice) -> AsyncGenerator[Step, None]:
    start, has_sent = turn.opening, False
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        choice.take_as_written(start.tokens)
        prompt = turn.prompt + start.tokens if start.tokens else turn.prompt
        sampling = _for_attempt(turn.sampling, choice, attempt)
        async with aclosing(engine.generate(prompt, start.tag, sampling)) as deltas:
            async for delta in deltas:
                step = choice.advance(delta)
                has_sent |= bool(step.events)
                if step.finish is None and choice.rejected is None:
                    yield step
                    continue
                if delta.finish:
                    # Left to end by itself, the engine does not log the request as aborted.
                    await anext(deltas, None)
                break
            else:
                raise RequestError("The engine ended the request without a reason.", status=500)
        if (rejected := choice.rejected) is None:
            yield step
            return
        can_resume = not rejected.call or (rejected.call.name_end and turn.contract.grammar)
        if not rejected.was_held or (has_sent and not can_resume) or attempt == _MAX_ATTEMPTS:
            # The step that would have closed the arguments is never sent.
            choice.outcome = "schema_violation"
            raise rejected.error(attempt)
        yield step
        start = await asyncio.to_thread(_go_back, turn.contract, choice, rejected.call)


def _go_back(contract: Contract, choice: Choice, call: CallStart | None) -> Continuation:
    """To where the rejected arguments or answer began, with a tight grammar for them."""
    grammar = contract.grammar
    if grammar and call is None:
        tight = value_grammar(contract.answer, JsonArguments(), 0, tight=True)
        tag = replace(grammar, answer=tight).tag_for_answer()
        return Continuation(choice.rewind(choice.reader.answer_offset), tag)
    if grammar and call and (place := call.name_end):
        tight = value_grammar(contract.schemas[call.name], place.spelling.arguments, 0, tight=True)
        grammar = replace(grammar, functions={**grammar.functions, call.name: tight})
        tag = grammar.tag_after_name(place.spelling, call.name)
        return Continuation(choice.rewind(place.offset), tag)
    return Continuation(choice.rewind(0), contract.tag)


def _for_attempt(sampling: Sampling, choice: Choice, attempt: int) -> Sampling:
    written = choice.completion_tokens
    if sampling.brief and written:
        sampling = replace(sampling, brief=replace(sampling.brief, written=written))
    sampling = replace(sampling, max_tokens=max(sampling.max_tokens - written, 1))
    if attempt > 1:
        # The same settings might well give the same invalid text.
        temperature = max(sampling.temperature, 0.4 * attempt - 0.1)
        sampling = replace(sampling, temperature=temperature, top_p=1.0, top_k=0, min_p=0.0)
    if sampling.seed is None:
        return sampling
    # A seed of its own for each choice and attempt, within the 63 bits that every engine takes.
    seed = sampling.seed + choice.index + ((attempt - 1) << 32)
    return replace(sampling, seed=seed % 2**63)
