"""What a careful user of NumPy would write in place of fastpsr: one thread, with all in memory.

It relies on NumPy's vectorised sort, keeps the scores in their own type, and works in slices whose
temporary arrays stay in the processor's cache. It has no weights, and it checks no input.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import isotonic_regression

_SLICE = 1 << 16


def _slices(scores: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, len(scores), _SLICE):
        yield scores[start : start + _SLICE]


def evaluate(tar: np.ndarray, non: np.ndarray) -> list[float]:
    """The EER of the ROC's convex hull, Cllr and minCllr."""
    tar_share, non_share = _hull(tar, non)
    p_miss, p_fa = np.cumsum([0, *tar_share]), 1 - np.cumsum([0, *non_share])
    eer = np.interp(0, p_miss - p_fa, p_miss)
    mixed = (tar_share > 0) & (non_share > 0)
    t, n = tar_share[mixed], non_share[mixed]
    min_cllr = (t @ np.log2(1 + n / t) + n @ np.log2(1 + t / n)) / 2
    return [eer, (_log_cost(-tar) + _log_cost(non)) / np.log(4), min_cllr]


def _hull(tar: np.ndarray, non: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's share of each PAV block.

    A block starts at a target's score, so the non-targets up to the next one can join that score.
    """
    starts, tar_counts = np.unique(tar, return_counts=True)
    below = np.sort(non).searchsorted(starts)
    t, n = tar_counts / len(tar), np.diff(below, append=len(non)) / len(non)
    blocks = isotonic_regression(t / (t + n), weights=t + n).blocks[:-1]
    t, n = np.add.reduceat(t, blocks), np.add.reduceat(n, blocks)
    return np.r_[0, t], np.r_[below[0] / len(non), n]


def _log_cost(llrs: np.ndarray) -> float:
    return sum(np.log1p(np.exp(part)).sum(dtype=float) for part in _slices(llrs)) / len(llrs)


def auc(tar: np.ndarray, non: np.ndarray) -> float:
    """With half for a tie. Sorted targets make the searches quick."""
    tar, non = np.sort(tar), np.sort(non)
    twice_below = sum(non.searchsorted(tar, side).sum() for side in ("left", "right"))
    return twice_below / (2 * len(tar) * len(non))


def fit(tar: np.ndarray, non: np.ndarray) -> np.ndarray:
    """The slope and offset of logistic regression at a prior of 0.5, started from a sample's."""
    samples = (each[:: max(len(each) // 20_000, 1)].copy() for each in (tar, non))
    return _newton(tar, non, _newton(*samples, np.zeros(2), 1e-3), 1e-4)


def _newton(tar: np.ndarray, non: np.ndarray, line: np.ndarray, enough: float) -> np.ndarray:
    for _ in range(50):
        sums = _derivatives(tar, 1, line) + _derivatives(non, 0, line)
        step = np.linalg.solve([sums[2:4], sums[3:]], sums[:2])
        line = line - step
        if np.abs(step).max() < enough:
            return line
    raise ArithmeticError("Newton's method did not converge")


def _derivatives(scores: np.ndarray, label: int, line: np.ndarray) -> np.ndarray:
    """The gradient of a class's mean cost, and then the three entries of its Hessian."""
    slope, offset = line.astype(scores.dtype)
    sums = np.zeros(5)
    for s in _slices(scores):
        posterior = 1 / (1 + np.exp(-slope * s - offset))
        residual, variance = posterior - label, posterior * (1 - posterior)
        moment = variance * s
        sums += residual @ s, residual.sum(), moment @ s, moment.sum(), variance.sum()
    return sums / len(scores)
