"""The paper's three figures."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from fastpsr.errors import InputError
from fastpsr.evaluation.curves import Curves
from fastpsr.experiments.sweeps.results import Sweep
from fastpsr.plots.canvas import Canvas, PlotOptions, as_curves
from fastpsr.plots.lines import SYMBOLS
from fastpsr.plots.scales import FAR, Base, Limits, Scale, log_base
from fastpsr.rules.family import NAMED, Rule, as_grid
from fastpsr.scores.scores import Scores


def omega(
    rules: Iterable[Rule | str] = tuple(NAMED),
    taus: Iterable[float] = (0.0, -6.0),
    *,
    base: Base = "e",
    title: str = "",
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw Ω(t), the weight that a rule puts on each LLR threshold t: the paper's figure 1.

    Ω is equation 10. It has unit area over t.

    Parameters
    ----------
    rules : iterable of Rule or str, default: the paper's four
        Rules, their names or "ALPHA,BETA". Each has a colour.
    taus : iterable of float, default: (0, -6)
        The priors' natural-log odds. Each has a style of line.
    base : {"e", 10}, default "e"
        The base of the thresholds on the axis. τ is always a natural log.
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
    >>> ax = fastpsr.plots.omega(["log"], taus=[0])
    >>> float(ax.lines[0].get_ydata().max().round(6))
    0.25
    """
    grid = as_grid(rules, taus)
    log_odds = list(dict.fromkeys(tau for _, tau in grid))
    name, unit = log_base(base)
    axes = Scale(f"LLR threshold t ({name})", unit=unit), Scale("Weight Ω(t) (per unit of t)")
    canvas = Canvas(PlotOptions(ax, title, xlim, ylim, width), *axes)
    t = np.linspace(-max([0, *log_odds]) - 8, -min([0, *log_odds]) + 8, 401)
    x, (first, *others) = t / unit, log_odds
    for rule in dict.fromkeys(rule for rule, _ in grid):
        system, kind = _title(rule.name, rule.alpha, rule.beta), f"τ = {first:g}"
        canvas.main(f"{system}, {kind}", kind, x, unit * rule.omega(t, first), linestyle="-")
        canvas.system = system
        for tau, dashes in zip(others, cycle(["--", ":", "-.", "-"])):
            canvas.line(f"τ = {tau:g}", x, unit * rule.omega(t, tau), linestyle=dashes)
    canvas.view((x[0], x[-1]), (0, 1.1 * canvas.ax.dataLim.ymax))
    return canvas.finish()


