"""The scores of a class as a single row, or as one column of a table."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastpsr
from fastpsr import FastpsrWarning, InputError, load
from fastpsr.sheets.text import single_row, streams
from tests.samples import LABELS, SCORES, check, contents, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")

TAR, NON = SCORES[LABELS], SCORES[~LABELS]
TABLE = pd.DataFrame({"same": pd.Series(TAR), "different": pd.Series(NON)})


def row(name, values, gap=",", end="\n"):
    Path(name).write_bytes((gap.join(map(str, values)) + end).encode())
    return name


@pytest.mark.parametrize("gap", [",", ", ", " ", "   ", "\t", ";"])
@pytest.mark.parametrize("end", ["", "\n", "\r\n\r\n"])
def test_a_single_row(gap, end):
    check(tar=row("t", TAR, gap, end), non=row("n", NON, gap, gap + end))
    check(row("s", SCORES, gap, end), key=row("k", LABELS.astype(int), gap, end))
    fastpsr.apply(fastpsr.AffineModel([0], 0.5), "s", output="out")
    wanted = row("w", [0.5] * len(SCORES), gap.replace("   ", " "), end)
    assert Path("out").read_bytes() == Path(wanted).read_bytes()


def test_a_row_may_be_longer_than_any_other_line(monkeypatch):
    monkeypatch.setattr("fastpsr.sheets.text.streams.LONGEST_LINE", 100)
    values = np.arange(3000) / 8
    scores = load(tar=row("t", values), non=row("n", [-1, -2, -3], " "))
    assert scores.arrays()[0].tolist() == [*values, -1, -2, -3]


@pytest.mark.parametrize("unit", [b"0.5,", b"x", b" "])
def test_a_single_row_beyond_the_limit_is_refused(unit, monkeypatch):
    monkeypatch.setattr(single_row, "LONGEST_ROW", 1 << 20)
    monkeypatch.setattr(streams, "LONGEST_LINE", 1 << 16)
    Path("tar.gz").write_bytes(gzip.compress(unit * (2 << 20) + b"\n"))
    with pytest.raises(InputError, match=r"longer than 1 MiB.*one trial on each line"):
        load(tar="tar.gz", non=row("non", NON))


def test_a_row_with_decimal_commas_or_a_gap():
    Path("n").write_text("-1,5;0,25\n")
    scores = load(tar=row("t", ["1,5", "2,25"], " "), non="n")
    assert scores.arrays()[0].tolist() == [1.5, 2.25, -1.5, 0.25]
    for gap in ("NaN", ""):
        with pytest.raises(InputError, match="field 2 of t, is NaN"):
            fastpsr.evaluate(load(tar=row("t", [1.5, gap, 2.5]), non="n"))


def test_one_trial_is_not_a_row_of_scores():
    Path("s").write_text("12 31 0.5\n")
    fastpsr.apply(fastpsr.AffineModel([2], 0.5), "s", output="out")
    assert Path("out").read_text() == "12 31 1.5\n"
    scores = load(tar=row("t", [1.5, 2.5]), non=row("n", [-1.5, 0.5]), score="1,2")
    assert contents(scores) == [(False, -1.5, 0.5), (True, 1.5, 2.5)]


SAVERS = {
    "CSV": lambda table: table.to_csv("f", index=False),
    "CSV with an index": lambda table: table.to_csv("f"),
    "TSV": lambda table: table.to_csv("f", sep="\t", index=False),
    "semicolons": lambda table: table.to_csv("f", sep=";", decimal=",", index=False),
    "Parquet": lambda table: table.to_parquet("f"),
}


@pytest.mark.parametrize("form", SAVERS)
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("names", [["same", "different"], ["H1", "H2"]])
def test_a_column_for_each_class(form, order, names):
    SAVERS[form](TABLE.set_axis(names, axis=1).iloc[:, ::order])
    check(tar=f"f:{names[0]}", non=f"f:{names[1]}")


def test_columns_by_number_and_their_llrs():
    TABLE.to_csv("f", header=False, index=False)
    check(tar="f:1", non="f:2")
    fastpsr.apply(fastpsr.AffineModel([1], 0), tar="f:1", non="f:2", output="out.csv")
    check("out.csv")


def test_padding_is_reported_and_a_gap_is_no_padding():
    TABLE.to_csv("f", index=False, na_rep="NA")
    with pytest.warns(FastpsrWarning, match=f"'NA' at the end of f:same .* {len(TAR)} scores"):
        check(tar="f:same", non="f:different")
    Path("f").write_text("same,different\n1.5,0.5\n,-1.5\n2.5,0.25\n")
    with pytest.raises(InputError, match="line 3 of f, is NaN"):
        fastpsr.evaluate(load(tar="f:same", non="f:different"))


def test_columns_that_are_refused():
    TABLE.to_csv("f", index=False)
    with pytest.raises(InputError, match=r"no column 'sam'.*'same', 'different'"):
        load(tar="f:sam", non="f:different")
    Path("f").write_text("same,different\nnats,nats\n1.5,0.5\n2.5,0.25\n")
    with pytest.raises(InputError, match="'nats' at line 2"):
        load(tar="f:same", non="f:different")
    with pytest.raises(InputError, match="--score"):
        load(write("s", "utt,a\n{u},{s}") + ":a", key=write("k", "{u} {word}"))


@pytest.mark.parametrize("non", ["non.csv", "non.npz"])
def test_each_class_may_have_its_columns_in_an_order_of_its_own(non):
    Path("tar.csv").write_text("enrol,score,test\n1,0.5,2\n")
    Path("non.csv").write_text("score,test,enrol\n-3.5,4,3\n")
    np.savez("non.npz", score=[-3.5], test=[4], enrol=[3])
    double = fastpsr.AffineModel([2], 0)
    fastpsr.apply(double, tar="tar.csv", non=non, output="out.csv", format="text")
    lines = Path("out.csv").read_text().splitlines()
    assert lines[0] == "enrol,score,test,label"
    assert sorted(lines[1:]) == ["1,1,2,target", "3,-7,4,nontarget"]


def test_weights_of_one_class_alone_are_not_ignored():
    Path("tar.csv").write_text("score,trial_weight\n1.5,9\n-1,1\n")
    Path("non.csv").write_text("score\n-1.5\n0.5\n")
    with pytest.raises(InputError, match=r"tar.csv has the column 'trial_weight', and non.csv"):
        fastpsr.load(tar="tar.csv", non="non.csv")
