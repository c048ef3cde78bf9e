"""A histogram of one system's scores that can be made finer wherever an answer depends on it.

A first pass fills a fixed grid. Each later pass either splits chosen cells or, once they hold
few enough scores, collects and sorts those. Every cell knows its exact lowest and highest
score, so ties are recognised and never cut, and a large offset costs one more pass at most.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.executor import Executor
from fastpsr.kernels import cells as kernels
from fastpsr.kernels.cells import COUNT, HIGH, LOW, ROOT_CELLS, WEIGHT
from fastpsr.kernels.jit import read_only
from fastpsr.scores import check_both_classes
from fastpsr.screening import UnusableScore
from fastpsr.sources.columns import BLOCK_VALUES
from fastpsr.sources.tables import Block, Source

# The memory budget: how many scores one pass may collect, and how many cells it may make.
MOST_COLLECTED = 1 << 21
MOST_CELLS = 1 << 19
_TABLE_BYTES_AT_ONCE = 48 << 20


@dataclass(frozen=True)
class Cells:
    """Occupied ranges of the score axis, in rising order, with what each holds."""

    table: Floats  # laid out as in kernels.cells

    def __len__(self) -> int:
        return len(self.table)

    @property
    def low(self) -> Floats:
        return self.table[:, LOW]

    @property
    def high(self) -> Floats:
        return self.table[:, HIGH]

    @property
    def counts(self) -> Floats:
        """The numbers of (non-targets, targets): whole, and exact to 2**53."""
        return self.table[:, COUNT : COUNT + 2].T

    @property
    def masses(self) -> Floats:
        """The weights of (non-targets, targets), which without trial weights are the counts."""
        return self.table[:, -2:].T

    @property
    def shares(self) -> Floats:
        """The fractions of (non-targets, targets) in each cell."""
        return np.array([mass / mass.sum() for mass in self.masses])

    @property
    def divisible(self) -> Mask:
        return self.low < self.high

    def pooled(self, starts: Ints) -> "Cells":
        """The runs of cells that begin at `starts`, each as one cell."""
        table = np.add.reduceat(self.table[:, COUNT:], starts)
        return Cells(np.c_[self.low[starts], self.high[np.r_[starts[1:], len(self)] - 1], table])

    def replaced(self, chosen: Mask, children: Floats) -> "Cells":
        table = np.concatenate([self.table[~chosen], children])
        return Cells(table.take(np.argsort(table[:, LOW], kind="stable"), axis=0))


def survey(source: Source, executor: Executor) -> Cells:
    """The first pass. Raises UnusableScore at a NaN."""
    columns = WEIGHT + 2 * any(table.weights for table in source)
    cells = Cells(_tally(source, executor, ROOT_CELLS, columns, _add_to_root))
    n_non, n_tar = cells.counts.sum(axis=1)
    check_both_classes(n_non, n_tar, " with a usable score")
    return cells


def refine(source: Source, executor: Executor, cells: Cells, wanted: Mask) -> Cells:
    """One pass that makes headway on the wanted cells, within the memory budget.

    Repeating it resolves any cell into ties and runs of one class. While the wanted cells are
    many, they are worked off a batch at a time, so that their number stays bounded.
    """
    sizes = np.where(wanted, cells.counts.sum(axis=0), 0)
    if sizes.sum() <= MOST_COLLECTED:
        return _collect(source, executor, cells, wanted)
    if np.count_nonzero(wanted) > MOST_CELLS // 4:
        batch = wanted & (np.cumsum(sizes) <= MOST_COLLECTED)
        if batch.any():
            return _collect(source, executor, cells, batch)
        wanted = np.arange(len(cells)) == wanted.argmax()
    return split(source, executor, cells, wanted)


def split(source: Source, executor: Executor, cells: Cells, chosen: Mask) -> Cells:
    """One pass that cuts divisible cells into parts, more of them where there are more scores."""
    sizes = cells.counts.sum(axis=0)[chosen]
    parts = np.maximum(sizes * min(16, MOST_CELLS / sizes.sum()), 2).astype(np.int64)
    first_child = np.r_[0, np.cumsum(parts)]
    add = partial(_add_to_children, _Finder.of(cells, chosen), first_child)
    children = _tally(source, executor, first_child[-1], cells.table.shape[1], add)
    _check_same(sizes.sum(), children[:, COUNT : COUNT + 2].sum())
    return cells.replaced(chosen, children)


class _Finder(NamedTuple):
    """Picks out of a block the scores that lie in chosen cells."""

    first: Array
    low: Floats
    high: Floats

    @classmethod
    def of(cls, cells: Cells, chosen: Mask) -> Self:
        low, high = cells.low[chosen], cells.high[chosen]
        roots = np.empty(len(low), np.uint32)
        kernels.root_cells(read_only(low), roots)
        first = np.r_[0, np.cumsum(np.bincount(roots, minlength=ROOT_CELLS))]
        return cls(first.astype(np.uint32), low, high)

    def __call__(self, block: Block) -> tuple[Floats, Floats, Array]:
        """Their values, their weights and their cells' positions among the chosen."""
        rows, found = np.empty((2, len(block.scores)), np.uint32)
        n = kernels.find(block.flat, *self, rows, found)
        weights = block.weights.take(rows[:n]) if len(block.weights) else np.empty(0)
        return block.flat.take(rows[:n]).astype(np.float64, copy=False), weights, found[:n]


