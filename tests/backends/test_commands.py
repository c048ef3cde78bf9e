"""`fastpsr backend`, its file, `--backend`, and the page of the docs."""

import json
import re
import shlex
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import InputError, OutputError, fit_backend, load_backend
from fastpsr.backends import storage
from tests.backends import oracle
from tests.conftest import ROOT, extrapolating, misfitting
from tests.io.embeddings.scoring import write_lines
from tests.io.embeddings.writers import write_ark

pytestmark = [pytest.mark.usefixtures("here"), misfitting, extrapolating]

X, WHO = oracle.draw([4] * 30)
IDS = [f"s{speaker}/{row}" for row, speaker in enumerate(WHO)]
PLAIN = {"dimensions": 5, "length_norm": True}
DEV = "--embeddings", ROOT / "data/dev_vectors.ark", "--speakers", ROOT / "data/utt2spk"


@pytest.fixture
def trained(cli):
    """Two back ends for the sample data."""
    given = "--embeddings", ROOT / "data/eval_vectors.ark", *DEV[2:], "--dimensions", 20
    assert cli("backend", *given, "--no-length-norm", "-o", "plda.h5").code == 0
    assert cli("backend", *given, "--kind", "lda", "-o", "lda.h5").code == 0
    return "--backend", "plda.h5", "--backend", "lda.h5"


def test_every_way_to_give_the_training_set(cli):
    np.savez("x.npz", ids=IDS, x=X)
    np.save("x.npy", X)
    np.savez("a.npz", ids=IDS[:50], x=X[:50])
    np.savez("b.npz", ids=IDS[50:], x=X[50:])
    pd.DataFrame(X).add_prefix("e").assign(item=WHO).to_parquet("x.parquet")
    write_lines("utt2spk", IDS[::-1], WHO[::-1])
    write_lines("wav2spk", [f"{id_}.wav" for id_ in IDS], WHO)
    write_lines("ids", IDS)
    expected = fit_backend(X, WHO, **PLAIN).to_dict() | {"output": "b.h5"}
    for words in (
        "x.npz --speakers utt2spk",
        "x.npz --speaker-pattern ^[^/]+",
        "x.npz --speakers wav2spk --id-pattern ^[^.]+",
        "x.npy --ids ids --speakers utt2spk",
        "x.parquet --speakers item",
        "a.npz --embeddings b.npz --speakers utt2spk",
    ):
        line = f"backend --embeddings {words} --dimensions 5 --length-norm -o b.h5 --json"
        assert cli(*line.split()).json == expected
    assert (
        "--ids" in cli("backend", "--embeddings", "x.npy", "--speakers", "utt2spk", "-o", "b").err
    )
    write_lines("twice", [*IDS, IDS[0]], [*WHO, "other"])
    assert (
        "Keep one row"
        in cli("backend", "--embeddings", "x.npz", "--speakers", "twice", "-o", "b").err
    )


def test_the_command_states_what_it_chose(cli):
    line = (
        "backend",
        *DEV,
        "--adapt",
        DEV[1],
        "--cohort",
        "speakers",
        "--cohort-top",
        9,
        "-o",
        "b.h5",
    )
    printed, backend = cli(*line).out, load_backend("b.h5")
    assert f"{backend.dimensions} of 32, chosen on held-out speakers" in printed
    assert f"{'yes' if backend.length_norm else 'no'}, chosen on held-out speakers" in printed
    for words in backend.checksum, "240 vectors of 40 speakers", "the mean, to 240", "top 9 of 40":
        assert words in printed
    assert "chosen" not in cli(*line, "--dimensions", 8, "--length-norm").out


