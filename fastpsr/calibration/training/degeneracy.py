"""Two ways in which a fusion has no single finite answer: redundancy and separation.

Both are tried on the summary, and go to the full data only if the summary shows them. They
work on standardised rows scaled to unit length, which keeps every linear relation and every
sign while taking away an outlier's leverage.

Long products go through einsum. BLAS would wake its threads, which then spin on the cores that
the next pass needs.
"""

from functools import partial

import numpy as np
from scipy.optimize import linprog

from fastpsr._types import Floats, Mask
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import sum_of
from fastpsr.engine.tables import Block, Source
from fastpsr.rules.objective import Frame

_REDUNDANT = 1e-11  # of a system's variance left unexplained: more than float32's rounding leaves
_MARGIN = 1e-9


def independent_systems(source: Source, executor: Executor, frame: Frame) -> Mask:
    """Which systems are not a constant plus a weighted sum of earlier ones."""
    gram = _moments(source, executor, frame)[1:]
    systems = len(gram) - 1
    kept = np.zeros(systems + 1, bool)
    sizes = gram.diagonal().copy()
    for j in (systems, *range(systems)):  # the constant first
        if gram[j, j] > _REDUNDANT * sizes[j]:
            kept[j] = True
            gram = gram - np.outer(gram[j], gram[j]) / gram[j, j]
    return kept[:-1]


def is_separable(source: Source, executor: Executor, frame: Frame) -> bool:
    """Whether some fusion of independent systems has no trial on the wrong side of a threshold.

    That is a linear programme with a constraint for each trial: find the direction of greatest
    mean margin in which no margin is negative. Each pass adds the worst-broken constraints.
    """
    moments = _moments(source, executor, frame)
    whiten = np.linalg.inv(np.linalg.cholesky(moments[1:])).T
    mean = moments[0] @ whiten
    constraints = np.zeros((1, len(whiten)))
    while True:
        solution = linprog(
            -mean / max(np.abs(mean).max(), _MARGIN),
            -constraints,
            np.zeros(len(constraints)),
            bounds=(-1, 1),
            options={"primal_feasibility_tolerance": _MARGIN / 10},
        )
        if not solution.success or mean @ solution.x <= _MARGIN:
            return False
        worst = sum_of(partial(_worst_rows, frame, whiten @ solution.x), span=1)
        broken = np.vstack(executor.reduce(source, worst)) @ whiten
        if not len(broken):
            return True
        known = len(constraints)
        constraints = np.unique(np.vstack([constraints, broken]), axis=0)
        if len(constraints) == known:  # the solver cannot meet them: there is no room
            return False


def _unit_rows(frame: Frame, block: Block) -> Floats:
    """(systems + 1, trials), negated for non-targets so that the right side is positive."""
    rows = np.ones((block.scores.shape[1] + 1, len(block.scores)))
    rows[:-1] = (block.scores.T - frame.centre[:, None]) * frame.gain[:, None]
    rows /= np.abs(rows).max(axis=0) * (1 if block.target else -1)
    return rows


def _sum_moments(frame: Frame, block: Block) -> Floats:
    rows = _unit_rows(frame, block)
    return np.vstack([rows.sum(axis=1), np.einsum("in,jn", rows, rows)])


def _moments(source: Source, executor: Executor, frame: Frame) -> Floats:
    """The mean of the unit rows, above their mean outer product."""
    total = executor.reduce(source, sum_of(partial(_sum_moments, frame), span=1))
    return np.asarray(total / total[1:].trace())


def _worst_rows(frame: Frame, direction: Floats, block: Block) -> list[Floats]:
    rows = _unit_rows(frame, block)
    margins = np.einsum("i,in", direction, rows)
    most = min(2 * len(direction), len(margins))
    lowest = np.argpartition(margins, most - 1)[:most]
    return [rows[:, lowest[margins[lowest] < -_MARGIN]].T]