Adder = Callable[[Block, Floats], None]


def _add_to_root(block: Block, table: Floats) -> None:
    if kernels.tally_root(block.flat, block.weights, int(block.target), table):
        raise UnusableScore


def _add_to_children(finder: _Finder, first_child: Ints, block: Block, table: Floats) -> None:
    scores, weights, parents = finder(block)
    kernels.tally_children(
        scores, weights, int(block.target), parents, finder.low, finder.high, first_child, table
    )


def _fill(size: int, columns: int, add: Adder, blocks: Iterable[Block]) -> Floats:
    table = np.zeros((size, columns))
    table[:, LOW], table[:, HIGH] = np.inf, -np.inf
    for block in blocks:
        add(block, table)
    return table


def _tally(source: Source, executor: Executor, size: int, columns: int, add: Adder) -> Floats:
    """The occupied rows of a table of `size` cells, after `add` has put every block in it."""
    tables: Iterator[Floats] = executor.over_blocks(
        source,
        partial(_fill, size, columns, add),
        span=min(max(64 * size // BLOCK_VALUES, 8), 24),  # to spread the cost of a fresh table
        at_once=max(_TABLE_BYTES_AT_ONCE // (8 * size * columns), 2),
    )
    total = next(tables)
    for table in tables:
        kernels.add_table(total, table)
    return total[total[:, LOW] <= total[:, HIGH]]


def _pick(finder: _Finder, blocks: Iterable[Block]) -> list[tuple[bool, Floats, Floats]]:
    return [(block.target, *finder(block)[:2]) for block in blocks]


def _collect(source: Source, executor: Executor, cells: Cells, chosen: Mask) -> Cells:
    finder = _Finder.of(cells, chosen)
    picks = [pick for part in executor.over_blocks(source, partial(_pick, finder)) for pick in part]
    (non, non_weights), (tar, tar_weights) = (
        _in_order([pick[1:] for pick in picks if pick[0] == target]) for target in (False, True)
    )
    del picks
    _check_same(cells.counts[:, chosen].sum(), len(non) + len(tar))
    table = np.empty((len(non) + len(tar), cells.table.shape[1]))
    n = kernels.tally_runs(non, tar, non_weights, tar_weights, finder.high, table)
    del non, tar, non_weights, tar_weights
    return cells.replaced(chosen, table[:n])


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
