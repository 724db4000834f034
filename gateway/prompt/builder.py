"""The prompt for a turn, with the format's writer supplying what the template lacks."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pydantic_core

from gateway.errors import RequestError
from gateway.prompt.adapt import Adapter
from gateway.prompt.effort import EFFORTS, nearest_effort
from gateway.prompt.history import template_messages
from gateway.prompt.limits import Limits
from gateway.prompt.schemas import fitted
from gateway.prompt.template import ChatTemplate
from gateway.prompt.tokenizer import Tokenizer
from gateway.prompt.wording import write_answer_format, write_definitions
from gateway.request import Request, Tool
from parsers.json_spelling import Json

_ENDING_TOKENS = 64
_THINK_TAGS = ("<think>", "</think>")


@dataclass(frozen=True)
class PromptBuilder:
    template: ChatTemplate
    tokenizer: Tokenizer
    adapter: Adapter
    # The template's variables, where a request does not set them.
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def build(self, request: Request, tools: Sequence[Tool], context_length: int) -> list[int]:
        limits = Limits(context_length)
        rendered = limits.in_time(partial(self._render, request, tools, limits))
        return limits.encode(self.tokenizer, rendered)

    def count_tokens(self, request: Request, tools: Sequence[Tool], context_length: int) -> int:
        limits = Limits(context_length)
        rendered = limits.in_time(partial(self._render, request, tools, limits))
        return limits.count(self.tokenizer, rendered)

    def text(self, request: Request, tools: Sequence[Tool], context_length: int) -> str:
        return self.template.text_of(self._render(request, tools, Limits(context_length)))

    def ending_of(self, ids: Sequence[int]) -> str:
        """Enough of a prompt's end to hold what the template adds for the model's turn."""
        return self.tokenizer.text_of(ids[-_ENDING_TOKENS:])

    def _render(self, request: Request, tools: Sequence[Tool], limits: Limits) -> str | list[int]:
        if tools and self.adapter.habits.lists_tools:
            # Some templates fail on schemas that they do not expect, such as a list of types.
            with suppress(RequestError):
                return self._render_as(request, tools, limits, is_listing_ours=False)
        return self._render_as(request, tools, limits, is_listing_ours=True)

    def _render_as(
        self, request: Request, tools: Sequence[Tool], limits: Limits, *, is_listing_ours: bool
    ) -> str | list[int]:
        format, plain = self.adapter.format, self.tokenizer.as_plain_text
        messages = template_messages(request.messages, format.history_id)
        functions = [function_definition(tool) for tool in tools]
        kwargs = self._variables(request)
        answer = request.answer_format.schema if request.answer_format else None
        given = pydantic_core.to_json([messages, functions, kwargs, answer])
        limits.check_size(len(given))
        spells_control_token = self.tokenizer.spells_control_token(given)
        if not (is_listing_ours or self.adapter.habits.shows_schemas):
            functions = [fitted(function, self.template) for function in functions]
        if spells_control_token:
            messages = [self._plain_message(message) for message in messages]
            functions, kwargs, answer = plain([functions, kwargs, answer])
        messages = self.adapter.adapt(messages, is_open=bool(request.prefill))

        preface = [write_answer_format(answer, bool(functions))] if answer is not None else []
        if functions and is_listing_ours:
            preface.insert(0, write_definitions(format, functions))
            functions = []
        if preface:
            # Not a system message of its own, which not every template takes.
            if messages[0]["role"] == "assistant":
                messages.insert(0, {"role": "user", "content": ""})
            messages[0]["content"] = "\n\n".join([*preface, messages[0]["content"] or ""])
        wrapped = [{"type": "function", "function": function} for function in functions]
        render = self.template.render_open if request.prefill else self.template.render
        return render(messages, wrapped, kwargs)

    def _variables(self, request: Request) -> Json:
        variables, taken = {**self.defaults, **request.template_kwargs}, self.adapter.habits.efforts
        if (effort := variables.get("reasoning_effort")) in EFFORTS and effort not in taken:
            del variables["reasoning_effort"]
            if nearest := nearest_effort(effort, taken):
                variables["reasoning_effort"] = nearest
        return variables

    def _plain_message(self, message: Json) -> Json:
        # Templates look for these in earlier answers, to drop the model's old reasoning.
        keep = _THINK_TAGS if message["role"] == "assistant" else ()
        plain = self.tokenizer.as_plain_text
        return {
            key: plain(value, keep if key == "content" else ()) for key, value in message.items()
        }


def function_definition(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}
