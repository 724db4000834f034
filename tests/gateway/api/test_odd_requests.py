"""`requests.jsonl` has odd and bad requests, each with its model-labelled outcome in words."""

import json
import re
from pathlib import Path

import jsonschema_rs
import pytest

from gateway.api.chat.body import ChatBody
from gateway.api.chat.request import to_request
from gateway.prompt.history import template_messages
from parsers.formats import FORMATS
from tests.gateway.api.support import message_events, post
from tests.support import hermes

LINES = Path(__file__).with_name("requests.jsonl").read_text().splitlines()
CASES = {case["id"]: case for case in map(json.loads, LINES)}
OBAN = {"harbour": "Oban", "days": 2}
TIDES = hermes("tide_table", OBAN)


def send(gateway, id):
    case = CASES[id]
    reply = post(gateway, case["path"].removeprefix("/v1/"), **{**case["body"], "model": "m"})
    assert reply.status_code == case["expect_status"], reply.text
    return reply


def choice_of(reply):
    return reply.json()["choices"][0]


def chunks_of(reply):
    return [json.loads(data)["choices"][0] for data in re.findall(r"data: (\{.*)", reply.text)]


def is_text(reply, body):
    choice = choice_of(reply)
    assert (choice["message"].get("tool_calls"), choice["finish_reason"]) == (None, "stop")
    assert choice["message"]["content"].strip()
    assert "tool_call" not in choice["message"]["content"]


def is_answered(reply, body):
    message = choice_of(reply)["message"]
    assert message["content"] or message["tool_calls"]


def calls_the_first_tool(reply, body):
    (call,), wanted = choice_of(reply)["message"]["tool_calls"], body["tools"][0]["function"]
    assert call["function"]["name"] == wanted["name"]
    schema = wanted.get("parameters", {"const": {}})
    jsonschema_rs.validate(schema, json.loads(call["function"]["arguments"]))


def streams_one_call(reply, body):
    first, *rest = (c for chunk in chunks_of(reply) for c in chunk["delta"].get("tool_calls", ()))
    assert first["id"]
    assert (first["type"], first["function"]["name"]) == ("function", "tide_table")
    assert [(call["index"], "id" in call) for call in (first, *rest)] == [(0, True)] + [
        (0, False)
    ] * len(rest)


def is_cut(reply, body):
    chunks = chunks_of(reply)
    assert chunks[-1]["finish_reason"] == "length"
    assert not any(chunk["delta"].get("content") for chunk in chunks)


def has_raw_input(reply, body):
    (item,) = reply.json()["output"]
    assert (item["type"], item["input"][:6].upper()) == ("custom_tool_call", "SELECT")


def names_the_namespace(reply, body):
    (item,) = reply.json()["output"]
    assert (item["name"], item["namespace"]) == ("tide_table", "marine")


def streams_one_tool_use(reply, body):
    events = message_events(reply)
    blocks = [event.content_block.type for event in events if event.type == "content_block_start"]
    pieces = [event.delta.partial_json for event in events if event.type == "content_block_delta"]
    assert (blocks, events[-2].delta.stop_reason) == (["tool_use"], "tool_use")
    assert json.loads("".join(pieces)) == OBAN


def complains_of(*words):
    def check(reply, body):
        assert [word for word in words if word not in reply.json()["error"]["message"]] == []

    return check


# What the model writes, and what must hold of the reply.
OUTCOMES = {
    "history-cut-off-arguments": (TIDES, is_answered),
    "history-results-out-of-order": ("At 06:10 and 09:45.", is_answered),
    "history-ids-from-another-provider": ("At 06:10 and 09:45.", is_answered),
    "result-quotes-special-tokens": ("Five.", is_answered),
    "empty-tools-null-choice": ("The puffin.", is_text),
    "choice-none-with-tools": ("I cannot look that up.", is_text),
    "parallel-off-streamed": (TIDES, streams_one_call),
    "tools-with-response-format": (TIDES, calls_the_first_tool),
    "forced-call-cut-by-limit": (hermes("save_note", {"title": "Ash " * 9, "body": ""}), is_cut),
    "tools-without-schema-or-description": (hermes("ring_bell", {}), calls_the_first_tool),
    "schema-large-bounds-and-patterns": (
        hermes("file_report", {"text": "The pump is fixed.\n", "refs": ["PU-204"]}),
        calls_the_first_tool,
    ),
    "schema-recursive-defs": (
        hermes("save_outline", {"root": {"title": "Bread", "children": [{"title": "Starter"}]}}),
        calls_the_first_tool,
    ),
    "responses-custom-tool": (hermes("run_sql", {"input": 'SELECT "n";'}), has_raw_input),
    "responses-namespace-tool": (hermes("marine__tide_table", OBAN), names_the_namespace),
    "messages-streamed-tool-use": (TIDES, streams_one_tool_use),
    "bad-choice-word": ("", complains_of("tool_choice", '"auto", "required", "none"')),
    "bad-choice-unknown-tool": ("", complains_of("moon_phase", "not among the tools")),
    "bad-strict-dangling-ref": ("", complains_of("book_court", "#/$defs/Slot")),
}


def test_each_case_has_its_outcome(serve, subtests):
    gateway = serve(lambda job: output)
    for id, case in CASES.items():
        with subtests.test(id):
            output, check = OUTCOMES[id]
            gateway.jobs.clear()
            check(send(gateway, id), case["body"])
            assert bool(gateway.jobs) == bool(output)
            if output and case["body"]["tools"]:
                assert gateway.admits(output)


def test_the_grammar_forbids_the_wrong_outcomes(serve):
    gateway = serve(lambda job: OUTCOMES[id][0], level="parameter")
    for id, wrong in {
        "choice-none-with-tools": TIDES,
        "parallel-off-streamed": f"{TIDES}\n{TIDES}",
        "tools-with-response-format": "High water is at 06:10.",
        "tools-without-schema-or-description": hermes("dim_hall", {}),
        "schema-large-bounds-and-patterns": hermes("file_report", {"text": "x", "refs": ["P-1"]}),
        "schema-recursive-defs": hermes("save_outline", {"root": '{"title": "Bread"}'}),
    }.items():
        send(gateway, id)
        assert not gateway.admits(wrong), id


def test_results_reach_the_prompt_in_the_order_of_their_calls(serve, prompt_of):
    send(gateway := serve(), "history-results-out-of-order")
    assert re.findall(r"High water (\S+)", prompt_of(gateway)) == ["06:10", "09:45"]


@pytest.mark.parametrize(
    ("format", "form"), [("mistral", "[A-Za-z0-9]{9}"), ("kimi_k2", r"functions\.tide_table:\d")]
)
def test_foreign_ids_take_the_models_form_and_stay_distinct(format, form):
    body = ChatBody.model_validate(CASES["history-ids-from-another-provider"]["body"])
    _, turn, *results = template_messages(to_request(body).messages, FORMATS[format].history_id)
    ids = [call["id"] for call in turn["tool_calls"]]
    assert [result["tool_call_id"] for result in results] == ids
    assert len({id for id in ids if re.fullmatch(form, id)}) == 2


def test_quoted_tokens_reach_the_model_as_text(serve, granite, prompt_of):
    send(gateway := serve(), "result-quotes-special-tokens")
    quoted = CASES["result-quotes-special-tokens"]["body"]["messages"][-1]["content"]
    assert quoted in prompt_of(gateway)
    # Of those that it quotes, this is the one with a meaning in Granite's template.
    assert gateway.jobs[-1].prompt.count(granite.convert_tokens_to_ids("</tool_response>")) == 1
