import pytest

from gateway.errors import RequestError, StartupError
from gateway.model.dialect import choose_dialect
from gateway.prompt.probe import Probe
from gateway.prompt.template import ChatTemplate
from parsers.formats import FORMATS
from parsers.thinking import NO_THINKING, THINKING
from tests.gateway.conversations import HERMES_CALL, JSON_CALL, template
from tests.support import OSLO, accepts, hermes, user, weather_tool

ARGUMENTS = "{{ f.arguments | tojson }}"
EACH = "{% for k, v in f.arguments.items() %}"
VALUE = "{{ v if v is string else v | tojson }}"
GLM = (
    "<tool_call>{{ f.name }}~" + EACH + "<arg_key>{{ k }}</arg_key>~<arg_value>" + VALUE
) + "</arg_value>~{% endfor %}</tool_call>"
COHERE = (
    '<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "{{ f.name }}", "parameters": '
    f"{ARGUMENTS}}}]<|END_ACTION|>"
)
CALLS = {
    "hermes": HERMES_CALL,
    # Arguments that it takes only as text.
    "deepseek_v31": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{{ f.name }}<｜tool▁sep｜>"
    "{{ '' + f.arguments }}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    # The name only as a part of the id.
    "kimi_k2": "<|tool_calls_section_begin|><|tool_call_begin|>{{ c.id }}"
    f"<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    # xLAM's reader takes this too.
    "mistral": f'[TOOL_CALLS][{JSON_CALL[:-1]}, "id": "{{{{ c.id }}}}"}}]',
    "llama3_json": " " + JSON_CALL.replace('"arguments"', '"parameters"'),
    "xlam": f"[{JSON_CALL}]",
    "glm45": GLM.replace("~", "\n"),
    "glm47": GLM.replace("~", ""),
    "qwen3_xml": "<tool_call>\n<function={{ f.name }}>\n" + EACH + "<parameter={{ k }}>\n"
    f"{VALUE}\n</parameter>\n{{% endfor %}}</function>\n</tool_call>",
    "pythonic": "[{{ f.name }}(" + EACH + "{{ k }}={{ v | tojson }}, {% endfor %})]",
    "openai": " to=functions.{{ f.name }}<|channel|>commentary json<|message|>"
    f"{ARGUMENTS}<|call|>",
}


@pytest.fixture
def dialect(granite):
    return lambda source, name=None, reasoning=None: choose_dialect(
        ChatTemplate(granite, source), name, reasoning
    )


@pytest.mark.parametrize("name", CALLS)
def test_the_format_is_found_from_a_rendered_call(dialect, name, caplog):
    assert dialect(template(CALLS[name])).format.names[0] == name
    assert dialect(template(CALLS[name]), name).is_spelling_known
    assert not caplog.records


@pytest.mark.parametrize(("name", "tag"), [("3", "RESPONSE"), ("4", "TEXT")])
def test_the_answers_wrapper_tells_coheres_formats_apart(dialect, name, tag):
    source = template(COHERE, f"<|START_{tag}|>{{{{ m.content }}}}<|END_{tag}|>")
    assert dialect(source).format.names == (f"cohere_command{name}",)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        # Strings without their quotes.
        (template("[{{ f.name }}(" + EACH + "{{ k }}={{ v }}, {% endfor %})]"), "pythonic"),
        (template("", head="Start calls with <|tool_call|>."), "granite"),
        (template("", head="{# <function_calls></function_calls> #}"), "olmo3"),
        (template("", head="<|tool_list_start|>"), "lfm2"),
        (template("", head="{# <|tool|><|/tool|> #}"), "phi4_mini_json"),
        (template("{{ f.name }}", head="Write functools[...]."), "phi4_mini_json"),
        (template("{{ [].append(f) }}" + CALLS["kimi_k2"]), "kimi_k2"),
        # Only the tokenizer has the markers.
        (template(""), "hermes"),
    ],
)
def test_a_template_that_damages_calls_is_known_by_its_markers(dialect, source, name):
    assert dialect(source).description == f"{name} (by its markers)"


