"""`fit --shape tandem`, and its model wherever a model goes."""

import json
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpsr
from fastpsr import FastpsrWarning, FitError, InputError, Scores, SeparationError, TandemModel
from fastpsr.calibration.training import summary
from fastpsr.calibration.training.tandem_fit import Layout, TandemObjective
from fastpsr.engine.columns import side_by_side
from fastpsr.engine.executor import Executor
from fastpsr.rules.family import as_rule
from fastpsr.rules.objective import Frame
from fastpsr.scores.scores import source_of
from tests import oracle
from tests.conftest import extrapolating
from tests.protocols.tandem_oracle import (
    SASV,
    TAU,
    as_scores,
    best_fusion,
    protocol_weights,
    three_classes,
)

RAW, LABELS = three_classes()


def tandem(raw=RAW, labels=LABELS, rule="log", **options):
    return fastpsr.fit(as_scores(raw, labels), rule, shape="tandem", protocol=SASV, **options)


def test_the_llr_is_the_soft_minimum_of_two_lines():
    model = TandemModel([2, 0], -1, [0, 0.5], 3)
    expected = -np.log(np.exp(1 - 2 * RAW[:, 0]) + np.exp(-3 - RAW[:, 1] / 2))
    assert_allclose(model.apply(RAW), expected, atol=1e-14)
    inf, nan = np.inf, np.nan
    edges = [
        [inf, 2],
        [1, inf],
        [inf, inf],
        [-inf, inf],
        [-inf, -inf],
        [-1e300, 0],
        [nan, 0],
        [0, nan],
    ]
    llrs = model.apply(edges, keep_nan=True)
    assert_array_equal(llrs, [4, 1, inf, -inf, -inf, -2e300, nan, nan])


@pytest.mark.parametrize("rule", oracle.COSTS)
@pytest.mark.parametrize("order", "CF")
def test_the_objective_and_its_derivatives_are_the_oracles(rule, order):
    raw, labels = three_classes(1, 700, countermeasures=2)
    weights, is_target = 1 + np.arange(700) % 3.0, labels == "target"
    theta, frame = np.array([1.2, 0.1, -0.3, 0.8, 0.4, 0.5]), Frame.raw(3)
    layout = Layout(np.array([0, 2, -1, 1, 2, -1]), 3)
    (table,) = source_of(Scores.from_labels(raw, is_target, weights))
    if order == "F":  # as the systems of separate files lie
        table = table.with_systems([0]), table.with_systems([1]), table.with_systems([2])
        table = replace(table[0], scores=side_by_side([each.scores for each in table]))

    def ours(theta):
        return TandemObjective(as_rule(rule), -0.7, frame, theta, 2, layout).over(
            [table], Executor()
        )

    def cost(theta):
        v, u = raw[:, [0, 2]] @ theta[:2] + theta[2], raw[:, 1:] @ theta[3:5] + theta[5]
        return oracle.objective(-np.logaddexp(-v, -u), is_target, rule, -0.7, weights)

    value, gradient, hessian = ours(theta)
    steps = 1e-5 * np.eye(6)
    assert_allclose(value, cost(theta), rtol=1e-13)
    assert_allclose(
        gradient, [(cost(theta + h) - cost(theta - h)) / 2e-5 for h in steps], atol=1e-9
    )
    bends = [(ours(theta + h).gradient - ours(theta - h).gradient) / 2e-5 for h in steps]
    assert_allclose(hessian, bends, atol=1e-9)


@pytest.mark.parametrize("rule", oracle.COSTS)
def test_the_fit_is_scipys_under_the_protocols_weights(rule):
    model = tandem(rule=rule)
    llrs, least = best_fusion(RAW[:, 0], RAW[:, 1], LABELS, rule, weights=protocol_weights(LABELS))
    assert_allclose(model.apply(RAW), llrs, atol=1e-4)
    assert_allclose([model.training.objective, model.training.tau], [least, TAU], rtol=1e-10)
    assert model.speaker[1] == model.countermeasure[0] == 0


