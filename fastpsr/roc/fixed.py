"""Fixed points: the errors at a given threshold, or at the best one that keeps to a given rate.

A point at a rate lies on the ROC itself, not on its hull, and a tie is never cut. So the rate that
is reached can be below the one that was asked for, but never above it, unless non-targets
at +inf, which reach every threshold, are alone too many.
"""

import math
from collections.abc import Iterable
from operator import itemgetter
from typing import Literal, NamedTuple, Self

import numpy as np

from fastpsr.errors import InputError
from fastpsr.roc.curve import Roc
from fastpsr.support.checks import number

Asked = Literal["p_fa", "p_miss", "threshold"]
Values = Iterable[float] | float | None

FLAGS: dict[Asked, str] = {"p_fa": "--at-fa", "p_miss": "--at-miss", "threshold": "--threshold"}

_SLACK = 1 + 1e-12  # a sum of weights that should equal the rate may round to just above it
_MOST_POINTS = 1000


class Fixed(NamedTuple):
    """What is held fixed, and at what value."""

    asked: Asked
    value: float

    @property
    def is_rate(self) -> bool:
        return self.asked != "threshold"

    def lowest_rate(self, n_non: int, n_tar: int) -> float | None:
        """The rate of a single error, if the requested rate is between 0 and that."""
        trials = n_non if self.asked == "p_fa" else n_tar
        return 1 / trials if self.is_rate and 0 < self.value * trials * _SLACK < 1 else None

    def is_out_of_reach(self, roc: Roc) -> bool:
        """Whether even an infinite threshold accepts too many non-targets."""
        return self.asked == "p_fa" and roc.errors.get(math.inf, (1, 0))[1] > self.value * _SLACK

    def place(self, roc: Roc) -> int:
        """For a rate, the first bin to accept."""
        p_miss, p_fa = roc.rates
        if self.asked == "p_fa":
            return int(np.argmax(p_fa <= self.value * _SLACK))
        return int(np.searchsorted(p_miss, self.value * _SLACK, "right")) - 1

    def crossing(self, roc: Roc) -> int:
        """For a rate, the bin inside which the curve passes it."""
        place = self.place(roc)
        if self.asked == "p_fa":  # the rate is passed in the last bin to reject
            place -= 1
        return min(max(place, 0), len(roc.tar) - 1)

    def rates(self, roc: Roc) -> tuple[float, float]:
        """(Pmiss, Pfa)."""
        if not self.is_rate:
            return roc.errors[self.value]
        if self.is_out_of_reach(roc):
            return roc.errors[math.inf]
        (p_miss, p_fa), place = roc.rates, self.place(roc)
        rates = {"p_miss": float(p_miss[place]), "p_fa": float(p_fa[place])}
        rates[self.asked] = min(rates[self.asked], self.value)  # see _SLACK
        return rates["p_miss"], rates["p_fa"]


class Placed(float):
    """A float with its position on the command line, so that results keep the flags' order."""

    place = 0

    @classmethod
    def of(cls, value: float, place: int) -> Self:
        placed = cls(value)
        placed.place = place
        return placed


def fixed_points(at_fa: Values, at_miss: Values, thresholds: Values) -> tuple[Fixed, ...]:
    """From the keywords of `evaluate`: in that order, unless the values are `Placed`."""
    points = []
    for (asked, flag), values in zip(FLAGS.items(), (at_fa, at_miss, thresholds), strict=True):
        for value in _each(values):
            point = Fixed(asked, number(value, flag))
            if point.is_rate and not 0 <= point.value < 1:
                raise InputError(
                    f"{flag} takes a fraction from 0 to below 1, such as 0.001 for 0.1 %, "
                    f"not {point.value:g}."
                )
            points.append((value.place if isinstance(value, Placed) else 0, point))
            if len(points) > _MOST_POINTS:
                raise InputError(f"at most {_MOST_POINTS:,} fixed points can be asked for.")
    return tuple(point for _, point in sorted(points, key=itemgetter(0)))


def _each(values: Values) -> Iterable[object]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return values
    return [] if values is None else [values]
