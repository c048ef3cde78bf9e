"""The DET and the ROC: how one kind of error trades against the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtr, ndtri

from fastpsr._types import Floats, Mask
from fastpsr.evaluation.curves import Curves
from fastpsr.plots.canvas import Canvas, PlotOptions, as_curves
from fastpsr.plots.lines import (
    FEW_SYSTEMS,
    OFF_SCALE,
    NamedLine,
    curves_on,
    in_view,
    lines_on,
    mains_on,
)
from fastpsr.plots.scales import Limits, Scale, label_in_per_cent, tick_at_round_rates
from fastpsr.roc.dcf import best_point
from fastpsr.scores.scores import Scores

_NO_ERRORS = "no-errors"
_MARGIN = 0.4  # in normal deviates, beyond the ends of a DET curve


def det(
    *systems: Curves | Scores,
    marks: bool | None = None,
    title: str = "",
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the DET curve: the miss rate against the false-alarm rate, on normal-deviate scales.

    The axes reach down to a single error, and up to 50 % unless an EER is near or above that. A
    diamond marks the interpolated EER, and the legend gives its value.

    A square marks each operating point's actual decisions, unless the scores seem to be raw, and a
    circle its minimum DCF. One that is off the scale is drawn pale at the edge, unless you set
    limits. Beyond a curve's crosses it rests on under 30 errors.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    marks : bool, optional
        Whether to draw the squares, circles and crosses. By default, for up to three curves.
    title : str, optional
        The plot's title, as plain text.
    xlim, ylim : (low, high), optional
        The axis limits, in per cent, above 0 and below 100. An end that is None is chosen for you.
    width : float, optional
        The width of a new figure, in inches. A journal's column is about 3.5.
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
    >>> ax = fastpsr.plots.det(fastpsr.curves(scores, label="baseline"), marks=False)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['baseline', 'EER 50.00 %']
    """
    all_curves = _tradeoffs(systems)
    terms = all_curves[0]._terms
    x = Scale(terms.say("{Fa_rate} (%)"), above_0=True, below_100=True, per_cent=True)
    canvas = Canvas(
        PlotOptions(ax, title, xlim, ylim, width),
        x,
        x._replace(label=terms.say("{Miss_rate} (%)")),
        square=True,
    )
    for each in all_curves:
        line = canvas.main(each.label, "DET", *_bent(each.p_fa, each.p_miss))
        line.source = each
        line.draw_only(_is_measured(each, *line.points.T))
        line.remark = f"{each._eer_name} {100 * each._eer:.{2 if each._eer >= 0.001 else 3}f} %"
        canvas.marks("EER", [each._eer], [each._eer], marker="D", mec="white", mew=0.5)
        _mark_operating_points(canvas, each)

    scale = (lambda p: ndtri(np.clip(p, 1e-18, 1 - 1e-15)), ndtr)
    canvas.ax.set_xscale("function", functions=scale)
    canvas.ax.set_yscale("function", functions=scale)
    tick_at_round_rates(canvas.ax.xaxis)
    tick_at_round_rates(canvas.ax.yaxis)
    limits = _det_limits(canvas)
    canvas.view(limits, limits)
    if marks is None:
        marks = len(mains_on(canvas.ax)) <= FEW_SYSTEMS
    _show_marks(canvas, marks)
    _say_if_empty(canvas.ax)
    return canvas.finish()