@pytest.mark.parametrize("kind", ["cosine", "lda", "plda"])
def test_a_file_holds_all_that_scoring_needs_and_no_names(kind):
    Path("case17").mkdir()
    write_ark("case17/secret.ark", IDS, X)
    file = Path("case17/secret.ark").absolute()
    backend = fit_backend(file, speaker_pattern="^[^/]+", kind=kind, cohort=file, top=9, adapt=file)
    backend.save("b.h5")
    shutil.rmtree("case17")
    assert not re.search(rb"case17|secret|s1\d/\d", Path("b.h5").read_bytes())
    loaded = load_backend("b.h5")
    assert (loaded.to_dict(), loaded.training) == (backend.to_dict(), backend.training)
    x, who = oracle.draw([3] * 9, 2)
    ours, theirs = (
        fastpsr.Scores.from_embeddings(x, speakers=who, backend=each) for each in (backend, "b.h5")
    )
    assert ours.arrays()[0].tolist() == theirs.arrays()[0].tolist()
    with h5py.File("b.h5") as opened:
        assert json.loads(opened.attrs["record"])["kind"] == kind
        assert_allclose(opened["cohort"], X, rtol=1e-6)


def test_every_damage_is_refused():
    fit_backend(X, WHO, **PLAIN).save("b.h5")
    whole = Path("b.h5").read_bytes()
    places = [*range(130), *range(130, len(whole), 41)]
    changed = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for content in [*changed, *(whole[:at] for at in places), whole + b"\0"]:
        Path("bad.h5").write_bytes(content)
        with pytest.raises(InputError, match=r"bad\.h5"):
            load_backend("bad.h5")
    Path("new.h5").write_bytes(whole.replace(b'"version": 1', b'"version": 2', 1))
    with pytest.raises(InputError, match=r"version 2.* Upgrade"):
        load_backend("new.h5")
    record, arrays = storage.read("b.h5")
    for changes, others, message in [
        ({"kind": "svm"}, arrays, "unknown"),
        ({}, arrays | {"within": 2 * arrays["within"]}, "not those that were trained"),
        ({}, {"mean": arrays["mean"]}, "has no 'projection'"),
    ]:
        storage.write("odd.h5", record | changes, others, ())
        with pytest.raises(InputError, match=message):
            load_backend("odd.h5")


def test_a_back_end_replaces_only_its_own_kind(cli, trained):
    fastpsr.simulate("store.h5", 1000)
    shutil.copy(DEV[1], "own.ark")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(OutputError, match="is not a back end"):
        load_backend("lda.h5").save("store.h5")
    for line, message in [
        (["backend", *DEV, "-o", "store.h5"], "is not a back end"),
        (["backend", *DEV, "--adapt", "own.ark", "-o", "own.ark"], "would replace the input"),
        (["import", "store.h5", "-o", "plda.h5"], "is not a store"),
        (["fit", *DEV, "-o", "plda.h5"], "is not a model"),
        (["import", *DEV, *trained[:2], "--format", "bosaris", "-o", "plda.h5"], "would replace"),
        (["info", *DEV, "--backend", "store.h5"], "not a fastpsr back end"),
        (["info", *DEV, "--backend", "gone.h5"], "cannot read gone.h5"),
        (["info", "plda.h5"], "plda.h5 is a back end, which holds no scores or trials. Give it as"),
        (["fit", *DEV, *trained, "--quality", "snr", "-o", "m"], f"'snr' in {DEV[1]}. There is"),
        (["info", "store.h5", *trained], "--backend goes with --embeddings"),
        (["info", *DEV, *trained, "--cohort", "own.ark"], "cannot go with --cohort"),
        (["info", *DEV, *DEV[:2], *trained[:2]], "2 of --embeddings, but 1"),
        (["info", *DEV, "--enrolments", "own.ark,own.ark"], "with --test-embeddings, a pair"),
    ]:
        outcome = cli(*line)
        assert (outcome.code, message in outcome.err) == (2, True), outcome.err
    assert before == {path: path.read_bytes() for path in Path().iterdir()}
    load_backend("lda.h5").save("plda.h5")
    assert load_backend("plda.h5").kind == "lda"


def test_the_file_of_format_version_1_still_opens():
    """Its checksum is in users' models, so that can never be taken in another way."""
    backend = load_backend(ROOT / "tests/formats/plda_v1.h5")
    assert (backend.checksum, backend.top, backend.training.n_speakers) == (
        "e3258769ad9bf01a",
        3,
        6,
    )
    enrol, test = [[1.0, 0, 2, 1], [0, 1, 2, 2]], [2.0, 1, 0, 1]
    llr = fastpsr.Scorer(fastpsr.AffineModel([1.0], 0.0), backend).llr(enrol, test)
    assert llr == pytest.approx(oracle.score(backend, enrol, test))


