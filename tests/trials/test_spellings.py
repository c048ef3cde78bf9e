"""Spellings that differ only in case, or in how an accent is encoded, are one value."""

import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, Scores
from fastpsr.trials.conditions import value_key
from tests.conftest import trials

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning"),
]

S, LABELS = trials(n=600)
TIDY = np.resize(["female", "male", "ind\u00e9fini"], 600).astype(object)
UNTIDY = TIDY.copy()
UNTIDY[:90:3], UNTIDY[2:90:3] = "FEMALE", "inde\u0301fini"
ROOM = np.resize(["d1", "D1"], 600)


def scores_with(values, rows=slice(None)):
    named = {"g": values[rows], "room": ROOM[rows]}
    return Scores.from_labels(S[rows], LABELS[rows], conditions=named)


@pytest.fixture(params=["whole", "shards"])
def untidy(request):
    """The first shard has only the rarer spellings."""
    if request.param == "whole":
        return scores_with(UNTIDY)
    fastpsr.save(scores_with(UNTIDY, slice(90)), "0.h5")
    fastpsr.save(scores_with(UNTIDY, slice(90, None)), "1.h5")
    return fastpsr.load(["0.h5", "1.h5"])


def cllrs(scores, **options):
    result = fastpsr.evaluate(scores, **options)
    return {None: result.cllr} | {value: own.result.cllr for value, own in result.groups.items()}


def test_the_key():
    assert value_key("\u00c9TAT") == value_key("e\u0301tat")
    assert value_key("\u00e91") == value_key("e\u03011")
    assert value_key("d1") != value_key("D1")


@pytest.mark.parametrize(
    "measure",
    [
        lambda scores: cllrs(scores, by="g"),
        lambda scores: cllrs(scores, by="g,room"),
        lambda scores: cllrs(scores, against="g"),
        lambda scores: cllrs(scores.equalize("g")),
        lambda scores: cllrs(scores.where(g="Female")),
        lambda scores: cllrs(scores.where(g={"!=": "ind\u00e9fini"})),
        lambda scores: cllrs(scores, model=fastpsr.fit(scores, by="g"), by="g"),
        lambda scores: fastpsr.describe(scores)["conditions"]["g"],
    ],
)
def test_the_figures_are_those_of_tidy_values(measure, untidy):
    assert measure(untidy) == pytest.approx(measure(scores_with(TIDY)))


def test_a_filter_while_loading(untidy):
    fastpsr.save(untidy, "all.csv")
    found = fastpsr.load("all.csv", where={"g": "female"})
    assert found.n_tar + found.n_non == 200


def test_a_model_knows_any_spelling():
    tidy, shouted = scores_with(TIDY), scores_with(np.char.upper(TIDY.astype(str)))
    model = fastpsr.fit(tidy, by="g,room")
    assert cllrs(shouted, model=model) == cllrs(tidy, model=model)
    options = {"by": "g", "rules": ["log"], "taus": [0], "priors": [0.5]}
    costs = [fastpsr.sweep(tidy, test, **options).cells[0].c_primary for test in (tidy, shouted)]
    assert costs[0] == costs[1]


def test_codes_ids_and_speakers_keep_their_case():
    assert set(cllrs(scores_with(TIDY), by="room")) == {None, "d1", "D1"}
    who = np.resize(["ann", "Ann"], 600)
    scores = Scores.from_labels(S, LABELS, speakers=(who, who), conditions={"model_id": who})
    for name in ("enrol_speaker", "model_id"):
        assert set(cllrs(scores, by=name)) == {None, "ann", "Ann"}
        assert set(cllrs(scores, against=name)) == {None, "ann", "Ann"}
        assert len(scores.where({name: "ann"}).arrays()[0]) == 300
        with pytest.raises(InputError, match="no calibration"):
            fastpsr.fit(scores, by=name).apply([0], conditions={name: ["ANN"]})
