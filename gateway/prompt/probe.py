"""What rendering sample conversations reveals about a chat template."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from gateway.errors import RequestError
from gateway.prompt.template import ChatTemplate, Json
from parsers.description import Format
from parsers.detection import Sample, detect_format
from parsers.events import Call

_ARGUMENTS = {"sample_count": 7, "sample_list": [True, "a"], "sample_text": "sample_value"}
_CALL = Call("sample_function", json.dumps(_ARGUMENTS))
_TOOL: Json = {
    "type": "function",
    "function": {
        "name": _CALL.name,
        "description": "sample_description",
        "parameters": {
            "type": "object",
            "properties": {
                "sample_count": {"type": "integer", "description": "A count."},
                "sample_list": {"type": "array", "items": {}, "description": "A list."},
                "sample_text": {"type": "string", "description": "A text."},
            },
            "required": list(_ARGUMENTS),
        },
    },
}
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking", "tool_plan")


def _said(role: str, content: str) -> Json:
    return {"role": role, "content": content}


_QUESTION, _ANSWER = _said("user", "sample_question"), _said("assistant", "plain_answer")


@dataclass(frozen=True)
class CallStyle:
    """How a template wants a past call handed to it."""

    no_content: str | None = ""
    arguments_as_text: bool = False


@dataclass(frozen=True)
class Habits:
    lists_tools: bool
    # None if the template leaves past calls out or damages them.
    call_style: CallStyle | None
    shows_results: bool
    takes_parallel_calls: bool
    takes_text_beside_calls: bool
    # The field from which it replays reasoning, if any.
    reasoning_key: str | None
    takes_system: bool
    takes_more_system: bool
    takes_repeated_roles: bool


class Probe:
    def __init__(self, template: ChatTemplate) -> None:
        self._template = template

    def detect(self, formats: Iterable[Format]) -> Format | None:
        candidates = list(dict.fromkeys(formats))
        found = (detect_format(self._sample(style), candidates) for style in _STYLES)
        return next(filter(None, found), None)

    def evidence_of_thinking(self) -> str:
        prompts = (
            self._render([_QUESTION], thinking=on, enable_thinking=on) for on in (True, False)
        )
        replays = (self._reasoned(key) for key in _REASONING_KEYS)
        return "\n".join((self._template.source, *prompts, *replays))

    def habits(self, format: Format | None) -> Habits:
        """With no format to read them back, past calls are trusted if they show at all."""
        samples = ((style, self._sample(style)) for style in _STYLES)
        style = next((style for style, sample in samples if _replays(sample, format)), None)
        lists_tools = "sample_description" in self._render([_QUESTION])
        first, second = _said("system", "first_rule"), _said("system", "second_rule")
        later = _said("system", "later_rule")
        turn = _exchange(style or CallStyle())
        habits = Habits(
            lists_tools=lists_tools,
            call_style=style,
            shows_results=bool(style or lists_tools) and self._shows(turn, "sample_result"),
            takes_parallel_calls=self._render(_exchange(style or CallStyle(), 2)).count(
                "sample_value"
            )
            > 1,
            takes_text_beside_calls=True,
            reasoning_key=next(
                (k for k in _REASONING_KEYS if "sample_thought" in self._reasoned(k)), None
            ),
            takes_system=self._shows([first, _QUESTION], "first_rule"),
            takes_more_system=self._shows(
                [first, second, _QUESTION, _ANSWER, later, _QUESTION], "second_rule", "later_rule"
            ),
            takes_repeated_roles=self._shows([_QUESTION, _QUESTION, _ANSWER, _ANSWER, _QUESTION]),
        )
        turn[1] |= {"content": "sample_remark", habits.reasoning_key or "unused": "sample_thought"}
        return replace(habits, takes_text_beside_calls=self._shows(turn))

    def _sample(self, style: CallStyle) -> Sample:
        with_text = self._render([_QUESTION, _ANSWER, _QUESTION])
        return Sample(_CALL, self._render(_exchange(style)), with_text)

    def _reasoned(self, key: str) -> str:
        renderings = []
        for style in _STYLES[:2]:
            question, turn, result = _exchange(style)
            renderings.append(self._render([question, {**turn, key: "sample_thought"}, result]))
        return "\n".join(renderings)

    def _shows(self, messages: list[Json], *texts: str) -> bool:
        rendered = self._render(messages)
        return bool(rendered) and all(text in rendered for text in texts)

    def _render(self, messages: list[Json], **kwargs: Any) -> str:
        try:
            return self._template.text_of(self._template.render(messages, [_TOOL], kwargs))
        except RequestError:
            return ""


_STYLES = [CallStyle(content, text) for content, text in product(("", None), (False, True))]


def _exchange(style: CallStyle, calls: int = 1) -> list[Json]:
    arguments = _CALL.arguments if style.arguments_as_text else _ARGUMENTS
    function = {"name": _CALL.name, "arguments": arguments}
    ids = [f"sample00{number}" for number in range(calls)]
    made = [{"id": id, "type": "function", "function": function} for id in ids]
    results = [
        {**_said("tool", "sample_result"), "tool_call_id": id, "name": _CALL.name} for id in ids
    ]
    return [
        _QUESTION,
        {"role": "assistant", "content": style.no_content, "tool_calls": made},
        *results,
    ]


def _replays(sample: Sample, format: Format | None) -> bool:
    if format is None:
        return "sample_value" in sample.with_call
    return detect_format(sample, [format]) is not None
