"""Where each class's LLRs lie: the Tippett plot and the histograms."""

import numpy as np
from matplotlib.axes import Axes

from fastpsr.evaluation.curves import Curves
from fastpsr.notes.terms import Terms
from fastpsr.plots.canvas import Canvas, PlotOptions, as_curves, text_of
from fastpsr.plots.lines import curves_on, lines_on
from fastpsr.plots.scales import FAR, OUT_OF_SIGHT, Base, Limits, Scale, label_in_per_cent, log_base
from fastpsr.scores.scores import Scores


def tippett(
    *systems: Curves | Scores,
    crossing: bool = False,
    base: Base = 10,
    target_name: str | None = None,
    non_target_name: str | None = None,
    title: str = "",
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a Tippett plot: the share of each class whose LLR is at least x.

    At x = 0, the curves give the rates of misleading evidence. A single system has a colour for
    each class. The axis leaves out outliers, whose share is the curve's height at the edge.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    crossing : bool, default False
        For the targets, draw the share below x instead. The curves then cross at the EER.
    base : {"e", 10}, default 10
        The base of the LLRs on the axis.
    target_name, non_target_name : str, optional
        What the legend calls the classes.
    title : str, optional
        The plot's title, as plain text.
    xlim, ylim : (low, high), optional
        The axis limits: x in that base, and y in per cent.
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
    >>> ax = fastpsr.plots.tippett(scores, crossing=True, target_name="same source")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['same source, below x', 'non-targets, at least x', 'likelihood ratio 1']
    """
    all_curves, (name, unit) = as_curves(systems), log_base(base)
    kinds = _class_names(target_name, non_target_name, all_curves[0]._terms)
    y_label = all_curves[0]._terms.say("{Trials} with at least x (%)")
    if crossing:
        kinds = f"{kinds[0]}, below x", f"{kinds[1]}, at least x"
        y_label = all_curves[0]._terms.say("Cumulative share of {trials} (%)")
    axes = Scale(f"Log-likelihood ratio x ({name})", unit=unit), Scale(y_label, per_cent=True)
    canvas = Canvas(PlotOptions(ax, title, xlim, ylim, width), *axes)
    for each in all_curves:
        shares = each.p_miss if crossing else 1 - each.p_miss, each.p_fa
        finite = np.isfinite(each.thresholds)
        x, ys = each.thresholds[finite] / unit, [share[finite] for share in shares]
        lines = canvas.pair(each.label, kinds, x, ys, drawstyle="steps-pre")
        lines[0].source = each
        lines[1].is_second_class = True
        for line, share in zip(lines, shares, strict=True):  # on to both edges, wherever they are
            reach = np.clip(np.r_[-np.inf, each.thresholds, np.inf], -OUT_OF_SIGHT, OUT_OF_SIGHT)
            line.set_data(reach / unit, np.pad(share, 1, mode="edge"))
    canvas.guide("likelihood ratio 1", [0, 0], [0, 1])
    ends = np.r_[0, *(each._bars.bulk for each in curves_on(canvas.ax))]
    ends = np.clip(ends, -FAR, FAR) / unit
    margin = np.ptp(ends) / 25 or 1
    canvas.view((ends.min() - margin, ends.max() + margin), (-0.02, 1.02))
    label_in_per_cent(canvas.ax.yaxis)
    return canvas.finish()


def distributions(
    *systems: Curves | Scores,
    log_density: bool = False,
    base: Base = "e",
    target_name: str | None = None,
    non_target_name: str | None = None,
    title: str = "",
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a histogram of each class, as a density per unit of the axis.

    Each class has unit area. The axis leaves out outliers, and the legend gives their share if it
    is 1 % or more. A single system has a colour for each class. The axis says "Score" where they
    seem to be raw scores.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    log_density : bool, default False
        Give the density a log scale, and widen the axis to take in the tails.
    base : {"e", 10}, default "e"
        The base of the LLRs on the axis.
    target_name, non_target_name : str, optional
        What the legend calls the classes.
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
    >>> ax = fastpsr.plots.distributions(scores)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['targets', 'non-targets']
    """
    all_curves, (name, unit) = as_curves(systems), log_base(base)
    kinds = _class_names(target_name, non_target_name, all_curves[0]._terms)
    together = all_curves + (curves_on(ax) if ax else [])
    x_label = f"LLR ({name})"
    raw_names = {each._raw for each in together}
    if base == "e" and any(raw_names):  # only then does the axis show raw scores as they are
        x_label = raw_names.pop() if len(raw_names) == 1 else f"Score, or {x_label}"
    axes = Scale(x_label, unit=unit), Scale("Probability density", above_0=log_density)
    canvas = Canvas(PlotOptions(ax, title, xlim, ylim, width), *axes)
    for each in all_curves:
        x = each._bars.edges.repeat(2) / unit
        ys = [np.pad(bars.repeat(2), 1) * unit for bars in (each._bars.tar, each._bars.non)]
        lines = canvas.pair(each.label, kinds, x, ys)
        lines[0].source = each
        lines[1].is_second_class = True
        for line, y in zip(lines, ys, strict=True):
            line.shading = canvas.ax.fill_between(x, y, alpha=0.15, linewidth=0)

    heights = np.concatenate([line.points[:, 1] for line in lines_on(canvas.ax)])
    heights = heights[heights > 0] if heights.any() else np.ones(1)
    if log_density:
        canvas.ax.set_yscale("log")
        ends = np.array([each._bars.edges[[0, -1]] for each in together]) / unit
        y_limits = heights.min() / 2, heights.max() * 3
    else:
        ends = np.array([each._bars.bulk for each in together]) / unit
        y_limits = 0, heights.max() * 1.05
    margin = np.ptp(ends) / 40
    canvas.view((ends.min() - margin, ends.max() + margin), y_limits)
    _remark_on_shares_beyond(canvas.ax)
    return canvas.finish()


def _class_names(target: str | None, non_target: str | None, terms: Terms) -> tuple[str, str]:
    """The classes' names in the legend. The defaults are short: 'targets', or 'mated'."""
    tar, non = (terms.words[k].removesuffix(f" {terms.trial}s") for k in ("targets", "non_targets"))
    return (
        text_of(tar if target is None else target, "--target-name"),
        text_of(non if non_target is None else non_target, "--non-target-name"),
    )


def _remark_on_shares_beyond(ax: Axes) -> None:
    """A histogram cannot show how much of it is out of view, so the legend says, from 1 % up."""
    lines = lines_on(ax)
    for pair in zip(lines[::2], lines[1::2], strict=False):
        remarks = []
        for line in pair:
            x, y = line.points.T
            beyond = 1 - np.sum(np.diff(np.clip(x, *ax.get_xlim())) * y[1:])
            line.remark = f"{100 * beyond:.0f} % not shown" if beyond >= 0.01 else ""
            if line.remark:
                remarks.append(f"{100 * beyond:.0f} % of {line.kind}")
        if len(lines) > 2 and remarks:  # the legend then has one entry for the pair
            pair[0].remark = " and ".join(remarks) + " not shown"
