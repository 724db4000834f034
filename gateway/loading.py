"""From settings and an engine to a pipeline."""

from transformers import AutoTokenizer, PreTrainedTokenizerFast

from gateway.engines.protocol import Engine, TokenizerSource
from gateway.errors import StartupError
from gateway.metrics import Metrics
from gateway.pipeline import Pipeline
from gateway.prompt.builder import PromptBuilder
from gateway.prompt.template import ChatTemplate
from gateway.prompt.tokenizer import Tokenizer
from gateway.settings import Settings
from parsers.description import Format
from parsers.formats import FORMATS


def load_pipeline(settings: Settings, engine: Engine) -> Pipeline:
    reference = _load_tokenizer(engine.tokenizer_source)
    template = ChatTemplate(reference, settings.chat_template)
    format = _choose_format(settings.format_name, template)
    tokenizer = Tokenizer(reference, markup=template.source + "".join(format.markers))
    description = settings.format_name or f"{' / '.join(format.names)} (detected)"
    prompts = PromptBuilder(template, tokenizer, format, description)
    metrics = Metrics(settings.model_names[0])
    return Pipeline(engine, engine.start(), prompts, settings.policy, metrics)


def _load_tokenizer(source: TokenizerSource) -> PreTrainedTokenizerFast:
    tokenizer = AutoTokenizer.from_pretrained(
        source.name, revision=source.revision, trust_remote_code=source.trust_remote_code
    )
    if not isinstance(tokenizer, PreTrainedTokenizerFast):
        raise StartupError(
            f"{source.name} has a {type(tokenizer).__name__}, but callgate needs a tokenizer in "
            "the tokenizer.json format."
        )
    return tokenizer


def _choose_format(name: str | None, template: ChatTemplate) -> Format:
    if format := FORMATS[name] if name else template.detect_format():
        return format
    raise StartupError(
        "The chat template shows no known tool-call format. Pass --tool-call-parser with one "
        f"of: {', '.join(FORMATS)}."
    )
