"""Two speed-ups for scores that are computed from embeddings. Neither changes a score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastpsr._types import Array
from fastpsr.backends.products import AllPairs
from fastpsr.engine.codes import Along, Lookup
from fastpsr.engine.columns import Column, Computed, as_floats, read_some
from fastpsr.engine.tables import Table


@dataclass(frozen=True)
class _Marked:
    """Scores in the rows that a mask marks, and junk in the rest."""

    inputs: tuple[Column, Column]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.inputs[1].shape

    def read(self, start: int, stop: int) -> Array:
        scores, mask = self.inputs
        chosen = np.flatnonzero(mask.read(start, stop))
        if not len(chosen):
            return np.empty(stop - start, np.float32)
        values = as_floats(read_some(scores, start, stop, chosen))
        out = np.empty(stop - start, values.dtype)
        out[chosen] = values.reshape(-1)
        return out


def targets_of(table: Table) -> Table:
    """The table's target trials only. No other pair of vectors is scored."""
    if _products(table.scores):
        table = replace(table, scores=_Marked((table.scores, table.target_column)))
    return replace(table.filtered(table.target_column), is_target=True)


def upright(table: Table) -> Table:
    """Transpose a wide matrix of embedding scores into a tall one.

    A block of a wide one has so few rows that it fetches every column's vector for little work.
    """
    shapes = [each.pairs.matrix for each in _products(table.scores)]
    if not shapes or shapes[0][0] >= shapes[0][1]:
        return table
    names = "scores", "is_target", "keep", "speakers"
    try:
        turned = {name: _transposed(getattr(table, name)) for name in names}
    except _Stored:
        return table
    return replace(table, fields={}, _counted=[], **turned)


def parts_of(column: Column | None) -> list[Any]:
    """The column, and all that it is made of."""
    return [column, *(part for each in getattr(column, "inputs", ()) for part in parts_of(each))]


class _Stored(Exception):
    """A column that can be read only in its own order."""


def _products(scores: Column) -> list[AllPairs]:
    return [each for each in parts_of(scores) if isinstance(each, AllPairs)]


def _transposed(column: Any) -> Any:
    if column is None or isinstance(column, bool):
        return column
    if isinstance(column, AllPairs):
        return column.transposed()
    if isinstance(column, Along):
        return Along(column.table, column.matrix[::-1], 1 - column.axis)
    if isinstance(column, Lookup):
        return replace(column, codes=_transposed(column.codes))
    if isinstance(column, Computed):
        return replace(column, inputs=tuple(map(_transposed, column.inputs)))
    raise _Stored
