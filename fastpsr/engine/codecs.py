"""Decoders for HDF5's usual filters. HDF5's own hold a global lock, so run on one thread."""

import zlib
from collections.abc import Sequence

import numpy as np

from fastpsr._types import Array

DEFLATE, SHUFFLE, FLETCHER32 = 1, 2, 3  # HDF5's numbers for them

_MODULUS = 0xFFFF
_ROW = 512  # words


class Damaged(Exception):
    """Stored bytes that no writer could have made. The message says what is wrong with them."""


def decode(stored: bytes, filters: Sequence[int], skipped: int, item: int, size: int) -> Array:
    """A chunk's `size` bytes, which hold values of `item` bytes each.

    `filters` are in the order in which the writer applied them. Bit i of `skipped` is set if it
    left filter i out for this chunk.
    """
    data = np.frombuffer(stored, np.uint8)
    for position, code in reversed(list(enumerate(filters))):
        if skipped >> position & 1:
            continue
        if code == DEFLATE:
            data = _inflated(data, size)
        elif code == SHUFFLE:
            data = _unshuffled(data, item)
        else:
            data = _verified(data)
    if len(data) != size:
        raise Damaged(f"holds {len(data):,} bytes, not {size:,}")
    return data


def _inflated(data: Array, size: int) -> Array:
    try:
        return np.frombuffer(zlib.decompress(data.data, bufsize=size), np.uint8)
    except zlib.error as error:
        raise Damaged(f"cannot be decompressed ({error})") from error


def _unshuffled(data: Array, item: int) -> Array:
    """Shuffling stores every value's first byte, then every second byte, and so on."""
    count = len(data) // item
    whole = count * item
    out = np.empty_like(data)
    for byte in range(item):  # several times as fast as a transpose
        out[byte:whole:item] = data[byte * count : (byte + 1) * count]
    out[whole:] = data[whole:]
    return out


def _verified(data: Array) -> Array:
    """The bytes before the checksum. HDF5 before 1.6.3 wrote that with its bytes swapped."""
    body = data[:-4]
    sums = np.array(_fletcher32(body), "<u2")
    if data[-4:].tobytes() not in (sums.tobytes(), sums.byteswap().tobytes()):
        raise Damaged("fails its checksum")
    return body


def _fletcher32(data: Array) -> tuple[int, int]:
    """The sum of the big-endian 16-bit words, and the sum of their running sums.

    The second counts each word once for every place from its own to the end. With the words laid
    out in rows, that follows from the totals of the rows and of the columns. Zeros in front change
    neither sum, and an odd last byte is followed by a zero.
    """
    words = (len(data) + 1) // 2
    front = 2 * (-words % _ROW)
    padded = np.zeros(front + 2 * words, np.uint8)
    padded[front : front + len(data)] = data
    table = padded.view(">u2").astype(np.uint32).reshape(-1, _ROW)
    rows = table.sum(axis=1, dtype=np.uint32).astype(np.int64)
    if not rows.any():
        return 0, 0
    columns = table.sum(axis=0, dtype=np.uint32 if len(table) <= _MODULUS else np.uint64)
    within_rows = int(columns.astype(np.int64) % _MODULUS @ np.arange(_ROW, 0, -1))
    later_rows = int(rows % _MODULUS @ np.arange(len(rows))[::-1])
    first, second = int(rows.sum()), within_rows + _ROW * later_rows
    # HDF5 adds carries back in, so a positive multiple of the modulus is the modulus, not 0.
    return first % _MODULUS or _MODULUS, second % _MODULUS or _MODULUS
