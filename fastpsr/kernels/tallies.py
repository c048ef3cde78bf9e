"""Trials' costs and errors, summed for each class and for each speaker."""

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.kernels.jit import BARE, inline, kernel

LEFT_OUT = 2  # the class of a trial that does not count. Non-targets are 0, and targets 1
TRIALS, ERRORS, COST = range(3)


@inline(BARE)
def _add(sums: Floats, trials: float, errors: float, cost: float) -> None:
    sums[TRIALS] += trials
    sums[ERRORS] += errors
    sums[COST] += cost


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

    totals[class] gains the weight, the errors and the cost, and by_speaker[class, speaker] gains
    TRIALS, ERRORS and COST. A speaker on both sides of a trial has it once. Empty `weights` mean
    ones, and empty `enrol` and `test` that there are no speakers.
    """
    listed = 0
    for i in range(len(classes)):
        own, cost, wrong = classes[i], costs[i], np.float64(is_wrong[i])
        if own == LEFT_OUT:
            continue
        _add(totals[own], weights[i] if len(weights) else 1.0, wrong, cost)
        if cost > floors[own]:
            rows[listed], listed = i, listed + 1
        if len(enrol):
            _add(by_speaker[own, enrol[i]], 1.0, wrong, cost)
            if test[i] != enrol[i]:
                _add(by_speaker[own, test[i]], 1.0, wrong, cost)
    return listed
