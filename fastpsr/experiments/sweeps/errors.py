"""The errors of many calibrations on one test set."""

from collections.abc import Callable, Sequence

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.model import PlainModel
from fastpsr.engine.columns import width
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import together
from fastpsr.engine.tables import Source
from fastpsr.roc.bins import from_keys, to_keys
from fastpsr.roc.thresholds import Errors, errors_at


def errors_of(
    source: Source, executor: Executor, models: Sequence[PlainModel], thresholds: Floats
) -> list[Errors]:
    """The errors that each model's LLRs make at the thresholds, in one pass."""
    if width(source[0].scores) > 1:
        each = [errors_at(thresholds, model._llrs) for model in models]
        return list(executor.reduce(source, together(*each)))

    # One system's LLR is monotonic in its score, so each decision changes at one exact score.
    falls = [isinstance(model, AffineModel) and model.weights[0] < 0 for model in models]
    flips = [_first_flip(m._llrs, thresholds, f) for m, f in zip(models, falls, strict=True)]
    at_flips = executor.reduce(source, errors_at(np.concatenate(flips)))
    results = []
    for number, falling in enumerate(falls):
        own = slice(number * len(thresholds), (number + 1) * len(thresholds))
        counts, masses = at_flips.counts[:, own], at_flips.masses[:, own]
        if falling:  # every decision is the opposite one
            counts, masses = at_flips.trials - counts, at_flips.weight - masses
        results.append(Errors(counts, masses, at_flips.trials.copy(), at_flips.weight.copy()))
    return results


def _first_flip(llrs: Callable[[Array], Floats], thresholds: Floats, falls: bool) -> Floats:
    """The least score that is accepted (or if the map falls, rejected); NaN if there is none."""
    low, high = (np.full(len(thresholds), key) for key in to_keys(np.array([-np.inf, np.inf])))
    high += 1
    while (open_ := low < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        flipped = (llrs(from_keys(middle)) >= thresholds) != falls
        low, high = (
            np.where(open_ & ~flipped, middle + 1, low),
            np.where(open_ & flipped, middle, high),
        )
    return from_keys(low)
