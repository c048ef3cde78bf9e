"""The table of formats. A file is recognised by its content, and never by its name."""

import os
import re
from pathlib import Path
from typing import Any

from fastpsr.engine.files import File
from fastpsr.errors import InputError
from fastpsr.io.formats import foreign, hdf5, json_lines, key_order
from fastpsr.io.formats.arrays import ArraySheet, is_hdf5, open_hdf5, rewrite_hdf5
from fastpsr.io.formats.bare_matrices import is_bare_matrix, open_bare_matrix, rewrite_bare_matrix
from fastpsr.io.formats.base import Format, Request, Trials
from fastpsr.io.formats.bosaris import is_matrix, open_matrix, write_matrix
from fastpsr.io.formats.frames import is_parquet, open_frame, open_parquet, write_parquet
from fastpsr.io.formats.json_lines import JsonSheet, is_json, open_json, rewrite_json
from fastpsr.io.formats.matlab import is_matlab, open_matlab
from fastpsr.io.formats.numpy_files import (
    is_npy,
    is_npz,
    open_npy,
    open_npz,
    rewrite_npy,
    rewrite_npz,
)
from fastpsr.io.formats.store import is_store, open_store, rewrite_store, write_store
from fastpsr.io.formats.text.sheet import is_text, open_stream, open_text
from fastpsr.io.formats.text.streams import TextStream
from fastpsr.io.formats.text.writers import rewrite_text, write_text
from fastpsr.io.formats.workbooks import is_workbook, open_workbook, worksheet_text
from fastpsr.io.options import ReadOptions, wants_matrices
from fastpsr.io.sheets import Sheet
from fastpsr.support.atomic import DRAFT
from fastpsr.support.pipes import PathLike

_TEXT = ".csv", ".tsv", ".txt", ".gz"
_CHOOSE = "End the output's name in .csv, .tsv, .parquet or .h5"

# A file is read as the first that recognises it. One with a `write` is a choice of --format, and
# an output's name asks for the first of those that has its ending.
FORMATS = {
    "matlab": Format(is_matlab, open_matlab, None, (".mat",)),
    "workbook": Format(is_workbook, open_workbook, None, (".xlsx", ".xlsm")),
    "foreign": Format(foreign.is_foreign, foreign.refuse, None, foreign.ENDINGS),
    "json": Format(is_json, open_json, rewrite_json, json_lines.ENDINGS),
    "store": Format(is_store, open_store, rewrite_store, hdf5.ENDINGS, write_store),
    "bosaris": Format(is_matrix, open_matrix, write_matrix, hdf5.ENDINGS, write_matrix),
    "matrix": Format(is_bare_matrix, open_bare_matrix, rewrite_bare_matrix, (*_TEXT, ".npy")),
    "hdf5": Format(is_hdf5, open_hdf5, rewrite_hdf5, hdf5.ENDINGS),
    "npy": Format(is_npy, open_npy, rewrite_npy, (".npy",)),
    "npz": Format(is_npz, open_npz, rewrite_npz, (".npz",)),
    "parquet": Format(is_parquet, open_parquet, write_parquet, (".parquet", ".pq"), write_parquet),
    "text": Format(is_text, open_text, rewrite_text, _TEXT, write_text),
}
WRITERS = {name: format.write for name, format in FORMATS.items() if format.write}


def split_path(source: Any) -> tuple[str, str]:
    """A path, and the array that `FILE:NAME` names in it."""
    path = os.fspath(source)
    if not os.path.lexists(path):
        for colon in reversed([match.start() for match in re.finditer(":", path)]):
            if os.path.isfile(path[:colon]):  # noqa: PTH113
                return path[:colon], path[colon + 1 :]
    return path, ""


