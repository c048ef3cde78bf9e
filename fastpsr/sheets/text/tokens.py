"""A piece of text cut into rows and fields."""

from typing import NamedTuple, Self

import numpy as np

from fastpsr._types import Array
from fastpsr.kernels import plain, text as kernels

# A row's line from 0, its first span, its count of fields, and that less empty ones at its end.
LINE, FIRST, FIELDS, FILLED = range(4)


class Tokens(NamedTuple):
    """The kernel's findings. `rows` has the columns LINE, FIRST, FIELDS and FILLED."""

    data: Array
    spans: Array  # each field's start and stop in `data`
    rows: Array
    comments: int
    stray_quote: int  # the line of its row, where the scan stopped, or -1
    is_plain: bool = False  # each line is a whole row, with no quote and no comment

    @classmethod
    def of(cls, text: bytes, delimiter: str) -> Self:
        """An empty delimiter stands for runs of blanks."""
        data = np.frombuffer(text, np.uint8)
        # Sized for the worst case. Pages that are never written take no memory.
        spans = np.empty((len(data), 2), np.int32)
        rows = np.empty((len(data) // 2, 4), np.int32)
        n, comments, stray = kernels.tokenise(data, ord(delimiter or "\0"), spans, rows)
        return cls(data, spans, rows[:n], comments, stray)

    @classmethod
    def if_plain(cls, text: bytes, delimiter: str, lines: int, width: int) -> Self | None:
        """A faster `of`. None unless every line has `width` fields, with one byte between each."""
        if not 0 < 2 * lines * width <= len(text):
            return None
        data = np.frombuffer(text, np.uint8)
        marks = np.empty(lines * (width + 1) + 128, np.int32)
        spans, rows = np.empty((lines * width, 2), np.int32), np.empty((lines, 4), np.int32)
        is_plain = plain.split(data, ord(delimiter or "\0"), width, marks, spans, rows)
        return cls(data, spans, rows, 0, -1, True) if is_plain else None

    def line_starts(self) -> Array:
        """Where each line begins, and lastly the end of the text."""
        return np.append(0, np.flatnonzero(self.data == ord("\n")) + 1)

    def last_lines(self) -> Array:
        """Each row's last line, which is not its first if it has a line break in quotes."""
        ends = self.spans[self.rows[:, FIRST] + self.rows[:, FIELDS] - 1, 1]
        return np.asarray(self.line_starts().searchsorted(ends, "right") - 1)

    def cells(self, row: int) -> list[str]:
        _, first, fields, _ = self.rows[row].tolist()
        spans = self.spans[first : first + fields].tolist()
        return [self.data[a:b].tobytes().decode().replace('""', '"') for a, b in spans]
