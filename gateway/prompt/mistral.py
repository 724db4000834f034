"""Mistral's official format, in which mistral-common turns messages straight into token ids."""

import re
from collections.abc import Mapping
from typing import Any

import xgrammar

from gateway.prompt.template import ChatTemplate
from gateway.prompt.tokenizer import Tokenizer
from parsers.json_spelling import Json


class MistralTemplate(ChatTemplate):
    def __init__(self, reference: Any) -> None:
        super().__init__(reference, None)

    def render_open(
        self, messages: list[Json], tools: list[Json], kwargs: Mapping[str, Any]
    ) -> str | list[int]:
        return self.render([*messages[:-1], messages[-1] | {"is_open": True}], tools, kwargs)

    def text_of(self, rendered: str | list[int]) -> str:
        # Its own `decode` would leave SentencePiece's marks in place of spaces.
        pieces = (_plain(self.reference).id_to_piece(int(token)) for token in rendered)
        return "".join(pieces).replace("▁", " ").replace("<0x0A>", "\n")

    def _apply(
        self, messages: list[Json], tools: list[Json] | None, kwargs: Mapping[str, Any]
    ) -> list[int]:
        is_open = messages[-1].pop("is_open", False)
        # It has no place for a speaker's name, and before version 15 none for an effort.
        messages = [m if m["role"] == "tool" else _without(m, "name") for m in messages]
        has_effort = int(_plain(self.reference).version.value.lstrip("v")) >= 15
        effort = kwargs.get("reasoning_effort") if has_effort else None
        ids: list[int] = self.reference.apply_chat_template(
            messages,
            tools=tools,
            return_dict=False,
            reasoning_effort=effort,
            continue_final_message=is_open,
        )
        return ids


def mistral_tokenizer(reference: Any) -> Tokenizer:
    """Clients' text reaches only the template, which never makes a control token of it."""
    plain = _plain(reference)
    special = frozenset(filter(plain.is_special, range(plain.n_words)))
    if hasattr(plain, "id_to_byte_piece"):
        vocabulary = [
            plain.id_to_piece(id).encode() if id in special else plain.id_to_byte_piece(id)
            for id in range(plain.n_words)
        ]
    else:
        kind = xgrammar.VocabType.BYTE_FALLBACK
        vocabulary = xgrammar.TokenizerInfo(plain.vocab(), kind).decoded_vocab
    markers = {vocabulary[id].decode(): id for id in special}
    around_markers = re.compile(f"({'|'.join(map(re.escape, markers))})")

    def encode(text: str) -> list[int]:
        pieces = filter(None, around_markers.split(text))
        parts = ([markers[p]] if p in markers else plain.encode(p, False, False) for p in pieces)
        return [token for part in parts for token in part]

    return Tokenizer(vocabulary, special, encode)


def _plain(reference: Any) -> Any:
    return reference.tokenizer.instruct_tokenizer.tokenizer


def _without(message: Json, key: str) -> Json:
    return {name: value for name, value in message.items() if name != key}
