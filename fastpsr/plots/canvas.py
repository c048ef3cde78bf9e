"""What all the plots share: the figure, its title and limits, and the adding of lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from fastpsr.errors import InputError
from fastpsr.evaluation.curve_sets import curves
from fastpsr.evaluation.curves import Curves
from fastpsr.notes.note import Note, warn
from fastpsr.plots.legend import add_legend, write
from fastpsr.plots.lines import (
    COLOURS,
    DASHES,
    GREY,
    MOST_SYSTEMS,
    NamedLine,
    lines_on,
    mains_on,
    restyle,
)
from fastpsr.plots.scales import Limits, Scale
from fastpsr.scores.scores import Scores
from fastpsr.support.checks import number
from fastpsr.support.documents import plain

_NARROW = 4.5  # inches: below this a plot is for one column of a page, and has 8-point type


@dataclass(frozen=True)
class PlotOptions:
    """The keywords that every plot takes."""

    ax: Axes | None
    title: str
    xlim: Limits | None
    ylim: Limits | None
    width: float | None


class _OwnFigure(Figure):
    """A figure that a plot made, which may grow to hold a title and a legend."""

    plot_height: float


class Canvas:
    """An Axes of named lines. `main` starts a system, and `line` and `marks` add to it."""

    def __init__(self, options: PlotOptions, x: Scale, y: Scale, *, square: bool = False):
        self.xlim, self.ylim = x.checked(options.xlim, "--xlim"), y.checked(options.ylim, "--ylim")
        self.title = text_of(options.title, "title")
        if options.ax is not None and options.width is not None:
            raise InputError("width is for a new figure. Leave it out, or leave out ax.")
        self.ax = _new_axes(options.width, square) if options.ax is None else options.ax
        self.unit = x.unit
        if any(line.unit != x.unit for line in mains_on(self.ax)):
            raise InputError("the curves on that Axes are in another base. Give all the same base.")
        self.ax.set(xlabel=x.label, ylabel=y.label, axisbelow=True)
        self.ax.grid(True, color="#E6E6E6", linewidth=0.6)

    def main(self, system: str, kind: str, x: ArrayLike, y: ArrayLike, **style: Any) -> NamedLine:
        """A system's first line, in the next colour and dashes that this Axes has not had."""
        self.number, self.system = len(mains_on(self.ax)), system
        if self.number == MOST_SYSTEMS:
            warn(Note("many_curves", n=MOST_SYSTEMS))
        style.setdefault("linestyle", DASHES[self.number % len(DASHES)])
        line = self.line(kind, x, y, **style)
        line.is_main = True
        line.unit = self.unit
        # For a legend of the user's own, where a dollar would start mathematics.
        line.set_label(plain(system or kind).replace("$", r"\$"))
        return line

    def pair(
        self, system: str, kinds: Sequence[str], x: ArrayLike, ys: Sequence[ArrayLike], **style: Any
    ) -> tuple[NamedLine, NamedLine]:
        """A system of two lines, a solid and a dashed one."""
        first = self.main(system, kinds[0], x, ys[0], linestyle="-", **style)
        second = self.line(kinds[1], x, ys[1], linestyle=DASHES[1], linewidth=1.1, **style)
        first.is_paired = second.is_paired = True
        return first, second

    def line(self, kind: str, x: ArrayLike, y: ArrayLike, **style: Any) -> NamedLine:
        """A further line. The legend explains each `kind` once, for all systems."""
        colour = COLOURS[self.number % len(COLOURS)]
        line = NamedLine(self.system, kind, x, y, color=colour, **style)
        line.number = self.number
        return self._add(line)

    def marks(self, kind: str, x: ArrayLike, y: ArrayLike, **style: Any) -> NamedLine:
        return self.line(kind, x, y, linestyle="none", markersize=5, zorder=3, **style)

    def guide(self, kind: str, x: ArrayLike, y: ArrayLike, **style: Any) -> NamedLine:
        """A reference that belongs to no system."""
        usual = {"color": GREY, "linestyle": ":", "linewidth": 0.9, "zorder": 1.5}
        return self._add(NamedLine("", kind, x, y, **usual | style))

    def view(self, x: Sequence[float], y: Sequence[float]) -> None:
        """Set the limits: those that the user gave, and these for the rest."""
        self.ax.set(xlim=_merged(self.xlim, x, "--xlim"), ylim=_merged(self.ylim, y, "--ylim"))

    def finish(self, clearance: float = 2) -> Axes:
        """Add the title, and the legend so many points away from the curves."""
        ax, figure = self.ax, self.ax.figure
        restyle(ax)
        is_limited = any(end is not None for end in self.xlim + self.ylim)
        drawn = [line for line in lines_on(ax) if line.number >= 0]
        if is_limited and not any(line.touches(ax.bbox) for line in drawn):
            warn(Note("outside_limits"))
        if self.title:
            write(ax.title, self.title, ax.bbox.width)
        if not isinstance(figure, _OwnFigure):
            add_legend(ax, clearance, can_grow=False)
            return ax
        height = figure.plot_height + ax.title.get_window_extent().height / figure.dpi
        figure.set_figheight(height)
        if below := add_legend(ax, clearance, can_grow=True):
            figure.set_figheight(height + below + 0.05)
        return ax

    def _add(self, line: NamedLine) -> NamedLine:
        self.ax.add_line(line)
        return line


def as_curves(given: Sequence[Curves | Scores]) -> list[Curves]:
    """Curves as they are, and Scores as LLRs with the default operating points."""
    if not given:
        raise InputError("give at least one result of fastpsr.curves to plot.")
    if any(isinstance(each, list) for each in given):
        raise InputError("give each curve of a list as an argument, as in plots.det(*found).")
    return [each if isinstance(each, Curves) else curves(each) for each in given]


def text_of(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be a text, not {value!r}.")
    if len(value) > 300:
        raise InputError(f"{name} has {len(value):,} characters, and a plot has room for 300.")
    return value


def checked_width(width: float) -> float:
    if not 2 <= number(width, "--width") <= 20:
        raise InputError(
            f"--width is in inches, from 2 to 20, not {width:g}. A journal's column is 3.5."
        )
    return width


def _new_axes(width: float | None, square: bool) -> Axes:
    usual = 5 if square else 5.6
    width = usual if width is None else checked_width(width)
    figure = _OwnFigure(figsize=(width, width * (0.97 if square else 0.75)), layout="constrained")
    figure.plot_height = figure.get_figheight()
    FigureCanvasAgg(figure)
    ax = figure.add_subplot()
    size = 8 if width < _NARROW else 10
    ax.tick_params(labelsize=size)
    ax.locator_params(steps=[1, 2, 5, 10])
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(size)
        axis.get_offset_text().set_fontsize(size)
    ax.title.set_fontsize(size + 1)
    return ax


def _merged(asked: Limits, usual: Sequence[float], flag: str) -> tuple[float, float]:
    low = usual[0] if asked[0] is None else asked[0]
    high = usual[1] if asked[1] is None else asked[1]
    if low >= high:
        raise InputError(f"the limit in {flag} leaves nothing in view. Give both ends.")
    return low, high
