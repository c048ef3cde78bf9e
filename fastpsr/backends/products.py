"""Columns of scores that are made from vectors as they are read, and never stored."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.engine.codes import Along, as_input
from fastpsr.engine.columns import Column, Computed, Constant, ranges
from fastpsr.engine.executor import Executor
from fastpsr.engine.pairs import Pairs
from fastpsr.errors import InputError
from fastpsr.kernels import products as kernels
from fastpsr.kernels.products import MOST_TILE_ROWS, PANEL_BYTES


class Weights(NamedTuple):
    """Weights of the dimensions that depend on both sides: table[which[rows[i], columns[j]]]."""

    table: Array
    which: Ints
    rows: Ints  # the kind of each enrolment
    columns: Ints  # and of each test


class Factors(NamedTuple):
    """A row for each id of each side, of one type. A trial's score is the dot product of two."""

    enrol: Array
    test: Array
    weights: Weights | None = None

    @classmethod
    def weighted(cls, enrol: Array, test: Array, weights: Weights) -> Self:
        """Where one side is all of one kind, the other's rows are weighted once, in place."""
        table, which, rows, columns = weights
        if which.shape[1] == 1:
            enrol *= table[which[rows, 0]]
        elif which.shape[0] == 1:
            test *= table[which[0, columns]]
        else:
            return cls(enrol, test, weights)
        return cls(enrol, test)


def products(
    factors: Factors, moments: tuple[Floats, Floats] | None, rows: Column, columns: Column
) -> Column:
    """The score of each trial, from two columns of the numbers of its vectors.

    `moments` has each side's `cohort_moments`, for S-norm.
    """
    enrol, test, weights = factors
    norms = [np.empty((0, 0), enrol.dtype)] * 2
    if moments:  # as the kernels take them: each vector's mean and gain
        norms = [np.array([mean, 0.5 / deviation], enrol.dtype) for mean, deviation in moments]
    if not weights and (pairs := Pairs.behind(rows, columns)):
        assert isinstance(rows, Along) and isinstance(columns, Along)
        across = _Side.of(test, norms[1], columns.table)
        is_one_set = enrol is test and np.array_equal(rows.table, columns.table)
        down = across if is_one_set else _Side.of(enrol, norms[0], rows.table)
        return AllPairs(pairs, down, across)
    arrays = as_input(enrol), as_input(test), as_input(norms[0]), as_input(norms[1])
    return Computed(partial(_of_some_pairs, *arrays, weights), (rows, columns))


def cohort_moments(factors: Factors, top: int | None, speakers: tuple[Ints, Ints] | None) -> Floats:
    """The mean and the deviation of each enrolment's `top` scores with the tests, or of all.

    Where the `speakers` of both are given, a vector's own speaker is left out of its cohort.
    """
    count, size = len(factors.enrol), len(factors.test)
    pairs = Pairs((count, size))
    sides = pairs.along(np.arange(count), 0), pairs.along(np.arange(size), 1)
    scores = products(factors, None, *sides)

    def moments(edges: tuple[int, int]) -> Floats:
        some = scores.read(edges[0] * size, edges[1] * size).reshape(-1, size)
        others: Any = True
        if speakers:
            others = speakers[0][slice(*edges), None] != speakers[1]
            if (fewest := int(others.sum(axis=1).min())) < (top or 2):
                raise InputError(
                    f"without one speaker's own vectors the cohort has only {fewest:,}, and "
                    f"{top or 2:,} are needed for S-norm. "
                    "Give a larger cohort, or a lower --cohort-top."
                )
            some[~others] = -np.inf if top else 0
        return moments_of(some, top, others)

    parts = Executor("scoring the cohort").map(moments, ranges(Constant(False, pairs.matrix)))
    return np.concatenate(list(parts), axis=1)


def moments_of(scores: Array, top: int | None, where: Any = True) -> Floats:
    """The mean and the standard deviation of each row's `top` scores, or of those in `where`.

    With `top`, it reorders each row in place.
    """
    if top:
        scores.partition(-top, axis=1)
        scores, where = scores[:, -top:], True
    mean = scores.mean(axis=1, dtype=np.float64, where=where)
    return np.array([mean, scores.std(axis=1, dtype=np.float64, where=where)])


