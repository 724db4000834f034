"""Reasoning, custom tools and answer formats over HTTP, read back by each API's SDK."""

import json
from dataclasses import dataclass, field, replace

import anthropic
import openai
import pytest

from parsers.thinking import THINK
from tests.gateway.api.support import CALL, MESSAGES_TOOL, RESPONSES_TOOL, claude_client
from tests.support import OSLO, hermes, parsed, replanned, user, weather_tool

THOUGHT = "They want the weather."
THINKING = f"<think>\n{THOUGHT}\n</think>\n\n"
# No grammar holds `uniqueItems`, so only validation does.
PORTS = {
    "type": "object",
    "properties": {"ports": {"type": "array", "items": {"type": "string"}, "uniqueItems": True}},
    "required": ["ports"],
}
ANSWER, REPEATED = '{"ports": ["Oban", "Brest"]}', '{"ports": ["Oban", "Oban"]}'
SQL = 'SELECT "naïve 🦙"\n\tFROM t\\;'


@dataclass
class Received:
    reasoning: str = ""
    text: str = ""
    calls: list = field(default_factory=list)
    is_cut: bool = False
    reasoning_tokens: int = field(default=0, compare=False)


def via_chat(gateway, stream, schema=None, forced=False, limit=200, custom=None):
    request = {"model": "m", "messages": [user("Hi")], "max_tokens": limit}
    if custom and "syntax" in custom:
        custom = {"type": "grammar", "grammar": custom}
    sql = {"type": "custom", "custom": {"name": "sql", "format": custom}}
    request["tools"] = [sql if custom else weather_tool()]
    request["tool_choice"] = "required" if forced else "auto"
    if schema:
        answer = {"name": "a", "schema": schema, "strict": True}
        request["response_format"] = {"type": "json_schema", "json_schema": answer}
    create = gateway.client.chat.completions.create
    if stream:
        *chunks, last = create(**request, stream=True, stream_options={"include_usage": True})
        parts, end = [chunk.choices[0].delta for chunk in chunks], chunks[-1].choices[0]
    else:
        last = create(**request)
        parts, end = [last.choices[0].message], last.choices[0]
    turn = Received(is_cut=end.finish_reason == "length")
    turn.reasoning_tokens = last.usage.completion_tokens_details.reasoning_tokens
    for part in (part.to_dict() for part in parts):
        turn.reasoning += part.get("reasoning", "")
        turn.text += part.get("content") or ""
        for call in part.get("tool_calls", ()):
            piece = call["custom" if custom else "function"]
            name, text = (piece["name"], "") if "id" in call else turn.calls.pop()
            turn.calls.append((name, text + piece["input" if custom else "arguments"]))
    return turn if custom else replace(turn, calls=parsed(turn.calls))


def via_responses(gateway, stream, schema=None, forced=False, limit=200, custom=None):
    request = {"model": "m", "input": "Hi", "max_output_tokens": limit}
    sql = {"type": "custom", "name": "sql", "format": {"type": "grammar", **(custom or {})}}
    request["tools"] = [sql if custom else RESPONSES_TOOL]
    request["tool_choice"] = "required" if forced else "auto"
    if schema:
        answer = {"type": "json_schema", "name": "a", "schema": schema, "strict": True}
        request["text"] = {"format": answer}
    reply = gateway.client.responses.create(**request, stream=stream)
    events = list(reply) if stream else []
    response = events[-1].response if stream else reply
    turn = Received(text=response.output_text, is_cut=response.status == "incomplete")
    turn.reasoning_tokens = response.usage.output_tokens_details.reasoning_tokens
    for item in response.output:
        if item.type in ("reasoning", "message"):
            text = item.content[0].text
            turn.reasoning += text if item.type == "reasoning" else ""
        else:
            text = item.input if custom else item.arguments
            turn.calls.append((item.name, text if custom else json.loads(text)))
        deltas = [e.delta for e in events if e.type.endswith(".delta") and e.item_id == item.id]
        assert not stream or "".join(deltas) == text
    return turn


