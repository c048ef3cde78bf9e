"""A table as it is laid out in any format, and a page of such tables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, Self

from fastpsr.notes.terms import DETECTION, Terms

FEW_MARK, RAW_MARK, CLEAR_MARK = "*", "‡", "†"
_FOOTNOTES = {
    FEW_MARK: "Under 30 {misses} or {false_alarms}: too few to trust this figure.",
    CLEAR_MARK: "The paired interval excludes 0.",
    RAW_MARK: "This takes the scores as LLRs, which they do not seem to be.",
}


class Cell(NamedTuple):
    text: str = ""
    marks: str = ""
    is_best: bool = False
    number: float | None = None  # what the text stands for, in its unit, for a spreadsheet


@dataclass(frozen=True)
class Grid:
    """The first `left` columns hold labels. The rest hold figures, which are set to the right."""

    head: Sequence[str]  # empty for a table with no headings
    rows: Sequence[Sequence[Cell]]
    left: int = 1
    caption: str = ""
    notes: Sequence[str] = ()
    panels: Sequence[str] = ()  # for each column, the title that spans it and its neighbours
    details: frozenset[int] = frozenset()  # rows that qualify the one above, as with its intervals
    attached: frozenset[int] = frozenset()  # columns that must stay beside the one before them

    @classmethod
    def of(
        cls, head: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1, caption: str = ""
    ) -> Self:
        """From plain texts. A row that is short ends in blanks."""
        rows = list(rows)
        width = max(map(len, [head, *rows]))
        cells = [[*map(Cell, row), *[Cell()] * (width - len(row))] for row in rows]
        return cls([*head, *[""] * (width - len(head))] if head else (), cells, left, caption)

    @property
    def width(self) -> int:
        return len(self.head or self.rows[0])

    @property
    def spans(self) -> list[tuple[str, range]]:
        """Each panel's title, and its columns."""
        titles = self.panels or [""] * self.width
        runs = groupby(range(self.left, self.width), titles.__getitem__)
        return [(title, range(min(own := list(run)), max(own) + 1)) for title, run in runs]

    def cut_to_fit(self, fits: Callable[["Grid"], bool]) -> list["Grid"]:
        """The table cut into some that fit, each with its labels. A panel stays whole if it can."""
        bands: list[list[int]] = [[]]
        for _, columns in self.spans:
            starts = [i for i in columns if i not in self.attached or i == columns[0]]
            pieces = list(map(range, starts, [*starts[1:], columns.stop]))
            for piece in [columns] if fits(self._with(columns)) else pieces:
                if bands[-1] and not fits(self._with([*bands[-1], *piece])):
                    bands.append([])
                bands[-1] += piece
        first, *rest = map(self._with, bands)
        continued = f"{self.caption}, continued" if self.caption else ""
        grids = [first, *(replace(each, caption=continued) for each in rest)]
        return [*(replace(each, notes=()) for each in grids[:-1]), grids[-1]]

    def _with(self, columns: Iterable[int]) -> "Grid":
        """The labels and these columns only, without any detail rows that become empty."""
        kept = [*range(self.left), *columns]
        numbers = [
            number
            for number, row in enumerate(self.rows)
            if number not in self.details or any(row[i].text for i in kept[self.left :])
        ]
        return replace(
            self,
            head=[self.head[i] for i in kept] if self.head else (),
            rows=[[self.rows[number][i] for i in kept] for number in numbers],
            panels=[self.panels[i] for i in kept] if self.panels else (),
            details=frozenset(new for new, old in enumerate(numbers) if old in self.details),
            attached=frozenset(),
        )


Part = str | Grid


class Page(NamedTuple):
    """A result, ready to be written in any format."""

    about: Sequence[str]  # what was measured, and how
    grids: Sequence[Grid]
    terms: Terms = DETECTION
    warnings: Sequence[str] = ()

    @property
    def footnotes(self) -> dict[str, str]:
        return footnotes(self.grids, self.terms)

    @property
    def parts(self) -> list[Part]:
        """Lines and tables, in the order for reading from the top."""
        parts: list[Part] = [*self.about]
        for grid in self.grids:
            parts += ["", grid] if parts else [grid]
        parts += [f"{mark} {note}" for mark, note in self.footnotes.items()]
        return parts + [f"Warning: {note}" for note in self.warnings]


def footnotes(grids: Iterable[Grid], terms: Terms) -> dict[str, str]:
    """What each mark in some tables means."""
    used = "".join(cell.marks for grid in grids for row in grid.rows for cell in row)
    return {mark: terms.say(note) for mark, note in _FOOTNOTES.items() if mark in used}
