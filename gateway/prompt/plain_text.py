"""Text that is tokenized as it stands, control tokens included, with no template around it."""

from collections.abc import Sequence

from gateway.errors import RequestError
from gateway.prompt.builder import PromptBuilder
from gateway.prompt.limits import Limits

# As many contexts as may be tokenized or decoded at once, to find out how much has to be cut.
_CONTEXTS, _LEAST_TOKENS = 4, 2**19


class PlainText:
    def __init__(self, prompts: PromptBuilder, context_length: int) -> None:
        self._reference = reference = prompts.template.reference
        self._tokenizer = prompts.tokenizer
        self._context = Limits(context_length)
        self._beyond_context = Limits(max(_CONTEXTS * context_length, _LEAST_TOKENS))
        bare, whole = (reference.encode("a", add_special_tokens=add) for add in (False, True))
        start = whole.index(bare[0])
        self._before, self._after = whole[:start], whole[start + len(bare) :]

    def prompt(self, prompt: str | list[int], add_special_tokens: bool) -> list[int]:
        if isinstance(prompt, str):
            prompt = self._encode(prompt, add_special_tokens, self._context)
        if not prompt:
            raise RequestError("The prompt is empty.", param="prompt")
        self._check(prompt, "prompt")
        return self._context.encode(self._tokenizer, prompt)

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        return self._encode(text, add_special_tokens, self._beyond_context)

    def decode(self, tokens: list[int]) -> str:
        self._check(self._beyond_context.encode(self._tokenizer, tokens), "tokens")
        return str(self._reference.decode(tokens, skip_special_tokens=False))

    def names_of(self, tokens: list[int]) -> list[str]:
        return list(self._reference.convert_ids_to_tokens(tokens))

    def _encode(self, text: str, add_special_tokens: bool, limits: Limits) -> list[int]:
        limits.check_size(len(text))
        tokens = limits.encode(self._tokenizer, text)
        return [*self._before, *tokens, *self._after] if add_special_tokens else tokens

    def _check(self, tokens: Sequence[int], field: str) -> None:
        if (largest := max(tokens, default=0)) >= self._tokenizer.size:
            message = f"{field} has token {largest}, which is not in the vocabulary."
            raise RequestError(message, param=field)

    @property
    def longest(self) -> int:
        """The most tokens that `encode` gives."""
        return self._beyond_context.context_length
