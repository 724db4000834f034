"""What a step of this engine costs, which decides how bold a draft may be."""

# Enough steps to even out noise, and few enough to follow a change of load.
_DECAY = 0.995
# Until steps of different sizes have been timed, and the limits of what is believed after that.
_ASSUMED, _LEAST, _MOST = 12.0, 0.5, 300.0


class StepCost:
    """Fits seconds = fixed + tokens * each to the recent steps."""

    def __init__(self) -> None:
        self._sums = [0.0] * 5
        self.fixed_seconds = 0.02
        # The fixed part, in tokens. It is about 3 where arithmetic is slow, and 100 on a GPU.
        self.in_tokens = _ASSUMED

    def observe(self, tokens: int, seconds: float) -> None:
        # A pause of the process, or a first step that compiles something, says nothing of others.
        if self._sums[0] > 20:
            seconds = min(seconds, 3 * self.fixed_seconds * (1 + tokens / self.in_tokens))
        terms = (1, tokens, seconds, tokens * tokens, tokens * seconds)
        self._sums = [_DECAY * total + term for total, term in zip(self._sums, terms, strict=True)]
        count, *totals = self._sums
        size, time, size_squared, product = (total / count for total in totals)
        if count > 10 and (spread := size_squared - size * size) > 4:
            each = max((product - size * time) / spread, 1e-9)
            self.in_tokens = min(max(time / each - size, _LEAST), _MOST)
        self.fixed_seconds = time * self.in_tokens / (self.in_tokens + size)
