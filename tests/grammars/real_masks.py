"""A tag's masks over a real vocabulary, along a text as the tokenizer would split it."""

import time
from typing import NamedTuple

import xgrammar
from transformers import AutoTokenizer

from parsers.description import words
from tests.grammars.building import written
from tests.support import GRANITE


class Step(NamedTuple):
    text: str
    is_admitted: bool
    seconds: float


class RealMasks:
    def __init__(self, format):
        self._tokenizer = AutoTokenizer.from_pretrained(GRANITE)
        pieces = words(written(format, {"a": "x"}))
        markers = [p for p in pieces if p[0] + p[-1] == "<>" and "parameter" not in p]
        self._tokenizer.add_tokens([marker for marker in markers if "=" not in marker])
        size = len(self._tokenizer)
        info = xgrammar.TokenizerInfo.from_huggingface(self._tokenizer, vocab_size=size)
        self._compiler = xgrammar.GrammarCompiler(info, max_threads=1, cache_limit_bytes=2**30)
        self._mask = xgrammar.allocate_token_bitmask(1, size).numpy()

    def steps(self, tag, text):
        """As far as the grammar takes the text."""
        matcher = xgrammar.GrammarMatcher(self._compiler.compile_structural_tag(tag))
        for token in self._tokenizer.encode(text):
            started = time.thread_time()
            matcher.fill_next_token_bitmask(self._mask)
            seconds = time.thread_time() - started
            if not matcher.accept_token(token):
                return
            is_admitted = bool(self._mask[0, token // 32] >> token % 32 & 1)
            yield Step(self._tokenizer.decode([token]), is_admitted, seconds)
