"""The front end's CPU time on each API, for a request and for a streamed token.

    .venv-test/bin/python -m benchmarks.apis

The server is a second process on loopback, with a scripted engine that takes no time, and it
stores responses as it does by default. The APIs take turns, so noise falls on all alike.
"""

import argparse
import json
import multiprocessing
import random
import socket
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

Json = dict[str, Any]

WORDS = ["order", "parcel", "depot", "invoice", "route", "driver", "delay", "refund", "stock"]
SHORT, LONG = 1, 2000
QUESTION = {"role": "user", "content": "Where is order A1?"}


@dataclass(frozen=True)
class Conversation:
    # Each a name, a description and parameters.
    tools: list[tuple[str, str, Json]]
    # Each the name of a tool that was called, and its result.
    turns: list[tuple[str, str]]


def conversation(tool_count: int, turn_count: int) -> Conversation:
    words = random.Random(0)
    tools = []
    for number in range(tool_count):
        properties = {word: {"type": "string"} for word in ["text", *words.sample(WORDS, 2)]}
        parameters = {"type": "object", "properties": properties, "required": ["text"]}
        tools.append((f"look_up_{number}", " ".join(words.sample(WORDS, 8)), parameters))
    turns = [(f"look_up_{n}", " ".join(words.choices(WORDS, k=180))) for n in range(turn_count)]
    return Conversation(tools, turns)


def chat_body(talk: Conversation) -> Json:
    messages: list[Json] = [QUESTION]
    for name, result in talk.turns:
        call = {"id": name, "function": {"name": name, "arguments": '{"text": "A1"}'}}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [{"type": "function", **call}]},
            {"role": "tool", "tool_call_id": name, "content": result},
            QUESTION,
        ]
    functions = [{"name": n, "description": d, "parameters": p} for n, d, p in talk.tools]
    return {"messages": messages, "tools": [{"type": "function", "function": f} for f in functions]}


def responses_body(talk: Conversation) -> Json:
    items: list[Json] = [QUESTION]
    for name, result in talk.turns:
        items += [
            {"type": "function_call", "call_id": name, "name": name, "arguments": '{"text": "A1"}'},
            {"type": "function_call_output", "call_id": name, "output": result},
            QUESTION,
        ]
    functions = [tool["function"] for tool in chat_body(talk)["tools"]]
    return {"input": items, "tools": [{"type": "function", **function} for function in functions]}


def messages_body(talk: Conversation) -> Json:
    messages: list[Json] = [QUESTION]
    for name, result in talk.turns:
        use = {"type": "tool_use", "id": name, "name": name, "input": {"text": "A1"}}
        blocks = [
            {"type": "tool_result", "tool_use_id": name, "content": result},
            {"type": "text", "text": QUESTION["content"]},
        ]
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": blocks}]
    tools = [{"name": n, "description": d, "input_schema": p} for n, d, p in talk.tools]
    return {"messages": messages, "tools": tools, "max_tokens": 2 * LONG}


BODIES: dict[str, Callable[[Conversation], Json]] = {
    "chat/completions": chat_body,
    "responses": responses_body,
    "messages": messages_body,
}


def serve(listener: socket.socket, folder: Path) -> None:
    import uvicorn
    from transformers import AutoTokenizer

    from gateway.engines.protocol import ModelInfo, TokenizerSource
    from gateway.policy import Policy
    from gateway.server.app import create_app
    from gateway.server.run import load_pipeline
    from gateway.settings import DEFAULT_MODEL, Settings
    from gateway.settings.store import StoreSettings
    from tests.scripted_engine import ScriptedEngine

    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    # A request's seed says how many one-token words its call holds.
    outputs = {}
    for length in (SHORT, LONG):
        call = json.dumps({"name": "look_up_0", "arguments": {"text": "A1" + " order" * length}})
        outputs[length] = tokenizer.encode(f"<tool_call>\n{call}\n</tool_call>")
    engine = ScriptedEngine(
        TokenizerSource(DEFAULT_MODEL),
        ModelInfo(context_length=32768),
        tokenizer.eos_token_id,
        lambda job: outputs[job.sampling.seed],
    )
    settings = Settings(("m",), Policy(), store=StoreSettings(folder))
    app = create_app(load_pipeline(settings, engine), settings)
    app.get("/cpu")(lambda: time.process_time())
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def cpu_seconds(client: httpx.Client, path: str, body: Json, requests: int) -> float:
    """The mean over some requests, for all of the server's threads."""
    before = client.get("/cpu").json()
    for _ in range(requests):
        if "look_up_0" not in (reply := client.post(f"/v1/{path}", json=body)).text:
            raise SystemExit(f"{path} made no call: {reply.text}")
        reply.raise_for_status()
    return (client.get("/cpu").json() - before) / requests


def medians(
    client: httpx.Client, talk: Conversation, rounds: int, requests: int, **fields: object
) -> list[float]:
    samples: dict[str, list[float]] = {path: [] for path in BODIES}
    for _ in range(1 + rounds):
        for path, body in BODIES.items():
            samples[path].append(cpu_seconds(client, path, body(talk) | fields, requests))
    # The first round fills the caches.
    return [statistics.median(seconds[1:]) for seconds in samples.values()]


def print_row(label: str, figures: list[float], scale: float) -> None:
    chat, *others = figures
    cells = [f"{figure * scale:.2f} ({figure / chat:.2f}x)" for figure in others]
    print(f"| {label} | {chat * scale:.2f} | {' | '.join(cells)} |", flush=True)


def measure(client: httpx.Client, rounds: int) -> None:
    print("| CPU time | Chat Completions | Responses | Messages |\n|---|---|---|---|")
    small, large = conversation(1, 0), conversation(30, 20)
    for label, talk in [("1 tool", small), ("30 tools and 20 turns", large)]:
        for stream in (False, True):
            figures = medians(client, talk, rounds, 20, seed=SHORT, stream=stream)
            print_row(f"{label}, {'streamed' if stream else 'whole'}, ms", figures, 1e3)
    figures = medians(client, small, rounds, 20, seed=SHORT, store=False)
    print_row("1 tool, whole, not stored, ms", figures, 1e3)
    short, long = (medians(client, small, rounds, 3, seed=n, stream=True) for n in (SHORT, LONG))
    per_token = [(b - a) / (LONG - SHORT) for a, b in zip(short, long, strict=True)]
    print_row("A streamed token, µs", per_token, 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="for each row")
    rounds = parser.parse_args().rounds
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        tempfile.TemporaryDirectory() as folder,
    ):
        server = multiprocessing.Process(target=serve, args=(listener, Path(folder)))
        server.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            # Or a server that fails to start would leave the client waiting.
            listener.close()
            measure(httpx.Client(base_url=url, timeout=120), rounds)
        finally:
            server.terminate()
            server.join()


if __name__ == "__main__":
    main()
