"""callgate beside `vllm serve`: one run, equal engine flags, alternating requests.

    .venv-test/bin/python benchmarks/versus_vllm.py

Both servers are started here, on loopback, and stopped at the end.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

MODEL = "ibm-granite/granite-4.0-350m"
FLAGS = [
    *("--model", MODEL, "--host", "127.0.0.1", "--enforce-eager", "--max-model-len", "16384"),
    *("--enable-auto-tool-choice", "--tool-call-parser", "granite4"),
]
COMMANDS = {
    "callgate": [str(Path(sys.executable).with_name("callgate")), "serve", "--port", "8101"],
    # The community CPU build's `vllm` command does not start, but this is the same server.
    "vllm": [sys.executable, "-m", "vllm.entrypoints.openai.api_server", "--port", "8102"],
}
ENVIRONMENT = {
    "VLLM_CPU_KVCACHE_SPACE": "2",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}
START_SECONDS = 400
CITIES = ["Accra", "Bergen", "Cusco", "Dhaka", "Essen", "Fez", "Graz", "Hanoi", "Izmir", "Jaipur"]
WORDS = ["order", "parcel", "depot", "invoice", "route", "driver", "delay", "refund", "stock"]

Json = dict[str, Any]


@dataclass(frozen=True)
class Server:
    client: httpx.Client
    process: psutil.Process

    def time(self, body: Json) -> tuple[float, float, bool]:
        """Seconds taken, CPU seconds in the front-end process, and whether a call came back."""
        cpu, start = sum(self.process.cpu_times()[:2]), time.perf_counter()
        text = self.client.post("/v1/chat/completions", json=body).raise_for_status().text
        seconds = time.perf_counter() - start
        called = '"finish_reason":"tool_calls"' in text
        return seconds, sum(self.process.cpu_times()[:2]) - cpu, called


@contextmanager
def start(command: list[str]) -> Iterator[Server]:
    client = httpx.Client(base_url=f"http://127.0.0.1:{command[-1]}", timeout=600)
    with tempfile.TemporaryFile("w+") as log:
        environment = {**ENVIRONMENT, **os.environ}
        process = subprocess.Popen([*command, *FLAGS], stdout=log, stderr=log, env=environment)
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_up(client):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(f"{command} did not start:\n{log.read()}")
                time.sleep(1)
            yield Server(client, psutil.Process(process.pid))
        finally:
            process.terminate()
            process.wait()


def is_up(client: httpx.Client) -> bool:
    try:
        return client.get("/health").is_success
    except httpx.ConnectError:
        return False


def tool(name: str, description: str, properties: Json) -> Json:
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": {**function, "strict": True}}


def weather_request(city: str, *, large: bool, stream: bool) -> Json:
    text, unit = {"type": "string"}, {"type": "string", "enum": ["c", "f"]}
    tools = [tool("get_weather", "Get the weather in a city.", {"city": text, "unit": unit})]
    messages: list[Json] = []
    if large:
        words = random.Random(0)
        for number in range(29):
            properties = dict.fromkeys(words.sample(WORDS, 3), text)
            tools.append(tool(f"look_up_{number}", " ".join(words.sample(WORDS, 8)), properties))
        for number in range(20):
            function = {"name": f"look_up_{number}", "arguments": json.dumps({"order": "A1"})}
            call = {"id": f"call_{number}", "type": "function", "function": function}
            result = " ".join(words.choices(WORDS, k=180))
            messages += [
                {"role": "user", "content": f"Check record {number}."},
                {"role": "assistant", "content": None, "tool_calls": [call]},
                {"role": "tool", "tool_call_id": call["id"], "content": result},
            ]
    messages.append({"role": "user", "content": f"What is the weather in {city}, in celsius?"})
    fields = {"temperature": 0, "max_tokens": 64, "stream": stream}
    return {"model": MODEL, "messages": messages, "tools": tools, **fields}


def compare(servers: dict[str, Server], rounds: int, *, large: bool, stream: bool) -> str:
    warm_up = weather_request("Oslo", large=large, stream=False)
    for server in servers.values():
        usage = server.client.post("/v1/chat/completions", json=warm_up).json()["usage"]
    timings: dict[str, list[tuple[float, float, bool]]] = {name: [] for name in servers}
    for number, city in enumerate(CITIES * rounds):
        body = weather_request(city, large=large, stream=stream)
        for name in sorted(servers, reverse=number % 2 == 1):
            timings[name].append(servers[name].time(body))

    seconds = [statistics.median(t[0] for t in timings[name]) for name in servers]
    cpu_ms = [1000 * statistics.mean(t[1] for t in timings[name]) for name in servers]
    calls = [sum(t[2] for t in timings[name]) for name in servers]
    return (
        f"| {usage['prompt_tokens']} | {'streamed' if stream else 'whole'} "
        f"| {seconds[0]:.2f} / {seconds[1]:.2f} | {seconds[1] / seconds[0]:.2f}x "
        f"| {cpu_ms[0]:.0f} / {cpu_ms[1]:.0f} | {cpu_ms[1] / cpu_ms[0]:.2f}x "
        f"| {calls[0]} / {calls[1]} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="of ten requests, for each row")
    rounds = parser.parse_args().rounds
    with ExitStack() as stack:
        servers = {name: stack.enter_context(start(command)) for name, command in COMMANDS.items()}
        print("Pairs are callgate / vllm serve. A ratio above 1 is in callgate's favour.\n")
        print("| Prompt tokens | Reply | Median s | Ratio | Front-end CPU ms | Ratio | Calls |")
        print("|---|---|---|---|---|---|---|")
        for large in (False, True):
            for stream in (False, True):
                print(compare(servers, rounds, large=large, stream=stream), flush=True)


if __name__ == "__main__":
    main()
