"""`--where` beyond equality."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastpsr
from fastpsr import InputError, Scores
from fastpsr.engine import fields
from fastpsr.trials import filters

pytestmark = pytest.mark.usefixtures("here")

rng = np.random.default_rng(0)
T = pd.DataFrame({"score": rng.normal(size=400).round(5), "label": rng.integers(2, size=400)})
T["dur"], T["room"] = rng.integers(1, 40, 400) / 10, rng.integers(4, size=400)
T["age"], T["snr<5"] = rng.choice(["<18", "adult"], 400), rng.choice(["yes", "no"], 400)


@pytest.mark.parametrize(
    ("clauses", "query"),
    [
        (["dur>=1.1", "dur < 3"], "1.1 <= dur < 3"),
        (["dur>1.1", "dur<=3", "dur!=2"], "1.1 < dur <= 3 and dur != 2"),
        (["room!=0,1", "room!=3"], "room == 2"),
        (["age=<18"], "age == '<18'"),
        (["age!=<18", "snr<5=yes"], "age == 'adult' and `snr<5` == 'yes'"),
    ],
)
@pytest.mark.usefixtures("small_blocks")
def test_clauses_keep_what_pandas_keeps(clauses, query, cli):
    T.to_csv("t.csv", index=False)
    assert cli("import", "t.csv", *(f"--where={c}" for c in clauses), "-o", "t.h5").code == 0
    stored = fastpsr.load("t.h5")
    assert_array_equal(stored.arrays()[0], T.query(query).score)
    assert f"stored with --where {clauses[0]}" in stored.description


@pytest.mark.parametrize(
    ("clauses", "fault"),
    [
        (["dur<x"], "one number"),
        (["dur<1,5"], "one number"),
        (["dur<nan"], "one number"),
        (["1<dur<3"], "two clauses"),
        (["dur<1", "dur<2"], "twice"),
        (["room!=9"], "no trial has room = '9'"),
        (["age<18"], "has the text '<18' at line 2 of t.csv"),
    ],
)
def test_bad_clauses(clauses, fault, cli):
    T.to_csv("t.csv", index=False)
    assert fault in cli("info", "t.csv", *(f"--where={c}" for c in clauses)).err


def test_real_numbers_are_not_coded_and_keep_their_precision(monkeypatch):
    dur = np.where(T.room == 0, np.nan, T.dur).astype(np.float32)
    scores = Scores.from_labels(T.score, T.label, conditions={"dur": dur, "room": T.room})
    monkeypatch.setattr(fields, "MOST_VALUES", 10)
    monkeypatch.setattr(filters, "FEW_VALUES", 10)
    expected = T.query("room != 0 and dur <= 1.1").score
    assert_array_equal(scores.where(dur={"<=": 1.1}, room={"!=": 0}).arrays()[0], expected)
    assert_array_equal(scores.where(dur={"<=": 1.1, "!=": np.nan}).arrays()[0], expected)
    with pytest.raises(InputError, match=f"not a number in {sum(T.room == 0)} trials"):
        scores.where(dur={"<=": 1.1})
    with pytest.raises(InputError, match="tested by '=>'"):
        scores.where(dur={"<": 3, "=>": 1})
