import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import fastpsr
from fastpsr import Scores, SplineModel
from fastpsr.calibration.training import spline_fit
from fastpsr.calibration.training.bends import likeliest_llrs
from fastpsr.calibration.training.knots import pieces_for
from fastpsr.estimator import Calibrator
from tests import oracle
from tests.conftest import extrapolating, misfitting, speaker_trials, uncalibrated

pytestmark = extrapolating


def gaussian(seed=0, n=20_000):
    """True LLRs and their labels."""
    rng = np.random.default_rng(seed)
    labels = rng.random(n) < 0.3
    return rng.normal(np.where(labels, 4.5, -4.5), 3), labels


def saturating(seed=0, n=20_000):
    llrs, labels = gaussian(seed, n)
    return np.tanh(llrs / 3), labels


def spline(raw, labels, *rule, weights=None, **options):
    return fastpsr.fit(Scores.from_labels(raw, labels, weights), *rule, shape="spline", **options)


def test_the_map_is_straight_between_the_knots_and_beyond_them():
    knots, llrs = [-1.0, 0.0, 0.5, 4.0], [-3.0, -1.0, 2.0, 2.7]
    inside = np.linspace(-1, 4, 41)
    model = SplineModel(knots, llrs)
    assert_allclose(model.apply(inside), np.interp(inside, knots, llrs), atol=1e-14)
    assert_allclose(model.apply([-3.0, 14.0]), [-7.0, 4.7])
    fused = SplineModel(knots, llrs, [1.0, -2.0])
    assert_allclose(fused.apply([[1.0, 0.25], [0.0, 0.5]]), [2.0, -3.0])


@pytest.mark.parametrize(
    ("knots", "llrs"),
    [([0], [0]), ([0, 1], [0, 1, 2]), ([1, 0], [0, 1]), ([0, 1], [1, 1]), ([0, np.nan], [0, 1])],
)
def test_a_map_that_does_not_rise_is_refused(knots, llrs):
    with pytest.raises(fastpsr.InputError, match=r"spline|knots"):
        SplineModel(knots, llrs)


@pytest.mark.parametrize("warp", [lambda x: np.tanh(x / 3), lambda x: np.exp(x / 2), np.cbrt])
def test_it_finds_the_true_llrs_behind_a_warp(warp):
    llrs, labels = gaussian()
    model = spline(warp(llrs), labels)
    truth = np.linspace(-4, 4, 17)
    assert_allclose(model.apply(warp(truth)), truth, atol=0.4)
    fresh, their_labels = gaussian(1, 100_000)
    cost = oracle.objective(model.apply(warp(fresh)), their_labels)
    assert cost < 1.015 * oracle.objective(fresh, their_labels)
    assert 2 < len(model.knots) <= 25


@pytest.mark.parametrize("n", [100, 1000, 30_000])
@pytest.mark.parametrize("rule", ["log", "boosting"])
def test_on_well_behaved_scores_it_is_the_affine_map(n, rule):
    llrs, labels = gaussian(3, n)
    line = fastpsr.fit(Scores.from_labels(llrs, labels), rule, prior=0.2)
    assert_allclose(spline(llrs, labels, rule, prior=0.2).apply(llrs), line.apply(llrs), atol=1e-5)


@pytest.mark.parametrize(("rule", "tau"), [("log", 0), ("brier", -2), ("asymmetric", -3)])
def test_no_other_scale_or_offset_does_better_by_its_rule(rule, tau):
    raw, labels = saturating(n=5000)
    model = spline(raw, labels, rule, tau=tau)
    llrs = model.apply(raw)
    assert model.training.objective == pytest.approx(oracle.objective(llrs, labels, rule, tau))
    best = optimize.minimize(
        lambda p: oracle.objective(p[0] * llrs + p[1], labels, rule, tau),
        [1, 0],
        method="Nelder-Mead",
    )
    assert best.fun > model.training.objective * (1 - 1e-8)


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (37.0, -1000), (1e300, 0)])
def test_the_scores_units_do_not_matter(scale, shift):
    raw, labels = saturating(n=5000)
    moved = scale * raw + shift
    assert_allclose(spline(moved, labels).apply(moved), spline(raw, labels).apply(raw), atol=1e-5)


