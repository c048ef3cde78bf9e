"""Many calibrations measured on one test set."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import PlainModel
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import added
from fastpsr.engine.tables import Source
from fastpsr.experiments.sweeps.errors import errors_of
from fastpsr.roc.dcf import Application, best_point
from fastpsr.roc.pav import rank
from fastpsr.roc.thresholds import Errors
from fastpsr.trials.scores import check_both_classes


class TestSet:
    """The test trials in their groups, checked and counted."""

    def __init__(
        self, groups: Mapping[str, Source], points: Sequence[Application], executor: Executor
    ):
        self.groups, self.points, self.executor = groups, points, executor
        self._thresholds = np.array([point.threshold for point in points])

    def measure(self, calibrations: Sequence[Mapping[str, PlainModel]]) -> list[Errors]:
        """The errors of each calibration, which has a model for each group."""
        by_group = [
            errors_of(
                source, self.executor, [each[value] for each in calibrations], self._thresholds
            )
            for value, source in self.groups.items()
        ]
        errors = [Errors(*reduce(added, parts, None)) for parts in zip(*by_group, strict=True)]
        check_both_classes(
            errors[0].trials[0, 0], errors[0].trials[1, 0], " with a usable score in TEST"
        )
        return errors

    def cost(self, errors: Errors) -> float:
        """The mean DCF."""
        p_miss, p_fa = errors.rates
        return float(np.mean(list(map(Application.dcf, self.points, p_miss, p_fa))))

    def minimum(self, errors: Errors, fusion: Mapping[str, PlainModel] | None) -> float:
        """The mean of the least DCFs of the scores, or of a fusion's LLRs, group by group."""
        least = np.zeros(len(self.points))
        for value, source in self.groups.items():
            if fusion:
                source = Llrs(source, model=fusion[value]).source
            if all(count_trials(source)):  # else it need not err
                pav = rank(source, self.executor).pav
                non, tar = (
                    np.array([pav.weight_non.sum(), pav.weight_tar.sum()]) / errors.weight[:, 0]
                )
                p_miss, p_fa = pav.hull
                least += [best_point(at, p_miss * tar, p_fa * non).dcf for at in self.points]
        return float(least.mean())
