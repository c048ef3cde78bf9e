"""The errors that a block's scores make at thresholds. A score on a threshold is accepted."""

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.kernels.jit import REORDERED, inline, kernel

_TILE = 1024
_FEW = 16  # up to this many thresholds, comparing every score with each beats a binary search


def count_errors(scores: Array, weights: Floats, thresholds: Floats, target: bool) -> Floats | None:
    """Rows of the number and the weight of errors at rising thresholds, and then of all trials.

    None if a score is NaN.
    """
    errors = np.zeros((2, len(thresholds) + 1))
    if len(thresholds) <= _FEW:
        # In the scores' own type, since float32 is compared twice as fast.
        with np.errstate(over="ignore"):
            edges = thresholds.astype(scores.dtype)
            edges = np.where(edges < thresholds, np.nextafter(edges, np.inf), edges)
        has_nan = _compare(scores, weights, edges, target, errors)
    else:
        bins = np.zeros_like(errors)
        has_nan = _search(scores, weights, thresholds, bins[0], bins[1])
        # Summed from the small end, where a rate needs its relative precision.
        errors = np.cumsum(bins if target else bins[:, ::-1], axis=1)
        if not target:
            errors[:, :-1] = errors[:, -2::-1]
    if not len(weights):
        errors[1] = errors[0]
    return None if has_nan else errors


@inline()
def _count_below(tile: Array, edge: float) -> int:
    """The counter is as wide as a score, so that no vector of comparisons changes its width."""
    narrow, wide = np.int32(0), 0
    for i in range(len(tile)):
        if tile.itemsize == 4:
            narrow = np.int32(narrow + (tile[i] < edge))
        else:
            wide += tile[i] < edge
    return int(narrow) + wide


@inline(REORDERED)
def _weigh_errors(tile: Array, weights: Floats, edge: float, target: bool) -> float:
    mass = 0.0
    for i in range(len(weights)):
        weight = weights[i]  # whether it is wanted or not: a masked load is slow
        mass += weight if (tile[i] < edge) == target else 0.0
    return mass


@kernel(REORDERED)
def _compare(scores: Array, weights: Floats, edges: Array, target: bool, errors: Floats) -> bool:
    """Fill `errors` by comparing every score with each edge. Returns whether any is NaN."""
    has_nan = False
    for start in range(0, len(scores), _TILE):
        tile, given, whole = scores[start : start + _TILE], weights[start : start + _TILE], 0.0
        for i in range(len(tile)):
            has_nan |= tile[i] != tile[i]
        for i in range(len(given)):
            whole += given[i]
        for j, edge in enumerate(edges):
            below = _count_below(tile, edge)
            wrong = below if target else len(tile) - below
            errors[0, j] += wrong
            if wrong == len(tile):
                errors[1, j] += whole
            elif wrong:
                errors[1, j] += _weigh_errors(tile, given, edge, target)
        errors[0, -1] += len(tile)
        errors[1, -1] += whole
    return has_nan


@kernel()
def _search(scores: Array, weights: Floats, edges: Floats, counts: Floats, masses: Floats) -> bool:
    """Add each score to the bin after the last edge that it reaches."""
    has_nan, least = False, edges[0]
    bins, chosen, under = np.empty(_TILE, np.uint64), np.empty(_TILE, np.uint64), 0.0
    for start in range(0, len(scores), _TILE):
        tile, n = scores[start : start + _TILE], np.uint64(0)
        for i in range(len(tile)):  # most scores are under every edge, and need no search
            chosen[n], bins[n] = i, 0
            n += np.uint64(tile[i] >= least)
            has_nan |= tile[i] != tile[i]
        size = len(edges)
        while size > 1:  # one step of all the binary searches at a time, so that they overlap
            half = np.uint64(size >> 1)
            for j in range(n):
                bins[j] += half * np.uint64(edges[bins[j] + half] <= tile[chosen[j]])
            size -= size >> 1
        counts[0] += len(tile) - int(n)
        for j in range(n):
            counts[bins[j] + np.uint64(1)] += 1.0
        if len(weights):
            for j in range(n):
                masses[bins[j] + np.uint64(1)] += weights[start + int(chosen[j])]
            for i in range(len(tile)):
                under += 0.0 if tile[i] >= least else weights[start + i]
    masses[0] += under
    return has_nan
