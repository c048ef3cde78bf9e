"""Each trial's LLR from a fit that never heard its speakers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpsr
from benchmarks.logistic import unpenalised
from fastpsr import InputError, Scores
from fastpsr.trials import training_sets
from tests.conftest import speaker_trials

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize(("systems", "prior"), [(1, 0.5), (2, 0.1)])
def test_cross_validated_llrs_leave_out_both_speakers(systems, prior):
    raw, labels, (enrol, test) = speaker_trials(speakers=7, n=400, systems=systems)
    scores = Scores.from_labels(raw, labels, speakers=(enrol, test))
    llrs, same_labels = fastpsr.cross_validate(scores, prior=prior).arrays()
    assert_array_equal(same_labels, labels)
    sides, raw = np.sort([enrol, test], axis=0).T, raw.reshape(400, -1)
    for pair in np.unique(sides, axis=0):
        train, held = ~np.isin(sides, pair).any(axis=1), (sides == pair).all(axis=1)
        y = labels[train]
        weights = np.where(y, prior / y.mean(), (1 - prior) / (1 - y.mean()))
        peer = unpenalised(solver="newton-cholesky", tol=1e-12)
        expected = peer.fit(raw[train], y, weights).decision_function(raw[held])
        assert_allclose(llrs[held], expected - np.log(prior / (1 - prior)), atol=1e-6)


@pytest.mark.parametrize("options", [{"rule": "pav"}, {"rule": "brier", "regularize": 0.01}])
def test_any_recipe_can_be_cross_validated(options):
    raw, labels, (enrol, test) = speaker_trials(speakers=6)
    lrs, options = np.exp(-raw), options | {"score_type": "lr", "reverse": True}
    llrs, _ = fastpsr.cross_validate(
        Scores.from_labels(lrs, labels, speakers=(enrol, test)), **options
    ).arrays()
    train, held = (enrol > 1) & (test > 1), (enrol == 0) & (test == 1)
    model = fastpsr.fit(Scores.from_labels(lrs[train], labels[train]), **options)
    assert_allclose(llrs[held], model._llrs(raw[held]), atol=1e-9)


def test_a_fold_without_a_fit_names_its_speakers():
    raw, labels, (enrol, test) = speaker_trials(speakers=6)
    raw = np.where(labels, 10, -10) + raw
    raw[np.argmax(labels & (enrol == 4))] = -15
    scores = Scores.from_labels(raw, labels, speakers=(enrol, test))
    with pytest.raises(fastpsr.SeparationError, match=r"without '0', '4', .*--regularize"):
        fastpsr.cross_validate(scores)


def test_a_large_set_is_sent_to_folds():
    raw, labels, speakers = speaker_trials(speakers=2000, n=100_000)
    scores = Scores.from_labels(raw, labels, speakers=speakers)
    with pytest.raises(InputError, match="--folds"):
        fastpsr.cross_validate(scores)
    llrs, _ = fastpsr.cross_validate(scores, folds=4).arrays()
    assert 0 < np.abs(llrs - fastpsr.fit(scores).apply(raw)).mean() < 0.1


@pytest.mark.long
def test_from_a_table_of_pairs_to_a_report(cli):
    raw, labels, (a, b) = speaker_trials(speakers=8)
    pd.DataFrame({"a": a, "b": b, "score": raw}).to_csv("pairs.csv", index=False)
    given = "cross-validate", "pairs.csv", "--label", "a,b", "--speakers", "a,b"
    assert cli(*given, "--log10", "-o", "llrs.csv").code == cli(*given, "-o", "llrs.h5").code == 0
    expected, _ = fastpsr.cross_validate(Scores.from_labels(raw, labels, speakers=(a, b))).arrays()
    table = pd.read_csv("llrs.csv")
    assert_allclose(table["log10_lr"], expected / np.log(10), rtol=1e-9)
    assert_array_equal(table["a"], a)
    assert "stored in base 10" in cli("evaluate", "llrs.csv").err

    assert cli("report", "llrs.h5", "--elub", "--bootstrap", 50, "-o", "r.html").code == 0
    for words in (
        "cross-validated",
        "to the ELUB",
        "log10",
        "Targets with LR &lt; 1",
        "8 speakers",
    ):
        assert words in Path("r.html").read_text()
    fastpsr.fit(Scores.from_labels(raw[:99], labels[:99]), elub=True).save("m.json")
    cli("report", "pairs.csv", "--label", "a,b", "--model", "m.json", "-o", "r.html")
    for words in ("ELUB", "outside the range", "Training range"):
        assert words in Path("r.html").read_text()


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.parametrize("by", [None, "room"])
def test_each_fold_is_clipped_to_the_bounds_of_its_own_training_trials(by):
    raw, labels, (enrol, test) = speaker_trials(speakers=6, n=900)
    room = np.arange(900) % 3 == 0
    raw = raw + 2 * room * labels

    def some(rows):
        who, rooms = (enrol[rows], test[rows]), {"room": room[rows]}
        return Scores.from_labels(raw[rows], labels[rows], speakers=who, conditions=rooms)

    scores = some(slice(None)).equalize("room")
    bounded = fastpsr.cross_validate(scores, by=by, elub=True)
    sides, expected = np.sort([enrol, test], axis=0).T, np.empty(900)
    for pair in np.unique(sides, axis=0):
        train, held = ~np.isin(sides, pair).any(axis=1), (sides == pair).all(axis=1)
        model = fastpsr.fit(some(train).equalize("room"), by=by, elub=True)
        expected[held] = model.apply(raw[held], conditions={"room": room[held]})
    assert_allclose(bounded.arrays()[0], expected, atol=1e-6)
    plain = fastpsr.cross_validate(scores, by=by)
    assert np.mean(plain.arrays()[0] != bounded.arrays()[0]) > 0.05
    fastpsr.save(bounded, "llrs.h5")
    assert "--elub" in str(fastpsr.describe(fastpsr.load("llrs.h5")))
    assert [fastpsr.evaluate(each).method.elub for each in (plain, bounded)] == [False, True]


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("options", [{}, {"by": "room", "elub": True}, {"rule": "pav"}])
def test_cells_that_are_read_apart_give_the_same_llrs(options, monkeypatch):
    raw, labels, speakers = speaker_trials(n=900)
    conditions = {"room": np.arange(900) % 3 == 0, "day": np.arange(900) % 7}
    scores = Scores.from_labels(raw, labels, speakers=speakers, conditions=conditions)
    scores = scores.where(day=[0, 1, 2, 3, 4]).equalize("room")
    filtered, _ = fastpsr.cross_validate(scores, folds=4, **options).arrays()
    monkeypatch.setattr(training_sets, "_WORTH_DEALING", 1)
    monkeypatch.setattr(training_sets, "_MOST_LOOKED_UP", 1)
    dealt, _ = fastpsr.cross_validate(scores, folds=4, **options).arrays()
    assert_allclose(dealt, filtered, atol=1e-6)