class _Side(NamedTuple):
    """The vectors along one side of a matrix of pairs. A set against itself shares one _Side."""

    panels: Array  # (panels, dimensions, vectors in each)
    norms: Array

    @classmethod
    def of(cls, vectors: Array, norms: Array, chosen: Ints) -> Self:
        return cls(_panels(vectors, chosen), norms[:, chosen] if len(norms) else norms)

    def vectors(self, numbers: Ints) -> Array:
        panel, lane = np.divmod(numbers, self.panels.shape[2])
        return np.ascontiguousarray(self.panels[panel, :, lane])


@dataclass(frozen=True)
class AllPairs:
    """The column of all pairs' scores. It holds only vectors, so it is cheap to send to Dask."""

    pairs: Pairs
    down: _Side
    across: _Side
    inputs = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.pairs.size,)

    def read(self, start: int, stop: int) -> Array:
        touched, spans = self.pairs.spans(start, stop)
        return self._cells(np.arange(touched.start, touched.stop), spans, stop - start)

    def read_some(self, start: int, stop: int, chosen: Ints) -> Array:
        """The very same numbers as read(start, stop)[chosen], with less work if those are few."""
        # Each is found by a look at every panel, and then takes a whole tile.
        panels, _, lanes = self.across.panels.shape
        if len(chosen) * (panels + MOST_TILE_ROWS * lanes) > stop - start:
            return np.asarray(self.read(start, stop)[chosen])
        touched, spans = self.pairs.spans(start, stop)
        rows = np.searchsorted(spans[:, 0] + spans[:, 2], chosen, "right") - 1
        columns = chosen - spans[rows, 2]
        spans = np.column_stack([columns, columns + 1, np.arange(len(chosen)) - columns])
        return self._cells(touched.start + rows, spans, len(chosen))

    def transposed(self) -> "AllPairs":
        """The same numbers, column after column. It must be a whole matrix."""
        return AllPairs(Pairs(self.pairs.matrix[::-1]), self.across, self.down)

    def _cells(self, numbers: Ints, spans: Ints, size: int) -> Array:
        """Those rows of the matrix, each in its own span of the columns."""
        panels, norms = as_input(self.across.panels), self.down.norms
        rows = self.down.vectors(np.pad(numbers, (0, MOST_TILE_ROWS)))
        tile = np.empty((MOST_TILE_ROWS, panels.shape[2]), rows.dtype)
        out = np.empty(size, rows.dtype)
        both = as_input(norms[:, numbers] if len(norms) else norms), as_input(self.across.norms)
        kernels.of_all_pairs(rows, panels, spans, *both, tile, out)
        return out


def _of_some_pairs(
    left: Array,
    right: Array,
    row_norms: Array,
    column_norms: Array,
    weights: Weights | None,
    rows: Array,
    columns: Array,
) -> Array:
    out = np.zeros(len(rows), left.dtype)
    numbers = as_input(np.asarray(rows, np.intp)), as_input(np.asarray(columns, np.intp))
    table, kinds = left[:0], np.empty(0, np.intp)
    if weights:
        table, kinds = weights.table, weights.which[weights.rows[rows], weights.columns[columns]]
    weighting = as_input(table), as_input(kinds)
    kernels.of_some_pairs(left, right, *numbers, row_norms, column_norms, *weighting, out)
    return out


def _panels(vectors: Array, chosen: Ints) -> Array:
    """The chosen vectors in the kernel's layout, aligned so that no load spans two cache lines."""
    lanes = PANEL_BYTES // vectors.itemsize
    groups = np.pad(chosen, (0, -len(chosen) % lanes)).reshape(-1, lanes)
    size = groups.size * vectors[0].nbytes
    room = np.empty(size + PANEL_BYTES, np.uint8)
    aligned = room[-room.ctypes.data % PANEL_BYTES :][:size]
    panels = aligned.view(vectors.dtype).reshape(len(groups), -1, lanes)
    for panel, group in zip(panels, groups, strict=True):
        panel[:] = vectors.take(group, axis=0).T
    return panels
