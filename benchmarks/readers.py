"""CPU time a streamed token: callgate's reader beside vLLM's parser of the same name.

    python -m benchmarks.readers [--payload rows] [NAME ...]

Both get the same call, one token at a time, in turns. vLLM's side is `Parser.parse_delta`, which
its server calls for each token. Most of its parsers are quadratic, so beyond 1 KB they are timed on
evenly spaced windows of tokens, and get the tokens between those in large untimed pieces. Ours is
always timed on the whole output. Cohere's parsers in vLLM need the package `cohere-melody`.
"""

import argparse
import json
import logging
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from time import process_time
from typing import Any

from transformers import AutoTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.parser.harmony_utils import get_encoding
from vllm.parser import ParserManager

from grammars.schema.normalise import parameters_shape
from parsers.events import Call
from parsers.formats import FORMATS
from parsers.json_spelling import to_json
from parsers.reader import Reader
from parsers.thinking import NO_THINKING, TurnStart
from parsers.writer import write_calls
from tests.support import SMOL, tool, user

SIZES = (1_000, 10_000, 100_000)
LARGEST = 1_000_000
WINDOWS, WINDOW_TOKENS, EDGE_TOKENS = 5, 20, 60
PIECE_TOKENS = 2000
# The CPU seconds after which one of vLLM's runs is given up.
PATIENCE = 3
WORDS = ["parcel", "depot", "route", "weight", "driver", "total", "delay", "stock", "order"]
ROW = {"id": {"type": "integer"}, "note": {"type": "string"}, "done": {"type": "boolean"}}
SCHEMA = {
    "type": "object",
    "properties": {
        "path": {"type": "string"},
        "text": {"type": "string"},
        "rows": {"type": "array", "items": {"type": "object", "properties": ROW}},
    },
}
OFFERED = {"save": parameters_shape(SCHEMA).shape}

Json = dict[str, Any]
# Each token's text and id.
Tokens = list[tuple[str, int]]


