"""The files that a list, a folder or a glob stands for."""

import glob
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fastpsr.engine.files import check_name, reading
from fastpsr.errors import InputError, listed
from fastpsr.formats.opening import split_path
from fastpsr.notes.note import Note, warn
from fastpsr.sheets.names import shape_of
from fastpsr.support.atomic import DRAFT, is_store_name
from fastpsr.trials.conditions import natural

_MARKERS = "_SUCCESS", "_metadata", "_common_metadata"  # which jobs write beside their shards
_NULL = "__HIVE_DEFAULT_PARTITION__"  # what Arrow, Spark and polars write for no value
_BY_NAME = "list the files one by one after --shards (in Python, give load a list)"


class PartitionFile(str):
    """The path of a Parquet file in folders named like `gender=f/`, with the columns they name."""

    __slots__ = ("columns",)
    columns: dict[str, str]


def expand(source: Any) -> list[Any]:
    """The files that one input stands for, each once. A plain file stands for itself."""
    parts = list(source) if isinstance(source, list | tuple) else [source]
    if not parts:
        raise InputError("the list of shards is empty. Give it the files.")
    files = [file for part in parts for file in files_of(part)]
    if all(isinstance(part, str | os.PathLike) for part in parts) and files != parts:
        _check_total(list(map(os.fspath, files)))
    if len(files) == 1:
        return files
    seen: dict[object, Any] = {}
    for file in files:
        if not isinstance(file, str | os.PathLike) or file == "-":
            raise InputError("a list must hold the paths of shards. Give arrays to Scores.")
        if (same := identity(file)) in seen:
            raise InputError(f"the shards {seen[same]} and {file} are one file. Give it once.")
        seen[same] = file
    is_partitioned = any(isinstance(file, PartitionFile) for file in files)
    if len(files) > len(parts) and not is_partitioned:  # the user has not named each
        check_names([split_path(file)[0] for file in files])
    return files


def identity(file: Any) -> object:
    """What is equal for two spellings of one input."""
    if not isinstance(file, str | os.PathLike):
        return id(file)
    path, array = split_path(file)
    return os.path.realpath(path), array.lstrip("/")


def check_names(names: list[str]) -> None:
    """A job that failed leaves a gap in the numbers, and a stray file breaks the pattern."""
    patterns = list(map(shape_of, names))
    usual, count = Counter(patterns).most_common(1)[0]
    odd = [name for name, pattern in zip(names, patterns, strict=True) if pattern != usual]
    if odd and count > len(odd):
        stems = {str(Path(name).with_suffix("")): name for name in names if name not in odd}
        for name in odd:
            starts = (str(Path(name))[: cut.start()] for cut in re.finditer(r"\D", str(Path(name))))
            if original := next(filter(None, map(stems.get, starts)), None):
                raise InputError(
                    f"among the shards, {name} looks like a copy of {original}, whose trials would "
                    f"then count twice. Move it away or, if both are wanted, {_BY_NAME}."
                )
        warn(Note("odd_shard", files=odd))
    places = zip(*(re.findall("[0-9]+", name) for name in names if name not in odd), strict=True)
    varying = [sorted(map(int, place)) for place in places if len(set(place)) > 1]
    if len(varying) != 1:
        return
    numbers = varying[0]
    is_a_count = numbers[-1] - numbers[0] < 2 * count  # and not dates or seeds, which lie far apart
    first = 1 if numbers[0] == 2 else numbers[0]  # no job counts its parts from 2
    if is_a_count and (gaps := sorted(set(range(first, numbers[-1])) - set(numbers))):
        raise InputError(
            f"the numbers of the shards from {names[0]} on skip {listed(map(str, gaps), 5)}, so a "
            f"job may have failed. Add what is missing or, if nothing is, {_BY_NAME}."
        )


def _check_total(names: list[str]) -> None:
    """A name like part-00000-of-00004 says how many there are."""
    found = [re.search("[0-9]-of-([0-9]{1,9})", Path(name).name) for name in names]
    totals = {int(each[1]) if each else 0 for each in found}
    if len(totals) == 1 and len(names) < (total := totals.pop()):
        raise InputError(
            f"{names[0]} is one of {total:,} shards, and only {len(names):,} were found, so a job "
            f"may have failed. Add what is missing or, if nothing is, {_BY_NAME}."
        )


def files_of(part: Any) -> list[Any]:
    """The files of a folder or a glob, each with any `:NAME` that followed. Else just `part`."""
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
    """The folder's stores, or else all its files, or else the files of its partitions."""
    with reading(folder):
        paths = sorted(folder.iterdir(), key=lambda path: natural(path.name))
    if drafts := [path.name for path in paths if re.fullmatch(DRAFT, path.name)]:
        raise InputError(
            f"{folder} has unfinished outputs, so a shard may be missing: {listed(drafts, 3)}. "
            "Let their jobs finish or, if those were killed, run them again and delete these files."
        )
    paths = [path for path in paths if path.name[0] != "." and path.name not in _MARKERS]
    files = [path for path in paths if not path.is_dir()]
    files = [path for path in files if is_store_name(path)] or files
    partitions = [] if files else [path for path in paths if "=" in path.name[1:]]
    if not (files or partitions):
        raise InputError(f"the folder {folder} has no files. For its subfolders, use a glob.")
    if others := sorted(path.name for path in set(paths) - {*files, *partitions}):
        warn(Note("unread_files", folder=folder.absolute().name, files=others))
    within = [_in_partition(file, each) for each in partitions for file in _in_folder(each)]
    return [*map(str, files), *within]


def _in_partition(file: str, folder: Path) -> PartitionFile:
    name, _, value = folder.name.partition("=")
    found = PartitionFile(file)
    found.columns = {unquote(name): "" if value == _NULL else unquote(value)}
    if isinstance(file, PartitionFile):
        found.columns |= file.columns
    return found


def unlike(one: str, its: str, other: str, others: str) -> InputError:
    return InputError(
        f"the shards disagree: {one} has {its}, and {other} has {others}. "
        "Give shards that were written alike. (In Python, a list is one set in parts, and "
        "several systems are load(a, b).)"
    )