@uncalibrated
@pytest.mark.parametrize("digits", [0, 1, 12])
def test_ties_stay_ties_and_the_order_and_the_minima_stay_as_they_were(digits):
    raw, labels = saturating(n=5000)
    raw = raw.round(digits)
    scores, model = Scores.from_labels(raw, labels), spline(raw, labels)
    assert (np.diff(model.apply(np.unique(raw))) > 0).all()
    before, after = fastpsr.evaluate(scores), fastpsr.evaluate(scores, model)
    for name in ("eer", "min_cllr", "min_c_primary"):
        assert getattr(after, name) == pytest.approx(getattr(before, name), rel=1e-12)


def test_two_distinct_scores_get_their_own_likelihood_ratios():
    model = fastpsr.fit(Scores([1, 1, 1, 0] * 50, [1, 0, 0, 0] * 50), shape="spline")
    assert_allclose(np.exp(model.apply([0, 1])), [1 / 3, 3], rtol=1e-6)


def test_probabilities_of_0_and_1_get_the_llrs_that_their_trials_show():
    llrs, labels = gaussian()
    chances = special.expit(llrs).round(2)
    model = spline(chances, labels, score_type="probability")
    counted = [
        np.log(np.mean(chances[labels] == p) / np.mean(chances[~labels] == p)) for p in (0, 1)
    ]
    assert_allclose(model.apply([0.0, 1.0]), counted, atol=1.0)
    assert_allclose(model.apply(special.expit([-3.0, 0, 3])), [-3, 0, 3], atol=0.3)


@pytest.mark.parametrize("n", [200, 1000])
@pytest.mark.parametrize("seen", [True, False])
def test_0_and_1_get_no_more_than_the_trials_can_show_whether_seen_or_not(n, seen):
    llrs, labels = gaussian(1, n)
    chances = special.expit(llrs).round(2) if seen else special.expit(llrs)
    ends = spline(chances, labels, score_type="probability").apply([0.0, 1.0])
    assert (np.abs(ends) < (np.log(n) + 2 if seen else 2 * np.abs(llrs).max())).all()


@pytest.mark.parametrize("seed", [0, 5])
@pytest.mark.parametrize("tails", ["cauchy", "exponential"])
def test_very_long_tails_are_calibrated_too(seed, tails):
    def drawn(n):
        labels = np.arange(n) % 2 == 0
        if tails == "exponential":
            s = rng.normal(2 * labels)
            return np.exp(20 * s), labels, 2 * s - 2
        s = rng.standard_cauchy(n) + 2 * labels
        return s, labels, np.log((1 + s**2) / (1 + (s - 2) ** 2))

    rng = np.random.default_rng(seed)
    model, (raw, labels, truth) = spline(*drawn(2000)[:2]), drawn(20_000)
    assert oracle.objective(model.apply(raw), labels) < 1.12 * oracle.objective(truth, labels)


def test_an_outlier_that_switches_off_a_fusions_best_system_is_named():
    (good, labels), noise = gaussian(n=4000), np.random.default_rng(1).normal(0, 9, 4000)
    both = np.r_[np.c_[good, good + noise], [[-99_999, 0]]]
    with pytest.warns(fastpsr.FastpsrWarning, match="values of system 1 up to"):
        fastpsr.fit(Scores.from_labels(both, np.r_[labels, True]))


