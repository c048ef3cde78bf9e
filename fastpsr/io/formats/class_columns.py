"""One column of any table as the scores of a class, as `--tar FILE:NAME` asks for."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from fastpsr.errors import InputError, counted, listed
from fastpsr.io import arrow
from fastpsr.io.formats.base import Request
from fastpsr.io.numerals import MISSING
from fastpsr.io.options import inputs_in
from fastpsr.io.roles import columns_named
from fastpsr.io.sheets import Batch, Roles, Sheet

T = TypeVar("T")


def table_or_column(request: Request, table: Sheet) -> Sheet:
    """The table itself, unless the request names one of its columns."""
    if not request.array:
        return table
    if request.is_key or not inputs_in(request.options.get("tar")):
        request.refuse_array()  # the column would be parted from its ids
    name = f"{table.name}:{request.array}"
    return ClassColumn(table, columns_named(table, [request.array], "FILE:NAME")[0], name)


class ClassColumn(Sheet):
    """Classes differ in size, so the column ends at its last value. A gap above that is a NaN."""

    def __init__(self, table: Sheet, column: str, name: str) -> None:
        super().__init__(name, table.form, [column])
        self.named = table.named
        self.notes = table.notes
        self.roles = Roles((column,))
        self._table = table

    def suits(self, ending: str) -> bool:
        return False

    def decimal_comma(self, name: str) -> bool:
        return self._table.decimal_comma(name)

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
            self.notes.append(
                f"{listed(words)} at the end of {self.name} was taken as padding, which leaves "
                f"{counted(length, 'score')}."
            )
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
