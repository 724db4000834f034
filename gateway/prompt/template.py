"""The chat template in use."""

import inspect
import os.path
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerBase

from gateway.errors import RequestError, StartupError

Json = dict[str, Any]

# Names that would steer the rendering itself, or bring a template of the client's own.
_RESERVED_KWARGS = {
    "messages",
    "conversations",
    *inspect.signature(PreTrainedTokenizerBase.apply_chat_template).parameters,
} - {"documents"}


class ChatTemplate:
    def __init__(self, reference: Any, choice: str | None) -> None:
        """`choice` is a template's name, path or source. None takes the checkpoint's own."""
        self.reference = reference
        self._choice = choice and _resolve(choice, reference)
        try:
            self.render([{"role": "user", "content": "Hello."}], [], {})
        except RequestError as error:
            raise StartupError(
                f"The chat template is missing or broken; pass one with --chat-template. {error}"
            ) from error

    @property
    def source(self) -> str:
        """Empty where the template is Python code."""
        has_jinja = self._choice or getattr(self.reference, "chat_template", None)
        return str(self.reference.get_chat_template(self._choice, [{}])) if has_jinja else ""

    def render(
        self, messages: list[Json], tools: list[Json], kwargs: Mapping[str, Any]
    ) -> str | list[int]:
        """The prompt's text, or its token ids if the template makes those itself."""
        if reserved := sorted(_RESERVED_KWARGS & kwargs.keys()):
            message = f"chat_template_kwargs may not set {', '.join(reserved)}."
            raise RequestError(message, param="chat_template_kwargs")
        try:
            return self._apply(messages, tools or None, kwargs)
        # A template is a program, and raises whatever it likes at input that it does not expect.
        except Exception as error:
            message = f"The chat template refused the conversation: {error}"
            raise RequestError(message, param="messages") from error

    def text_of(self, rendered: str | list[int]) -> str:
        if isinstance(rendered, str):
            return rendered
        return str(self.reference.decode(rendered, skip_special_tokens=False))

    def _apply(
        self, messages: list[Json], tools: list[Json] | None, kwargs: Mapping[str, Any]
    ) -> str | list[int]:
        text: str = self.reference.apply_chat_template(
            messages,
            tools=tools,
            chat_template=self._choice,
            add_generation_prompt=True,
            tokenize=False,
            **kwargs,
        )
        return text


def _resolve(choice: str, reference: Any) -> str:
    named = reference.chat_template if isinstance(reference.chat_template, dict) else {}
    if os.path.isfile(choice):
        return Path(choice).read_text(encoding="utf-8-sig")
    if choice in named or "{{" in choice or "{%" in choice:
        return choice
    raise StartupError(
        f"--chat-template {choice!r} is not a file, a Jinja template or one of the checkpoint's "
        f"named templates ({', '.join(named) or 'it has none'})."
    )
