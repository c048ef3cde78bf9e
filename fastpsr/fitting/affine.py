"""The affine calibration or fusion that minimises a rule's objective."""

from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from fastpsr._types import Floats, Mask
from fastpsr.errors import CollapseError, FitError, SeparationError, option
from fastpsr.executor import Executor
from fastpsr.fitting.degeneracy import independent_systems, is_separable
from fastpsr.fitting.descent import Descent, Outcome
from fastpsr.fitting.solution import Solution
from fastpsr.fitting.summaries import Summary, exact_spreads, summarise
from fastpsr.models.base import Convergence
from fastpsr.models.kinds import AffineModel
from fastpsr.objectives import CostSums, Derivatives, Frame
from fastpsr.rules import LOG, Rule, expected_cost
from fastpsr.sources.tables import Source

_SUGGESTED = 1e-4
_REGULARIZE = option("regularize", _SUGGESTED)
_FAR = 1e6  # in spreads: a score this far out is an outlier by any standard


@dataclass(frozen=True)
class _Problem:
    """The objective over the prior-only cost, plus the penalty, in standardised coordinates."""

    source: Source
    executor: Executor
    rule: Rule
    tau: float
    frame: Frame
    reach: Floats
    stiffness: Floats  # the penalty is half of stiffness · theta²

    @property
    def prior_cost(self) -> float:
        return prior_cost(self.rule, self.tau)

    def __call__(self, theta: Floats, order: int = 2) -> Derivatives:
        work = CostSums(self.rule, self.tau, self.frame, theta, order)
        value, gradient, hessian = work.over(self.source, self.executor)
        scale, pull = self.prior_cost, self.stiffness * theta
        with np.errstate(all="ignore"):
            return Derivatives(
                float(value / scale + pull @ theta / 2),
                gradient / scale + pull,
                hessian / scale + np.diag(self.stiffness),
            )

    def descend(self, start: Floats) -> Outcome:
        # A convex problem is known by now to have a minimum, however flat the way there.
        return Descent(self, self.reach, 800 if self.rule.is_convex else 30).run(start)

    def tamed(self, start: Floats) -> Floats:
        """`start`, scaled down if need be until it is no worse than saying nothing."""
        for shrink in 0.25 ** np.arange(16):
            if self(shrink * start, order=0).value <= 1:
                return np.asarray(shrink * start)
        return 0 * start


def prior_cost(rule: Rule, tau: float) -> float:
    """The objective of LLRs that are all 0."""
    return expected_cost(rule, tau, 0.0, 1.0, 1.0)


def solve_affine(
    source: Source,
    executor: Executor,
    counts: tuple[int, int],
    rule: Rule,
    tau: float,
    regularize: float,
) -> Solution:
    """Fit, or raise a FitError that says why there is no answer."""
    summary = summarise(source, executor, counts)
    used, notes = _useful_systems(source, executor, summary)
    weights = np.zeros(len(used))
    if not used.any():
        return Solution(AffineModel(weights, 0.0), prior_cost(rule, tau), summary.counts, notes)
    if not used.all():
        pick = itemgetter((slice(None), used))
        source = [table.mapped(pick, int(used.sum())) for table in source]
        summary = summarise(source, executor, counts)

    frame, stiffness = summary.frame(), np.zeros(used.sum() + 1)
    if regularize:
        stiffness[:-1] = regularize * (exact_spreads(source, executor) * frame.gain) ** 2
    elif _separable(source, executor, summary, frame):
        raise SeparationError(
            "the classes are separable: a threshold leaves no trial on its wrong side, so a "
            "steeper calibration is always better and none is best. Use more or harder trials, "
            f"or get a finite fit with {_REGULARIZE}."
        )
    with np.errstate(over="ignore"):
        extremes = np.abs(np.array([summary.low, summary.high]) - frame.centre) * frame.gain
    reach = np.r_[extremes.max(axis=0), 1.0]
    problem = _Problem(source, executor, rule, tau, frame, reach, stiffness)

    start, guide = _warm_start(problem, summary)
    point, converged = problem.descend(start)
    if not converged:
        raise _failure(problem, guide, point.theta)

    weights[used], offset = frame.affine(point.theta)
    value = (point.value - stiffness @ point.theta**2 / 2) * problem.prior_cost
    evidence = Convergence(point.step, point.gain, point.condition)
    if _held_by_outlier(problem, point.theta):
        notes.append(
            f"a score {reach.max():.0e} times as far out as the rest holds the slope near 0. "
            "Remove it if it stands for a failed trial, or use a bounded rule such as brier."
        )
    elif len(weights) == 1 and point.theta[0] * reach[0] < -1e-6:
        notes.append(
            "the slope is negative: higher scores mean non-target. The model allows for that, "
            "but if it is a surprise, check the labels."
        )
    return Solution(AffineModel(weights, offset), float(value), summary.counts, notes, evidence)


