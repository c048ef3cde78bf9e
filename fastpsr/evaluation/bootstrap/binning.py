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
from fastpsr.roc.curve import Roc
from fastpsr.roc.histogram import Histogram

MOST_BINS = 2048
_FIRST_STEP = 0.01  # on the scale of `_places`: a fiftieth of a standard error
_BITS = 11  # of the histogram's root bins: more would take memory, and save no pass
_MOST_CHILDREN = 1 << 17  # new bins that one pass may make by splitting
_GROWTH = 1.5  # of the step, each time that it leaves too many bins


class Binning(NamedTuple):
    """Bin i holds the LLRs that reach i of the edges."""

    edges: Floats
    tied: Mask  # the bins whose LLRs are all equal

    def orders(self, roc: Roc) -> list[Roc]:
        """The trials in the best and the worst order that their bins allow, or in the only one."""
        non, tar = roc.non, roc.tar
        unordered = (non > 0) & (tar > 0) & ~self.tied
        if not unordered.any():
            return [roc]
        orders = _apart(non, tar, unordered), _apart(tar, non, unordered)[::-1]
        return [Roc(*order, roc.errors, roc.log_cost) for order in orders]


def find_bins(source: Source, executor: Executor, thresholds: Floats, detail: int) -> Binning:
    """Bins that have an edge at each threshold.

    The histogram's own bins are split until none that has both classes spans a step of both, and
    are then pooled into runs. A step of 0 allows no mixing at all.
    """
    step = 0.0

    def runs(bins: Bins) -> Ints:
        """Widen the step until the runs are few enough. Splitting only makes more of them."""
        nonlocal step
        places = _places(bins)
        while len(starts := _starts(bins, places, step)) > detail * MOST_BINS:
            step = max(_GROWTH * step, _FIRST_STEP)
        return starts

    def too_coarse(bins: Bins) -> Mask:
        runs(bins)  # for the step that these bins need
        return np.asarray(bins.mixed & (np.diff(_places(bins)).min(axis=0) >= step))

    histogram = Histogram(source, executor, _BITS)
    bins = histogram.survey()
    while (chosen := too_coarse(bins) & bins.divisible).any():
        bins = histogram.split(bins, chosen, _MOST_CHILDREN / np.count_nonzero(chosen))
    starts = runs(bins)
    edges = np.union1d(bins.low[starts], thresholds)
    singles = starts[np.diff(np.r_[starts, len(bins)]) == 1]
    ties = singles[~bins.divisible[singles]]
    return Binning(edges, np.r_[False, np.isin(edges, bins.low[ties])])


def _apart(lower: Floats, upper: Floats, unordered: Mask) -> tuple[Floats, Floats]:
    """Two classes' weights, with the first class below the second in each unordered bin."""
    halves = np.zeros((2, len(lower), 2))  # by class, bin, and its lower or upper half
    halves[0, :, 0] = lower
    halves[1, :, 1] = above = upper * unordered
    halves[1, :, 0] = upper - above
    return halves[0].ravel(), halves[1].ravel()


def _places(bins: Bins) -> Floats:
    """Each class's share below each bin, on the scale where its standard error is always ½.

    That is the arcsine transform of a proportion p of n trials, √n · arcsin √p.
    """
    below = np.c_[np.zeros(2), np.cumsum(bins.shares, axis=1)].clip(0, 1)
    trials = np.sum(bins.counts, axis=1)[:, None]
    return np.asarray(np.sqrt(trials) * np.arcsin(np.sqrt(below)))


def _starts(bins: Bins, places: Floats, step: float) -> Ints:
    """The first bins of runs in which only one class takes any step.

    A class takes one in a bin if its place passes a multiple of `step` there or, with a step of 0,
    if it has a trial there. A bin in which both do is a run of its own.
    """
    if step:
        non, tar = np.diff(np.floor(places / step)) > 0
    else:
        non, tar = np.array(bins.counts) > 0
    moves = np.flatnonzero(non | tar)
    this, following = moves[:-1], moves[1:]
    turns = this[(non[this] != non[following]) | (tar[this] != tar[following])]
    both = np.flatnonzero(non & tar)
    starts = np.unique(np.r_[0, both, both + 1, turns + 1])
    return starts[starts < len(bins)]
