"""Many calibrations measured on one test set."""

from collections.abc import Mapping, Sequence

import numpy as np

from fastpsr.calibration.affine import Plain
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source, count_trials
from fastpsr.evaluation.protocols import Application
from fastpsr.experiments.sweeps.errors import Errors, errors_of
from fastpsr.roc.pav import rank
from fastpsr.trials.scores import check_both_classes


class TestSet:
    """The test trials in their groups, checked and counted."""

    def __init__(
        self, groups: Mapping[str, Source], points: Sequence[Application], executor: Executor
    ):
        self.groups, self.points, self.executor = groups, points, executor
        self._thresholds = np.array([point.threshold for point in points])

    def measure(self, calibrations: Sequence[Mapping[str, Plain]]) -> Errors:
        """The errors of each calibration, which has a model for each group."""
        parts = [
            errors_of(
                source, self.executor, [each[value] for each in calibrations], self._thresholds
            )
            for value, source in self.groups.items()
        ]
        errors = Errors(*(np.sum(field, axis=0) for field in zip(*parts, strict=True)))
        check_both_classes(errors.trials[0], errors.trials[1], " with a usable score in TEST")
        return errors

    def costs(self, errors: Errors) -> list[float]:
        """Each calibration's mean DCF."""
        p_fa, p_miss = errors.masses / errors.weight[:, None, None]
        each = [at.dcf(p_miss[:, i], p_fa[:, i]) for i, at in enumerate(self.points)]
        return list(np.mean(each, axis=0).tolist())

    def minimum(self, errors: Errors, fusion: Mapping[str, Plain] | None) -> float:
        """The mean of the least DCFs of the scores, or of a fusion's LLRs, group by group."""
        least = np.zeros(len(self.points))
        for value, source in self.groups.items():
            if fusion:
                source = [fusion[value]._calibrate(table) for table in source]
            if all(count_trials(source)):  # else it need not err
                pav = rank(source, self.executor, auc=False).pav
                non, tar = np.array([pav.weight_non.sum(), pav.weight_tar.sum()]) / errors.weight
                p_miss, p_fa = pav.hull
                least += [at.dcf(p_miss * tar, p_fa * non).min() for at in self.points]
        return float(least.mean())
