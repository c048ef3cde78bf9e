"""Embeddings in Parquet files and data frames: a column of lists, or numbered columns."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine.fields import to_text
from fastpsr.errors import InputError, listed
from fastpsr.io import arrow
from fastpsr.io.embeddings.readers.columns import ID, ids_and_columns
from fastpsr.io.embeddings.vectors import POOL_THEM, Vectors, called, stacked
from fastpsr.io.formats.base import Request
from fastpsr.io.formats.frames import converting, parquet_file
from fastpsr.io.names import LIKE_SCORE, matching

_BATCH_ROWS = 1 << 10  # Arrow needs several times a batch's size to decode it

Scan = Callable[[list[str]], Iterable[pa.RecordBatch]]  # batches of the named columns


def read_parquet(request: Request, name: str) -> Vectors:
    file = request.file
    with converting(name), parquet_file(file, buffer_size=1 << 20, pre_buffer=False) as parquet:

        def scan(titles: list[str]) -> Any:
            return parquet.iter_batches(_BATCH_ROWS, columns=titles, use_threads=False)

        rows = parquet.metadata.num_rows
        vectors = _of_table(name, parquet.schema_arrow, rows, scan, request.array)
    return replace(vectors, form="Parquet", paths=(file.name,))


def read_frame(frame: Any, name: str) -> Vectors:
    if hasattr(frame, "iloc"):  # Arrow warns of pandas' columns 0, 1, 2 beside an 'id'
        frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
    try:
        table = pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"cannot read {name} as a table ({error}). Each column must have its own name, and "
            "hold numbers, text or flat arrays of numbers."
        ) from None

    def scan(titles: list[str]) -> Any:
        return table.select(titles).to_batches(_BATCH_ROWS)

    with converting(name):
        return _of_table(name, table.schema, len(table), scan, "")


def _of_table(name: str, schema: pa.Schema, rows: int, scan: Scan, wanted: str) -> Vectors:
    if not rows:
        return Vectors(name, "data frame", np.empty((0, 0), np.float32))
    if len(set(schema.names)) < len(schema):
        raise InputError(f"two columns of {name} have the same name. Rename one.")
    types = {each.name: getattr(each.type, "storage_type", each.type) for each in schema}
    of_lists = _column_of_lists(name, types, wanted)
    titles = _numbered_columns(name, types) if of_lists is None else [of_lists]
    beside = {title: kind for title, kind in types.items() if title not in titles}
    ids, columns = _ids_and_columns(name, beside, scan, schema.pandas_metadata or {})
    named = partial(called, name, ids)

    def parts() -> Iterator[tuple[int, Array]]:
        start = 0
        for batch in filter(len, scan(titles)):
            if of_lists is not None:
                yield from _of_lists(batch.column(0), start, named)
            else:
                yield start, np.column_stack([_numbers(batch.column(title)) for title in titles])
            start += len(batch)

    return Vectors(name, "data frame", stacked(parts(), named, rows), ids, columns)


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _has_vectors(kind: pa.DataType) -> bool:
    return _is_list(kind) and (_is_number(kind.value_type) or _has_vectors(kind.value_type))


def _column_of_lists(name: str, types: dict[str, pa.DataType], wanted: str) -> str | None:
    titles = [title for title, kind in types.items() if _has_vectors(kind)]
    if wanted and wanted not in titles:
        others = f"Choose among {listed(titles)}" if titles else "Give just the file"
        raise InputError(f"{name} is no column of lists of numbers. {others}.")
    if not wanted and len(titles) > 1:
        raise InputError(
            f"in {name}, each of {listed(titles)} could be the vectors. Keep one or, in a file, "
            f"choose one as in FILE:{titles[0]}."
        )
    return wanted or next(iter(titles), None)


def _numbered_columns(name: str, types: dict[str, pa.DataType]) -> list[str]:
    """Such as e0, e1, e2. Only their names tell them from a duration or a numeric id."""
    runs: dict[str, list[tuple[int, str]]] = {}
    for title in types:
        if match := re.fullmatch(r"(.*?)([0-9]+)", title):
            runs.setdefault(match[1], []).append((int(match[2]), title))
    found = [
        sorted(run)
        for run in runs.values()
        if len(run) > 1
        and any(_is_number(types[title]) for _, title in run)
        and not matching(LIKE_SCORE, [run[0][1]])
    ]
    if not found:
        raise InputError(
            f"{name} has no vectors among its columns {listed(types)}. Give them as one column "
            "of lists, or as numbered columns such as e0, e1, e2."
        )
    if len(found) > 1:
        raise InputError(
            f"in {name}, the columns from each of {listed(run[0][1] for run in found)} on could "
            "be the vectors. Keep one run of numbered columns."
        )
    for expected, (number, title) in enumerate(found[0], min(found[0][0][0], 1)):
        if number != expected:
            raise InputError(
                f"the numbered columns of {name} have {title!r} where number {expected} should "
                "be. Give one column for each of a vector's values."
            )
        if not _is_number(types[title]):
            raise InputError(f"column {title!r} of {name} is not numbers. Convert it to floats.")
    titles = [title for _, title in found[0]]
    whole = [title for title in titles if pa.types.is_integer(types[title])]
    if 0 < len(whole) < len(titles):
        raise InputError(
            f"among the numbered columns of {name}, only {listed(whole, 3)} holds integers, so it "
            "may be an id or a label. If so, give it a name. If not, convert it to floats."
        )
    return titles


def _ids_and_columns(
    name: str, types: dict[str, pa.DataType], scan: Scan, pandas: dict[str, Any]
) -> tuple[list[str] | None, dict[str, list[str]]]:
    binary = pa.binary(), pa.large_binary()  # which may be whole recordings, unless they are ids
    columns: dict[str, list[str]] = {
        title: []
        for title, kind in types.items()
        if not pa.types.is_nested(kind) and (kind not in binary or matching(ID, [title]))
    }
    for batch in scan(list(columns)) if columns else ():
        for title, values in columns.items():
            values += _texts(batch.column(title))
    texts = [title for title in columns if _is_text(types[title])]
    index = []
    for level in pandas.get("index_columns", ()):
        if isinstance(level, str):
            index.append(level)
        elif level["name"] and level["name"] not in columns:  # a range is kept as its ends
            index.append(str(level["name"]))
            columns[index[-1]] = list(map(str, range(level["start"], level["stop"], level["step"])))
    return ids_and_columns(name, columns, texts, index)


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _texts(column: pa.Array) -> list[str]:
    short = np.float32 if column.type == pa.float32() else lambda value: value  # 0.1 stays "0.1"
    return ["" if value is None else to_text(short(value)) for value in column.to_pylist()]


def _numbers(column: pa.Array) -> Array:
    """With NaN for each null."""
    if column.type != pa.float64():
        column = column.cast(pa.float32(), safe=False)
    return arrow.to_numpy(column.fill_null(np.nan) if column.null_count else column)


def _of_lists(
    column: pa.Array, start: int, named: Callable[[int], str]
) -> Iterator[tuple[int, Array]]:
    """A batch's vectors: all at once, or one by one if their lengths differ."""
    column = getattr(column, "storage", column)
    while True:
        if column.null_count:
            row = start + column.is_null().to_pylist().index(True)
            raise InputError(f"{named(row)} is missing. Extract it again, or leave out its row.")
        lengths = arrow.to_numpy(column.value_lengths())
        column = column.flatten()
        if not _is_list(column.type):
            break
        if (lengths != 1).any():
            row = int(np.argmax(lengths != 1))
            raise InputError(
                f"{named(start + row)} has {lengths[row]} rows, and must be one vector. "
                f"{POOL_THEM}."
            )
    values = _numbers(column)
    if (lengths == lengths[0]).all():
        yield start, values.reshape(len(lengths), lengths[0])
    else:
        yield from enumerate(np.split(values, np.cumsum(lengths)[:-1]), start)
