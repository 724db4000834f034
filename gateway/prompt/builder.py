"""The prompt for a turn, with the format's writer supplying what the template lacks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from gateway.errors import RequestError
from gateway.prompt.adapt import Adapter
from gateway.prompt.history import template_messages
from gateway.prompt.template import ChatTemplate
from gateway.prompt.tokenizer import Tokenizer
from gateway.prompt.wording import write_answer_format, write_definitions
from gateway.request import Request, Tool
from parsers.json_spelling import Json

_ALWAYS_COUNTED_CHARACTERS = 1_000_000
_ENDING_TOKENS = 64
_THINK_TAGS = ("<think>", "</think>")


@dataclass(frozen=True)
class PromptBuilder:
    template: ChatTemplate
    tokenizer: Tokenizer
    adapter: Adapter

    def build(self, request: Request, tools: Sequence[Tool], context_length: int) -> list[int]:
        ids = rendered = self.render(request, tools)
        if isinstance(rendered, str):
            # Tokenizing is slow, so a text far beyond the context is refused on its beginning.
            beginning = rendered[: max(_ALWAYS_COUNTED_CHARACTERS, 16 * context_length)]
            ids = self.tokenizer.encode(beginning)
            if len(beginning) < len(rendered):
                if len(ids) > 2 * context_length:
                    raise _too_long(context_length, f"more than {len(ids)}")
                ids = self.tokenizer.encode(rendered)
        if len(ids) >= context_length:
            raise _too_long(context_length, str(len(ids)))
        assert isinstance(ids, list)
        return ids

    def count_tokens(self, request: Request, tools: Sequence[Tool]) -> int:
        rendered = self.render(request, tools)
        return len(self.tokenizer.encode(rendered) if isinstance(rendered, str) else rendered)

    def ending_of(self, ids: Sequence[int]) -> str:
        """Enough of a prompt's end to hold what the template adds for the model's turn."""
        return self.tokenizer.text_of(ids[-_ENDING_TOKENS:])

    def render(self, request: Request, tools: Sequence[Tool]) -> str | list[int]:
        if tools and self.adapter.habits.lists_tools:
            # Some templates fail on schemas that they do not expect, such as a list of types.
            with suppress(RequestError):
                return self._render(request, tools, is_listing_ours=False)
        return self._render(request, tools, is_listing_ours=True)

    def _render(
        self, request: Request, tools: Sequence[Tool], *, is_listing_ours: bool
    ) -> str | list[int]:
        format, plain = self.adapter.format, self.tokenizer.as_plain_text
        messages = template_messages(request.messages, format.history_id)
        functions = [function_definition(tool) for tool in tools]
        kwargs = dict(request.template_kwargs)
        answer = request.answer_format.schema if request.answer_format else None
        if self.tokenizer.spells_control_token([messages, functions, kwargs, answer]):
            messages = [self._plain_message(message) for message in messages]
            functions, kwargs, answer = plain([functions, kwargs, answer])
        messages = self.adapter.adapt(messages)

        preface = [write_answer_format(answer, bool(functions))] if answer is not None else []
        if functions and is_listing_ours:
            preface.insert(0, write_definitions(format, functions))
            functions = []
        if preface:
            # The first message, whatever its role: not every template takes a system message.
            messages[0]["content"] = "\n\n".join([*preface, messages[0]["content"] or ""])
        wrapped = [{"type": "function", "function": function} for function in functions]
        return self.template.render(messages, wrapped, kwargs)

    def _plain_message(self, message: Json) -> Json:
        # Templates look for these in earlier answers, to drop the model's old reasoning.
        keep = _THINK_TAGS if message["role"] == "assistant" else ()
        plain = self.tokenizer.as_plain_text
        return {
            key: plain(value, keep if key == "content" else ()) for key, value in message.items()
        }


def function_definition(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def _too_long(context_length: int, count: str) -> RequestError:
    return RequestError(
        f"This model's maximum context length is {context_length} tokens, but the messages and "
        f"tools take {count} tokens and leave no room for an answer.",
        param="messages",
        code="context_length_exceeded",
    )
