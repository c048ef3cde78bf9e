"""From tidy rows of figures to a grid."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence

from fastpsr.display.figures import Ends, Figure
from fastpsr.display.grids import CLEAR_MARK, FEW_MARK, RAW_MARK, Cell, Grid
from fastpsr.display.numbers import Style

Labels = tuple[str, ...]  # of a row
Heading = tuple[str, str]  # a column's panel, and its own heading


def pivot(
    figures: Iterable[Figure],
    corner: Labels,
    down: Callable[[Figure], Labels],
    across: Callable[[Figure], Heading],
    style: Style,
    *,
    beside: bool = False,
    rivals: Callable[[Figure], Hashable] | None = None,
    order: Sequence[Labels] = (),
    absent: str = "-",
) -> Grid:
    """Put each figure in the row and the column that it is given, in their order of appearance.

    A figure's interval and its gap from a baseline go under it, or `beside` it. Among the figures
    of a column that `rivals` gives one value, the best is marked.
    """
    placed = {(down(each), across(each)): each for each in figures}
    lines = list(dict.fromkeys([*order, *(labels for labels, _ in placed)]))
    headings = list(dict.fromkeys(heading for _, heading in placed))
    panels = list(dict.fromkeys(panel for panel, _ in headings))
    headings.sort(key=lambda heading: panels.index(heading[0]))
    cells = {place: _cells(each, style) for place, each in placed.items()}
    if rivals:
        _mark_best(placed, cells, rivals)

    # Each row or column expands into the figure itself (key "") and one for each of its details.
    of_line: dict[Labels, dict[str, None]] = {line: {"": None} for line in lines}
    of_heading: dict[Heading, dict[str, None]] = {heading: {"": None} for heading in headings}
    for (line, heading), own in cells.items():
        (of_heading[heading] if beside else of_line[line]).update(dict.fromkeys(own))
    rows = [(line, detail) for line in lines for detail in of_line[line]]
    columns = [(heading, detail) for heading in headings for detail in of_heading[heading]]
    minima = {heading for (_, heading), each in placed.items() if each.measure.is_minimum}

    def row(line: Labels, under: str) -> list[Cell]:
        labels = [*[""] * (len(line) - 1), under] if under else line
        found = [
            cells.get((line, heading), {"": Cell(absent)}).get(under or detail, Cell())
            for heading, detail in columns
        ]
        return [*map(Cell, labels), *found]

    left = len(corner)
    return Grid(
        [*corner, *(detail or heading for (_, heading), detail in columns)],
        [row(*each) for each in rows],
        left,
        panels=[*[""] * left, *(panel for (panel, _), _ in columns)] if any(panels) else (),
        details=frozenset(number for number, (_, under) in enumerate(rows) if under),
        attached=frozenset(
            number
            for number, (heading, detail) in enumerate(columns, left)
            if detail or heading in minima
        ),
    )


def _cells(figure: Figure, style: Style) -> dict[str, Cell]:
    """The figure under an empty name, and any details under their own."""
    measure, value = figure.measure, figure.value
    if value is None:
        return {"": Cell(figure.text or "-")}

    def interval(ends: Ends, sign: str = "") -> Cell:
        low, high = (style.written(measure, end, sign) for end in ends)
        return Cell(f"[{low}, {high}]")

    marks = RAW_MARK if figure.looks_uncalibrated else FEW_MARK if figure.few_errors else ""
    text = figure.text or style.written(measure, value)
    cells = {"": Cell(text, marks, number=style.scaled(measure, value))}
    if figure.interval:
        cells[f"{100 * style.confidence:g} % interval"] = interval(figure.interval)
    if figure.difference_interval:
        gap = Cell("-")
        if figure.difference is not None:
            text, number = (
                style.written(measure, figure.difference, "+"),
                style.scaled(measure, figure.difference),
            )
            gap = Cell(text, CLEAR_MARK if figure.is_significant else "", number=number)
        cells[f"minus {style.baseline}" if style.baseline else "difference"] = gap
        cells["paired interval"] = interval(figure.difference_interval, "+")
    return cells


def _mark_best(
    placed: dict[tuple[Labels, Heading], Figure],
    cells: dict[tuple[Labels, Heading], dict[str, Cell]],
    rivals: Callable[[Figure], Hashable],
) -> None:
    """Mark the best figure among each column's rivals. Figures that print alike are tied."""
    contests: dict[Hashable, list[tuple[Labels, Heading]]] = {}
    for place, each in placed.items():
        if each.value is not None:
            contests.setdefault((place[1], rivals(each)), []).append(place)
    for places in contests.values():
        best = placed[places[0]].measure.best
        values = {p: placed[p].value or 0.0 for p in places if not placed[p].looks_uncalibrated}
        if not (best and values and len(places) > 1):
            continue
        winning = best(list(values.values()))
        winner = next(place for place, value in values.items() if value == winning)
        for place in values if math.isfinite(winning) else ():
            cell = cells[place][""]
            cells[place][""] = cell._replace(is_best=cell.text == cells[winner][""].text)
