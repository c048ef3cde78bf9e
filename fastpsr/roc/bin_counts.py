"""The passes behind a histogram. Each finds the bin of every score, and adds something up there."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.engine.reductions import Reduction, sum_of
from fastpsr.engine.tables import Block
from fastpsr.kernels import bins as kernels, ranks
from fastpsr.kernels.bins import (
    FIRST_CHILD_AND_SHIFT,
    GREATEST,
    LEAST,
    OCTAVES,
    ORIGIN,
    PART_BITS,
    Finder,
    work_rows,
)
from fastpsr.kernels.jit import read_only
from fastpsr.roc.bins import to_keys
from fastpsr.support.memory import counters
from fastpsr.support.threads import allowed_threads
from fastpsr.trials.converted import UnusableScore

_BYTES_AT_ONCE = 48 << 20
_SPAN = 16  # blocks that share their counters, which take time to clear and to add up
_NO_PARENTS = np.empty((0, 4), np.int64)


class BinCounts(NamedTuple):
    """What one pass found."""

    occupied: Ints  # the bins that hold any score
    sums: Array  # a row for each class's counts and then, if weighted, for its weights
    parents: Ints  # the bins that were split, laid out as in kernels.bins


class _Counters(NamedTuple):
    """A running total. A class has no counters until one of its blocks comes."""

    counts: dict[bool, Array]
    masses: dict[bool, Floats]
    parents: Ints


def finder(bits: int, finer: int, low: Floats, high: Floats) -> Finder:
    """An index of the bins with these bounds. `finer` is 0 only for whole root bins."""
    roots = 2 * OCTAVES << bits
    held, first = np.zeros(roots << finer, np.uint8), np.zeros(roots + 1, np.uint32)
    index = Finder(bits, finer, held, first, np.array(low), np.array(high))  # as Dask delivers them
    with np.errstate(over="ignore"):
        ends = np.r_[np.nextafter(low, -np.inf), low, high, np.nextafter(high, np.inf)]
    places = np.empty(len(ends), np.uint32)
    kernels.root_bins(read_only(ends), bits + finer, places)
    kernels.fill_finder(index, places.reshape(4, -1))
    return index


def of_roots(bits: int, weighted: bool) -> Reduction[Block, BinCounts]:
    """The root grid. The pass raises UnusableScore at a NaN."""
    return _counting(partial(_add_to_roots, bits), 2 * OCTAVES << bits, weighted, _NO_PARENTS)


def of_children(
    index: Finder, parents: Ints, size: int, weighted: bool
) -> Reduction[Block, BinCounts]:
    """The `size` children of some parents, and each parent's least and greatest score."""
    return _counting(partial(_add_to_children, index), size, weighted, parents)


def of_few_children(
    low: Floats, high: Floats, parents: Ints, size: int, weighted: bool
) -> Reduction[Block, BinCounts]:
    """`of_children` in NumPy, which finishes a small set long before the kernel has compiled."""
    return _counting(partial(_add_to_few_children, low, high), size, weighted, parents)


def of_parts(
    index: Finder, parents: Ints, size: int, weighted: bool
) -> Reduction[Block, BinCounts]:
    """`of_children` for whole root bins, in half the time and without finding the extremes."""
    # `places` is laid out as kernels.count_parts says.
    first, shifts = np.divmod(parents[:, FIRST_CHILD_AND_SHIFT], 64)
    ignored = np.minimum(shifts - (52 - index.bits - PART_BITS), PART_BITS)
    places = np.full(len(index.held), size << 4 | PART_BITS, np.uint32)  # bin `size` takes the rest
    places[index.held > 0] = first << 4 | ignored
    widest = parents.copy()  # with their bounds in place of their extremes
    widest[:, [LEAST, GREATEST]] = parents[:, [GREATEST, LEAST]]

    def without_the_rest(found: BinCounts) -> BinCounts:
        count = np.searchsorted(found.occupied, size)
        return BinCounts(found.occupied[:count], found.sums[:, :count], widest)

    add = partial(_add_to_parts, index.bits, places)
    return _counting(add, size + 1, weighted, _NO_PARENTS).then(without_the_rest)


def excesses(lows: Floats) -> Reduction[Block, Floats]:
    """For each class and bin, the sum of how far its scores lie above its lower bound."""
    add = partial(_add_excesses, ranks.SortedValues.of(lows))
    return Reduction(add, partial(np.zeros, (2, len(lows))), span=_SPAN, at_once=4)


