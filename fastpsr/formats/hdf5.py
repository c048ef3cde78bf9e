"""HDF5 files: their datasets are named arrays, which are read in place.

h5py is imported on first use, since a command that reads only text should not wait for it.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.columns import Column
from fastpsr.engine.files import File
from fastpsr.formats.base import Format
from fastpsr.sheets.arrays import ArraySheet, Entry
from fastpsr.sheets.records import RECORD, from_record

if TYPE_CHECKING:
    import h5py

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_OFFSETS = [0, *(512 << power for power in range(12))]  # it may follow a user block
_DEEPEST = 8  # links can form a loop


def is_hdf5(file: File) -> bool:
    with file.open() as stream:
        for offset in _OFFSETS:
            stream.seek(offset)
            if stream.read(len(_SIGNATURE)) == _SIGNATURE:
                return True
    return False


def flushed(file: File) -> File:
    """The file, after flushing anything that this process has written to it through h5py."""
    if "h5py" not in sys.modules or not is_hdf5(file):
        return file
    from fastpsr.engine.hdf5_files import decoding, flush

    with decoding(file.name):
        flush(file.path)
    return File.at(file.name)


def attributes(file: File, *names: str) -> dict[str, Any]:
    """The attributes of the root group that have these names. Absent ones are left out."""
    with reading(file) as source:
        return {name: source.attrs[name] for name in names if name in source.attrs}


def sheet_of(file: File, form: str = "HDF5") -> ArraySheet:
    sheet = ArraySheet(file.name, form, catalogue(file), file=file, load=partial(_load, file))
    sheet.recorded = from_record(attributes(file, RECORD).get(RECORD), file.name)
    return sheet


def catalogue(file: File) -> dict[str, Entry]:
    """Every dataset by its path."""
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
    return entries


@contextmanager
def reading(file: File) -> Iterator["h5py.File"]:
    from fastpsr.engine.hdf5_files import decoding, open_hdf5

    with file.open(), decoding(file.name), open_hdf5(file.path) as source:
        yield source


def _open(file: File, path: str, scores: bool) -> Column:
    from fastpsr.engine.datasets import as_column

    with reading(file) as source:
        return as_column(source[path], file, zeros_are_suspect=scores)


def _load(file: File, paths: Sequence[str]) -> Iterator[Array]:
    from fastpsr.engine.hdf5_files import check_readable

    with reading(file) as source:
        for path in paths:
            check_readable(dataset := source[path], f"{file.name}: dataset {path}")
            yield np.asarray(dataset[()])


FORMAT = Format(lambda each: is_hdf5(each.file), lambda each: sheet_of(each.file), is_general=True)
