"""Matrices of (models, segments), read in place as columns with a row for each cell.

A matrix is a column whose rows are wide. `Cells` reads it as one long column, and `Rearranged`
reads it in another matrix's order. Neither makes a copy.
"""

from dataclasses import dataclass

import numpy as np

from fastpsr._types import Array, Ints, Mask
from fastpsr.engine import columns
from fastpsr.engine.columns import Column, Computed, ranges, width
from fastpsr.engine.executor import Executor
from fastpsr.engine.spool import Spool


@dataclass(frozen=True)
class Cells:
    """Every cell, row after row."""

    matrix: Column

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.matrix.shape[0] * width(self.matrix),)

    @property
    def inputs(self) -> tuple[Column, ...]:
        return (self.matrix,)

    def read(self, start: int, stop: int) -> Array:
        across = width(self.matrix)
        top, bottom = start // across, -(-stop // across)
        return self.matrix.read(top, bottom).reshape(-1)[start - top * across : stop - top * across]


@dataclass(frozen=True)
class OffDiagonal:
    """For each cell of a square matrix, whether it is above the diagonal, or on either side."""

    size: int
    both_sides: bool
    inputs = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size, self.size

    def read(self, start: int, stop: int) -> Mask:
        numbers = np.arange(self.size, dtype=np.min_scalar_type(self.size))
        compare = np.not_equal if self.both_sides else np.less
        return np.asarray(compare(numbers[start:stop, None], numbers))


@dataclass(frozen=True)
class Rearranged:
    """The matrix of some rows and columns of another, in any order."""

    matrix: Column
    rows: Ints
    columns: Ints | None  # None for all of them, as they are
    is_rising: bool  # `rows` never decreases

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), width(self.matrix) if self.columns is None else len(self.columns)

    @property
    def inputs(self) -> tuple[Column, ...]:
        return (self.matrix,)

    def read(self, start: int, stop: int) -> Array:
        # A few rows at a time: they stay in the cache, and may be far wider than the result.
        step = max(columns.BLOCK_VALUES // (8 * width(self.matrix)), 1)
        wanted, parts = self.rows[start:stop], []
        while len(wanted):
            if self.is_rising:
                some = wanted[: np.searchsorted(wanted, wanted[0] + 8 * step)]
                part = self.matrix.read(int(some[0]), int(some[-1]) + 1).take(some - some[0], 0)
            else:
                some = wanted[:step]
                part = self.matrix.gather(some, np.ones_like(some))  # type: ignore[attr-defined]
            part, wanted = part.reshape(len(some), -1), wanted[len(some) :]
            parts.append(part if self.columns is None else part.take(self.columns, axis=1))
        return np.concatenate(parts) if parts else self.matrix.read(0, 0)


def rearranged(matrix: Column, rows: Ints, across: Ints) -> Column:
    """The matrix with those rows and columns. Where an index is -1, the values are undefined."""
    is_whole = np.array_equal(across, np.arange(width(matrix)))
    if is_whole and np.array_equal(rows, np.arange(matrix.shape[0])):
        return matrix
    if isinstance(matrix, Computed):  # cell by cell, so its inputs can be read in place
        inputs = tuple(rearranged(each, rows, across) for each in matrix.inputs)
        return Computed(matrix.function, inputs, len(across))
    is_rising = bool(np.all(np.diff(rows[rows >= 0]) > 0))
    rows = np.maximum.accumulate(rows.clip(0)) if is_rising else rows.clip(0)
    if not is_rising and not getattr(matrix, "gather", None):
        # Its rows come in chunks, and each would be decoded again for every one of its rows.
        chunked, matrix = matrix, Spool()
        for part in Executor("unpacking").map(lambda edges: chunked.read(*edges), ranges(chunked)):
            matrix.append(part)
    return Rearranged(matrix, rows, None if is_whole else across.clip(0), is_rising)
