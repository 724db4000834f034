"""How the front end's CPU time grows with its input, and its memory with distinct schemas.

python -m benchmarks.growth
"""

import argparse
import time
from itertools import count

import httpx
import psutil

from benchmarks import conversations
from benchmarks.front_end import COMMANDS, FrontEnd, start
from tests.serving import CHAT
from tests.support import hermes

# Turns of history, tools, and words in the call's argument.
USUAL = {"turns": 25, "tools": 30, "words": 300}
_seeds = count(1)


def cost(server: FrontEnd, client: httpx.Client, turns: int, tools: int, words: int) -> list[float]:
    """CPU seconds for a conversation and tools that are new, and for its next turn."""
    server.play(hermes("get_weather", {"city": "depot " * words, "unit": "c"}), tokens_a_step=10)
    seed, costs = next(_seeds), []
    body = {"tools": conversations.tools(tools, seed), "stream": True, "max_tokens": 5000}
    for messages in (conversations.history(turns + more, seed) for more in (0, 1)):
        before = server.cpu_seconds()
        assert '"tool_calls"}' in client.post(CHAT, json={**body, "messages": messages}).text
        time.sleep(0.01)
        costs.append(server.cpu_seconds() - before)
    return costs


def report_growth(server: FrontEnd, client: httpx.Client, rounds: int) -> None:
    def least(sizes: dict[str, int]) -> list[float]:
        runs = [cost(server, client, **sizes) for _ in range(rounds)]
        return [1000 * min(costs) for costs in zip(*runs, strict=True)]

    usual = least(USUAL)
    print(f"| {USUAL} | {usual[0]:.0f} | {usual[1]:.0f} |")
    for name, size in USUAL.items():
        costs = zip(least({**USUAL, name: 10 * size}), usual, strict=True)
        cells = " | ".join(f"{ms:.0f} ({ms / base:.1f}x)" for ms, base in costs)
        print(f"| {10 * size} {name} | {cells} |", flush=True)


def report_memory(server: FrontEnd, client: httpx.Client, requests: int) -> None:
    server.play("Done.", tokens_a_step=10)
    for number in range(1, requests + 1):
        seed = next(_seeds)
        body = {"tools": conversations.tools(4, seed), "messages": conversations.history(4, seed)}
        client.post(CHAT, json=body).raise_for_status()
        if number % (requests // 10) == 0:
            megabytes = psutil.Process(server.process.pid).memory_info().rss / 1e6
            print(f"{number} requests: {megabytes:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with start(COMMANDS["callgate"]) as server, httpx.Client(base_url=server.url) as client:
        client.timeout = httpx.Timeout(120)
        report_memory(server, client, args.requests)
        report_growth(server, client, args.rounds)


if __name__ == "__main__":
    main()
