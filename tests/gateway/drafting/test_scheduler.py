"""What the hooks decide before any engine runs."""

from types import SimpleNamespace
from weakref import WeakKeyDictionary

import pytest
from vllm import AsyncEngineArgs

from gateway.drafting.brief import Brief
from gateway.engines import vllm_drafting
from gateway.engines.protocol import Sampling
from gateway.engines.vllm_scheduler import DraftingScheduler


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ({"speculative_config": {"method": "ngram"}}, "--speculative-config is given"),
        ({"async_scheduling": True}, "--async-scheduling is given"),
        ({"pipeline_parallel_size": 2}, "pipeline parallelism"),
    ],
)
def test_the_operators_flags_win(flags, reason):
    assert vllm_drafting.obstacle(AsyncEngineArgs(**flags)) == reason


@pytest.mark.parametrize(
    ("fields", "is_drafted"),
    [
        ({}, True),
        ({"seed": 1, "temperature": 0}, True),
        ({"seed": 1}, False),
        ({"logit_bias": {1: 1.0}}, False),
        ({"min_p": 0.1}, False),
    ],
)
def test_a_request_whose_output_a_draft_could_change_gets_none(fields, is_drafted):
    assert bool(vllm_drafting.extra_args(Sampling(9, brief=Brief(), **fields))) == is_drafted


def test_a_failing_drafter_is_dropped_and_its_request_goes_on(pipeline):
    class Request(SimpleNamespace):
        __hash__ = object.__hash__

    def request(**brief):
        extra = vllm_drafting.extra_args(Sampling(99, brief=Brief(**brief)))
        text = tokenizer.encode("A sentence that is long enough to be copied once it has begun.")
        return Request(
            request_id="r",
            sampling_params=SimpleNamespace(extra_args=extra),
            prompt_token_ids=text,
            output_token_ids=text[:6],
            max_tokens=99,
        )

    scheduler = object.__new__(DraftingScheduler)
    tokenizer = scheduler._tokenizer = pipeline.prompts.tokenizer
    scheduler._drafters = WeakKeyDictionary()
    assert scheduler._draft(request(toolkit="broken"), 25, 32) == []
    assert tokenizer.text_of(scheduler._draft(request(), 25, 32)).startswith(" to be")
