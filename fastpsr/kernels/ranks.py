"""Each score's rank among some sorted values: how many of them are at or below it.

A binary search would wait for memory at every step. Here the score's root bin gives the few values
that lie near it, and one vector comparison counts those that it reaches.
"""

from typing import NamedTuple, Self

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.kernels.bins import OCTAVES, root_bins
from fastpsr.kernels.bits import WINDOW, count_reached, prefetch
from fastpsr.kernels.jit import BARE, inline, kernel, read_only

_TILE = 1024
Room = tuple[Array, Array]


class SortedValues(NamedTuple):
    """Rising values, and where those of each root bin begin.

    Root bins are finest near 0, so values that crowd together elsewhere are measured from their
    median. Scores and values are rounded alike, so a value in an earlier bin is truly lower.
    """

    padded: Floats  # the values, and then WINDOW NaNs, which no score reaches
    origin: np.float32
    bits: int
    first: Array

    @classmethod
    def of(cls, values: Floats) -> Self:
        bits = min(len(values).bit_length() // 2 + 3, 13)
        padded, roots = np.r_[values, np.full(WINDOW, np.nan)], np.empty(len(values), np.uint32)
        low, middle, high = padded[len(values) * np.array([1, 8, 15]) // 16].tolist()
        origin = np.float32(middle if high - low < abs(middle) < 1e38 else 0)
        with np.errstate(over="ignore"):
            root_bins((padded[:-WINDOW] - origin).astype(np.float32), bits, roots)
        first = np.zeros((2 * OCTAVES << bits) + 1, np.uint32)
        np.cumsum(np.bincount(roots, minlength=len(first) - 1), out=first[1:])
        return cls(padded, origin, bits, first)

    def reached_by(self, scores: Array) -> Array:
        """np.searchsorted(values, scores, "right"), for contiguous scores that are not NaN."""
        ranks = np.empty(len(scores), np.uint32)
        _list_ranks(read_only(scores), self, ranks, room())
        return ranks


def room() -> Room:
    """Scratch arrays, which the kernels below take as `work`."""
    return np.empty(_TILE, np.float32), np.empty(_TILE, np.uint32)


@inline(BARE)
def _rank_tile(tile: Array, values: SortedValues, offsets: Array, ranks: Array) -> bool:
    """Write how many values lie at or below each score. Returns whether any score is NaN."""
    padded, origin, bits, first = values
    for i in range(len(tile)):
        offsets[i] = tile[i] - origin
    has_nan = root_bins(offsets[: len(tile)], bits, ranks)
    for i in range(len(tile)):
        prefetch(tile, i + _TILE)
        score, root = np.float64(tile[i]), np.uint64(ranks[i])
        at = np.int64(first[root])
        size = np.int64(first[root + np.uint64(1)]) - at
        while size > WINDOW:
            at += (size >> 1) * (padded[np.uint64(at + (size >> 1))] <= score)
            size -= size >> 1
        ranks[i] = at + count_reached(padded, at, score)
    return has_nan


@kernel(BARE)
def _list_ranks(scores: Array, values: SortedValues, ranks: Array, work: Room) -> None:
    for start in range(0, len(scores), _TILE):
        _rank_tile(scores[start : start + _TILE], values, work[0], ranks[start:])


@kernel(BARE)
def count_ranks(
    scores: Array, weights: Floats, values: SortedValues, counts: Floats, masses: Floats, work: Room
) -> bool:
    """Count the scores of each rank, and add any weights. Returns whether any score is NaN."""
    offsets, ranks = work
    has_nan = False
    for start in range(0, len(scores), _TILE):
        tile, given = scores[start : start + _TILE], weights[start : start + _TILE]
        has_nan |= _rank_tile(tile, values, offsets, ranks)
        for i in range(len(tile)):
            counts[ranks[i]] += 1.0
        for i in range(len(given)):
            masses[ranks[i]] += given[i]
    return has_nan


@kernel(BARE)
def sum_ranks(
    scores: Array, weights: Floats, values: SortedValues, below: Floats, work: Room
) -> float:
    """The weight of all the pairs of a score and a value below it, with half for a tie.

    The values are distinct, and below[r] is the weight of the first r.
    """
    offsets, ranks = work
    total = 0.0
    for start in range(0, len(scores), _TILE):
        tile, given, part = scores[start : start + _TILE], weights[start : start + _TILE], 0.0
        _rank_tile(tile, values, offsets, ranks)
        for i in range(len(tile)):
            rank = np.uint64(ranks[i])
            lower = rank - np.uint64(rank > 0)
            both = below[rank] + below[lower if values.padded[lower] == tile[i] else rank]
            part += both * given[i] if len(given) else both
        total += part
    return total / 2


@kernel(BARE)
def add_excesses(
    scores: Array, weights: Floats, values: SortedValues, sums: Floats, work: Room
) -> None:
    """Add to sums[r] how far scores lie above value r, if it is the highest that they reach."""
    offsets, ranks = work
    for start in range(0, len(scores), _TILE):
        tile, given = scores[start : start + _TILE], weights[start : start + _TILE]
        _rank_tile(tile, values, offsets, ranks)
        for i in range(len(tile)):
            if ranks[i]:
                last = np.uint64(ranks[i] - 1)
                excess = tile[i] - values.padded[last]
                sums[last] += excess * given[i] if len(given) else excess
