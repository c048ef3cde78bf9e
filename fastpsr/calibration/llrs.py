"""A model's LLRs on their way to the user: checked, counted, clipped and scaled."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.engine.columns import Column
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import sum_of
from fastpsr.engine.tables import Rows, Table
from fastpsr.errors import counted, warn
from fastpsr.trials.converted import Screen, clipped


class Counts(NamedTuple):
    """Of the trials that count. The fields are keys of `apply --json`."""

    n_trials: int
    n_nan: int
    n_outside: int
    n_clipped: int

    def notes(self) -> list[str]:
        outside = (
            f"{counted(self.n_outside, 'trial')} of {self.n_trials:,} had a score outside the "
            "range that the model was trained on, where an LLR rests on no data."
        )
        clips = f"clipped {counted(self.n_clipped, 'LLR')} to the model's bounds."
        return [outside] * bool(self.n_outside) + [clips] * bool(self.n_clipped)


@dataclass(frozen=True)
class Applied:
    screen: Screen
    beyond: list[Column]  # for each table, which trials lie outside the training range
    bounds: tuple[float, float] | None
    log10: bool
    keep_nan: bool

    def count(self, executor: Executor) -> Counts:
        """One pass, on this process's threads."""
        total = np.zeros(4, np.int64)
        for table, beyond in zip(self.screen.source(), self.beyond, strict=True):
            if table.scores.shape[0]:
                total += executor.reduce_rows([table], sum_of(partial(self._count, beyond)))
        return Counts(*total.tolist())

    def check(self, executor: Executor) -> Counts:
        """The same, with an error or a warning for all that the user should know."""
        counts = self.count(executor)
        if counts.n_nan and not self.keep_nan:
            self.screen.check()
        for note in counts.notes():
            warn(note)
        return counts

    def tables(self) -> list[Table]:
        tables = list(self.screen.source())
        if self.bounds:
            tables = [clipped(table, self.bounds) for table in tables]
        return [table.mapped(to_base_10) for table in tables] if self.log10 else tables

    def _count(self, beyond: Column, rows: Rows) -> Ints:
        table, start, stop = rows
        llrs, keep = table.scores.read(start, stop), table.kept(start, stop)
        marks = [np.isnan(llrs), beyond.read(start, stop) > 0]
        if self.bounds:
            marks.append((llrs < self.bounds[0]) | (llrs > self.bounds[1]))
        counts = [np.count_nonzero(each if keep is None else each & keep) for each in marks]
        return np.array([len(llrs) if keep is None else np.count_nonzero(keep), *counts, 0][:4])


def to_base_10(llrs: Array) -> Floats:
    return llrs / math.log(10)
