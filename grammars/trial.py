"""Trying a grammar out on a small vocabulary.

Where text can be read in several ways at once, compiling and each mask can take a thousand times
as long as usual, or longer with each token, and the engine's other streams wait for it.
"""

import random
import statistics
import string
import time
from functools import cache
from typing import Any

from grammars.confinement import confined
from grammars.rules import Rules

_SECONDS = 0.3
_STEPS = 600
_MOST_DEAR_STEPS = _STEPS // 20
# In masks of free text, on any machine. A real vocabulary makes a few milliseconds of a dear mask,
# and about a second of what compiling may take beyond the rules' estimate.
_DEAR_MASK, _LOOKS = 8, 3
_COMPILING, _A_RULE, _A_COST = 2500, 5, 20

_FREE_TEXT = 'root ::= "a" text "}"\ntext ::= "\\"" | [^"] text'
_CLOSERS = frozenset(b"\"')]}<>")
_BYTES = tuple(bytes([byte]) for byte in range(256))


def passes_trial(rules: Rules, root: str) -> bool:
    """Raises `Overrun` if even the trial takes long."""
    return confined(_is_cheap, rules, root, limit=_SECONDS)


def _is_cheap(rules: Rules, root: str) -> bool:
    # At the root, xgrammar knows that nothing follows, which hides most of the cost.
    grammar = rules.grammar(f'"a" {root} "}}"')
    for_words = _compiling_seconds(grammar, _tokens()) - _compiling_seconds(grammar, _BYTES)
    usual = statistics.median(_free_text().mask_seconds() for _ in range(_STEPS))
    if for_words > (_COMPILING + _A_RULE * len(rules.lines) + _A_COST * rules.cost) * usual:
        return False
    walk, dear_steps = _Walk(grammar), 0
    for _ in range(_STEPS):
        dear_steps += _is_dear(walk)
        if dear_steps > _MOST_DEAR_STEPS:
            return False
        walk.step()
    return True


def _compiling_seconds(grammar: str, tokens: tuple[bytes, ...]) -> float:
    compiler, times = _compiler(tokens), []
    for _ in range(2):
        started = time.thread_time()
        compiler.compile_grammar(grammar)
        times.append(time.thread_time() - started)
    return min(times)


class _Walk:
    """A seeded walk through a grammar, which is slow to close what it opens."""

    def __init__(self, grammar: str) -> None:
        import xgrammar

        self._generator = random.Random(0)
        self._matcher = xgrammar.GrammarMatcher(_compiler(_tokens()).compile_grammar(grammar))
        self._mask = xgrammar.allocate_token_bitmask(1, len(_tokens()) + 1).numpy()

    def mask_seconds(self) -> float:
        started = time.thread_time()
        self._matcher.fill_next_token_bitmask(self._mask)
        return time.thread_time() - started

    def step(self) -> None:
        """By a token of the last mask."""
        import numpy

        tokens = _tokens()
        bits = numpy.unpackbits(self._mask.view(numpy.uint8), count=len(tokens), bitorder="little")
        if not len(allowed := bits.nonzero()[0]):
            self._matcher.reset()
            return
        picks = (int(self._generator.choice(allowed)) for _ in range(2))
        self._matcher.accept_token(min(picks, key=lambda token: tokens[token][0] in _CLOSERS))


def _is_dear(walk: _Walk) -> bool:
    """A busy core runs at half its speed in bursts, so each look has its own yardstick."""
    return all(
        walk.mask_seconds() > _DEAR_MASK * _free_text().mask_seconds() for _ in range(_LOOKS)
    )


@cache
def _free_text() -> _Walk:
    walk = _Walk(_FREE_TEXT)
    walk.mask_seconds()
    walk.step()
    return walk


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
