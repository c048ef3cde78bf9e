"""Any trials as a table: delimited text, Parquet or JSON Lines."""

import json
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array
from fastpsr.engine import arrow
from fastpsr.engine.executor import Executor
from fastpsr.engine.files import write_behind
from fastpsr.engine.spool import piece_starts
from fastpsr.errors import InputError, listed
from fastpsr.formats.json_lines import JsonSheet
from fastpsr.kernels.text import place_cells
from fastpsr.loading.gather import Trials
from fastpsr.sheets import numerals
from fastpsr.sheets.text import formulas
from fastpsr.sheets.text.dialects import delimiter_named
from fastpsr.support.pipes import PathLike
from fastpsr.writing.base import opened
from fastpsr.writing.records import carried, record_batches

_AT_ONCE = 4  # batches in memory, however many threads there are


def write_text(trials: Trials, path: PathLike) -> None:
    """A table with a header: comma-separated if the name ends in .csv, else tab-separated."""
    gap = delimiter_named(path) or "\t"
    write_records(trials, path, map(_for_spreadsheets, record_batches(trials)), gap)


def _for_spreadsheets(record: pa.RecordBatch) -> pa.RecordBatch:
    """The batch with any text escaped that a spreadsheet would run as a formula."""
    columns = [
        each if pa.types.is_primitive(each.type) else formulas.guarded(arrow.as_text(each))
        for each in record.columns
    ]
    names = formulas.guarded(arrow.from_texts(record.schema.names))
    return pa.RecordBatch.from_arrays(columns, names.to_pylist())


def write_records(
    trials: Trials,
    path: PathLike,
    records: Iterable[pa.RecordBatch],
    gap: str,
    *,
    header: bool = True,
) -> None:
    """A line for each row, with `gap` between its cells."""

    def lines(item: tuple[int, pa.RecordBatch]) -> list[Array]:
        number, record = item
        titles = [arrow.from_texts([name]) for name in record.schema.names]
        parts = [titles, record.columns] if header and not number else [record.columns]
        return [_joined([_cells(column, gap) for column in part], gap) for part in parts]

    with opened(trials, path) as stream:
        for parts in Executor().stream(lines, enumerate(records), at_once=_AT_ONCE):
            stream.writelines(parts)
            write_behind(stream.fileno(), 0, 0)  # all of it


def _joined(columns: list[pa.Array], gap: str) -> Array:
    """The bytes of some rows' lines."""
    cells = list(map(arrow.to_bytes, columns))
    sizes = np.array([np.diff(edges) + 1 for _, edges in cells]).sum(axis=0, dtype=np.int64)
    places, out = piece_starts(sizes), np.empty(sizes.sum(), np.uint8)
    for (data, edges), after in zip(cells, gap * (len(cells) - 1) + "\n", strict=True):
        place_cells(data, edges, ord(after), places, out)
    return out


def _cells(column: pa.Array, gap: str) -> pa.Array:
    """The column as texts, in quotes where they need them."""
    if column.type == pa.float64() and not column.null_count:
        return numerals.write_many(arrow.to_numpy(column), comma=False)
    texts = arrow.as_text(column)
    data, edges = arrow.to_bytes(texts)
    data = data[edges[0] : edges[-1]]
    if data.min(initial=255) > ord("#") and not (data == ord(gap)).any():  # as is usual
        return texts
    odd = pc.match_substring_regex(texts, f'^#|["{gap}\r\n]|^ | $')
    if not pc.any(odd).as_py():
        return texts
    quote, nothing = arrow.from_texts(['"', ""])
    inner = pc.replace_substring(texts, '"', '""')
    return pc.if_else(odd, pc.binary_join_element_wise(quote, inner, quote, nothing), texts)


def write_parquet(trials: Trials, path: PathLike) -> None:
    from pyarrow.parquet import ParquetWriter

    records = record_batches(trials, carry=True)
    first = next(records)
    with opened(trials, path) as stream, ParquetWriter(stream, first.schema) as writer:
        writer.write(first)
        for record in records:
            writer.write(_in_types_of(first.schema, record))


def _in_types_of(schema: pa.Schema, record: pa.RecordBatch) -> pa.RecordBatch:
    """A Parquet file has one type for each column, which its first rows have fixed."""
    columns = []
    for field in schema:
        column = record.column(field.name)
        if (converted := _without_loss(column, field.type)) is None:
            raise InputError(
                f"the column {listed([field.name])} holds {field.type} in one input and "
                f"{column.type} in another, and Parquet has one type for each column. Give inputs "
                "that were written alike, or use --format text."
            )
        columns.append(converted)
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _without_loss(column: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """The column in another type, if no value changes. Arrow alone would take -1 for true."""
    if column.type == kind:
        return column
    try:
        converted = column.cast(kind)
        is_widened = pa.types.is_floating(column.type) and kind == pa.float64()  # NaN and all
        if is_widened or column.null_count == len(column):
            return converted
        return converted if converted.cast(column.type).equals(column) else None
    except pa.ArrowException:
        return None


def write_json(trials: Trials, path: PathLike) -> None:
    """JSON has no NaN, so that is null. Infinity is written as Python writes it."""
    lists, sheet = carried(trials), trials.bases[0].sheet
    sheet = sheet and sheet.first_shard
    wrapped = sheet.wrapped if isinstance(sheet, JsonSheet) else set()

    def line(row: dict[str, Any]) -> str:
        row |= {key: json.loads(row[key]) for key in lists if isinstance(row[key], str)}
        known = {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in row.items()}
        known |= {key: [known[key]] for key in wrapped if type(known.get(key)) in (int, float)}
        return json.dumps(known, ensure_ascii=False) + "\n"

    with opened(trials, path) as stream:
        for record in record_batches(trials, carry=True):
            stream.write("".join(map(line, record.to_pylist())).encode("utf-8", "replace"))
