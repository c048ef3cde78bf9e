"""A histogram of one system's scores that can be made finer wherever an answer depends on it.

A first pass fills a fixed grid. Each later pass either splits chosen cells or, once they hold
few enough scores, collects and sorts those. A split also finds each cell's lowest and highest
score, so a tie of any size is recognised in one pass, and is never cut.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.cells import Cells, from_keys, to_keys
from fastpsr.executor import Executor
from fastpsr.kernels import cells as kernels
from fastpsr.kernels.cells import GREATEST, LEAST, OCTAVES, SMALLEST
from fastpsr.kernels.jit import read_only
from fastpsr.scores import check_both_classes
from fastpsr.screening import UnusableScore
from fastpsr.sources.tables import Block, Source

# The memory budget: how many scores one pass may collect, and how many cells it may make.
MOST_COLLECTED = 1 << 22
MOST_CELLS = 1 << 19
_TALLY_BYTES_AT_ONCE = 48 << 20
_SPAN = 8  # blocks that share a tally, which takes time to clear and to add up


class _Tally(NamedTuple):
    counts: Array  # (2, cells)
    masses: Floats  # the same, or (2, 0) without weights
    parents: Ints  # laid out as in kernels.cells


Adder = Callable[[Block, _Tally], None]


class _Finder(NamedTuple):
    """Picks out of a block the scores that lie in chosen cells."""

    bits: int
    held: Array
    first: Array
    low: Floats
    high: Floats

    def __call__(self, block: Block) -> tuple[Floats, Floats, Array]:
        """Their values, their weights and their cells' positions among the chosen."""
        rows, found = np.empty((2, len(block.scores)), np.uint32)
        n = kernels.find(block.flat, *self, rows, found)
        scores = block.flat if n == len(rows) else block.flat.take(rows[:n])
        weights = block.weights.take(rows[:n]) if len(block.weights) else np.empty(0)
        return scores.astype(np.float64), weights, found[:n]


