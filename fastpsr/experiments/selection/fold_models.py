"""Each candidate's model for each pair of folds, fitted to the summaries of the other folds."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from fastpsr._types import Floats
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.conditional import Part
from fastpsr.calibration.model import PlainModel
from fastpsr.calibration.training.fitter import Fitter
from fastpsr.calibration.training.solution import Solution
from fastpsr.calibration.training.spline_fit import Fuse, SplineFitter, after_fusion
from fastpsr.calibration.training.summary import Summary, normalised
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Block, in_memory
from fastpsr.errors import CollapseError
from fastpsr.experiments.selection.fold_summaries import FoldHistograms, summarise_folds
from fastpsr.experiments.selection.results import Candidate
from fastpsr.rules.family import Rule
from fastpsr.trials.folds import Folds


class FoldFitter:
    """One group's folds. Raises MissingTrials if what is left without some lacks a class.

    Its lists of sets and of models begin with the whole group's, and go on with one for each pair.
    """

    def __init__(self, fitter: Fitter, part: Part, folds: Folds, regularize: float):
        self._fitter, self._regularize = fitter, regularize
        fusion = AffineModel(part.model.weights[fitter.used], part.model.offset)
        self._summaries = summaries = summarise_folds(fitter, part.source, folds, fusion)
        self.pairs: list[int] = summaries.pairs.tolist()
        self._masks = [folds.apart(pair, summaries.pairs) for pair in self.pairs]
        every_pair = np.ones(len(self.pairs), bool)
        sets = [summaries.points(mask) for mask in [every_pair, *self._masks]]
        masses = np.array([[side.mass for side in classes] for classes in sets])
        self._shares = masses / masses[0]
        self._sets = [list(map(normalised, classes)) for classes in sets]

    @property
    def landmarks(self) -> Floats | None:
        """For one system, rising scores that span all the trials', and lie close in the tails."""
        if not isinstance(self._summaries, FoldHistograms):
            return None
        bins = self._summaries.bins
        return np.asarray(np.r_[bins.low, bins.high[-1]])

    def models(self, candidate: Candidate) -> Sequence[PlainModel]:
        """One for each of the `pairs`. Raises FitError if any has no fit."""
        rule, tau = candidate.rule, candidate.tau or 0.0
        if rule is None:
            assert isinstance(self._summaries, FoldHistograms)
            return [self._summaries.pav(mask) for mask in self._masks]
        fit = self._splines if candidate.shape == "spline" else self._lines
        _, *of_pairs = fit(rule, tau)
        return of_pairs

    def _lines(self, rule: Rule, tau: float) -> list[AffineModel]:
        """The whole group's line must be clear of collapse, and the others start from it."""
        fitter, models = self._fitter, []
        start = fitter.warm_start(rule, tau)
        for classes in self._sets:
            problem = fitter.problem(rule, tau, in_memory(classes))
            outcome = problem.descend(start.theta)
            found = fitter.conclude(problem, start, outcome)
            if classes is self._sets[0]:
                if found.near_collapse:
                    raise CollapseError
                start = start._replace(theta=outcome.point.theta)
            models.append(AffineModel(*fitter.frame.affine(outcome.point.theta)))
        return models

    def _splines(self, rule: Rule, tau: float) -> list[PlainModel]:
        if len(self._fitter.used) == 1:
            return [_unless_collapsing(fitter.solve(rule, tau)) for fitter in self._spline_fitters]
        return [
            _unless_collapsing(
                after_fusion(line.weights, partial(self._of_fused, number), rule, tau)
            )
            for number, line in enumerate(self._lines(rule, tau))
        ]

    def _of_fused(self, number: int, fuse: Fuse) -> SplineFitter:
        classes = [side._replace(scores=fuse(side.scores)[:, None]) for side in self._sets[number]]
        return self._spline_fitter(number, classes)

    @cached_property
    def _spline_fitters(self) -> list[SplineFitter]:
        """One system's curves do not depend on the rule."""
        return [self._spline_fitter(*each) for each in enumerate(self._sets)]

    def _spline_fitter(self, number: int, classes: list[Block]) -> SplineFitter:
        whole, shares = self._fitter.summary, self._shares[number]
        counts = np.ceil(whole.counts * shares).astype(np.int64)
        summary = Summary.of_points(classes, counts, whole.effective_counts * shares)
        n_non, n_tar = counts.tolist()
        return SplineFitter(
            summary.source, Executor(threads=1), (n_non, n_tar), self._regularize, summary=summary
        )


def _unless_collapsing(found: Solution) -> PlainModel:
    if found.near_collapse:
        raise CollapseError
    return found.model
