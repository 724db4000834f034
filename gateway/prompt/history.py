"""A request's messages in the shape that chat templates expect."""

import json
from collections.abc import Sequence
from itertools import groupby

from gateway.errors import RequestError
from gateway.prompt.template import Json
from gateway.request import Message, PastCall


def template_messages(messages: Sequence[Message]) -> list[Json]:
    shaped: list[Json] = []
    calls: list[PastCall] = []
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
            shaped.append(_turn(message))
            for call in message.calls:
                position_by_id[call.id] = len(calls)
                calls.append(call)
    return shaped


def _answered(position_by_id: dict[str | None, int], index: int, result: Message) -> int:
    if result.call_id not in position_by_id:
        raise RequestError(
            f"The result in messages[{index}] is for {result.call_id!r}, which matches no earlier "
            "tool call.",
            param=f"messages[{index}].tool_call_id",
        )
    return position_by_id[result.call_id]


def _result(call: PastCall, message: Message) -> Json:
    # Templates have no field for failure, so the text has to say it.
    content = f"Error: {message.content}" if message.is_error else message.content
    return {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": content}


def _turn(message: Message) -> Json:
    turn: Json = {"role": message.role, "content": message.content}
    if message.name:
        turn["name"] = message.name
    if message.calls:
        turn["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": _arguments(call.arguments)},
            }
            for call in message.calls
        ]
    return turn


def _arguments(text: str) -> Json:
    """Templates need an object, and one cut call must not lock a conversation for good."""
    try:
        value = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {"invalid_arguments": text}
