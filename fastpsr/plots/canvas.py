"""What all the plots share: colours, named lines and the legend."""

from collections.abc import Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from fastpsr.documents import plain
from fastpsr.errors import InputError
from fastpsr.scores import Scores
from fastpsr.tracing import Curves, curves

# Okabe and Ito's colours, which differ under each common kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"

_OURS = "fastpsr-"
_PAIRED = ("targets", "actual")  # main lines that the legend must tell from a second line
_LONGEST_LABEL = 48


class Canvas:
    """An Axes whose lines carry the names under which they are exported."""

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
        used = sum(line.get_gid() == _OURS + "system" for line in self.ax.lines)
        return COLOURS[used % len(COLOURS)]

    def system(self, label: str, name: str, x: ArrayLike, y: ArrayLike, **style: Any) -> str:
        """The main line of one system, which is listed in the legend. Returns its colour."""
        colour = self.colour()
        self._draw("system", label, name, x, y, {"color": colour} | style)
        return colour

    def line(self, label: str, name: str, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        """A further line or marks. The legend explains each `name` once, for all systems."""
        self._draw("detail", label, name, x, y, style)

    def guide(self, name: str, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        """A reference that belongs to no system."""
        self.line("", name, x, y, **{"color": GREY, "linewidth": 0.9, "zorder": 1.5} | style)

    def finish(self, place: Any = "best") -> Axes:
        entries: dict[tuple[str, int], Line2D] = {}
        drawn = list(named_lines(self.ax))
        systems = [
            (label, name, line) for label, name, line in drawn if line.get_gid() == _OURS + "system"
        ]
        for number, (label, name, line) in enumerate(systems):
            if label or len(drawn) > 1:
                alone = label and name in _PAIRED and len(systems) == 1
                entries[f"{label}: {name}" if alone else label or name, number] = line
        for label, name, line in drawn:
            is_detail = line.get_gid() == _OURS + "detail"
            if (is_detail or (label and name in _PAIRED and len(systems) > 1)) and (
                name,
                -1,
            ) not in entries:
                sample = entries[name, -1] = Line2D([], [])
                sample.update_from(line)
                if len(systems) > 1:
                    sample.set_color(GREY)
        if entries:
            texts = [_shortened(plain(text)) for text, _ in entries]
            legend = self.ax.legend(
                entries.values(), [" "] * len(texts), loc=place, fontsize="small", framealpha=0.9
            )
            for item, text in zip(legend.get_texts(), texts, strict=True):
                item.set(text=text, parse_math=False, usetex=False)  # users' text stays text
        return self.ax

    def _draw(
        self, kind: str, label: str, name: str, x: ArrayLike, y: ArrayLike, style: dict[str, Any]
    ) -> None:
        style.setdefault("linewidth", 1.5)
        (line,) = self.ax.plot(x, y, gid=_OURS + kind, **style)
        line.set_label(f"_{name}\n{label}")  # the underscore hides it from a user's own legend


def named_lines(ax: Axes) -> Iterator[tuple[str, str, Line2D]]:
    """Each line that a plot drew, with its system's label and its own name."""
    for line in ax.lines:
        if (line.get_gid() or "").startswith(_OURS):
            name, _, label = str(line.get_label())[1:].partition("\n")
            yield label, name, line


def summaries(given: Sequence[Curves | Scores]) -> list[Curves]:
    """Curves as they are, and Scores as LLRs with the default operating points."""
    if not given:
        raise InputError("give at least one result of fastpsr.curves to plot.")
    return [each if isinstance(each, Curves) else curves(each) for each in given]


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else "…" + text[1 - _LONGEST_LABEL :]
