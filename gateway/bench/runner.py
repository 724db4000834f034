"""Servers take turns, so that they share the machine's moods and never its cores."""

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace

import httpx

from gateway.bench.cases import Case
from gateway.bench.client import Reply, Server, connect, first_model, send
from gateway.bench.workload import Workload, request_body
from gateway.errors import StartupError
from parsers.json_spelling import Json


@dataclass
class Run:
    """What one server did. Its replies are in the order of the cases."""

    server: Server
    replies: list[Reply] = field(default_factory=list)
    busy_seconds: float = 0.0
    # What each of its requests has beside the case.
    fields: Json = field(default_factory=dict)


async def run(
    servers: Sequence[Server],
    cases: Sequence[Case],
    workload: Workload,
    on_reply: Callable[[], object] = lambda: None,
) -> list[Run]:
    if len({server.name for server in servers}) < len(servers):
        raise StartupError("Two servers have the same name. Write them as NAME=URL.")
    async with AsyncExitStack() as stack:
        turns = []
        for server in servers:
            client = await stack.enter_async_context(connect(server, workload.timeout))
            server = replace(server, model=server.model or await first_model(client))
            fields = await _warm_up(client, server, cases[0], workload)
            turns.append((client, Run(server, fields=fields)))
        size = workload.batch or workload.concurrency
        for number, at in enumerate(range(0, len(cases), size)):
            bodies = [request_body(case, workload) for case in cases[at : at + size]]
            first = number % len(turns)
            for client, result in turns[first:] + turns[:first]:
                await _take_turn(client, result, bodies, workload, on_reply)
        return [result for _, result in turns]


async def _warm_up(
    client: httpx.AsyncClient, server: Server, case: Case, workload: Workload
) -> Json:
    """A server's first request is slow. This one is cold, so it leaves no prefix to reuse.

    Returns the run's fields. Under a new salt, callgate cannot draft from an earlier run's answers.
    """
    fields = {"model": server.model}
    body = request_body(case, replace(workload, cache="cold")) | fields
    if not (await send(client, body | {"cache_salt": secrets.token_hex()})).error:
        return fields | {"cache_salt": secrets.token_hex()}
    if error := (await send(client, body)).error:
        raise StartupError(f"{server.name} failed the warm-up request ({case.id}): {error}")
    return fields


async def _take_turn(
    client: httpx.AsyncClient,
    result: Run,
    bodies: list[Json],
    workload: Workload,
    on_reply: Callable[[], object],
) -> None:
    slots = asyncio.Semaphore(workload.concurrency)

    async def ask(body: Json, done: Callable[[], object]) -> Reply:
        async with slots:
            reply = await send(client, body | result.fields)
        done()
        return reply

    if workload.cache == "cached":
        await asyncio.gather(*(ask(body | {"max_tokens": 1}, lambda: None) for body in bodies))
    start = time.perf_counter()
    result.replies += await asyncio.gather(*(ask(body, on_reply) for body in bodies))
    result.busy_seconds += time.perf_counter() - start
