"""Empirical lower and upper bounds (ELUB): how far from 0 a set's LLRs can be believed.

Give each class one more trial, of mean weight, that is wholly misleading. The upper bound is
the first threshold t above 0 at which Pmiss + exp(t) Pfa exceeds 1, the cost of ignoring the
LLRs; it is at most the highest LLR. The lower bound is its mirror image. Between two LLRs the
rates are constant and t follows in closed form, so no grid of thresholds is needed.
"""

from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats, Mask
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.notes.note import Note
from fastpsr.roc.bins import Bins
from fastpsr.roc.curve import Roc
from fastpsr.roc.histogram import Histogram

_AT_ONCE = 1 << 12  # bins to split in one pass, on each side


class Bounds(NamedTuple):
    """The lowest and the highest LLR that some data supports, as `elub` finds them.

    Attributes
    ----------
    low, high : float
        Natural-log LLRs, with low ≤ 0 ≤ high.

    Examples
    --------
    >>> np.clip([-9.0, 1.0, 9.0], *Bounds(-2.0, 3.0)).tolist()
    [-2.0, 1.0, 3.0]
    """

    low: float
    high: float

    def notes(self) -> list[Note]:
        """A warning if either bound is 0, so that one side of the evidence is lost."""
        sides = [name for name, end in (("below", self.low), ("above", self.high)) if not end]
        if not sides:
            return []
        return [Note("bound_at_1", sides=" or ".join(sides))]


def find_bounds(source: Source, executor: Executor) -> Bounds:
    """Split the bins that could hide a bound, until none is left."""
    histogram = Histogram(source, executor)
    bins = histogram.refined(histogram.survey(), too_coarse=lambda bins: _search(bins)[1])
    bounds, _ = _search(bins)
    return bounds


def _search(bins: Bins) -> tuple[Bounds, Mask]:
    """The bounds, and the bins whose inside could change them."""
    (non, tar), (n_non, n_tar) = bins.masses, np.sum(bins.counts, axis=1)
    high, above = _upper(bins.low, bins.high, non, tar, n_non, n_tar)
    low, below = _upper(-bins.high[::-1], -bins.low[::-1], tar[::-1], non[::-1], n_tar, n_non)
    return Bounds(0.0 - low, high), above | below[::-1]


def _upper(
    low: Floats, high: Floats, non: Floats, tar: Floats, n_non: float, n_tar: float
) -> tuple[float, Mask]:
    """The upper bound, and the bins whose inside could change it.

    The cost exceeds 1 where t > ln(hits / false alarms). That limit is exact in each gap between
    two bins, so the bound lies in the first gap that reaches past its limit. Inside a bin the
    limit is at least that of the hits above the bin and the false alarms from it up, so only a
    bin that reaches past this can hide an earlier bound.
    """
    p_miss, p_fa = Roc(non, tar).rates
    hits = (1 - p_miss) * n_tar / (n_tar + 1)
    false_alarms = (p_fa * n_non + 1) / (n_non + 1)
    with np.errstate(divide="ignore"):
        between = np.log(hits / false_alarms)
        inside = np.log(hits[1:] / false_alarms[:-1])
    # Gap i lies below bin i. In the last one, above every LLR, there are no hits.
    gap = int(np.argmax(np.maximum(between, 0) < np.r_[low, np.inf]))
    doubtful = (np.maximum(inside, 0) < high) & (low < high) & (np.arange(len(low)) < gap)
    doubtful &= np.cumsum(doubtful) <= _AT_ONCE
    return float(max(between[gap], high[gap - 1] if gap else 0, 0)), doubtful
