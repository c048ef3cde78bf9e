"""Files that are not read, each known well enough to say what to do with it."""

import re

from fastpsr.errors import InputError
from fastpsr.io.formats.base import Request
from fastpsr.io.sheets import Sheet

ENDINGS = ".xls", ".xlsb", ".ods", ".pkl", ".pickle", ".pt", ".pth", ".feather", ".arrow"

_AS_XLSX = "Save it as .xlsx or CSV"
_AS_NUMPY = "which is not read, since loading one can run code. Save it with numpy.savez, or as CSV"
_BY_START = {
    rb"\xd0\xcf\x11\xe0": f"an .xls workbook, or has a password. {_AS_XLSX}, with no password",
    rb"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46": f"a PyTorch file, {_AS_NUMPY}",
    rb"\x80[\x02-\x05]": f"a pickle, {_AS_NUMPY}",
    rb"ARROW1\0\0": "a Feather file. Save it as Parquet",
}
_BY_MEMBER = {
    r"content\.xml": f"an OpenDocument file. {_AS_XLSX}",
    r"xl/workbook\.bin": f"a binary workbook. {_AS_XLSX}",
    r".*/data\.pkl": f"a PyTorch file, {_AS_NUMPY}",
}


def is_foreign(request: Request) -> bool:
    return bool(_kinds(request))


def refuse(request: Request) -> list[Sheet]:
    raise InputError(f"{request.file.name} is {_kinds(request)[0]}.")


def _kinds(request: Request) -> list[str]:
    with request.file.open() as stream:
        start = stream.read(8)
    kinds = [what for signature, what in _BY_START.items() if re.match(signature, start)]
    for name, what in _BY_MEMBER.items():
        if any(re.fullmatch(name, member) for member in request.zip_members):
            kinds.append(what)
    return kinds
