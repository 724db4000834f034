"""What the hooks decide before any engine runs."""

from itertools import count
from types import SimpleNamespace
from weakref import WeakKeyDictionary

import pytest
from vllm import AsyncEngineArgs
from vllm.v1.core.sched.scheduler import Scheduler

from gateway.drafting.brief import Brief
from gateway.drafting.drafter import MAX_DRAFT_TOKENS
from gateway.drafting.step_cost import StepCost
from gateway.engines.protocol import Sampling
from gateway.engines.vllm import drafting
from gateway.engines.vllm.internals.scheduler import DraftingScheduler


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ({"speculative_config": {"method": "ngram"}}, "--speculative-config is given"),
        ({"async_scheduling": True}, "--async-scheduling is given"),
        ({"pipeline_parallel_size": 2}, "pipeline parallelism"),
    ],
)
def test_the_operators_flags_win(flags, reason):
    assert drafting.obstacle(AsyncEngineArgs(**flags)) == reason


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
    assert bool(drafting.extra_args(Sampling(9, brief=Brief(), **fields))) == is_drafted


class Running(SimpleNamespace):
    __hash__ = object.__hash__


@pytest.fixture
def drafts(pipeline, monkeypatch):
    """What a scheduler with room for `slots` requests drafts for ones that copy their prompts."""
    tokenizer, given = pipeline.planner.prompts.tokenizer, []
    text = tokenizer.encode(" ".join(f"Line {number} is to be copied." for number in range(40)))
    monkeypatch.setattr(Scheduler, "update_draft_token_ids", lambda _, ids: given.append(ids))

    def drafts(*briefs, slots=256, max_tokens=999, step_seconds=100):
        scheduler = object.__new__(DraftingScheduler)
        scheduler._tokenizer, scheduler._drafters = tokenizer, WeakKeyDictionary()
        scheduler._cost, scheduler._step_tokens = StepCost(), None
        scheduler._cost.fixed_seconds, scheduler._cost.in_tokens = step_seconds, 300
        scheduler.max_num_running_reqs = slots
        scheduler.running = [
            Running(
                request_id=str(number),
                sampling_params=SimpleNamespace(
                    extra_args=drafting.extra_args(Sampling(9, brief=b))
                ),
                prompt_token_ids=text,
                output_token_ids=text[:100],
                max_tokens=max_tokens,
                is_prefill_chunk=False,
            )
            for number, b in enumerate(briefs)
        ]
        scheduler.update_draft_token_ids(None)
        assert all(draft == text[100:][: len(draft)] for draft in given[-1].draft_token_ids)
        return [len(draft) for draft in given[-1].draft_token_ids]

    return drafts


def test_a_failing_drafter_is_dropped_and_the_others_go_on(drafts):
    assert drafts(Brief(toolkit="broken"), Brief()) == [0, MAX_DRAFT_TOKENS]


def test_all_drafts_together_fit_the_memory_that_vllm_keeps_for_logits(drafts):
    assert drafts(*[Brief()] * 4, slots=70) == [32, 32, 6]
    assert drafts(Brief(), Brief(), slots=2) == [32]


def test_a_draft_leaves_room_for_the_token_after_it(drafts):
    assert drafts(Brief(), max_tokens=110) == [9]


def test_drafting_stops_once_half_a_step_has_gone(drafts, monkeypatch):
    clock = SimpleNamespace(perf_counter=count().__next__)
    monkeypatch.setattr("gateway.engines.vllm.internals.scheduler.time", clock)
    assert drafts(*[Brief()] * 5, step_seconds=5) == [32, 32]


def test_a_release_that_was_not_tested_is_not_drafted_on(monkeypatch):
    monkeypatch.setattr(drafting.internals, "IS_CORE_KNOWN", False)
    assert drafting.obstacle(AsyncEngineArgs()) == "this vLLM has no hook for it"
