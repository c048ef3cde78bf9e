"""Exact parsing and printing of decimals like '-12.345'. Other forms are left to Arrow."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from fastpsr._types import Array, Floats
from fastpsr.kernels.bits import float_bits, load_word, store_word
from fastpsr.kernels.jit import BARE, inline, kernel
from fastpsr.kernels.words import ONES, high_product, word_at

U = np.uint64
LONGEST = 24  # bytes of a number that `write` makes
_MINUS = ord("-")
_ZEROS = ONES * U(ord("0"))
_TENS = 10 ** np.arange(17, dtype=U)
_FIVES = 5 ** np.arange(22, dtype=U)
_PAIRS, _FOURS = U(0x00FF00FF00FF00FF), U(0x0000FFFF0000FFFF)


@inline(BARE)
def _digits(data: Array, at: int, stop: int) -> tuple[np.uint64, int]:
    """The number that up to eight digits from `at` make, and how many there are."""
    word = word_at(data, at) ^ _ZEROS
    others = (word + ONES * U(0x76) | word) & ONES * U(0x80)
    count = min(int(np.int64(trailing_zeros(others))) >> 3, stop - at)
    word = word << U(32 - 4 * count) << U(32 - 4 * count)
    word = word * U(10) + (word >> U(8)) & _PAIRS
    word = word * U(100) + (word >> U(16)) & _FOURS
    return word * U(10_000) + (word >> U(32)) & U(0xFFFFFFFF), count


@kernel(BARE)
def read(data: Array, edges: Array, step: int, point: int, out: Floats) -> int:
    """Parse cells of up to 16 digits. Any other cell becomes NaN. Returns how many did.

    Whole numbers up to 2^53 and these powers of ten are exact floats, so their quotient is
    correctly rounded (Clinger's fast path).
    """
    others = 0
    for row in range(len(out)):
        at, stop = edges[U(row * step)], edges[U(row * step + 1)]
        value = np.nan
        if 0 < stop - at <= 17:
            negative = data[U(at)] == _MINUS
            number, whole = _digits(data, at + negative, stop)
            at += negative + whole
            places = 0
            if at < stop and data[U(at)] == point:
                at, count = at + 1, 8
                while count == 8:
                    more, count = _digits(data, at, stop)
                    number, places, at = number * _TENS[U(count)] + more, places + count, at + count
            if (at == stop) & (whole + places > 0) & (number <= U(1 << 53)):
                value = np.int64(number) / np.int64(_TENS[U(places)]) * (1.0 - 2.0 * negative)
        out[row] = value
        others += value != value
    return others


@inline(BARE)
def _shortest(bits: int) -> tuple[np.uint64, int]:
    """Digits and a count of decimal places for a float c 2^q, by Giulietti's Schubfach method.

    With that many places, the decimals that read back as the float span from 1 to 10 units. So at
    most one ends in 0, and it is the shortest. Failing that, the nearest is taken. From 2^-16 to
    2^30, c 2^q 10^places is c 5^places shifted right, which 128 bits hold exactly.
    """
    c, q = U(bits & (1 << 52) - 1 | 1 << 52), (bits >> 52) - 1075
    places = -(q * 1262611 >> 22)  # the fraction is log10(2)
    span, shift = _FIVES[U(places)], U(-q - places)
    unit = U(1) << shift
    digits = high_product(c, span) << U(64) - shift | c * span >> shift
    rest, last = c * span & unit - U(1), digits % U(10)
    down = last * unit + rest
    up = U(10) * unit - down
    nearest = digits + U(U(2) * rest + (digits & U(1)) > unit)
    rounder = digits - last + U(10) * U(up < down)
    return (rounder if U(2) * min(down, up) < span else nearest), places


@inline(BARE)
def _spread(number: np.uint64) -> np.uint64:
    """A number below 10^8 as eight bytes of a digit each, the first one lowest."""
    word = number // U(10_000) | number % U(10_000) << U(32)
    high = word * U(10486) >> U(20) & U(0x7F0000007F)  # each half, divided by 100
    word = high | word - high * U(100) << U(16)
    high = word * U(103) >> U(10) & U(0x000F000F000F000F)  # each quarter, divided by 10
    return high | word - high * U(10) << U(8)


@kernel(BARE)
def write(values: Floats, point: int, out: Array, ends: Array) -> int:
    """The shortest texts that read back the same, as Arrow strings. Returns how many it left empty.

    `out` needs LONGEST bytes for each value, and for four more.
    """
    at = others = ends[0] = 0
    padded = len(out) - 2 * LONGEST  # where a number's 24 digits wait
    for row in range(len(values)):
        size = abs(values[row])
        if 2.0**-16 <= size < 2.0**30:
            digits, places = _shortest(float_bits(size))
            top = digits // U(10**16) << U(56)
            middle, low = _spread(digits // U(10**8) % U(10**8)), _spread(digits % U(10**8))
            store_word(out, padded, top | _ZEROS)
            store_word(out, padded + 8, middle | _ZEROS)
            store_word(out, padded + 16, low | _ZEROS)
            zeros = leading_zeros(low) if low else U(64) + leading_zeros(middle)
            units = 24 - places
            first = min(7 if top else 8, units - 1)  # there are 16 or 17 digits
            places -= int(np.int64(zeros)) >> 3
            out[U(at)] = _MINUS
            at += values[row] < 0
            for i in range(0, 16, 8):
                store_word(out, at + i, load_word(out, padded + first + i))
            at += units - first
            out[U(at)] = point
            for i in range(0, 24, 8):
                store_word(out, at + 1 + i, load_word(out, padded + units + i))
            at += places + 1 if places > 0 else 0
        else:
            others += 1
        ends[row + 1] = at
    return others
