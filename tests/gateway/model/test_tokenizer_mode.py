import json

import pytest

from gateway.engines.protocol import TokenizerSource
from gateway.errors import StartupError
from gateway.model import tokenizer_mode
from gateway.model.tokenizer_mode import with_mode


@pytest.fixture
def source(tmp_path):
    def write(architecture):
        (tmp_path / "config.json").write_text(json.dumps({"architectures": [architecture]}))
        return TokenizerSource(str(tmp_path))

    return write


def test_the_architecture_picks_the_mode(source):
    assert with_mode(source("DeepseekV4ForCausalLM"), None).mode == "deepseek_v4"
    assert with_mode(source("LlamaForCausalLM"), None).mode == "auto"


def test_without_vllm_a_jinja_template_takes_its_place(source, tmp_path, monkeypatch):
    monkeypatch.setattr(tokenizer_mode, "find_spec", lambda name: None)
    deepseek = source("DeepseekV32ForCausalLM")
    with pytest.raises(StartupError, match=r"deepseek_v32.*--chat-template"):
        with_mode(deepseek, None)
    assert with_mode(deepseek, "a.jinja").mode == "hf"
    (tmp_path / "chat_template.jinja").write_text("{{ messages }}")
    assert with_mode(deepseek, None).mode == "hf"
