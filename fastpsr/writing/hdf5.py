"""A safe way to write an HDF5 file. h5py is imported on first use."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.files import File, write_behind
from fastpsr.formats.checksums import Checksums
from fastpsr.formats.hdf5 import reading
from fastpsr.support.atomic import Kind, replacing
from fastpsr.support.pipes import PathLike

if TYPE_CHECKING:
    import h5py

_CHUNK_BYTES = 1 << 20
_CELLS_AT_ONCE = 1 << 12  # each may bring pages of its own into memory


class _Sink:
    """A file that holds its write errors back, since HDF5 cannot close a file after one."""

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

    kind = Kind.STORE if checksums else None
    with replacing(path, inputs, size, kind) as draft, draft.open("rb+", buffering=0) as stream:
        sink = _Sink(stream, Checksums() if checksums else None)
        try:
            with h5py.File(sink, "w", alignment_threshold=64, alignment_interval=64) as file:
                yield Writer(file, sink)
        finally:
            if sink.failure:
                raise sink.failure
        if sink.checksums:
            sink.checksums.write_trailer(stream)
