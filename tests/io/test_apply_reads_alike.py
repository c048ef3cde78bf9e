"""`apply` follows the scores' order and `evaluate` the key's, but both check the same things."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpsr
from tests.samples import LABELS, ROWS, SCORES, write

pytestmark = pytest.mark.usefixtures("here")

KALDI, KEY = "{e} {t} {s}", "model,segment,sex,label\n{e},{t},{sex},{word}"
MODELS, SEGMENTS = [f"spk{i}" for i in range(12)], [f"seg{i:03}" for i in range(20)]


def write_matrix(name, models=slice(None), chunks=None, **matrices):
    with h5py.File(name, "w") as file:
        file["ID/row_ids"] = np.array(MODELS[models], "S")
        file["ID/column_ids"] = np.array(SEGMENTS, "S")
        for title, values in matrices.items():
            packed = {"chunks": chunks, "compression": "gzip"} if chunks else {}
            file.create_dataset(title, data=values.reshape(20, 12).T[models], **packed)


def without_compiling(said):
    """Only the first command to need a kernel says that it compiles it."""
    return [line for line in said.splitlines() if not line.startswith("note: compiling")]


@pytest.fixture
def both(cli):
    """Run both commands, which must say the same of reading. Gives that, and the LLRs' count."""

    def run(words, systems=1):
        fastpsr.AffineModel([1.0 / systems] * systems, 0).save("m.json")
        measured = cli("evaluate", *words.split(), "--model", "m.json", "--json")
        applied = cli("apply", "m.json", *words.split(), "-o", "out.tsv", "--format", "text")
        assert applied.code == measured.code
        if applied.code:
            assert without_compiling(applied.err) == without_compiling(measured.err)
            assert not Path("out.tsv").exists()
            return applied.err, None
        told = [
            sorted(line for line in each.err.splitlines() if "left out" in line)
            for each in (applied, measured)
        ]
        assert told[0] == told[1]
        written = len(Path("out.tsv").read_text().splitlines()) - 1
        assert written == measured.json["n_tar"] + measured.json["n_non"]
        Path("out.tsv").unlink()
        return applied.err, written

    return run


@pytest.mark.parametrize("key", ["k", "k.h5"])
@pytest.mark.parametrize("scores", ["s", "s.h5", "parts"])
def test_trials_without_a_score_do_not_vanish(scores, key, both):
    rows = [row for row in ROWS if int(row["e"][3:]) < 9]
    write("s", KALDI, rows, shuffled=True), write("k", KEY)
    write_matrix("s.h5", slice(9), scores=SCORES)
    write_matrix("k.h5", trial_mask=2 * LABELS.astype(np.int8) - 1)
    Path("parts").mkdir()
    write("parts/0", KALDI, rows[:50]), write("parts/1", KALDI, rows[50:])
    words = f"{scores} --key {key}"
    said, _ = both(words)
    assert "found 60 trials" in said and "--allow-missing" in said
    said, written = both(f"{words} --allow-missing")
    assert "left out 60 trials" in said and written == 180
    assert both(f"{words} --where enrol!=spk9,spk10,spk11")[1] == 180


def test_where_acts_first_and_on_the_key_s_columns(both):
    write("s", "enrol,test,sex,score\n{e},{t},x,{s}", ROWS[::2]), write("k", KEY)
    assert both("s --key k --where sex=f")[1] == 120
    assert "found 120 trials" in both("s --key k --where sex=m")[0]
    assert both("s --key k --where model=spk0,spk2")[1] == 40


def test_a_list_of_trials_without_labels_is_checked(both, cli):
    write("s", "{e} {t} {s} {word}", ROWS[:100]), write("trials", "{e} {t}")
    said, _ = both("s --key trials")
    assert "found 140 trials" in said
    write("s", KALDI, ROWS[:100])
    assert cli("apply", "m.json", "s", "--key", "trials", "-o", "out").err == said


def test_shards_of_stores_are_checked_one_by_one(both):
    for i, rows in enumerate((ROWS[:120], ROWS[120:])):
        fastpsr.save(fastpsr.load(write("t", "{e} {t} {s} {word}", rows)), f"k{i}.h5")
        fastpsr.save(fastpsr.load(write("t", "{e} {t} {s} {word}", rows[7 * i :])), f"s{i}.h5")
    assert "found 7 trials of k1.h5" in both("s?.h5 --key k?.h5")[0]


def test_a_system_may_lack_a_trial_that_the_key_does_not_name(both):
    write("a", KALDI), write("b", KALDI, ROWS[10:], shuffled=True), write("k", KEY, ROWS[10:])
    said, written = both("a b --key k", systems=2)
    assert "left out 10 scores of a" in said and written == 230


def test_other_faults_of_a_join(both):
    write("k", KEY)
    write("s", "{s}", ROWS[1:])
    said, _ = both("s --key k")
    assert "k has 240 trials and s has 239" in said and "--ids" in said and "--shards" not in said
    write("s", KALDI, [*ROWS, ROWS[3]])
    assert "more than once" in both("s --key k")[0]
    write("a", "{s} {word}"), write("b", "{s} {word}", shuffled=True)
    assert "differ between the files" in both("a b", systems=2)[0]


@pytest.mark.parametrize("order", ["scores", "key"])
def test_apply_warns_of_subsets_that_must_not_be_pooled(order, cli):
    rows = [row | {"subset": ("eval", "progress")[row["i"] % 2]} for row in ROWS]
    write("s", "{u} {s}"), write("k", "{e} {u} alaw ita_tx A07 {cm} notrim {subset}", rows)
    fastpsr.AffineModel([1], 0).save("m.json")
    words = "apply", "m.json", "s", "--key", "k", "--order", order, "-o", "out.h5", "--json"
    every, one = cli(*words), cli(*words, "--where", "subset=eval")
    assert (every.json["n_trials"], every.err.count("--where subset=eval")) == (240, 1)
    assert (one.json["n_trials"], "warning" in one.err) == (120, False)


def test_the_output_keeps_the_scores_order():
    write("s", KALDI), write("k", KEY, shuffled=True)
    fastpsr.apply(fastpsr.AffineModel([2], 0), "s", key="k", output="out")
    assert_allclose(np.loadtxt("out", usecols=2), 2 * SCORES)
