"""The chat template in use."""

import inspect
import os.path
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerBase

from gateway.errors import RequestError, StartupError
from gateway.prompt.fast_jinja import compile_template
from parsers.json_spelling import Json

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
        # Some tokenizers render with code of their own.
        is_stock = (
            type(reference).apply_chat_template is PreTrainedTokenizerBase.apply_chat_template
        )
        self._compiled = cache(compile_template) if is_stock else None
        self._special_tokens = reference.special_tokens_map if is_stock else {}
        self._no_tools: list[Json] | None = None
        try:
            self._try_out()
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
            return self._apply(messages, tools or self._no_tools, kwargs)
        # A template is a program, and raises whatever it likes at input that it does not expect.
        except Exception as error:
            message = f"The chat template refused the conversation: {error}"
            raise RequestError(message, param="messages") from error

    def text_of(self, rendered: str | list[int]) -> str:
        if isinstance(rendered, str):
            return rendered
        return str(self.reference.decode(rendered, skip_special_tokens=False))

    def _try_out(self) -> None:
        greeting = [{"role": "user", "content": "Hello."}]
        try:
            self.render(greeting, [], {})
        except RequestError:
            # Some templates loop over the tools without asking whether there are any.
            self._no_tools = []
            self.render(greeting, [], {})

    def _apply(
        self, messages: list[Json], tools: list[Json] | None, kwargs: Mapping[str, Any]
    ) -> str | list[int]:
        if self._compiled:
            template = self._compiled(self.reference.get_chat_template(self._choice, tools))
            given = {"messages": messages, "tools": tools, "add_generation_prompt": True}
            return template.render({"documents": None, **self._special_tokens, **kwargs, **given})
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
