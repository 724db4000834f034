"""Blocks as output items, and the events that build each."""

from dataclasses import dataclass

from gateway.api.common.blocks import Block
from gateway.api.common.wire import new_id
from gateway.api.responses.ids import item_id
from gateway.api.responses.toolbox import Entry
from parsers.json_spelling import Json

Event = tuple[str, Json]


@dataclass(frozen=True)
class _Spelling:
    type: str
    id_prefix: str
    # The stem of its `delta` and `done` events.
    events: str
    text_key: str


_MESSAGE = _Spelling("message", "msg", "output_text", "text")
_REASONING = _Spelling("reasoning", "rs", "reasoning_text", "text")
_FUNCTION = _Spelling("function_call", "fc", "function_call_arguments", "arguments")
_CUSTOM = _Spelling("custom_tool_call", "ctc", "custom_tool_call_input", "input")


class OutputItem:
    def __init__(self, block: Block, response_id: str, called: Entry | None) -> None:
        self._block = block
        self._logprobs: list[Json] = []
        if called:
            self._spelling = _CUSTOM if called.tool.custom else _FUNCTION
        else:
            self._spelling = _MESSAGE if block.kind == "text" else _REASONING
        id = item_id(self._spelling.id_prefix, response_id, block.index)
        self._head: Json = {"id": id, "type": self._spelling.type}
        self._place: Json = {"item_id": id, "output_index": block.index}
        self._delta = f"response.{self._spelling.events}.delta"
        if called:
            self._head |= {"call_id": new_id("call_"), "name": called.name}
            if called.namespace:
                self._head["namespace"] = called.namespace
        else:
            more: Json = {"role": "assistant"} if block.kind == "text" else {"summary": []}
            self._head |= more
            self._place["content_index"] = 0

    def opening(self) -> list[Event]:
        item = {**self._head, "status": "in_progress"}
        if self._block.kind == "call":
            return [self._item_event("added", {**item, self._spelling.text_key: ""})]
        return [
            self._item_event("added", {**item, "content": []}),
            ("response.content_part.added", {**self._place, "part": self._part("", [])}),
        ]

    def growth(self, text: str, logprobs: list[Json]) -> Event:
        if self._spelling is not _MESSAGE:
            return self._delta, {**self._place, "delta": text}
        self._logprobs += logprobs
        return self._delta, {**self._place, "delta": text, "logprobs": logprobs}

    def closing(self) -> list[Event]:
        item = self.final()
        if self._block.is_broken_call:
            # Codex runs every call that is done. But the SDK insists that all are, unless the
            # response is cut.
            return [] if self._block.state == "cut" else [self._item_event("done", item)]
        done = {**self._place, self._spelling.text_key: self._block.text}
        if self._spelling is _MESSAGE:
            done["logprobs"] = self._logprobs
        events = [(f"response.{self._spelling.events}.done", done)]
        for part in item.get("content", ()):
            events.append(("response.content_part.done", {**self._place, "part": part}))
        return [*events, self._item_event("done", item)]

    def final(self) -> Json:
        block = self._block
        item = {**self._head, "status": "completed" if block.state == "whole" else "incomplete"}
        if block.kind != "call":
            return {**item, "content": [self._part(block.text, self._logprobs)]}
        # Open JSON cannot be taken for whole, but raw input can.
        withheld = block.is_broken_call and self._spelling is _CUSTOM
        return {**item, self._spelling.text_key: "" if withheld else block.text}

    def _part(self, text: str, logprobs: list[Json]) -> Json:
        part: Json = {"type": self._spelling.events, "text": text}
        if self._spelling is _MESSAGE:
            part |= {"annotations": [], "logprobs": logprobs}
        return part

    def _item_event(self, stage: str, item: Json) -> Event:
        return f"response.output_item.{stage}", {"output_index": self._block.index, "item": item}
