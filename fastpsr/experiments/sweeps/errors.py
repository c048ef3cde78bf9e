"""Exact counts of errors at many thresholds, in one pass."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.affine import AffineModel, PavModel
from fastpsr.engine.columns import width
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Block, Source
from fastpsr.kernels import rows
from fastpsr.kernels.jit import read_only
from fastpsr.roc.bins import from_keys, to_keys
from fastpsr.roc.thresholds import tally_between
from fastpsr.trials.converted import UnusableScore


class Errors(NamedTuple):
    """Each field starts with the class: false alarms and non-targets, then misses and targets."""

    counts: Floats  # (class, model, threshold)
    masses: Floats  # the same, weighted
    trials: Floats
    weight: Floats


def errors_of(
    source: Source, executor: Executor, models: Sequence[AffineModel | PavModel], thresholds: Floats
) -> Errors:
    """The errors that each model's LLRs make at each threshold."""
    if width(source[0].scores) > 1:
        parts = executor.over_blocks(source, partial(_apply_each, models, thresholds))
        return Errors(*(np.sum(field, axis=0) for field in zip(*parts, strict=True)))

    # One system's LLR is monotonic in its score, so each decision changes at one exact score.
    falls = np.array([isinstance(m, AffineModel) and m.weights[0] < 0 for m in models])
    flips = np.array(
        [_first_flip(m._llrs, thresholds, f) for m, f in zip(models, falls, strict=True)]
    )
    edges = np.unique(flips[~np.isnan(flips)])
    bins = tally_between(source, executor, edges)
    below = np.cumsum(bins, axis=2)
    above = np.concatenate(
        [np.cumsum(bins[:, :, :0:-1], axis=2)[:, :, ::-1], 0 * bins[:, :, :1]], axis=2
    )
    at = np.searchsorted(edges, flips)  # NaN sorts last
    (non_below, tar_below), (non_above, tar_above) = below[:, :, at], above[:, :, at]
    errors = np.where(falls[:, None], [non_below, tar_above], [non_above, tar_below])
    return Errors(errors[:, 0], errors[:, 1], below[:, 0, -1], below[:, 1, -1])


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


def _apply_each(
    models: Sequence[AffineModel | PavModel], thresholds: Floats, blocks: Iterable[Block]
) -> Errors:
    errors, totals = np.zeros((2, len(models), len(thresholds), 2)), np.zeros((2, 2))
    for block in blocks:
        totals[int(block.target)] += len(block.scores), block.mass
        for model, tallies in zip(models, errors[int(block.target)], strict=True):
            llrs = read_only(model._llrs(block.scores))
            if np.isnan(llrs).any():
                raise UnusableScore
            tallies += rows.count_errors(llrs, block.weights, thresholds, block.target)
    return Errors(errors[..., 0], errors[..., 1], totals[:, 0], totals[:, 1])
