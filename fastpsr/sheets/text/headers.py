"""Which of a file's first lines stand above its rows, and which of those is a header."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from fastpsr.engine.fields import MISSING
from fastpsr.sheets import names
from fastpsr.sheets.numerals import is_number, is_whole
from fastpsr.sheets.text.cells import MOST_ABOVE, is_value


@dataclass(frozen=True)
class Top:
    """The cells of a file's first lines, by the lines' numbers."""

    rows: dict[int, list[str]]
    width: int
    asked_for: frozenset[str]  # the names by which the options call columns, in lower case
    labels: frozenset[str] = frozenset()  # the user's own words for the classes, likewise

    def is_value(self, cell: str) -> bool:
        return is_value(cell) or cell.lower() in self.labels

    def is_name(self, cell: str) -> bool:
        """Whether a cell is, by itself, evidence of a header."""
        return cell.casefold() in self.asked_for or names.is_known(cell)

    def fits(self, number: int) -> bool:
        """Whether a line has a header's shape."""
        row, width = self.rows[number], self.width
        short = len(row) == width - 1 and any(map(self.is_name, row))
        return (short or len(row) >= width) and not any(row[width:]) and all(row[1:width])

    def counts_columns(self, number: int) -> bool:
        """Whether a line is '0,1' or ',0,1', as pandas heads columns that have no names."""
        row = self.rows[number]
        numbers = row[1:] if row[:1] == [""] else row
        return bool(numbers) and numbers == [str(i) for i in range(len(numbers))]

    def is_row(self, number: int) -> bool:
        """Whether a line is whole, and has scores and labels just where the last row has."""
        row = self.rows[number]
        same_kind = (
            self.is_value(a) == self.is_value(b) for a, b in zip(row, self._last, strict=False)
        )
        return (
            len(row) >= self.width
            and all(row[: self.width])
            and not any(row[self.width :])
            and number in self._full
            and all(same_kind)
            and not self._has_words_for_numbers(number)
        )

    def has_measure(self, number: int) -> bool:
        """Whether a line has a number that is not whole, and so is no id or name."""
        return any(is_number(cell) and not is_whole(cell) for cell in self.rows[number])

    def lines_above(self) -> list[int]:
        """The lines before the first row. A line that might be a faulty row counts as a row."""
        numbers = list(self.rows)
        for at, number in enumerate(numbers[: MOST_ABOVE + 1]):
            if self._has_familiar_names(number):
                return numbers[: at + 1]
            if self.is_row(number):
                break
        above = []
        for number in numbers[:MOST_ABOVE]:
            if not self.rows[number] or self.is_row(number):  # the former has a stray quote
                break
            if self.resembles_row(number) and not "".join(self.rows[number]).startswith("#"):
                break
            above.append(number)
        return above[: self._first_of_a_run(above)]

    def _first_of_a_run(self, above: list[int]) -> int | None:
        """Whole lines that come in a run are rows, whatever they hold. Only one can be a header."""
        for at in range(len(above) - 1):
            run = [self.rows[number] for number in above[at : at + 3]]
            whole = list(takewhile(lambda row: len(row) == self.width and all(row), run))
            if len(whole) == 3 or (len(whole) == 2 and any(map(str.__eq__, *whole))):
                return at
        return None

    @cached_property
    def _full(self) -> list[int]:
        """The lines that could be rows. In a list of trials, none has a score or a label."""
        whole = [number for number, row in self.rows.items() if len(row) >= self.width]
        return [number for number in whole if any(map(self.is_value, self.rows[number]))] or whole

    @property
    def _last(self) -> list[str]:
        return self.rows[self._full[-1]] if self._full else []

    def _recurs(self, number: int, cell: str) -> bool:
        return any(cell in self.rows[other] for other in self._full if other > number)

    def _has_words_for_numbers(self, number: int) -> bool:
        """Whether a line has only words above numbers, as the header 'same,different' does."""
        row = self.rows[number]
        below = [cell for cell in self._last if cell.lower() not in MISSING]
        return not any(map(is_number, row)) and any(map(is_number, below))

    def _has_familiar_names(self, number: int) -> bool:
        """Whether a line has a header's shape, no number, and a name that no row below has."""
        row = self.rows[number]
        evidence = [cell for cell in row if names.is_known(cell) and not is_value(cell)]
        evidence += [cell for cell in row if cell.casefold() in self.asked_for]
        # In the tables that fastpsr writes, a column that had no name is headed by its number.
        has_score = names.matching(names.SCORE, row) or names.matching(names.UNIT, row)
        cells = [cell for at, cell in enumerate(row, 1) if not (has_score and cell == str(at))]
        return (
            self.fits(number)
            and not any(map(is_number, cells))
            and any(not self._recurs(number, cell) for cell in evidence)
        )

    def resembles_row(self, number: int) -> bool:
        """Whether a line could be a faulty row, which must be reported and not skipped."""
        cells = [cell for cell in self.rows[number] if cell]
        recurs = any(self._recurs(number, cell) for cell in cells)
        if len(cells) < self.width:
            return recurs or self.has_measure(number)
        if any(is_number(cell) or cell.lower() in MISSING for cell in cells):
            return True
        # A name may have a digit, as item1 has. A faulty row has one slip, and is otherwise like
        # those below.
        slips = [
            self.is_value(b) and not self.is_value(a)
            for a, b in zip(cells, self._last, strict=False)
        ]
        if sum(slips) > 1:
            return False
        below = [self.rows[other] for other in self._full if other > number]
        pairs = {pair for row in below for pair in zip(cells, row, strict=False)}
        return recurs or any(_are_alike(*pair) for pair in pairs)


def _are_alike(cell: str, below: str) -> bool:
    if is_number(below):
        return bool(re.match(r"[-+.,]*[0-9]", cell))  # a number with a slip in it
    return bool(re.search("[0-9]", cell)) and _shape(cell) == _shape(below)


def _shape(text: str) -> str:
    return re.sub("[0-9]", "0", text)
