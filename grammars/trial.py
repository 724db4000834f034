"""Trying a grammar out on a small vocabulary.

Where text can be read in several ways at once, compiling and each mask can take a thousand times
as long as usual, or longer with each token, and the engine's other streams wait for it.
"""

import random
import statistics
import string
import time
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

from grammars.confinement import confined
from grammars.rules import Rules

_SECONDS = 0.3
_STEPS = 600
_MOST_DEAR_STEPS = _STEPS // 20
# In masks of free text, on any machine. A real vocabulary makes a few milliseconds of a dear mask,
# and about a second of what compiling may take beyond the rules' estimate.
_DEAR_MASK = 6
_COMPILING, _A_RULE, _A_COST = 2500, 5, 20

_FREE_TEXT = 'root ::= "a" text "}"\ntext ::= "\\"" | [^"] text'
_CLOSERS = frozenset(b"\"')]}<>")
_BYTES = tuple(bytes([byte]) for byte in range(256))


def passes_trial(rules: Rules, root: str) -> bool:
    """Raises `Overrun` if even the trial takes long."""
    return confined(_is_cheap, rules, root, limit=_SECONDS)


def _is_cheap(rules: Rules, root: str) -> bool:
    # At the root, xgrammar knows that nothing follows, which hides most of the cost.
    grammar, usual = rules.grammar(f'"a" {root} "}}"'), _usual_seconds()
    for_words = _compiling_seconds(grammar, _tokens()) - _compiling_seconds(grammar, _BYTES)
    if for_words > (_COMPILING + _A_RULE * len(rules.lines) + _A_COST * rules.cost) * usual:
        return False
    dear = (seconds for seconds in _mask_seconds(grammar) if seconds > _DEAR_MASK * usual)
    return next(islice(dear, _MOST_DEAR_STEPS, None), None) is None


@cache
def _usual_seconds() -> float:
    return statistics.median(_mask_seconds(_FREE_TEXT))


def _compiling_seconds(grammar: str, tokens: tuple[bytes, ...]) -> float:
    compiler, times = _compiler(tokens), []
    for _ in range(2):
        started = time.thread_time()
        compiler.compile_grammar(grammar)
        times.append(time.thread_time() - started)
    return min(times)


def _mask_seconds(grammar: str) -> Iterator[float]:
    """On a seeded walk that is slow to close what it opens."""
    import numpy
    import xgrammar

    tokens, generator = _tokens(), random.Random(0)
    matcher = xgrammar.GrammarMatcher(_compiler(tokens).compile_grammar(grammar))
    mask = xgrammar.allocate_token_bitmask(1, len(tokens) + 1).numpy()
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
def _tokens() -> tuple[bytes, ...]:
    """Every byte, and words as real vocabularies have them: after a space, before punctuation."""
    generator = random.Random(0)
    words = ["".join(generator.choices(string.ascii_lowercase, k=3 + n % 9)) for n in range(300)]
    texts = [
        *(f" {word}" for word in words[:150]),
        *words[150:250],
        *(word.upper() for word in words[250:]),
        *(f'",{letter}' for letter in string.ascii_lowercase),
        *(f"{mark}{other}" for mark in "\".,;)'" for other in (",", "\n", "\\", ")", "a")),
        *(mark * 32 for mark in " -=*/._#"),
    ]
    return (*_BYTES, *(text.encode() for text in texts))


@cache
def _compiler(tokens: tuple[bytes, ...]) -> Any:
    import xgrammar

    info = xgrammar.TokenizerInfo([*tokens, b"</s>"], stop_token_ids=[len(tokens)])
    return xgrammar.GrammarCompiler(info, max_threads=1, cache_enabled=False)
