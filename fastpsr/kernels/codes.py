"""Small integers that stand for a trial's id, speaker or condition: look up, count and sort."""

import numpy as np

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.kernels.jit import BARE, kernel


@kernel(BARE)
def look_up(table: Array, codes: Array, out: Array) -> bool:
    """out = table[codes], and returns whether each code is in the table."""
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        if code >= np.uint64(len(table)):
            return False
        out[i] = table[code]
    return True


@kernel(BARE)
def count_codes(codes: Array, targets: Mask, weights: Floats, sums: Floats) -> bool:
    """Add each trial's weight, or 1, to sums[its code, its class]. False at a bad code."""
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        if code >= np.uint64(len(sums)):
            return False
        sums[code, 1 if targets[i] else 0] += weights[i] if len(weights) else 1.0
    return True


@kernel(BARE)
def sort_codes(codes: Array, sizes: Ints, places: Array, order: Array) -> None:
    """A stable counting sort: add to each code's size, and list the rows in order of code.

    `places` is scratch space, with an entry for each code.
    """
    for i in range(len(codes)):
        sizes[np.uint64(codes[i])] += 1
    total = 0
    for i in range(len(sizes)):
        places[i], total = total, total + sizes[i]
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        order[places[code]] = i
        places[code] += 1
