"""Parquet files, and pandas, polars and Arrow tables, as sheets; and LLRs as such a table."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import pyarrow as pa

from fastpsr.engine.files import File
from fastpsr.errors import InputError, listed
from fastpsr.io.formats.base import Request, Trials, opened
from fastpsr.io.formats.class_columns import table_or_column
from fastpsr.io.formats.records import record_batches
from fastpsr.io.marks import RECORD, from_record
from fastpsr.io.sheets import Batch, Sheet, distinct_names
from fastpsr.support.pipes import PathLike

T = TypeVar("T")
BATCH_ROWS = 1 << 17
_BATCH_CELLS = 1 << 21  # so that a batch of a wide file is no larger
_LENGTH_BYTES = 4  # Parquet puts these before each text that it holds in full
_TEXTS = pa.string(), pa.large_string(), pa.string_view()


def is_parquet(request: Request) -> bool:
    return request.starts_with(b"PAR1")


def open_parquet(request: Request) -> list[Sheet]:
    file = request.file
    with converting(file.name):
        coded = _dictionary_columns(file)
    sheet = FrameSheet(file.name, "Parquet", partial(_parquet_reader, file, list(coded)), coded)
    return [table_or_column(request, sheet)]


def open_frame(frame: Any) -> list[Sheet]:
    with converting("the table"):
        table = pa.table(frame)
    return [FrameSheet("the table", "data frame", partial(table.to_reader, BATCH_ROWS), {})]


class FrameSheet(Sheet):
    """Whatever yields Arrow record batches.

    `reader` opens a RecordBatchReader from their start. `types` has the true type of any column
    that it gives as a dictionary only because that is quicker.
    """

    can_chain = True

    def __init__(
        self, name: str, form: str, reader: Callable[[], Any], types: Mapping[str, pa.DataType]
    ) -> None:
        with converting(name), reader() as batches:
            self._all_names = distinct_names(batches.schema.names)
            is_plain = dict(zip(self._all_names, _are_plain(batches), strict=True))
            self.recorded = from_record((batches.schema.metadata or {}).get(RECORD.encode()), name)
        super().__init__(name, form, [each for each in is_plain if is_plain[each]])
        self.carried = tuple(each for each in is_plain if not is_plain[each])
        self._reader = reader
        self._types = types

    def suits(self, ending: str) -> bool:
        return False  # Parquet is written afresh, whatever the input

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        def numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[Batch]:
            start = 0
            for batch in batches:
                raw = dict(zip(self._all_names, map(_without_views, batch.columns), strict=True))
                locate = partial(self.at_index, start)
                yield Batch(len(batch), partial(self._column, raw), locate, raw.__getitem__)
                start += len(batch)

        with converting(self.name), self._reader() as batches:
            yield from self.executor.stream(work, numbered(batches))

    def _column(self, raw: dict[str, pa.Array], name: str) -> pa.Array:
        return raw[name].cast(self._types[name]) if name in self._types else raw[name]


def _without_views(array: pa.Array) -> pa.Array:
    """Few of Arrow's functions take the string views that polars makes, in categories too."""
    if pa.types.is_dictionary(array.type) and array.type.value_type == pa.string_view():
        return pa.DictionaryArray.from_arrays(array.indices, array.dictionary.cast(pa.string()))
    return array.cast(pa.string()) if array.type == pa.string_view() else array


def _are_plain(batches: pa.RecordBatchReader) -> list[bool]:
    """Which columns hold numbers or text. Bytes may be text, so their first rows are tried."""
    first = cache(lambda: next(batches, None))

    def is_plain(position: int, kind: pa.DataType) -> bool:
        if pa.types.is_dictionary(kind):
            kind = kind.value_type
        if pa.types.is_primitive(kind) or kind in _TEXTS:
            return True
        if pa.types.is_nested(kind) or (batch := first()) is None:
            return False
        try:
            batch.column(position).cast(pa.string())
        except pa.ArrowException:
            return False
        return True

    return [is_plain(*each) for each in enumerate(batches.schema.types)]


@contextmanager
def parquet_file(file: File, **options: Any) -> Iterator[Any]:
    """By the bytes of its name, since Arrow takes a name as text only if it is UTF-8."""
    from pyarrow.parquet import ParquetFile

    with file.open(), pa.OSFile(os.fsencode(file.path)) as stream:
        yield ParquetFile(stream, **options)


def pandas_index(file: File) -> list[object]:
    """The columns of a Parquet file that were a data frame's index."""
    with parquet_file(file) as parquet:
        return list((parquet.schema_arrow.pandas_metadata or {}).get("index_columns", ()))


def _dictionary_columns(file: File) -> dict[str, pa.DataType]:
    """The columns of texts that take so few bytes that the file must hold them as codes."""
    with parquet_file(file) as parquet:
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
    with parquet_file(file, **options) as parquet:
        rows = min(BATCH_ROWS, _BATCH_CELLS // max(parquet.metadata.num_columns, 1) + 1)
        batches = parquet.iter_batches(rows, use_threads=False)
        yield pa.RecordBatchReader.from_batches(parquet.schema_arrow, batches)


@contextmanager
def converting(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise InputError(
            f"cannot read {name}: {error}. It is damaged, or a column holds something other than "
            "numbers and text."
        ) from None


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
