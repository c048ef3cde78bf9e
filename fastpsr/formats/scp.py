"""Kaldi's scp files: on each line an id, and where its vector is."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.files import File, check_name
from fastpsr.errors import InputError, listed
from fastpsr.formats import kaldi
from fastpsr.formats.base import Format, Request
from fastpsr.formats.opening import open_file
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.names import shape_of
from fastpsr.sheets.sheet import Sheet
from fastpsr.sheets.stacking import as_vector, called, stacked
from fastpsr.sheets.text.streams import TextStream

_LINE = re.compile(r"\s*(\S+)\s+(.+?)(?::([0-9]{1,18}))?")
_WHOLE_FILE = -1  # in place of an offset


def _recognises(request: Request) -> bool:
    """Whether an id is followed by a path or a command, and not by a speaker or a score."""
    if request.hints.holds != "vectors" or request.hints.is_named_by_scp:
        return False
    if not (entry := _LINE.fullmatch(next(request.text().lines(), (0, ""))[1])):
        return False
    is_path = re.fullmatch(r"\S*(/\S*|\.[A-Za-z]\w*)", entry[2])
    return bool(entry[3] or is_path) or is_command(entry[2]) or _is_file(entry[2])


def is_command(place: str) -> bool:
    """Whether it is a pipe, which Kaldi would run in a shell."""
    return place.startswith("|") or place.rstrip().endswith("|")


def _open(request: Request) -> Sheet:
    source = request.text()
    ids: list[str] = []
    places: dict[str, list[tuple[int, int]]] = {}  # the offsets in each file, with their rows
    named = partial(called, source.name, ids)
    for number, line in source.lines():
        if not (entry := _LINE.fullmatch(line)):
            raise InputError(
                f"line {number} of {source.name} is {listed([line])}. Each line of a Kaldi scp "
                "must be like `id path:offset`."
            )
        id_, path, offset = entry.groups()
        ids.append(id_)
        if path not in places:
            _check_place(path, named(len(ids) - 1))
        places.setdefault(path, []).append((int(offset or _WHOLE_FILE), len(ids) - 1))

    renamed: dict[str, list[int]] = {}  # for each archive, the rows whose key is not their id

    def vectors() -> Iterator[tuple[int, Array]]:
        for path, entries in places.items():
            for row in (row for offset, row in entries if offset == _WHOLE_FILE):
                yield row, _whole_file(path, named(row))
            if within := sorted(entry for entry in entries if entry[0] != _WHOLE_FILE):
                yield from _at_offsets(path, within, ids, named, renamed.setdefault(path, []))

    values = stacked(vectors(), named, len(ids))
    _check_up_to_date(renamed, places, ids, named)
    arrays = {"ids": np.array(ids, object), "vectors": values}
    sheet = ArraySheet.in_memory(source.name, "Kaldi scp", arrays)
    sheet.linked = tuple(places)
    return sheet


def _is_file(path: str) -> bool:
    try:
        check_name(path)
    except InputError:
        return False
    return Path(path).is_file()


def _check_place(path: str, name: str) -> None:
    if is_command(path):
        raise InputError(
            f"{name} is the output of a command, {listed([path])}, and commands are never run. "
            "Write the vectors to an archive with Kaldi's copy-vector, and give that."
        )
    if not _is_file(path):
        raise InputError(
            f"{name} should be in {listed([path])}, and there is no such file. An scp's paths "
            "start from the working folder: change to the one it was made in, or give the archive."
        )


def _whole_file(path: str, name: str) -> Array:
    try:
        sheet = open_file(path, Hints("vectors", is_named_by_scp=True))
    except InputError as error:
        raise InputError(f"cannot read {name}: {error}") from None
    if not isinstance(sheet, ArraySheet):
        raise InputError(
            f"{name} should be all that {path} holds, but that file is not a single vector."
        )
    titles = [title for title, entry in sheet.matrices.items() if entry.kind in "fiu"]
    if len(titles) != 1 or (sheet.form == "Kaldi archive" and sheet.entries["ids"].shape > (1,)):
        raise InputError(f"{name} has no offset into the archive {path}. Write `id path:offset`.")
    (values,) = sheet.load(titles)
    return as_vector(values, name)


def _at_offsets(
    path: str,
    entries: list[tuple[int, int]],
    ids: list[str],
    named: Callable[[int], str],
    renamed: list[int],
) -> Iterator[tuple[int, Array]]:
    """Rows and their vectors. They go by offset, so that the archive is read only once.

    A vector's key stands just before its offset. A row with another id is noted as `renamed`.
    """

    def within(row: int) -> str:
        return f"{named(row)} (in {path})"

    with _archive(path).open() as (stream, _):
        for offset, row in entries:
            key = f"{ids[row]} ".encode()
            stream.seek(max(offset - len(key), 0))
            if offset and stream.read(len(key)) != key:
                renamed.append(row)
            if (vector := kaldi.vector_at(stream, offset, partial(within, row))) is None:
                raise InputError(
                    f"{named(row)} should start at byte {offset} of {path}, and no vector does. "
                    "The archive is cut short, or has changed: write both files again."
                )
            yield row, vector


def _archive(path: str) -> TextStream:
    return TextStream(path, File.at(path), "latin-1")  # in which any bytes are text


def _check_up_to_date(
    renamed: dict[str, list[int]],
    places: dict[str, list[tuple[int, int]]],
    ids: list[str],
    named: Callable[[int], str],
) -> None:
    """Refuse an scp whose archives were rewritten, so that its offsets point to other vectors.

    An scp may rename its vectors. It is stale if a new name is the key of another vector, or if
    only some of an archive's vectors are renamed, to numbered names just like the old ones.
    """
    keys = {
        key for path in renamed if any(renamed.values()) for key in kaldi.keys_of(_archive(path))
    }
    shapes = {shape_of(key) for key in keys} - keys
    for path, rows in renamed.items():
        is_in_part = len(rows) < len(places[path])
        for row in rows:
            if ids[row] in keys or (is_in_part and shape_of(ids[row]) in shapes):
                raise InputError(
                    f"{named(row)} is not where the scp says in {path}, as another vector is "
                    "there. The archive has changed: write both files again, or give the archive."
                )


FORMAT = Format(_recognises, _open, is_text=True)
