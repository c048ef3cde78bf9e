"""Each score's bin among a few thousand edges, ten times as fast as a plain binary search."""

from typing import NamedTuple, Self

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.kernels.jit import BARE, kernel, read_only

_CELLS_PER_EDGE = 16
_MOST_REACH = 8  # of the grid beyond the edges' quartiles, in interquartile ranges


class Edges(NamedTuple):
    """Rising edges, with an even grid over them. Most cells hold none, and need no search."""

    edges: Floats
    origin: float
    scale: float
    below: Array  # for each cell and one more, how many edges lie in the cells before it

    @classmethod
    def of(cls, edges: Floats) -> Self:
        count = _CELLS_PER_EDGE * len(edges) + 1
        finite = edges[np.isfinite(edges)] if np.isfinite(edges).any() else np.zeros(1)
        lower, upper = finite[[len(finite) // 4, 3 * len(finite) // 4]]
        with np.errstate(all="ignore"):  # a grid that overflows is only slow
            reach = _MOST_REACH * (upper - lower)
            origin = max(finite[0], lower - reach)
            scale = np.nan_to_num(count / (min(finite[-1], upper + reach) - origin), posinf=0)
            cells = np.fmin(np.fmax((edges - origin) * scale, 0), count - 1).astype(np.int64)
        below = np.searchsorted(cells, np.arange(count + 1)).astype(np.uint32)
        return cls(read_only(np.ascontiguousarray(edges)), float(origin), float(scale), below)

    def reached_by(self, scores: Array) -> Array:
        """np.searchsorted(edges, scores, "right"), for contiguous scores that are not NaN."""
        out = np.empty(len(scores), np.uint32)
        edges, below = read_only(self.edges), read_only(self.below)
        _search(read_only(scores), edges, self.origin, self.scale, below, out)
        return out


@kernel(BARE)
def _search(
    scores: Array, edges: Floats, origin: float, scale: float, below: Array, out: Array
) -> None:
    """The cell is rounded as in `Edges.of`, so an edge in an earlier cell is truly lower."""
    last, one = float(len(below) - 2), np.uint64(1)
    for i in range(len(scores)):
        place = (scores[i] - origin) * scale
        place = place if place > 0.0 else 0.0
        out[i] = np.int32(place if place < last else last)
    for i in range(len(scores)):
        cell = np.uint64(out[i])
        low, high = np.uint64(below[cell]), np.uint64(below[cell + one])
        while low < high:
            middle = (low + high) >> one
            is_reached = edges[middle] <= scores[i]
            low, high = (middle + one if is_reached else low), (high if is_reached else middle)
        out[i] = low
