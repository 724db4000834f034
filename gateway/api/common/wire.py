"""Small pieces of any reply."""

import secrets
from collections.abc import AsyncIterator

import orjson

from gateway.output import Step, Usage
from parsers.json_spelling import Json

Steps = AsyncIterator[Step | Usage]


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


def server_event(data: Json) -> bytes:
    return b"data: %b\n\n" % orjson.dumps(data)


def named_event(data: Json) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (data["type"].encode(), orjson.dumps(data))
