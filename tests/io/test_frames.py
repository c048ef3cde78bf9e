"""Data frames and Parquet files with columns of every kind, and files that are not read."""

import os
import pickle
import zipfile
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastpsr
from fastpsr import InputError, Scores, load
from tests.samples import LABELS, ROWS, SCORES, check, contents, expected, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")
DOUBLE = fastpsr.AffineModel([2], 0)
COLUMNS = {
    "model": [row["e"] for row in ROWS],
    "test": [row["t"] for row in ROWS],
    "score": SCORES,
    "label": [row["word"] for row in ROWS],
    "sex": [row["sex"] for row in ROWS],
}
WOMEN = expected(SCORES[::2], LABELS[::2])


@pytest.mark.parametrize("value", [[0.5, 1.5], {"rate": 8000}, b"\xff\xfe"], ids=repr)
def test_a_column_that_is_not_numbers_or_text_is_only_copied(value):
    table = pa.table(COLUMNS | {"extra": [value] * len(ROWS)})
    pq.write_table(table, "s.parquet")
    for source in (table, pl.from_arrow(table), "s.parquet"):
        fastpsr.save(check(source), "store.h5")
        check("store.h5")
        for name in ("o.csv", "o.parquet"):
            fastpsr.apply(DOUBLE, source, output=name)
            assert contents(load(name)) == expected(2 * SCORES)
        assert pq.read_table("o.parquet")["extra"].to_pylist() == [value] * len(ROWS)


def test_bytes_that_are_text_serve_as_ids():
    ids = {name: [text.encode() for text in COLUMNS[name]] for name in ("model", "test")}
    pq.write_table(pa.table(ids | {"score": SCORES}), "s.parquet")
    check("s.parquet", key=write("k", "{e} {t} {word}", shuffled=True))


@pytest.mark.parametrize("enum", [False, True])
def test_the_categories_of_polars(enum):
    frame = pl.DataFrame(COLUMNS).with_columns(
        pl.col(name).cast(pl.Enum(["unused", *set(COLUMNS[name])]) if enum else pl.Categorical)
        for name in ("model", "test", "label", "sex")
    )
    frame.write_parquet("s.parquet")
    for source in (frame, "s.parquet"):
        assert contents(check(source).where(sex="f")) == WOMEN
        check(write("s", "{e} {t} {s}", shuffled=True), key=source)
        for name in ("o.csv", "o.parquet", "o.h5"):
            fastpsr.apply(DOUBLE, source, output=name)
            assert contents(load(name)) == expected(2 * SCORES)
    scores = Scores.from_labels(frame["score"], frame["label"], conditions={"sex": frame["sex"]})
    assert contents(scores.where(sex="f")) == WOMEN
    people = frame.select("model", "sex").unique()
    scores = check(write("s", "{e} {t} {s} {word}"), meta=people)
    assert contents(scores.where(enrol_sex="f")) == WOMEN


def test_a_parquet_file_whose_name_is_not_utf8():
    scores, people = os.fsdecode(b"s\xe9.parquet"), os.fsdecode(b"m\xe9.parquet")
    pl.DataFrame(COLUMNS).drop("sex").write_parquet("s")
    pl.DataFrame(COLUMNS).select("model", "sex").unique().write_parquet("m")
    try:
        Path("s").rename(scores)
        Path("m").rename(people)
    except OSError:
        pytest.skip("this file system takes only UTF-8")
    assert contents(check(scores, meta=people).where(enrol_sex="f")) == WOMEN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), r"an \.xls workbook"),
        (pickle.dumps(SCORES), "a pickle"),
        (pickle.dumps(SCORES, 2), "a pickle"),
        ("content.xml", "an OpenDocument file"),
        ("xl/workbook.bin", "a binary workbook"),
        ("scores/data.pkl", "a PyTorch file"),
        ("scores.csv", "a zip archive"),
    ],
    ids=["xls", "pickle", "old pickle", "ods", "xlsb", "torch", "zip"],
)
def test_a_format_that_is_not_read_is_named(content, message):
    if isinstance(content, bytes):
        Path("f").write_bytes(content)
    else:
        with zipfile.ZipFile("f", "w") as archive:
            archive.writestr(content, "")
    with pytest.raises(InputError, match=f"f is {message}"):
        load("f")
    with pytest.raises(InputError, match=f"f is {message}"):
        load(write("s", "{e} {t} {s} {word}"), meta="f")
