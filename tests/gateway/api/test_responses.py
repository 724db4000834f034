import json
from itertools import groupby

import openai
import pytest
from openai.types.responses import Response

from gateway.errors import RequestError
from tests.gateway.api.support import (
    BROKEN_CALL,
    CALL,
    LIMA,
    RESPONSES_TOOL,
    TWO_CALLS,
    post,
    post_response,
    response_events,
)
from tests.support import OSLO, hermes, user

TOOLS = [RESPONSES_TOOL]
BELL = {"type": "function", "name": "ring_bell"}
SKY = {"type": "namespace", "name": "sky", "description": "Sky data.", "tools": [*TOOLS, BELL]}
SEA = {**SKY, "name": "sea"}
SEARCH = {"type": "web_search"}


def final(gateway, stream, **fields):
    response = post_response(gateway, stream=stream, **fields)
    if stream:
        return response_events(response)[-1].response
    return Response.model_validate(response.json())


def test_a_stream_has_the_full_sequence_and_adds_up_to_its_last_event(serve):
    events = response_events(post_response(serve(TWO_CALLS), tools=TOOLS, stream=True))
    text = "content_part.added output_text.delta output_text.done content_part.done"
    call = "function_call_arguments.delta function_call_arguments.done"
    items = " ".join(f"output_item.added {body} output_item.done" for body in (text, call, call))
    kinds = [kind.removeprefix("response.") for kind, _ in groupby(e.type for e in events)]
    assert kinds == f"created in_progress {items} completed".split()

    output = events[-1].response.output
    assert [e.item for e in events if e.type == "response.output_item.done"] == output
    wholes = [output[0].content[0].text, output[1].arguments, output[2].arguments]
    for index, (item, whole) in enumerate(zip(output, wholes, strict=True)):
        deltas = [e for e in events if e.type.endswith(".delta") and e.item_id == item.id]
        assert "".join(event.delta for event in deltas) == whole
        assert {event.output_index for event in deltas} == {index}
    assert (wholes[0], *map(json.loads, wholes[1:])) == ("Checking.", OSLO, LIMA)
    assert output[1].call_id != output[2].call_id


def test_a_response_repeats_its_settings_and_counts_its_tokens(serve):
    gateway = serve()
    huge = {**BELL, "parameters": {"properties": {"n": {"type": "number", "maximum": 2**70}}}}
    fields = {"instructions": "Be brief.", "metadata": {"run": "7"}, "max_output_tokens": 50}
    response = final(gateway, False, model="org/alias", tools=[huge], **fields)
    assert response.model_dump(include=set(fields)) == fields
    assert response.tools[0].parameters == huge["parameters"]
    assert (response.model, response.status) == ("org/alias", "completed")
    counted = post(gateway, "responses/input_tokens", input="Hi", tools=[huge], **fields).json()
    assert counted["input_tokens"] == response.usage.input_tokens == len(gateway.jobs[0].prompt)


def test_a_cut_call_is_never_done_and_the_response_is_incomplete(serve, granite):
    gateway = serve(TWO_CALLS, level="parameter")
    fields = {"tools": TOOLS, "max_output_tokens": len(granite.encode(TWO_CALLS)) - 2}
    events = response_events(post_response(gateway, stream=True, **fields))
    assert [e.output_index for e in events if e.type == "response.output_item.added"] == [0, 1, 2]
    assert [e.output_index for e in events if e.type == "response.output_item.done"] == [0, 1]
    assert events[-1].type == "response.incomplete"
    for response in (events[-1].response, final(gateway, False, **fields)):
        assert response.incomplete_details.reason == "max_output_tokens"
        assert [item.status for item in response.output] == ["completed", "completed"]
    assert final(gateway, False, max_output_tokens=1).output[0].status == "incomplete"


