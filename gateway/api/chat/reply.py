"""The pipeline's steps as a Chat Completions reply, whole or streamed."""

import time
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass

import orjson

from gateway.api.chat.body import ChatBody
from gateway.api.common.choices import usage_of, whole_reply
from gateway.api.common.openai import token_logprobs
from gateway.api.common.wire import Steps, new_id, server_event
from gateway.output import Step, TokenLogprob, Usage
from gateway.request import Request
from parsers.events import Arguments, CallStart, Reasoning, Text, fold
from parsers.json_spelling import Json


@dataclass(slots=True)
class _LastCall:
    index: int = -1
    kind: str = "function"


_INPUT_KEYS = {"function": "arguments", "custom": "input"}


class ChatReply:
    def __init__(self, body: ChatBody, request: Request, prompt: Sequence[int] = ()) -> None:
        self._body = body
        self._prompt_ids: Json = {"prompt_token_ids": prompt} if body.return_token_ids else {}
        self._custom_tools = {tool.name for tool in request.tools if tool.custom}
        self._envelope: Json = {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion.chunk" if body.stream else "chat.completion",
            "created": int(time.time()),
            "model": request.model,
        }

    async def whole(self, steps: Steps) -> AsyncGenerator[bytes, None]:
        yield await whole_reply(self._envelope | self._prompt_ids, steps, self._whole_choice)

    async def streamed(self, steps: Steps) -> AsyncGenerator[bytes, None]:
        options = self._body.stream_options
        include_usage = options is not None and options.include_usage
        envelope = {**self._envelope, "usage": None} if include_usage else self._envelope
        last_calls: dict[int, _LastCall] = {}
        # Written once, since it is the same in every chunk.
        start = server_event({**envelope, "choices": [0]}).removesuffix(b"0]}\n\n")

        def chunk(
            index: int, delta: Json, logprobs: Json | None, finish: str | None, **more: object
        ) -> bytes:
            choice = {"index": index, "delta": delta, "logprobs": logprobs, "finish_reason": finish}
            return b"%b%b]}\n\n" % (start, orjson.dumps(choice | more if more else choice))

        async for step in steps:
            if isinstance(step, Usage):
                if include_usage:
                    yield server_event({**envelope, "choices": [], "usage": usage_of(step)})
                continue
            chunks = b""
            if step.choice not in last_calls:
                last_calls[step.choice] = _LastCall()
                chunks += chunk(step.choice, {"role": "assistant", "content": None}, None, None)
                if self._prompt_ids:
                    chunks = b"data: {%b,%b" % (
                        orjson.dumps(self._prompt_ids)[1:-1],
                        chunks.partition(b"{")[2],
                    )
            delta = self._delta(step, last_calls[step.choice])
            logprobs = _logprobs(step.logprobs)
            if self._prompt_ids:
                chunks += chunk(step.choice, delta, logprobs, None, token_ids=step.tokens)
            elif delta or logprobs:
                chunks += chunk(step.choice, delta, logprobs, None)
            if step.finish:
                chunks += chunk(step.choice, {}, None, self._finish_reason(step))
            if chunks:
                yield chunks
        yield b"data: [DONE]\n\n"

    def _whole_choice(self, steps: list[Step]) -> Json:
        answer = fold(event for step in steps for event in step.events)
        message: Json = {"role": "assistant", "content": answer.content, "refusal": None}
        self._add_reasoning(message, answer.reasoning)
        if answer.calls:
            message["content"] = answer.content or None
            self._add_calls(message, [self._new_call(c.name, c.arguments) for c in answer.calls])
        return {
            "index": steps[-1].choice,
            "message": message,
            "logprobs": _logprobs([logprob for step in steps for logprob in step.logprobs]),
            "finish_reason": self._finish_reason(steps[-1]),
            **({"token_ids": [t for s in steps for t in s.tokens]} if self._prompt_ids else {}),
        }

    def _delta(self, step: Step, last: _LastCall) -> Json:
        delta: Json = {}
        calls: list[Json] = []
        for event in step.events:
            if isinstance(event, Text):
                delta["content"] = delta.get("content", "") + event.text
            elif isinstance(event, Arguments):
                key = _INPUT_KEYS[last.kind]
                if not calls:
                    calls.append({"index": last.index, last.kind: {key: ""}})
                calls[-1][last.kind][key] += event.text
            elif isinstance(event, Reasoning):
                self._add_reasoning(delta, delta.get("reasoning", "") + event.text)
            elif isinstance(event, CallStart):
                last.index += 1
                calls.append({"index": last.index, **self._new_call(event.name, "")})
                last.kind = calls[-1]["type"]
        if calls:
            self._add_calls(delta, calls)
        return delta

    def _new_call(self, name: str, text: str) -> Json:
        kind = "custom" if name in self._custom_tools else "function"
        return {"id": new_id("call_"), "type": kind, kind: {"name": name, _INPUT_KEYS[kind]: text}}

    def _add_calls(self, message: Json, calls: list[Json]) -> None:
        if self._body.functions:
            message["function_call"] = calls[0]["function"]
        else:
            message["tool_calls"] = calls

    def _add_reasoning(self, message: Json, text: str) -> None:
        if text and self._body.include_reasoning and not self._body.reasoning.exclude:
            # Clients read one name or the other.
            message["reasoning"] = message["reasoning_content"] = text

    def _finish_reason(self, step: Step) -> str | None:
        called_function = self._body.functions and step.finish == "tool_calls"
        return "function_call" if called_function else step.finish


def _logprobs(logprobs: list[TokenLogprob]) -> Json | None:
    return {"content": token_logprobs(logprobs), "refusal": None} if logprobs else None
