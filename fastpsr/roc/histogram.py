"""A histogram of one system's scores that can be made finer wherever an answer depends on it.

A first pass fills a fixed grid. Each later pass either splits chosen cells or, once they hold
few enough scores, collects and sorts those. A split also finds each cell's lowest and highest
score, so a tie of any size is recognised in one pass, and is never cut.
"""

from dataclasses import dataclass

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Block, Source, in_memory
from fastpsr.kernels import bins as kernels
from fastpsr.kernels.bins import GREATEST, LEAST, OCTAVES, PART_BITS, SMALLEST, Finder
from fastpsr.roc import bin_counts as tallying
from fastpsr.roc.bins import Cells, from_keys, to_keys
from fastpsr.trials.converted import UnusableScore
from fastpsr.trials.scores import check_both_classes

# The memory budget: how many scores one pass may collect, and how many cells it may make.
MOST_COLLECTED = 1 << 22
MOST_CELLS = 1 << 19
MOST_SORTED = 1 << 17  # more scores than these are split again in memory, which is quicker
MOST_PARENTS = 1 << 14  # the extents of more cells than these do not stay in the cache


@dataclass
class Histogram:
    """The passes over one source. They raise UnusableScore at a NaN."""

    source: Source
    executor: Executor
    bits: int = 14  # at most, of the mantissa in a root cell

    def __post_init__(self) -> None:
        self._rows = rows = sum(table.scores.shape[0] for table in self.source)
        # 13 bits keep a tally in the L2 cache. In a huge set, one more saves work in later passes.
        is_huge = rows > 1 << 29 and not any(table.weights for table in self.source)
        self.bits = min(self.bits, 13 + is_huge, max(rows.bit_length() - 8, 0))
        self._finer = max(min(16, rows.bit_length() - 9) - self.bits, 1)
        self._refined = self._gathered = False
        self.ridden: list[Array] = []

    def survey(self, rider: tallying.Rider | None = None) -> Cells:
        """The first pass. It leaves the rider's results in `ridden`."""
        half = OCTAVES << self.bits
        occupied, tallies, _, self.ridden = tallying.of_roots(
            self.source, self.executor, self.bits, rider
        )
        check_both_classes(tallies[0].sum(), tallies[1].sum(), " with a usable score")
        negative = occupied < half
        steps = np.where(negative, half - 1 - occupied, occupied - half)
        inner = to_keys(np.array([SMALLEST])) + (steps << (52 - self.bits))
        outer = from_keys(inner + (1 << (52 - self.bits)) - 1)
        outer[steps == half - 1] = np.inf
        inner[steps == 0] = negative[steps == 0]  # from the least magnitude of that sign
        low = np.where(negative, -outer, from_keys(inner))
        high = np.where(negative, -from_keys(inner), outer)
        return Cells.of(low, high, tallies, np.zeros(len(low), bool))

    def detailed(self) -> Cells:
        """Cells that each hold one trial, one tie, or 1 % of either tail of a class at most."""
        cells = self.survey()
        while True:
            coarse = cells.is_open_ended
            for counts, shares in zip(cells.counts, cells.shares, strict=True):
                tail = np.minimum(np.cumsum(shares), np.cumsum(shares[::-1])[::-1])
                coarse |= (shares > tail / 100) & (np.add(*cells.counts) > 1) & (counts > 0)
            if not (coarse := coarse & cells.divisible).any():
                return cells
            cells = self.split(cells, coarse, 256)

    def refine(self, cells: Cells, wanted: Mask) -> Cells:
        """One pass that makes headway on the wanted cells, within the memory budget.

        Repeating it resolves any cell into tight ties and runs of one class. While the wanted
        cells are many, they are worked off a batch at a time, so that their number is bounded.
        No later pass may ask about a cell that is not wanted now.
        """
        loads = np.cumsum(load(cells) * wanted)
        if np.count_nonzero(wanted) <= MOST_CELLS // 2:
            sizes = np.add(*cells.counts)[wanted]
            size, fits = sizes.sum(), sizes.sum() * (1 + cells.weighted) <= 3 * MOST_COLLECTED
            if fits and size > max(MOST_SORTED, 64 * len(sizes)):
                if not self._gathered:
                    self.source, self._gathered = in_memory(self._pick(cells, wanted)), True
                    self.executor = Executor()
                return self.split(cells, wanted, sizes / max(24, size * 2**-17))
            if loads[-1] > MOST_COLLECTED:
                return self.split(cells, wanted)
        if (batch := wanted & (loads <= MOST_COLLECTED)).any():
            return self._collect(cells, batch)
        return self.split(cells, np.arange(len(cells)) == wanted.argmax())

    def split(self, cells: Cells, chosen: Mask, parts: Floats | float = np.inf) -> Cells:
        """One pass that cuts cells into at most `parts`, more where there are more scores."""
        sizes = np.add(*cells.counts)[chosen]
        origins = to_keys(cells.low[chosen])
        spans = to_keys(cells.high[chosen]) - origins
        most = np.maximum(np.minimum(sizes * min(16, MOST_CELLS / sizes.sum()), parts), 2)
        shifts = np.maximum(np.round(np.log2((spans + 1.0) / most)), 0).astype(np.int64)
        shifts -= (spans >> shifts == 0) & (shifts > 0)
        blind = not self._refined and len(sizes) > MOST_PARENTS and sizes.sum() > self._rows / 2
        if blind:
            is_regular = spans + 1 == 1 << 52 - self.bits
            shifts = np.where(is_regular, np.maximum(shifts, 52 - self.bits - PART_BITS), 63)
        first = np.r_[0, np.cumsum((spans >> shifts) + 1)]
        parents = np.c_[origins, first[:-1] << 6 | shifts, origins + spans, origins]

        tally = tallying.of_parts if blind else tallying.of_children
        occupied, tallies, parents, _ = tally(
            self.source, self.executor, first[-1], self._finder(cells, chosen), parents
        )
        _check_same(sizes.sum(), tallies[:2].sum())
        children = np.diff(np.searchsorted(occupied, first))
        parent = np.repeat(np.arange(len(children)), children)
        low = origins[parent] + ((occupied - first[parent]) << shifts[parent])
        high = low + np.minimum((1 << shifts[parent]) - 1, parents[parent, GREATEST] - low)
        low = np.maximum(low, parents[parent, LEAST])
        tight = ((children == 1) & (not blind))[parent] | (low == high)
        del occupied, parent
        self._refined = True
        finer = Cells.of(from_keys(low), from_keys(high), tallies, tight)
        del low, high, tallies
        return cells.replaced(chosen, finer)

    def means(self, cells: Cells) -> tuple[Floats, Floats]:
        """One pass for the mean (non-target, target) score in each cell."""
        assert not self._gathered
        wide = cells.divisible
        means = np.array([cells.low, cells.low])
        if wide.any():
            sums = tallying.excesses(self.source, self.executor, self._finder(cells, wide))
            masses = np.array(cells.masses)[:, wide]
            means[:, wide] += sums / np.where(masses > 0, masses, 1)
        return means[0], means[1]

    def _finder(self, cells: Cells, chosen: Mask) -> Finder:
        finer = self._finer * self._refined
        return tallying.finder(self.bits, finer, cells.low[chosen], cells.high[chosen])

    def _pick(self, cells: Cells, chosen: Mask) -> list[Block]:
        return tallying.pick(self.source, self.executor, self._finder(cells, chosen))

    def _collect(self, cells: Cells, chosen: Mask) -> Cells:
        picks = self._pick(cells, chosen)
        (non, non_weights), (tar, tar_weights) = (
            _in_order([pick for pick in picks if pick.target == target]) for target in (False, True)
        )
        del picks
        _check_same(np.add(*cells.counts)[chosen].sum(), len(non) + len(tar))
        # Sized for the worst case. Pages that are never written take no memory.
        table = np.empty((len(non) + len(tar), cells.table.shape[1]))
        n = kernels.tally_runs(non, tar, non_weights, tar_weights, cells.high[chosen], table)
        del non, tar, non_weights, tar_weights
        self._refined = True
        return cells.replaced(chosen, Cells(table[:n], np.ones(n, bool)))


def load(cells: Cells) -> Floats:
    """The memory that collecting each cell takes, in scores: its own, and the runs they make."""
    non, tar = cells.counts
    return np.asarray((non + tar + 4 * np.minimum(non, tar)) * (3 if cells.weighted else 1))


def _in_order(blocks: list[Block]) -> tuple[Floats, Floats]:
    scores = np.concatenate([np.empty(0), *(block.flat for block in blocks)])
    weights = np.concatenate([np.empty(0), *(block.weights for block in blocks)])
    if not len(weights):
        scores.sort()
        return scores, weights
    order = np.argsort(scores, kind="stable")
    return scores[order], weights[order]


def _check_same(expected: float, found: float) -> None:
    if expected != found:  # the caller's arrays were written to between two passes
        raise UnusableScore
