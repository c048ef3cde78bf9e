"""The legend: what it lists, and a place for it that hides no curve."""

import textwrap
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from fastpsr.plots.lines import GREY, OFF_SCALE, NamedLine, lines_on, mains_on
from fastpsr.support.documents import plain

_LONGEST_NAME = 100
_PLACES: tuple[Any, ...] = (
    "upper right",
    "upper left",
    "lower left",
    "lower right",
    "center right",
    "center left",
)
_MOST_INSIDE = 9  # entries


class _Contents(NamedTuple):
    heading: str
    entries: list[tuple[Line2D, str]]


def add_legend(ax: Axes, clearance: float, *, can_grow: bool) -> float:
    """Put the legend in an empty part of the plot, or else below. Return its inches below.

    Inside the plot, it keeps `clearance` points away from every curve.
    """
    contents = _contents(ax)
    figure = ax.figure.figure
    if old := ax.get_legend():
        old.remove()
    if layout := figure.get_layout_engine():
        layout.execute(figure)
    ax.apply_aspect()

    if len(contents.entries) <= _MOST_INSIDE:
        legend = _legend(ax, contents)
        every = [line for line in lines_on(ax) if line.get_visible()]
        without_guides = [line for line in every if line.number >= 0]
        for lines, place in product((every, without_guides), _PLACES):
            legend.set_loc(place)
            box = legend.get_window_extent().padded(clearance * figure.dpi / 72)
            if not any(line.touches(box) for line in lines):
                return 0.0
    if layout:  # without one, nothing would make room below
        height = _below(ax, contents).get_window_extent().height
        if can_grow or height < 0.6 * ax.bbox.height:
            return height / figure.dpi
    _legend(ax, contents).set_loc("best")
    return 0.0


def write(item: Text, text: str, width: float) -> None:
    """Show a user's text as it is, never as mathematics, in lines of at most `width` pixels."""
    item.set(text=plain(text), parse_math=False, usetex=False)
    letters = len(item.get_text())
    while letters > 12 and (too_wide := item.get_window_extent().width / width) > 1:
        letters = max(12, min(letters - 1, int(letters / too_wide)))
        unbroken = plain(text).replace(" %", "\N{NO-BREAK SPACE}%")
        item.set_text(textwrap.fill(unbroken, letters, break_on_hyphens=False))


def _contents(ax: Axes) -> _Contents:
    """Each system in its own style, then each kind of line once."""
    mains = mains_on(ax)
    several = len(mains) > 1
    heading, names = _names(mains)
    others = [line for line in lines_on(ax) if not line.is_main]
    entries: list[tuple[Line2D, str]] = []
    for line, name in zip(mains, names, strict=True):
        entries.append((line, _remarked(name, line) if several or line.is_paired else name))
    if several:
        others = [line for line in mains if line.is_paired] + others

    shown = [line for line in others if line.get_visible() and _has_points(line)]
    shown.sort(key=lambda line: line.kind == OFF_SCALE)
    for line in {(line.kind, line.is_main): line for line in shown}.values():
        sample = Line2D([], [])
        sample.update_from(line)
        text = _remarked(line.kind, line)
        if several and line.number >= 0:  # it stands for that line of every system
            text = line.kind
            sample.set_color(GREY)
            if line.is_paired:
                sample.set_marker("")
        elif line.kind == "EER":  # a lone system's value goes beside the mark
            text = mains[0].remark
        entries.append((sample, text))
    return _Contents(heading, entries)


def _has_points(line: NamedLine) -> bool:
    return line.kind == OFF_SCALE or bool(np.isfinite(line.points).all(axis=1).any())


def _names(mains: list[NamedLine]) -> tuple[str, list[str]]:
    """A heading, and what follows it for each system: 'sex = f' and 'sex = m' share 'sex'."""
    names = [_shortened(line.system) for line in mains]
    if len(mains) == 1:
        kind = mains[0].kind
        name = "" if names == ["system 1"] else names[0]  # a number tells a reader nothing
        return (name, [kind]) if mains[0].is_paired else ("", [name or kind])
    conditions, _, values = zip(*(name.partition(" = ") for name in names), strict=True)
    if len(set(conditions)) == 1 and all(values) and not any(" = " in each for each in values):
        return conditions[0], list(values)
    return "", [name or f"system {number}" for number, name in enumerate(names, 1)]


def _remarked(name: str, line: NamedLine) -> str:
    return f"{name}, {line.remark}" if line.remark else name


def _legend(ax: Axes, contents: _Contents, columns: int = 1) -> Legend:
    handles, texts = zip(*contents.entries, strict=True)
    size = max(7.0, 0.85 * float(ax.xaxis.label.get_fontsize()))
    legend = ax.legend(
        handles,
        [" "] * len(texts),  # Matplotlib would drop a text that starts with "_"
        loc="upper right",
        ncols=columns,
        fontsize=size,
        title=" " if contents.heading else None,
        title_fontsize=size,
        handlelength=2.6,
        handletextpad=0.5,
        columnspacing=1.0,
        labelspacing=0.35,
        framealpha=1,
        edgecolor="#CCCCCC",
        fancybox=False,
    )
    legend.get_frame().set_linewidth(0.6)
    room = max(ax.bbox.width - 4.5 * size * ax.figure.dpi / 72, 1)
    for item, text in zip(legend.get_texts(), texts, strict=True):
        write(item, text, room)
    write(legend.get_title(), contents.heading, room)
    return legend


def _below(ax: Axes, contents: _Contents) -> Legend:
    """Under the x axis's label, in as many columns as fit beneath the plot and its y axis."""
    left = (ax.yaxis.get_tightbbox() or ax.bbox).x0
    bottom = (ax.xaxis.get_tightbbox() or ax.bbox).y0
    room = ax.bbox.x1 - left
    widest = _legend(ax, contents).get_window_extent().width
    columns = min(len(contents.entries), int(room / widest) + 1)
    legend = _legend(ax, contents, columns)
    while columns > 1 and legend.get_window_extent().width > room:
        columns -= 1
        legend = _legend(ax, contents, columns)
    figure = ax.figure.figure
    overhang = max(legend.get_window_extent().width - ax.bbox.width, 0)
    x, y = -overhang / 2 / figure.dpi, (bottom - ax.bbox.y0) / figure.dpi
    legend.set_bbox_to_anchor((0.5, 0), offset_copy(ax.transAxes, figure, x, y))
    legend.set_loc("upper center")
    legend.set_frame_on(False)
    return legend


def _shortened(text: str) -> str:
    """Keep the end of a long name, since it is probably a path, and paths differ at the end."""
    return text if len(text) <= _LONGEST_NAME else "…" + text[1 - _LONGEST_NAME :]
