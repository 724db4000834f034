"""HTTP for any API: a bounded JSON body in, and a reply that stops when its client leaves."""

import asyncio
import codecs
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import TypeVar

import pydantic
import pydantic_core
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from gateway.errors import RequestError
from gateway.metrics import Status

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 32 * 2**20

Body = TypeVar("Body", bound=pydantic.BaseModel)


@dataclass(frozen=True)
class Reply:
    # Server-sent events if `streamed`, or else one JSON document.
    pieces: AsyncGenerator[bytes, None]
    streamed: bool
    headers: tuple[tuple[bytes, bytes], ...] = ()


@dataclass(frozen=True)
class ErrorShape:
    response: Callable[[RequestError], Response]
    event: Callable[[RequestError], bytes]


def presented_key(headers: Mapping[str, str]) -> str:
    """The API key, from Anthropic's header or OpenAI's."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return headers.get("x-api-key") or (token.strip() if scheme.lower() == "bearer" else "")


async def read_body(request: Request, model: type[Body]) -> Body:
    # Browsers send other types across origins unasked, so any page could drive a local server.
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise RequestError("Send the header Content-Type: application/json.", status=415)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise RequestError(f"The body is larger than {MAX_BODY_BYTES >> 20} MiB.", status=413)
    try:
        data = pydantic_core.from_json(body.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise RequestError(f"The body is not valid JSON in UTF-8: {error}.") from error
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        field = "".join(parts).removeprefix(".")
        problem = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        raise RequestError(f"{field or 'The body'}: {problem}.", param=field or None) from error


class Exchange(Response):
    """Runs one request to its end, and reports how it ended.

    The status line waits for the first piece, so that an early error has a real status.
    """

    def __init__(
        self,
        begin: Callable[[Request], Awaitable[Reply]],
        errors: ErrorShape,
        report: Callable[[Status], None],
    ) -> None:
        super().__init__()
        self._begin = begin
        self._errors = errors
        self._report = report
        self._headers_sent = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            reply = await self._begin(Request(scope, receive))
            await _unless_disconnected(self._send_reply(reply, send), receive)
        except ClientDisconnect:
            self._report("disconnected")
        except Exception as error:
            if not isinstance(error, RequestError):
                logger.exception("A request failed")
                error = RequestError("Internal error; see the server's log.", status=500)
            self._report("client_error" if error.status < 500 else "server_error")
            if self._headers_sent:
                await send({"type": "http.response.body", "body": self._errors.event(error)})
            else:
                await self._errors.response(error)(scope, receive, send)
        else:
            self._report("ok")
            await send({"type": "http.response.body", "body": b""})

    async def _send_reply(self, reply: Reply, send: Send) -> None:
        async with aclosing(reply.pieces) as pieces:
            async for piece in pieces:
                if not self._headers_sent:
                    headers = _EVENT_HEADERS if reply.streamed else _json_headers(piece)
                    headers = [*headers, *reply.headers]
                    await send({"type": "http.response.start", "status": 200, "headers": headers})
                    self._headers_sent = True
                await send({"type": "http.response.body", "body": piece, "more_body": True})


_EVENT_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
]


def _json_headers(body: bytes) -> list[tuple[bytes, bytes]]:
    return [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]


async def _unless_disconnected(work: Coroutine[None, None, None], receive: Receive) -> None:
    # Plain tasks, not Starlette's cancel scopes: those would also cancel the engine's own abort.
    working = asyncio.create_task(work)
    # With the body read, the only message still to come is the disconnect.
    leaving = asyncio.ensure_future(receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        working.cancel()
        await asyncio.wait([working])
    if working.cancelled():
        raise ClientDisconnect
    working.result()
