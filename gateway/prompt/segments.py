"""Tokenizing only what is new. An agent sends its whole history again on every turn."""

import re
from array import array
from threading import Lock
from typing import Any

from cachetools import LRUCache

_CACHED_CHARACTERS = 16_000_000
# What an entry weighs beside its text.
_ENTRY_CHARACTERS = 200


class SegmentCache:
    """Cuts a text before special tokens, where the tokenizer itself starts afresh.

    Each segment keeps its leading token, so that `rstrip` and Metaspace's rule for the start of
    the text act on it just as they do on the whole.
    """

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        boundaries = _safe_boundaries(list(backend.get_added_tokens_decoder().values()))
        self._boundary = re.compile("|".join(map(re.escape, boundaries)) or "(?!)")
        self._cache: LRUCache[str, tuple[int, array[int]]] = LRUCache(
            _CACHED_CHARACTERS, getsizeof=lambda entry: entry[0] + _ENTRY_CHARACTERS
        )
        self._lock = Lock()

    def encode(self, text: str) -> list[int]:
        starts = [0, *(found.start() for found in self._boundary.finditer(text))]
        segments = [text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
        with self._lock:
            known = {s: entry[1] for s in set(segments) if (entry := self._cache.get(s))}
        if new := [segment for segment in set(segments) if segment not in known]:
            # Unlike `encode`, the batch call lets go of the interpreter lock.
            encodings = self._backend.encode_batch_fast(new, add_special_tokens=False)
            known |= {s: array("I", done.ids) for s, done in zip(new, encodings, strict=True)}
            with self._lock:
                for segment in new:
                    if len(segment) < _CACHED_CHARACTERS // 8:
                        self._cache[segment] = (len(segment), known[segment])
        return array("I", b"".join([known[segment] for segment in segments])).tolist()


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
