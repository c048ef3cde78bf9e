"""Which kind of file a path is, by its content and never by its name."""

import os
import re
from pathlib import Path
from typing import Any

from fastpsr.engine.files import File
from fastpsr.errors import InputError
from fastpsr.io.formats.arrays import ArraySheet, Entry, by_class, npy_entries, npz_entries, only
from fastpsr.io.formats.frames import FrameSheet
from fastpsr.io.formats.matrices import MatrixSheet, matrix_dialect
from fastpsr.io.formats.text.sheet import TextSheet
from fastpsr.io.formats.text.streams import TextStream
from fastpsr.io.options import ReadOptions, names_in
from fastpsr.io.sheets import Sheet
from fastpsr.support.atomic import DRAFT

_HDF5 = b"\x89HDF\r\n\x1a\n"


def split_path(source: Any) -> tuple[str, str]:
    """A path, and the array that `FILE:NAME` names in it."""
    path = os.fspath(source)
    head, _, name = path.rpartition(":")
    if head and not os.path.lexists(path) and os.path.isfile(head):  # noqa: PTH113
        return head, name
    return path, ""


def open_sheets(source: Any, options: ReadOptions, *, alone: bool) -> list[Sheet]:
    """One sheet, or one for each class. `alone` says that a row may hold only a score."""
    if hasattr(source, "__arrow_c_stream__"):
        return [FrameSheet(source)]
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"load takes paths or data frames, not a {type(source).__name__}. "
            "Give arrays to Scores."
        )
    path, name = split_path(source)
    if re.fullmatch(DRAFT, Path(path).name):
        raise InputError(
            f"{path} is what an interrupted command left. Delete it, and run that again."
        )
    file = None if path == "-" else File.at(path)
    if not file or not Path(path).is_file():
        return [
            TextSheet(
                TextStream.capture(path, options.get("encoding")), options.get("decimal"), alone
            )
        ]

    with file.open() as stream:
        start = stream.read(8)
        # HDF5 may follow a user block, whose size is a power of two.
        offsets = [0, *(512 << power for power in range(12))]
        is_hdf5 = any(stream.seek(at) >= 0 and stream.read(8) == _HDF5 for at in offsets)
    if is_hdf5:
        return _hdf5_sheets(file, name, options)
    if start.startswith(b"\x93NUMPY"):
        return _array_sheets(file, "npy", npy_entries(file), name, options)
    if start.startswith(b"PK\x03\x04"):
        return _array_sheets(file, "npz", npz_entries(file), name, options)
    if name:
        raise InputError(f"{path} has no named arrays. Choose its columns with --score.")
    if start.startswith(b"PAR1"):
        return [FrameSheet(file)]
    return [
        TextSheet(TextStream(path, file, options.get("encoding")), options.get("decimal"), alone)
    ]


def _hdf5_sheets(file: File, name: str, options: ReadOptions) -> list[Sheet]:
    from fastpsr.io.formats import hdf5, store

    entries, attributes, linked = hdf5.catalogue(file)
    if str(attributes.get("format")) == store.FORMAT and not name:
        sheets = store.read_store(file, entries, attributes)
    elif not name and not names_in(options.get("score")) and (dialect := matrix_dialect(entries)):
        sheets = [MatrixSheet(file, dialect, entries)]
    else:
        sheets = _array_sheets(file, "HDF5", entries, name, options)
    for sheet in sheets:
        sheet.linked = tuple(linked)
    return sheets


def _array_sheets(
    file: File, form: str, entries: dict[str, Entry], name: str, options: ReadOptions
) -> list[Sheet]:
    path = file.name
    if name:
        return [only(file, form, entries, name)]
    if {"tar", "non"} <= set(entries) and not names_in(options.get("score")):
        if {"scores", "labels"} <= set(entries):
            raise InputError(
                f"{path} has both tar and non, and scores and labels. Choose with --score scores, "
                f"or with --tar {path}:tar --non {path}:non."
            )
        return by_class(file, form, entries)
    return [ArraySheet(file, form, entries)]
