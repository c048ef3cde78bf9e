"""Counts of scores in bins: ranges of the score axis, in rising order.

The root grid needs no knowledge of the data. A root bin is a sign, an exponent and the first
`bits` bits of the mantissa, for magnitudes from 2**-20 to 2**20; the rest share the end bins.

The loops that touch every score do one thing each and do not branch, so that the processor can
wait for many cache misses at once.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fastpsr._types import Array, Floats, Ints
from fastpsr.kernels.bits import (
    bits_float,
    float32_bits,
    float_bits,
    nonzero_bits,
    prefetch,
    shift_32,
)
from fastpsr.kernels.jit import BARE, inline, kernel

# The columns of a table of bins. Add 1 to the last two for targets.
LOW, HIGH, COUNT, WEIGHT = 0, 1, 2, 4
# The columns of a table of bins to split, in integer keys.
ORIGIN, FIRST_CHILD_AND_SHIFT, LEAST, GREATEST = range(4)

OCTAVES = 40
PART_BITS = 8
SMALLEST = 2.0**-20
_LARGEST = SMALLEST * 2.0**OCTAVES * (1 - 2.0**-24)
_LEAST, _MOST, _INFINITY = np.array([SMALLEST, _LARGEST, np.inf], np.float32).view(np.int32)
MAGNITUDE = (1 << 63) - 1
_RANKS, _INSIDE = 127, 128
Work = tuple[Array, Array, Array, Array]
_TILE = 512
_AHEAD = 2048  # later tiles come from memory while this one is looked up


def work_rows() -> Work:
    """Scratch arrays for the kernels below. Allocating there would need slow reference counts."""
    rows = np.empty((4, _TILE + 80), np.uint32)  # padded, to avoid cache aliasing
    return rows[0], rows[1], rows[2], rows[3].view(np.uint8)


@inline()
def _key(score: float) -> int:
    """An integer that orders as the scores do, with -0.0 equal to 0.0."""
    bits = float_bits(score + 0.0)
    return bits ^ ((bits >> 63) & MAGNITUDE)


@inline()
def _truncated(score: float) -> float:
    """The score without the bits that float32 lacks: rounding could cross into the next bin."""
    short = bits_float(float_bits(np.float64(score)) >> 29 << 29)
    return short if score == score else score  # a NaN may have no other bits


@kernel(BARE)
def root_bins(scores: Array, bits: int, out: Array) -> bool:
    """Write each score's root bin to `out`, and return whether any is NaN."""
    # All in 32 bits, so that a vector holds twice as many scores. Magnitudes order as their bits.
    half, greatest = np.int32(OCTAVES << bits), np.int32(0)
    for i in range(len(scores)):
        score = scores[i]
        size = float32_bits(abs(np.float32(score if scores.itemsize == 4 else _truncated(score))))
        greatest = max(greatest, size)
        step = shift_32(np.int32(min(max(size, _LEAST), _MOST) - _LEAST), 23 - bits)
        out[i] = half + np.int32(~step if score < 0 else step)
    return bool(greatest > _INFINITY)


@inline(BARE)
def _add_up(tile: Array, weights: Floats, bins: Array, counts: Array, masses: Floats) -> None:
    """Count each row in its bin, and add any weight: eight rows at a time, and then the rest."""
    for i in range(0, len(tile) & -8, 8):
        prefetch(tile, i + _AHEAD)
        for j in range(8):
            counts[bins[np.uint64(i + j)]] += 1
        if len(weights):
            prefetch(weights, i + _AHEAD)
            for j in range(8):
                masses[bins[np.uint64(i + j)]] += weights[np.uint64(i + j)]
    for i in range(len(tile) & -8, len(tile)):
        counts[bins[i]] += 1
        if len(weights):
            masses[bins[i]] += weights[i]


@kernel(BARE)
def count_roots(
    scores: Array, weights: Floats, bits: int, counts: Array, masses: Floats, work: Work
) -> bool:
    """Add a block to its class's counts of the root grid, and return whether it has a NaN."""
    bins, nan = work[0], False
    for start in range(0, len(scores), _TILE):
        tile = scores[start : start + _TILE]
        nan |= root_bins(tile, bits, bins)
        _add_up(tile, weights[start : start + _TILE], bins, counts, masses)
    return nan


@kernel(BARE)
def count_parts(
    scores: Array,
    weights: Floats,
    bits: int,
    places: Array,
    counts: Array,
    masses: Floats,
    work: Work,
) -> None:
    """Add a block to the counts of equal parts of root bins: a quicker `count_children`.

    For each root bin, `places` has (its first part << 4 | shift), where the shift is how many of
    a score's next PART_BITS bits to ignore.
    """
    bins = work[0]
    for start in range(0, len(scores), _TILE):
        tile = scores[start : start + _TILE]
        root_bins(tile, bits + PART_BITS, bins)
        for i in range(len(tile)):
            place = places[np.uint64(bins[i] >> PART_BITS)]
            bins[i] = part = (place >> 4) + ((bins[i] & (1 << PART_BITS) - 1) >> (place & 15))
            prefetch(counts, part)
        _add_up(tile, weights[start : start + _TILE], bins, counts, masses)


class Finder(NamedTuple):
    """An index of chosen bins, none of which crosses the root grid."""

    bits: int
    finer: int  # how many more bits the grid of `held` has; 0 if the bins are whole root bins
    # On that grid: 0, or 1 + how many of the root bin's chosen bins lie below, up to _RANKS. It
    # also has the bit _INSIDE where all of that place lies in a chosen bin.
    held: Array
    first: Array  # root bin r has the chosen bins from first[r] up to first[r + 1]
    low: Floats
    high: Floats


