"""The affine calibration or fusion that minimises a rule's objective.

Passes over the full data are expensive, so nearly all the work is done on a summary of it:

1. The summary gives a frame of standardised scores, so that their units do not matter. It also
   shows any redundant systems, which get a weight of 0, and separable classes, which have no fit.
2. A convex rule is fitted to the summary. It has one minimum, which any start finds. A non-convex
   rule may have several, so it descends from the log rule's solution, here called its guide.
   Where few trials decide a fusion, its sample misses them, so they are found and added first.
3. The descent is repeated on the full data. From so near a start, that takes a pass or two.
4. The end is compared with the guide. A non-convex rule can give up on its few errors and steepen
   into a step, and a slope far above the guide's is the sign of that collapse.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats, Mask
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.model import Convergence
from fastpsr.calibration.training.degeneracy import count_separable, independent_systems
from fastpsr.calibration.training.descent import Outcome, Point
from fastpsr.calibration.training.hard_trials import with_hard_trials
from fastpsr.calibration.training.overlap import rests_on_few_trials
from fastpsr.calibration.training.problem import Problem
from fastpsr.calibration.training.solution import Solution
from fastpsr.calibration.training.summary import Summary, check_slopes, exact_spreads, summarise
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import CollapseError, FitError, SeparationError, listed, option
from fastpsr.notes.note import Note
from fastpsr.rules.family import LOG, Rule
from fastpsr.rules.objective import Frame

SUGGESTED = 1e-4
_REGULARIZE = option("regularize", SUGGESTED)
# The signs that outliers hold a slope near 0. They decide only a warning.
_LONG_TAIL = 20  # spreads: far beyond any Gaussian's farthest score
_FAR_IN_FUSION = 1e3  # spreads
_FAR = 1e6  # spreads: a score this far out is an outlier by any standard
_USEFUL_SLOPE = 0.2  # log odds for each spread: a weaker system has little to lose
_FLAT_SLOPE = 1e-3  # log odds for each spread: the bulk of the scores all get one LLR
_HELD_SHARE = 0.02  # of the guess's slope, which is of the right order
_PINNED_LLR = 20  # the most that a pinned system's farthest score adds to the log odds
# Penalties for a summary, in units of one trial's weight. Without any, the descent would chase a
# separable one's slope for thousands of steps.
_RESTRAINT = 1e-2  # where it is known to be separable: log odds of 10 in a spread cost half a trial
_SAFEGUARD = 1e-8  # where it is unlikely to be: too slight to move a minimum

_MOST_SEARCHES = 3
_MOST_GAIN = 8.0  # a steeper start can leave every trial in the flat tails of its cost


class Start(NamedTuple):
    """Where to begin on the full data, and the convex rule's solution that led there."""

    theta: Floats
    guide: Floats
    collapse: Outcome | None = None  # a collapse on the summary that also holds for the full data

    def descend(self, problem: Problem) -> Outcome:
        """The descent on the full data, unless its end is known: a collapse takes many passes."""
        return self.collapse or problem.descend(self.theta)


