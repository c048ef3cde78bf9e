"""Kaldi's scp files: on each line an id, and where its vector is."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from fastpsr._types import Array
from fastpsr.engine.files import File, check_name
from fastpsr.errors import InputError, listed
from fastpsr.io.embeddings.readers import kaldi
from fastpsr.io.embeddings.readers.lines import lines_of
from fastpsr.io.embeddings.vectors import Vectors, as_vector, called, stacked
from fastpsr.io.formats.text.streams import TextStream

_LINE = re.compile(r"\s*(\S+)\s+(.+?)(?::([0-9]{1,18}))?")
_WHOLE_FILE = -1  # in place of an offset
_LONGEST_KEY = 1024  # bytes


def is_scp(first_line: str) -> bool:
    """Whether an id is followed by what can only be a place, and not by a speaker or a score."""
    if not (entry := _LINE.fullmatch(first_line)):
        return False
    is_path = re.fullmatch(r"\S*(/\S*|\.[A-Za-z]\w*)", entry[2])
    return bool(entry[3] or is_path) or is_command(entry[2]) or _is_file(entry[2])


def is_command(place: str) -> bool:
    """Kaldi would run it in a shell."""
    return place.startswith("|") or place.rstrip().endswith("|")


def read_scp(source: TextStream, read_file: Callable[[str], Vectors]) -> Vectors:
    """`read_file` reads a file that an entry names with no offset."""
    ids: list[str] = []
    places: dict[str, list[tuple[int, int]]] = {}  # the offsets in each file, with their rows
    keys: dict[int, str] = {}  # the archives' own ids, for the rows where they can be told
    named = partial(called, source.name, ids)
    for number, line in lines_of(source):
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

    def vectors() -> Iterator[tuple[int, Array]]:
        for path, entries in places.items():
            for row in (row for offset, row in entries if offset == _WHOLE_FILE):
                yield row, _whole_file(read_file, path, named(row))
            if within := sorted(entry for entry in entries if entry[0] != _WHOLE_FILE):
                for row, key, vector in _at_offsets(path, within, named):
                    keys[row] = key
                    yield row, vector

    values = stacked(vectors(), named, len(ids))
    _check_keys(places, keys, ids, named)
    return Vectors(source.name, "Kaldi scp", values, ids, paths=(source.name, *places))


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


def _whole_file(read_file: Callable[[str], Vectors], path: str, name: str) -> Array:
    try:
        vectors = read_file(path)
    except InputError as error:
        raise InputError(f"cannot read {name}: {error}") from None
    if vectors.form == "Kaldi archive" and len(vectors.values) > 1:
        raise InputError(f"{name} has no offset into the archive {path}. Write `id path:offset`.")
    return as_vector(vectors.values, name)


def _at_offsets(
    path: str, entries: list[tuple[int, int]], named: Callable[[int], str]
) -> Iterator[tuple[int, str, Array]]:
    """Rows, keys and vectors. They go by offset, so that the archive is read only once."""

    def within(row: int) -> str:
        return f"{named(row)} (in {path})"

    key, last = "", None
    with TextStream(path, File.at(path), "latin-1").open() as (stream, _):
        for offset, row in entries:
            if offset != last:
                key, last = _key_before(stream, offset), offset
            if (vector := kaldi.vector_at(stream, offset, partial(within, row))) is None:
                raise InputError(
                    f"{named(row)} should start at byte {offset} of {path}, and no vector does. "
                    "The archive is cut short, or has changed: write both files again."
                )
            yield row, key, vector


def _check_keys(
    places: dict[str, list[tuple[int, int]]],
    keys: dict[int, str],
    ids: list[str],
    named: Callable[[int], str],
) -> None:
    """An scp may rename its vectors, but it does not swap their names."""
    unconfirmed = {id_ for row, id_ in enumerate(ids) if keys.get(row) != id_}
    for path, entries in places.items():
        for offset, row in entries:
            if keys.get(row) in unconfirmed:
                raise InputError(
                    f"{named(row)} should start at byte {offset} of {path}, where "
                    f"{listed([keys[row]])} does. The archive has changed: write both files again, "
                    "or give the archive."
                )


def _key_before(stream: IO[bytes], offset: int) -> str:
    """The archive's own id for the vector at an offset, if that follows the one just read."""
    between = offset - stream.tell()
    return (
        stream.read(between).decode(errors="replace").strip() if 0 < between < _LONGEST_KEY else ""
    )