@kernel(BARE)
def fill_finder(finder: Finder, places: Array) -> None:
    """Set `held` and `first`, from zeros.

    `places` has four rows, with a column for each bin: the place of the score just below it, of
    its lowest, of its highest and of the score just above it.
    """
    _, finer, held, first, low, _ = finder
    for i in range(len(low)):
        root = (places[1, i] >> finer) + 1
        first[root] += 1
        for place in range(places[1, i], places[2, i] + 1):
            inside = _INSIDE if places[0, i] < place < places[3, i] else 0
            held[place] = held[place] or min(first[root], _RANKS) | inside
    total = 0
    for root in range(len(first)):
        first[root] = total = total + first[root]


@inline(BARE)
def _candidates(tile: Array, finder: Finder, rows: Array, places: Array, marks: Array) -> int:
    """List a tile's rows whose places on the finder's grid meet a chosen bin. Return how many.

    Each row's entry in `held` is left in `marks`.
    """
    held, count, one = finder.held, np.uint64(0), np.uint64(1)
    root_bins(tile, finder.bits + finder.finer, places)
    for i in range(0, len(tile) & -8, 8):
        prefetch(tile, i + _AHEAD)
        for j in range(8):
            marks[np.uint64(i + j)] = held[places[np.uint64(i + j)]]
    for i in range(len(tile) & -8, -(-len(tile) & -64)):  # to the end of a word
        marks[i] = held[places[i]] if i < len(tile) else 0
    for first in range(0, len(tile), 64):
        word = nonzero_bits(marks, first)
        while word:
            rows[count] = np.uint64(first) + trailing_zeros(word)
            count, word = count + one, word & word - one
    return int(np.int64(count))


@inline(BARE)
def _first_bin(finder: Finder, place: int) -> int:
    """The first chosen bin that a place meets, or one before it in the same root bin."""
    return int(finder.first[np.uint64(place >> finder.finer)] + (finder.held[place] & _RANKS) - 1)


@inline(BARE)
def _bin_of(finder: Finder, place: int, first: int, score: float) -> int:
    """The chosen bin that holds a score, from its place and that first bin. -1 if none does."""
    at, one = np.uint64(first), np.uint64(1)
    if score > finder.high[at]:
        size = np.uint64(finder.first[(place >> finder.finer) + 1]) - at
        while size > one:
            at += (size >> one) * np.uint64(finder.low[at + (size >> one)] <= score)
            size -= size >> one
    return int(np.int64(at)) if finder.low[at] <= score <= finder.high[at] else -1


@inline(BARE)
def _find(tile: Array, finder: Finder, work: Work) -> int:
    """List a tile's rows that lie in chosen bins, and those bins. Return how many."""
    rows, found, places, marks = work
    count = _candidates(tile, finder, rows, places, marks)
    for i in range(count):
        found[i] = _first_bin(finder, places[rows[i]])
    if not finder.finer:
        return count
    n = 0
    for i in range(count):
        prefetch(finder.low, found[np.uint64(i + 16)])
        prefetch(finder.high, found[np.uint64(i + 16)])
        row = rows[i]
        at = _bin_of(finder, places[row], found[i], tile[row])
        rows[np.uint64(n)] = row
        found[np.uint64(n)] = at
        n += at >= 0
    return n


@kernel(BARE)
def find(scores: Array, finder: Finder, out: Array, work: Work) -> int:
    """List the rows whose scores lie in chosen bins. Return how many."""
    rows, _, places, marks = work
    n = 0
    for start in range(0, len(scores), _TILE):
        tile = scores[start : start + _TILE]
        for i in range(_candidates(tile, finder, rows, places, marks)):
            row, place = rows[i], places[rows[i]]
            is_inside = not finder.finer or marks[row] >= _INSIDE
            if is_inside or _bin_of(finder, place, _first_bin(finder, place), tile[row]) >= 0:
                out[np.uint64(n)] = start + row
                n += 1
    return n


@kernel(BARE)
def count_children(
    scores: Array,
    weights: Floats,
    finder: Finder,
    parents: Ints,
    counts: Array,
    masses: Floats,
    work: Work,
) -> None:
    """Add scores to the parts of chosen bins, and note each bin's least and greatest key.

    The parts are equal in the integer key, so that any range of floats divides evenly.
    """
    rows, found, places, _ = work
    for start in range(0, len(scores), _TILE):
        tile = scores[start : start + _TILE]
        n = _find(tile, finder, work)
        for i in range(n):
            prefetch(parents, 4 * int(found[np.uint64(i + 32)]))
            parent, key = found[i], _key(tile[rows[i]])
            least, greatest = parents[parent, LEAST], parents[parent, GREATEST]
            if (key < least) | (key > greatest):
                parents[parent, LEAST] = min(least, key)
                parents[parent, GREATEST] = max(greatest, key)
            place = parents[parent, FIRST_CHILD_AND_SHIFT]
            places[i] = child = (place >> 6) + ((key - parents[parent, ORIGIN]) >> (place & 63))
            prefetch(counts, child)
        for i in range(n):
            counts[places[i]] += 1
        for i in range(n if len(weights) else 0):
            masses[places[i]] += weights[start + rows[i]]


@kernel(BARE)
def merge_runs(
    non: Floats, tar: Floats, non_weights: Floats, tar_weights: Floats, ends: Floats, table: Floats
) -> int:
    """Merge sorted scores into bins that are each one tie or one class. Return how many.

    No bin runs past one of `ends`. `table` needs a row for each score, and may be unset.
    """
    i = j = n = parent = 0
    open_class = -1  # the class that the last bin can take more of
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