def _useful_systems(source: Source, executor: Executor, summary: Summary) -> tuple[Mask, list[str]]:
    used = summary.low < summary.high
    if not used.any():
        return used, ["all the scores are equal, so they say nothing: every LLR is 0."]
    if (
        len(used) > 1
        and not independent_systems(summary.source, Executor(1), summary.frame()).all()
    ):
        used = independent_systems(source, executor, summary.frame())
    return used, [
        f"system {j + 1} is constant, or a copy or weighted sum of earlier ones: its weight is 0."
        for j in np.flatnonzero(~used)
    ]


def _separable(source: Source, executor: Executor, summary: Summary, frame: Frame) -> bool:
    if summary.separable is not None:
        return summary.separable
    sample, serial = summary.source, Executor(1)
    if independent_systems(sample, serial, frame).all() and not is_separable(sample, serial, frame):
        return False
    return is_separable(source, executor, frame)


def _warm_start(problem: _Problem, summary: Summary) -> tuple[Floats, Floats]:
    """Where to start on the full data, and the log rule's solution that led there."""
    small = replace(problem, source=summary.source, executor=Executor(1))
    guess = _guess(summary, problem.frame)
    convex = replace(small, rule=problem.rule if problem.rule.is_convex else LOG)
    point, converged = convex.descend(convex.tamed(guess))
    if not converged:  # a sample can be separable where the full set is not
        convex = replace(convex, stiffness=convex.stiffness + _SUGGESTED * (convex.reach != 1))
        point, _ = convex.descend(convex.tamed(guess))
    guide = point.theta
    if problem.rule.is_convex:
        return guide, guide
    if _held_by_outlier(problem, guide) and small(guess, order=0).value < 1:
        guide = guess  # this rule is less troubled by the outlier than the log rule is
    point, converged = small.descend(small.tamed(guide))
    return (point.theta if converged else small.tamed(guide)), guide


def _guess(summary: Summary, frame: Frame) -> Floats:
    """A slope for each system that is of the right sign and order."""
    non, tar = (
        shares @ np.clip(points - frame.centre, -2 / frame.gain, 2 / frame.gain) * frame.gain
        for points, shares in zip(summary.points, summary.shares, strict=True)
    )
    slopes = 4 * (tar - non) / len(tar)
    return np.asarray(np.r_[slopes, -slopes @ (tar + non) / 2])


def _held_by_outlier(problem: _Problem, theta: Floats) -> bool:
    return bool(np.any((problem.reach > _FAR) & (np.abs(theta) < 1e-3)))


def _failure(problem: _Problem, guide: Floats, end: Floats) -> FitError:
    rule, regularized = problem.rule, problem.stiffness.any()
    remedy = "a larger --regularize" if regularized else _REGULARIZE
    before, after = np.abs(guide[:-1]).max(), np.abs(end[:-1]).max()
    if not rule.is_convex and after > 2 * before:
        return CollapseError(
            f"the {rule.name} rule at tau = {problem.tau:.3g} collapses on these scores: too few "
            "errors lie near its thresholds, so the calibration steepens into a step. Use the log "
            f"rule, a prior nearer 0.5 or more trials, or get a finite fit with {remedy}."
        )
    return FitError(
        f"the fit of the {rule.name} rule at tau = {problem.tau:.3g} did not converge: in float64 "
        "its objective is flat or overflows. Use a prior nearer 0.5, a smaller alpha and beta, "
        f"scores without extreme outliers, or {remedy}."
    )
