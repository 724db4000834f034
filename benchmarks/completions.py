"""The latency of `/v1/completions` beside that of `vllm serve`, and whether their texts agree.

    python -m benchmarks.completions [--model MODEL] [--flags FLAGS] [--rounds N] [--images]

Both servers run at once and get the same new prompts, one request at a time and in turns. With
`--images` and a model that sees, each is a chat about a new picture of 1280 by 720 pixels.
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

import httpx

from tests.pictures import file_of, from_user, url_of
from tests.processes import (
    PRIVATE,
    QUICK_DTYPE,
    SERVING,
    VLLM_SERVING,
    callgate,
    running,
    vllm_command,
)
from tests.serving import free_port
from tests.support import SMOL

WORDS = ("harbour", "ferry", "the", "of", "tide", "sails", "at", "noon", "and", "north")


def compare(urls: list[str], model: str, rounds: int, max_tokens: int, images: bool) -> str:
    generator, ratios, equal = random.Random(max_tokens), [], 0
    with httpx.Client(timeout=120) as client:
        for number in range(-2, rounds):
            path, body = "completions", {"prompt": " ".join(generator.choices(WORDS, k=40))}
            if images:
                picture = url_of(file_of(tuple(generator.randbytes(3)), (1280, 720)))
                path, body = "chat/completions", {"messages": from_user("chat", picture)}
            body |= {"model": model, "temperature": 0, "max_tokens": max_tokens, "ignore_eos": True}
            seconds, texts = {}, set()
            for url in urls[:: 1 if number % 2 else -1]:
                started = time.perf_counter()
                reply = client.post(f"{url}/v1/{path}", json=body).raise_for_status()
                seconds[url] = time.perf_counter() - started
                (choice,) = reply.json()["choices"]
                texts.add(choice["message"]["content"] if images else choice["text"])
            if number >= 0:
                ratios.append(seconds[urls[0]] / seconds[urls[1]])
                equal += len(texts) == 1
    low, median, high = statistics.quantiles(ratios, n=4)
    return (
        f"{max_tokens} tokens: callgate takes {median:.2f} of vllm serve's time "
        f"(quartiles {low:.2f} and {high:.2f}); the same text in {equal} of {rounds}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMOL)
    parser.add_argument("--flags", default=f"--enforce-eager --max-model-len 1024 {QUICK_DTYPE}")
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--images", action="store_true")
    args, port = parser.parse_args(), free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        callgate(f"{args.model} {args.flags}", Path(folder, "ours")) as ours,
        running(vllm_command(args.model, port, args.flags), Path(folder, "vllm"), **PRIVATE) as own,
    ):
        urls = [ours.wait_for(SERVING)[1], f"http://127.0.0.1:{port}"]
        own.wait_for(VLLM_SERVING)
        for max_tokens in (1, 16):
            print(compare(urls, args.model, args.rounds, max_tokens, args.images), flush=True)


if __name__ == "__main__":
    main()