def test_a_rule_without_a_closed_form_is_at_its_minimum():
    scores, rule = as_scores(RAW, LABELS), "1.5,0.8"
    model = fastpsr.fit(scores, rule, shape="tandem")

    def cost(a, b, c, d):
        llrs = -np.logaddexp(-a * RAW[:, 0] - b, -c * RAW[:, 1] - d)
        return fastpsr.objective(as_scores(llrs, LABELS), [1], 0, rule=rule)[0]

    found = model.speaker[0], model.speaker_offset, model.countermeasure[1]
    found = np.array([*found, model.countermeasure_offset])
    assert_allclose(cost(*found), model.training.objective, rtol=1e-10)
    assert all(cost(*found + h) > cost(*found) for h in 1e-3 * np.r_[np.eye(4), -np.eye(4)])


def test_a_fit_that_starts_on_a_sample_ends_at_that_of_all_the_trials(monkeypatch):
    raw, labels = three_classes(2, 60_000)
    whole = tandem(raw, labels)
    monkeypatch.setattr(summary, "SAMPLE_SIZE", 5000)
    sampled = tandem(raw.astype(np.float32), labels)
    assert_allclose(sampled.speaker, whole.speaker, rtol=1e-6)
    assert_allclose(sampled.countermeasure, whole.countermeasure, rtol=1e-6)
    assert sampled.training.passes <= 8


def test_several_countermeasures_and_a_quality_measure():
    raw, labels = three_classes(3, countermeasures=2, apart=0.7)
    snr = np.random.default_rng(0).normal(size=len(raw))
    raw += 0.5 * snr[:, None]
    model = fastpsr.fit(as_scores(raw, labels, snr=snr), shape="tandem", quality="snr")
    llrs, _ = best_fusion(np.c_[raw[:, 0], snr], np.c_[raw[:, 1:], snr], labels, tau=0.0)
    assert_allclose(model.apply(raw, conditions={"snr": snr}), llrs, atol=1e-4)
    assert model.n_systems == 3


def test_units_directions_order_and_threads_do_not_matter(small_blocks):
    raw, labels = RAW[:600], LABELS[:600]
    model = tandem(raw, labels, threads=1)
    assert tandem(raw, labels, threads=3) == model
    other = raw * [-1e-6, 1e5] + [1e-3, -1e7]
    assert_allclose(tandem(other[::-1], labels[::-1]).apply(other), model.apply(raw), atol=1e-6)


def test_a_repeated_countermeasure_gets_no_weight():
    with pytest.warns(FastpsrWarning, match="system 3"):
        model = tandem(RAW[:, [0, 1, 1]])
    assert_allclose(model.countermeasure, [*tandem().countermeasure, 0], rtol=1e-6)


def test_a_faultless_countermeasure_needs_a_penalty():
    raw = RAW - np.outer(LABELS == "spoof", [0, 8])
    with pytest.raises(SeparationError, match=r"the countermeasure has a threshold.*--regularize"):
        tandem(raw)
    model = tandem(raw, regularize=1e-4)
    assert model.apply(raw)[LABELS == "spoof"].max() < 0


def test_a_countermeasure_with_one_error_is_warned_of():
    raw = RAW - np.outer(LABELS == "spoof", [0, 8])
    raw[0, 1] = -7
    with pytest.warns(FastpsrWarning, match="--regularize"):
        tandem(raw)


def test_an_outlier_on_its_wrong_side_is_named_and_one_on_its_right_side_is_harmless():
    raw = RAW.copy()
    raw[0, 1] = -1e5
    with pytest.raises(FitError, match=r"values of system 2 lie .* from the rest"):
        tandem(raw)
    raw[0] = 1e9
    far = tandem(raw)
    raw[0] = 50
    assert_allclose(far.apply(RAW[1:]), tandem(raw).apply(RAW[1:]), atol=1e-6)


