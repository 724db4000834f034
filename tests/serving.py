"""Helpers for tests that run a server in their own process."""

import json
import socket
import threading
from contextlib import contextmanager
from itertools import repeat

import uvicorn

from tests.support import user, wait_until

CHAT = "/v1/chat/completions"
CHAT_HEAD = (
    f"POST {CHAT} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n".encode()
)
HI = {"messages": [user("Hi")]}


@contextmanager
def in_thread(config, port=0):
    """Yields the port."""
    server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", port))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        wait_until(lambda: server.started)
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        thread.join()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def raw_request(body, path=CHAT):
    head = CHAT_HEAD.replace(CHAT.encode(), path.encode())
    return head + b"content-length: %d\r\n\r\n%b" % (len(body), body)


def endless(job):
    return repeat(100)


def last_event(text):
    """The JSON of a stream's last event, or "[DONE]"."""
    data = text.rpartition("data: ")[2].strip()
    return data if data == "[DONE]" else json.loads(data)
