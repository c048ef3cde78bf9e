"""Which speakers occur, and sums by speaker and by pair of folds."""

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.kernels.jit import BARE, kernel


@kernel(BARE)
def add_by_speaker(speakers: Array, values: Floats, sums: Floats) -> None:
    """Add each trial's value, or 1, to sums[speaker, side]. A same-speaker trial adds it once."""
    for i in range(len(speakers)):
        enrol, test, value = speakers[i, 0], speakers[i, 1], values[i] if len(values) else 1.0
        sums[enrol, 0] += value
        sums[test, 1] += 0.0 if enrol == test else value


@kernel(BARE)
def add_to_histograms(
    scores: Array, weights: Floats, bins: Array, pairs: Array, low: Floats, sums: Floats
) -> None:
    """sums[pair, bin] gains each trial's count, weight and weighted excess over the bin's low."""
    for i in range(len(scores)):
        pair, number, weight = pairs[i], bins[i], weights[i] if len(weights) else 1.0
        sums[pair, number, 0] += 1.0
        sums[pair, number, 1] += weight
        sums[pair, number, 2] += weight * (scores[i] - low[number])


@kernel(BARE)
def mark_codes(codes: Array, seen: Mask) -> bool:
    """Set seen[code] for each code, and return whether each is in range."""
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        if code >= np.uint64(len(seen)):
            return False
        seen[code] = True
    return True
