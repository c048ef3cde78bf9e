"""The tandem equal error rate (t-EER) of a speaker system and a countermeasure.

Each system has a threshold, and a trial must pass both. With the speaker system's rates Pm, Pf and
Pfs (of spoofs), and the countermeasure's Qm and Qf, the pair misses Qm + (1 - Qm)·Pm of the
targets, and accepts (1 - Qm)·Pf of the non-targets and Qf·Pfs of the spoofs. The t-EER is where
those three meet. On finitely many trials, ASVspoof 5 finds it in three steps:

1. Keep the speaker thresholds at which Pm < (Pf + Pfs) / 2.
2. Pair each with the countermeasure threshold at which the pair's miss rate is closest to the mean
   of its two false-alarm rates.
3. Take the first pair at which Pf / Pfs is closest to Qf / (1 - Qm). The t-EER is its Qf·Pfs.

The gap in step 3 does not move one way, so no bisection finds its least value. But every rate does
move one way, so the rates at a bin's two edges bound the gap at any threshold inside it. Bins that
cannot hold the least gap are dropped, and the others are split until they hold one score each.
"""

from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats, Ints, Mask
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.roc.bins import Bins
from fastpsr.roc.curve import Roc
from fastpsr.roc.histogram import Histogram

# The most bins of the speaker system that one round splits, and the most parts that it makes.
MOST_SPLIT, MOST_PARTS = 1 << 10, 1 << 17


class Cascade(NamedTuple):
    """The same trials three times, each time with two classes, as a histogram takes them."""

    non_targets: Source  # the speaker system's scores, non-targets against the rest
    spoofs: Source  # the same scores, spoofs against the rest
    countermeasure: Source  # its scores, with the bona fide trials for targets


class TandemRates(NamedTuple):
    """The pair's three error rates where they come closest. The last is the t-EER."""

    targets_missed: float
    non_targets_accepted: float
    spoofs_accepted: float


class _Rates(NamedTuple):
    """At the edges of each system's bins, from accepting all to none."""

    p_miss: Floats
    p_fa: Floats
    p_fa_spoof: Floats
    q_miss: Floats
    q_fa: Floats

    def excess(self, i: Ints, j: Ints | int) -> Floats:
        """The pair's miss rate less its mean false-alarm rate. It rises with both thresholds."""
        passed = (1 - self.q_miss[j]) * (1 - self.p_miss[i] + self.p_fa[i] / 2)
        return np.asarray(1 - passed - self.q_fa[j] * self.p_fa_spoof[i] / 2)

    def crossing(self, i: Ints) -> Ints:
        """For some speaker edges, the countermeasure's bin in which the excess reaches 0."""
        low, high = np.zeros_like(i), np.full_like(i, len(self.q_miss) - 1)
        for _ in range(len(self.q_miss).bit_length()):
            middle = (low + high) // 2
            is_below = self.excess(i, middle) < 0
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return low

    def partners(self, i: Ints, is_open: Mask) -> tuple[Ints, Ints]:
        """The countermeasure's edges between which step 2 ends. They differ in an open bin."""
        j = self.crossing(i)
        nearer = j + (-self.excess(i, j) > self.excess(i, j + 1))
        return np.where(is_open[j], j, nearer), np.where(is_open[j], j + 1, nearer)

    def gaps(self, i: tuple[Ints, Ints], j: tuple[Ints, Ints]) -> tuple[Floats, Floats]:
        """The least and the greatest gap of step 3 between two edges of each system."""
        with np.errstate(divide="ignore", invalid="ignore"):
            p_low, p_high = (self.p_fa[a] / self.p_fa_spoof[b] for a, b in (i[::-1], i))
            q_low, q_high = (self.q_fa[a] / (1 - self.q_miss[b]) for a, b in (j[::-1], j))
            least = np.maximum(np.maximum(p_low - q_high, q_low - p_high), 0)
            most = np.maximum(p_high - q_low, q_high - p_low)
        has_none = ~np.isfinite(p_low + q_low)  # a ratio that has no value is never the closest
        least = np.where(has_none, np.inf, np.nan_to_num(least, nan=0.0))
        return least, np.where(np.isnan(most), np.inf, most)


