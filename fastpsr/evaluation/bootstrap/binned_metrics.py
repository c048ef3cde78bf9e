"""The metrics of one replicate, from its bins."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from fastpsr._types import Floats, Mask
from fastpsr.evaluation.bootstrap.binning import Binning
from fastpsr.evaluation.protocols import Application
from fastpsr.evaluation.results import MISLEADING
from fastpsr.kernels import pav as hull
from fastpsr.roc.pav import area, equal_error, error_rates
from fastpsr.rules.family import LOG, expected_cost

Key = str | tuple[str, int]  # a metric's, or that of one at the nth operating point


class BinnedMetrics:
    """Turns the weight in each bin into every metric.

    Cllr, actual DCF and the misleading rates are exact. The others depend on the order inside
    the bins that hold both classes, so each is given at the best order and at the worst.
    """

    def __init__(
        self, bins: Binning, primary: Sequence[Application], shown: Sequence[Application]
    ) -> None:
        self._bins, self._primary, self._shown = bins, primary, shown
        self._points = {
            at: (float(at.dcf(1.0, 0.0)), float(at.dcf(0.0, 1.0)), self._cut(at.threshold))
            for at in (*primary, *shown)
        }
        self._misleading = [self._cut(threshold) for threshold in MISLEADING]

    def __call__(self, non: Floats, tar: Floats, costs: Floats) -> dict[Key, tuple[float, float]]:
        """The two ends of each metric. `costs` are each class's sum of the log rule's."""
        p_miss, p_fa = error_rates(non, tar)
        dcfs = {at: a * p_miss[i] + b * p_fa[i] for at, (a, b, i) in self._points.items()}
        exact = self._costs("c_primary", "act_dcf", dcfs) | {
            "cllr": (costs[0] / non.sum() + costs[1] / tar.sum()) / math.log(4),
            "misleading_tar": p_miss[self._misleading[0]],
            "misleading_non": p_fa[self._misleading[1]],
        }
        if (unordered := (non > 0) & (tar > 0) & ~self._bins.tied).any():
            best = self._ranked(*_apart(non, tar, unordered))
            worst = self._ranked(*_apart(tar, non, unordered)[::-1])
        else:
            best = worst = self._ranked(non, tar)
        ranked = {key: (min(best[key], worst[key]), max(best[key], worst[key])) for key in best}
        return {key: (value, value) for key, value in exact.items()} | ranked

    def _ranked(self, non: Floats, tar: Floats) -> dict[Key, float]:
        starts = hull.pool(non, tar)
        pav_non, pav_tar = (np.add.reduceat(each, starts) / each.sum() for each in (non, tar))
        p_miss, p_fa = error_rates(pav_non, pav_tar)
        with np.errstate(divide="ignore"):
            llrs = np.log(pav_tar) - np.log(pav_non)
        dcfs = {at: (a * p_miss + b * p_fa).min() for at, (a, b, _) in self._points.items()}
        return self._costs("min_c_primary", "min_dcf", dcfs) | {
            "min_cllr": expected_cost(LOG, 0.0, llrs, pav_tar, pav_non) / math.log(2),
            "eer": equal_error(p_miss, p_fa)[1],
            "eer_interpolated": equal_error(*error_rates(non, tar))[1],
            "auc": area(non, tar),
        }

    def _costs(self, mean: str, each: str, dcfs: dict[Application, float]) -> dict[Key, float]:
        points: dict[Key, float] = {(each, i): dcfs[at] for i, at in enumerate(self._shown)}
        return points | {mean: fmean(dcfs[at] for at in self._primary)}

    def _cut(self, threshold: float) -> int:
        return int(np.searchsorted(self._bins.edges, threshold)) + 1


def _apart(lower: Floats, upper: Floats, unordered: Mask) -> tuple[Floats, Floats]:
    """Two classes' weights, with the first class below the second in each unordered bin."""
    rows = np.zeros((2, len(lower), 2))
    rows[0, :, 0], rows[1, :, 0], rows[1, :, 1] = lower, upper * ~unordered, upper * unordered
    return rows[0].ravel(), rows[1].ravel()
