"""The tandem fusion that minimises a rule's objective.

Like any fit it knows two classes, so the weights of the non-targets and the spoofs say how much
each matters. Its objective is not convex under any rule, and so:

1. The log rule descends on a few trials from several starts, each of which lets nearly all the
   targets pass both lines. The best end goes on to a sample of the trials.
2. Any other rule descends from there.
3. The descent is repeated on the full data, where it takes a few passes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats, Ints
from fastpsr.calibration.model import Convergence
from fastpsr.calibration.tandem import TandemModel
from fastpsr.calibration.training.descent import Point
from fastpsr.calibration.training.fitter import SUGGESTED, guess_for, useful_systems
from fastpsr.calibration.training.grid import Grid
from fastpsr.calibration.training.problem import Problem
from fastpsr.calibration.training.solution import Solution
from fastpsr.calibration.training.summary import Summary, check_slopes, exact_spreads, sample
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Block, Source
from fastpsr.errors import CollapseError, FitError, InputError, SeparationError, option
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.sums import make_scratch
from fastpsr.kernels.tandem import WORKING_ROWS, add_tandem_sums
from fastpsr.notes.note import Note
from fastpsr.rules.family import LOG, Rule, form
from fastpsr.rules.objective import Objective

_OFFSET = -1  # in place of an input
_STARTS = (3.0, 1.0), (6.0, 2.5), (2.0, 0.3)  # each line's (median, spread) on the targets
_PATIENCE = 5  # steps without a gain, which a line that steepens for ever would go on taking
_RESTRAINT = 1e-2  # a penalty that keeps a sample's fit finite, in units of one trial's weight
_FEW_TRIALS = 4.0  # of `_support`: a slope is then within two standard errors of 0
_FAR = 1e3  # spreads: a score this far out on its wrong side can outweigh all the others
_RUNAWAY = 5  # times the log rule's slope: with few errors, the line is becoming a step
_STEEPER = 2  # times that slope, in a fit that did not converge
_IDLE = 2  # a line that is always this far above the other hardly affects the LLR
_PINNED = 50  # the most that a far score adds to a line whose slope it holds near 0
_REGULARIZE = option("regularize", SUGGESTED)
_LINES = "the speaker system", "the countermeasure"


class Layout(NamedTuple):
    """The input that each parameter multiplies. The first `split` are the speaker system's line."""

    inputs: Ints
    split: int

    @property
    def lines(self) -> tuple[slice, slice]:
        """Each one's parameters, of which the last is its offset."""
        return slice(0, self.split), slice(self.split, len(self.inputs))

    def spread(self, of_inputs: Floats, of_offsets: float) -> Floats:
        """A value for each parameter, from one for each input."""
        return np.asarray(np.r_[of_inputs, of_offsets][self.inputs])


@dataclass(frozen=True)
class TandemObjective(Objective):
    """The objective of the tandem fusion's LLRs."""

    layout: Layout

    def _add(self, total: Floats, block: Block) -> Floats:
        sums, scores = total[int(block.target)], block.scores
        steps = (1, len(scores)) if scores.flags.f_contiguous else (scores.shape[1], 1)
        add_tandem_sums(
            form(self.rule, block.target),
            read_only(scores.ravel("A")),
            steps,
            block.weights,
            *self.frame,
            *self.layout,
            self.theta.copy(),
            self.tau,
            -1.0 if block.target else 1.0,
            self.order,
            make_scratch(WORKING_ROWS + len(self.theta))[: WORKING_ROWS + len(self.theta)],
            sums,
        )
        sums[0, 1] += block.mass
        return total


@dataclass(frozen=True, kw_only=True)
class TandemProblem(Problem):
    layout: Layout

    @property
    def _bend(self) -> float:
        """The bend of the LLR adds to that of the cost."""
        return super()._bend + 2

    def _objective(self, theta: Floats, order: int) -> Objective:
        return TandemObjective(self.rule, float(self.tau), self.frame, theta, order, self.layout)


