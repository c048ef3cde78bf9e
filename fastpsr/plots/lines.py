"""Lines that know whose they are, and the styles that tell one system from another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from fastpsr._types import Floats, Mask
from fastpsr.evaluation.curves import Curves
from fastpsr.plots.scales import OUT_OF_SIGHT

# Okabe and Ito's colours, which differ under each common kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"

# Six of each against seven colours, so that 42 systems pass before a pairing comes again.
DASHES = (
    "-",
    (0, (4, 1.3)),
    (0, (5, 1.2, 1, 1.2)),
    (0, (1, 1)),
    (0, (9, 1.6)),
    (0, (3, 1, 1, 1, 1, 1)),
)
SYMBOLS = "o^sDvP"
MOST_SYSTEMS = len(COLOURS) * len(DASHES)
OFF_SCALE = "pale: off the scale"  # the kind of the marks that are moved to the edge
FEW_SYSTEMS = 3  # more make a plot crowded


class NamedLine(Line2D):
    """A line that knows whose it is, and its true points even where one is drawn at the edge."""

    number = -1  # of its system on the Axes; a guide has none
    is_main = False
    unit = 1.0  # that of its x, if that is a logarithm
    is_paired = False  # its dashes say which of a system's two lines it is
    is_second_class = False  # it has a colour of its own while its system is alone
    remark = ""  # follows its name in the legend
    details: Sequence[str] = ()  # a word on each point, or none
    source: Curves | None = None  # so that a later call on the Axes can keep it in view
    shading: Collection | None = None

    def __init__(self, system: str, kind: str, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        style.setdefault("linewidth", 1.4)
        super().__init__(x, y, **style)
        self.system = system
        self.kind = kind
        self.points = np.array(self.get_xydata())
        drawn = self.points.clip(-OUT_OF_SIGHT, OUT_OF_SIGHT)
        self.set_data(*np.where(np.isfinite(self.points), drawn, self.points).T)

    def draw_only(self, chosen: Mask) -> None:
        """The other points stay in `points`, and so are exported."""
        self.set_data(*np.asarray(self.get_xydata())[chosen].T)

    def on_page(self) -> Floats:
        """Where its points are drawn, in pixels."""
        with np.errstate(all="ignore"):
            pixels: Floats = self.get_transform().transform(self.get_xydata())
        return pixels.clip(-1e9, 1e9)

    def touches(self, box: Bbox) -> bool:
        """Whether it, its marks or its shading reach into a box of pixels."""
        points = self.on_page()
        if self.get_linestyle() == "None":
            return bool(box.padded(self.get_markersize()).count_contains(points))
        if self.get_drawstyle() == "steps-pre":
            points = np.c_[points[:, 0].repeat(2)[:-1], points[:, 1].repeat(2)[1:]]
        is_shaded = bool(self.shading and self.shading.get_visible())
        return len(points) > 1 and Path(points).intersects_bbox(box, filled=is_shaded)


def lines_on(ax: Axes) -> list[NamedLine]:
    return [line for line in ax.lines if isinstance(line, NamedLine)]


def mains_on(ax: Axes) -> list[NamedLine]:
    """The first line of each system."""
    return [line for line in lines_on(ax) if line.is_main]


def curves_on(ax: Axes) -> list[Curves]:
    return [line.source for line in mains_on(ax) if line.source]


def in_view(ax: Axes, points: Floats) -> Mask:
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    return np.asarray(((points >= low) & (points <= high)).all(axis=1))


def restyle(ax: Axes) -> None:
    """Settle what depends on how many systems there are, which a later call may change."""
    systems = len(mains_on(ax))
    for line in lines_on(ax):
        if line.is_second_class:
            line.set_color(COLOURS[1 if systems == 1 else line.number % len(COLOURS)])
        if line.shading:
            line.shading.set(facecolor=line.get_color(), visible=systems == 1)
        if line.is_paired and systems > FEW_SYSTEMS:
            _add_symbols(ax, line, line.number / systems)


def _add_symbols(ax: Axes, line: NamedLine, stagger: float) -> None:
    """Put a few markers on the part in view. Matplotlib's own spacing would count the rest too."""
    shown = np.flatnonzero(in_view(ax, np.asarray(line.get_xydata())))
    if not len(shown):
        return
    across, up = np.diff(line.on_page()[shown], axis=0).T
    along = np.r_[0, np.cumsum(np.hypot(across / 5, up))]  # the level parts of all curves coincide
    places = np.searchsorted(along, along[-1] * (np.arange(4) + 0.1 + 0.8 * stagger) / 4)
    line.set(marker=SYMBOLS[line.number % len(SYMBOLS)], markevery=shown[places].tolist())
    line.set(markersize=4, markeredgewidth=0.8, linewidth=1.1 if line.is_main else 0.8)
    if not line.is_main:
        line.set_markerfacecolor("white")
