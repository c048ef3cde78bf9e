"""Scores keep their unit, their direction and their names, wherever they go."""

import json
import math
import warnings
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fastpsr
from fastpsr import FastpsrWarning, InputError, Scores
from tests import oracle
from tests.conftest import extrapolating, trials

pytestmark = [pytest.mark.usefixtures("here"), extrapolating]

LLRS, LABELS = trials(n=400)
UNITS = {
    "llr": ("score", LLRS),
    "log10": ("log10(LR)", LLRS / math.log(10)),
    "lr": ("LR", np.exp(LLRS)),
    "probability": ("probability", expit(LLRS)),
}


def table(name, labels=LABELS, **columns):
    rows = np.arange(len(labels))
    ids = {"enrol": [f"e{i // 20}" for i in rows], "test": [f"t{i % 20}" for i in rows]}
    pd.DataFrame(ids | columns | {"label": labels.astype(int)}).to_csv(name, index=False)
    return name


def saved(layout, header, values):
    """The scores as one kind of input."""
    table("in.csv", **{header: values})
    if layout == "parquet":
        pd.read_csv("in.csv").to_parquet("in.parquet")
    elif layout == "npz":
        np.savez("in.npz", **{header: values, "labels": LABELS})
    elif layout == "h5":
        with h5py.File("in.h5", "w") as file:
            file[header], file["labels"] = values, LABELS
    return f"in.{layout}"


ROUTES = [
    ("csv", "out.csv", "same"),
    ("csv", "out.tsv", "text"),
    ("csv", "out.parquet", "parquet"),
    ("csv", "out.h5", "store"),
    ("csv", "out.h5", "bosaris"),
    ("parquet", "out.parquet", "same"),
    ("npz", "out.npz", "same"),
    ("h5", "out.h5", "same"),
]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(("layout", "output", "format"), ROUTES)
@pytest.mark.sampled
def test_llrs_in_any_format_have_the_cllr_of_the_model(unit, layout, output, format, cli):
    rng = np.random.default_rng([len(unit), ROUTES.index((layout, output, format))])
    header = UNITS[unit][0]
    raw = LLRS * rng.uniform(0.3, 1.5) + rng.normal()
    reverse = ["--reverse"] * rng.integers(2)
    logs = -raw if reverse else raw
    values = {"llr": logs, "log10": logs / math.log(10), "lr": np.exp(logs)}.get(unit, expit(logs))
    path = saved(layout, header, values)
    declared = ["--score", header, "--score-type", unit, *reverse]
    model = cli("fit", path, *declared, "-o", "m.json", "--json").json
    llrs = model["weights"][0] * raw + model["offset"]
    expected = oracle.objective(llrs, LABELS) / math.log(2)
    direct = cli("evaluate", path, "--model", "m.json", "--json").json
    assert (direct["cllr"], direct["warnings"]) == (pytest.approx(expected, rel=1e-9), [])

    key = ["--key", "in.csv"] if format == "bosaris" else []
    for base in ([], ["--log10"]):
        assert cli("apply", "m.json", path, "-o", output, "--format", format, *base).code == 0
        outcome = cli("evaluate", output, *key, "--json")
        if base:  # which can never pass for natural logs
            assert (outcome.code, "--score-type log10" in outcome.err) == (2, True)
            outcome = cli("evaluate", output, *key, "--score-type", "log10", "--json")
        assert outcome.json["cllr"] == pytest.approx(expected, rel=1e-9)
        assert "warning" not in outcome.err
        if not output.endswith("sv"):  # text has no place for a record
            assert "twice" in cli("evaluate", output, *key, "--model", "m.json").err


def test_a_column_is_renamed_where_its_name_would_contradict_its_unit():
    model = fastpsr.AffineModel([1], 0, score_type="log10")
    Path("cases.csv").write_text('my log10_lr case,"log10_lr",llr\r\nC1,2.0,x\r\n')
    fastpsr.apply(model, "cases.csv", score="log10_lr", output="out.csv")
    expected = f'my log10_lr case,"llr_2",llr\r\nC1,{2 * math.log(10)},x\r\n'
    assert Path("out.csv").read_bytes() == expected.encode()
    fastpsr.apply(model, "cases.csv", score="log10_lr", output="out.csv", log10=True)
    assert Path("out.csv").read_text().startswith('my log10_lr case,"log10_lr",llr\nC1,2')
    Path("two.csv").write_text("score1,score2\n1.5,2.5\n")
    fusion = fastpsr.AffineModel([0, 0], 0)
    fastpsr.apply(fusion, "two.csv", score="1,2", output="out.csv", log10=True)
    assert Path("out.csv").read_text().startswith("score1,score2,log10_lr\n")


