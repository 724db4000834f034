"""Rules for the numbers in a range, in every ordinary spelling.

They are EBNF and no regex, since xgrammar's regexes let `(\\.[0-9]+)?` match without the point.
"""

import math
from collections.abc import Callable, Iterator
from decimal import Decimal

from grammars.rules import Rules, Unsupported
from parsers.shapes import Bound, Number

# Bounds are pulled in to this many digits either side of the point, which no model misses.
_MAX_DIGITS = 40
_LARGEST, _SMALLEST = Decimal(10) ** _MAX_DIGITS, Decimal(10) ** -_MAX_DIGITS
_MAX_EXPONENT = 307
# How many digits may come while a number cannot end yet.
_MAX_WAIT = 20
_MAX_LISTED_MULTIPLES = 256

_ZERO = Bound(Decimal(0))
_MINUS = '"-"'


def range_expression(number: Number) -> str | None:
    """The numbers in range, or None if they are all too large or too small to spell."""
    forms = _signed(number.low, number.high, lambda low, high: _plain(low, high, number.integer))
    if not number.integer:
        forms += _signed(number.low, number.high, _scientific)
    return _any_of(forms)


def rounded_expression(number: Number) -> str | None:
    """The numbers in range, with no more places than their step has, if that has any."""
    assert number.multiple_of is not None
    _, _, fraction = f"{number.multiple_of.normalize():f}".partition(".")
    plain = _any_of(_signed(number.low, number.high, lambda low, high: _plain(low, high, False)))
    return _bounded(plain, len(fraction)) if plain and fraction and not number.integer else None


def multiples_rule(rules: Rules, number: Number) -> str:
    """The multiples in range, if few. Among endless ones, a model that wants 7 writes 777..."""
    step, low, high = number.multiple_of, number.low, number.high
    assert step is not None
    if low and high and (high.value - low.value) / step <= _MAX_LISTED_MULTIPLES:
        counts = range(math.ceil(low.value / step), math.floor(high.value / step) + 1)
        values = [value for count in counts if number.admits(float(value := count * step))]
        texts = [text for value in values for text in _spellings(value, number.integer)]
        if texts:
            return rules.words(texts)
    raise Unsupported


def _spellings(value: Decimal, integer: bool) -> Iterator[str]:
    if value == int(value):
        yield str(int(value))
        if not integer:
            yield f"{int(value)}.0"
    elif not integer:
        yield from (f"{value:f}", f"{value.normalize():f}")


def _signed(
    low: Bound | None, high: Bound | None, spell: Callable[[Bound, Bound | None], list[str | None]]
) -> list[str | None]:
    forms: list[str | None] = []
    if not high or high.value >= 0:
        forms += spell(low if low and low.value >= 0 else _ZERO, high)
    if not low or low.value < 0:
        least = _negated(high) if high and high.value < 0 else None
        least = least or Bound(Decimal(0), bool(high and high.value == 0 and high.exclusive))
        if magnitudes := _any_of(spell(least, low and _negated(low))):
            forms.append(f"{_MINUS}{magnitudes}")
    return forms


def _negated(bound: Bound) -> Bound:
    return Bound(bound.value.copy_negate(), bound.exclusive)


def _plain(low: Bound, high: Bound | None, integer: bool) -> list[str | None]:
    """Digits without a sign or an exponent, split by the length of the whole part."""
    if high and high.value > _LARGEST:
        high = Bound(_LARGEST)
    if 0 < low.value < _SMALLEST:
        low = Bound(_SMALLEST)
    if low.value > _LARGEST or (high and (high.value < low.value or 0 < high.value < _SMALLEST)):
        return []
    shortest, lowest = _digits(low)
    longest, highest = _digits(high) if high else (None, None)
    span = _Span(low.exclusive, bool(high and high.exclusive), integer)
    if shortest == longest:
        return [span.between(lowest, highest, shortest)]
    forms = [span.between(lowest, None, shortest)]
    if longest is None or longest > shortest + 1:
        most = "" if longest is None else longest - 2
        forms.append(f"[1-9][0-9]{{{shortest},{most}}}{span.any_fraction}")
    if longest is not None:
        forms.append(_Span(False, span.high_exclusive, integer).between("1", highest, longest))
    return forms


