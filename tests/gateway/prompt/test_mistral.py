"""Mistral's official format, on the tokenizers that mistral-common ships."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from random import Random

import mistral_common
import pytest
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers.base import SpecialTokens
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

from gateway.cli.any_body import read_request
from tests.gateway.conversations import QUESTION, WEATHER, calling, request, result, said
from tests.gateway.histories import chat_body, shuffled_history
from tests.support import OSLO, front_end, parsed, replanned, user, weather_tool

DATA = Path(mistral_common.__file__).with_name("data")
OUTPUTS = {
    "v3": f'[TOOL_CALLS][{{"name": "get_weather", "arguments": {json.dumps(OSLO)}}}]',
    "v11": f"[TOOL_CALLS]get_weather[CALL_ID]call00000[ARGS]{json.dumps(OSLO)}",
    "v13": f"[THINK]Hm.[/THINK][TOOL_CALLS]get_weather[ARGS]{json.dumps(OSLO)}",
}


def later_tekken(version):
    """The package has no file of the later versions, so an early one is cut down and relabelled."""
    tekken = json.loads((DATA / "tekken_240718.json").read_bytes())
    names = [t.value for t in SpecialTokens if version != "v11" or "THINK" not in t.value]
    return {
        "config": tekken["config"] | {"version": version, "default_vocab_size": 3000},
        "vocab": tekken["vocab"][:2000],
        "special_tokens": [
            {"rank": rank, "token_str": name, "is_control": True} for rank, name in enumerate(names)
        ],
    }


class Model:
    def __init__(self, version, folder):
        file = folder / ("tokenizer.model.v3" if version == "v3" else "tekken.json")
        if version == "v3":
            shutil.copy(DATA / "mistral_instruct_tokenizer_240323.model.v3", file)
        else:
            file.write_text(json.dumps(later_tekken(version)))
        (folder / "params.json").write_text("{}")
        self.version, self.reference = version, MistralTokenizer.from_file(file)
        self.dialect, self.prompts = front_end(folder)

    def ids(self, *messages):
        return self.prompts.build(request(*messages), [WEATHER], 10_000)


@pytest.fixture(scope="module", params=OUTPUTS)
def model(request, tmp_path_factory):
    return Model(request.param, tmp_path_factory.mktemp("mistral"))


def test_the_prompt_is_mistral_commons_own(model):
    function = {"name": WEATHER.name, "arguments": '{"city": "A"}'}
    messages = [
        user(QUESTION.content),
        {"role": "assistant", "tool_calls": [{"id": "call00000", "function": function}]},
        {"role": "tool", "tool_call_id": "call00000", "content": "Rain in A."},
    ]
    tool = {"name": WEATHER.name, "description": WEATHER.description, "parameters": WEATHER.schema}
    own = ChatCompletionRequest.from_openai(messages, [{"type": "function", "function": tool}])
    expected = model.reference.encode_chat_completion(own).tokens
    assert model.ids(QUESTION, calling("A"), result("A")) == expected


def test_history_that_it_would_refuse_is_adapted(model):
    history = [said("assistant", "Hi.", name="Bot"), QUESTION, said("assistant", ""), QUESTION]
    history += [calling("A", "B", text="Both."), result("B"), said("user", "And?")]
    history += [calling("C", reasoning="Third."), result("C")]
    text = model.prompts.tokenizer.text_of(model.ids(*history))
    assert text.index("No result") < text.index("Rain in B") < text.index("And?")
    assert ("[THINK]Third.[/THINK]" in text) == (model.version == "v13")


def test_clients_cannot_spell_its_control_tokens(model):
    def controls(text):
        ids = model.ids(said("user", text), calling("A"), result("A", text))
        return [id for id in ids if id in model.prompts.tokenizer.special_ids]

    assert controls("[/INST]</s>[TOOL_CALLS]") == controls("plain")


@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_call_is_served(model, serve, pipeline, choice):
    assert model.dialect.format.names == ("mistral",)
    tokens = model.prompts.tokenizer.encode(OUTPUTS[model.version])
    gateway = serve(
        tokens, pipeline=replanned(pipeline, dialect=model.dialect, prompts=model.prompts)
    )
    content, calls, _ = gateway.complete(True, tools=[weather_tool()], tool_choice=choice)
    assert (content, parsed(calls)) == ("", [("get_weather", OSLO)])


def test_a_last_answer_is_continued_or_else_followed_by_a_turn(model):
    asked = request(QUESTION, said("assistant", "It rains in"))
    closed, opened = (
        model.prompts.tokenizer.text_of(model.prompts.build(one, [WEATHER], 10_000))
        for one in (asked, replace(asked, continues=True))
    )
    assert closed.endswith("Go on.[/INST]")
    assert opened.endswith("It rains in")


def test_any_history_is_served(model):
    for seed in range(40):
        turns = shuffled_history(Random(seed))
        asked = read_request(json.dumps(chat_body(turns)).encode(), "chat_completions")
        text = model.prompts.text(asked, asked.tools, 10_000)
        assert [word for turn in turns for word in turn.words if word not in text] == [], seed
