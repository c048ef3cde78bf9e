"""Plain passes over a block's rows: choose some, map them to LLRs, and find their costs."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fastpsr._types import Array, Floats
from fastpsr.kernels.bits import copy_64, count_ones, prefetch
from fastpsr.kernels.elementary import log1p, small_odds
from fastpsr.kernels.jit import BARE, FUSED, inline, kernel

_TILE = 1024
_FEW_RUNS = 8  # of chosen rows among 64: up to here, copying runs beats copying rows


@inline(BARE)
def _copy_chosen(values: Array, first: int, word: Any, width: int, out: Array, at: int) -> int:
    """Copy the rows from `first` on whose bits are set to out[at:]. Return where they end.

    One class is usually rare, so the other comes in long runs. Each run is copied as 64 values,
    of which the next run overwrites those that are too many.
    """
    one = np.uint64(1)
    if width == 1 and first + 128 <= len(values):
        starts, stops = word & ~(word << one), word & ~(word >> one)
        if count_ones(word) > 16 and count_ones(starts) <= _FEW_RUNS:
            while starts:
                start = int(np.int64(trailing_zeros(starts)))
                copy_64(values, first + start, out, at)
                at += int(np.int64(trailing_zeros(stops))) + 1 - start
                starts, stops = starts & starts - one, stops & stops - one
            return at
        while word:
            out[np.uint64(at)] = values[np.uint64(first) + trailing_zeros(word)]
            at, word = at + 1, word & word - one
    while word:
        row = (first + np.int64(trailing_zeros(word))) * width
        for j in range(width):
            out[np.uint64(at + j)] = values[np.uint64(row + j)]
        at, word = at + width, word & word - one
    return at


@kernel(BARE)
def split(values: Array, classes: Array, width: int, non: Array, tar: Array) -> None:
    """Copy each class's flattened rows, in one sweep. `non` and `tar` need 64 to spare.

    `classes` has two rows of words, with a bit set for each non-target and for each target.
    """
    n_non = n_tar = int(np.int64(0))
    for number in range(classes.shape[1]):
        first = 64 * number
        for line in range(0, 64, 64 // values.itemsize):
            prefetch(values, first + _TILE + line)
        n_non = _copy_chosen(values, first, classes[0, number], width, non, n_non)
        n_tar = _copy_chosen(values, first, classes[1, number], width, tar, n_tar)


@kernel()
def affine(scores: Array, weights: Floats, offset: float, out: Floats) -> None:
    """out = scores · weights + offset, for flattened rows, rounded as NumPy would round it."""
    k = len(weights)
    if k == 1 and weights[0] != 0:
        slope = weights[0]
        for i in range(len(out)):
            out[i] = slope * scores[i] + offset
        return
    for i in range(len(out)):
        total = 0.0
        for j in range(k):
            score = scores[i * k + j]
            # A system of weight 0 says nothing, even with an infinite score. NaN stays NaN.
            total += 0.0 if weights[j] == 0 and score == score else weights[j] * score
        out[i] = total + offset


@kernel(BARE)
def affine_by_code(scores: Array, codes: Array, lines: Floats, out: Floats) -> None:
    """`affine`, with the weights and then the offset in the row of `lines` that a code names."""
    k = lines.shape[1] - 1
    if k == 1:
        for i in range(len(out)):
            slope, offset, score = lines[codes[i], 0], lines[codes[i], 1], scores[i]
            out[i] = (0.0 if slope == 0 and score == score else slope * score) + offset
        return
    for i in range(len(out)):
        total = 0.0
        for j in range(k):
            weight, score = lines[codes[i], j], scores[i * k + j]
            total += 0.0 if weight == 0 and score == score else weight * score
        out[i] = total + lines[codes[i], k]


@kernel(BARE)
def spline(scores: Array, knots: Floats, llrs: Floats, slopes: Floats, out: Floats) -> None:
    """A map that is straight between its knots and beyond them. NaN stays NaN.

    Each piece in turn overwrites the scores that reach it, which vectorises where a search would
    not. A piece is capped at its end, so that rounding cannot make the map fall at a knot.
    """
    last = len(slopes) - 1
    for start in range(0, len(out), _TILE):
        tile, results = scores[start : start + _TILE], out[start : start + _TILE]
        for piece in range(len(slopes)):
            knot, base, slope = knots[piece], llrs[piece], slopes[piece]
            first = knot if piece else -np.inf
            cap = llrs[piece + 1] if piece < last else np.inf
            reached = 0
            for i in range(len(tile)):
                score = np.float64(tile[i])
                llr = base + slope * (score - knot)
                if not score < first:
                    results[i] = cap if llr > cap else llr
                    reached += 1
            if not reached:
                break


@kernel(FUSED)
def log_costs(llrs: Array, weights: Floats, target: bool, out: Floats) -> None:
    """Each trial's cost under the log rule at prior 0.5, in nats, times any weight."""
    sign = -1.0 if target else 1.0
    for start in range(0, len(out), _TILE):
        tile, costs = llrs[start : start + _TILE], out[start : start + _TILE]
        for i in range(len(tile)):
            costs[i] = small_odds(np.float64(tile[i]))
        for i in range(len(tile)):
            x = sign * tile[i]
            costs[i] = (x if x > 0 else 0.0) + log1p(costs[i])
    for i in range(len(weights)):
        out[i] *= weights[i]
