"""One request's drafts: the likeliest next tokens, cut where going on would not pay."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from gateway.drafting.brief import MAX_DRAFT_TOKENS, Brief
from gateway.drafting.calls.vote import SchemaVote
from gateway.drafting.corpus import MARGIN, Ints
from gateway.drafting.memory import Guesses, Memory, Prompt
from gateway.drafting.mixer import Floats, foresee, learn, new_sheets

LEARNING_RATE = 0.03
# A recorded output keeps this much of its prompt, so that its first tokens can be found.
_LEAD = 2
_NO_GUESS = np.empty((0, 2), np.float32)
# A draft that is right to its end still saves this share of a step with each token.
_STEPS_A_TOKEN = 1 / 24


class Drafter:
    def __init__(self, brief: Brief, prompt: Prompt, memory: Memory, step_seconds: float) -> None:
        self._memory, self._scope, self._remember = memory, prompt.scope, brief.remember
        self._kinds = memory.vocabulary.kinds
        self._experience = memory.experience(prompt.scope, brief.remember)
        self._conversation = memory.take_conversation(prompt, brief.escapes)
        self._start = max(self._conversation.plain.end - brief.written, MARGIN)
        self._sheets, self._foreseen = new_sheets(), 0
        self._guesses = self._experience.guesses.setdefault(hash(brief.toolkit), Guesses())
        self._vote = None
        if brief.toolkit and self._guesses.are_wanted(step_seconds):
            self._vote = SchemaVote(brief, memory.vocabulary)
            self._vote.follow(prompt.tokens[self._start - MARGIN :])
        self._steps = self._only_guessed = 0
        # How many generated tokens it has been shown.
        self.followed = 0
        # What the last draft was expected to save, in tokens computed, and how many to get right.
        self.gain = self.expected = 0.0
        # How many tokens it has lately foreseen in a step. It starts hopeful.
        self.pace = 1.0

    def follow(self, tokens: Sequence[int]) -> None:
        new, weights = np.array(tokens, np.int32), self._experience.weights
        self._only_guessed += learn(
            new, self._foreseen, self._kinds, weights, self._sheets, LEARNING_RATE
        )
        self._conversation.plain.extend(new)
        self._foreseen = 0
        self._steps += 1
        self.followed += len(tokens)
        if self._vote:
            self._vote.follow(tokens)

    def draft(
        self, step_cost: float, limit: int = MAX_DRAFT_TOKENS, running: list[int] | None = None
    ) -> list[int]:
        """`step_cost` is what a further step would cost this request, in tokens computed.

        If a step is still `running`, with that draft, this one is for after its likeliest outcome.
        """
        plain, experience = self._conversation.plain, self._experience
        reach = limit + 1 + (0 if running is None else len(running) + 1)
        guess = self._vote and self._vote.guess(reach)
        chances = np.empty(reach, np.float32)
        self._foreseen = foresee(
            (plain.table, self._conversation.escaped.table, experience.record.table),
            plain.end,
            np.array(guess, np.float32) if guess else _NO_GUESS,
            self._kinds,
            experience.weights,
            self._sheets,
            0.5 / (1 + step_cost),
            chances,
        )
        start = 0 if running is None else _outcome(plain.table[0, plain.end :], running)
        length, self.expected, seen = _best_length(chances, start, self._foreseen, step_cost, limit)
        self.pace += (seen - self.pace) / 4
        self.gain = self.expected * (step_cost + 1) - length
        return plain.table[0, plain.end + start : plain.end + start + length].tolist()

    def finish(self) -> None:
        plain = self._conversation.plain
        if self._vote:
            self._guesses.observe(self._only_guessed, self._steps)
        if self._remember:
            output = plain.table[0, max(self._start - _LEAD, MARGIN) : plain.end]
            self._memory.record(self._scope, self._experience, output)
        self._memory.put_back(self._conversation)


def _outcome(foreseen: Ints, draft: list[int]) -> int:
    """How many tokens a step with this draft gives, if the foresight is right."""
    return next((at for at, token in enumerate(draft) if foreseen[at] != token), len(draft)) + 1


@njit
def _best_length(
    chances: Floats, start: int, end: int, step_cost: float, limit: int
) -> tuple[int, float, float]:
    """A wrong token is computed in vain, and a cut before a right one costs a further step.

    Returns the length, and how many tokens are expected to be right in it and in a full draft.
    """
    best, least, spent, expected, best_expected = 0, np.inf, 0.0, 0.0, 0.0
    for length in range(min(end - start, limit) + 1):
        chance = chances[start + length] if start + length < end else 0.0
        if spent + step_cost * chance < least:
            best, least, best_expected = length, spent + step_cost * chance, expected
        spent += 1 - chance - step_cost * chance * _STEPS_A_TOKEN
        expected += chance
    return best, best_expected, float(chances[: min(end, limit)].sum())
