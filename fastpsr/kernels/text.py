"""UTF-8 text as bytes: find the fields, fingerprint them, and put new ones in."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fastpsr._types import Array
from fastpsr.kernels.bits import load_word, store_word
from fastpsr.kernels.jit import BARE, inline, kernel
from fastpsr.kernels.words import ONES, copy, high_product, word_at

BLANKS = 0  # as a delimiter: any run of spaces and tabs
_TAB, _NEWLINE, _RETURN, _SPACE, _QUOTE, _HASH = map(ord, '\t\n\r "#')
# Each has a byte that UTF-8 never has, so that no text can turn a factor into zero.
_KEY_A, _KEY_B = np.uint64(0xA0761D64FFBD642F), np.uint64(0xE7037EFFA0B428DB)
_SEED_A, _SEED_B = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


@inline(BARE)
def _at(data: Array, i: int) -> int:
    return data[np.uint64(i)]  # type: ignore[no-any-return]  # unsigned: no test for i < 0


@inline(BARE)
def _next_low(data: Array, i: int) -> int:
    """The next byte that is a blank or a control character, sought eight at a time."""
    while True:
        word = word_at(data, i)
        low = (word - ONES * np.uint64(_SPACE + 1)) & ~word & (ONES << np.uint64(7))
        if low:
            return i + int(np.int64(trailing_zeros(low)) >> 3)
        i += 8


@inline(BARE)
def _is_blank(c: int) -> bool:
    return (c == _SPACE) | (c == _TAB) | (c == _RETURN)


@inline(BARE)
def _is_gap(c: int) -> bool:
    return c <= _SPACE and (_is_blank(c) | (c == _NEWLINE))


@inline(BARE)
def _past_blanks(data: Array, i: int, delimiter: int) -> int:
    while _is_blank(_at(data, i)) & (_at(data, i) != delimiter):
        i += 1
    return i


@kernel(BARE)
def tokenise(data: Array, delimiter: int, spans: Array, rows: Array) -> tuple[int, int, int]:
    """Find the fields of text that ends in a newline.

    `spans` gets each field's (start, stop), inside any quotes and without outer blanks. `rows`
    gets, for each line that is neither empty nor a '# comment', its number, its first field,
    its count of fields, and that count without empty ones at the end. With a delimiter, quotes
    may hold line breaks, and a row's number is that of its first line. Returns the numbers of
    rows and of comments, and the line of a row with a stray quote or else -1.
    """
    i = line = fields = n = comments = 0
    while i < len(data):
        first = fields
        filled = breaks = 0
        i = _past_blanks(data, i, delimiter)
        comment = _at(data, i) == _HASH and (_is_gap(_at(data, i + 1)) or _at(data, i + 1) == _HASH)
        comments += comment
        more = not comment
        while more:
            start = i
            if _at(data, i) == _QUOTE:
                start = i = i + 1
                while _at(data, i) != _QUOTE or _at(data, i + 1) == _QUOTE:
                    if _at(data, i) == _NEWLINE:
                        if delimiter == BLANKS or i + 1 == len(data):
                            return n, comments, line
                        breaks += 1
                    i += 1 + (_at(data, i) == _QUOTE)
                stop = i
                i = _past_blanks(data, i + 1, delimiter)
                ended = _at(data, i) == delimiter or _at(data, i) == _NEWLINE
                if not ended and (delimiter != BLANKS or i == stop + 1):
                    return n, comments, line
            elif delimiter:
                while _at(data, i) != delimiter and _at(data, i) != _NEWLINE:
                    i += 1
                stop = i
                while stop > start and _is_blank(_at(data, stop - 1)):
                    stop -= 1
            else:
                i = _next_low(data, i)
                while not _is_gap(_at(data, i)):
                    i = _next_low(data, i + 1)
                stop = i
                i = _past_blanks(data, i, delimiter)
            spans[np.uint64(fields), 0], spans[np.uint64(fields), 1] = start, stop
            fields += 1
            alone = fields == first + 1 and _at(data, i) == _NEWLINE
            if stop > start or (alone and i > start):  # the latter is a lone "": a missing value
                filled = fields - first
            more = _at(data, i) != _NEWLINE
            if more and delimiter:
                i = _past_blanks(data, i + 1, delimiter)
            elif more and _at(data, i) == _HASH and _at(data, i + 1) == _SPACE:
                more = False
        while _at(data, i) != _NEWLINE:
            i += 1
        if filled:
            rows[n, 0], rows[n, 1], rows[n, 2], rows[n, 3] = line, first, fields - first, filled
            n += 1
        else:
            fields = first
        i += 1
        line += 1 + breaks
    return n, comments, -1


@kernel(BARE)
def terminate(data: Array, ends: Array, out: Array) -> None:
    """Copy Arrow strings with a zero byte after each. `out` needs SPARE bytes more."""
    at = 0
    for row in range(len(ends) - 1):
        at = copy(data, ends[row], ends[row + 1], out, at) + 1
        out[at - 1] = 0


@kernel(BARE)
def splice(data: Array, spans: Array, new: Array, ends: Array, out: Array) -> int:
    """Copy `data` with rising spans replaced by Arrow strings. Returns the length.

    `out` needs SPARE bytes more.
    """
    done = at = 0
    for i in range(len(spans)):
        at = copy(data, done, spans[i, 0], out, at)
        at = copy(new, ends[i], ends[i + 1], out, at)
        done = spans[i, 1]
    return copy(data, done, len(data), out, at)


@kernel(BARE)
def place_cells(data: Array, ends: Array, after: int, places: Array, out: Array) -> None:
    """Copy each Arrow string to its place, with the byte `after` it, and move the place on."""
    for row in range(len(places)):
        start, at = ends[row], places[row]
        size = ends[row + 1] - start
        if size >= 8:
            # The last word overlaps the one before, so as not to overwrite the next cell.
            for i in range(0, size - 8, 8):
                store_word(out, at + i, load_word(data, start + i))
            store_word(out, at + size - 8, load_word(data, start + size - 8))
        else:
            for i in range(size):
                out[np.uint64(at + i)] = _at(data, start + i)
        out[np.uint64(at + size)] = after
        places[row] = at + size + 1


@inline(BARE)
def _fold(x: np.uint64, y: np.uint64) -> np.uint64:
    """The two halves of a product as one word, in which each bit of a factor affects every bit."""
    return high_product(x, y) ^ x * y


@inline(BARE)
def _before(data: Array, i: int, stop: int) -> np.uint64:
    """The word at i, with zeros from `stop` on."""
    half = np.uint64(4 * min(max(stop - i, 0), 8))  # one shift of 64 bits is undefined
    return word_at(data, i) & ~(~np.uint64(0) << half << half)


@kernel(BARE)
def fingerprint(data: Array, edges: Array, step: int, prints: Array) -> None:
    """Hash each cell, with its length, into 128 bits: twice as wyhash does, with other keys."""
    for row in range(len(prints)):
        start, stop = _at(edges, row * step), _at(edges, row * step + 1)
        a, b = _SEED_A * np.uint64(stop - start + 1), _SEED_B * np.uint64(stop - start + 1)
        while stop - start > 16:
            x, y = load_word(data, start), load_word(data, start + 8)
            a, b = _fold(x ^ _KEY_A, y ^ a), _fold(y ^ _KEY_B, x ^ b)
            start += 16
        x, y = _before(data, start, stop), _before(data, start + 8, stop)
        a, b = _fold(x ^ _KEY_A, y ^ a), _fold(y ^ _KEY_B, x ^ b)
        prints[row, 0], prints[row, 1] = _fold(a, _SEED_B), _fold(b, _SEED_A)
