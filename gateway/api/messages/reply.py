"""The pipeline's steps as a message, whole or streamed."""

from collections.abc import AsyncGenerator

import orjson

from gateway.api.common.blocks import Block, Blocks
from gateway.api.common.wire import Steps, named_event, new_id
from gateway.api.messages.body import MessagesBody
from gateway.output import Step, Usage
from parsers.json_spelling import Json

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_DELTAS = {
    "text": ("text_delta", "text"),
    "reasoning": ("thinking_delta", "thinking"),
    "call": ("input_json_delta", "partial_json"),
}
# Some clients send a thinking block back only if it has a signature. None is ever checked.
_SIGNATURE = "unsigned"


class MessageReply:
    def __init__(self, body: MessagesBody, model: str, prompt_tokens: int = 0) -> None:
        omitted = body.thinking is not None and body.thinking.display == "omitted"
        self._blocks = Blocks(with_reasoning=not omitted)
        self._head = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": model}
        self._prompt_tokens = prompt_tokens
        self._has_started = False

    def keep_alive(self) -> bytes:
        return b"".join(map(named_event, [*self._start(), {"type": "ping"}]))

    def _start(self, cached_tokens: int = 0, image_tokens: int = 0) -> list[Json]:
        if self._has_started:
            return []
        self._has_started = True
        prompt_tokens = self._prompt_tokens + image_tokens
        usage = _usage(Usage(prompt_tokens, min(cached_tokens, prompt_tokens), 0))
        message: Json = {**self._head, "content": [], "stop_reason": None, "stop_sequence": None}
        return [{"type": "message_start", "message": {**message, "usage": usage}}]

    async def whole(self, steps: Steps) -> AsyncGenerator[bytes, None]:
        content: list[Json] = []
        stop: Json = {}
        async for step in steps:
            if isinstance(step, Usage):
                message = {**self._head, "content": content, **stop, "usage": _usage(step)}
                yield orjson.dumps(message)
                continue
            for change, block, _ in self._blocks.advance(step):
                if change == "closed" and not block.is_broken_call:
                    content.append(_content(block, block.text))
            if step.finish:
                stop = _stop(step)

    async def streamed(self, steps: Steps) -> AsyncGenerator[bytes, None]:
        stop: Json = {}
        async for step in steps:
            image_tokens = 0 if isinstance(step, Usage) else step.image_tokens
            events = self._start(step.cached_tokens, image_tokens)
            if isinstance(step, Usage):
                events.append({"type": "message_delta", "delta": stop, "usage": _usage(step)})
                events.append({"type": "message_stop"})
            else:
                for change, block, text in self._blocks.advance(step):
                    if change == "grew":
                        kind, key = _DELTAS[block.kind]
                        events.append(_delta(block, {"type": kind, key: text}))
                    else:
                        events += [_opening(block)] if change == "opened" else _closing(block)
                if step.finish:
                    stop = _stop(step)
            if events:
                yield b"".join(map(named_event, events))


def _content(block: Block, text: str) -> Json:
    if block.kind == "text":
        return {"type": "text", "text": text}
    if block.kind == "reasoning":
        return {"type": "thinking", "thinking": text, "signature": text and _SIGNATURE}
    # The model's own JSON, so that no number is rounded on the way.
    input = orjson.Fragment(text or "{}")
    return {"type": "tool_use", "id": new_id("toolu_"), "name": block.tool, "input": input}


def _opening(block: Block) -> Json:
    content = _content(block, "")
    return {"type": "content_block_start", "index": block.index, "content_block": content}


def _delta(block: Block, delta: Json) -> Json:
    return {"type": "content_block_delta", "index": block.index, "delta": delta}


def _closing(block: Block) -> list[Json]:
    stop = {"type": "content_block_stop", "index": block.index}
    if block.kind == "reasoning":
        return [_delta(block, {"type": "signature_delta", "signature": _SIGNATURE}), stop]
    # The SDK drops a block with this mark and renumbers, so only the last block can have it.
    return [{**stop, "incomplete": True} if block.kind == "call" and block.state == "cut" else stop]


def _stop(step: Step) -> Json:
    sequence = step.stop_string if step.finish == "stop" else None
    reason = "stop_sequence" if sequence else _STOP_REASONS[step.finish or "stop"]
    return {"stop_reason": reason, "stop_sequence": sequence}


def _usage(usage: Usage) -> Json:
    return {
        # Anthropic counts the cached tokens apart from these, not among them.
        "input_tokens": usage.prompt_tokens - usage.cached_tokens,
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.completion_tokens,
        "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
    }
