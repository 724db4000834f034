"""A description's markers as grammar text."""

import re

from grammars.rules import Rules, literal, optional
from parsers.description import words

_OPENING, _CLOSING = ("[", "{", ","), ("]", "}")


def marker(rules: Rules, text: str, written: str = "") -> str:
    """The marker, with room for whitespace where it has a line break or a bracket.

    `written` is the start of it that the model has already written.
    """
    parts, before = [], (words(written) or ("",))[-1]
    text = text.lstrip().removeprefix(written) if written else text
    for word in (*words(text), ""):
        space, _, text = text.partition(word) if word else (text, "", "")
        is_inside = before and word
        is_bracketed = before in _OPENING or word in _CLOSING or (is_inside and word in _OPENING)
        if is_bracketed or re.search(r"[^ ]" if is_inside and before != ":" else r"\s", space):
            parts.append(rules.gap())
        elif space:
            # Some tokenizers put one after each special token, which their templates do not show.
            parts.append(optional(literal(space)) if before.endswith("|>") else literal(space))
        if word:
            parts.append(literal(word))
        before = word
    return " ".join(parts)
