"""Columns of codes: small integers that stand for a trial's id, speaker or condition.

A set of a hundred million trials has only thousands of ids on each side. So what is known of an
id is kept once, in a small table, and a trial gets it by a look-up. In a matrix the codes are the
row and the column, and are not stored at all.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Ints
from fastpsr.engine.columns import Column
from fastpsr.errors import InputError
from fastpsr.kernels import codes as kernels
from fastpsr.kernels.jit import read_only

WORTH_COMPILING = 1 << 16  # rows: for fewer, NumPy finishes before a kernel has loaded


class Coded(NamedTuple):
    """A column of positions in a list of distinct texts."""

    codes: Column
    values: Sequence[str]

    def at(self, row: int) -> str:
        return self.values[int(self.codes.read(row, row + 1)[0])]

    def lookup(self, table: Iterable[object]) -> Column:
        """The column with each value replaced by its entry in `table`."""
        entries = table if isinstance(table, np.ndarray) else np.array(list(table))
        if isinstance(self.codes, Lookup | Along):
            return replace(self.codes, table=entries.take(self.codes.table))
        return Lookup(entries, self.codes)

    def recoded(self, values: Iterable[str]) -> "Coded":
        """With another text for each value. Values that get the same text become one."""
        known: dict[str, int] = {}
        codes = [known.setdefault(value, len(known)) for value in values]
        return Coded(self.lookup(np.array(codes, code_type(len(known)))), list(known))


@dataclass(frozen=True)
class Lookup:
    """The entry of a small table for each code."""

    table: Array
    codes: Column

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    @property
    def inputs(self) -> tuple[Column, ...]:
        return (self.codes,)

    def read(self, start: int, stop: int) -> Array:
        codes = self.codes.read(start, stop)
        if self.table.dtype == bool and np.count_nonzero(self.table) == 1:
            return np.asarray(codes == int(self.table.argmax()))  # ten times as fast
        return look_up(self.table, codes)


@dataclass(frozen=True)
class Along:
    """For each cell of a matrix, row after row, the entry of a table for its row or its column."""

    table: Array
    matrix: tuple[int, int]
    axis: int  # 0 if the table has an entry for each row
    inputs = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.matrix[0] * self.matrix[1],)

    def read(self, start: int, stop: int) -> Array:
        across = self.matrix[1]
        top, bottom = start // across, -(-stop // across)
        cells = np.empty((bottom - top, across), self.table.dtype)
        # Unlike `repeat` and `tile`, an assignment releases the GIL.
        cells[:] = self.table[top:bottom, None] if self.axis == 0 else self.table
        return cells.reshape(-1)[start - top * across : stop - top * across]


def code_type(values: int) -> np.dtype[np.unsignedinteger]:
    """The narrowest type that has a code for each of that many values."""
    return np.min_scalar_type(max(values - 1, 0))


def look_up(table: Array, codes: Array) -> Array:
    """table[codes], without the copy of the codes in 64 bits that NumPy makes."""
    if len(codes) < WORTH_COMPILING or table.ndim > 1 or table.dtype.kind not in "biuf":
        if len(codes) and codes.max() >= len(table):
            raise damaged_codes()
        return table.take(codes, axis=0)
    table = as_input(table)
    out, bits = np.empty(len(codes), table.dtype), f"u{table.itemsize}"  # one kernel for each size
    if not kernels.look_up(table.view(bits), as_input(codes), out.view(bits)):
        raise damaged_codes()
    return out


def sort_codes(codes: Array, count: int) -> tuple[Array, Ints]:
    """The rows in stable order of their codes, and how many have each of `count` codes."""
    if len(codes) < WORTH_COMPILING:
        return np.argsort(codes, kind="stable"), np.bincount(codes, minlength=count)
    order, sizes = np.empty(len(codes), np.uint32), np.zeros(count, np.int64)
    kernels.sort_codes(as_input(codes), sizes, np.empty(count, np.uint32), order)
    return order, sizes


def as_input(values: Array) -> Array:
    """As a kernel takes it: contiguous, native and read-only."""
    return read_only(np.require(values, values.dtype.newbyteorder("="), ["C", "A", "E"]))


def damaged_codes() -> InputError:
    return InputError("a store is damaged: it has a code that stands for no value. Write it again.")