class TandemFitter:
    """Like `Fitter`, for tandem fusions. The first of the `systems` is the speaker system."""

    def __init__(
        self,
        source: Source,
        executor: Executor,
        counts: tuple[int, int],
        regularize: float,
        names: Sequence[str],
        systems: int,
    ):
        if systems < 2:
            raise InputError(
                "--shape tandem fuses a speaker system with a countermeasure, and there is one "
                "system. Give the speaker system's scores and then the countermeasure's, as two "
                "inputs or as in --score asv,cm."
            )
        self._source, self._executor = source, executor
        self._summary = summary = sample(source, executor, counts)
        self._frame = frame = summary.frame
        used, self._notes = useful_systems(source, executor, summary, names)
        speaker, countermeasures, measures = np.split(np.arange(len(used)), [1, systems])
        lines = []
        for name, own in zip(_LINES, (speaker, countermeasures), strict=True):
            if not used[own].any():
                raise FitError(
                    f"the scores of {name} are all equal, or follow from the other system's, so "
                    "there is no tandem to fit. Check the score columns."
                )
            lines.append(np.r_[own[used[own]], measures[used[measures]], _OFFSET])
        self._systems, self._names = systems, names
        self._layout = layout = Layout(np.concatenate(lines), len(lines[0]))
        with np.errstate(over="ignore"):
            extremes = np.abs(np.array([summary.low, summary.high]) - frame.centre) * frame.gain
        self._reach = layout.spread(extremes.max(axis=0), 1.0)
        spreads = exact_spreads(source, executor, frame) if regularize else np.zeros(len(used))
        self._stiffness = layout.spread(regularize * spreads**2, 0.0)
        self._guides: dict[float, Floats] = {}

    def solve(self, rule: Rule, tau: float) -> Solution:
        """Fit, or raise a FitError that says why there is no answer."""
        start = guide = self._guide(tau)
        if rule != LOG:
            start = self._problem(rule, tau, self._summary).descend(guide, _PATIENCE).point.theta
        problem = self._problem(rule, tau)
        if self._summary.size < self._summary.counts.sum():
            problem = replace(problem, sampled=self._problem(rule, tau, self._summary))
        point, converged = problem.descend(start, _PATIENCE)
        support = self._support(problem, point) if converged else np.zeros(2)
        is_thin = support.min() < _FEW_TRIALS and not self._stiffness.any()
        steepening = self._steepness(point.theta) / self._steepness(guide)
        if not converged or (is_thin and not rule.is_convex and steepening.max() > _RUNAWAY):
            raise self._failure(problem, point.theta, steepening)
        value = (point.value - self._stiffness @ point.theta**2 / 2) * problem.prior_cost
        return Solution(
            self._model(point.theta),
            rule,
            tau,
            float(value),
            self._summary.counts,
            np.array([self._summary.low, self._summary.high]),
            self._notes + (self._outliers(point.theta) or [Note("barely_overlap")] * int(is_thin)),
            Convergence(point.step, point.gain, point.condition),
            by_class=problem.by_class(point.theta),
        )

    def solve_grid(self, grid: Grid) -> list[Solution | FitError]:
        """For each (rule, tau), what `solve` would return or raise."""
        results: list[Solution | FitError] = []
        for rule, tau in grid:
            try:
                results.append(self.solve(rule, tau))
            except FitError as error:
                results.append(error)
        return results

    def _problem(self, rule: Rule, tau: float, stand_in: Summary | None = None) -> TandemProblem:
        data, stiffness = (self._source, self._executor), self._stiffness
        if stand_in:
            data = stand_in.source, Executor(threads=1)
            stiffness = stiffness + (self._layout.inputs != _OFFSET) * _RESTRAINT / stand_in.size
        return TandemProblem(
            *data, rule, tau, self._frame, self._reach, stiffness, layout=self._layout
        )

    def _guide(self, tau: float) -> Floats:
        """The log rule's solution on the sample."""
        if tau not in self._guides:
            few = self._problem(LOG, tau, self._summary.thinned)
            ends = [few.descend(self._start(*each), _PATIENCE).point for each in _STARTS]
            best = min(ends, key=lambda point: point.value)
            many = self._problem(LOG, tau, self._summary)
            self._guides[tau] = many.descend(best.theta, _PATIENCE).point.theta
        return self._guides[tau]

    def _start(self, median: float, spread: float) -> Floats:
        """Lines that rise towards the targets, and give those about that median and spread."""
        few, frame = self._summary.thinned, self._frame
        guess = guess_for(few, frame)[:-1]
        guess[self._systems :] = 0
        theta = self._layout.spread(guess, 0.0)
        targets = (few.classes[1].scores - frame.centre) * frame.gain
        for line in self._layout.lines:
            own = theta[line]
            values = np.einsum("ij,j", targets[:, self._layout.inputs[line][:-1]], own[:-1])
            low, middle, high = np.quantile(values, [0.16, 0.5, 0.84])
            scale = 2 * spread / max(high - low, 0.1 * np.abs(own).max(), 1e-6)
            own *= scale
            own[-1] = median - scale * middle
        return theta

    def _model(self, theta: Floats) -> TandemModel:
        parameters = []
        for line in self._layout.lines:
            every = np.zeros(len(self._frame.gain) + 1)
            every[self._layout.inputs[line]] = theta[line]
            with np.errstate(all="ignore"):
                weights, offset = self._frame.affine(every)
            check_slopes(weights)
            parameters.append((weights, offset))
        return TandemModel(*parameters[0], *parameters[1])

    def _steepness(self, theta: Floats) -> Floats:
        """Each line's largest slope."""
        return np.array([np.abs(theta[line][:-1]).max(initial=1e-3) for line in self._layout.lines])

    def _support(self, problem: Problem, point: Point) -> Floats:
        """For each line, about how many trials hold its steepness in place.

        That is the square of its slopes over their variance, which follows from the Hessian.
        """
        trial = float(np.mean(1 / self._summary.effective_counts)) / 2  # its share of the cost
        found = []
        for line in self._layout.lines:
            slopes, basis = point.theta[line][:-1], point.basis[line][:-1]
            found.append((slopes @ slopes) ** 2 / np.square(slopes @ basis).sum())
        return np.asarray(np.array(found) / trial * problem.prior_cost)

    def _outliers(self, theta: Floats) -> list[Note]:
        """A note for each system whose weight is only as large as its farthest score allows."""
        inputs, reach = self._layout.inputs, self._reach
        is_pinned = (inputs < self._systems) & (reach > _FAR) & (np.abs(theta) * reach < _PINNED)
        return [
            Note("outliers_in_fusion", what=f"values of {self._names[inputs[j]]}", reach=reach[j])
            for j in np.flatnonzero(is_pinned)
        ]

    def _failure(self, problem: Problem, theta: Floats, steepening: Floats) -> FitError:
        rule = problem.rule
        remedy = "a larger --regularize" if problem.stiffness.any() else _REGULARIZE
        if (far := self._reach.max()) > _FAR and steepening.max() <= _STEEPER:
            name = self._names[self._layout.inputs[self._reach.argmax()]]
            return FitError(
                f"the tandem fit did not converge, and some values of {name} lie {far:.2g} times "
                f"the usual spread from the rest. Remove those trials, or use {option('clip', 20)}."
            )
        others = self._summary.classes[0].scores
        v, u = (line._llrs(others) for line in self._model(theta)._lines)
        for name, lead in zip(_LINES, (v - u, u - v), strict=True):
            if (lead > _IDLE).all():
                return FitError(
                    f"{name} rejects no trial that the other system would not, so there is no "
                    "tandem to fit. The trials need both non-targets and spoofs, with the speaker "
                    f"system's scores first. If they have, use {option('shape', 'affine')}."
                )
        name = _LINES[int(steepening.argmax())]
        if not rule.is_convex and steepening.max() > _STEEPER:
            return CollapseError(
                f"the {rule.name} rule at tau = {problem.tau:.3g} collapses on these scores: too "
                f"few errors lie near its thresholds, so the line of {name} steepens into a step. "
                f"Use the log rule or more trials, or get a finite fit with {remedy}."
            )
        if steepening.max() > _STEEPER:
            return SeparationError(
                f"{name} has a threshold that rejects no target, or too few to matter, so a "
                "steeper line is always better and none is best. Use more or harder trials, or "
                f"get a finite fit with {remedy}."
            )
        return FitError(
            f"the tandem fit of the {rule.name} rule at tau = {problem.tau:.3g} did not converge. "
            "Check that the trials have both non-targets and spoofs, and that the scores have no "
            f"extreme outliers. Or use {remedy}, or {option('shape', 'affine')}."
        )
