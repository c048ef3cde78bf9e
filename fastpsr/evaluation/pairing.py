"""What a paired interval needs: that every system is measured on the same trials and speakers."""

from collections.abc import Iterator, Sequence

import numpy as np

from fastpsr.calibration.llrs import Llrs
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.counts import count_trials, find_marked
from fastpsr.engine.fields import TooManyValues, find_name, in_one_coding
from fastpsr.engine.tables import Table
from fastpsr.errors import listed
from fastpsr.evaluation.systems import System
from fastpsr.scores.scores import Scores, source_of
from fastpsr.trials.conditions import columns_of
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.rosters import with_links
from fastpsr.trials.speakers import SIDES


def usable_by_all(systems: Sequence[System], score_type: ScoreType, reverse: bool) -> list[System]:
    """The systems, without the trials for which any of them has no LLR."""
    trials = systems[0].scores.n_tar + systems[0].scores.n_non
    usable = [Llrs.to_measure(*each, score_type, reverse, drop=True).source for each in systems]
    lacking = [source for source in usable if sum(count_trials(source)) < trials]
    kept = []
    for scores, model in systems:
        tables = source_of(scores)
        for source in lacking:
            tables = [table.filtered(own.keep) for table, own in zip(tables, source, strict=True)]
        kept.append(System(scores._with(tables) if lacking else scores, model))
    return kept


def difference_in_trials(a: Scores, b: Scores, conditions: Sequence[str]) -> str | None:
    """In words, the first thing that tells the two sets' trials apart, row by row."""
    ours, theirs = source_of(a), source_of(b)
    if (a.n_tar, a.n_non) != (b.n_tar, b.n_non):
        return "their numbers of trials"
    if [table.scores.shape[0] for table in ours] != [table.scores.shape[0] for table in theirs]:
        return "the layout of their trials"
    for one, other in zip(ours, theirs, strict=True):
        if any((side in one.fields) != (side in other.fields) for side in SIDES):
            return "whether they have speakers"
        both = one.filtered(other.keep) if other.keep is not one.keep else one
        if other.weights and other.weights is not one.weights:
            both = both.weighted(other.weights)
        if not count_trials([one]) == count_trials([other]) == count_trials([both]):
            return "which trials count"
        for what, columns in _columns_to_match(one, other, conditions):
            if find_marked(one, Computed(np.not_equal, columns))[0]:
                return what
    are_named_alike = [len(table.ids) for table in ours] == [len(table.ids) for table in theirs]
    if not are_named_alike and any(with_links(each) is not each for each in (ours, theirs)):
        return "the ids that show their speakers"
    return None


def _columns_to_match(
    one: Table, other: Table, conditions: Sequence[str]
) -> Iterator[tuple[str, tuple[Column, ...]]]:
    """Systems that were loaded together share their columns, which then need no reading."""
    if one.is_target is not other.is_target:
        yield "their labels", (one.target_column, other.target_column)
    names = [(each, each) for name in (*SIDES, *conditions) for each in columns_of(one, name)]
    if len(one.ids) == len(other.ids):
        names += zip(one.ids, other.ids, strict=True)
    for ours, theirs in names:
        if not (find_name(one.fields, ours) and find_name(other.fields, theirs)):
            continue
        fields = one.field(ours), other.field(theirs)
        if fields[0] is not fields[1]:
            try:
                codes, _ = in_one_coding([field.coded for field in fields])
            except TooManyValues:  # ids that are too many to hold: the other columns must tell
                continue
            yield f"the column {listed([ours])}", tuple(codes)
