"""Recorded conversations as cases: each turn of the assistant, after the recorded history."""

import json
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path

from gateway.bench.cases import Case, lines_of
from gateway.errors import StartupError
from parsers.json_spelling import Json


def read_conversations(path: Path) -> list[list[Case]]:
    """One conversation a line, as the `messages` and `tools` of a Chat Completions body."""
    conversations = []
    for number, line in lines_of(path):
        try:
            conversations.append(list(_turns(f"{path.stem}:{number}", json.loads(line))))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise StartupError(
                f'{path}, line {number}: expected one JSON object with "messages", and perhaps '
                f'function "tools", as in a Chat Completions body: {error!r}'
            ) from error
    if not any(conversations):
        raise StartupError(f"{path} has no turn to replay.")
    return conversations


def in_order(conversations: list[list[Case]], clients: int) -> list[Case]:
    """As so many clients would ask, each with one conversation at a time."""
    lanes = (chain(*conversations[client::clients]) for client in range(clients))
    return [case for cases in zip_longest(*lanes) for case in cases if case]


def _turns(name: str, body: Json) -> Iterator[Case]:
    messages = body["messages"]
    functions = {tool["function"]["name"]: tool["function"] for tool in body.get("tools") or ()}
    for at, message in enumerate(messages):
        if message["role"] == "assistant" and at:
            yield Case(f"{name}:{at}", "conversations", messages[:at], functions, None, message)
    # A logged request has no answer to its last message.
    if messages[-1]["role"] != "assistant":
        yield Case(f"{name}:{len(messages)}", "conversations", messages, functions, None)
