import json
from itertools import groupby

import anthropic
import pytest
from anthropic.types import ErrorResponse, Message

from gateway.errors import RequestError
from tests.gateway.api.support import (
    BROKEN_CALL,
    CALL,
    LIMA,
    MESSAGES_TOOL,
    TWO_CALLS,
    claude_client,
    message_events,
    post,
    post_message,
)
from tests.support import OSLO, user

TOOLS = [MESSAGES_TOOL]
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
USE = {"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": OSLO}
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1"}
REQUEST = {"model": "m", "max_tokens": 200, "messages": [user("Hi")]}


def final(gateway, stream, **fields):
    if not stream:
        return Message.model_validate(post_message(gateway, **fields).json())
    with claude_client(gateway).beta.messages.stream(**{**REQUEST, **fields}) as events:
        return events.get_final_message()


def test_a_stream_has_the_full_sequence_and_no_empty_block(serve):
    events = message_events(post_message(serve(CALL, level="parameter"), tools=TOOLS, stream=True))
    assert [kind for kind, _ in groupby(event.type for event in events)] == [
        *("message_start", "content_block_start", "content_block_delta", "content_block_stop"),
        *("message_delta", "message_stop"),
    ]
    assert (events[1].content_block.name, events[1].content_block.input) == ("get_weather", {})
    pieces = [event.delta.partial_json for event in events[2:-3]]
    assert len(pieces) > 5
    assert json.loads("".join(pieces)) == OSLO


def test_text_and_calls_with_their_usage(serve, stream):
    gateway = serve(TWO_CALLS)
    message = final(gateway, stream, tools=TOOLS)
    text, first, second = message.content
    assert (text.text, first.input, second.input) == ("Checking.", OSLO, LIMA)
    assert (message.stop_reason, first.id != second.id) == ("tool_use", True)
    counted = post(gateway, "messages/count_tokens", messages=[user("Hi")], tools=TOOLS).json()
    assert counted["input_tokens"] == message.usage.input_tokens == len(gateway.jobs[0].prompt)


def test_a_cut_call_is_left_out(serve, stream, granite):
    limit = len(granite.encode(TWO_CALLS)) - 2
    message = final(serve(TWO_CALLS), stream, tools=TOOLS, max_tokens=limit)
    assert [block.type for block in message.content] == ["text", "tool_use"]
    assert message.stop_reason == "max_tokens"


def test_a_malformed_call_is_text_and_no_reason_to_run_tools(serve, stream):
    message = final(serve(BROKEN_CALL, level="auto"), stream, tools=TOOLS)
    assert (message.content[-1].text, message.stop_reason) == (BROKEN_CALL, "end_turn")


def test_a_stop_sequence_is_reported(serve, stream):
    message = final(serve("one two three"), stream, stop_sequences=["x", " two"])
    assert message.content[0].text == "one"
    assert (message.stop_reason, message.stop_sequence) == ("stop_sequence", " two")


def test_blocks_reach_the_prompt_and_a_failed_result_is_marked(serve, prompt_of):
    gateway = serve()
    cached = {"type": "text", "cache_control": {"type": "ephemeral"}}
    failure = {**RESULT, "is_error": True, "content": [{**cached, "text": "no such city"}]}
    redacted = {"type": "redacted_thinking", "data": "opaque"}
    messages = [
        user("Hi"),
        {"role": "assistant", "content": [redacted, USE]},
        user([failure, {**cached, "text": "Try again."}]),
        {"role": "system", "content": "Late rule."},
    ]
    system = [{**cached, "text": "First rule."}, {**cached, "text": "Second rule."}]
    tools = [{**MESSAGES_TOOL, "input_examples": [{"city": "Bern"}], "cache_control": None}]
    post_message(gateway, system=system, messages=messages, tools=tools).raise_for_status()
    texts = ["First rule.\nSecond rule.", "Bern", CALL, "Error: no such city", "Try again.", "Late"]
    places = [prompt_of(gateway).index(text) for text in texts]
    assert places == sorted(places)


def test_a_thread_is_continued_by_making_the_sdk_send_it_again(serve, prompt_of):
    gateway = serve("Noted.")
    thread = claude_client(gateway).beta.messages.thread(model="m", max_tokens=20)
    for text in ("I am Ann.", "I am 30.", "Who am I?"):
        thread.send(user(text))
    assert (prompt_of(gateway).count("Noted."), "I am Ann." in prompt_of(gateway)) == (2, True)


def test_what_cannot_be_done_is_named_in_a_header(serve, prompt_of):
    gateway = serve()
    response = post_message(gateway, tools=[SEARCH, *TOOLS], resumption={"type": "enabled"})
    assert response.headers["callgate-ignored"] == "web_search, resumption"
    assert "web_search" not in prompt_of(gateway)


def test_a_late_error_is_raised_by_the_sdk(serve):
    def failing(job):
        yield from [100, 100]
        raise RequestError("The engine died.", status=503)

    with pytest.raises(anthropic.APIStatusError, match=r"engine died.*overloaded_error"):
        final(serve(failing), stream=True)


def test_a_bad_request_gets_anthropics_shape_before_any_stream_opens(serve, subtests):
    gateway = serve()
    forced = {"type": "tool", "name": "web_search"}
    for fields, words in [
        ({"messages": []}, "messages: List should have at least 1"),
        ({"messages": [user([{"type": "image"}])]}, "messages[0].content[0] is of type 'image'"),
        ({"messages": [user([{"type": "text"}])]}, "messages[0].content[0].text: Field required"),
        ({"messages": [user(" a" * 3000)]}, "prompt is too long"),
        ({"tools": [{"name": "f"}]}, "tools[0].input_schema: Field required"),
        ({"tools": [SEARCH], "tool_choice": forced}, "'web_search', which this server cannot run"),
        ({"tools": TOOLS, "tool_choice": {"type": "tool"}}, "tool_choice.name is required"),
        ({"tools": TOOLS, "tool_choice": {"type": "all"}}, "'auto', 'any', 'tool' or 'none'"),
        ({"container": "container_1"}, "container is not supported"),
    ]:
        with subtests.test(words):
            response = post_message(gateway, stream=True, **fields)
            error = ErrorResponse.model_validate(response.json()).error
            assert (response.status_code, error.type) == (400, "invalid_request_error")
            assert words in error.message
    for response in (post_message(gateway, model="claude"), post(gateway, "messages/batches")):
        assert ErrorResponse.model_validate(response.json()).error.type == "not_found_error"
    assert gateway.jobs == []
