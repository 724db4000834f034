"""Going on with text that the conversation has had before."""

from collections.abc import Callable
from functools import cached_property

from gateway.drafting.pieces import Piece

# A longer match is rarer, and likelier to go on. Each length has the chances of the first token
# after it, and of every further one.
_MATCHES = ((8, 0.3, 0.7), (20, 0.55, 0.85), (60, 0.85, 0.95), (200, 0.97, 0.99))
LONGEST_MATCH = _MATCHES[-1][0]
_AHEAD = 300


class Copier:
    def __init__(self, prompt_text: Callable[[], str]) -> None:
        self._prompt_text = prompt_text
        # Where in the prompt the last copy was from. The next one is usually a little further on.
        self._place = 0

    @cached_property
    def _prompt(self) -> str:
        return self._prompt_text()

    def continuation(self, ending: str, output: str) -> Piece | None:
        """What followed the longest known match of the ending."""
        best = None
        for length, first, further in _MATCHES:
            if len(ending) < length or not (text := self._after(ending[-length:], output)):
                break
            best = Piece(text, first, further)
        return best

    def _after(self, match: str, output: str) -> str:
        prompt, length = self._prompt, len(match)
        at = prompt.find(match, max(self._place - length, 0), self._place + 4 * _AHEAD)
        if at >= 0 or (at := prompt.rfind(match)) >= 0:
            self._place = at + length if length > _MATCHES[1][0] else self._place
            return prompt[at + length : at + length + _AHEAD]
        # Searching all of a long output on each step would take quadratic time.
        at = output.rfind(match, max(len(output) - 20_000, 0), len(output) - length)
        return output[at + length : at + length + _AHEAD] if at >= 0 else ""
