"""Parquet files, and pandas, polars and Arrow tables, as sheets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa

from fastpsr.engine.files import File
from fastpsr.errors import InputError
from fastpsr.io.sheets import Batch, Sheet, distinct_names

T = TypeVar("T")
BATCH_ROWS = 1 << 17


class FrameSheet(Sheet):
    """Whatever yields Arrow record batches."""

    def __init__(self, source: File | Any) -> None:
        self.file = source if isinstance(source, File) else None
        self.name = self.file.name if self.file else "the table"
        with self._converting():
            self._table = None if self.file else pa.table(source)
            with self._batches() as (schema, _):
                names = distinct_names(schema.names)
        super().__init__(self.name, "Parquet" if self.file else "data frame", names)

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        def numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[Batch]:
            start = 0
            for batch in batches:
                # Few of Arrow's functions take the string views that polars makes.
                plain = [
                    a.cast(pa.string()) if a.type == pa.string_view() else a for a in batch.columns
                ]
                column = dict(zip(self.names, plain, strict=True)).__getitem__
                yield Batch(len(batch), column, partial(self._where, start))
                start += len(batch)

        with self._converting(), self._batches() as (_, batches):
            yield from self.executor.stream(work, numbered(batches))

    def _where(self, start: int, row: int) -> str:
        return self.locate(start + row)

    @contextmanager
    def _batches(self) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
        if self._table is not None:
            yield self._table.schema, iter(self._table.to_batches(BATCH_ROWS))
        elif self.file:
            from pyarrow.parquet import ParquetFile

            with (
                self.file.open(),
                ParquetFile(self.file.path, buffer_size=1 << 20, pre_buffer=False) as parquet,
            ):
                yield parquet.schema_arrow, parquet.iter_batches(BATCH_ROWS, use_threads=False)

    @contextmanager
    def _converting(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowException as error:
            raise InputError(
                f"cannot read {self.name}: {error}. It is damaged, or a column holds something "
                "other than numbers and text."
            ) from None
