"""The reference values and the public score files, where they are to be had."""

import csv
import gzip
import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import Rule, Scores
from tests import oracle
from tests.conftest import uncalibrated


def rows(path):
    with path.open() as stream:
        return [
            {name: float(value) for name, value in row.items()} for row in csv.DictReader(stream)
        ]


def test_rule_values_through_the_kernels(shared):
    for row in rows(shared / "reference/rule_values.csv"):
        rule, x = Rule(row["alpha"], row["beta"]), row["x"]
        for name in ("cost_tar", "cost_non", "slope_tar", "slope_non"):
            assert_allclose(getattr(rule, name)(x), row[name], rtol=1e-10)
        # And through the summing kernel: one class at a time, with the other far on its own side.
        for side, scores in (("tar", Scores([0.0], [-1e4])), ("non", Scores([1e4], [0.0]))):
            value, gradient = fastpsr.objective(scores, [1], x, rule=rule)
            expected = row[f"cost_{side}"], row[f"slope_{side}"]
            assert_allclose([2 * value, 2 * gradient[1]], expected, rtol=1e-10)


def test_normalisers(shared):
    for row in rows(shared / "reference/normalisers.csv"):
        assert_allclose(
            Rule(row["alpha"], row["beta"]).normaliser(row["tau"]), row["z"], rtol=1e-10
        )


ARGUMENTS = {
    "voxceleb1_o": "voxceleb1_o/scores.txt.gz --key voxceleb1_o/veri_test.txt.gz",
    "evalita2009": "evalita2009/ru.2009.table.gz",
    "sasv2022": "sasv2022/dev_scores_label.csv.gz --score asv_score,cm_score --non-target 0,2",
    "asvspoof2019/rawgat_mul": "asvspoof2019/rawgat_mul_eval.txt.gz",
    "asvspoof2019/air_ocsoftmax": "asvspoof2019/air_ocsoftmax_eval.txt.gz --reverse",
    "cartridge_cases": "--tar cartridge_cases/LLR_KM.csv --non cartridge_cases/LLR_KNM.csv "
    "--score-type log10",
    "pyeer": "--tar pyeer/exp3_true.txt --non pyeer/exp3_false.txt",
    "bob/dev-4col": "bob/dev-4col.txt",
}


@pytest.fixture
def known(shared, here, monkeypatch):
    monkeypatch.chdir(shared / "real")
    values = json.loads((shared / "reference/real_values.json").read_text())
    return {name.split()[0]: entry for name, entry in values.items()}


def check_metrics(result, expected):
    expected = dict(expected)
    for ours, theirs in zip(
        result["operating_points"], expected.pop("operating_points"), strict=True
    ):
        assert {name: ours[name] for name in theirs} == pytest.approx(theirs, rel=1e-9, abs=0)
    assert {name: result[name] for name in expected} == pytest.approx(expected, rel=1e-9, abs=0)


def check_fit(model, expected):
    assert_allclose(model["weights"], expected["weights"], rtol=1e-5)
    assert_allclose(model["offset"], expected["offset"], rtol=1e-5)
    assert_allclose(model["objective"], expected["objective"], rtol=1e-9)


@pytest.mark.parametrize("name", ARGUMENTS)
def test_real_scores_from_the_command_line(name, known, cli, tmp_path):
    arguments = ARGUMENTS[name].split()
    if "metrics" in known[name]:
        check_metrics(cli("evaluate", *arguments, "--json").json, known[name]["metrics"])
    for fit in known[name]["fits"]:
        options = "--rule", fit["rule"], "--prior", fit["prior"], "-o", tmp_path / "model.json"
        check_fit(cli("fit", *arguments, *options, "--json").json, fit)


