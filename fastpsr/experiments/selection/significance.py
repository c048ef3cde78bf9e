"""Every candidate's held-out cost, and whether its gain over the first is more than noise.

The best of many candidates beats the first by luck alone, so a gain must pass a test:

1. One pass scores each trial with the models that were trained without its speakers, and charges
   its cost to those speakers.
2. Trials that share a speaker are not independent, so the covariance of the gains is estimated
   from what each speaker adds to them. That gives each gain's standard error.
3. The critical value is the number of standard errors that the largest gain would exceed with
   probability RISK, if no candidate were better. It is simulated with the gains' own correlation,
   so that candidates which decide alike count as little more than one.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.conditional import llrs_by_code
from fastpsr.calibration.model import PlainModel
from fastpsr.engine.codes import code_type, look_up
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction, added
from fastpsr.engine.tables import Block, Source
from fastpsr.experiments.selection.results import RISK, Criterion
from fastpsr.kernels.folds import add_by_speaker
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.rows import log_costs
from fastpsr.roc.dcf import Application
from fastpsr.roc.thresholds import is_error
from fastpsr.trials.folds import Folds
from fastpsr.trials.rosters import packed, unpacked

_DRAWS = 10_000  # which give the critical value to about 0.02
_ANYWHERE = np.array([[-np.inf, np.inf]] * 2)


class Group(NamedTuple):
    """Some trials with their speakers, and the models that score them."""

    source: Source
    pairs: Sequence[int]  # of folds
    models: Sequence[Sequence[PlainModel]]  # by candidate and pair
    landmarks: Floats | None  # of one system: rising scores that span those of the trials


class HeldOutCosts(NamedTuple):
    dcfs: Floats  # each candidate's mean DCF
    costs: Floats  # that again, or its Cllr
    standard_errors: Floats  # of its difference from the first's
    critical_value: float  # how many standard errors the best of these candidates reaches by luck


class _Scorer(NamedTuple):
    folds: Folds
    codes: Array  # for each pair of folds, the place of its model
    llrs: list[Callable[[Array, Array], Floats]]  # each candidate's, of scores and those codes
    thresholds: Floats
    prices: Floats
    costly: Floats  # for each class, the range of scores outside which a trial costs nothing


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
    groups: Sequence[Group],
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
    start = partial(_zeros, len(groups[0].models), len(points) + 1, len(folds.of_speaker))
    total = start()
    for group in groups:
        codes = np.zeros(folds.count**2, code_type(len(group.pairs) + 1))
        codes[group.pairs] = np.arange(len(group.pairs))
        costly = _ANYWHERE if criterion == "cllr" else _where_errors_lie(group, thresholds)
        llrs = list(map(llrs_by_code, group.models))
        add = partial(_score, _Scorer(folds, codes, llrs, thresholds, prices, costly))
        sums: _Sums = executor.reduce(packed(group.source), Reduction(add, start))
        total = _Sums._make(added(total, sums))

    costs = total.errors * prices[:, None] / total.mass  # by class, candidate and point
    gains = costs[:, :1] - costs
    covariance = _covariance(total, gains)
    variances = np.maximum(covariance.diagonal(), _variance_of_unseen_errors(total, gains, prices))
    dcfs = (total.errors * of_dcf[:, None] / total.mass).sum(axis=(0, 2))
    return HeldOutCosts(
        dcfs, costs.sum(axis=(0, 2)), np.sqrt(variances), _critical_value(covariance)
    )


def _covariance(total: _Sums, gains: Floats) -> Floats:
    """The covariance of the candidates' gains, clustered by speaker.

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

    A threshold can move past many cheap errors and, by luck, none of the costly ones. If the gain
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


def _where_errors_lie(group: Group, thresholds: Floats) -> Floats:
    """For each class, a range that holds every model's errors. Most trials lie outside it.

    A map of one system is monotonic, so if it decides two scores rightly, it does all between them.
    """
    if (marks := group.landmarks) is None:
        return _ANYWHERE
    ends = np.array([[np.inf], [-np.inf]]).repeat(len(marks), axis=1)
    for model in chain(*group.models):
        llrs = model._llrs(marks)
        ends = np.array([np.minimum(ends[0], llrs), np.maximum(ends[1], llrs)])
    beside = np.r_[-np.inf, marks, np.inf]
    ranges = []
    for is_wrong in (ends[1] >= thresholds.min(), ends[0] < thresholds.max()):
        wrong = np.flatnonzero(is_wrong)
        ranges.append(beside[[wrong[0], wrong[-1] + 2]] if len(wrong) else [np.inf, -np.inf])
    return np.array(ranges)


def _score(how: _Scorer, sums: _Sums, block: Block) -> _Sums:
    """Add a block's costs under each candidate, with each trial scored by its own folds' model."""
    target, scores, weights, speakers = block
    side, size = int(target), len(how.folds.of_speaker)

    def by_speaker(who: Array, values: Floats) -> Floats:
        by_side = np.zeros((size, 2))
        add_by_speaker(unpacked(who), read_only(values), by_side)
        return by_side[:, 0] + by_side[:, 1]

    sums.shares[side] += by_speaker(speakers, weights)
    sums.moments[side] += block.mass, np.square(weights).sum() if len(weights) else block.mass
    low, high = how.costly[side]
    if low > -np.inf or high < np.inf:
        rows = np.flatnonzero((block.flat >= low) & (block.flat <= high))
        (_, scores, weights, _), speakers = block.taken(rows), speakers[rows]
    weights = read_only(weights if len(weights) else np.ones(len(scores)))
    codes = look_up(how.codes, how.folds.pairs(unpacked(speakers)))
    # A trial that is right at the strictest threshold is right at all, and most are.
    strictest = how.thresholds.max() if target else how.thresholds.min()
    for i, llrs_of in enumerate(how.llrs):
        llrs = llrs_of(scores, codes)
        rows = np.flatnonzero(is_error(llrs, strictest, target))
        wrong = is_error(llrs[rows], how.thresholds[:, None], target) * weights[rows]  # by point
        sums.errors[side, i, :-1] += wrong.sum(axis=1)
        if price := how.prices[side, -1]:
            nats = np.empty(len(llrs))
            log_costs(read_only(llrs), weights, target, nats)
            sums.errors[side, i, -1] += nats.sum() / np.log(2)
            sums.charges[side, i] += by_speaker(speakers, nats) * (price / np.log(2))
        else:
            charges = np.einsum("p,pn", how.prices[side, :-1], wrong)
            sums.charges[side, i] += by_speaker(speakers[rows], charges)
    return sums
