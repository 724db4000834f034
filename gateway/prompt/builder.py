"""The prompt for a turn, with the format's writer supplying what the template lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from gateway.errors import RequestError
from gateway.prompt.history import template_messages
from gateway.prompt.template import ChatTemplate, Json
from gateway.prompt.tokenizer import Tokenizer
from gateway.request import Request, Tool
from parsers.description import Format
from parsers.events import Call
from parsers.writer import to_json, write_calls, write_definitions, write_result

# Templates look for these in earlier answers, to drop the model's old reasoning.
_THINKING_TAGS = ("<think>", "</think>")
_ALWAYS_COUNTED_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class PromptBuilder:
    template: ChatTemplate
    tokenizer: Tokenizer
    format: Format
    description: str = ""

    def build(self, request: Request, tools: Sequence[Tool], context_length: int) -> list[int]:
        text = self._render(request, tools)
        # Tokenizing is slow, so a text far beyond the context is refused on its beginning.
        beginning = text[: max(_ALWAYS_COUNTED_CHARACTERS, 16 * context_length)]
        ids = self.tokenizer.encode(beginning)
        if len(beginning) < len(text):
            if len(ids) > 2 * context_length:
                raise _too_long(context_length, f"more than {len(ids)}")
            ids = self.tokenizer.encode(text)
        if len(ids) >= context_length:
            raise _too_long(context_length, str(len(ids)))
        return ids

    def count_tokens(self, request: Request, tools: Sequence[Tool]) -> int:
        return len(self.tokenizer.encode(self._render(request, tools)))

    def _render(self, request: Request, tools: Sequence[Tool]) -> str:
        plain = self.tokenizer.as_plain_text
        messages = [self._plain_message(m) for m in template_messages(request.messages)]
        functions = [plain(_function(tool)) for tool in tools]
        if not self.template.replays_calls:
            messages = self._with_calls_as_text(messages)
        if functions and not self.template.lists_tools:
            # The first message, whatever its role: not every template takes a system message.
            definitions = write_definitions(self.format, functions)
            messages[0]["content"] = f"{definitions}\n\n{messages[0]['content']}"
            functions = []
        return self.template.render(
            messages,
            [{"type": "function", "function": function} for function in functions],
            plain(dict(request.template_kwargs)),
        )

    def _plain_message(self, message: Json) -> Json:
        keep = _THINKING_TAGS if message["role"] == "assistant" else ()
        return {key: self.tokenizer.as_plain_text(value, keep) for key, value in message.items()}

    def _with_calls_as_text(self, messages: list[Json]) -> list[Json]:
        rewritten: list[Json] = []
        for are_results, run in groupby(messages, lambda message: message["role"] == "tool"):
            if are_results:
                results = (write_result(result["name"], result["content"]) for result in run)
                rewritten.append({"role": "user", "content": "\n\n".join(results)})
            else:
                rewritten += map(self._turn_as_text, run)
        return rewritten

    def _turn_as_text(self, message: Json) -> Json:
        if "tool_calls" not in message:
            return message
        functions = (call["function"] for call in message["tool_calls"])
        calls = [Call(function["name"], to_json(function["arguments"])) for function in functions]
        parts = (message["content"], write_calls(self.format, calls))
        return {"role": "assistant", "content": "\n".join(filter(None, parts))}


def _too_long(context_length: int, count: str) -> RequestError:
    return RequestError(
        f"This model's maximum context length is {context_length} tokens, but the messages and "
        f"tools take {count} tokens and leave no room for an answer.",
        param="messages",
        code="context_length_exceeded",
    )


def _function(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}