def tandem_rates(cascade: Cascade, executor: Executor) -> TandemRates:
    """The exact rates at the t-EER, with no tie cut. Raises UnusableScore at a NaN."""
    # The first two have the same scores, and so the same bins for as long as they are split alike.
    histograms = [Histogram(source, executor) for source in cascade]
    non, spoof, cm = (each.survey() for each in histograms)
    is_live = np.ones(len(non), bool)
    while True:
        rates = _rates(non, spoof, cm)
        first = np.flatnonzero(is_live)  # a bin stands for its lower edge and all that is inside
        first = first[rates.excess(first, 0) < 0]
        last, cm_is_open = first + _is_open(non)[first], _is_open(cm)
        own = rates.partners(first, cm_is_open)
        partners = rates.partners(last, cm_is_open)[0], own[1]

        least, _ = rates.gaps((first, last), partners)
        _, most = rates.gaps((first, first), own)
        best = int(most.argmin())
        order = np.arange(len(first))
        kept = np.where(order > best, least < most[best], least <= most[best]) | (order == best)
        first, last, low, high = (each[kept] for each in (first, last, *partners))
        lowest = (rates.q_fa[high] * rates.p_fa_spoof[last]).min()
        if lowest == (rates.q_fa[low] * rates.p_fa_spoof[first]).max():
            at = int(np.count_nonzero(kept[:best]))
            passed = 1 - rates.q_miss[low[at]]
            missed, accepted = 1 - passed * (1 - rates.p_miss[first[at]]), rates.p_fa[first[at]]
            return TandemRates(float(missed), float(passed * accepted), float(lowest))

        # Refine the lowest bins first: that rules out the most, so few are left to wait.
        unsure = np.flatnonzero((first < last) | (low < high))[:MOST_SPLIT]
        chosen = _marked(first[unsure], len(non)) & _is_open(non)
        ends = np.r_[first[unsure], last[unsure]]
        cm_chosen = _marked(rates.crossing(ends), len(cm)) & cm_is_open
        is_live = _marked(first, len(non))
        starts, stops = rates.crossing(last), rates.crossing(first) + 1
        spans = _counted(starts, len(cm)) - _counted(stops, len(cm))
        cm = _refined(histograms[2], cm, np.cumsum(spans) > 0, cm_chosen)
        lows = non.low
        non, spoof = (
            _refined(*each, is_live, chosen) for each in zip(histograms, (non, spoof), strict=False)
        )
        is_live = is_live[np.searchsorted(lows, non.low, "right") - 1]


def _rates(non: Bins, spoof: Bins, cm: Bins) -> _Rates:
    (others, non_targets), spoofs = non.masses, spoof.masses[1]
    has_targets = non.counts[0] > spoof.counts[1]
    p_miss, p_fa = Roc(non_targets, np.maximum(others - spoofs, 0) * has_targets).rates
    return _Rates(p_miss, p_fa, Roc(spoofs, spoofs).rates[1], *Roc(*cm.masses).rates)


def _is_open(bins: Bins) -> Mask:
    """Whether a threshold could lie between two scores of a bin."""
    return bins.divisible & (bins.sizes > 1)


def _counted(places: Ints, size: int) -> Ints:
    return np.bincount(places, minlength=size)[:size]


def _marked(places: Ints, size: int) -> Mask:
    return _counted(places, size) > 0


def _refined(histogram: Histogram, bins: Bins, needed: Mask, chosen: Mask) -> Bins:
    """With each run of bins that are not needed pooled, and the chosen ones split."""
    begins = needed | np.r_[True, needed[:-1]]
    bins, chosen = bins.pooled(np.flatnonzero(begins)), chosen[begins]
    return histogram.split(bins, chosen, MOST_PARTS / chosen.sum()) if chosen.any() else bins
