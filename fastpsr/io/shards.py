"""Many files as one set of trials: a list, a folder or a glob."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from fastpsr.engine.columns import width
from fastpsr.engine.files import File, check_name, reading
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, listed, warn
from fastpsr.io.formats.registry import split_path
from fastpsr.io.meanings import record_of_shards
from fastpsr.io.options import ReadOptions, vocabulary_of
from fastpsr.io.partitions import PartitionFile, in_partition, is_partition, open_shard
from fastpsr.io.shard_checks import check_column_order
from fastpsr.io.sheets import Batch, Sheet
from fastpsr.support.atomic import DRAFT, is_store_name
from fastpsr.trials.conditions import natural
from fastpsr.trials.provenance import Action

T = TypeVar("T")
_MARKERS = "_SUCCESS", "_metadata", "_common_metadata"  # which jobs write beside their shards


def expand(source: Any) -> list[Any]:
    """The files that one input stands for, each once. A plain file stands for itself."""
    parts = list(source) if isinstance(source, list | tuple) else [source]
    if not parts:
        raise InputError("the list of shards is empty. Give it the files.")
    files = [file for part in parts for file in files_of(part)]
    if len(files) == 1:
        return files
    seen: dict[object, Any] = {}
    for file in files:
        if not isinstance(file, str | os.PathLike) or file == "-":
            raise InputError("a list stands for shards, which are files. Give arrays to Scores.")
        if (same := identity(file)) in seen:
            raise InputError(f"the shards {seen[same]} and {file} are one file. Give it once.")
        seen[same] = file
    is_partitioned = any(isinstance(file, PartitionFile) for file in files)
    if len(files) > len(parts) and not is_partitioned:  # the user has not named each
        note_odd_names([split_path(file)[0] for file in files])
    return files


def identity(file: Any) -> object:
    """What is equal for two spellings of one input."""
    if not isinstance(file, str | os.PathLike):
        return id(file)
    path, array = split_path(file)
    return os.path.realpath(path), array.lstrip("/")


def note_odd_names(names: list[str]) -> None:
    """A job that failed leaves a gap, and a stray file breaks the pattern."""
    patterns = [re.sub("[0-9]+", "0", name) for name in names]
    usual, count = Counter(patterns).most_common(1)[0]
    odd = [name for name, pattern in zip(names, patterns, strict=True) if pattern != usual]
    if odd and count > len(odd):
        warn(f"among the shards, {listed(odd, 3)} is named unlike the rest, and was read too.")
    places = zip(*(re.findall("[0-9]+", name) for name in names if name not in odd), strict=True)
    varying = [sorted(map(int, place)) for place in places if len(set(place)) > 1]
    if len(varying) != 1:
        return
    numbers = varying[0]
    is_a_count = numbers[-1] - numbers[0] < 2 * count  # and not dates or seeds, which lie far apart
    if is_a_count and (gaps := sorted(set(range(numbers[0], numbers[-1])) - set(numbers))):
        warn(f"the shards' numbers skip {listed(map(str, gaps), 5)}. Did a job fail?")


def files_of(part: Any) -> list[Any]:
    """Those of a folder or a glob, each with any `:NAME` that followed it. All else is itself."""
    if not isinstance(part, str | os.PathLike):
        return [part]
    path = os.fspath(part)
    check_name(path)
    head, colon, array = path.rpartition(":")
    if head and not Path(path).exists() and (Path(head).is_dir() or glob.has_magic(head)):
        return [f"{file}{colon}{array}" for file in files_of(head)]
    if Path(path).is_dir():
        return _in_folder(Path(path))
    if Path(split_path(path)[0]).exists() or not glob.has_magic(path):
        return [part]
    matches = sorted(glob.glob(path, recursive=True), key=natural)  # noqa: PTH207
    matches = [name for name in matches if Path(name).name not in _MARKERS]
    if not (files := [name for name in matches if not Path(name).is_dir()]):
        raise InputError(f"no file matches {path}.")
    return files


def _in_folder(folder: Path) -> list[str]:
    """Its stores, or else all its files, or else those of its partitions."""
    with reading(folder):
        paths = sorted(folder.iterdir(), key=lambda path: natural(path.name))
    if drafts := [path.name for path in paths if re.fullmatch(DRAFT, path.name)]:
        warn(f"{folder} has unfinished outputs, so a shard may be missing: {listed(drafts, 3)}.")
    paths = [path for path in paths if path.name[0] != "." and path.name not in _MARKERS]
    files = [path for path in paths if not path.is_dir()]
    files = [path for path in files if is_store_name(path)] or files
    partitions = [] if files else list(filter(is_partition, paths))
    if not (files or partitions):
        raise InputError(f"the folder {folder} has no files. For its subfolders, use a glob.")
    if others := sorted(path.name for path in set(paths) - {*files, *partitions}):
        warn(f"of the folder {folder}, these were not read: {listed(others, 3)}.")
    within = [in_partition(file, each) for each in partitions for file in _in_folder(each)]
    return [*map(str, files), *within]


class Chain(Sheet):
    """Shards of text or Parquet, one after another. Each is open only while it is scanned."""

    def __init__(
        self, first: Sheet, files: Sequence[Any], options: ReadOptions, alone: bool, is_key: bool
    ) -> None:
        name = f"{first.name} and {counted(len(files) - 1, 'more shard')}"
        super().__init__(name, first.form, first.names)
        self.format = first.format
        self.named = first.named
        self._first = first
        self._options = options
        self._open = partial(open_shard, options=options, alone=alone, is_key=is_key)
        self._is_checked = False
        self.lengths = [0] * len(files)
        self._files = [(file, File.at(file)) for file in files]
        if first.format == "parquet":  # text has no record, and is slower to open
            self.recorded = record_of_shards(self._open(file)[0] for file in files)
        if first.format == "json":  # whose lists and objects are of one type in every shard
            self.carried = first.carried

    @property
    def first_shard(self) -> Sheet:
        return self._first

    def suits(self, ending: str) -> bool:
        return False

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        lengths = []
        for path, file in self._files:
            with file.open():
                sheet = self._open(path)[0]
            if sorted(sheet.names) != sorted(self.names) or sheet.has_arrays:
                raise _unlike(self._first.name, _columns(self), file.name, _columns(sheet))
            if not (self.named or self._is_checked):
                check_column_order(self._first, sheet, self._options)
            self.carried = tuple(name for name in self.carried if name in sheet.carried)
            lengths.append(0)
            for rows, result in sheet.scan(lambda batch: (batch.rows, work(batch))):
                lengths[-1] += rows
                yield result
            self.notes += [note for note in sheet.notes if note not in self.notes]
        self.lengths, self._is_checked = lengths, True

    def sample(self, name: str) -> list[str]:
        return self._first.sample(name)

    def decimal_comma(self, name: str) -> bool:
        return self._first.decimal_comma(name)


def check_alike(sheets: Sequence[Sheet], tables: Sequence[Table], options: ReadOptions) -> None:
    """Refuse shards that differ in their systems or columns, and check what no one shard can."""

    def facts(sheet: Sheet, table: Table) -> list[str]:
        steps = tuple(step for step in sheet.stored.steps if step.action is not Action.WHERE)
        flags = replace(sheet.stored, steps=steps).recorded_steps
        names = listed(each.name for each in sheet.stored.systems)
        return [
            counted(width(table.scores), "system"),
            f"the systems {names}" if width(table.scores) > 1 else "",
            f"the columns {listed(sorted(set(table.fields) - {'label'}), 30) or 'none'}",
            "weights" if table.weights else "no weights",
            f"been stored with {listed(flags) or 'no option'}",
        ]

    first = facts(sheets[0], tables[0])
    for sheet, table in zip(sheets, tables, strict=True):
        for ours, theirs in zip(first, facts(sheet, table), strict=True):
            if ours != theirs:
                raise _unlike(sheets[0].name, ours, sheet.name, theirs)
    seen = sorted({word for table in tables for word in table.labels_seen})
    vocabulary_of(options).check_two(seen, "the shards", listed(seen))
    if any(step.action is Action.EQUALIZE for step in sheets[0].stored.steps):
        warn("each shard was equalised on its own, which is not the same as the whole set.")


def _columns(sheet: Sheet) -> str:
    return listed(sheet.names) if sheet.named else f"{len(sheet.names)} columns and no header"


def _unlike(one: str, its: str, other: str, others: str) -> InputError:
    return InputError(
        f"the shards disagree: {one} has {its}, and {other} has {others}. "
        "Give shards that were written alike."
    )
