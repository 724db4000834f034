"""The fields that vLLM adds to OpenAI's."""

import json
from dataclasses import replace

import pytest

from gateway.api.chat.body import ChatBody
from gateway.api.common.unsupported import refuse_unsupported
from gateway.errors import RequestError
from tests.support import OSLO, accepts, hermes, named, weather_tool

# They label a request, tune how it is sent, or matter only beside a field that is refused.
HARMLESS = {
    *("user", "request_id", "session_id", "stream_interval"),
    *("length_penalty", "truncation_side", "routed_experts_prompt_start", "return_mm_kwargs"),
    *("spaces_between_special_tokens", "media_io_kwargs", "mm_processor_kwargs"),
}


def unheeded(theirs, ours):
    def is_refused(name):
        try:
            refuse_unsupported({name: "anything"})
        except RequestError:
            return True
        return False

    names = theirs.model_fields.keys() - ours.model_fields.keys() - HARMLESS
    return sorted(name for name in names if not is_refused(name))


def test_no_field_of_the_installed_vllm_is_ignored_silently():
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest

    assert unheeded(ChatCompletionRequest, ChatBody) == []


def test_the_engine_gets_its_fields(serve):
    gateway, fields = serve(), {"priority": -1, "min_tokens": 2, "stop_token_ids": [7]}
    gateway.post(**fields)
    assert {name: getattr(gateway.jobs[0].sampling, name) for name in fields} == fields


def test_kv_transfer_params_go_with_the_first_prompt_alone_and_come_back(serve):
    gateway = serve(
        hermes("get_weather", {"city": "Oslo", "unit": "k"}), hermes("get_weather", OSLO)
    )
    generate, given = gateway.engine.generate, {"do_remote_decode": True}

    async def with_blocks(*job):
        async for delta in generate(*job):
            yield replace(delta, kv_transfer_params=job[2].kv_transfer_params and {"blocks": [1]})

    gateway.engine.generate = with_blocks
    forced = {"tools": [weather_tool()], "tool_choice": named("get_weather")}
    reply = gateway.post(kv_transfer_params=given, **forced).json()
    assert [job.sampling.kv_transfer_params for job in gateway.jobs] == [given, None]
    assert (
        len(gateway.jobs[0].prompt)
        == gateway.post(**forced, max_tokens=1).json()["usage"]["prompt_tokens"]
    )
    assert reply["kv_transfer_params"] == {"blocks": [1]}


def test_token_ids_come_back(serve, granite, stream):
    gateway = serve("Hello there.")
    text = gateway.post(return_token_ids=True, stream=stream).text
    parts = [json.loads(p) for p in (text.split("data: ")[1:-1] if stream else [text])]
    tokens = [token for part in parts for token in part["choices"][0].get("token_ids", ())]
    assert parts[0]["prompt_token_ids"] == gateway.jobs[0].prompt
    assert tokens == [*granite.encode("Hello there."), granite.eos_token_id]


@pytest.mark.parametrize(("skip", "text"), [(True, "ab"), (False, "a<|end_of_role|>b")])
def test_special_tokens_can_be_kept(serve, skip, text):
    gateway = serve("a<|end_of_role|>b")
    assert gateway.complete(extra_body={"skip_special_tokens": skip})[0] == text


@pytest.mark.parametrize(
    ("asked", "output", "text", "other"),
    [
        ({"choice": ["yes", 'say "no"']}, r'"say \"no\""', 'say "no"', '"maybe"'),
        ({"regex": r"\d+-\d"}, '"12-3"', "12-3", '"12-34"'),
        ({"json": '{"type": "array"}'}, "[1]", "[1]", "{}"),
        ({"json_object": True}, "{}", "{}", "[1]"),
    ],
)
def test_structured_outputs_bind_the_answer(serve, stream, asked, output, text, other):
    gateway = serve(output)
    assert gateway.complete(stream, extra_body={"structured_outputs": asked})[0] == text
    assert [accepts(gateway.jobs[0].tag, each) for each in (output, other)] == [True, False]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"structured_outputs": {"grammar": "root ::= x"}}, "structured_outputs.grammar"),
        ({"structured_outputs": {"regex": "a", "choice": ["a"]}}, "structured_outputs"),
        ({"structured_outputs": {"regex": "("}}, "response_format"),
        ({"stop_token_ids": [10**7]}, "stop_token_ids"),
        ({"min_tokens": 5, "response_format": {"type": "json_object"}}, "min_tokens"),
    ],
)
def test_what_cannot_be_honoured_is_refused(serve, fields, param):
    reply = serve().post(**fields)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)
