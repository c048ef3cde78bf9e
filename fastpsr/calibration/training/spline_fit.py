"""The spline calibration that a rule and a prior choose.

1. Several inputs are first fused, by the affine fit for that rule and prior.
2. The spline's *curve* is found on a summary of the scores: `knots` says where it may bend, and
   `bends` how far. A small set is its own summary, and a large one's is a histogram.
3. The rule and the prior set the curve's scale and offset. That is an affine fit to the curved
   scores, so it is confirmed on the full data, and fails and is regularised as any other is.

So where the trials show no bend, the spline is the affine map. Where they show its whole course,
the rules agree, as the paper's discussion expects.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import scipy  # whose modules take time to import, and are loaded at their first use

from fastpsr._types import Array, Floats
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.spline import SplineModel
from fastpsr.calibration.training.bends import likeliest_llrs
from fastpsr.calibration.training.fitter import Fitter
from fastpsr.calibration.training.grid import Grid, solve_grid
from fastpsr.calibration.training.knots import beside_a_tied_class, needed_knots, pieces_for
from fastpsr.calibration.training.solution import Solution
from fastpsr.calibration.training.summary import Summary, masses_at, sample, summarise
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.errors import FitError, InputError, option
from fastpsr.rules.family import Rule

Fuse = Callable[[Array], Floats]

_MOST_SORTED = 1 << 19  # trials: a set up to this size is sorted, and needs no histogram


class SplineFitter:
    """Like `Fitter`, for splines: one system's scores, to which any rule can then be fitted."""

    def __init__(
        self,
        source: Source,
        executor: Executor,
        counts: tuple[int, int],
        regularize: float,
        summary: Summary | None = None,
    ):
        if not summary and sum(counts) <= _MOST_SORTED:
            every = sample(source, executor, counts, _MOST_SORTED)
            summary = Summary.of_points(every.classes, every.counts, every.effective_counts)
        summary = summary or summarise(source, executor, counts)
        self._extent = np.array([summary.low, summary.high])
        self._curve = find_curve(summary)
        curved = [table.mapped(self._curve._llrs) for table in source]
        self._fitter = partial(Fitter, curved, executor, counts, regularize)
        self._summary = summary.mapped(self._curve._llrs)

    def solve(self, rule: Rule, tau: float) -> Solution:
        """Fit, or raise a FitError that says why there is no answer."""
        return self._as_spline(self._fitter(summary=self._summary).solve(rule, tau))

    def solve_grid(self, grid: Grid) -> list[Solution | FitError]:
        """For each (rule, tau), what `solve` would return or raise."""
        return _finished(solve_grid(self._fitter(), grid), self._as_spline)

    def _as_spline(self, line: Solution) -> Solution:
        model = _rescaled(self._curve, line.model.weights[0], line.model.offset)
        return line._replace(model=model, extent=self._extent)


class FusedSplineFitter:
    """`SplineFitter` for several inputs. Each rule has its own fusion, and so its own curve."""

    def __init__(
        self,
        source: Source,
        executor: Executor,
        counts: tuple[int, int],
        regularize: float,
        names: Sequence[str],
    ):
        self._source, self._options = source, (executor, counts, regularize)
        self._fuser = Fitter(source, executor, counts, regularize, names)

    def solve(self, rule: Rule, tau: float) -> Solution:
        return self._as_spline(self._fuser.solve(rule, tau))

    def solve_grid(self, grid: Grid) -> list[Solution | FitError]:
        return _finished(solve_grid(self._fuser, grid), self._as_spline)

    def _as_spline(self, fusion: Solution) -> Solution:
        assert fusion.rule
        found = after_fusion(fusion.model.weights, self._of_fused, fusion.rule, fusion.tau)
        return found._replace(
            extent=fusion.extent,
            notes=list(dict.fromkeys([*fusion.notes, *found.notes])),
            near_collapse=fusion.near_collapse or found.near_collapse,
        )

    def _of_fused(self, fuse: Fuse) -> SplineFitter:
        return SplineFitter([table.mapped(fuse) for table in self._source], *self._options)


