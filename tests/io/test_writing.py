import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import fastpsr
from fastpsr import FastpsrWarning, InputError, OutputError, load
from fastpsr.sheets import coding
from tests.samples import LABELS, ROWS, SCORES, check, contents, expected, text, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")

DOUBLE = fastpsr.AffineModel([2], 0)
KALDI = "{e} {t} {s}"
KEY = "model,segment,label,sex,length,path\n{e},{t},{word},{sex},{q},{u}"


def test_a_store_keeps_ids_order_conditions_and_weights(monkeypatch):
    monkeypatch.setattr(coding, "FEW_VALUES", 50)  # so that `path` is kept as plain text
    original = load(write("s", KALDI, shuffled=True), key=write("k", KEY)).weight_by("length")
    fastpsr.save(original, "a.h5")
    fastpsr.save(check("a.h5"), "b.h5")
    assert fastpsr.evaluate(load("b.h5"), by="sex") == fastpsr.evaluate(original, by="sex")
    fastpsr.apply(DOUBLE, "b.h5", output="out.csv")
    table, key = pd.read_csv("out.csv"), pd.read_csv("k")
    assert table[key.columns].equals(key)
    assert np.array_equal(table["llr"], 2 * SCORES)
    check("s", key="b.h5")


def test_a_store_holds_only_the_trials_that_count():
    fastpsr.save(load(write("s", KALDI), key=write("k", KEY)).where(sex="m"), "a.h5")
    assert contents(load("a.h5")) == expected(SCORES[1::2], LABELS[1::2])
    with pytest.warns(FastpsrWarning, match="left out 120 scores"):
        assert contents(load("s", key="a.h5")) == contents(load("a.h5"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_store_keeps_the_precision(dtype):
    fastpsr.save(fastpsr.Scores.from_labels(SCORES.astype(dtype), LABELS), "a.h5")
    with h5py.File("a.h5") as file:
        assert file["scores"].dtype == dtype
        assert np.array_equal(file["scores"], SCORES.astype(dtype))


@pytest.mark.parametrize(
    ("output", "form"),
    [
        ("o", None),
        ("o.gz", None),
        ("o.h5", None),
        ("o.parquet", None),
        ("o.h5", "bosaris"),
        ("o.csv", "text"),
    ],
)
def test_llrs_round_trip_exactly_in_every_format(output, form):
    model = fastpsr.AffineModel([1 / 3], 0.1)
    assert fastpsr.apply(model, write("s", KALDI), output=output, format=form)["n_trials"] == 240
    assert contents(load(output, key=write("k", KEY, shuffled=True))) == expected(
        model.apply(SCORES)
    )


def test_a_bosaris_matrix_has_that_layout():
    fastpsr.apply(DOUBLE, write("s", KALDI, ROWS[1:]), output="o.h5", format="bosaris")
    with h5py.File("o.h5") as file:
        models, segments = file["ID/row_ids"][:].tolist(), file["ID/column_ids"][:].tolist()
        assert (models, file["ID/row_ids"].dtype.kind) == (sorted(models), "S")
        assert file["scores"][models.index(b"spk3"), segments.index(b"seg001")] == 2 * SCORES[15]
        assert (file["score_mask"][0, 0], file["score_mask"][:].sum()) == (0, 239)
    with pytest.raises(InputError, match="twice"):
        fastpsr.apply(DOUBLE, write("s", KALDI, ROWS + ROWS[:1]), output="o.h5", format="bosaris")


def test_apply_takes_conditions_from_a_key_and_keeps_the_scores_order():
    model = fastpsr.ConditionalModel(("sex",), {"f": DOUBLE, "m": fastpsr.AffineModel([0], 7.5)})
    write("s", KALDI), write("k", KEY, shuffled=True)
    fastpsr.apply(model, "s", key="k", output="o")
    assert np.array_equal(np.loadtxt("o", usecols=2), np.where(np.arange(240) % 2, 7.5, 2 * SCORES))
    fastpsr.apply(model, "s", key="k", where={"sex": "m"}, output="o")
    assert Path("o").read_text() == text("{e} {t} 7.5", ROWS[1::2])


def test_a_fusion_within_one_file_adds_a_column():
    fastpsr.apply(
        fastpsr.AffineModel([0, 0], 1.5),
        write("s", 'a_score,b_score\n{s},"{q}"'),
        score=[1, 2],
        output="o",
    )
    assert Path("o").read_text() == text('a_score,b_score,llr\n{s},"{q}",1.5')


def test_apply_refuses_nan_unless_asked():
    write("s", KALDI, [ROWS[0], ROWS[1] | {"s": "nan"}])
    with pytest.raises(InputError, match=r"line 2 of s.*--keep-nan"):
        fastpsr.apply(DOUBLE, "s", output="o")
    assert not Path("o").exists()
    with pytest.warns(FastpsrWarning, match="NaN for 1 trial"):
        fastpsr.apply(DOUBLE, "s", output="o", keep_nan=True)
    assert Path("o").read_text().endswith(" nan\n")


@pytest.mark.parametrize("output", ["s", "./k", "soft", "hard"])
def test_an_output_never_replaces_an_input(output, cli):
    write("s", KALDI), write("k", KEY), DOUBLE.save("m")
    Path("soft").symlink_to("s")
    Path("hard").hardlink_to("k")
    for command in (["fit"], ["import"], ["apply", "m"]):
        assert "would replace the input" in cli(*command, "s", "--key", "k", "-o", output).err
    assert "would replace the input" in cli("apply", "m", "s", "-o", "m").err
    with pytest.raises(OutputError, match="would replace the input"):
        fastpsr.save(load("s", key="k"), output)
    check("s", key="k")


def test_a_models_file_never_replaces_its_training_scores():
    model = fastpsr.fit(load(write("s", KALDI), key=write("k", KEY)))
    with pytest.raises(OutputError, match="would replace the input"):
        model.save("k")


def start(*arguments, **options):
    Path("scratch").mkdir(exist_ok=True)
    environment = os.environ | {"TMPDIR": str(Path("scratch").resolve())}
    environment["PYTHONDONTWRITEBYTECODE"] = "1"  # a full disk would leave it cut short
    command = [sys.executable, "-m", "fastpsr", *arguments]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, **options)


def earlier_output(arguments):
    """A file of the kind that the command writes."""
    DOUBLE.save("out") if arguments.startswith("fit") else fastpsr.simulate("out", 100)
    return Path("out").read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [
        "simulate out --trials 100k",
        "import s --key k -o out",
        "apply m s -o out",
        "apply m s -o out --format store",
        "apply m s -o out --format parquet",
        "apply m s -o out --format bosaris",
        "fit s --key k -o out",
    ],
)
@pytest.mark.sampled
def test_a_full_disk_leaves_the_earlier_output(arguments):
    write("s", KALDI), write("k", KEY), DOUBLE.save("m")
    earlier = earlier_output(arguments)
    process = start(
        *arguments.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
    )
    error = process.communicate()[1]
    assert (process.returncode, "Traceback" in error) == (2, False), error
    assert "cannot write out" in error
    assert Path("out").read_bytes() == earlier
    assert not [*Path().glob(".*"), *Path("scratch").iterdir()]


