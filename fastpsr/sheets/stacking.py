"""Vectors that arrive one by one, or in blocks, gathered into one matrix."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fastpsr._types import Array
from fastpsr.errors import InputError, counted, listed

POOL_THEM = "If those are frames of features, first make one embedding of each recording"


def called(name: str, ids: list[str] | None, row: int) -> str:
    """A vector that is still being read, for a message."""
    return f"vector {listed([ids[row]])} of {name}" if ids and ids[row] else f"row {row} of {name}"


def float_type(dtype: np.dtype[Any]) -> type[np.floating]:
    """Double precision only for values that have it."""
    return np.float64 if dtype.kind == "f" and dtype.itemsize >= 8 else np.float32


def is_one_vector(shape: tuple[int, ...]) -> bool:
    """Whether it is (d,), or that with the axes of length 1 that a network leaves before it."""
    return bool(shape) and math.prod(shape[:-1]) == 1


def as_matrix(array: Array, name: str, *, copy: bool | None = None) -> Array:
    """One vector or many, as floats with a row for each. Ask for a copy unless it is ours."""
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
