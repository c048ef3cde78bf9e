"""How a number is written."""

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import NamedTuple

from fastpsr.display.figures import Figure, Measure

_SMALL = 1e-4  # a lower rate is written as a power of ten, since its zeros would have to be counted
_LEAST_DIGITS = 6  # of a threshold, so that it stays near the true one even in a gap between scores


class Style(NamedTuple):
    """What all the figures of a table have in common."""

    places: int = 6  # of a cost
    rate_places: int = 4  # of a rate in per cent
    confidence: float = 0.95
    baseline: str = ""
    in_per_cent: frozenset[Measure] | None = None  # if headings give the unit: those that say (%)

    def with_units_in_headings(self, figures: Iterable[Figure]) -> "Style":
        """A rate's column is in per cent unless it has a small one, and then in fractions."""
        rates = [each for each in figures if each.measure.unit == "rate"]
        small = {each.measure for each in rates if _is_small(each.value or 0)}
        return self._replace(in_per_cent=frozenset(each.measure for each in rates) - small)

    def heading(self, measure: Measure) -> str:
        unit = " (%)" if measure in (self.in_per_cent or ()) else ""
        return "min " * measure.is_minimum + measure.label + unit + measure.qualifier

    def scaled(self, measure: Measure, value: float) -> float:
        """The value in the unit of its column's heading."""
        return 100 * value if measure in (self.in_per_cent or ()) else value

    def written(self, measure: Measure, value: float, sign: str = "") -> str:
        if measure.unit == "count":
            return f"{value:,}"
        if measure.unit == "threshold":
            return f"{value + 0.0:.6g}"
        if measure.unit == "cost":
            return cost(value, self.places, sign)
        if self.in_per_cent is None:
            return rate(value, self.rate_places, sign)
        if measure in self.in_per_cent:
            return cost(100 * value, self.rate_places, sign)
        return power_of_ten(value, sign)


def cost(value: float, places: int = 6, sign: str = "") -> str:
    """Format a cost. A very small or very large one keeps at least two significant digits."""
    if 0 < abs(value) < 10.0 ** -min(places, 3) or 1e6 <= abs(value) < math.inf:
        return f"{value:{sign}.2g}" if _SMALL <= abs(value) < 1 else power_of_ten(value, sign)
    return f"{value:{sign}.{places}f}"


def rate(value: float, places: int = 4, sign: str = "") -> str:
    """'2.8874 %', or '1.2e-6'. Either has at least two significant digits."""
    if _is_small(value):
        return power_of_ten(value, sign)
    return f"{100 * value:{sign}.{max(places, 3) if 0 < abs(value) < 1e-3 else places}f} %"


def asked_rate(value: float) -> str:
    """A rate that the user gave, with no trailing zeros: '0.1 %', or '1e-6'."""
    return power_of_ten(value, digits=12) if _is_small(value) else f"{100 * value:.12g} %"


def power_of_ten(value: float, sign: str = "", digits: int = 3) -> str:
    if not value:
        return f"{0:{sign}d}"
    mantissa, _, exponent = f"{value:{sign}.{digits - 1}e}".partition("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"


def in_full(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value)).removesuffix(".0")


def shortened(value: float, ends: Sequence[float]) -> float:
    """The value with as few digits as keep it between two ends."""
    if not math.isfinite(value):
        return value
    for digits in range(_LEAST_DIGITS, 17):
        for rounding in (None, ROUND_FLOOR, ROUND_CEILING):
            short = float(Context(digits, rounding).create_decimal(Decimal(value)))
            if min(ends) <= short <= max(ends):
                return short
    return value


def _is_small(rate: float) -> bool:
    return 0 < abs(rate) < _SMALL * (1 - 1e-9)
