"""A file that is read many times, and must be the same file each time.

A store ends in a trailer of checksums: rows of (offset, size, CRC-32) that cover every byte before
them, then the number of rows, the CRC-32 of those rows, and a mark. Every number is a little-endian
uint64. Each piece of such a file is checked the first time that a process maps any of its bytes.
"""

import mmap
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
from zlib_ng.zlib_ng import crc32  # several times as fast as zlib's

from fastpsr._types import Array, Ints, Mask
from fastpsr.engine.columns import width
from fastpsr.errors import InputError

TRAILER_MARK = b"fastpsr checksums 1\n"
TRAILER_WORD = np.dtype("<u8")


class Hole(InputError):
    """Part of a file was never written, and reads as zeros."""

    def __init__(self, title: str, offset: int) -> None:
        super().__init__(title, offset)
        self.fault = (
            f"{title} was not written in full: the file has a hole {offset:,} bytes into it"
        )

    def __str__(self) -> str:
        way = "Write it again or, if those scores really are zeros, store it compressed"
        return f"{self.fault}. {way}."


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn an OSError into an InputError that names the file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}.") from error


def check_name(path: str) -> None:
    """Refuse a name that cannot even be looked up, such as one that is too long."""
    if "\0" in path:
        raise InputError(f"cannot read {path!r}: a file name cannot contain a NUL character.")
    with reading(path):
        Path(path).exists()


class Trailer(NamedTuple):
    """The pieces of a file, in order, with their checksums."""

    starts: Ints
    stops: Ints
    crcs: Ints
    checked: Mask  # by this process


@dataclass(frozen=True)
class File:
    """A path and the state in which it was first seen. It holds no handle, so it pickles."""

    name: str  # as the user gave it
    path: Path
    state: tuple[int, int, int]  # inode, size and time of last change
    host: str = field(default_factory=platform.node)
    key: bytes = field(default_factory=lambda: os.urandom(16), compare=False)  # of its trailer

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> Self:
        with reading(path):
            return cls(os.fspath(path), Path(os.path.realpath(path)), _state(Path(path).stat()))

    @property
    def size(self) -> int:
        return self.state[1]

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Check the file both before and after some use of it."""
        with reading(self.name):
            self._check(self.path.stat())
            yield
            self._check(self.path.stat())

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with self.unchanged(), self.path.open("rb", buffering=0) as stream:
            yield stream

    def map(self, offset: int, size: int) -> Array:
        with self.open() as stream:
            data = map_bytes(stream.fileno(), offset, size)
        self.verify(offset, size, data)
        return data

    @property
    def trailer(self) -> Trailer | None:
        return _trailer(self, self.key)

    def verify(self, offset: int, size: int, mapped: Array | None = None) -> None:
        """Check the pieces that hold these bytes, if the file has checksums."""
        if not (trailer := self.trailer):
            return
        starts, stops, crcs, checked = trailer
        first = stops.searchsorted(offset, "right")
        for piece in first + np.flatnonzero(~checked[first : starts.searchsorted(offset + size)]):
            start, stop = int(starts[piece]), int(stops[piece])
            if mapped is not None and offset <= start and stop <= offset + size:
                data = mapped[start - offset : stop - offset]  # so that it is paged in only once
            else:
                with self.open() as stream:
                    data = map_bytes(stream.fileno(), start, stop - start)
            if crc32(data.data) != crcs[piece]:
                raise _damaged(self, f"a byte from {start:,} to {stop - 1:,} has changed")
            checked[piece] = True

    def _check(self, status: os.stat_result) -> None:
        now, before = _state(status), self.state
        is_same = now == before
        if self.host != platform.node():  # another machine has its own inodes
            is_same = now[1:] == before[1:]
        if not is_same:
            raise InputError(
                f"{self.name} changed after it was opened. Let whatever is writing it finish, "
                "then read it again."
            )


@lru_cache(maxsize=1 << 14)
def _trailer(file: File, key: bytes) -> Trailer | None:
    """The file's checksums, if any. Cached here, as each Dask task gets a new copy of the File."""
    word = TRAILER_WORD.itemsize
    tail = 2 * word + len(TRAILER_MARK)
    with file.open() as stream:
        stream.seek(max(file.size - tail, 0))
        last = stream.read(tail)
        if len(last) < tail or not last.endswith(TRAILER_MARK):
            return None
        count, crc = np.frombuffer(last, TRAILER_WORD, 2).tolist()
        end = file.size - tail - 3 * word * count
        table = map_bytes(stream.fileno(), end, 3 * word * count) if count and end > 0 else None
    if table is None or crc32(table.data) != crc:
        raise _damaged(file, "its list of checksums is wrong")
    starts, sizes, crcs = table.view(TRAILER_WORD).reshape(-1, 3).T.astype(np.int64, order="C")
    if starts[-1] + sizes[-1] != end:
        raise _damaged(file, "it has gained or lost bytes")
    return Trailer(starts, starts + sizes, crcs, np.zeros(count, bool))


