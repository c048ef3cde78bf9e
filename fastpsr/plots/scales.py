"""What an axis measures: the base of its logarithms, the limits asked of it, and its ticks."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import Locator, NullFormatter

from fastpsr.errors import InputError
from fastpsr.support.checks import number

Base = Literal["e", "10", 10]
Limits = tuple[float | None, float | None]

FAR = 1e15  # no axis reaches beyond
OUT_OF_SIGHT = 1e3 * FAR  # where larger values are drawn, since Matplotlib overflows near 1e308

# In per cent, the roundest first: each is a tick if there is still room for its label.
_DECADES = (1, 10, 100, *(10.0**-n for n in range(1, 11)))
_USUAL = (*_DECADES, 50, 90, 99, 99.9, 99.99, 5, 20, 2, 80, 95, 0.5, 0.2)
_FINE = (*_USUAL, *(k * 10.0**-n for k in (5, 2, 3, 4, 7, 6, 1.5) for n in range(-1, 11)))


class LogBase(NamedTuple):
    name: str  # for an axis's label
    unit: float  # in natural logs


def log_base(base: Base) -> LogBase:
    if base == "e":
        return LogBase("natural log", 1.0)
    if base in (10, "10"):
        return LogBase("base 10", math.log(10))
    raise InputError(f"--base must be 'e' or 10, not {base!r}.")


class Scale(NamedTuple):
    """An axis: its label, its unit, and which limits it can have."""

    label: str
    above_0: bool = False
    below_100: bool = False
    per_cent: bool = False
    unit: float = 1.0  # of an axis of logarithms, in natural logs

    def checked(self, limits: Any, flag: str) -> Limits:
        """Limits as the axis prints them, in the units of its data: rates become fractions."""
        try:
            low, high = (None, None) if limits is None else limits
        except (TypeError, ValueError):
            raise InputError(f"{flag} takes a low and a high limit, not {limits!r}.") from None
        ends = self._checked_end(low, flag), self._checked_end(high, flag)
        if low is not None and high is not None and low >= high:
            raise InputError(f"{flag} must run from low to high, not from {low:g} to {high:g}.")
        return ends

    def _checked_end(self, value: object, flag: str) -> float | None:
        if value is None:
            return None
        end = number(value, f"each end of {flag}")
        if abs(end) > FAR:
            raise InputError(f"{flag} must lie within ±1e15, not at {end:g}.")
        if self.per_cent and not 0 <= end <= 100:
            raise InputError(f"{flag} is in per cent, so it runs from 0 to 100, not to {end:g}.")
        if (self.above_0 and end <= 0) or (self.below_100 and end == 100):
            instead = 99.9 if end == 100 else 0.01
            raise InputError(
                f"{flag} cannot reach {end:g} on this scale. Give a limit such as {instead}."
            )
        return end / 100 if self.per_cent else end


def label_in_per_cent(axis: Axis) -> None:
    axis.set_major_formatter(lambda rate, _: _per_cent(rate))


def tick_at_round_rates(axis: Axis) -> None:
    """For a logarithmic or a normal-deviate scale."""
    axis.set_major_locator(_RoundRates())
    axis.set_minor_formatter(NullFormatter())
    label_in_per_cent(axis)


class _RoundRates(Locator):
    """As many round rates as have room for their labels, at the size that the plot is drawn."""

    def __call__(self) -> list[float]:
        axis = self.axis
        assert isinstance(axis, Axis)
        ax, is_horizontal = axis.axes, axis is axis.axes.xaxis
        low, high = axis.get_view_interval()
        scale = axis.get_transform()
        ends = scale.transform(np.array([low, high]))
        length = (ax.bbox.width if is_horizontal else ax.bbox.height) * 72 / ax.figure.dpi
        em = float(axis.get_major_ticks(1)[0].label1.get_fontsize())

        def in_view(rates: tuple[float, ...]) -> list[float]:
            return [r / 100 for r in rates if low * (1 - 1e-9) <= r / 100 <= high * (1 + 1e-9)]

        rates = in_view(_DECADES)
        if len(rates) < 3 or axis.get_scale() != "log":
            rates = in_view(_USUAL) if len(in_view(_USUAL)) >= 5 else in_view(_FINE)
        if len(rates) < 2:
            rates = [low, high]
        taken: dict[float, tuple[float, float]] = {}
        for rate in rates:
            place = length * (scale.transform(np.array([rate]))[0] - ends[0]) / np.ptp(ends)
            half = em * (0.3 * len(_per_cent(rate)) + 0.35 if is_horizontal else 0.8)
            if all(abs(place - other) >= half + room for other, room in taken.values()):
                taken[rate] = place, half
        return sorted(taken)


def _per_cent(rate: float) -> str:
    return np.format_float_positional(100 * rate + 0.0, 10, trim="-")
