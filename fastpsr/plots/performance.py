"""The field's usual plots of how well LLRs discriminate, and how well they are calibrated."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, NullLocator, PercentFormatter
from scipy.special import ndtr, ndtri

from fastpsr._types import Floats
from fastpsr.evaluation.curves import Curves
from fastpsr.plots.canvas import Canvas, as_curves, lines_on
from fastpsr.roc.dcf import best_point
from fastpsr.trials.scores import Scores

_RATES = (*(10.0**-n for n in range(12, 1, -1)), 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
_MARGIN = 0.4  # in normal deviates, beyond the ends of a DET curve


def det(*systems: Curves | Scores, ax: Axes | None = None) -> Axes:
    """Draw the DET curve: the miss rate against the false-alarm rate, on normal-deviate scales.

    A square marks each operating point's actual decisions, and a circle its minimum DCF. The axes
    reach down to a single error. Beyond a curve's crosses it rests on under 30 errors. An
    operating point with no errors of one kind is off that scale, and is drawn at the edge.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import fastpsr
    >>> scores = fastpsr.Scores(tar=[0.5, 2.0], non=[-1.0, 1.0])
    >>> ax = fastpsr.plots.det(fastpsr.curves(scores, label="baseline", priors=[0.05]))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['baseline', 'actual DCF', 'minimum DCF', '30 errors']
    """
    canvas = Canvas(ax, "False-alarm rate (%)", "Miss rate (%)", square=True)
    all_curves = as_curves(systems)
    lows, top = _det_limits(canvas.ax, all_curves)

    def mark(kind: str, p_fa: Any, p_miss: Any, details: list[str], **style: Any) -> None:
        line = canvas.marks(kind, p_fa, p_miss, clip_on=False, **style)
        line.set_data(np.clip(p_fa, lows[0], top), np.clip(p_miss, lows[1], top))
        line.details = details

    for each in all_curves:
        _, p_miss, p_fa = each._roc
        canvas.main(each.label, "DET", *_bent(p_fa, p_miss))
        priors = [f"prior {point.prior:g}" for point in each._points]
        actual_miss, actual_fa = np.reshape(list(each._points.values()), (-1, 2)).T
        mark("actual DCF", actual_fa, actual_miss, priors, marker="s")
        hull_miss, hull_fa = each._pav.hull
        best = [best_point(point, hull_miss, hull_fa).place for point in each._points]
        mark("minimum DCF", hull_fa[best], hull_miss[best], priors, marker="o", mfc="white")
        few_misses, few_fas = each._thirty
        misses = [few_misses, np.interp(-few_fas, -p_fa, p_miss)]
        false_alarms = [np.interp(few_misses, p_miss, p_fa), few_fas]
        mark("30 errors", false_alarms, misses, ["misses", "false alarms"], marker="x")
    scale = (lambda p: ndtri(np.clip(p, 1e-18, 1 - 1e-15)), ndtr)
    canvas.ax.set_xscale("function", functions=scale)
    canvas.ax.set_yscale("function", functions=scale)
    for axis, low in zip((canvas.ax.xaxis, canvas.ax.yaxis), lows, strict=True):
        axis.set_major_locator(FixedLocator([rate for rate in _RATES if rate >= low]))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(lambda p, _: np.format_float_positional(100 * p, 10, trim="-"))
    if lows[0] < 1e-4:
        canvas.ax.tick_params(axis="x", labelrotation=90)
    canvas.ax.set(xlim=(lows[0], top), ylim=(lows[1], top))
    return canvas.finish("upper right")


def bayes(*systems: Curves | Scores, ax: Axes | None = None) -> Axes:
    """Draw the normalised Bayes error rate against the prior's natural-log odds.

    At prior p it is (p Pmiss + (1 - p) Pfa) / min(p, 1 - p), so 1 is the cost of deciding on the
    prior alone. The solid line decides at the Bayes threshold, and the dashed one at the best.
    Beyond the crosses, the minimum rests on under 30 errors.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import fastpsr
    >>> scores = fastpsr.Scores(tar=[0.5, 2.0], non=[-1.0, 1.0])
    >>> fastpsr.plots.bayes(scores).get_ylabel()
    'Normalised Bayes error rate'
    """
    canvas = Canvas(ax, "Prior log odds (natural log)", "Normalised Bayes error rate")
    for each in as_curves(systems):
        log_odds, actual, least, p_miss, p_fa = each._bayes
        canvas.main(each.label, "actual", log_odds, actual)
        canvas.line("minimum", log_odds, least, linestyle="--", linewidth=1)
        enough = np.flatnonzero((p_miss >= each._thirty[0]) & (p_fa >= each._thirty[1]))
        ends = np.r_[enough[:1], enough[-1:]]
        canvas.marks("30 errors", log_odds[ends], least[ends], marker="x")
    canvas.guide("prior alone", log_odds[[0, -1]], [1, 1])
    canvas.ax.set(xlim=log_odds[[0, -1]], ylim=(0, _top(canvas.ax)))
    return canvas.finish()


def ece(*systems: Curves | Scores, ax: Axes | None = None) -> Axes:
    """Draw the empirical cross-entropy, in bits, against the prior's base-10 log odds.

    It is the paper's equation 3 for the logarithmic rule, and at even odds it is Cllr. The dashed
    line is its value after PAV, and the dotted one that of LLRs that are all 0.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import fastpsr
    >>> scores = fastpsr.Scores(tar=[0.5, 2.0], non=[-1.0, 1.0])
    >>> fastpsr.plots.ece(scores).get_ylabel()
    'Empirical cross-entropy (bits)'
    """
    canvas = Canvas(ax, "Prior log odds (base 10)", "Empirical cross-entropy (bits)")
    for each in as_curves(systems):
        log_odds, actual, least, neutral = each._ece
        x = log_odds / math.log(10)
        canvas.main(each.label, "actual", x, actual)
        canvas.line("after PAV", x, least, linestyle="--", linewidth=1)
    canvas.guide("prior alone", x, neutral)
    canvas.ax.set(xlim=x[[0, -1]], ylim=(0, _top(canvas.ax)))
    return canvas.finish("upper right")


def tippett(*systems: Curves | Scores, ax: Axes | None = None) -> Axes:
    """Draw a Tippett plot: the share of each class whose base-10 LLR is at least x.

    At x = 0, the curves give the rates of misleading evidence.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import fastpsr
    >>> scores = fastpsr.Scores(tar=[0.5, 2.0], non=[-1.0, 1.0])
    >>> fastpsr.plots.tippett(scores).get_xlabel()
    'Log-likelihood ratio x (base 10)'
    """
    canvas = Canvas(ax, "Log-likelihood ratio x (base 10)", "Trials with at least x (%)")
    ends = [0.0]
    for each in as_curves(systems):
        thresholds, p_miss, p_fa = each._roc[:, np.isfinite(each._roc[0])]
        x = thresholds / math.log(10)
        canvas.main(each.label, "targets", x, 1 - p_miss, drawstyle="steps-pre")
        canvas.line("non-targets", x, p_fa, linestyle="--", drawstyle="steps-pre")
        ends += list(each._bins[0][[0, -1]] / math.log(10))
    canvas.guide("likelihood ratio 1", [0, 0], [0, 1])
    margin = np.ptp(ends) / 30
    canvas.ax.set(xlim=(min(ends) - margin, max(ends) + margin), ylim=(-0.02, 1.02))
    canvas.ax.yaxis.set_major_formatter(PercentFormatter(1, symbol=""))
    return canvas.finish()


def distributions(*systems: Curves | Scores, ax: Axes | None = None) -> Axes:
    """Draw a histogram of each class, as a density per unit of score.

    Each class has unit area, but its outermost 0.2 % and any far floor of scores are left out.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import fastpsr
    >>> scores = fastpsr.Scores(tar=[0.5, 2.0], non=[-1.0, 1.0])
    >>> ax = fastpsr.plots.distributions(scores)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['targets', 'non-targets']
    """
    canvas = Canvas(ax, "Score, or LLR (natural log)", "Density (per unit of score)")
    for each in as_curves(systems):
        edges, densities = each._bins
        x = edges.repeat(2)
        non, tar = np.pad(densities.repeat(2, axis=1), ((0, 0), (1, 1)))
        canvas.main(each.label, "targets", x, tar)
        canvas.line("non-targets", x, non, linestyle="--", linewidth=1.1)
        canvas.ax.fill_between(x, tar, color=canvas.colour, alpha=0.15, linewidth=0)
    canvas.ax.set_ylim(0, 1.05 * canvas.ax.dataLim.ymax or 1)
    return canvas.finish()


def _det_limits(ax: Axes, all_curves: list[Curves]) -> tuple[Floats, float]:
    """The lowest (Pfa, Pmiss) to show, and the highest of either.

    They take in a single error, the ends of each curve and every operating point.
    """
    lowest = []
    highest = []
    for each in all_curves:
        _, p_miss, p_fa = each._roc
        lowest.append([p_fa[p_fa > 0].min(), p_miss[p_miss > 0].min()])
        highest += [p_fa[p_miss == 0].min(), p_miss[p_fa == 0].min()]
        highest += [max(rates) for rates in each._points.values()]
    if ax.get_xscale() == "function":  # an earlier DET on this Axes stays in view
        lowest.append([2 * ax.get_xlim()[0], 2 * ax.get_ylim()[0]])
        highest.append(ndtr(ndtri(ax.get_xlim()[1]) - _MARGIN))
    top = float(np.clip(ndtr(ndtri(max(highest)) + _MARGIN), 0.1, 0.995))
    return np.minimum(np.min(lowest, axis=0) / 2, top / 10), top


def _top(ax: Axes) -> float:
    """An upper limit that leaves the curves readable when they are all far below the guide."""
    lines = [line for line in lines_on(ax) if line.kind != "prior alone"]
    heights = [np.max(line.points[:, 1], initial=0) for line in lines]
    return float(np.clip(1.6 * np.max(heights), 1e-6, 1.25))


def _bent(p_fa: Floats, p_miss: Floats) -> tuple[Floats, Floats]:
    """Add points along each long tie. It is straight on the ROC, and so is curved on the DET."""
    deviates = np.abs(np.diff(np.clip(ndtri([p_fa, p_miss]), -9, 9)))
    long = np.flatnonzero(deviates.min(axis=0) > 0.05)
    between = (long[:, None] + ndtr(np.linspace(-4, 4, 25))).ravel()
    every = np.arange(len(p_fa))
    places = np.sort(np.r_[every, between])
    return np.interp(places, every, p_fa), np.interp(places, every, p_miss)