def test_what_cannot_be_a_tandem_is_refused():
    with pytest.raises(InputError, match="there is one system"):
        tandem(RAW[:, 0])
    with pytest.raises(InputError, match=r"speaker system's scores first.*system 2 tells"):
        tandem(RAW[:, ::-1])
    with pytest.raises(FitError, match="the countermeasure are all equal"):
        tandem(RAW * [1, 0])
    with pytest.raises(InputError, match="PAV calibrator needs one score"):
        tandem(rule="pav")
    with pytest.raises(InputError, match="without a finite score"):
        tandem(np.r_[RAW[:-1], [[np.nan, 0]]])
    with pytest.raises(InputError, match="fit --shape tandem"):
        fastpsr.select(as_scores(RAW, LABELS), shape="tandem")


@pytest.mark.filterwarnings("ignore:.*--regularize")
@pytest.mark.parametrize("seed", range(6))
def test_without_spoofs_there_is_an_error_or_a_fit_as_good_as_the_speaker_systems(seed):
    raw, labels = three_classes(seed, 1500)
    scores = as_scores(raw[labels != "spoof"], labels[labels != "spoof"])
    try:
        model = fastpsr.fit(scores, shape="tandem")
    except FitError as error:
        message = str(error)
    else:
        assert model.training.objective <= fastpsr.fit(scores.system(0)).training.objective + 1e-9
        return
    assert "non-targets and spoofs" in message or "--regularize" in message


def test_its_file_reads_back_and_a_damaged_one_is_refused(here):
    model = tandem(elub=True)
    model.save("model.json")
    assert fastpsr.load_model("model.json") == model
    for change in ({"speaker": [1.0]}, {"speaker_offset": None}, {"quality": ["snr"]}):
        Path("bad.json").write_text(json.dumps(model.to_dict() | change))
        with pytest.raises(InputError, match="damaged model"):
            fastpsr.load_model("bad.json")


def test_each_group_gets_its_own_fit():
    half = np.arange(len(RAW)) % 2
    model = fastpsr.fit(as_scores(RAW, LABELS, half=half), shape="tandem", by="half")
    llrs = model.apply(RAW, conditions={"half": half})
    own, _ = best_fusion(RAW[::2, 0], RAW[::2, 1], LABELS[::2], tau=0.0)
    assert_allclose(llrs[::2], own, atol=1e-4)
    assert_allclose(model.training.objective, oracle.objective(llrs, LABELS == "target"), rtol=1e-9)


@pytest.mark.filterwarnings("ignore:.*same speaker is named on both sides")
def test_cross_validation_leaves_out_each_trials_speaker():
    speaker = np.arange(len(RAW)) % 4
    scores = as_scores(RAW, LABELS, speakers=(speaker, speaker))
    held_out = fastpsr.cross_validate(scores, shape="tandem")
    rest = fastpsr.fit(as_scores(RAW[speaker > 0], LABELS[speaker > 0]), shape="tandem")
    v = rest.speaker[0] * RAW[::4, 0] + rest.speaker_offset
    u = rest.countermeasure[1] * RAW[::4, 1] + rest.countermeasure_offset
    assert_allclose(held_out.arrays()[0][::4], -np.logaddexp(-v, -u), atol=1e-6)
    assert fastpsr.evaluate(held_out).method.shape == "tandem"


@extrapolating
def test_a_sweep_and_a_report_take_it(here):
    dev, test = as_scores(RAW, LABELS), as_scores(*three_classes(1))
    swept = fastpsr.sweep(dev, test, shape="tandem", protocol=SASV, rules=["log"], taus=[TAU])
    model = fastpsr.fit(
        dev, shape="tandem", tau=TAU
    )  # a sweep's protocol weights only the test set
    result = fastpsr.report(test, "report.html", model, protocol=SASV)
    (cell,) = (each for each in swept.to_dict()["cells"] if each["tau"] == TAU)
    assert_allclose(cell["c_primary"], result.act_a_dcf)
    assert_allclose(cell["speaker_offset"], model.speaker_offset)
    page = Path("report.html").read_text()
    assert "a tandem fusion of a speaker system and a countermeasure under the log rule" in page
    assert f"ln LR = -ln(exp(-v) + exp(-u)), with v = {model.speaker[0]:.8g} × score1" in page
    assert "The tandem EER" in page


