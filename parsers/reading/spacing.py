"""Passing text on without the whitespace that only pads markup."""

from collections.abc import Callable


class Spacing:
    """Holds trailing whitespace until it is clear that no markup follows it."""

    def __init__(self, emit: Callable[[str], None], *, expects_markup: bool = True) -> None:
        self._expects_markup = expects_markup
        self._has_text = False
        self._emit = emit
        self._held: list[str] = []
        self._after_markup = False

    def add(self, text: str) -> None:
        if self._after_markup:
            # One character is enough to keep the texts around markup apart.
            if self._has_text and not self._held and text[:1].isspace():
                self._held.append(text[0])
            text = text.lstrip()
        if words := text.rstrip() if self._expects_markup else text:
            self._emit("".join(self._held) + words if self._held else words)
            self._held.clear()
            self._has_text, self._after_markup = True, False
        if space := text[len(words) :]:
            self._held.append(space)

    def markup(self) -> None:
        self._after_markup = True
        if not self._has_text:
            self._held.clear()

    def end(self) -> None:
        if self._held and not self._after_markup:
            self._emit("".join(self._held))
