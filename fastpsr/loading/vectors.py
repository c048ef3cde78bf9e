"""A side with vectors, from a sheet of any format or from many files."""

import glob
import os
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fastpsr._types import Array, Ints
from fastpsr.engine import arrow
from fastpsr.engine.fields import find_name
from fastpsr.engine.files import check_name
from fastpsr.errors import InputError, counted, listed
from fastpsr.formats.opening import open_file, split_path
from fastpsr.formats.scp import is_command
from fastpsr.formats.shards import check_names, expand, files_of, unlike
from fastpsr.loading.roles import holds_row_numbers
from fastpsr.loading.vector_columns import find_vectors
from fastpsr.sheets import names
from fastpsr.sheets.hints import Hints
from fastpsr.sheets.sheet import distinct_names
from fastpsr.sheets.stacking import POOL_THEM, stacked
from fastpsr.trials.matrices import numbered
from fastpsr.trials.sides import SPEAKER, Attribute, Side, first_repeat

_KALDI_PREFIX = re.compile(r"^(ark|scp)(,[a-z]+)*:")


def read_vectors(
    source: Any, name: str, hints: Hints, *, ids: str = "", speakers: str = "", by_row: bool = False
) -> Side:
    """Read the vectors of a path, a folder, a glob or a list of paths, or copy those in memory.

    `name` is what messages call data in memory. `ids` and `speakers` may name columns. `by_row`
    ignores any ids.
    """
    asked = frozenset(each.casefold() for each in (ids, speakers) if each)
    hints = replace(hints, holds="vectors", names=asked)

    def read(file: Any) -> Side:
        return _of_one_file(file, name, hints, None if by_row else ids, speakers)

    parts = source if isinstance(source, list | tuple) else [source]
    if not parts or not all(isinstance(part, str | os.PathLike) for part in parts):
        return read(source)
    typed = [os.fspath(part) for part in parts]
    paths = list(map(_without_prefix, typed))
    files = [file for path in paths for file in _files(path)]
    if len(paths) == 1 and files == paths:
        return read(files[0])
    root, name = _root(paths[0]), typed[0]
    if len(paths) > 1:
        root = Path(os.path.commonpath([_root(path).absolute() for path in paths]))
        name, files = f"{name} and {counted(len(typed) - 1, 'more file')}", expand(files)
    side = _joined(name, files, map(read, files), root)
    if files != paths and len(side) > len(files):  # recordings' names follow no pattern
        check_names([split_path(file)[0] for file in files])
    return side


def invalid_rows(vectors: Array) -> Ints:
    """The rows that are all zeros or not finite, as an extractor that fails writes them."""
    lowest, highest = vectors.min(axis=1), vectors.max(axis=1)
    is_finite = np.isfinite(lowest) & np.isfinite(highest)
    return np.flatnonzero(~is_finite | ((lowest == 0) & (highest == 0)))


def check_no_unnamed_ids(side: Side) -> None:
    """A column of the rows' numbers in another order would be taken for those numbers."""
    for name, column in () if side.has_ids else side.columns.items():
        values = column.values.to_pylist()
        if name != SPEAKER and values != side.ids and set(values) == set(side.ids):
            raise InputError(
                f"the column {listed([name])} of {side.name} may hold the vectors' ids. If so, "
                "name it with --ids. To number the vectors by their rows instead, add --ids ''."
            )


