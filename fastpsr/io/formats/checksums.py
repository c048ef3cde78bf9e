"""Checksums of every byte of a store, in a trailer after its HDF5.

The trailer is rows of (offset, size, CRC-32), then the number of rows, the CRC-32 of those rows,
and a mark. Every number is a little-endian uint64. HDF5 reads a file that has a trailer, but
cuts it off on closing one that was opened for writing.
"""

import os
import zlib
from typing import Any

import numpy as np

from fastpsr.engine.executor import Executor
from fastpsr.engine.files import File
from fastpsr.errors import InputError
from fastpsr.support.pipes import PathLike

MARK = b"fastpsr checksums 1\n"
_PIECE = 8 << 20
_WORD = np.dtype("<u8")
_ROW_BYTES = 3 * _WORD.itemsize


class Checksums:
    """Sums a file's large writes as they pass, so that only the rest has to be read back."""

    def __init__(self) -> None:
        self._sums: dict[int, tuple[int, int]] = {}  # the size and CRC of a piece, by its start
        self._end = 0

    def add(self, start: int, data: memoryview) -> None:
        stop = start + len(data)
        if start < self._end:  # the sums of what this writes over no longer hold
            self._sums = {
                at: (size, crc)
                for at, (size, crc) in self._sums.items()
                if at >= stop or at + size <= start
            }
        if len(data) < _PIECE // 16:
            return
        for at in range(0, len(data), _PIECE):
            piece = data[at : at + _PIECE]
            self._sums[start + at] = len(piece), zlib.crc32(piece)
        self._end = max(self._end, stop)

    def write_trailer(self, stream: Any) -> None:
        """The gaps between the large writes are read back and summed now."""
        end = stream.seek(0, os.SEEK_END)
        at = 0
        rows = []
        for start, (size, crc) in [*sorted(self._sums.items()), (end, (0, 0))]:
            for first in range(at, start, _PIECE):
                length = min(_PIECE, start - first)
                rows.append((first, length, zlib.crc32(_read(stream, first, length))))
            rows.append((start, size, crc))
            at = start + size
        rows.pop()  # the empty piece at the end, which only closed the last gap
        table = np.array(rows, _WORD).tobytes()
        totals = np.array([len(rows), zlib.crc32(table)], _WORD).tobytes()
        rest = memoryview(table + totals + MARK)
        stream.seek(end)
        while rest:
            rest = rest[stream.write(rest) :]


def check(path: PathLike) -> None:
    """Raise unless every byte of the file is as it was written."""
    file = File.at(path)
    tail = 2 * _WORD.itemsize + len(MARK)
    with file.open() as stream:
        last = _read(stream, max(file.size - tail, 0), tail)
        if len(last) < tail or not last.endswith(MARK):
            raise InputError(
                f"{file.name} has no checksums: it is not a store, or it was cut short, or it was "
                "opened for writing, as with h5py's 'r+' or 'a', which drops them even if nothing "
                "is changed. `fastpsr import` writes a store with new ones."
            )
        count, crc = np.frombuffer(last, _WORD, 2).tolist()
        end = file.size - tail - _ROW_BYTES * count
        table = _read(stream, end, _ROW_BYTES * count) if end > 0 else b""
    if not table or zlib.crc32(table) != crc:
        raise _damaged(file, "its list of checksums is wrong")
    rows = np.frombuffer(table, _WORD).reshape(-1, 3).tolist()
    if sum(rows[-1][:2]) != end:
        raise _damaged(file, "it has gained or lost bytes")

    def check_part(row: list[int]) -> None:
        start, size, crc = row
        with file.open() as stream:
            if zlib.crc32(_read(stream, start, size)) != crc:
                raise _damaged(file, f"a byte from {start:,} to {start + size - 1:,} has changed")

    list(Executor(f"verifying {file.name}").map(check_part, rows))


def _read(stream: Any, start: int, size: int) -> bytes:
    stream.seek(start)
    return bytes(stream.read(size))


def _damaged(file: File, evidence: str) -> InputError:
    return InputError(f"{file.name} is damaged: {evidence}. Copy or write it again.")