def open_sheets(
    source: Any, options: ReadOptions, *, alone: bool, is_key: bool = False
) -> list[Sheet]:
    """One sheet, or one for each class. `alone` says that a row may hold only a score."""
    if hasattr(source, "__arrow_c_stream__"):
        if wants_matrices(options):
            raise InputError(
                "load reads a data frame as a list. Give matrices to Scores.from_matrix."
            )
        return _marked("parquet", open_frame(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"load takes paths or data frames, not a {type(source).__name__}. "
            "Give arrays to Scores."
        )
    path, array = split_path(source)
    if re.fullmatch(DRAFT, Path(path).name):
        raise InputError(
            f"{path} is what an interrupted command left. Delete it, and run that again."
        )
    file = None if path == "-" else File.at(path)
    if not file or not Path(path).is_file():
        if wants_matrices(options):
            raise InputError(f"a matrix cannot be read from a pipe ({path}). Give the file itself.")
        stream = TextStream.capture(path, options.get("encoding"))
        if json_lines.starts_as_json(stream.start):
            return _marked("json", [JsonSheet(stream)])
        return _marked("text", open_stream(stream, options, alone, is_key))
    request = Request(hdf5.flushed(file), array, options, alone, is_key)
    name = _recognise(request)
    return _marked(name, FORMATS[name].open(request))


def open_table(source: PathLike, encoding: str | None) -> Sheet | TextStream:
    """A file whose rows are not trials. If it is text, or read as text, the caller lays it out."""
    path, array = split_path(source)
    if path == "-" or Path(path).is_fifo():
        stream = TextStream.capture(path, encoding)
        return JsonSheet(stream) if json_lines.starts_as_json(stream.start) else stream
    request = Request(hdf5.flushed(File.at(path)), array, {"encoding": encoding}, alone=False)
    name = _recognise(request)
    if name == "workbook":
        return worksheet_text(request)
    if name == "text":
        request.refuse_array()
        return TextStream(path, request.file, encoding)
    sheet = FORMATS[name].open(request)[0]
    if isinstance(sheet, ArraySheet):
        sheet.narrow_to_table()
    return sheet


def _recognise(request: Request) -> str:
    return next(name for name, format in FORMATS.items() if format.recognises(request))


def write(trials: Trials, path: PathLike, choice: str | None) -> str:
    """Write tables of LLRs, and return the format that was chosen."""
    sheet = trials.bases[0].sheet
    check_ending(path, writes_json=sheet.format == "json" and choice in (None, "same"))
    choice = choice or _by_name(sheet, path)
    if choice == "same" and trials.sharded and sheet.format != "json":
        choice = "store" if sheet.has_arrays else "text"  # many files have no one layout
    writer = FORMATS[sheet.format].rewrite if choice == "same" else WRITERS[choice]
    if not writer:
        raise InputError(f"the layout of {sheet.name} is read but not written. Leave out --format.")
    writer(trials, path)
    return choice


def write_in_key_order(trials: Trials, path: PathLike, choice: str | None) -> str:
    """The same for tables that follow the rows of a key."""
    assert trials.scored
    check_ending(path)
    if not choice:
        choice = _by_name(trials.scored.sheet, path)
        if choice == "same" and not key_order.can_keep_layout(trials):
            choice = format_named(path) or "text"
    if choice == "nist":
        key_order.write_nist(trials, path)
    elif choice == "same":
        key_order.write_in_layout(trials, path)
    elif choice in ("bosaris", "matrix") and not trials.scored.sheet.has_layout:
        (write_matrix if choice == "bosaris" else write_all_pairs)(trials, path)
    elif choice in ("text", "parquet", "store"):
        WRITERS[choice](key_order.as_table(trials), path)
    else:
        raise InputError(f"--order key is not for the {choice} format. {_CHOOSE}.")
    return choice


def write_all_pairs(trials: Trials, path: PathLike) -> None:
    """The scores of embeddings as an .npy matrix, whose rows and columns are in their order."""
    if not trials.bases or trials.bases[0].sheet.has_layout:
        raise InputError(
            "an .npy matrix has no ids, so `import` and `apply` write one only for all the pairs "
            f"of --embeddings. {_CHOOSE}, or use --format bosaris."
        )
    rewrite_bare_matrix(trials, path)


def format_named(path: PathLike) -> str | None:
    """The format that the end of an output's name promises, if any."""
    ending = _ending(path)
    return next((name for name in (*WRITERS, *FORMATS) if ending in FORMATS[name].endings), None)


def _by_name(sheet: Sheet, path: PathLike) -> str:
    """The input's own layout, unless the output's name promises another."""
    ending = _ending(path)
    promised = format_named(path)
    if not promised and not (sheet.has_layout and FORMATS[sheet.format].rewrite):
        return "text"
    if promised == sheet.format == "json":
        return "same"
    if not promised or (ending in FORMATS[sheet.format].endings and sheet.suits(ending)):
        return "same"
    if promised not in WRITERS:
        raise InputError(f"only an {ending} input is written as {ending}. Choose another name.")
    return promised


def _ending(path: PathLike) -> str:
    """Its last suffix, or its last two where a format has those."""
    both = "".join(Path(path).suffixes[-2:]).lower()
    is_known = any(both in format.endings for format in FORMATS.values())
    return both if is_known else Path(path).suffix.lower()


def check_ending(path: PathLike, *, writes_json: bool = False) -> None:
    """Refuse a name that promises a format which will not be written, whatever --format says."""
    promised = format_named(path)
    if promised and not FORMATS[promised].rewrite:
        raise InputError(f"{_ending(path)} files are not written. {_CHOOSE}.")
    if promised == "json" and not writes_json:
        raise InputError(f"{_ending(path)} is written only as LLRs of JSON Lines. {_CHOOSE}.")


def _marked(format: str, sheets: list[Sheet]) -> list[Sheet]:
    for sheet in sheets:
        sheet.format = format
    return sheets
