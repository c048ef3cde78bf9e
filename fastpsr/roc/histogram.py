"""A histogram of one system's scores that is made finer wherever an answer depends on it.

Sorting a hundred million scores takes gigabytes, and nearly all of their order never matters. So:

1. The first pass counts the scores in a fixed grid of *root* bins, which are the leading bits of
   a float and so need no knowledge of the data.
2. The caller says which bins are too coarse for its question, such as those that could hide a
   vertex of the convex hull.
3. One more pass *splits* those bins or, once they hold few enough scores, *collects* and sorts
   them. Steps 2 and 3 repeat until no bin is too coarse.

Bins are split by the scores' integer *keys*, which order as the scores do and divide evenly at any
magnitude. A split also finds each parent's lowest and highest score, so a tie of any size is
recognised in one pass, and is never cut.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fastpsr._types import Floats, Mask
from fastpsr.engine.codes import WORTH_COMPILING
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.spool import Spool, piece_starts
from fastpsr.engine.tables import Block, Origin, Source, Table, in_memory
from fastpsr.kernels import bins as kernels
from fastpsr.kernels.bins import GREATEST, LEAST, OCTAVES, PART_BITS, SMALLEST, Finder
from fastpsr.roc import bin_counts
from fastpsr.roc.bins import Bins, from_keys, to_keys
from fastpsr.scores.scores import check_both_classes
from fastpsr.trials.converted import UnusableScore

# The memory budget: how many scores one pass may collect, and how many bins it may make.
MOST_COLLECTED = 1 << 22
MOST_BINS = 1 << 19
MOST_SORTED = 1 << 17  # more scores than these are split again in memory, which is quicker
MOST_PARENTS = 1 << 14  # the extremes of more bins than these do not stay in the cache


class Histogram:
    """The passes over one source, which raise UnusableScore at a NaN.

    A root bin has at most `bits` bits of the mantissa, and fewer in a small set.
    """

    def __init__(self, source: Source, executor: Executor, bits: int = 14) -> None:
        self.source, self.executor = source, executor
        self._rows = rows = sum(table.scores.shape[0] for table in source)
        self.is_weighted = any(table.weights for table in source)
        # 13 bits keep the counters in the L2 cache. In a huge set, one more saves later passes.
        most = 14 if rows > 1 << 29 and not self.is_weighted else 13
        if rows * (9 if self.is_weighted else 3) <= MOST_COLLECTED:
            most = 9  # all its scores could be sorted at once, so more bins would only cost time
        self.bits = min(bits, most, max(rows.bit_length() - 8, 0))
        self._finer = max(min(16, rows.bit_length() - 9) - self.bits, 1)
        self._has_only_roots = True
        self._is_set_aside = False

    @property
    def roots(self) -> Reduction[Block, Bins]:
        """The first pass, as a reduction that can share its pass with others."""
        return bin_counts.of_roots(self.bits, self.is_weighted).then(self._root_bins)

    def roots_with(self, coarser: "Histogram") -> Reduction[Block, tuple[Bins, Bins]]:
        """The first pass of this histogram and of a coarser one, which share their counting."""

        def both(found: bin_counts.BinCounts) -> tuple[Bins, Bins]:
            wider = found.occupied >> (self.bits - coarser.bits)
            occupied, starts = np.unique(wider, return_index=True)
            sums = np.add.reduceat(found.sums, starts, axis=1)
            pooled = found._replace(occupied=occupied, sums=sums)
            return self._root_bins(found), coarser._root_bins(pooled)

        return bin_counts.of_roots(self.bits, self.is_weighted).then(both)

    def survey(self) -> Bins:
        """The first pass, on its own."""
        return self.executor.reduce(self.source, self.roots)

    def refined(
        self, bins: Bins, too_coarse: Callable[[Bins], Mask], parts: float = np.inf
    ) -> Bins:
        """Split each bin that is too coarse into `parts` at most, until none is left but ties."""
        while (chosen := too_coarse(bins) & bins.divisible).any():
            bins = self.split(bins, chosen, parts)
        return bins

    def detailed(self, bins: Bins | None = None, *, lone_trials: bool = False) -> Bins:
        """Bins that each hold one trial, one tie, or 1 % of either tail of a class at most.

        `bins` are the roots, if known. With `lone_trials`, a bin of one trial is just its score.
        No later pass of this histogram may follow: the other bins' scores may have been let go.
        """

        def too_coarse(bins: Bins) -> Mask:
            coarse = bins.is_open_ended
            for shares in bins.shares:
                tail = np.minimum(np.cumsum(shares), np.cumsum(shares[::-1])[::-1])
                coarse |= (shares > tail / 100) & (bins.sizes > 1)
            return coarse | (bins.sizes == 1) if lone_trials else coarse

        bins = self.survey() if bins is None else bins
        while (chosen := too_coarse(bins) & bins.divisible).any():
            size = bins.sizes[chosen].sum()
            if lone_trials and size <= MOST_BINS // 2:
                bins = self._collect(bins, chosen, chosen)
                continue
            if size <= min(MOST_COLLECTED // 2, self._rows // 8):
                self._set_aside(bins, chosen)
            bins = self.split(bins, chosen, 256)
        return bins

    def towards_order(self, bins: Bins, wanted: Mask, singly: Mask) -> Bins:
        """One pass towards the exact order inside the wanted bins, within the memory budget.

        Repeating it turns any bin into tight ties and runs of one class, and one that is wanted
        `singly` into a bin for each distinct score. While the wanted bins are many, they are
        worked off a batch at a time, so that their number is bounded. No later pass may ask about
        a bin that is not wanted now: its scores may have been let go.
        """
        loads = np.cumsum(self._loads(bins) * wanted + 4 * bins.sizes * (wanted & singly))
        if np.count_nonzero(wanted) <= MOST_BINS // 2:
            sizes = bins.sizes[wanted]
            size = sizes.sum()
            is_few = size * (2 if self.is_weighted else 1) <= 3 * MOST_COLLECTED
            # Bins that are big but fit the budget are copied out, so later passes read only those.
            if is_few and size > max(MOST_SORTED, 64 * len(sizes)):
                self._set_aside(bins, wanted)
                return self.split(bins, wanted, sizes / max(24, size * 2**-17))
            if loads[-1] > MOST_COLLECTED:
                return self.split(bins, wanted)
        if (batch := wanted & (loads <= MOST_COLLECTED)).any():
            return self._collect(bins, batch, batch & singly)
        # The first wanted bin is too big to collect even alone.
        return self.split(bins, np.arange(len(bins)) == wanted.argmax())

    def split(self, bins: Bins, chosen: Mask, parts: Floats | float = np.inf) -> Bins:
        """One pass that cuts the chosen bins, the parents, into about `parts` children at most.

        A parent's children are equal ranges of 2**shift keys, so a score's child is found by a
        subtraction and a shift. The budget of bins is shared out by the parents' sizes. Only the
        children that hold a score are kept, cut back to their parent's extremes; so a parent
        whose scores all fall in one child comes out with bounds that occur, and a tie with
        equal ones.
        """
        sizes = bins.sizes[chosen]
        origins = to_keys(bins.low[chosen])
        spans = to_keys(bins.high[chosen]) - origins
        most = np.maximum(np.minimum(sizes * min(16, MOST_BINS / sizes.sum()), parts), 2)
        shifts = np.maximum(np.round(np.log2((spans + 1.0) / most)), 0).astype(np.int64)
        shifts -= (spans >> shifts == 0) & (shifts > 0)  # so that there are two children at least

        # Where most scores lie in very many root bins, a quicker pass does without the extremes.
        is_wide = len(sizes) > MOST_PARENTS and sizes.sum() > self._rows / 2
        with_extremes = not (is_wide and self._has_only_roots)
        if not with_extremes:
            is_regular = spans + 1 == 1 << 52 - self.bits
            shifts = np.where(is_regular, np.maximum(shifts, 52 - self.bits - PART_BITS), 63)
        first = np.r_[0, np.cumsum((spans >> shifts) + 1)]  # each parent's first child
        parents = np.c_[origins, first[:-1] << 6 | shifts, origins + spans, origins]
        layout = parents, first[-1], self.is_weighted
        if not with_extremes:
            counting = bin_counts.of_parts(self.finder(bins, chosen), *layout)
        elif self._rows < WORTH_COMPILING:
            counting = bin_counts.of_few_children(bins.low[chosen], bins.high[chosen], *layout)
        else:
            counting = bin_counts.of_children(self.finder(bins, chosen), *layout)
        occupied, sums, parents = self.executor.reduce(self.source, counting)
        del layout, counting
        check_same(sizes.sum(), sums[:2].sum())
        self._has_only_roots = False

        children = np.diff(np.searchsorted(occupied, first))
        parent = np.repeat(np.arange(len(children)), children)
        low = origins[parent] + ((occupied - first[parent]) << shifts[parent])
        high = low + np.minimum((1 << shifts[parent]) - 1, parents[parent, GREATEST] - low)
        low = np.maximum(low, parents[parent, LEAST])
        tight = low == high
        if with_extremes:
            tight |= (children == 1)[parent]
        del occupied, parent  # the peak of memory is here
        finer = Bins.of(from_keys(low), from_keys(high), sums, tight)
        del low, high, sums
        return bins.replaced(chosen, finer)

    def means(self, bins: Bins) -> tuple[Floats, Floats]:
        """One pass for the mean (non-target, target) score in each bin."""
        assert not self._is_set_aside
        return self.executor.reduce(self.source, averaging(bins))

    def is_cheap_to_sort(self, bins: Bins, chosen: Mask) -> bool:
        return bool(self._loads(bins)[chosen].sum() <= MOST_COLLECTED)

    def _loads(self, bins: Bins) -> Floats:
        """The memory that collecting each bin takes, in scores: its own, and the runs they make."""
        non, tar = bins.counts
        return np.asarray((non + tar + 4 * np.minimum(non, tar)) * (3 if self.is_weighted else 1))

    def _root_bins(self, found: bin_counts.BinCounts) -> Bins:
        """The occupied root bins. Each half of the grid, one for each sign, spans 0 to infinity."""
        check_both_classes(found.sums[0].sum(), found.sums[1].sum(), " with a usable score")
        half = OCTAVES << self.bits
        negative = found.occupied < half
        steps = np.where(negative, half - 1 - found.occupied, found.occupied - half)
        inner = to_keys(np.array([SMALLEST])) + (steps << (52 - self.bits))
        outer = from_keys(inner + (1 << (52 - self.bits)) - 1)
        outer[steps == half - 1] = np.inf
        inner[steps == 0] = negative[steps == 0]  # from the least magnitude of that sign
        low = np.where(negative, -outer, from_keys(inner))
        high = np.where(negative, -from_keys(inner), outer)
        return Bins.of(low, high, found.sums, np.zeros(len(low), bool))

    def finder(self, bins: Bins, chosen: Mask) -> Finder:
        """An index of some divisible bins."""
        return self._index(bins.low[chosen], bins.high[chosen])

    def _index(self, low: Floats, high: Floats) -> Finder:
        return bin_counts.finder(self.bits, 0 if self._has_only_roots else self._finer, low, high)

    def _set_aside(self, bins: Bins, chosen: Mask) -> None:
        """From now on, passes read only a copy of the trials in the chosen bins."""
        if not self._is_set_aside:
            self.source = self._copied(bins, chosen)
            self.executor, self._is_set_aside = Executor(), True

    def _copied(self, bins: Bins, chosen: Mask) -> Source:
        """The trials in the chosen bins. Where they are many, a scratch file holds them."""
        if bins.sizes[chosen].sum() * (2 if self.is_weighted else 1) <= MOST_COLLECTED:
            return in_memory(self._pick(bins, chosen, bin_counts.every_block()))
        spools = {target: (Spool(), Spool()) for target in (False, True)}

        def write(nothing: list[Block], blocks: list[Block]) -> list[Block]:
            for block in blocks:
                for spool, values in zip(spools[block.target], block[1:3], strict=True):
                    spool.append(values)
            return nothing

        self._pick(bins, chosen, replace(bin_counts.every_block(), merge=write))
        return [
            Table(Origin("the summary"), scores, target, weights if self.is_weighted else None)
            for target, (scores, weights) in spools.items()
            if scores.shape[0]
        ]

    def _pick(self, bins: Bins, chosen: Mask, gather: Reduction[Block, list[Block]]) -> list[Block]:
        """The trials in the chosen bins. Neighbours in one root bin are sought as one range."""
        roots = to_keys(bins.low) >> (52 - self.bits)
        joined = chosen[:-1] & chosen[1:] & (roots[:-1] == roots[1:])
        firsts, lasts = chosen & ~np.r_[False, joined], chosen & ~np.r_[joined, False]
        choose = partial(bin_counts.rows_in, self._index(bins.low[firsts], bins.high[lasts]))
        return self.executor.reduce(self.source, gather, choose)

    def _collect(self, bins: Bins, chosen: Mask, singly: Mask) -> Bins:
        """One pass that sorts the scores in the chosen bins."""
        picks = self._pick(bins, chosen, bin_counts.every_block())
        non, non_weights = in_order([pick for pick in picks if not pick.target])
        tar, tar_weights = in_order([pick for pick in picks if pick.target])
        del picks
        check_same(bins.sizes[chosen].sum(), len(non) + len(tar))
        ends = [bins.high[chosen]]  # no run goes on beyond any of these
        for scores in (non, tar):
            firsts = scores.searchsorted(bins.low[singly])
            sizes = scores.searchsorted(bins.high[singly], "right") - firsts
            ends.append(
                scores[np.repeat(firsts - piece_starts(sizes), sizes) + np.arange(sizes.sum())]
            )
        # Sized for the worst case. Pages that are never written take no memory.
        table = np.empty((len(non) + len(tar), bins.table.shape[1]))
        n = kernels.merge_runs(
            non, tar, non_weights, tar_weights, np.unique(np.concatenate(ends)), table
        )
        del non, tar, non_weights, tar_weights
        self._has_only_roots = False
        return bins.replaced(chosen, Bins(table[:n], np.ones(n, bool)))


def averaging(bins: Bins) -> Reduction[Block, tuple[Floats, Floats]]:
    """The reduction behind `Histogram.means`, so that other reductions can share its pass."""
    wide = bins.divisible

    def finish(sums: Floats) -> tuple[Floats, Floats]:
        means, masses = np.array([bins.low, bins.low]), np.array(bins.masses)[:, wide]
        means[:, wide] += sums[:, wide] / np.where(masses > 0, masses, 1)
        return means[0], means[1]

    return bin_counts.excesses(bins.low).then(finish)


def in_order(blocks: list[Block]) -> tuple[Floats, Floats]:
    """The blocks' scores, sorted, and any weights."""
    scores = np.concatenate([np.empty(0), *(block.flat for block in blocks)])
    weights = np.concatenate([np.empty(0), *(block.weights for block in blocks)])
    if not len(weights):
        scores.sort()
        return scores, weights
    order = np.argsort(scores, kind="stable")
    return scores[order], weights[order]


def check_same(expected: float, found: float) -> None:
    if expected != found:  # the caller's arrays were written to between two passes
        raise UnusableScore
