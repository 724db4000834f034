"""Kill one of two vLLM servers behind `vllm-router`, under load, and see what clients get.

    .venv-test/bin/python -m benchmarks.failover

Everything is started here, on loopback, and stopped at the end.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import httpx
import jsonschema_rs
import openai

from tests.processes import SERVING, VLLM_SERVING, callgate, running, vllm_server
from tests.serving import free_port
from tests.support import WEATHER_SCHEMA, complete, metric, user, wait_until, weather_tool

CLIENTS = 8
CITIES = ["Accra", "Bergen", "Cusco", "Dhaka", "Essen", "Fez", "Graz", "Hanoi"]


def ask(client: openai.OpenAI, number: int) -> str:
    question = user(f"What is the weather in {CITIES[number % len(CITIES)]}, in celsius?")
    request = {"model": "m", "messages": [question], "tools": [weather_tool()], "temperature": 0}
    try:
        _, calls, finish = complete(client, stream=number % 2 == 1, **request)
    except openai.APIConnectionError:
        return "WRONG: no error from the gateway"
    except openai.APIStatusError as error:
        return f"error with status {error.status_code}"
    except openai.APIError:
        return "error event"
    valid = finish == "tool_calls" and all(
        jsonschema_rs.is_valid(WEATHER_SCHEMA, json.loads(arguments)) for _, arguments in calls
    )
    return "valid call" if valid else f"WRONG: finished with {finish}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    # Long enough for the router's own health checks to notice.
    parser.add_argument("--seconds", type=int, default=40, help="of load after the kill")
    seconds, router = parser.parse_args().seconds, Path(sys.executable).with_name("vllm-router")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ports = [free_port(), free_port()]
        urls = [f"http://127.0.0.1:{port}" for port in ports]
        servers = [stack.enter_context(vllm_server(p, "", folder / str(p))) for p in ports]
        for server in servers:
            server.wait_for(VLLM_SERVING)
        port = free_port()
        flags = f"--port {port} --prometheus-port {free_port()} --policy round_robin"
        flags += " --health-check-interval-secs 5 --worker-urls"
        routing = stack.enter_context(running([router, *flags.split(), *urls], folder / "router"))
        routing.wait_for("Starting server on")
        flags = f"--upstream http://127.0.0.1:{port} --served-model-name m"
        url = stack.enter_context(callgate(flags, folder / "gateway")).wait_for(SERVING)[1]
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)

        killed_at, numbers = float("inf"), count()
        deadline = time.monotonic() + 600

        def load() -> list[tuple[str, str]]:
            results = []
            while (began := time.monotonic()) < deadline:
                outcome = ask(client, next(numbers))
                ended = time.monotonic()
                phase = (
                    "after" if began > killed_at else "during" if ended > killed_at else "before"
                )
                results.append((phase, outcome))
            return results

        with ThreadPoolExecutor(CLIENTS) as pool:
            loads = [pool.submit(load) for _ in range(CLIENTS)]
            time.sleep(seconds / 2)
            print("Served by each:", [metric(u, "vllm:request_success_total") for u in urls])
            wait_until(lambda: metric(urls[0], "vllm:num_requests_running") >= 2, 120)
            victims = [servers[0].process, *servers[0].process.children(recursive=True)]
            killed_at = time.monotonic()
            deadline = killed_at + seconds
            for victim in victims:
                victim.kill()
        ready = httpx.get(f"{url}/ready").status_code

    tally = Counter(result for load in loads for result in load.result())
    for (phase, outcome), number in sorted(tally.items()):
        print(f"{phase} the kill: {number} x {outcome}")
    print(f"/ready with one server left: {ready}")
    failures = [key for key in tally if key[1] != "valid call"]
    expected = all(phase == "during" and outcome.startswith("error") for phase, outcome in failures)
    sys.exit(0 if failures and expected and ready == 200 else "The check failed.")


if __name__ == "__main__":
    main()