def _of_one_file(source: Any, name: str, hints: Hints, ids: str | None, speakers: str) -> Side:
    sheet = open_file(source, hints, name)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else name
    found = find_vectors(sheet, name, spared=[ids or "", speakers])
    sheet, titles = found.sheet, found.beside
    parts = list(sheet.texts(list(titles))) if titles else []
    columns = dict(zip(titles.values(), map(arrow.joined, zip(*parts, strict=True)), strict=False))

    people = [find_name(columns, speakers) or "", *names.matching(names.SPEAKER, list(columns))]
    speaker = people[0] or (people[1] if len(people) == 2 else "")
    counters = [title for own, title in titles.items() if holds_row_numbers(sheet, own)]
    others = [title for title in columns if title not in (speaker, *counters)]
    chosen = (
        [title]
        if (title := find_name(columns, ids or ""))
        else names.ids_of_rows(others, sheet.index)
    )
    if not sheet.named and not chosen:  # as in Kaldi's files, a line starts with its id
        chosen = [title for title in others[:1] if title == "1"]
    if not chosen:  # a pandas index that does not just count the rows
        chosen = [t for t in counters if columns[t].to_pylist() != numbered(len(columns[t]))]
    if len(chosen) > 1 and ids is not None:
        raise InputError(
            f"in {name}, each of {listed(chosen)} could be the ids. Name the right one with --ids."
        )
    own_ids = columns[chosen[0]].to_pylist() if chosen else found.ids
    if chosen and own_ids and not any(own_ids) and ids is not None:
        raise InputError(
            f"the column {listed(chosen)} of {name} should hold the ids, and is empty. Fill it, "
            "name another with --ids or, to number the vectors by their rows, add --ids ''."
        )
    values = found.read(own_ids)
    if not values.size:
        raise InputError(f"{name} has no vectors. Check the step that made it.")
    side = Side.of_rows(name, len(values), values)
    side = side if own_ids is None or ids is None else side.with_ids(own_ids, name)
    if values.shape[1] == 1:
        raise InputError(
            f"{side.called(0)} has only one value, so it is not an embedding. Give a row of "
            "values for each vector."
        )
    kept = [title for title in columns if title not in (*chosen, *counters)]
    stems = distinct_names([SPEAKER if t == speaker else names.canonical(t) for t in kept])
    own = {s: Attribute(columns[t], name, is_own=True) for s, t in zip(stems, kept, strict=True)}
    return replace(side, columns=own, form=sheet.form, paths=sheet.paths)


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


def _joined(name: str, files: Sequence[str], sides: Iterator[Side], root: Path) -> Side:
    """Many files as one set: its shards, or a file for each vector."""
    shards: list[Side] = []  # without their vectors, which are copied as each is read
    edges = [0]

    def parts() -> Iterator[tuple[int, Array]]:
        for shard in sides:
            assert shard.vectors is not None
            shards.append(replace(shard, vectors=None))
            if (ours := _contents(shards[0])) != (theirs := _contents(shard)):
                raise unlike(shards[0].name, ours, shard.name, theirs)
            edges.append(edges[-1] + len(shard))
            yield edges[-2], shard.vectors

    def called(row: int) -> str:
        at = bisect_right(edges, row) - 1
        return shards[at].called(row - edges[at])

    values = stacked(parts(), called)
    first, side = shards[0], Side.of_rows(name, len(values), values)
    # Each file's one array may have the same name, such as 'embedding', which is then no id.
    is_array_name = first.form in ("npz", "HDF5") and len(first) == 1 < len(shards)
    if first.has_ids and not (is_array_name and all(each.ids == first.ids for each in shards)):
        side = replace(side, ids=[id_ for shard in shards for id_ in shard.ids], has_ids=True)
    elif _each_has_one_vector(files, np.diff(edges)):
        side = replace(side, ids=[_id_of(file, root) for file in files], has_ids=True)
    if rows := first_repeat(side.ids):
        raise InputError(
            f"the id {listed([side.ids[rows[0]]])} is repeated, as {called(rows[0])} and "
            f"{called(rows[1])}. Give each vector once, with an id of its own."
        )
    columns = {
        title: own._replace(
            values=pa.concat_arrays([shard.columns[title].values for shard in shards]), source=name
        )
        for title, own in first.columns.items()
    }
    paths = tuple(dict.fromkeys(path for shard in shards for path in shard.paths))
    return replace(side, columns=columns, form=first.form, paths=paths)


def _contents(shard: Side) -> str:
    columns = f"the columns {listed(sorted(shard.columns), 30)}" if shard.columns else ""
    return f"{'ids' if shard.has_ids else 'no ids'} and {columns or 'no other columns'}"


def _each_has_one_vector(files: Sequence[str], sizes: Array) -> bool:
    """Whether each file is one vector. Of shards, only the last is likely to have just one."""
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
