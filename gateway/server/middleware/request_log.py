"""Gives each request an id, and logs it under that id."""

import logging
import re
import secrets
import time
from collections.abc import Awaitable
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.logs import failure, request_id
from gateway.metrics import Metrics
from gateway.server.middleware import is_guarded
from gateway.settings.http import HttpSettings

logger = logging.getLogger(__name__)

# OpenAI's SDKs read the first, and Anthropic's the second.
ID_HEADERS = ("x-request-id", "request-id")
_USABLE_ID = re.compile(r"\w[\w.:-]{0,127}", re.ASCII)


@dataclass(frozen=True)
class RequestLog:
    app: ASGIApp
    settings: HttpSettings
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not is_guarded(scope):
            return await self.app(scope, receive, send)
        started = time.perf_counter()
        given = Headers(scope=scope).get("x-request-id", "")
        id = given if _USABLE_ID.fullmatch(given) else f"req_{secrets.token_hex(12)}"
        request_id.set(id)
        failure.set("")
        status, room = None, self.settings.logged_length

        # Not a coroutine, which would cost a frame for every token.
        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                self.metrics.count_response(status)
                ids = [(name.encode(), id.encode()) for name in ID_HEADERS]
                message["headers"] = [*message["headers"], *ids]
            return send(message)

        async def receive_aloud() -> Message:
            nonlocal room
            message = await receive()
            if body := message.get("body", b"")[:room]:
                room = None if room is None else room - len(body)
                logger.info("Body: %r", body.decode(errors="replace"))
            return message

        try:
            await self.app(
                scope, receive_aloud if self.settings.log_content else receive, send_with_id
            )
        finally:
            if self.settings.access_log and scope["path"] not in self.settings.unlogged_paths:
                seconds = time.perf_counter() - started
                line = (scope["client"][0], scope["method"], scope["path"], status or "-", seconds)
                fault = failure.get()
                logger.info("%s %s %.200r %s %.3fs%s", *line, fault and f" {fault}")
