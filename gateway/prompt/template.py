"""The chat template in use."""

import inspect
import os.path
import secrets
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerBase

from gateway.errors import RequestError, StartupError
from gateway.prompt.fast_jinja import compile_template
from gateway.prompt.image_marks import has_mark, mark_of, parts_of
from parsers.json_spelling import Json

# Names that would steer the rendering itself, or bring a template of the client's own.
_RESERVED_KWARGS = {
    "messages",
    "conversations",
    *inspect.signature(PreTrainedTokenizerBase.apply_chat_template).parameters,
} - {"documents"}
_END = "".join(secrets.choice("0123456789") for _ in range(32))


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
        # Those whose content the template reads only as a list of parts.
        self._roles_in_parts: set[str] = set()
        self._in_every_answer: Json = {}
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
        if more := self._in_every_answer:
            messages = [more | m if m["role"] == "assistant" else m for m in messages]
        roles = self._roles_in_parts
        messages = [_in_parts(m) if m["role"] in roles or has_mark(m) else m for m in messages]
        try:
            return self._apply(messages, tools or self._no_tools, kwargs)
        # A template is a program, and raises whatever it likes at input that it does not expect.
        except Exception as error:
            message = f"The chat template refused the conversation: {error}"
            raise RequestError(message, param="messages", code="template_refused") from error

    def render_open(
        self, messages: list[Json], tools: list[Json], kwargs: Mapping[str, Any]
    ) -> str | list[int]:
        """Up to the end of the last message's text, from where the model goes on."""
        last = messages[-1] | {"content": messages[-1]["content"] + _END}
        text, found, _ = str(self.render([*messages[:-1], last], tools, kwargs)).rpartition(_END)
        if not found:
            raise RequestError("The chat template drops the message to continue.", param="messages")
        return text

    def text_of(self, rendered: str | list[int]) -> str:
        if isinstance(rendered, str):
            return rendered
        return str(self.reference.decode(rendered, skip_special_tokens=False))

    def _try_out(self) -> None:
        """Find the plainest way of handing messages over that shows their text."""
        # Some templates loop over the tools without asking whether there are any.
        for self._no_tools in (None, []):
            for self._roles_in_parts in (set(), {"user", "system", "assistant", "tool"}):
                if self._shows("user"):
                    return self._try_other_roles()
        self._roles_in_parts = set()
        self.render([{"role": "user", "content": "Hello."}], [], {})
        return None

    def _try_other_roles(self) -> None:
        if not self._shows("assistant"):
            # Some refuse an answer that does not say what its reasoning was.
            self._in_every_answer = {"reasoning_content": ""}
            if not self._shows("assistant"):
                self._in_every_answer = {}
        for role in ("system", "assistant", "tool"):
            if not self._shows(role):
                self._roles_in_parts ^= {role}
                if not self._shows(role):
                    self._roles_in_parts ^= {role}

    def image_placeholder(self, role: str) -> str:
        """The tokens that it writes for an image in such a message, if it shows one."""
        plain, pictured = (self._sample(role, _END + more) for more in ("", mark_of(0)))
        added = self.reference.get_added_vocab() if _is_read(pictured) else ()
        return " ".join(token for token in added if pictured.count(token) > plain.count(token))

    def _shows(self, role: str) -> bool:
        return _is_read(self._sample(role, _END))

    def _sample(self, role: str, content: str) -> str:
        said, asked = {"role": role, "content": content}, {"role": "user", "content": "Hello."}
        call = {"id": "sample000", "type": "function", "function": {"name": "f", "arguments": {}}}
        conversations: dict[str, list[Json]] = {
            "user": [said],
            "system": [said, asked],
            "assistant": [asked, said, asked],
            "tool": [
                asked,
                {"role": "assistant", "content": "", "tool_calls": [call]},
                said | {"tool_call_id": "sample000", "name": "f"},
            ],
        }
        try:
            return self.text_of(self.render(conversations[role], [], {}))
        except RequestError:
            return ""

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


def _is_read(text: str) -> bool:
    # A template that prints a list of parts as it is has not read it.
    return _END in text and f"'text': '{_END}" not in text and f'"text": "{_END}' not in text


def _in_parts(message: Json) -> Json:
    text = message["content"]
    return message if text is None else message | {"content": parts_of(text)}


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
