"""Filtered HDF5 datasets read as h5py reads them, and each chunk is decoded once in a pass."""

import ctypes
import gc
import itertools
import pickle
import zlib
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastpsr import InputError
from fastpsr.engine import chunk_cache, codecs, columns
from fastpsr.engine.datasets import Decoded, Filtered, as_column
from fastpsr.engine.files import File

pytestmark = pytest.mark.usefixtures("here")
ORDERS = [
    order
    for count in (1, 2, 3)
    for order in itertools.permutations(["shuffle", "deflate", "fletcher32"], count)
]


def write(data, chunks, filters, adjust=None):
    layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    layout.set_chunk(chunks)
    for name in filters:
        getattr(layout, f"set_{name}")()
    if adjust:
        adjust(layout)
    with h5py.File("s.h5", "w") as file:
        kind = h5py.h5t.py_create(data.dtype, logical=True)
        made = h5py.h5d.create(file.id, b"s", kind, h5py.h5s.create_simple(data.shape), layout)
        h5py.Dataset(made)[...] = data


def opened():
    with h5py.File("s.h5") as file:
        return as_column(file["s"], File.at("s.h5"))


def check_against_h5py(column):
    with h5py.File("s.h5") as file:
        expected = file["s"][:]
    rows = len(expected)
    edges = np.sort(np.random.default_rng(0).integers(0, rows + 1, (20, 2))).tolist()
    for start, stop in [*edges, (0, rows), (3, 3), (rows, rows)]:
        assert_array_equal(column.read(start, stop), expected[start:stop], strict=True)


def values(shape, dtype="f4"):
    return np.random.default_rng(1).integers(-3, 4, shape).astype(dtype)


@pytest.mark.parametrize("filters", ORDERS, ids="-".join)
@pytest.mark.parametrize("dtype", ["f4", ">f8", "?", "S3"])
@pytest.mark.parametrize(
    ("shape", "chunks"), [((20_000,), (4099,)), ((150, 200), (67, 63)), ((128, 128), (64, 64))]
)
@pytest.mark.sampled
def test_every_order_of_filters(filters, dtype, shape, chunks):
    write(values(shape, dtype), chunks, filters)
    column = opened()
    assert isinstance(column, Filtered) or filters == ("shuffle",)
    check_against_h5py(pickle.loads(pickle.dumps(column)))


@pytest.mark.parametrize("word", [0, 0xFFFF, 0x0101])
@pytest.mark.parametrize("size", [0xFFFF, 34_000_000])
def test_checksums_of_zero_and_of_the_modulus(word, size):
    write(np.full(size, word, "u2"), (size,), ["fletcher32"])
    assert (opened().read(0, size) == word).all()


def test_a_chunk_can_skip_any_filter():
    data = values(4096)
    write(np.zeros(4096, "f4"), (1024,), ["shuffle", "deflate"])
    with h5py.File("s.h5", "r+") as file:
        for mask, chunk in enumerate(data.reshape(4, -1)):
            stored = (chunk if mask & 1 else chunk.view("u1").reshape(-1, 4).T).tobytes()
            stored = stored if mask & 2 else zlib.compress(stored)
            file["s"].id.write_direct_chunk((1024 * mask,), stored, mask)
    assert isinstance(opened(), Filtered)
    assert_array_equal(opened().read(0, 4096), data)
    check_against_h5py(opened())


@pytest.mark.parametrize("filters", [["shuffle"], ["shuffle", "deflate", "fletcher32"]])
@pytest.mark.parametrize("shape", [(100, 128), (128, 100)])
def test_edge_chunks_that_the_writer_left_unfiltered(filters, shape):
    set_options = getattr(ctypes.CDLL(h5py.h5p.__file__), "H5Pset_chunk_opts", None)
    if not set_options:
        pytest.skip("HDF5's own functions cannot be reached here")
    write(
        values(shape), (64, 64), filters, lambda layout: set_options(ctypes.c_int64(layout.id), 2)
    )
    assert isinstance(opened(), Decoded)
    check_against_h5py(opened())


@pytest.mark.parametrize("filters", [["deflate"], ["fletcher32"], ["deflate", "fletcher32"]])
@pytest.mark.parametrize("place", [0, 100, -1])
def test_a_damaged_chunk_is_refused_by_name_each_time(filters, place):
    write(values((128, 192)), (64, 64), filters)
    with h5py.File("s.h5", "r+") as file:
        stored = bytearray(file["s"].id.read_direct_chunk((64, 128))[1])
        stored[place] ^= 4
        file["s"].id.write_direct_chunk((64, 128), bytes(stored))
    column = opened()
    for start, stop in [(0, 128), (70, 80), (70, 80)]:
        with pytest.raises(InputError, match=r"s.h5 \(dataset /s\) is damaged.*\[64, 128\]"):
            column.read(start, stop)


@pytest.mark.parametrize("size", [4092, 4100])
def test_a_chunk_of_the_wrong_length_is_refused(size):
    write(values(2048), (1024,), ["deflate"])
    with h5py.File("s.h5", "r+") as file:
        file["s"].id.write_direct_chunk((0,), zlib.compress(bytes(size)))
    with pytest.raises(InputError, match=f"holds {size:,} bytes, not 4,096"):
        opened().read(0, 10)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("rows", [7, 100])
def test_a_pass_decodes_each_chunk_once_and_keeps_few(threads, rows, monkeypatch):
    monkeypatch.setattr(columns, "BLOCK_VALUES", rows * 300)
    monkeypatch.setattr(chunk_cache, "_BYTES_FOR_SPENT", 0)
    data, calls, decode = values((2000, 300)), [], codecs.decode
    monkeypatch.setattr(codecs, "decode", lambda *given: calls.append(1) or decode(*given))
    write(data, (40, 32), ["deflate", "fletcher32"])
    column = opened()
    with ThreadPoolExecutor(threads) as pool:
        blocks = list(pool.map(lambda edges: column.read(*edges), columns.ranges(column)))
    assert_array_equal(np.concatenate(blocks), data)
    assert len(calls) == 50 * 10
    assert sum(key == column.key for key, _ in chunk_cache._store._bands) <= 2 * threads + 1


def test_bands_that_are_never_finished_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(chunk_cache, "_BYTES_FOR_A_THREAD", 0)
    write(values(50 * 1024), (1024,), ["deflate"])
    column = opened()
    for start in range(0, 50 * 1024, 1024):
        column.read(start, start + 1)
    assert len(chunk_cache._store._bands) <= chunk_cache._FEWEST_KEPT


@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_a_large_chunk_holds_no_lock_and_goes_with_its_column(compression, monkeypatch):
    monkeypatch.setattr(columns, "BLOCK_VALUES", 100)
    with h5py.File("s.h5", "w") as file:
        file.create_dataset("s", data=values(9000), chunks=(5000,), compression=compression)
    column = opened()
    check_against_h5py(column)
    own = column.key
    h5py.File("s.h5", "w").close()
    with pytest.raises(InputError, match="changed after it was opened"):
        column.read(0, 10)
    del column
    gc.collect()
    assert not any(key == own for key, _ in chunk_cache._store._bands)
