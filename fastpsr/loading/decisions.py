"""A system's own decisions, which a file of scores may hold where labels are expected."""

from dataclasses import replace

import numpy as np

from fastpsr.engine.columns import ranges, width
from fastpsr.engine.tables import Rows, Table
from fastpsr.loading.trial_files import TrialFile
from fastpsr.notes.note import Note
from fastpsr.sheets.arrays import ArraySheet

_MANY_TRIALS = 100  # trials in each class, among which rounding may leave both at the threshold


def decisions_note(table: Table, file: TrialFile) -> list[Note]:
    """Warn if a threshold on the scores gives exactly the labels, which may then be decisions.

    Matrices, named arrays, stores and equal ids are labels by design, and so is a key.
    """
    sheet, roles = file.sheet, file.roles
    is_table = sheet and file.layout != "matrix" and not isinstance(sheet, ArraySheet)
    if not (sheet and is_table and roles.scores and len(roles.label) == 1):
        return []
    # A part of the trials may well be free of errors, so all of them are looked at.
    if not _is_separable(replace(table, keep=None, weights=None, _counted=[])):
        return []
    column = repr(roles.label[0]) if sheet.named else roles.label[0]
    return [Note("labels_are_decisions", column=column, file=sheet.name)]


def _is_separable(table: Table) -> bool:
    """Whether any system has no error at some threshold. Most tables fail in their first block."""
    counts = np.zeros(2, np.int64)
    lowest = np.full((2, width(table.scores)), np.inf)  # for non-targets and for targets
    highest = -lowest
    for start, stop in ranges(table.scores):
        for block in Rows(table, start, stop).blocks():
            at = int(block.target)
            counts[at] += len(block.scores)
            lowest[at] = np.fmin(lowest[at], np.fmin.reduce(block.scores))
            highest[at] = np.fmax(highest[at], np.fmax.reduce(block.scores))
        if not (highest <= lowest[::-1]).any():
            return False
    if counts.min() < 2:  # any two trials can be told apart
        return False
    # Each class against the other, since a distance is lower for a target.
    apart = highest < lowest[::-1]
    if counts.min() >= _MANY_TRIALS:
        both_vary = (lowest < highest).all(axis=0)
        apart |= (highest == lowest[::-1]) & both_vary
    both_have_scores = (lowest <= highest).all(axis=0)  # and not only NaN
    return bool((apart & both_have_scores).any())
