"""All the pairs of two sets, or of one, as the rows of a table.

The pairs of one set are the cells above the diagonal of its matrix. The other cells get no row, so
that no pass spends time on them.
"""

from bisect import bisect_right
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fastpsr._types import Array, Ints
from fastpsr.engine.codes import Along
from fastpsr.engine.columns import Column

Row = TypeVar("Row", int, Ints)


@dataclass(frozen=True)
class Pairs:
    """Every cell of a matrix, or those above its diagonal, numbered row after row."""

    matrix: tuple[int, int]
    is_upper: bool = False

    @classmethod
    def behind(cls, rows: Column, columns: Column) -> "Pairs | None":
        """The matrix layout of two columns of codes, or None if they come from a trial list."""
        if isinstance(rows, Along) and isinstance(columns, Along) and rows.axis < columns.axis:
            return cls(rows.matrix, isinstance(rows, _AlongUpper))
        return None

    @property
    def size(self) -> int:
        return self.before(self.matrix[0])

    def before(self, rows: Row) -> Row:
        """How many pairs come before a row of the matrix, or before each of several."""
        return rows * self.matrix[1] - (rows * (rows + 1) // 2 if self.is_upper else 0)

    def cell(self, number: int) -> tuple[int, int]:
        """The row and the column of a pair."""
        row = bisect_right(range(self.matrix[0]), number, key=self.before) - 1
        return row, number - self._offset(row)

    def spans(self, start: int, stop: int) -> tuple[slice, Ints]:
        """The matrix's rows that a range of pairs touches; and for each, (first, last, place).

        The columns j from first to just before last are in the range, each at place + j.
        """
        top = self.cell(start)[0]
        bottom = self.cell(stop - 1)[0] + 1 if stop > start else top
        rows = np.arange(top, bottom)
        offsets = self._offset(rows)
        firsts = np.maximum(self.before(rows), start) - offsets
        lasts = np.minimum(stop - offsets, self.matrix[1])
        return slice(top, bottom), np.column_stack([firsts, lasts, offsets - start])

    def along(self, table: Array, axis: int) -> Column:
        """For each pair, the table's entry for its row or, with `axis` 1, for its column."""
        return (_AlongUpper if self.is_upper else Along)(table, self.matrix, axis)

    def _offset(self, rows: Row) -> Row:
        """A pair's number is its column plus this."""
        return self.before(rows + 1) - self.matrix[1]


@dataclass(frozen=True)
class _AlongUpper(Along):
    @property
    def shape(self) -> tuple[int, ...]:
        return (Pairs(self.matrix, is_upper=True).size,)

    def read(self, start: int, stop: int) -> Array:
        rows, spans = Pairs(self.matrix, is_upper=True).spans(start, stop)
        out = np.empty(stop - start, self.table.dtype)
        for entry, (first, last, place) in zip(self.table[rows], spans.tolist(), strict=True):
            out[place + first : place + last] = self.table[first:last] if self.axis else entry
        return out


@dataclass(frozen=True)
class Unfolded:
    """A column of the pairs of one set as every cell of its matrix, with zeros in the others."""

    column: Column
    side: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.side**2,)

    def read(self, start: int, stop: int) -> Array:
        top, bottom = start // self.side, -(-stop // self.side)
        pairs = Pairs((self.side, self.side), is_upper=True)
        values = self.column.read(pairs.before(top), pairs.before(bottom))
        cells = np.zeros((bottom - top, self.side), values.dtype)
        cells[np.arange(top, bottom)[:, None] < np.arange(self.side)] = values
        return cells.reshape(-1)[start - top * self.side : stop - top * self.side]
