"""Text as programs write it: one byte between fields, and numbers without an exponent.

These kernels are quick because they decline all else, which `text.tokenise` and Arrow then read.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from fastpsr._types import Array, Floats
from fastpsr.kernels.bits import count_ones
from fastpsr.kernels.jit import BARE, inline, kernel

_TAB, _NEWLINE, _RETURN, _SPACE, _HASH, _MINUS, _ZERO = map(ord, "\t\n\r #-0")
_LONGEST_NUMBER = 18  # bytes, so that its digits cannot overflow
_TENS = np.array([float(10**power) for power in range(_LONGEST_NUMBER)])
U = np.uint64  # as an index, it needs no test for being negative


def _compare_64(_: Any, data: Any, at: Any, low: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        first = ir.Constant(ir.VectorType(ir.IntType(32), 64), None)

        def repeated(byte: Any) -> Any:
            one = builder.trunc(byte, vector.element)
            lane = builder.insert_element(vector(None), one, ir.IntType(32)(0))
            return builder.shuffle_vector(lane, lane, first)

        start = context.make_array(data)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), vector.as_pointer())
        found = builder.load(address, align=1)
        are_low = builder.icmp_unsigned("<=", found, repeated(arguments[2]))
        are_other = builder.icmp_unsigned("==", found, repeated(arguments[3]))
        return builder.bitcast(builder.or_(are_low, are_other), ir.IntType(64))

    return types.uint64(data, types.int64, types.int64, types.int64), generate


# A bit for each of the 64 bytes from data[at] that is at most `low`, or is `other`.
compare_64 = intrinsic(_compare_64)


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
    """As `text.tokenise`, if there are len(rows) lines that each have `width` bare, filled fields.

    Returns whether there are. `marks` needs room for the fields, the returns and 128 more.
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


@kernel(BARE)
def read_decimals(data: Array, edges: Array, step: int, point: int, out: Floats) -> int:
    """Read the cells that are like '-12.345', with NaN for any other. Returns how many others.

    Digits up to 2^53 and these powers of ten are exact floats, so their quotient is correctly
    rounded (Clinger's fast path).
    """
    others = 0
    for row in range(len(out)):
        start, stop = edges[U(row * step)], edges[U(row * step + 1)]
        value = np.nan
        if 0 < stop - start <= _LONGEST_NUMBER:
            negative = data[U(start)] == _MINUS
            first = start + negative
            digits, points, last_whole = 0, 0, stop - 1
            for at in range(first, stop):
                digit = np.int64(data[U(at)]) - _ZERO
                is_digit = U(digit) < U(10)
                digits = digits * 10 + digit if is_digit else digits
                points += 0 if is_digit else 1
                last_whole = last_whole if is_digit else at
            is_decimal = (points == 0) | ((points == 1) & (data[U(last_whole)] == point))
            if is_decimal & (stop - first > points) & (digits <= 1 << 53):
                value = digits / _TENS[U(stop - 1 - last_whole)] * (1 - 2 * negative)
        out[row] = value
        others += value != value
    return others