def _damaged(file: File, evidence: str) -> InputError:
    return InputError(f"{file.name} is damaged: {evidence}. Copy or write it again.")


@dataclass(frozen=True)
class Contiguous:
    """An array that is one run of bytes."""

    file: File
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int

    def read(self, start: int, stop: int) -> Array:
        row = width(self) * self.dtype.itemsize
        if stop == start:
            return np.empty((0, *self.shape[1:]), self.dtype)
        data = self.file.map(self.offset + start * row, (stop - start) * row)
        return data.view(self.dtype).reshape(-1, *self.shape[1:])

    def gather(self, starts: Ints, sizes: Ints) -> Array:
        """Several ranges of rows, end to end. A map of each would cost more than the copy."""
        out = np.empty((sizes.sum(), *self.shape[1:]), self.dtype)
        row, rest = out.strides[0], out.reshape(-1).view(np.uint8).data
        if len(starts):
            low, high = int(starts.min()), int((starts + sizes).max())
            self.file.verify(self.offset + low * row, (high - low) * row)
        with self.file.open() as stream:
            for start, size in zip(starts.tolist(), (sizes * row).tolist(), strict=True):
                stream.seek(self.offset + start * row)
                stream.readinto(rest[:size])  # type: ignore[attr-defined]
                rest = rest[size:]
        return out


@dataclass(frozen=True)
class Strided(Contiguous):
    """An array in column order, or one field of an array of records."""

    strides: tuple[int, ...]
    gather = None  # type: ignore[assignment]  # its rows are not contiguous

    def read(self, start: int, stop: int) -> Array:
        shape = stop - start, *self.shape[1:]
        if stop == start:
            return np.empty(shape, self.dtype)
        reach = sum((n - 1) * step for n, step in zip(shape, self.strides, strict=True))
        data = self.file.map(self.offset + start * self.strides[0], reach + self.dtype.itemsize)
        return np.array(np.ndarray(shape, self.dtype, data, 0, self.strides), order="C")


def map_bytes(descriptor: int, offset: int, size: int) -> Array:
    """Bytes of a file, mapped for as long as the array lives.

    Mapping a block at a time keeps the file's pages out of the resident memory that a job
    scheduler counts.
    """
    slack = offset % mmap.ALLOCATIONGRANULARITY
    mapping = mmap.mmap(descriptor, size + slack, offset=offset - slack, access=mmap.ACCESS_READ)
    return np.frombuffer(mapping, np.uint8, size, slack)


def read_ahead(descriptor: int, offset: int, size: int) -> None:
    """Have the disk fetch bytes while the processor works on earlier ones."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(descriptor, offset, size, os.POSIX_FADV_WILLNEED)


def write_behind(descriptor: int, offset: int, size: int) -> None:
    """Have the disk start on written bytes, so that they do not pile up and stall the writer."""
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError):  # a pipe takes no advice
            os.posix_fadvise(descriptor, offset, size, os.POSIX_FADV_DONTNEED)


def _state(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns
