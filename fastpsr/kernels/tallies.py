"""Trials' costs and errors, summed for each class and for each speaker."""

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.kernels.jit import BARE, inline, kernel

LEFT_OUT = 2  # the class of a trial that does not count. Non-targets are 0, and targets 1


@inline(BARE)
def _add(sums: Floats, row: np.uint64, trials: float, errors: float, cost: float) -> None:
    sums[row, 0] += trials
    sums[row, 1] += errors
    sums[row, 2] += cost


@kernel(BARE)
def tally(
    classes: Array,
    is_wrong: Array,
    costs: Floats,
    weights: Floats,
    enrol: Array,
    test: Array,
    floors: Floats,
    totals: Floats,
    by_speaker: Floats,
    rows: Array,
) -> int:
    """List in `rows` the trials that cost more than their class's floor, and return how many.

    `totals` has a row for each class, which gains its weight, errors and cost. `by_speaker` has a
    row for each speaker's non-targets and then for each one's targets, which gains their number,
    errors and cost. A same-speaker trial is counted once. Empty `weights` mean ones.
    Where there are no speakers, `by_speaker` is empty and the codes are all 0.
    """
    listed, speakers = 0, np.uint64(len(by_speaker) // 2)
    if speakers:
        for i in range(len(classes)):
            if classes[i] != LEFT_OUT and test[i] != enrol[i]:
                _add(by_speaker, classes[i] * speakers + test[i], 1.0, is_wrong[i], costs[i])
    # A matrix has long runs of one class and enrolment speaker, which are summed in registers.
    row, one = np.uint64(0), np.uint64(1)
    while row < len(classes):
        own, first = classes[row], row
        speaker, floor = enrol[row], floors[min(own, 1)]
        errors, weight, cost = 0, 0.0, 0.0
        while row < len(classes) and classes[row] == own and enrol[row] == speaker:
            if costs[row] > floor and own != LEFT_OUT:
                rows[listed], listed = row, listed + 1
            errors, cost = errors + is_wrong[row], cost + costs[row]
            weight += weights[row] if len(weights) else 1.0
            row += one
        if own != LEFT_OUT:
            _add(totals, np.uint64(own), weight, errors, cost)
            if speakers:
                _add(by_speaker, own * speakers + speaker, np.float64(row - first), errors, cost)
    return listed
