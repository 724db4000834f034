"""uvicorn's HTTP connection, with the bounds that it lacks on slow and endless peers."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 64 * 2**10


class BoundedConnection(HttpToolsProtocol):
    def __init__(self, *, client_seconds: float, **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self._seconds = client_seconds
        # Received since the parser last handed on what it had buffered.
        self._header_bytes = 0
        self._arrival = self.loop.call_later(client_seconds, lambda: self.transport.close())
        self._stall: asyncio.TimerHandle | None = None

    def data_received(self, data: bytes | memoryview) -> None:
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are larger than {MAX_HEADER_BYTES >> 10} KiB.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._arrival.cancel()
        message = f"The request did not arrive whole within {self._seconds} seconds."
        self._arrival = self.loop.call_later(self._seconds, self.send_400_response, message)

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._arrival.cancel()
        super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._abort_unless_reading(float("inf"))

    def resume_writing(self) -> None:
        super().resume_writing()
        self._forget_stall()

    def connection_lost(self, exc: Exception | None) -> None:
        self._arrival.cancel()
        self._forget_stall()
        super().connection_lost(exc)

    def _abort_unless_reading(self, unsent_before: float) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent < unsent_before:
            self._stall = self.loop.call_later(self._seconds, self._abort_unless_reading, unsent)
        else:
            self.transport.abort()

    def _forget_stall(self) -> None:
        if self._stall:
            self._stall.cancel()
