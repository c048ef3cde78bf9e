"""Bounds on the LR, the training range, base 10 and misleading evidence."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpsr
from fastpsr import FastpsrWarning, Scores
from tests import oracle
from tests.conftest import speaker_trials

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.usefixtures("small_blocks", "small_budget")
@pytest.mark.parametrize("seed", range(12))
def test_bounds_are_those_of_their_definition(seed):
    llrs, labels, _ = speaker_trials(seed, n=150)
    llrs = (llrs * [1, 3, 0.3, -1][seed % 4]).round([9, 0, 1][seed % 3])
    weights = np.resize([1.0, 0.5, 4.0], 150) if seed > 7 else None
    found = fastpsr.elub(Scores.from_labels(llrs, labels, weights))
    assert_allclose(found, oracle.elub(llrs, labels, weights), atol=1.01e-4)


def test_clipping_does_not_hide_reversed_scores():
    llrs, labels, _ = speaker_trials()
    with pytest.warns(FastpsrWarning) as caught:
        fastpsr.evaluate(Scores.from_labels(-llrs, labels), elub=True)
    assert [
        "--reverse" in str(caught[0].message),
        "no LR below or above" in str(caught[1].message),
    ] == [True] * 2


def test_a_table_keeps_its_weights():
    llrs, labels, _ = speaker_trials()
    scores = Scores.from_labels(llrs, labels, 1.0 + np.arange(600) % 3)
    fastpsr.save(scores, "t.csv")
    assert fastpsr.evaluate(fastpsr.load("t.csv")) == fastpsr.evaluate(scores)


def test_infinite_llrs_have_finite_bounds():
    assert_allclose(np.exp(fastpsr.elub(Scores([np.inf] * 9, [-np.inf] * 99))), [10 / 99, 90])


def test_bounds_agree_with_lir_on_cartridge_cases(shared):
    folder = shared / "real" / "cartridge_cases"
    scores = fastpsr.load(tar=folder / "LLR_KM.csv", non=folder / "LLR_KNM.csv")
    found = np.array(fastpsr.elub(scores, score_type="log10")) / np.log(10)
    assert_allclose(found, [-0.84, 1.55], atol=0.01)  # lir 1.3.1's, and the step of its grid


def test_bounds_are_stored_and_applied(cli):
    raw, labels, _ = speaker_trials()
    fastpsr.save(Scores.from_labels(raw, labels), "s.h5")
    cli("fit", "s.h5", "-o", "plain.json")
    assert "--elub" in cli("apply", "plain.json", "s.h5", "--elub", "-o", "x.h5").err
    document = cli("fit", "s.h5", "--elub", "-o", "m.json", "--json").json
    llrs = document["weights"][0] * raw + document["offset"]
    bounds = list(document["elub"].values())
    assert_allclose(bounds, oracle.elub(llrs, labels), atol=1.01e-4)
    bounded = np.clip(llrs, *bounds)
    count = np.count_nonzero(bounded != llrs)

    model = fastpsr.load_model("m.json")
    assert_array_equal(model.apply(raw, elub=False), llrs)
    with pytest.warns(FastpsrWarning, match=f"clipped {count} LLRs"):
        assert_allclose(model.apply(raw, elub=True, log10=True), bounded / np.log(10))
    written = cli("apply", "m.json", "s.h5", "--elub", "--log10", "-o", "x.h5", "--json").json
    assert written["n_clipped"] == count > 0
    assert_allclose(fastpsr.load("x.h5").arrays()[0], bounded / np.log(10))
    assert "stored in base 10" in cli("evaluate", "x.h5").err
    assert "stored in base 10" in cli("sweep", "s.h5", "x.h5").err
    for words in ("evaluate x.h5 --model m.json", "apply m.json x.h5 -o y.h5"):
        assert "calibrate them twice" in cli(*words.split()).err
    result = cli("evaluate", "s.h5", "--model", "m.json", "--elub", "--json").json
    assert (result["elub"], result["n_clipped"]) == (document["elub"], count)
    assert result["cllr"] == pytest.approx(oracle.objective(bounded, labels) / np.log(2), rel=1e-12)
    again = cli("evaluate", "x.h5", "--score-type", "log10", "--json").json
    assert again["cllr"] == pytest.approx(result["cllr"], rel=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_llr_of_0_misleads_nobody(dtype):
    tar, non = np.array([-1, 0, 2, 3], dtype), np.array([-3, -2, 0, 1e-30, 1], dtype)
    result = fastpsr.evaluate(Scores(tar, non))
    assert (result.misleading_tar, result.misleading_non) == (1 / 4, 2 / 5)


@pytest.mark.parametrize(("rule", "systems"), [("log", 1), ("pav", 1), ("log", 2)])
def test_scores_outside_the_training_range_are_counted(rule, systems):
    raw, labels, _ = speaker_trials(n=100_000, systems=systems)
    raw = raw.astype(np.float32)
    model = fastpsr.fit(Scores.from_labels(raw, labels), rule)
    model.apply(raw)
    assert model.training.score_high == tuple(np.ravel(raw.max(axis=0)))
    beyond = [np.nextafter(raw.min(axis=0), -np.inf), raw[0], np.nextafter(raw.max(axis=0), np.inf)]
    with pytest.warns(FastpsrWarning, match="2 trials of 3 had a score outside"):
        model.apply(beyond)


def test_each_condition_has_its_own_range(cli):
    raw, labels, _ = speaker_trials()
    group = np.arange(600) % 2
    scores = Scores.from_labels(raw + 100 * group, labels, conditions={"g": group})
    fastpsr.fit(scores, by="g").save("m.json")
    Path("new.csv").write_text("score,g\n0.5,0\n100.5,0\n100.5,1\n")
    outcome = cli("apply", "m.json", "new.csv", "-o", "llrs.csv", "--json")
    assert (outcome.json["n_outside"], "outside the range" in outcome.err) == (1, True)


def test_bounds_that_would_be_ignored_are_refused_with_a_way_that_works():
    scores, bounds = Scores([-1, 2, 4], [-2, 1]), fastpsr.Bounds(-1.5, 1.5)
    for call, given in (fastpsr.evaluate, bounds), (fastpsr.curves, tuple(bounds)):
        with pytest.raises(fastpsr.InputError, match="elub must be True"):
            call(scores, elub=given)
    result = fastpsr.evaluate(scores, fastpsr.AffineModel([1], 0, elub=bounds), elub=True)
    assert (result.elub, result.n_clipped) == (bounds, 3)
