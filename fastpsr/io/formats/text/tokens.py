"""A piece of text cut into rows and fields."""

from typing import NamedTuple, Self

import numpy as np

from fastpsr._types import Array
from fastpsr.kernels import text as kernels


class Tokens(NamedTuple):
    """The kernel's findings. `rows` has the columns LINE, FIRST, FIELDS and FILLED."""

    data: Array
    spans: Array
    rows: Array
    comments: int
    stray_quote: int  # its line, where the scan stopped, or -1

    @classmethod
    def of(cls, text: bytes, delimiter: str) -> Self:
        """An empty delimiter stands for runs of blanks."""
        data = np.frombuffer(text, np.uint8)
        # Sized for the worst case. Pages that are never written take no memory.
        spans = np.empty((len(data), 2), np.int32)
        rows = np.empty((len(data) // 2, 4), np.int32)
        n, comments, stray = kernels.tokenise(data, ord(delimiter or "\0"), spans, rows)
        return cls(data, spans, rows[:n], comments, stray)

    def cells(self, row: int) -> list[str]:
        _, first, fields, _ = self.rows[row].tolist()
        spans = self.spans[first : first + fields].tolist()
        return [self.data[a:b].tobytes().decode().replace('""', '"') for a, b in spans]


LINE, FIRST, FIELDS, FILLED = range(4)
