"""Files of named arrays as sheets. The arrays are read in place."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache, partial
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine import arrow
from fastpsr.engine.arrays import check_array
from fastpsr.engine.columns import Column, InMemory, ranges
from fastpsr.engine.fields import Field
from fastpsr.engine.files import File
from fastpsr.errors import InputError, listed
from fastpsr.sheets.sheet import Batch, Sheet

T = TypeVar("T")
MATRIX = "For a matrix of models and segments, add --matrix, and for vectors use --embeddings"
Loader = Callable[[Sequence[str]], Iterable[Array]]


class Entry(NamedTuple):
    """An array that is opened only if it is used. `open(True)` opens it as scores."""

    shape: tuple[int, ...]
    kind: str
    open: Callable[[bool], Column]
    linked: tuple[str, ...] = ()  # the files that hold its values, where those can be others

    @classmethod
    def of(cls, values: Array) -> Self:
        return cls(values.shape, values.dtype.kind, lambda _: InMemory(values))


class ArraySheet(Sheet):
    """Arrays may differ in length, so it is a table only once it has been narrowed.

    `matrices` has the arrays as their author saw them, where `entries` has turned some on their
    side. `load` reads some of those whole, into memory that the caller may then change.
    """

    def __init__(
        self,
        name: str,
        form: str,
        entries: Mapping[str, Entry],
        *,
        file: File | None = None,
        matrices: Mapping[str, Entry] | None = None,
        load: Loader | None = None,
    ) -> None:
        super().__init__(name, form, list(entries))
        self.file = file
        self.entries = dict(entries)
        self.matrices = dict(matrices or entries)
        self.load = load or partial(_copies, self.matrices)
        self.linked = tuple({path for entry in entries.values() for path in entry.linked})
        self._opened: dict[tuple[str, bool], Column] = {}

    @classmethod
    def in_memory(cls, name: str, form: str, arrays: Mapping[str, Array]) -> Self:
        """A sheet of arrays that nothing else holds, so that loading them needs no copy."""
        entries = {title: Entry.of(values) for title, values in arrays.items()}
        return cls(name, form, entries, load=lambda titles: map(arrays.__getitem__, titles))

    def only(self, name: str) -> Self:
        """A sheet of one array, as `FILE:NAME` asks for."""
        if (name := name.lstrip("/")) not in self.entries:
            raise InputError(f"{self.name} has no array {name!r}. It has {listed(self.entries)}.")
        sheet = copy(self)
        sheet.names, sheet.coded = [name], {}
        sheet.name, sheet.chosen = f"{self.name}:{name}", ""
        sheet.entries = {name: self.entries[name]}
        return sheet

    def narrow(self, main: Sequence[str]) -> None:
        """Keep those arrays, and each other that has one value for each of their rows."""
        shapes = {name: entry.shape for name, entry in self.entries.items()}
        lengths = {n: shape[0] for n, shape in shapes.items() if shape and shape[1:] in ((), (1,))}
        rows = shapes[main[0]][0] if main else max(lengths.values(), default=0)
        fitting = [name for name in shapes if name in main or lengths.get(name) == rows]
        self.names = list(dict.fromkeys([*main[:1], *fitting]))

    def check_rows(self, scores: Sequence[str], others: Sequence[str]) -> None:
        """Each of those arrays must have a row for each trial, and the others just one value."""
        main = (*scores, *others)[0]
        for name in (*scores, *others):
            shape, kind, *_ = self.entries[name]
            check_array(f"{self.name}: {name}", shape, kind if name in scores else None)
            if (shape[1:] > (1,) and name not in scores) or shape[0] != self.entries[main].shape[0]:
                raise InputError(
                    f"{self.name}: {main} has shape {self.entries[main].shape} and {name} {shape}. "
                    f"There must be one row of each for every trial. {MATRIX}."
                )

    def systems_in(self, name: str) -> int:
        return math.prod(self.entries[name].shape[1:])

    def in_place(self, name: str, *, scores: bool = False) -> Column:
        if (name, scores) not in self._opened:
            self._opened[name, scores] = self.entries[name].open(scores)
        return self._opened[name, scores]

    def field(self, name: str) -> Field:
        field = cache(lambda: Field.of(name, self.in_place(name)))
        return Field(
            lambda most: field().coded_up_to(most),
            lambda: field().numbers,
            (self.columns, name),
            lambda: self.entries[name].kind == "f",
            self.entries[name].kind in "fiub",
        )

    def sample(self, name: str) -> list[str]:
        return []  # arrays are known by their names alone

    def locate(self, row: int) -> str:
        return self.at_index(0, row)

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        edges = ranges(self.in_place(self.names[0]))
        return self.executor.map(lambda rows: work(self._batch(*rows)), edges)

    def _batch(self, start: int, stop: int) -> Batch:
        def column(name: str) -> pa.Array:
            return arrow.from_numpy(self.in_place(name).read(start, stop).ravel())

        return Batch(stop - start, column, partial(self.at_index, start))


def _copies(entries: Mapping[str, Entry], names: Sequence[str]) -> Iterator[Array]:
    for name in names:
        yield np.array(entries[name].open(False).read(0, entries[name].shape[0]))
