"""The bars of the plot of distributions, chosen from a histogram's far finer bins."""

import math
from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats, Mask
from fastpsr.roc.bins import Bins

_FEWEST, _MOST = 40, 80  # across the bulk of the scores
_MOST_IN_A_TAIL = 240


class Bars(NamedTuple):
    """Each class's density, per unit of natural-log LLR."""

    edges: Floats
    tar: Floats
    non: Floats
    bulk: tuple[float, float]  # the two edges that take in all but the tails


def bar_edges(bins: Bins) -> tuple[Floats, tuple[float, float]]:
    """The edges of bars of equal width, and the two between which the bulk of the scores lies.

    The bulk is all but each class's outermost 0.2 % and its outliers, and it sets the width.
    Further bars run into the tails. All stop at ten times the range of the middle 80 % from it,
    short of any floor scores.
    """
    near = (bins.low > -1e300) & (bins.high < 1e300)
    core = near & _middle(bins, 0.1)
    if core.any() and (reach := 10 * (bins.high[core][-1] - bins.low[core][0])):
        near &= bins.high >= bins.low[core][0] - reach
        near &= bins.low <= bins.high[core][-1] + reach
    bulk = near & _middle(bins, 0.002) & _within_fences(bins)
    lows, highs = bins.low[bulk], bins.high[bulk]
    if not len(lows) or lows[0] == highs[-1]:
        centre = lows[0] if len(lows) else 0.0
        half = max(1, abs(centre) / 100) / 2
        return np.array([centre - half, centre + half]), (centre - half, centre + half)

    count = int(np.clip(2 * np.sum(bins.counts, axis=1).min() ** 0.5, _FEWEST, _MOST))
    start, span = lows[0], highs[-1] - lows[0]
    width = span / count * (1 + 1e-9)  # so that the last bar holds the highest score
    if lattice := _lattice(bins, bulk):
        # Bars that held now two and now three of the possible scores would look like a comb.
        origin, step = lattice
        start = origin + step * (round((start - origin) / step) - 0.5)
        width = step * math.ceil(width / step)
        count = int((highs[-1] - start) / width) + 1
    first = np.floor(max(bins.low[near][0] - start, -_MOST_IN_A_TAIL * width) / width)
    last = np.floor(min(bins.high[near][-1] - start, (count + _MOST_IN_A_TAIL) * width) / width)
    edges = start + width * np.arange(min(first, 0), max(last + 1, count) + 1)
    edges = np.unique(np.r_[edges, max(edges[-1], np.nextafter(highs[-1], np.inf))])
    return edges, (start, start + count * width)


def _middle(bins: Bins, tail: float) -> Mask:
    """The bins that are outside both tails of some class."""
    inside = [(np.cumsum(s) > tail) & (np.cumsum(s[::-1])[::-1] > tail) for s in bins.shares]
    return np.asarray(np.logical_or(*inside))


def _within_fences(bins: Bins) -> Mask:
    """The bins within two interquartile ranges of some class's quartiles, as in a box plot.

    So that a class which is mostly one tie is not cut to that tie, its range counts as at least
    half the distance between the classes' medians.
    """
    scores = np.clip(bins.low, -1e300, 1e300)
    places = [np.searchsorted(np.cumsum(shares), [0.25, 0.5, 0.75]) for shares in bins.shares]
    lower, median, upper = scores[np.transpose(places)]
    reach = 2 * np.maximum(upper - lower, np.ptp(median) / 2)
    if not reach.any():
        return np.ones(len(bins), bool)
    return np.asarray((bins.high >= min(lower - reach)) & (bins.low <= max(upper + reach)))


def _lattice(bins: Bins, among: Mask) -> tuple[float, float] | None:
    """One score and the step to the next, if scores come at equal steps, as whole numbers do."""
    ties = bins.low[among & ~bins.divisible & (bins.sizes > 1)]
    if len(ties) < 3:
        return None
    origin, step = ties[0], np.diff(ties).min()
    if step < 1e-4 * (bins.high[among][-1] - bins.low[among][0]):  # too fine to show
        return None
    low, high = (bins.low[among] - origin) / step, (bins.high[among] - origin) / step
    holds_a_step = np.ceil(low - 0.01) <= high + 0.01
    return (origin, step) if holds_a_step.all() else None