def test_a_store_of_two_datasets_remembers_base_10(cli):
    fastpsr.simulate("s.h5", 2000, target_fraction=0.3)
    fastpsr.apply(fastpsr.fit(fastpsr.load("s.h5")), "s.h5", output="llrs.h5", log10=True)
    for inputs in (["llrs.h5"], ["--tar", "llrs.h5:tar", "--non", "llrs.h5:non"]):
        assert "stored in base 10" in cli("evaluate", *inputs).err


def test_a_file_with_no_place_for_the_unit_says_so(cli):
    Path("s").write_text("a b 1.5\n")
    fastpsr.AffineModel([1], 0).save("m")
    assert "--score-type log10" in cli("apply", "m", "s", "-o", "out", "--log10").err


@pytest.mark.parametrize("header", ["log10LR", "log10(LR)", "Log10 LR", "log₁₀ LR", "LR_log10"])
def test_a_header_that_says_base_10_is_an_error_until_the_user_speaks(header, cli):
    path = table("s.csv", **{header: UNITS["log10"][1]})
    for command in (["evaluate"], ["plot", "det", "-o", "p.svg"], ["report", "-o", "r.html"]):
        outcome = cli(*command, path)
        assert (outcome.code, "--score-type log10" in outcome.err) == (2, True)
    cllr = cli("evaluate", path, "--score-type", "log10", "--json").json["cllr"]
    assert cllr == pytest.approx(oracle.objective(LLRS, LABELS) / math.log(2))
    assert cli("evaluate", path, "--score-type", "llr").code == 0


@pytest.mark.parametrize("unit", ["lr", "probability"])
def test_a_header_that_says_another_unit_is_an_error_until_the_user_speaks(unit, cli):
    path = table("s.csv", **dict([UNITS[unit]]))
    for command in (["evaluate"], ["fit", "-o", "m"], ["plot", "det", "-o", "p.svg"]):
        outcome = cli(*command, path)
        assert (outcome.code, f"--score-type {unit}" in outcome.err) == (2, True)
    for declared, llrs in ((unit, LLRS), ("llr", UNITS[unit][1])):
        cllr = cli("evaluate", path, "--score-type", declared, "--json").json["cllr"]
        assert cllr == pytest.approx(oracle.objective(llrs, LABELS) / math.log(2))


@pytest.mark.parametrize("unit", ["lr", "probability"])
def test_a_model_of_raw_scores_refuses_such_a_header_unless_its_fit_overruled_that(unit, cli):
    header, values = UNITS[unit]
    words = "evaluate", table("s.csv", **{header: values}), "--model", "m", "--json"
    cli("fit", table("dev.csv", score=values), "-o", "m")
    outcome = cli(*words)
    assert (outcome.code, "--score-type llr" in outcome.err) == (2, True)
    expected = cli(*words, "--score-type", "llr").json["cllr"]
    cli("fit", "s.csv", "--score-type", "llr", "-o", "m")
    assert cli(*words).json["cllr"] == expected


@pytest.mark.parametrize("header", ["distance", "Cosine distance", "l2_dist"])
def test_distances_are_an_error_until_the_user_speaks(header, cli):
    path = table("s.csv", **{header: -LLRS})
    cli("fit", table("dev.csv", score=LLRS), "-o", "rising")
    for command in (
        "evaluate",
        "evaluate --model rising",
        "errors",
        "plot det -o p.svg",
        "report -o r.html",
        "fit --rule pav -o m",
    ):
        outcome = cli(*command.split(), path)
        assert (outcome.code, "--reverse" in outcome.err) == (2, True), command
    right = fastpsr.evaluate(Scores.from_labels(LLRS, LABELS))
    assert cli("evaluate", path, "--reverse", "--json").json["eer"] == pytest.approx(right.eer)
    as_they_are = cli("evaluate", path, "--score-type", "llr", "--json").json
    assert as_they_are["auc"] == pytest.approx(1 - right.auc)
    cli("fit", path, "-o", "m")  # whose slope is negative
    assert cli("evaluate", path, "--model", "m", "--json").json["eer"] == pytest.approx(right.eer)


