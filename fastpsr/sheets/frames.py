"""Data frames, and whatever else yields Arrow record batches, as sheets."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from fastpsr.engine import arrow
from fastpsr.errors import InputError
from fastpsr.sheets.records import RECORD, from_record
from fastpsr.sheets.sheet import Batch, Sheet, distinct_names

T = TypeVar("T")
BATCH_ROWS = 1 << 17
_TEXTS = pa.string(), pa.large_string(), pa.string_view()


def sheet_of_frame(frame: Any, name: str, form: str = "data frame") -> Sheet:
    """A pandas, polars or Arrow table. A series keeps its index, even if that only counts."""
    try:
        if hasattr(frame, "iloc"):  # Arrow warns of pandas' columns 0, 1, 2 beside an 'id'
            frame = frame.rename(columns=str)
            table = pa.Table.from_pandas(frame, preserve_index=form == "series" or None)
        else:
            table = pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(
            f"cannot read {name} as a table ({error}). Each column must have its own name, and "
            "hold numbers, text or flat arrays of numbers."
        ) from None
    return FrameSheet(name, form, partial(table.to_reader, BATCH_ROWS), {})


def table_of_texts(columns: Mapping[str, Iterable[str]]) -> pa.Table:
    return pa.table(list(map(arrow.from_texts, columns.values())), names=list(columns))


def sheet_of_texts(name: str, form: str, columns: Mapping[str, Iterable[str]]) -> Sheet:
    return FrameSheet(name, form, partial(table_of_texts(columns).to_reader, BATCH_ROWS), {})


class FrameSheet(Sheet):
    """Whatever yields Arrow record batches.

    `reader` opens a RecordBatchReader from their start. `types` has the true type of any column
    that it gives as a dictionary only because that is quicker.
    """

    def __init__(
        self, name: str, form: str, reader: Callable[[], Any], types: Mapping[str, pa.DataType]
    ) -> None:
        with converting(name), reader() as batches:
            self._all_names = distinct_names(batches.schema.names)
            is_plain = dict(zip(self._all_names, _are_plain(batches), strict=True))
            self.recorded = from_record((batches.schema.metadata or {}).get(RECORD.encode()), name)
            levels = (batches.schema.pandas_metadata or {}).get("index_columns", ())
        # Pandas keeps only the ends of a range. One that has a name, or runs backwards, matters.
        self._ranges = {
            str(each["name"] or "__index_level_0__"): each
            for each in levels
            if isinstance(each, dict) and (each["name"] or each["step"] < 0)
            if each["name"] not in is_plain
        }
        super().__init__(
            name, form, [*(each for each in is_plain if is_plain[each]), *self._ranges]
        )
        self.index = tuple(each for each in self.names if each in (*levels, *self._ranges))
        self.carried = tuple(each for each in is_plain if not is_plain[each])
        self._reader = reader
        self._types = types

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        def numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[Batch]:
            start = 0
            for batch in batches:
                raw = dict(zip(self._all_names, map(_without_views, batch.columns), strict=True))
                for title, level in self._ranges.items():
                    rows = np.arange(start, start + len(batch))
                    raw[title] = arrow.from_numpy(level["start"] + level["step"] * rows)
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
def converting(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise InputError(
            f"cannot read {name}: {error}. It is damaged, or a column holds something other than "
            "numbers and text."
        ) from None
