"""Sending a reply that stops when its client leaves, for any API."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from gateway.api.common.capacity import Share
from gateway.api.common.errors import ErrorShape
from gateway.api.common.wire import Steps
from gateway.errors import RequestError
from gateway.logs import failure as logged_failure
from gateway.metrics import Status
from gateway.output import Step, Usage

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    steps: AsyncGenerator[Step | Usage, None]
    # Into server-sent events if `streamed`, or else into one JSON document.
    write: Callable[[Steps], AsyncGenerator[bytes, None]]
    streamed: bool
    headers: tuple[tuple[bytes, bytes], ...] = ()
    # Each counts as a request in flight.
    choices: int = 1
    # For a silence in a stream. A comment serves only where the API has no event for that.
    keep_alive: Callable[[], bytes] = lambda: b": keep-alive\n\n"


def presented_key(headers: Mapping[str, str]) -> str:
    """The API key, from Anthropic's header or OpenAI's."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return headers.get("x-api-key") or (token.strip() if scheme.lower() == "bearer" else "")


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
                logged_failure.set(error.for_the_log)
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
                    await self._send_piece(reply, reply.keep_alive(), send)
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
