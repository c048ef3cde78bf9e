"""NumPy's .npy files: one array, or each field of a structured one."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.columns import Column, InMemory
from fastpsr.engine.files import Contiguous, Strided
from fastpsr.errors import InputError, damaged
from fastpsr.formats.base import Format, Request
from fastpsr.sheets.arrays import ArraySheet, Entry
from fastpsr.sheets.sheet import Sheet


def _open(request: Request) -> Sheet:
    file = request.file
    with file.open() as stream:
        array = map_npy(stream, file.name)

    def entry(view: Array, inner: int = 0) -> Entry:
        column: Column = InMemory(view)
        if view.size and isinstance(array, np.memmap):
            where = file, view.shape, view.dtype, array.offset + inner
            if view.flags.c_contiguous:
                column = Contiguous(*where)
            else:
                column = Strided(*where, view.strides)
        return Entry(view.shape, view.dtype.kind, lambda _: column)

    def load(titles: Sequence[str]) -> Iterator[Array]:
        with file.open() as stream:
            whole = read_npy(stream, file.name)
        return (whole[title] if whole.dtype.names else whole for title in titles)

    fields: Mapping[str, Any] = array.dtype.fields or {}
    entries = {name: entry(array[name], at[1]) for name, at in fields.items()}
    entries = entries or {"array": entry(array)}
    return ArraySheet(file.name, "npy", entries, file=file, load=load)


def npy_header(
    stream: IO[bytes], name: str, size: int
) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the order is Fortran's, and the dtype, of an array of `size` bytes."""
    try:
        is_first = np.lib.format.read_magic(stream) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        )
        shape, fortran, dtype = read(stream)
    except Exception as error:  # NumPy parses the header as Python, which can raise anything
        raise damaged(name, error) from None
    if not dtype.hasobject and not 0 <= math.prod(shape) * dtype.itemsize <= size - stream.tell():
        raise damaged(name, f"its header promises the shape {shape}")
    return shape, fortran, dtype


def check_not_pickled(dtype: np.dtype[Any], name: str) -> None:
    if dtype.hasobject:
        raise InputError(
            f"{name} holds pickled objects, which are not read, since loading them can run code. "
            "Save numbers as an array of floats, and text as numpy.array(ids, dtype=str)."
        )


def read_npy(stream: IO[bytes], name: str) -> Array:
    try:
        return np.lib.format.read_array(stream, allow_pickle=False)
    except ValueError as error:
        raise damaged(name, error) from None


def map_npy(stream: IO[bytes], name: str) -> Array:
    shape, fortran, dtype = npy_header(stream, name, os.fstat(stream.fileno()).st_size)
    check_not_pickled(dtype, name)
    if not math.prod(shape) * dtype.itemsize:
        return np.empty(shape, dtype)
    return np.memmap(stream, dtype, "r", stream.tell(), shape, "F" if fortran else "C")


FORMAT = Format(lambda request: request.start.startswith(b"\x93NUMPY"), _open)
