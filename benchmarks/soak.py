"""Many streams at once over all three APIs, a fifth of which leave, each checked to the letter.

.venv-test/bin/python -m benchmarks.soak
"""

import argparse
import asyncio
import json
import random
import ssl
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import Any

import httpx
import psutil

from benchmarks.scripted_server import SEQUENCES, arguments_for, scripted_server, text_for
from tests.support import WEATHER_SCHEMA, metric, user, wait_until, weather_tool

LEAVING_SHARE = 0.2
# Fewer than any answer has.
TOKENS_BEFORE_LEAVING = 30
# Between the end of the first fifth of the run and its end.
FLAT_MIB = 25

Json = dict[str, Any]
# What an event adds to the text and to the arguments, and whether it ends the answer with a call.
Reading = tuple[str, str, bool]


def read_chat(event: Json) -> Reading:
    choice = event["choices"][0]
    calls = choice["delta"].get("tool_calls", [])
    arguments = "".join(call["function"]["arguments"] for call in calls)
    return choice["delta"].get("content") or "", arguments, choice["finish_reason"] == "tool_calls"


def read_responses(event: Json) -> Reading:
    delta = {event["type"]: event.get("delta")}
    text = delta.get("response.output_text.delta", "")
    arguments = delta.get("response.function_call_arguments.delta", "")
    return text, arguments, "response.completed" in delta


def read_messages(event: Json) -> Reading:
    delta = event.get("delta", {})
    return (
        delta.get("text", ""),
        delta.get("partial_json", ""),
        delta.get("stop_reason") == "tool_use",
    )


def exchange(number: int) -> tuple[str, Json, Callable[[Json], Reading]]:
    messages = [user(f"Question {number}")]
    if number % 3 == 0:
        return "chat/completions", {"messages": messages, "tools": [weather_tool()]}, read_chat
    if number % 3 == 1:
        tool = {"type": "function", "name": "get_weather", "parameters": WEATHER_SCHEMA}
        return "responses", {"input": messages, "tools": [tool]}, read_responses
    tool = {"name": "get_weather", "input_schema": WEATHER_SCHEMA}
    return "messages", {"messages": messages, "tools": [tool], "max_tokens": 500}, read_messages


async def converse(client: httpx.AsyncClient, number: int, pace: float) -> str:
    path, body, read = exchange(number)
    chance = random.Random(number)
    leaves = chance.random() < LEAVING_SHARE
    patience = chance.uniform(0, TOKENS_BEFORE_LEAVING * pace) if leaves else None
    readings = []
    try:
        async with (
            asyncio.timeout(patience),
            client.stream("POST", path, json={**body, "model": "m", "stream": True}) as reply,
        ):
            reply.raise_for_status()
            async for line in reply.aiter_lines():
                if line.startswith("data: {"):
                    readings.append(read(json.loads(line.removeprefix("data: "))))
    except TimeoutError:
        pass
    text, arguments = ("".join(reading[part] for reading in readings) for part in (0, 1))
    expected = text_for(number), json.dumps(arguments_for(number))
    if leaves:
        is_right = expected[0].startswith(text) and expected[1].startswith(arguments)
        return "left" if is_right else "WRONG"
    is_right = (text, arguments) == expected and any(ended for _, _, ended in readings)
    return "whole" if is_right else "WRONG"


async def soak(
    server: psutil.Process, url: str, streams: int, seconds: int, pace: float
) -> tuple[Counter[str], list[int]]:
    deadline, numbers, tally = time.monotonic() + seconds, count(), Counter[str]()
    tls = ssl.create_default_context()

    async def keep_asking() -> None:
        async with httpx.AsyncClient(base_url=f"{url}/v1", timeout=120, verify=tls) as client:
            while time.monotonic() < deadline:
                outcome = await converse(client, next(numbers), pace)
                tally[outcome] += 1

    async with asyncio.TaskGroup() as clients:
        for _ in range(streams):
            clients.create_task(keep_asking())
        memory = []
        for _ in range(10):
            await asyncio.sleep(seconds / 10)
            memory.append(server.memory_info().rss >> 20)
            scrape = await asyncio.to_thread(httpx.get, f"{url}/metrics", timeout=120)
            running = float(scrape.text.rpartition(f"{SEQUENCES} ")[2].split()[0])
            print(f"{memory[-1]} MiB, {running:.0f} in the engine, {dict(tally)}", flush=True)
    return tally, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=600)
    # Slow, so that one core can carry both the server and a thousand clients.
    parser.add_argument("--seconds-a-token", type=float, default=0.5)
    args = parser.parse_args()
    with scripted_server(args.seconds_a_token) as (server, url):
        files = server.num_fds()
        tally, memory = asyncio.run(
            soak(server, url, args.streams, args.seconds, args.seconds_a_token)
        )
        wait_until(lambda: metric(url, "callgate_requests_in_flight") == 0)
        leaked, ok = metric(url, SEQUENCES), metric(url, "callgate_requests_total", status="ok")
        print(f"{dict(tally)}; the server counts {ok:.0f} whole")
        print(f"Left in the engine: {leaked:.0f}. Open files: {files}, then {server.num_fds()}")
    if tally["WRONG"] or leaked or ok != tally["whole"] or memory[-1] - memory[1] > FLAT_MIB:
        sys.exit("The soak failed.")


if __name__ == "__main__":
    main()
