import json

import httpx
import pytest

from gateway.api.common.read_body import MAX_BODY_BYTES
from gateway.errors import RequestError
from tests.gateway.conversations import template
from tests.support import named, tool, user, weather_tool

TOOLS = [weather_tool()]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}
NAMELESS = {"role": "assistant", "tool_calls": [{"id": "call_1"}]}
NO_SCHEMA = {"type": "json_schema", "json_schema": {"name": "reply"}}
DANGLING = tool("book", {"properties": {"slot": {"$ref": "#/$defs/Slot"}}}, strict=True)
JSON = {"content-type": "application/json"}
HI = json.dumps({"messages": [user("Hi")]})


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"messages": []}, "messages", "at least 1"),
        ({"messages": ["Hi"]}, "messages[0]", "an object"),
        ({"messages": [{"role": "robot"}]}, "messages[0].role", "user, assistant"),
        ({"messages": [{"role": "user", "text": "Hi"}]}, "messages[0].content", "required"),
        ({"messages": [user([IMAGE])]}, "messages[0].content[0]", "image_url"),
        (
            {"messages": [user([{"type": "text", "text": 5}])]},
            "messages[0].content[0].text",
            "a string",
        ),
        ({"tools": TOOLS, "tool_choice": "always"}, "tool_choice", '"auto", "required", "none"'),
        ({"tools": TOOLS, "tool_choice": named("moon")}, "tool_choice", "'moon'"),
        ({"tool_choice": "required"}, "tool_choice", "no tools"),
        ({"tools": [{"type": "custom", "custom": {}}]}, "tools[0].custom.name", "required"),
        ({"tools": [{"type": "plugin"}]}, "tools[0]", "'plugin' is not supported; use one of 'fun"),
        ({"tools": TOOLS, "functions": [{"name": "f"}]}, "functions", "not both"),
        ({"functions": [{"name": "f"}], "function_call": "f"}, "function_call", '{"name"'),
        ({"function_call": "auto", "tool_choice": "none"}, "function_call", "not both"),
        ({"messages": [user(5)]}, "messages[0].content", "a string or a list"),
        ({"messages": [user([5])]}, "messages[0].content[0]", "an object with a type"),
        ({"messages": [NAMELESS]}, "messages[0].tool_calls[0].function", "needs a function"),
        ({"tools": [*TOOLS, DANGLING]}, "tools[1]", "nothing in this schema (at #/properties/slot"),
        ({"tools": [tool("f", {"type": "string"}, strict=True)]}, "tools[0]", 'must be "object"'),
        ({"temperature": 3}, "temperature", "less than or equal to 2"),
        ({"max_tokens": 0}, "max_tokens", "greater than or equal to 1"),
        ({"n": 129}, "n", "128"),
        ({"top_logprobs": 2}, "top_logprobs", "logprobs"),
        ({"logit_bias": {"999999": 1}}, "logit_bias", "999999"),
        ({"response_format": {"type": "xml"}}, "response_format", "'json_schema'"),
        ({"response_format": NO_SCHEMA}, "response_format.json_schema.schema", "required"),
        ({"chat_template": "{{ 1 }}"}, "chat_template", "not supported"),
        ({"chat_template_kwargs": {"chat_template": "x"}}, "chat_template_kwargs", "may not"),
    ],
)
def test_a_bad_request_names_its_field_before_any_stream_opens(serve, fields, param, words):
    gateway = serve()
    response = gateway.post(stream=True, **fields)
    error = response.json()["error"]
    assert (response.status_code, error["type"]) == (400, "invalid_request_error")
    assert error["param"] == param
    assert words in error["message"]
    assert gateway.jobs == []


def test_the_longest_prompt_is_served_and_a_longer_one_gets_both_counts(serve):
    gateway = serve()
    spare = 2048 - gateway.post(messages=[user("")]).json()["usage"]["prompt_tokens"]
    longest = gateway.post(messages=[user(" a" * (spare - 1))]).json()
    assert longest["usage"]["total_tokens"] == 2048
    for words, count in [(spare, "2048"), (spare + 50, "2098"), (5_000_000, "about")]:
        error = gateway.post(messages=[user(" a" * words)]).json()["error"]
        assert error["code"] == "context_length_exceeded"
        assert f"is 2048 tokens, but the messages and tools take {count}" in error["message"]


@pytest.mark.parametrize(
    ("content", "headers", "status", "words"),
    [
        (HI.encode("utf-8-sig"), {"content-type": "application/json; charset=utf-8"}, 200, "Hello"),
        (HI, {"content-type": "text/plain"}, 415, "Content-Type"),
        (HI[:-1], JSON, 400, "line 1 column"),
        (HI.replace("Hi", "\\ud83d"), JSON, 200, "Hello"),
        ("[" * 100_000, JSON, 400, "recursion limit"),
        ("[]", JSON, 400, "an object"),
        (" " * (MAX_BODY_BYTES + 1), JSON, 413, "32 MiB"),
    ],
    ids=["bom", "content-type", "cut", "surrogate", "deep", "array", "huge"],
)
def test_raw_bodies(serve, content, headers, status, words):
    response = httpx.post(f"{serve().url}/v1/chat/completions", content=content, headers=headers)
    assert response.status_code == status
    assert words in response.text


def test_an_unknown_model_or_route_is_a_404_in_the_same_shape(serve):
    gateway = serve()
    model, route = gateway.post(model="gpt-4o"), httpx.get(f"{gateway.url}/v1/nothing")
    assert (model.status_code, route.status_code) == (404, 404)
    assert model.json()["error"]["code"] == "model_not_found"
    assert "/v1/nothing" in route.json()["error"]["message"]


def failing(error, after):
    yield from [100] * after
    raise error


def test_an_engine_error_before_the_first_token_has_a_real_status(serve):
    response = serve(failing(RequestError("Overloaded.", status=503), after=0)).post(stream=True)
    assert (response.status_code, response.json()["error"]["message"]) == (503, "Overloaded.")


def test_a_later_error_ends_the_stream_and_frees_the_other_choices(serve):
    gateway = serve(failing(KeyError("private"), after=2), "word " * 1000)
    text = gateway.post(stream=True, n=2).text
    assert json.loads(text.split("data: ")[-1])["error"]["type"] == "server_error"
    assert "private" not in text
    assert gateway.engine.running == 0


def test_a_model_with_no_known_format_chats_and_refuses_only_tools(serve, with_template):
    gateway = serve(pipeline=with_template(template("{{ f.name }} was called")))
    assert gateway.complete()[0] == "Hello."
    error = gateway.post(tools=[weather_tool()]).json()["error"]
    assert (error["param"], "--tool-call-parser" in error["message"]) == ("tools", True)
