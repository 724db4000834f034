"""A request's messages in the shape that chat templates expect."""

from collections import deque
from collections.abc import Sequence

import pydantic_core

from gateway.errors import RequestError
from gateway.prompt.template import Json
from gateway.request import CUSTOM_KEY, Message, PastCall

_NO_RESULT = "No result was given."


def template_messages(messages: Sequence[Message], id_template: str = "") -> list[Json]:
    """With an `id_template`, calls get ids of the form that the model knows.

    Most templates show no ids, so only their order pairs results with calls. Each call is
    therefore followed by exactly one result, wherever the client put it.
    """
    shaped: list[Json] = []
    count = 0
    answers: list[tuple[Json, list[str]]] = []
    # A later turn's calls replace an earlier one's here, since some clients reuse ids.
    waiting: dict[str | None, deque[list[str]]] = {}
    for index, message in enumerate(messages):
        if message.role == "tool":
            # Templates have no field for failure, so the text has to say it.
            text = f"Error: {message.content}" if message.is_error else message.content
            _texts_for(waiting, index, message).append(text)
            continue
        calls = [
            _call(call, id_template.format(name=call.name, index=number) or call.id)
            for number, call in enumerate(message.calls, count)
        ]
        count += len(calls)
        shaped.append(_turn(message, calls))
        waiting |= {call.id: deque() for call in message.calls}
        for call, made in zip(message.calls, calls, strict=True):
            texts: list[str] = []
            shaped.append({"role": "tool", "tool_call_id": made["id"], "name": call.name})
            answers.append((shaped[-1], texts))
            waiting[call.id].append(texts)
    for result, texts in answers:
        result["content"] = "\n\n".join(texts) if texts else _NO_RESULT
    return shaped


def _texts_for(
    waiting: dict[str | None, deque[list[str]]], index: int, result: Message
) -> list[str]:
    """Calls of one turn that share an id are answered in order."""
    if not (calls := waiting.get(result.call_id)):
        raise RequestError(
            f"The result in messages[{index}] is for {result.call_id!r}, which matches no earlier "
            "tool call.",
            param=f"messages[{index}].tool_call_id",
        )
    return calls.popleft() if len(calls) > 1 else calls[0]


def _turn(message: Message, calls: list[Json]) -> Json:
    turn: Json = {"role": message.role, "content": message.content}
    if message.name:
        turn["name"] = message.name
    if message.reasoning:
        turn["reasoning"] = message.reasoning
    if calls:
        turn["tool_calls"] = calls
    return turn


def _call(call: PastCall, id: str) -> Json:
    arguments = {CUSTOM_KEY: call.arguments} if call.custom else _arguments(call.arguments)
    return {"id": id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _arguments(text: str) -> Json:
    """Templates need an object, and one cut call must not lock a conversation for good."""
    try:
        value = pydantic_core.from_json(text.strip() or "{}")
    except ValueError:
        value = None
    return value if isinstance(value, dict) else {"invalid_arguments": text}