def challenge_files():
    """Two recordings are each tried against two speakers. The key has a column more than usual."""
    rows = np.arange(len(RAW))
    ids = {"spk": [f"s{row % 30}" for row in rows], "filename": [f"f{max(r, 2)}" for r in rows]}
    table = pd.DataFrame(ids).assign(
        **{"cm-label": np.where(LABELS == "spoof", "spoof", "bonafide"), "asv-label": LABELS},
        dur=1 + rows % 7,
        half=np.where(rows % 2, "a", "b"),
    )
    table.to_csv("key.tsv", sep="\t", index=False)
    for column, name in enumerate(("asv", "cm")):
        own = pd.DataFrame(ids | {f"{name}-score": RAW[:, column]})
        own.to_csv(f"{name}.tsv", sep="\t", index=False)
    return ["asv.tsv", "cm.tsv", "--key", "key.tsv"]


@pytest.mark.parametrize("options", ["", "--clip 2", "--quality dur", "--by half"])
def test_the_subsystems_scores_stay_their_own(options, cli, here):
    inputs, under = challenge_files(), ["--protocol", SASV]
    fitted = cli("fit", *inputs, *under, "--shape", "tandem", *options.split(), "-o", "m.json")
    assert fitted.code == 0, fitted.err
    plain = TandemModel([1, 0], 0, [0, 1], 0)
    with warnings.catch_warnings(action="ignore"):
        expected = fastpsr.evaluate(as_scores(RAW, LABELS), plain, protocol=SASV)
    found = cli("evaluate", *inputs, *under, "--model", "m.json", "--json").json
    assert (found["t_eer"], found["min_t_dcf"]) == (expected.t_eer, expected.min_t_dcf)
    assert cli("apply", "m.json", *inputs, "-o", "out.tsv").code == 0
    assert_allclose(pd.read_csv("out.tsv", sep="\t")[["asv-score", "cm-score"]], RAW)
    assert cli("apply", "m.json", *inputs, "-o", "out.csv").code == 0
    assert "asv-score" not in pd.read_csv("out.csv")


def test_the_names_show_a_wrong_order_where_the_labels_cannot():
    table = pd.DataFrame({"asv": RAW[:, 0], "cm": RAW[:, 1], "label": LABELS == "target"})
    with pytest.raises(InputError, match="system 2 is the one called asv"):
        fastpsr.fit(fastpsr.load(table, score=["cm", "asv"]), shape="tandem")


def test_cross_validation_trains_as_fit_does():
    speakers, q = np.arange(len(RAW)) % 6, np.random.default_rng(0).normal(size=len(RAW))
    raw = RAW + np.outer(q, [2 * RAW[:, 0].std(), 0])

    def trials(rows):
        given = {"label": LABELS[rows], "q": q[rows]}
        both = speakers[rows], speakers[rows]
        return Scores.from_labels(
            raw[rows], LABELS[rows] == "target", speakers=both, conditions=given
        )

    options, own = {"shape": "tandem", "protocol": SASV, "quality": "q"}, speakers == 0
    with warnings.catch_warnings(action="ignore"):
        llrs = fastpsr.cross_validate(trials(slice(None)), **options)
        expected = fastpsr.fit(trials(~own), **options).apply(raw[own], conditions={"q": q[own]})
    assert_allclose(llrs.arrays()[0][own], expected, atol=1e-5)
    assert not llrs.weighted


def test_a_reversed_countermeasure_is_turned_in_a_submission(cli, here):
    challenge_files()
    table = pd.read_csv("cm.tsv", sep="\t").assign(**{"asv-score": RAW[:, 0], "sasv-score": 0.5})
    table.assign(**{"cm-score": -RAW[:, 1]}).to_csv("five.tsv", sep="\t", index=False)
    cli("fit", "five.tsv", "--key", "key.tsv", "--protocol", SASV, "--shape", "tandem", "-o", "m")
    assert cli("apply", "m", "five.tsv", "-o", "out.tsv").code == 0
    assert_allclose(pd.read_csv("out.tsv", sep="\t")[["asv-score", "cm-score"]], RAW)
