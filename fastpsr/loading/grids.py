"""Joining by direct indexing, where there is room for a cell for every combination of ids.

A trial's codes, read as the digits of one integer, give its cell. One file's values are put in
their cells and the other's trials take them out, so nothing is hashed, sorted or dealt. A file has
no repeats if it marks as many cells as it has rows.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np

from fastpsr._types import Array, Ints, Mask
from fastpsr.engine.columns import Column, Computed, ranges
from fastpsr.engine.executor import Executor
from fastpsr.engine.spool import Spool
from fastpsr.sheets.coding import Numbering, Texts
from fastpsr.support.memory import release_freed

T = TypeVar("T")
MOST_BYTES = 128 << 20
_ROWS_AT_ONCE = 1 << 17  # so that the cells' numbers stay in the processor's cache
_AT_ONCE = 8
_MANY_CELLS = 1 << 22


class IdGrid(NamedTuple):
    """For each of some files, every trial's cell."""

    cells: list[Column]
    size: int

    @classmethod
    def of(cls, files: Sequence[Sequence[Texts]], value_bytes: int) -> Self | None:
        """None unless all ids are coded, and a value and each file's mark fit in every cell."""
        most = MOST_BYTES // (value_bytes + len(files))
        for ids in files:
            sizes = [each.prints.shape[0] if each.codes else math.inf for each in ids]
            if math.prod(sizes) > most:
                return None
        # Each file has codes of its own, so the ids of a side are numbered afresh across the files.
        # A code's offset is that number times the side's place value, and offsets sum to a cell.
        size = 1
        offsets: list[list[Ints]] = [[] for _ in files]
        for side in reversed(list(zip(*files, strict=True))):  # from the lowest digit
            numbering = Numbering(max(each.prints.shape[0] for each in side))
            for own, each in zip(offsets, side, strict=True):
                numbers, _ = numbering.add(each.prints.read(0, each.prints.shape[0]))
                own.insert(0, numbers.astype(np.int64) * size)
            size *= numbering.count
            if size > most:
                return None
        cells: list[Column] = [
            Computed(partial(_cells, own), tuple(each.codes for each in ids if each.codes))
            for own, ids in zip(offsets, files, strict=True)
        ]
        return cls(cells, size)

    def fill(self, file: int, values: Column | None = None) -> tuple[Mask, Array | None] | None:
        """Which cells a file has, and its values in them. None if it has any twice."""
        cells, marks = self.cells[file], np.zeros(self.size, bool)
        placed = None
        if values:
            if self.size > _MANY_CELLS:  # this table is the peak of a join's memory
                release_freed()
            placed = np.zeros((self.size, *values.shape[1:]), values.read(0, 1).dtype)

        def put(start: int, stop: int) -> None:
            places = cells.read(start, stop)
            marks[places] = True
            if values and placed is not None:
                placed[places] = values.read(start, stop)

        list(_in_parts(put, cells))
        return (marks, placed) if np.count_nonzero(marks) == cells.shape[0] else None

    def take(self, file: int, placed: Array) -> Column:
        """For each of a file's trials, what its cell holds."""
        cells, spool = self.cells[file], Spool()
        for part in _in_parts(lambda *rows: placed.take(cells.read(*rows), axis=0), cells):
            spool.append(part)
        return spool


def _cells(offsets: list[Ints], *codes: Array) -> Ints:
    cells = offsets[0].take(codes[0])
    for table, more in zip(offsets[1:], codes[1:], strict=True):
        cells += table.take(more)
    return cells


def _in_parts(work: Callable[[int, int], T], column: Column) -> Iterator[T]:
    parts = [
        (at, min(at + _ROWS_AT_ONCE, stop))
        for start, stop in ranges(column)
        for at in range(start, stop, _ROWS_AT_ONCE)
    ]
    return Executor("joining").map(lambda rows: work(*rows), parts, at_once=_AT_ONCE)
