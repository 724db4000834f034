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
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import chain, pairwise, repeat
from random import Random
from threading import Event
from typing import Any

import httpx
import psutil

from benchmarks.scripted_server import SEQUENCES, scripted_server
from gateway.api.common.read_body import MAX_BODY_BYTES
from gateway.prompt.client_json import MAX_VALUES
from gateway.settings.http import Limits
from tests.serving import CHAT, CHAT_HEAD, HI, raw_request
from tests.support import metric, user, wait_until

CAP_SECONDS = 4 * Limits.client_seconds
MIB = b" " * 2**20
COUNT = "/v1/messages/count_tokens"
LONGEST_GAP_SECONDS = 0.5
SECONDS_A_TOKEN = 0.02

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


def post(body: bytes, path: str = CHAT) -> Attempt:
    return partial(status_of, [raw_request(body, path)])


def chat(path: str = CHAT, **fields: Any) -> Attempt:
    return post(json.dumps({**HI, "max_tokens": 1, **fields}).encode(), path)


def respond(**fields: Any) -> Attempt:
    body = {"max_output_tokens": 1, "store": False, **fields}
    return post(json.dumps(body).encode(), "/v1/responses")


def saying(text: str, path: str = CHAT) -> Attempt:
    return post(
        json.dumps({"messages": [user(text)], "max_tokens": 1}, ensure_ascii=False).encode(), path
    )


def after_calls(*arguments: str) -> Attempt:
    calls = [{"id": "c", "function": {"name": "f", "arguments": text}} for text in arguments]
    return chat(messages=[user("Hi"), {"role": "assistant", "tool_calls": calls}, user("Hi")])


def at_once(size: int, attempt: Attempt) -> Attempt:
    async def attempts(port: int) -> str:
        return ", ".join(set(await asyncio.gather(*(attempt(port) for _ in range(size)))))

    return attempts


def words(size: int) -> str:
    """Text that no cache has seen."""
    return Random(size).randbytes(size // 2).hex(" ", 2)[:size]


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


def attempts() -> dict[str, tuple[Callable[[], Attempt], str]]:
    """How to make each, since together their bodies would take gigabytes, and its result."""
    chunked = [CHAT_HEAD + b"transfer-encoding: chunked\r\n\r\n"]
    most, size, values = Limits.requests_in_flight, MAX_BODY_BYTES - 1000, MAX_VALUES - 100
    documents = {"documents": ["a" * 8] * 240_000}
    return {
        "A body of 1 TiB, declared": (
            lambda: partial(status_of, [CHAT_HEAD + b"content-length: %d\r\n\r\n" % 2**40]),
            "413",
        ),
        "An endless body": (
            lambda: partial(status_of, chain(chunked, repeat(b"100000\r\n%b\r\n" % MIB))),
            "413",
        ),
        "A 32 MiB prompt": (lambda: saying(" a" * (size // 2)), "400"),
        "32 MiB of empty lists": (lambda: post(b"[%b[]]" % (b"[]," * (size // 3))), "413"),
        "32 MiB of long numbers": (lambda: chat(user=[10**4000] * (size // 4004)), "200"),
        "32 MiB of half emoji": (lambda: chat(user="\ud83d" * (size // 6)), "400"),
        "As many messages as fit": (lambda: chat(messages=[user("")] * (values // 3)), "400"),
        "As many faults as fit": (lambda: chat(messages=[0] * values, tools=[]), "400"),
        "As many faulty tools as fit": (lambda: chat(tools=[0] * values), "400"),
        "As many faulty biases as fit": (
            lambda: chat(logit_bias={f"x{n}": "x" for n in range(values)}),
            "400",
        ),
        "As many items as fit": (lambda: respond(input=[user("")] * (values // 3)), "400"),
        "As many tools as fit": (
            lambda: respond(input="Hi", tools=[{"name": f"f{n}"} for n in range(values // 2)]),
            "400",
        ),
        "240,000 documents": (lambda: chat(chat_template_kwargs=documents), "400"),
        "10 of those at once": (lambda: at_once(10, chat(chat_template_kwargs=documents)), "400"),
        "Counting 600 KiB": (lambda: saying(words(600 * 2**10), COUNT), "200"),
        "Counting 3 MiB": (lambda: saying(words(3 * 2**20), COUNT), "400"),
        "Counting 8 MiB": (lambda: saying(words(8 * 2**20), COUNT), "400"),
        "Counting 32 MiB": (lambda: saying(words(size), COUNT), "400"),
        "3 MiB of emoji": (lambda: saying("🦙" * (3 * 2**18)), "400"),
        "1.4 MiB of spaces": (lambda: saying(" " * 1_500_000), "200"),
        "3 MiB of spaces": (lambda: saying(" " * 3 * 2**20), "400"),
        "3 MiB of one control token": (lambda: saying("<|pad|>" * (3 * 2**20 // 7)), "400"),
        "32 MiB of one control token": (lambda: saying("<|pad|>" * (size // 7)), "400"),
        "11 million lists in past arguments": (
            lambda: after_calls('{"a": [%s[]]}' % ("[]," * 11_000_000)),
            "413",
        ),
        "Those in 1,000 calls": (
            lambda: after_calls(*['{"a": [%s[]]}' % ("[]," * 11_000)] * 1000),
            "413",
        ),
        "Nesting 200,000 deep": (lambda: post(b"[" * 200_000), "400"),
        "n = 128": (lambda: chat(n=128), "200"),
        "n = 1,000,000,000": (lambda: chat(n=10**9), "400"),
        "5,000 streams": (lambda: crowd(5000), f"{most} x 200, {5000 - most} x 429"),
        "50 streams with n = 128": (lambda: crowd(50, n=128), "32 x 200, 18 x 429"),
        "40 streams with 32 MiB bodies": (lambda: crowd(40, user="x" * size), "32 x 200, 8 x 429"),
        "Endless headers": (lambda: endless_headers, "refused"),
        "A request that is never finished": (lambda: partial(status_of, [CHAT_HEAD]), "400"),
        "A reader that stops": (lambda: stop_reading, "dropped"),
    }


async def run(attempt: Attempt, server: psutil.Process, port: int) -> tuple[str, int]:
    """The result, and the most memory in use meanwhile."""
    task, peak = asyncio.ensure_future(asyncio.wait_for(attempt(port), CAP_SECONDS)), 0
    while not task.done():
        await asyncio.wait([task], timeout=0.01)
        peak = max(peak, server.memory_info().rss >> 20)
    return task.result(), peak


@contextmanager
def bystander(url: str) -> Iterator[list[float]]:
    """Reads a stream meanwhile, and yields the times at which its pieces have come."""
    times, done = list[float](), Event()

    def read() -> None:
        with httpx.stream("POST", url + CHAT, json={**HI, "stream": True}, timeout=60) as reply:
            for _ in reply.iter_raw():
                is_last = done.is_set()
                times.append(time.monotonic())
                if is_last:
                    return

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        try:
            wait_until(lambda: times)
            yield times
        finally:
            done.set()
        reading.result()


def main() -> None:
    parser, known = argparse.ArgumentParser(description=__doc__), attempts()
    parser.add_argument("--only", nargs="+", choices=known, default=list(known), metavar="NAME")
    chosen = {name: known[name] for name in parser.parse_args().only}
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    unexpected = []
    print("| Attempt | Result | Seconds | CPU seconds | Bystander's gap | MiB before | Peak MiB |")
    print("|---|---|---|---|---|---|---|")
    for name, (make, expected) in chosen.items():
        # The others count the server's streams, of which a bystander's would be one.
        attempt, is_watched = make(), expected.isdigit()
        pace = SECONDS_A_TOKEN if is_watched else 0 if attempt is stop_reading else 1
        # A server for each, so that memory which an earlier attempt freed hides nothing.
        with scripted_server(pace) as (server, url):
            with bystander(url) if is_watched else nullcontext([]) as times:
                before, began = server.memory_info().rss >> 20, time.monotonic()
                used = sum(server.cpu_times()[:2])
                result, peak = asyncio.run(run(attempt, server, httpx.URL(url).port))
                seconds, cpu = time.monotonic() - began, sum(server.cpu_times()[:2]) - used
            gap = max((later - earlier for earlier, later in pairwise(times)), default=0)
            figures = (
                f"{seconds:.2f} | {cpu:.2f} | {f'{gap:.2f}' if times else ''} | {before} | {peak}"
            )
            print(f"| {name} | {result} | {figures} |", flush=True)
            wait_until(lambda url=url: metric(url, "callgate_requests_in_flight") == 0)
            if result != expected or gap > LONGEST_GAP_SECONDS or metric(url, SEQUENCES):
                unexpected.append(name)
    sys.exit(f"Not as expected: {unexpected}" if unexpected else 0)


if __name__ == "__main__":
    main()
