"""Scores that cannot be used: NaN anywhere, and infinity in a fit.

Kernels only notice that there is one. The slower search for how many, and where, is here, and
runs only then.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.engine.columns import Computed, width
from fastpsr.engine.counts import find_marked
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, counted, option
from fastpsr.trials.conditions import rebalance, with_quality
from fastpsr.trials.meaning import Conversion


class UnusableScore(Exception):
    """A pass met such a score. `Screen.watching` turns this into a message for the user."""


@dataclass(frozen=True)
class Screen:
    """Raw trials on their way to the kernels: converted, calibrated and checked."""

    raw: Source
    conversion: Conversion = field(default_factory=Conversion)
    quality: tuple[str, ...] = ()
    calibrate: Callable[[Table], Table] | None = None
    finite: bool = False
    bounds: tuple[float, float] | None = None  # to clip the LLRs to
    way_out: str = f"To leave out such trials and report their number, use {option('drop_invalid')}"

    def source(self, drop: bool = False) -> Source:
        """What the kernels should read; with `drop`, less the unusable trials."""
        tables = list(self.raw)
        if self.conversion:
            tables = [table.mapped(self.conversion, width(table.scores)) for table in tables]
        tables = [with_quality(table, self.quality) for table in tables]
        if self.calibrate:
            tables = [self.calibrate(table) for table in tables]
        if self.bounds:
            tables = [clipped(table, self.bounds) for table in tables]
        if drop:
            usable = partial(_usable, self.finite)
            return rebalance(
                [table.filtered(Computed(usable, (table.scores,))) for table in tables]
            )
        return tables

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Explain an UnusableScore raised inside."""
        try:
            yield
        except UnusableScore:
            self.check()
            raise InputError("the scores changed while they were being read.") from None

    def check(self) -> None:
        """Raise if any trial that counts is unusable."""
        count, first = 0, ""
        for raw, table in zip(self.raw, self.source(), strict=True):
            found, rows = find_marked(
                table, Computed(partial(_unusable, self.finite), (table.scores,))
            )
            count += found
            if rows and not first:
                row = rows[0]
                first = f"at {raw.origin(row)}, {self._fault(raw.scores.read(row, row + 1))}"
        if count:
            need = "a finite score, which a fit needs" if self.finite else "a usable score"
            raise InputError(
                f"{counted(count, 'trial')} without {need}. The first, {first}. {self.way_out}."
            )

    def _fault(self, scores: Array) -> str:
        scores = scores.ravel().astype(np.float64)
        if np.isnan(scores).any():
            return "is NaN"
        if outside := self.conversion.fault(scores):
            return f"is {outside}"
        infinite = scores[np.isinf(self.conversion(scores))]
        if not infinite.size:
            return "has a quality measure that is not a finite number"
        if not self.finite:
            return "has infinite scores that contradict each other"
        value = infinite[0]
        return "is infinite" if np.isinf(value) else f"is {value:g}, whose log odds are infinite"


def clipped(table: Table, bounds: tuple[float, float]) -> Table:
    return table.mapped(partial(_clip, *bounds))


def _clip(low: float, high: float, llrs: Array) -> Array:
    return np.asarray(np.clip(llrs.astype(np.float64, copy=False), low, high))


def dropped_note(count: int) -> list[str]:
    """The warning that goes with `drop_invalid`, if it dropped anything."""
    return [f"left out {counted(count, 'trial')} without a usable score."] if count else []


def _unusable(finite: bool, scores: Array) -> Mask:
    return ~_usable(finite, scores)


def _usable(finite: bool, scores: Array) -> Mask:
    usable = np.isfinite(scores) if finite else scores == scores
    return np.asarray(usable if usable.ndim == 1 else usable.all(axis=1))
