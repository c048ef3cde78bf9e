"""HDF5 datasets as columns: mapped where their bytes are the values, else decoded by h5py."""

import errno
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fastpsr._types import Array, Ints
from fastpsr.engine import columns
from fastpsr.engine.columns import Column
from fastpsr.engine.files import Contiguous, File, Hole
from fastpsr.errors import InputError

# Below this size HDF5 gathers chunks faster than we do, and their addresses would take memory
# in proportion to the data.
_SMALLEST_MAPPED_CHUNK = 4096


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn HDF5's complaints about a file into an error that names it."""
    try:
        yield
    except InputError:
        raise
    except (OSError, RuntimeError, KeyError, ValueError, TypeError) as error:
        if isinstance(error, BlockingIOError):
            problem = "is open for writing in another program. Let that finish, then try again."
        elif "truncated" in str(error):
            problem = f"is truncated. Copy or write it again. HDF5 says: {error}"
        else:
            problem = f"is damaged or unreadable. Copy or write it again. HDF5 says: {error}"
        raise InputError(f"{name} {problem}") from error


def open_hdf5(path: Path, **options: Any) -> h5py.File:
    """Open for reading, without a lock on a file system that has none."""
    try:
        return h5py.File(path, "r", **options)
    except OSError as error:
        if "lock" not in str(error) or error.errno == errno.EAGAIN:
            raise
        return h5py.File(path, "r", locking=False, **options)


