"""The chat template in use, and what rendering a sample conversation reveals about it."""

import inspect
import json
import os.path
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from transformers import PreTrainedTokenizerFast

from gateway.errors import RequestError, StartupError
from parsers.description import Format
from parsers.detection import detect_format
from parsers.events import Call

Json = dict[str, Any]

_SAMPLE_ARGUMENTS = {"sample_text": "sample_value", "sample_count": 7}
_SAMPLE_CALL = Call("sample_function", json.dumps(_SAMPLE_ARGUMENTS))
_SAMPLE_TOOL: Json = {
    "type": "function",
    "function": {
        "name": _SAMPLE_CALL.name,
        "description": "sample_description",
        "parameters": {
            "type": "object",
            "properties": {
                "sample_text": {"type": "string", "description": "A text."},
                "sample_count": {"type": "integer", "description": "A count."},
            },
            "required": list(_SAMPLE_ARGUMENTS),
        },
    },
}
_QUESTION: Json = {"role": "user", "content": "sample_question"}
_TEXT_TURN: Json = {"role": "assistant", "content": "plain_answer"}
_CALL_TURN: Json = {
    "role": "assistant",
    "content": "",
    "tool_calls": [
        {
            "id": "sample001",
            "type": "function",
            "function": {"name": _SAMPLE_CALL.name, "arguments": _SAMPLE_ARGUMENTS},
        }
    ],
}
_RESULT: Json = {
    "role": "tool",
    "tool_call_id": "sample001",
    "name": _SAMPLE_CALL.name,
    "content": "sample_result",
}

# Names that would steer the rendering itself, or bring a template of the client's own.
_RESERVED_KWARGS = {
    "messages",
    "conversations",
    *inspect.signature(PreTrainedTokenizerFast.apply_chat_template).parameters,
} - {"documents"}


class ChatTemplate:
    def __init__(self, tokenizer: PreTrainedTokenizerFast, choice: str | None) -> None:
        """`choice` is a template's name, path or source. None takes the checkpoint's own."""
        self._tokenizer = tokenizer
        self._choice = choice and _resolve(choice, tokenizer)
        try:
            self.source: str = tokenizer.get_chat_template(self._choice, [_SAMPLE_TOOL])
            self.render([_QUESTION], [], {})
        except (ValueError, RequestError) as error:
            raise StartupError(
                f"The chat template is missing or broken; pass one with --chat-template. {error}"
            ) from error

        self.lists_tools = "sample_description" in self._try([_QUESTION])
        history = self._try([_QUESTION, _CALL_TURN, _RESULT])
        self.replays_calls = "sample_value" in history and "sample_result" in history

    def render(self, messages: list[Json], tools: list[Json], kwargs: Mapping[str, Any]) -> str:
        if reserved := sorted(_RESERVED_KWARGS & kwargs.keys()):
            message = f"chat_template_kwargs may not set {', '.join(reserved)}."
            raise RequestError(message, param="chat_template_kwargs")
        try:
            text = self._tokenizer.apply_chat_template(
                messages,
                tools=[*tools] or None,
                chat_template=self._choice,
                add_generation_prompt=True,
                tokenize=False,
                **kwargs,
            )
        # A template is a program, and raises whatever it likes at input that it does not expect.
        except Exception as error:
            message = f"The chat template refused the conversation: {error}"
            raise RequestError(message, param="messages") from error
        return cast(str, text)

    def detect_format(self) -> Format | None:
        with_call = self._try([_QUESTION, _CALL_TURN])
        return detect_format(with_call, self._try([_QUESTION, _TEXT_TURN]), _SAMPLE_CALL)

    def _try(self, messages: list[Json]) -> str:
        try:
            return self.render(messages, [_SAMPLE_TOOL], {})
        except RequestError:
            return ""


def _resolve(choice: str, tokenizer: PreTrainedTokenizerFast) -> str:
    named = tokenizer.chat_template if isinstance(tokenizer.chat_template, dict) else {}
    if os.path.isfile(choice):
        return Path(choice).read_text(encoding="utf-8-sig")
    if choice in named or "{{" in choice or "{%" in choice:
        return choice
    raise StartupError(
        f"--chat-template {choice!r} is not a file, a Jinja template or one of the checkpoint's "
        f"named templates ({', '.join(named) or 'it has none'})."
    )
