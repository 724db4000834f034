"""The pipeline's steps as a response, whole or streamed."""

import time
from collections.abc import AsyncGenerator

import orjson
from pydantic_core import to_json

from gateway.api.common.blocks import Blocks
from gateway.api.common.errors import error_body
from gateway.api.common.fields import OtherType
from gateway.api.common.openai import token_logprobs
from gateway.api.common.wire import Steps, named_event
from gateway.api.responses.body import ResponsesBody
from gateway.api.responses.history import StoredHistory
from gateway.api.responses.ids import new_response_id
from gateway.api.responses.items import Event, OutputItem
from gateway.api.responses.request import Translation
from gateway.errors import ContextOverflow, RequestError
from gateway.output import Step, TokenLogprob, Usage
from parsers.json_spelling import Json

_ECHOED = (
    *("instructions", "previous_response_id", "tool_choice", "parallel_tool_calls", "text"),
    *("reasoning", "max_output_tokens", "temperature", "top_p", "metadata", "truncation"),
)


class ResponseReply:
    def __init__(self, translation: Translation, history: StoredHistory) -> None:
        self._id = new_response_id()
        self._translation = translation
        self._history = history
        self._head = {
            "id": self._id,
            "object": "response",
            "created_at": int(time.time()),
            "model": translation.request.model,
            "store": history.stores,
            **_echo(history.body),
        }
        self._blocks = Blocks()
        self._item: OutputItem
        self._output: list[Json] = []
        # Of tokens whose text the reader still holds back.
        self._held_logprobs: list[TokenLogprob] = []
        self._status = "in_progress"
        self._sent_events = 0

    async def write(self, steps: Steps) -> AsyncGenerator[bytes, None]:
        streamed = self._translation.request.stream
        async for step in steps:
            if streamed and not self._sent_events:
                yield self._opening()
            if isinstance(step, Step):
                if (events := self._advance(step)) and streamed:
                    yield self._numbered(events)
                continue
            response = await self._conclude(step)
            end = (f"response.{self._status}", {"response": orjson.Fragment(response)})
            yield self._numbered([end]) if streamed else response

    def failure(self, error: RequestError) -> bytes:
        """The end of a stream. The SDK raises at the first event, and Codex reads the second."""
        details = error_body(error)["error"]
        fields = {key: details[key] for key in ("code", "message", "param")}
        opening = b"" if self._sent_events else self._opening()
        self._status = "failed"
        code = error.code if error.code == ContextOverflow.CODE else "server_error"
        response = self._snapshot(error={"code": code, "message": str(error)})
        return opening + self._numbered(
            [
                ("error", {**fields, "error": details}),
                ("response.failed", {"response": orjson.Fragment(response)}),
            ]
        )

    def keep_alive(self) -> bytes:
        if not self._sent_events:
            return self._opening()
        if self._status != "in_progress":
            return b""
        progress = {"response": orjson.Fragment(self._snapshot())}
        return self._numbered([("response.in_progress", progress)])

    def _opening(self) -> bytes:
        start = {"response": orjson.Fragment(self._snapshot())}
        return self._numbered([("response.created", start), ("response.in_progress", start)])

    def _advance(self, step: Step) -> list[Event]:
        events: list[Event] = []
        self._held_logprobs += step.logprobs
        for change, block, text in self._blocks.advance(step):
            if change == "grew":
                events.append(self._item.growth(text, self._take_logprobs()))
            elif change == "opened":
                called = self._translation.toolbox.entries.get(block.tool)
                self._item = OutputItem(block, self._id, called)
                events += self._item.opening()
            else:
                events += self._item.closing()
                if not block.is_broken_call:
                    self._output.append(self._item.final())
        if step.finish:
            self._status = "incomplete" if step.finish == "length" else "completed"
        return events

    def _take_logprobs(self) -> list[Json]:
        held, self._held_logprobs = self._held_logprobs, []
        return token_logprobs(held) if held else []

    async def _conclude(self, usage: Usage) -> bytes:
        """The response is stored before it is sent, so a client can continue it at once."""
        if self._status == "completed":
            ending: Json = {"completed_at": int(time.time())}
        else:
            ending = {"incomplete_details": {"reason": "max_output_tokens"}}
        response = self._snapshot(usage=_usage(usage), **ending)
        await self._history.keep(self._id, self._output, response)
        return response

    def _snapshot(self, **fields: object) -> bytes:
        absent = {"error": None, "incomplete_details": None, "usage": None}
        state = {"status": self._status, "output": self._output}
        return orjson.dumps({**self._head, **state, **absent, **fields})

    def _numbered(self, events: list[Event]) -> bytes:
        pieces = b""
        for kind, fields in events:
            pieces += named_event({"type": kind, "sequence_number": self._sent_events, **fields})
            self._sent_events += 1
        return pieces


def _echo(body: ResponsesBody) -> Json:
    fields = {name: getattr(body, name) for name in _ECHOED}
    fields["tools"] = [tool for tool in body.tools if type(tool) is not OtherType]
    # Written once for all the snapshots, and by a writer that takes integers of any size.
    return {
        name: orjson.Fragment(to_json(value, inf_nan_mode="null")) for name, value in fields.items()
    }


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": usage.completion_tokens,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        "total_tokens": usage.prompt_tokens + usage.completion_tokens,
    }