def _scientific(low: Bound, high: Bound | None) -> list[str | None]:
    """A digit from 1 to 9, perhaps a fraction, and an exponent."""
    if high and high.value == 0:
        return []
    # With no bound to keep to, the digits before a modest exponent can be any.
    is_free = low.value == 0 and not high
    free: list[str | None] = []
    if is_free:
        free.append(f"{_any_of(_plain(low, None, False))}[eE][+\\-]?[0-9][0-9]?")
    if low.value < Decimal(10) ** -_MAX_EXPONENT:
        low = Bound(Decimal(10) ** -_MAX_EXPONENT)
    if not high or high.value.adjusted() > _MAX_EXPONENT:
        high = Bound(Decimal(10) ** (_MAX_EXPONENT + 1), exclusive=True)
    least, most = low.value.adjusted(), high.value.adjusted()
    one, ten = Bound(Decimal(1)), Bound(Decimal(10), exclusive=True)
    first = Bound(low.value.scaleb(-least), low.exclusive)
    last = Bound(high.value.scaleb(-most), high.exclusive)
    if least == most:
        parts = [(first, last, least, most)]
    else:
        parts = [
            (first, ten, least, least),
            (one, ten, least + 1, most - 1),
            (one, last, most, most),
        ]
    return free + [
        f"{_bounded(mantissa, _MAX_WAIT)}[eE]{_exponents(lowest, highest)}"
        for start, stop, lowest, highest in parts
        if least <= most and lowest <= highest and (mantissa := _any_of(_plain(start, stop, False)))
    ]


def _bounded(digits: str, places: int) -> str:
    """The expression with its endless fractions cut to a number of places."""
    return digits.replace("]+", f"]{{1,{places}}}").replace("]*", f"]{{0,{places - 1}}}")


def _exponents(lowest: int, highest: int) -> str | None:
    def spell(low: Bound, high: Bound | None) -> list[str | None]:
        return [f"[0]?{_any_of(_plain(low, high, True))}"]

    forms = _signed(Bound(Decimal(lowest)), Bound(Decimal(highest)), spell)
    return _any_of([form if form.startswith(_MINUS) else f"[+]?{form}" for form in forms if form])


def _digits(bound: Bound) -> tuple[int, str]:
    """The length of the whole part, and all the digits but the trailing zeros."""
    whole, _, fraction = f"{bound.value.copy_abs():f}".partition(".")
    return len(whole), (whole + fraction).rstrip("0")


class _Span:
    def __init__(self, low_exclusive: bool, high_exclusive: bool, integer: bool) -> None:
        self.low_exclusive = low_exclusive
        self.high_exclusive = high_exclusive
        self.integer = integer
        self.any_fraction = "" if integer else "([.][0-9]+)?"

    def between(self, low: str | None, high: str | None, whole: int) -> str | None:
        """The rest of a number, with `whole` digits to go before the point.

        `low` and `high` are the bounds' remaining digits, or None once the number has left them.
        """
        if low == "" and not self.low_exclusive:
            low = None
        if high == "" and (self.high_exclusive or low is not None):
            return None
        if low is None and high is None:
            if whole < 0:
                return "[0-9]*"
            return f"[0-9]{{{whole}}}{self.any_fraction}" if whole else self.any_fraction
        if whole <= 0 and self.integer:
            return "" if low is None else None
        if whole <= 0 and high == "":
            more: str | None = "[0]+"
        elif whole <= 0 and low == "" and high is None:
            more = f"[0]{{0,{_MAX_WAIT}}}[1-9][0-9]*"
        else:
            more = self._next_digit(low, high, whole)
        if whole > 0:
            return more
        more = f"[.]{more}" if more and whole == 0 else more
        return more if low is not None else f"({more})?" if more else ""

    def _next_digit(self, low: str | None, high: str | None, whole: int) -> str | None:
        first = -1 if low is None else int(low[:1] or 0)
        last = 10 if high is None else int(high[:1] or 0)
        low, high = low and low[1:], high and high[1:]
        ways = [(f"[{first}]", low, high if first == last else None)] if first >= 0 else []
        if first != last and last < 10:
            ways.append((f"[{last}]", None, high))
        if last - first > 1:
            ways.append((f"[{first + 1}-{last - 1}]", None, None))
        rests = [(digit, self.between(lower, upper, whole - 1)) for digit, lower, upper in ways]
        return _any_of([digit + rest for digit, rest in rests if rest is not None])


def _any_of(forms: list[str | None]) -> str | None:
    present = [form for form in forms if form]
    return f"({'|'.join(present)})" if len(present) > 1 else next(iter(present), None)
