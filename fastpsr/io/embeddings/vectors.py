"""A set of embeddings, and the checks that hold whatever it was read from."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastpsr._types import Array
from fastpsr.errors import InputError, counted, listed
from fastpsr.trials.matrices import numbered

SAVE_THEM = "numpy.savez(path, ids=ids, vectors=vectors)"
POOL_THEM = "If those are frames of features, first make one embedding of each recording"


@dataclass(frozen=True)
class Vectors:
    """Embeddings, one in each row."""

    name: str  # the file as it was typed, or what data in memory is called
    form: str  # the kind of source, such as "Kaldi archive"
    values: Array  # float32 or float64, in C order. They are ours, and may be changed in place
    ids: list[str] | None = None
    # Other values of each vector. None is for one that a list by id leaves out.
    columns: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    paths: tuple[str, ...] = ()  # every file that was read

    def called(self, row: int) -> str:
        """One of them, for a message."""
        return called(self.name, self.ids, row)

    def with_ids(self, ids: list[str], source: str) -> "Vectors":
        """The same vectors, under the ids that `source` gives in their order."""
        if len(ids) != len(self.values):
            raise InputError(
                f"{source} has {counted(len(ids), 'id')}, and {self.name} has "
                f"{counted(len(self.values), 'vector')}. Give one id for each, in order, with no "
                "title above them."
            )
        if "" in ids:
            raise InputError(f"the id of row {ids.index('')} is empty in {source}. Give it one.")
        if rows := first_repeat(ids):
            raise InputError(
                f"the id {listed([ids[rows[0]]])} is repeated in {source}, at rows {rows[0]} and "
                f"{rows[1]}. Give each vector an id of its own."
            )
        return replace(self, ids=list(ids))

    def with_column(self, name: str, values: Sequence[str | None]) -> "Vectors":
        return replace(self, columns={**self.columns, name: values})


def called(name: str, ids: list[str] | None, row: int) -> str:
    return f"vector {listed([ids[row]])} of {name}" if ids and ids[row] else f"row {row} of {name}"


def ids_of(vectors: Vectors) -> list[str]:
    """Without ids of their own, they are numbered from 0."""
    return vectors.ids or numbered(len(vectors.values))


def first_repeat(ids: list[str]) -> tuple[int, int] | None:
    """The first two rows that have the same id."""
    if len(set(ids)) == len(ids):
        return None
    seen: dict[str, int] = {}
    return next((seen[id_], row) for row, id_ in enumerate(ids) if seen.setdefault(id_, row) != row)


def checked(vectors: Vectors) -> Vectors:
    """Refuse a set whose shape or ids are wrong. Its values wait until it may have got ids."""
    values = vectors.values
    if not values.size:
        raise InputError(f"{vectors.name} has no vectors. Check the step that made it.")
    if values.shape[1] == 1:
        raise InputError(
            f"{vectors.called(0)} has only one value, so it is no embedding. Give a row of values "
            "for each vector."
        )
    return vectors if vectors.ids is None else vectors.with_ids(vectors.ids, vectors.name)


def check_finite(vectors: Vectors) -> None:
    values = vectors.values
    if not (math.isfinite(values.min()) and math.isfinite(values.max())):  # which make no copy
        rows = np.flatnonzero(~np.isfinite(values).all(axis=1))
        others = f", as do {counted(len(rows) - 1, 'other')}" if len(rows) > 2 else ""
        raise InputError(
            f"{vectors.called(int(rows[0]))} has a value that is NaN, infinite or missing{others}. "
            "Extract it again, or leave it out."
        )


def check_not_zero(vectors: Vectors) -> None:
    """Before a mean or a centring can hide it: an extractor that fails often writes zeros."""
    if (is_zero := ~vectors.values.any(axis=1)).any():
        raise InputError(
            f"{vectors.called(int(is_zero.argmax()))} is all zeros, so it has no cosine. Extract "
            "it again, or leave it out."
        )


def float_type(dtype: np.dtype[Any]) -> type[np.floating]:
    """Double precision only for values that have it."""
    return np.float64 if dtype.kind == "f" and dtype.itemsize >= 8 else np.float32


def is_one_vector(shape: tuple[int, ...]) -> bool:
    """Whether it is (d,), or that with the axes of length 1 that a network leaves before it."""
    return bool(shape) and math.prod(shape[:-1]) == 1


def as_matrix(array: Array, name: str, *, copy: bool | None = None) -> Array:
    """One vector or many as `Vectors.values`. Ask for a copy unless the array is ours."""
    _check_numbers(array, name)
    if array.ndim == 0 or (array.ndim > 2 and not is_one_vector(array.shape[1:])):
        raise InputError(
            f"{name} has shape {array.shape}, and must have one row for each vector."
            + (f" {POOL_THEM}." if array.ndim else "")
        )
    values = np.array(array, float_type(array.dtype), order="C", copy=copy)
    return values.reshape(math.prod(array.shape[:-1]), array.shape[-1])


def as_vector(array: Array, name: str) -> Array:
    """What must be a single vector, with one axis."""
    _check_numbers(array, name)
    if not is_one_vector(array.shape):
        raise not_one_vector(name, array.shape)
    return array.reshape(-1)


def not_one_vector(name: str, shape: tuple[int, ...]) -> InputError:
    if not shape:
        return InputError(f"{name} is a single number. Give a row of values for each vector.")
    return InputError(f"{name} has shape {shape}, and must be one vector. {POOL_THEM}.")


def _check_numbers(array: Array, name: str) -> None:
    if array.dtype.kind not in "fiu":
        kinds = {"b": "true and false", "c": "complex numbers", "U": "text", "S": "text"}
        what = kinds.get(array.dtype.kind, "other objects")
        raise InputError(f"{name} must hold real numbers, not {what}. Give the embeddings.")


def stacked(
    parts: Iterable[tuple[int, Array]], called: Callable[[int], str], expected: int = 0
) -> Array:
    """One matrix of single vectors or blocks of them, each given with the row where it starts.

    It starts with room for the `expected` rows. Beyond those it grows, in place if the system can.
    """
    values: Array = np.empty((0, 0), np.float32)
    first = rows = 0
    for row, part in parts:
        if not rows:
            values, first = np.empty((expected, part.shape[-1]), float_type(part.dtype)), row
        if part.shape[-1] != values.shape[1]:
            raise InputError(
                f"{called(row)} has {counted(part.shape[-1], 'value')}, and {called(first)} has "
                f"{values.shape[1]:,}. Give vectors that one extractor made."
            )
        if part.itemsize > values.itemsize and part.dtype.kind == "f":
            with np.errstate(invalid="ignore"):  # rows that are not yet filled hold any bits
                values = values.astype(np.float64, copy=False)
        stop = row + (len(part) if part.ndim == 2 else 1)
        if stop > len(values):
            values.resize((max(stop, rows + rows // 8), values.shape[1]), refcheck=False)
        values[row:stop] = part
        rows = max(rows, stop)
    values.resize((rows, values.shape[1]), refcheck=False)
    return values
