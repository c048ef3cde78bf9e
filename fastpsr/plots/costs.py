"""What some LLRs cost at each prior, beside the least that calibration could make it."""

import numpy as np
from matplotlib.axes import Axes

from fastpsr.evaluation.curves import Curves
from fastpsr.plots.canvas import Canvas, PlotOptions, as_curves
from fastpsr.plots.lines import lines_on
from fastpsr.plots.scales import Base, Limits, Scale, log_base
from fastpsr.scores.scores import Scores


def bayes(
    *systems: Curves | Scores,
    base: Base = "e",
    title: str = "",
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the normalised Bayes error rate against the prior's log odds.

    At prior p it is (p Pmiss + (1 - p) Pfa) / min(p, 1 - p), so 1 is the cost of deciding on the
    prior alone. The solid line decides at the Bayes threshold, and the dashed one at the best.
    Beyond the crosses, the minimum rests on under 30 errors.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    base : {"e", 10}, default "e"
        The base of the log odds, which in natural logs run from -12 to 6.
    title : str, optional
        The plot's title, as plain text.
    xlim, ylim : (low, high), optional
        The axis limits, with x in that base. An end that is None is chosen for you.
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
    >>> fastpsr.plots.bayes(scores).get_ylabel()
    'Normalised Bayes error rate'
    """
    all_curves, (name, unit) = as_curves(systems), log_base(base)
    axes = Scale(f"Prior log odds ({name})", unit=unit), Scale("Normalised Bayes error rate")
    canvas = Canvas(PlotOptions(ax, title, xlim, ylim, width), *axes)
    for each in all_curves:
        log_odds, actual, least, p_miss, p_fa = each._bayes
        x = log_odds / unit
        canvas.pair(each.label, ("actual", "minimum"), x, (actual, least))
        enough = np.flatnonzero((p_miss >= each._thirty[0]) & (p_fa >= each._thirty[1]))
        ends = np.r_[enough[:1], enough[-1:]]
        canvas.marks("30 errors", x[ends], least[ends], marker="x")
    canvas.guide("prior alone", x[[0, -1]], [1, 1])
    canvas.view((x[0], x[-1]), (0, _top(canvas.ax)))
    return canvas.finish()


def ece(
    *systems: Curves | Scores,
    base: Base = 10,
    title: str = "",
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the empirical cross-entropy, in bits, against the prior's log odds.

    It is the paper's equation 3 for the logarithmic rule, and at even odds it is Cllr. The dashed
    line is its value after PAV, and the dotted one that of LLRs that are all 0.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    base : {"e", 10}, default 10
        The base of the log odds, which in base 10 run from -4 to 4.
    title : str, optional
        The plot's title, as plain text.
    xlim, ylim : (low, high), optional
        The axis limits: x in that base, and y in bits. An end that is None is chosen for you.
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
    >>> fastpsr.plots.ece(scores).get_ylabel()
    'Empirical cross-entropy (bits)'
    """
    all_curves, (name, unit) = as_curves(systems), log_base(base)
    axes = Scale(f"Prior log odds ({name})", unit=unit), Scale("Empirical cross-entropy (bits)")
    canvas = Canvas(PlotOptions(ax, title, xlim, ylim, width), *axes)
    for each in all_curves:
        log_odds, actual, least, neutral = each._ece
        x = log_odds / unit
        line, _ = canvas.pair(each.label, ("actual", "after PAV"), x, (actual, least))
        if np.isinf(actual).all():
            line.remark = "infinite"
    canvas.guide("prior alone", x, neutral)
    canvas.view((x[0], x[-1]), (0, _top(canvas.ax)))
    return canvas.finish()


def _top(ax: Axes) -> float:
    """An upper limit that leaves the curves readable when they are all far below the guide."""
    lines = [line for line in lines_on(ax) if line.kind != "prior alone"]
    heights = [np.max(line.points[:, 1], initial=0) for line in lines]
    return float(np.clip(1.6 * np.max(heights), 1e-6, 1.25))
