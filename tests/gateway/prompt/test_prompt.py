import copy

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from gateway.api.chat.body import ChatBody
from gateway.api.chat.request import to_request
from gateway.errors import RequestError, StartupError
from gateway.prompt.template import ChatTemplate
from gateway.prompt.tokenizer import hugging_face_tokenizer
from tests.support import GRANITE, OSLO, SMOL, front_end, hermes, tool, user, weather_tool

CONTROLS = ["<|end_of_text|>", "<|start_of_role|>", "</tool_response>", "<tool_call>", "<tools>"]
INLINE = "{% for m in messages %}[{{ m.content }}]{% endfor %}"


def build(prompts, messages, tools=()):
    request = to_request(ChatBody.model_validate({"messages": messages, "tools": tools}))
    return prompts.build(request, request.tools, 32_768)


def calling(**arguments_by_id):
    calls = [
        {"id": id, "type": "function", "function": {"name": "get_weather", "arguments": arguments}}
        for id, arguments in arguments_by_id.items()
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def test_ids_equal_those_of_the_reference_tokenizer(pipeline, granite):
    messages = [user("Vær i Oslo? 🌧"), calling(a=OSLO), result("a", "4 °C"), user(" Thanks\n")]
    function = weather_tool()["function"]
    ordered = {key: function[key] for key in ("name", "description", "parameters")}
    tools = [{"type": "function", "function": ordered}]
    reference = granite.apply_chat_template(messages, tools=tools, add_generation_prompt=True)
    assert build(pipeline.planner.prompts, messages, tools) == reference["input_ids"]


@given(st.lists(st.sampled_from([*CONTROLS, "<", "|>", " ", "a", "7"]), max_size=6).map("".join))
def test_clients_cannot_spell_a_control_token(pipeline, granite, text):
    def prompt(text):
        messages = [user(text), calling(a={text: text}), result("a", text)]
        tools = [tool("f", {"properties": {text: {}}}, description=text)]
        ids = build(pipeline.planner.prompts, messages, tools)
        return granite.decode(ids), [id for id in ids if id in granite.added_tokens_decoder]

    decoded, controls = prompt(text)
    harmless, expected_controls = prompt("@")
    assert controls == expected_controls
    assert decoded == harmless.replace("@", text)


def test_spelled_control_tokens_stay_text_under_metaspace_and_normalised_tokens():
    vocabulary = {letter: id for id, letter in enumerate("▁a<s>")}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first")
    backend.decoder = tokenizers.decoders.Metaspace(prepend_scheme="first")
    backend.add_tokens([tokenizers.AddedToken("<s>", normalized=True)])
    reference = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>")
    tokenizer = hugging_face_tokenizer(reference, markup="<s>")
    ids = tokenizer.encode(tokenizer.as_plain_text("a<s> a") + "<s>")
    assert reference.convert_ids_to_tokens(ids) == [*"▁a<s>▁a", "<s>"]


def test_results_follow_the_order_of_their_calls(pipeline, granite):
    first_turn = [calling(a="{}", b="{}"), result("b", "B1"), result("a", "A1")]
    ids_reused = [calling(b="{}", a="{}"), result("a", "A2"), result("b", "B2")]
    text = granite.decode(build(pipeline.planner.prompts, [user("Hi"), *first_turn, *ids_reused]))
    assert text.index("A1") < text.index("B1") < text.index("B2") < text.index("A2")


def test_odd_history_renders(pipeline, granite):
    parts = [{"type": "text", "text": "One."}, {"type": "text", "text": "Two."}]
    messages = [{"role": "developer", "content": parts}, calling(a='{"city": "Os', b="")]
    text = granite.decode(build(pipeline.planner.prompts, messages))
    assert text.startswith("<|start_of_role|>system<|end_of_role|>One.\nTwo.")
    assert hermes("get_weather", {"invalid_arguments": '{"city": "Os'}) in text
    assert hermes("get_weather", {}) in text


def test_a_template_without_tools_still_gets_definitions_calls_and_results():
    smol = AutoTokenizer.from_pretrained(SMOL)
    _, prompts = front_end(SMOL, format_name="hermes")
    messages = [user("Weather?"), calling(a=OSLO), result("a", "4 degrees")]
    text = smol.decode(build(prompts, messages, [weather_tool()]))
    assert '"description": "Get the weather in a city."' in text
    assert f"<|im_start|>assistant\n{hermes('get_weather', OSLO)}<|im_end|>" in text
    assert "<|im_start|>user\nResult of get_weather:\n4 degrees<|im_end|>" in text


def test_a_template_may_be_inline_a_file_or_a_name(granite, tmp_path):
    file = tmp_path / "saved on Windows.jinja"
    file.write_bytes(INLINE.replace("%}[", "%}\r\n[").encode("utf-8-sig"))
    several = copy.copy(granite)
    several.chat_template = {"default": "{{ 1 }}", "tool_use": INLINE}
    for choice in (INLINE, str(file), "tool_use"):
        assert ChatTemplate(several, choice).render([user("Hi")], [], {}) == "[Hi]"
    with pytest.raises(StartupError, match="default, tool_use"):
        ChatTemplate(several, "missing.jinja")
    with pytest.raises(StartupError, match="missing or broken"):
        ChatTemplate(several, "{% for %}")


def test_a_templates_own_refusal_reaches_the_client(granite):
    source = "{% if messages|length > 1 %}{{ raise_exception('One only') }}{% endif %}"
    with pytest.raises(RequestError, match="One only"):
        ChatTemplate(granite, source).render([user("a"), user("b")], [], {})


def test_a_marker_that_a_template_builds_of_parts_is_guarded_too(granite, tmp_path):
    several = copy.deepcopy(granite)
    several.add_tokens(["<|user|>"])
    several.chat_template = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% endfor %}"
    several.save_pretrained(tmp_path)
    _, prompts = front_end(tmp_path, format_name="hermes")
    ids = build(prompts, [user("a<|user|>b")])
    assert ids.count(several.convert_tokens_to_ids("<|user|>")) == 1


def test_tools_are_listed_for_a_template_that_fails_on_their_schema(granite):
    source = (
        "{% for t in tools %}{{ t.function.description }}"
        "{% for p in t.function.parameters.properties.values() %}{{ p.type + '' }}{% endfor %}"
        "{% endfor %}" + INLINE
    )
    _, prompts = front_end(GRANITE, format_name="hermes", chat_template=source)
    tools = [tool("f", {"properties": {"a": {"type": ["string", "array"]}}})]
    assert '["string", "array"]' in granite.decode(build(prompts, [user("Hi")], tools))