@pytest.mark.parametrize("far", [1e3, 1e30])
@pytest.mark.parametrize("on_the_wrong_side", [False, True])
def test_outliers_leave_the_rest_of_the_map_alone(far, on_the_wrong_side):
    llrs, labels = gaussian()
    ends = [on_the_wrong_side, not on_the_wrong_side]
    model = spline(np.r_[llrs, -far, far], np.r_[labels, ends])
    assert_allclose(model.apply([-3.0, 0, 3]), [-3, 0, 3], atol=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_a_bent_map_claims_little_more_than_its_trials_can_show(seed):
    """The true LLR is a step from -2.9 to 2.9, and by luck an end may hold one class."""
    rng = np.random.default_rng(seed)
    raw = rng.uniform(-1, 1, 500)
    model = spline(raw, (raw > 0) ^ (rng.random(500) < 0.05))
    assert len(model.knots) > 2
    assert np.abs(model.apply(raw)).max() < np.log(500) + 1


@pytest.mark.filterwarnings("ignore:.*barely overlap")
@pytest.mark.parametrize("seed", [10, 37, 47, 58])
def test_a_handful_of_overlapping_trials_make_no_step(seed):
    """The scores are true LLRs, whose few errors happen to line up."""
    labels = np.arange(500) < 50
    llrs = np.random.default_rng(seed).normal(np.where(labels, 8, -8), 4)
    assert_allclose(spline(llrs, labels).apply([-3.0, 0, 3]), [-3, 0, 3], atol=3.2)


def test_a_score_that_only_targets_have_counts_about_half_a_non_target():
    """Which is what Firth's correction comes to where each score has an LLR of its own."""
    non, tar = trials = np.array([[9000.0, 500, 500, 0], [10, 480, 520, 9000]])
    pieces = pieces_for(np.arange(4.0), trials, 3.0)
    llrs, _ = likeliest_llrs(pieces)
    counted = np.log((tar + 0.5) / (non + 0.5) * non.sum() / tar.sum())
    assert_allclose(llrs[[0, -1]], counted[[0, -1]], atol=0.5)


def test_weights_count_whatever_their_scale():
    raw, labels = saturating()
    weights = np.where(labels & (raw > 0), 3.0, 1.0)
    repeated = weights.astype(int)
    grid = np.linspace(-0.9, 0.9, 18)
    weighted = spline(raw, labels, weights=weights).apply(grid)
    copied = spline(raw.repeat(repeated), labels.repeat(repeated)).apply(grid)
    assert np.abs(weighted - copied).mean() < 0.1
    assert np.abs(weighted - spline(raw, labels).apply(grid)).mean() > 0.3
    assert_allclose(spline(raw, labels, weights=weights * 1e-9).apply(grid), weighted, atol=1e-5)


def test_a_large_set_is_fitted_on_its_histogram_and_confirmed_on_its_trials(monkeypatch):
    raw, labels = saturating(n=50_000)
    from_the_trials = spline(raw, labels)
    monkeypatch.setattr(spline_fit, "_MOST_SORTED", 100)
    model = spline(raw, labels)
    record = model.training
    assert record.objective == pytest.approx(oracle.objective(model.apply(raw), labels), rel=1e-9)
    assert record.objective == pytest.approx(from_the_trials.training.objective, rel=2e-3)
    assert record.passes <= 5


@misfitting
def test_after_a_fusion_it_maps_the_fused_score():
    raw, labels = saturating()
    both = np.c_[raw, np.random.default_rng(0).normal(0, 1, len(raw))]
    line, model = fastpsr.fit(Scores.from_labels(both, labels)), spline(both, labels)
    assert_allclose(model.fusion, line.weights)
    fused = both @ line.weights
    assert_allclose(model.apply(both), spline(fused, labels).apply(fused), atol=1e-4)
    assert model.training.objective < 1.01 * oracle.objective(*gaussian()) < line.training.objective


@pytest.mark.parametrize(
    ("scores", "options", "error", "cause"),
    [
        (Scores([0, 1, 0, 0, 2], [1, 2, 2, 0, 2]), {}, fastpsr.FitError, "--reverse"),
        (Scores([0, 1, 0, 1e6], [1, 2, 2, 0, 2]), {}, fastpsr.FitError, "--reverse"),
        (Scores([1, 1], [1, 1]), {}, fastpsr.FitError, "all the scores are equal"),
        (Scores([2, 3], [0, 1]), {}, fastpsr.SeparationError, "--regularize"),
        (Scores([1, np.nan], [0, 2]), {}, fastpsr.InputError, "--drop-invalid"),
        (Scores([1, 3], [0, 2]), {"rule": "pav"}, fastpsr.InputError, "shape of its own"),
        (
            Scores([1, 3], [0, 2]),
            {"shape": "cubic"},
            fastpsr.InputError,
            "affine, spline or tandem",
        ),
    ],
)
def test_what_has_no_spline_says_why(scores, options, error, cause):
    with pytest.raises(error, match=cause):
        fastpsr.fit(scores, **{"shape": "spline"} | options)


def test_probabilities_of_1_do_not_flatten_the_regularised_map_of_separable_classes():
    rng = np.random.default_rng(0)
    tar = np.r_[np.ones(900), special.expit(rng.uniform(5, 16, 100))]
    non = special.expit(rng.uniform(-25, -5, 1000))
    model = fastpsr.fit(Scores(tar, non), shape="spline", score_type="probability", regularize=1e-4)
    assert model.apply(non).max() < 0 < model.apply(tar).min()
    assert oracle.objective(model.apply(np.r_[tar, non]), np.arange(2000) < 1000) < 0.01


@pytest.mark.parametrize("sign", [1, -1])
def test_a_class_that_is_all_0_or_all_1_has_its_threshold_near_the_other(sign):
    spread, tied = special.expit(sign * np.linspace(1, 5, 100)), np.full(100, (1 - sign) / 2)
    scores = Scores(spread, tied) if sign > 0 else Scores(tied, spread)
    model = fastpsr.fit(scores, shape="spline", score_type="probability", regularize=1e-4)
    assert (sign * model.apply(spread)).min() > 2
    assert (sign * model.apply([special.expit(-14 * sign), tied[0]])).max() < -2


@pytest.mark.parametrize(
    "scores", [Scores([2.0, 3, 5], [0.0, 1]), Scores([40.0, 41], np.linspace(0, 1, 99))]
)
def test_separable_classes_get_the_regularised_line(scores):
    line, model = (fastpsr.fit(scores, shape=s, regularize=1e-3) for s in ("affine", "spline"))
    assert_allclose(model.apply([0, 2, 5]), line.apply([0, 2, 5]), atol=1e-5)


def test_a_poor_affine_fit_names_the_spline():
    llrs, labels = gaussian()
    raw = np.exp(llrs / 2)
    with pytest.warns(fastpsr.FastpsrWarning, match="--shape spline") as caught:
        line = fastpsr.fit(Scores.from_labels(raw, labels))
    cost = oracle.objective(line.apply(raw), labels)
    loss = 1 - oracle.objective(llrs, labels) / cost
    said = int(str(caught[0].message).split("%")[0].split()[-1])
    assert said == pytest.approx(100 * loss, abs=2)


@pytest.mark.parametrize(
    ("spoil", "other"),
    [
        (lambda raw: np.c_[raw, raw], "its weight is 0"),
        (np.negative, "slope is negative"),
        (lambda raw: np.r_[-1e9, raw[1:-1], 1e9], "hold the slope near 0"),
    ],
)
def test_beside_another_warning_the_spline_is_named_once(spoil, other, recwarn):
    llrs, labels = gaussian()
    labels[[0, -1]] = True, False
    notes = fastpsr.fit(Scores.from_labels(spoil(np.exp(llrs / 2)), labels)).training.warnings
    assert other in notes[0]
    assert sum("--shape spline" in note for note in notes) == 1


@pytest.mark.parametrize("n", [150, 600, 5000])
@pytest.mark.parametrize(("rule", "prior"), [("log", 0.5), ("log", 0.001), ("boosting", 0.5)])
def test_what_pav_gains_by_luck_is_no_reason_to_warn(n, rule, prior, recwarn):
    for seed in range(6):
        fastpsr.fit(Scores.from_labels(*gaussian(seed, n)), rule, prior=prior, regularize=0)
    assert not [each for each in recwarn if "spline" in str(each.message)]


def test_each_cell_of_a_sweep_is_the_fit_and_its_cost():
    dev, (raw, labels) = Scores.from_labels(*saturating(n=5000)), saturating(1, 5000)
    grid = {"rules": ["log", "brier"], "taus": [0, -2], "priors": [0.1]}
    result = fastpsr.sweep(dev, Scores.from_labels(raw, labels), shape="spline", **grid)
    for cell, document in zip(result.cells, result.to_dict()["cells"], strict=True):
        model = fastpsr.fit(dev, cell.rule, tau=cell.tau, shape="spline")
        assert_allclose(document["llrs"], model.llrs, atol=1e-4)
        assert cell.c_primary == pytest.approx(oracle.act_dcf(cell.model.apply(raw), labels, 0.1))


def test_cross_validation_leaves_a_speaker_out_of_their_own_spline():
    llrs, labels, (enrol, test) = speaker_trials(0, 4, 4000)
    raw = np.exp(llrs)
    scores = Scores.from_labels(raw, labels, speakers=(enrol, test))
    found, _ = fastpsr.cross_validate(scores, shape="spline").arrays()
    own, others = (enrol == 0) & (test == 0), (enrol != 0) & (test != 0)
    model = spline(raw[others], labels[others])
    assert len(model.knots) > 2
    assert_allclose(found[own], model.apply(raw[own]), atol=1e-6)


def test_the_estimator_takes_a_shape():
    raw, labels = saturating(n=5000)
    fitted = pickle.loads(pickle.dumps(Calibrator(shape="spline").fit(raw[:, None], labels)))
    assert_allclose(fitted.llr(raw[:, None]), spline(raw, labels).apply(raw))


@pytest.mark.usefixtures("here")
@pytest.mark.long
def test_every_command_takes_a_spline_for_each_group(cli):
    raw, labels = saturating(n=6000)
    groups = np.resize(["f", "m"], len(raw))
    raw = np.where(groups == "f", raw, raw + 0.2)
    fastpsr.save(Scores.from_labels(raw, labels, conditions={"sex": groups}), "dev.h5")
    options = ["--shape", "spline", "--by", "sex"]
    document = cli("fit", "dev.h5", *options, "-o", "m.json", "--json").json
    assert json.loads(Path("m.json").read_text()) == document
    llrs = np.empty(len(raw))
    for value, part in document["models"].items():
        llrs[groups == value] = np.interp(raw[groups == value], part["knots"], part["llrs"])
    found = cli("evaluate", "dev.h5", "--model", "m.json", "--json").json
    assert found["cllr"] == pytest.approx(oracle.objective(llrs, labels) / np.log(2))

    assert cli("report", "dev.h5", "--model", "m.json", "-o", "r.html").code == 0
    assert "a spline from" in Path("r.html").read_text()
    swept = cli(
        "sweep", "dev.h5", "dev.h5", *options, "--rule", "log", "--tau", 0, "--csv", "s.csv"
    )
    assert "Each calibration is a spline" in swept.out
    cell = pd.read_csv("s.csv").iloc[0]
    costs = [oracle.act_dcf(llrs, labels, prior) for prior in (0.01, 0.001)]
    assert cell["c_primary"] == pytest.approx(np.mean(costs), abs=0.01)
    assert cli("plot", "pav", "dev.h5", "--model", "m.json", "-o", "p.svg").code == 0
    chosen = cli("select", "dev.h5", *options, "--rule", "log", "--prior", 0.2, "--json").json
    assert {part["kind"] for part in chosen["model"]["models"].values()} == {"spline"}
    assert cli("cross-validate", "dev.h5", *options, "--folds", 3, "-o", "cv.h5").code == 0
    assert "a spline under" in fastpsr.load("cv.h5").description


def test_after_a_fusion_it_prints_its_inputs_as_the_fusion_would(cli):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    first, second = special.expit(2 * labels - 1 + rng.normal(size=(2, 2000)))
    pd.DataFrame({"ecapa": first, "resnet": second, "label": labels}).to_csv("a.csv", index=False)
    flags = "--score", "ecapa,resnet", "--score-type", "probability"
    out = cli("fit", "a.csv", *flags, "--shape", "spline", "-o", "m.json").out
    assert "* logit(score of 'ecapa') + " in out
    assert "* logit(score of 'resnet')" in out
