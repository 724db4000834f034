"""Reading a bounded JSON body. FastAPI does not read it, and so has to be told what it holds."""

import asyncio
import codecs
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from contextvars import copy_context
from functools import partial
from typing import TypeVar

import pydantic
import pydantic_core
from pydantic.json_schema import models_json_schema
from starlette.requests import Request

from gateway.api.common.capacity import Share
from gateway.api.common.fields import GenerationBody
from gateway.errors import RequestError
from gateway.prompt.client_json import MAX_VALUES, has_too_many_values, with_whole_characters
from parsers.json_spelling import Json

MAX_BODY_BYTES = 32 * 2**20
# Work on a larger one would hold up other clients' streams for milliseconds.
_LARGE_BYTES = 2**19
# Parsing holds the interpreter, so these take turns: several at once would starve the event loop.
_HUGE_BYTES = 2**21
_HUGE_LANE = ThreadPoolExecutor(1, "huge-bodies")
_REFERENCE = "#/components/schemas/{model}"


Body = TypeVar("Body", bound=GenerationBody)
T = TypeVar("T")


async def read_body(request: Request, parse: Callable[[bytes], T]) -> T:
    # Browsers send other types across origins unasked, so any page could drive a local server.
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise RequestError("Send the header Content-Type: application/json.", status=415)
    body = await _receive_body(request)
    return await by_size(len(body), partial(parse, body))


async def by_size(size: int, work: Callable[[], T]) -> T:
    """Do work whose cost follows a size in bytes, off the event loop if that is large."""
    if size <= _LARGE_BYTES:
        return work()
    lane = _HUGE_LANE if size > _HUGE_BYTES else None
    return await asyncio.get_running_loop().run_in_executor(lane, copy_context().run, work)


def parse_body(body: bytes, model: type[Body]) -> Body:
    if has_too_many_values([body]):
        raise RequestError(f"The body holds more than {MAX_VALUES:,} JSON values.", status=413)
    data, had_half_character = _decoded(body.removeprefix(codecs.BOM_UTF8))
    try:
        fields = model.model_validate(data)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        field = "".join(parts).removeprefix(".")
        is_no_object = first["type"] in ("model_type", "dict_type")
        problem = "Input should be an object" if is_no_object else first["msg"]
        message = f"{field or 'The body'}: {problem}."
        raise RequestError(message, param=field or None, code="invalid_value") from error
    fields.had_half_character = had_half_character
    return fields


def _decoded(body: bytes) -> tuple[object, bool]:
    """The value, and whether half characters had to be replaced for that."""
    with suppress(ValueError):
        return pydantic_core.from_json(body, allow_inf_nan=False), False
    try:
        return pydantic_core.from_json(with_whole_characters(body), allow_inf_nan=False), True
    except ValueError as error:
        message = f"The body is not valid JSON in UTF-8: {error}."
        raise RequestError(message, code="invalid_json") from error


async def _receive_body(request: Request) -> bytes:
    share: Share = request.state.share
    declared = int(request.headers.get("content-length", 0))
    chunks: list[bytes] = []
    async with aclosing(request.stream()) as stream:
        while max(declared, share.body_bytes) <= MAX_BODY_BYTES:
            if (chunk := await anext(stream, None)) is None:
                return b"".join(chunks)
            share.take(body_bytes=len(chunk))
            chunks.append(chunk)
    raise RequestError(f"The body is larger than {MAX_BODY_BYTES >> 20} MiB.", status=413)


def takes(body: type[pydantic.BaseModel]) -> Json:
    schema = {"$ref": _REFERENCE.format(model=body.__name__)}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def schemas_of(*bodies: type[pydantic.BaseModel]) -> Json:
    _, schema = models_json_schema([(b, "validation") for b in bodies], ref_template=_REFERENCE)
    return dict(schema["$defs"])
