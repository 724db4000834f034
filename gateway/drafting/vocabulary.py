"""What the drafter knows of each token, worked out once."""

import re

import numpy as np
from numba import njit

from gateway.drafting.corpus import Ints
from gateway.prompt.tokenizer import Tokenizer
from parsers.json_spelling import escaped

# A token is of the first kind that it matches. The first three show whether a string is open.
_KINDS = (rb"[\0-\x1f]", rb"\\", rb'"', rb"^ +$", rb"\d", rb"^ \w", rb"^\w", rb"")
LINE_BREAK, BACKSLASH, QUOTE = range(3)
KINDS = len(_KINDS)
_KIND = re.compile(b"|".join(b"(?=.*?(%s))" % kind for kind in _KINDS), re.DOTALL)


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        spellings = [tokenizer.token_bytes(token) for token in range(tokenizer.size)]
        kinds = [found.lastindex if (found := _KIND.match(one)) else None for one in spellings]
        self.kinds = np.array([(kind or KINDS) - 1 for kind in kinds], np.int32)
        forms = [[token] for token in range(tokenizer.size)]
        for token in np.flatnonzero(self.kinds <= QUOTE).tolist():
            text = escaped(spellings[token].decode(errors="ignore"))
            forms[token] = self.encode(text, after=b"") or [token]
        self._starts = np.cumsum([0, *map(len, forms)], dtype=np.int32)
        self._forms = np.array([token for form in forms for token in form], np.int32)

    def escape(self, tokens: Ints) -> Ints:
        """As within a JSON string. Token by token is nearly right, and far quicker than exactly."""
        return _replace(tokens, self._starts, self._forms)

    def encode(self, text: str, after: bytes) -> list[int]:
        """As it is spelled after the last token, since some tokenizers put a space first."""
        wanted = text.encode()
        for before in (after.decode(errors="ignore"), "", "\n") if text else ():
            tokens = self.tokenizer.encode(before + text)
            spellings = list(map(self.tokenizer.token_bytes, tokens))
            for start in range(min(len(tokens), 4)):
                if b"".join(spellings[start:]) == wanted:
                    return tokens[start:]
        return []


@njit
def _replace(tokens: Ints, starts: Ints, forms: Ints) -> Ints:
    # A model's output layer may be padded beyond its vocabulary.
    known, size = len(starts) - 1, 0
    for token in tokens:
        size += starts[token + 1] - starts[token] if token < known else 0
    result, size = np.empty(size, np.int32), 0
    for token in tokens:
        if token < known:
            for at in range(starts[token], starts[token + 1]):
                result[size] = forms[at]
                size += 1
    return result
