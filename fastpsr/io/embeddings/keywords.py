"""`Scores.from_embeddings`, in the keywords of `load`."""

import os
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from fastpsr.engine.arrays import without_tensors
from fastpsr.engine.fields import to_text
from fastpsr.errors import InputError
from fastpsr.io import arrow
from fastpsr.io.options import ReadOptions

_COLUMNS = "enrol", "test", "label"


def as_options(given: Mapping[str, Any]) -> ReadOptions:
    """A list is one for each system there, so each set of vectors is put in one."""

    def one(name: str) -> list[Any]:
        return [] if given[name] is None else [given[name]]

    return {
        "embeddings": [given["x"]],
        "test_embeddings": one("test"),
        "centre": one("centre"),
        "cohort": one("cohort"),
        "top": given["top"],
        "ids": given["ids"],
        "enrolments": given["enrolments"],
        "key": None if given["trials"] is None else _as_key(given["trials"]),
    }


def _as_key(trials: Any) -> Any:
    """A file or a frame as it is, and rows as a frame."""
    if isinstance(trials, str | os.PathLike) or hasattr(trials, "__arrow_c_stream__"):
        return trials
    trials = without_tensors(trials)
    rows = trials.tolist() if hasattr(trials, "tolist") else trials
    try:
        rows = list(rows)
        widths = {0 if isinstance(row, str | bytes) else len(row) for row in rows}
    except TypeError:
        widths = set()
    if widths not in ({2}, {3}):
        raise InputError(
            "trials must be a file, a data frame, or a row for each trial: (enrolment id, test "
            "id), with or without a label. Of a list for each side, give zip(enrol, test)."
        )
    columns = [arrow.from_texts(map(to_text, column)) for column in zip(*rows, strict=True)]
    return pa.table(columns, names=list(_COLUMNS[: len(columns)]))
