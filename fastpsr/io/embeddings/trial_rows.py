"""A list of trials in memory, as a key."""

import os
from typing import Any

import pyarrow as pa

from fastpsr.engine.arrays import without_tensors
from fastpsr.engine.fields import to_text
from fastpsr.errors import InputError
from fastpsr.io import arrow

_COLUMNS = "enrol", "test", "label"


def as_key(trials: Any) -> Any:
    """A file or a frame as it is, and rows as a frame."""
    if isinstance(trials, str | os.PathLike | None) or hasattr(trials, "__arrow_c_stream__"):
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
