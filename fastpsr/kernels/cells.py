"""Tallies of scores in cells: ranges of the score axis, in rising order.

The root grid needs no knowledge of the data. A root cell is a sign, an exponent and the first
`bits` bits of the mantissa, for magnitudes from 2**-20 to 2**20; the rest share the end cells.

The loops that touch every score do one thing each and do not branch, so that the processor can
wait for many cache misses at once.
"""

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.kernels.bits import bits_float, float32_bits, float_bits
from fastpsr.kernels.jit import inline, kernel

# The columns of a table of cells. Add 1 to the last two for targets.
LOW, HIGH, COUNT, WEIGHT = 0, 1, 2, 4
# The columns of a table of cells to split, in integer keys.
ORIGIN, FIRST_CHILD_AND_SHIFT, LEAST, GREATEST = range(4)

OCTAVES = 40
SMALLEST = 2.0**-20
_LARGEST = SMALLEST * 2.0**OCTAVES * (1 - 2.0**-24)
MAGNITUDE = (1 << 63) - 1
_TILE = 1024


@inline()
def _key(score: float) -> int:
    """An integer that orders as the scores do, with -0.0 equal to 0.0."""
    bits = float_bits(score + 0.0)
    return bits ^ ((bits >> 63) & MAGNITUDE)


@inline()
def _cut_short(score: float) -> float:
    """The score without the bits that float32 lacks: rounding could cross into the next cell."""
    return bits_float(float_bits(np.float64(score)) >> 29 << 29)


@kernel()
def root_cells(scores: Array, bits: int, out: Array) -> bool:
    """Write each score's root cell to `out`, and return whether any is NaN."""
    # All in 32 bits, so that a vector holds twice as many scores.
    half, shift = np.int32(OCTAVES << bits), (23 - bits) & 31
    nan, least, most = False, np.float32(SMALLEST), np.float32(_LARGEST)
    for i in range(len(scores)):
        score = scores[i]
        size = abs(np.float32(score if scores.itemsize == 4 else _cut_short(score)))
        size = size if size > least else least
        size = size if size < most else most
        step = np.int32(np.uint32(float32_bits(size) - float32_bits(least)) >> shift)
        out[i] = half + np.int32(~step if score < 0 else step)
        nan |= score != score
    return nan


@kernel()
def tally_root(scores: Array, weights: Floats, bits: int, counts: Array, masses: Floats) -> bool:
    """Add a block to its class's tallies of the root grid, and return whether it has a NaN."""
    cells, nan = np.empty(_TILE, np.uint32), False
    for start in range(0, len(scores), _TILE):
        tile = scores[start : start + _TILE]
        nan |= root_cells(tile, bits, cells)
        for i in range(len(tile)):
            counts[cells[i]] += 1
        for i in range(len(tile) if len(weights) else 0):
            masses[cells[i]] += weights[start + i]
    return nan


@kernel()
def find(
    scores: Array,
    bits: int,
    held: Array,
    first: Array,
    low: Floats,
    high: Floats,
    rows: Array,
    found: Array,
) -> int:
    """List the rows whose scores lie in chosen cells, and those cells. Return how many.

    No cell crosses the root grid: root cell r has the cells from first[r] up to first[r + 1],
    and held[r] says whether there are any. Empty `low` says that they are whole root cells.
    """
    roots, hits, n = np.empty(_TILE, np.uint32), np.empty(_TILE, np.uint32), np.uint64(0)
    one = np.uint64(1)
    for start in range(0, len(scores), _TILE):
        tile, count = scores[start : start + _TILE], np.uint64(0)
        root_cells(tile, bits, roots)
        for i in range(len(tile)):
            hits[count] = i
            count += np.uint64(held[roots[i]])
        for hit in hits[:count]:
            at, inside = np.uint64(first[roots[hit]]), True
            if len(low):
                size, score = np.uint64(first[np.uint64(roots[hit]) + one]) - at, tile[hit]
                while size > one:
                    at += (size >> one) * np.uint64(low[at + (size >> one)] <= score)
                    size -= size >> one
                inside = (low[at] <= score) & (score <= high[at])
            rows[n], found[n] = start + hit, at
            n += np.uint64(inside)
    return int(n)


@kernel()
def tally_children(
    scores: Floats, weights: Floats, found: Array, parents: Ints, counts: Array, masses: Floats
) -> None:
    """Add scores to the parts of their cells, and note each cell's least and greatest key.

    The parts are equal in the integer key, so that any range of floats divides evenly.
    """
    for i in range(len(scores)):
        parent, key = found[i], _key(scores[i])
        parents[parent, LEAST] = min(parents[parent, LEAST], key)
        parents[parent, GREATEST] = max(parents[parent, GREATEST], key)
        place = parents[parent, FIRST_CHILD_AND_SHIFT]
        found[i] = (place >> 6) + ((key - parents[parent, ORIGIN]) >> (place & 63))
    for i in range(len(scores)):
        counts[found[i]] += 1
    for i in range(len(weights)):
        masses[found[i]] += weights[i]


@kernel()
def add_excesses(scores: Floats, weights: Floats, found: Array, low: Floats, sums: Floats) -> None:
    """Add up how far scores lie above the lower bounds of their cells."""
    for i in range(len(scores)):
        sums[found[i]] += (scores[i] - low[found[i]]) * (weights[i] if len(weights) else 1.0)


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
