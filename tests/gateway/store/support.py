"""A store that tests can call without `await`."""

import asyncio
import threading
from contextlib import AsyncExitStack, contextmanager

from gateway.store.protocol import Record
from gateway.store.responses import StoredResponses

DAY = 86_400


class Clock:
    now = 0.0

    def __call__(self):
        self.now += 1
        return self.now


class Blocking:
    def __init__(self, responses, loop):
        self._responses, self._loop = responses, loop

    def begin(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def __getattr__(self, name):
        return lambda *arguments: self.begin(getattr(self._responses, name)(*arguments)).result()

    def add(self, id, previous=None, size=0, key="key"):
        conversation = self.history(key, previous, 2**20)[0] if previous else id
        items = f"items of {id}".encode()
        self.save(key, Record(id, conversation, previous, items, b"", b"x" * size))

    def turns(self, id, key="key"):
        inputs = self.history(key, id, 2**20)[1][::2]
        return [items.decode().removeprefix("items of ") for items in inputs]


@contextmanager
def opened(settings, clock=None):
    responses = StoredResponses(settings, clock or Clock())
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    store = Blocking(responses, loop)
    try:
        store.begin(stack.enter_async_context(responses.lifespan(None))).result()
        yield store
    finally:
        store.begin(stack.aclose()).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())
