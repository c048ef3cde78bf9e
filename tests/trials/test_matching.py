"""A model finds its systems by name, and where names cannot tell, refuses what looks wrong."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastpsr
from fastpsr import FastpsrWarning, InputError, Scores
from tests.conftest import extrapolating, trials
from tests.trials.test_meaning import table

pytestmark = pytest.mark.usefixtures("here")

RAW, LABELS = trials(n=400, systems=3)
A, B, C = RAW[:, 0], RAW[:, 1] / 20, RAW[:, 2]


def cllr(cli, *words):
    return cli("evaluate", *words, "--model", "m", "--json").json["cllr"]


def warnings_in(outcome):
    assert outcome.code == 0, outcome.err
    return re.findall("warning: (.*)", outcome.err)


def refusal(outcome):
    assert outcome.code == 2, outcome.err
    return outcome.err


def test_a_model_finds_its_columns(cli):
    cli("fit", table("dev.csv", a=A, b=B), "--score", "a,b", "-o", "m")
    expected = cllr(cli, "dev.csv", "--score", "a,b")
    table("test.csv", score=C, b=B, a=A)
    cli("import", "test.csv", "--score", "b,score,a", "-o", "test.h5")
    for words in (["test.csv"], ["test.csv", "--score", "b,a"], ["test.h5"]):
        assert cllr(cli, *words) == expected
    assert not warnings_in(cli("apply", "m", "test.csv", "-o", "llrs.h5"))
    assert cli("evaluate", "llrs.h5", "--json").json["cllr"] == expected
    assert "same order" in cli("evaluate", "test.csv", "--score", "b,score", "--model", "m").err
    outcome = cli("evaluate", "test.csv", "--score", "score,b", "--model", "m")
    assert "taken in their place" in warnings_in(outcome)[0]


def test_each_of_two_models_finds_its_own(cli):
    table("s.csv", a=A, b=B, c=C)
    cli("fit", "s.csv", "--score", "c", "-o", "one")
    cli("fit", "s.csv", "--score", "a,b", "-o", "m")
    words = "s.csv", "--model", "one", "--model", "m"
    result = cli("compare", *words, "--speakers", "enrol", "--bootstrap", 20, "--json").json
    assert result["second"]["cllr"] == cllr(cli, "s.csv") < result["first"]["cllr"]
    assert cli("plot", "det", *words, "--name", "x", "--name", "y", "-o", "p.svg").code == 0


def test_names_given_by_the_user_travel(cli):
    table("1", score=A), table("2", score=B)
    cli("fit", "1", "2", "--name", "plda", "--name", "cosine", "-o", "m")
    expected = cllr(cli, "1", "2")
    assert cllr(cli, "2", "1", "--name", "cosine", "--name", "plda") == expected
    cli("import", "1", "--name", "plda", "-o", "x.h5")
    cli("import", "2", "--name", "cosine", "-o", "y.h5")
    assert cllr(cli, "y.h5", "x.h5") == expected
    assert "once for each" in cli("evaluate", "1", "2", "--name", "plda", "--model", "m").err


def test_sweep_matches_by_name():
    path = table("s.csv", a=A, b=B)
    dev, test = fastpsr.load(path, score="a,b"), fastpsr.load(path, score="b,a")
    grid = {"rules": ["log"], "taus": [0]}
    assert fastpsr.sweep(dev, test, **grid).cells == fastpsr.sweep(dev, dev, **grid).cells


COMMANDS = [
    "evaluate {} --model m",
    "apply m {} -o out",
    "compare {} --model m --model m --speakers enrol --bootstrap 20",
    "plot det {} --model m -o p.svg",
    "report {} --model m -o r.html",
]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.sampled
def test_every_command_refuses_swapped_files(command, cli):
    for name, scores in (("dev_a", A), ("dev_b", B), ("eval_a", A), ("eval_b", B)):
        table(name, score=scores)
    cli("fit", "dev_a", "dev_b", "-o", "m")
    assert "--name dev_a --name dev_b" in refusal(cli(*command.format("eval_b eval_a").split()))
    meant = "eval_b eval_a --name dev_a --name dev_b"
    said = " ".join(warnings_in(cli(*command.format(meant).split())))
    assert "% of the scores of 'dev_b' lie outside the range" in said
    said = " ".join(warnings_in(cli(*command.format("eval_a eval_b").split())))
    assert not re.search("order|outside", said)
    assert "same order" in refusal(cli(*command.format("dev_b dev_a").split()))


@extrapolating
@pytest.mark.parametrize("size", [30, 300, 3000])
def test_scores_like_the_training_scores_are_never_far_outside(size):
    test = Scores.from_labels(*trials(99, n=20_000))
    for seed in range(10):
        model = fastpsr.fit(Scores.from_labels(*trials(seed, n=size)), regularize=1e-2)
        assert not any("outside" in note for note in fastpsr.evaluate(test, model).warnings)


def test_a_large_sorted_set_is_sampled_throughout():
    model = fastpsr.fit(Scores.from_labels(A, LABELS))
    scores = np.r_[np.resize(A, 800_000), np.resize(A, 400_000) + 100]
    with pytest.warns(FastpsrWarning) as caught:
        fastpsr.evaluate(Scores.from_labels(scores, np.resize(LABELS, len(scores))), model)
    assert "lie outside the range" in str(caught[0].message)


def test_arrays_have_no_names_and_go_by_position():
    model = fastpsr.fit(fastpsr.load(table("s.csv", a=A, b=B), score="a,b"))
    assert fastpsr.evaluate(Scores.from_labels(np.c_[A, B], LABELS), model).warnings == ()
    with pytest.raises(InputError, match="takes 2 systems"):
        model.apply(RAW)


def test_a_data_frames_columns_are_names():
    frame = pd.DataFrame({"a": A, "b": B})
    model, swapped = fastpsr.fit(Scores.from_labels(frame, LABELS)), frame[["b", "a"]]
    assert np.array_equal(model.apply(swapped), model.apply(np.c_[A, B]))
    expected = fastpsr.evaluate(Scores.from_labels(frame, LABELS), model).cllr
    assert fastpsr.evaluate(Scores(swapped[LABELS], swapped[~LABELS]), model).cllr == pytest.approx(
        expected
    )
    with pytest.raises(InputError, match="same order"):
        Scores(frame[LABELS], swapped[~LABELS])


@pytest.mark.parametrize("chosen", [[], ["--score", "asv"]])
def test_a_model_of_one_system_refuses_another_unless_it_is_meant(chosen, cli):
    cli("fit", table("dev.csv", asv=A), *chosen, "-o", "m")
    name = "asv" if chosen else "dev.csv"
    expected = cllr(cli, table("plain.csv", score=C))
    cli("import", table("s.csv", cm=C), "--score", "cm", "-o", "s.h5")
    for path in ("s.csv", "s.h5"):
        assert f"--name {name}" in refusal(cli("evaluate", path, "--model", "m"))
        assert "'cm'" in refusal(cli("apply", "m", path, "-o", "out"))
        assert cllr(cli, path, "--name", name) == expected
    assert not Path("out").exists()
    assert cllr(cli, "s.csv", "--score", "cm") == expected


@pytest.mark.parametrize(
    ("dev", "test"),
    [("dev_scores", "eval_scores"), ("cm", "cm-score"), ("plda_dev", "PLDA_eval"), ("score", "cm")],
)
def test_columns_that_name_no_other_system_pass(dev, test, cli):
    cli("fit", table("dev.csv", **{dev: A}), "-o", "m")
    assert cllr(cli, table("test.csv", **{test: A})) == cllr(cli, "dev.csv")


def test_a_fusion_of_files_knows_their_columns(cli):
    cli("fit", table("1", asv=A), table("2", cm=C), "-o", "m")
    table("x", asv=A), table("y", cm=C)
    assert cllr(cli, "x", "y") == cllr(cli, "1", "2")
    assert "'asv', and these are 'cm'" in refusal(cli("evaluate", "y", "x", "--model", "m"))


@pytest.mark.parametrize("named", ["--name a --name b", "--score score"])
def test_a_fusion_of_named_systems_knows_its_files(named, cli):
    for name, scores in (("dev_1", A), ("dev_2", C), ("eval_1", A), ("eval_2", C)):
        table(name, score=scores)
    model = cli("fit", "dev_1", "dev_2", *named.split(), "-o", "m", "--json").json
    assert model["files"] == ["dev_1", "dev_2"]
    expected = cllr(cli, "dev_1", "dev_2")
    assert cllr(cli, "eval_1", "eval_2") == expected
    for files in (["dev_2", "dev_1"], ["eval_2", "eval_1"]):
        assert "same order" in refusal(cli("evaluate", *files, "--model", "m"))
    swapped = fastpsr.evaluate(Scores.from_labels(np.c_[C, A], LABELS), fastpsr.load_model("m"))
    assert cllr(cli, "dev_2", "dev_1", "--name", "a", "--name", "b") == pytest.approx(swapped.cllr)
    del model["files"]  # as an earlier release wrote it
    Path("m").write_text(json.dumps(model))
    assert cllr(cli, "dev_1", "dev_2") == expected


def test_a_sweep_refuses_another_system_unless_it_is_meant(cli):
    table("dev.csv", asv=A), table("test.csv", cm=A)
    words = "sweep", "dev.csv", "test.csv", "--rule", "log", "--tau", 0
    assert "--name dev.csv" in refusal(cli(*words))
    assert cli(*words, "--name", "dev.csv").code == 0


def test_llrs_are_refused_by_a_model_of_raw_scores_unless_they_are_declared(cli):
    cli("fit", table("dev.csv", score=A), "-o", "m")
    fastpsr.apply(fastpsr.AffineModel([1], 0), "dev.csv", output="llrs.h5")
    for words in (
        "evaluate llrs.h5 --model m",
        "apply m llrs.h5 -o out.h5",
        "sweep dev.csv llrs.h5",
    ):
        assert "--score-type llr" in refusal(cli(*words.split()))
    expected = pytest.approx(cllr(cli, "dev.csv"))
    assert cllr(cli, "llrs.h5", "--score-type", "llr") == expected
    cli("fit", "llrs.h5", "-o", "m")
    assert cllr(cli, "llrs.h5") == expected


def test_names_never_relabel_columns_that_a_model_chose(cli):
    cli("fit", table("dev.csv", a=A, b=B), "--score", "a,b", "-o", "m")
    words = table("s.csv", b=B, a=A), "--name", "b", "--name", "a"
    assert "--score" in cli("evaluate", *words, "--model", "m").err
    assert cllr(cli, *words, "--score", "b,a") == cllr(cli, "dev.csv")


def test_a_sweep_warns_of_scores_far_outside_the_range():
    dev, test = Scores.from_labels(A, LABELS), Scores.from_labels(A + 100, LABELS)
    with pytest.warns(FastpsrWarning, match="outside the range"):
        fastpsr.sweep(dev, test, rules=["log"], taus=[0])
