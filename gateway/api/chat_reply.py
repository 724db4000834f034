"""The pipeline's steps as a Chat Completions reply, whole or streamed."""

import secrets
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

import orjson

from gateway.steps import Step, TokenLogprob, Usage
from parsers.events import Arguments, CallStart, Text, fold

Json = dict[str, Any]

# JSON has no infinity, and this is what OpenAI reports for an impossible token.
_LOWEST_LOGPROB = -9999.0


async def whole_reply(steps: AsyncIterator[Step | Usage], model: str) -> bytes:
    reply = _envelope("chat.completion", model)
    by_choice: defaultdict[int, list[Step]] = defaultdict(list)
    async for step in steps:
        if isinstance(step, Usage):
            reply["usage"] = _usage(step)
        else:
            by_choice[step.choice].append(step)
    reply["choices"] = [_whole_choice(by_choice[index]) for index in sorted(by_choice)]
    return orjson.dumps(reply)


async def streamed_reply(
    steps: AsyncIterator[Step | Usage], model: str, include_usage: bool
) -> AsyncGenerator[bytes, None]:
    envelope = _envelope("chat.completion.chunk", model)
    if include_usage:
        envelope["usage"] = None
    calls_by_choice: dict[int, int] = {}

    def chunk(index: int, delta: Json, logprobs: Json | None, finish: str | None) -> bytes:
        choice = {"index": index, "delta": delta, "logprobs": logprobs, "finish_reason": finish}
        return server_event({**envelope, "choices": [choice]})

    async for step in steps:
        if isinstance(step, Usage):
            if include_usage:
                yield server_event({**envelope, "choices": [], "usage": _usage(step)})
            continue
        chunks = b""
        if step.choice not in calls_by_choice:
            calls_by_choice[step.choice] = 0
            chunks += chunk(step.choice, {"role": "assistant", "content": None}, None, None)
        delta, calls_by_choice[step.choice] = _delta(step, calls_by_choice[step.choice])
        if delta or step.logprobs:
            chunks += chunk(step.choice, delta, _logprobs(step.logprobs), None)
        if step.finish:
            chunks += chunk(step.choice, {}, None, step.finish)
        if chunks:
            yield chunks
    yield b"data: [DONE]\n\n"


def server_event(data: Json) -> bytes:
    return b"data: " + orjson.dumps(data) + b"\n\n"


def _envelope(kind: str, model: str) -> Json:
    id = f"chatcmpl-{secrets.token_hex(12)}"
    return {"id": id, "object": kind, "created": int(time.time()), "model": model}


def _new_call(name: str, arguments: str) -> Json:
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{secrets.token_hex(12)}", "type": "function", "function": function}


def _whole_choice(steps: list[Step]) -> Json:
    answer = fold(event for step in steps for event in step.events)
    message: Json = {"role": "assistant", "content": answer.content, "refusal": None}
    if answer.calls:
        message["content"] = answer.content or None
        message["tool_calls"] = [_new_call(call.name, call.arguments) for call in answer.calls]
    return {
        "index": steps[-1].choice,
        "message": message,
        "logprobs": _logprobs([logprob for step in steps for logprob in step.logprobs]),
        "finish_reason": steps[-1].finish,
    }


def _delta(step: Step, call_count: int) -> tuple[Json, int]:
    """The step as one delta, and the number of calls that the choice has started after it."""
    delta: Json = {}
    calls: list[Json] = []
    for event in step.events:
        if isinstance(event, Arguments):
            if not calls:
                calls.append({"index": call_count - 1, "function": {"arguments": ""}})
            calls[-1]["function"]["arguments"] += event.text
        elif isinstance(event, Text):
            delta["content"] = delta.get("content", "") + event.text
        elif isinstance(event, CallStart):
            calls.append({"index": call_count, **_new_call(event.name, "")})
            call_count += 1
    if calls:
        delta["tool_calls"] = calls
    return delta, call_count


def _logprobs(logprobs: list[TokenLogprob]) -> Json | None:
    if not logprobs:
        return None
    content = [
        {**_token_logprob(entry), "top_logprobs": list(map(_token_logprob, entry.top))}
        for entry in logprobs
    ]
    return {"content": content, "refusal": None}


def _token_logprob(entry: TokenLogprob) -> Json:
    return {
        "token": entry.token.decode(errors="replace"),
        "logprob": max(entry.logprob, _LOWEST_LOGPROB),
        "bytes": list(entry.token),
    }


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }
