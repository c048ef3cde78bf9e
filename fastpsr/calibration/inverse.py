"""From thresholds on LLRs back to the raw scores that reach them."""

from collections.abc import Callable, Sequence

import numpy as np

from fastpsr._types import Floats
from fastpsr.roc.bins import from_keys, to_keys

_PARTS = 256


def raw_thresholds(
    llrs_of: Callable[[Floats], Floats], domain: tuple[float, float], thresholds: Sequence[float]
) -> list[float | None]:
    """For a map that rises or falls, the last raw score whose LLR reaches each threshold.

    It searches the floats themselves, so a decision on raw scores is the very same as one on their
    LLRs, which a formula's rounding would not ensure. It is None where no score reaches.

    The floats are numbered in order by their keys. Each round cuts the range between a key that
    fails and one that reaches into equal parts, and keeps the part where that changes.
    """
    ends = np.array(domain)
    is_rising = np.less_equal(*llrs_of(ends))
    worst, best = to_keys(ends if is_rising else ends[::-1].copy()).tolist()
    found: list[float | None] = []
    for threshold in thresholds:
        fails, reaches = worst, best
        while True:
            keys = [fails + (reaches - fails) * i // _PARTS for i in range(_PARTS + 1)]
            scores = from_keys(np.array(keys))
            reached = llrs_of(scores) >= threshold
            first = int(reached.argmax())
            if not first or abs(keys[first] - keys[first - 1]) == 1:
                found.append(float(scores[first]) if reached[first] else None)
                break
            fails, reaches = keys[first - 1], keys[first]
    return found
