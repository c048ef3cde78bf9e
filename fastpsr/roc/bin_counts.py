"""The passes behind a histogram: each block's tally, and their sum."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Block, Source
from fastpsr.kernels import bins as kernels
from fastpsr.kernels.bins import GREATEST, LEAST, OCTAVES, PART_BITS, Finder
from fastpsr.kernels.jit import read_only
from fastpsr.trials.converted import UnusableScore

_BYTES_AT_ONCE = 48 << 20
_SPAN = 16  # blocks that share a tally, which takes time to clear and to add up
_NO_PARENTS = np.empty((0, 4), np.int64)

Rider = Callable[[Block], Array]  # other sums, made while a block is in the cache anyway
_Adder = Callable[[Block, Ints, Array, Floats], None]  # to the parents, counts and masses


class Tally(NamedTuple):
    """What one pass found."""

    occupied: Ints  # the cells that hold any score
    sums: Array  # a row for each class's counts and then, if weighted, for its weights
    parents: Ints  # laid out as in kernels.cells
    ridden: list[Array]  # the rider's result for each block


def finder(bits: int, finer: int, low: Floats, high: Floats) -> Finder:
    """An index of the cells with these bounds. `finer` is 0 only for whole root cells."""
    roots = 2 * OCTAVES << bits
    held, first = np.zeros(roots << finer, np.uint8), np.zeros(roots + 1, np.uint32)
    index = Finder(bits, finer, held, first, read_only(low), read_only(high))
    kernels.fill_finder(index, np.empty(len(low), np.uint32), np.empty(len(low), np.uint32))
    return index


def of_roots(source: Source, executor: Executor, bits: int, rider: Rider | None) -> Tally:
    """The root grid. Raises UnusableScore at a NaN."""
    add = partial(_add_to_root, bits)
    return _tally(source, executor, 2 * OCTAVES << bits, add, _NO_PARENTS, rider)


def of_children(
    source: Source, executor: Executor, size: int, index: Finder, parents: Ints
) -> Tally:
    """The `size` parts of chosen cells, and those cells' extents."""
    return _tally(source, executor, size, partial(_add_to_children, index), parents)


def of_parts(source: Source, executor: Executor, size: int, index: Finder, parents: Ints) -> Tally:
    """The same for whole root cells, in half the time and without their extents."""
    first, shifts = np.divmod(parents[:, kernels.FIRST_CHILD_AND_SHIFT], 64)
    ignored = np.minimum(shifts - (52 - index.bits - PART_BITS), PART_BITS)
    places = np.full(len(index.held), size << 4 | PART_BITS, np.uint32)  # one more takes the rest
    places[index.held > 0] = first << 4 | ignored
    add = partial(_add_to_parts, index.bits, places)
    occupied, sums, _, _ = _tally(source, executor, size + 1, add, _NO_PARENTS)
    count, widest = np.searchsorted(occupied, size), parents.copy()
    widest[:, [LEAST, GREATEST]] = parents[:, [GREATEST, LEAST]]
    return Tally(occupied[:count], sums[:, :count], widest, [])


def excesses(source: Source, executor: Executor, index: Finder) -> Floats:
    """For each class and chosen cell, the sum of how far its scores lie above its lower bound."""
    parts = executor.over_blocks(source, partial(_excesses, index), span=_SPAN, at_once=4)
    return np.asarray(sum(parts))


def pick(source: Source, executor: Executor, index: Finder) -> list[Block]:
    """The trials in chosen cells."""
    parts = executor.over_blocks(source, partial(_pick, index), span=_SPAN // 2)
    return [block for part in parts for block in part]


def _tally(
    source: Source,
    executor: Executor,
    size: int,
    add: _Adder,
    parents: Ints,
    rider: Rider | None = None,
) -> Tally:
    weighted = any(table.weights for table in source)
    counts, masses = np.zeros((2, size), np.int64), np.zeros((2, size * weighted))
    at_once = _BYTES_AT_ONCE // (counts.nbytes // 2 + masses.nbytes + parents.nbytes)
    at_once = min(max(at_once, 2), executor.threads + 1)
    work, extents, ridden = partial(_fill, size, weighted, add, parents, rider), parents.copy(), []
    for sides, seen, rides in executor.over_blocks(source, work, span=_SPAN, at_once=at_once):
        for side, (count, mass) in sides.items():
            counts[side] += count
            masses[side] += mass
        np.minimum(extents[:, LEAST], seen[:, LEAST], out=extents[:, LEAST])
        np.maximum(extents[:, GREATEST], seen[:, GREATEST], out=extents[:, GREATEST])
        ridden += rides
    occupied = np.flatnonzero(np.logical_or(*counts))
    sums = np.array([row.take(occupied) for row in (*counts, *masses) if len(row)])
    return Tally(occupied, sums, extents, ridden)


def _fill(
    size: int,
    weighted: bool,
    add: _Adder,
    parents: Ints,
    rider: Rider | None,
    blocks: Iterable[Block],
) -> tuple[dict[int, tuple[Array, Floats]], Ints, list[Array]]:
    """The counts and masses of each class in the blocks, the extents, and what rode along."""
    sides, parents, ridden = dict[int, tuple[Array, Floats]](), parents.copy(), []
    for block in blocks:
        if (side := int(block.target)) not in sides:
            sides[side] = np.zeros(size, np.uint32), np.zeros(size * weighted)
        add(block, parents, *sides[side])
        ridden += [rider(block)] if rider else []
    return sides, parents, ridden


def _add_to_root(bits: int, block: Block, _: Ints, counts: Array, masses: Floats) -> None:
    if kernels.tally_root(block.flat, block.weights, bits, counts, masses):
        raise UnusableScore


def _add_to_parts(
    bits: int, places: Array, block: Block, _: Ints, counts: Array, masses: Floats
) -> None:
    kernels.tally_parts(block.flat, block.weights, bits, places, counts, masses)


def _add_to_children(
    index: Finder, block: Block, parents: Ints, counts: Array, masses: Floats
) -> None:
    kernels.tally_children(block.flat, block.weights, index, parents, counts, masses)


def _excesses(index: Finder, blocks: Iterable[Block]) -> Floats:
    sums = np.zeros((2, len(index.low)))
    for block in blocks:
        kernels.add_excesses(block.flat, block.weights, index, sums[int(block.target)])
    return sums


def _pick(index: Finder, blocks: Iterable[Block]) -> list[Block]:
    picks = []
    for block in blocks:
        rows = np.empty(len(block.scores), np.uint32)
        picks.append(block.taken(rows[: kernels.find(block.flat, index, rows)]))
    return picks
