"""HDF5 files: a catalogue of their datasets for reading, and a safe way to write one.

h5py is imported on first use, since a command that reads only text should not wait for it.
"""

import sys
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.columns import Column
from fastpsr.engine.files import File, write_behind
from fastpsr.io.formats.checksums import Checksums
from fastpsr.io.marks import RECORD
from fastpsr.io.sheets import Entry
from fastpsr.support.atomic import replacing
from fastpsr.support.pipes import PathLike

if TYPE_CHECKING:
    import h5py

ENDINGS = (".h5", ".hdf5", ".hdf")
_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_OFFSETS = [0, *(512 << power for power in range(12))]  # it may follow a user block
_DEEPEST = 8  # links can form a loop
_CHUNK_BYTES = 1 << 20
_CELLS_AT_ONCE = 1 << 12  # each may bring pages of its own into memory


class Catalogue(NamedTuple):
    """Every dataset by its path, and the attributes by which a store describes itself."""

    entries: dict[str, Entry]
    attributes: dict[str, Any]


def is_hdf5(file: File) -> bool:
    with file.open() as stream:
        for offset in _OFFSETS:
            stream.seek(offset)
            if stream.read(len(_SIGNATURE)) == _SIGNATURE:
                return True
    return False


def flushed(file: File) -> File:
    """Any file, once all that this process has written to it through h5py is on the disk."""
    if "h5py" not in sys.modules or not is_hdf5(file):
        return file
    from fastpsr.engine.hdf5_files import decoding, flush

    with decoding(file.name):
        flush(file.path)
    return File.at(file.name)


def catalogue(file: File) -> Catalogue:
    import h5py

    from fastpsr.engine.hdf5_files import parts_of

    entries: dict[str, Entry] = {}

    def visit(group: h5py.Group, prefix: str, ancestors: list[h5py.Group]) -> None:
        for name in group:
            item = group.get(name)  # None at a dangling link
            path = prefix + name
            if isinstance(item, h5py.Dataset):
                linked = item.file.filename, *parts_of(item)
                entries[path] = Entry(
                    item.shape or (), item.dtype.kind, partial(_open, file, path), linked
                )
            elif (
                isinstance(item, h5py.Group) and len(ancestors) < _DEEPEST and item not in ancestors
            ):
                visit(item, f"{path}/", [*ancestors, item])

    with reading(file) as source:
        visit(source, "", [source["/"]])
        wanted = ("format", "version", "simulated", RECORD, "columns", "steps", "systems")
        return Catalogue(
            entries, {name: source.attrs[name] for name in wanted if name in source.attrs}
        )


@contextmanager
def reading(file: File) -> Iterator["h5py.File"]:
    from fastpsr.engine.hdf5_files import decoding, open_hdf5

    with file.open(), decoding(file.name), open_hdf5(file.path) as source:
        yield source


def _open(file: File, path: str, scores: bool) -> Column:
    from fastpsr.engine.datasets import as_column

    with reading(file) as source:
        return as_column(source[path], file, zeros_are_suspect=scores)


class _Sink:
    """A file that HDF5 never sees fail. HDF5 cannot close a file after a failed write."""

    def __init__(self, stream: Any, checksums: Checksums | None) -> None:
        self._stream = stream
        self.checksums = checksums
        self.failure: BaseException | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, data: Any) -> None:
        view = memoryview(data).cast("B")
        start = self._stream.tell()
        if self.checksums:
            self.checksums.add(start, view)
        while len(view) and not self.failure:
            written = self._attempt(self._stream.write, view) or 0
            view = view[written:]
        write_behind(self._stream.fileno(), start, max(self._stream.tell() - start, 1))

    def truncate(self, size: int) -> None:
        self._attempt(self._stream.truncate, size)

    def _attempt(self, action: Any, argument: Any) -> Any:
        try:
            return action(argument)
        except BaseException as error:  # Ctrl-C too: it is raised again outside HDF5
            self.failure = self.failure or error
            return None


class Scatter(NamedTuple):
    """A contiguous dataset that is written through a memory map."""

    path: str
    offset: int
    dtype: np.dtype[Any]

    def swap(self, cells: Array, values: Array) -> Array:
        """Put values in rising cells, and return what was there."""
        old = np.empty_like(values)
        for start in range(0, len(cells), _CELLS_AT_ONCE):
            part = slice(start, start + _CELLS_AT_ONCE)
            data = np.memmap(self.path, self.dtype, "r+", self.offset, int(cells[part][-1]) + 1)
            old[part] = data[cells[part]]
            data[cells[part]] = values[part]
        return old


class Writer:
    """Streams datasets into a new file."""

    def __init__(self, file: "h5py.File", sink: _Sink) -> None:
        self.file = file
        self._sink = sink
        self._growing: dict[str, h5py.Dataset] = {}

    def write(self, name: str, parts: Iterable[Array], rows: int) -> None:
        """A contiguous dataset from its consecutive parts."""
        at = 0
        for part in parts:
            if name not in self.file:
                self.file.create_dataset(name, (rows, *part.shape[1:]), part.dtype)
            self.file[name][at : at + len(part)] = part
            at += len(part)
            self.check()

    def append(self, name: str, part: Array) -> None:
        """Extend a one-dimensional dataset whose length is not known beforehand."""
        if name not in self._growing:
            chunk = 1 << max(len(part), 64).bit_length()
            self._growing[name] = self.file.create_dataset(
                name, (0,), part.dtype, maxshape=(None,), chunks=(min(chunk, _CHUNK_BYTES),)
            )
        dataset = self._growing[name]
        dataset.resize(len(dataset) + len(part), axis=0)
        dataset[len(dataset) - len(part) :] = part
        self.check()

    def matrix(self, name: str, shape: tuple[int, int], fill: np.generic) -> Scatter:
        """A matrix to fill in any order. Writing it first means that a full disk shows here."""
        step = max(_CHUNK_BYTES // shape[1], 1)
        heights = (min(step, shape[0] - top) for top in range(0, shape[0], step))
        self.write(name, (np.full((height, shape[1]), fill) for height in heights), shape[0])
        self.file.flush()
        self.check()
        return Scatter(self._sink.name, self.file[name].id.get_offset(), fill.dtype)

    def copy_the_rest(self, file: File, without: Container[str] = ()) -> None:
        """Copy from another file all that this one does not have yet, but for some paths."""
        import h5py

        def copy(old: h5py.Group, new: h5py.Group) -> None:
            new.attrs.update(old.attrs)
            for name in old:
                if f"{old.name}/{name}".lstrip("/") in without:
                    continue
                if name not in new and name in old:
                    old.copy(name, new)
                    self.check()
                elif isinstance(new.get(name), h5py.Group):
                    copy(old[name], new[name])

        with reading(file) as source:
            copy(source, self.file)

    def check(self) -> None:
        if self._sink.failure:
            raise self._sink.failure


@contextmanager
def creating(
    path: PathLike, inputs: Iterable[PathLike] = (), size: int = 0, *, checksums: bool = False
) -> Iterator[Writer]:
    """A new HDF5 file that appears whole or not at all, with its data aligned for mapping."""
    import h5py

    with replacing(path, inputs, size) as draft, draft.open("rb+", buffering=0) as stream:
        sink = _Sink(stream, Checksums() if checksums else None)
        try:
            with h5py.File(sink, "w", alignment_threshold=64, alignment_interval=64) as file:
                yield Writer(file, sink)
        finally:
            if sink.failure:
                raise sink.failure
        if sink.checksums:
            sink.checksums.write_trailer(stream)