class Fitter:
    """A score set, summarised and checked once, to which any rule can then be fitted.

    Raises SeparationError if no rule has a finite answer. `names` are what messages call the
    inputs. `summary` is for a caller who has it already.
    """

    def __init__(
        self,
        source: Source,
        executor: Executor,
        counts: tuple[int, int],
        regularize: float,
        names: Sequence[str] = (),
        summary: Summary | None = None,
    ):
        summary = summary or summarise(source, executor, counts)
        self._extent = np.array([summary.low, summary.high])
        names = names or input_names(len(summary.low))
        self.used, self._notes = useful_systems(source, executor, summary, names)
        self._names = list(compress(names, self.used))
        if self.used.any() and not self.used.all():
            source = [table.with_systems(np.flatnonzero(self.used).tolist()) for table in source]
            del summary  # two samples at once would be the peak of memory
            summary = summarise(source, executor, counts)
        self.source, self.executor, self.summary = source, executor, summary
        self.frame = frame = summary.frame
        self._stiffness = np.zeros(len(frame.gain) + 1)
        self._stand_in = summary.source
        self._is_sampled = summary.separable is None and summary.size < summary.counts.sum()
        self._has_hard_trials = False
        self._separable_samples = 0  # of the thinned summary and the summary, in that order
        if regularize:
            self._stiffness[:-1] = regularize * exact_spreads(source, executor, frame) ** 2
        elif self.used.any() and self._is_separable():
            how = "a threshold leaves no trial on its wrong side"
            if len(frame.gain) > 1:
                how = "some weighting of the columns has no trial on the wrong side of a threshold"
                how += " (a flag that is set in one class only is enough)"
            raise SeparationError(
                f"the classes are separable: {how}, so a steeper calibration is always better and "
                f"none is best. Use more or harder trials, or get a finite fit with {_REGULARIZE}."
            )
        with np.errstate(over="ignore"):
            extremes = np.abs(np.array([summary.low, summary.high]) - frame.centre) * frame.gain
        self._reach = np.r_[extremes.max(axis=0), 1.0]
        self._guess = guess_for(summary.thinned, frame)
        self._guides: dict[tuple[Rule, float], Floats] = {}

    def solve(self, rule: Rule, tau: float) -> Solution:
        """Fit, or raise a FitError that says why there is no answer."""
        problem = self.problem(rule, tau)
        if not self.used.any():
            silent = AffineModel(np.zeros(len(self.used)), 0.0)
            cost = problem.prior_cost
            return Solution(silent, rule, tau, cost, self.summary.counts, self._extent, self._notes)
        start = self.warm_start(rule, tau)
        if self._is_sampled:
            problem = replace(problem, sampled=self.problem(rule, tau, self._stand_in))
        return self.conclude(problem, start, start.descend(problem))

    def problem(self, rule: Rule, tau: float, stand_in: Source | None = None) -> Problem:
        """The fit to the full data, or to a summary of it."""
        data = (stand_in, Executor(threads=1)) if stand_in else (self.source, self.executor)
        return Problem(*data, rule, tau, self.frame, self._reach, self._stiffness)

    def warm_start(self, rule: Rule, tau: float) -> Start:
        guide = self._guide(rule if rule.is_convex else LOG, tau)
        if rule.is_convex:
            return Start(guide, guide)
        small = self.problem(rule, tau, self._stand_in)
        outcome = small.descend(start := small.shrunk(guide))
        if small(self._guess, order=0).value < outcome.point.value:
            # Outliers have ruined the log rule's solution, and this rule is less troubled by them.
            outcome = small.descend(start := self._guess)
            guide = start
        if not outcome.converged and self._is_sampled:  # the sample may lack the few errors
            if not self._has_hard_trials:
                self._find_hard_trials(guide)
                outcome = self.problem(rule, tau, self._stand_in).descend(start)
            if not outcome.converged and self._holds_for_all(rule, tau, outcome.point):
                return Start(start, guide, outcome)
        return Start(outcome.point.theta if outcome.converged else start, guide)

    def _holds_for_all(self, rule: Rule, tau: float, point: Point) -> bool:
        """Whether the trials that the summary lacks add nothing to the cost at this point."""
        value = self.problem(rule, tau)(point.theta, order=0).value
        return math.isclose(value, point.value, rel_tol=1e-6)

    def conclude(self, problem: Problem, start: Start, outcome: Outcome) -> Solution:
        """A descent's end as a model with its warnings, or as a FitError."""
        point, converged = outcome
        if not converged:
            raise _failure(problem, start.guide, point.theta)
        collapse_notes = []
        if _steepening(start.guide, point.theta) > 5 and not self._stiffness.any():
            collapse_notes = _check_not_a_step(problem, start.guide, point)
        weights = np.zeros(len(self.used))
        with np.errstate(all="ignore"):
            weights[self.used], offset = self.frame.affine(point.theta)
        check_slopes(weights)
        value = (point.value - self._stiffness @ point.theta**2 / 2) * problem.prior_cost
        notes = list(self._notes)
        is_thin = rests_on_few_trials(point.value, len(point.theta), self.summary.counts)
        if is_thin and not (collapse_notes or self._stiffness.any()):
            notes.append(Note("barely_overlap"))
        if (is_held := self._held_by_outliers(point.theta)).any():
            which = int(np.where(is_held, self._reach[:-1], 0).argmax())
            scores = f"values of {self._names[which]}" if len(weights) > 1 else "scores"
            kind = "outliers_in_fusion" if len(weights) > 1 else "outliers"
            notes.append(Note(kind, what=scores, reach=self._reach[which]))
        elif len(weights) == 1 and point.theta[0] < -1e-6 / self._reach[0]:
            notes.append(Note("negative_slope"))
        return Solution(
            AffineModel(weights, offset),
            problem.rule,
            problem.tau,
            float(value),
            self.summary.counts,
            self._extent,
            notes + collapse_notes,
            Convergence(point.step, point.gain, point.condition),
            near_collapse=bool(collapse_notes),
            by_class=problem.by_class(point.theta),
        )

    def _held_by_outliers(self, theta: Floats) -> Mask:
        """The systems whose slope a few far scores hold near 0.

        An unbounded rule pays for a trial on the wrong side in proportion to its distance, so one
        outlier can outweigh all the rest. The guess clips the scores, and so shows the slope that
        the rest would have. Slopes are in log odds for each spread, and `reach` is in spreads.
        """
        slopes, guess, reach = theta[:-1], self._guess[:-1], self._reach[:-1]
        is_useful = np.abs(guess) * len(slopes) > _USEFUL_SLOPE  # the guess shares out the slope
        if len(slopes) == 1 and is_useful[0] and reach[0] > _LONG_TAIL:
            return np.asarray(slopes / guess < _HELD_SHARE)
        # A fusion may rightly ignore a useful system, so there the sign is a weight that is only
        # as large as its farthest score allows.
        is_pinned = is_useful & (reach > _FAR_IN_FUSION) & (np.abs(slopes) < _PINNED_LLR / reach)
        is_flattened = (reach > _FAR) & (np.abs(slopes) < _FLAT_SLOPE)
        return np.asarray(is_pinned | is_flattened)

    def _is_separable(self) -> bool:
        summary = self.summary
        if summary.separable is not None:
            return summary.separable
        sets = [(each.source, Executor(threads=1)) for each in (summary.thinned, summary)]
        if self._is_sampled:
            sets.append((self.source, self.executor))
        self._separable_samples = count_separable(sets, self.frame)
        return self._separable_samples == len(sets)

    def _guide(self, rule: Rule, tau: float) -> Floats:
        if (rule, tau) not in self._guides:
            self._guides[rule, tau] = self._fit_summary(rule, tau)
        return self._guides[rule, tau]

    def _fit_summary(self, rule: Rule, tau: float) -> Floats:
        """A convex rule's solution on ever better stand-ins for the full data."""
        summary = self.summary
        start = self._guess * _gaussian_gain(summary.thinned, self.frame, self._guess)
        if summary.size > 4 * summary.thinned.size:
            few = self.problem(rule, tau, summary.thinned.source)
            if self._separable_samples >= 1:
                few = few.stiffened(_RESTRAINT / summary.thinned.size)
            point, converged = few.descend(few.shrunk(start))
            start = point.theta if converged else start
        convex = self.problem(rule, tau, self._stand_in)
        if self._has_hard_trials:
            convex = convex.stiffened(_SAFEGUARD / summary.counts.sum())
        elif self._separable_samples >= 2:
            convex = convex.stiffened(_RESTRAINT / summary.size)
        point, converged = convex.descend(convex.shrunk(start))
        if not converged:  # a histogram can be separable where the full set is not
            convex = convex.stiffened(SUGGESTED)
            point, _ = convex.descend(convex.shrunk(self._guess))
        if self._is_sampled and not self._has_hard_trials:
            sizes = np.array([len(side.scores) for side in summary.classes])
            if self._separable_samples >= 2 or rests_on_few_trials(point.value, len(start), sizes):
                return self._fit_hard_trials(rule, tau, point.theta)
        return point.theta

    def _fit_hard_trials(self, rule: Rule, tau: float, theta: Floats) -> Floats:
        """Refit with the hard trials. A fit changes which are hard, so repeat until it settles."""
        for _ in range(_MOST_SEARCHES):
            self._find_hard_trials(theta)
            convex = self.problem(rule, tau, self._stand_in)
            convex = convex.stiffened(_SAFEGUARD / self.summary.counts.sum())
            before, theta = theta, convex.descend(convex.shrunk(theta)).point.theta
            if np.abs(theta - before).max() < 0.1 * np.abs(theta).max():
                break
        return theta

    def _find_hard_trials(self, theta: Floats) -> None:
        slopes, _ = self.frame.affine(theta)
        self._stand_in = with_hard_trials(self.summary, self.source, self.executor, slopes)
        self._has_hard_trials = True