@pytest.mark.parametrize(
    ("flag", "name", "call"),
    [
        ("poolside_v1", "glm47", CALLS["glm47"]),
        ("openai", "llm_jp", CALLS["openai"].replace(" json", " <|constrain|> json")),
    ],
)
def test_a_flag_that_names_a_family_takes_the_templates_variant(dialect, caplog, flag, name, call):
    assert dialect(template(call), flag).format.names == (name,)
    assert not caplog.records


@pytest.mark.parametrize(
    "call",
    [
        "{{ f.name }} was called",
        "<tool_call>{{ f.name }} with {{ f.arguments }}</tool_call>",
        # Unknown markers around JSON that would do for Llama's, and another key than Llama's.
        f"<run>{CALLS['llama3_json']}</run>",
        JSON_CALL,
    ],
)
def test_with_nothing_detected_tools_are_refused_and_the_flag_named(dialect, call, caplog):
    with pytest.raises(RequestError, match=r"no known .* --tool-call-parser"):
        dialect(template(call)).require_tools()
    assert all(name in caplog.text for name in FORMATS)


@pytest.mark.parametrize(("flag", "own"), [("pythonic", "hermes"), ("glm45", "glm47")])
def test_a_flag_wins_and_a_mismatch_draws_a_warning(dialect, caplog, flag, own):
    assert dialect(template(CALLS[own]), flag).format.names[0] == flag
    assert f"is {flag}, but the chat template writes calls as {own}" in caplog.text


def test_a_flag_that_fits_as_well_as_any_draws_none(dialect, caplog):
    dialect(template(CALLS["pythonic"]), "llama4_pythonic")
    dialect(template(""), "granite")
    assert not caplog.records


@pytest.mark.parametrize(
    ("parts", "name"),
    [
        ({}, None),
        ({"end": "{% if enable_thinking %}<think>{% endif %}"}, "qwen3"),
        ({"text": "{{ m.content.split('</think>')[-1] }}"}, "qwen3"),
        ({"text": "{% if m.thinking %}[THINK]{{ m.thinking }}[/THINK]{% endif %}"}, "mistral"),
        ({"end": "{% if thinking and not tools %}<think></think><response>{% endif %}"}, "granite"),
        ({"text": "{% if m.role == 'tool' %}<response>{% endif %}", "end": "<think>"}, "qwen3"),
    ],
)
def test_reasoning_markers_are_found(dialect, parts, name):
    assert dialect(template(**parts)).thinking == THINKING.get(name, NO_THINKING)


def test_markers_that_the_source_does_not_spell_are_found(granite):
    markup = Probe(ChatTemplate(granite, template())).markup()
    assert all(f"({role})" in markup for role in ("system", "user", "assistant", "tool"))


def test_the_reasoning_flag_wins(dialect):
    source = template(end="<think>")
    assert dialect(source, reasoning="seed_oss").thinking == THINKING["seed_oss"]
    assert dialect(source, reasoning="none").thinking == NO_THINKING
    with pytest.raises(StartupError, match=r"'qwen9'.*deepseek_r1"):
        dialect(source, reasoning="qwen9")


@pytest.mark.parametrize(("prompt", "opener"), [("<think>\n", ""), ("{# <think> #}", "<think>")])
def test_detected_reasoning_is_free_and_comes_back_apart(serve, with_template, prompt, opener):
    thought = f"Maybe {hermes('get_weather', {})} but no."
    output = f"{opener}{thought}</think>\n{hermes('get_weather', OSLO)}"
    gateway = serve(output, pipeline=with_template(template(end=prompt)))
    reply = gateway.post(messages=[user("Hi")], tools=[weather_tool()], tool_choice="required")
    message = reply.json()["choices"][0]["message"]
    assert message["reasoning"] == message["reasoning_content"] == thought
    assert (message["content"], len(message["tool_calls"])) == (None, 1)
    assert accepts(gateway.jobs[0].tag, output)
