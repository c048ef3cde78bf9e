"""Many files as one set of trials: a list, a folder or a glob."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from fastpsr.atomic import STORE_ENDINGS
from fastpsr.conditions import natural
from fastpsr.errors import InputError, counted, listed, warn
from fastpsr.io.opening import open_sheets, split_path
from fastpsr.io.options import Options
from fastpsr.io.sheets import Batch, Sheet
from fastpsr.sources.columns import width
from fastpsr.sources.files import File, reading
from fastpsr.sources.tables import Table

T = TypeVar("T")


def expand(source: Any) -> list[Any]:
    """The files that one input stands for, each once. A plain file stands for itself."""
    parts = list(source) if isinstance(source, list | tuple) else [source]
    if not parts:
        raise InputError("the list of shards is empty. Give it the files.")
    files = [file for part in parts for file in _files(part)]
    seen: dict[tuple[Path, str], Any] = {}
    for file in files if len(files) > 1 else ():
        if not isinstance(file, str | os.PathLike) or file == "-":
            raise InputError("a list stands for shards, which are files. Give arrays to Scores.")
        path, array = split_path(file)
        if (same := (Path(path).resolve(), array)) in seen:
            raise InputError(f"the shards {seen[same]} and {file} are one file. Give it once.")
        seen[same] = file
    return files


def _files(part: Any) -> list[Any]:
    if not isinstance(part, str | os.PathLike):
        return [part]
    path = os.fspath(part)
    if Path(path).is_dir():
        return _in_folder(Path(path))
    if Path(split_path(path)[0]).exists() or not glob.has_magic(path):
        return [part]
    matches = sorted(glob.glob(path, recursive=True), key=natural)  # noqa: PTH207
    if not (files := [name for name in matches if not Path(name).is_dir()]):
        raise InputError(f"no file matches {path}.")
    return files


def _in_folder(folder: Path) -> list[str]:
    """Its stores if it has any, and otherwise its files, less the hidden and such as _SUCCESS."""
    with reading(folder):
        paths = sorted(
            (p for p in folder.iterdir() if not p.is_dir()), key=lambda p: natural(p.name)
        )
    if drafts := [path.name for path in paths if path.name.endswith(".partial")]:
        warn(f"{folder} has unfinished outputs, so a shard may be missing: {listed(drafts, 3)}.")
    paths = [path for path in paths if path.name[0] not in "._"]
    stores = [path for path in paths if path.suffix.lower() in STORE_ENDINGS]
    if stores and (
        others := [path.name for path in paths if path.suffix.lower() not in STORE_ENDINGS]
    ):
        warn(f"only the HDF5 files of {folder} were read, and not {listed(others, 3)}.")
    if not paths:
        raise InputError(f"the folder {folder} has no files of scores.")
    return list(map(str, stores or paths))


class Chain(Sheet):
    """Shards of text or Parquet, one after another. Each is open only while it is scanned."""

    def __init__(self, first: Sheet, files: Sequence[Any], options: Options, alone: bool) -> None:
        name = f"{first.name} and {counted(len(files) - 1, 'more shard')}"
        super().__init__(name, first.form, first.names, options.threads)
        self.named, self._first, self._how = first.named, first, (options, alone)
        self._files = [File.at(file) for file in files]

    def scan(self, work: Callable[[Batch], T]) -> Iterator[T]:
        options, alone = self._how
        for file in self._files:
            with file.open():
                sheet = open_sheets(file.name, options, alone=alone)[0]
            if sheet.names != self.names or sheet.has_arrays:
                raise _unlike(self._first.name, listed(self.names), file.name, listed(sheet.names))
            yield from sheet.scan(work)
            self.notes += [note for note in sheet.notes if note not in self.notes]

    def sample(self, name: str) -> list[str]:
        return self._first.sample(name)

    def decimal_comma(self, name: str) -> bool:
        return self._first.decimal_comma(name)

    def locate(self, row: int) -> str:
        return self.rows([row], [])[0][0]


def check_alike(shards: Sequence[tuple[Sheet, Table]]) -> None:
    """Refuse shards that differ in their systems or their columns."""

    def facts(sheet: Sheet, table: Table) -> list[str]:
        steps = [step for step in sheet.steps if not step.startswith("--where")]
        return [
            counted(width(table.scores), "system"),
            f"the systems {listed(sheet.systems)}" if width(table.scores) > 1 else "",
            f"the columns {listed(sorted(set(table.fields) - {'label'}), 30) or 'none'}",
            "weights" if table.weights else "no weights",
            f"been stored with {listed(steps) or 'no option'}",
        ]

    first = shards[0][0], facts(*shards[0])
    for sheet, table in shards[1:]:
        for ours, theirs in zip(first[1], facts(sheet, table), strict=True):
            if ours != theirs:
                raise _unlike(first[0].name, ours, sheet.name, theirs)
    if any(step.startswith("--equalize") for step in first[0].steps):
        warn("each shard was equalised on its own, which is not the same as the whole set.")


def _unlike(one: str, its: str, other: str, others: str) -> InputError:
    return InputError(
        f"the shards disagree: {one} has {its}, and {other} has {others}. "
        "Give shards that were written alike."
    )
