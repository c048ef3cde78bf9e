"""Conversions between Arrow and NumPy through raw buffers. Arrow's own would import pandas."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastpsr._types import Array, Mask
from fastpsr.engine.fields import FEW_VALUES, to_text
from fastpsr.kernels.jit import read_only

_AT_ONCE = 1 << 14


class Strings(Sequence[str]):
    """Very many texts, such as a million ids, in a fifth of the memory that a list would take."""

    def __init__(self, array: pa.Array) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, at: Any) -> Any:
        return self.array[at].to_pylist() if isinstance(at, slice) else self.array[at].as_py()

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _AT_ONCE):
            yield from self[start : start + _AT_ONCE]


def to_texts(array: pa.Array) -> Sequence[str]:
    return Strings(array) if len(array) > FEW_VALUES else array.to_pylist()


def from_numpy(values: Array) -> pa.Array:
    """Numbers as they are, and anything else as text."""
    if values.dtype.kind == "b":
        bits = pa.py_buffer(np.packbits(values, bitorder="little"))
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, bits])
    if values.dtype.kind not in "fiu":
        return from_texts(map(to_text, values.tolist()))
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def to_numpy(array: pa.Array) -> Array:
    """A view of a numeric array. The value at a null is undefined."""
    kind = "f" if pa.types.is_floating(array.type) else str(array.type)[0]  # as in int8 or uint8
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def from_texts(texts: Iterable[str]) -> pa.Array:
    if isinstance(texts, Strings):
        return texts.array
    encoded = [text.encode("utf-8", "replace") for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return from_bytes(np.frombuffer(b"".join(encoded), np.uint8), ends)


def from_bytes(data: Array, ends: Array) -> pa.Array:
    return pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(data))


def to_bytes(texts: pa.Array) -> tuple[Array, Array]:
    """The UTF-8 bytes of a string array, and the offsets at which its strings begin and end."""
    _, ends, data = texts.buffers()
    edges = np.frombuffer(ends, np.int32, len(texts) + 1, 4 * texts.offset)  # in bytes
    return read_only(np.frombuffer(data or b"", np.uint8)), read_only(edges)


def as_text(array: pa.Array | Array) -> pa.Array:
    """Any column as strings, with an empty one for each null."""
    column: pa.Array = from_numpy(array) if isinstance(array, np.ndarray) else array
    texts = column.cast(pa.string())
    return texts.fill_null("") if texts.null_count else texts


def to_mask(booleans: pa.Array) -> Mask:
    """A boolean array as a NumPy mask, with False for each null."""
    mask = to_numpy(booleans.cast(pa.uint8())).astype(bool)
    return mask & to_mask(booleans.is_valid()) if booleans.null_count else mask


def taken(values: pa.Array, rows: Array) -> pa.Array:
    """values[rows], with a null for each row that is -1."""
    valid = pa.py_buffer(np.packbits(rows >= 0, bitorder="little"))
    places = pa.py_buffer(rows.clip(0).astype(np.int32, copy=False))
    return values.take(pa.Array.from_buffers(pa.int32(), len(rows), [valid, places]))


def joined(parts: Sequence[pa.Array]) -> pa.Array:
    """The arrays concatenated. With no parts, an empty string array."""
    return parts[0] if len(parts) == 1 else pa.concat_arrays(parts or [from_texts([])])


def encode(column: pa.Array) -> tuple[list[str], Array]:
    """A batch's distinct texts, and each row's position among them."""
    encoded = pc.dictionary_encode(as_text(column))
    return encoded.dictionary.to_pylist(), to_numpy(encoded.indices)
