"""Embeddings in NumPy and HDF5 files: a matrix with lists beside it, or an array for each id."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.fields import to_text
from fastpsr.errors import InputError, counted, listed
from fastpsr.io.embeddings.readers.columns import ID, ids_and_columns
from fastpsr.io.embeddings.vectors import (
    POOL_THEM,
    SAVE_THEM,
    Vectors,
    as_matrix,
    as_vector,
    called,
    is_one_vector,
    not_one_vector,
    stacked,
)
from fastpsr.io.formats import hdf5
from fastpsr.io.formats.arrays import linked_by
from fastpsr.io.formats.base import Request, damaged
from fastpsr.io.formats.numpy_files import npy_header, open_archive
from fastpsr.io.names import SCORE, canonical, matching
from fastpsr.io.sheets import distinct_names

_LIKE_VECTORS = re.compile(r".*(emb|vec).*|x|data")
Shape = tuple[int, ...]


@dataclass(frozen=True)
class _Arrays:
    """A file's arrays by name, each of which is read only if it is used."""

    name: str
    form: str
    shapes: Mapping[str, Shape]
    numeric: set[str]
    read: Callable[[str], Array]


def read_npy(request: Request, name: str) -> Vectors:
    with request.file.open() as stream:
        array = _read_array(stream, request.file.name)
    if fields := array.dtype.names:
        layouts = {each: (array[each].shape, array[each].dtype.kind) for each in fields}
        return _of_arrays(request, name, "NumPy array", layouts, array.__getitem__)
    if request.array:
        raise InputError(f"{request.file.name} has no named arrays. Give just the file.")
    return Vectors(name, "NumPy array", as_matrix(array, name), paths=(request.file.name,))


def read_npz(request: Request, name: str) -> Vectors:
    def read(array: str) -> Array:
        with archive.open(f"{array}.npy") as member:
            return _read_array(member, request.file.name)

    layouts = {}
    with open_archive(request.file) as archive:
        for array in (each[:-4] for each in archive.namelist() if each.endswith(".npy")):
            with archive.open(f"{array}.npy") as member:
                layouts[array] = _layout(member, f"{request.file.name}:{array}")
        if not layouts:
            raise InputError(f"{name} is a zip archive or a workbook. Save with {SAVE_THEM}.")
        return _of_arrays(request, name, "NumPy archive", layouts, read)


def read_hdf5(request: Request, name: str) -> Vectors:
    from fastpsr.engine.hdf5_files import check_readable

    def read(path: str) -> Array:
        dataset = source[path]
        check_readable(dataset, f"{request.file.name}: dataset {path}")
        return np.asarray(dataset[()])

    entries = request.catalogue.entries
    layouts = {path: (entry.shape, entry.kind) for path, entry in entries.items()}
    with hdf5.reading(request.file) as source:
        vectors = _of_arrays(request, name, "HDF5", layouts, read)
    linked = sorted(set(linked_by(entries)) - {str(request.file.path)})
    return replace(vectors, paths=(*vectors.paths, *linked))


def _layout(stream: IO[bytes], name: str) -> tuple[Shape, str]:
    try:
        shape, _, dtype = npy_header(stream)
    except Exception as error:  # NumPy parses the header as Python, which can raise anything
        raise damaged(name, error) from None
    if dtype.hasobject:
        raise InputError(
            f"{name} holds pickled objects, which are not read, since loading them can run code. "
            "Save the vectors as one array of floats, and the ids as numpy.array(ids, dtype=str)."
        )
    return shape, dtype.kind


def _read_array(stream: IO[bytes], name: str) -> Array:
    _layout(stream, name)
    stream.seek(0)
    try:
        array: Array = np.lib.format.read_array(stream, allow_pickle=False)
    except ValueError as error:
        raise damaged(name, error) from None
    return array


def _of_arrays(
    request: Request,
    name: str,
    form: str,
    layouts: Mapping[str, tuple[Shape, str]],
    read: Callable[[str], Array],
) -> Vectors:
    """Of the whole file, or of the array or the group that `FILE:NAME` asks for."""
    wanted = request.array.strip("/")
    group = f"{wanted}/" if wanted and wanted not in layouts else ""
    inside = {p.removeprefix(group): layouts[p] for p in layouts if p.startswith(group)}
    if group and not inside:
        raise InputError(f"{request.file.name} has no array {wanted!r}. It has {listed(layouts)}.")
    arrays = _Arrays(
        name,
        form,
        {path: shape for path, (shape, _) in inside.items() if shape},
        {path for path, (_, kind) in inside.items() if kind in "fiu"},
        lambda path: read(group + path),
    )
    matrix = wanted if wanted in layouts else _only_matrix(arrays, request.file.name, group)
    vectors = _each_by_id(arrays) if matrix is None else _with_lists(arrays, matrix)
    return replace(vectors, paths=(request.file.name,))


