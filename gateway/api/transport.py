"""HTTP for any API: a bounded JSON body in, and a reply that stops when its client leaves."""

import asyncio
import codecs
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import TypeVar

import pydantic
import pydantic_core
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from gateway.api.wire import Steps
from gateway.errors import RequestError
from gateway.http.capacity import Share
from gateway.metrics import Status
from gateway.steps import Step, Usage

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 32 * 2**20
# A value can take three bytes in the body and a hundred once it is parsed.
MAX_BODY_VALUES = 250_000
# Reading a larger one would hold up other clients' streams for milliseconds.
_LARGE_BODY_BYTES = 2**19

_REFUSAL_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    429: {"retry-after": "1"},
    503: {"retry-after": "1"},
}

Body = TypeVar("Body", bound=pydantic.BaseModel)


@dataclass(frozen=True)
class Reply:
    steps: AsyncGenerator[Step | Usage, None]
    # Into server-sent events if `streamed`, or else into one JSON document.
    write: Callable[[Steps], AsyncGenerator[bytes, None]]
    streamed: bool
    headers: tuple[tuple[bytes, bytes], ...] = ()
    # Each counts as a request in flight.
    choices: int = 1


@dataclass(frozen=True)
class ErrorShape:
    response: Callable[[RequestError], Response]
    event: Callable[[RequestError], bytes]

    def refusal(self, error: RequestError) -> Response:
        """The response, with the headers that its status calls for."""
        response = self.response(error)
        response.headers.update(_REFUSAL_HEADERS.get(error.status, {}))
        return response


def presented_key(headers: Mapping[str, str]) -> str:
    """The API key, from Anthropic's header or OpenAI's."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return headers.get("x-api-key") or (token.strip() if scheme.lower() == "bearer" else "")


async def read_body(request: Request, model: type[Body]) -> Body:
    # Browsers send other types across origins unasked, so any page could drive a local server.
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise RequestError("Send the header Content-Type: application/json.", status=415)
    body = await _receive_body(request)
    if len(body) > _LARGE_BODY_BYTES:
        return await asyncio.to_thread(parse_body, body, model)
    return parse_body(body, model)


def parse_body(body: bytes, model: type[Body]) -> Body:
    if has_too_many_values(body):
        raise RequestError(f"The body holds more than {MAX_BODY_VALUES:,} JSON values.", status=413)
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
        is_no_object = first["type"] in ("model_type", "dict_type")
        problem = "Input should be an object" if is_no_object else first["msg"]
        raise RequestError(f"{field or 'The body'}: {problem}.", param=field or None) from error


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


def has_too_many_values(body: bytes) -> bool:
    """Judged without parsing: outside strings, a comma or an opening bracket leads each value."""
    if len(body) <= MAX_BODY_VALUES or _leading_marks(body) <= MAX_BODY_VALUES:
        return False
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    # At most, each value is a string under a key.
    if unescaped.count(b'"') > 4 * MAX_BODY_VALUES:
        return True
    return _leading_marks(b"".join(unescaped.split(b'"')[::2])) > MAX_BODY_VALUES


def _leading_marks(text: bytes) -> int:
    return sum(map(text.count, (b",", b"[", b"{")))


class Exchange(Response):
    """Runs one request to its end, and reports how it ended.

    The status line waits for the first piece, so that an early error has a real status. Only a
    stream's first keep-alive, after two intervals, sends it sooner.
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
        # Whether no piece has come since the last look.
        self._silent = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        share: Share = request.state.share
        try:
            reply = await self._begin(request)
            share.take(requests=reply.choices - 1)
            await self._attend(reply, share.capacity.limits.keep_alive_seconds, receive, send)
        except ClientDisconnect:
            self._report("disconnected")
        # The server cancels what is still running when its time to shut down is up.
        except (Exception, asyncio.CancelledError) as failure:
            error = _for_the_client(failure)
            self._report("client_error" if error.status < 500 else "server_error")
            if self._headers_sent:
                logger.warning("The stream ended with an error of status %d", error.status)
                await send({"type": "http.response.body", "body": self._errors.event(error)})
            else:
                await self._errors.refusal(error)(scope, receive, send)
        else:
            self._report("ok")
            await send({"type": "http.response.body", "body": b""})

    async def _attend(self, reply: Reply, interval: float, receive: Receive, send: Send) -> None:
        """Send the reply, with keep-alives in a stream's silences, unless the client leaves."""
        # Plain tasks, not Starlette's cancel scopes: those would also cancel the engine's abort.
        working = asyncio.create_task(self._send_reply(reply, send))
        # With the body read, the only message still to come is the disconnect.
        leaving = asyncio.ensure_future(receive())
        timeout = interval if reply.streamed and interval else None
        try:
            while True:
                await asyncio.wait(
                    [working, leaving], timeout=timeout, return_when=asyncio.FIRST_COMPLETED
                )
                if working.done() or leaving.done():
                    break
                if self._silent:
                    await self._send_piece(reply, _KEEP_ALIVE, send)
                self._silent = True
        finally:
            leaving.cancel()
            working.cancel()
            await asyncio.wait([working])
        if working.cancelled():
            raise ClientDisconnect
        working.result()

    async def _send_reply(self, reply: Reply, send: Send) -> None:
        # Closing the steps frees the engine.
        async with aclosing(reply.steps), aclosing(reply.write(reply.steps)) as pieces:
            async for piece in pieces:
                self._silent = False
                await self._send_piece(reply, piece, send)

    # Not a coroutine, which would cost a frame for every token.
    def _send_piece(self, reply: Reply, piece: bytes, send: Send) -> Awaitable[None]:
        if self._headers_sent:
            return send({"type": "http.response.body", "body": piece, "more_body": True})
        return self._send_first_piece(reply, piece, send)

    async def _send_first_piece(self, reply: Reply, piece: bytes, send: Send) -> None:
        self._headers_sent = True
        headers = [*(_EVENT_HEADERS if reply.streamed else _json_headers(piece)), *reply.headers]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._send_piece(reply, piece, send)


_KEEP_ALIVE = b": keep-alive\n\n"
_EVENT_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    # Or nginx would hold the events back.
    (b"x-accel-buffering", b"no"),
]


def _json_headers(body: bytes) -> list[tuple[bytes, bytes]]:
    return [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]


def _for_the_client(failure: BaseException) -> RequestError:
    if isinstance(failure, RequestError):
        return failure
    if isinstance(failure, asyncio.CancelledError):
        return RequestError("The server is shutting down.", status=503)
    logger.error("A request failed", exc_info=failure)
    return RequestError("Internal error; see the server's log.", status=500)
