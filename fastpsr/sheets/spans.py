"""A column's texts, left where they lie among other bytes."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine import arrow


class Spans(NamedTuple):
    """Cell i is data[edges[i * step] : edges[i * step + 1]], in UTF-8. Edges are sorted."""

    data: Array
    edges: Array
    step: int
    rows: int

    @classmethod
    def of(cls, array: pa.Array) -> Self:
        return cls(*arrow.to_bytes(arrow.as_text(array)), 1, len(array))

    def texts(self, rows: Array | None = None) -> pa.Array:
        """A copy of them all, or of some."""
        if not self.rows:
            return arrow.from_texts([])
        chosen = np.arange(self.rows) if rows is None else rows
        return arrow.from_bytes(self.data, self.edges).take(arrow.from_numpy(chosen * self.step))
