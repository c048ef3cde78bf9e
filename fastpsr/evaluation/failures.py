"""Trials with no usable score: how many each class has, and what became of them."""

import math
from dataclasses import replace

import numpy as np

from fastpsr.calibration.llrs import Llrs
from fastpsr.display.numbers import asked_rate
from fastpsr.engine.counts import count_trials
from fastpsr.engine.tables import Source
from fastpsr.evaluation.fixed_points import unmeasured
from fastpsr.evaluation.results import Evaluation, Group
from fastpsr.notes.note import Note
from fastpsr.roc.fixed import Fixed
from fastpsr.scores.scores import Scores


def count_failures(llrs: Llrs, trials: Source) -> tuple[int, int]:
    """The numbers of (non-targets, targets) among some raw trials that have no LLR."""
    if not llrs.drop:
        return 0, 0
    unweighted = [replace(table, balance=None) for table in trials]
    usable = replace(llrs, raw=unweighted, drop=True).source
    non, tar = np.subtract(count_trials(trials), count_trials(usable)).tolist()
    return non, tar


def failure_notes(llrs: Llrs, non: int, tar: int) -> list[Note]:
    kind = "rejected" if llrs.drop == "reject" else "dropped_by_class"
    return [Note(kind, n=non + tar, tar=tar, non=non)] if non or tar else []


def with_failures(result: Evaluation, llrs: Llrs, trials: Source) -> Evaluation:
    """`trials` are those that `result` is of, before any were left out."""
    non, tar = count_failures(llrs, trials)
    if llrs.drop != "reject" or not (non or tar):
        return _dropping(result, non, tar)
    notes, points = failure_notes(llrs, non, tar), []
    for at in result.fixed_points:
        if at.threshold == -math.inf:  # which would accept the failures
            at = unmeasured(Fixed(at.asked, at.value), tar / result.n_tar)
            notes.append(Note("failures_exceed_rate", rate=asked_rate(at.value), n=tar))
        points.append(at)
    if tar and not result.looks_uncalibrated:
        notes.append(Note("infinite_cllr"))
    notes += result.warnings
    return replace(
        result, failed_tar=tar, failed_non=non, fixed_points=tuple(points), warnings=tuple(notes)
    )


def without_failures(group: Group, llrs: Llrs, trials: Source) -> Group:
    """A group that has no result, with the counts of the trials that are left."""
    non, tar = count_failures(llrs, trials) if llrs.drop != "reject" else (0, 0)
    n_tar, n_non = group.n_tar - tar, group.n_non - non
    status = group.status if n_tar and n_non else "no non-targets" if n_tar else "no targets"
    return Group(n_tar, n_non, status, None)


def without_lost_trials(result: Evaluation, given: Scores, kept: Scores) -> Evaluation:
    """For a result of the trials that were `kept`, because every system has a score for them."""
    return _dropping(result, given.n_non - kept.n_non, given.n_tar - kept.n_tar)


def _dropping(result: Evaluation, non: int, tar: int) -> Evaluation:
    if not (tar or non):
        return result
    note = Note("dropped_by_class", n=tar + non, tar=tar, non=non)
    notes = (note, *(each for each in result.warnings if each.kind != "dropped"))
    return replace(result, n_dropped=tar + non, failed_tar=tar, failed_non=non, warnings=notes)
