import json

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from tests.support import OSLO, accepts, hermes, named, parsed, tool, user, weather_tool

TOOLS = [weather_tool()]
STRICT = [weather_tool(strict=True)]
LIMA = {"city": "Līma 🦙", "unit": "f"}
FIRST, SECOND = hermes("get_weather", OSLO), hermes("get_weather", LIMA)
TWO_CALLS = f"Checking.\n{FIRST}\n{SECOND}"


def chunks_of(response):
    *events, done, rest = response.text.split("\n\n")
    assert (done, rest) == ("data: [DONE]", "")
    return [ChatCompletionChunk.model_validate_json(e.removeprefix("data: ")) for e in events]


def test_text_and_parallel_calls(serve, stream):
    content, calls, finish = serve(TWO_CALLS).complete(stream, tools=TOOLS)
    assert (content, finish) == ("Checking.", "tool_calls")
    assert parsed(calls) == [("get_weather", OSLO), ("get_weather", LIMA)]


def test_a_whole_reply_fits_the_sdk_type(serve, granite):
    gateway = serve(f"{FIRST}\n{SECOND}")
    reply = ChatCompletion.model_validate(gateway.post(tools=TOOLS, model="org/alias").json())
    message = reply.choices[0].message
    assert (reply.model, message.content) == ("org/alias", None)
    assert len({call.id for call in message.tool_calls}) == 2
    assert reply.usage.prompt_tokens == len(gateway.jobs[0].prompt)
    assert reply.usage.completion_tokens == len(granite.encode(f"{FIRST}\n{SECOND}")) + 1


def test_a_stream_fits_the_sdk_type_and_sends_arguments_piecemeal(serve):
    options = {"include_usage": True}
    chunks = chunks_of(serve(FIRST).post(tools=STRICT, stream=True, stream_options=options))
    *deltas, finish, usage = chunks
    head, *pieces = [call for c in deltas for call in c.choices[0].delta.tool_calls or []]
    assert deltas[0].choices[0].delta.role == "assistant"
    assert (head.index, head.type, head.function.name) == (0, "function", "get_weather")
    assert len(pieces) > 5
    assert finish.choices[0].finish_reason == "tool_calls"
    assert usage.choices == []
    assert usage.usage.total_tokens > usage.usage.prompt_tokens > 0
    assert len({chunk.id for chunk in chunks}) == 1


def test_the_sdk_stream_helper_assembles_and_parses_calls(serve):
    request = {"model": "m", "messages": [user("Hi")], "tools": [weather_tool(strict=True)]}
    with serve(TWO_CALLS).client.chat.completions.stream(**request) as events:
        calls = events.get_final_completion().choices[0].message.tool_calls
    assert [call.function.parsed_arguments for call in calls] == [OSLO, LIMA]


def test_a_cut_call_is_left_out_or_left_open(serve, granite):
    gateway = serve(TWO_CALLS, level="parameter")
    # Every argument of the second call has been written, but not the brace that ends it.
    limit = len(granite.encode(TWO_CALLS)) - 2
    content, calls, finish = gateway.complete(tools=TOOLS, max_tokens=limit)
    assert (content, parsed(calls), finish) == ("Checking.", [("get_weather", OSLO)], "length")
    content, streamed, finish = gateway.complete(True, tools=TOOLS, max_tokens=limit)
    assert (content, streamed[0], finish) == ("Checking.", calls[0], "length")
    with pytest.raises(json.JSONDecodeError):
        json.loads(streamed[1][1])


def test_parallel_off_returns_one_call_even_without_a_grammar(serve, stream):
    gateway = serve(TWO_CALLS, level="auto")
    _, calls, finish = gateway.complete(stream, tools=TOOLS, parallel_tool_calls=False)
    assert gateway.jobs[0].tag is None
    assert (parsed(calls), finish) == ([("get_weather", OSLO)], "tool_calls")


def test_allowed_tools_narrows_the_grammar_but_not_the_prompt(serve, granite):
    gateway = serve(FIRST, level="function")
    allowed = {"mode": "required", "tools": [named("get_weather")]}
    choice = {"type": "allowed_tools", "allowed_tools": allowed}
    gateway.complete(tools=[*TOOLS, tool("ring_bell", {})], tool_choice=choice)
    job = gateway.jobs[0]
    assert "ring_bell" in granite.decode(job.prompt)
    verdicts = [gateway.admits(text) for text in (FIRST, hermes("ring_bell", {}), "Hello.")]
    assert verdicts == [True, False, False]


def test_with_tags_off_forced_calls_are_plain_json(serve, stream):
    output = json.dumps([{"name": "get_weather", "arguments": OSLO}])
    gateway = serve(output, level="parameter", structural_tags=False)
    content, calls, finish = gateway.complete(stream, tools=TOOLS, tool_choice="required")
    assert (content, parsed(calls), finish) == ("", [("get_weather", OSLO)], "tool_calls")
    assert gateway.admits(output)
    assert not gateway.admits(output.replace('"c"', '"k"'))


def test_a_streaming_call_that_breaks_a_pinned_schema_is_never_completed(serve):
    """Only an engine that ignored the grammar would write it."""
    tools = [tool("f", {"properties": {"xs": {"type": "array", "maxItems": 1}}}, strict=True)]
    gateway = serve(hermes("f", {"xs": [1, 1]}))
    with pytest.raises(openai.APIError, match="maxItems"):
        gateway.complete(True, tools=tools)
    events = gateway.post(tools=tools, stream=True).text.split("data: ")[1:]
    *chunks, last = map(json.loads, events)
    calls = [call for c in chunks for call in c["choices"][0]["delta"].get("tool_calls", [])]
    assert "".join(call["function"]["arguments"] for call in calls) == '{"xs": [1, 1]'
    assert last["error"]["code"] == "invalid_tool_call"


