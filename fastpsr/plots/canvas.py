"""What all the plots share: colours, named lines and the legend."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from fastpsr.errors import InputError
from fastpsr.evaluation.curves import Curves, curves
from fastpsr.support.documents import plain
from fastpsr.trials.scores import Scores

# Okabe and Ito's colours, which differ under each common kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"

_PAIRED = ("targets", "actual")  # main lines that the legend must tell from a second line
_LONGEST_LABEL = 48


class NamedLine(Line2D):
    """A line that knows whose it is, and its true points even where one is drawn at the edge."""

    is_main = False
    details: Sequence[str] = ()  # a word on each point, or none

    def __init__(self, system: str, kind: str, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        style.setdefault("linewidth", 1.5)
        super().__init__(x, y, **style)
        self.system = system
        self.kind = kind
        self.points = np.array(self.get_xydata())


class Canvas:
    """An Axes of named lines. `main` starts a system, and `line` and `marks` add to it."""

    def __init__(self, ax: Axes | None, x_label: str, y_label: str, *, square: bool = False):
        if ax is None:
            figure = Figure(figsize=(5, 5) if square else (5.6, 4.2), layout="constrained")
            FigureCanvasAgg(figure)
            ax = figure.add_subplot()
        self.ax = ax
        ax.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
        ax.grid(True, color="#E6E6E6", linewidth=0.6)

    def main(self, system: str, kind: str, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        """A system's first line, in the next colour that this Axes has not had."""
        used = sum(line.is_main for line in lines_on(self.ax))
        self.colour = COLOURS[used % len(COLOURS)]
        self.system = system
        line = self.line(kind, x, y, **style)
        line.is_main = True
        # For a legend of the user's own, where a dollar would start mathematics.
        line.set_label(plain(system or kind).replace("$", r"\$"))

    def line(self, kind: str, x: ArrayLike, y: ArrayLike, **style: Any) -> NamedLine:
        """A further line. The legend explains each `kind` once, for all systems."""
        return self._add(NamedLine(self.system, kind, x, y, color=self.colour, **style))

    def marks(self, kind: str, x: ArrayLike, y: ArrayLike, **style: Any) -> NamedLine:
        return self.line(kind, x, y, linestyle="none", markersize=6, zorder=3, **style)

    def guide(self, kind: str, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        """A reference that belongs to no system."""
        usual = {"color": GREY, "linestyle": ":", "linewidth": 0.9, "zorder": 1.5}
        self._add(NamedLine("", kind, x, y, **usual | style))

    def finish(self, place: Any = "best") -> Axes:
        """Add a legend: each system in its colour, then each kind of line once."""
        lines = lines_on(self.ax)
        mains = [line for line in lines if line.is_main]
        several = len(mains) > 1
        handles: list[Line2D] = list(mains)
        texts = [line.system or line.kind for line in mains]
        if len(mains) == 1 and mains[0].system and mains[0].kind in _PAIRED:
            texts[0] += f": {mains[0].kind}"
        others = [line for line in lines if not line.is_main or (several and line.kind in _PAIRED)]
        for kind, line in {line.kind: line for line in others}.items():
            sample = Line2D([], [])
            sample.update_from(line)
            if several:
                sample.set_color(GREY)
            handles.append(sample)
            texts.append(kind)
        blanks = [" "] * len(texts)  # Matplotlib would drop a text that starts with "_"
        legend = self.ax.legend(handles, blanks, loc=place, fontsize="small", framealpha=0.9)
        for item, text in zip(legend.get_texts(), texts, strict=True):
            item.set(text=_shortened(plain(text)), parse_math=False, usetex=False)
        return self.ax

    def _add(self, line: NamedLine) -> NamedLine:
        self.ax.add_line(line)
        self.ax.autoscale_view()
        return line


def lines_on(ax: Axes) -> list[NamedLine]:
    return [line for line in ax.lines if isinstance(line, NamedLine)]


def as_curves(given: Sequence[Curves | Scores]) -> list[Curves]:
    """Curves as they are, and Scores as LLRs with the default operating points."""
    if not given:
        raise InputError("give at least one result of fastpsr.curves to plot.")
    return [each if isinstance(each, Curves) else curves(each) for each in given]


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else "…" + text[1 - _LONGEST_LABEL :]
