"""Trying a grammar's masks out, on a small vocabulary. Only a confined worker may run this.

Where text can be read in several ways at once, a mask can take a thousand times its usual time, or
longer with each token, and the engine's other streams wait for it.
"""

import random
import statistics
import string
import time
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

from grammars.rules import Rules

_STEPS = 600
# Times the mask of free text in this vocabulary. In a real one, that is a few milliseconds.
_DEAR = 6
_MOST_DEAR_STEPS = _STEPS // 20
_FREE_TEXT = 'root ::= "a" text "}"\ntext ::= "\\"" | [^"] text'
_CLOSERS = frozenset(b"\"')]}<>")


def has_cheap_masks(rules: Rules, root: str) -> bool:
    # At the root, xgrammar knows that nothing follows, which hides most of the cost.
    times, limit = _mask_seconds(rules.grammar(f'"a" {root} "}}"')), _DEAR * _usual_seconds()
    dear = (seconds for seconds in times if seconds > limit)
    return next(islice(dear, _MOST_DEAR_STEPS, None), None) is None


@cache
def _usual_seconds() -> float:
    return statistics.median(_mask_seconds(_FREE_TEXT))


def _mask_seconds(grammar: str) -> Iterator[float]:
    """On a seeded walk that is slow to close what it opens."""
    import numpy
    import xgrammar

    tokens, compiler = _vocabulary()
    matcher = xgrammar.GrammarMatcher(compiler.compile_grammar(grammar))
    mask = xgrammar.allocate_token_bitmask(1, len(tokens) + 1).numpy()
    generator = random.Random(0)
    for _ in range(_STEPS):
        started = time.thread_time()
        matcher.fill_next_token_bitmask(mask)
        yield time.thread_time() - started
        bits = numpy.unpackbits(mask.view(numpy.uint8), count=len(tokens), bitorder="little")
        if not len(allowed := bits.nonzero()[0]):
            matcher.reset()
            continue
        picks = (int(generator.choice(allowed)) for _ in range(2))
        matcher.accept_token(min(picks, key=lambda token: tokens[token][0] in _CLOSERS))


@cache
def _vocabulary() -> tuple[list[bytes], Any]:
    """Every byte, and words as real vocabularies have them: after a space, before punctuation."""
    import xgrammar

    generator = random.Random(0)
    words = ["".join(generator.choices(string.ascii_lowercase, k=4)) for _ in range(300)]
    texts = [
        *(f" {word}" for word in words[:150]),
        *words[150:250],
        *(f'",{letter}' for letter in string.ascii_lowercase),
        *(word.upper() for word in words[250:]),
        *(f"{mark}{other}" for mark in "\".,;)'" for other in (",", "\n", "\\", ")", "a")),
    ]
    tokens = [*(bytes([byte]) for byte in range(256)), *(text.encode() for text in texts)]
    info = xgrammar.TokenizerInfo([*tokens, b"</s>"], stop_token_ids=[len(tokens)])
    return tokens, xgrammar.GrammarCompiler(info, max_threads=1, cache_enabled=False)