@pytest.mark.parametrize(
    ("stop", "content"),
    [("ree", "one two th"), (["x", "two three"], "one "), ("four!", "one two three four")],
)
def test_stop_strings_end_text(serve, stream, stop, content):
    gateway = serve("one two three four")
    assert gateway.complete(stream, stop=stop) == (content, [], "stop")
    assert gateway.engine.running == 0


def test_stop_strings_do_not_cut_calls(serve, stream):
    _, calls, finish = serve(FIRST).complete(stream, tools=TOOLS, stop=["\n", "Oslo"])
    assert (parsed(calls), finish) == ([("get_weather", OSLO)], "tool_calls")


def test_special_tokens_are_dropped_from_text_but_kept_in_arguments(serve):
    arguments = {"city": "<tools>", "unit": "c"}
    gateway = serve(f"Hi<|start_of_role|>!{hermes('get_weather', arguments)}")
    content, calls, _ = gateway.complete(tools=TOOLS)
    assert (content, parsed(calls)) == ("Hi!", [("get_weather", arguments)])


def test_each_choice_has_its_own_seed_and_result(serve):
    gateway = serve(FIRST, "No call.")
    reply = ChatCompletion.model_validate(gateway.post(tools=TOOLS, n=2, seed=7).json())
    assert [(c.index, c.finish_reason) for c in reply.choices] == [(0, "tool_calls"), (1, "stop")]
    assert [job.sampling.seed for job in gateway.jobs] == [7, 8]
    choices = [chunk.choices[0] for chunk in chunks_of(gateway.post(tools=TOOLS, n=2, stream=True))]
    finishes = {c.index: c.finish_reason for c in choices if c.finish_reason}
    assert finishes == {0: "tool_calls", 1: "stop"}
    assert "".join(c.delta.content or "" for c in choices if c.index == 1) == "No call."


def test_logprobs_spell_the_content_to_the_byte(serve):
    gateway, fields = serve("A 🦙."), {"logprobs": True, "top_logprobs": 1}
    whole = ChatCompletion.model_validate(gateway.post(**fields).json()).choices[0].logprobs.content
    assert b"".join(bytes(entry.bytes) for entry in whole).decode() == "A 🦙."
    assert {len(entry.top_logprobs) for entry in whole} == {1}
    choices = [chunk.choices[0] for chunk in chunks_of(gateway.post(stream=True, **fields))]
    assert [entry for c in choices if c.logprobs for entry in c.logprobs.content] == whole


def test_sampling_falls_back_on_the_checkpoint_and_is_clamped(serve):
    gateway = serve()
    gateway.post(temperature=0, top_k=None, max_tokens=10**9, logit_bias={"5": -100})
    gateway.post(max_tokens=9, max_completion_tokens=3)
    first, second = (job.sampling for job in gateway.jobs)
    assert (first.temperature, first.top_k, first.logit_bias) == (0, 20, {5: -100})
    assert first.max_tokens == 2048 - len(gateway.jobs[0].prompt)
    assert (second.temperature, second.max_tokens) == (0.6, 3)


def test_template_kwargs_reach_the_template(serve, granite):
    gateway = serve()
    gateway.post(chat_template_kwargs={"documents": [{"text": "tide tables"}]})
    assert '{"text": "tide tables"}' in granite.decode(gateway.jobs[0].prompt)


def test_what_clients_add_or_leave_null_is_accepted(serve):
    messages = [{"role": "user", "content": "Hi", "name": None, "cache_control": {}}, user(None)]
    extras = {"user": "u", "store": False, "response_format": {"type": "text"}, "stop": ""}
    response = serve().post(messages=messages, tools=[], tool_choice=None, n=None, **extras)
    assert response.json()["choices"][0]["message"]["content"] == "Hello."


def test_the_old_functions_fields_make_a_loop_of_single_calls(serve, granite):
    gateway = serve(f"{FIRST}\n{SECOND}")
    request = {"model": "m", "messages": [user("Hi")], "functions": [TOOLS[0]["function"]]}
    create = gateway.client.chat.completions.create
    choice = create(**request, function_call={"name": "get_weather"}).choices[0]
    assert (choice.finish_reason, choice.message.tool_calls) == ("function_call", None)
    assert json.loads(choice.message.function_call.arguments) == OSLO
    assert not accepts(gateway.jobs[0].tag, "Hello.")

    result = {"role": "function", "name": "get_weather", "content": "3 degrees"}
    request["messages"] += [choice.message, result]
    *pieces, last = (chunk.choices[0] for chunk in create(**request, stream=True))
    calls = [piece.delta.function_call for piece in pieces if piece.delta.function_call]
    assert (calls[0].name, last.finish_reason) == ("get_weather", "function_call")
    assert json.loads("".join(call.arguments for call in calls)) == OSLO
    assert "<tool_response>\n3 degrees" in granite.decode(gateway.jobs[1].prompt)


def test_what_vllms_load_generator_sends_runs_to_its_limit(serve):
    fields = {"max_completion_tokens": 9, "stream_options": {"include_usage": True}}
    messages = [user([{"type": "text", "text": "Hi"}])]
    response = serve().post(messages=messages, stream=True, ignore_eos=True, **fields)
    assert chunks_of(response)[-1].usage.completion_tokens == 9
