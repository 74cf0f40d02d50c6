"""Writing numbers for people, with enough digits to tell apart those that are shown together."""

import math
from collections.abc import Callable, Iterable
from decimal import Decimal

Format = Callable[[float], str]

_LEAST_WITHOUT_EXPONENT = 1e-4
_MOST_DIGITS = 9
"""Numbers that agree in this many significant digits differ only by rounding."""
_NOISE = 1e-14
"""A number that is this small beside another is what rounding has left of 0."""


def figure(value: float, extra: int = 0) -> str:
    """Write a share with four decimals, and a number of any size with about as many digits."""
    if 0 < abs(value) < _LEAST_WITHOUT_EXPONENT:
        return f"{value:.{2 + extra}e}"
    return f"{value:,.{_usual_decimals(value) + extra}f}"


def figure_format(values: Iterable[float | None]) -> Format:
    """Return a format that tells the values apart, and shows two digits of their spread."""
    distinct = _distinct(values)
    largest = max(map(abs, distinct), default=0)

    def without_noise(value: float) -> float:
        return value if abs(value) > _NOISE * largest else 0

    distinct = _distinct(map(without_noise, distinct))
    spread = distinct[-1] - distinct[0] if distinct else 0
    extra = 0
    if spread and largest >= _LEAST_WITHOUT_EXPONENT:
        extra = max(0, _decimals_for(spread, 2) - _usual_decimals(largest))
    write = _telling_apart(distinct, figure, extra)
    return lambda value: write(without_noise(value))


def figures(*values: float) -> list[str]:
    """Write numbers that stand side by side, such as a score and the ends of its interval."""
    return list(map(figure_format(values), values))


def alike(parts: list[float]) -> list[str]:
    """Write the parts of a sum with the decimals that the largest needs, so a tiny one reads 0."""
    largest = max(map(abs, parts), default=0)
    decimals = max(_usual_decimals(largest), _decimals_for(largest, 3) if largest else 0)
    return [f"{part:z,.{decimals}f}" for part in parts]


def with_interval(value: float, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return figure(value)
    return "{} ({} to {})".format(*figures(value, low, high))


def percent_format(shares: Iterable[float | None], decimals: int = 1) -> Format:
    """Return a format that tells the shares apart from each other, and from 0% and 100%."""
    return _telling_apart(_distinct([0, 1, *shares]), "{:.{}%}".format, decimals)


def percents(*shares: float, decimals: int = 1) -> list[str]:
    return list(map(percent_format(shares, decimals), shares))


def with_their_gap(first: float, second: float) -> tuple[str, str, str]:
    """Write two different numbers and the gap between them, so that the subtraction works out."""
    smaller, larger = sorted((abs(first), abs(second)))
    decimals = _usual_decimals(larger)
    if smaller:
        decimals = max(
            decimals, min(_decimals_for(smaller, 3), _decimals_for(larger, _MOST_DIGITS))
        )
    decimals = max(decimals, _decimals_for(first - second, 2))
    one, other = (Decimal(f"{each:.{decimals}f}") for each in (first, second))
    return f"{one:,f}", f"{other:,f}", f"{abs(one - other):,.{decimals}f}"


def _usual_decimals(value: float) -> int:
    return 4 if abs(value) < 10 else 2 if abs(value) < 1000 else 0


def _decimals_for(value: float, significant_digits: int) -> int:
    return significant_digits - 1 - math.floor(math.log10(abs(value)))


def _distinct(values: Iterable[float | None]) -> list[float]:
    known = (value for value in values if value is not None and math.isfinite(value))
    return sorted({float(f"{value:.{_MOST_DIGITS}g}"): value for value in known}.values())


def _telling_apart(distinct: list[float], write: Callable[[float, int], str], least: int) -> Format:
    digits = least
    while digits < _MOST_DIGITS and len({write(each, digits) for each in distinct}) < len(distinct):
        digits += 1
    return lambda value: write(value, digits)
