"""Parquet in folders named like `gender=f/`, which hold a column that their files leave out."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import pyarrow as pa

from fastpsr.errors import InputError
from fastpsr.io import arrow
from fastpsr.io.formats.registry import open_sheets
from fastpsr.io.options import ReadOptions
from fastpsr.io.sheets import Batch, Sheet

T = TypeVar("T")
_NULL = "__HIVE_DEFAULT_PARTITION__"  # what Arrow, Spark and polars write for no value


class PartitionFile(str):
    """The path of a file that was found in such folders, with the columns that they give it."""

    __slots__ = ("columns",)
    columns: dict[str, str]


def is_partition(folder: Path) -> bool:
    return "=" in folder.name[1:] and folder.is_dir()


def in_partition(file: str, folder: Path) -> PartitionFile:
    """A file of that folder, or of a partition within it."""
    name, _, value = folder.name.partition("=")
    found = PartitionFile(file)
    found.columns = {unquote(name): "" if value == _NULL else unquote(value)}
    if isinstance(file, PartitionFile):
        found.columns |= file.columns
    return found


def open_shard(
    file: Any, options: ReadOptions, *, alone: bool, is_key: bool = False
) -> list[Sheet]:
    """A file's sheets, with the columns of any partition that it is in."""
    sheets = open_sheets(file, options, alone=alone, is_key=is_key)
    if not isinstance(file, PartitionFile):
        return sheets
    if sheets[0].format != "parquet":
        raise InputError(
            f"{file} is not Parquet, and only Parquet is read from folders named NAME=VALUE. For "
            "other files in subfolders, use a glob."
        )
    return [_Partition(sheets[0], file.columns)]


class _Partition(Sheet):
    """A sheet with more columns, of one value each. Some writers keep those in the file too."""

    can_chain = True

    def __init__(self, sheet: Sheet, columns: Mapping[str, str]) -> None:
        self._sheet = sheet
        self._added = {name: value for name, value in columns.items() if name not in sheet.names}
        super().__init__(sheet.name, sheet.form, [*sheet.names, *self._added])
        self.format, self.stored, self.notes = sheet.format, sheet.stored, sheet.notes
        self.recorded = sheet.recorded

    def suits(self, ending: str) -> bool:
        return self._sheet.suits(ending)

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        def widened(batch: Batch) -> Batch:
            return batch._replace(
                column=partial(self._column, batch.rows, batch.column),
                raw=partial(self._column, batch.rows, batch.raw or batch.column),
            )

        return self._sheet.scan(lambda batch: work(widened(batch)))

    def _column(self, rows: int, own: Callable[[str], Any], name: str) -> Any:
        if name not in self._added:
            return own(name)
        return pa.repeat(arrow.from_texts([self._added[name]])[0], rows)
