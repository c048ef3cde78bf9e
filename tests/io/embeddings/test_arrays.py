import pickle
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.io.embeddings.writers import IDS, X, check, refused

pytestmark = pytest.mark.usefixtures("here")
SPEAKERS = ["a", "a", "b", "b", "c"]


def write_npz(arrays):
    with Path("x").open("wb") as stream:
        np.savez_compressed(stream, **arrays)


def write_hdf5(arrays):
    with h5py.File("x", "w", track_order=True) as file:
        for name, values in arrays.items():
            file[name] = values


@pytest.fixture(params=[write_npz, write_hdf5])
def write(request):
    return request.param


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (X, X),
        (X.astype(">f8"), X.astype(np.float64)),
        (X.astype(np.float16), X.astype(np.float16).astype(np.float32)),
        (np.int64([[1, -2]]), np.float32([[1, -2]])),
        (np.asfortranarray(X), X),
        (X[:, None], X),
        (X[0], X[:1]),
    ],
)
def test_npy(saved, expected):
    np.save("x.npy", saved)
    assert check("x.npy", expected, None).called(3) == "row 3 of x.npy"


def test_npy_of_records():
    np.save("x.npy", np.array(list(zip(IDS, X, strict=True)), [("id", "U3"), ("v", "f4", 4)]))
    check("x.npy")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (np.ones((3, 20, 4)), r"shape \(3, 20, 4\).*frames"),
        (np.ones((3, 1)), "only one value"),
        (np.ones((0, 4)), "no vectors"),
        (np.array(IDS), "real numbers, not text"),
        (np.array({"a": X[0]}), "pickled objects"),
    ],
)
def test_faults_of_npy(saved, message):
    np.save("x.npy", saved)
    refused("x.npy", message)


@pytest.mark.parametrize("end", [20, -3])
def test_files_cut_short(write, end):
    write({"v": X})
    np.save("x.npy", X)
    for path in Path("x"), Path("x.npy"):
        path.write_bytes(path.read_bytes()[:end])
        refused(path, "cut short|truncated|damaged")


def test_a_matrix_with_lists(write):
    seconds = np.float32([1, 2.1, 3, 4, 5])
    write({"emb": X, "Utt-ID": IDS, "spk_ids": SPEAKERS, "Dur": seconds, "mean": X[0], "n": 5})
    check("x", columns={"speaker": SPEAKERS, "dur": ["1", "2.1", "3", "4", "5"]})


def test_ids_are_known_by_a_familiar_name(write):
    write({"arr_0": X, "arr_1": IDS, "room": SPEAKERS})
    check("x", ids=None, columns={"arr_1": IDS, "room": SPEAKERS})
    write({"v": X, "ids": np.arange(5)})
    check("x", ids=list("01234"))
    write({"v": X, "speakers": IDS})
    check("x", ids=None, columns={"speaker": IDS})
    write({"v": X[:1], "ids": IDS[:1]})
    check("x", X[:1], IDS[:1])


def test_an_array_for_each_id(write):
    ids = ["s1/a", "s1/b", "s2/deep/a", "c", "d"]
    write({id_: X[row] if row % 2 else X[row][None] for row, id_ in enumerate(ids)})
    check("x", ids=ids)
    check("x:s1", X[:2], ["a", "b"])
    check("x:/s1/b", X[1:2], None)


@pytest.mark.parametrize("spelling", ["{0}_{1}", "{1}_{0}", "{0}/{1}"])
def test_each_of_two_sets_keeps_its_own_lists(write, spelling):
    sets = {"enrol": (X, IDS, SPEAKERS), "test": (-X, list("vwxyz"), SPEAKERS[::-1])}
    write(
        {
            spelling.format(side, part): values
            for side in sets
            for part, values in zip(["emb", "ids", "spk"], sets[side], strict=True)
        }
    )
    refused("x", "each of .* could be the vectors. Choose one, as in x:")
    for side, (values, ids, speakers) in sets.items():
        check("x:" + spelling.format(side, "emb"), values, ids, {"speaker": speakers})


def test_a_second_matrix_does_not_take_the_ids_of_the_first(write):
    write({"emb": X, "ids": IDS, "cohort": X[:3]})
    check("x:emb")
    check("x:cohort", X[:3], None)
    refused("x:other", "no array 'other'. It has 'emb', 'ids', 'cohort'")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"v": X, "ids": IDS[:4]}, r"4 ids in 'ids', and 'v' has shape \(5, 4\)"),
        ({"v": X.T, "ids": IDS}, "one row for each id"),
        ({"v": X, "ids": SPEAKERS}, "id 'a' is repeated"),
        ({"v": X, "keys": IDS, "utts": IDS}, "each of 'keys', 'utts' could be the ids"),
        ({"a": X[0], "b": X[1, :3]}, "vector 'b' of x has 3 values"),
        ({"a": X[0], "b": X}, r"vector 'b' of x has shape \(5, 4\)"),
        ({"a": X[0], "b": X[1], "c": X}, r"vector 'c' of x has shape \(5, 4\)"),
        ({"a": X, "b": X[:3]}, "frames of features"),
        ({"scores": X[0], "labels": [0, 1, 0, 1]}, "holds scores"),
        ({"tar": X[0], "non": X[1]}, "holds scores"),
        ({"scores": X, "ids": IDS}, "holds scores"),
        ({"ids": IDS}, "no matrix of numbers"),
    ],
)
def test_faults_of_named_arrays(write, arrays, message):
    write(arrays)
    refused("x", message)


def test_a_dataset_that_was_never_written():
    with h5py.File("x", "w") as file:
        file.create_dataset("v", (5, 4), "f4", chunks=(1, 4))[:2] = X[:2]
    refused("x", "not written in full")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_nothing_is_unpickled():
    Path("x.pkl").write_bytes(pickle.dumps(Trap()))
    with zipfile.ZipFile("x.pt", "w") as archive:
        archive.writestr("x/data.pkl", pickle.dumps(Trap()))
    np.save("x.npy", np.array([Trap()]))
    np.savez("x.npz", v=X, ids=np.array([Trap()] * 5))
    for path in "x.pkl", "x.pt", "x.npy", "x.npz":
        refused(path, "can run code. Save")
    assert not Path("ran").exists()
