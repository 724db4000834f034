"""What rendering sample conversations reveals about a chat template."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

from gateway.errors import RequestError
from gateway.prompt.effort import EFFORTS
from gateway.prompt.schemas import hidden_parameters
from gateway.prompt.template import ChatTemplate
from parsers.description import Format, Thinking
from parsers.detection import Sample, detect_format, detect_thinking
from parsers.events import Call
from parsers.json_spelling import Json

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
_LEAF = {"type": "object", "properties": {"a": {"type": "integer", "enum": [1]}}}
_NESTED: list[Json] = [
    {"anyOf": [_LEAF]},
    {
        "properties": {
            "referred": {"$ref": "#/$defs/leaf"},
            "united": {"anyOf": [_LEAF, {"type": "null"}]},
            "listed": {"type": "array", "items": _LEAF},
        },
        "$defs": {"leaf": _LEAF},
    },
]
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking", "tool_plan")
_THINKING_ON = {"thinking": True, "enable_thinking": True}


def _said(role: str, content: str) -> Json:
    return {"role": role, "content": content}


_QUESTION, _ANSWER = _said("user", "sample_question"), _said("assistant", "plain_answer")


@dataclass(frozen=True)
class CallStyle:
    """How a template wants a past call handed to it."""

    no_content: str | None = ""
    arguments_as_text: bool = False


_STYLES = [CallStyle(content, text) for content, text in product(("", None), (False, True))]


@dataclass(frozen=True)
class Habits:
    lists_tools: bool
    # None if the template leaves past calls out or damages them.
    call_style: CallStyle | None
    shows_results: bool
    shows_images: bool
    shows_images_in_results: bool
    takes_parallel_calls: bool
    takes_text_beside_calls: bool
    # The field from which it replays reasoning, if any.
    reasoning_key: str | None
    # Whether it does so in a tool loop even with thinking off.
    always_shows_reasoning: bool
    # The prompt up to the text of a past turn with calls.
    before_text: str
    takes_system: bool
    # A later one has to stay in its place, and must not cost a tool loop its reasoning.
    takes_more_system: bool
    # And empty turns, whose removal repeats a role.
    takes_repeated_roles: bool
    takes_assistant_first: bool
    takes_user_after_results: bool
    takes_no_user: bool
    takes_assistant_last: bool
    # Whether text and reasoning may stand in a message of their own, before one with the calls.
    takes_remark_apart: bool
    # Whether it writes schemas whole, and not in a notation that skips keywords.
    shows_schemas: bool
    efforts: frozenset[str]


class Probe:
    def __init__(self, template: ChatTemplate) -> None:
        self._template = template

    def detect(self, formats: Iterable[Format]) -> Format | None:
        """Of formats that fit equally well, the earlier one is chosen."""
        candidates = list(dict.fromkeys(formats))
        for style in _STYLES:
            # Some templates spell the name only as a part of the id.
            samples = {id: self._sample(style, id) for id in {f.history_id for f in candidates}}
            if found := detect_format((f, samples[f.history_id]) for f in candidates):
                return found
        return None

    def thinking(self) -> Thinking:
        return detect_thinking(self._chats(), self.markup())

    def markup(self) -> str:
        """Text with the template's markers, even if it is Python code or builds them of parts."""
        system = self._render([_said("system", "first_rule"), _QUESTION])
        replays = (self._reasoned(key, style) for key, style in product(_REASONING_KEYS, _STYLES))
        return "\n".join((self._template.source, system, self._chats(), *replays))

    def habits(self, format: Format | None) -> Habits:
        """With no format to read them back, past calls are trusted if they show at all."""
        ids = format.history_id if format else ""
        style = next((style for style in _STYLES if self._replays(style, format)), None)
        lists_tools = "sample_description" in self._render([_QUESTION])
        listing = ["sample_description"] if lists_tools else []

        turn, result = _round(style or CallStyle(), ids)
        turn = turn if style else _ANSWER
        shows_results = (
            bool(style or lists_tools)
            and self._shows([_QUESTION, turn, result], "sample_result")
            and self._shows([_QUESTION, turn, result, _ANSWER, _QUESTION])
        )
        result = result if shows_results else _QUESTION
        keys = (k for k in _REASONING_KEYS if "sample_thought" in self._reasoned(k, style, ids))
        key = next(keys, None)
        remark = {"content": "sample_remark"}
        remarked = self._render([_QUESTION, turn | remark, result])
        both = turn | remark | ({key: "sample_thought"} if key else {})
        before_result = self._render([_QUESTION, both, result]).partition("sample_result")[0]
        parallel = self._render([_QUESTION, *_round(style or CallStyle(), ids, calls=2)])
        first, second, later = (_said("system", f"{n}_rule") for n in ("first", "second", "later"))
        silent = _said("assistant", "")
        thought = {key: "sample_thought"} if key else {}
        loop = [_QUESTION, turn | thought, result]
        kept = ["sample_thought"] if "sample_thought" in self._render(loop, **_THINKING_ON) else []
        apart = [
            *loop,
            _said("assistant", "sample_remark") | thought,
            *_round(style or CallStyle(), ids, first=1),
        ]
        return Habits(
            lists_tools=lists_tools,
            call_style=style,
            shows_results=shows_results,
            shows_images=bool(self._template.image_placeholder("user")),
            shows_images_in_results=bool(self._template.image_placeholder("tool")),
            takes_parallel_calls=parallel.count("sample_value") > 1,
            takes_text_beside_calls=not style
            or ("sample_remark" in before_result and "sample_value" in before_result),
            reasoning_key=key,
            always_shows_reasoning=self._shows(
                loop, "sample_thought", **dict.fromkeys(_THINKING_ON, False)
            ),
            before_text=remarked.rpartition("sample_remark")[0],
            takes_system=self._shows([first, _QUESTION, turn, result], "first_rule"),
            takes_more_system=self._shows(
                [first, second, _QUESTION, _ANSWER, later, _QUESTION],
                *("second_rule", "plain_answer", "later_rule"),
            )
            and self._shows([*loop, later], *kept, "later_rule", **_THINKING_ON),
            takes_repeated_roles=self._shows(
                [_QUESTION, _QUESTION, silent, _QUESTION, _ANSWER, turn, result]
            ),
            takes_assistant_first=self._shows([_ANSWER, _QUESTION], "plain_answer")
            and self._shows([turn, result, _QUESTION], *["sample_value"] if style else [])
            and self._shows([_ANSWER, _QUESTION], *listing),
            takes_user_after_results=self._shows([_QUESTION, turn, result, _QUESTION]),
            takes_no_user=self._shows([first, turn, result], "first_rule")
            and self._shows([first], "first_rule")
            and all(self._shows(said, *listing) for said in ([first], [first, turn, result])),
            takes_assistant_last=self._shows([_QUESTION, _ANSWER], "plain_answer"),
            takes_remark_apart=self._shows(
                apart, *kept, *kept, "sample_remark", "sample_value", **_THINKING_ON
            ),
            shows_schemas=not any(
                hidden_parameters(_TOOL["function"] | {"parameters": schema}, self._template)
                for schema in _NESTED
            ),
            efforts=frozenset(filter(self._takes_effort, EFFORTS)),
        )

    def _chats(self) -> str:
        return "\n".join(
            self._render([_QUESTION, _ANSWER, _QUESTION], tools, **kwargs)
            for tools, kwargs in product((True, False), ({}, _THINKING_ON))
        )

    def _replays(self, style: CallStyle, format: Format | None) -> bool:
        if format is None:
            return "sample_value" in self._sample(style, "").with_call
        ids = format.history_id
        sample = self._sample(style, ids)
        if not (found := detect_format([(format, sample)])):
            return False
        # DeepSeek-R1's template opens the calls of the first round only.
        twice = self._render([_QUESTION, *_round(style, ids), *_round(style, ids, first=1)])
        opener = found.spellings[0].opener
        return twice.count(opener) > sample.with_call.count(opener)

    def _sample(self, style: CallStyle, ids: str) -> Sample:
        with_text = self._render([_QUESTION, _ANSWER, _QUESTION])
        return Sample(_CALL, self._render([_QUESTION, *_round(style, ids)]), with_text)

    def _reasoned(self, key: str, style: CallStyle | None, ids: str = "") -> str:
        turn, result = _round(style or CallStyle(), ids)
        return self._render([_QUESTION, turn | {key: "sample_thought"}, result], **_THINKING_ON)

    def _takes_effort(self, effort: str) -> bool:
        switches = dict.fromkeys(_THINKING_ON, effort != "none")
        return self._shows([_QUESTION], reasoning_effort=effort, **switches)

    def _shows(self, messages: list[Json], *texts: str, **kwargs: Any) -> bool:
        """In this order."""
        rendered = self._render(messages, **kwargs)
        return bool(rendered and re.search(".*".join(texts), rendered, re.DOTALL))

    def _render(self, messages: list[Json], tools: bool = True, /, **kwargs: Any) -> str:
        try:
            return self._template.text_of(
                self._template.render(messages, [_TOOL] if tools else [], kwargs)
            )
        except RequestError:
            return ""


def _round(style: CallStyle, id_template: str, calls: int = 1, first: int = 0) -> list[Json]:
    """A turn with calls, and their results."""
    arguments = _CALL.arguments if style.arguments_as_text else _ARGUMENTS
    function = {"name": _CALL.name, "arguments": arguments}
    spell = (id_template or "sample{index:03}").format
    ids = [spell(name=_CALL.name, index=first + number) for number in range(calls)]
    made = [{"id": id, "type": "function", "function": function} for id in ids]
    results = [
        {**_said("tool", "sample_result"), "tool_call_id": id, "name": _CALL.name} for id in ids
    ]
    return [{"role": "assistant", "content": style.no_content, "tool_calls": made}, *results]
