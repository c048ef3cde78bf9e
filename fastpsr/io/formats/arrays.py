"""Files of named arrays as sheets, read in place: HDF5 datasets, .npy and .npz."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.arrays import check_array
from fastpsr.engine.columns import Column, InMemory, ranges
from fastpsr.engine.fields import Field
from fastpsr.engine.files import Contiguous, File, Strided
from fastpsr.errors import InputError, listed
from fastpsr.io import arrow
from fastpsr.io.sheets import Batch, Roles, Sheet

T = TypeVar("T")


class Entry(NamedTuple):
    """An array that is opened only if it is used. `open(True)` says that it holds scores."""

    shape: tuple[int, ...]
    kind: str
    open: Callable[[bool], Column]


class ArraySheet(Sheet):
    """Once it is known which array has the scores, the columns are those of the same length."""

    has_arrays = True

    def __init__(self, file: File, form: str, entries: Mapping[str, Entry]):
        super().__init__(file.name, form, list(entries))
        self.file, self.entries = file, dict(entries)
        self._open = cache(lambda name, scores: self.entries[name].open(scores))

    def narrow(self, roles: Roles) -> None:
        if not (roles.scores or roles.label):  # a key of conditions alone, or no key at all
            self.names = [name for name in self.names if len(self.entries[name].shape) == 1]
            return
        main = (*roles.scores, *roles.label)[0]
        for name in (*roles.scores, *roles.label, *roles.ids):
            shape, kind, _ = self.entries[name]
            check_array(f"{self.name}: {name}", shape, kind if name in roles.scores else None)
            if shape[0] != self.entries[main].shape[0] or (
                shape[1:] > (1,) and name not in roles.scores
            ):
                raise InputError(
                    f"{self.name}: {main} has shape {self.entries[main].shape} and {name} {shape}. "
                    "There must be one row of each for every trial."
                )
        rows = self.entries[main].shape[0]
        fitting = (
            name for name, entry in self.entries.items() if entry.shape in ((rows,), (rows, 1))
        )
        self.names = list(dict.fromkeys([*roles.scores, *fitting]))

    def in_place(self, name: str, *, scores: bool = False) -> Column:
        return self._open(name, scores)

    def field(self, name: str) -> Field:
        field = cache(lambda: Field.of(name, self.in_place(name)))
        return Field(
            lambda: field().coded,
            lambda: field().numbers,
            (self.texts, name),
            lambda: self.entries[name].kind == "f",
        )

    def sample(self, name: str) -> list[str]:
        return []  # arrays are known by their names alone

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        def on(edges: tuple[int, int]) -> T:
            start, stop = edges
            return work(
                Batch(
                    stop - start,
                    lambda name: arrow.from_numpy(self.in_place(name).read(start, stop).ravel()),
                    lambda row: self.locate(start + row),
                )
            )

        return self.executor.map(on, ranges(self.in_place(self.names[0])))


def by_class(file: File, form: str, entries: Mapping[str, Entry]) -> list[Sheet]:
    """One sheet for each of the arrays `tar` and `non`."""
    sheets: list[Sheet] = []
    for name in ("tar", "non"):
        sheet = only(file, form, entries, name)
        sheet.is_target = name == "tar"
        sheets.append(sheet)
    return sheets


def only(file: File, form: str, entries: Mapping[str, Entry], name: str) -> Sheet:
    """A sheet of one array, as `FILE:NAME` asks for."""
    if (name := name.lstrip("/")) not in entries:
        raise InputError(f"{file.name} has no array {name!r}. It has {listed(entries)}.")
    sheet = ArraySheet(file, form, {name: entries[name]})
    sheet.name = f"{file.name}:{name}"
    return sheet


def npy_entries(file: File) -> dict[str, Entry]:
    """The array of a .npy file, or each field of a structured one."""
    with file.open() as stream:
        array = _map_npy(stream, file.name)

    def entry(view: Array, inner: int = 0) -> Entry:
        column: Column = InMemory(view)
        if view.size:
            where = file, view.shape, view.dtype, getattr(array, "offset", 0) + inner
            column = (
                Contiguous(*where) if view.flags.c_contiguous else Strided(*where, view.strides)
            )
        return Entry(view.shape, view.dtype.kind, lambda _: column)

    fields: Mapping[str, Any] = array.dtype.fields or {}
    return {name: entry(array[name], at[1]) for name, at in fields.items()} or {
        "array": entry(array)
    }


def npz_entries(file: File) -> dict[str, Entry]:
    """The arrays of a .npz file. Each is unpacked to a nameless file when it is first used."""

    def unpack(member: str, _: bool) -> Column:
        with tempfile.TemporaryFile() as copy:
            _from_zip(file, member, lambda stream: shutil.copyfileobj(stream, copy, 1 << 20))
            copy.seek(0)
            return InMemory(_map_npy(copy, f"{file.name}:{member}"))

    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
    except zipfile.BadZipFile as error:
        raise _damaged(file.name, error) from None
    if not members:
        raise InputError(
            f"{file.name} is a zip archive or a workbook. Unpack it, or save it as CSV."
        )
    entries = {}
    for member in members:
        shape, _, dtype = _from_zip(file, member, _header)
        entries[member.removesuffix(".npy")] = Entry(
            shape, dtype.kind, cache(partial(unpack, member))
        )
    return entries


def _from_zip(file: File, member: str, use: Callable[[IO[bytes]], T]) -> T:
    try:
        with (
            file.open() as stream,
            zipfile.ZipFile(stream) as archive,
            archive.open(member) as part,
        ):
            return use(part)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise _damaged(file.name, error) from None


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[np.generic]]:
    npy = np.lib.format
    old = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)


def _map_npy(stream: IO[bytes], name: str) -> Array:
    try:
        shape, fortran, dtype = _header(stream)
        if not dtype.hasobject:
            if not np.prod(shape):
                return np.empty(shape, dtype)
            return np.memmap(stream, dtype, "r", stream.tell(), shape, "F" if fortran else "C")
    except Exception as error:  # NumPy parses the header as Python, which can raise anything
        raise _damaged(name, error) from None
    raise InputError(f"{name} holds pickled objects, which are not read. Save numbers or text.")


def _damaged(name: str, error: Exception) -> InputError:
    return InputError(f"{name} is damaged or cut short ({error}). Copy or write it again.")
