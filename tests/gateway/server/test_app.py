import re

import httpx
import pytest

from tests.support import INVOCATIONS, OSLO, hermes, metric, wait_until, weather_tool

TOOLS = [weather_tool()]
CALL = hermes("get_weather", OSLO)


def test_models_health_and_docs(serve):
    gateway = serve()
    assert [model.id for model in gateway.client.models.list()] == ["m", "org/alias"]
    assert gateway.client.models.retrieve("org/alias").max_model_len == 2048
    assert httpx.get(f"{gateway.url}/docs").status_code == 200
    description = httpx.get(f"{gateway.url}/openapi.json")
    references = set(re.findall(r'"#/components/schemas/(\w+)"', description.text))
    assert (
        {"ChatBody", "ChatCustomTool"}
        < references
        <= description.json()["components"]["schemas"].keys()
    )
    assert httpx.get(f"{gateway.url}/health").status_code == 200
    gateway.engine.healthy = False
    assert httpx.get(f"{gateway.url}/health").status_code == 503


@pytest.mark.parametrize("n", [1, 3])
def test_a_client_that_leaves_frees_the_engine(serve, stream, n):
    # The call's arguments come first, so a stream has nothing to send either.
    gateway = serve('<tool_call>{"arguments": {"city": "' + "word " * 1500)
    gateway.engine.seconds_per_token = 0.05
    with pytest.raises(httpx.ReadTimeout):
        gateway.post(stream=stream, n=n, tools=TOOLS, timeout=1)
    assert len(gateway.jobs) == n
    wait_until(lambda: metric(gateway.url, "callgate_requests_total", status="disconnected") == 1)
    assert gateway.engine.running == 0


@pytest.mark.parametrize(
    ("output", "fields", "invocation", "outcome"),
    [
        (CALL, {}, "tool_call", "tool_call"),
        (CALL, {"tool_choice": "required"}, "tool_call", "tool_call"),
        ("No need.", {}, "no_tool_call", "text"),
        ("No need.", {"tool_choice": "none"}, "no_tool_call", "text"),
        (hermes("unknown", {}), {}, "no_tool_call", "malformed"),
        (CALL, {"max_tokens": 12}, "no_tool_call", "cut"),
        (hermes("get_weather", {"city": 5}), {}, "tool_call", "schema_violation"),
    ],
)
def test_each_choice_is_counted_once(serve, stream, output, fields, invocation, outcome):
    gateway = serve(output, level="auto")
    gateway.post(tools=TOOLS, n=2, stream=stream, **fields)
    labels = {
        "model_name": "m",
        "request_type": "chat_completions",
        "mode": "streaming" if stream else "non_streaming",
        "outcome": invocation,
    }
    assert metric(gateway.url, INVOCATIONS, **labels) == metric(gateway.url, INVOCATIONS) == 2
    assert metric(gateway.url, "callgate_choices_total", outcome=outcome) == 2


def test_requests_without_tools_count_only_as_requests(serve):
    gateway = serve()
    usage = gateway.post(model="org/alias").json()["usage"]
    gateway.post(model="made-up")
    url = gateway.url
    assert metric(url, INVOCATIONS) == 0
    assert metric(url, "callgate_requests_total", status="ok") == 1
    assert metric(url, "callgate_requests_total", status="client_error") == 1
    assert metric(url, "callgate_tokens_total", kind="prompt") == usage["prompt_tokens"]
    assert metric(url, "callgate_tokens_total", kind="completion") == usage["completion_tokens"]
    assert metric(url, "callgate_request_duration_seconds_count") == 1
    assert metric(url, "callgate_time_to_first_token_seconds_count") == 1
    assert set(re.findall(r'model_name="(.*?)"', httpx.get(f"{url}/metrics").text)) == {"m"}