def via_messages(gateway, stream, schema=None, forced=False, limit=200):
    request = {"model": "m", "messages": [user("Hi")], "max_tokens": limit}
    request |= {"tools": [MESSAGES_TOOL], "tool_choice": {"type": "any" if forced else "auto"}}
    if schema:
        request["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    messages = claude_client(gateway).messages
    if stream:
        with messages.stream(**request) as events:
            message = events.get_final_message()
    else:
        message = messages.create(**request)
    return Received(
        "".join(block.thinking for block in message.content if block.type == "thinking"),
        "".join(block.text for block in message.content if block.type == "text"),
        [(block.name, block.input) for block in message.content if block.type == "tool_use"],
        message.stop_reason == "max_tokens",
        message.usage.output_tokens_details.thinking_tokens,
    )


OPENAIS = [(via, stream) for via in (via_chat, via_responses) for stream in (False, True)]
EVERY_WAY = [*OPENAIS, (via_messages, False), (via_messages, True)]


@pytest.fixture
def thinker(serve, pipeline):
    thinking = replanned(pipeline, dialect=replace(pipeline.planner.dialect, thinking=THINK))
    return lambda *outputs: serve(*outputs, pipeline=thinking)


@pytest.mark.parametrize(
    ("output", "options", "expected"),
    [
        (THINKING + "Mild.", {}, Received(THOUGHT, "Mild.")),
        (THINKING + CALL, {"forced": True}, Received(THOUGHT, "", [("get_weather", OSLO)])),
        (THINKING + CALL, {"limit": 4}, Received("They want", is_cut=True)),
        (THINKING + ANSWER, {"schema": PORTS}, Received(THOUGHT, ANSWER)),
        (ANSWER, {"schema": PORTS, "limit": 2}, Received("", '{"ports', is_cut=True)),
        (CALL, {"schema": PORTS}, Received(calls=[("get_weather", OSLO)])),
        (f"<think>{CALL} or not</think>No.", {}, Received(f"{CALL} or not", "No.")),
    ],
    ids=["text", "forced", "cut", "answer", "cut answer", "call for answer", "call in thought"],
)
def test_a_turn_reads_the_same_everywhere(thinker, output, options, expected):
    gateway = thinker(output)
    turns = [via(gateway, stream, **options) for via, stream in EVERY_WAY]
    assert turns == [expected] * len(EVERY_WAY)
    assert {turn.reasoning_tokens > 0 for turn in turns} == {bool(expected.reasoning)}
    assert gateway.jobs == gateway.jobs[:1] * len(EVERY_WAY)
    assert gateway.admits(output)


@pytest.mark.parametrize(("forced", "admitted"), [(False, [CALL, ANSWER]), (True, [CALL])])
def test_an_answer_format_bans_prose_and_a_forced_tool_outranks_it(serve, forced, admitted):
    gateway = serve(CALL)
    for via in (via_chat, via_responses, via_messages):
        via(gateway, False, PORTS, forced)
        assert list(filter(gateway.admits, [CALL, ANSWER, "Mild.", '{"ports": 5}'])) == admitted


def test_an_invalid_answer_is_told_to_the_model_unseen_and_its_reasoning_is_kept(
    thinker, prompt_of
):
    gateway = thinker(THINKING + REPEATED, ANSWER)
    for via, stream in EVERY_WAY:
        assert via(gateway, stream, PORTS) == Received(THOUGHT, ANSWER)
        assert "has non-unique elements" in prompt_of(gateway).partition(REPEATED)[2]


def test_an_answer_that_stays_invalid_is_an_error(serve):
    gateway = serve(REPEATED)
    for via, stream in EVERY_WAY:
        with pytest.raises((openai.APIError, anthropic.APIError), match="uniqueItems"):
            via(gateway, stream, PORTS)


@pytest.mark.parametrize(
    ("format", "right", "wrong"),
    [
        ({"type": "text"}, SQL, 5),
        ({"syntax": "regex", "definition": r"SELECT \d+"}, "SELECT 12", "SELECT x"),
        ({"syntax": "lark", "definition": 'start: "GO" ("\\n" /[a-z]+/)+'}, "GO\nup\non", "GO up"),
    ],
    ids=["text", "regex", "lark"],
)
def test_a_custom_tool_gets_raw_input_that_fits_its_grammar(thinker, format, right, wrong):
    gateway = thinker(THINKING + hermes("sql", {"input": right}))
    for via, stream in OPENAIS:
        assert via(gateway, stream, custom=format) == Received(THOUGHT, "", [("sql", right)])
        admitted = [gateway.admits(hermes("sql", {"input": text})) for text in (right, wrong)]
        assert admitted == [True, False]
