"""Two ways in which a fusion has no single finite answer: redundancy and separation.

Both are tried on the summary, and go to the full data only if the summary shows them. They
work on standardised rows scaled to unit length, which keeps every linear relation and every
sign while taking away an outlier's leverage.

Long products go through einsum. BLAS would wake its threads, which then spin on the cores that
the next pass needs.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import scipy  # whose modules take time to import, and are loaded at their first use

from fastpsr._types import Floats, Mask
from fastpsr.calibration.training.hard_trials import lowest
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import sum_of
from fastpsr.engine.tables import Block, Source
from fastpsr.rules.objective import Frame

_REDUNDANT = 1e-11  # of a system's variance left unexplained: more than float32's rounding leaves
_MARGIN = 1e-9
_AT_ONCE = 4  # constraints that a pass adds for each parameter
_SLICE = 1 << 16  # scores standardised at a time, so that their copies stay in the cache


def independent_systems(source: Source, executor: Executor, frame: Frame) -> Mask:
    """Which systems are not a constant plus a weighted sum of earlier ones."""
    return _independent(_moments(source, executor, frame))


def count_separable(sets: Sequence[tuple[Source, Executor]], frame: Frame) -> int:
    """How many of some sets of trials, each a part of the next, are separable.

    A set is separable if some fusion has no trial on the wrong side of a threshold. Where a few
    trials are not, more of them are not either, so the later sets may never be read. The systems
    must be independent in the last.
    """
    programme = None
    for number, (source, executor) in enumerate(sets):
        if not programme:
            moments = _moments(source, executor, frame)
            if number < len(sets) - 1 and not _independent(moments).all():
                continue  # some fusion puts all these trials on the threshold
            programme = _Programme(moments, frame)
        if not programme.separates(source, executor):
            return number
    return len(sets)


class _Programme:
    """Finds the direction of greatest mean margin in which no margin is negative.

    That is a linear programme with a constraint for each trial, of which very few bind. So it
    starts with none, each pass adds those of least margin, and they are kept for a larger set.
    The mean may be that of any of the trials, so long as their systems are independent.
    """

    def __init__(self, moments: Floats, frame: Frame) -> None:
        self._frame = frame
        self._whiten = np.linalg.inv(np.linalg.cholesky(moments[1:])).T
        self._mean = moments[0] @ self._whiten
        self._constraints = np.empty((0, len(self._mean)))
        self._direction = np.where(self._mean < 0, -1.0, 1.0)

    @property
    def _margin(self) -> float:
        return float(self._mean @ self._direction)

    def separates(self, source: Source, executor: Executor) -> bool:
        while self._margin > _MARGIN:
            direction = self._whiten @ self._direction
            work, merge = partial(_worst_rows, self._frame, direction), partial(_worse, direction)
            worst = executor.reduce(source, sum_of(work, merge))
            is_broken = np.einsum("ni,i", worst, direction) < -_MARGIN
            if not is_broken.any():
                return True
            rows = np.einsum("ni,ij->nj", worst, self._whiten)
            if all((self._constraints == row).all(axis=1).any() for row in rows[is_broken]):
                return False  # the solver cannot meet them: there is no room
            self._constrain(rows)
        return False

    def _constrain(self, rows: Floats) -> None:
        before = self._margin
        self._constraints = np.unique(np.vstack([self._constraints, rows]), axis=0)
        solution = scipy.optimize.linprog(
            -self._mean / np.abs(self._mean).max(),
            -self._constraints,
            np.zeros(len(self._constraints)),
            bounds=(-1, 1),
            options={"primal_feasibility_tolerance": _MARGIN / 10},
        )
        self._direction = np.asarray(solution.x if solution.success else np.zeros(len(self._mean)))
        # Slack constraints only slow the solver. Dropped without progress, they could cycle.
        if self._margin < before - _MARGIN:
            slacks = np.einsum("ni,i", self._constraints, self._direction)
            is_kept = slacks <= _MARGIN
            is_kept[lowest(slacks, _AT_ONCE * len(self._mean))] = True
            self._constraints = self._constraints[is_kept]


def _independent(moments: Floats) -> Mask:
    gram = moments[1:]
    systems = len(gram) - 1
    kept = np.zeros(systems + 1, bool)
    sizes = gram.diagonal().copy()
    for j in (systems, *range(systems)):  # the constant first
        if gram[j, j] > _REDUNDANT * sizes[j]:
            kept[j] = True
            gram = gram - np.outer(gram[j], gram[j]) / gram[j, j]
    return kept[:-1]


def _unit_rows(frame: Frame, block: Block) -> Iterator[Floats]:
    """Slices of (systems + 1, trials), negated for non-targets: the right side is positive."""
    trials, systems = block.scores.shape
    step = _SLICE // systems
    for start in range(0, trials, step):
        scores = block.scores[start : start + step].T
        rows = np.ones((systems + 1, scores.shape[1]))
        with np.errstate(over="ignore"):
            np.subtract(scores, frame.centre[:, None], out=rows[:-1])
            rows[:-1] *= frame.gain[:, None]
        sizes = np.abs(rows).max(axis=0)
        if np.isinf(sizes).any():
            rows, sizes = np.nan_to_num(rows), np.nan_to_num(sizes)
        rows /= sizes if block.target else -sizes
        yield rows


def _sum_moments(frame: Frame, block: Block) -> Floats:
    total = np.zeros((len(frame.gain) + 2, len(frame.gain) + 1))
    for rows in _unit_rows(frame, block):
        total[0] += rows.sum(axis=1)
        total[1:] += np.einsum("in,jn", rows, rows)
    return total


def _moments(source: Source, executor: Executor, frame: Frame) -> Floats:
    """The mean of the unit rows, above their mean outer product."""
    total = executor.reduce(source, sum_of(partial(_sum_moments, frame), span=1))
    return np.asarray(total / total[1:].trace())


def _worst_rows(frame: Frame, direction: Floats, block: Block) -> Floats:
    """The unit rows of least margin, as (trials, systems + 1)."""
    margins = [np.einsum("i,in", direction, rows) for rows in _unit_rows(frame, block)]
    worst = block.taken(lowest(np.concatenate(margins), _AT_ONCE * len(direction)))
    return np.hstack(list(_unit_rows(frame, worst))).T


def _worse(direction: Floats, total: Floats | None, more: Floats | None) -> Floats | None:
    if total is None or more is None:
        return more if total is None else total
    rows = np.vstack([total, more])
    return rows[lowest(np.einsum("ni,i", rows, direction), _AT_ONCE * len(direction))]
