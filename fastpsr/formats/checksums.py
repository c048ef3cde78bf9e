"""Checksums of every byte of a store, in a trailer after its HDF5.

`engine/files.py` sets out the trailer and reads it. HDF5 reads a file that has a trailer, but cuts
it off on closing one that was opened for writing.
"""

import os
from typing import Any

import numpy as np
from zlib_ng.zlib_ng import crc32

from fastpsr.engine.executor import Executor
from fastpsr.engine.files import TRAILER_MARK, TRAILER_WORD, File
from fastpsr.errors import InputError
from fastpsr.support.pipes import PathLike

_PIECE = 8 << 20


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
            self._sums[start + at] = len(piece), crc32(piece)
        self._end = max(self._end, stop)

    def write_trailer(self, stream: Any) -> None:
        """The gaps between the large writes are read back and summed now."""
        end = stream.seek(0, os.SEEK_END)
        at = 0
        rows = []
        for start, (size, crc) in [*sorted(self._sums.items()), (end, (0, 0))]:
            for first in range(at, start, _PIECE):
                length = min(_PIECE, start - first)
                stream.seek(first)
                rows.append((first, length, crc32(stream.read(length))))
            rows.append((start, size, crc))
            at = start + size
        rows.pop()  # the empty piece at the end, which only closed the last gap
        table = np.array(rows, TRAILER_WORD).tobytes()
        totals = np.array([len(rows), crc32(table)], TRAILER_WORD).tobytes()
        rest = memoryview(table + totals + TRAILER_MARK)
        stream.seek(end)
        while rest:
            rest = rest[stream.write(rest) :]


def check(path: PathLike) -> None:
    """Raise unless every byte of the file is as it was written."""
    file = File.at(path)
    if not (trailer := file.trailer):
        raise InputError(
            f"{file.name} has no checksums: it is not a store, or it was cut short, or it was "
            "opened for writing, as with h5py's 'r+' or 'a', which drops them even if nothing "
            "is changed. `fastpsr import` writes a store with new ones."
        )
    starts = trailer.starts.tolist()
    list(Executor(f"verifying {file.name}").map(lambda start: file.verify(start, 1), starts))
