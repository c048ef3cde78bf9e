"""The one sorted order that all replicates share: bins of LLRs, within which order is unknown.

A replicate changes the trials' weights but never their order. So the LLRs are cut into bins once,
and a replicate is then only each class's weight in each bin, with nothing to sort.

A run of one class, or a tie, loses nothing by being one bin. If that makes too many, a bin may
also hold a few trials of its rarer class, where few is measured in standard errors: the allowance
grows until the bins are few enough. Each replicate is measured in the best and the worst order
that its bins allow, and an interval takes the outer ends, so binning can only widen it.
"""

from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats, Ints, Mask
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.roc.bins import Bins
from fastpsr.roc.histogram import Histogram

MOST_BINS = 2048


class Binning(NamedTuple):
    """Bin i holds the LLRs that reach i of the edges."""

    edges: Floats
    tied: Mask  # the bins whose LLRs are all equal

    def orders(self, non: Floats, tar: Floats) -> list[tuple[Floats, Floats]]:
        """Each class's weights in the best and the worst order that they could have, or the one."""
        unordered = (non > 0) & (tar > 0) & ~self.tied
        if not unordered.any():
            return [(non, tar)]
        return [_apart(non, tar, unordered), _apart(tar, non, unordered)[::-1]]


def find_bins(source: Source, executor: Executor, thresholds: Floats, detail: int) -> Binning:
    """Bins that have an edge at each threshold."""
    step = 0.0

    def runs(bins: Bins) -> Ints:
        """The step only grows, as splitting only makes more runs."""
        nonlocal step
        places = _places(bins)
        while len(starts := _starts(bins, places, step)) > detail * MOST_BINS:
            step = max(1.5 * step, 0.01)
        return starts

    def too_coarse(bins: Bins) -> Mask:
        runs(bins)
        return np.asarray(bins.mixed & (np.diff(_places(bins)).min(axis=0) >= step))

    histogram = Histogram(source, executor)
    bins = histogram.refined(histogram.survey(), too_coarse)
    starts = runs(bins)
    alone = starts[np.diff(np.r_[starts, len(bins)]) == 1]
    edges = np.union1d(bins.low[starts], thresholds)
    return Binning(edges, np.r_[False, np.isin(edges, bins.low[alone[~bins.divisible[alone]]])])


def _apart(lower: Floats, upper: Floats, unordered: Mask) -> tuple[Floats, Floats]:
    """Two classes' weights, with the first class below the second in each unordered bin."""
    rows = np.zeros((2, len(lower), 2))
    rows[0, :, 0] = lower
    rows[1, :, 0] = upper * ~unordered
    rows[1, :, 1] = upper * unordered
    return rows[0].ravel(), rows[1].ravel()


def _places(bins: Bins) -> Floats:
    """Each class's share below each bin, on the scale where its standard error is always ½."""
    below = np.c_[np.zeros(2), np.cumsum(bins.shares, axis=1)].clip(0, 1)
    return np.asarray(np.sum(bins.counts, axis=1)[:, None] ** 0.5 * np.arcsin(below**0.5))


def _starts(bins: Bins, places: Floats, step: float) -> Ints:
    """The first bins of runs in which only one class takes any step."""
    non, tar = np.diff(np.floor(places / step)) > 0 if step else np.array(bins.counts) > 0
    moves = np.flatnonzero(non | tar)
    kinds = non[moves] + 2 * tar[moves]
    both = moves[kinds == 3]
    turns = moves[:-1][kinds[1:] != kinds[:-1]]
    starts = np.unique(np.r_[0, both, both + 1, turns + 1])
    return starts[starts < len(bins)]
