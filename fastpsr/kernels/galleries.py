"""Score ranges and ranks for each search of a gallery, in identification.

A trial's code is the number of its search. Both kernels return False if a code is out of range.
"""

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.kernels.jit import BARE, kernel


@kernel(BARE)
def widen_ranges(values: Array, codes: Array, low: Floats, high: Floats) -> bool:
    """Extend each search's range to its values. After a NaN, its `high` stays NaN."""
    for i in range(len(codes)):
        code, value = np.uint64(codes[i]), np.float64(values[i])
        if code >= np.uint64(len(low)):
            return False
        if value < low[code]:
            low[code] = value
        if value > high[code] or value != value:
            high[code] = value
    return True


@kernel(BARE)
def count_rivals(
    scores: Array, codes: Array, is_mated: Array, thresholds: Floats, rivals: Ints, sizes: Ints
) -> bool:
    """Count non-targets in their searches' `sizes`, and compare each with its search's threshold.

    In a mated search the threshold is the mate's score, and `rivals` counts the non-targets that
    reach it. In a non-mated search it is the highest score so far. So nearly every trial takes one
    comparison. After a NaN score, the threshold stays NaN.
    """
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        if code >= np.uint64(len(thresholds)):
            return False
        sizes[code] += 1
        if not scores[i] < thresholds[code]:
            rivals[code] += 1
            if scores[i] != scores[i] or (scores[i] > thresholds[code] and not is_mated[code]):
                thresholds[code] = scores[i]
    return True