def useful_systems(
    source: Source, executor: Executor, summary: Summary, names: Sequence[str]
) -> tuple[Mask, list[Note]]:
    """Which systems are neither constant nor redundant, and a note for each of the others.

    Systems that are independent in a few trials are so in more, so the summaries are tried first.
    """
    used = summary.low < summary.high
    if not used.any():
        return used, [Note("equal_scores")]
    if len(used) > 1:
        for trials in (summary.thinned.source, summary.source, source):
            runner = executor if trials is source else Executor(threads=1)
            if (used := independent_systems(trials, runner, summary.frame)).all():
                break
    return used, [Note("redundant_input", input=name) for name in compress(names, ~used)]


def guess_for(summary: Summary, frame: Frame) -> Floats:
    """A slope for each system that is of the right sign and order."""
    with np.errstate(over="ignore"):  # an infinite limit clips nothing
        limit = 2 / frame.gain
    non, tar = (
        np.einsum("i,ij", shares, np.clip(points - frame.centre, -limit, limit)) * frame.gain
        for _, points, shares, _ in summary.classes
    )
    slopes = 4 * (tar - non) / len(tar)
    return np.asarray(np.r_[slopes, -slopes @ (tar + non) / 2])


def _gaussian_gain(summary: Summary, frame: Frame, guess: Floats) -> float:
    """How much steeper than the guess the LLRs would be, if each class's were Gaussian."""
    means, variances = [], []
    with np.errstate(all="ignore"):  # an outlier makes the variance huge, and the gain 1
        for _, points, shares, _ in summary.classes:
            llrs = np.einsum("ij,j", points - frame.centre, frame.gain * guess[:-1])
            means.append(np.einsum("i,i", shares, llrs))
            variances.append(np.einsum("i,i", shares, np.square(llrs - means[-1])))
        gain = (means[1] - means[0]) / np.mean(variances)
    return min(float(gain), _MOST_GAIN) if gain > 1 else 1.0


