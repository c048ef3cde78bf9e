"""Each score's rank among some sorted values, which are called the rungs of a ladder.

A binary search would wait for memory at every step. Here the score's root bin gives the few rungs
that lie near it, and one vector comparison counts those that it reaches.
"""

from typing import NamedTuple, Self

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.kernels.bins import OCTAVES, root_bins
from fastpsr.kernels.bits import WINDOW, count_reached, prefetch
from fastpsr.kernels.jit import BARE, inline, kernel, read_only

_TILE = 1024


class Ladder(NamedTuple):
    """Rising values, and where those of each root bin begin."""

    rungs: Floats  # with NaNs after them, which no score reaches
    bits: int
    first: Array

    @classmethod
    def of(cls, values: Floats) -> Self:
        bits = min(len(values).bit_length() // 2 + 3, 13)
        rungs, roots = np.r_[values, np.full(WINDOW, np.nan)], np.empty(len(values), np.uint32)
        root_bins(read_only(rungs[:-WINDOW]), bits, roots)
        first = np.zeros((2 * OCTAVES << bits) + 1, np.uint32)
        np.cumsum(np.bincount(roots, minlength=len(first) - 1), out=first[1:])
        return cls(rungs, bits, first)


def room() -> Array:
    """What the kernels below take as `ranks`."""
    return np.empty(_TILE, np.uint32)


@inline(BARE)
def _climb(tile: Array, ladder: Ladder, ranks: Array) -> bool:
    """Write how many rungs lie at or below each score. Returns whether any score is NaN."""
    rungs, bits, first = ladder
    has_nan = root_bins(tile, bits, ranks)
    for i in range(len(tile)):
        prefetch(tile, i + _TILE)
        score, root = np.float64(tile[i]), np.uint64(ranks[i])
        at = np.int64(first[root])
        size = np.int64(first[root + np.uint64(1)]) - at
        while size > WINDOW:
            at += (size >> 1) * (rungs[np.uint64(at + (size >> 1))] <= score)
            size -= size >> 1
        ranks[i] = at + count_reached(rungs, at, score)
    return has_nan


@kernel(BARE)
def count_ranks(
    scores: Array, weights: Floats, ladder: Ladder, counts: Floats, masses: Floats, ranks: Array
) -> bool:
    """Count the scores of each rank, and add any weights. Returns whether any score is NaN."""
    has_nan = False
    for start in range(0, len(scores), _TILE):
        tile, given = scores[start : start + _TILE], weights[start : start + _TILE]
        has_nan |= _climb(tile, ladder, ranks)
        for i in range(len(tile)):
            counts[ranks[i]] += 1.0
        for i in range(len(given)):
            masses[ranks[i]] += given[i]
    return has_nan


@kernel(BARE)
def sum_ranks(scores: Array, weights: Floats, ladder: Ladder, below: Floats, ranks: Array) -> float:
    """The weight of all the pairs of a score and a rung beneath it, with half for a tie.

    The rungs are distinct, and below[r] is the weight of the first r.
    """
    total = 0.0
    for start in range(0, len(scores), _TILE):
        tile, given, part = scores[start : start + _TILE], weights[start : start + _TILE], 0.0
        _climb(tile, ladder, ranks)
        for i in range(len(tile)):
            rank = np.uint64(ranks[i])
            lower = rank - np.uint64(rank > 0)
            both = below[rank] + below[lower if ladder.rungs[lower] == tile[i] else rank]
            part += both * given[i] if len(given) else both
        total += part
    return total / 2


@kernel(BARE)
def add_excesses(
    scores: Array, weights: Floats, ladder: Ladder, sums: Floats, ranks: Array
) -> None:
    """Add to sums[r] how far scores lie above rung r, if it is the last that they reach."""
    for start in range(0, len(scores), _TILE):
        tile, given = scores[start : start + _TILE], weights[start : start + _TILE]
        _climb(tile, ladder, ranks)
        for i in range(len(tile)):
            if ranks[i]:
                last = np.uint64(ranks[i] - 1)
                excess = tile[i] - ladder.rungs[last]
                sums[last] += excess * given[i] if len(given) else excess
