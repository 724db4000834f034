"""The token cache gives exactly the ids that the tokenizer gives."""

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, normalizers, pre_tokenizers

from gateway.prompt.token_cache import TokenCache

SPECIALS = ["<s>", "<|r|>", "<|l|>", "<|w|>", "<|n|>", "<s>>", "[A]"]
PIECES = [*SPECIALS, "<t>", " ", "  ", "\n", "a", "b", "ab", " ab", "<", ">", "é", "1"]


def small_tokenizer(pre_tokenizer, normalizer=None):
    letters = sorted({*"".join(PIECES), "▁"})
    merges = [("a", "b"), ("▁", "ab"), ("▁", "▁"), (" ", "ab"), (">", " "), ("b", "<")]
    vocabulary = {text: id for id, text in enumerate([*letters, *map("".join, merges)])}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges))
    backend.pre_tokenizer, backend.normalizer = pre_tokenizer, normalizer
    flags = [{}, {"rstrip": True}, {"lstrip": True}, {"single_word": True}, {"normalized": True}]
    backend.add_special_tokens(
        [
            AddedToken(text, special=True, **{"normalized": False, **flag})
            for text, flag in zip(SPECIALS, [*flags, {}, {"rstrip": True}], strict=True)
        ]
    )
    backend.add_tokens(["<t>"])
    return backend


BACKENDS = {
    **{
        f"metaspace-{scheme}": small_tokenizer(pre_tokenizers.Metaspace(prepend_scheme=scheme))
        for scheme in ("first", "always", "never")
    },
    "prepending-normalizer": small_tokenizer(
        None, normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    ),
    "plain": small_tokenizer(None),
}
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@pytest.mark.parametrize("backend", BACKENDS.values(), ids=BACKENDS)
@given(history=texts, more=texts, shortest=st.integers(1, 9))
def test_cached_segments_give_the_ids_of_the_whole_text(backend, history, more, shortest):
    cache = TokenCache(backend, shortest)
    for text in (history, history + more, more + history):
        assert cache.encode(text) == backend.encode(text, add_special_tokens=False).ids


def test_a_growing_history_is_tokenized_only_where_it_is_new(granite):
    class Counting:
        characters = 0

        def __getattr__(self, name):
            return getattr(granite.backend_tokenizer, name)

        def encode_batch_fast(self, texts, **options):
            self.characters += sum(map(len, texts))
            return granite.backend_tokenizer.encode_batch_fast(texts, **options)

    backend, messages = Counting(), []
    cache = TokenCache(backend)
    for turn in range(40):
        messages.append({"role": "user", "content": f" Vær {turn}?\n" * 50})
        text = granite.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        assert cache.encode(text) == granite.encode(text)
    assert backend.characters < 2 * len(text)
