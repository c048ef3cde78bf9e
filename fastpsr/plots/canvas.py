"""What all the plots share: colours, named lines and the legend."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from fastpsr._types import Floats
from fastpsr.errors import InputError
from fastpsr.evaluation.curves import Curves, curves
from fastpsr.support.documents import plain
from fastpsr.trials.scores import Scores

# Okabe and Ito's colours, which differ under each common kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"

_PAIRED = ("targets", "actual")  # main lines that the legend must tell from a second line
_LONGEST_LABEL = 48


class Curve(Line2D):
    """A line that knows whose it is, and its true points even where one is drawn at the edge."""

    system: str
    title: str
    is_main: bool
    points: Floats
    details: Sequence[str]  # a word on each point, or none


class Canvas:
    """An Axes of Curves."""

    def __init__(self, ax: Axes | None, x_label: str, y_label: str, *, square: bool = False):
        if ax is None:
            figure = Figure(figsize=(5, 5) if square else (5.6, 4.2), layout="constrained")
            FigureCanvasAgg(figure)
            ax = figure.add_subplot()
        self.ax = ax
        ax.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
        ax.grid(True, color="#E6E6E6", linewidth=0.6)

    def colour(self) -> str:
        """The next colour, counting those that an earlier call used on this Axes."""
        used = sum(curve.is_main for curve in curves_on(self.ax))
        return COLOURS[used % len(COLOURS)]

    def system(self, label: str, name: str, x: ArrayLike, y: ArrayLike, **style: Any) -> str:
        """The main line of one system, which is listed in the legend. Returns its colour."""
        colour = self.colour()
        self._draw(True, label, name, x, y, {"color": colour} | style)
        return colour

    def line(self, label: str, name: str, x: ArrayLike, y: ArrayLike, **style: Any) -> Curve:
        """A further line or marks. The legend explains each `name` once, for all systems."""
        return self._draw(False, label, name, x, y, style)

    def guide(self, name: str, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        """A reference that belongs to no system."""
        self.line("", name, x, y, **{"color": GREY, "linewidth": 0.9, "zorder": 1.5} | style)

    def finish(self, place: Any = "best") -> Axes:
        """Add a legend: each system in its colour, then each kind of line once."""
        drawn = curves_on(self.ax)
        mains = [curve for curve in drawn if curve.is_main]
        entries: list[tuple[str, Line2D]] = []
        for curve in mains:
            alone = curve.system and curve.title in _PAIRED and len(mains) == 1
            entries.append(
                (f"{curve.system}: {curve.title}" if alone else curve.system or curve.title, curve)
            )
        kinds = [c for c in drawn if not c.is_main or (c.title in _PAIRED and len(mains) > 1)]
        for title, curve in {curve.title: curve for curve in kinds}.items():
            entries.append((title, sample := Line2D([], [])))
            sample.update_from(curve)
            if len(mains) > 1:
                sample.set_color(GREY)
        handles = [handle for _, handle in entries]
        legend = self.ax.legend(
            handles, [" "] * len(handles), loc=place, fontsize="small", framealpha=0.9
        )
        for item, (text, _) in zip(legend.get_texts(), entries, strict=True):
            item.set(text=_shortened(plain(text)), parse_math=False, usetex=False)
        return self.ax

    def _draw(
        self,
        is_main: bool,
        label: str,
        name: str,
        x: ArrayLike,
        y: ArrayLike,
        style: dict[str, Any],
    ) -> Curve:
        style.setdefault("linewidth", 1.5)
        curve = Curve(x, y, **style)
        curve.system, curve.title, curve.is_main = label, name, is_main
        curve.points, curve.details = np.array(curve.get_xydata()), ()
        if is_main:  # for a legend of the user's own, where a dollar would start mathematics
            curve.set_label(plain(label or name).replace("$", r"\$"))
        self.ax.add_line(curve)
        self.ax.autoscale_view()
        return curve


def curves_on(ax: Axes) -> list[Curve]:
    return [line for line in ax.lines if isinstance(line, Curve)]


def summaries(given: Sequence[Curves | Scores]) -> list[Curves]:
    """Curves as they are, and Scores as LLRs with the default operating points."""
    if not given:
        raise InputError("give at least one result of fastpsr.curves to plot.")
    return [each if isinstance(each, Curves) else curves(each) for each in given]


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else "…" + text[1 - _LONGEST_LABEL :]
