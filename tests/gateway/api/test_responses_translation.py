"""Responses bodies as requests, and hand-made steps as responses."""

from gateway.api.responses.body import ResponsesBody
from gateway.api.responses.history import StoredHistory
from gateway.api.responses.reply import ResponseReply
from gateway.api.responses.request import translate
from gateway.errors import RequestError
from gateway.request import AnswerFormat, CustomInput, Message, PastCall, ToolChoice
from gateway.store.responses import StoredResponses
from parsers.events import Arguments, Call, CallFailed, CallStart, Reasoning, Text
from tests.gateway.api.support import played, response_events
from tests.support import WEATHER_SCHEMA

SQL = {"type": "custom", "name": "sql"}


def request_of(**fields):
    return translate(ResponsesBody.model_validate({"input": "Hi", **fields}), [], "m").request


def new_reply():
    body = ResponsesBody.model_validate({"input": "Hi", "stream": True, "tools": [SQL]})
    return ResponseReply(translate(body, [], "m"), StoredHistory(StoredResponses(None), "", body))


def events_of(events, finish="stop"):
    return response_events(played(new_reply().write, events, finish))


def test_reasoning_and_a_custom_call_come_back_as_the_turn_that_made_them():
    call = [CallStart("sql"), Arguments("SELECT "), Arguments('"1"'), Call("sql", 'SELECT "1"')]
    events = events_of([Reasoning("Hm, "), Reasoning("yes."), Text("Asking."), *call], "tool_calls")
    for kind, text in [("reasoning_text", "Hm, yes."), ("custom_tool_call_input", 'SELECT "1"')]:
        assert "".join(e.delta for e in events if e.type == f"response.{kind}.delta") == text
        assert [text in e.to_dict().values() for e in events if kind + ".done" in e.type] == [True]
    response = events[-1].response
    past = PastCall(response.output[2].call_id, "sql", 'SELECT "1"', custom=True)
    assert request_of(input=[item.to_dict() for item in response.output]).messages == (
        Message("assistant", "Asking.", calls=(past,), reasoning="Hm, yes."),
    )
    usage = response.usage
    assert (usage.input_tokens, usage.input_tokens_details.cached_tokens) == (5, 3)
    assert (usage.output_tokens, usage.output_tokens_details.reasoning_tokens) == (9, 4)


def test_a_summary_stands_in_for_reasoning_that_is_not_there():
    item = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}
    assert request_of(input=[item]).messages[0].reasoning == "Hm."


def test_part_of_a_custom_input_is_never_offered_as_done():
    start = [CallStart("sql"), Arguments("DELETE FROM boats")]
    for kind, finish, done in [("cut", "length", []), ("malformed", "stop", [""])]:
        events = events_of([*start, CallFailed(kind, "")], finish)
        assert [e.item.input for e in events if e.type.endswith(".done")] == done
        assert events[-1].response.output == []


def test_a_stream_that_fails_before_its_first_step_still_opens_properly():
    assert new_reply().failure(RequestError("Late.")).startswith(b"event: response.created\n")


def test_custom_tools_the_answer_format_and_the_effort():
    digits = {"type": "grammar", "syntax": "lark", "definition": "start: /[0-9]+/"}
    format = {"type": "json_schema", "name": "a", "schema": WEATHER_SCHEMA, "description": "Sky."}
    request = request_of(
        tools=[SQL, {"type": "custom", "name": "dial", "format": digits}],
        tool_choice=SQL,
        text={"format": format, "verbosity": "low"},
        reasoning={"effort": "none"},
    )
    assert [t.custom for t in request.tools] == [
        CustomInput(),
        CustomInput("lark", "start: /[0-9]+/"),
    ]
    assert request.tool_choice == ToolChoice("named", ("sql",))
    assert request.answer_format == AnswerFormat({"description": "Sky.", **WEATHER_SCHEMA})
    assert request.template_kwargs["enable_thinking"] is False