def _steepening(guide: Floats, theta: Floats) -> float:
    return float(np.abs(theta[:-1]).max() / max(np.abs(guide[:-1]).max(), 1e-3))


def _check_not_a_step(problem: Problem, guide: Floats, point: Point) -> list[Note]:
    """Raise an error if the fit has collapsed into a step, or return a warning if it nearly has.

    A collapse can come to rest in a shallow minimum that one or two trials make beside the step.
    There, doubling the log odds costs next to nothing. At a true minimum, however steep, it costs
    some per cent of what the calibration gains.
    """
    doubled = 2 * point.theta
    doubled[-1] += problem.tau
    loss = (problem(doubled, order=0).value - point.value) / max(1 - point.value, 1e-300)
    if loss < 1e-3:
        raise _failure(problem, guide, point.theta)
    if loss > 1e-2:
        return []
    return [Note("near_collapse", rule=problem.rule.name, tau=problem.tau)]


def _failure(problem: Problem, guide: Floats, end: Floats) -> FitError:
    rule = problem.rule
    remedy = "a larger --regularize" if problem.stiffness.any() else _REGULARIZE
    if not rule.is_convex and _steepening(guide, end) > 2:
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


def input_names(systems: int, quality: Sequence[str] = ()) -> list[str]:
    """The systems by number, and then the quality measures by name."""
    numbered = [f"system {number + 1}" for number in range(systems)]
    return numbered + [f"the quality measure {listed([name])}" for name in quality]
