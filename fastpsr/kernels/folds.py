"""Sums by speaker and by pair of folds, for choosing a calibration."""

from fastpsr._types import Array, Floats
from fastpsr.kernels.jit import BARE, kernel


@kernel(BARE)
def add_by_speaker(speakers: Array, values: Floats, sums: Floats) -> None:
    """Add each trial's value, or 1, to sums[speaker, side]. One on both sides has it once."""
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
