"""Users' array-likes as checked columns."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastpsr._types import Array
from fastpsr.engine.columns import Column, Computed, InMemory, width
from fastpsr.errors import InputError


def as_column(values: ArrayLike, name: str, *, numeric: bool = True) -> Column:
    """An array-like as a column, without a copy where it is an array already."""
    if "h5py" in sys.modules and isinstance(values, sys.modules["h5py"].Dataset):
        from fastpsr.engine.datasets import borrow

        check_array(name, values.shape, values.dtype.kind if numeric else None)
        return borrow(values)
    array = as_array(values, name, numeric=numeric)
    check_array(name, array.shape, array.dtype.kind if numeric else None)
    return InMemory(array)


def as_array(values: ArrayLike, name: str, *, numeric: bool = True) -> Array:
    """An array-like as an array that keeps its mask or its memory map."""
    try:
        values = without_tensors(values)
        array = values if isinstance(values, np.ndarray) else np.asarray(values)
        return array.astype(np.float64) if numeric and array.dtype.kind == "O" else array
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}.") from None


def without_tensors(values: Any) -> Any:
    """A torch tensor, or each in a list, as an array. Anything else is left as it is.

    NumPy takes no tensor that needs a gradient, is on a GPU, or has a type such as bfloat16.
    """
    torch = sys.modules.get("torch")
    if torch is None:
        return values
    if isinstance(values, torch.Tensor):
        if values.is_floating_point() and values.element_size() < 4:
            values = values.detach().float()  # which is exact
        return values.numpy(force=True)
    containers = torch.Tensor, list, tuple
    if isinstance(values, list | tuple) and values and isinstance(values[0], containers):
        return list(map(without_tensors, values))
    return values


def check_array(name: str, shape: tuple[int, ...] | None, kind: str | None) -> None:
    """Require one or two dimensions and, if the dtype's `kind` is given, real numbers."""
    if kind is not None and kind not in "fiub":
        what = {"c": "complex numbers", "U": "text", "S": "text"}.get(kind, "other objects")
        raise InputError(f"{name} must hold real numbers, not {what}. Convert it to floats.")
    if shape is None or len(shape) not in (1, 2):
        raise InputError(f"{name} has shape {shape}; it must have one row for each trial.")


def one_each(column: Column, scores: Column, name: str) -> Column:
    """The column as one value for each row of scores."""
    if column.shape[0] != scores.shape[0] or width(column) != 1:
        raise InputError(
            f"the scores have shape {scores.shape} and the {name} {column.shape}. "
            f"There must be one row of scores, and one of the {name}, for each trial."
        )
    return column if len(column.shape) == 1 else Computed(np.ravel, (column,))
