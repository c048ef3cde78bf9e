"""What Python callers hold in memory, as sheets: data frames, arrays, mappings and lists."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.arrays import as_array, without_tensors
from fastpsr.engine.fields import to_text
from fastpsr.errors import InputError
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.frames import FrameSheet, sheet_of_frame, sheet_of_texts, table_of_texts
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.sheet import Sheet
from fastpsr.sheets.stacking import as_matrix, as_vector, called, stacked

_TRIAL = "enrol", "test", "label"


def open_memory(source: Any, hints: Hints, name: str) -> Sheet:
    sheet = _open(source, hints, name)
    sheet.format = "parquet" if isinstance(sheet, FrameSheet) else ""  # how a frame is written out
    return sheet


def _open(source: Any, hints: Hints, name: str) -> Sheet:
    if hasattr(source, "to_frame"):  # a series: a column, or else a single vector
        if hints.holds != "vectors" or np.asarray(source).dtype.kind == "O":
            return sheet_of_frame(source.to_frame(), name, "series")
    elif hasattr(source, "__arrow_c_stream__"):
        return sheet_of_frame(source, name)
    if hints.holds == "vectors":
        return _vectors(source, name)
    if hints.holds == "table":
        return _values(source, name)
    raise InputError(
        f"load takes paths or data frames, not a {type(source).__name__}. Give arrays to Scores."
    )


def trials_as_frame(trials: Any) -> Any:
    """Rows of (enrolment id, test id), with or without a label. Labels alone may be a vector.

    A file or a frame is left as it is.
    """
    is_frame = hasattr(trials, "__arrow_c_stream__") and getattr(trials, "ndim", 2) == 2
    if isinstance(trials, str | os.PathLike | None) or is_frame:
        return trials
    trials = without_tensors(trials)
    try:
        rows = list(trials.tolist() if hasattr(trials, "tolist") else trials)
    except TypeError:
        rows = []
    widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    if widths not in ({0}, {2}, {3}):
        raise InputError(
            "trials must be a file, a data frame, or a row for each trial: (enrolment id, test "
            "id), with or without a label. For two lists of ids, give zip(enrol, test)."
        )
    columns = {"label": rows} if 0 in widths else dict(zip(_TRIAL, zip(*rows), strict=False))  # noqa: B905
    return table_of_texts({title: map(to_text, column) for title, column in columns.items()})


def _values(source: Any, name: str) -> Sheet:
    """A value for each id, or for each row."""
    if isinstance(source, Mapping):
        columns = {"id": _texts(source), "value": _texts(source.values())}
        return sheet_of_texts(name, "mapping", columns)
    values = as_array(source, name, numeric=False)
    if values.ndim != 1:
        raise InputError(
            f"{name} must be a path, a data frame, a mapping from ids or one value for each row, "
            f"not of shape {values.shape}."
        )
    return sheet_of_texts(name, "array", {"value": _texts(values.tolist())})


def _texts(values: Iterable[Any]) -> list[str]:
    return [to_text(without_tensors(value)) for value in values]


def _vectors(source: Any, name: str) -> Sheet:
    """A sheet with a copy of the vectors, since a back end may change them in place."""
    if isinstance(source, Mapping):
        ids = _texts(source)
        arrays = {"ids": np.array(ids, object), "vectors": _one_by_one(source.values(), name, ids)}
        return ArraySheet.in_memory(name, "mapping", arrays)
    if isinstance(source, np.ndarray) and source.dtype.kind == "O":
        source = source.tolist()
    if not (isinstance(source, list | tuple) or hasattr(source, "shape")):
        raise InputError(
            f"{name} must be a path, an array, a tensor, a data frame or a mapping from ids to "
            f"vectors, not a {type(source).__name__}."
        )
    if isinstance(source, list | tuple) and source and _array(source[0], f"row 0 of {name}").ndim:
        values = _one_by_one(source, name, None)
    else:
        values = as_matrix(_array(source, name), name, copy=True)
    return ArraySheet.in_memory(name, "array", {"array": values})


def _one_by_one(vectors: Iterable[Any], name: str, ids: list[str] | None) -> Array:
    named = partial(called, name, ids)

    def vector(row: int, values: Any) -> tuple[int, Array]:
        title = named(row)
        return row, as_vector(_array(values, title), title)

    return stacked((vector(*each) for each in enumerate(vectors)), named)


def _array(values: Any, name: str) -> Array:
    """The values as a plain array, with NaN for any that are masked."""
    array = as_array(values, name)
    if np.ma.is_masked(array):
        return np.ma.filled(array.astype(np.float64), np.nan)
    return np.asarray(array)
