"""Each limit at its default, from just inside to far beyond, on a server with capped memory.

.venv-test/bin/python -m benchmarks.limits
"""

import argparse
import asyncio
import json
import resource
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from typing import Any

import httpx
import psutil

from benchmarks.scripted_server import SEQUENCES, scripted_server
from gateway.api.common.read_body import MAX_BODY_BYTES, MAX_BODY_VALUES
from gateway.settings.http import Limits
from tests.serving import CHAT_HEAD, HI, raw_request
from tests.support import metric, user, wait_until

CAP_SECONDS = 4 * Limits.client_seconds
MIB = b" " * 2**20

Attempt = Callable[[int], Awaitable[str]]


async def status_of(parts: Iterable[bytes], port: int, held: list[Any] | None = None) -> str:
    """Send until the server answers. A connection that goes into `held` stays open."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    answer = asyncio.create_task(reader.readline())
    with suppress(ConnectionError):
        for part in parts:
            writer.write(part)
            await writer.drain()
            await asyncio.sleep(0)
            if answer.done():
                break
    try:
        return (await answer).decode()[9:12] or "closed"
    except ConnectionError:
        return "closed"
    finally:
        held.append(writer) if held is not None else writer.transport.abort()


def post(body: bytes) -> Attempt:
    return partial(status_of, [raw_request(body)])


def chat(**fields: Any) -> Attempt:
    return post(json.dumps({**HI, "max_tokens": 1, **fields}).encode())


def crowd(size: int, **fields: Any) -> Attempt:
    """Open streams one after another, and keep them all."""

    async def attempt(port: int) -> str:
        request = raw_request(json.dumps({**HI, "stream": True, **fields}).encode())
        held: list[asyncio.StreamWriter] = []
        statuses = Counter[str]()
        step = 1 if len(request) > len(MIB) else 500
        for opened in range(0, size, step):
            batch = (status_of([request], port, held) for _ in range(min(step, size - opened)))
            statuses.update(await asyncio.gather(*batch))
        for writer in held:
            writer.transport.abort()
        return ", ".join(f"{number} x {status}" for status, number in sorted(statuses.items()))

    return attempt


async def endless_headers(port: int) -> str:
    status = await status_of(chain([CHAT_HEAD, b"x: y"], repeat(MIB)), port)
    # Closing a connection with unread data resets it, and the reset can overtake the 400.
    return "refused" if status in ("400", "closed") else status


async def stop_reading(port: int) -> str:
    url, held = f"http://127.0.0.1:{port}", []
    body = json.dumps({**HI, "stream": True, "n": 128, "logprobs": True}).encode()
    await status_of([raw_request(body)], port, held)
    await asyncio.to_thread(wait_until, lambda: metric(url, SEQUENCES) == 0, CAP_SECONDS)
    return "dropped"


def attempts() -> dict[str, tuple[Attempt, str]]:
    chunked = [CHAT_HEAD + b"transfer-encoding: chunked\r\n\r\n"]
    most, large = Limits.requests_in_flight, "x" * (MAX_BODY_BYTES - 1000)
    return {
        "A body of 1 TiB, declared": (
            partial(status_of, [CHAT_HEAD + b"content-length: %d\r\n\r\n" % 2**40]),
            "413",
        ),
        "An endless body": (
            partial(status_of, chain(chunked, repeat(b"100000\r\n%b\r\n" % MIB))),
            "413",
        ),
        "A 32 MiB prompt": (chat(messages=[user(large.replace("xx", " a"))]), "400"),
        "32 MiB of empty lists": (post(b"[%b[]]" % (b"[]," * (MAX_BODY_BYTES // 3 - 9))), "413"),
        "As many messages as fit": (chat(messages=[user("")] * (MAX_BODY_VALUES // 3 - 9)), "400"),
        "Nesting 200,000 deep": (post(b"[" * 200_000), "400"),
        "n = 128": (chat(n=128), "200"),
        "n = 1,000,000,000": (chat(n=10**9), "400"),
        "5,000 streams": (crowd(5000), f"{most} x 200, {5000 - most} x 429"),
        "50 streams with n = 128": (crowd(50, n=128), "32 x 200, 18 x 429"),
        "40 streams with 32 MiB bodies": (crowd(40, user=large), "32 x 200, 8 x 429"),
        "Endless headers": (endless_headers, "refused"),
        "A request that is never finished": (partial(status_of, [CHAT_HEAD]), "400"),
        "A reader that stops": (stop_reading, "dropped"),
    }


async def run(attempt: Attempt, server: psutil.Process, port: int) -> tuple[str, int]:
    """The result, and the most memory in use meanwhile."""
    task, peak = asyncio.ensure_future(asyncio.wait_for(attempt(port), CAP_SECONDS)), 0
    while not task.done():
        await asyncio.wait([task], timeout=0.01)
        peak = max(peak, server.memory_info().rss >> 20)
    return task.result(), peak


def main() -> None:
    parser, known = argparse.ArgumentParser(description=__doc__), attempts()
    parser.add_argument("--only", nargs="+", choices=known, default=list(known), metavar="NAME")
    chosen = {name: known[name] for name in parser.parse_args().only}
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    unexpected = []
    print("| Attempt | Result | Seconds | MiB before | Peak MiB |\n|---|---|---|---|---|")
    for name, (attempt, expected) in chosen.items():
        # A server for each, so that memory which an earlier attempt freed hides nothing.
        with scripted_server(0 if attempt is stop_reading else 1) as (server, url):
            before, began = server.memory_info().rss >> 20, time.monotonic()
            result, peak = asyncio.run(run(attempt, server, httpx.URL(url).port))
            print(f"| {name} | {result} | {time.monotonic() - began:.2f} | {before} | {peak} |")
            wait_until(lambda url=url: metric(url, "callgate_requests_in_flight") == 0)
            if result != expected or metric(url, SEQUENCES):
                unexpected.append(name)
    sys.exit(f"Not as expected: {unexpected}" if unexpected else 0)


if __name__ == "__main__":
    main()
