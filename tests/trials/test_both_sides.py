"""Where each side has a column X, plain X is the value that both sides have."""

from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, Scores
from tests.conftest import speaker_trials

pytestmark = [
    pytest.mark.usefixtures("files"),
    pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning"),
]

S, LABELS, (ENROL, TEST) = speaker_trials(speakers=24, n=3000)
LAND = np.resize(["uk", "us", "de", "fr"], 24)  # enough groups to be dealt out
SEX, AGE = np.repeat(["f", "m"], 12), np.arange(24) + 20
SAME = SEX[ENROL] == SEX[TEST]
MIXED = f"the two sides differ in sex in {np.sum(~SAME):,} trials"
FILES = "scores.csv", "--speakers", "a,b", "--meta", "meta.csv"


@pytest.fixture
def files(here):
    rows = zip(ENROL, TEST, S, LABELS.astype(int), strict=True)
    lines = [f"e{i},t{i},p{a},p{b},{s},{y}" for i, (a, b, s, y) in enumerate(rows)]
    Path("scores.csv").write_text("\n".join(["enrol,test,a,b,score,label", *lines]))
    lines = [f"p{i},{SEX[i]},{LAND[i]},{AGE[i]}" for i in range(24)]
    Path("meta.csv").write_text("\n".join(["speaker,sex,land,age", *lines]))


def load(**options):
    return fastpsr.load("scores.csv", speakers="a,b", meta="meta.csv", **options)


def only(rows):
    return Scores.from_labels(S[rows], LABELS[rows])


def both(values, value):
    return (values[ENROL] == value) & (values[TEST] == value)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("by", ["sex", "land", "sex,land"])
def test_a_group_has_the_trials_whose_sides_agree(by, stored):
    scores = load()
    if stored:
        fastpsr.save(scores, "s.h5")
        scores = fastpsr.load("s.h5")
    values = {"sex": SEX, "land": LAND, "sex,land": np.char.add(np.char.add(SEX, ","), LAND)}[by]
    result = fastpsr.evaluate(scores, by=by)
    assert result.cllr == pytest.approx(fastpsr.evaluate(only(slice(None))).cllr)
    assert result.n_mixed == np.sum(values[ENROL] != values[TEST])
    expected = {value: fastpsr.evaluate(only(both(values, value))).cllr for value in set(values)}
    assert {v: own.result.cllr for v, own in result.groups.items()} == pytest.approx(
        expected, abs=1e-6
    )


def test_against():
    result = fastpsr.evaluate(load(), against="land")
    assert result.n_mixed == np.sum(LAND[ENROL] != LAND[TEST])
    counts = {value: (own.n_tar, own.n_non) for value, own in result.groups.items()}
    assert counts == {v: (LABELS.sum(), np.sum(both(LAND, v) & ~LABELS)) for v in set(LAND)}


@pytest.mark.parametrize(
    ("where", "passes"),
    [
        ({"sex": "f"}, SEX == "f"),
        ({"land": ["uk", "us"]}, np.isin(LAND, ["uk", "us"])),
        ({"land": {"!=": "uk"}}, LAND != "uk"),
        ({"age": {">=": 30}}, AGE >= 30),
    ],
)
def test_both_sides_must_pass_a_filter(where, passes):
    for scores in load(where=where), load().where(where):
        assert scores.arrays()[0].tolist() == S[passes[ENROL] & passes[TEST]].tolist()


def test_the_conditions_of_vectors():
    vectors, rooms = np.random.default_rng(0).normal(size=(8, 3)), ["a"] * 3 + ["A"] + ["b"] * 4
    who = np.arange(8) // 2
    scores = Scores.from_embeddings(vectors, speakers=who, conditions={"room": rooms})
    result = fastpsr.evaluate(scores, by="room")
    counts = {value: (own.n_tar, own.n_non) for value, own in result.groups.items()}
    assert (counts, result.n_mixed) == ({"a": (2, 4), "b": (2, 4)}, 16)


