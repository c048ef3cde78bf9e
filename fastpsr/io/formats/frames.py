"""Parquet files, and pandas, polars and Arrow tables, as sheets; and LLRs as such a table."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa

from fastpsr.engine.files import File
from fastpsr.errors import InputError
from fastpsr.io import arrow
from fastpsr.io.formats.base import Request, Trials, llr_name, opened
from fastpsr.io.names import LOG10, WEIGHTS
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import Batch, Sheet, distinct_names
from fastpsr.support.atomic import PathLike

T = TypeVar("T")
BATCH_ROWS = 1 << 17


def is_parquet(request: Request) -> bool:
    return request.starts_with(b"PAR1")


def open_parquet(request: Request) -> list[Sheet]:
    request.refuse_array()
    file = request.file
    with _converting(file.name):
        coded = _dictionary_columns(file)
    return [FrameSheet(file.name, "Parquet", partial(_parquet_reader, file, list(coded)), coded)]


def open_frame(frame: Any) -> list[Sheet]:
    with _converting("the table"):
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
        with _converting(name), reader() as batches:
            super().__init__(name, form, distinct_names(batches.schema.names))
        self._reader = reader
        self._types = types

    def suits(self, ending: str) -> bool:
        return False  # Parquet is written afresh, whatever the input

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        def numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[Batch]:
            start = 0
            for batch in batches:
                # Few of Arrow's functions take the string views that polars makes.
                plain = [
                    a.cast(pa.string()) if a.type == pa.string_view() else a for a in batch.columns
                ]
                raw = dict(zip(self.names, plain, strict=True))
                locate = partial(self.at_index, start)
                yield Batch(len(batch), partial(self._column, raw), locate, raw.__getitem__)
                start += len(batch)

        with _converting(self.name), self._reader() as batches:
            yield from self.executor.stream(work, numbered(batches))

    def _column(self, raw: dict[str, pa.Array], name: str) -> pa.Array:
        return raw[name].cast(self._types[name]) if name in self._types else raw[name]


def _dictionary_columns(file: File) -> dict[str, pa.DataType]:
    """The columns of texts that take so few bytes that the file must hold them as codes."""
    from pyarrow.parquet import ParquetFile

    with file.open(), ParquetFile(file.path) as parquet:
        schema, metadata = parquet.schema_arrow, parquet.metadata
    if not metadata.num_row_groups or distinct_names(schema.names) != schema.names:
        return {}
    group = metadata.row_group(0)
    compact = {
        chunk.path_in_schema
        for chunk in map(group.column, range(group.num_columns))
        if chunk.has_dictionary_page and chunk.total_uncompressed_size < 4 * chunk.num_values
    }
    texts = pa.string(), pa.large_string()
    return {each.name: each.type for each in schema if each.name in compact and each.type in texts}


@contextmanager
def _parquet_reader(file: File, coded: list[str]) -> Iterator[pa.RecordBatchReader]:
    from pyarrow.parquet import ParquetFile

    options = {"buffer_size": 1 << 20, "pre_buffer": False, "read_dictionary": coded}
    with file.open(), ParquetFile(file.path, **options) as parquet:
        batches = parquet.iter_batches(BATCH_ROWS, use_threads=False)
        yield pa.RecordBatchReader.from_batches(parquet.schema_arrow, batches)


@contextmanager
def _converting(name: str) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise InputError(
            f"cannot read {name}: {error}. It is damaged, or a column holds something other than "
            "numbers and text."
        ) from None


def write_parquet(trials: Trials, path: PathLike) -> None:
    from pyarrow.parquet import ParquetWriter

    records = record_batches(trials)
    first = next(records)
    with opened(trials, path) as stream, ParquetWriter(stream, first.schema) as writer:
        writer.write(first)
        for record in records:
            writer.write(record.cast(first.schema))


def record_batches(trials: Trials) -> Iterator[pa.RecordBatch]:
    """The first input's columns, with the LLR for its score, or after its several scores."""
    for base, table in zip(trials.bases, trials.tables, strict=True):
        llr_title, names = _titles(trials, base)
        start = 0
        for rows, columns in base.sheet.scan(partial(_columns, names)):
            if not rows:
                continue
            stop = start + rows
            columns[llr_title] = arrow.from_numpy(table.scores.read(start, stop))
            if base.sheet.is_target is not None:
                label = arrow.from_texts(["target" if base.sheet.is_target else "nontarget"])
                columns["label"] = pa.repeat(label[0], rows)
            if len(base.roles.label) > 1 and trials.labelled:
                columns["label"] = arrow.from_numpy(table.targets(start, stop))
            if table.weights:
                columns[WEIGHTS] = arrow.from_numpy(table.weights.read(start, stop))
            record = pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
            keep = table.kept(start, stop)
            yield record if keep is None else record.filter(arrow.from_numpy(keep))
            start = stop


def _titles(trials: Trials, base: Assignment) -> tuple[str, dict[str, str]]:
    """The title of the LLRs, and each title to write with the sheet's own name for it."""
    scores, label, _ = base.roles
    shared = set.intersection(*(set(each.titles.values()) for each in trials.bases))
    names = {title: name for name, title in base.titles.items() if title in shared}
    if base.sheet.has_arrays:  # whose scores may be a matrix
        names = {title: name for title, name in names.items() if name not in scores}
    if "label" in names and len(label) == 1 and names["label"] not in label:  # a store has both
        names = {title: name for title, name in names.items() if name not in label}
    llr_title = base.titles[scores[0]]
    if trials.provenance.meaning.score_type == "log10":
        llr_title = LOG10
    elif len(scores) > 1 or llr_title not in names or llr_title.isdecimal():
        llr_title = llr_name(names)
    if len(scores) == 1:
        names = {llr_title if name in scores else title: name for title, name in names.items()}
    return llr_title, names


def _columns(names: dict[str, str], batch: Batch) -> tuple[int, dict[str, pa.Array]]:
    columns = {title: batch.column(name) for title, name in names.items()}
    for title, column in columns.items():
        if pa.types.is_dictionary(column.type):  # each batch may have a dictionary of its own
            columns[title] = column.dictionary_decode()
    return batch.rows, columns