def roc(
    *systems: Curves | Scores,
    title: str = "",
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ROC: the share of targets accepted, against the false-alarm rate on a log scale.

    That is how face and fingerprint systems are compared. The axis reaches down to a single false
    alarm. With up to three curves, a cross marks where each has 30 false alarms.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    title : str, optional
        The plot's title, as plain text.
    xlim, ylim : (low, high), optional
        The axis limits, in per cent. Those of x must be above 0.
        An end that is None is chosen for you.
    width : float, optional
        The width of a new figure, in inches. A journal's column is about 3.5.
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
    >>> fastpsr.plots.roc(scores, xlim=(1, 100)).get_xscale()
    'log'
    """
    all_curves = _tradeoffs(systems)
    x = Scale(all_curves[0]._terms.say("{Fa_rate} (%)"), above_0=True, per_cent=True)
    y = Scale("True-accept rate (%)", per_cent=True)
    canvas = Canvas(PlotOptions(ax, title, xlim, ylim, width), x, y)
    for each in all_curves:
        p_fa, p_miss = _bent(each.p_fa, each.p_miss)
        line = canvas.main(each.label, "ROC", p_fa, 1 - p_miss)
        line.source = each
        line.draw_only(_is_measured(each, p_fa))
        few_fas, misses = _thirty_errors(each)[1]
        canvas.marks(each._terms.say("30 {false_alarms}"), [few_fas], [1 - misses], marker="x")

    canvas.ax.set_xscale("log")
    tick_at_round_rates(canvas.ax.xaxis)
    label_in_per_cent(canvas.ax.yaxis)
    mains = mains_on(canvas.ax)
    for line in lines_on(canvas.ax):
        line.set_visible(line.is_main or len(mains) <= FEW_SYSTEMS)
    left = canvas.xlim[0] or min(0.1, *(_least(each.p_fa) for each in curves_on(canvas.ax)))
    # The y axis reaches down to where the lowest curve meets the left edge.
    lowest = min(1 - np.interp(-left, -each.p_fa, each.p_miss) for each in curves_on(canvas.ax))
    span = max(1 - lowest, 0.01)
    canvas.view((left, 1), (max(1 - 1.05 * span, -0.02), 1 + 0.02 * span))
    return canvas.finish(clearance=10)  # one of two corners nearly always has that much room


def _tradeoffs(systems: Sequence[Curves | Scores]) -> list[Curves]:
    return [
        replace(each._tradeoff or each, label=each.label, _terms=each._terms)
        for each in as_curves(systems)
    ]


def _is_measured(each: Curves, p_fa: Floats, p_miss: Floats | float = 1.0) -> Mask:
    """Which points have at least the rate of one error. The trials say nothing of the rest."""
    least_fa = min(1 / each._pav.n_non.sum(), _least(each.p_fa)) * (1 - 1e-9)
    least_miss = min(1 / each._pav.n_tar.sum(), _least(each.p_miss)) * (1 - 1e-9)
    return np.asarray((p_fa >= least_fa) & (p_miss >= least_miss))


def _say_if_empty(ax: Axes) -> None:
    """The curve of a system that makes no errors lies infinitely far to the lower left."""
    for text in [each for each in ax.texts if each.get_gid() == _NO_ERRORS]:
        text.remove()
    if not any(each._eer for each in curves_on(ax)):
        words = "No errors at the best\nthreshold, so there\nis no curve."
        ax.text(0.5, 0.45, words, transform=ax.transAxes, ha="center", va="center", gid=_NO_ERRORS)


def _mark_operating_points(canvas: Canvas, each: Curves) -> None:
    priors = [f"prior {point.prior:g}" for point in each._points]
    p_miss, p_fa = np.reshape(list(each._points.values()), (-1, 2)).T
    actual = canvas.marks("actual DCF", p_fa, p_miss, marker="s")
    actual.source = each
    p_miss, p_fa = each._pav.hull
    best = [best_point(point, p_miss, p_fa).place for point in each._points]
    least = canvas.marks("minimum DCF", p_fa[best], p_miss[best], marker="o", mfc="white")
    actual.details = least.details = priors
    few = canvas.marks("30 errors", *_thirty_errors(each).T, marker="x")
    few.details = ["misses", "false alarms"]


def _thirty_errors(each: Curves) -> Floats:
    """The curve's (Pfa, Pmiss) at 30 misses, and at 30 false alarms."""
    few_misses, few_fas = each._thirty
    return np.array(
        [
            [np.interp(few_misses, each.p_miss, each.p_fa), few_misses],
            [few_fas, np.interp(-few_fas, -each.p_fa, each.p_miss)],
        ]
    )


def _det_limits(canvas: Canvas) -> tuple[float, float]:
    """The same limits for both axes, so that equal errors lie on the diagonal."""
    lines = lines_on(canvas.ax)
    curves = [np.c_[each.p_fa, each.p_miss] for each in curves_on(canvas.ax)]
    # Each curve ends where one rate reaches 0. The other rate there should be in view.
    ends = [points[points[:, axis] == 0, 1 - axis].min() for points in curves for axis in (0, 1)]
    ends += [line.points.max(initial=0) for line in lines if line.kind == "minimum DCF"]
    worst_eer = max(line.points.max() for line in lines if line.kind == "EER")
    top = max(min(ndtr(ndtri(max(ends)) + _MARGIN), 0.5), ndtr(ndtri(worst_eer) + _MARGIN))
    top = float(np.clip(top, 0.1, 0.995))

    # The least rate on the part of any curve that is in view, and no less than one error's.
    right, upper = canvas.xlim[1] or top, canvas.ylim[1] or top
    least = [min(right, upper) / 5]
    for each in curves_on(canvas.ax):
        p_fa, p_miss = each.p_fa, each.p_miss
        least.append(max(np.interp(upper, p_miss, p_fa), _least(p_fa)))
        least.append(max(np.interp(-right, -p_fa, p_miss), _least(p_miss)))
    return min(least) / 1.5, top


def _least(rates: Floats) -> float:
    return float(rates[rates > 0].min())


def _show_marks(canvas: Canvas, with_operating_points: bool) -> None:
    """Redraw the marks of every system on the Axes, since its limits may have changed."""
    ax = canvas.ax
    is_zoomed = any(canvas.xlim + canvas.ylim)
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    for line in lines_on(ax):
        if line.kind == OFF_SCALE:
            line.remove()
    for line in lines_on(ax):
        if line.is_main:
            continue
        inside = in_view(ax, line.points)
        line.set(data=line.points[inside].T, clip_on=False, in_layout=False)
        is_meaningless = line.kind == "actual DCF" and line.source and line.source._raw
        is_wanted = line.kind == "EER" or (with_operating_points and not is_meaningless)
        has_pale = line.kind.endswith("DCF") and not (inside.all() or is_zoomed)
        line.set_visible(is_wanted and bool(inside.any() or has_pale))
        if is_wanted and has_pale:
            pale = NamedLine(line.system, OFF_SCALE, [], [])  # with none to export
            pale.update_from(line)
            pale.set(data=np.clip(line.points[~inside], low, high).T, alpha=0.35, zorder=3)
            pale.set_in_layout(False)
            pale.number = line.number
            ax.add_line(pale)


def _bent(p_fa: Floats, p_miss: Floats) -> tuple[Floats, Floats]:
    """Add points along each long tie. It is straight on linear axes, and so is curved on these."""
    deviates = np.abs(np.diff(np.clip(ndtri([p_fa, p_miss]), -9, 9)))
    long = np.flatnonzero(deviates.min(axis=0) > 0.05)
    between = (long[:, None] + ndtr(np.linspace(-4, 4, 25))).ravel()
    every = np.arange(len(p_fa))
    places = np.sort(np.r_[every, between])
    return np.interp(places, every, p_fa), np.interp(places, every, p_miss)
