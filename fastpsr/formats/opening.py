"""The one way to open a file, whatever it is wanted for."""

import os
import pkgutil
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from fastpsr import formats
from fastpsr.engine.files import File, check_name
from fastpsr.errors import InputError
from fastpsr.formats import hdf5, memory
from fastpsr.formats.base import Format, Request
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.sheet import Sheet
from fastpsr.sheets.text.streams import capture
from fastpsr.support.atomic import DRAFT


def open_file(source: Any, hints: Hints, name: str = "the table") -> Sheet:
    """A path, `FILE:NAME`, '-' or data in memory, which messages then call `name`.

    A NAME that the format does not use itself, as for a worksheet, is left in the sheet's `chosen`.
    """
    if not isinstance(source, str | os.PathLike):
        return memory.open_memory(source, hints, name)
    check_name(os.fspath(source))
    path, chosen = split_path(source)
    if re.fullmatch(DRAFT, Path(path).name):
        raise InputError(
            f"{path} was left by an interrupted command. Delete it, and run that command again."
        )
    file = None if path == "-" else File.at(path)
    if file and Path(path).is_file():
        request = Request(path, hdf5.flushed(file), chosen, hints)
    else:
        request = Request(*capture(path), chosen, hints)
    for module, format in known_formats().items():
        if (format.is_text or isinstance(request.origin, File)) and format.recognises(request):
            sheet = format.open(request)
            sheet.format, sheet.is_file = module, True
            if not format.takes_name:
                sheet.chosen = chosen
            return sheet
    raise AssertionError("text takes any file")


@cache
def known_formats() -> dict[str, Format]:
    """Every module of this folder that has a FORMAT, in the order in which they are tried."""
    names = [module.name for module in pkgutil.iter_modules(formats.__path__)]
    modules = {name: import_module(f"{formats.__name__}.{name}") for name in names}
    found = {name: each.FORMAT for name, each in modules.items() if hasattr(each, "FORMAT")}
    return dict(sorted(found.items(), key=lambda item: (item[1].is_text, item[1].is_general)))


def split_path(source: Any) -> tuple[str, str]:
    """A path, and the NAME of `FILE:NAME`."""
    path = os.fspath(source)
    if not os.path.lexists(path):
        for colon in reversed([match.start() for match in re.finditer(":", path)]):
            if os.path.isfile(path[:colon]):  # noqa: PTH113
                return path[:colon], path[colon + 1 :]
    return path, ""
