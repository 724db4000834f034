"""Messages bodies as requests, and hand-made steps as messages."""

import pytest

from gateway.api.messages.body import MessagesBody
from gateway.api.messages.reply import MessageReply
from gateway.api.messages.request import to_request
from gateway.request import AnswerFormat, Message
from parsers.events import Reasoning, Text
from tests.gateway.api.support import message_events, played
from tests.support import WEATHER_SCHEMA, user

THOUGHT = [Reasoning("Hm, "), Reasoning("yes."), Text("Done.")]
FORMAT = {"type": "json_schema", "schema": WEATHER_SCHEMA}


def body_of(**fields):
    return MessagesBody.model_validate({"messages": [user("Hi")], **fields})


def test_thinking_comes_back_as_the_turn_that_made_it():
    message = played(MessageReply(body_of(), "m").whole, THOUGHT).json()
    request = to_request(body_of(messages=[message]), "m")
    assert request.messages == (Message("assistant", "Done.", reasoning="Hm, yes."),)
    events = message_events(played(MessageReply(body_of(), "m").streamed, THOUGHT))
    *thoughts, signature = (event.delta for event in events[2:5])
    assert [delta.thinking for delta in thoughts] == ["Hm, ", "yes."]
    assert signature.signature == message["content"][0]["signature"] != ""
    usage = events[-2].usage
    assert (usage.input_tokens, usage.cache_read_input_tokens) == (2, 3)
    assert (usage.output_tokens, usage.output_tokens_details.thinking_tokens) == (9, 4)


def test_thinking_can_be_left_out():
    reply = MessageReply(body_of(thinking={"type": "adaptive", "display": "omitted"}), "m")
    assert played(reply.whole, THOUGHT).json()["content"] == [{"type": "text", "text": "Done."}]


@pytest.mark.parametrize(("kind", "on"), [("adaptive", True), ("disabled", False)])
def test_the_thinking_switch_outranks_the_effort(kind, on):
    body = body_of(thinking={"type": kind}, output_config={"effort": "low"})
    expected = {"enable_thinking": on, "thinking": on, "reasoning_effort": "low"}
    assert to_request(body, "m").template_kwargs == expected


@pytest.mark.parametrize(
    "fields", [{"output_config": {"format": FORMAT}}, {"output_format": FORMAT}]
)
def test_the_answer_format(fields):
    assert to_request(body_of(**fields), "m").answer_format == AnswerFormat(WEATHER_SCHEMA, True)
