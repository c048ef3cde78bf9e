"""The options of fits, results and outputs that the pages' tables and text show."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastpsr
from fastpsr import plots
from fastpsr.estimator import Calibrator
from tests import oracle
from tests.released.sample import (
    ATTACK,
    FEMALE,
    LABELS,
    MODEL,
    SECONDS,
    SPEAKER,
    TRIALS,
    A,
    B,
    close,
    figures,
    figures_of,
    fitted,
    line,
    line_of,
    write,
)

RANKING = oracle.Ranking(A, LABELS)


def assert_has(document, keys):
    assert [key for key in keys.split() if key not in document] == []


def calibrated(model, *columns):
    return np.column_stack(columns) @ model["weights"] + model["offset"]


@pytest.mark.parametrize("rule", oracle.COSTS)
def test_the_rules(rule, run):
    expected = fitted(line(A, rule=rule, tau=-1))
    assert line_of(run(f"fit all.csv --rule {rule} --tau -1 -o m.json")) == expected
    scores = fastpsr.load("all.csv")
    model = fastpsr.fit(scores, rule, prior=oracle.sigmoid(-1))
    assert line_of(model) == expected
    objective, _ = fastpsr.objective(scores, [1], 0, rule=rule, tau=-1)
    assert objective == close(oracle.objective(A, LABELS, rule, -1))


def test_the_model_file(run):
    model = run("fit all.csv --elub -o m.json")
    assert model == json.loads(Path("m.json").read_text())
    assert (model["format"], model["kind"]) == ("fastpsr-model", "affine")
    assert (model["score_low"], model["score_high"]) == ([A.min()], [A.max()])
    assert_has(model, "version written_by score_type reverse clip quality rule alpha beta prior")
    assert_has(model, "tau regularize n_tar n_non n_dropped weighted simulated systems steps")
    assert_has(model, "named headers score_types calibrated scorings objective passes warnings")
    assert_has(model["convergence"], "step gain condition")
    assert_has(model["elub"], "low high")
    for words, kind in (("--rule pav", "pav"), ("--shape spline", "spline")):
        model = run(f"fit all.csv {words} -o m.json")
        assert model["kind"] == kind
        expected = np.interp(0.5, model["knots"], model["llrs"])
        assert run("apply m.json --value 0.5")["llr"] == close(expected)
    spline = fastpsr.fit(fastpsr.load("all.csv"), shape="spline")
    assert spline.apply([0.5]) == close([expected])


def test_a_separable_set_needs_the_regulariser(run, cli):
    write("apart.txt", "{bit}.5 {word}")
    with pytest.raises(fastpsr.SeparationError):
        fastpsr.fit(fastpsr.load("apart.txt"))
    assert cli("fit", "apart.txt", "-o", "m.json").code != 0
    assert run("fit apart.txt --regularize 1e-4 -o m.json")["weights"][0] > 0


def test_clipped_probabilities(run):
    write("p.txt", "{p} {word}")
    model = run("fit p.txt --score-type probability --clip 2 -o m.json")
    assert line_of(model) == fitted(line(A.clip(-2, 2)))


def test_a_calibration_for_each_condition(run):
    model = run("fit all.csv --by gender --quality dur --fallback -o m.json")
    female, pooled = line(A, SECONDS, keep=FEMALE), line(A, SECONDS)
    assert line_of(model["models"]["f"]) == fitted(female)
    assert line_of(model["fallback"]) == fitted(pooled)
    case = run("apply m.json --value 1 --condition gender=f --condition dur=4")
    assert case["llr"] == fitted(female @ [1, 4, 1])
    assert_has(case, "lr log10_lr prior probability scores conditions outside clipped fallback")
    write("new.csv", "score,gender,dur\n{a},x,{dur}")
    assert run("apply m.json new.csv -o llrs.csv")["n_fallback"] == len(A)
    scores = fastpsr.Scores.from_labels(
        A, LABELS, conditions={"gender": TRIALS.gender, "dur": SECONDS}
    )
    model = fastpsr.fit(scores, by="gender", quality="dur", fallback=True)
    llrs = model.apply([1, 1], conditions={"gender": ["f", "x"], "dur": [4, 4]})
    assert llrs == fitted([female @ [1, 4, 1], pooled @ [1, 4, 1]])


def test_groups(run):
    scores = fastpsr.load("all.csv")
    for option, column, value, keep in (
        ("by", "gender", "f", FEMALE),
        ("against", "attack", "A07", ATTACK != "A08"),
    ):
        groups = run(f"evaluate all.csv --{option} {column}")["groups"]
        assert figures_of(groups[value]) == figures(keep=keep)
        groups = fastpsr.evaluate(scores, **{option: column}).groups
        assert figures_of(groups[value].result) == figures(keep=keep)


def test_the_figures_of_an_evaluation(run):
    found = run("evaluate all.csv --prior 0.1 --prior 0.3 --cost-miss 10 --cost-fa 2 --exact-auc")
    assert {name: found[name] for name in RANKING.metrics()} == close(RANKING.metrics())
    actual = [oracle.act_dcf(A, LABELS, prior, 10, 2) for prior in (0.1, 0.3)]
    least = [RANKING.min_dcf(prior, 10, 2) for prior in (0.1, 0.3)]
    assert [point["act_dcf"] for point in found["operating_points"]] == close(actual)
    assert [point["min_dcf"] for point in found["operating_points"]] == close(least)
    assert [found["mean_dcf"], found["min_mean_dcf"]] == close([np.mean(actual), np.mean(least)])
    assert found["misleading_tar"] == close(np.mean(A[LABELS] < 0))
    assert found["misleading_non"] == close(np.mean(A[~LABELS] > 0))
    assert_has(found, "auc_bound eer_threshold looks_uncalibrated min_primary_few_errors")
    assert_has(found["operating_points"][0], "few_errors min_threshold")


def test_fixed_rates_and_thresholds(run):
    def rates(threshold):
        return [np.mean(A[LABELS] < threshold), np.mean(A[~LABELS] >= threshold)]

    at_fa = min(rates(score)[0] for score in A if rates(score)[1] <= 0.05)
    at_miss = min(rates(score)[1] for score in A if rates(score)[0] <= 0.2)
    found = run("evaluate all.csv --at-fa 5% --at-miss 0.2 --threshold 0.5 --by gender")
    result = fastpsr.evaluate(fastpsr.load("all.csv"), at_fa=0.05, at_miss=0.2, thresholds=0.5)
    for first, second, third in (found["fixed_points"], result.to_dict()["fixed_points"]):
        assert [first["p_miss"], second["p_fa"]] == close([at_fa, at_miss])
        assert [third["p_miss"], third["p_fa"]] == close(rates(0.5))
        assert third["hter"] == close(np.mean(rates(0.5)))
        assert_has(third, "threshold raw_threshold misses false_alarms few_errors")
    pooled = found["groups"]["f"]["at_pooled_thresholds"][0]
    assert pooled["misses"] == (A[LABELS & FEMALE] < found["fixed_points"][0]["threshold"]).sum()


def test_intervals_and_comparisons(run):
    write("who.csv", "score,label,x,y\n{a},{word},{claimed},{real}")
    found = run("evaluate who.csv --speakers x,y --bootstrap 50 --seed 3 --confidence 0.9")
    assert_has(found["intervals"], "cllr min_cllr eer eer_interpolated auc c_primary")
    assert_has(found["intervals"], "min_c_primary misleading_tar misleading_non")
    assert_has(found["bootstrap"], "widening")
    low, high = found["intervals"]["cllr"]
    assert low < found["cllr"] < high
    scores = fastpsr.Scores.from_labels(A, LABELS, speakers=(TRIALS.claimed, TRIALS.real))
    result = fastpsr.evaluate(scores, bootstrap=50, seed=3, confidence=0.9)
    assert result.intervals["cllr"] == close((low, high))

    fused = calibrated(run("fit a.txt b.txt --key key.tsv -o fusion.json"), A, B)
    alone = calibrated(run("fit a.txt --key key.tsv -o a.json"), A)
    both = fastpsr.load("a.txt", "b.txt", key="key.tsv")
    model, fusion = fastpsr.load_model("a.json"), fastpsr.load_model("fusion.json")
    for words, models, first, second in (
        ("", (None, None), A, B),
        ("--baseline a.txt --model fusion.json", (0, fusion), A, fused),
        ("--baseline 1 --model a.json --model fusion.json", ((0, model), fusion), alone, fused),
    ):
        for found in (
            run(f"compare a.txt b.txt --key key.tsv --bootstrap 50 {words}"),
            fastpsr.compare(both, models, bootstrap=50).to_dict(),
        ):
            assert figures_of(found["first"]) == figures(first)
            assert figures_of(found["second"]) == figures(second)
            gap = found["second"]["cllr"] - found["first"]["cllr"]
            assert found["differences"]["cllr"] == close(gap)
            assert_has(found["intervals"], "cllr")


def test_protocols(run):
    write(
        "sre.tsv",
        "score\tlabel\tgender\tnum_enroll_segs\tsource_type\tphone_num_match\tdata_source"
        "\tsource_type_match\tlanguage_match\n{a}\t{word}\t{gender}\t1\tpstn\tN\tcmn2\tY\tY",
    )
    columns = '"gender", "source_type_match", "language_match"'
    Path("sre21.toml").write_text(
        f'name = "sre21-audio"\npriors = [0.01, 0.05]\nequalize = [{columns}, "phone_num_match"]'
    )
    Path("sre24.toml").write_text(f'name = "sre24"\npriors = [0.01, 0.005]\nequalize = [{columns}]')
    for protocol, priors in {
        "sre12": [0.01, 0.001],
        "sre18-cts": [0.01, 0.005],
        "sre19-cts": [0.01, 0.005],
        "voxsrc": [0.05],
        "sre21.toml": [0.01, 0.05],
        "sre24.toml": [0.01, 0.005],
    }.items():  # the genders are equally many, so equalising them changes no weight
        found = run(f"evaluate sre.tsv --protocol {protocol}")
        assert found["c_primary"] == close(np.mean([oracle.act_dcf(A, LABELS, p) for p in priors]))
        assert found["min_c_primary"] == close(np.mean([RANKING.min_dcf(p) for p in priors]))

    Path("own.toml").write_text(
        'priors = [0.2]\ncost_miss = 3\ncost_fa = 2\nnote = "Ours"\nwhere.gender = "f"\n'
        'where.dur = { ">=" = 3 }\nwhere_non_target.attack = "A07"'
    )
    keep = FEMALE & (SECONDS >= 3) & (ATTACK != "A08")
    found = run("evaluate all.csv --protocol own.toml")
    assert found["c_primary"] == close(oracle.act_dcf(A[keep], LABELS[keep], 0.2, 3, 2))

    known = ~LABELS & FEMALE
    labels = np.select([LABELS, known], ["target", "known_nontarget"], "unknown_nontarget")
    pd.DataFrame({"score": A, "label": labels}).to_csv("known.csv", index=False)
    found = run("evaluate known.csv --protocol sre12 --p-known 0.9")
    assert figures_of(found) == figures(weights=np.select([LABELS, known], [1, 0.9], 0.1))


def test_the_tandem_costs(run):
    asv = pd.read_csv("data/asv.txt", sep=" ", names=["attack", "label", "score"])
    asv.assign(id=[f"u{n}" for n in asv.index])[["id", "score"]].to_csv("asv.csv", index=False)
    asv.assign(id=[f"u{n}" for n in asv.index]).drop(columns="score").to_csv("k.csv", index=False)
    found = run("evaluate data/cm_a.txt --protocol asvspoof2021 --asv asv.csv --asv-key k.csv")
    c0, c1, c2 = (found["tandem"][name] for name in ("c0", "c1", "c2"))
    in_2019_form = (found["min_t_dcf"] * (c0 + min(c1, c2)) - c0) / min(c1, c2)
    assert in_2019_form == pytest.approx(0.2820, abs=5e-5)  # as examples/spoofing.md prints it

    scores, labels = asv.score.to_numpy(), asv.label.to_numpy(str)
    accepted = {name: scores[labels == name] >= math.log(0.595 / 0.9405) for name in set(labels)}
    cost = 0.9405 * (1 - accepted["target"].mean()) + 0.095 * accepted["nontarget"].mean()
    cost = (cost + 0.5 * accepted["spoof"].mean()) / 0.595
    found = run("evaluate data/asv.txt --protocol asvspoof5-sasv")
    assert found["act_a_dcf"] == close(cost)
    assert_has(found, "min_a_dcf sasv_eer sv_eer spf_eer")
    for trials in (
        fastpsr.load("data/asv.txt", non_target=["nontarget", "spoof"]),
        fastpsr.Scores.from_labels(scores, labels == "target", conditions={"label": labels}),
    ):
        assert fastpsr.evaluate(trials, protocol="asvspoof5-sasv").act_a_dcf == close(cost)


def test_what_apply_writes(run, shell, capfd):
    model = fastpsr.AffineModel([2], 1)
    model.save("m.json")
    llrs = 2 * A + 1
    for words in (
        "llrs.txt --format same",
        "llrs.h5",
        "llrs.parquet",
        "llrs.csv",
        "store --format store",
        "columns --format parquet",
        "table --format text",
        "matrix.h5 --format bosaris",
    ):
        assert run(f"apply m.json a.txt -o {words}")["n_trials"] == len(A)
        found = run(f"evaluate {words.split()[0]} --key key.tsv")
        assert figures_of(found) == figures(llrs), words
    assert (
        shell("apply m.json a.txt -o -").out + capfd.readouterr().out
        == Path("llrs.txt").read_text()
    )
    run("apply m.json all.csv --log10 -o base10.csv")
    assert pd.read_csv("base10.csv").log10_lr.tolist() == close(llrs / math.log(10))
    posteriors = close(oracle.sigmoid(llrs + math.log(1 / 99)))
    run("apply m.json all.csv --posterior 0.01 -o p.csv")
    fastpsr.apply(model, "all.csv", output="q.csv", posterior=0.01)
    for name in ("p.csv", "q.csv"):
        assert pd.read_csv(name)["probability_at_prior_0.01"].tolist() == posteriors
    assert model.apply(A, posterior=0.01) == posteriors


def test_bounds_on_the_lr(run):
    scores = fastpsr.load("all.csv")
    bounds = fastpsr.elub(scores)
    assert list(bounds) == pytest.approx(oracle.elub(A, LABELS), abs=1e-4)  # the oracle's grid
    clipped = close(oracle.objective(A.clip(*bounds), LABELS) / math.log(2))
    assert run("evaluate all.csv --elub")["cllr"] == clipped
    assert fastpsr.evaluate(scores, elub=True).cllr == clipped
    model = fastpsr.fit(scores, elub=True)
    model.save("m.json")
    llrs = model.weights[0] * A + model.offset
    assert model.apply(A, elub=True) == close(llrs.clip(*model.elub))
    found = run("apply m.json all.csv --elub -o llrs.csv")
    assert (found["n_clipped"], found["n_outside"]) == ((llrs.clip(*model.elub) != llrs).sum(), 0)


def test_cross_validation(run):
    run("cross-validate all.csv -o llrs.csv")
    written = pd.read_csv("llrs.csv")
    strangers = ~np.isin(MODEL, [0, 1]) & ~np.isin(SPEAKER, [0, 1])
    llrs = written.select_dtypes(float).iloc[:, 0].to_numpy()
    assert llrs[3] == fitted(line(A, keep=strangers) @ [A[3], 1])  # speaker 0 against speaker 1
    result = fastpsr.evaluate(fastpsr.cross_validate(fastpsr.load("all.csv")))
    assert figures_of(result) == figures(llrs)
    run("cross-validate all.csv --folds 6 --by gender --regularize 1e-4 --log10 -o llrs.h5")
    assert run("evaluate llrs.h5 --score-type log10")["n_tar"] == LABELS.sum()


def test_select(run):
    found = run(
        "select all.csv --prior 0.5 --rule log --tau 0 --shape affine --folds 4 --seed 1 "
        "--elub -o m.json"
    )
    assert line_of(found["model"]) == fitted(line(A))
    assert_has(found, "chosen fallback critical_value explanation")
    assert_has(found["candidates"][0], "shape rule tau status c_primary gain standard_error")
    result = fastpsr.select(fastpsr.load("all.csv"), priors=[0.05], shape="affine")
    assert line_of(result.model) == fitted(
        line(A, rule=result.chosen.rule.name, tau=result.chosen.tau)
    )


def test_sweep(run, shell):
    words = "a.txt b.txt --dev-key key.tsv --test-key key.tsv --rule log --tau 0 --prior 0.3"
    found = run(f"sweep {words}")
    (cell,) = found["cells"]
    assert line_of(cell) == pytest.approx(line(A), abs=1e-4)  # as studies.md promises
    assert cell["c_primary"] == close(oracle.act_dcf(calibrated(cell, B), LABELS, 0.3))
    assert found["min_c_primary"] == close(oracle.Ranking(B, LABELS).min_dcf(0.3))
    assert_has(cell, "alpha beta tau status few_errors misses false_alarms")
    assert_has(found["pav"], "c_primary")
    assert repr(cell["c_primary"]) in shell(f"sweep {words} --csv -").out
    assert_has(run(f"sweep {words} --shape spline")["cells"][0], "knots llrs fusion")


def test_the_scikit_learn_estimator(quiet):
    estimator = Calibrator("log", prior=0.2, shape="affine", regularize="auto")
    estimator.fit(A[:, None], LABELS)
    tau = math.log(1 / 4)
    llrs = np.polyval(line(A, tau=tau), A)
    assert estimator.llr(A[:, None]) == fitted(llrs)
    assert estimator.decision_function(A[:, None]) == fitted(llrs + tau)
    assert estimator.predict_proba(A[:, None])[:, 1] == fitted(oracle.sigmoid(llrs + tau))


def test_the_worst_trials(run):
    found = run("errors all.csv --top 4 --rule brier --tau -1 --csv t.csv --speakers-csv s.csv")
    assert found["total"] == close(oracle.objective(A, LABELS, "brier", -1))
    for name, rows in (("t.csv", found["trials"]), ("s.csv", found["speakers"])):
        assert len(rows) == 4
        assert pd.read_csv(name).cost.tolist() == close([row["cost"] for row in rows])


def test_the_rows_and_formats_of_a_table(run, shell):
    fused = calibrated(run("fit a.txt b.txt --key key.tsv -o fusion.json"), A, B)
    words = "table a.txt b.txt --key key.tsv --model fusion.json"
    rows = run(f"{words} --bootstrap 50 --name A --name B --baseline B")["rows"]
    assert [figures_of(row) for row in rows] == [figures(A), figures(B), figures(fused)]
    assert rows[0]["paired"]["differences"]["eer"] == close(rows[0]["eer"] - rows[1]["eer"])
    assert_has(rows[0], "system set")
    words += " --metrics eer_interpolated,min_dcf --prior 0.05"
    least = RANKING.min_dcf(0.05)
    assert f"{least:.3f}" in re.findall(
        r"[\d.]+", shell(f"{words} --digits 3 --format markdown").out
    )
    shell(f"{words} -o results.tex")
    assert "\\begin{tabular}" in Path("results.tex").read_text()
    shell(f"{words} -o results.csv")
    assert pd.read_csv("results.csv")["min_dcf@0.05"][0] == close(least)

    both = fastpsr.load("a.txt", "b.txt", key="key.tsv")
    a, b = (fastpsr.load(name, key="key.tsv") for name in ("a.txt", "b.txt"))
    model, fusion = fastpsr.fit(b), fastpsr.load_model("fusion.json")
    result = fastpsr.table({"a": a, "b": (b, model), "fusion": (both, fusion)}, metrics="eer,cllr")
    cllr = oracle.objective(fused, LABELS) / math.log(2)
    assert result.to_frame().cllr[2] == result.to_dict()["rows"][2]["cllr"] == close(cllr)
    assert f"{cllr:.4f}" in result.to_latex()
    assert f"{cllr:.4f}" in result.to_markdown()
    assert repr(result.rows[2].result.cllr) in result.to_csv()


def test_the_sets_and_columns_of_a_table(run, shell):
    for name, keep in (("dev", FEMALE), ("eval", ~FEMALE)):
        write(f"a_{name}.txt", "{e} {t} {a}", keep)
        write(f"{name}_key.txt", "{e} {t} {word}", keep)
    sets = {name: fastpsr.load(f"a_{name}.txt", key=f"{name}_key.txt") for name in ("dev", "eval")}
    for found in (
        run("table a_{set}.txt --key {set}_key.txt --set dev,eval"),
        run("table a.txt --key dev_key.txt --key eval_key.txt --set dev,eval"),
        fastpsr.table({"a": sets}).to_dict(),
    ):
        assert {row["set"]: figures_of(row) for row in found["rows"]} == {
            "dev": figures(keep=FEMALE),
            "eval": figures(keep=~FEMALE),
        }
    metrics = "act_dcf,p_miss,p_fa@pooled,hter,threshold,eer_threshold,decomposition"
    shell(
        "table all.csv --by gender --prior 0.01 --cost-miss 10 --at-fa 0.1 --rule brier "
        f"--bootstrap 20 --metrics {metrics} -o t.csv"
    )
    table = pd.read_csv("t.csv")
    assert table["act_dcf@0.01:10:1"].iloc[-1] == close(oracle.act_dcf(A, LABELS, 0.01, 10))
    assert table["objective@brier:0"].iloc[-1] == close(oracle.objective(A, LABELS, "brier"))
    assert_has(table, "system n_tar n_non group pooled status p_fa@pooled:p_fa=0.1")
    assert_has(table, "p_miss@p_fa=0.1_few_errors p_miss@p_fa=0.1_low p_miss@p_fa=0.1_high")
    assert_has(table, "protocol weighted simulated clipped looks_uncalibrated")


@pytest.mark.parametrize(
    ("kind", "flags", "keywords"),
    [
        ("det", "--marks no --xlim ,20 --ylim 1,40", {"marks": False, "xlim": (None, 20)}),
        ("roc", "--width 3.5", {"width": 3.5}),
        ("bayes", "--base 10", {"base": 10}),
        ("ece", "--base e", {"base": "e"}),
        ("tippett", "--crossing --target-name same", {"crossing": True, "target_name": "same"}),
        ("distributions", "--log-density", {"log_density": True}),
        ("pav", "", {}),
    ],
)
def test_a_plot_has_the_same_points_from_the_command_and_from_python(kind, flags, keywords, run):
    run(f"plot {kind} all.csv {flags} --title Ours -o plot.svg --csv command.csv")
    ax = Figure(layout="constrained").subplots() if kind == "pav" else None
    curves = fastpsr.curves(fastpsr.load("all.csv"))
    ax = getattr(plots, kind)(curves, title="Ours", ax=ax, **keywords)
    plots.export(ax, "python.csv")
    command, python = (pd.read_csv(name)[["x", "y"]] for name in ("command.csv", "python.csv"))
    assert len(command) > 5
    assert command.equals(python)
    assert ax.get_title() == "Ours"


def test_the_plot_of_a_rules_weights(run):
    run("plot omega --rule brier --tau -2 -o omega.svg --csv points.csv")
    points = pd.read_csv("points.csv")
    assert points.y.tolist() == close(fastpsr.Rule(2, 2).omega(points.x.to_numpy(), -2))


def test_the_wording_of_a_report(run, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1000000000")
    found = run("report all.csv --title Ballistics --base e --sources person,people -o r.html")
    assert figures_of(found) == figures_of(found["rows"][0]) == figures()
    text = re.sub(r"(?s)<svg.*?</svg>|<[^>]*>", " ", Path(found["output"]).read_text())
    assert {"Ballistics", "people", "2001"} <= set(re.findall(r"\d+\.\d+|\w+", text))


def test_simulate_and_demo(run):
    assert run("simulate s.h5 --trials 1000")["n_trials"] == 1000
    assert fastpsr.evaluate(fastpsr.load("s.h5")).simulated
    assert len(run("demo --trials 20k")["rules"]) == 4
