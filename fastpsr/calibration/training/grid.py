"""Many rules and priors fitted to one score set, in as few passes as one fit takes.

Each fit runs on a histogram whose bins stand at their mean scores, so its error is of second
order in the bins' widths. Bins are split until that is negligible for every fit in the grid.
"""

from collections.abc import Sequence

import numpy as np

from fastpsr._types import Floats
from fastpsr.calibration.training import summary
from fastpsr.calibration.training.descent import Outcome
from fastpsr.calibration.training.fitter import Fitter, Start
from fastpsr.calibration.training.problem import Problem
from fastpsr.calibration.training.solution import Solution
from fastpsr.engine.tables import Source, in_memory
from fastpsr.errors import FitError
from fastpsr.roc.bins import Bins
from fastpsr.rules.family import Rule

Grid = Sequence[tuple[Rule, float]]

_WIDEST = 0.02  # in log odds; a bin's share of the gradient is then off by about 0.02² / 24
_REACH = 15.0  # beyond these log odds a trial's slope has stopped changing
_ROUNDS = 4


def solve_grid(fitter: Fitter, grid: Grid) -> list[Solution | FitError]:
    """For each (rule, tau), what `Fitter.solve` would return or raise."""
    if not fitter.used.any():
        return [fitter.solve(*pair) for pair in grid]
    starts = [fitter.warm_start(*pair) for pair in grid]
    results: list[Solution | FitError] = []
    for start, (problem, outcome) in zip(starts, _descents(fitter, grid, starts), strict=True):
        try:
            results.append(fitter.conclude(problem, start, outcome))
        except FitError as error:
            results.append(error)
    return results


def _descents(fitter: Fitter, grid: Grid, starts: list[Start]) -> list[tuple[Problem, Outcome]]:
    """On a small set in memory, else on a fine enough histogram, else on the full data."""

    def descend(stand_in: Source | None) -> list[tuple[Problem, Outcome]]:
        problems = [fitter.problem(*pair, stand_in) for pair in grid]
        return [(p, start.descend(p)) for p, start in zip(problems, starts, strict=True)]

    n_non, n_tar = fitter.summary.counts.tolist()
    if max(n_non, n_tar) <= summary.sample_size(fitter.source):
        return descend(summary.sample(fitter.source, fitter.executor, (n_non, n_tar)).source)
    if fitter.summary.histogram:
        histogram, bins = fitter.summary.histogram
        parts = _parts(fitter, bins, grid, [start.theta for start in starts])
        for _ in range(_ROUNDS):
            chosen = (parts > 0.8) | (np.arange(len(bins)) == parts.argmax())  # never none
            bins = histogram.split(bins, chosen, 4 * parts[chosen])
            ends = descend(in_memory(summary.as_points(histogram.means(bins), bins.shares)))
            parts = _parts(fitter, bins, grid, [outcome.point.theta for _, outcome in ends])
            if parts.max() <= 1:
                return ends
    return descend(None)


def _parts(fitter: Fitter, bins: Bins, grid: Grid, thetas: list[Floats]) -> Floats:
    """Into how many parts each bin must be cut. The mean of a single score is exact already."""
    steepest = np.zeros(len(bins))
    for (rule, tau), theta in zip(grid, thetas, strict=True):
        (slope,), offset = fitter.frame.affine(theta)
        if slope:
            reach = np.array([min(0, -tau) - _REACH, max(0, -tau) + _REACH])
            low, high = np.sort((reach - offset) / slope)
            near = steepest[
                np.searchsorted(bins.high, low) : np.searchsorted(bins.low, high, "right")
            ]
            np.maximum(near, abs(slope) * max(1, (rule.alpha + rule.beta) / 4), out=near)
    return np.asarray(steepest * (bins.high - bins.low) / _WIDEST * (np.maximum(*bins.counts) > 1))
