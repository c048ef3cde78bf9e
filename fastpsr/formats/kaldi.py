"""Kaldi's vectors and archives of them, binary or text.

An archive is a run of entries: an id, a blank and a vector. In binary, a vector is a zero byte,
`B`, its type, its size and its values. In text it is `[ 1 2 3 ]`. A one-row matrix is also read.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.fields import to_text
from fastpsr.engine.files import File
from fastpsr.errors import InputError, listed
from fastpsr.formats.base import Format, Request
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.sheet import Sheet
from fastpsr.sheets.stacking import POOL_THEM, called, not_one_vector, stacked
from fastpsr.sheets.text.streams import LONGEST_LINE, TextStream

_ID = rb"\s*(?:([^\s\0]+) )?"  # a lone vector, such as a mean, has none
_HEADER = rb"\0B([FD])(?:V |M \x04(.{4}))\x04(.{4})"  # the type, a matrix's rows, and the length
_BINARY_START = re.compile(_ID + rb"\0B(?:[A-Z]{2}|\x04)")
_BINARY_ENTRY = re.compile(_ID + _HEADER, re.DOTALL)
_TEXT_ENTRY = re.compile(r"\s*(?:(\S+)\s+)?\[(.*)")

_TYPES: dict[bytes, np.dtype[np.floating]] = {b"F": np.dtype("<f4"), b"D": np.dtype("<f8")}
_HEADER_BYTES = 15  # that of a matrix, which is the longer
_LOOK_AHEAD = 1 << 12  # enough for any id and header
_READ_BYTES = 1 << 20
_MOST_VALUES = 1 << 24  # a greater length means damage, and reading it could take gigabytes

Parts = Iterator[tuple[int, Array]]  # vectors, with the row of the first
Named = Callable[[], str]  # a vector's name, which is worked out only for an error


def _recognises(request: Request) -> bool:
    if request.hints.holds != "vectors":
        return False
    if _BINARY_START.match(request.unpacked_start):
        return True
    return bool(_TEXT_ENTRY.match(next(request.text().lines(), (0, ""))[1]))


def _open(request: Request) -> Sheet:
    name, ids = request.name, list[str]()  # which are filled as the entries are read
    named = partial(called, name, ids)
    if not _BINARY_START.match(request.unpacked_start):
        values = stacked(enumerate(_text_entries(request.text(), ids)), named)
    else:
        expected = 0
        if isinstance(request.origin, File) and (first := _BINARY_ENTRY.match(request.start)):
            length = int.from_bytes(first[4], "little")
            expected = request.origin.size // (length * _TYPES[first[2]].itemsize + 1)
        with TextStream(name, request.origin, "latin-1").open() as (stream, _):  # any bytes
            values = stacked(_binary_entries(stream, name, ids), named, expected)
    if ids == [""]:
        return ArraySheet.in_memory(name, "Kaldi vector", {"array": values})
    arrays = {"ids": np.array(ids, object), "vectors": values}
    return ArraySheet.in_memory(name, "Kaldi archive", arrays)


def keys_of(archive: TextStream) -> list[str]:
    """An archive's ids, from a pass that keeps no vector."""
    ids: list[str] = []
    with archive.open() as (stream, _):
        is_binary = _BINARY_START.match(archive.start)
        deque(
            _binary_entries(stream, archive.name, ids)
            if is_binary
            else _text_entries(archive, ids),
            0,
        )
    return ids


