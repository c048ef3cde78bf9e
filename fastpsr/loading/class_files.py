"""Files of one class that are no plain list: a column of a table, a matrix, or a histogram."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from fastpsr._types import Array, Ints
from fastpsr.engine import arrow
from fastpsr.engine.columns import Computed, RowNumbers, width
from fastpsr.errors import InputError, counted
from fastpsr.formats.chains import Chain
from fastpsr.loading.trial_files import TrialFile
from fastpsr.notes.note import Note
from fastpsr.sheets.numerals import MISSING
from fastpsr.sheets.sheet import Batch, Roles, Sheet

T = TypeVar("T")

_MOST_BINS = 1 << 24
_MOST_COUNTED = 1e12


def of_every_cell(matrix: TrialFile, is_target: bool) -> TrialFile:
    """A matrix such as users by attempts, as that many trials of one class."""
    return TrialFile(
        matrix.name,
        f"{matrix.name}: every cell, {'targets' if is_target else 'non-targets'}",
        matrix.rows,
        matrix.locate,
        scores=matrix.scores,
        meanings=matrix.meanings,
        is_target=is_target,
        present=matrix.present,
    )


def of_histogram(file: TrialFile) -> TrialFile:
    """The trials that a list of counts stands for. Row k counts those that scored k."""
    assert file.scores
    counts = file.scores.read(0, min(file.rows, _MOST_BINS)).astype(np.float64)
    is_count = (counts >= 0) & (counts == np.rint(counts))
    if isinstance(file.sheet, Chain) or (file.sheet and len(file.sheet.names) > 1):
        raise InputError(
            f"--histogram takes one file with one count on each line, and {file.name} has several "
            "files or columns. Write the total count of score k on line k, from 0."
        )
    if width(file.scores) > 1 or file.rows > _MOST_BINS or not is_count.all():
        raise InputError(
            f"{file.name} is not a histogram, which has one whole number on each of up to "
            f"{_MOST_BINS:,} lines. If it lists the scores themselves, leave out --histogram."
        )
    if counts.sum() > _MOST_COUNTED:
        raise InputError(f"{file.name} counts more than the limit of {_MOST_COUNTED:,.0f} trials.")
    ends, rows = np.cumsum(counts.astype(np.int64)), int(counts.sum())
    return TrialFile(
        file.name,
        f"{file.name}: a histogram of {counted(rows, 'non-target')}",
        rows,
        lambda row: file.locate(int(ends.searchsorted(row, "right"))),
        scores=Computed(partial(_bins, ends), (RowNumbers(0, (rows,)),)),
        meanings=file.meanings,
        is_target=False,
    )


def _bins(ends: Ints, rows: Array) -> Array:
    return ends.searchsorted(rows, "right").astype(np.float64)


class ClassColumn(Sheet):
    """One column of a table, as the scores of one class.

    Classes differ in size, so the column ends at its last value. A gap above that is a NaN.
    """

    def __init__(self, table: Sheet, column: str) -> None:
        super().__init__(f"{table.name}:{table.chosen}", table.form, [column])
        self.named = table.named
        self.notes = table.notes
        self.roles = Roles((column,))
        self._table = table

    def decimal_comma(self, *names: str) -> bool:
        return self._table.decimal_comma(*names)

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        left = self._length
        for batch in self._table.scan(lambda batch: batch):
            rows = min(batch.rows, left)
            if rows:
                yield work(Batch(rows, partial(_top, batch, rows), batch.locate))
            left -= rows

    @cached_property
    def _length(self) -> int:
        rows = length = 0
        padding: set[str] = set()
        for count, filled, marks in self._table.scan(partial(_end, self.names[0])):
            if filled:
                length, padding = rows + filled, set()
            padding |= marks
            rows += count
        if not length:
            raise InputError(f"{self.name} holds no scores.")
        if words := sorted(padding - {""}):
            self.notes.append(Note("padding", words=list(words), file=self.name, n=length))
        return length


def _top(batch: Batch, rows: int, name: str) -> pa.Array:
    return batch.column(name)[:rows]


def _end(name: str, batch: Batch) -> tuple[int, int, set[str]]:
    """A batch's rows, how many reach to its last value, and the texts of the rest."""
    # Only what follows the last plain number need be read as text, which is slower.
    numbers = np.flatnonzero(~np.isnan(batch.numbers(name, False, strict=False)))
    start = int(numbers[-1]) + 1 if len(numbers) else 0
    rest: list[str] = arrow.as_text(batch.column(name)[start:]).to_pylist()
    filled = max((at for at, text in enumerate(rest, 1) if text.lower() not in MISSING), default=0)
    return batch.rows, start + filled, set(rest[filled:])
