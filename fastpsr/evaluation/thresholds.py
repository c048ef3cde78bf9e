"""A result's thresholds, as LLRs and as raw scores, each with the few digits that it needs."""

import math
from collections.abc import Sequence

from fastpsr._types import Floats
from fastpsr.calibration.llrs import Llrs
from fastpsr.display.numbers import in_full, shortened

_SLACK = 5e-6  # of an LLR that no trial sets, such as a Bayes threshold


class Threshold(float):
    """A float that also knows how far it may be rounded with no change to any decision."""

    ends: Sequence[float]


def thresholds_of(
    llrs: Llrs, threshold: float, last_rejected: float | None = None
) -> tuple[float, float | None]:
    """The threshold as an LLR and as a raw score (or None), each with its room for rounding.

    If the threshold is a trial's LLR, `last_rejected` is the highest LLR below it.
    """
    ends = [threshold - _SLACK, threshold + _SLACK]
    if last_rejected is not None:
        ends = [math.nextafter(last_rejected, math.inf), threshold]
    raw, first, beyond = llrs.raw_scores_at([threshold, ends[0], math.nextafter(ends[1], math.inf)])
    if raw is None:
        return _within(threshold, ends), None
    last = raw if beyond is None else math.nextafter(beyond, raw)  # many scores can share an LLR
    return _within(threshold, ends), _within(raw, [raw if first is None else first, last])


def at_place(llrs: Llrs, lows: Floats, highs: Floats, place: int) -> tuple[float, float | None]:
    """The LLR and raw thresholds that accept the bins or PAV blocks from index `place` on."""
    threshold = float(lows[place]) + 0.0 if place < len(lows) else math.inf
    return thresholds_of(llrs, threshold, float(highs[place - 1]) if place else threshold - 1)


def in_few_digits(threshold: float | None) -> str:
    if threshold is None:
        return ""
    return in_full(shortened(threshold, getattr(threshold, "ends", [threshold])))


def _within(value: float, ends: Sequence[float]) -> Threshold:
    threshold = Threshold(value)
    threshold.ends = ends
    return threshold
