"""The tables that results are shown in. The terminal, `table` and the report choose among these."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from fastpsr.display.figures import Figure, Section, group_title
from fastpsr.display.grids import Grid
from fastpsr.display.numbers import Style
from fastpsr.display.pivot import Heading, Labels, pivot

Figures = Sequence[Figure]


def printable(figures: Figures) -> list[Figure]:
    """Leave out on-request figures, and unasked actual costs if no system looks calibrated."""
    meaningful = {
        each.measure for each in figures if not each.looks_uncalibrated and each.value is not None
    }
    void = {
        each.measure for each in figures if each.looks_uncalibrated and not each.is_asked
    } - meaningful
    return [each for each in figures if not (each.on_request or each.measure in void)]


def of_section(figures: Iterable[Figure], *sections: Section) -> list[Figure]:
    return [each for each in figures if each.measure.section in sections]


def of_the_whole(figures: Iterable[Figure]) -> list[Figure]:
    return [each for each in figures if each.group is None]


def by_measure(figures: Figures, style: Style, corner: str = "", lone: str = "") -> Grid:
    """A row for each measure, and a column for each system."""
    return pivot(
        figures,
        (corner,),
        lambda each: (each.measure.title + each.remark,),
        lambda each: ("", each.system or lone),
        style,
        beside=len(_systems(figures)) == 1,
    )


def beside_minima(figures: Figures, style: Style) -> Grid:
    """One system's costs, each in a row with the least that calibration could make it."""
    return pivot(
        sorted(figures, key=lambda each: each.measure.is_minimum),
        ("",),
        lambda each: (each.measure.label + each.measure.qualifier + each.remark,),
        lambda each: ("", "minimum" if each.measure.is_minimum else "actual"),
        style,
        beside=True,
        order=[(each.measure.label + each.measure.qualifier + each.remark,) for each in figures],
        absent="",
    )


def at_operating_points(figures: Figures, style: Style) -> Grid:
    """For each operating point, a row at the Bayes threshold and one at the best threshold."""

    def labels(each: Figure) -> Labels:
        return each.measure.place, "minimum" if each.measure.is_minimum else "actual"

    return _of_points(figures, ("", ""), labels, style)


def at_fixed_points(figures: Figures, style: Style) -> Grid:
    return _of_points(figures, ("At",), lambda each: (each.measure.place,), style)


def by_group(figures: Figures, by: str, style: Style) -> Grid:
    """A row for each group. One system's measures stand side by side, or each one's systems do."""

    def heading(each: Figure) -> Heading:
        measure = style.heading(each.measure)
        return (measure, each.system) if several else ("", measure)

    several = len(_systems(figures)) > 1
    groups = sorted(dict.fromkeys(each.group for each in figures), key=lambda value: value is None)
    order = [(group_title(value),) for value in groups]
    return pivot(figures, (by,), lambda x: (group_title(x.group),), heading, style, order=order)


def at_pooled_thresholds(figures: Figures, by: str, style: Style) -> list[Grid]:
    """For each fixed rate, the groups at one threshold for everybody, as a deployed system has."""
    grids = []
    for place in dict.fromkeys(each.measure.place for each in figures if each.value is not None):
        own = [each for each in figures if each.measure.place == place]
        own.sort(key=lambda each: each.group is None)
        grid = _of_points(own, (by,), lambda x: (group_title(x.group),), style, beside=False)
        caption = f"Each group at the one threshold that is set for {place} on all of them"
        grids.append(replace(grid, caption=caption))
    return grids


def by_system(figures: Figures, systems: Sequence[str], style: Style) -> Grid:
    """A row for each system, and a panel of columns for each test set and group."""
    has_groups = {each.set for each in figures if each.group is not None}

    def panel(each: Figure) -> str:
        group = [group_title(each.group)] if each.set in has_groups else []
        return ", ".join(([] if each.set is None else [each.set]) + group)

    return crossed(
        figures, ("System",), lambda x: (x.system,), panel, style, [(name,) for name in systems]
    )


def crossed(
    figures: Figures,
    corner: Labels,
    down: Callable[[Figure], Labels],
    panel: Callable[[Figure], str],
    style: Style,
    order: Sequence[Labels],
) -> Grid:
    """Panels of measures. A lone measure is named once, above the panels' titles."""
    style = style.with_units_in_headings(figures)
    is_lone = len({each.measure for each in figures}) == 1 < len(set(map(panel, figures)))

    def heading(each: Figure) -> Heading:
        measure = style.heading(each.measure)
        return (measure, panel(each)) if is_lone else (panel(each), measure)

    return pivot(figures, corner, down, heading, style, rivals=lambda x: x.group, order=order)


def _of_points(
    figures: Figures,
    corner: Labels,
    labels: Callable[[Figure], Labels],
    style: Style,
    *,
    beside: bool = True,
) -> Grid:
    """A column for each figure of a point. A detail that no row has is left out."""
    having = {each.measure.label for each in figures if each.value is not None}
    figures = [
        each for each in figures if each.measure.label in having or not each.measure.is_detail
    ]
    several = len(_systems(figures)) > 1
    return pivot(
        figures,
        (*corner, "System") if several else corner,
        lambda each: (*labels(each), each.system) if several else labels(each),
        lambda each: ("", each.measure.label),
        style,
        beside=beside,
    )


def _systems(figures: Figures) -> set[str]:
    return {each.system for each in figures}
