"""Text to token ids and back, with control tokens kept out of clients' reach."""

import re
import secrets
from itertools import groupby
from typing import Any

import xgrammar
from tokenizers import pre_tokenizers
from transformers import PreTrainedTokenizerFast


class Tokenizer:
    def __init__(self, reference: PreTrainedTokenizerFast, markup: str) -> None:
        """Added tokens that occur in `markup` count as control tokens, like the special ones."""
        added = reference.added_tokens_decoder
        self.special_ids = frozenset(id for id, token in added.items() if token.special)
        # The bytes that the grammar sees, so that reader and grammar agree on every token.
        self._bytes: list[bytes] = xgrammar.TokenizerInfo.from_huggingface(reference).decoded_vocab

        controls = sorted(
            token.content
            for token in added.values()
            if token.special or (token.content in markup and re.match(r"[^\w\s]", token.content))
        )
        self._control_start = re.compile(_first_character_of(controls))
        # A wedge inside a control token's spelling keeps it from matching, and the pre-tokenizer
        # then drops the wedge. Digits pass unchanged through whatever filters a template applies.
        self._wedge = "".join(secrets.choice("0123456789") for _ in range(32))
        self._backend = type(reference.backend_tokenizer).from_str(
            reference.backend_tokenizer.to_str()
        )
        self._backend.no_truncation()
        self._backend.no_padding()
        steps = [pre_tokenizers.Split(self._wedge, "removed"), self._backend.pre_tokenizer]
        self._backend.pre_tokenizer = pre_tokenizers.Sequence([s for s in steps if s is not None])

    def as_plain_text(self, value: Any, keep: tuple[str, ...] = ()) -> Any:
        """Mark the strings in a JSON value so that `encode` finds no control token in them."""
        if isinstance(value, str):
            return self._control_start.sub(
                lambda m: m[0] if value.startswith(keep, m.start()) else m[0] + self._wedge, value
            )
        if isinstance(value, dict):
            return {self.as_plain_text(k): self.as_plain_text(v) for k, v in value.items()}
        if isinstance(value, list):
            return [self.as_plain_text(item) for item in value]
        return value

    def encode(self, text: str) -> list[int]:
        # Unlike `encode`, the batch call lets go of the interpreter lock.
        ids: list[int] = self._backend.encode_batch_fast([text], add_special_tokens=False)[0].ids
        return ids

    def token_bytes(self, token: int) -> bytes:
        # A model's output layer may be padded beyond its vocabulary.
        return self._bytes[token] if token < len(self._bytes) else b""

    @property
    def size(self) -> int:
        return len(self._bytes)


def _first_character_of(spellings: list[str]) -> str:
    """A pattern for the first character of any of the sorted spellings, overlapping or not."""
    branches = (
        f"{re.escape(first)}(?={'|'.join(re.escape(spelling[1:]) for spelling in group)})"
        for first, group in groupby(spellings, key=lambda spelling: spelling[0])
    )
    return "|".join(branches) or "(?!)"
