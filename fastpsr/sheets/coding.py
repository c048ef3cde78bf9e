"""Coding a column of texts as it is scanned: each distinct text once, and a code for each row.

Any thread takes a batch's 128-bit fingerprints, which is most of the work. The scanning thread then
looks them up in one hash table, batch after batch, so the codes do not depend on the threads. The
chance that any two of a billion different texts share a fingerprint is about 1e-21.
"""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array
from fastpsr.engine import arrow
from fastpsr.engine.codes import Coded, Lookup, code_type
from fastpsr.engine.columns import Column, pieces
from fastpsr.engine.fields import FEW_VALUES, check_few
from fastpsr.engine.spool import Spool
from fastpsr.kernels import records, text
from fastpsr.kernels.jit import read_only
from fastpsr.sheets.spans import Spans

MOST_IDS = 1_000_000  # of a column that can do without codes; each takes 32 bytes during the scan
_SLOTS_EACH = 4  # so that a search seldom goes past its first slot


def most_worth_coding(rows: int) -> int:
    """The most distinct values to code. More take too much memory, or nearly all are unique."""
    return min(max(rows * 9 // 10, FEW_VALUES), MOST_IDS)


class Fingerprinted(NamedTuple):
    """A batch's column: some texts with their fingerprints, and which of them each row has."""

    cells: Spans
    prints: Array  # (texts, 2)
    which: Array | None  # None where there is a text for each row

    @classmethod
    def of(cls, column: Spans | pa.Array) -> Self:
        cells, which = (column, None) if isinstance(column, Spans) else _distinct(column)
        prints = np.empty((cells.rows, 2), np.uint64)
        text.fingerprint(cells.data, cells.edges, cells.step, prints)
        return cls(cells, prints, which)

    def for_rows(self, values: Array) -> Array:
        """From a value for each text to one for each row."""
        return values if self.which is None else values.take(self.which, axis=0)


def _distinct(array: pa.Array) -> tuple[Spans, Array | None]:
    """Of a dictionary, only the entries that some row has. Other texts stay as they are."""
    if pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
        array = pc.dictionary_encode(array)
    if not pa.types.is_dictionary(array.type):
        return Spans.of(array), None
    texts, indices = arrow.as_text(array.dictionary), array.indices
    if indices.null_count:  # which become one more entry, the empty text
        last = arrow.from_numpy(np.array([len(texts)]))[0]
        indices = indices.cast(pa.int64()).fill_null(last)
        texts = pa.concat_arrays([texts, arrow.from_texts([""])])
    which = arrow.to_numpy(indices).astype(np.intp, copy=False)
    used = np.zeros(len(texts), bool)
    used[which] = True
    if used.all():
        return Spans.of(texts), which
    return Spans.of(texts.filter(arrow.from_numpy(used))), (np.cumsum(used) - 1).take(which)


class Numbering:
    """Numbers fingerprints from 0, in the order in which they are first seen."""

    def __init__(self, room: int = 256) -> None:
        self.count = 0
        self._make_room(room)

    @property
    def prints(self) -> Array:
        return self._prints[: self.count]

    def add(self, prints: Array) -> tuple[Array, Array]:
        """The number of each, and the positions of those that are new."""
        numbers, new = np.empty((2, len(prints)), np.uint32)
        before, done = self.count, 0
        while True:
            unfilled = new[self.count - before :]
            done, self.count = records.number(
                read_only(prints), done, self._slots, self._prints, self.count, numbers, unfilled
            )
            if done == len(prints):
                return numbers, new[: self.count - before]
            # The table is full. Adding what it held to a larger one gives the same numbers.
            known = self.prints
            self.count = 0
            self._make_room(2 * len(known))
            self.add(known)

    def _make_room(self, room: int) -> None:
        room = 1 << (room - 1).bit_length()  # up to a power of two
        self._prints = np.empty((room, 2), np.uint64)
        self._slots = np.zeros(_SLOTS_EACH * room, np.uint32)


class Texts(NamedTuple):
    """A whole column. Where it has too many values for `codes`, each row counts as a value."""

    codes: Column | None
    prints: Column  # of each value
    values: tuple[Spool, Spool]  # their bytes end to end, and the length of each

    @property
    def row_prints(self) -> Column:
        if self.codes is None:
            return self.prints
        return Lookup(self.prints.read(0, self.prints.shape[0]), self.codes)

    def coded(self, name: str, most: int) -> Coded:
        assert self.codes
        check_few(name, self.prints.shape[0], most)
        data, sizes = (each.read(0, each.shape[0]) for each in self.values)
        edges = np.r_[0, np.cumsum(sizes)].astype(np.int64)
        buffers = pa.py_buffer(edges), pa.py_buffer(data)
        texts = pa.LargeStringArray.from_buffers(len(sizes), *buffers).cast(pa.string())
        return Coded(self.codes, arrow.to_texts(texts))


class TextCoder:
    """Builds Texts from a column's batches, in order."""

    def __init__(self) -> None:
        self.rows = 0
        self._numbering: Numbering | None = Numbering()
        self._codes, self._prints, self._values = Spool(), Spool(), (Spool(), Spool())

    @property
    def count(self) -> int:
        """How many distinct values it holds."""
        return self._numbering.count if self._numbering else 0

    def add(self, part: Fingerprinted) -> None:
        self.rows += len(part.prints if part.which is None else part.which)
        if not self._numbering:
            self._prints.append(part.for_rows(part.prints))
            return
        numbers, new = self._numbering.add(part.prints)
        self._codes.append(part.for_rows(numbers.astype(code_type(self.count))))
        if len(new):
            data, edges = arrow.to_bytes(part.cells.texts(new))
            self._values[0].append(data[: edges[-1]])
            self._values[1].append(np.diff(edges))
            self._prints.append(part.prints.take(new, axis=0))

    def forget_values(self) -> None:
        """From now on, keep only each row's fingerprint, which takes no memory."""
        assert self._numbering
        known = self._numbering.prints
        self._numbering = None
        self._prints = Spool()
        for _, codes in pieces(self._codes):
            for part in np.array_split(codes, 8):  # a fingerprint is many times a code's size
                self._prints.append(known.take(part, axis=0))
        self._codes, self._values = Spool(), (Spool(), Spool())

    def finish(self) -> Texts:
        return Texts(self._codes if self._numbering else None, self._prints, self._values)