def test_it_takes_both_the_name_and_the_labels_to_refuse_distances():
    right = fastpsr.evaluate(Scores.from_labels(LLRS, LABELS))
    found = fastpsr.evaluate(fastpsr.load(table("s.csv", distance=LLRS)))
    assert found.eer == pytest.approx(right.eer)
    with pytest.warns(FastpsrWarning, match="--reverse"):
        fastpsr.evaluate(fastpsr.load(table("s.csv", score=-LLRS)))


@pytest.mark.parametrize(
    "header", ["LLR", "log_lr", "ln_lr", "log_prob", "log100", "log10_dur_norm_score"]
)
def test_other_headers_say_nothing(header):
    assert fastpsr.evaluate(fastpsr.load(table("s.csv", **{header: LLRS}))).warnings == ()


USES = {
    "objective": lambda scores: fastpsr.objective(scores, [1], 0)[0],
    "pav": lambda scores: fastpsr.pav(scores).low[1],
    "evaluate": lambda scores: fastpsr.evaluate(scores).cllr,
    "elub": lambda scores: fastpsr.elub(scores).high,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_every_function_checks_the_unit_and_takes_it_from_the_scores(use):
    same = fastpsr.AffineModel([1], 0)
    fastpsr.apply(same, table("s.csv", score=LLRS), output="ten.h5", log10=True)
    fastpsr.apply(same, "s.csv", output="natural.h5")
    with pytest.raises(InputError, match="stored in base 10"):
        use(fastpsr.load("ten.h5"))
    with pytest.raises(InputError, match="stored in natural logs"):
        use(fastpsr.load("natural.h5", score_type="log10"))
    expected = pytest.approx(use(Scores.from_labels(LLRS, LABELS)))
    assert use(fastpsr.load("ten.h5", score_type="log10")) == expected
    backwards = fastpsr.load(table("p.csv", p=expit(-LLRS)), score_type="probability", reverse=True)
    fastpsr.save(backwards, "p.h5")
    assert use(backwards) == use(fastpsr.load("p.h5")) == expected


def test_a_keyword_cannot_contradict_the_scores():
    scores = fastpsr.load(table("s.csv", s=np.exp(LLRS)), score_type="lr")
    assert fastpsr.fit(scores) == fastpsr.fit(scores, score_type="lr")
    with pytest.raises(InputError, match="declared as likelihood ratios"):
        fastpsr.fit(scores, score_type="log10")


def test_a_model_refuses_another_unit_than_its_own():
    same = fastpsr.AffineModel([1], 0)
    fastpsr.apply(same, table("s.csv", score=LLRS), output="ten.h5", log10=True)
    fastpsr.apply(same, "s.csv", output="natural.h5")
    for dev, test in (("ten.h5", "natural.h5"), ("natural.h5", "ten.h5"), ("s.csv", "ten.h5")):
        with pytest.raises(InputError, match="training scores were"):
            fastpsr.evaluate(fastpsr.load(test), fastpsr.fit(fastpsr.load(dev)))
        with pytest.raises(InputError, match="training scores were"):
            fastpsr.sweep(fastpsr.load(dev), fastpsr.load(test), rules=["log"], taus=[0])
    with pytest.raises(InputError, match="LLRs already"):
        fastpsr.evaluate(fastpsr.load("natural.h5"), fastpsr.fit(fastpsr.load("s.csv")))


def test_the_classes_of_a_set_must_agree_in_their_unit():
    Path("same.csv").write_text("log10_lr\n1.5\n")
    Path("different.csv").write_text("LR\n0.5\n")
    with pytest.raises(InputError, match="disagree"):
        fastpsr.load(tar="same.csv", non="different.csv")


TARGETS, NON_TARGETS = [1, 1, 0.9, 0.6, 0.3, 0], [0, 0, 0.1, 0.4, 0.7, 1]


def test_pav_takes_probabilities_of_0_and_1():
    scores = Scores(TARGETS, NON_TARGETS)
    model = fastpsr.fit(scores, "pav", score_type="probability")
    by_order = fastpsr.fit(scores, "pav")
    with warnings.catch_warnings(action="error"):
        llrs = model.apply(TARGETS + NON_TARGETS)
    assert llrs == pytest.approx(by_order.apply(TARGETS + NON_TARGETS))
    assert model.to_dict()["version"] == 2


def test_other_rules_offer_to_clip_them():
    scores = Scores(TARGETS, NON_TARGETS)
    with pytest.raises(InputError, match="--clip") as error:
        fastpsr.fit(scores, score_type="probability")
    assert "drop" not in str(error.value)
    with warnings.catch_warnings(action="ignore"):  # of so few trials
        fastpsr.fit(scores, score_type="probability", clip=5).save("m")
        edge = expit(5)
        inside = Scores(*np.clip([TARGETS, NON_TARGETS], 1 - edge, edge))
        expected = fastpsr.fit(inside, score_type="probability").apply([edge, 0.6, 1 - edge])
    assert fastpsr.load_model("m").apply([1, 0.6, 0]) == pytest.approx(expected)
    assert json.loads(Path("m").read_text())["version"] == 2


def test_unlabelled_scores_can_be_shown_and_imported(cli):
    Path("s").write_text("a x 1.5\na y -2.5\nb x 4\n")
    found = cli("info", "s", "--json").json
    assert (found["n_trials"], found["n_tar"], found["systems"][0]["all"]["mean"]) == (3, None, 1)
    assert "3 trials with no labels" in cli("import", "s", "-o", "s.h5", "--reverse").out
    assert "lower means target" in cli("info", "s.h5").out
    Path("key").write_text("b x nontarget\na x target\na y target\n")
    assert cli("evaluate", "s.h5", "--key", "key", "--json").json["eer"] == 0


def test_renamed_arrays_of_the_two_classes_stay_apart():
    np.savez("s.npz", tar_prob=expit(LLRS[LABELS]), non_prob=expit(LLRS[~LABELS]))
    model = fastpsr.AffineModel([1], 0, score_type="probability")
    fastpsr.apply(model, tar="s.npz:tar_prob", non="s.npz:non_prob", output="o.npz")
    with np.load("o.npz") as file:
        assert sorted(file) == ["non_llr", "tar_llr"]
        assert file["tar_llr"] == pytest.approx(LLRS[LABELS])


def test_a_name_with_a_unit_does_not_compete_with_a_score():
    path = table("s.csv", plda_score=LLRS, log10_duration=np.ones(400, int))
    assert "score = 'plda_score'" in fastpsr.load(path).description


def test_the_default_unit_spelt_out_leaves_a_models_conversion(cli):
    cli("fit", table("p.csv", p=expit(LLRS)), "--score-type", "probability", "-o", "m")
    words = "evaluate", "p.csv", "--model", "m", "--json"
    spelt = cli(*words, "--score-type", "llr").json
    assert (spelt["cllr"], len(spelt["warnings"])) == (cli(*words).json["cllr"], 1)


def test_a_model_that_converts_knows_its_own_text_output(cli):
    cli("fit", table("dev.csv", log10_lr=LLRS), "--score-type", "log10", "-o", "m")
    cli("apply", "m", "dev.csv", "-o", "once.csv")
    assert "as fastpsr calls" in cli("apply", "m", "once.csv", "-o", "twice.csv").err
    assert "natural-log" in cli("apply", "m", table("s.csv", ln_lr=LLRS), "-o", "o.csv").err
    cli("fit", table("dev.csv", llr=LLRS), "--score-type", "log10", "-o", "m")
    assert "warning" not in cli("apply", "m", "dev.csv", "-o", "once.csv").err


@pytest.mark.parametrize("option", ["--reverse", "--score-type=log10"])
def test_one_shard_does_not_speak_for_another(option, cli):
    np.savez("s.npz", scores=LLRS, labels=LABELS)
    cli("import", "s.npz", option, "-o", "a.h5"), cli("import", "s.npz", "-o", "b.h5")
    assert "disagree" in cli("evaluate", "a.h5", "b.h5", "--shards").err
    assert cli("evaluate", "a.h5", "b.h5", "--shards", option).code == 0


@pytest.mark.parametrize("header", ["distance", "p_target", "odds", "log2_lr"])
def test_llrs_are_not_left_under_a_name_that_cannot_be_theirs(header):
    fastpsr.apply(fastpsr.AffineModel([1], 0), table("s.csv", **{header: LLRS}), output="o.csv")
    assert Path("o.csv").read_text().startswith("enrol,test,llr,label")


def test_parquet_keeps_the_record_of_each_column_that_was_calibrated(cli):
    table("s.csv", a=LLRS, b=LLRS * 2)
    cli("fit", "s.csv", "--score", "a", "-o", "a"), cli("fit", "s.csv", "--score", "b", "-o", "b")
    cli("apply", "a", "s.csv", "-o", "1.parquet"), cli("apply", "b", "1.parquet", "-o", "2.parquet")
    assert "twice" in cli("evaluate", "2.parquet", "--model", "a").err
