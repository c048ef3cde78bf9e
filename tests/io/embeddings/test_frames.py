import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastpsr.formats import parquet
from fastpsr.sheets import frames
from tests.io.embeddings.writers import IDS, X, check, refused

LISTS = X.tolist()
DOUBLES = X.astype(np.float64)


@pytest.fixture(params=["file", "memory"])
def source(request, here, monkeypatch):
    """A table as it is, or as Parquet, read two rows at a time."""
    monkeypatch.setattr(frames, "BATCH_ROWS", 2)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 2)

    def give(table):
        table = pa.table(table) if isinstance(table, dict) else table
        if request.param == "memory":
            return table
        pq.write_table(pa.table(table), "x", row_group_size=3)
        return "x"

    return give


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array(LISTS), DOUBLES),
        (pa.array(LISTS, pa.large_list(pa.float32())), X),
        (pa.array([[0] * 4, *LISTS], pa.list_(pa.float32(), 4))[1:], X),
        (pa.array(X[:, None].tolist()), DOUBLES),
        (pa.FixedShapeTensorArray.from_numpy_ndarray(X), X),
        (pa.array(list(X.astype(np.float16))), X.astype(np.float16).astype(np.float32)),
        (pa.array([[1, -2]] * 5), np.float32([[1, -2]] * 5)),
    ],
)
def test_a_column_of_lists(source, column, expected):
    check(source({"utt": IDS, "embedding": column}), expected)


def test_the_other_columns_are_text(source):
    table = {
        "v": LISTS,
        "id": IDS,
        "Spk ID": pa.array(list("aabbc")).dictionary_encode(),
        "Duration": pa.array([1, 2.1, None, 4, 5], pa.float32()),
        "words": [["a"]] * 5,
    }
    columns = {"speaker": list("aabbc"), "duration": ["1", "2.1", "", "4", "5"]}
    check(source(table), DOUBLES, columns=columns)


def test_numbered_columns_are_in_the_order_of_their_numbers(source):
    values = np.arange(60.0).reshape(5, 12)
    table = dict(sorted((f"e{i}", values[:, i]) for i in range(12)))
    check(source(table | {"id": IDS, "age": [7] * 5}), values, columns={"age": ["7"] * 5})


def test_pandas_index(source):
    frame = pd.DataFrame({"v": list(X)})
    check(source(frame), ids=None)
    check(source(frame.set_axis(IDS)))
    check(source(frame.set_axis(pd.RangeIndex(5, name="id"))), ids=list("01234"))
    check(source(frame.assign(id=IDS).iloc[[3, 0, 1]]), X[[3, 0, 1]], ["u10", "u3", "u1"])
    both = frame.assign(spk=list("aabbc"), clip=IDS).set_index(["spk", "clip"])
    check(source(both), columns={"speaker": list("aabbc")})
    check(source(pd.DataFrame(X, index=IDS)))


def test_frames_and_series_in_memory():
    check(pd.DataFrame(X).assign(id=IDS))
    check(pd.Series(list(X), index=IDS))
    check(pd.DataFrame(X).iloc[0], X[:1], None)
    check(pl.DataFrame({"utt": IDS, "v": X}))
    check(pl.Series(X), ids=None)
    check(pl.Series(LISTS), DOUBLES, None)
    refused(pd.DataFrame({"v": [X, X]}), "cannot read the set as a table")


def test_a_column_is_chosen_by_name(here):
    pq.write_table(pa.table({"id": IDS, "a": LISTS, "b": (-X).tolist()}), "x")
    refused("x", "each of 'a', 'b' could be the vectors")
    assert check("x:b", -DOUBLES).paths == ("x",)
    refused("x:id", "no column of lists called 'id'")
    (here / "x").write_bytes((here / "x").read_bytes()[:-9])
    refused("x", "damaged")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"v": [*LISTS[:3], [], LISTS[4]]}, "vector at index 3 of .* is empty"),
        ({"v": [*LISTS[:3], [1], LISTS[4]]}, "vector 'u10' of .* has 1 value, and vector 'u3'"),
        ({"v": [LISTS] * 5}, "vector at index 0 of .* has 5 rows.*frames"),
        ({"v": LISTS, "utt": IDS}, "each of 'id', 'utt' could be the ids"),
        ({"v": LISTS, "id": [*IDS[:4], None]}, "id of row 4 is empty"),
        ({"v": LISTS, "id": [""] * 5}, "column 'id' of .* should hold the ids, and is empty"),
        ({"e0": X[:, 0], "e1": X[:, 1], "e2": IDS}, "'u3' at index 0 of .* is not a number"),
        (dict.fromkeys(["e0", "e1", "e3"], X[:, 0]), "as in FILE:e0..e3"),
        (dict.fromkeys(["e0", "e1", "f1", "f2"], X[:, 0]), "as in FILE:e0..f2"),
        (dict.fromkeys(["score1", "score2"], X[:, 0]), "cannot tell which of the columns"),
        (dict.fromkeys(["age", "duration"], X[:, 0]), "cannot tell which of the columns"),
        ({"0": range(5), "1": X[:, 0], "2": X[:, 1]}, "as in FILE:1..2"),
        ({"id": [], "v": []}, "holds no embeddings"),
    ],
)
def test_faults(source, columns, message):
    refused(source({"id": IDS} | columns), message)
