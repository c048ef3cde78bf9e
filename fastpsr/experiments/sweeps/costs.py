"""Many calibrations measured on one test set."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np

from fastpsr._types import Floats
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.inverse import raw_thresholds
from fastpsr.calibration.model import PlainModel
from fastpsr.engine.columns import width
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import added, together
from fastpsr.engine.tables import Source
from fastpsr.roc.dcf import Application, best_point
from fastpsr.roc.pav import rank
from fastpsr.roc.thresholds import Errors, errors_at
from fastpsr.scores.scores import check_both_classes


def count_errors(
    groups: Mapping[str, Source],
    cells: Sequence[Mapping[str, PlainModel]],
    points: Sequence[Application],
    executor: Executor,
) -> list[Errors]:
    """Each cell's errors at the operating points. A cell has a model for each group."""
    thresholds = np.array([point.threshold for point in points])
    by_group = [
        _errors_of(source, executor, [cell[value] for cell in cells], thresholds)
        for value, source in groups.items()
    ]
    errors = [Errors(*reduce(added, parts, None)) for parts in zip(*by_group, strict=True)]
    n_non, n_tar = errors[0].trials[:, 0]
    check_both_classes(n_non, n_tar, " with a usable score in TEST")
    return errors


def mean_min_dcf(
    groups: Iterable[Source], weights: Floats, points: Sequence[Application], executor: Executor
) -> float:
    """The mean minDCF, with each group at its own best thresholds.

    `weights` has each class's total weight over all the groups.
    """
    least = np.zeros(len(points))
    for source in groups:
        if all(count_trials(source)):  # a group with one class has a threshold with no errors
            pav = rank(source, executor).pav
            non, tar = np.array([pav.weight_non.sum(), pav.weight_tar.sum()]) / weights
            p_miss, p_fa = pav.hull
            least += [best_point(at, p_miss * tar, p_fa * non).dcf for at in points]
    return float(least.mean())


def _errors_of(
    source: Source, executor: Executor, models: Sequence[PlainModel], thresholds: Floats
) -> list[Errors]:
    """The errors that each model's LLRs make at the thresholds, in one pass."""
    if width(source[0].scores) > 1:
        each = [errors_at(thresholds, model._llrs) for model in models]
        return list(executor.reduce(source, together(*each)))

    # One system's LLR is monotonic in its score, so each decision changes at one exact score.
    falls = [isinstance(model, AffineModel) and model.weights[0] < 0 for model in models]
    flips = [_first_flip(m, thresholds, f) for m, f in zip(models, falls, strict=True)]
    at_flips = executor.reduce(source, errors_at(np.concatenate(flips)))
    results = []
    for number, falling in enumerate(falls):
        own = slice(number * len(thresholds), (number + 1) * len(thresholds))
        counts, masses = at_flips.counts[:, own], at_flips.masses[:, own]
        if falling:  # every decision is the opposite one
            counts, masses = at_flips.trials - counts, at_flips.weight - masses
        results.append(Errors(counts, masses, at_flips.trials.copy(), at_flips.weight.copy()))
    return results


def _first_flip(model: PlainModel, thresholds: Floats, falls: bool) -> Floats:
    """The least score that is accepted (or if the map falls, rejected); NaN if there is none."""
    last = np.array(raw_thresholds(model._llrs, (-np.inf, np.inf), thresholds.tolist()), float)
    if not falls:
        return last
    with np.errstate(over="ignore"):
        return np.where(np.isnan(last), -np.inf, np.nextafter(last, np.inf))
