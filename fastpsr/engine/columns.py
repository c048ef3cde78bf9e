"""Columns: anything that can give a range of its rows as an array."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol

import numpy as np

from fastpsr._types import Array

BLOCK_VALUES = 1 << 20  # long enough to hide Python's overhead, short enough for the cache


class Column(Protocol):
    """Rows of one value, or of one value for each system."""

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows,) or (rows, systems)."""

    def read(self, start: int, stop: int) -> Array:
        """Those rows. The result may be a view of the user's data: never write to it."""


def width(column: Column) -> int:
    """The number of values in a row."""
    return column.shape[1] if len(column.shape) > 1 else 1


def ranges(column: Column) -> list[tuple[int, int]]:
    """The blocks' edges. They depend on the shape alone, so that sums repeat bit for bit."""
    # A second system doubles the calls that hold the GIL, so its blocks keep their length. With
    # more systems, such long blocks would leave the cache.
    systems = width(column)
    rows, step = column.shape[0], max(BLOCK_VALUES // (systems if systems > 2 else 1), 1)
    return [(start, min(start + step, rows)) for start in range(0, rows, step)]


def pieces(column: Column) -> Iterator[tuple[int, Array]]:
    """Each block's first row number and values, in order, on the caller's thread."""
    for start, stop in ranges(column):
        yield start, column.read(start, stop)


@dataclass(frozen=True)
class InMemory:
    """A NumPy array or memmap."""

    array: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def read(self, start: int, stop: int) -> Array:
        rows = self.array[start:stop]
        if np.ma.isMaskedArray(rows):
            return np.ma.filled(rows.astype(np.float64), np.nan)
        if isinstance(rows, np.memmap) and rows.mode != "c":  # copy-on-write would lose edits
            return _copy_and_release(rows)
        return np.asarray(rows)


def _copy_and_release(rows: Array) -> Array:
    """Copy mapped rows and hand back their pages, which would count as resident memory."""
    copy, mapping = np.array(rows, order="C"), getattr(rows, "_mmap", None)
    if mapping is not None and rows.size and hasattr(mmap, "MADV_DONTNEED"):
        origin = np.frombuffer(mapping, np.uint8).ctypes.data
        first, last = np.lib.array_utils.byte_bounds(rows)
        start = (first - origin) // mmap.PAGESIZE * mmap.PAGESIZE
        mapping.madvise(mmap.MADV_DONTNEED, start, last - origin - start)
    return copy


@dataclass(frozen=True)
class Computed:
    """A function of other columns' rows: LLRs from scores, a mask, several systems in one."""

    function: Callable[..., Array]
    inputs: tuple[Column, ...]
    systems: int = 1

    @property
    def shape(self) -> tuple[int, ...]:
        rows = self.inputs[0].shape[0]
        return (rows, self.systems) if self.systems > 1 else (rows,)

    def read(self, start: int, stop: int) -> Array:
        return self.function(*(column.read(start, stop) for column in self.inputs))


def read_some(column: Column, start: int, stop: int, chosen: Array) -> Array:
    """column.read(start, stop)[chosen], with nothing computed for the other rows."""
    if isinstance(column, Computed):
        return column.function(*(read_some(each, start, stop, chosen) for each in column.inputs))
    if own_way := getattr(column, "read_some", None):
        return np.asarray(own_way(start, stop, chosen))
    return column.read(start, stop)[chosen]


@dataclass(frozen=True)
class Constant:
    """One value in every row."""

    value: bool
    shape: tuple[int, ...]

    def read(self, start: int, stop: int) -> Array:
        return np.full(stop - start, self.value)


@dataclass(frozen=True)
class RowNumbers:
    """Each row's number, counted on from `first`."""

    first: int
    shape: tuple[int, ...]

    def read(self, start: int, stop: int) -> Array:
        return np.arange(self.first + start, self.first + stop)


def is_portable(column: Column) -> bool:
    """Whether another process could read it, from a description that holds none of its rows."""
    if hasattr(column, "inputs"):
        return all(map(is_portable, column.inputs))
    return isinstance(column, Constant | RowNumbers) or hasattr(column, "file")


def both(*masks: Column | None) -> Column | None:
    """The logical AND of the masks that are not None, or None if there are none."""
    return _combined(np.logical_and, masks)


def either(*masks: Column | None) -> Column | None:
    """The logical OR of the masks that are not None, or None if there are none."""
    return _combined(np.logical_or, masks)


def _combined(how: np.ufunc, masks: Sequence[Column | None]) -> Column | None:
    result = None
    for mask in filter(None, masks):
        result = Computed(how, (result, mask)) if result else mask
    return result


def side_by_side(columns: list[Column]) -> Column:
    """Several systems' columns as one."""
    if len(columns) == 1:
        return columns[0]
    return Computed(_stack, tuple(columns), sum(map(width, columns)))


def _stack(*parts: Array) -> Array:
    return np.column_stack(parts)


def systems_apart(column: Column) -> list[Column]:
    """A column for each system, if they were put side by side. Otherwise the column itself."""
    if isinstance(column, Computed) and column.function is _stack:
        parts = [each for part in column.inputs for each in systems_apart(part)]
        if len(parts) == width(column):
            return parts
    return [column]


def systems_of(column: Column, chosen: Sequence[int]) -> Column:
    """The chosen systems of a column, in that order. Others stored apart are never read."""
    if list(chosen) == list(range(width(column))):
        return column
    if not (isinstance(column, Computed) and column.function is _stack):
        return _Picked((column,), tuple(chosen))
    places = [(part, i) for part in column.inputs for i in range(width(part))]
    picked = []
    # Neighbours that come from one part are picked together, so that it is read once for them.
    for _, run in groupby((places[i] for i in chosen), lambda place: id(place[0])):
        parts, within = zip(*run, strict=True)
        picked.append(systems_of(parts[0], within))
    return side_by_side(picked)


@dataclass(frozen=True)
class _Picked:
    """Some systems of one (trials, systems) array."""

    inputs: tuple[Column]
    chosen: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        rows, systems = self.inputs[0].shape[0], len(self.chosen)
        return (rows, systems) if systems > 1 else (rows,)

    def read(self, start: int, stop: int) -> Array:
        # A block of this column spans many of the wider one, which are read one at a time.
        (whole,) = self.inputs
        step = max(BLOCK_VALUES // width(whole), 1)
        which = list(self.chosen) if len(self.chosen) > 1 else self.chosen[0]
        first = whole.read(start, min(start + step, stop))[:, which]
        picked = np.empty((stop - start, *self.shape[1:]), first.dtype)
        picked[:step] = first
        for at in range(start + step, stop, step):
            picked[at - start :][:step] = whole.read(at, min(at + step, stop))[:, which]
        return picked


def as_floats(values: Array) -> Array:
    """What the kernels take: contiguous native floats, in float32 only where that is exact."""
    narrow = values.dtype.kind == "f" and values.dtype.itemsize <= 4
    values = np.asarray(values, np.float32 if narrow else np.float64, "C")
    return values if values.flags.aligned else values.copy()
