import re

import pytest

from tests.gateway.conversations import (
    JSON_CALL,
    LISTING,
    QUESTION,
    calling,
    request,
    result,
    said,
    template,
)
from tests.gateway.model.test_detection import CALLS, COHERE
from tests.support import hermes

CALL_A, CALL_B = (hermes("get_weather", {"city": city}) for city in "AB")
ASKED, NEXT = "(user)Weather?", "(assistant)"
# Only turns without calls and results count, and the user's must be the even ones.
ALTERNATING = (
    "(messages | rejectattr('role', 'in', ['tool', 'system']) | rejectattr('tool_calls') "
    "| map(attribute='role') | join ~ '.') | replace('userassistant', '') "
    "not in ('.', 'user.') or messages[0].role == 'assistant' "
    "or not (m.content or m.tool_calls or loop.first)"
)


@pytest.fixture
def render(with_template):
    def text(source, *messages, name=None):
        prompts, asked = with_template(source, name).planner.prompts, request(*messages)
        whole = prompts.tokenizer.text_of(prompts.build(asked, asked.tools, 10_000))
        return whole.rpartition("</tools>")[2]

    return text


def test_each_call_is_followed_by_one_result_wherever_the_client_put_it(render):
    history = [calling("A", "B"), result("B"), calling("C"), said("user", "Well?"), result("C")]
    turns = render(template(""), QUESTION, *history, name="hermes")
    assert re.findall(r"\((?:tool|user)\)([^(]*)", turns) == [
        *("Weather?", "No result was given.", "Rain in B.", "Rain in C.", "Well?")
    ]


def test_calls_that_share_an_id_are_answered_in_order(render):
    results = (result("A", text) for text in ("One.", "Two.", "More."))
    text = render(template(), QUESTION, calling("A", "A"), *results)
    assert text.endswith(f"(tool)One.(tool)Two.\n\nMore.{NEXT}")


@pytest.mark.parametrize(
    ("call", "ids"),
    [
        (CALLS["mistral"], ["call00000", "call00001", "call00002"]),
        (CALLS["kimi_k2"], [f"functions.get_weather:{n}" for n in range(3)]),
        (COHERE.replace('"0"', '"{{ c.id }}"'), ["0", "1", "2"]),
    ],
    ids=["mistral", "kimi", "cohere"],
)
def test_ids_become_what_the_model_knows(render, call, ids):
    source = template(
        call, "{{ m.content }}{% if m.role == 'tool' %}={{ m.tool_call_id }};{% endif %}"
    )
    history = [calling("A", "B"), result("B"), result("A"), calling("A"), result("A")]
    text = render(source, QUESTION, *history)
    assert re.findall(r"Rain in (.)\.=(.*?);", text) == list(zip("ABA", ids, strict=True))
    assert all(text.count(id) >= 2 for id in ids)


def test_one_call_a_turn(render):
    source = template(check="m.tool_calls | length > 1")
    assert render(source, QUESTION, calling("A", "B", text="Two."), result("B"), result("A")) == (
        f"{ASKED}{NEXT}Two.{CALL_A}(tool)Rain in A.{NEXT}{CALL_B}(tool)Rain in B.{NEXT}"
    )


@pytest.mark.parametrize(
    "call",
    [
        "",
        "<tool_call>{{ f }}</tool_call>",
        f"{{% if m == messages[1] %}}<tool_call>{{% endif %}}{JSON_CALL}</tool_call>",
    ],
    ids=["left out", "damaged", "opened only once"],
)
def test_the_writer_spells_calls_that_the_template_cannot(render, call):
    history = [calling("A"), result("A"), calling("B"), result("B")]
    assert render(template(call), QUESTION, *history, name="hermes") == (
        f"{ASKED}{NEXT}{CALL_A}(tool)Rain in A.{NEXT}{CALL_B}(tool)Rain in B.{NEXT}"
    )


