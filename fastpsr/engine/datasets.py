"""HDF5 datasets as columns: mapped where their bytes are the values, else decoded."""

import errno
import math
import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from uuid import UUID, uuid4

import h5py
import numpy as np

from fastpsr._types import Array, Ints
from fastpsr.engine import bands, codecs, columns
from fastpsr.engine.columns import Column
from fastpsr.engine.files import Contiguous, File, Hole
from fastpsr.errors import InputError

# Below this size HDF5 gathers chunks faster than we do, and their addresses would take memory
# in proportion to the data.
_SMALLEST_CHUNK = 4096
_LARGEST_FILTERED_CHUNK = 1 << 30  # so that one call to the system reads it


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
class Filtered:
    """A dataset in deflated, shuffled or checksummed chunks, which any thread can decode."""

    file: File
    shape: tuple[int, ...]
    name: str
    dtype: np.dtype[Any]
    chunk: tuple[int, int]
    filters: tuple[int, ...]
    index: Ints  # (chunks down, chunks across, 3): offset, size and mask of skipped filters
    key: UUID = field(default_factory=uuid4, compare=False)  # of its decoded bands

    def read(self, start: int, stop: int) -> Array:
        with self.file.open() as stream:
            fill = partial(self._fill, stream)
            height, parts = self.chunk[0], self.index.shape[1]
            banded = bands.Banded(self.key, self.shape, self.dtype, height, parts, fill)
            return banded.read(start, stop)

    def _fill(self, stream: BinaryIO, band: int, part: int, rows: Array) -> None:
        offset, size, skipped = self.index[band, part].tolist()
        height, across = self.chunk
        item = self.dtype.itemsize
        stream.seek(offset)
        stored = stream.read(size)
        try:
            data = codecs.decode(stored, self.filters, skipped, item, height * across * item)
        except codecs.Damaged as error:
            corner = [band * height, part * across][: len(self.shape)]
            raise InputError(
                f"{self.file.name} (dataset {self.name}) is damaged: its chunk at {corner} "
                f"{error}. Copy or write it again."
            ) from error
        place = rows.reshape(len(rows), -1)[:, part * across : (part + 1) * across]
        place[:] = data.view(self.dtype).reshape(self.chunk)[: len(place), : place.shape[1]]


@dataclass(frozen=True)
class Decoded:
    """Any other dataset, read by h5py: virtual, or with an unusual filter, type or chunk size."""

    file: File
    shape: tuple[int, ...]
    name: str
    dtype: np.dtype[Any]
    height: int = 0  # of its chunks, if it has any
    parts: tuple[File, ...] = ()  # other files that hold its values
    key: UUID = field(default_factory=uuid4, compare=False)  # of its decoded bands

    def read(self, start: int, stop: int) -> Array:
        with ExitStack() as stack, decoding(f"{self.file.name} (dataset {self.name})"):
            for file in (self.file, *self.parts):
                stack.enter_context(file.unchanged())
            if self.height * columns.width(self) <= columns.BLOCK_VALUES:
                return self._rows(start, stop)
            banded = bands.Banded(self.key, self.shape, self.dtype, self.height, 1, self._fill)
            return banded.read(start, stop)

    def _rows(self, start: int, stop: int) -> Array:
        with open_hdf5(self.file.path) as source:
            return np.asarray(source[self.name][start:stop])

    def _fill(self, band: int, part: int, rows: Array) -> None:
        top = band * self.height
        with open_hdf5(self.file.path) as source:
            source[self.name].read_direct(rows, np.s_[top : top + len(rows)])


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

    if _is_plain(dataset) and layout.get_layout() == h5py.h5d.CONTIGUOUS:
        offset = dataset.id.get_offset()
        _check_extent(file, title, offset + dataset.nbytes)
        if zeros_are_suspect:
            _check_no_hole(file, title, offset, dataset.nbytes)
        return Contiguous(file, shape, dtype, offset)

    if not dataset.chunks:
        return Decoded(file, shape, dataset.name, dtype, 0, tuple(map(File.at, parts_of(dataset))))
    column = _by_address(dataset, file, title)
    column = column or Decoded(file, shape, dataset.name, dtype, dataset.chunks[0])
    if isinstance(column, Filtered | Decoded):
        weakref.finalize(column, bands.forget, column.key)
    return column


def _by_address(dataset: h5py.Dataset, file: File, title: str) -> Column | None:
    """A column that finds the chunks for itself, unless anything about them is unusual."""
    shape, dtype, filters = dataset.shape, dataset.dtype, _known_filters(dataset)
    height, across = (*dataset.chunks, 1)[:2]
    chunk_bytes = height * across * dtype.itemsize
    # Old versions of HDF5 give wrong chunk addresses behind a user block.
    addressable = hasattr(dataset.id, "chunk_iter") and not dataset.file.userblock_size
    if filters is None or not addressable or not _is_plain(dataset) or len(shape) > 2:
        return None
    if not _SMALLEST_CHUNK <= chunk_bytes <= (_LARGEST_FILTERED_CHUNK if filters else math.inf):
        return None
    rows, width = (*shape, 1)[:2]
    index = np.zeros((-(-rows // height), -(-width // across), 3), np.int64)

    def note(chunk: Any) -> None:
        top, left = (*chunk.chunk_offset, 0)[:2]
        index[top // height, left // across] = chunk.byte_offset, chunk.size, chunk.filter_mask

    dataset.id.chunk_iter(note)
    offsets, sizes, skipped = np.moveaxis(index, 2, 0)
    if not filters:
        _check_extent(file, title, int(offsets.max()) + chunk_bytes)
        return Chunked(file, shape, dtype, (height, across), offsets.copy())
    _check_extent(file, title, int((offsets + sizes).max()))
    # A writer can ask that chunks which overhang an edge be left unfiltered. Their masks do not
    # show it, and h5py cannot ask, but the corner's chunk is then stored at its full size.
    overhangs = rows % height or width % across
    if overhangs and sizes[-1, -1] == chunk_bytes and not skipped[-1, -1]:
        return None
    return Filtered(file, shape, dataset.name, dtype, (height, across), filters, index)


def _known_filters(dataset: h5py.Dataset) -> tuple[int, ...] | None:
    """The dataset's filters, if `codecs` can undo them all. A checksum is a filter too."""
    layout = dataset.id.get_create_plist()
    codes = []
    for position in range(layout.get_nfilters()):
        code, _, settings, _ = layout.get_filter(position)
        by_value = code == codecs.SHUFFLE and settings == (dataset.dtype.itemsize,)
        if not (by_value or code in (codecs.DEFLATE, codecs.FLETCHER32)):
            return None
        codes.append(code)
    return tuple(codes)


def parts_of(dataset: h5py.Dataset) -> list[str]:
    """The other files that a virtual or an external dataset reads."""
    here, sources = Path(dataset.file.filename), dataset.is_virtual and dataset.virtual_sources()
    names = [str(here.parent / part.file_name) for part in sources or () if part.file_name != "."]
    return list(dict.fromkeys([*names, *(name for name, _, _ in dataset.external or ())]))


def _is_plain(dataset: h5py.Dataset) -> bool:
    """Whether its bytes are in this file and, but for filters, what NumPy would hold."""
    layout = dataset.id.get_create_plist()
    return bool(
        dataset.size > 0
        and dataset.dtype.kind in "fiubS"
        and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype, logical=True)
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
