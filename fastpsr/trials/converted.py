"""Raw scores on their way to the kernels: brought to natural logs, and checked.

A score is unusable if it is NaN, or in a fit infinite. The kernels only notice that there is one.
The slower search for how many, and where, is here, and runs only then.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from fastpsr._types import Array, Mask
from fastpsr.engine.columns import Computed, width
from fastpsr.engine.counts import find_marked
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, counted, option
from fastpsr.notes.note import Note
from fastpsr.trials.conditions import with_quality
from fastpsr.trials.conversion import Conversion
from fastpsr.trials.weighting import rebalance

# Whether to leave out unusable trials. "reject" keeps them as failures, which no threshold accepts.
Invalid = bool | Literal["reject"]


class UnusableScore(Exception):
    """A pass met such a score. `Converted.watching` turns this into a message for the user."""


@dataclass(frozen=True)
class Converted:
    """Some tables of raw scores, and how they become the `source` that the kernels read."""

    raw: Source
    conversion: Conversion = Conversion()  # noqa: RUF009  # it is frozen
    quality: tuple[str, ...] = ()  # conditions to put beside the scores, as further systems
    drop: Invalid = False
    finite: bool = False  # an infinite score is unusable too
    can_clip: bool = False  # the caller has the keyword `clip`
    way_out: str = f"To leave out such trials and report their number, use {option('drop_invalid')}"

    @cached_property
    def source(self) -> Source:
        """What the kernels should read."""
        tables = [self._computed(table) for table in self.raw]
        if not self.drop:
            return tables
        if self.drop == "reject":
            if self.finite:
                raise InputError(
                    "a fit cannot use failed trials, which have no score. "
                    "Use drop_invalid=True to leave them out."
                )
            return [table.mapped(_failures_last) for table in tables]
        usable = partial(_usable, self.finite)
        return rebalance([table.filtered(Computed(usable, (table.scores,))) for table in tables])

    @contextmanager
    def watching(self) -> Iterator[Source]:
        """The source, for passes whose UnusableScore is then explained."""
        try:
            yield self.source
        except UnusableScore:
            self.check()
            raise InputError(
                "the scores changed while they were being read. "
                "Let whatever is writing them finish, then try again."
            ) from None

    def check(self) -> None:
        """Raise if any trial that counts is unusable."""
        count, first = 0, ""
        for raw in self.raw:
            unusable = Computed(partial(_unusable, self.finite), (self._computed(raw).scores,))
            found, rows = find_marked(raw, unusable)
            count += found
            if rows and not first:
                row = rows[0]
                scores = raw.scores.read(row, row + 1).ravel().astype(np.float64)
                first = f"at {raw.origin(row)}, {self._fault(scores)}. {self._advice(scores)}"
        if count:
            need = "a finite score, which a fit needs" if self.finite else "a usable score"
            raise InputError(f"{counted(count, 'trial')} without {need}. The first, {first}.")

    def _advice(self, scores: Array) -> str:
        """What to do about an unusable score. Clipping comes first: it keeps the surest trials."""
        if self.can_clip and np.isinf(self.conversion.convert(scores)).any():
            return f"To keep such scores within ±20 as natural logs, use {option('clip', 20)}"
        if self.conversion.fault(scores):  # so the other scores are probably misread too
            return (
                "Check --score-type, which applies to every input. Logs of LRs are log10 or llr. "
                "For inputs of different types, first `import` each with its own. "
                f"If the scores out of range mark failed trials, use {option('drop_invalid')}"
            )
        return self.way_out

    def _computed(self, table: Table) -> Table:
        if self.conversion:
            table = table.mapped(self.conversion.convert, width(table.scores))
        return with_quality(table, self.quality)

    def _fault(self, scores: Array) -> str:
        if np.isnan(scores).any():
            return "is NaN"
        if outside := self.conversion.fault(scores):
            return f"is {outside}"
        infinite = scores[np.isinf(self.conversion.convert(scores))]
        if not infinite.size:
            return "has a quality measure that is not a finite number"
        if not self.finite:
            return "has infinite scores that contradict each other"
        value = infinite[0]
        return "is infinite" if np.isinf(value) else f"is {value:g}, whose log odds are infinite"


def dropped_note(count: int) -> list[Note]:
    """The warning that goes with `drop_invalid`, if it dropped anything."""
    return [Note("dropped", n=count)] if count else []


def _failures_last(scores: Array) -> Array:
    return np.where(np.isnan(scores), -np.inf, scores)


def _unusable(finite: bool, scores: Array) -> Mask:
    return ~_usable(finite, scores)


def _usable(finite: bool, scores: Array) -> Mask:
    usable = np.isfinite(scores) if finite else scores == scores  # all but NaN
    return np.asarray(usable if usable.ndim == 1 else usable.all(axis=1))
