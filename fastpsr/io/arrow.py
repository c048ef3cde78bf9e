"""Between Arrow and NumPy by their buffers. Arrow's own conversions import pandas."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from fastpsr._types import Array
from fastpsr.engine.fields import to_text
from fastpsr.kernels.jit import read_only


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
    """Numbers, of which none is null."""
    kind = "f" if pa.types.is_floating(array.type) else str(array.type)[0]  # as in int8 or uint8
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def from_texts(texts: Iterable[str]) -> pa.Array:
    encoded = [text.encode("utf-8", "replace") for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return from_bytes(np.frombuffer(b"".join(encoded), np.uint8), ends)


def from_bytes(data: Array, ends: Array) -> pa.Array:
    return pa.StringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(data))


def to_bytes(texts: pa.Array) -> tuple[Array, Array]:
    """The bytes of strings, and the edges between them."""
    _, ends, data = texts.buffers()
    edges = np.frombuffer(ends, np.int32, len(texts) + 1, 4 * texts.offset)  # in bytes
    return read_only(np.frombuffer(data or b"", np.uint8)), read_only(edges)


def as_text(array: pa.Array | Array) -> pa.Array:
    """Any column as strings, with an empty one for each null."""
    column: pa.Array = from_numpy(array) if isinstance(array, np.ndarray) else array
    texts = column.cast(pa.string())
    return texts.fill_null("") if texts.null_count else texts