def test_a_column_of_the_trials_own_comes_first():
    named = {"enrol_sex": SEX[ENROL], "test_sex": SEX[TEST], "sex": SEX[TEST]}
    assert fastpsr.evaluate(Scores.from_labels(S, LABELS, conditions=named), by="sex").n_mixed == 0


@pytest.mark.parametrize(
    "words", ["evaluate", "table", "plot det -o a.svg", "report -o a.html", "fit --elub -o m.json"]
)
def test_commands_count_the_mixed_trials(words, cli):
    outcome = cli(*words.split(), *FILES, "--by", "sex")
    assert outcome.code == 0, outcome.err
    assert outcome.err.count(MIXED) == 1
    assert "\\x00" not in outcome.out + outcome.err
    if "report" in words:
        assert MIXED[1:] in Path("a.html").read_text()


def test_a_model_needs_a_fallback_for_mixed_trials(cli):
    assert cli("fit", *FILES, "--by", "sex", "-o", "m.json").code == 0
    outcome = cli("apply", "m.json", *FILES, "-o", "llrs.h5")
    assert outcome.code == 2
    assert all(part in outcome.err for part in (MIXED, "--fallback", "--where same_sex=1"))
    assert cli("apply", "m.json", *FILES, "--where", "same_sex=1", "-o", "llrs.h5").code == 0

    expected = fastpsr.fit(only(slice(None))).apply(S)
    for sex in "fm":
        expected[both(SEX, sex)] = fastpsr.fit(only(both(SEX, sex))).apply(S[both(SEX, sex)])
    assert fastpsr.load("llrs.h5").arrays()[0] == pytest.approx(expected[SAME], rel=1e-5)
    model = fastpsr.fit(load(), by="sex", fallback=True)
    sides = {"enrol_sex": SEX[ENROL], "test_sex": SEX[TEST]}
    assert model.apply(S, conditions=sides) == pytest.approx(expected, abs=1e-6)
    assert model.training.objective == pytest.approx(
        fastpsr.evaluate(load(), model).cllr * np.log(2)
    )


def test_a_fit_equalizes_without_the_mixed_trials():
    scores = load().equalize("enrol_land")
    found, expected = (
        fastpsr.fit(s, by="sex", elub=True) for s in (scores, scores.where(same_sex=1))
    )
    assert found.training.objective == pytest.approx(expected.training.objective)
    assert found.elub == pytest.approx(expected.elub)


@pytest.mark.parametrize(
    "job",
    [
        lambda s, by: fastpsr.cross_validate(s, by=by, folds=3).arrays()[0],
        lambda s, by: (
            fastpsr.select(s, by=by, rules=["log"], taus=[0], shape="affine").chosen.c_primary
        ),
        lambda s, by: fastpsr.sweep(s, s, by=by, rules=["log"], taus=[0]).cells[0].c_primary,
        lambda s, by: fastpsr.evaluate(s.equalize(by)).cllr,
    ],
    ids=["cross-validate", "select", "sweep", "equalize"],
)
def test_jobs_that_need_a_group_for_every_trial(job):
    with pytest.raises(InputError, match=f"{MIXED}.*enrol_sex,test_sex.*--where same_sex=1"):
        job(load(), "sex")
    matched = load(where={"same_sex": 1})
    assert job(matched, "sex") == pytest.approx(job(matched, "enrol_sex"))


def test_every_trial_may_be_mixed(cli):
    named = {"enrol_mic": ["near"] * len(S), "test_mic": ["far"] * len(S)}
    fastpsr.save(Scores.from_labels(S, LABELS, conditions=named), "s.h5")
    result = cli("evaluate", "s.h5", "--by", "mic", "--json").json
    assert (result["groups"], result["n_mixed"]) == ({}, len(S))
    for words in "table", "report -o a.html":
        assert cli(*words.split(), "s.h5", "--by", "mic").code == 0
    for words in "fit -o m.json", "plot det -o a.svg":
        outcome = cli(*words.split(), "s.h5", "--by", "mic")
        assert outcome.code == 2
        assert "the two sides differ in mic" in outcome.err
