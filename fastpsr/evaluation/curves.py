"""All that the plots show of a set of LLRs, in a few thousand numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import entr, expit, ndtri

from fastpsr._types import Floats, Ints
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.training.summary import as_points
from fastpsr.display.grids import Grid, Page
from fastpsr.display.numbers import rate
from fastpsr.display.shown import Shown
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import together
from fastpsr.engine.tables import in_memory
from fastpsr.evaluation.distributions import Bars, bar_edges
from fastpsr.notes.note import Note
from fastpsr.notes.terms import DETECTION, Terms
from fastpsr.roc.bins import Bins
from fastpsr.roc.curve import Roc
from fastpsr.roc.dcf import Application, best_point
from fastpsr.roc.eer import equal_error_bin, equal_error_rate
from fastpsr.roc.elub import Bounds
from fastpsr.roc.histogram import Histogram, averaging
from fastpsr.roc.pav import Pav, Ranking, resolve
from fastpsr.roc.thresholds import FEW_ERRORS, errors_at
from fastpsr.rules.family import LOG
from fastpsr.rules.objective import Objective

_LOG_ODDS = np.arange(-240, 121) / 20  # of the prior, for the Bayes error
_ECE_LOG_ODDS = math.log(10) * np.arange(-40, 41) / 10
_ROC_STEP = 0.008  # in standard deviations along the DET curve: finer than a printed line


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Shown):
    """All that `fastpsr.plots` shows of a set of LLRs, in a few thousand numbers.

    Make it with `fastpsr.curves`. Any number of plots can then be drawn without reading the scores.

    Its three read-only arrays are points of the ROC, from accepting every trial to accepting none.
    Each point is exact, but a large set keeps only as many as a plot can show.

    Attributes
    ----------
    label : str
        Its name in a legend.
    thresholds : ndarray of float
        In rising order, as natural-log LLRs: after any conversion, model and bounds. A trial at or
        above a threshold is accepted. The last accepts none, not even an infinite LLR.
    p_miss, p_fa : ndarray of float
        The miss and false-alarm rates at each threshold, as fractions of each class's weight.
    warnings : tuple of Note
        What `curves` warned of.

    Examples
    --------
    >>> from fastpsr import Scores, curves
    >>> found = curves(Scores([0.5, 2.0], [-1.0, 1.0]))
    >>> found.thresholds.round(2).tolist()
    [-1.0, 0.5, 1.0, 2.0, 2.0]
    >>> found.p_miss.tolist(), found.p_fa.tolist()
    ([0.0, 0.0, 0.5, 0.5, 1.0], [1.0, 0.5, 0.5, 0.0, 0.0])
    """

    label: str
    _pav: Pav
    _roc: Floats  # rows of thresholds, Pmiss and Pfa: exact points of the ROC
    _eer: float  # the interpolated one, which lies on the curve
    _thirty: Floats  # the least Pmiss and Pfa that rest on 30 errors; NaN where none does
    _points: dict[Application, tuple[float, float]]  # the actual (Pmiss, Pfa) of each
    _bayes: Floats  # rows of prior log odds, actual DCF, and the best DCF, Pmiss and Pfa
    _ece: Floats  # rows of prior log odds and of the actual, PAV and neutral values, in bits
    _bars: Bars
    _bounds: Bounds | None  # to which the LLRs were clipped
    _raw: str = ""  # what to call them on an axis, if they seem to be raw scores
    _tradeoff: "Curves | None" = None  # what the DET and the ROC show, if that is of other weights
    _eer_name: str = "EER"
    _terms: Terms = DETECTION
    warnings: tuple[Note, ...] = ()

    def _rows(self) -> list[list[Any]]:
        return [["threshold", "p_miss", "p_fa"], *self._roc.T.tolist()]

    def _page(self, terms: Terms | None = None) -> Page:
        """A table of up to 11 evenly spaced points of the curve."""
        terms = terms or self._terms
        points = self._roc.T[np.unique(np.linspace(0, len(self.p_fa) - 1, 11).round().astype(int))]
        rows = [[f"{threshold:.6g}", *map(rate, rates)] for threshold, *rates in points.tolist()]
        about = [
            *filter(None, [self.label]),
            f"{len(rows)} of the curve's {len(self.p_fa):,} points",
        ]
        return Page(about, [Grid.of(["Threshold", terms.p_miss, terms.p_fa], rows, left=0)], terms)

    def __repr__(self) -> str:
        return f"<Curves {self.label!r}>"

    @property
    def thresholds(self) -> Floats:
        """Rising natural-log LLRs, from which a trial is accepted."""
        return self._row(0)

    @property
    def p_miss(self) -> Floats:
        """The fraction of the targets below each threshold."""
        return self._row(1)

    @property
    def p_fa(self) -> Floats:
        """The fraction of the non-targets at or above each threshold."""
        return self._row(2)

    def _row(self, number: int) -> Floats:
        row: Floats = self._roc[number]
        row.flags.writeable = False
        return row


def find_curves(
    llrs: Llrs, points: Sequence[Application], executor: Executor
) -> tuple[Curves, Ranking]:
    """The passes behind `curves`."""
    every_prior = [Application(prior) for prior in expit(_LOG_ODDS).tolist()]
    with llrs.watching() as source:
        fine, coarse = Histogram(source, executor), Histogram(source, executor, 11)
        roots, bins = executor.reduce(source, fine.roots_with(coarse))
        ranking = resolve(fine, roots, [equal_error_bin], "close")
        # A lone trial's step belongs at its score, and a small set's bins are wide.
        bins = coarse.detailed(bins, lone_trials=True)
        edges, bulk = bar_edges(bins)
        thresholds = np.r_[-_LOG_ODDS, [at.threshold for at in points], edges]
        last = together(averaging(bins), errors_at(thresholds))
        means, errors = executor.reduce(source, last)
    rates = errors.rates
    at_priors, at_points, at_edges = np.split(rates, [len(every_prior), -len(edges)], axis=1)

    p_miss, p_fa = Roc(*bins.masses).rates
    with np.errstate(over="ignore"):
        lows = np.r_[bins.low, np.nextafter(bins.high[-1], np.inf)]
        tar_density, non_density = np.diff(at_edges) / np.diff(edges)
    best = [best_point(at, *ranking.roc.hull.rates)[:3] for at in every_prior]
    ece = _cross_entropy(bins, means, ranking.pav)
    log_cost = ece[1, len(_ECE_LOG_ODDS) // 2] * math.log(2)  # at even odds, it is Cllr
    ranking = ranking.with_log_cost(log_cost)
    summary = Curves(
        label="",
        _pav=ranking.pav,
        _roc=np.array([lows, p_miss, p_fa])[:, _thinned(p_miss, p_fa)],
        _eer=equal_error_rate(ranking.roc),
        _thirty=_least_reliable_rates(bins, p_miss, p_fa),
        _points=dict(zip(points, at_points.T.tolist(), strict=True)),
        _bayes=np.c_[_LOG_ODDS, list(map(Application.dcf, every_prior, *at_priors)), best].T,
        _ece=ece,
        _bars=Bars(edges, tar_density, -non_density, bulk),
        _bounds=llrs.bounds,
    )
    return summary, ranking


def _thinned(p_miss: Floats, p_fa: Floats) -> Ints:
    """The points on either side of each step along the DET curve."""
    misses, false_alarms = np.clip(ndtri([p_miss, p_fa]), -9, 9)
    steps = np.flatnonzero(np.diff(np.floor((misses - false_alarms) / _ROC_STEP)))
    long = steps[np.diff(misses - false_alarms)[steps] > _ROC_STEP]
    return np.unique(np.r_[0, long, steps + 1, len(p_miss) - 1])


def _least_reliable_rates(bins: Bins, p_miss: Floats, p_fa: Floats) -> Floats:
    """The least Pmiss, and the least Pfa, that rest on enough errors. NaN where none does."""
    non, tar = bins.counts
    enough = (
        p_miss[1:][np.cumsum(tar) >= FEW_ERRORS],
        p_fa[-2::-1][np.cumsum(non[::-1]) >= FEW_ERRORS],
    )
    return np.array([rates[0] if len(rates) else np.nan for rates in enough])


def _cross_entropy(bins: Bins, means: tuple[Floats, Floats], pav: Pav) -> Floats:
    """From the bins' means, which for bins this fine is good to about six digits."""
    points = in_memory(as_points(means, bins.shares))
    taus = _ECE_LOG_ODDS.tolist()
    actual = [Objective.of_llrs(LOG, tau).over(points, Executor(threads=1)).value for tau in taus]
    least = [pav.min_objective(tau=tau) for tau in taus]
    neutral = entr(expit(_ECE_LOG_ODDS)) + entr(expit(-_ECE_LOG_ODDS))
    with np.errstate(over="ignore"):
        return np.vstack([_ECE_LOG_ODDS, np.array([actual, least, neutral]) / math.log(2)])