def test_a_malformed_call_becomes_text_that_the_stream_helper_accepts(serve):
    client = serve(BROKEN_CALL, level="auto").client
    with client.responses.stream(model="m", input="Hi", tools=TOOLS) as events:
        done = [event.item for event in events if event.type == "response.output_item.done"]
        response = events.get_final_response()
    assert (done[0].status, done[0].arguments) == ("incomplete", '{"city": "Oslo"')
    assert ([item.type for item in response.output], response.output_text) == (
        ["message"],
        BROKEN_CALL,
    )


def test_a_late_error_fails_the_stream_for_every_kind_of_client(serve):
    def failing(job):
        yield from [100, 100]
        raise RequestError("The engine died.", status=503)

    gateway = serve(failing)
    *_, error, failed = response_events(post_response(gateway, stream=True))
    assert (error.type, failed.type) == ("error", "response.failed")
    assert error.message == failed.response.error.message == "The engine died."
    with pytest.raises(openai.APIError, match="engine died"):
        list(gateway.client.responses.create(model="m", input="Hi", stream=True))


def test_namespaces_are_flat_for_the_model_and_apart_for_the_client(serve, stream, prompt_of):
    gateway = serve(hermes("sea__get_weather", OSLO))
    call = final(gateway, stream, tools=[SKY, SEA]).output[0]
    assert (call.namespace, call.name) == ("sea", "get_weather")
    assert prompt_of(gateway).count("About the sky tools: Sky data.") == 1
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "3"}
    final(gateway, stream, input=[user("Hi"), call.to_dict(), result])
    assert hermes("sea__get_weather", OSLO) in prompt_of(gateway)


def test_tool_choice_finds_tools_in_namespaces(serve, subtests):
    names = ["sky__get_weather", "sky__ring_bell", "sea__get_weather", "get_weather"]
    tools = [SKY, {**SEA, "tools": TOOLS}, *TOOLS, SEARCH]
    weather = {"type": "function", "name": "get_weather"}

    def allowed(*tools):
        return {"type": "allowed_tools", "mode": "required", "tools": tools}

    for choice, expected in [
        (weather, ["get_weather"]),
        (BELL, ["sky__ring_bell"]),
        ({**weather, "namespace": "sea"}, ["sea__get_weather"]),
        (allowed({"type": "namespace", "name": "sky"}, weather, SEARCH), [*names[:2], names[3]]),
    ]:
        with subtests.test(str(choice)):
            calls = {name: hermes(name, {} if "bell" in name else OSLO) for name in names}
            gateway = serve(calls[expected[0]], level="function")
            post_response(gateway, tools=tools, tool_choice=choice).raise_for_status()
            assert [n for n in names if gateway.admits(calls[n])] == expected


def test_what_codex_sends_is_served(serve, prompt_of):
    def message(role, kind, *texts):
        return {
            "type": "message",
            "role": role,
            "content": [{"type": kind, "text": t} for t in texts],
        }

    gateway = serve(CALL)
    default = {"type": "namespace", "name": "functions", "description": "", "tools": TOOLS}
    items = [
        {"type": "additional_tools", "role": "developer", "tools": [default]},
        message("developer", "input_text", "First rule."),
        message("developer", "input_text", "Second rule.", "Third rule."),
        message("user", "input_text", "Hi"),
        {"type": "reasoning", "summary": [], "content": None, "encrypted_content": None},
        message("assistant", "output_text", "Looking."),
        {
            "type": "function_call",
            "name": "get_weather",
            "arguments": json.dumps(OSLO),
            "call_id": "c",
        },
        {"type": "function_call_output", "call_id": "c", "output": "3 degrees"},
    ]
    extras = {"include": ["reasoning.encrypted_content"], "client_metadata": {"a": "b"}}
    call = final(gateway, True, input=items, tools=[], text=None, **extras).output[0]
    assert (call.namespace, call.name) == ("functions", "get_weather")
    for text in ("First rule.", "Second rule.\nThird rule.", f"Looking.\n{CALL}", "3 degrees"):
        assert text in prompt_of(gateway)


