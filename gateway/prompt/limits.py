"""How much work a prompt may take, which follows from the length of the context."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from gateway.errors import ContextOverflow, RequestError
from gateway.prompt.time_limit import Overtime, within
from gateway.prompt.tokenizer import Tokenizer
from grammars.confinement import Budget

T = TypeVar("T")

# A smaller context has the limits of this one, and a larger one has them in proportion.
_BASE_TOKENS = 131_072
_BASE_SECONDS = 1
# Real text has two to six. A template is given more than it keeps, such as old reasoning.
_MAX_GIVEN_BYTES_A_TOKEN = 32
_MAX_RENDERED_BYTES_A_TOKEN = 12
_USUAL_BYTES_A_TOKEN = 4
_COUNTED_CONTEXTS = 4
# A tokenizer takes some 300 bytes for each that it is given, and cannot be stopped.
_BYTES_AT_ONCE = 2**19
_SLICE_CHARACTERS = 2**16


@dataclass(frozen=True)
class Limits:
    context_length: int

    def check_size(self, size: int) -> None:
        """Of all that the template is given, in bytes."""
        if size > _MAX_GIVEN_BYTES_A_TOKEN * self._tokens:
            raise self._overflow(size // _USUAL_BYTES_A_TOKEN)

    def in_time(self, render: Callable[[], T]) -> T:
        try:
            return within(self._seconds, render)
        except Overtime:
            raise self._too_slow("The chat template") from None

    def encode(self, tokenizer: Tokenizer, rendered: str | list[int]) -> list[int]:
        if isinstance(rendered, str):
            if _is_long(rendered):
                # With a margin, since each cut may add tokens.
                self._count_in_slices(tokenizer, rendered, self.context_length * 101 // 100, 2)
                # Blanks are few tokens, and no quicker to tokenize for that.
                if (size := len(rendered.encode())) > _MAX_RENDERED_BYTES_A_TOKEN * self._tokens:
                    raise self._overflow(size // _USUAL_BYTES_A_TOKEN)
            rendered = tokenizer.encode(rendered)
        if len(rendered) >= self.context_length:
            raise ContextOverflow(len(rendered), self.context_length)
        return rendered

    def count(self, tokenizer: Tokenizer, rendered: str | list[int]) -> int:
        """Beyond the context too, though then a long text's count may be off by a few tokens."""
        if not isinstance(rendered, str):
            return len(rendered)
        if not _is_long(rendered):
            return len(tokenizer.encode(rendered))
        return self._count_in_slices(tokenizer, rendered, _COUNTED_CONTEXTS * self._tokens, 1)

    def _count_in_slices(self, tokenizer: Tokenizer, text: str, most: int, passes: int) -> int:
        budget, count = Budget(self._seconds * 1.5 / passes), 0
        for start in range(0, len(text), _SLICE_CHARACTERS):
            if count > most:
                raise self._overflow(count * len(text) // start)
            if budget.is_spent():
                raise self._too_slow("Tokenizing")
            count += len(tokenizer.encode(text[start : start + _SLICE_CHARACTERS]))
        if count > most:
            raise self._overflow(count)
        return count

    @property
    def _tokens(self) -> int:
        return max(self.context_length, _BASE_TOKENS)

    @property
    def _seconds(self) -> float:
        return _BASE_SECONDS * self._tokens / _BASE_TOKENS

    def _overflow(self, estimate: int) -> ContextOverflow:
        return ContextOverflow(estimate, self.context_length, is_estimate=True)

    def _too_slow(self, work: str) -> RequestError:
        """Under the code at which agents shorten the history, so that they can go on."""
        message = f"{work} takes too long on this much input. Shorten the conversation."
        return RequestError(message, param="messages", code=ContextOverflow.CODE)


def _is_long(text: str) -> bool:
    return len(text if text.isascii() else text[: _BYTES_AT_ONCE + 1].encode()) > _BYTES_AT_ONCE
