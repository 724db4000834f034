"""Each API's spelling of the shared test data, and readers that hold a reply to its SDK's types."""

import asyncio
import json

import anthropic
import httpx
from anthropic.types import RawMessageStreamEvent
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from gateway.output import Step, Usage
from tests.support import OSLO, WEATHER_SCHEMA, hermes, user

ABOUT = {"name": "get_weather", "description": "Get the weather in a city."}
RESPONSES_TOOL = {"type": "function", **ABOUT, "parameters": WEATHER_SCHEMA}
MESSAGES_TOOL = {**ABOUT, "input_schema": WEATHER_SCHEMA}
LIMA = {"city": "Līma 🦙", "unit": "f"}
CALL = hermes("get_weather", OSLO)
TWO_CALLS = f"Checking.\n{CALL}\n{hermes('get_weather', LIMA)}"
# It goes wrong after its name and some arguments have been streamed.
BROKEN_CALL = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Oslo"}, "x": 1}'

_HTTP = httpx.Client(
    headers={"x-api-key": "none"}, limits=httpx.Limits(max_keepalive_connections=0), timeout=20
)
_RESPONSE_EVENT = TypeAdapter(ResponseStreamEvent)
_MESSAGE_EVENT = TypeAdapter(RawMessageStreamEvent)


def post(gateway, path, **body):
    return _HTTP.post(f"{gateway.url}/v1/{path}", json={"model": "m", **body})


def post_response(gateway, **fields):
    return post(gateway, "responses", **{"input": "Hi", **fields})


def post_message(gateway, **fields):
    return post(gateway, "messages", **{"messages": [user("Hi")], "max_tokens": 200, **fields})


def claude_client(gateway):
    return anthropic.Anthropic(base_url=gateway.url, api_key="none", max_retries=0)


def raw_events(response):
    *frames, rest = response.text.split("\n\n")
    assert (response.status_code, rest) == (200, ""), response.text
    events = []
    for frame in frames:
        name, data = frame.split("\n")
        events.append(json.loads(data.removeprefix("data: ")))
        assert name == f"event: {events[-1]['type']}"
    return events


def response_events(response):
    events = [_RESPONSE_EVENT.validate_python(event) for event in raw_events(response)]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    return events


def message_events(response):
    return [_MESSAGE_EVENT.validate_python(event) for event in raw_events(response)]


def played(write, events, finish="stop"):
    """The reply that a writer makes of hand-made events."""

    async def steps():
        for event in events:
            yield Step(0, [event], [])
        yield Step(0, [], [], finish)
        yield Usage(prompt_tokens=5, cached_tokens=3, completion_tokens=9, reasoning_tokens=4)

    async def pieces():
        return [piece async for piece in write(steps())]

    return httpx.Response(200, content=b"".join(asyncio.run(pieces())))
