"""A saved body of any of the three APIs as a `Request`."""

import json
from contextlib import suppress

from gateway.api.chat import request as chat
from gateway.api.chat.body import ChatBody
from gateway.api.common.read_body import parse_body
from gateway.api.messages import request as messages
from gateway.api.messages.body import MessagesBody
from gateway.api.responses.body import ItemReference, ResponsesBody
from gateway.api.responses.request import translate
from gateway.errors import StartupError
from gateway.request import Api, Request

_ANTHROPIC_FIELDS = {"system", "stop_sequences", "output_config", "output_format"}
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "image", "document")


def read_request(data: bytes, api: Api | None) -> Request:
    api = api or _api_of(data)
    if api == "chat_completions":
        completion = parse_body(data, ChatBody)
        return chat.to_request(completion, completion.model or "")
    if api == "messages":
        message = parse_body(data, MessagesBody)
        return messages.to_request(message, message.model or "")
    response = parse_body(data, ResponsesBody)
    if response.previous_response_id or any(type(i) is ItemReference for i in response.input):
        raise StartupError("The body refers to stored responses. Put their items into its input.")
    return translate(response, [], response.model or "").request


def _api_of(data: bytes) -> Api:
    """A body that shows no API's own marks, or is faulty, is read as a chat completion's."""
    with suppress(AttributeError, RecursionError, TypeError, ValueError):
        body = json.loads(data)
        if "messages" not in body and body.keys() & {"input", "previous_response_id"}:
            return "responses"
        contents = [message.get("content") for message in body.get("messages") or ()]
        blocks = [b for c in contents if isinstance(c, list) for b in c if isinstance(b, dict)]
        if (
            body.keys() & _ANTHROPIC_FIELDS
            or any("function" not in t and "custom" not in t for t in body.get("tools") or ())
            or any(block.get("type") in _ANTHROPIC_BLOCKS for block in blocks)
        ):
            return "messages"
    return "chat_completions"