@dataclass
class Histogram:
    """The passes over one source. They raise UnusableScore at a NaN."""

    source: Source
    executor: Executor
    bits: int = 13  # at most, of the mantissa in a root cell: 13 keeps a tally in the L2 cache

    def __post_init__(self) -> None:
        rows = sum(table.scores.shape[0] for table in self.source)
        self.bits = min(self.bits, max(rows.bit_length() - 8, 0))
        self._refined = False

    def survey(self) -> Cells:
        """The first pass."""
        half = OCTAVES << self.bits
        add, no_parents = partial(_add_to_root, self.bits), np.empty((0, 4), np.int64)
        occupied, tallies, _ = self._tally(2 * half, add, no_parents)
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

    def refine(self, cells: Cells, wanted: Mask) -> Cells:
        """One pass that makes headway on the wanted cells, within the memory budget.

        Repeating it resolves any cell into tight ties and runs of one class. While the wanted
        cells are many, they are worked off a batch at a time, so that their number is bounded.
        """
        loads = np.cumsum(load(cells) * wanted)
        if loads[-1] > MOST_COLLECTED and np.count_nonzero(wanted) <= MOST_CELLS // 2:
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
        first = np.r_[0, np.cumsum((spans >> shifts) + 1)]
        parents = np.c_[origins, first[:-1] << 6 | shifts, origins + spans, origins]

        add = partial(_add_to_children, self._finder(cells, chosen))
        occupied, tallies, parents = self._tally(first[-1], add, parents)
        _check_same(sizes.sum(), tallies[:2].sum())
        children = np.diff(np.searchsorted(occupied, first))
        parent = np.repeat(np.arange(len(children)), children)
        low = origins[parent] + ((occupied - first[parent]) << shifts[parent])
        high = low + np.minimum((1 << shifts[parent]) - 1, parents[parent, GREATEST] - low)
        low = np.maximum(low, parents[parent, LEAST])
        tight = (children == 1)[parent] | (low == high)
        del occupied, parent
        self._refined = True
        finer = Cells.of(from_keys(low), from_keys(high), tallies, tight)
        del low, high, tallies
        return cells.replaced(chosen, finer)

    def means(self, cells: Cells) -> tuple[Floats, Floats]:
        """One pass for the mean (non-target, target) score in each cell."""
        wide = cells.divisible
        means = np.array([cells.low, cells.low])
        if wide.any():
            work = partial(_excesses, self._finder(cells, wide), cells.low[wide])
            parts = self.executor.over_blocks(self.source, work, span=_SPAN, at_once=4)
            masses = np.array(cells.masses)[:, wide]
            means[:, wide] += sum(parts) / np.where(masses > 0, masses, 1)
        return means[0], means[1]

    def _collect(self, cells: Cells, chosen: Mask) -> Cells:
        work = partial(_pick, self._finder(cells, chosen))
        picks = [pick for part in self.executor.over_blocks(self.source, work) for pick in part]
        (non, non_weights), (tar, tar_weights) = (
            _in_order([pick[1:] for pick in picks if pick[0] == target]) for target in (False, True)
        )
        del picks
        _check_same(np.add(*cells.counts)[chosen].sum(), len(non) + len(tar))
        # Sized for the worst case. Pages that are never written take no memory.
        table = np.empty((len(non) + len(tar), cells.table.shape[1]))
        n = kernels.tally_runs(non, tar, non_weights, tar_weights, cells.high[chosen], table)
        del non, tar, non_weights, tar_weights
        self._refined = True
        return cells.replaced(chosen, Cells(table[:n], np.ones(n, bool)))

    def _finder(self, cells: Cells, chosen: Mask) -> _Finder:
        low, high = cells.low[chosen], cells.high[chosen]
        roots, first = (
            np.empty(len(low), np.uint32),
            np.zeros((2 * OCTAVES << self.bits) + 1, np.uint32),
        )
        kernels.root_cells(read_only(low), self.bits, roots)
        np.add.at(first[1:], roots, np.uint32(1))
        held = (first[1:] > 0).view(np.uint8)
        bounds = slice(None if self._refined else 0)  # until then, cells are whole root cells
        return _Finder(self.bits, held, np.cumsum(first, out=first), low[bounds], high[bounds])

    def _tally(self, size: int, add: Adder, parents: Ints) -> tuple[Ints, Array, Ints]:
        """The occupied cells among `size`, their tallies, and the parents' extents."""
        weighted = any(table.weights for table in self.source)
        counts, masses = np.zeros((2, size), np.int64), np.zeros((2, size * weighted))
        at_once = _TALLY_BYTES_AT_ONCE // (counts.nbytes // 2 + masses.nbytes + parents.nbytes)
        work, extents = partial(_fill, size, weighted, add, parents), parents.copy()
        at_once = min(max(at_once, 2), self.executor.threads + 1)
        for part in self.executor.over_blocks(self.source, work, span=_SPAN, at_once=at_once):
            counts += part.counts
            masses += part.masses
            np.minimum(extents[:, LEAST], part.parents[:, LEAST], out=extents[:, LEAST])
            np.maximum(extents[:, GREATEST], part.parents[:, GREATEST], out=extents[:, GREATEST])
        occupied = np.flatnonzero(np.logical_or(*counts))
        tallies = [row.take(occupied) for row in (*counts, *masses) if len(row)]
        return occupied, np.array(tallies), extents


def load(cells: Cells) -> Floats:
    """The memory that collecting each cell takes, in scores: its own, and the runs they make."""
    non, tar = cells.counts
    return np.asarray((non + tar + 4 * np.minimum(non, tar)) * (3 if cells.weighted else 1))


def _fill(size: int, weighted: bool, add: Adder, parents: Ints, blocks: Iterable[Block]) -> _Tally:
    tally = _Tally(np.zeros((2, size), np.uint32), np.zeros((2, size * weighted)), parents.copy())
    for block in blocks:
        add(block, tally)
    return tally


def _add_to_root(bits: int, block: Block, tally: _Tally) -> None:
    side = int(block.target)
    if kernels.tally_root(block.flat, block.weights, bits, tally.counts[side], tally.masses[side]):
        raise UnusableScore


def _add_to_children(finder: _Finder, block: Block, tally: _Tally) -> None:
    side = int(block.target)
    kernels.tally_children(*finder(block), tally.parents, tally.counts[side], tally.masses[side])


def _excesses(finder: _Finder, low: Floats, blocks: Iterable[Block]) -> Floats:
    sums = np.zeros((2, len(low)))
    for block in blocks:
        kernels.add_excesses(*finder(block), low, sums[int(block.target)])
    return sums


def _pick(finder: _Finder, blocks: Iterable[Block]) -> list[tuple[bool, Floats, Floats]]:
    return [(block.target, *finder(block)[:2]) for block in blocks]


def _in_order(parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    scores, weights = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    if not len(weights):
        scores.sort()
        return scores, weights
    order = np.argsort(scores, kind="stable")
    return scores[order], weights[order]


def _check_same(expected: float, found: float) -> None:
    if expected != found:  # the caller's arrays were written to between two passes
        raise UnusableScore
