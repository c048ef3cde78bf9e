"""PAV blocks as a calibrator for new scores."""

import numpy as np

from fastpsr.calibration.pav import PavModel
from fastpsr.calibration.training.solution import Solution
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.notes.note import Note
from fastpsr.roc.curve import Roc
from fastpsr.roc.eer import equal_error_rate
from fastpsr.roc.pav import Pav, rank
from fastpsr.rules.family import LOG, expected_cost
from fastpsr.trials.converted import UnusableScore


def solve_pav(source: Source, executor: Executor, tau: float) -> Solution:
    """The PAV calibrator. `tau` only says at which prior to report the log rule's objective."""
    ranking = rank(source, executor)
    blocks = ranking.pav
    extent = np.array([blocks.low[:1], blocks.high[-1:]])
    if np.isinf(extent).any():
        raise UnusableScore
    model = calibrator(blocks)
    counts = np.array([blocks.n_non.sum(), blocks.n_tar.sum()])
    non, tar = blocks._roc.shares
    value = expected_cost(LOG, tau, model._llrs(blocks.low), tar, non)
    notes = []
    if equal_error_rate(ranking.roc) >= 0.5:
        notes.append(Note("pav_cannot_rise"))
    return Solution(model, None, tau, value, counts, extent, notes)


def calibrator(blocks: Pav) -> PavModel:
    """A map that is level across each PAV block and straight between two.

    An end block of one class would have an infinite LLR, which no finite set supports. It is
    given one trial of the other class, of mean weight, and the blocks are pooled again.
    """
    non, tar = blocks.weight_non.copy(), blocks.weight_tar.copy()
    non[-1] = non[-1] or non.sum() / blocks.n_non.sum()
    tar[0] = tar[0] or tar.sum() / blocks.n_tar.sum()
    starts = Roc(non, tar).pav_starts
    stops = np.r_[starts[1:], len(blocks)]
    odds = np.add.reduceat(tar, starts) / np.add.reduceat(non, starts)
    llrs = np.maximum.accumulate(np.log(odds) - np.log(tar.sum() / non.sum()))
    knots, first = np.unique(np.c_[blocks.low[starts], blocks.high[stops - 1]], return_index=True)
    return PavModel(knots, llrs[first // 2])
