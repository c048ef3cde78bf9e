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
from fastpsr.kernels import products
from fastpsr.kernels.products import MOST_TILE_ROWS, PANEL_BYTES


@dataclass(frozen=True)
class UnitVectors:
    """One side's vectors, each of length 1, with what S-norm needs of them."""

    values: Array  # (vectors, dimensions), of the same type on both sides
    cohort_means: Floats | None = None
    cohort_deviations: Floats | None = None

    def norms(self, chosen: Ints | slice) -> Array:
        """Some vectors' means and gains, as the kernels take them."""
        if self.cohort_means is None or self.cohort_deviations is None:
            return as_input(np.empty((0, 0), self.values.dtype))
        both = self.cohort_means[chosen], 0.5 / self.cohort_deviations[chosen]
        return as_input(np.array(both, self.values.dtype))


def cosines(enrol: UnitVectors, test: UnitVectors, rows: Column, columns: Column) -> Column:
    """The score of each trial, from two columns of the numbers of its vectors."""
    if pairs := Pairs.behind(rows, columns):
        assert isinstance(rows, Along) and isinstance(columns, Along)
        across = _Side.of(test, columns.table)
        is_one_set = enrol is test and np.array_equal(rows.table, columns.table)
        return _AllPairs(pairs, across if is_one_set else _Side.of(enrol, rows.table), across)
    sides = as_input(enrol.values), as_input(test.values)
    norms = enrol.norms(slice(None)), test.norms(slice(None))
    return Computed(partial(_of_some_pairs, *sides, *norms), (rows, columns))


def against_cohort(
    vectors: Array, cohort: Array, top: int | None, speakers: tuple[Ints, Ints] | None
) -> UnitVectors:
    """Unit vectors, with the moments of each one's `top` cosines with a cohort, or of all.

    Where the `speakers` of both are given, a vector's own speaker is left out of its cohort.
    """
    count, size = len(vectors), len(cohort)
    pairs = Pairs((count, size))
    sides = pairs.along(np.arange(count), 0), pairs.along(np.arange(size), 1)
    scores = cosines(UnitVectors(vectors), UnitVectors(cohort), *sides)

    def moments(edges: tuple[int, int]) -> Floats:
        some = scores.read(edges[0] * size, edges[1] * size).reshape(-1, size)
        others: Any = True
        if speakers:
            others = speakers[0][slice(*edges), None] != speakers[1]
            if (fewest := int(others.sum(axis=1).min())) < (top or 2):
                raise InputError(
                    f"without one speaker's own vectors the cohort has only {fewest:,}, and "
                    f"{top or 2:,} are needed. Give a larger cohort, or a lower --cohort-top."
                )
            some[~others] = -np.inf if top else 0
        if top:
            some.partition(size - top, axis=1)
            some, others = some[:, size - top :], True
        mean = some.mean(axis=1, dtype=np.float64, where=others)
        return np.array([mean, some.std(axis=1, dtype=np.float64, where=others)])

    parts = Executor("scoring the cohort").map(moments, ranges(Constant(False, pairs.matrix)))
    return UnitVectors(vectors, *np.concatenate(list(parts), axis=1))


class _Side(NamedTuple):
    """The vectors along one side of a matrix of pairs. One set is held once, for both sides."""

    panels: Array  # (panels, dimensions, vectors in each)
    norms: Array

    @classmethod
    def of(cls, vectors: UnitVectors, chosen: Ints) -> Self:
        return cls(_panels(vectors.values, chosen), vectors.norms(chosen))

    def vectors(self, numbers: Ints) -> Array:
        panel, lane = np.divmod(numbers, self.panels.shape[2])
        return np.ascontiguousarray(self.panels[panel, :, lane])


@dataclass(frozen=True)
class _AllPairs:
    """It holds vectors and no rows, so a cluster's workers can be sent it."""

    pairs: Pairs
    down: _Side
    across: _Side
    inputs = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.pairs.size,)

    def read(self, start: int, stop: int) -> Array:
        touched, spans = self.pairs.spans(start, stop)
        panels = as_input(self.across.panels)
        numbers = np.arange(touched.start, touched.stop)
        rows = self.down.vectors(np.pad(numbers, (0, MOST_TILE_ROWS)))
        tile = np.empty((MOST_TILE_ROWS, panels.shape[2]), rows.dtype)
        out = np.empty(stop - start, rows.dtype)
        norms = as_input(self.down.norms[:, touched].copy()), as_input(self.across.norms)
        products.of_all_pairs(rows, panels, spans, *norms, tile, out)
        return out


def _of_some_pairs(
    left: Array, right: Array, row_norms: Array, column_norms: Array, rows: Array, columns: Array
) -> Array:
    out = np.zeros(len(rows), left.dtype)
    numbers = as_input(rows), as_input(columns)
    products.of_some_pairs(left, right, *numbers, row_norms, column_norms, out)
    return out


def _panels(vectors: Array, chosen: Ints) -> Array:
    """Some vectors as the kernel takes its columns. No load then straddles two cache lines."""
    lanes = PANEL_BYTES // vectors.itemsize
    groups = np.pad(chosen, (0, -len(chosen) % lanes)).reshape(-1, lanes)
    size = groups.size * vectors[0].nbytes
    room = np.empty(size + PANEL_BYTES, np.uint8)
    aligned = room[-room.ctypes.data % PANEL_BYTES :][:size]
    panels = aligned.view(vectors.dtype).reshape(len(groups), -1, lanes)
    for panel, group in zip(panels, groups, strict=True):
        panel[:] = vectors.take(group, axis=0).T
    return panels
