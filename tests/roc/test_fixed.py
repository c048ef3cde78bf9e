"""Fixed points, the EER's threshold and ASVspoof's EER, against a walk over every threshold."""

import json

import numpy as np
import pytest

import fastpsr
from fastpsr import AffineModel, InputError, Scores
from tests.conftest import extrapolating, speaker_trials, trials, uncalibrated

pytestmark = [
    uncalibrated,
    extrapolating,
    pytest.mark.filterwarnings("ignore:.*(ties|poorly|every trial)"),
]

RATES = [0, 0.005, 0.05, 0.25, 0.9]


def every_threshold(s, labels, weights):
    """Rows of (threshold, Pmiss, Pfa, misses, false alarms)."""
    rows = []
    for threshold in [*np.unique(s), np.inf]:
        missed, passed = labels & (s < threshold), ~labels & (s >= threshold)
        rates = (
            weights[missed].sum() / weights[labels].sum(),
            weights[passed].sum() / weights[~labels].sum(),
        )
        rows.append((threshold, *rates, missed.sum(), passed.sum()))
    return rows


def found(at):
    return at.threshold, at.p_miss, at.p_fa, at.misses, at.false_alarms


@pytest.mark.parametrize("budget", [None, "small_budget"])
@pytest.mark.parametrize("seed", range(12))
def test_fixed_rates_are_the_best_that_a_threshold_can_do(seed, budget, request):
    if budget:
        request.getfixturevalue(budget)
    s, labels = trials(seed, n=900)
    s = [s, np.round(s), s + 9 * labels, np.round(s + 1e6, 1)][seed % 4]
    weights = np.random.default_rng(seed).uniform(0.1, 3, len(s)) if seed % 3 == 0 else None
    rows = every_threshold(s, labels, np.ones(len(s)) if weights is None else weights)
    scores = Scores.from_labels(s, labels, weights)
    result = fastpsr.evaluate(scores, at_fa=RATES, at_miss=RATES, thresholds=rows[3][0])
    expected = [next(row for row in rows if row[2] <= rate) for rate in RATES]
    expected += [[row for row in rows if row[1] <= rate][-1] for rate in RATES]
    for at, row in zip(result.fixed_points, [*expected, rows[3]], strict=True):
        assert found(at) == pytest.approx(row, rel=1e-12, abs=1e-15)
        assert at.hter == pytest.approx((row[1] + row[2]) / 2)
    assert result.eer_threshold == min(rows, key=lambda row: abs(row[1] - row[2]))[0]


def test_a_rate_that_equal_weights_reach_exactly_is_reached():
    scores = Scores.from_labels(np.arange(31.0), np.arange(31) == 30, np.full(31, 0.1))
    points = fastpsr.evaluate(scores, at_fa=np.arange(30) / 30).fixed_points
    assert [at.false_alarms for at in points] == list(range(30))


@pytest.mark.parametrize("seed", range(8))
def test_asvspoofs_eer_cuts_ties_with_the_targets_first(seed):
    s, labels = trials(seed, n=300)
    s = np.round(s / (1 + seed % 3)) if seed % 2 else s
    order = np.lexsort([~labels, s])
    misses = np.r_[0, np.cumsum(labels[order])] / labels.sum()
    alarms = 1 - np.r_[0, np.cumsum(~labels[order])] / np.sum(~labels)
    k = np.argmin(abs(misses - alarms))
    result = fastpsr.evaluate(Scores.from_labels(s, labels), protocol="asvspoof5")
    assert result.asvspoof_eer == pytest.approx((misses[k] + alarms[k]) / 2, abs=1e-12)


@pytest.mark.parametrize(
    "options", [{}, {"reverse": True}, {"score_type": "lr"}, {"rule": "pav"}, {"elub": True}]
)
def test_raw_thresholds_make_the_same_decisions(options):
    s, labels = trials()
    raw = -s if options.get("reverse") else np.exp(s) if options.get("score_type") else s
    scores = Scores.from_labels(raw, labels)
    model = fastpsr.fit(scores, **options)
    result = fastpsr.evaluate(scores, model, at_fa=0.01, at_miss=0.1, elub="elub" in options)
    pairs = [(at.raw_threshold, at.false_alarms) for at in result.fixed_points]
    at = result.operating_points[0]
    pairs += [(at.raw_threshold, at.false_alarms), (at.raw_min_threshold, at.min_false_alarms)]
    for threshold, false_alarms in pairs:
        accepted = raw <= threshold if options.get("reverse") else raw >= threshold
        assert np.sum(accepted & ~labels) == false_alarms


def test_a_fusion_and_plain_llrs_have_no_raw_threshold():
    s, labels = trials(systems=2)
    scores = Scores.from_labels(s, labels)
    assert fastpsr.evaluate(scores, AffineModel([1, 1], 0)).raw_eer_threshold is None
    assert fastpsr.evaluate(scores.system(0)).raw_eer_threshold is None


