from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastpsr
from fastpsr import FastpsrWarning, InputError, load
from fastpsr.loading import grids, joins
from tests.samples import LABELS, ROWS, SCORES, check, contents, expected, in_bands, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")

KALDI, KEY = "{e} {t} {s}", "{e} {t} {word}"


@pytest.fixture(autouse=True, params=["in a grid", "in bands", "in buckets"])
def either_way(request, monkeypatch):
    if request.param == "in buckets":
        monkeypatch.setattr(grids, "MOST_BYTES", 0)
    elif request.param == "in bands":
        in_bands(monkeypatch)


def test_files_in_the_same_order_skip_the_join(monkeypatch):
    monkeypatch.setattr(joins, "match", None)
    check(write("s", KALDI), key=write("k", KEY))


def test_systems_join_in_any_order_and_keep_their_columns():
    first, second = write("a", KALDI), write("b", "{q} {e} {t}", ROWS[::-1])
    both = np.c_[SCORES, [float(row["q"]) for row in ROWS]]
    assert contents(load(first, second, key=write("k", KEY, shuffled=True))) == expected(both)
    scores = load(write("a", "model,segment,score,sex\n{e},{t},{s},{sex}"), key="k").where(sex="m")
    assert contents(scores) == expected(SCORES[1::2], LABELS[1::2])


def test_rows_without_ids_pair_by_position():
    assert "paired by row" in check(write("s", "{s}"), key=write("k", "{bit} {e} {t}")).description
    with pytest.raises(InputError, match="240 trials and s has 239"):
        load(write("s", "{s}", ROWS[1:]), key="k")


def test_a_missing_score_is_fatal_unless_allowed():
    write("s", KALDI, ROWS[5:], shuffled=True)
    with pytest.raises(
        InputError, match=r"5 trials .*'spk0 seg000' at line 1 of k.*--allow-missing"
    ):
        load("s", key=write("k", KEY))
    with pytest.warns(FastpsrWarning, match="left out 5 trials"):
        assert contents(load("s", key="k", allow_missing=True)) == expected(SCORES[5:], LABELS[5:])


def test_scores_that_the_key_does_not_name_are_counted():
    with pytest.warns(FastpsrWarning, match="left out 40 scores"):
        scores = load(write("s", KALDI), key=write("k", KEY, ROWS[40:], shuffled=True))
    assert contents(scores) == expected(SCORES[40:], LABELS[40:])


@pytest.mark.parametrize("culprits", ["s", "k", "sk"])
@pytest.mark.parametrize("copies", [1, 2000])
def test_a_repeated_trial_is_named(culprits, copies):
    for name, template in (("s", KALDI), ("k", KEY)):
        write(name, template, ROWS + [ROWS[17]] * copies * (name in culprits))
    with pytest.raises(
        InputError, match=rf"{culprits[-1]} has 1 trial more than once.*'spk5 seg001' at line 241"
    ):
        load("s", key="k")


def test_ids_that_never_match_show_both_sides():
    with pytest.raises(InputError, match=r"'spk0 seg000'.*No id matches.*'spk0 seg000\.wav'"):
        load(write("s", "{e} {t}.wav {s}"), key=write("k", KEY))


def test_inline_labels_must_agree():
    flipped = [ROWS[0] | {"bit": 1 - ROWS[0]["bit"]}, *ROWS[1:]]
    with pytest.raises(InputError, match="labels of 1 trial differ"):
        load(
            write("a", "{e} {t} {bit} {s}"), write("b", "{e} {t} {bit} {s}", flipped, shuffled=True)
        )


def test_a_bad_score_is_located_in_its_own_file():
    write("s", KALDI, [*ROWS[:9], ROWS[9] | {"s": "nan"}, *ROWS[10:]])
    with pytest.raises(InputError, match="line 10 of s, is NaN"):
        fastpsr.fit(load("s", key=write("k", KEY, shuffled=True)))


def test_ids_are_not_run_together():
    ids = [("a", "bc"), ("ab", "c"), ("abcdefgh", "i"), ("abcdefg", "hi"), ("bc", "a")]
    Path("s").write_text("".join(f"{a} {b} {i}.5\n" for i, (a, b) in enumerate(ids)))
    Path("k").write_text("".join(f"{a} {b} {int(a == 'ab')}\n" for a, b in reversed(ids)))
    assert contents(load("s", key="k"))[-1] == (True, 1.5)


@pytest.mark.parametrize("index", ["u", "i"])
def test_ids_in_a_pandas_index_are_joined(index):
    frame = pd.DataFrame({"score": SCORES, "label": LABELS}, [row[index] for row in ROWS])
    scores, key = (frame[[name]].sample(frac=1, random_state=i) for i, name in enumerate(frame))
    assert not scores.index.equals(key.index)
    scores.to_csv("s.csv"), key.to_csv("k.csv")
    check("s.csv", key="k.csv")
    check(scores, key=key)


def test_ids_survive_a_store_whatever_their_names():
    (
        write("s", "left,right,score\n{e},{t},{s}"),
        write("k", "left,right,label\n{e},{t},{word}", shuffled=True),
    )
    fastpsr.apply(fastpsr.AffineModel([1], 0), "s", output="s.h5")
    check("s.h5", key="k")
    check("s.h5", key="k", ids="left,right", key_ids="left,right")
    np.savez(
        "s.npz", scores=SCORES, enroll_ids=[r["e"] for r in ROWS], test_ids=[r["t"] for r in ROWS]
    )
    check("s.npz", key=write("k", KEY, shuffled=True))


def test_a_file_without_ids_does_not_turn_off_the_others_join():
    np.save("b.npy", SCORES)
    assert contents(load(write("a", KALDI), "b.npy", key=write("k", KEY))) == expected(
        np.c_[SCORES, SCORES]
    )
    with pytest.raises(InputError, match=r"b\.npy has no ids"):
        load(write("a", KALDI, shuffled=True), "b.npy", key="k")


def test_a_key_may_give_only_conditions():
    scores = check(
        write("s", "{e} {t} {s} {word}"),
        key=write("k", "model,test,sex\n{e},{t},{sex}", shuffled=True),
    )
    assert contents(scores.where(sex="f")) == expected(SCORES[::2], LABELS[::2])


def test_a_shared_condition_is_not_mistaken_for_an_id():
    (
        write("s", "wav,sex,score\n{u},{sex},{s}"),
        write("k", "clip,sex,label\n{u},{sex},{word}", ROWS[2:] + ROWS[:2]),
    )
    with pytest.raises(InputError, match="--ids"):
        load("s", key="k")
    check("s", key="k", ids="wav", key_ids="clip")


def test_a_speaker_pattern_that_splits_target_trials_is_remarked_once():
    write("s", "{e}-a {true}-b {s} {word}")
    check("s", speaker_pattern="^[^-]+")
    with pytest.warns(FastpsrWarning) as caught:
        fastpsr.evaluate(load("s", speaker_pattern=".+"), bootstrap=20)
    (said,) = (str(each.message) for each in caught if "each side" in str(each.message))
    assert f"'.+' gives {LABELS.sum()} target trials" in said and "-a' and 'spk" in said
    with pytest.raises(InputError, match="--ids"):
        load(write("s", "{s} {word}"), speaker_pattern=".+")