@cache
def source_file(size: int) -> Json:
    words = random.Random(0)
    lines = (
        '    if {0}["{1}"] < 250:\n        return {2}({3}, {0})\n'.format(*words.sample(WORDS, 4))
        for _ in range(size // 50)
    )
    return {"path": "app.py", "text": "".join(lines)[:size].strip()}


@cache
def table(size: int) -> Json:
    words = random.Random(0)
    rows = (
        {"id": number, "note": " ".join(words.sample(WORDS, 3)), "done": number % 2 == 0}
        for number in range(size // 58)
    )
    return {"path": "rows.json", "rows": list(rows)}


PAYLOADS = {"text": source_file, "rows": table}


@dataclass(frozen=True, order=True)
class Timing:
    seconds_a_token: float
    # ">" if it was given up, and "!" if the arguments came out wrong.
    flag: str


class Contest:
    def __init__(self, name: str) -> None:
        self.format = FORMATS[name]
        self._name = name
        # No family's own tokenizer is needed: its markers are added to a small one.
        self._tokenizer = AutoTokenizer.from_pretrained(SMOL)
        self._tokenizer.add_tokens(sorted(set(self.format.markup.split())))

    def tokens(self, arguments: Json) -> Tokens:
        output = write_calls(self.format.spellings[0], [Call("save", to_json(arguments))])
        if self._name == "openai":
            # vLLM reads Harmony from the ids of its own vocabulary.
            ids = get_encoding().encode(output, allowed_special="all")
            return [(get_encoding().decode([id]), id) for id in ids]
        encoding = self._tokenizer.backend_tokenizer.encode(output, add_special_tokens=False)
        ends = [end for _, end in encoding.offsets]
        texts = (output[start:end] for start, end in zip([0, *ends], ends, strict=False))
        return list(zip(texts, encoding.ids, strict=True))

    def ours(self, tokens: Tokens, arguments: Json) -> float:
        """Seconds a token, with the reader's construction and its last check of the JSON."""
        start = process_time()
        reader = Reader(self.format, OFFERED, TurnStart(self.format.thinking or NO_THINKING))
        ending = []
        for text, _ in tokens[:-EDGE_TOKENS]:
            reader.feed(text)
        for text, _ in tokens[-EDGE_TOKENS:]:
            ending += reader.feed(text)
        ending += reader.end(cut=False)
        seconds = process_time() - start
        assert [json.loads(e.arguments) for e in ending if isinstance(e, Call)] == [arguments]
        return seconds / len(tokens)

    def theirs(self, tokens: Tokens, arguments: Json) -> Timing:
        """Without the parser's construction."""
        request = ChatCompletionRequest.model_validate(
            {"messages": [user("Save it.")], "tools": [tool("save", SCHEMA)], "stream": True}
        )
        parser_class = ParserManager.get_parser(
            self._name, enable_auto_tools=True, is_harmony=self._name == "openai"
        )
        parser, deltas = parser_class(self._tokenizer, request.tools), []
        seconds, counted, deadline = 0.0, 0.0, process_time() + PATIENCE
        for weight, run in _runs(tokens):
            pieces = [(text, [id]) for text, id in run]
            if not weight:
                pieces = [("".join(text for text, _ in run), [id for _, id in run])]
            if (start := process_time()) > deadline:
                return Timing(seconds / counted, ">")
            deltas += [parser.parse_delta(*piece, request, [], finished=False) for piece in pieces]
            seconds += weight * (process_time() - start)
            counted += weight * len(run)
        deltas.append(parser.parse_delta("", [], request, [], finished=True))
        calls = (call for delta in deltas if delta for call in delta.tool_calls if call.function)
        try:
            is_right = json.loads("".join(c.function.arguments or "" for c in calls)) == arguments
        except ValueError:
            is_right = False
        return Timing(seconds / counted, "" if is_right else "!")


def _runs(tokens: Tokens) -> Iterator[tuple[float, Tokens]]:
    """Runs of tokens, each with the number of tokens that one of its own stands for."""
    if len(tokens) < 1000:
        yield 1, tokens
        return
    middle, done = tokens[EDGE_TOKENS:-EDGE_TOKENS], 0
    starts = [len(middle) * (2 * window + 1) // (2 * WINDOWS) for window in range(WINDOWS)]
    yield 1, tokens[:EDGE_TOKENS]
    for start in [*starts, len(middle)]:
        for at in range(done, start, PIECE_TOKENS):
            yield 0, middle[at : min(at + PIECE_TOKENS, start)]
        done = start + WINDOW_TOKENS
        yield len(middle) / (WINDOWS * WINDOW_TOKENS), middle[start:done]
    yield 1, tokens[-EDGE_TOKENS:]


def row(name: str, payload: str, rounds: int) -> str:
    contest, cells, worst = Contest(name), [], 0.0
    for size in SIZES:
        arguments = PAYLOADS[payload](size)
        tokens, ours, theirs = contest.tokens(arguments), [], []
        for _ in range(rounds if size == SIZES[0] else 1):
            ours.append(contest.ours(tokens, arguments))
            theirs.append(contest.theirs(tokens, arguments))
        best = min(theirs)
        worst = max(worst, min(ours) / best.seconds_a_token)
        cells.append(f"{min(ours) * 1e6:.1f} / {best.flag}{best.seconds_a_token * 1e6:.0f}")
    arguments = PAYLOADS[payload](LARGEST)
    largest = contest.ours(contest.tokens(arguments), arguments)
    return f"| `{name}` | {' | '.join(cells)} | {largest * 1e6:.1f} | {worst:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--payload", choices=PAYLOADS, default="text")
    parser.add_argument("--rounds", type=int, default=3, help="at 1 KB; the least time counts")
    args = parser.parse_args()
    logging.disable(logging.CRITICAL)
    print("Microseconds a token, callgate / vLLM. >: given up early. !: wrong arguments.\n")
    print("| Format | 1 KB | 10 KB | 100 KB | 1 MB, callgate | Largest ratio |")
    print("|---|---|---|---|---|---|")
    for name in args.names or sorted(FORMATS):
        try:
            print(row(name, args.payload, args.rounds), flush=True)
        except (ImportError, RuntimeError) as error:
            print(f"| `{name}` | vLLM's parser does not load: {error} |", flush=True)


if __name__ == "__main__":
    main()
