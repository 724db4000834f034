"""Tokenizing only what is new. An agent sends its whole history again on every turn."""

import re
from collections.abc import Iterator
from sys import getsizeof
from threading import Lock
from typing import Any

from cachetools import LRUCache

CACHED_BYTES = 64 * 2**20
# What an entry weighs beside its text and its ids.
_ENTRY_BYTES = 400
_FEW = 4


class TokenCache:
    """Cuts a text before special tokens, where the tokenizer itself starts afresh.

    Each segment keeps its leading token, so that `rstrip` and Metaspace's rule for the start of
    the text act on it just as they do on the whole.
    """

    def __init__(self, backend: Any, shortest: int = 400) -> None:
        """Segments of `shortest` characters or more are few, yet little of them is ever redone."""
        self._backend = backend
        self._shortest = shortest
        boundaries = _safe_boundaries(list(backend.get_added_tokens_decoder().values()))
        self._boundary = re.compile("|".join(map(re.escape, boundaries)) or "(?!)")
        self._cache: LRUCache[str, tuple[int, list[int]]] = LRUCache(
            CACHED_BYTES, getsizeof=lambda entry: entry[0]
        )
        self._lock = Lock()
        # One object for each id, which all the lists share.
        self._ids = list(range(1 + max(backend.get_vocab().values())))

    def encode(self, text: str) -> list[int]:
        segments = list(self._segments(text))
        with self._lock:
            known = {s: entry[1] for s in segments if (entry := self._cache.get(s))}
        if new := list(set(segments) - known.keys()):
            for segment, encoding in zip(new, self._encodings(new), strict=True):
                known[segment] = ids = list(map(self._ids.__getitem__, encoding.ids))
                if (size := getsizeof(segment) + getsizeof(ids)) < CACHED_BYTES // 8:
                    with self._lock:
                        self._cache[segment] = (size + _ENTRY_BYTES, ids)
        tokens: list[int] = []
        for segment in segments:
            tokens += known[segment]
        return tokens

    def _encodings(self, segments: list[str]) -> Iterator[Any]:
        # A batch of several wakes a pool of threads, which costs more than a turn's new text.
        for batch in [segments] if len(segments) > _FEW else [[one] for one in segments]:
            # Unlike `encode`, the batch call lets go of the interpreter lock.
            yield from self._backend.encode_batch_fast(batch, add_special_tokens=False)

    def _segments(self, text: str) -> Iterator[str]:
        start = 0
        while found := self._boundary.search(text, start + self._shortest):
            yield text[start : found.start()]
            start = found.start()
        yield text[start:]


def _safe_boundaries(added: list[Any]) -> list[str]:
    """Special tokens that match wherever they are spelled, and take nothing from before them."""
    contextual = [t.content for t in added if t.lstrip or t.single_word or t.normalized]
    insides = "\0".join(token.content[1:] for token in added)
    endings = {token.content[-1] for token in added}
    return [
        text
        for token in added
        if token.special and len(text := token.content) > 1 and not text[0].isspace()
        if text[:2] not in insides and text[0] not in endings
        if not any(other.startswith(text) or text.startswith(other) for other in contextual)
    ]
