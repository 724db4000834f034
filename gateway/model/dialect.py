"""How the served model writes calls and reasoning, from the flags and its chat template."""

import logging
from dataclasses import dataclass
from importlib.util import find_spec

from gateway.errors import StartupError
from gateway.model.foreign.reader import ForeignParser
from gateway.model.foreign.response_template import ResponseTemplateParser
from gateway.prompt.mistral import MistralTemplate
from gateway.prompt.probe import Probe
from gateway.prompt.template import ChatTemplate
from parsers.description import Format, Thinking
from parsers.formats import FORMATS, MISTRAL, PLAIN_JSON
from parsers.thinking import NO_THINKING, THINKING

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dialect:
    format: Format
    thinking: Thinking = NO_THINKING
    description: str = ""
    # Whether the format's first spelling is known to be the model's own.
    is_spelling_known: bool = False
    # Reads the model's own syntax where we have no description of it.
    foreign: ForeignParser | None = None


def choose_dialect(template: ChatTemplate, name: str | None, reasoning_name: str | None) -> Dialect:
    probe = Probe(template)
    # The one that was asked for goes first, and so wins a tie.
    candidates = sorted(FORMATS.values(), key=lambda format: name not in format.names)
    # Mistral's first tokenizer wrote no ids, which makes its calls look like xLAM's.
    detected = probe.detect([MISTRAL] if isinstance(template, MistralTemplate) else candidates)
    foreign = None
    if name in FORMATS:
        confirmed = probe.detect([FORMATS[name]])
        format, description = confirmed or FORMATS[name], name
        if detected and name not in detected.names:
            logger.warning(
                "--tool-call-parser is %s, but the chat template writes calls as %s.",
                *(name, " / ".join(detected.names)),
            )
    elif name in (None, "hf") and detected:
        format = confirmed = detected
        description = f"{' / '.join(format.names)} (detected)"
    else:
        format, confirmed, foreign = PLAIN_JSON, None, _foreign_parser(template, name)
        description = foreign.description

    thinking = _thinking(reasoning_name, format, probe)
    if thinking.names:
        description += f", with reasoning in {thinking.markers[0]}"
    is_spelling_known = confirmed is not None or len(format.spellings) == 1
    return Dialect(format, thinking, description, is_spelling_known, foreign)


def _foreign_parser(template: ChatTemplate, name: str | None) -> ForeignParser:
    choices = f"--tool-call-parser with one of: {', '.join(sorted(FORMATS))}"
    if name in (None, "hf"):
        if response_template := getattr(template.reference, "response_template", None):
            return ResponseTemplateParser(response_template)
        raise StartupError(
            "The chat template shows no known tool-call format, and the checkpoint has no "
            f"response_template. Pass {choices}."
        )
    if find_spec("vllm"):
        from gateway.model.foreign.vllm_parser import VllmParser

        if parser := VllmParser.named(str(name), template.reference):
            logger.warning(
                "%s is read by the parser that is registered with vLLM, not by a description of "
                "callgate's. Its calls arrive whole, after validation.",
                name,
            )
            return parser
    raise StartupError(f"There is no format named {name!r}. Pass {choices}.")


def _thinking(name: str | None, format: Format, probe: Probe) -> Thinking:
    if name == "none":
        return NO_THINKING
    if name in (None, "hf"):
        return format.thinking or probe.thinking()
    if name not in THINKING:
        raise StartupError(
            f"There is no reasoning parser named {name!r}. Pass --reasoning-parser with one of: "
            f"{', '.join(sorted(THINKING))}, none."
        )
    return THINKING[name]
