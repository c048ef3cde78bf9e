"""Joining by direct indexing, where most combinations of ids occur or there are few of them.

A trial's codes, read as the digits of one integer, give its cell. One file's values are put in
their cells and the other's trials take them out, so nothing is hashed. A file has no repeats if it
marks as many cells as it has rows.

A grid that is too large for memory is cut into *bands* of cells. Each file's trials are dealt into
their bands in scratch files, each band is joined as a small grid, and the answers are put back.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np

from fastpsr._types import Array, Ints, Mask
from fastpsr.engine.codes import look_up, sort_codes
from fastpsr.engine.columns import Column, Computed, InMemory, ranges
from fastpsr.engine.executor import Executor
from fastpsr.engine.spool import Spool, piece_starts
from fastpsr.sheets.coding import Numbering, Texts
from fastpsr.support.memory import release_freed
from fastpsr.support.threads import thread_limit

T = TypeVar("T")
MOST_BYTES = 128 << 20
_ROWS_AT_ONCE = 1 << 17  # so that the cells' numbers stay in the processor's cache
_AT_ONCE = 8
_MANY_CELLS = 1 << 22
_BAND_CELLS = 1 << 18  # which stay in the processor's cache
_MOST_BANDS = 1024  # each is read in a piece for each block
_SPARSEST = 8  # cells for each trial, at most, in a grid that needs bands


class Found(NamedTuple):
    """What the second file has for each trial of the first."""

    values: Column | None  # with 0 where there is none
    present: Column | None  # None if it has them all
    shared: int  # the number of trials that both have


class IdGrid(NamedTuple):
    """For each of some files, every trial's cell."""

    cells: list[Column]
    size: int
    room: int  # the most cells to hold in memory

    @classmethod
    def of(cls, files: Sequence[Sequence[Texts]], value_bytes: int) -> Self | None:
        """None unless all ids are coded, and the grid is either small or well filled."""
        room = MOST_BYTES // (value_bytes + len(files))
        rows = max(ids[0].codes.shape[0] if ids[0].codes else 0 for ids in files)
        most = max(room, min(_SPARSEST * rows, room // _AT_ONCE * _MOST_BANDS))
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
        return cls(cells, size, room)

    def is_distinct(self) -> bool:
        """Whether the first file has no trial twice."""
        if self.size <= self.room:
            return bool(self.fill(0))
        return all(_Bands(self, None).each(lambda band, _: band.is_distinct()))

    def match(self, values: Column | None) -> Found | None:
        """Bring a column of the second file into the first's order. None if either has repeats."""
        if self.size > self.room:
            return _Bands(self, values).match()
        if not (theirs := self.fill(1, values)):
            return None
        present, placed = theirs
        moved = None if placed is None else self.take(0, placed)
        del theirs, placed  # before more is allocated
        if not (ours := self.fill(0)):
            return None
        wanted, _ = ours
        shared = int(np.count_nonzero(np.logical_and(wanted, present, out=wanted)))
        has_all = shared == self.cells[0].shape[0]
        return Found(moved, None if has_all else self.take(0, present), shared)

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


class _Dealt(NamedTuple):
    """One file in scratch, block after block, with each block in order of band."""

    sizes: Ints  # (blocks, bands)
    starts: Ints
    spools: list[Spool]  # each trial's cell within its band, and any values


class _Bands:
    """A grid's files, and any values of the last, dealt into bands."""

    def __init__(self, grid: IdGrid, values: Column | None) -> None:
        cells = max(min(_BAND_CELLS, grid.room // _AT_ONCE), grid.size // _MOST_BANDS, 1)
        self._shift = cells.bit_length() - 1
        self._grid, self._count = grid, (grid.size >> self._shift) + 1
        self._executor = Executor("joining")
        release_freed()
        *others, last = grid.cells
        self._files = [*(self._deal(cells, None) for cells in others), self._deal(last, values)]

    def each(self, work: Callable[[IdGrid, Column | None], T]) -> Iterator[T | None]:
        """`work` on each band's grid and values. None for one that must have repeats."""
        size = 1 << self._shift

        def run(band: int) -> T | None:
            if any(sizes[:, band].sum() > size for sizes, _, _ in self._files):
                return None
            read = [
                [InMemory(spool.gather(starts[:, band], sizes[:, band])) for spool in spools]
                for sizes, starts, spools in self._files
            ]
            grid, values = IdGrid([own[0] for own in read], size, size), read[-1][1:]
            with thread_limit(1):
                return work(grid, values[0] if values else None)

        return self._executor.map(run, range(self._count), at_once=_AT_ONCE // 2)

    def match(self) -> Found | None:
        sizes = self._files[0].sizes
        values, present, shared = Spool(), Spool(), 0
        for found, rows in zip(self.each(IdGrid.match), sizes.sum(axis=0).tolist(), strict=True):
            if not found:
                return None
            shared += found.shared
            if rows and found.values:
                values.append(found.values.read(0, rows))
            present.append(found.present.read(0, rows) if found.present else np.ones(rows, bool))
        self._files.clear()  # to free their scratch space
        return Found(
            self._restored(values, sizes) if values.shape[0] else None,
            self._restored(present, sizes) if shared < sizes.sum() else None,
            shared,
        )

    def _order(self, cells: Ints) -> tuple[Array, Ints]:
        return sort_codes((cells >> self._shift).astype(np.uint16), self._count)

    def _deal(self, cells: Column, values: Column | None) -> _Dealt:
        def deal(rows: tuple[int, int]) -> tuple[Ints, list[Array]]:
            order, sizes = self._order(own := cells.read(*rows))
            own = own.astype(np.uint32) & (1 << self._shift) - 1  # the cell within its band
            parts = [own, values.read(*rows)] if values else [own]
            return sizes, [look_up(part, order) for part in parts]

        spools, counts = [Spool() for _ in range(2 if values else 1)], []
        for sizes, parts in self._executor.map(deal, ranges(cells), at_once=_AT_ONCE // 2):
            counts.append(sizes)
            for spool, part in zip(spools, parts, strict=True):
                spool.append(part)
        return _Dealt(np.array(counts), piece_starts(np.array(counts)), spools)

    def _restored(self, answers: Spool, sizes: Ints) -> Column:
        """From band after band, back to the first file's order."""
        cells, starts = self._grid.cells[0], piece_starts(sizes.T).T

        def restore(item: tuple[int, tuple[int, int]]) -> Array:
            block, rows = item
            dealt = answers.gather(starts[block], sizes[block])
            restored = np.empty_like(dealt)
            restored[self._order(cells.read(*rows))[0]] = dealt
            return restored

        spool, blocks = Spool(), list(enumerate(ranges(cells)))
        for part in self._executor.map(restore, blocks, at_once=_AT_ONCE // 2):
            spool.append(part)
        return spool


def _cells(offsets: list[Ints], *codes: Array) -> Ints:
    cells = look_up(offsets[0], codes[0])
    for table, more in zip(offsets[1:], codes[1:], strict=True):
        cells += look_up(table, more)
    return cells


def _in_parts(work: Callable[[int, int], T], column: Column) -> Iterator[T]:
    parts = [
        (at, min(at + _ROWS_AT_ONCE, stop))
        for start, stop in ranges(column)
        for at in range(start, stop, _ROWS_AT_ONCE)
    ]
    return Executor("joining").map(lambda rows: work(*rows), parts, at_once=_AT_ONCE)
