"""Exact counts of the errors at given thresholds. A score equal to a threshold is accepted."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.tables import Block
from fastpsr.kernels.decisions import count_errors
from fastpsr.kernels.jit import read_only
from fastpsr.trials.converted import UnusableScore

FEW_ERRORS = 30  # Doddington's rule: from here, a rate is within 30 % at 90 % confidence


class Errors(NamedTuple):
    """Each field has a row for the non-targets, whose errors are false alarms, then the targets."""

    counts: Floats  # a column for each threshold
    masses: Floats  # the same, weighted
    trials: Floats  # one column
    weight: Floats

    @property
    def rates(self) -> Floats:
        """A row of Pmiss, and one of Pfa."""
        return (self.masses / self.weight)[::-1]


def is_error(llrs: Array, threshold: Floats | float, target: bool) -> Mask:
    """Which trials of one class are decided wrongly."""
    return np.asarray(llrs < threshold if target else llrs >= threshold)


def errors_at(
    thresholds: Floats, calibrate: Callable[[Array], Floats] | None = None
) -> Reduction[Block, Errors]:
    """The pass that counts the errors of scores, or of the LLRs that `calibrate` makes of them.

    Thresholds may repeat and come in any order. No score reaches one that is NaN. The pass raises
    UnusableScore at a score that is NaN.
    """
    edges = np.unique(thresholds[~np.isnan(thresholds)])
    places = np.searchsorted(edges, thresholds)

    def finish(total: Floats) -> Errors:
        whole = total[:, :, -1:]
        errors = total.copy()
        errors[0, :, -1] = 0  # above every score, all targets are errors and no non-target is
        return Errors(errors[:, 0, places], errors[:, 1, places], whole[:, 0], whole[:, 1])

    start = partial(np.zeros, (2, 2, len(edges) + 1))
    return Reduction(partial(_add, edges, calibrate), start, finish=finish)


def _add(
    edges: Floats, calibrate: Callable[[Array], Floats] | None, total: Floats, block: Block
) -> Floats:
    """The total is (class, number or weight, each edge and then all the trials)."""
    llrs = read_only(calibrate(block.scores)) if calibrate else block.flat
    if (errors := count_errors(llrs, block.weights, edges, block.target)) is None:
        raise UnusableScore
    total[int(block.target)] += errors
    return total
