"""The errors that a block's scores make at thresholds. A score on a threshold is accepted."""

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.kernels.jit import REORDERED, inline, kernel
from fastpsr.kernels.ranks import SortedValues, count_ranks, room

_TILE = 2048
_FEW = 16  # up to this many thresholds, comparing every score with each beats ranking it


def count_errors(scores: Array, weights: Floats, thresholds: Floats, target: bool) -> Floats | None:
    """Rows of the number and the weight of errors at rising thresholds, and then of all trials.

    None if a score is NaN.
    """
    errors = np.zeros((2, len(thresholds) + 1))
    if len(thresholds) <= _FEW:
        # In the scores' own type, since float32 is compared twice as fast.
        with np.errstate(over="ignore"):
            exact = np.concatenate([[-np.inf], thresholds])
            edges = exact.astype(scores.dtype)
            edges = np.where(edges < exact, np.nextafter(edges, np.inf), edges)
        has_nan = _compare(scores, weights, edges, target, errors)
    else:
        bins = np.zeros_like(errors)
        has_nan = count_ranks(
            scores, weights, SortedValues.of(thresholds), bins[0], bins[1], room()
        )
        # Summed from the small end, where a rate needs its relative precision.
        errors = np.cumsum(bins if target else bins[:, ::-1], axis=1)
        if not target:
            errors[:, :-1] = errors[:, -2::-1]
    if not len(weights):
        errors[1] = errors[0]
    return None if has_nan else errors


@inline()
def _count_reaching(tile: Array, edge: float) -> int:
    """Count the scores at or above `edge`. A counter as wide as a score vectorises best."""
    narrow, wide = np.int32(0), 0
    for i in range(len(tile)):
        if tile.itemsize == 4:
            narrow = np.int32(narrow + (tile[i] >= edge))
        else:
            wide += tile[i] >= edge
    return int(narrow) + wide


@inline(REORDERED)
def _weigh_errors(tile: Array, weights: Floats, edge: float, target: bool) -> float:
    mass = 0.0
    for i in range(len(weights)):
        weight = weights[i]  # whether it is wanted or not: a masked load is slow
        mass += weight if (tile[i] < edge) == target else 0.0
    return mass


@kernel(REORDERED)
def _compare(scores: Array, weights: Floats, edges: Array, target: bool, errors: Floats) -> bool:
    """Fill `errors` by comparing every score with each edge. Returns whether any is NaN.

    The edges have one more in front, at minus infinity, which only a NaN fails to reach.
    """
    for start in range(0, len(scores), _TILE):
        tile, given, whole = scores[start : start + _TILE], weights[start : start + _TILE], 0.0
        reaching = _count_reaching(tile, edges[0])
        if reaching < len(tile):
            return True
        for i in range(len(given)):
            whole += given[i]
        for j in range(len(edges) - 1):
            edge = edges[j + 1]
            reaching = _count_reaching(tile, edge) if reaching else 0
            wrong = len(tile) - reaching if target else reaching
            errors[0, j] += wrong
            if wrong == len(tile):
                errors[1, j] += whole
            elif wrong:
                errors[1, j] += _weigh_errors(tile, given, edge, target)
        errors[0, -1] += len(tile)
        errors[1, -1] += whole
    return False
