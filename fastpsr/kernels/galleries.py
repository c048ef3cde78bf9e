"""What each search of a gallery gathers from its trials. A trial's code says which search it is in.

Both kernels return whether every code stands for a search.
"""

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.kernels.jit import BARE, kernel


@kernel(BARE)
def widen_ranges(values: Array, codes: Array, low: Floats, high: Floats) -> bool:
    """Extend each search's range to its values. A NaN makes its `high` NaN for good."""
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
    scores: Array, codes: Array, is_mated: Array, bars: Floats, rivals: Ints, sizes: Ints
) -> bool:
    """Add some non-targets to their searches' `sizes`, and set each against its search's bar.

    A mated search's bar is its mate's score, and `rivals` counts those that reach it. Any other's
    bar rises to its highest score. So nearly every trial takes one comparison. A NaN makes the bar
    NaN for good.
    """
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        if code >= np.uint64(len(bars)):
            return False
        sizes[code] += 1
        if not scores[i] < bars[code]:
            rivals[code] += 1
            if scores[i] != scores[i] or (scores[i] > bars[code] and not is_mated[code]):
                bars[code] = scores[i]
    return True