def test_the_commands_take_back_ends(cli, trained):
    one = trained[:2]
    model = cli("fit", *DEV, *trained, "-o", "fusion.json", "--json").json
    assert model["systems"] == ["plda.h5", "lda.h5"]
    assert model["scorings"][0]["backend"] == f"plda {load_backend('plda.h5').checksum}"
    assert cli("fit", *DEV, *one, "-o", "plda.json").code == 0
    table = cli("table", *DEV, *trained, "--model", "plda.json", "--model", "fusion.json").out
    assert re.findall(r"(?m)^(\S+\.(?:h5|json)) ", table)[:3] == [
        "plda.h5",
        "lda.h5",
        "fusion.json",
    ]
    expected = cli("evaluate", *DEV, *trained, "--model", "fusion.json", "--json").json["cllr"]
    Path("lda.h5").rename("moved.h5")
    moved = "--backend", "moved.h5", *one
    assert cli("import", *DEV, *moved, "-o", "s.h5").code == 0
    for given in [*DEV, *moved], ["s.h5"]:
        found = cli("evaluate", *given, "--model", "fusion.json", "--json").json["cllr"]
        assert found == pytest.approx(expected)
    for line in (
        ["compare", *DEV, *moved, "--bootstrap", 100],
        ["sweep", *DEV, *DEV[:2], *one, "--rule", "log", "--tau", 0],
        ["cross-validate", *DEV, *one, "--folds", 3, "-o", "llrs.h5"],
        ["errors", *DEV, *one, "--model", "plda.json"],
    ):
        assert (outcome := cli(*line)).code == 0, outcome.err


def test_the_page_goes_from_embeddings_to_a_submission(cli):
    page = (ROOT / "docs/guides/backends.md").read_text()
    samples = shutil.copytree(ROOT / "data/backends", Path("data/backends"))
    Path("run.toml").write_text(*re.findall(r"(?s)```toml\n(.*?)```", page))
    for line in re.findall(r"(?s)```sh\n(.*?)```", page)[0].splitlines():
        assert (outcome := cli(*shlex.split(line)[1:])).code == 0, outcome.err
    llrs = pd.read_csv("submission.tsv", sep="\t")
    assert llrs[["modelid", "segmentid"]].equals(pd.read_csv(samples / "eval_trials.tsv", sep="\t"))
    is_target = llrs.modelid + "-2" == llrs.segmentid
    assert oracle.cllr(llrs.LLR[is_target], llrs.LLR[~is_target]) < 0.5
    x = np.load(samples / "eval.npz")["x"]
    seconds = pd.read_csv(samples / "utt2dur", sep=" ", header=None)[1][-len(x) :].tolist()
    scorer = fastpsr.Scorer("fusion.json", ["plda.h5", "cosine.h5"])
    conditions = {"enrol_duration": seconds[:2], "test_duration": seconds[8]}
    assert scorer.llr(x[:2], x[8], conditions) == pytest.approx(llrs.LLR[1], abs=1e-5)


@pytest.mark.long
def test_real_data_without_tuning(shared, here):
    from benchmarks.backends import accuracy

    found = {(row[0], row[2]): (row[1], float(row[4])) for row in accuracy(shared / "real", here)}
    reference = json.loads((shared / "reference/model_values.json").read_text())
    for name, title, most in ("glass", "glass", 0.005), ("speech", "speechocean", 0.185):
        (cosine,) = (own["centred cosine"] for key, own in reference.items() if title in key)
        assert found[name, "plda"][0] == f"{cosine['n_tar']:,} and {cosine['n_non']:,}"
        assert found[name, "cosine"][1] == pytest.approx(cosine["min_cllr"], abs=1e-4)
        assert found[name, "plda"][1] <= most
    assert found["adults to children, `--adapt`", "plda"] < found["adults to children", "plda"]
