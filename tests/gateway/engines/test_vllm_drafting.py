"""What is decided about drafts outside the engine's process, on the CPU build."""

import asyncio
from dataclasses import replace

import pytest
from vllm import AsyncEngineArgs

from gateway.cli.serve import parse_serve_arguments
from gateway.drafting.brief import BRIEF_KEY, Brief, read_brief
from gateway.engines.protocol import Delta, Logprobs, Sampling
from gateway.engines.vllm import drafting, engine
from gateway.errors import RequestError
from tests.support import SMOL

ARGS = AsyncEngineArgs(SMOL, enforce_eager=True)


@pytest.fixture(scope="module")
def plain():
    return drafting.engine_config(ARGS)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ({"scheduler_cls": "mine.Scheduler"}, "--scheduler-cls is given"),
        ({"pipeline_parallel_size": 2}, "pipeline parallelism"),
    ],
)
def test_the_operators_flags_win(plain, flags, reason):
    with pytest.raises(drafting.Obstacle, match=reason):
        drafting.drafting_config(replace(ARGS, **flags), plain)


def test_a_release_that_was_not_tested_is_not_drafted_on(plain, monkeypatch):
    monkeypatch.setattr(drafting.internals, "RELEASE", "0.35")
    with pytest.raises(drafting.Obstacle, match=r"drafts need vLLM 0\.36"):
        drafting.drafting_config(ARGS, plain)


def test_the_cpu_builds_release_is_not_drafted_on_with_a_gpu(plain, monkeypatch):
    monkeypatch.setattr(plain.device_config, "device_type", "cuda")
    with pytest.raises(drafting.Obstacle, match=r"on a GPU, drafts need vLLM 0\.36"):
        drafting.drafting_config(ARGS, plain)


def test_plain_chat_is_sent_a_brief_only_where_that_is_asked_for():
    chat, call = (Sampling(9, brief=Brief(toolkit)) for toolkit in ("", "tools"))
    assert chat.drafting_args(remember=True) is None
    assert read_brief(chat.drafting_args(remember=True, chat=True)[BRIEF_KEY]) == Brief()
    assert not read_brief(call.drafting_args(remember=False)[BRIEF_KEY]).remember


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ("none", "drafting calls"),
        ("near tie", "drafting calls"),
        ("start", "failed to start with drafts"),
        ("wrong", "a drafted probe came out wrong"),
        ("death", "a drafted probe came out wrong"),
    ],
)
def test_an_engine_that_drafts_wrongly_is_started_again_without(fault, outcome, monkeypatch):
    launches = []

    class Llm:
        @classmethod
        def from_vllm_config(cls, config, **_):
            launches.append(llm := cls())
            llm.drafts, llm.model_config = bool(config.speculative_config), config.model_config
            llm.is_up = not (llm.drafts and fault == "start")
            if not llm.is_up:
                raise RuntimeError("Engine core initialization failed.")
            return llm

        async def collective_rpc(self, name, args):
            pass

        async def get_supported_tasks(self):
            return ("generate",)

        def shutdown(self):
            self.is_up = False

    async def generate(self, prompt, tag, sampling, extra):
        if extra and fault == "death":
            raise RequestError("The engine has died.")
        odd = {"wrong": (8, -6.0), "near tie": (8, -0.8)}.get(extra and fault)
        for token, logprob in [(5, -0.1), odd or (6, -0.7)]:
            yield Delta([token], logprobs=[Logprobs(logprob, [])])

    monkeypatch.setattr(engine, "AsyncLLM", Llm)
    monkeypatch.setattr(engine.VllmEngine, "_generate", generate)
    monkeypatch.setattr(engine.heartbeat, "watch", lambda *_: asyncio.sleep(0))
    monkeypatch.setattr("os.environ", dict(engine.os.environ))
    create, args = parse_serve_arguments([SMOL, "--enforce-eager", "--disable-log-stats"])
    started = create(args)
    started.start()
    asyncio.run(started.finish_start())
    assert outcome in started.description
    assert [llm.drafts for llm in launches if llm.is_up] == [outcome == "drafting calls"]
