"""What every kind of score matrix is read as: a sheet of (models, segments)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa

from fastpsr._types import Array, Floats, Ints, Mask
from fastpsr.engine.columns import Column, Constant, as_floats, ranges
from fastpsr.engine.executor import Executor
from fastpsr.engine.files import File
from fastpsr.engine.matrices import Cells
from fastpsr.engine.pairs import Pairs
from fastpsr.engine.tables import Table
from fastpsr.io import arrow
from fastpsr.io.sheets import Batch, Roles, Sheet
from fastpsr.trials.matrices import IDS, numbered
from fastpsr.trials.speakers import SIDES

T = TypeVar("T")


@dataclass(frozen=True)
class Matrices:
    """What one file holds. Each is of the same shape."""

    shape: tuple[int, int]
    ids: list[list[str]] | None  # of the rows and of the columns, if the file has any
    scores: Column | None = None
    labels: Column | None = None  # or, with `words`, their positions in that
    words: list[str] | None = None
    trials: Column | None = None  # which cells are trials; None if all are


class MatrixSheet(Sheet):
    """Among other matrices it is read in place. To join a list, it is scanned as one."""

    def __init__(self, file: File | None, name: str, form: str, matrices: Matrices) -> None:
        self.file = file
        self.matrices = matrices
        self.pairs = Pairs(matrices.shape)  # the cells that a scan goes through
        self.has_every_cell = False  # a scan gives all the cells, and not only the trials
        scores = ("score",) if matrices.scores else ()
        label = ("label",) if matrices.labels else ()
        self.is_ndx = not scores and not label
        self.roles = Roles(scores, label, IDS)
        super().__init__(name, form, [*IDS, *scores, *label])

    @property
    def ids(self) -> list[list[str]]:
        """A matrix without ids has its rows and columns numbered from 0."""
        return self.matrices.ids or list(map(numbered, self.matrices.shape))

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        ids = [arrow.from_texts(side) for side in self.ids]
        edges = ranges(Constant(False, (self.pairs.size,)))
        return self.executor.map(lambda cells: work(self._batch(ids, *cells)), edges)

    def scan_every_cell(self) -> None:
        """A table that is read in place has a row for each cell, and scans must keep in step."""
        self.has_every_cell = True

    def check_needs_no_ids(self) -> None:
        """Refuse to be written as a bare array, if its rows would not be those of the input."""

    def with_every_cell(self, table: Table) -> Table:
        """A table that follows such a scan, with a row for each cell of the matrix."""
        return table

    def label_by_speakers(self) -> None:
        """Without labels of its own, a trial is a target if its two speakers are the same."""
        assert self.roles
        self.roles = self.roles._replace(label=self.roles.label or SIDES)

    def at_cell(self, row: int, column: int) -> str:
        return f"cell ({row}, {column}) of {self.name}"

    def _batch(self, ids: list[pa.Array], start: int, stop: int) -> Batch:
        held = self.matrices
        chosen: Array = np.arange(stop - start)
        if held.trials and not self.has_every_cell:
            chosen = np.flatnonzero(Cells(held.trials).read(start, stop))

        def column(name: str) -> pa.Array:
            if name in IDS:
                axis = IDS.index(name)
                numbers = self.pairs.along(np.arange(held.shape[axis], dtype=np.int32), axis)
                places = numbers.read(start, stop).take(chosen)
                return pa.DictionaryArray.from_arrays(arrow.from_numpy(places), ids[axis])
            matrix = held.scores if name == "score" else held.labels
            assert matrix
            values = Cells(matrix).read(start, stop).take(chosen)
            if name == "label" and held.words:
                return arrow.from_texts(held.words).take(arrow.from_numpy(values))
            return arrow.from_numpy(as_floats(values) if name == "score" else values)

        def locate(row: int) -> str:
            return self.at_cell(*self.pairs.cell(start + int(chosen[row])))

        return Batch(len(chosen), column, locate)


class Side:
    """The ids along one side of a matrix."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._places = {text: i for i, text in enumerate(ids)}

    def positions(self, wanted: Iterable[str]) -> Ints:
        """Where each wanted id is, or -1."""
        return np.array([self._places.get(text, -1) for text in wanted], np.int64)


def rows_of_llrs(table: Table, sheet: MatrixSheet, fill: float) -> Iterator[tuple[Floats, Mask]]:
    """The sheet's table as a matrix, some rows at a time, beside which cells are trials."""
    table, across = sheet.with_every_cell(table), sheet.matrices.shape[1]

    def read(edges: tuple[int, int]) -> tuple[Floats, Mask]:
        start, stop = (edge * across for edge in edges)
        llrs, keep = np.asarray(table.scores.read(start, stop), float), table.kept(start, stop)
        keep = np.ones(len(llrs), bool) if keep is None else keep
        return np.where(keep, llrs, fill).reshape(-1, across), keep.reshape(-1, across)

    shape = Constant(False, (table.scores.shape[0] // across, across))
    return Executor("writing").map(read, ranges(shape))
