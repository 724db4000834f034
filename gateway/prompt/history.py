"""A request's messages in the shape that chat templates expect."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import pydantic_core

from gateway.errors import RequestError
from gateway.prompt.client_json import MAX_VALUES, has_too_many_values, with_whole_characters
from gateway.prompt.wording import NO_RESULT, write_stray_result
from gateway.request import Message, PastCall
from parsers.json_spelling import Json
from parsers.shapes import CUSTOM_KEY


def template_messages(messages: Sequence[Message], id_template: str = "") -> list[Json]:
    """With an `id_template`, calls get ids of the form that the model knows.

    Most templates show no ids, so only their order pairs results with calls. Each call is
    therefore followed by exactly one result, wherever the client put it. A result whose call was
    trimmed away becomes the user's text.
    """
    _refuse_vast_arguments(messages)
    shaped: list[Json] = []
    results: list[Json] = []
    # A later turn's calls replace an earlier one's here, since some clients reuse ids.
    waiting: dict[str | None, deque[Json]] = {}
    for message in messages:
        if message.role == "tool":
            # Templates have no field for failure, so the text has to say it.
            text = f"Error: {message.content}" if message.is_error else message.content
            if open_results := waiting.get(message.call_id):
                # Calls of one turn that share an id are answered in order.
                result = open_results.popleft() if len(open_results) > 1 else open_results[0]
                result["content"].append(text)
            else:
                shaped.append({"role": "user", "content": write_stray_result(text)})
            continue
        turn: Json = {"role": message.role, "content": message.content}
        shaped.append(turn)
        if message.name:
            turn["name"] = message.name
        if message.reasoning:
            turn["reasoning"] = message.reasoning
        if not message.calls:
            continue
        turn["tool_calls"] = []
        for call in message.calls:
            waiting[call.id] = deque()
        for call in message.calls:
            id = id_template.format(name=call.name, index=len(results)) if id_template else call.id
            result = {"role": "tool", "tool_call_id": id, "name": call.name, "content": []}
            turn["tool_calls"].append(_call(call, id))
            shaped.append(result)
            results.append(result)
            waiting[call.id].append(result)
    for result in results:
        result["content"] = "\n\n".join(result["content"] or [NO_RESULT])
    return shaped


def _refuse_vast_arguments(messages: Sequence[Message]) -> None:
    """They are strings in the body, whose own limit on values therefore misses them."""
    texts = [call.arguments for message in messages for call in message.calls if not call.custom]
    if sum(map(len, texts)) > MAX_VALUES and has_too_many_values(list(map(str.encode, texts))):
        message = f"The arguments of earlier calls hold more than {MAX_VALUES:,} JSON values."
        raise RequestError(message, param="messages", status=413)


def _call(call: PastCall, id: str) -> Json:
    arguments = {CUSTOM_KEY: call.arguments} if call.custom else _arguments(call.arguments)
    return {"id": id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _arguments(text: str) -> Json:
    """Templates need an object, and one cut call must not lock a conversation for good."""
    try:
        value = pydantic_core.from_json(text.strip() or "{}")
    except ValueError:
        value = None
        with suppress(ValueError):
            value = pydantic_core.from_json(with_whole_characters(text.encode()))
    return value if isinstance(value, dict) else {"invalid_arguments": text}
