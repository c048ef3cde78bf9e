"""Trials with no usable score: how many each class has, and what became of them."""

import math
from dataclasses import replace

import numpy as np

from fastpsr.engine.counts import count_trials
from fastpsr.engine.tables import Source
from fastpsr.errors import InputError, counted
from fastpsr.evaluation.doubts import doubts, looks_uncalibrated
from fastpsr.evaluation.evaluator import CLLR, Evaluator
from fastpsr.evaluation.results import Evaluation
from fastpsr.notes.note import Note
from fastpsr.roc.fixed import FLAGS
from fastpsr.roc.pav import rank
from fastpsr.scores.scores import Scores

_OF_SCALE = ("uncalibrated", "poorly_calibrated")


def with_failures(result: Evaluation, evaluator: Evaluator, trials: Source) -> Evaluation:
    """`trials` are those that `result` is of, before any were left out."""
    if not evaluator.llrs.drop:
        return result
    usable = replace(evaluator.llrs, raw=trials, drop=True)
    non, tar = np.subtract(count_trials(trials), count_trials(usable.source)).tolist()
    if evaluator.llrs.drop != "reject" or not (non or tar):
        return dropping(result, tar, non)
    _check_rates(result, tar)
    # Failures stand at an LLR of minus infinity, which says nothing of the other scores' scale.
    with usable.watching() as source:
        executor = evaluator.executor.fresh()
        ranking = rank(source, executor, "close").with_log_cost(CLLR.over(source, executor).value)
    notes = [note for note in result.warnings if note.kind not in _OF_SCALE]
    notes += [note for note in doubts(usable, ranking) if note.kind in _OF_SCALE]
    kind = "rejected_targets" if tar and not result.elub else "rejected"
    return replace(
        result,
        failed_tar=tar,
        failed_non=non,
        looks_uncalibrated=looks_uncalibrated(usable, ranking),
        warnings=(Note(kind, n=non + tar, tar=tar, non=non), *notes),
    )


def dropping(result: Evaluation, tar: int, non: int) -> Evaluation:
    """With the record that so many targets and non-targets were left out."""
    if not (tar or non):
        return result
    note = Note("dropped_by_class", n=tar + non, tar=tar, non=non)
    notes = (note, *(each for each in result.warnings if each.kind != "dropped"))
    return replace(result, n_dropped=tar + non, failed_tar=tar, failed_non=non, warnings=notes)


def _check_rates(result: Evaluation, failed_targets: int) -> None:
    """Only a threshold that accepted the failures could keep to a miss rate below their share."""
    for at in result.fixed_points:
        if at.threshold == -math.inf:
            raise InputError(
                f"{counted(failed_targets, 'target')} of {result.n_tar:,} failed and count as "
                f"misses, so no threshold keeps to {FLAGS[at.asked]} {at.value:g}. Ask for a "
                "higher rate, or leave the failures out with --drop-invalid."
            )


def without_lost_trials(result: Evaluation, given: Scores, kept: Scores) -> Evaluation:
    """For a result of the trials that were `kept`, because every system has a score for them."""
    return dropping(result, given.n_tar - kept.n_tar, given.n_non - kept.n_non)
