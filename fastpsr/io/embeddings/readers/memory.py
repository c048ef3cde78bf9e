"""Embeddings that are in memory: arrays, tensors, lists, mappings and data frames."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.arrays import as_array, without_tensors
from fastpsr.engine.fields import to_text
from fastpsr.errors import InputError
from fastpsr.io.embeddings.readers.frames import read_frame
from fastpsr.io.embeddings.vectors import Vectors, as_matrix, as_vector, called, stacked


def read_memory(source: Any, name: str) -> Vectors:
    if isinstance(source, Mapping):
        ids = [to_text(without_tensors(key)) for key in source]
        return Vectors(name, "mapping", _one_by_one(source.values(), name, ids), ids)
    if hasattr(source, "to_frame"):  # a series, which is one vector or a column of them
        if np.asarray(source).dtype.kind == "O":
            return read_frame(source.to_frame(), name)
    elif hasattr(source, "__arrow_c_stream__"):
        return read_frame(source, name)

    if isinstance(source, np.ndarray) and source.dtype.kind == "O":
        source = source.tolist()
    if isinstance(source, list | tuple):
        if source and _array(source[0], called(name, None, 0)).ndim:
            return Vectors(name, "array", _one_by_one(source, name, None))
    elif not hasattr(source, "shape"):
        raise InputError(
            f"{name} must be a path, an array, a tensor, a data frame or a mapping from ids to "
            f"vectors, not a {type(source).__name__}."
        )
    return Vectors(name, "array", as_matrix(_array(source, name), name, copy=True))


def _one_by_one(vectors: Iterable[Any], name: str, ids: list[str] | None) -> Array:
    named = partial(called, name, ids)

    def vector(row: int, values: Any) -> tuple[int, Array]:
        title = named(row)
        return row, as_vector(_array(values, title), title)

    return stacked((vector(*each) for each in enumerate(vectors)), named)


def _array(values: Any, name: str) -> Array:
    """With NaN for what is masked, which is then refused."""
    array = as_array(values, name)
    if np.ma.is_masked(array):
        return np.ma.filled(array.astype(np.float64), np.nan)
    return np.asarray(array)