@dataclass(frozen=True)
class Chunked:
    """A dataset in unfiltered chunks. HDF5 stores those at the edges at full size."""

    file: File
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunk: tuple[int, int]
    offsets: Ints  # (chunks down, chunks across)

    def read(self, start: int, stop: int) -> Array:
        height, across = self.chunk
        row, first = across * self.dtype.itemsize, start // height
        offsets = self.offsets[first : -(-stop // height)]
        if offsets.shape[1] == 1 and np.all(np.diff(offsets[:, 0]) == height * row):
            data = self.file.map(int(offsets[0, 0]) + start % height * row, (stop - start) * row)
            out = data.view(self.dtype).reshape(-1, across)
        else:
            origin = int(offsets.min())
            data = self.file.map(origin, int(offsets.max()) + height * row - origin)
            out = np.empty((stop - start, offsets.shape[1] * across), self.dtype)
            for (i, j), offset in np.ndenumerate(offsets - origin):
                top = (first + i) * height
                a, b = max(start, top), min(stop, top + height)
                part = data[offset + (a - top) * row : offset + (b - top) * row].view(self.dtype)
                out[a - start : b - start, j * across : (j + 1) * across] = part.reshape(-1, across)
        return out[:, : columns.width(self)].reshape(-1, *self.shape[1:])


@dataclass(frozen=True)
class Decoded:
    """Any other dataset: compressed, checksummed, virtual or of an unusual type."""

    file: File
    shape: tuple[int, ...]
    name: str
    chunk_row_bytes: int  # of all the chunks that hold one row
    parts: tuple[File, ...] = ()  # other files that hold its values

    def read(self, start: int, stop: int) -> Array:
        with ExitStack() as stack, decoding(f"{self.file.name} (dataset {self.name})"):
            for file in (self.file, *self.parts):
                stack.enter_context(file.unchanged())
            if self.chunk_row_bytes > 8 * columns.BLOCK_VALUES:
                return np.asarray(_held_open(self, os.getpid())[start:stop])
            with open_hdf5(self.file.path) as source:
                return np.asarray(source[self.name][start:stop])


@lru_cache(maxsize=4)
def _held_open(column: Decoded, process: int) -> h5py.Dataset:
    """A dataset that caches its chunks, so that a huge one is not decoded for every block."""
    return open_hdf5(column.file.path, rdcc_nbytes=2 * column.chunk_row_bytes)[column.name]


@dataclass(frozen=True)
class Borrowed:
    """A dataset that the caller holds open, perhaps for writing or only in memory."""

    dataset: h5py.Dataset
    shape: tuple[int, ...]

    def read(self, start: int, stop: int) -> Array:
        if not self.dataset:
            raise InputError(
                "the HDF5 file that holds these scores has been closed. Keep it open, or use "
                "fastpsr.load(path)."
            )
        with decoding(self.dataset.file.filename):
            return np.asarray(self.dataset[start:stop])


def borrow(dataset: h5py.Dataset) -> Column:
    """A column that reads through the caller's own handle."""
    _check_written(dataset, f"{dataset.file.filename}: dataset {dataset.name}")
    return Borrowed(dataset, dataset.shape)


def as_column(dataset: h5py.Dataset, file: File, *, zeros_are_suspect: bool = False) -> Column:
    """The fastest safe way to read a dataset of `file`, which must have been written in full."""
    title = f"{file.name}: dataset {dataset.name}"
    _check_written(dataset, title)
    if Path(dataset.file.filename).resolve() != file.path:  # reached by an external link
        file = File.at(dataset.file.filename)
    shape, dtype, layout = dataset.shape, dataset.dtype, dataset.id.get_create_plist()
    plain = dataset.size > 0 and _is_plain(dataset)

    if plain and layout.get_layout() == h5py.h5d.CONTIGUOUS:
        offset = dataset.id.get_offset()
        _check_extent(file, title, offset + dataset.nbytes)
        if zeros_are_suspect:
            _check_no_hole(file, title, offset, dataset.nbytes)
        return Contiguous(file, shape, dtype, offset)

    if not dataset.chunks:
        return Decoded(file, shape, dataset.name, 0, tuple(map(File.at, parts_of(dataset))))
    height, across = (*dataset.chunks, 1)[:2]
    grid = -(-shape[0] // height), -(-(*shape, 1)[1] // across)
    chunk_bytes = height * across * dtype.itemsize
    # Old versions of HDF5 give wrong chunk addresses behind a user block.
    addressable = hasattr(dataset.id, "chunk_iter") and not dataset.file.userblock_size
    if not (plain and addressable and chunk_bytes >= _SMALLEST_MAPPED_CHUNK):
        return Decoded(file, shape, dataset.name, chunk_bytes * grid[1])
    offsets = np.empty(grid, np.int64)

    def note(chunk: Any) -> None:
        top, left = (*chunk.chunk_offset, 0)[:2]
        offsets[top // height, left // across] = chunk.byte_offset

    dataset.id.chunk_iter(note)
    _check_extent(file, title, int(offsets.max()) + chunk_bytes)
    return Chunked(file, shape, dtype, (height, across), offsets)


def parts_of(dataset: h5py.Dataset) -> list[str]:
    """The other files that a virtual or an external dataset reads."""
    here, sources = Path(dataset.file.filename), dataset.is_virtual and dataset.virtual_sources()
    names = [str(here.parent / part.file_name) for part in sources or () if part.file_name != "."]
    return list(dict.fromkeys([*names, *(name for name, _, _ in dataset.external or ())]))


def _is_plain(dataset: h5py.Dataset) -> bool:
    """Whether the stored bytes are what NumPy would hold in memory."""
    layout = dataset.id.get_create_plist()
    return bool(
        dataset.dtype.kind in "fiubS"
        and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype, logical=True)
        and not layout.get_nfilters()  # a checksum is a filter too, though not a compression
        and not layout.get_external_count()
    )


def _check_written(dataset: h5py.Dataset, title: str) -> None:
    """Refuse storage that was never written: it reads as zeros, which look like scores."""
    if not dataset.size:
        return
    if dataset.is_virtual:
        _check_virtual(dataset, title)
    elif dataset.external:
        if sum(min(size, _size(name) - at) for name, at, size in dataset.external) < dataset.nbytes:
            raise _unwritten(title, "its external files are missing or too short")
    elif dataset.chunks:
        needed = math.prod(-(-n // c) for n, c in zip(dataset.shape, dataset.chunks, strict=True))
        if (stored := dataset.id.get_num_chunks()) < needed:
            raise _unwritten(title, f"only {stored:,} of its {needed:,} chunks are stored")
    elif not dataset.id.get_storage_size():
        raise _unwritten(title, "none of it is stored")


def _check_virtual(dataset: h5py.Dataset, title: str) -> None:
    parts = dataset.virtual_sources()
    if sum(part.vspace.get_select_npoints() for part in parts) < dataset.size:
        raise _unwritten(title, "its virtual sources do not cover it")
    here = Path(dataset.file.filename)
    for part in parts:
        path = here if part.file_name == "." else here.parent / part.file_name
        try:
            with open_hdf5(path) as other:
                source = other[part.dset_name]
                _check_written(source, f"{title}: its source {part.file_name}")
                if source.size < part.vspace.get_select_npoints():
                    raise _unwritten(title, f"its source {part.file_name} is too short")
        except (OSError, KeyError):
            raise _unwritten(title, f"its source {part.file_name} is missing or damaged") from None


def _check_extent(file: File, title: str, end: int) -> None:
    if end > _size(file.path):
        raise InputError(f"{title} is truncated. Copy or write the file again.")


def _check_no_hole(file: File, title: str, offset: int, size: int) -> None:
    """HDF5 allocates a contiguous dataset at its first write; only the disk knows of the rest."""
    with file.open() as stream:
        try:
            hole = os.lseek(stream.fileno(), offset, os.SEEK_HOLE)
        except (AttributeError, OSError):  # this system cannot tell
            return
    if hole < offset + size:
        raise Hole(
            f"{title} was not written in full: the file has a hole {hole - offset:,} bytes into "
            "it. Write it again or, if those scores really are zeros, store it compressed."
        )


def _size(path: str | Path) -> int:
    return Path(path).stat().st_size if Path(path).exists() else 0


def _unwritten(title: str, evidence: str) -> InputError:
    return InputError(
        f"{title} was not written in full: {evidence}. The rest would read as zeros. "
        "Write the file again."
    )