def test_what_cannot_be_done_is_named_in_a_header_and_the_log(serve, prompt_of, caplog):
    gateway = serve()
    tools = [SEARCH, *TOOLS, SEARCH, {"type": "mcp\r\nx: ü", "authorization": "secret"}]
    response = post_response(gateway, tools=tools)
    assert response.headers["callgate-ignored"] == "web_search, mcp%0D%0Ax%3A%20%C3%BC"
    assert response.headers["callgate-ignored"] in caplog.text
    assert "web_search" not in prompt_of(gateway)
    assert [tool["type"] for tool in response.json()["tools"]] == ["function"]
    counted = post(gateway, "responses/input_tokens", input="Hi", tools=[SEARCH])
    assert counted.headers["callgate-ignored"] == "web_search"
    assert "callgate-ignored" not in post_response(gateway, tools=TOOLS).headers
    reasoning = post_response(gateway, reasoning={"context": "current_turn", "mode": "pro"})
    assert reasoning.headers["callgate-ignored"] == "reasoning.context, reasoning.mode"
    many = post_response(gateway, tools=[{"type": f"hosted_{n}"} for n in range(5000)])
    assert len(many.headers["callgate-ignored"]) <= 1024


def test_logprobs_spell_the_text(serve, stream):
    fields = {"include": ["message.output_text.logprobs"], "top_logprobs": 1, "tools": TOOLS}
    part = final(serve("A  🦙.\n\nYes."), stream, **fields).output[0].content[0]
    assert b"".join(bytes(entry.bytes) for entry in part.logprobs).decode() == part.text
    assert {len(entry.top_logprobs) for entry in part.logprobs} == {1}


def test_a_bad_request_names_its_own_field_before_any_stream_opens(serve, subtests):
    gateway = serve()
    image = {"type": "input_image", "image_url": "data:image/png;base64,"}
    dangling = {**BELL, "strict": True, "parameters": {"properties": {"a": {"$ref": "#/$defs/A"}}}}
    ambiguous = {"tools": [SKY, SEA], "tool_choice": BELL}
    for fields, param, words in [
        ({"input": None, "instructions": "Hi"}, "input", "required"),
        ({"input": [{"role": "user"}]}, "input[0].content", "required"),
        ({"input": [user([image])]}, "input[0].content[0]", "'input_image'"),
        ({"input": [{"type": "function_call", "name": "f"}]}, "input[0].call_id", "required"),
        ({"tools": [SKY, {"name": "sky__ring_bell"}]}, "tools[1].name", "Two tools"),
        ({"tools": [SEARCH, {**SKY, "tools": [dangling]}]}, "tools[1].tools[0]", "$defs"),
        ({"tools": [SEARCH], "tool_choice": SEARCH}, "tool_choice", "'web_search', which this"),
        ({"tools": [SEARCH], "tool_choice": "required"}, "tool_choice", "no tools"),
        ({"tools": TOOLS, "tool_choice": "always"}, "tool_choice", '"auto", "required"'),
        ({"tools": TOOLS, "tool_choice": {"type": "function"}}, "tool_choice", '"name"'),
        ({"tools": TOOLS, "tool_choice": BELL}, "tool_choice", "'ring_bell'"),
        (ambiguous, "tool_choice", "Add the namespace"),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema", "required"),
        ({"stop": ["."]}, "stop", "not supported"),
        ({"reasoning_effort": "low"}, "reasoning_effort", "not supported"),
        ({"background": True}, "background", "not supported"),
        ({"conversation": "conv_1"}, "conversation", "not supported"),
        ({"prompt": {"id": "pmpt_1"}}, "prompt", "not supported"),
    ]:
        with subtests.test(words):
            response = post_response(gateway, stream=True, **fields)
            assert (response.status_code, response.json()["error"]["param"]) == (400, param)
            assert words in response.json()["error"]["message"]
    assert gateway.jobs == []
