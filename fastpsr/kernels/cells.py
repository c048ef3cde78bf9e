"""Tallies of scores in cells: ranges of the score axis, in rising order.

A table of cells has a row for each, holding its lowest and highest score, its count of each
class and, for weighted trials, its weight of each class.
"""

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.kernels.jit import float_bits, inline, kernel

LOW, HIGH, COUNT, WEIGHT = 0, 1, 2, 4  # add 1 to the last two for targets

# The root grid needs no knowledge of the data: it is the sign, the exponent and the first 9
# bits of the mantissa, for magnitudes from 2**-32 to 2**32. The rest share the end cells.
_MANTISSA_BITS = 9
_HALF = 64 << _MANTISSA_BITS
_FIRST = (1023 - 32) << _MANTISSA_BITS
ROOT_CELLS = 2 * _HALF

_MAGNITUDE = (1 << 63) - 1
_TILE = 1024


@inline()
def _key(score: float) -> int:
    """An integer that orders as the scores do, with -0.0 equal to 0.0."""
    bits = float_bits(score + 0.0)
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@inline()
def _root(score: float) -> int:
    size = min(max((float_bits(abs(score)) >> (52 - _MANTISSA_BITS)) - _FIRST, 0), _HALF - 1)
    return _HALF - 1 - size if score < 0 else _HALF + size


@inline()
def _add(table: Floats, cell: int, score: float, target: int) -> None:
    if score < table[cell, LOW]:
        table[cell, LOW] = score
    if score > table[cell, HIGH]:
        table[cell, HIGH] = score
    table[cell, np.uint64(COUNT + target)] += 1.0


@kernel()
def root_cells(scores: Array, out: Array) -> int:
    """Write each score's root cell to `out`, and return the number of NaNs."""
    nans = 0
    for i in range(len(scores)):
        out[i] = _root(np.float64(scores[i]))
        nans += scores[i] != scores[i]
    return nans


@kernel()
def tally_root(scores: Array, weights: Floats, target: int, table: Floats) -> int:
    """Add a block to a table of the root grid, and return its number of NaNs."""
    cells, nans = np.empty(_TILE, np.uint32), 0
    for start in range(0, len(scores), _TILE):
        tile = scores[start : start + _TILE]
        nans += root_cells(tile, cells)
        for i in range(len(tile)):
            _add(table, cells[i], tile[i], target)
        for i in range(len(tile) if len(weights) else 0):
            table[cells[i], WEIGHT + target] += weights[start + i]
    return nans


@kernel()
def find(scores: Array, first: Array, low: Floats, high: Floats, rows: Array, found: Array) -> int:
    """List the rows whose scores lie in the given cells, and those cells. Return how many.

    No cell crosses the root grid: root cell r holds the cells first[r] to first[r + 1] - 1.
    """
    roots, n = np.empty(_TILE, np.uint32), 0
    for start in range(0, len(scores), _TILE):
        tile = scores[start : start + _TILE]
        root_cells(tile, roots)
        for i in range(len(tile)):
            cell, stop = first[roots[i]], first[roots[i] + np.uint32(1)]
            if cell == stop:
                continue
            at, size = np.uint64(cell), np.uint64(stop - cell)
            while size > 1:
                half = size >> np.uint64(1)
                at += half * np.uint64(low[at + half] <= tile[i])
                size -= half
            rows[n], found[n] = start + i, at
            n += (low[at] <= tile[i]) & (tile[i] <= high[at])
    return n


@kernel()
def tally_children(
    scores: Floats,
    weights: Floats,
    target: int,
    parents: Array,
    low: Floats,
    high: Floats,
    first_child: Ints,
    table: Floats,
) -> None:
    """Add scores to the equal parts of their parent cells.

    The parts are equal in the integer key, so any range of floats divides evenly, and a
    parent's lowest and highest scores always part.
    """
    for i in range(len(scores)):
        parent = parents[i]
        first, parts = first_child[parent], first_child[parent + 1] - first_child[parent]
        origin = _key(low[parent])
        share = (_key(scores[i]) - origin) / (_key(high[parent]) - origin)
        cell = first + min(int(share * parts), parts - 1)
        _add(table, cell, scores[i], target)
        if len(weights):
            table[cell, WEIGHT + target] += weights[i]


@kernel()
def add_table(total: Floats, part: Floats) -> None:
    """Add one table to another of the same cells."""
    for cell in range(len(part)):
        if part[cell, LOW] <= part[cell, HIGH]:
            total[cell, LOW] = min(total[cell, LOW], part[cell, LOW])
            total[cell, HIGH] = max(total[cell, HIGH], part[cell, HIGH])
            for column in range(COUNT, part.shape[1]):
                total[cell, column] += part[cell, column]


@kernel()
def tally_runs(
    non: Floats, tar: Floats, non_weights: Floats, tar_weights: Floats, ends: Floats, table: Floats
) -> int:
    """Merge sorted scores into cells that are each one tie or one class. Return how many.

    No cell runs past one of `ends`. `table` needs a row for each score, and may be unset.
    """
    i = j = n = parent = 0
    open_class = -1  # the class that the last cell can take more of
    while i < len(non) or j < len(tar):
        score = non[i] if j == len(tar) or (i < len(non) and non[i] < tar[j]) else tar[j]
        while score > ends[parent]:
            parent, open_class = parent + 1, -1
        has_non, has_tar = i < len(non) and non[i] == score, j < len(tar) and tar[j] == score
        this_class = -1 if has_non and has_tar else int(has_tar)
        if this_class < 0 or this_class != open_class:
            for column in range(COUNT, table.shape[1]):
                table[n, column] = 0.0
            table[n, LOW], n, open_class = score, n + 1, this_class
        table[n - 1, HIGH] = score
        while i < len(non) and non[i] == score:
            table[n - 1, COUNT] += 1.0
            if len(non_weights):
                table[n - 1, WEIGHT] += non_weights[i]
            i += 1
        while j < len(tar) and tar[j] == score:
            table[n - 1, COUNT + 1] += 1.0
            if len(tar_weights):
                table[n - 1, WEIGHT + 1] += tar_weights[j]
            j += 1
    return n