def _matrices(arrays: _Arrays) -> list[str]:
    shapes = arrays.shapes.items()
    return [path for path, s in shapes if path in arrays.numeric and len(s) > 1 and s[-1] > 1]


def _only_matrix(arrays: _Arrays, file: str, group: str) -> str | None:
    """The array that has all the vectors, or None if each array is one."""
    shapes, matrices = arrays.shapes, _matrices(arrays)
    titles = [_title(path) for path in matrices or shapes]
    if matching(SCORE, titles) or {"tar", "non"} <= set(titles):
        raise InputError(f"{arrays.name} holds scores, and not embeddings. Give it as scores.")
    singles = {
        p for p, s in shapes.items() if p in arrays.numeric and is_one_vector(s) and s[-1] > 1
    }
    if len(singles) == len(shapes) or (len(singles) > 1 and singles >= set(matrices)):
        return None
    if not matrices:
        raise InputError(
            f"{arrays.name} has no matrix of numbers among {listed(shapes)}. Save with {SAVE_THEM}."
        )
    matrices = [path for path in matrices if path not in singles] or matrices
    if len(matrices) > 1:
        raise InputError(
            f"in {arrays.name}, each of {listed(matrices, 5)} could be the vectors. Choose one, as "
            f"in {file}:{group}{matrices[0]}. {POOL_THEM}."
        )
    # Beside vectors of its own width, a matrix may be one recording's frames, left there unpooled.
    matrix, shape = matrices[0], shapes[matrices[0]]
    is_odd = set(shapes) - {matrix} == singles and any(shapes[p][-1] == shape[-1] for p in singles)
    if is_odd and not matching(_LIKE_VECTORS, [_title(matrix)]):
        error = not_one_vector(f"vector {listed([matrix])} of {arrays.name}", shape)
        raise InputError(f"{error} If it has all the vectors, give {file}:{group}{matrix}.")
    return matrix


def _each_by_id(arrays: _Arrays) -> Vectors:
    ids = list(arrays.shapes)
    named = partial(called, arrays.name, ids)
    vectors = (as_vector(arrays.read(id_), named(row)) for row, id_ in enumerate(ids))
    return Vectors(arrays.name, arrays.form, stacked(enumerate(vectors), named, len(ids)), ids)


def _with_lists(arrays: _Arrays, matrix: str) -> Vectors:
    """A matrix, with the arrays that have one value for each of its rows."""
    values = as_matrix(arrays.read(matrix), arrays.name)
    if len(arrays.shapes[matrix]) == 1:
        return Vectors(arrays.name, arrays.form, values)
    rivals = [path for path in _matrices(arrays) if path != matrix]
    lists = {}
    for path, title in _titles_beside(matrix, rivals, arrays.shapes).items():
        rows, *rest = arrays.shapes[path]
        if math.prod(rest) != 1:
            continue
        if rows == len(values):
            lists[path] = title
        elif matching(ID, [title]) and all(arrays.shapes[each][0] != rows for each in rivals):
            raise InputError(
                f"{arrays.name} has {counted(rows, 'id')} in {path!r}, and {matrix!r} has shape "
                f"{arrays.shapes[matrix]}. There must be one row for each id."
            )
    paths = dict(zip(distinct_names(list(lists.values())), lists, strict=True))
    columns = {title: _texts(arrays.read(path)) for title, path in paths.items()}
    texts = [title for title, path in paths.items() if path not in arrays.numeric]
    return Vectors(arrays.name, arrays.form, values, *ids_and_columns(arrays.name, columns, texts))


def _titles_beside(matrix: str, rivals: list[str], paths: Iterable[str]) -> dict[str, str]:
    """The arrays that are not named after another matrix, and what each is to this one.

    Of `enrol_vectors`, `enrol_ids`, `test_vectors` and `test_ids`, the second is the first's `ids`.
    """
    ours, theirs = set(_words(matrix)), {word for rival in rivals for word in _words(rival)}
    own_words = ours - theirs if rivals else set()
    titles = {}
    for path in paths:
        if path != matrix and (theirs - ours).isdisjoint(_words(path)):
            words = [word for word in _words(_title(path)) if word not in own_words]
            titles[path] = "_".join(words) or _title(path)
    return titles


def _title(path: str) -> str:
    return path.rpartition("/")[2]


def _words(path: str) -> list[str]:
    return re.split("[_/]", canonical(path))


def _texts(array: Any) -> list[str]:
    return list(map(to_text, array.ravel()))
