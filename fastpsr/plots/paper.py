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
from fastpsr.plots.canvas import Canvas, as_curves
from fastpsr.rules.family import NAMED, Rule, as_grid
from fastpsr.trials.scores import Scores


def omega(
    rules: Iterable[Rule | str] = tuple(NAMED),
    taus: Iterable[float] = (0.0, -6.0),
    *,
    ax: Axes | None = None,
) -> Axes:
    """Ω(t): the weight that each rule, at each prior log odds, puts on the threshold t."""
    grid = as_grid(rules, taus)
    log_odds = list(dict.fromkeys(tau for _, tau in grid))
    canvas = Canvas(ax, "LLR threshold t (natural log)", "Weight Ω(t) (per unit of t)")
    t = np.linspace(-max([0, *log_odds]) - 8, -min([0, *log_odds]) + 8, 401)
    for rule in dict.fromkeys(rule for rule, _ in grid):
        title = _title(rule.name, rule.alpha, rule.beta)
        first, *others = log_odds
        canvas.main(f"{title}, τ = {first:g}", f"τ = {first:g}", t, rule.omega(t, first))
        canvas.system = title
        for tau, dashes in zip(others, cycle(["--", ":", "-.", "-"])):
            canvas.line(f"τ = {tau:g}", t, rule.omega(t, tau), linestyle=dashes)
    canvas.ax.set(xlim=(t[0], t[-1]), ylim=(0, 1.45 * canvas.ax.dataLim.ymax))
    return canvas.finish("upper left")


def sweep(result: Sweep | Mapping[str, Any], *, label: str = "", ax: Axes | None = None) -> Axes:
    """The cost on the test set against τ, for each rule of a sweep or of its `to_dict()`.

    A cell without a fit is a gap in its line. `label` tells one sweep from another on one Axes.
    """
    document = result.to_dict() if isinstance(result, Sweep) else result
    try:
        lines: dict[str, list[tuple[float, float]]] = {}
        for cell in document["cells"]:
            title = _title(cell["rule"], cell["alpha"], cell["beta"])
            cost = np.nan if cell["c_primary"] is None else float(cell["c_primary"])
            lines.setdefault(title, []).append((float(cell["tau"]), cost))
        taus = [tau for points in lines.values() for tau, _ in points]
        ends = [min(taus), max(taus)]
        references = (document["pav"] or {}).get("c_primary"), document["min_c_primary"]
        by_pav, least = (None if cost is None else float(cost) for cost in references)
        y_label = _cost_label(document)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(
            "that is not a sweep. Plot the output of `fastpsr sweep --json`."
        ) from None
    canvas = Canvas(ax, "Prior log odds τ in training", y_label)
    for (title, points), marker in zip(lines.items(), cycle("o^sDv")):
        x, y = np.transpose(sorted(points))
        if np.isnan(y).all():
            title += ": no fit"
        canvas.main(f"{label} {title}".strip(), "cost", x, y, marker=marker, markersize=3.5)
    for name, value, dashes in (("PAV calibrator", by_pav, "--"), ("test minimum", least, ":")):
        if value is not None:
            canvas.guide(name, ends, [value, value], linestyle=dashes, color="black")
    low, high = canvas.ax.dataLim.intervaly
    if 0 < 2 * low < high < np.inf:  # so that one poor rule does not flatten the others
        canvas.ax.set_yscale("log")
        steps = (1, 1.5, 2, 3, 5, 7) if high < 30 * low else (1, 3)
        canvas.ax.yaxis.set(major_locator=LogLocator(subs=steps), minor_locator=NullLocator())
        canvas.ax.yaxis.set_major_formatter("{x:g}")
    return canvas.finish()


def pav(*systems: Curves | Scores, ax: Axes | None = None) -> Axes:
    """The PAV reference against each system's LLRs. Calibrated ones follow the diagonal."""
    canvas = Canvas(ax, "LLR (natural log)", "PAV reference LLR (natural log)", square=True)
    thresholds: set[float] = set()
    ends = [-1.0, 1.0]
    for each in as_curves(systems):
        blocks = each._pav
        x = np.c_[blocks.low, blocks.high].ravel()
        y = blocks.llr.repeat(2)
        shown = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
        shown = shown[:: len(shown) // 4000 * 2 + 1]
        canvas.main(each.label, "PAV reference", x[shown], y[shown])
        thresholds |= {point.threshold for point in each._points}
        ends += [*y[shown[:1]], *y[shown[-1:]], *thresholds]
        if len(shown):  # where the reference is 0, however far that is from the diagonal
            ends.append(float(np.interp(0, y[shown], x[shown])))
        else:
            note = "The classes do not overlap, so\nevery reference LLR is infinite."
            canvas.ax.text(0.97, 0.03, note, ha="right", va="bottom", transform=canvas.ax.transAxes)
    low, high = min(ends) - 2, max(ends) + 2
    canvas.guide("calibrated", [low, high], [low, high], color="black", linestyle="-")
    for threshold in sorted(thresholds):
        canvas.guide("operating threshold", [threshold] * 2, [low, high])
    canvas.ax.set(xlim=(low, high), ylim=(low, high), aspect="equal")
    return canvas.finish("upper left")


def _cost_label(document: Mapping[str, Any]) -> str:
    points = document["operating_points"]
    label = "Mean DCF at Ptar " + ", ".join(f"{point['prior']:g}" for point in points)
    if points[0]["cost_miss"] != points[0]["cost_fa"]:
        label += f"; Cmiss {points[0]['cost_miss']:g}, Cfa {points[0]['cost_fa']:g}"
    return f"{label} (simulated)" if document["simulated"] else label


def _title(name: str, alpha: float, beta: float) -> str:
    return f"{name} ({alpha:g}, {beta:g})" if name in NAMED else f"α = {alpha:g}, β = {beta:g}"
