"""Every candidate's held-out cost, and whether its gain over the first is more than noise.

The best of many candidates beats the first by luck alone, so a gain must pass a test:

1. One pass scores each trial with the models that never heard its speakers, and charges its
   cost to those speakers.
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
from fastpsr.experiments.selection.results import RISK, Criterion
from fastpsr.roc.dcf import Application
from fastpsr.roc.thresholds import is_error
from fastpsr.rules.family import LOG
from fastpsr.trials.folds import Folds

_DRAWS = 10_000  # which give the critical value to about 0.02

FoldModels = Mapping[int, Sequence[PlainModel]]  # for each pair of folds, each candidate's model


class HeldOutCosts(NamedTuple):
    dcfs: Floats  # each candidate's mean DCF
    costs: Floats  # that again, or its Cllr
    standard_errors: Floats  # of its difference from the first's
    critical_value: float  # how many standard errors the best of these candidates reaches by luck


class _Sums(NamedTuple):
    """What the pass adds up. The first axis of each is the class."""

    errors: Floats  # (candidate, point): the weight of the errors, and last the log cost in bits
    charges: Floats  # (candidate, speaker): the priced cost of the trials that they are in
    shares: Floats  # (speaker): the weight of the trials that they are in
    moments: Floats  # the sum of the weights, and of their squares

    @property
    def mass(self) -> Floats:
        """Each class's weight, shaped to divide the errors and the charges."""
        return self.moments[:, :1, None]


def measure(
    groups: Sequence[tuple[Source, FoldModels]],
    executor: Executor,
    folds: Folds,
    points: Sequence[Application],
    criterion: Criterion,
) -> HeldOutCosts:
    """One pass over every trial of each group, which has models of its own."""
    thresholds = np.array([at.threshold for at in points])
    # By class and point: what a false-alarm rate or a miss rate of 1 adds to the mean DCF.
    of_dcf = np.array([[at.dcf(0.0, 1.0), at.dcf(1.0, 0.0)] for at in points]).T / len(points)
    # The log cost is one more point, at which Cllr charges each class a half.
    of_dcf, of_cllr = np.c_[of_dcf, [0, 0]], np.c_[0 * of_dcf, [0.5, 0.5]]
    prices = of_cllr if criterion == "cllr" else of_dcf
    _, first_models = groups[0]
    candidates = len(next(iter(first_models.values())))
    start = partial(_zeros, candidates, len(points) + 1, len(folds.of_speaker))
    total = start()
    for source, models in groups:
        add = partial(_score, folds, models, thresholds, prices)
        total = _Sums._make(added(total, executor.reduce(source, Reduction(add, start))))

    costs = total.errors * prices[:, None] / total.mass  # by class, candidate and point
    gains = costs[:, :1] - costs
    covariance = _covariance(total, gains)
    variances = np.maximum(covariance.diagonal(), _variance_of_unseen_errors(total, gains, prices))
    dcfs = (total.errors * of_dcf[:, None] / total.mass).sum(axis=(0, 2))
    return HeldOutCosts(
        dcfs, costs.sum(axis=(0, 2)), np.sqrt(variances), _critical_value(covariance)
    )


def _covariance(total: _Sums, gains: Floats) -> Floats:
    """That of the candidates' gains, clustered by speaker.

    A speaker's influence is what their trials add to a gain, beyond their share of it. The
    covariance is the sum of the influences' products, with Bessel's correction.
    """
    added_by = (total.charges[:, :1] - total.charges) / total.mass
    share_of = gains.sum(axis=2, keepdims=True) * total.shares[:, None] / total.mass
    influence = (added_by - share_of).sum(axis=0)  # by candidate and speaker
    speakers = influence.shape[1]
    return np.asarray(np.einsum("is,js", influence, influence) * speakers / (speakers - 1))


def _variance_of_unseen_errors(total: _Sums, gains: Floats, prices: Floats) -> Floats:
    """A floor under each gain's variance.

    A threshold can move past many cheap errors and, by luck, none of the dear ones. If the gain
    were nothing, errors of the other class would have made up for it. Their number is Poisson, so
    the variance of their cost is that gain times the price of one. Under Cllr, a misleading trial
    costs at least one bit.
    """
    weights, squares = total.moments[:, :1], total.moments[:, 1:]
    price_of_one = prices * (squares / weights**2)  # the price over the effective number of trials
    of_other_class = price_of_one[::-1]
    return np.asarray((np.maximum(gains, 0) * of_other_class[:, None]).sum(axis=(0, 2)))


def _critical_value(covariance: Floats) -> float:
    """A quantile of the largest of some correlated standard normals."""
    differs = covariance.diagonal() > 0
    spreads = np.sqrt(covariance.diagonal()[differs])
    correlation = covariance[differs][:, differs] / np.outer(spreads, spreads)
    # Candidates that decide alike make it singular, so its root is by eigenvalues, not Cholesky.
    sizes, axes = np.linalg.eigh(correlation if differs.any() else np.ones((1, 1)))
    normals = np.random.default_rng(0).standard_normal((_DRAWS, len(sizes)))
    largest = np.einsum("nk,ik->ni", normals, axes * np.sqrt(np.abs(sizes))).max(axis=1)
    return float(np.quantile(largest, 1 - RISK))


def _zeros(candidates: int, points: int, speakers: int) -> _Sums:
    return _Sums(
        errors=np.zeros((2, candidates, points)),
        charges=np.zeros((2, candidates, speakers)),
        shares=np.zeros((2, speakers)),
        moments=np.zeros((2, 2)),
    )


def _score(
    folds: Folds, models: FoldModels, thresholds: Floats, prices: Floats, sums: _Sums, block: Block
) -> _Sums:
    """Add a block's errors under each candidate, with each trial scored by its own folds' model."""
    size = len(folds.of_speaker)

    def by_speaker(rows: Ints | slice, values: Floats) -> Array:
        """Each speaker's sum over their trials. One who is on both sides has it once."""
        enrol, test = block.speakers[rows].T
        of_test = np.where(enrol == test, 0.0, values)
        return np.bincount(enrol, values, size) + np.bincount(test, of_test, size)

    side = int(block.target)
    pairs = folds.pairs(block.speakers).astype(np.uint16)  # which sorts by radix
    weights = block.weights if len(block.weights) else np.ones(len(pairs))
    sums.shares[side] += by_speaker(slice(None), weights)
    sums.moments[side] += weights.sum(), np.square(weights).sum()
    order = np.argsort(pairs, kind="stable")
    parts = np.split(block.scores.take(order, axis=0), np.cumsum(np.bincount(pairs))[:-1])
    # A trial that is right at the strictest threshold is right at all, and most are.
    strictest = thresholds.max() if block.target else thresholds.min()
    for i in range(sums.errors.shape[1]):
        llrs = np.concatenate([models[p][i]._llrs(x) for p, x in enumerate(parts) if len(x)])
        rows = np.flatnonzero(is_error(llrs, strictest, block.target))
        is_wrong = is_error(llrs[rows], thresholds[:, None], block.target)  # by point and trial
        wrong = np.where(is_wrong, weights[order[rows]], 0.0)
        sums.errors[side, i, :-1] += wrong.sum(axis=1)
        if price := prices[side, -1]:
            bits = (
                weights[order] * (LOG.cost_tar if block.target else LOG.cost_non)(llrs) / np.log(2)
            )
            sums.errors[side, i, -1] += bits.sum()
            sums.charges[side, i] += by_speaker(order, price * bits)
        else:
            charges = np.einsum("p,pn", prices[side, :-1], wrong)
            sums.charges[side, i] += by_speaker(order[rows], charges)
    return sums
