"""NumPy's .npy and .npz files."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import IO, Any

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.engine.columns import Column, InMemory, pieces
from fastpsr.engine.files import Contiguous, File, Strided
from fastpsr.errors import InputError
from fastpsr.io.formats.arrays import ArraySheet, array_sheets, llr_arrays
from fastpsr.io.formats.base import Request, Trials, damaged, opened
from fastpsr.io.marks import RECORD, from_record, note_no_record, with_record
from fastpsr.io.sheets import Entry, Sheet
from fastpsr.support.pipes import PathLike


def is_npy(request: Request) -> bool:
    return request.starts_with(b"\x93NUMPY")


def is_npz(request: Request) -> bool:
    return bool(request.zip_members)


def open_npy(request: Request) -> list[Sheet]:
    """Its array, or each field of a structured one."""
    file = request.file
    with file.open() as stream:
        array = _map_npy(stream, file.name)

    def entry(view: Array, inner: int = 0) -> Entry:
        column: Column = InMemory(view)
        if view.size and isinstance(array, np.memmap):
            where = file, view.shape, view.dtype, array.offset + inner
            if view.flags.c_contiguous:
                column = Contiguous(*where)
            else:
                column = Strided(*where, view.strides)
        return Entry(view.shape, view.dtype.kind, lambda _: column)

    fields: Mapping[str, Any] = array.dtype.fields or {}
    entries = {name: entry(array[name], at[1]) for name, at in fields.items()}
    return array_sheets(request, "npy", entries or {"array": entry(array)})


def open_npz(request: Request) -> list[Sheet]:
    """Each array is unpacked to a nameless file when it is first used."""
    file = request.file

    def unpack(member: str, _: bool) -> Column:
        with tempfile.TemporaryFile() as copy:
            with open_archive(file) as archive, archive.open(member) as part:
                shutil.copyfileobj(part, copy, 1 << 20)
            copy.seek(0)
            return InMemory(_map_npy(copy, f"{file.name}:{member}"))

    entries = {}
    with open_archive(file) as archive:
        key, _, record = archive.comment.partition(b" ")
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as part:
                    shape, _, dtype = npy_header(part)
                name = member.removesuffix(".npy")
                entries[name] = Entry(shape, dtype.kind, cache(partial(unpack, member)))
    if not entries:
        raise InputError(f"{file.name} is a zip archive. Unpack it, and give the file inside.")
    recorded = from_record(record, file.name) if key == RECORD.encode() else {}
    return with_record(array_sheets(request, "npz", entries), recorded)


def rewrite_npy(trials: Trials, path: PathLike) -> None:
    llrs, *others = llr_arrays(trials).llrs.values()
    if others:  # the fields tar and non of a structured array
        raise InputError(
            "an .npy file of LLRs is one array, and the input has one for each class. Write a "
            "store or a table: end the output's name in .h5 or .csv."
        )
    note_no_record(trials.meaning, path)
    with opened(trials, path) as stream:
        _write_npy(stream, llrs)


def rewrite_npz(trials: Trials, path: PathLike) -> None:
    """The record of what the LLRs are is the archive's comment, which NumPy does not see."""
    rewritten = llr_arrays(trials)
    llrs = {f"{name}.npy": column for name, column in rewritten.llrs.items()}
    gone = {f"{name}.npy" for name in rewritten.replaced} - set(llrs)
    with (
        opened(trials, path) as stream,
        zipfile.ZipFile(stream, "w") as new,
        zipfile.ZipFile(trials.own_sheet(ArraySheet).file.path) as old,
    ):
        new.comment = f"{RECORD} {rewritten.record}".encode()
        for member in dict.fromkeys(m for m in (*old.namelist(), *llrs) if m not in gone):
            with new.open(member, "w", force_zip64=True) as part:
                if member in llrs:
                    _write_npy(part, llrs[member])
                else:
                    with old.open(member) as source:
                        shutil.copyfileobj(source, part, 1 << 20)


def _write_npy(stream: IO[bytes], llrs: Column) -> None:
    write_npy(stream, llrs.shape, (values for _, values in pieces(llrs)))


def write_npy(stream: IO[bytes], shape: tuple[int, ...], parts: Iterable[Floats]) -> None:
    header = {"descr": np.dtype(np.float64).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    for values in parts:
        stream.write(values.data)


@contextmanager
def open_archive(file: File) -> Iterator[zipfile.ZipFile]:
    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise damaged(file.name, error) from None


def npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[np.generic]]:
    """The shape, whether the order is Fortran's, and the dtype."""
    if np.lib.format.read_magic(stream) == (1, 0):
        return np.lib.format.read_array_header_1_0(stream)
    return np.lib.format.read_array_header_2_0(stream)


def _map_npy(stream: IO[bytes], name: str) -> Array:
    try:
        shape, fortran, dtype = npy_header(stream)
        if not dtype.hasobject:
            if not np.prod(shape):
                return np.empty(shape, dtype)
            return np.memmap(stream, dtype, "r", stream.tell(), shape, "F" if fortran else "C")
    except Exception as error:  # NumPy parses the header as Python, which can raise anything
        raise damaged(name, error) from None
    raise InputError(f"{name} holds pickled objects, which are not read. Save numbers or text.")