def test_a_template_that_knows_only_two_alternating_roles(render):
    check = "m.role != ['user', 'assistant'][loop.index0 % 2]"
    history = [said("system", "Be brief."), QUESTION, calling("A"), result("A"), QUESTION]
    text = render(template("", check=check, head=""), *history, name="pythonic")
    assert "Tells the weather." in text
    assert text.endswith(
        f'Be brief.\n\nWeather?{NEXT}[get_weather(city="A")]'
        f"(user)Result of get_weather:\nRain in A.\n\nWeather?{NEXT}"
    )


def test_turns_are_added_and_joined_where_answers_must_alternate(render):
    history = [said("assistant", "Hi."), QUESTION, said("assistant", ""), QUESTION]
    history += [said("assistant", "Wait."), calling("A"), result("A"), said("user", "Stop.")]
    source = template(check=f"{ALTERNATING} or (m.role == 'system' and not loop.first)")
    assert render(source, *history) == (
        f"(user){NEXT}Hi.{ASKED}\n\nWeather?{NEXT}Wait.{CALL_A}(tool)Rain in A."
        f"{NEXT}OK.(user)Stop.{NEXT}"
    )


def test_a_system_message_that_would_vanish_after_a_call_joins_the_users(render):
    text = "{% if m.role != 'system' or messages[-1].role == 'user' %}{{ m.content }}{% endif %}"
    history = [said("system", "Be brief."), QUESTION, calling("A"), result("A")]
    assert "Be brief." in render(template(text=text), *history)


@pytest.mark.parametrize(
    ("source", "turn"),
    [
        (template(text="{{ '' if m.tool_calls else m.content }}"), f"Looking.{NEXT}{CALL_A}"),
        (
            template(f"{{% if m.content is none %}}{CALLS['hermes']}{{% endif %}}"),
            f"Looking.{NEXT}{CALL_A}",
        ),
        (
            # Gemma 4 puts it after the results, where it ends the turn.
            template(
                text="{{ m.reasoning if m.tool_calls else m.content }}",
                end="{{ messages[-2].content if messages[-1].role == 'tool' }}",
            ),
            f"Looking.{CALL_A}",
        ),
    ],
    ids=["drops the text", "drops the call", "moves the text"],
)
def test_text_beside_calls_goes_where_the_template_shows_it(render, source, turn):
    text = render(source, QUESTION, calling("A", text="Looking."), result("A"))
    assert text == f"{ASKED}{NEXT}{turn}(tool)Rain in A.{NEXT}"


@pytest.mark.parametrize(
    ("before", "old", "current"),
    [
        ("{{ m.reasoning_content }}", "Old.", "New."),
        ("{{ m.thinking }}", "Old.", "New."),
        ("{{ m.reasoning if thinking }}", "", ""),
        ("", "", "<think>New.</think>"),
        ("{{ '<think>' if m.tool_calls }}", "", "<think>New.</think>"),
        ("{{ '</think>' if m.tool_calls }}", "", "</think>"),
    ],
    ids=["field", "other field", "thinking off", "no field", "opened", "closed"],
)
def test_reasoning_is_replayed(render, before, old, current):
    source = template(text=before + "{{ m.content }}", head=LISTING + "{# <think> #}")
    history = [QUESTION, said("assistant", "Where?", reasoning="Old."), QUESTION]
    assert render(source, *history, calling("A", reasoning="New."), result("A")) == (
        f"{ASKED}{NEXT}{old}Where?{ASKED}{NEXT}{current}{CALL_A}(tool)Rain in A.{NEXT}"
    )


def test_the_writers_markers_are_control_tokens_and_the_clients_are_not(with_template, granite):
    prompts = with_template(template("", head=""), "hermes").planner.prompts
    opener = granite.convert_tokens_to_ids("<tool_call>")

    def count(text):
        asked = request(said("user", text), calling(text, text=text), result(text, text))
        return prompts.build(asked, asked.tools, 10_000).count(opener)

    # One in the writer's instructions, and one in the past call.
    assert count("<tool_call>") == count("plain") == 2
