"""How the served model writes calls and reasoning, from the flags and its chat template."""

import logging
from dataclasses import dataclass, replace
from importlib.util import find_spec

from gateway.errors import RequestError, StartupError
from gateway.model.foreign.reader import ForeignParser
from gateway.model.foreign.response_template import ResponseTemplateParser
from gateway.model.recognition import recognise
from gateway.prompt.mistral import MistralTemplate
from gateway.prompt.probe import Probe
from gateway.prompt.template import ChatTemplate
from parsers.description import Format, Thinking
from parsers.formats import FORMATS, MISTRAL, PLAIN_JSON
from parsers.thinking import NO_THINKING, THINKING

logger = logging.getLogger(__name__)

# vLLM's names for reading a checkpoint by its `response_template`.
DECLARED = ("hf", "beam")
_UNKNOWN = "The chat template shows no known tool-call format"


@dataclass(frozen=True)
class Dialect:
    format: Format
    thinking: Thinking = NO_THINKING
    description: str = ""
    # Whether the format's first spelling is known to be how the model's own calls begin.
    is_spelling_known: bool = False
    # Reads the model's own syntax where we have no description of it.
    foreign: ForeignParser | None = None
    takes_tools: bool = True

    def require_tools(self) -> None:
        if not self.takes_tools:
            message = (
                f"{_UNKNOWN}, so this server takes no tools. Its operator can name the model's "
                "format with --tool-call-parser."
            )
            raise RequestError(message, param="tools")


def choose_dialect(template: ChatTemplate, name: str | None, reasoning_name: str | None) -> Dialect:
    probe = Probe(template)
    dialect = _with_reasoning(_calls(template, probe, name), template, probe, name, reasoning_name)
    if markers := dialect.thinking.markers:
        return replace(
            dialect, description=f"{dialect.description}, with reasoning in {markers[0]}"
        )
    return dialect


def _calls(template: ChatTemplate, probe: Probe, name: str | None) -> Dialect:
    # The one that was asked for goes first, and so wins a tie.
    candidates = sorted(FORMATS.values(), key=lambda format: name not in format.names)
    # Mistral's first tokenizer wrote no ids, which makes its calls look like xLAM's.
    detected = probe.detect([MISTRAL] if isinstance(template, MistralTemplate) else candidates)
    if name in FORMATS:
        if detected and name in detected.variant_of:
            return _own(detected, detected.names[0], is_confirmed=True)
        if detected and name not in detected.names:
            logger.warning(
                "--tool-call-parser is %s, but the chat template writes calls as %s.",
                *(name, detected.names[0]),
            )
        confirmed = probe.detect([FORMATS[name]])
        return _own(confirmed or FORMATS[name], name, is_confirmed=bool(confirmed))
    if name and name not in DECLARED:
        return _foreign(_vllm_parser(template, name))
    if detected:
        return _own(detected, f"{detected.names[0]} (detected)", is_confirmed=True)
    if response_template := getattr(template.reference, "response_template", None):
        return _foreign(ResponseTemplateParser(response_template))
    if name:
        raise StartupError(f"The checkpoint has no response_template. Pass {_choices()}.")
    if recognised := recognise(template, candidates, probe.markup()):
        return _own(recognised, f"{recognised.names[0]} (by its markers)", is_confirmed=False)
    logger.warning("%s, so requests with tools are refused. Pass %s.", _UNKNOWN, _choices())
    return Dialect(PLAIN_JSON, description="no known format", takes_tools=False)


def _own(format: Format, description: str, *, is_confirmed: bool) -> Dialect:
    is_known = (is_confirmed or len(format.spellings) == 1) and not format.spellings[0].framing
    return Dialect(format, description=description, is_spelling_known=is_known)


def _foreign(parser: ForeignParser) -> Dialect:
    return Dialect(PLAIN_JSON, NO_THINKING, parser.description, True, parser)


def _choices() -> str:
    return f"--tool-call-parser with one of: {', '.join(sorted(FORMATS))}"


def _vllm_parser(template: ChatTemplate, name: str, reasoning_name: str = "") -> ForeignParser:
    if find_spec("vllm"):
        from gateway.model.foreign.vllm_parser import VllmParser

        if parser := VllmParser.named(name, reasoning_name, template.reference):
            logger.warning(
                "%s is read by the parser that is registered with vLLM, not by a description of "
                "callgate's. Its calls arrive whole, after validation.",
                name,
            )
            return parser
    raise StartupError(f"There is no format named {name!r}. Pass {_choices()}.")


def _with_reasoning(
    dialect: Dialect,
    template: ChatTemplate,
    probe: Probe,
    format_name: str | None,
    name: str | None,
) -> Dialect:
    own = dialect.format.thinking
    if name == "none":
        return dialect
    if own and (name is None or name in (*DECLARED, *own.names)):
        return replace(dialect, thinking=own)
    if name is None or name in DECLARED:
        thinking = probe.thinking()
        # A family that only vLLM knows has a reasoning parser under the same name, as a rule.
        if not thinking.names and dialect.foreign and format_name not in (None, *DECLARED):
            thinking = _vllm_thinking(template, str(format_name)) or thinking
        return replace(dialect, thinking=thinking)
    if known := THINKING.get(name) or _vllm_thinking(template, name):
        if known.spellings:
            return replace(dialect, thinking=known)
        # Such a parser states no markers, so it has to read the whole output itself.
        format_name = format_name or (dialect.format.names[0] if dialect.takes_tools else "")
        parser = _vllm_parser(template, format_name, name)
        return replace(_foreign(parser), takes_tools=dialect.takes_tools)
    raise StartupError(
        f"There is no reasoning parser named {name!r}. Pass --reasoning-parser with one of: "
        f"{', '.join(sorted(THINKING))}, none."
    )


def _vllm_thinking(template: ChatTemplate, name: str) -> Thinking | None:
    if not find_spec("vllm"):
        return None
    from gateway.model.foreign.vllm_parser import thinking_named

    return thinking_named(name, template.reference)
