"""The pass that finds each class's costliest trials, and sums the costs of each speaker.

A trial's term of equation 3 is its weight times its cost, times a factor that is the same for its
whole class. That factor needs the class's total weight, which is known only after the pass. So
each class keeps its own list and its own sums, and the caller scales and merges them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.engine.columns import Column
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction, added
from fastpsr.engine.tables import Rows, Source
from fastpsr.kernels.tallies import LEFT_OUT, tally
from fastpsr.rules.family import Rule

_ROWS_AT_ONCE = 1 << 15  # rows, so that the arrays made of them stay in the processor's cache
_BYTES_AT_ONCE = 48 << 20  # of running totals

TRIAL = np.dtype([("cost", float), ("table", int), ("row", int), ("llr", float), ("weight", float)])


class Speakers(NamedTuple):
    """For each table, a column of codes for each side; and the name of each code."""

    sides: Sequence[Sequence[Column]]
    names: Sequence[str]


@dataclass
class ClassCosts:
    """One class's totals. Each cost is multiplied by the trial's weight."""

    by_speaker: Floats  # rows of the number of trials, the number of errors, and the cost
    costliest: Array
    weight: float
    cost: float
    errors: int


class _Totals(NamedTuple):
    """Each has an entry for each class. The sums are laid out as `tally` says."""

    sums: Floats
    by_speaker: Floats
    costliest: list[Array]


def costliest(trials: Array, top: int) -> Array:
    """The first of some TRIALs by falling cost and then by place, which settles every tie."""
    return trials[np.lexsort((trials["row"], trials["table"], -trials["cost"]))[:top]]


@dataclass(frozen=True)
class TrialCosts:
    """The pass over `source`, which holds LLRs. No trial that counts may have NaN."""

    source: Source
    rule: Rule
    tau: float
    threshold: float
    top: int
    speakers: Speakers

    def run(self, executor: Executor) -> list[ClassCosts]:
        """The non-targets' totals, and the targets'."""
        size = 48 * len(self.speakers.names) + 1  # bytes: three floats a speaker, for each class
        at_once = min(max(_BYTES_AT_ONCE // size, 1), 2 * executor.threads)
        numbers = {id(table): number for number, table in enumerate(self.source)}

        def add(totals: _Totals, rows: Rows) -> _Totals:
            self._add(totals, rows, numbers[id(rows.table)])
            return totals

        reduction = Reduction[Rows, _Totals](add, self._start, self._merge, at_once=at_once)
        classes = zip(*executor.reduce_rows(self.source, reduction), strict=True)
        return [
            ClassCosts(by_speaker.T, trials, float(weight), float(cost), int(errors))
            for (weight, errors, cost), by_speaker, trials in classes
        ]

    def _start(self) -> _Totals:
        by_speaker = np.zeros((2, len(self.speakers.names), 3))
        return _Totals(np.zeros((2, 3)), by_speaker, [np.empty(0, TRIAL)] * 2)

    def _merge(self, totals: _Totals, more: _Totals) -> _Totals:
        lists = zip(totals.costliest, more.costliest, strict=True)
        sums, by_speaker = added(totals[:2], more[:2])
        return _Totals(sums, by_speaker, [costliest(np.r_[a, b], self.top) for a, b in lists])

    def _add(self, totals: _Totals, rows: Rows, table: int) -> None:
        llrs, targets = rows.read(rows.table.scores).ravel(), rows.read(rows.table.target_column)
        weights = rows.read(rows.table.weights) if rows.table.weights else np.empty(0)
        sides = [rows.read(side) for side in self.speakers.sides[table]]
        sides = sides or [np.zeros(len(llrs), np.uint8)]
        classes = targets.astype(np.uint8)
        if (keep := rows.kept()) is not None:
            classes[~keep] = LEFT_OUT
        listed, by_speaker = np.empty(_ROWS_AT_ONCE, np.int64), totals.by_speaker.reshape(-1, 3)
        for start in range(0, len(llrs), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            llr, weight = llrs[part].astype(float, copy=False), weights[part].astype(float)
            cost = self._costs(llr, targets[part], weight)
            wrong = (llr < self.threshold) == targets[part]
            enrol, test = (sides[side][part].astype(np.uint32) for side in (0, -1))
            floors = np.array(list(map(self._floor, totals.costliest)))
            trials = classes[part], wrong, cost, weight, enrol, test
            above = listed[: tally(*trials, floors, totals.sums, by_speaker, listed)]
            for target in (0, 1) if len(above) else ():
                new = self._contenders(above[targets[part][above] == target], cost)
                found = np.empty(len(new), TRIAL)
                found["table"], found["row"] = table, rows.start + start + new
                found["cost"], found["llr"] = cost[new], llr[new]
                found["weight"] = weight[new] if len(weight) else 1.0
                totals.costliest[target] = costliest(
                    np.r_[totals.costliest[target], found], self.top
                )

    def _costs(self, llrs: Floats, targets: Mask, weights: Floats) -> Floats:
        log_odds, own = llrs + self.tau, np.flatnonzero(targets)
        costs = self.rule.cost_non(log_odds)
        costs[own] = self.rule.cost_tar(log_odds[own])
        with np.errstate(over="ignore", invalid="ignore"):  # a cost may be infinite
            return costs * weights if len(weights) else costs

    def _floor(self, so_far: Array) -> float:
        """The cost that a trial must exceed to be listed. Rows come in order, so a tie loses."""
        return so_far["cost"][-1] if len(so_far) == self.top else -np.inf

    def _contenders(self, rows: Array, cost: Floats) -> Array:
        """Those of the rows that could be among the costliest."""
        if len(rows) <= self.top:
            return rows
        return np.asarray(rows[cost[rows] >= np.partition(cost[rows], -self.top)[-self.top]])
