"""What a step of this engine costs, which decides how bold a draft may be."""

# Enough steps to even out noise, and few enough to follow a change of load.
_DECAY = 0.995
# The limits of what is believed of the fixed part.
_LEAST, _MOST = 0.5, 300.0
# With less weight than this, one kind of step cannot be compared with the other.
_ENOUGH = 3.0


class StepCost:
    """Fits seconds = each * (fixed + tokens + jump, if any token is drafted) to recent steps.

    On a GPU, a step with drafts may take slower kernels and graphs, however few they are.
    """

    def __init__(self, assumed_fixed: float) -> None:
        # In tokens: about 3 where arithmetic is slow, and 100 on a GPU.
        self.fixed = assumed_fixed
        self.jump = 0.0
        self.each = 0.001
        # Of plain steps and of drafted ones: their weight, tokens, seconds, and two products.
        self._sums = [[0.0] * 5, [0.0] * 5]

    @property
    def needs_plain_step(self) -> bool:
        """Without one now and then, a jump would go unseen."""
        return self._sums[0][0] < _ENOUGH and self._sums[1][0] > 50

    def observe(self, tokens: int, seconds: float, is_drafted: bool) -> None:
        # A pause of the process, or a first step that compiles something, says nothing of others.
        if self._sums[0][0] + self._sums[1][0] > 20:
            seconds = min(seconds, 3 * self.each * (self.fixed + self.jump + tokens))
        self._sums = [[_DECAY * total for total in sums] for sums in self._sums]
        for at, term in enumerate((1, tokens, seconds, tokens * tokens, tokens * seconds)):
            self._sums[is_drafted][at] += term
        kinds = [sums for sums in self._sums if sums[0] > 1e-6]
        count, size, time = (sum(sums[at] for sums in kinds) for at in range(3))
        spread = sum(squares - sizes * sizes / n for n, sizes, _, squares, _ in kinds)
        slope = sum(products - sizes * times / n for n, sizes, times, _, products in kinds)
        if count > 10 and spread > 4 * count:
            fixed = (time * spread / slope - size) / count if slope > 0 else _MOST
            self.fixed = min(max(fixed, _LEAST), _MOST)
        self.each = time / (self.fixed * count + size)
        self.jump = 0.0
        if min(sums[0] for sums in self._sums) > _ENOUGH / 2:
            plain, drafted = ((times / self.each - sizes) / n for n, sizes, times, *_ in kinds)
            self.jump = max(drafted - plain, 0.0)
