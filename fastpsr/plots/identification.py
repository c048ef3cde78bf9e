"""The two plots of identification: the CMC, and FNIR against FPIR."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from fastpsr._types import Floats
from fastpsr.errors import InputError
from fastpsr.identification.identify import NO_NON_MATED
from fastpsr.identification.results import Identification
from fastpsr.identification.searches import Searches
from fastpsr.notes.note import Note, warn
from fastpsr.plots.canvas import Canvas, PlotOptions, text_of
from fastpsr.plots.lines import FEW_SYSTEMS, lines_on, mains_on
from fastpsr.plots.scales import Limits, Scale, label_in_per_cent, tick_at_round_rates
from fastpsr.roc.thresholds import FEW_ERRORS


def cmc(
    *results: Identification,
    title: str = "",
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the cumulative match characteristic: the share of mates found by each rank.

    The ranks are on a log scale, up to the size of the largest search. A dot marks the rate at
    rank 1, which the legend gives.

    Parameters
    ----------
    *results : Identification
        One result of `fastpsr.identify` for each system. One with groups gives a curve for each.
    title : str, optional
        The plot's title, as plain text.
    xlim, ylim : (low, high), optional
        The axis limits: x in ranks, and y in per cent. An end that is None is chosen for you.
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
    >>> scores = fastpsr.Scores.from_matrix([[9, 5], [1, 5]], speakers=(["a", "b"], ["a", "b"]))
    >>> fastpsr.plots.cmc(fastpsr.identify(scores)).lines[0].get_xydata().tolist()
    [[1.0, 0.5], [2.0, 1.0]]
    """
    x, y = Scale("Rank", above_0=True), Scale("Identification rate (%)", per_cent=True)
    canvas = Canvas(PlotOptions(ax, title, xlim, ylim, width), x, y)
    for name, each in _curves(results, is_open=False):
        ranks = np.sort(each._searches.ranks[each._searches.is_mated])
        steps = np.union1d(ranks[np.isfinite(ranks)], [1, each.search_sizes[1]])
        rates = np.searchsorted(ranks, steps, "right") / len(ranks)
        line = canvas.main(name, "CMC", steps, rates, drawstyle="steps-post")
        first = canvas.marks(
            "rank 1", [1], rates[:1], marker="o", clip_on=any(canvas.xlim + canvas.ylim)
        )
        line.remark = first.remark = f"{100 * rates[0]:.2f} %"

    points = np.concatenate([line.points for line in mains_on(canvas.ax)])
    last, span = max(points[:, 0].max(), 2), max(1 - points[:, 1].min(), 0.01)
    canvas.ax.set_xscale("log")
    canvas.view((1, last), (max(1 - 1.08 * span, -0.02), 1 + 0.03 * span))
    low, high = canvas.ax.get_xlim()
    canvas.ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1e3 * low else (1,)))
    canvas.ax.xaxis.set_major_formatter("{x:,.12g}")
    canvas.ax.xaxis.set_minor_formatter(NullFormatter())
    label_in_per_cent(canvas.ax.yaxis)
    return canvas.finish(clearance=10)


def fnir(
    *results: Identification,
    title: str = "",
    xlim: Limits | None = None,
    ylim: Limits | None = None,
    width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw FNIR against FPIR, on log scales: the trade-off of open-set identification.

    At each FPIR the curve has the FNIR that `at_fpir` gives. It reaches down to a single false
    alarm, and ends where no mate is missed. Up to three curves have a cross, to the left of which
    they rest on under 30 false positives.

    Parameters
    ----------
    *results : Identification
        One result of `fastpsr.identify` for each system. One with groups gives a curve for each.
    title : str, optional
        The plot's title, as plain text.
    xlim, ylim : (low, high), optional
        The axis limits, in per cent and above 0. An end that is None is chosen for you.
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
    >>> people = ["a", "b"], ["a", "b", "c", "d"]
    >>> scores = fastpsr.Scores.from_matrix([[9, 2, 4, 5], [1, 3, 0, 0]], speakers=people)
    >>> fastpsr.plots.fnir(fastpsr.identify(scores)).get_xlabel()
    'FPIR (%)'
    """
    curves = list(_curves(results, is_open=True))
    rank, *others = {each.fnir_rank for each in results}
    if others:
        raise InputError("those results differ in fnir_rank. Give them all the same.")
    x = Scale("FPIR (%)", above_0=True, per_cent=True)
    y = x._replace(label=f"FNIR at rank {rank:,} (%)")
    canvas = Canvas(PlotOptions(ax, title, xlim, ylim, width), x, y)
    for name, each in curves:
        fpirs, fnirs = _tradeoff(each._searches, rank)
        line = canvas.main(name, "FNIR", fpirs, fnirs, drawstyle="steps-post")
        if not fnirs[0]:  # a log scale has no place for its curve, so the legend tells of it
            line.remark = "no misses"
            canvas.line("FNIR of 0: off the scale", fpirs, fnirs, linestyle="none")
        if (thirty := FEW_ERRORS / each.n_non_mated) < 1:
            there = fnirs[np.searchsorted(fpirs, thirty, "right") - 1]
            canvas.marks(f"{FEW_ERRORS} false positives", [thirty], [there], marker="x")

    mains = mains_on(canvas.ax)
    for line in lines_on(canvas.ax):
        line.set_visible(line.is_main or len(mains) <= FEW_SYSTEMS)
    fpirs, fnirs = np.concatenate([line.points for line in mains]).T
    fnirs = fnirs[fnirs > 0] if fnirs.any() else np.array([0.01, 1])
    canvas.view((min(fpirs.min(), 0.1), 1), (fnirs.min() / 1.3, min(1.3 * fnirs.max(), 1.05)))
    canvas.ax.set(xscale="log", yscale="log")  # after the limits, as every FNIR may be 0
    tick_at_round_rates(canvas.ax.xaxis)
    tick_at_round_rates(canvas.ax.yaxis)
    return canvas.finish(clearance=10)


def _curves(
    results: Sequence[Identification], *, is_open: bool
) -> Iterator[tuple[str, Identification]]:
    """Each result, or each of its groups that has the searches for a curve; and its name."""
    if not results or not all(isinstance(each, Identification) for each in results):
        raise InputError("give one or more results of fastpsr.identify to plot.")
    for whole in results:
        if is_open and not whole.n_non_mated:
            raise InputError(NO_NON_MATED)
        label, by = text_of(whole.label, "label"), ",".join(whole.by)
        title = f"{label}: " * bool(label) + by
        named = {f"{title} = {value}": own for value, own in whole.groups.items()}
        has_curve = False
        for name, each in (named or {label: whole}).items():
            if each.n_mated and (each.n_non_mated or not is_open):
                has_curve = True
                yield name, each
            else:
                why = f"{name} has no {'non-mated' if each.n_mated else 'mated'} searches."
                warn(Note("no_curve", why=why))
        if not has_curve:
            raise InputError(f"no value of {by} has both kinds of search. Leave out --by.")


def _tradeoff(searches: Searches, rank: int) -> tuple[Floats, Floats]:
    """The corners of the least FNIR that each number of false positives allows, from one to all."""
    scores = searches.as_detection(rank)
    mates, highest = np.sort(scores[searches.is_mated]), np.sort(scores[~searches.is_mated])[::-1]
    # For k false positives at most, a threshold must exceed the (k + 1)th highest non-mated score.
    misses = np.searchsorted(mates, np.append(highest[1:], -np.inf), "right")
    corners = np.union1d(np.flatnonzero(np.diff(misses, prepend=-1)), [len(misses) - 1])
    return (corners + 1) / len(highest), misses[corners] / len(mates)
