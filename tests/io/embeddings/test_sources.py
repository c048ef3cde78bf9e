import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from fastpsr import InputError
from tests.io.embeddings.writers import IDS, X, binary, check, read, refused, write_ark

pytestmark = pytest.mark.usefixtures("here")


def save(path, values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, values)


def test_what_is_in_memory_is_copied():
    for source in X, X[:, None], list(X), tuple(X[:, None, None]), np.ma.array(X):
        assert not np.shares_memory(check(source, ids=None).vectors, X)
    assert not np.shares_memory(check(dict(zip(IDS, X, strict=True))).vectors, X)
    check(X.tolist(), X.astype(np.float64), None)
    check([0, 0], np.float32([[0, 0]]), None)
    check({1.0: X[0], b"b": X[1]}, X[:2], ["1", "b"])


def test_tensors_are_given_to_their_own_conversion(monkeypatch):
    class Tensor:
        """One that NumPy cannot convert, like one that needs a gradient."""

        def __init__(self, values):
            self.shape, self.numpy = values.shape, lambda force: values
            self.is_floating_point, self.element_size = lambda: True, lambda: 4

    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor))
    assert not np.shares_memory(check(Tensor(X), ids=None).vectors, X)
    check([Tensor(row) for row in X], ids=None)
    check({id_: Tensor(row[None]) for id_, row in zip(IDS, X, strict=True)})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "the set has no vectors"),
        ({}, "the set has no vectors"),
        (None, "must be a path, an array.*not a NoneType"),
        ([[1, 2], [3]], "row 1 of the set has 1 value, and row 0 of the set has 2"),
        ([X, X], r"row 0 of the set has shape \(5, 4\)"),
        ({"a": X[0], "b": X}, r"vector 'b' of the set has shape \(5, 4\)"),
        ({"a": 1.0, "b": 2.0}, "vector 'a' of the set is a single number"),
        ({1: X[0], "1": X[1]}, "id '1' is repeated"),
        (X * 1j, "not complex numbers"),
    ],
)
def test_faults_in_memory(source, message):
    refused(source, message)


def test_ids_given_afterwards():
    vectors = read(X)
    assert vectors.with_ids(IDS, "utt2spk").called(1) == "vector 'u1' of the set"
    for ids, message in [
        (IDS[:4], "utt2spk has 4 ids, and the set has 5 rows"),
        (list("abcdb"), "'b' is repeated in utt2spk, at rows 1 and 4"),
        (["a", "b", "", "d", "e"], "row 2 is empty in utt2spk"),
    ]:
        with pytest.raises(InputError, match=message):
            vectors.with_ids(ids, "utt2spk")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "x is empty"),
        (b"m1 s1 0.5\n", "holds no embeddings. It has rows like 'm1'"),
        (b"utt1 spk1\n", "holds no embeddings"),
        (b"utt1 -0.5\n", "holds no embeddings"),
        (b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0\1\0", "is not text"),
        (b"MATLAB 5.0".ljust(126) + b"IM", "is damaged"),
    ],
)
def test_other_files(content, message):
    Path("x").write_bytes(content)
    refused("x", message)


def test_paths_that_lead_to_no_file():
    Path("empty").mkdir()
    refused("gone.ark", "cannot read gone.ark")
    refused("*.ark", r"no file matches \*.ark")
    refused("empty", "has no files")


def test_shards_are_joined_in_natural_order():
    Path("d").mkdir()
    files = [f"d/xvector.{job}.ark" for job in (9, 10, 11)]
    for file, rows in zip(files, [slice(2), slice(2, 4), slice(4, 5)], strict=True):
        write_ark(file, IDS[rows], X[rows])
    for source in "d", Path("d"), "ark:d/xvector.*.ark", files:
        assert check(source).paths == tuple(files)
    Path("d/xvector.scp").touch()
    refused("d", r"several kinds: '.ark', '.scp'.*'d/\*\*/\*.ark'")
    Path(files[1]).unlink()
    refused("d/*.ark", "skip '10'")


def test_shards_with_columns_or_without_ids():
    for job, rows in enumerate([slice(4), slice(4, 5)]):
        np.save(f"{job}.npy", X[rows])
        np.savez(f"{job}.npz", v=X[rows], w=-X[rows], ids=IDS[rows], spk=list("aabbc")[rows])
    check("*.npy", ids=None)
    check("*.npz:w", -X, columns={"speaker": list("aabbc")})
    refused(["0.npy", "1.npz:v"], "0.npy has no ids.*1.npz:v has ids and the columns 'speaker'")


def test_faults_across_shards_name_both():
    write_ark("1.ark", IDS[:2], X[:2])
    write_ark("2.ark", IDS[1:], X[1:])
    refused("*.ark", "vector 'u1' of 1.ark and vector 'u1' of 2.ark")
    write_ark("2.ark", IDS[2:], X[2:, :3])
    refused("*.ark", "vector 'é2' of 2.ark has 3 values, and vector 'u3' of 1.ark has 4")


def test_a_file_for_each_vector():
    ids = ["id2/a/00001", "id2/a/00003", "id2/b.wav", "id10/a/00001", "z"]
    for id_, vector in zip(ids, X, strict=True):
        save(f"my [set]/{id_}.npy", vector)
    check("my [set]", ids=ids)
    Path("my [set]").rename("d")
    check("./d/**/*.npy", ids=ids)
    check("d/id*/a/*.npy", X[[0, 1, 3]], [ids[0], ids[1], ids[3]])
    check(["d/z.npy", "d/id2/b.wav.npy"], X[[4, 2]], ["z", "id2/b.wav"])
    Path("d/z.vec").write_bytes(binary(X[0]))
    refused("d/z.*", "id 'z' is repeated")
    save("d/frames.npy", X)
    refused("d/**/*.npy", "d/frames.npy has 5 rows, where 5 other files have one vector")


def test_an_array_name_that_every_file_has_is_no_id():
    Path("d").mkdir()
    np.savez("d/a.npz", embedding=X[0])
    np.savez("d/b.npz", embedding=X[1])
    check("d", X[:2], ["a", "b"])
    check("d:embedding", X[:2], ["a", "b"])


@pytest.mark.parametrize("source", ["x.ark", "x.scp", "x.npy", "x.npz"])
def test_the_vectors_are_never_in_memory_twice(source):
    values = np.ones((500, 4096), np.float32)
    ids = [f"u{i}" for i in range(len(values))]
    Path("x.scp").write_text("".join(write_ark("x.ark", ids, values)[::-1]))
    np.save("x.npy", values)
    np.savez("x.npz", v=values, ids=ids)
    tracemalloc.start()
    try:
        read(source)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert values.nbytes < peak < 1.7 * values.nbytes
