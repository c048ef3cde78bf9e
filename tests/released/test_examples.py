"""Each file in examples/ has the code blocks of one page, to be run in their order."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastpsr
from tests.released.sample import close

EXAMPLES = Path(__file__).parent / "examples"
PAGES = sorted(path.stem for path in EXAMPLES.glob("*.md") if path.stem != "torch")
STARTS = {".h5": b"\x89HDF", ".pdf": b"%PDF", ".png": b"\x89PNG", ".svg": b"<?xml", ".json": b"{"}


def blocks(page, language):
    text = (EXAMPLES / f"{page}.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def numbers_in(text):
    return re.findall(r"-?\d+(?:[.,]\d+)*(?:e-\d+)?", text)


def assert_shows(printed, shown):
    """Each figure is printed, to its digits or more. The layout is free to change."""

    def is_printed(number):
        places = len(number.partition(".")[2])
        room = 10.0**-places / 2 if places and "e" not in number else 0
        return any(abs(value(number) - value(other)) <= room for other in numbers_in(printed))

    def value(number):
        return float(number.replace(",", ""))

    assert [number for number in numbers_in(shown) if not is_printed(number)] == [], printed


def check_readme(names, printed):
    trials = np.loadtxt("data/eval_scores.txt", str)
    model, written = json.loads(Path("model.json").read_text()), np.loadtxt("llrs.txt", str)
    assert (written[:, :2] == trials[:, :2]).all()
    llrs = model["weights"][0] * trials[:, 2].astype(float) + model["offset"]
    assert written[:, 2].astype(float) == close(llrs)
    model = names["model"]
    assert model.apply([-10.0, 25.0]) == close(model.weights * [-10, 25] + model.offset)


def check_joins(names, printed):
    assert printed == "900 19000\n"


def check_embeddings(names, printed):
    assert len(pd.read_csv("llrs.tsv", sep="\t")) == 240 * 239 // 2
    assert names["scores"].n_tar + names["scores"].n_non == 300 * 299 // 2
    assert len(fastpsr.load_model("quality.json").weights) == 7


def check_outputs(names, printed):
    key = pd.read_csv("data/eval_key.txt", sep="\t").to_numpy()
    submission = pd.read_csv("submission.tsv", sep="\t")
    assert list(submission) == ["modelid", "segmentid", "LLR"]
    assert (submission.to_numpy()[:, :2] == key[:, :2]).all()
    assert pd.read_csv("ordered.txt", sep=" ", header=None).values.tolist() == (
        submission.values.tolist()
    )


def check_forensic(names, printed):
    written = np.loadtxt("log10_lrs.txt", usecols=2)
    bounds = np.array(fastpsr.load_model("model.json").elub) / np.log(10)
    assert [written.min(), written.max()] == close(bounds)


def check_plots(names, printed):
    curves = names["curves"]
    assert (curves.p_miss[[0, -1]].tolist(), curves.p_fa[[0, -1]].tolist()) == ([0, 1], [1, 0])
    assert (np.diff(curves.thresholds) > 0).all()


def check_report(names, printed):
    """errors.md gives the Cllr of the same model on the same trials."""
    assert float(printed) == pytest.approx(0.158943, abs=5e-7)


CHECKS = {
    "readme": check_readme,
    "joins": check_joins,
    "embeddings": check_embeddings,
    "outputs": check_outputs,
    "forensic": check_forensic,
    "plots": check_plots,
    "report": check_report,
}


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run_and_give_its_figures(page, shell, capsys):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    assert lines or blocks(page, "python")
    printed = "".join(shell(line.removeprefix("fastpsr ")).out for line in lines)
    for shown in blocks(page, "text"):
        assert_shows(printed, shown)
    for output in map(Path, re.findall(r" -o (\S+)", "\n".join(lines))):
        assert output.stat().st_size
        assert output.read_bytes().startswith(STARTS.get(output.suffix, b""))
    names = {}
    for code in blocks(page, "python"):
        exec(code, names)
    if page in CHECKS:
        CHECKS[page](names, capsys.readouterr().out)


def test_group_b_of_the_faces_has_about_ten_times_the_false_matches_of_group_a(shell):
    groups = shell(
        "evaluate data/eval_faces.csv --reverse --speaker-pattern '^[^/]+' --threshold -0.6511 "
        "--meta data/subjects.csv --by enrol_group --json"
    ).json["groups"]
    a, b = (groups[name]["fixed_points"][0]["p_fa"] for name in "AB")
    assert 7 < b / a < 14


def test_the_torch_example(quiet):
    pytest.importorskip("torch")
    (code,), names = blocks("torch", "python"), {}
    exec(code, names)
    scores, llrs = (names[name](names["features"]).detach() for name in ("scorer", "recogniser"))
    assert llrs.numpy() == pytest.approx(names["model"].apply(scores), rel=1e-6)  # in float32