def sweep(
    result: Sweep | Mapping[str, Any],
    *,
    label: str = "",
    title: str = "",
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each rule's cost on the test set against τ: the paper's figure 2.

    A cell without a fit is a gap in its line. Horizontal lines mark the PAV calibrator's cost and
    the test set's minimum.

    Parameters
    ----------
    result : Sweep or mapping
        What `fastpsr.sweep` returned, or its `to_dict()`.
    label : str, optional
        Goes before each rule's name, to tell one sweep from another on one Axes.
    title : str, optional
        The plot's title, as plain text.
    xlim, ylim : (low, high), optional
        The axis limits. An end that is None is chosen for you.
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
    >>> scores = fastpsr.Scores(tar=[1, 1, 1, 0] * 100, non=[1, 0, 0, 0] * 100)
    >>> result = fastpsr.sweep(scores, scores, rules=["log"], taus=[-1, 0], priors=[0.5])
    >>> fastpsr.plots.sweep(result).lines[0].get_xydata().tolist()
    [[-1.0, 0.5], [0.0, 0.5]]
    """
    document = result.to_dict() if isinstance(result, Sweep) else result
    try:
        lines: dict[str, list[tuple[float, float]]] = {}
        for cell in document["cells"]:
            rule = _title(cell["rule"], cell["alpha"], cell["beta"])
            cost = np.nan if cell["c_primary"] is None else float(cell["c_primary"])
            lines.setdefault(rule, []).append((float(cell["tau"]), cost))
        taus = [tau for points in lines.values() for tau, _ in points]
        ends = [min(taus), max(taus)]
        references = (document["pav"] or {}).get("c_primary"), document["min_c_primary"]
        by_pav, least = (None if cost is None else float(cost) for cost in references)
        y_label = _cost_label(document)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise InputError(
            "that is not a sweep. Plot the output of `fastpsr sweep --json`."
        ) from None
    axes = Scale("Prior log odds τ in training"), Scale(y_label)
    canvas = Canvas(PlotOptions(ax, title, xlim, ylim, width), *axes)
    for (rule, points), marker in zip(lines.items(), cycle(SYMBOLS)):
        x, y = np.transpose(sorted(points))
        if np.isnan(y).all():
            rule += ": no fit"
        style = {"linestyle": "-", "marker": marker, "markersize": 3.5}
        canvas.main(f"{label} {rule}".strip(), "cost", x, y, **style)
    for name, value, dashes in (("PAV calibrator", by_pav, "--"), ("test minimum", least, ":")):
        if value is not None:
            canvas.guide(name, ends, [value, value], linestyle=dashes, color="black")
    low, high = canvas.ax.dataLim.intervaly
    can_be_log = all(end is None or end > 0 for end in canvas.ylim)
    if can_be_log and 0 < 2 * low < high < np.inf:  # so that one poor rule flattens no other
        canvas.ax.set_yscale("log")
        steps = (1, 1.5, 2, 3, 5, 7) if high < 30 * low else (1, 3)
        canvas.ax.yaxis.set(major_locator=LogLocator(subs=steps), minor_locator=NullLocator())
        canvas.ax.yaxis.set_major_formatter("{x:g}")
    canvas.ax.autoscale()
    canvas.view(canvas.ax.get_xlim(), canvas.ax.get_ylim())
    return canvas.finish()


def pav(
    *systems: Curves | Scores,
    base: Base = "e",
    title: str = "",
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the PAV reference against each system's LLRs: the paper's figure 3.

    Calibrated LLRs follow the diagonal. A dotted line marks each operating point's threshold.

    Parameters
    ----------
    *systems : Curves or Scores
        One result of `fastpsr.curves` for each system. Scores are taken as natural-log LLRs.
    base : {"e", 10}, default "e"
        The base of the LLRs on both axes.
    title : str, optional
        The plot's title, as plain text.
    xlim, ylim : (low, high), optional
        The axis limits, in that base. An end that is None is chosen for you.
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
    >>> fastpsr.plots.pav(scores).get_ylabel()
    'PAV reference LLR (natural log)'
    """
    all_curves, (name, unit) = as_curves(systems), log_base(base)
    axes = Scale(f"LLR ({name})", unit=unit), Scale(f"PAV reference LLR ({name})")
    canvas = Canvas(PlotOptions(ax, title, xlim, ylim, width), *axes, square=True)
    thresholds: set[float] = set()
    ends = [-1.0, 1.0]
    for each in all_curves:
        blocks = each._pav
        x = np.c_[blocks.low, blocks.high].ravel()
        y = blocks.llr.repeat(2)
        shown = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
        stride = len(shown) // 4000 * 2 + 1  # odd, so that low and high ends still alternate
        shown = shown[::stride]
        canvas.main(each.label, "PAV reference", x[shown] / unit, y[shown] / unit)
        thresholds |= {point.threshold for point in each._points}
        ends += [*y[shown[:1]], *y[shown[-1:]], *thresholds]
        if len(shown):  # where the reference is 0, however far that is from the diagonal
            ends.append(float(np.interp(0, y[shown], x[shown].clip(-FAR, FAR))))
        else:
            note = "The classes do not overlap, so\nevery reference LLR is infinite."
            canvas.ax.text(0.97, 0.03, note, ha="right", va="bottom", transform=canvas.ax.transAxes)
    low, high = (min(ends) - 2) / unit, (max(ends) + 2) / unit
    canvas.view((low, high), (low, high))
    corners = [*canvas.ax.get_xlim(), *canvas.ax.get_ylim()]
    across = [min(corners), max(corners)]
    canvas.guide("calibrated", across, across, linestyle="-").remark = "y = x"
    for threshold in sorted(thresholds):
        canvas.guide("operating threshold", [threshold / unit] * 2, across)
    return canvas.finish()


def _cost_label(document: Mapping[str, Any]) -> str:
    points = document["operating_points"]
    label = "Mean DCF at Ptar " + ", ".join(f"{point['prior']:g}" for point in points)
    if points[0]["cost_miss"] != points[0]["cost_fa"]:
        label += f"; Cmiss {points[0]['cost_miss']:g}, Cfa {points[0]['cost_fa']:g}"
    return f"{label} (simulated)" if document["simulated"] else label


def _title(name: str, alpha: float, beta: float) -> str:
    return f"{name} ({alpha:g}, {beta:g})" if name in NAMED else f"α = {alpha:g}, β = {beta:g}"
