"""Loading a checkpoint's tokenizer and chat template, which needs no weights."""

from importlib.util import find_spec

import transformers
from transformers.utils.hub import cached_file

from gateway.engines.protocol import TokenizerSource
from gateway.errors import StartupError
from gateway.model.dialect import Dialect, choose_dialect
from gateway.model.plugins import load_plugin
from gateway.model.tokenizer_mode import with_mode
from gateway.prompt.adapt import Adapter
from gateway.prompt.builder import PromptBuilder
from gateway.prompt.mistral import MistralTemplate, mistral_tokenizer
from gateway.prompt.probe import Probe
from gateway.prompt.proof import prove_nothing_is_lost
from gateway.prompt.template import ChatTemplate
from gateway.prompt.tokenizer import hugging_face_tokenizer
from gateway.settings import Settings


def load_front_end(settings: Settings, source: TokenizerSource) -> tuple[Dialect, PromptBuilder]:
    load_plugin(settings.parser_plugin)
    load_plugin(settings.reasoning_plugin)
    template = _load_template(with_mode(source, settings.chat_template), settings.chat_template)
    dialect = choose_dialect(template, settings.format_name, settings.reasoning_name)
    probe = Probe(template)
    if isinstance(template, MistralTemplate):
        tokenizer = mistral_tokenizer(template.reference)
    else:
        markup = " ".join((probe.markup(), dialect.format.markup, *dialect.thinking.markers))
        markup += template.image_placeholder("user")
        tokenizer = hugging_face_tokenizer(template.reference, markup)
    habits = probe.habits(None if dialect.foreign else dialect.format)
    adapter = Adapter(habits, dialect.format, dialect.thinking)
    prompts = PromptBuilder(template, tokenizer, adapter, settings.template_defaults)
    prove_nothing_is_lost(prompts, dialect.takes_tools)
    return dialect, prompts


def _load_template(source: TokenizerSource, choice: str | None) -> ChatTemplate:
    if source.mode == "mistral" or (source.mode == "auto" and not choice and _is_mistrals(source)):
        if choice or not find_spec("mistral_common"):
            raise StartupError(
                "Mistral's own format needs the package mistral-common, and takes no "
                "--chat-template."
            )
        from transformers.tokenization_mistral_common import MistralCommonBackend

        return MistralTemplate(
            MistralCommonBackend.from_pretrained(source.name, revision=source.revision or "main")
        )
    if source.mode not in ("auto", "hf", "slow"):
        from gateway.model.foreign.vllm_parser import load_tokenizer

        return ChatTemplate(load_tokenizer(source), choice)
    reference = transformers.AutoTokenizer.from_pretrained(
        source.name,
        revision=source.revision,
        trust_remote_code=source.trust_remote_code,
        mistral_format=False,
    )
    return ChatTemplate(reference, choice)


def _is_mistrals(source: TokenizerSource) -> bool:
    """Mistral's own releases have a `params.json`."""
    if not find_spec("mistral_common"):
        return False
    quiet = {"_raise_exceptions_for_missing_entries": False}
    return bool(cached_file(source.name, "params.json", revision=source.revision, **quiet))
