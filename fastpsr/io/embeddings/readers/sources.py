"""Embeddings from anywhere: a file, many files, or memory."""

import glob
import os
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.files import check_name
from fastpsr.errors import InputError, counted, listed
from fastpsr.io.embeddings.readers.files import read_file
from fastpsr.io.embeddings.readers.memory import read_memory
from fastpsr.io.embeddings.readers.scp import is_command
from fastpsr.io.embeddings.vectors import POOL_THEM, Vectors, checked, first_repeat, stacked
from fastpsr.io.formats.registry import split_path
from fastpsr.io.shards import expand, files_of, note_odd_names

_KALDI_PREFIX = re.compile(r"^(ark|scp)(,[a-z]+)*:")
_NO_VALUES = np.empty((0, 0), np.float32)


def read_vectors(source: Any, name: str) -> Vectors:
    """Those of a path, a folder, a glob or a list of paths, or a copy of those in memory.

    `name` is what messages call data in memory.
    """
    parts = source if isinstance(source, list | tuple) else [source]
    if not parts or not all(isinstance(part, str | os.PathLike) for part in parts):
        return checked(read_memory(source, name))
    typed = [os.fspath(part) for part in parts]
    paths = list(map(_without_prefix, typed))
    files = [file for path in paths for file in _files(path)]
    if len(paths) == 1 and files == paths:
        return read_file(files[0])
    if len(paths) == 1:
        return _joined(typed[0], files, _root(paths[0]), are_named=False)
    root = os.path.commonpath([_root(path).absolute() for path in paths])
    name = f"{typed[0]} and {counted(len(typed) - 1, 'more file')}"
    return _joined(name, expand(files), Path(root), are_named=files == paths)


def _without_prefix(path: str) -> str:
    check_name(path)
    if Path(path).exists():
        return path
    path = _KALDI_PREFIX.sub("", path)
    if is_command(path):
        raise InputError(
            f"{listed([path])} is a command, and commands are never run. Write its output to a "
            "file, and give that."
        )
    return path


def _split(path: str) -> tuple[str, str]:
    """A folder and the `:NAME` after it, or any other path as it is."""
    head, colon, array = path.rpartition(":")
    if head and not Path(path).exists() and Path(head).is_dir():
        return head, colon + array
    return path, ""


def _files(path: str) -> list[str]:
    """A folder stands for every file in it, at any depth."""
    folder, array = _split(path)
    if not (folder and Path(folder).is_dir()):
        return files_of(path)
    try:
        files = files_of(f"{glob.escape(str(Path(folder)))}/**/*")
    except InputError:
        raise InputError(
            f"the folder {folder} has no files. Check the step that fills it."
        ) from None
    endings = Counter(re.sub(r"^\.[0-9]+$", "", Path(file).suffix) for file in files)
    if len(endings) > 1:
        example = Path(folder, "**", "*" + endings.most_common(1)[0][0])
        raise InputError(
            f"the folder {folder} has files of several kinds: {listed(endings)}. Give one file, "
            f"or a glob such as '{example}'."
        )
    return [file + array for file in files]


def _root(path: str) -> Path:
    """A folder itself, or that in which a file lies or a glob starts."""
    whole = Path(split_path(_split(path)[0])[0])
    if whole.exists():
        return whole if whole.is_dir() else whole.parent
    return Path(*takewhile(lambda part: not glob.has_magic(part), whole.parent.parts))


def _joined(name: str, files: list[str], root: Path, *, are_named: bool) -> Vectors:
    """Many files as one set. `are_named` says that the user gave each of them by name."""
    shards: list[Vectors] = []  # without their values, which are copied as each is read
    edges = [0]

    def parts() -> Iterator[tuple[int, Array]]:
        for file in files:
            shard = read_file(file)
            shards.append(replace(shard, values=_NO_VALUES))
            _check_alike(shards[0], shard)
            edges.append(edges[-1] + len(shard.values))
            yield edges[-2], shard.values

    def called(row: int) -> str:
        at = bisect_right(edges, row) - 1
        return shards[at].called(row - edges[at])

    values = stacked(parts(), called)
    first, ids = shards[0], None
    if first.ids is not None and not _share_an_array_name(shards):
        ids = [id_ for shard in shards for id_ in shard.ids or ()]
    elif _each_has_one_vector(files, np.diff(edges)):
        ids = [_id_of(file, root) for file in files]
    if not are_named and len(values) > len(files):  # recordings' names follow no pattern
        note_odd_names([split_path(file)[0] for file in files])
    if ids and (rows := first_repeat(ids)):
        raise InputError(
            f"the id {listed([ids[rows[0]]])} is repeated, as {called(rows[0])} and "
            f"{called(rows[1])}. Give each vector once, with an id of its own."
        )
    columns = {
        title: [value for shard in shards for value in shard.columns[title]]
        for title in first.columns
    }
    paths = dict.fromkeys(path for shard in shards for path in shard.paths)
    return Vectors(name, first.form, values, ids, columns, tuple(paths))


def _check_alike(first: Vectors, other: Vectors) -> None:
    def contents(shard: Vectors) -> str:
        columns = f"the columns {listed(sorted(shard.columns), 30)}" if shard.columns else ""
        return f"{'ids' if shard.ids else 'no ids'} and {columns or 'no other columns'}"

    if bool(first.ids) != bool(other.ids) or first.columns.keys() != other.columns.keys():
        raise InputError(
            f"the shards disagree: {first.name} has {contents(first)}, and {other.name} has "
            f"{contents(other)}. Give shards that were written alike."
        )


def _share_an_array_name(shards: list[Vectors]) -> bool:
    """Whether each file's one vector has the same name, such as 'embedding', which is no id."""
    first = shards[0]
    is_one_array = first.form in ("NumPy archive", "HDF5") and len(first.ids or ()) == 1
    return is_one_array and len(shards) > 1 and all(shard.ids == first.ids for shard in shards)


def _each_has_one_vector(files: list[str], sizes: Array) -> bool:
    """Otherwise they are shards, of which only the last is likely to have just one."""
    singles = int((sizes == 1).sum())
    if 1 < singles < len(files):
        odd = int(np.argmax(sizes > 1))
        raise InputError(
            f"{files[odd]} has {sizes[odd]:,} rows, where {singles:,} other files have one vector "
            f"each. Leave it out. {POOL_THEM}."
        )
    return singles == len(files)


def _id_of(file: str, root: Path) -> str:
    path = Path(split_path(file)[0]).absolute()
    return path.relative_to(root.absolute()).with_suffix("").as_posix()
