"""What outlasts a request. All of it is bounded, and kept apart by scope."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from gateway.drafting.corpus import MARGIN, NOTHING, Corpus, Ints
from gateway.drafting.mixer import Floats
from gateway.drafting.vocabulary import Vocabulary

RECORDED_TOKENS = 200_000
_SCOPES_BYTES, _CONVERSATIONS_BYTES = 256 * 2**20, 512 * 2**20
# A template may spell the end of a prompt differently once a turn has followed it.
_UNSETTLED_TOKENS = 32
# A schema's guess takes twenty times as long as the rest of a draft. It is made while it saves more
# time than that and a fair share of the steps, and otherwise only once in so many requests.
_GUESS_SECONDS, _FAIR_SHARE, _GUESS_ANYWAY = 400e-6, 0.1, 64
_TOOLKITS = 64


class Prompt(NamedTuple):
    tokens: Sequence[int]
    # Requests share a scope only if they may share cached prefixes.
    scope: Hashable = None
    # The prefix cache's name for each longer beginning of the prompt, in steps of `block` tokens.
    prefixes: Sequence[Hashable] = ()
    block: int = 1


@dataclass
class Guesses:
    """What the schema's guess has lately done for one set of tools."""

    saved: float = 2.0
    steps: float = 2.0
    requests: int = 0

    def are_wanted(self, step_seconds: float) -> bool:
        """`step_seconds` is what a further step would cost the request."""
        self.requests += 1
        share = self.saved / self.steps if self.requests % _GUESS_ANYWAY else 1
        return share > _FAIR_SHARE and share * step_seconds > _GUESS_SECONDS

    def observe(self, saved: int, steps: int) -> None:
        self.saved, self.steps = 0.7 * self.saved + saved, 0.7 * self.steps + steps


@dataclass
class Experience:
    """One scope's earlier outputs, and what has been learned from them."""

    weights: Floats
    record: Corpus = field(default_factory=Corpus)
    guesses: LRUCache[int, Guesses] = field(default_factory=lambda: LRUCache(_TOOLKITS))

    def add(self, output: Ints) -> None:
        tokens = np.append(output[: RECORDED_TOKENS // 4], np.int32(NOTHING))
        if self.record.end + len(tokens) > RECORDED_TOKENS:
            newer = self.record.table[0, self.record.end // 2 : self.record.end]
            self.record, tokens = Corpus(), np.concatenate((newer, tokens))
        self.record.extend(tokens)


class Conversation:
    """A prompt, as it stands and as it would stand within a JSON string."""

    def __init__(self) -> None:
        self.plain, self.escaped = Corpus(), Corpus()
        # The name and the ends of the beginning that a later prompt is likely to have too.
        self.name: Hashable = None
        self.ends = MARGIN, MARGIN

    def read(self, prompt: Prompt, vocabulary: Vocabulary, escapes: bool) -> None:
        blocks = (len(prompt.tokens) - _UNSETTLED_TOKENS) // prompt.block
        if (blocks := min(blocks, len(prompt.prefixes))) * prompt.block > self.ends[0] - MARGIN:
            self._extend(prompt.tokens, blocks * prompt.block, vocabulary, escapes)
            self.name = prompt.scope, prompt.prefixes[blocks - 1], escapes
            self.ends = self.plain.end, self.escaped.end
        self._extend(prompt.tokens, len(prompt.tokens), vocabulary, escapes)

    def _extend(self, tokens: Sequence[int], end: int, words: Vocabulary, escapes: bool) -> None:
        new = np.array(tokens[self.plain.end - MARGIN : end], np.int32)
        self.plain.extend(new)
        if escapes:
            self.escaped.extend(words.escape(new))


class Memory:
    def __init__(self, vocabulary: Vocabulary, first_weights: Floats) -> None:
        self.vocabulary = vocabulary
        self._first_weights = first_weights
        self._scopes: LRUCache[Hashable, Experience] = LRUCache(
            _SCOPES_BYTES, lambda one: one.weights.nbytes + one.record.table.nbytes
        )
        # These only spare a request the time to read its own prompt again.
        self._conversations: LRUCache[Hashable, Conversation] = LRUCache(
            _CONVERSATIONS_BYTES, _size
        )

    def experience(self, scope: Hashable, remember: bool) -> Experience:
        if not remember:
            return Experience(self._first_weights.copy())
        if scope not in self._scopes:
            self._scopes[scope] = Experience(self._first_weights.copy())
        return self._scopes[scope]

    def record(self, scope: Hashable, experience: Experience, output: Ints) -> None:
        experience.add(output)
        # It has grown, and the cache weighs only what is put in.
        self._scopes[scope] = experience

    def take_conversation(self, prompt: Prompt, escapes: bool) -> Conversation:
        names = ((prompt.scope, prefix, escapes) for prefix in reversed(prompt.prefixes))
        name = next(filter(self._conversations.__contains__, names), None)
        conversation = self._conversations.pop(name) if name else Conversation()
        conversation.read(prompt, self.vocabulary, escapes)
        return conversation

    def put_back(self, conversation: Conversation) -> None:
        conversation.plain.cut(conversation.ends[0])
        conversation.escaped.cut(conversation.ends[1])
        if conversation.name and _size(conversation) < _CONVERSATIONS_BYTES:
            self._conversations[conversation.name] = conversation


def _size(conversation: Conversation) -> int:
    return conversation.plain.table.nbytes + conversation.escaped.table.nbytes
