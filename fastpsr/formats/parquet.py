"""Parquet files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa

from fastpsr.engine.files import File
from fastpsr.formats.base import Format, Request
from fastpsr.sheets.frames import BATCH_ROWS, FrameSheet, converting
from fastpsr.sheets.sheet import Sheet, distinct_names

_BATCH_CELLS = 1 << 21  # so that a batch of a wide file takes no more memory
_LENGTH_BYTES = 4  # Parquet puts these before each text that it holds in full


def _open(request: Request) -> Sheet:
    file = request.file
    with converting(file.name):
        coded = _dictionary_columns(file)
    return FrameSheet(file.name, "Parquet", partial(_parquet_reader, file, list(coded)), coded)


@contextmanager
def _parquet_file(file: File, **options: Any) -> Iterator[Any]:
    """Open it by its path as bytes, since Arrow takes a path as text only if it is UTF-8."""
    from pyarrow.parquet import ParquetFile

    with file.open(), pa.OSFile(os.fsencode(file.path)) as stream:
        yield ParquetFile(stream, **options)


def _dictionary_columns(file: File) -> dict[str, pa.DataType]:
    """The text columns that take so few bytes that they must be dictionary-encoded throughout."""
    with _parquet_file(file) as parquet:
        schema, metadata = parquet.schema_arrow, parquet.metadata
    if not metadata.num_row_groups or distinct_names(schema.names) != schema.names:
        return {}
    group = metadata.row_group(0)
    compact = {
        chunk.path_in_schema
        for chunk in map(group.column, range(group.num_columns))
        if chunk.has_dictionary_page
        and chunk.total_uncompressed_size < _LENGTH_BYTES * chunk.num_values
    }
    texts = pa.string(), pa.large_string()
    return {each.name: each.type for each in schema if each.name in compact and each.type in texts}


@contextmanager
def _parquet_reader(file: File, coded: list[str]) -> Iterator[pa.RecordBatchReader]:
    options = {"buffer_size": 1 << 16, "pre_buffer": False, "read_dictionary": coded}
    with _parquet_file(file, **options) as parquet:
        rows = min(BATCH_ROWS, _BATCH_CELLS // _values_in_a_row(parquet.metadata) + 1)
        batches = parquet.iter_batches(rows, use_threads=False)
        yield pa.RecordBatchReader.from_batches(parquet.schema_arrow, batches)


def _values_in_a_row(metadata: Any) -> int:
    """The mean number of values in a row, where each element of a list counts as one."""
    if not (metadata.num_row_groups and (group := metadata.row_group(0)).num_rows):
        return 1
    values = sum(group.column(at).num_values for at in range(group.num_columns))
    return max(int(values // group.num_rows), 1)


FORMAT = Format(lambda request: request.start.startswith(b"PAR1"), _open)
