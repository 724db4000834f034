"""A custom tool's raw input, taken out of the JSON in which the model writes it."""

import json
import re

from parsers.json_spelling import STRING_RUN
from parsers.shapes import CUSTOM_KEY

_OPENING = re.compile(rf'\s*\{{\s*"{CUSTOM_KEY}"\s*:\s*"')


class CustomInputDecoder:
    def __init__(self) -> None:
        self._pending = ""
        self._is_open = False
        self._is_over = False
        self._length = 0

    def feed(self, piece: str) -> str:
        if self._is_over:
            return ""
        self._pending += piece
        if not self._is_open:
            if not (opening := _OPENING.match(self._pending)):
                self._is_over = len(self._pending) > 200
                return ""
            self._pending, self._is_open = self._pending[opening.end() :], True
        run = STRING_RUN.match(self._pending)
        assert run is not None
        text: str = json.loads(f'"{run[0]}"')
        self._pending = self._pending[run.end() :]
        if "\ud800" <= text[-1:] <= "\udbff":
            # The first half of a surrogate pair waits for the second.
            text, self._pending = text[:-1], run[0][-6:] + self._pending
        try:
            text.encode()
        except ValueError:
            text, self._is_over = "", True
        self._is_over |= self._pending.startswith('"') or len(self._pending) > 12
        self._length += len(text)
        return text

    def finish(self, arguments: str) -> tuple[str, str]:
        """The whole input, and the end of it that `feed` has not given."""
        value = json.loads(arguments).get(CUSTOM_KEY)
        whole = value if isinstance(value, str) else arguments
        return whole, whole[self._length :]
