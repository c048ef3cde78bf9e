"""NumPy's .npz files. An array is unpacked to a temporary file when it is first used."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.columns import Column, InMemory
from fastpsr.engine.files import File
from fastpsr.errors import InputError, damaged
from fastpsr.formats.base import Format, Request
from fastpsr.formats.npy import check_not_pickled, map_npy, npy_header, read_npy
from fastpsr.sheets.arrays import ArraySheet, Entry
from fastpsr.sheets.records import RECORD, from_record
from fastpsr.sheets.sheet import Sheet


def _open(request: Request) -> Sheet:
    file = request.file
    dtypes: dict[str, np.dtype[Any]] = {}

    def unpack(title: str, _: bool) -> Column:
        with tempfile.TemporaryFile() as copy:
            with _archive(file) as archive, archive.open(f"{title}.npy") as part:
                shutil.copyfileobj(part, copy, 1 << 20)
            copy.seek(0)
            return InMemory(map_npy(copy, f"{file.name}:{title}"))

    def load(titles: Sequence[str]) -> Iterator[Array]:
        with _archive(file) as archive:
            for title in titles:
                check_not_pickled(dtypes[title], f"{file.name}:{title}")
                with archive.open(f"{title}.npy") as part:
                    yield read_npy(part, file.name)

    entries = {}
    with _archive(file) as archive:
        key, _, record = archive.comment.partition(b" ")
        for member in archive.infolist():
            if (title := member.filename.removesuffix(".npy")) != member.filename:
                with archive.open(member) as part:
                    shape, _, dtypes[title] = npy_header(part, file.name, member.file_size)
                entries[title] = Entry(shape, dtypes[title].kind, cache(partial(unpack, title)))
    if not entries:
        raise InputError(f"{file.name} is a zip archive. Unpack it, and give the file inside.")
    sheet = ArraySheet(file.name, "npz", entries, file=file, load=load)
    sheet.recorded = from_record(record, file.name) if key == RECORD.encode() else {}
    return sheet


@contextmanager
def _archive(file: File) -> Iterator[zipfile.ZipFile]:
    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise damaged(file.name, error) from None


FORMAT = Format(lambda request: bool(request.zip_members), _open, is_general=True)
