"""The field's usual plots of how well LLRs discriminate, and how well they are calibrated."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator, PercentFormatter
from scipy.special import ndtr, ndtri

from fastpsr._types import Floats
from fastpsr.evaluation.curves import Curves
from fastpsr.plots.canvas import Canvas, curves_on, summaries
from fastpsr.roc.dcf import best_point
from fastpsr.trials.scores import Scores

_RATES = (*(10.0**-n for n in range(12, 1, -1)), 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
_MARGIN = 0.4  # in normal deviates, beyond the ends of a DET curve
_MARK: dict[str, Any] = {"linestyle": "none", "markersize": 6, "zorder": 3}


def det(*systems: Curves | Scores, ax: Axes | None = None) -> Axes:
    """The miss rate against the false-alarm rate, each on the normal-deviate scale.

    The axes reach down to a single error. Beyond a curve's crosses it rests on under 30 errors.
    An operating point with no errors of one kind is off that scale, and is drawn at the edge.
    """
    canvas, all_curves = (
        Canvas(ax, "False-alarm rate (%)", "Miss rate (%)", square=True),
        summaries(systems),
    )
    lows = np.min([[row[row > 0].min() for row in each._roc[:0:-1]] for each in all_curves], axis=0)
    highest = max(map(_highest_rate, all_curves))
    if canvas.ax.get_xscale() == "function":  # drawn on before
        lows = np.minimum(lows, 2 * np.array([canvas.ax.get_xlim()[0], canvas.ax.get_ylim()[0]]))
        highest = max(highest, ndtr(ndtri(canvas.ax.get_xlim()[1]) - _MARGIN))
    top = float(np.clip(ndtr(ndtri(highest) + _MARGIN), 0.1, 0.995))
    lows = np.minimum(lows / 2, top / 10)

    def mark(
        label: str, name: str, p_miss: Any, p_fa: Any, details: list[str], **style: Any
    ) -> None:
        curve = canvas.line(label, name, p_fa, p_miss, **_MARK, clip_on=False, **style)
        curve.set_data(np.clip(p_fa, lows[0], top), np.clip(p_miss, lows[1], top))
        curve.details = details

    for each in all_curves:
        _, p_miss, p_fa = each._roc
        label, (hull_miss, hull_fa) = each.label, each._pav.hull
        colour = canvas.system(label, "DET", *_bent(p_fa, p_miss))
        priors = [f"prior {point.prior:g}" for point in each._points]
        actual_miss, actual_fa = np.reshape(list(each._points.values()), (-1, 2)).T
        mark(label, "actual DCF", actual_miss, actual_fa, priors, color=colour, marker="s")
        best = [best_point(point, hull_miss, hull_fa).place for point in each._points]
        hollow = {"color": colour, "marker": "o", "markerfacecolor": "white"}
        mark(label, "minimum DCF", hull_miss[best], hull_fa[best], priors, **hollow)
        few_misses, few_fas = each._thirty
        misses = [few_misses, np.interp(-few_fas, -p_fa, p_miss)]
        false_alarms = [np.interp(few_misses, p_miss, p_fa), few_fas]
        kinds = ["misses", "false alarms"]
        mark(label, "30 errors", misses, false_alarms, kinds, color=colour, marker="x")
    scale = (lambda p: ndtri(np.clip(p, 1e-18, 1 - 1e-15)), ndtr)
    canvas.ax.set_xscale("function", functions=scale)
    canvas.ax.set_yscale("function", functions=scale)
    for axis, low in zip((canvas.ax.xaxis, canvas.ax.yaxis), lows, strict=True):
        ticks = [rate for rate in _RATES if rate >= low]
        axis.set_major_locator(FixedLocator(ticks))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(
            FuncFormatter(lambda rate, _: np.format_float_positional(100 * rate, 10, trim="-"))
        )
    if lows[0] < 1e-4:
        canvas.ax.tick_params(axis="x", labelrotation=90)
    canvas.ax.set(xlim=(lows[0], top), ylim=(lows[1], top))
    return canvas.finish("upper right")


def bayes(*systems: Curves | Scores, ax: Axes | None = None) -> Axes:
    """The Bayes error rate against the prior, divided by that of deciding on the prior alone."""
    canvas = Canvas(ax, "Prior log odds (natural log)", "Normalised Bayes error rate")
    for each in summaries(systems):
        log_odds, actual, least, p_miss, p_fa = each._bayes
        colour = canvas.system(each.label, "actual", log_odds, actual)
        canvas.line(
            each.label, "minimum", log_odds, least, color=colour, linestyle="--", linewidth=1
        )
        enough = np.flatnonzero((p_miss >= each._thirty[0]) & (p_fa >= each._thirty[1]))
        ends = np.r_[enough[:1], enough[-1:]]
        canvas.line(
            each.label, "30 errors", log_odds[ends], least[ends], **_MARK, color=colour, marker="x"
        )
    canvas.guide("prior alone", log_odds[[0, -1]], [1, 1], linestyle=":")
    canvas.ax.set(xlim=log_odds[[0, -1]], ylim=(0, _top(canvas.ax, 1.25)))
    return canvas.finish()


def ece(*systems: Curves | Scores, ax: Axes | None = None) -> Axes:
    """The empirical cross-entropy against the prior. At even odds it is Cllr."""
    canvas = Canvas(ax, "Prior log odds (base 10)", "Empirical cross-entropy (bits)")
    for each in summaries(systems):
        log_odds, actual, least, neutral = each._ece
        x = log_odds / math.log(10)
        colour = canvas.system(each.label, "actual", x, actual)
        canvas.line(each.label, "after PAV", x, least, color=colour, linestyle="--", linewidth=1)
    canvas.guide("prior alone", x, neutral, linestyle=":")
    canvas.ax.set(xlim=x[[0, -1]], ylim=(0, _top(canvas.ax, 1.25)))
    return canvas.finish("upper right")


def tippett(*systems: Curves | Scores, ax: Axes | None = None) -> Axes:
    """For each class, the share of its trials whose likelihood ratio is at least x."""
    canvas, ends = (
        Canvas(ax, "Log-likelihood ratio x (base 10)", "Trials with at least x (%)"),
        [0.0],
    )
    for each in summaries(systems):
        thresholds, p_miss, p_fa = each._roc[:, np.isfinite(each._roc[0])]
        x, steps = thresholds / math.log(10), {"drawstyle": "steps-pre"}
        colour = canvas.system(each.label, "targets", x, 1 - p_miss, **steps)
        canvas.line(each.label, "non-targets", x, p_fa, color=colour, linestyle="--", **steps)
        ends += list(each._bins[0][[0, -1]] / math.log(10))
    canvas.guide("likelihood ratio 1", [0, 0], [0, 1], linestyle=":")
    margin = np.ptp(ends) / 30
    canvas.ax.set(xlim=(min(ends) - margin, max(ends) + margin), ylim=(-0.02, 1.02))
    canvas.ax.yaxis.set_major_formatter(PercentFormatter(1, symbol=""))
    return canvas.finish()


def distributions(*systems: Curves | Scores, ax: Axes | None = None) -> Axes:
    """A histogram of each class, without its outermost 0.2 % or any far floor of scores."""
    canvas = Canvas(ax, "Score, or LLR (natural log)", "Density (per unit of score)")
    for each in summaries(systems):
        edges, densities = each._bins
        x, (non, tar) = edges.repeat(2), np.pad(densities.repeat(2, axis=1), ((0, 0), (1, 1)))
        colour = canvas.system(each.label, "targets", x, tar)
        canvas.line(each.label, "non-targets", x, non, color=colour, linestyle="--", linewidth=1.1)
        canvas.ax.fill_between(x, tar, color=colour, alpha=0.15, linewidth=0)
    canvas.ax.set_ylim(0, 1.05 * canvas.ax.dataLim.ymax or 1)
    return canvas.finish()


def _highest_rate(curves: Curves) -> float:
    """Of either kind, where the DET curve leaves the axes or an operating point is marked."""
    _, p_miss, p_fa = curves._roc
    return float(
        max(
            p_fa[p_miss == 0].min(),
            p_miss[p_fa == 0].min(),
            *np.ravel(list(curves._points.values())),
        )
    )


def _top(ax: Axes, most: float) -> float:
    """An upper limit that leaves the curves readable when they are all far below the guide."""
    heights = [np.max(c.points[:, 1], initial=0) for c in curves_on(ax) if c.title != "prior alone"]
    return float(np.clip(1.6 * np.max(heights), 1e-6, most))


def _bent(p_fa: Floats, p_miss: Floats) -> tuple[Floats, Floats]:
    """Add points along each long tie. It is straight on the ROC, and so is curved on the DET."""
    deviates = np.abs(np.diff(np.clip(ndtri([p_fa, p_miss]), -9, 9)))
    long = np.flatnonzero(deviates.min(axis=0) > 0.05)
    between = (long[:, None] + ndtr(np.linspace(-4, 4, 25))).ravel()
    every = np.arange(len(p_fa))
    places = np.sort(np.r_[every, between])
    return np.interp(places, every, p_fa), np.interp(places, every, p_miss)