def after_fusion(
    weights: Floats, fitter_for: Callable[[Fuse], SplineFitter], rule: Rule, tau: float
) -> Solution:
    """The spline of a weighted sum. `fitter_for` gets the function that makes that sum."""
    found = fitter_for(AffineModel(weights, 0.0)._llrs).solve(rule, tau)
    assert isinstance(found.model, SplineModel)
    return found._replace(model=replace(found.model, fusion=weights))


def _finished(
    lines: list[Solution | FitError], finish: Callable[[Solution], Solution]
) -> list[Solution | FitError]:
    results: list[Solution | FitError] = []
    for line in lines:
        try:
            results.append(line if isinstance(line, FitError) else finish(line))
        except FitError as error:
            results.append(error)
    return results


def find_curve(summary: Summary) -> SplineModel:
    """The spline of one system, but for its scale and offset."""
    (low,), (high,) = summary.low, summary.high
    if low == high:
        raise FitError(
            "all the scores are equal, so no map of them can rise. Check the score column."
        )
    scores, shares = masses_at(summary.classes)
    non, tar = shares
    if tar @ (np.cumsum(non) - non / 2) <= 0.5:  # the AUC, which no outlier can sway
        raise _not_rising()
    trials = shares * summary.effective_counts[:, None]
    spread = 1 / summary.frame.gain[0]
    if summary.separable:
        scores, trials = beside_a_tied_class(scores, trials, spread)
    pieces = pieces_for(scores, trials, spread)
    knots = pieces.knots
    if summary.separable:  # no map is likeliest, so it is a line but for any gaps before outliers
        llrs = 100 * np.r_[0, np.cumsum(scipy.special.softmax(pieces.log_widths))]
    else:
        llrs, is_straight = likeliest_llrs(pieces)
        if not is_straight:
            knots, llrs = _with_modest_ends(knots, llrs, summary.effective_counts)
    kept = needed_knots(knots, llrs)
    return _spline(knots[kept], llrs[kept])


def _with_modest_ends(knots: Floats, llrs: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """Flatten the ends of a spline where its LLRs go beyond what the trials can support.

    Where only one class is left, nothing stops a free map from growing ever steeper. But n
    non-targets cannot show an LR much over n, nor n targets one much under 1 / n. Beyond those, all
    that is left of the map's rise is squeezed into less than 1.
    """
    bounds = np.log(trials[::-1]) * [-1, 1]
    turns = np.interp(bounds, llrs, knots / 2) * 2
    knots, first = np.unique(np.r_[knots, turns], return_index=True)
    llrs = np.r_[llrs, np.clip(bounds, llrs[0], llrs[-1])][first]
    within = np.clip(llrs, *bounds)
    return knots, within + (llrs - within) / (1 + np.abs(llrs - within))


def _rescaled(curve: SplineModel, scale: float, offset: float) -> SplineModel:
    """The curve under the affine map that was fitted to its values."""
    llrs = scale * curve.llrs + offset
    if not llrs[-1] - llrs[0] > 1e-6:
        raise _not_rising()
    return _spline(curve.knots, llrs)


def reaching(model: SplineModel, far: float) -> SplineModel:
    """The spline with knots at ±far, up to which it rises by no more than 1 beyond its ends."""
    knots, llrs = model.knots, model.llrs
    below, above = np.minimum(np.abs(model._llrs(np.array([-far, far])) - llrs[[0, -1]]), 1)
    if knots[0] > -far:
        knots, llrs = np.r_[-far, knots], np.r_[llrs[0] - below, llrs]
    if knots[-1] < far:
        knots, llrs = np.r_[knots, far], np.r_[llrs, llrs[-1] + above]
    return _spline(knots, llrs)


def _not_rising() -> FitError:
    return FitError(
        "targets do not score above non-targets, and a spline can only rise. If lower scores mean "
        f"target, use {option('reverse')}. An affine fit takes either direction."
    )


def _spline(knots: Floats, llrs: Floats) -> SplineModel:
    try:
        return SplineModel(knots, llrs)
    except InputError:
        raise FitError(
            "the scores lie so close together, or so far apart, that no float can hold a spline's "
            "slopes. Rescale them, or remove the outliers."
        ) from None
