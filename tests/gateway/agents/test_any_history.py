"""Whatever a client has done to the earlier turns, they are served and their text is shown."""

from dataclasses import replace
from random import Random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gateway.errors import StartupError
from gateway.prompt.proof import prove_nothing_is_lost
from gateway.request import Tool
from gateway.settings.store import StoreSettings
from tests.gateway.agents.support import PATHS, ignored, prompt_of, send
from tests.gateway.conversations import QUESTION, calling, request, result, said, template
from tests.gateway.histories import BODIES, NESTED_SCHEMAS, PICTURE_URL, Turn, shuffled_history
from tests.gateway.prompt.test_history import ALTERNATING
from tests.support import replanned, user

TEMPLATES = {
    "granite": None,
    "picky": "picky-thinker.jinja",
    "forgetful": "forgetful-thinker.jinja",
    "parts": "parts-only.jinja",
}
STRICT = template(text="{{ '' if m.tool_calls else m.content }}", check=ALTERNATING)


@pytest.mark.parametrize("name", [*TEMPLATES, "alternating"])
def test_trimmed_reordered_and_mixed_turns_lose_no_text(serve, stand_in, with_template, name):
    parser = "hermes" if name == "parts" else None
    pipeline = stand_in(TEMPLATES[name], parser) if name in TEMPLATES else with_template(STRICT)
    gateway = serve(pipeline=pipeline)
    for seed in range(40):
        turns = shuffled_history(Random(f"{name}{seed}"))
        for api, spelled in BODIES.items():
            gateway.jobs.clear()
            reply = send(gateway, PATHS[api], spelled(turns))
            assert reply.status_code == 200, (seed, api, reply.text)
            prompt = prompt_of(gateway)
            assert [w for turn in turns for w in turn.words if w not in prompt] == [], (seed, api)


@pytest.mark.parametrize("api", BODIES)
def test_only_a_picture_in_the_newest_user_message_is_refused(serve, api):
    gateway, shown = serve(), Turn("user", "Look.", odd=("picture", ""))
    for turns in (
        [shown],
        [Turn("user", "Hi."), Turn("assistant", "Hi."), shown, Turn("system", "Note.")],
    ):
        refusal = send(gateway, PATHS[api], BODIES[api](turns))
        assert refusal.status_code == 400
        assert refusal.json()["error"]["message"].startswith("Could not process image: ")
    reply = send(gateway, PATHS[api], BODIES[api]([shown, Turn("user", "Never mind.")]))
    assert ignored(reply)[-2 if api != "responses" else -1].count("image") == 1
    assert "Look.\n[image left out" in prompt_of(gateway)


def test_a_hosted_tools_items_show_their_text_and_none_of_their_bulk(serve):
    gateway = serve()
    items = [
        {"type": "web_search_call", "id": "ws_1", "action": {"query": "tides"}},
        {"type": "image_generation_call", "id": "ig_1", "result": "QUJD" * 9000},
        {"type": "computer_call_output", "output": {"image_url": PICTURE_URL}},
        {"type": "compaction", "encrypted_content": "SECRET"},
        {"type": "tool_search_output", "tools": [{"name": "moor", "description": "Moors."}]},
    ]
    reply = send(gateway, "/v1/responses", {"input": [user("Hi"), *items]})
    prompt = prompt_of(gateway)
    assert ignored(reply) == [item["type"] for item in items]
    for words in ('{"query": "tides"}', "[compaction left out", "Moors.", "moor can be called"):
        assert words in prompt
    assert not any(bulk in prompt for bulk in ("QUJD", "base64", "SECRET", "ws_1"))


def test_claude_codes_reminder_beside_a_result_does_not_end_the_tool_loop(serve_on):
    gateway = serve_on("</think>Done.", chat_template="forgetful-thinker.jinja")
    loop = [Turn("user", "Go."), Turn("assistant", "", ("w001x",), thought="Mull.")]
    body = BODIES["messages"]([*loop, Turn("tool", "09:00", answers="w001x")])
    for job, text in enumerate(["<system-reminder>Be quick.</system-reminder>", "Stop."]):
        body["messages"][-1]["content"][1:] = [{"type": "text", "text": text}]
        send(gateway, "/v1/messages", body)
        assert text in prompt_of(gateway, job)
    assert ["Mull." in prompt_of(gateway, job) for job in (0, 1)] == [True, False]


def text_of(pipeline, asked):
    return pipeline.planner.prompts.text(asked, asked.tools, 10_000)


def test_a_late_system_message_stays_in_its_place(with_template):
    hoisted = (
        "{{ messages | selectattr('role', 'eq', 'system') | map(attribute='content') | join }}"
    )
    source = template(text="{{ m.content if m.role != 'system' }}", end="", head=hoisted)
    asked = request(QUESTION, said("assistant", "Where?"), said("system", "Late."), tools=())
    assert text_of(with_template(source), asked).endswith("Where?(user)Late.(assistant)")


