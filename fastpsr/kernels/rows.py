"""Plain passes over a block's rows: split by class, map to LLRs."""

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.kernels.jit import BARE, kernel

LEFT_OUT = 2  # the bit of a row's side that says so; the lowest bit marks a target


@kernel(BARE)
def partition(values: Array, sides: Array, n_non: int, out: Array) -> None:
    """Copy flattened rows to `out` in order, the non-targets first. Its last row is spare."""
    width = np.uint64(len(values) // len(sides))
    non, tar, spare = np.uint64(0), np.uint64(n_non), np.uint64(len(out)) // width - np.uint64(1)
    for i in range(len(sides)):
        # Arithmetic, since a branch on the label mispredicts.
        is_non, is_tar = np.uint64(sides[i] == 0), np.uint64(sides[i] == 1)
        to = spare ^ ((non ^ spare) & -is_non) ^ ((tar ^ spare) & -is_tar)
        non, tar = non + is_non, tar + is_tar
        if width == 1:
            out[to] = values[i]
        else:
            for j in range(width):
                out[to * width + np.uint64(j)] = values[np.uint64(i) * width + np.uint64(j)]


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
