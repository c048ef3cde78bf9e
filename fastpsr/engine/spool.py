"""A column that is built by appending: in memory while it is small, then in a nameless file."""

import copy
import math
import os
import tempfile
import weakref
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import IO

import numpy as np

from fastpsr._types import Array, Ints
from fastpsr.engine.columns import pieces
from fastpsr.engine.files import map_bytes, read_ahead
from fastpsr.errors import OutputError

MOST_IN_MEMORY = 4 << 20


class Spool:
    """The file has no name, so that nothing is left behind, even after a kill."""

    def __init__(self) -> None:
        self.shape: tuple[int, ...] = (0,)
        self._dtype: np.dtype[np.generic] = np.dtype(np.float64)
        self._memory = bytearray()
        self._file: IO[bytes] | None = None

    def append(self, rows: Array) -> None:
        """Add rows, of the same width as any before. A wider type widens those too."""
        if not self.shape[0]:
            self._dtype = rows.dtype
        elif not np.can_cast(rows.dtype, self._dtype):
            narrow, wider = copy.copy(self), np.promote_types(rows.dtype, self._dtype)
            self.shape, self._memory, self._file = (0,), bytearray(), None
            for _, values in pieces(narrow):
                self.append(values.astype(wider))
        self.shape = (self.shape[0] + len(rows), *rows.shape[1:])
        data = np.ascontiguousarray(rows, self._dtype).reshape(-1).view(np.uint8).data
        if not self._file and len(self._memory) + len(data) <= MOST_IN_MEMORY:
            self._memory += data
            return
        try:
            if not self._file:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                _closer.start()
                weakref.finalize(self, _discard, self._file)
                self._file.write(self._memory)
                self._memory = bytearray()
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise no_scratch_space(os.strerror(error.errno or 0)) from error

    def read(self, start: int, stop: int) -> Array:
        row = math.prod(self.shape[1:]) * self._dtype.itemsize
        offset, size = start * row, (stop - start) * row
        if self._file and size:
            read_ahead(self._file.fileno(), offset + 4 * size, size)
            data = map_bytes(self._file.fileno(), offset, size)
        else:
            data = np.frombuffer(self._memory, np.uint8)[offset : offset + size]
        return data.view(self._dtype).reshape(-1, *self.shape[1:])

    def gather(self, starts: Ints, sizes: Ints) -> Array:
        """Several ranges of rows, end to end."""
        out, at = np.empty((sizes.sum(), *self.shape[1:]), self._dtype), 0
        for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
            self.read_into(start, out[at : at + size])
            at += size
        return out

    def read_into(self, start: int, out: Array) -> None:
        """Copy the rows from `start` on into `out`. For a few rows, that is quicker than `read`."""
        if self._file and out.size and hasattr(os, "preadv"):
            os.preadv(self._file.fileno(), [out.data], start * out.strides[0])
        else:
            out[:] = self.read(start, start + len(out))


def piece_starts(sizes: Ints) -> Ints:
    """Where each piece begins in a spool, if they were appended row after row of `sizes`."""
    return np.asarray(np.cumsum(sizes).reshape(sizes.shape) - sizes)


def no_scratch_space(cause: object) -> OutputError:
    """The error for a temporary file that could not be written."""
    return OutputError(
        f"cannot write temporary files in {tempfile.gettempdir()}: {cause}. "
        "Set TMPDIR to a folder with more room."
    )


class _Closer:
    """Closes scratch files in the background, since freeing a large one can take a second.

    One thread closes them all, and it starts when a file is opened, which is during a pass. glibc
    gives a new thread the heap of one that has ended. Between passes it would take a worker's, and
    keep the tens of megabytes that are free in there from the next worker.
    """

    def __init__(self) -> None:
        self._files: SimpleQueue[IO[bytes]] = SimpleQueue()
        self._thread = Thread()

    def start(self) -> None:
        if not self._thread.is_alive():  # at first, or after a fork
            self._thread = Thread(target=self._close_all, daemon=True)
            with suppress(RuntimeError):  # the interpreter is exiting
                self._thread.start()

    def discard(self, file: IO[bytes]) -> None:
        if self._thread.is_alive():
            self._files.put(file)
        else:
            _close(file)

    def _close_all(self) -> None:
        while True:
            _close(self._files.get())


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # what could not be flushed is not wanted
        file.close()


_closer = _Closer()
_discard = _closer.discard
