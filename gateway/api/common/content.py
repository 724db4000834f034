"""A message's parts as text. What an API takes in a history is never refused for its type."""

import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from gateway.errors import RequestError
from gateway.prompt import wording
from gateway.prompt.attachments import ATTACHMENTS
from gateway.request import Message, PastCall, Role, StandIn
from parsers.json_spelling import Json, to_json

_TEXT_TYPES = ("text", "input_text", "output_text", "reasoning_text", "summary_text")
_TEXT_KEYS = {**dict.fromkeys(_TEXT_TYPES, "text"), "refusal": "refusal"}
_THOUGHT_TYPES = ("thinking", "reasoning", "redacted_thinking")
# They mean nothing to a model.
_BOOKKEEPING = re.compile(r"type|status|signature|cache_control|(.*_)?id|encrypted_.*")
_BINARY = re.compile(r"data:[^,]{0,99};base64,|[A-Za-z0-9+/]{500}")
_TEXT_FILE = re.compile(r"data:(?:text/|application/(?:json|xml|yaml))[^,]{0,99};base64,")


@dataclass(slots=True)
class Parts:
    """What one message has gathered so far."""

    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[PastCall] = field(default_factory=list)
    stand_ins: list[StandIn] = field(default_factory=list)

    def add(self, content: object, field: str) -> "Parts":
        if isinstance(content, str):
            self.texts.append(content)
        elif isinstance(content, list):
            for index, part in enumerate(content):
                self.add_part(part, f"{field}[{index}]")
        elif content is not None:
            raise RequestError(f"{field} must be a string or a list of parts.", param=field)
        return self

    def add_part(self, part: object, field: str) -> None:
        if isinstance(part, str):
            return self.texts.append(part)
        if not isinstance(part, dict) or not isinstance(type := _type_of(part), str):
            raise RequestError(f"{field} must be a string or an object with a type.", param=field)
        if (key := _TEXT_KEYS.get(type, "")) and key in part:
            if not isinstance(text := part.get(key) or "", str):
                raise RequestError(f"{field}.{key} must be a string.", param=f"{field}.{key}")
            self.texts.append(text)
        elif type in _THOUGHT_TYPES:
            self.thoughts.append(text_of(part.get(type) or part.get("text"), f"{field}.{type}"))
        elif (content := _content_of(part)) is not None:
            about = (part.get(key) for key in ("title", "filename", "source", "context"))
            self.texts += [line for line in about if line and isinstance(line, str)]
            self.add(content, field)
        else:
            self.stand_ins.append(StandIn(type, field, _image_url(part)))
            self.texts.append(_stand_in(type, part))
        return None

    def to_message(self, role: Role) -> Message:
        if role != "assistant":
            text = "\n".join(self.thoughts + self.texts)
            return Message(role, text, stand_ins=tuple(self.stand_ins))
        text, reasoning = ("\n".join(filter(None, run)) for run in (self.texts, self.thoughts))
        calls, stand_ins = tuple(self.calls), tuple(self.stand_ins)
        return Message(role, text, calls=calls, reasoning=reasoning, stand_ins=stand_ins)


def message_of(role: Role, content: object, field: str) -> Message:
    if isinstance(content, str):
        return Message(role, content)
    return Parts().add(content, field).to_message(role)


def text_of(content: object, field: str) -> str:
    return message_of("user", content, field).content


def altered_in(messages: Sequence[Message]) -> Iterator[str]:
    """The names under which the client is told what the model does not get as it was sent."""
    call_ids: set[str | None] = set()
    for message in messages:
        for part in message.stand_ins:
            yield part.type
        for call in message.calls:
            call_ids.add(call.id)
        if message.role == "tool" and message.call_id not in call_ids:
            yield "result_without_call"


def _type_of(part: Json) -> object:
    """vLLM also takes a part whose only key says what it is."""
    return part.get("type") or next((k for k in part if k in ATTACHMENTS or k == "text"), None)


def _content_of(part: Json) -> Any:
    """Of a part that only wraps text."""
    match part:
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return text
        case {"type": "document", "source": {"type": "content", "content": content}}:
            return content
        case {"type": "search_result", "content": content}:
            return content
        case {"file_data": str(url)} | {"file": {"file_data": str(url)}}:
            if head := _TEXT_FILE.match(url):
                with suppress(ValueError):
                    return b64decode(url[head.end() :]).decode(errors="replace")
    return None


def _image_url(part: Json) -> str:
    match part:
        case {"image_url": {"url": str(url)}} | {"image_url": str(url)}:
            return url
        case {"type": "image", "source": {"url": str(url)}}:
            return url
        case {"type": "image", "source": {"data": str(data)}}:
            return f"data:;base64,{data}"
    return ""


def _stand_in(type: str, part: Json) -> str:
    match part:
        case {"type": "tool_reference", "tool_name": str(name)}:
            return wording.tool_found(name)
        case {"type": "compaction", "content": str(summary)}:
            return summary
    if type in ATTACHMENTS:
        return wording.left_out(ATTACHMENTS[type])
    readable = _readable(part)
    return f"[{type}] {to_json(readable)}" if readable else wording.left_out(type)


def _readable(value: Any) -> Any:
    if isinstance(value, dict):
        pairs = ((k, _readable(v)) for k, v in value.items() if not _BOOKKEEPING.fullmatch(k))
        return {key: item for key, item in pairs if item not in (None, "", [], {})}
    if isinstance(value, list):
        return list(map(_readable, value))
    return wording.left_out("file") if isinstance(value, str) and _BINARY.match(value) else value
