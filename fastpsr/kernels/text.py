"""UTF-8 text as bytes: find the fields, copy them out, fingerprint them, and put new ones in."""

import numpy as np

from fastpsr._types import Array
from fastpsr.kernels.jit import inline, kernel

BLANKS = 0  # as a delimiter: any run of spaces and tabs
_TAB, _NEWLINE, _RETURN, _SPACE, _QUOTE, _HASH = map(ord, '\t\n\r "#')


@inline()
def _at(data: Array, i: int) -> int:
    return data[np.uint64(i)]  # type: ignore[no-any-return]  # unsigned: no test for i < 0


@inline()
def _is_blank(c: int) -> bool:
    return (c == _SPACE) | (c == _TAB) | (c == _RETURN)


@inline()
def _is_gap(c: int) -> bool:
    return c <= _SPACE and (_is_blank(c) | (c == _NEWLINE))


@inline()
def _past_blanks(data: Array, i: int, delimiter: int) -> int:
    while _is_blank(_at(data, i)) & (_at(data, i) != delimiter):
        i += 1
    return i


@kernel()
def tokenise(data: Array, delimiter: int, spans: Array, rows: Array) -> tuple[int, int, int]:
    """Find the fields of text that ends in a newline.

    `spans` gets each field's (start, stop), inside any quotes and without outer blanks. `rows`
    gets, for each line that is neither empty nor a '# comment', its number, its first field,
    its count of fields, and that count without empty ones at the end. Returns the numbers of
    rows and of comments, and the line of a stray quote or else -1.
    """
    i = line = fields = n = comments = 0
    while i < len(data):
        first, filled = fields, 0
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
                        return n, comments, line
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
                while not _is_gap(_at(data, i)):
                    i += 1
                stop = i
                i = _past_blanks(data, i, delimiter)
            spans[np.uint64(fields), 0], spans[np.uint64(fields), 1] = start, stop
            fields += 1
            if stop > start:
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
        i, line = i + 1, line + 1
    return n, comments, -1


@inline()
def _copy(source: Array, start: int, stop: int, out: Array, at: int) -> int:
    for i in range(stop - start):
        out[np.uint64(at + i)] = _at(source, start + i)
    return at + stop - start


@kernel()
def gather(data: Array, spans: Array, out: Array, ends: Array) -> None:
    """Copy spans end to end, as Arrow holds strings: span i lands at ends[i] to ends[i + 1]."""
    at = ends[0] = 0
    for i in range(len(spans)):
        at = ends[i + 1] = _copy(data, spans[i, 0], spans[i, 1], out, at)


@kernel()
def splice(data: Array, spans: Array, new: Array, ends: Array, out: Array) -> int:
    """Copy `data` with rising spans replaced by Arrow strings. Returns the length."""
    done = at = 0
    for i in range(len(spans)):
        at = _copy(data, done, spans[i, 0], out, at)
        at = _copy(new, ends[i], ends[i + 1], out, at)
        done = spans[i, 1]
    return _copy(data, done, len(data), out, at)


@inline()
def _mix(x: np.uint64) -> np.uint64:
    """SplitMix64's finaliser: a bijection in which each bit affects every other."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@kernel()
def fingerprint(data: Array, ends: Array, prints: Array) -> None:
    """Fold each Arrow string, with its length, into its row's 128 bits."""
    for row in range(len(prints)):
        a, b, start, stop = prints[row, 0], prints[row, 1], ends[row], ends[row + 1]
        a += np.uint64(0x9E3779B97F4A7C15) * np.uint64(stop - start + 1)
        for at in range(start, stop + 1, 8):
            word = np.uint64(0)
            for i in range(min(8, stop - at)):
                word |= np.uint64(_at(data, at + i)) << np.uint64(8 * i)
            a = _mix(a ^ word)
            b = _mix(b + a)
        prints[row, 0], prints[row, 1] = a, b
