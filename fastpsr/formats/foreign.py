"""Unsupported formats, which are recognised so that the error can say how to convert them."""

import bz2
import gzip
import lzma
import re
import zlib
from contextlib import suppress
from typing import Any

from fastpsr.errors import InputError
from fastpsr.formats.base import Format, Request
from fastpsr.sheets.sheet import Sheet
from fastpsr.support.atomic import Kind

_AS_XLSX = "Save it as .xlsx or CSV"
_AS_NUMPY = "which is not read, since loading one can run code. Save it with numpy.savez, or as CSV"
_BY_START = {
    rb"\xd0\xcf\x11\xe0": f"an .xls workbook, or has a password. {_AS_XLSX}, with no password",
    rb"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46": f"a PyTorch file, {_AS_NUMPY}",
    rb"\x80[\x02-\x05]": f"a pickle, {_AS_NUMPY}",
    rb"ARROW1\0\0": "a Feather file. Save it as Parquet",
    Kind.BACKEND.value: "a back end, which holds no scores or trials. Give it as --backend, with "
    "the vectors to score as --embeddings",
}
_R_START = rb"RD[ABX][23]\r?\n|[BX]\n(\0\0\0[\2\3]|[\2\3]\0\0\0)|A\r?\n[23]\r?\n[0-9]{6}\r?\n"
_R_DATA = (
    "R data. In R, open it with load() or, for an .rds file, readRDS(), and save the table with "
    'write.csv(x, "scores.csv", row.names = FALSE)'
)
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_BY_MEMBER = {
    r"content\.xml": f"an OpenDocument file. {_AS_XLSX}",
    r"xl/workbook\.bin": f"a binary workbook. {_AS_XLSX}",
    r".*/data\.pkl": f"a PyTorch file, {_AS_NUMPY}",
}


def _refuse(request: Request) -> Sheet:
    raise InputError(f"{request.name} is {_kinds(request)[0]}.")


def _kinds(request: Request) -> list[str]:
    with request.file.open() as stream:
        start = unpacked = stream.read(32)
        if unpack := _UNPACKERS.get(start[:2]):  # R compresses its files with any of these
            stream.seek(0)
            with suppress(OSError, EOFError, zlib.error, lzma.LZMAError), unpack(stream) as inner:
                unpacked = inner.read(16)
    kinds = [what for signature, what in _BY_START.items() if re.match(signature, start)]
    if re.match(_R_START, unpacked):
        kinds.append(_R_DATA)
    for name, what in _BY_MEMBER.items():
        if any(re.fullmatch(name, member) for member in request.zip_members):
            kinds.append(what)
    return kinds


FORMAT = Format(lambda request: bool(_kinds(request)), _refuse)
