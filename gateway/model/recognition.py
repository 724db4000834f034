"""Telling the family of a template from which no call can be read back."""

from collections.abc import Iterable

from gateway.errors import RequestError
from gateway.prompt.template import ChatTemplate
from parsers.description import Format
from parsers.detection import recognise_format
from parsers.events import Call
from parsers.json_spelling import Json, to_json
from parsers.markers import shared_length

_ARGUMENTS = {"sample_text": "a"}
_CALL = Call("sample_function", to_json(_ARGUMENTS))
_PARAMETERS = {"type": "object", "properties": {"sample_text": {"type": "string"}}}
_TOOL = {"name": _CALL.name, "description": "A tool.", "parameters": _PARAMETERS}


def recognise(template: ChatTemplate, formats: Iterable[Format], markup: str) -> Format | None:
    plain, turns = _ending_with(template, {"content": "Plain text."}), []
    for arguments in (_ARGUMENTS, _CALL.arguments):
        function = {"name": _CALL.name, "arguments": arguments}
        call = {"id": "sample000", "type": "function", "function": function}
        text = _ending_with(template, {"content": "", "tool_calls": [call]})
        if _CALL.name in (turn := text[shared_length(text, plain) :]):
            turns.append(turn)
    tokens = " ".join(template.reference.get_added_vocab())
    return recognise_format(formats, _CALL, turns, markup, tokens)


def _ending_with(template: ChatTemplate, turn: Json) -> str:
    messages = [{"role": "user", "content": "A question."}, {"role": "assistant", **turn}]
    tools: list[Json] = [{"type": "function", "function": _TOOL}]
    try:
        return template.text_of(template.render(messages, tools, {}))
    except RequestError:
        return ""