@pytest.mark.parametrize(
    ("arguments", "how"),
    [
        *(("simulate out --trials 300M", how) for how in (signal.SIGINT, signal.SIGTERM)),
        ("simulate out --trials 300M", signal.SIGKILL),
        ("import big.h5 -o out", signal.SIGKILL),
        ("apply m big.h5 -o out", signal.SIGKILL),
        ("apply m big.h5 -o out --format parquet", signal.SIGKILL),
        ("apply m big.h5 -o out --format text", signal.SIGTERM),
    ],
)
@pytest.mark.sampled
def test_a_kill_leaves_the_earlier_output(arguments, how):
    DOUBLE.save("m")
    earlier = earlier_output(arguments)
    if "big" in arguments:
        fastpsr.simulate("big.h5", 30_000_000)
    process = start(
        *arguments.split(), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    while not any(draft.stat().st_size > 1e6 for draft in Path().glob(".*.partial")):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1]
    assert Path("out").read_bytes() == earlier
    drafts = list(Path().glob(".*"))
    if how == signal.SIGKILL:
        with pytest.raises(InputError):
            load(*drafts)
        drafts[0].unlink()
    else:
        assert (process.returncode, drafts) == (128 + how, [])


def test_a_store_keeps_the_spelling_of_conditions_and_knows_its_weights():
    rows = [row | {"sex": ["1.1", "1.10"][row["i"] % 2]} for row in ROWS]
    fastpsr.save(load(write("s", KALDI), key=write("k", KEY, rows)).weight_by("length"), "a.h5")
    store = load("a.h5")
    assert list(fastpsr.evaluate(store, by="sex").groups) == ["1.1", "1.10"]
    assert "--weight length" in store.description
    with pytest.raises(InputError, match="weighted by 'length' already"):
        store.weight_by("length")
    with pytest.raises(InputError, match="fixed by its format"):
        load("a.h5", score="length")
    fastpsr.apply(fastpsr.AffineModel([1], 0), "a.h5", output="o.csv")
    assert fastpsr.evaluate(load("o.csv")) == fastpsr.evaluate(store)


