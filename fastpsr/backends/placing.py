"""From raw vectors to a back end's points: of one model, as `Scorer` needs it, or of a side."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.backends.base import LENGTHS, Backend, Points, lengths_of, vectors_of
from fastpsr.backends.blas import one_blas_thread
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError
from fastpsr.trials.sides import Side

_AT_ONCE = 1 << 16  # values that are placed together, unless one model has more

Called = Callable[[int], str]  # what a message calls a row, from its number


def place(
    backend: Backend, raw: Array, starts: Ints | None, recording: Called, model: Called
) -> tuple[Floats, Floats]:
    """The point of each model, and the length of its mean vector once that is centred.

    `starts` has each model's first row. Without it, each row stands alone.
    """
    if extent := backend._extent:
        extent.check(extent.sizes(raw), recording)
    means = centred = raw - backend.mean
    sums = shares = backend._projected(centred)
    if starts is not None:
        counts = np.append(starts[1:], len(raw)) - starts
        sums = np.add.reduceat(shares, starts)
        means = np.add.reduceat(centred, starts) / counts[:, None]
    points = backend._pooled(sums)
    if np.count_nonzero(np.isnan(points[:, 0])):
        _check_directions(backend, centred, shares, recording)
        _check_directions(backend, means, points, model)
    return points, lengths_of(means)


@one_blas_thread()
def place_side(
    backend: Backend, side: Side, precision: type[np.floating], *, may_overwrite: bool = False
) -> tuple[Points, Floats]:
    """`place` for every model of a side, a few models at a time."""
    own, recordings = vectors_of(side), vectors_of(side.recordings)
    rows, starts = side.members[1:] if side.members else [np.arange(len(side))] * 2
    edges = np.append(starts, len(rows))
    cuts = starts.searchsorted(np.arange(0, len(rows), max(_AT_ONCE // own.shape[1], 1)))

    def block(ends: tuple[int, int]) -> tuple[slice, tuple[Floats, Floats]]:
        first, last = ends
        chosen = rows[edges[first] : edges[last]]
        return slice(first, last), place(
            backend,
            recordings[chosen].astype(np.float64, copy=False),
            starts[first:last] - starts[first] if side.members else None,
            lambda row: side.recordings.called(int(chosen[row])),
            lambda row: side.called(first + row),
        )

    shape = len(side), backend._projected(own[:0] - backend.mean).shape[1]
    is_in_place = may_overwrite and own.shape == shape and own.dtype == precision
    values, lengths = own if is_in_place else np.empty(shape, precision), np.empty(len(side))
    blocks = list(pairwise(sorted({*cuts.tolist(), len(side)})))
    for models, placed in Executor().stream(block, blocks):
        values[models], lengths[models] = placed
    return Points.of(values, np.diff(edges)), lengths


def place_cohort(backend: Backend, precision: type[np.floating]) -> Points | None:
    """The cohort's points, if the back end has a cohort.

    The extent is not checked, since a cohort may be of another domain, or be speakers' means.
    """
    if not backend._cohort:
        return None
    centre = backend.mean if backend.cohort_mean is None else backend.cohort_mean
    return place_side(replace(backend, mean=centre, _extent=None), backend._cohort, precision)[0]


def _check_directions(backend: Backend, centred: Floats, placed: Floats, called: Called) -> None:
    """Refuse a vector whose point is NaN because it could not be scaled to length 1."""
    if not (is_lost := np.isnan(placed[:, 0]) & ~np.isnan(centred[:, 0])).any():
        return
    length = lengths_of(centred)[row := int(is_lost.argmax())]
    how = " once it is centred" if backend.mean.ndim else ""
    if LENGTHS[0] <= length <= LENGTHS[1]:
        length, how = 0, " once it is centred and projected"
    raise InputError(
        f"{called(row)} has length {length:g}{how}, so it has no direction. Leave it out."
    )
