"""What the replies of Chat Completions and of Completions have in common."""

from collections import defaultdict
from collections.abc import Callable

import orjson

from gateway.api.common.wire import Steps
from gateway.output import Step, Usage
from parsers.json_spelling import Json


async def whole_reply(envelope: Json, steps: Steps, choice: Callable[[list[Step]], Json]) -> bytes:
    reply = dict(envelope)
    by_choice: defaultdict[int, list[Step]] = defaultdict(list)
    async for step in steps:
        if isinstance(step, Usage):
            reply["usage"] = usage_of(step)
        else:
            by_choice[step.choice].append(step)
            if step.kv_transfer_params:
                reply["kv_transfer_params"] = step.kv_transfer_params
    reply["choices"] = [choice(by_choice[index]) for index in sorted(by_choice)]
    return orjson.dumps(reply)


def usage_of(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