def test_the_files_behind_an_hdf5_file_are_inputs_too():
    with h5py.File("data.h5", "w") as data, h5py.File("s.h5", "w") as file:
        data["tar"], file["non"] = SCORES[LABELS], SCORES[~LABELS]
        file["tar"] = h5py.ExternalLink("data.h5", "tar")
    with pytest.raises(OutputError, match="would replace the input"):
        fastpsr.fit(load("s.h5")).save("data.h5")


def test_apply_reports_labels_that_it_cannot_use():
    write("s", "{e} {t} {s} {word}", [*ROWS[1:], ROWS[0] | {"word": "targte"}])
    with pytest.warns(FastpsrWarning, match="labels were not used.*'targte'"):
        fastpsr.apply(DOUBLE, "s", output="o.h5")


def test_a_store_keeps_three_classes_for_a_later_choice():
    write("s", KALDI), write("k", "{e} {t} {word}", [ROWS[0] | {"word": "spoof"}, *ROWS[1:]])
    with pytest.warns(FastpsrWarning, match="labels were not used"):
        fastpsr.apply(DOUBLE, "s", key="k", output="o.h5")
    with pytest.raises(InputError, match="more than two classes"):
        load("o.h5")
    two = load("o.h5", where={"label": ["target", "nontarget"]})
    assert contents(two) == expected(2 * SCORES[1:], LABELS[1:])


@pytest.mark.parametrize("score", [[3], [3, 4]])
def test_a_table_of_columns_that_had_no_names_is_read_back(score):
    model = fastpsr.AffineModel([2, 0][: len(score)], 0)
    write("s", "{e} {t} {s} {q} {sex} {word}")
    fastpsr.apply(model, "s", score=score, output="o.csv")
    assert Path("o.csv").read_text().startswith("1,2,")
    assert contents(load("o.csv")) == expected(2 * SCORES)


def test_a_fusion_with_no_header_reads_back_with_no_option(cli):
    fastpsr.AffineModel([2, 0], 0).save("m")
    write("s", "{e} {t} {s} {word} {q}")
    assert cli("apply", "m", "s", "--score", "3,5", "-o", "o").code == 0
    assert contents(load("o")) == expected(2 * SCORES)


def test_a_column_named_quality1_is_a_condition_like_any_other():
    Path("s").write_text("model,segment,score,quality1\na,x,1.25,0.5\na,y,-2.25,1.5\n")
    Path("k").write_text("model,segment,quality1\na,x,0.5\na,y,1.5\n")
    fastpsr.apply(DOUBLE, "s", key="k", output="out")  # any warning is an error
    assert pd.read_csv("out")["score"].tolist() == [2.5, -4.5]


def test_the_fields_tar_and_non_do_not_become_an_array_of_one_class():
    np.save("s.npy", np.array([(1.0, -1.0), (2.0, -3.0)], [("tar", "f8"), ("non", "f8")]))
    with pytest.raises(InputError, match="one for each class"):
        fastpsr.apply(DOUBLE, "s.npy", output="out.npy")
    fastpsr.apply(DOUBLE, "s.npy", output="out.h5")
    assert contents(load("out.h5")) == [(False, -6), (False, -2), (True, 2), (True, 4)]


@pytest.mark.parametrize(
    ("source", "output", "gap"),
    [("s", "a.csv.tsv", "\t"), ("s", "a.tsv.csv", ","), ("all.csv/s", "a.csv", ",")],
)
def test_only_the_last_ending_of_a_name_promises_a_delimiter(source, output, gap):
    Path("all.csv").mkdir()
    Path(source).write_text("a x 1.25\n")
    fastpsr.apply(DOUBLE, source, output=output)
    assert Path(output).read_text().splitlines()[-1].split(gap) == ["a", "x", "2.5"]


def test_a_layout_keeps_its_decimal_comma_in_the_order_of_the_key():
    Path("s").write_text("a;x;1,25\na;z;-2,25\n")
    Path("k").write_text("a z nontarget\na x target\n")
    fastpsr.apply(DOUBLE, "s", key="k", order="key", output="out")
    assert Path("out").read_text() == "a;z;-4,5\na;x;2,5\n"


def test_shards_of_json_lines_keep_the_lists_that_all_have():
    Path("1").write_text('{"id": "a", "score": 1.25, "tags": [1], "own": [0]}\n')
    Path("2").write_text('{"id": "b", "score": 2.25, "tags": [2]}\n')
    fastpsr.apply(DOUBLE, ["1", "2"], output="out.jsonl")
    assert Path("out.jsonl").read_text().splitlines() == [
        '{"id": "a", "score": 2.5, "tags": [1]}',
        '{"id": "b", "score": 4.5, "tags": [2]}',
    ]


def test_the_simulator_takes_a_narrow_integer():
    fastpsr.simulate("a.h5", 100, systems=np.int8(2))
    fastpsr.simulate("b.h5", 100, systems=2)
    assert contents(load("a.h5")) == contents(load("b.h5"))
