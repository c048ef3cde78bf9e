"""Shards that must be parsed, such as text or Parquet, read one after another as one sheet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa

from fastpsr.engine import arrow
from fastpsr.engine.files import File
from fastpsr.errors import InputError, counted, listed
from fastpsr.formats.opening import open_file, split_path
from fastpsr.formats.shards import PartitionFile, unlike
from fastpsr.sheets.arrays import ArraySheet
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.names import shape_of
from fastpsr.sheets.sheet import Batch, Sheet, are_measures
from fastpsr.trials.labels import spelling
from fastpsr.trials.meaning import Meaning, agreed

T = TypeVar("T")


def open_shards(files: Sequence[Any], hints: Hints) -> list[Sheet]:
    """One sheet for all the files or, if they are arrays or matrices, one for each."""
    first = open_file(files[0], hints)
    is_in_place = isinstance(first, ArraySheet) or first.chosen or hints.holds == "matrix"
    if isinstance(files[0], PartitionFile) or (len(files) > 1 and not is_in_place):
        return [Chain(first, files, hints)]
    return [first, *(open_file(file, hints) for file in files[1:])]


class Chain(Sheet):
    """Each shard is open only while it is scanned. A partition's folders add columns to it."""

    def __init__(self, first: Sheet, files: Sequence[Any], hints: Hints) -> None:
        more = f" and {counted(len(files) - 1, 'more shard')}" if files[1:] else ""
        super().__init__(first.name + more, first.form, [*first.names, *_added(files[0], first)])
        self.format, self.named = first.format, first.named
        self._first = first
        self.lengths: list[int] = []  # the rows of each shard, once they have been scanned
        self._hints = hints
        self._files = [(file, File.at(split_path(file)[0])) for file in files]
        if first.format == "parquet":  # text has no record, and is slower to open
            self.recorded = _agreed_record([open_file(file, hints) for file in files])
        if first.format == "json_lines":  # whose lists and objects are of one type in every shard
            self.carried = first.carried

    @property
    def first_shard(self) -> Sheet:
        return self._first

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        lengths = []
        for path, file in self._files:
            with file.open():
                sheet = open_file(path, self._hints)
            added = _added(path, sheet)
            if sorted([*sheet.names, *added]) != sorted(self.names) or isinstance(
                sheet, ArraySheet
            ):
                raise unlike(self._first.name, _columns(self), file.name, _columns(sheet))
            if not (self.named or self.lengths):
                _check_column_order(self._first, sheet, self._hints.labels)
            self.carried = tuple(name for name in self.carried if name in sheet.carried)
            lengths.append(0)
            for rows, result in sheet.scan(partial(_with_added_columns, work, added)):
                lengths[-1] += rows
                yield result
            self.notes += [note for note in sheet.notes if note not in self.notes]
        self.lengths = lengths

    def sample(self, name: str) -> list[str]:
        if name in self._first.names:
            return self._first.sample(name)
        return [path.columns[name] for path, _ in self._files]

    def decimal_comma(self, *names: str) -> bool:
        return self._first.decimal_comma(*names)


def _added(file: Any, sheet: Sheet) -> dict[str, str]:
    """The columns of a file's partition. Some writers keep those in the file too."""
    if not isinstance(file, PartitionFile):
        return {}
    if sheet.format != "parquet":
        raise InputError(
            f"{file} is not Parquet, and only Parquet is read from folders named NAME=VALUE. For "
            "other files in subfolders, use a glob."
        )
    return {name: value for name, value in file.columns.items() if name not in sheet.names}


def _with_added_columns(
    work: Callable[[Batch], T], added: Mapping[str, str], batch: Batch
) -> tuple[int, T]:
    def column(own: Callable[[str], Any], name: str) -> Any:
        if name not in added:
            return own(name)
        return pa.repeat(arrow.from_texts([added[name]])[0], batch.rows)

    raw = partial(column, batch.raw or batch.column)
    return batch.rows, work(batch._replace(column=partial(column, batch.column), raw=raw))


def _agreed_record(shards: list[Sheet]) -> dict[str, tuple[Meaning, ...]]:
    """What the shards' metadata says of each column of scores, on which they must agree."""
    found: dict[str, dict[str, tuple[Meaning, ...]]] = {}
    for shard in shards:
        for column, systems in shard.recorded.items():
            found.setdefault(column, {})[shard.name] = systems
    return {
        column: tuple(agreed(each, list(files)) for each in zip(*files.values(), strict=False))
        for column, files in found.items()
    }


def _columns(sheet: Sheet) -> str:
    return listed(sheet.names) if sheet.named else f"{len(sheet.names)} columns and no header"


def _check_column_order(first: Sheet, other: Sheet, labels: frozenset[str]) -> None:
    """Refuse a shard with no header whose columns seem to be in another order than the first's."""

    def kinds(values: list[str]) -> set[str]:
        """Real numbers, labels, or ids of some shapes, such as 'spk0'."""
        if labels.issuperset(map(spelling, set(values))):
            return {"labels"}
        if are_measures(values):
            return {"numbers"}
        return {f"like {shape_of(value)}" for value in set(values)}

    ours, theirs = ({n: kinds(sheet.sample(n)) for n in first.names} for sheet in (first, other))
    changed = [name for name in first.names if ours[name].isdisjoint(theirs[name])]
    moved = [name for name in changed if any(theirs[name] & ours[old] for old in changed)]
    if len(moved) > 1:
        rows = [listed(sheet.sample(name)[0] for name in first.names) for sheet in (first, other)]
        raise InputError(
            f"the shards disagree in the order of columns {' and '.join(moved)}: {first.name} has "
            f"rows like {rows[0]}, and {other.name} like {rows[1]}. Write them alike, or give "
            "each a header."
        )
