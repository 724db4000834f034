"""The `hf` format: a checkpoint's `response_template`, read by transformers."""

from collections.abc import Callable, Iterator
from typing import Any

from transformers.utils.chat_parsing import ResponseParser
from transformers.utils.chat_parsing.response_templates import load_response_template

from gateway.errors import StartupError
from gateway.model.foreign.reader import Finding
from gateway.policy import Plan
from gateway.prompt.builder import function_definition
from gateway.request import Request
from parsers.events import CUT, Call, CallFailed, Reasoning, Text
from parsers.json_spelling import to_json
from parsers.reading.spacing import Spacing

_REASONING_FIELDS = ("thinking", "reasoning", "reasoning_content")


class ResponseTemplateParser:
    description = "hf (the checkpoint's response_template)"
    reads_reasoning = True

    def __init__(self, template: dict[str, Any]) -> None:
        try:
            self._template = load_response_template(template)
        except (ValueError, TypeError) as error:
            raise StartupError(f"The checkpoint's response_template is broken: {error}") from error

    def constraint(self, request: Request, plan: Plan) -> None:
        return None

    def begin(self, request: Request, plan: Plan, prompt_ending: str) -> "_Parsing":
        tools: list[Any] = [function_definition(tool) for tool in plan.callable_tools]
        # Without its anchor, the parser would take the end of the history for the model's turn.
        prefix = prompt_ending if self._template.start_anchor_re.search(prompt_ending) else ""
        return _Parsing(ResponseParser(self._template, prefix, tools=tools))


class _Parsing:
    keeps_special_tokens = True

    def __init__(self, parser: ResponseParser) -> None:
        self._parser: ResponseParser | None = parser
        self._found: list[Finding] = []
        self._text = Spacing(lambda text: self._found.append(Text(text)))
        self._reasoning = Spacing(lambda text: self._found.append(Reasoning(text)))
        self._reasoning.markup()
        # The text of the calls that are still open, in case they turn out malformed.
        self._open_calls: list[str] = []

    def feed(self, text: str) -> list[Finding]:
        self._run(lambda parser: parser.feed(text), text)
        return self._take()

    def end(self, *, cut: bool) -> list[Finding]:
        # Finalizing would close a cut call, and pass half a marker on as text.
        if not cut:
            self._run(lambda parser: parser.finalize()[1], "")
        elif self._open_calls:
            self._found.append(CUT)
        self._text.end()
        return self._take()

    def _run(self, step: Callable[[ResponseParser], list[dict[str, Any]]], text: str) -> None:
        if self._parser is None:
            self._text.add(text)
            return
        try:
            for event in step(self._parser):
                self._note(event)
        except (ValueError, KeyError, TypeError, AttributeError):
            self._parser = None
            self._found.append(CallFailed("malformed", "it does not fit the response_template"))
            self._text.add("".join(self._open_calls) + text)
            self._open_calls.clear()

    def _note(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "region_open" | "region_chunk", "field": "tool_calls"}:
                self._open_calls.append(event.get("text", ""))
            case {"type": "region_close", "field": "tool_calls", "value": value}:
                self._found += _calls(value)
                self._open_calls.clear()
                self._text.markup()
            case {"type": "region_chunk", "field": field, "text": text}:
                if field in _REASONING_FIELDS:
                    self._text.markup()
                (self._reasoning if field in _REASONING_FIELDS else self._text).add(text)

    def _take(self) -> list[Finding]:
        found, self._found = self._found, []
        return found


def _calls(value: Any) -> Iterator[Call]:
    for call in value if isinstance(value, list) else [value]:
        function = call.get("function", call)
        arguments = function.get("arguments") or {}
        yield Call(
            function["name"], arguments if isinstance(arguments, str) else to_json(arguments)
        )
