"""A row of a speed table: fastpsr's measurement beside another's."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import Contender, Job, Measurement, markdown, processor, publish

HEADER = [
    *("Job", "fastpsr", "Memory", "Passes", "Against", "Time", "Memory"),
    *("Ratio", "Answers differ by"),
]


class Row(NamedTuple):
    job: str
    ours: Measurement
    other: Measurement
    is_cost: bool = False  # the ratio is our time over the other's, not the reverse
    gap: float | None = None  # between the answers

    @property
    def ratio(self) -> float:
        return (self.other.seconds / self.ours.seconds) ** (-1 if self.is_cost else 1)

    def cells(self) -> list[str]:
        return [
            self.job,
            *(self.ours.timing, self.ours.memory),
            str(self.ours.passes or ""),
            *(self.other.name, self.other.timing, self.other.memory),
            f"{self.ratio:.3g}×" + " its time" * self.is_cost,
            "" if self.gap is None else f"{self.gap:.0e}",
        ]


def timed(
    prepare: Callable[..., Job], *arguments: Any, name: str = "fastpsr", repeats: int = 15
) -> Contender:
    return Contender(name, partial(prepare, *arguments), repeats)


def agreed(job: str, a: Measurement, b: Measurement, digits: int, *, is_cost: bool = False) -> Row:
    """A row whose two answers must agree to that many digits."""
    np.testing.assert_allclose(a.answer, b.answer, rtol=10.0**-digits, err_msg=job)
    return Row(job, a, b, is_cost, float(np.abs(np.divide(a.answer, b.answer) - 1).max()))


def table(name: str, found: Iterable[Row], *, full: bool) -> list[Row]:
    """Print each row as it comes, and then publish all, without the empty columns."""
    rows = []
    for row in found:
        rows.append(row)
        print(*row.cells(), sep=" | ", file=sys.stderr, flush=True)
    columns = zip(HEADER, *(row.cells() for row in rows), strict=True)
    header, *cells = map(list, zip(*(c for c in columns if any(c[1:])), strict=True))
    publish("benchmarks.md", name, f"{markdown(header, cells)}\n\n{processor()}.", full=full)
    return rows