def test_groups_are_also_measured_at_the_pooled_threshold(cli, here):
    s, labels = trials()
    sex = np.resize(["f", "m"], len(s))
    s += sex == "m"
    fastpsr.save(Scores.from_labels(s, labels, conditions={"sex": sex}), "s.h5")
    words = "evaluate", "s.h5", "--by", "sex", "--at-fa", 0.1
    result = cli(*words, "--json").json
    threshold = result["fixed_points"][0]["threshold"]
    for value, group in result["groups"].items():
        (own,), (pooled,) = group["fixed_points"], group["at_pooled_thresholds"]
        assert own["p_fa"] == pytest.approx(0.1, abs=0.002)
        assert pooled["p_fa"] == np.mean(s[(sex == value) & ~labels] >= threshold)
        assert f"{100 * pooled['p_fa']:.4f} %" in cli(*words).out


@pytest.mark.filterwarnings("ignore:some DCFs rest")
def test_fixed_points_have_intervals_and_differences():
    llrs, labels, speakers = speaker_trials(n=4000, speakers=40, systems=2)
    llrs[:, 1] += np.random.default_rng(1).normal(0, 3, len(llrs))
    scores = Scores.from_labels(llrs, labels, speakers=speakers)
    result = fastpsr.compare(scores, at_fa=iter([0.1]), thresholds=0, bootstrap=100)
    at_rate, at_threshold = result.first.fixed_points
    assert list(at_rate.intervals) == ["p_miss"]
    assert at_rate.intervals["p_miss"][0] < at_rate.p_miss < at_rate.intervals["p_miss"][1]
    assert list(at_threshold.intervals) == ["p_miss", "p_fa", "hter"]
    gap = result.second.fixed_points[0].p_miss - at_rate.p_miss
    assert result.fixed_points[0].differences == {"p_miss": gap}
    assert 0 < result.fixed_points[0].intervals["p_miss"][0] < gap


@pytest.mark.parametrize("rate", [-0.1, 1, 5, float("nan"), "0.1"])
def test_a_rate_must_be_a_fraction(rate):
    with pytest.raises(InputError, match="--at-fa"):
        fastpsr.evaluate(Scores([1], [0]), at_fa=rate)


def test_several_priors_headline_their_own_mean(cli, here):
    fastpsr.save(Scores.from_labels(*trials()), "s.h5")
    words = "evaluate", "s.h5", "--prior", 0.05, "--prior", 0.5
    result, plain = cli(*words, "--json").json, cli("evaluate", "s.h5", "--json").json
    for key, own in (("mean_dcf", "act_dcf"), ("min_mean_dcf", "min_dcf")):
        assert result[key] == pytest.approx(np.mean([at[own] for at in result["operating_points"]]))
    assert (result["c_primary"], plain["mean_dcf"]) == (plain["c_primary"], None)
    assert "Mean DCF (0.05, 0.5)" in cli(*words).out


def test_the_reference_values(shared, cli):
    real = shared / "real"
    inputs = {
        "voxceleb1_o": [
            real / "voxceleb1_o/scores.txt.gz",
            "--key",
            real / "voxceleb1_o/veri_test.txt.gz",
        ],
        "pyeer_exp3": [
            "--tar",
            real / "pyeer/exp3_true.txt",
            "--non",
            real / "pyeer/exp3_false.txt",
        ],
    }
    reference = json.loads((shared / "reference/fixed_rate_values.json").read_text())
    rates = ["0.01", "0.001", "0.0001"]
    for name, words in inputs.items():
        result = cli("evaluate", *words, *(f"--at-fa={rate}" for rate in rates), "--json").json
        for rate, at in zip(rates, result["fixed_points"], strict=True):
            ours = [at[key] for key in ("threshold", "p_fa", "p_miss", "misses", "false_alarms")]
            assert ours == pytest.approx(list(reference[name][rate].values()), abs=1e-9)


def test_a_distance_given_as_a_threshold_is_remarked_on():
    with pytest.warns(fastpsr.FastpsrWarning) as caught:
        fastpsr.evaluate(Scores([0.2, 0.5], [0.4, 0.9]), reverse=True, thresholds=[0.45, -0.45])
    assert [str(each.message)[:24] for each in caught] == ["the threshold 0.45 rejec"]


@pytest.mark.usefixtures("here")
def test_the_points_are_in_the_order_of_their_flags(cli):
    fastpsr.save(Scores.from_labels(*trials()), "s.h5")
    words = "evaluate s.h5 --threshold 1 --at-fa 0.2 --at-miss=0.3 --at-fa 0.7%,1e-1 --json"
    points = [(at["asked"], at["value"]) for at in cli(*words.split()).json["fixed_points"]]
    assert points == [
        ("threshold", 1),
        ("p_fa", 0.2),
        ("p_miss", 0.3),
        ("p_fa", 0.007),
        ("p_fa", 0.1),
    ]
    for bad in ("--at-fa one", "--at-miss 1%%", "--threshold 1%", "--at-fa 0,01", "--at-fa nan"):
        outcome = cli("evaluate", "s.h5", *bad.split())
        assert (outcome.code, f"error: {bad.split()[0]}" in outcome.err) == (2, True)


def test_rounding_of_weights_does_not_put_a_rate_above_the_one_asked_for():
    scores = Scores.from_labels(np.arange(200.0), np.arange(200) % 2, np.full(200, 0.1))
    points = fastpsr.evaluate(scores, at_fa=0.03, at_miss=0.03).fixed_points
    assert [(at.false_alarms, at.p_fa) for at in points[:1]] == [(3, 0.03)]
    assert [(at.misses, at.p_miss) for at in points[1:]] == [(3, 0.03)]
