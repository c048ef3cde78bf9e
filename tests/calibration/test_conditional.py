"""A calibration for each value: its fallback, its objective, and the commands that take `--by`."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import AffineModel, ConditionalModel, FastpsrWarning, InputError, PavModel, Scores, fit
from fastpsr.calibration.conditional import llrs_by_code
from fastpsr.trials.folds import Folds
from tests import oracle
from tests.conftest import extrapolating, speaker_trials

pytestmark = [pytest.mark.usefixtures("here"), extrapolating]

RAW, LABELS, (ENROL, TEST) = speaker_trials(3, 12, 1500)
ROOM = np.random.default_rng(1).choice(5, 1500, p=[0.4, 0.2, 0.2, 0.1, 0.1])
SEX = np.where(ROOM < 2, "f", "m")
RAW = np.where(SEX == "f", RAW, 3 * RAW + 5)
WEIGHTS = np.resize([1.0, 2.0, 0.5], 1500)


def some(rows=slice(None), weights=None, **conditions):
    named = {name: each[rows] for name, each in ({"sex": SEX, "room": ROOM} | conditions).items()}
    return Scores.from_labels(
        RAW[rows], LABELS[rows], weights, (ENROL[rows], TEST[rows]), conditions=named
    )


@pytest.mark.parametrize("by", ["sex", "room"])
@pytest.mark.parametrize("kind", ["plain", "weighted", "regularised", "equalised", "pav"])
def test_the_objective_is_that_of_all_the_llrs(by, kind):
    weights = WEIGHTS if kind == "weighted" else np.ones(1500)
    scores = some(weights=WEIGHTS if kind == "weighted" else None)
    if kind == "equalised":
        scores = scores.equalize("room")
        weights = 1 / pd.Series(RAW).groupby([ROOM, LABELS]).transform("size").to_numpy()
    options = {"regularised": {"regularize": 0.1}, "pav": {"rule": "pav"}}.get(kind, {})
    model = fit(scores, prior=0.2, by=by, **options)
    odds = model.apply(RAW, conditions={"sex": SEX, "room": ROOM}) + np.log(0.25)
    tar = np.average(np.logaddexp(0, -odds[LABELS]), weights=weights[LABELS])
    non = np.average(np.logaddexp(0, odds[~LABELS]), weights=weights[~LABELS])
    assert model.training.objective == pytest.approx(0.2 * tar + 0.8 * non, rel=1e-12)
    further = model.training.passes - sum(part.training.passes for part in model.models.values())
    assert further == (kind in ("equalised", "pav"))


@pytest.mark.parametrize("rule", ["brier", "boosting", "1.3,2"])
def test_the_objective_of_other_rules(rule):
    model = fit(some(), rule, tau=-1, by="sex")
    llrs = Scores.from_labels(model.apply(RAW, conditions={"sex": SEX}), LABELS)
    expected, _ = fastpsr.objective(llrs, [1], 0, rule=rule, tau=-1)
    assert model.training.objective == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("rows", [50, 70_000])
@pytest.mark.parametrize(
    "models",
    [
        [AffineModel([0.3], -0.0), AffineModel([-1.7], 0.1)],
        [AffineModel([0.3, 1 / 3, 7], -0.0), AffineModel([-1.7, 2, 0.1], 0.1)],
        [AffineModel([0.3, 0], 1), AffineModel([-1.7, 2], 0.1)],
        [AffineModel([0.3], 1), PavModel([0, 1], [-1, 2])],
    ],
)
def test_llrs_are_each_parts_own_bit_for_bit(models, rows):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(rows, models[0].n_systems)).astype(np.float32).squeeze()
    scores[:4], scores[4:8] = -0.0, np.inf
    codes = np.resize(np.array([0, 1, 0, 2], np.uint8), rows)
    llrs = pickle.loads(pickle.dumps(llrs_by_code(models)))(scores, codes)
    assert np.isnan(llrs[codes == 2]).all()
    for code, model in enumerate(models):
        ours, own = llrs[codes == code], model._llrs(scores[codes == code])
        assert ours[ours == ours].tobytes() == own[own == own].tobytes()


def test_the_fallback_is_the_pooled_fit_and_says_when_it_serves(cli):
    kind = np.where(LABELS & (ROOM == 4), "lone", SEX)
    scores = some(kind=kind)
    with pytest.raises(InputError, match=r"'lone', there are no non-targets.*--fallback"):
        fit(scores, by="kind")
    with pytest.warns(FastpsrWarning, match="a class is lacking for kind = 'lone'"):
        fit(scores, by="kind", fallback=True).save("model")
    model, pooled = fastpsr.load_model("model"), fit(scores)
    assert (list(model.models), model.fallback) == (["f", "m"], pooled)
    assert (model.training.n_tar, model.training.n_non) == (LABELS.sum(), (~LABELS).sum())
    with pytest.warns(FastpsrWarning, match="2 trials had no calibration"):
        llrs = model.apply([1, 1, 1], conditions={"kind": ["lone", "f", "new"]})
    assert list(llrs) == [pooled.apply(1), model.models["f"].apply(1), pooled.apply(1)]
    lone = int(sum(kind == "lone"))
    with pytest.warns(FastpsrWarning, match=f"{lone} trials had no calibration"):
        result = fastpsr.evaluate(scores, model)
    assert "had no calibration" in result.warnings[0]
    cost = result.cllr
    assert model.training.objective == pytest.approx(cost * np.log(2), rel=1e-12)

    fastpsr.save(scores, "s.h5")
    assert "Any other value" in cli("fit", "s.h5", "--by", "kind", "--fallback", "-o", "m").out
    assert cli("apply", "m", "s.h5", "-o", "out.h5", "--json").json["n_fallback"] == lone
    assert "--by" in cli("fit", "s.h5", "--fallback", "-o", "m").err
    document = json.loads(Path("model").read_text())
    del document["fallback"]  # as a release that does not know the key sees it
    Path("model").write_text(json.dumps(document))
    assert "no calibration for kind = 'lone'" in cli("evaluate", "s.h5", "--model", "model").err


def test_a_fallback_takes_the_same_inputs():
    with pytest.raises(InputError, match="same inputs"):
        ConditionalModel(("sex",), {"f": AffineModel([1], 0)}, AffineModel([1, 1], 0))


def held_out(fold, **options):
    """Each trial's LLR from a plain fit to its own sex, without the folds of its speakers."""
    sides, llrs = np.sort([fold[ENROL], fold[TEST]], axis=0).T, np.empty(1500)
    for pair in np.unique(sides, axis=0):
        for own in (SEX == "f", SEX == "m"):
            held = own & (sides == pair).all(axis=1)
            model = fit(some(own & ~np.isin(sides, pair).any(axis=1)), **options)
            llrs[held] = model.apply(RAW[held])
    return llrs


