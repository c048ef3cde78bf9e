"""The pass that finds each class's costliest trials, and sums the costs of each speaker.

A trial's term of equation 3 is its weight times its cost, times a factor that is the same for its
whole class. That factor needs the class's total weight, which is known only after the pass. So
each class keeps its own list and its own sums, and the caller scales and merges them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.engine.columns import Column
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.tables import Rows, Source
from fastpsr.roc.thresholds import is_error
from fastpsr.rules.family import Rule

_STRETCH = 1 << 15  # rows, so that the arrays made of them stay in the processor's cache
_BYTES_AT_ONCE = 48 << 20  # of running totals

TRIAL = np.dtype([("cost", float), ("table", int), ("row", int), ("llr", float), ("weight", float)])


class Speakers(NamedTuple):
    """For each table, a column of codes for each side; and the name of each code."""

    sides: Sequence[Sequence[Column]]
    names: Sequence[str]


@dataclass
class ClassCosts:
    """One class's totals. Each cost is times the trial's weight."""

    by_speaker: Floats  # rows of the number of trials, the number of errors, and the cost
    costliest: Array = field(default_factory=lambda: np.empty(0, TRIAL))
    weight: float = 0.0
    cost: float = 0.0
    errors: int = 0


def costliest(trials: Array, top: int) -> Array:
    """The first of some TRIALs by falling cost and then by place, which settles every tie."""
    return trials[np.lexsort((trials["row"], trials["table"], -trials["cost"]))[:top]]


@dataclass(frozen=True)
class TrialCosts:
    """`source` has LLRs, of which none that counts is NaN."""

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

        def add(totals: list[ClassCosts], rows: Rows) -> list[ClassCosts]:
            self._add(totals, rows, numbers[id(rows.table)])
            return totals

        reduction = Reduction[Rows, list[ClassCosts]](
            add, self._start, self._merge, at_once=at_once
        )
        return executor.reduce_rows(self.source, reduction)

    def _start(self) -> list[ClassCosts]:
        return [ClassCosts(np.zeros((3, len(self.speakers.names)))) for _ in range(2)]

    def _merge(self, totals: list[ClassCosts], others: list[ClassCosts]) -> list[ClassCosts]:
        for total, more in zip(totals, others, strict=True):
            with np.errstate(over="ignore"):
                total.by_speaker += more.by_speaker
            total.costliest = costliest(np.r_[total.costliest, more.costliest], self.top)
            total.weight += more.weight
            total.cost += more.cost
            total.errors += more.errors
        return totals

    def _add(self, totals: list[ClassCosts], rows: Rows, table: int) -> None:
        llrs, targets = rows.read(rows.table.scores).ravel(), rows.read(rows.table.target_column)
        weights = rows.read(rows.table.weights) if rows.table.weights else None
        sides = [rows.read(side) for side in self.speakers.sides[table]]
        keep = rows.kept()
        for target, total in zip((False, True), totals, strict=True):
            in_class = targets == target if keep is None else (targets == target) & keep
            cost_of = self.rule.cost_tar if target else self.rule.cost_non
            for start in range(0, len(llrs), _STRETCH):
                own = start + np.flatnonzero(in_class[start : start + _STRETCH])
                llr = llrs.take(own).astype(float, copy=False)
                weight = np.ones(len(own)) if weights is None else weights.take(own).astype(float)
                wrong = is_error(llr, self.threshold, target)
                with np.errstate(over="ignore"):  # a cost may be infinite
                    cost = cost_of(llr + self.tau) * weight
                    total.cost += float(cost.sum())
                    _add_speakers(total.by_speaker, [each.take(own) for each in sides], wrong, cost)
                total.weight += float(weight.sum())
                total.errors += int(np.count_nonzero(wrong))
                if len(new := self._contenders(cost, total.costliest)):
                    found = np.empty(len(new), TRIAL)
                    found["table"], found["row"] = table, rows.start + own[new]
                    found["cost"], found["llr"], found["weight"] = cost[new], llr[new], weight[new]
                    total.costliest = costliest(np.r_[total.costliest, found], self.top)

    def _contenders(self, cost: Floats, so_far: Array) -> Array:
        """Rows come in order, so one that only ties with the last on a full list is too late."""
        floor = so_far["cost"][-1] if len(so_far) == self.top else -np.inf
        above = np.flatnonzero(cost > floor)
        if len(above) <= self.top:
            return above
        return np.flatnonzero(cost >= np.partition(cost[above], -self.top)[-self.top])


def _add_speakers(sums: Floats, sides: list[Array], wrong: Mask, cost: Floats) -> None:
    """A speaker on both sides of a trial has it once."""
    for number, codes in enumerate(sides):
        once, own = np.ones(len(codes)), cost
        if number:
            once = np.where(codes != sides[0], 1.0, 0.0)
            own = np.where(once, cost, 0.0)  # a product would make NaN of an infinite cost
        places = codes.astype(np.intp)
        np.add.at(sums[0], places, once)
        np.add.at(sums[1], places[wrong], once[wrong])
        np.add.at(sums[2], places, own)
