"""The embedded engine on whichever vLLM is installed, with only the model's process scripted."""

import os
from pathlib import Path

import httpx
import openai
import pytest
import vllm
from transformers import AutoTokenizer
from vllm.v1.engine import FinishReason

from tests.e2e.engine_core import ScriptedCore
from tests.serving import CHAT, HI, last_event
from tests.support import (
    GRANITE,
    OSLO,
    accepts,
    complete,
    hermes,
    metric,
    parsed,
    wait_until,
    weather_tool,
)

pytestmark = pytest.mark.e2e

CALL = hermes("get_weather", OSLO)
REQUEST = {**HI, "model": "m", "tools": [weather_tool(strict=True)]}


@pytest.fixture(scope="class")
def core():
    core = ScriptedCore()
    core.start()
    return core


@pytest.fixture(scope="class")
def arguments(core):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("no_device")), prepend=os.pathsep)
        yield f"{core.flags} --enforce-eager --lora-modules sql=/adapters/sql"


@pytest.fixture(scope="class")
def call_tokens():
    tokenizer = AutoTokenizer.from_pretrained(GRANITE)
    return [*tokenizer.encode(CALL), tokenizer.eos_token_id]


class TestEmbeddedVllm:
    @pytest.fixture(autouse=True)
    def play_a_call(self, core, call_tokens):
        core.tokens, core.finish = call_tokens, FinishReason.STOP

    @pytest.mark.parametrize("stream", [False, True])
    def test_the_tag_goes_in_and_a_call_comes_out(self, server, core, stream):
        content, calls, finish = complete(server.client, stream=stream, **REQUEST, seed=7)
        assert (content, parsed(calls), finish) == ("", [("get_weather", OSLO)], "tool_calls")
        request = core.requests[-1]
        tag = request.sampling_params.structured_outputs.structural_tag
        assert (accepts(tag, CALL), accepts(tag, hermes("get_weather", {}))) == (True, False)
        assert (request.sampling_params.seed, request.reasoning_ended) == (7, True)
        assert metric(server.url, "vllm:generation_tokens_total") >= len(core.tokens)
        assert f"engine: vllm {vllm.__version__}, undrafted" in server.log.read_text()

    def test_an_adapter_is_loaded_listed_and_picked_by_name(self, server, core):
        assert "/adapters/sql" in str(dict(core.utility_calls)["add_lora"])
        assert [model.id for model in server.client.models.list()] == ["m", "sql"]
        for model in ("m", "sql"):
            server.client.chat.completions.create(**HI, model=model)
        base, adapted = (request.lora_request for request in list(core.requests)[-2:])
        assert (base, adapted.lora_path) == (None, "/adapters/sql")

    @pytest.mark.parametrize("finish", [FinishReason.ERROR, FinishReason.ABORT], ids=str)
    def test_a_request_that_the_engine_fails_is_never_a_normal_finish(self, server, core, finish):
        core.finish = finish
        with pytest.raises(openai.InternalServerError):
            server.client.chat.completions.create(**REQUEST)

    def test_a_client_that_leaves_aborts_its_sequence(self, server, core):
        core.tokens = [100] * 100_000
        with server.client.chat.completions.create(**REQUEST, stream=True):
            assert len(core.running) == 1
        wait_until(lambda: not core.running)

    def test_when_the_engine_dies_its_streams_fail_and_so_does_the_process(self, server, core):
        core.tokens = [100] * 100_000
        with httpx.stream("POST", server.url + CHAT, json={**HI, "stream": True}) as reply:
            core.dying = True
            assert last_event(reply.read().decode())["error"]["message"] == "The engine has died."
        assert server.process.wait(60) == 1
        assert "callgate: The engine has died" in server.log.read_text()
