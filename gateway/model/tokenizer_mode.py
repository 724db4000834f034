"""The tokenizer mode that vLLM would pick, for engines that do not ask it."""

import json
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from transformers.utils.hub import cached_file

from gateway.engines.protocol import TokenizerSource
from gateway.errors import StartupError

# The architectures whose chat template is Python code. vLLM's other modes load as `hf` does.
_MODES = {
    "DeepseekV32ForCausalLM": "deepseek_v32",
    "DeepseekV4ForCausalLM": "deepseek_v4",
    "DeepseekV4ForConditionalGeneration": "deepseek_v4",
    "DeepseekV41ForCausalLM": "deepseek_v41",
    "ErgoForCausalLM": "ergo",
}


def with_mode(source: TokenizerSource, template: str | None) -> TokenizerSource:
    """Without vLLM, a mode of vLLM's own yields to a Jinja template."""
    mode = _usual_mode(source) if source.mode == "auto" else source.mode
    if mode in ("auto", "hf", "slow", "mistral") or find_spec("vllm"):
        return replace(source, mode=mode)
    config = json.loads(_text(source, "tokenizer_config.json") or "{}")
    if not (template or config.get("chat_template") or _text(source, "chat_template.jinja")):
        raise StartupError(
            f"This model's chat template is code in vLLM (its tokenizer mode {mode}). Pass a "
            "Jinja template with --chat-template, or install vLLM beside callgate."
        )
    return replace(source, mode="hf")


def _usual_mode(source: TokenizerSource) -> str:
    architectures = json.loads(_text(source, "config.json") or "{}").get("architectures") or ()
    return next((_MODES[name] for name in architectures if name in _MODES), "auto")


def _text(source: TokenizerSource, file: str) -> str:
    quiet = {"_raise_exceptions_for_missing_entries": False}
    path = cached_file(source.name, file, revision=source.revision, **quiet)
    return Path(path).read_text(encoding="utf-8") if path else ""
