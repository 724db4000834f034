"""One conversation, spelled for each API, makes the same job and gets the same calls."""

import json

import pytest

from tests.gateway.api.support import (
    LIMA,
    MESSAGES_TOOL,
    RESPONSES_TOOL,
    TWO_CALLS,
    claude_client,
)
from tests.support import INVOCATIONS, OSLO, complete, metric, named, parsed, user, weather_tool

RULE, QUESTION, REMARK, NEXT = "Be brief.", "Oslo and Līma?", "Checking.", "And tomorrow?"
PAST = {"a": OSLO, "b": LIMA}
# Out of the calls' order.
RESULTS = {"b": "75 degrees", "a": "3 degrees"}


def via_chat(gateway, stream, choice, strict, parallel):
    calls = [
        {"id": id, "function": {"name": "get_weather", "arguments": json.dumps(arguments)}}
        for id, arguments in PAST.items()
    ]
    content, calls, _ = complete(
        gateway.client,
        stream=stream,
        model="m",
        messages=[
            {"role": "system", "content": RULE},
            user(QUESTION),
            {"role": "assistant", "content": REMARK, "tool_calls": calls},
            *({"role": "tool", "tool_call_id": id, "content": r} for id, r in RESULTS.items()),
            user(NEXT),
        ],
        tools=[weather_tool(strict=strict)],
        tool_choice=named("get_weather") if choice == "named" else choice,
        parallel_tool_calls=parallel,
        max_tokens=200,
    )
    return content, parsed(calls)


def via_responses(gateway, stream, choice, strict, parallel):
    call, result = (
        {"type": "function_call", "name": "get_weather"},
        {"type": "function_call_output"},
    )
    response = gateway.client.responses.create(
        stream=stream,
        model="m",
        instructions=RULE,
        input=[
            user(QUESTION),
            {"role": "assistant", "content": REMARK},
            *({**call, "call_id": id, "arguments": json.dumps(a)} for id, a in PAST.items()),
            *({**result, "call_id": id, "output": r} for id, r in RESULTS.items()),
            user(NEXT),
        ],
        tools=[{**RESPONSES_TOOL, "strict": strict}],
        tool_choice={"type": "function", "name": "get_weather"} if choice == "named" else choice,
        parallel_tool_calls=parallel,
        max_output_tokens=200,
    )
    response = list(response)[-1].response if stream else response
    calls = [(item.name, item.arguments) for item in response.output if item.type != "message"]
    return response.output_text, parsed(calls)


def via_messages(gateway, stream, choice, strict, parallel):
    use, result = {"type": "tool_use", "name": "get_weather"}, {"type": "tool_result"}
    uses = [{**use, "id": id, "input": arguments} for id, arguments in PAST.items()]
    results = [{**result, "tool_use_id": id, "content": r} for id, r in RESULTS.items()]
    choices = {"required": {"type": "any"}, "named": {"type": "tool", "name": "get_weather"}}
    request = {
        "model": "m",
        "system": RULE,
        "messages": [
            user(QUESTION),
            {"role": "assistant", "content": [{"type": "text", "text": REMARK}, *uses]},
            user([*results, {"type": "text", "text": NEXT}]),
        ],
        "tools": [{**MESSAGES_TOOL, "strict": strict}],
        "tool_choice": {
            **choices.get(choice, {"type": choice}),
            "disable_parallel_tool_use": not parallel,
        },
        "max_tokens": 200,
    }
    messages = claude_client(gateway).messages
    if stream:
        with messages.stream(**request) as events:
            blocks = events.get_final_message().content
    else:
        blocks = messages.create(**request).content
    text = "".join(block.text for block in blocks if block.type == "text")
    return text, [(block.name, block.input) for block in blocks if block.type == "tool_use"]


APIS = {"chat_completions": via_chat, "responses": via_responses, "messages": via_messages}


@pytest.mark.parametrize(
    ("choice", "strict", "parallel", "level", "calls"),
    [
        ("auto", False, True, "parameter", [OSLO, LIMA]),
        ("auto", False, False, "auto", [OSLO]),
        ("auto", True, True, "auto", [OSLO, LIMA]),
        ("required", False, True, "function", [OSLO, LIMA]),
        ("named", False, True, "parameter", [OSLO]),
        ("none", False, True, "parameter", []),
    ],
)
def test_the_three_apis_agree(serve, choice, strict, parallel, level, calls):
    remark = "" if choice in ("required", "named") else REMARK
    gateway = serve(TWO_CALLS.replace(f"{REMARK}\n", remark) if calls else REMARK, level=level)
    for name, ask in APIS.items():
        for stream in (False, True):
            answer = ask(gateway, stream, choice, strict, parallel)
            assert answer == (remark, [("get_weather", arguments) for arguments in calls])
        outcome = "tool_call" if calls else "no_tool_call"
        assert metric(gateway.url, INVOCATIONS, request_type=name, outcome=outcome) == 2
    # A job is the prompt's tokens, the grammar and the sampling.
    assert gateway.jobs == [gateway.jobs[0]] * 6