def vector_at(stream: IO[bytes], offset: int, named: Named) -> Array | None:
    """The vector that starts at an offset in an archive, if one does."""
    stream.seek(offset)
    data = stream.read(_HEADER_BYTES)
    if data.startswith(b"\0B"):
        if not (header := _BINARY_ENTRY.match(data)):
            raise _no_vector(data, named())
        dtype, size = _layout(header, named)
        data = data[header.end() :]
        data += stream.read(max(size - len(data), 0))
        if len(data) < size:
            raise _cut_short(named())
        return np.frombuffer(data, dtype, size // dtype.itemsize)
    if not data.lstrip(b" \t").startswith(b"["):
        return None
    stream.seek(offset)
    lines = map(to_text, iter(partial(stream.readline, LONGEST_LINE), b""))
    return _text_vector(next(lines).partition("[")[2], lines, named)


def _last_entry_name(name: str, ids: list[str]) -> str:
    return name if ids == [""] else called(name, ids, len(ids) - 1)


def _binary_entries(stream: IO[bytes], name: str, ids: list[str]) -> Parts:
    named = partial(_last_entry_name, name, ids)
    data, at = b"", 0
    while True:
        if len(data) - at < _LOOK_AHEAD:
            data, at = data[at:] + stream.read(_READ_BYTES), 0
        if not (header := _BINARY_ENTRY.match(data, at)):
            break
        ids.append(to_text(header[1] or b""))
        dtype, size = _layout(header, named)
        at = header.end()
        if at + size > len(data):
            data, at = data[at:] + stream.read(size + _READ_BYTES), 0
            if size > len(data):
                raise _cut_short(named())
        run = [data[at : at + size]]
        at += size
        # The entries that follow with the same header need no checks, and are taken as one block.
        same = re.escape(header.string[header.start(2) : header.end()])
        alike = re.compile(rb"([^\s\0]+) \0B%b(.{%d})" % (same, size), re.DOTALL)
        while entry := alike.match(data, at):
            ids.append(to_text(entry[1]))
            run.append(entry[2])
            at = entry.end()
        yield len(ids) - len(run), np.frombuffer(b"".join(run), dtype).reshape(len(run), -1)

    if entry := re.match(_ID + rb"(?=\0B)", data[at:]):
        ids.append(to_text(entry[1] or b""))
        raise _no_vector(data[at + entry.end() :], named())
    if data[at:].strip():
        raise InputError(f"{name} is damaged or cut short after {named()}. Copy or write it again.")


def _layout(header: re.Match[bytes], named: Named) -> tuple[np.dtype[np.floating], int]:
    """The type of a binary vector's values, and their size in bytes."""
    _, letter, rows, columns = header.groups()
    length = int.from_bytes(columns, "little")
    if rows and (height := int.from_bytes(rows, "little")) != 1:
        raise not_one_vector(named(), (height, length))
    if length > _MOST_VALUES:
        raise _cut_short(named())
    return _TYPES[letter], length * _TYPES[letter].itemsize


def _no_vector(data: bytes, name: str) -> InputError:
    """Why binary data does not start with a vector's header."""
    if data.startswith(b"\0BCM"):
        return InputError(f"{name} is a compressed matrix, and must be one vector. {POOL_THEM}.")
    if data.startswith(b"\0B\x04"):
        return InputError(f"{name} holds integers, as an alignment does. Give the embeddings.")
    return _cut_short(name)


def _cut_short(name: str) -> InputError:
    return InputError(f"{name} is damaged or cut short. Copy or write the file again.")


def _text_entries(source: TextStream, ids: list[str]) -> Iterator[Array]:
    named = partial(_last_entry_name, source.name, ids)
    lines = source.lines()
    for number, line in lines:
        if not (entry := _TEXT_ENTRY.match(line)):
            raise InputError(
                f"line {number} of {source.name} is {listed([line])}. Each line of a Kaldi text "
                "archive must be like `id [ 1 2 3 ]`."
            )
        ids.append(entry[1] or "")
        yield _text_vector(entry[2], (line for _, line in lines), named)


def _text_vector(text: str, lines: Iterator[str], named: Named) -> Array:
    """The values in `text`, which follows a `[`. Those of a matrix are on the next lines."""
    rows = [text]
    while "]" not in rows[-1]:
        line = next(lines, None)
        if line is None or "[" in line:
            raise InputError(f"{named()} is cut short: it has no ']'. Copy or write it again.")
        rows.append(line)
    rows[-1], _, rest = rows[-1].partition("]")
    if rest.strip():
        raise InputError(f"{named()} has {listed([rest.strip()])} after its ']'. Remove it.")
    cells = [row.split() for row in rows if row.strip()] or [[]]
    if len(cells) > 1:
        raise not_one_vector(named(), (len(cells), len(cells[0])))
    try:
        with np.errstate(over="ignore"):  # infinite values are refused later
            return np.array(cells[0], np.float32)
    except ValueError as error:
        raise InputError(
            f"{named()} has a value that is no number ({error}). Write numbers such as -0.25, "
            "with only blanks between them."
        ) from None


FORMAT = Format(_recognises, _open, is_text=True)
