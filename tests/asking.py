"""One Chat Completions case, asked through any API's SDK, as (text, [(name, arguments)])."""

import json

import anthropic
import openai

from tests.support import complete, parsed


def via_chat(url, case, stream):
    fields = {key: case[key] for key in ("messages", "tools", "tool_choice") if key in case}
    text, calls, _ = complete(
        _openai(url), stream=stream, model="m", temperature=0, max_tokens=200, **fields
    )
    return text, parsed(calls)


def via_responses(url, case, stream):
    items = []
    for message in case["messages"]:
        if message["role"] == "tool":
            result = {"call_id": message["tool_call_id"], "output": message["content"]}
            items.append({"type": "function_call_output", **result})
        elif calls := message.get("tool_calls"):
            items += [{"type": "function_call", "call_id": c["id"], **c["function"]} for c in calls]
        else:
            items.append(message)
    choice = case.get("tool_choice", "auto")
    if names := _allowed(case):
        tools = [{"type": "function", "name": name} for name in names]
        choice = {"type": "allowed_tools", "mode": "auto", "tools": tools}
    reply = _openai(url).responses.create(
        model="m",
        input=items,
        tools=[{"type": "function", **tool["function"]} for tool in case["tools"]],
        tool_choice=choice,
        temperature=0,
        max_output_tokens=200,
        stream=stream,
    )
    reply = list(reply)[-1].response if stream else reply
    calls = [(item.name, item.arguments) for item in reply.output if item.type == "function_call"]
    return reply.output_text, parsed(calls)


def via_messages(url, case, stream):
    """This API has no `allowed_tools`, so the other tools are left out."""
    messages = []
    for message in case["messages"]:
        if message["role"] == "tool":
            result = {"tool_use_id": message["tool_call_id"], "content": message["content"]}
            messages.append({"role": "user", "content": [{"type": "tool_result", **result}]})
        elif calls := message.get("tool_calls"):
            messages.append({"role": "assistant", "content": list(map(_tool_use, calls))})
        else:
            messages.append(message)
    functions = [tool["function"] for tool in case["tools"]]
    request = {
        "model": "m",
        "messages": messages,
        "tools": [
            {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]}
            for f in functions
            if f["name"] in (_allowed(case) or [f["name"]])
        ],
        "tool_choice": {"type": "any" if case.get("tool_choice") == "required" else "auto"},
        "max_tokens": 200,
        "extra_body": {"temperature": 0},
    }
    client = anthropic.Anthropic(base_url=url, api_key="none", max_retries=0).messages
    if stream:
        with client.stream(**request) as events:
            blocks = events.get_final_message().content
    else:
        blocks = client.create(**request).content
    text = "".join(block.text for block in blocks if block.type == "text")
    return text, [(block.name, block.input) for block in blocks if block.type == "tool_use"]


EVERY_WAY = [
    (via, stream) for via in (via_chat, via_responses, via_messages) for stream in (False, True)
]


def _openai(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)


def _allowed(case):
    choice = case.get("tool_choice")
    tools = choice["allowed_tools"]["tools"] if isinstance(choice, dict) else ()
    return [tool["function"]["name"] for tool in tools]


def _tool_use(call):
    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
    return {"type": "tool_use", "id": call["id"], "name": name, "input": arguments}
