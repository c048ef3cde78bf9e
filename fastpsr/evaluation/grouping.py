"""The groups of an evaluation: by some conditions, and of each attack against all the targets."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.tables import Source, Table
from fastpsr.protocols.plans import Plan, Planner
from fastpsr.trials.conditions import (
    MIXED,
    count_mixed,
    groups,
    overridden,
    partitions,
    split,
    unmixed,
)
from fastpsr.trials.weighting import rebalance

_COMMON = ""  # in place of a value, for the trials that every group has
_MARK = "="  # before each true value, so that none is empty


class PlannedGroup(NamedTuple):
    value: str
    source: Source  # those of its trials that the protocol takes, before it weights them
    plan: Callable[[], Plan]  # raises MissingTrials if it lacks some that the protocol needs


def planned_groups(
    source: Source,
    planner: Planner,
    whole: Plan,
    by: Sequence[str],
    against: Sequence[str],
    *,
    in_place: bool,
) -> Iterator[PlannedGroup]:
    """The groups that were asked for, each reweighted, or else any that the protocol sets apart."""

    def plan(tables: Source) -> Plan:
        return planner.for_group(rebalance(tables), (*whole.chosen_by, *by, *against))

    if by or against:
        for value, own in grouped(source, by, against, planner.in_every_group, in_place=in_place):
            yield PlannedGroup(value, planner.chosen(own), partial(plan, own))
    elif apart := whole.apart:
        yield PlannedGroup(apart.value, apart.plan.source, lambda: apart.plan)


def grouped(
    source: Source,
    by: Sequence[str],
    against: Sequence[str],
    common: Callable[[Table], Column],
    *,
    in_place: bool,
) -> Iterator[tuple[str, Source]]:
    """Each value of `by`, of `against`, or of both with a comma between, and its trials."""
    if not against:
        yield from groups(source, by, in_place=in_place)
    elif not by:
        yield from _against(source, against, common, in_place)
    else:
        for outer, tables in groups(source, by, in_place=in_place):
            for value, own in _against(tables, against, common, in_place):
                yield f"{outer},{value}", own


def count_ungrouped(
    source: Source, by: Sequence[str], against: Sequence[str], common: Callable[[Table], Column]
) -> int:
    """How many trials are in none of those groups, because their two sides differ."""
    count = count_mixed(source, by)
    if against:
        rest = [t.filtered(Computed(np.logical_not, (common(t),))) for t in unmixed(source, by)]
        count += count_mixed(rest, against)
    return count


def _against(
    source: Source, names: Sequence[str], common: Callable[[Table], Column], in_place: bool
) -> Iterator[tuple[str, Source]]:
    """Each value's trials plus the common ones, which are split off once and shared by all."""
    codings = []
    for table, coded in zip(source, partitions(source, names), strict=True):
        values = [value if value == MIXED else _MARK + value for value in coded.values]
        codings.append(overridden(coded._replace(values=values), common(table), _COMMON))
    shared: Source = ()
    for value, own_tables in split(source, codings, in_place=in_place):
        if value == _COMMON:  # which sorts first
            shared = own_tables
        else:
            yield value.removeprefix(_MARK), [*shared, *own_tables]
