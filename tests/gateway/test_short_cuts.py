"""The token cache and the template sandbox give exactly what the libraries' own ways give."""

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from jinja2.exceptions import SecurityError
from tokenizers import AddedToken, normalizers, pre_tokenizers
from transformers.utils.chat_template_utils import render_jinja_template

from gateway.prompt.sandbox import compile_template
from gateway.prompt.segments import SegmentCache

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
    cache = SegmentCache(backend, shortest)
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
    cache = SegmentCache(backend)
    for turn in range(40):
        messages.append({"role": "user", "content": f" Vær {turn}?\n" * 50})
        text = granite.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        assert cache.encode(text) == granite.encode(text)
    assert backend.characters < 2 * len(text)


MESSAGES = [{"role": "user", "content": "é", "items": 1, "_hidden": 2}, {"role": None}]


@pytest.mark.parametrize(
    "source",
    [
        "{% for m in messages %}{{ m.role }}{{ m.nothing is defined }}{{ m._hidden }}{% endfor %}",
        "{% for m in messages %}{{ loop.previtem }}{{ loop.last }}{{ loop.revindex }}{% endfor %}",
        "{% for k, v in messages[0].items() %}{{ messages[1].get(k, v) | tojson }}{% endfor %}",
        "{% for m in messages %}{% set n = namespace(a=m) %}{{ n }}{{ n.a }}{{ n.b }}{% endfor %}",
        "  {% generation %}\n{{ strftime_now('%%') }}{% endgeneration %}{{ messages[0].pop }}",
        "{% set n = namespace({'a': 1}, self=2) %}{% set n.a = n.a + n.self %}{{ n['a'] }}",
        "{% set n = namespace() %}{% set n.items %}x{% endset %}{{ n.items }}{{ n is mapping }}",
        "{% for m in messages if m.role %}{{ {'a': m}.a.content.strip().upper() }}{% endfor %}",
        "{% macro f(m, end='.') %}{{ m.role }}{{ end }}{{ caller() if caller }}{% endmacro %}"
        "{% for m in messages %}{{ f(m) }}{% call f(m, end='!') %}<{% endcall %}{% endfor %}",
    ],
)
def test_templates_render_as_in_transformers(source):
    (expected,), _ = render_jinja_template([MESSAGES], chat_template=source)
    assert compile_template(source).render(messages=MESSAGES) == expected


@pytest.mark.parametrize(
    "expression",
    [
        "messages[0].__class__.__mro__",
        "messages[0].get.__self__.clear()",
        "messages[0].pop('role')",
        "messages.append(1)",
        "namespace(a=1).__dict__.keys()",
        "namespace(__class__=1)",
        "'{0.__class__.__mro__}'.strip().format(1)",
        "namespace(a='{0.__class__.__mro__}').a.format(1)",
    ],
)
def test_the_sandbox_still_holds(expression):
    with pytest.raises(SecurityError):
        compile_template(f"{{{{ {expression} }}}}").render(messages=MESSAGES)


def test_a_template_cannot_set_a_namespaces_internals():
    with pytest.raises(SecurityError):
        compile_template("{% set n = namespace() %}{% set n.__dict__ = messages[0] %}")
