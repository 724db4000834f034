"""A request's messages in the shape that chat templates expect."""

from collections.abc import Sequence
from itertools import groupby

import pydantic_core

from gateway.errors import RequestError
from gateway.prompt.template import Json
from gateway.request import CUSTOM_KEY, Message, PastCall


def template_messages(messages: Sequence[Message], id_template: str = "") -> list[Json]:
    """With an `id_template`, calls get ids of the form that the model knows."""
    shaped: list[Json] = []
    calls: list[Json] = []
    # A later call replaces an earlier one here, since some clients reuse ids in every turn.
    position_by_id: dict[str | None, int] = {}
    for are_results, run in groupby(enumerate(messages), lambda item: item[1].role == "tool"):
        if are_results:
            results = [(_answered(position_by_id, *item), item[1]) for item in run]
            # Most templates show no ids, so only their order pairs results with calls.
            results.sort(key=lambda result: result[0])
            shaped += [_result(calls[position], message) for position, message in results]
            continue
        for _, message in run:
            for call in message.calls:
                id = id_template.format(name=call.name, index=len(calls)) or call.id
                position_by_id[call.id] = len(calls)
                calls.append(_call(call, id))
            shaped.append(_turn(message, calls[len(calls) - len(message.calls) :]))
    return shaped


def _answered(position_by_id: dict[str | None, int], index: int, result: Message) -> int:
    if result.call_id not in position_by_id:
        raise RequestError(
            f"The result in messages[{index}] is for {result.call_id!r}, which matches no earlier "
            "tool call.",
            param=f"messages[{index}].tool_call_id",
        )
    return position_by_id[result.call_id]


def _result(call: Json, message: Message) -> Json:
    # Templates have no field for failure, so the text has to say it.
    content = f"Error: {message.content}" if message.is_error else message.content
    name = call["function"]["name"]
    return {"role": "tool", "tool_call_id": call["id"], "name": name, "content": content}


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
