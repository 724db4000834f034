"""A check at start-up that drafts change nothing, on hardware where they may never have run."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Callable

from gateway.drafting.brief import Brief
from gateway.engines.protocol import Delta, Sampling
from grammars.turn import tag_text

Generate = Callable[[list[int], str | None, Sampling], AsyncGenerator[Delta, None]]

_TOKENS = 10
# Any vocabulary has these ids. What they spell does not matter.
_PROMPT = list(range(100, 108))
# It forbids most of what a model would write, so a position without its mask shows.
_TAG = tag_text({"type": "regex", "pattern": "([a-m]{1,8} ){12}"})
# Rounding differs with the size of a step, and moves a log probability by a few tenths.
_ROUNDING = 1.0


async def drafts_change_nothing(generate: Generate) -> bool:
    salt = secrets.token_hex()

    async def run(brief: Brief | None) -> list[tuple[int, float]]:
        sampling = Sampling(_TOKENS, temperature=0, logprobs=0, cache_salt=salt, brief=brief)
        return [
            (token, logprobs.chosen)
            async for delta in generate(_PROMPT, _TAG, sampling)
            for token, logprobs in zip(delta.tokens, delta.logprobs, strict=True)
        ]

    # The last is drafted from the memory of the second, whatever the model has written.
    plain, *drafted = await asyncio.gather(run(None), run(Brief()))
    drafted.append(await run(Brief()))
    return all(_agree(plain, other) for other in drafted)


def _agree(plain: list[tuple[int, float]], drafted: list[tuple[int, float]]) -> bool:
    for (token, logprob), (other, other_logprob) in zip(plain, drafted, strict=False):
        if not abs(logprob - other_logprob) <= _ROUNDING:
            return False
        # After a near tie, the two go their own ways.
        if token != other:
            return True
    return len(plain) == len(drafted)
