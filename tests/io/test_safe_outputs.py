"""Outputs lose no file, tell of no folder, and hold no live formula or stale score."""

import hashlib
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import AffineModel, Scores, load
from tests.conftest import ROOT, uncalibrated

pytestmark = [pytest.mark.usefixtures("here"), uncalibrated]

DEV = ROOT / "data/dev_scores.txt", "--key", ROOT / "data/dev_key.txt"


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["fit", *DEV, "-o"], "key.txt"),
        (["import", *DEV, "-o"], "key.h5"),
        (["simulate", "--trials", 100], "scores.h5"),
        (["plot", "det", *DEV, "-o"], "paper.pdf"),
        (["plot", "det", *DEV, "-o"], "photo.png"),
        (["plot", "det", *DEV, "-o"], "logo.svg"),
        (["report", *DEV, "-o"], "index.html"),
    ],
)
def test_an_output_replaces_only_its_own_kind(cli, words, name):
    if name.endswith(".h5"):
        with h5py.File(name, "w") as file:
            file["scores"] = [1.0, 2.0]
    else:
        Path(name).write_text("ann a target\n")
    before = Path(name).read_bytes()
    outcome = cli(*words, name)
    assert (outcome.code, "delete that file first" in outcome.err) == (2, True)
    assert Path(name).read_bytes() == before
    Path(name).write_bytes(b"")  # as mktemp leaves one
    assert [cli(*words, name).code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "name", ["store_v1.h5", "store_v2.h5", "simulated_v1.h5", "affine_v1.json"]
)
def test_the_files_of_earlier_releases_are_of_their_kind(cli, name):
    shutil.copy(ROOT / "tests/formats" / name, name)
    assert cli("import" if name.endswith(".h5") else "fit", *DEV, "-o", name).code == 0


@pytest.mark.parametrize(
    "words",
    [["import", *DEV, "-o", "x.npy"], ["report", *DEV, "-o", "v.docx"], ["simulate", "s.txt"]],
)
def test_a_name_that_promises_another_format_is_refused(cli, words):
    assert (cli(*words).code, Path(words[-1]).exists()) == (2, False)


@pytest.mark.parametrize("folder", ["cases/R v Doe", "{here}/cases/R v Doe"])
def test_a_report_and_a_model_name_no_folder(cli, here, folder):
    case = Path(folder.format(here=here))
    case.mkdir(parents=True)
    for name in "dev_vectors.ark", "cohort_vectors.ark", "utt2spk", "utt2dur":
        shutil.copy(ROOT / "data" / name, case)
    words = "--embeddings", case / "dev_vectors.ark", f"--speakers={case}/utt2spk"
    words += "--cohort", case / "cohort_vectors.ark", "--meta", f"duration={case}/utt2dur"
    for name in "a.json", "b.json":
        assert cli("fit", *words, "-o", case / name).code == 0
    models = "--model", case / "a.json", "--model", case / "b.json"
    assert cli("report", *words, *models, "-o", case / "r.html").code == 0
    page = (case / "r.html").read_text()
    assert "Doe" not in page + (case / "a.json").read_text()
    checksum = hashlib.sha256((case / "utt2spk").read_bytes()).hexdigest()
    assert f"{checksum}  utt2spk" in page
    assert "a.json" in page


@pytest.mark.parametrize(("name", "gap"), [("o.csv", ","), ("o.tsv", "\t")])
def test_a_table_has_no_live_formula_and_reads_back_the_same(name, gap):
    ids = ["=1+1", "+x", "-abc", "@home", "'=kept", "-", "-7", "it's"]
    frame = pd.DataFrame(
        {"utt": ids, "=note": ids, "score": np.arange(8) - 4.5, "label": [0, 1] * 4}
    )
    fastpsr.save(load(frame), name)
    written = pd.read_csv(name, sep=gap, dtype=str)
    expected = ["'=1+1", "'+x", "'-abc", "'@home", "''=kept", "-", "-7", "it's"]
    assert written["utt"].tolist() == written["'=note"].tolist() == expected
    again = load(name, key=frame[["utt", "label"]][::-1], score="llr")
    assert_allclose(again.arrays()[0], frame["score"][::-1])
    assert set(fastpsr.describe(again)["conditions"]["=note"]) == set(ids)


def test_a_fusion_replaces_the_score_that_a_scorer_reads():
    model = AffineModel([1.0, 2.0], 0.5)
    header = "spk\tfilename\tcm-score\tasv-score\tsasv-score\n"
    Path("five").write_text(header + "s\ta\t1\t2\t9\ns\tb\t3\t-4\t9\n")
    fastpsr.apply(model, "five", score="cm-score,asv-score", output="out")
    assert Path("out").read_text() == header + "s\ta\t1\t2\t5.5\ns\tb\t3\t-4\t-4.5\n"

    Path("bare").write_text('m,a,1,x,"2"\nm,b,7,y,7\nm,c,3,z,"-4"\n')
    options = {"score": "3,5", "ids": "1,2", "where": {"4": ["x", "z"]}}
    fastpsr.apply(model, "bare", **options, output="out")
    assert Path("out").read_text() == "m,a,5.5,x\nm,c,-4.5,z\n"


def test_the_det_of_a_faultless_system_says_so():
    ax = fastpsr.plots.det(Scores([2.0, 3.0], [-1.0, 1.0]))
    assert [text.get_text()[:9] for text in ax.texts] == ["No errors"]
    assert not fastpsr.plots.det(Scores([0.5, 3.0], [-1.0, 1.0]), ax=ax).texts


def test_a_path_that_is_joined_to_its_flag_loses_its_folder_too(cli, here):
    (here / "Doe").mkdir()
    assert cli("report", *DEV, f"-o{here}/Doe/r.html").code == 0
    assert "Doe" not in (here / "Doe/r.html").read_text()


def test_distances_keep_their_name_in_a_table():
    frame = pd.DataFrame({"distance": [0.1, 0.2, 0.9, 0.8], "label": [1, 0, 0, 1]})
    fastpsr.save(load(frame), "o.csv")
    assert pd.read_csv("o.csv")["distance"].tolist() == [0.1, 0.2, 0.9, 0.8]


def test_a_store_remembers_which_file_each_system_came_from(cli):
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    systems = {"a": labels + rng.normal(size=200), "b": 9 * labels + rng.normal(0, 9, 200)}
    for part in "dev", "eval":
        for name, values in systems.items():
            pd.DataFrame({"score": values, "label": labels}).to_csv(f"{part}_{name}", index=False)
    named = "--name", "plda", "--name", "cos"
    cli("import", "dev_a", "dev_b", *named, "-o", "dev.h5")
    cli("import", "eval_b", "eval_a", "-o", "swapped.h5")
    cli("fit", "dev.h5", "-o", "m.json")
    expected = cli("evaluate", "eval_a", "eval_b", "--model", "m.json", "--json").json["cllr"]
    for inputs in ["swapped.h5"], ["eval_b", "eval_a"]:
        words = "evaluate", *inputs, "--model", "m.json"
        outcome = cli(*words)
        assert (outcome.code, "which with --name cos --name plda" in outcome.err) == (2, True)
        found = cli(*words, "--name", "cos", "--name", "plda", "--json").json
        assert found["cllr"] == pytest.approx(expected)
