"""Text to token ids and back, with control tokens kept out of clients' reach."""

import re
import secrets
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import xgrammar
from tokenizers import pre_tokenizers

from gateway.prompt.token_cache import TokenCache
from parsers.json_spelling import escaped

# A wedge inside a control token's spelling keeps it from matching, and encoding then drops the
# wedge. Digits pass unchanged through whatever filters a template applies.
_WEDGE = "".join(secrets.choice("0123456789") for _ in range(32))


class Tokenizer:
    def __init__(
        self,
        vocabulary: Sequence[bytes],
        special_ids: frozenset[int],
        encode: Callable[[str], list[int]],
        controls: Sequence[str] = (),
    ) -> None:
        """`vocabulary` has the bytes that the grammar sees, so that the reader sees the same."""
        self.special_ids = special_ids
        self.encode = encode
        self._bytes = vocabulary
        self._control_start = re.compile(_first_character_of(sorted(controls)))
        self._control_in_json = re.compile(_first_character_of(sorted(map(escaped, controls))))

    def as_plain_text(self, value: Any, keep: tuple[str, ...] = ()) -> Any:
        """Mark the strings in a JSON value so that `encode` finds no control token in them."""
        if isinstance(value, str):
            return self._control_start.sub(
                lambda m: m[0] if value.startswith(keep, m.start()) else m[0] + _WEDGE, value
            )
        if isinstance(value, dict):
            return {self.as_plain_text(k): self.as_plain_text(v) for k, v in value.items()}
        if isinstance(value, list):
            return [self.as_plain_text(item) for item in value]
        return value

    def spells_control_token(self, document: bytes) -> bool:
        """One search of JSON, which spares nearly every request the walk of `as_plain_text`."""
        return bool(self._control_in_json.search(document.decode()))

    def token_bytes(self, token: int) -> bytes:
        # A model's output layer may be padded beyond its vocabulary.
        return self._bytes[token] if token < len(self._bytes) else b""

    def text_of(self, tokens: Sequence[int]) -> str:
        return b"".join(map(self.token_bytes, tokens)).decode(errors="replace")

    @property
    def size(self) -> int:
        return len(self._bytes)


def hugging_face_tokenizer(reference: Any, markup: str) -> Tokenizer:
    """Added tokens that occur in `markup` count as control tokens, like the special ones."""
    added = reference.added_tokens_decoder
    controls = [
        token.content
        for token in added.values()
        if token.special or (token.content in markup and re.match(r"[^\w\s]", token.content))
    ]
    return Tokenizer(
        xgrammar.TokenizerInfo.from_huggingface(reference).decoded_vocab,
        frozenset(id for id, token in added.items() if token.special),
        _rust_encoder(reference) if reference.is_fast else _python_encoder(reference),
        controls,
    )


def _rust_encoder(reference: Any) -> Callable[[str], list[int]]:
    backend = type(reference.backend_tokenizer).from_str(reference.backend_tokenizer.to_str())
    backend.no_truncation()
    backend.no_padding()
    steps = [pre_tokenizers.Split(_WEDGE, "removed"), backend.pre_tokenizer]
    backend.pre_tokenizer = pre_tokenizers.Sequence([step for step in steps if step is not None])
    return TokenCache(backend).encode


def _python_encoder(reference: Any) -> Callable[[str], list[int]]:
    """For tokenizers that are code in the checkpoint, such as Kimi's."""

    def encode(text: str) -> list[int]:
        pieces = (reference.encode(piece, add_special_tokens=False) for piece in text.split(_WEDGE))
        return [token for piece in pieces for token in piece]

    return encode


def _first_character_of(spellings: list[str]) -> str:
    """A pattern for the first character of any of the sorted spellings, overlapping or not."""
    branches = (
        f"{re.escape(first)}(?={'|'.join(re.escape(spelling[1:]) for spelling in group)})"
        for first, group in groupby(spellings, key=lambda spelling: spelling[0])
    )
    return "|".join(branches) or "(?!)"
