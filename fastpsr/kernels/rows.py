"""Plain passes over a block's rows: split by class, map to LLRs, count errors."""

from typing import Any

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.kernels.jit import REORDERED, kernel

_TILE = 1024


@kernel()
def partition(values: Array, width: int, is_target: Mask, n_non: int, out: Array) -> None:
    """Copy flattened rows to `out` in order, the non-targets first."""
    non, tar = np.uint64(0), np.uint64(n_non)
    for i in range(len(is_target)):
        step = np.uint64(is_target[i])  # arithmetic, since a branch on the label mispredicts
        to = non + step * (tar - non)
        tar += step
        non += np.uint64(1) - step
        if width == 1:
            out[to] = values[i]
        else:
            for j in range(width):
                out[to * np.uint64(width) + np.uint64(j)] = values[i * width + j]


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


@kernel(REORDERED)
def _count_errors(llrs: Array, weights: Floats, threshold: Any, target: bool) -> tuple[int, float]:
    below, mass = np.int32(0), 0.0
    for i in range(len(llrs)):
        below = np.int32(below + (llrs[i] < threshold))
    for i in range(len(weights)):
        mass += weights[i] if (llrs[i] < threshold) == target else 0.0
    count = int(below) if target else len(llrs) - int(below)
    return count, mass if len(weights) else float(count)


def count_errors(llrs: Array, weights: Floats, threshold: float, target: bool) -> tuple[int, float]:
    """The number and weight of a block's errors. A score at the threshold is accepted."""
    narrow = llrs.dtype.type(threshold)  # so that float32 is compared eight at a time
    if float(narrow) < threshold:
        narrow = np.nextafter(narrow, np.inf)
    return _count_errors(llrs, weights, narrow, target)


@kernel()
def extent(scores: Array, low: Floats, high: Floats) -> None:
    """Widen each system's low and high to take in flattened rows. A NaN makes its high infinite."""
    k = len(low)
    for start in range(0, len(scores), k):
        for j in range(k):
            score = scores[np.uint64(start + j)]
            if not low[j] <= score <= high[j]:
                low[j] = min(low[j], score) if score == score else low[j]
                high[j] = max(high[j], score) if score == score else np.inf


@kernel()
def tally_between(
    scores: Array, weights: Floats, edges: Floats, counts: Floats, masses: Floats
) -> bool:
    """Add each score to the bin after the last edge that it reaches. Returns whether any is NaN."""
    nan, least = False, edges[0] if len(edges) else np.nan
    bins, chosen, under = np.empty(_TILE, np.uint64), np.empty(_TILE, np.uint64), 0.0
    for start in range(0, len(scores), _TILE):
        tile, n = scores[start : start + _TILE], np.uint64(0)
        for i in range(len(tile)):  # most scores are under every edge, and need no search
            chosen[n], bins[n] = i, 0
            n += np.uint64(tile[i] >= least)
            nan |= tile[i] != tile[i]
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
    return nan
