"""Vectors, and Kaldi's files of them, written with no code of the package."""

import struct
from pathlib import Path

import numpy as np
import pytest

from fastpsr import InputError
from fastpsr.loading.vectors import read_vectors
from fastpsr.sheets.hints import Hints

X = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
IDS = ["u3", "u1", "é2", "u10", "u0"]


def binary(values, kind="FV"):
    values = np.asarray(values, "<f8" if kind[0] == "D" else "<f4")
    shape = np.atleast_2d(values).shape if kind[1] == "M" else values.shape
    sizes = b"".join(struct.pack("<bi", 4, size) for size in shape)
    return b"\0B" + kind.encode() + b" " + sizes + values.tobytes()


def text(values, kind="V"):
    start = " [\n  " if kind == "M" else " [ "
    return (start + " ".join(repr(float(value)) for value in values) + " ]\n").encode()


def write_ark(path, ids=IDS, vectors=X, encode=binary):
    """Returns the lines of its scp."""
    data, lines = bytearray(), []
    for id_, vector in zip(ids, vectors, strict=True):
        data += f"{id_} ".encode()
        lines.append(f"{id_} {path}:{len(data)}\n")
        data += encode(vector)
    Path(path).write_bytes(data)
    return lines


def read(source):
    return read_vectors(source, "the set", Hints())


def check(source, values=X, ids=IDS, columns=None):
    vectors = read(source)
    np.testing.assert_array_equal(vectors.vectors, values, strict=True)
    assert type(vectors.vectors) is np.ndarray
    assert vectors.vectors.flags.c_contiguous
    assert vectors.vectors.flags.writeable
    assert (vectors.ids if vectors.has_ids else None) == ids
    assert {name: own.values.to_pylist() for name, own in vectors.columns.items()} == (
        columns or {}
    )
    return vectors


def refused(source, message):
    with pytest.raises(InputError, match=message):
        read(source)
