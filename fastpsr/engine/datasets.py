"""HDF5 datasets as columns: memory-mapped if they are stored raw, and otherwise decoded."""

import math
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
from fastpsr.engine import chunk_cache, codecs, columns
from fastpsr.engine.columns import Column
from fastpsr.engine.files import Contiguous, File
from fastpsr.engine.hdf5_files import (
    check_extent,
    check_no_hole,
    check_readable,
    decoding,
    is_being_written,
    load_filters,
    open_hdf5,
    parts_of,
)
from fastpsr.errors import InputError

# Below this size HDF5 gathers chunks faster than we do, and their addresses would take memory
# in proportion to the data.
_SMALLEST_CHUNK = 4096
_LARGEST_FILTERED_CHUNK = 1 << 30  # so that one system call reads it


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
            banded = chunk_cache.Banded(self.key, self.shape, self.dtype, height, parts, fill)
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
            banded = chunk_cache.Banded(
                self.key, self.shape, self.dtype, self.height, 1, self._fill
            )
            return banded.read(start, stop)

    def _rows(self, start: int, stop: int) -> Array:
        with self._dataset() as dataset:
            return np.asarray(dataset[start:stop])

    def _fill(self, band: int, part: int, rows: Array) -> None:
        top = band * self.height
        with self._dataset() as dataset:
            dataset.read_direct(rows, np.s_[top : top + len(rows)])

    @contextmanager
    def _dataset(self) -> Iterator[h5py.Dataset]:
        """Open the dataset for one read, so that no file lock is left. This may run on a worker."""
        title = f"{self.file.name}: dataset {self.name}"
        with open_hdf5(self.file.path) as source:
            dataset = source[self.name]
            load_filters(dataset, title)
            found = {Path(part).resolve() for part in parts_of(dataset)}
            if found != {part.path for part in self.parts}:  # a lost source would read as zeros
                raise InputError(
                    f"{title} no longer finds the files that hold its values. "
                    "Go back to the folder in which it was loaded, or put those files beside it."
                )
            yield dataset


@dataclass(frozen=True)
class Transposed(Decoded):
    """A matrix that was stored column by column, as MATLAB does."""

    def _rows(self, start: int, stop: int) -> Array:
        with self._dataset() as dataset:
            return np.ascontiguousarray(dataset[:, start:stop].T)

    def _fill(self, band: int, part: int, rows: Array) -> None:
        top = band * self.height
        rows[:] = self._rows(top, top + len(rows))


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
    check_readable(dataset, f"{dataset.file.filename}: dataset {dataset.name}")
    return Borrowed(dataset, dataset.shape)


def as_column(dataset: h5py.Dataset, file: File, *, zeros_are_suspect: bool = False) -> Column:
    """The fastest safe way to read a dataset of `file`, which must have been written in full."""
    title = f"{file.name}: dataset {dataset.name}"
    check_readable(dataset, title)
    if Path(dataset.file.filename).resolve() != file.path:  # reached by an external link
        file = File.at(dataset.file.filename)
    shape, dtype, layout = dataset.shape, dataset.dtype, dataset.id.get_create_plist()

    if is_being_written(dataset):  # the newest values may be in HDF5's cache, and not on the disk
        return Decoded(file, shape, dataset.name, dtype, 0, _parts(dataset))

    if _is_plain(dataset) and layout.get_layout() == h5py.h5d.CONTIGUOUS:
        offset = dataset.id.get_offset()
        check_extent(file, title, offset + dataset.nbytes)
        if zeros_are_suspect:
            check_no_hole(file, title, offset, dataset.nbytes)
        return Contiguous(file, shape, dtype, offset)

    if not dataset.chunks:
        return Decoded(file, shape, dataset.name, dtype, 0, _parts(dataset))
    column = _by_address(dataset, file, title)
    if not column and file.trailer:  # h5py will read these chunks, so no map will check them
        _verify_chunks(dataset, file)
    column = column or Decoded(file, shape, dataset.name, dtype, dataset.chunks[0])
    if isinstance(column, Filtered | Decoded):
        weakref.finalize(column, chunk_cache.forget, column.key)
    return column


def as_transposed(dataset: h5py.Dataset, file: File) -> Column:
    """A column whose rows are the columns of a dataset of `file`."""
    check_readable(dataset, f"{file.name}: dataset {dataset.name}")
    height = dataset.chunks[1] if dataset.chunks else 0
    shape = dataset.shape[::-1]
    column = Transposed(file, shape, dataset.name, dataset.dtype, height, _parts(dataset))
    weakref.finalize(column, chunk_cache.forget, column.key)
    return column


def _verify_chunks(dataset: h5py.Dataset, file: File) -> None:
    if hasattr(dataset.id, "chunk_iter"):
        dataset.id.chunk_iter(lambda chunk: file.verify(chunk.byte_offset, chunk.size))
    else:
        file.verify(0, file.size)


def _parts(dataset: h5py.Dataset) -> tuple[File, ...]:
    return tuple(map(File.at, parts_of(dataset)))


def _by_address(dataset: h5py.Dataset, file: File, title: str) -> Column | None:
    """A column that reads the chunks by their file offsets, or None if their layout is unusual."""
    shape, dtype, filters = dataset.shape, dataset.dtype, _known_filters(dataset)
    height, across = (*dataset.chunks, 1)[:2]
    chunk_bytes = height * across * dtype.itemsize
    # Old versions of HDF5 give wrong chunk addresses behind a user block.
    addressable = hasattr(dataset.id, "chunk_iter") and not dataset.file.userblock_size
    if filters is None or not addressable or not _is_plain(dataset) or len(shape) > 2:
        return None
    # Where only the columns can grow, HDF5's newer index gives wrong places for the chunks.
    if dataset.maxshape[0] is not None and None in dataset.maxshape:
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
        check_extent(file, title, int(offsets.max()) + chunk_bytes)
        return Chunked(file, shape, dtype, (height, across), offsets.copy())
    check_extent(file, title, int((offsets + sizes).max()))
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


def _is_plain(dataset: h5py.Dataset) -> bool:
    """Whether its data is in this file and, once unfiltered, in NumPy's own binary format."""
    layout = dataset.id.get_create_plist()
    return bool(
        dataset.size > 0
        and dataset.dtype.kind in "fiubS"
        and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype, logical=True)
        and not layout.get_external_count()
    )