def rows_in(index: Finder, scores: Array) -> Array:
    """The rows of one system's scores that lie in chosen bins."""
    rows = np.empty(len(scores), np.uint32)
    return rows[: kernels.find(scores.reshape(-1), index, rows, work_rows())]


def every_block() -> Reduction[Block, list[Block]]:
    """The blocks themselves, for a pass that chooses few rows."""
    return replace(sum_of(_in_order, span=_SPAN // 2), start=list)


def _counting(
    count: Callable[[Block, _Counters], None], size: int, weighted: bool, parents: Ints
) -> Reduction[Block, BinCounts]:
    """A run's counters have 32 bits, to stay in the cache. Their total has 64."""
    n_masses = size if weighted else 0

    def merge(total: _Counters, more: _Counters) -> _Counters:
        for side, counts in more.counts.items():
            if side in total.counts:
                total.counts[side] += counts
                total.masses[side] += more.masses[side]
            else:
                total.counts[side], total.masses[side] = counts.astype(np.int64), more.masses[side]
        for column, extreme in ((LEAST, np.minimum), (GREATEST, np.maximum)):
            extreme(total.parents[:, column], more.parents[:, column], out=total.parents[:, column])
        return total

    def finish(total: _Counters) -> BinCounts:
        rows = [total.counts.get(side, np.zeros(size, np.int64)) for side in (False, True)]
        occupied = np.flatnonzero(np.logical_or(*rows))
        if weighted:
            rows += [total.masses.get(side, np.zeros(size)) for side in (False, True)]
        return BinCounts(occupied, np.array([row.take(occupied) for row in rows]), total.parents)

    fitting = _BYTES_AT_ONCE // (8 * size + 16 * n_masses + parents.nbytes)
    at_once = min(max(fitting, 2), allowed_threads() + 1)
    add = partial(_add, count, size, n_masses)
    return Reduction(add, partial(_start, parents), merge, finish, _SPAN, at_once)


def _start(parents: Ints) -> _Counters:
    return _Counters({}, {}, parents.copy())


def _add(
    count: Callable[[Block, _Counters], None],
    size: int,
    n_masses: int,
    run: _Counters,
    block: Block,
) -> _Counters:
    if block.target not in run.counts:
        run.counts[block.target] = counters(size)
        run.masses[block.target] = np.zeros(n_masses)
    count(block, run)
    return run


def _add_to_roots(bits: int, block: Block, run: _Counters) -> None:
    counts, masses = run.counts[block.target], run.masses[block.target]
    if kernels.count_roots(block.flat, block.weights, bits, counts, masses, work_rows()):
        raise UnusableScore


def _add_to_parts(bits: int, places: Array, block: Block, run: _Counters) -> None:
    counts, masses = run.counts[block.target], run.masses[block.target]
    kernels.count_parts(block.flat, block.weights, bits, places, counts, masses, work_rows())


def _add_to_children(index: Finder, block: Block, run: _Counters) -> None:
    counts, masses = run.counts[block.target], run.masses[block.target]
    kernels.count_children(
        block.flat, block.weights, index, run.parents, counts, masses, work_rows()
    )


def _add_to_few_children(low: Floats, high: Floats, block: Block, run: _Counters) -> None:
    scores = block.flat.astype(np.float64)
    parent = np.searchsorted(low, scores, "right") - 1
    inside = (parent >= 0) & (scores <= high[parent])
    parent, keys = parent[inside], to_keys(scores[inside])
    np.minimum.at(run.parents[:, LEAST], parent, keys)
    np.maximum.at(run.parents[:, GREATEST], parent, keys)
    place, origin = run.parents[parent, FIRST_CHILD_AND_SHIFT], run.parents[parent, ORIGIN]
    child = (place >> 6) + ((keys - origin) >> (place & 63))
    np.add.at(run.counts[block.target], child, np.uint32(1))
    if len(block.weights):
        np.add.at(run.masses[block.target], child, block.weights[inside])


def _add_excesses(lows: ranks.SortedValues, sums: Floats, block: Block) -> Floats:
    ranks.add_excesses(block.flat, block.weights, lows, sums[int(block.target)], ranks.room())
    return sums


def _in_order(block: Block) -> list[Block]:
    """Sorted where that is cheap: the later look-ups of their bins then stay in the cache."""
    if len(block.weights):
        return [block]
    return [Block(block.target, np.sort(block.scores, axis=0), block.weights)]
