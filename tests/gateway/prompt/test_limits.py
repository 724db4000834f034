"""The work on a prompt is bounded, whatever the client sends and the template does with it."""

import json
from dataclasses import replace

import pydantic_core
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.errors import ContextOverflow, RequestError
from gateway.prompt.client_json import MAX_VALUES, with_whole_characters
from gateway.prompt.limits import Limits
from gateway.prompt.time_limit import Overtime, within
from gateway.request import Message, PastCall
from grammars.confinement import WouldWait, without_waiting
from tests.gateway.conversations import QUESTION, request, said, template


def endless():
    while True:
        try:
            sum(range(100))
        except Exception:
            continue


def test_endless_work_leaves_the_usual_threads_and_is_then_stopped():
    with without_waiting(), pytest.raises(WouldWait):
        within(0.2, endless)
    with pytest.raises(Overtime):
        within(0.2, endless)
    assert within(0.2, lambda: 5) == 5


def test_a_template_that_never_ends_is_refused(with_template):
    spin = "{% for a in range(n or 0) %}{% for b in range(n) %}{% endfor %}{% endfor %}"
    prompts = with_template(template(end=spin)).planner.prompts
    asked = replace(request(QUESTION), template_kwargs={"n": 99_999})
    with pytest.raises(RequestError, match="template takes too long"):
        prompts.count_tokens(asked, (), 2048)


class Words:
    """A tokenizer that notes what it is given."""

    def __init__(self):
        self.sizes = []

    def encode(self, text):
        self.sizes.append(len(text))
        return [0] * text.count(" ")


@pytest.mark.parametrize("work", [Limits.encode, Limits.count])
def test_a_vast_text_is_refused_on_its_beginning_with_an_estimate(work):
    tokenizer = Words()
    with pytest.raises(ContextOverflow, match="about 4000000 tokens"):
        work(Limits(2048), tokenizer, " a" * 4_000_000)
    assert max(tokenizer.sizes) <= 2**16
    assert sum(tokenizer.sizes) < 2**21


def test_a_long_text_that_fits_is_tokenized_whole():
    tokenizer, text = Words(), (" " + "a" * 999) * 1000
    assert len(Limits(1001).encode(tokenizer, text)) == Limits(9).count(Words(), text) == 1000
    assert tokenizer.sizes[-1] == len(text)


def test_a_vast_text_of_few_tokens_is_not_tokenized_whole():
    with pytest.raises(ContextOverflow):
        Limits(2048).encode(tokenizer := Words(), "a" * 2**21)
    assert max(tokenizer.sizes) <= 2**16


def test_a_vast_request_is_not_rendered(with_template):
    prompts = with_template(template(check="m.content | length > 999")).planner.prompts
    with pytest.raises(ContextOverflow):
        prompts.count_tokens(request(said("user", "<|pad|>" * 700_000)), (), 2048)


@pytest.mark.parametrize("before", ["{}", '{"cut": "in a string'])
def test_the_values_of_past_arguments_count_together(pipeline, before):
    half = json.dumps({"a": [0] * (MAX_VALUES // 2)})
    calls = tuple(PastCall("c", "f", text) for text in (before, half, half))
    with pytest.raises(RequestError, match="250,000 JSON values"):
        pipeline.planner.prompts.build(request(Message("assistant", "", calls=calls)), (), 2048)


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "\\", "ud83d", "ude00", "é"])).map("".join))
def test_only_halves_of_characters_are_replaced(text):
    expected = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    assert pydantic_core.from_json(with_whole_characters(json.dumps(text).encode())) == expected