def test_cross_validate_by():
    llrs = fastpsr.cross_validate(some(), by="sex", folds=4, seed=2)
    assert_allclose(llrs.arrays()[0], held_out(Folds.dealt(12, 4, 2).of_speaker), atol=1e-6)
    assert "for each sex" in llrs.description


@pytest.mark.filterwarnings("ignore:costs from only")
def test_select_by():
    result = fastpsr.select(some(), by="sex", priors=[0.2], rules=["log"], taus=[0], folds=4)
    assert [each.status for each in result.candidates] == ["ok"] * 3
    for each in result.candidates:
        llrs = held_out(Folds.dealt(12, 4, 0).of_speaker, rule=each.rule or "pav", tau=each.tau)
        assert each.c_primary == pytest.approx(oracle.act_dcf(llrs, LABELS, 0.2), abs=0.012)
    assert result.model == fit(some(), result.chosen.rule, tau=result.chosen.tau, by="sex")


def test_plot_by(cli):
    fastpsr.save(some(kind=np.where(LABELS & (ROOM == 4), "lone", ROOM), n=RAW), "s.h5")
    done = cli("plot", "det", "s.h5", "--by", "kind", "-o", "p.svg", "--csv", "all.csv")
    assert done.code == 0 and "kind = 'lone', there is no curve" in done.err
    points = pd.read_csv("all.csv")
    assert list(points.system.unique()) == [f"kind = {i}" for i in range(4)]
    cli("plot", "det", "s.h5", "--where", "kind=2", "-o", "p.svg", "--csv", "one.csv")
    one = points[points.system == "kind = 2"]
    assert_allclose(one[["x", "y"]], pd.read_csv("one.csv")[["x", "y"]])
    assert "1,500 values" in cli("plot", "det", "s.h5", "--by", "n", "-o", "p.svg").err
