"""A fast tokeniser for regular text: one byte between fields, and no quotes or comments.

It scans 64 bytes at a time. Any other text is left to `text.tokenise`.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fastpsr._types import Array
from fastpsr.kernels.bits import count_ones
from fastpsr.kernels.jit import BARE, inline, kernel
from fastpsr.kernels.words import compare_64

_TAB, _NEWLINE, _RETURN, _SPACE, _HASH = map(ord, "\t\n\r #")
U = np.uint64  # as an index, it needs no test for being negative


@kernel(BARE)
def count_ends(data: Array) -> int:
    """The number of newlines and zero bytes."""
    count, whole = 0, len(data) & -64
    for at in range(0, whole, 64):
        count += count_ones(compare_64(data, at, 0, _NEWLINE))
    for at in range(whole, len(data)):
        count += (data[at] == 0) | (data[at] == _NEWLINE)
    return count


@inline(BARE)
def _find_marks(data: Array, delimiter: int, marks: Array) -> int:
    """List the bytes that could end a field or start a quote or a comment. Returns how many."""
    count, whole = 0, len(data) & -64
    for at in range(0, whole, 64):
        if count + 128 > len(marks):
            return -1
        bits = compare_64(data, at, _HASH, delimiter)
        place, count = count, count + count_ones(bits)
        while place < count:
            for i in range(4):  # to write too many costs less than a branch that is hard to predict
                marks[U(place + i)] = U(at) + trailing_zeros(bits)
                bits &= bits - U(1)
            place += 4
    for at in range(whole, len(data)):
        marks[count] = at
        count += (data[at] <= _HASH) | (data[at] == delimiter)
    return count


@kernel(BARE)
def split(data: Array, delimiter: int, width: int, marks: Array, spans: Array, rows: Array) -> bool:
    """Fill `spans` and `rows` as `text.tokenise` does, or return False if the text is irregular.

    It must be len(rows) lines of `width` fields, none quoted or empty. `marks` needs an entry for
    each field and each carriage return, and 128 more.
    """
    count = _find_marks(data, delimiter, marks)
    gap, other_gap = (delimiter, delimiter) if delimiter else (_SPACE, _TAB)
    mark = field = start = 0
    for row in range(len(rows)):
        if mark + width > count:
            return False
        rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3] = row, field, width, width
        for left in range(width - 1, -1, -1):
            stop = marks[U(mark)]
            byte = data[U(stop)]
            if stop == start or (left and (byte != gap) & (byte != other_gap)):
                return False
            spans[U(field), 0], spans[U(field), 1] = start, stop
            mark, field, start = mark + 1, field + 1, stop + 1
        if byte == _RETURN and data[U(start)] == _NEWLINE:
            mark, start = mark + 1, start + 1
        elif byte != _NEWLINE:
            return False
    return start == len(data)
