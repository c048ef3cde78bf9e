"""Plain passes over a block's rows: choose some, and map them to LLRs."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fastpsr._types import Array, Floats
from fastpsr.kernels.bits import copy_64, count_ones, prefetch
from fastpsr.kernels.jit import BARE, kernel

_TILE = 1024
_FEW_RUNS = 8  # of chosen rows among 64: up to here, copying runs beats copying rows


@kernel(BARE)
def compress(values: Array, chosen: Array, width: int, out: Array) -> None:
    """Copy the flattened rows whose bits are set in the words `chosen`. `out` needs 64 to spare.

    One class is usually rare, so the other comes in long runs. Each run is copied as 64 values,
    of which the next run overwrites those that are too many.
    """
    at, one = 0, np.uint64(1)
    for number in range(len(chosen)):
        word, first = chosen[number], 64 * number
        starts, stops = word & ~(word << one), word & ~(word >> one)
        if width == 1 and first + 128 <= len(values):
            prefetch(values, first + _TILE)
            if count_ones(starts) <= _FEW_RUNS and count_ones(word) > 16:
                while starts:
                    start = int(np.int64(trailing_zeros(starts)))
                    copy_64(values, first + start, out, at)
                    at += int(np.int64(trailing_zeros(stops))) + 1 - start
                    starts, stops = starts & starts - one, stops & stops - one
                continue
            while word:
                out[np.uint64(at)] = values[np.uint64(first) + trailing_zeros(word)]
                at, word = at + 1, word & word - one
        while word:
            row = (first + np.int64(trailing_zeros(word))) * width
            for j in range(width):
                out[np.uint64(at + j)] = values[np.uint64(row + j)]
            at, word = at + width, word & word - one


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