@uncalibrated
def test_forensic_voice(known):
    posteriors = np.load("forensic_voice/scores.npy").astype(float)
    s, labels = posteriors[:, 1] - posteriors[:, 0], np.load("forensic_voice/targets.npy")
    scores, expected = Scores.from_labels(s, labels), known["forensic_voice"]
    # The file's value carries 2e-12 of rounding from a running sum; this one is an exact fraction.
    # Only the order of the scores near the EER's threshold bears on it, and the oracle is slow.
    low, high = np.quantile(s[~labels], 0.9), np.quantile(s[labels], 0.1)
    ranking = oracle.Ranking(np.clip(s, low, high), labels)
    exact = ranking.eer(ranking.ties)
    assert exact == pytest.approx(expected["metrics"]["eer_interpolated"], abs=1e-11)
    check_metrics(
        fastpsr.evaluate(scores).to_dict(), expected["metrics"] | {"eer_interpolated": exact}
    )
    for fit in expected["fits"]:
        check_fit(fastpsr.fit(scores, fit["rule"], prior=fit["prior"]).to_dict(), fit)


def test_published_figures(known, cli):
    table = cli("evaluate", *ARGUMENTS["voxceleb1_o"].split()).out
    assert "1.5642 %" in table
    assert "0.1042948" in table

    options = "--prior", 0.01, "--prior", 0.5, "--cost-miss", 10, "--json"
    low, even = cli("evaluate", ARGUMENTS["evalita2009"], *options).json["operating_points"]
    unnormalised = [
        0.1 * low["act_dcf"],
        0.1 * low["min_dcf"],
        0.5 * even["act_dcf"],
        0.5 * even["min_dcf"],
    ]
    assert_allclose(
        unnormalised,
        [0.035877871754524, 0.034593062385261, 0.230949424665618, 0.218430246852872],
        rtol=1e-12,
    )
    result = cli("evaluate", ARGUMENTS["asvspoof2019/rawgat_mul"], "--json").json
    assert round(100 * result["eer_interpolated"], 2) == 1.06


def test_a_steep_true_minimum_is_not_a_collapse(known):
    scores = fastpsr.load("asvspoof2019/air_ocsoftmax_eval.txt.gz")
    assert fastpsr.fit(scores, "brier", prior=0.01, reverse=True).weights[0] == pytest.approx(
        11600, rel=0.01
    )


def test_three_countermeasures_fuse_in_one_command(known, cli, tmp_path):
    from benchmarks.logistic import unpenalised

    files = [
        f"asvspoof2019/{name}_eval.txt.gz"
        for name in ("air_ocsoftmax", "air_softmax", "rawgat_mul")
    ]
    model = cli("fit", *files, "-o", tmp_path / "fusion.json", "--json").json
    tables = []
    for file in files:
        with gzip.open(file, "rt") as stream:
            tables.append(sorted(map(str.split, stream)))
    scores = np.array([[float(row[3]) for row in table] for table in tables]).T
    peer = unpenalised(class_weight="balanced", solver="newton-cholesky", tol=1e-12)
    peer.fit(scores, [row[2] == "bonafide" for row in tables[0]])
    assert_allclose(
        [*model["weights"], model["offset"]], [*peer.coef_[0], *peer.intercept_], rtol=1e-6
    )


def test_the_bosaris_key_joins_a_shuffled_matrix(known, cli, tmp_path):
    with h5py.File("bosaris/core-core_det5_key.h5") as key:
        mask, models, segments = (
            key[name][:] for name in ("trial_mask", "ID/row_ids", "ID/column_ids")
        )
    rng = np.random.default_rng(0)
    matrix = np.where(mask == 0, np.inf, rng.normal(2.0 * mask, 2))
    down, across = rng.permutation(len(models)), rng.permutation(len(segments))
    with h5py.File(tmp_path / "scores.h5", "w") as file:
        file["ID/row_ids"], file["ID/column_ids"] = models[down], segments[across]
        file["scores"], file["score_mask"] = matrix[down][:, across], (mask != 0)[down][:, across]

    result = cli(
        "evaluate", tmp_path / "scores.h5", "--key", "bosaris/core-core_det5_key.h5", "--json"
    ).json
    assert (result["n_tar"], result["n_non"]) == (708, 29665)
    expected = oracle.Ranking(matrix[mask != 0], mask[mask != 0] > 0).metrics()
    assert {name: result[name] for name in expected} == pytest.approx(expected, rel=1e-12)
    refusal = cli("evaluate", tmp_path / "scores.h5", "--key", "bosaris/core-core_det5_ndx.h5")
    assert refusal.code == 2
    assert "is an Ndx" in refusal.err
