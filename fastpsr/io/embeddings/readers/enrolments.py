"""Which vectors each model is made of."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fastpsr.engine.arrays import without_tensors
from fastpsr.engine.fields import to_text
from fastpsr.engine.files import File, check_name
from fastpsr.errors import InputError, counted, listed
from fastpsr.io.embeddings.readers.lines import lines_of
from fastpsr.io.formats.text.streams import TextStream
from fastpsr.io.names import RECORDING_WORDS, SPEAKER_WORDS, matching

# What a header calls the models and the ids. A speaker is the model only if nothing else is.
_MODEL = re.compile(r"(model|enroll?(ment)?)(s|_?ids?)?")
_SPEAKER = re.compile(rf"({SPEAKER_WORDS})(s|_?ids?)?")
_ID = re.compile(rf"({RECORDING_WORDS}|file|filename)(s|_?ids?)?")
_BARE_ID = re.compile(r"ids?")
_TITLE_LINES = 5  # how far down a header is looked for

Entry = tuple[str, str, list[str]]  # where it stands, a model, and some of the model's ids


def read_enrolments(source: Any, encoding: str | None) -> dict[str, list[str]]:
    """Each model's ids, in order of first appearance, from a mapping or a text file.

    A line is a model and one or more ids, with blanks or commas between. A model may have several
    lines. Under a header, only the columns of the models and of the ids are read.
    """
    if isinstance(source, Mapping):
        name = "the enrolments"
        entries: Iterable[Entry] = ((name, to_text(m), _as_ids(ids)) for m, ids in source.items())
    elif isinstance(source, str | os.PathLike):
        stream = _open(os.fspath(source), encoding)
        name, entries = stream.name, _entries(stream)
    else:
        raise InputError(
            "the enrolments must be a path, or a mapping from each model to its ids, not a "
            f"{type(source).__name__}."
        )
    models: dict[str, dict[str, None]] = {}
    for where, model, ids in entries:
        if not model:
            raise InputError(f"in {where}, a model has no name. Give it one.")
        if not ids or "" in ids:
            raise InputError(
                f"in {where}, model {listed([model])} lacks an id. Give each model, and then the "
                "ids of its vectors."
            )
        known = models.setdefault(model, {})
        for id_ in ids:
            if id_ in known:
                raise InputError(
                    f"in {where}, model {listed([model])} has {listed([id_])} for the second "
                    "time, which would double its weight. Remove one."
                )
            known[id_] = None
    if not models:
        raise InputError(f"there is no model in {name}. Give each model, and then its ids.")
    return {model: list(ids) for model, ids in models.items()}


def _as_ids(ids: Any) -> list[str]:
    ids = without_tensors(ids)
    if (
        isinstance(ids, str | bytes)
        or not isinstance(ids, Iterable)
        or getattr(ids, "ndim", 1) == 0
    ):
        ids = [ids]
    return ["" if id_ is None else to_text(id_) for id_ in ids]


def _open(path: str, encoding: str | None) -> TextStream:
    check_name(path)
    if path == "-" or Path(path).is_fifo():
        return TextStream.capture(path, encoding)
    return TextStream(path, File.at(path), encoding)


def _entries(stream: TextStream) -> Iterator[Entry]:
    lines = [
        (f"line {number} of {stream.name}", line)
        for number, line in lines_of(stream)
        if line.strip(",;\t ")  # a spreadsheet's empty row
    ]
    if not lines:
        return
    delimiter = _delimiter(lines[0][1])
    header = _cells(lines[0][1], delimiter)
    if not (places := _columns(header, stream.name)):
        for where, line in lines[1:_TITLE_LINES]:
            if _columns(_cells(line, _delimiter(line)), stream.name):
                raise InputError(f"{where} is a header. Remove the lines above it.")
        for where, line in lines:
            model, *ids = (word.strip('"') for word in re.split(r"[\s,]+", line.strip()))
            yield where, model, list(filter(None, ids))
        return
    for where, line in lines[1:]:
        cells = _cells(line, delimiter)
        if places != (0, len(header) - 1) and len(cells) > len(header):
            raise InputError(
                f"{where} has {counted(len(cells), 'field')}, and the header has {len(header)}. "
                "Give each line the header's columns."
            )
        cells += [""] * (len(header) - len(cells))
        model, ids_at = places
        ids = cells[ids_at:] if ids_at == len(header) - 1 else [cells[ids_at]]
        yield where, cells[model], [id_.strip() for cell in ids for id_ in cell.split(",")]


def _delimiter(header: str) -> str:
    return next((each for each in "\t,;" if each in header), " ")


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = " ".join(line.split())
    if '"' in line:
        row = next(csv.reader([line.replace("\r", "")], delimiter=delimiter, skipinitialspace=True))
    else:  # the csv module limits a field's length, and a model may have thousands of ids
        row = line.split(delimiter)
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _columns(header: list[str], name: str) -> tuple[int, int] | None:
    """Where the model and the id are, or None if the line is no header."""
    models = matching(_MODEL, header) or matching(_SPEAKER, header)
    ids = matching(_ID, header) or matching(_BARE_ID, header)
    if len(models) == len(ids) == 1:
        return header.index(models[0]), header.index(ids[0])
    if (models and ids) or matching(re.compile("model_?id"), header):
        raise InputError(
            f"the header of {name} has {listed(header)}. It must have one column of models and "
            "one of ids: call them modelid and segmentid."
        )
    return None
