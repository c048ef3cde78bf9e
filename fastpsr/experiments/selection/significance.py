"""Every candidate's held-out errors, and whether its gain over the first is more than noise.

The best of many candidates beats the first by luck alone, so a gain must pass a test:

1. One pass scores each trial with the models that never heard its speakers, and charges each
   error to those speakers.
2. Trials that share a speaker are not independent, so the covariance of the gains is estimated
   from what each speaker adds to them. That gives each gain's standard error.
3. The critical value is the number of standard errors that the largest gain would exceed with
   probability RISK, if no candidate were better. It is simulated with the gains' own correlation,
   so that candidates which decide alike count as little more than one.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.calibration.model import PlainModel
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction, added
from fastpsr.engine.tables import Block, Source
from fastpsr.roc.dcf import Application
from fastpsr.roc.thresholds import is_error
from fastpsr.trials.folds import Folds

RISK = 0.05  # of leaving the first candidate when none is better

FoldModels = Mapping[int, Sequence[PlainModel]]  # for each pair of folds, each candidate's model


class HeldOutCosts(NamedTuple):
    costs: Floats  # each candidate's mean DCF
    standard_errors: Floats  # of its difference from the first's
    critical_value: float  # how many standard errors the best of these candidates reaches by luck


class _Sums(NamedTuple):
    """Each starts with the class."""

    errors: Floats  # (candidate, point): the weight of the errors
    charges: Floats  # (candidate, speaker): the priced weight of the errors that they are in
    shares: Floats  # (speaker): the weight of the trials that they are in
    moments: Floats  # the sum of the weights, and of their squares


def measure(
    groups: Sequence[tuple[Source, FoldModels]],
    executor: Executor,
    folds: Folds,
    points: Sequence[Application],
) -> HeldOutCosts:
    """One pass over every trial of each group, which has models of its own."""
    thresholds = np.array([at.threshold for at in points])
    prices = np.array([[at.dcf(0.0, 1.0), at.dcf(1.0, 0.0)] for at in points]).T / len(points)
    count = len(next(iter(groups[0][1].values())))
    size = len(folds.of_speaker)
    start = partial(_zeros, (2, count, len(points)), (2, count, size), (2, size), (2, 2))
    total = start()
    for source, models in groups:
        add = partial(_score, folds, models, thresholds, prices)
        total = _Sums._make(added(total, executor.reduce(source, Reduction(add, start))))

    mass = total.moments[:, :1, None]
    costs = total.errors * prices[:, None] / mass
    gains = costs[:, :1] - costs
    charges = (total.charges[:, :1] - total.charges) / mass
    # What each speaker adds to each gain, beyond their share of it.
    influence = (charges - gains.sum(2, keepdims=True) * total.shares[:, None] / mass).sum(axis=0)
    speakers = influence.shape[1]
    covariance = np.einsum("is,js", influence, influence) * speakers / (speakers - 1)
    # A threshold can move past many cheap errors and, by luck, none of the dear ones. If the gain
    # were nothing, those would have made up for it, and this is their variance.
    dear = (prices * (total.moments[:, 1:] / total.moments[:, :1] ** 2))[::-1]
    unseen = (np.maximum(gains, 0) * dear[:, None]).sum(axis=(0, 2))
    standard_errors = np.sqrt(np.maximum(covariance.diagonal(), unseen))
    return HeldOutCosts(costs.sum(axis=(0, 2)), standard_errors, _critical_value(covariance))


def _critical_value(covariance: Floats) -> float:
    """A quantile of the largest of some correlated standard normals."""
    differs = covariance.diagonal() > 0
    spreads = np.sqrt(covariance.diagonal()[differs])
    correlation = covariance[differs][:, differs] / np.outer(spreads, spreads)
    sizes, axes = np.linalg.eigh(correlation if differs.any() else np.ones((1, 1)))
    normals = np.random.default_rng(0).standard_normal((10_000, len(sizes)))
    largest = np.einsum("nk,ik->ni", normals, axes * np.sqrt(np.abs(sizes))).max(axis=1)
    return float(np.quantile(largest, 1 - RISK))


def _zeros(*shapes: tuple[int, ...]) -> _Sums:
    return _Sums(*map(np.zeros, shapes))


def _score(
    folds: Folds, models: FoldModels, thresholds: Floats, prices: Floats, sums: _Sums, block: Block
) -> _Sums:
    size = len(folds.of_speaker)

    def by_speaker(rows: Ints | slice, values: Floats) -> Array:
        enrol, test = block.speakers[rows].T
        return np.bincount(enrol, values, size) + np.bincount(test, values * (enrol != test), size)

    side = int(block.target)
    pairs = folds.pairs(block.speakers).astype(np.uint16)
    weights = block.weights if len(block.weights) else np.ones(len(pairs))
    sums.shares[side] += by_speaker(slice(None), weights)
    sums.moments[side] += weights.sum(), np.square(weights).sum()
    order = np.argsort(pairs, kind="stable")
    parts = np.split(block.scores.take(order, axis=0), np.cumsum(np.bincount(pairs))[:-1])
    easiest = thresholds.max() if block.target else thresholds.min()
    for i in range(sums.errors.shape[1]):
        llrs = np.concatenate([models[p][i]._llrs(x) for p, x in enumerate(parts) if len(x)])
        rows = np.flatnonzero(is_error(llrs, easiest, block.target))
        wrong = is_error(llrs[rows], thresholds[:, None], block.target) * weights[order[rows]]
        sums.errors[side, i] += wrong.sum(axis=1)
        sums.charges[side, i] += by_speaker(order[rows], np.einsum("p,pn", prices[side], wrong))
    return sums