def test_text_beside_a_call_outlives_the_reasoning(with_template):
    """As in Gemma 4's: it has no place beside calls, and old reasoning is dropped."""
    is_old = "messages[loop.index:] | selectattr('role', 'eq', 'user') | list"
    text = f"{{{{ m.reasoning if not {is_old} }}}}{{{{ '' if m.tool_calls else m.content }}}}"
    pipeline = with_template(template(text=text))
    loop = [QUESTION, calling("A", text="Looking.", reasoning="Hm."), result("A")]
    assert "Hm.Looking.(assistant)<tool_call>" in text_of(pipeline, request(*loop))
    assert ")Looking.(assistant)<tool_call>" in text_of(pipeline, request(*loop, QUESTION))


@pytest.mark.parametrize("name", NESTED_SCHEMAS)
def test_a_notation_that_skips_keywords_shows_every_name(stand_in, pipeline, name):
    asked = request(QUESTION, tools=(Tool("book", "Books.", NESTED_SCHEMAS[name]),))
    prompt = text_of(stand_in("own-notation.jinja"), asked)
    assert all(word in prompt for word in ("van_plate", "van_length", "Books."))
    # Plainer keywords are enough for these, and the others are put in words.
    is_plain = name in (
        "referred",
        "optional",
        "nullable",
        "joined",
        "deep",
        "referred_at_the_root",
    )
    assert ("JSON Schema" not in prompt) == is_plain
    assert "JSON Schema" not in text_of(pipeline, asked)


def test_references_that_double_are_not_all_inlined(stand_in):
    def level(n):
        return {"properties": {key: {"$ref": f"#/$defs/{n + 1}"} for key in "ab"}}

    schema = level(0) | {"$defs": {str(n): level(n) for n in range(1, 40)}}
    asked = request(QUESTION, tools=(Tool("f", "", schema),))
    assert len(text_of(stand_in("own-notation.jinja"), asked)) < 50_000


@pytest.mark.parametrize(
    ("hidden", "kind"), [("user", "a user message"), ("assistant", "an earlier answer")]
)
def test_start_up_stops_at_a_template_that_loses_text(with_template, hidden, kind):
    source = template(text=f"{{{{ m.content if m.role != '{hidden}' }}}}")
    with pytest.raises(StartupError, match=f"loses.* {kind}"):
        prove_nothing_is_lost(with_template(source).planner.prompts, takes_tools=True)


def test_the_servers_template_variables_yield_to_a_requests(serve, stand_in):
    pipeline = stand_in("picky-thinker.jinja")
    prompts = replace(pipeline.planner.prompts, defaults={"enable_thinking": False})
    gateway = serve("</think>Done.", pipeline=replanned(pipeline, prompts=prompts))
    for fields in ({}, {"reasoning_effort": "minimal"}, {"thinking": {"type": "enabled"}}):
        gateway.post(**fields).raise_for_status()
    assert prompt_of(gateway, 0).endswith("</think>\n\n")
    assert "Effort: low" in prompt_of(gateway, 1)
    assert prompt_of(gateway, 2).endswith("<think>\n")


KEYWORDS = ("$ref", "$defs", "$id", "anyOf", "allOf", "items", "properties", "type", "enum", "a")
JUNK = st.recursive(
    st.sampled_from([None, True, 1, "#", "#/$defs/a", "#/items/0", "//[", "null", "object"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner),
)


def test_no_schema_fails_for_being_simplified(stand_in):
    pipeline = stand_in("own-notation.jinja")
    chain = {str(n): {"items": {"items": {"$ref": f"#/$defs/{n + 1}"}}} for n in range(300)}

    @given(st.dictionaries(st.sampled_from(KEYWORDS), JUNK, max_size=3), JUNK)
    @example({"$defs": chain}, {"$ref": "#/$defs/0"})
    def check(root, parameter):
        tool = Tool("moor", "", {"properties": {"berth": parameter}} | root)
        assert "moor" in text_of(pipeline, request(QUESTION, tools=(tool,)))

    check()


def test_a_stored_conversation_keeps_items_of_other_types(serve, tmp_path):
    gateway = serve(settings={"store": StoreSettings(tmp_path)})
    search = {"type": "web_search_call", "action": {"query": "tides"}}
    first = send(gateway, "/v1/responses", {"input": [user("Hi"), search, "Bare."]}).json()
    send(gateway, "/v1/responses", {"input": "More.", "previous_response_id": first["id"]})
    assert prompt_of(gateway, 1).startswith(prompt_of(gateway, 0))
