import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpsr
from fastpsr import InputError, Scores
from tests import oracle, samples
from tests.conftest import speaker_trials

pytestmark = pytest.mark.usefixtures("here")

RAW, LABELS, (ENROL, TEST) = speaker_trials(speakers=24, n=1200)
ROOM = np.where(np.arange(1200) < 100, "hall", "booth")  # only the first shard has a hall


def part(rows=slice(None), raw=RAW, **more):
    speakers, conditions = (ENROL[rows], TEST[rows]), {"room": ROOM[rows]} | more
    return Scores.from_labels(raw[rows], LABELS[rows], None, speakers, conditions=conditions)


@pytest.fixture
def stores():
    Path("parts").mkdir()
    for i in range(12):
        fastpsr.save(part(slice(100 * i, 100 * i + 100)), f"parts/{i}.h5")
    fastpsr.save(part(), "whole.h5")
    return [f"parts/{i}.h5" for i in range(12)]


def test_a_list_a_folder_and_a_glob_are_one_set_in_order(stores):
    for given in (stores, "parts", Path("parts"), "parts/*.h5", ["parts/?.h5", *stores[10:]]):
        scores = fastpsr.load(given)
        assert_array_equal(scores.arrays()[0], RAW)
        assert scores.description.startswith("12 shards of one set")


def leaves(document):
    if isinstance(document, dict):
        skipped = ("read", "output", "passes", "systems", "files", "convergence")
        return [x for key, value in document.items() if key not in skipped for x in leaves(value)]
    return (
        [x for value in document for x in leaves(value)]
        if isinstance(document, list)
        else [document]
    )


@pytest.mark.parametrize(
    "words",
    [
        "info {}",
        "fit {} --by room --elub -o m.json",
        "evaluate {} --by room --equalize room --bootstrap 30",
        "evaluate {} --where room=hall",
        "sweep {} {} --tau 0,-1 --prior 0.2",
        "select {} --prior 0.2 --rule brier --tau 0",
        "compare {} --model a.json --model b.json --bootstrap 30",
        "report {} -o r.html",
        "import {} -o out.h5",
        "apply a.json {} -o out.h5",
        "cross-validate {} --folds 4 -o out.h5",
    ],
)
@pytest.mark.sampled
def test_every_command_takes_shards(words, stores, cli):
    fastpsr.AffineModel([0.9], 0.1).save("a.json")
    fastpsr.AffineModel([1.2], 0.0).save("b.json")
    found = []
    for given in ("parts", "whole.h5"):
        document = cli(*words.replace("{}", given).split(), "--json").json
        document.pop("format", None)
        written = fastpsr.load("out.h5").arrays()[0].tolist() if "out.h5" in words else []
        found.append(leaves(document) + written)
    near = [pytest.approx(x, rel=1e-6, abs=1e-9) if isinstance(x, float) else x for x in found[1]]
    assert found[0] == near


def test_the_command_line_keeps_shards_apart_from_systems(cli):
    for i in range(3):
        fastpsr.simulate(f"part{i}.h5", 1000, target_fraction=0.3, seed=i)
    files = ["part0.h5", "part1.h5", "part2.h5"]
    assert cli("info", *files, "--shards", "--json").json["n_tar"] == 900
    assert cli("info", "part*.h5", "--json").json["n_tar"] == 900
    fused = cli("info", *files, "--json")
    assert fused.json["n_systems"] == 3
    assert "taken as 3 systems" in fused.err and "--shards" in fused.err
    assert "--shards" in cli("evaluate", *files).err.splitlines()[-1]


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (lambda: part(raw=np.c_[RAW, RAW]), "1 system, and parts/5.h5 has 2 systems"),
        (lambda: part(sex=ENROL % 2), "parts/5.h5 has the columns .*'sex'"),
        (lambda: part().equalize("room"), "no weights, and parts/5.h5 has weights"),
    ],
)
def test_shards_that_disagree_are_refused_by_name(odd, message, stores):
    fastpsr.save(odd(), "parts/5.h5")
    with pytest.raises(InputError, match=f"parts/0.h5 has .*{message}"):
        fastpsr.load("parts")


def test_systems_in_another_order_are_refused():
    for name, columns in (("a", "x,y"), ("b", "y,x")):
        samples.write("t.csv", "x,y,label\n{s},{q},{word}")
        fastpsr.save(fastpsr.load("t.csv", score=columns), f"{name}.h5")
    with pytest.raises(InputError, match=r"b\.h5 has the systems 'y', 'x'"):
        fastpsr.load(["a.h5", "b.h5"])


def test_mistakes_in_naming_shards(stores, cli):
    Path("empty").mkdir()
    for given, message in (
        ([], "empty"),
        ("empty", "no files"),
        ("nothing*.h5", "no file matches"),
        (["parts", "parts/../parts/3.h5"], "one file"),
    ):
        with pytest.raises(InputError, match=message):
            fastpsr.load(given)
    with pytest.raises(InputError, match="no trial has room = 'cave'"):
        fastpsr.load("parts", where={"room": "cave"})
    assert "one more shard" in cli("import", "parts", "-o", "parts/all.h5").err
    assert "one more shard" in cli("import", "parts/*.h5", "-o", "parts/all.h5").err
    assert "replace the input" in cli("import", "--shards", *stores, "-o", "parts/3.h5").err
    Path("parts/job.log").touch()
    assert "job.log" in cli("info", "parts").err
    Path("parts/.12.h5.0123abcd.partial").touch()
    with pytest.raises(InputError, match="a shard may be missing"):
        fastpsr.load("parts")


def test_sharded_systems_are_fused_shard_by_shard():
    second = RAW + np.random.default_rng(0).normal(size=1200)
    for name, raw in (("a", RAW), ("b", second)):
        for i, rows in enumerate((slice(500), slice(500, None))):
            np.savez(f"{name}{i}.npz", scores=raw[rows], labels=LABELS[rows])
    assert_array_equal(fastpsr.load("a?.npz", "b?.npz").arrays()[0], np.c_[RAW, second])
    with pytest.raises(InputError, match="numbers must agree"):
        fastpsr.load("a?.npz", "b0.npz")


def test_text_shards_join_one_key(cli):
    Path("out").mkdir()
    for i in range(3):
        samples.write(f"out/scores.{i}", "{e} {t} {s}", samples.ROWS[i::3])
    samples.check("out", key=samples.write("key", "{e} {t} {word}"))
    fastpsr.AffineModel([2.0], 0.0).save("m.json")
    assert cli("apply", "m.json", "out", "-o", "llrs", "--json").json["format"] == "text"
    assert_allclose(fastpsr.load("llrs", key="key").arrays()[0], 2 * samples.SCORES)
    Path("out/scores.1").write_text(
        Path("out/scores.1").read_text().replace(samples.ROWS[4]["s"], "nan")
    )
    assert "line 2 of out/scores.1" in cli("evaluate", "out", "--key", "key").err
    shutil.copy("out/scores.0", "out/scores.3")
    assert "more than once" in cli("evaluate", "out", "--key", "key").err
    samples.write("out/scores.3", "{e} {t} {s} {q}")
    assert "disagree" in cli("evaluate", "out", "--key", "key").err


def test_a_third_class_in_another_shard_is_refused():
    for name, word in (("a", "nontarget"), ("b", "spoof")):
        np.savez(name, scores=[1.0, 0.0], labels=["target", word])
    with pytest.raises(InputError, match="more than two classes"):
        fastpsr.load("?.npz")


@pytest.mark.long
def test_hundreds_of_shards_need_few_open_files():
    Path("many").mkdir()
    for i, rows in enumerate(np.array_split(np.arange(360), 300)):
        with h5py.File(f"many/{i}.h5", "w") as file:  # most hold one class only
            file["tar"], file["non"] = RAW[rows][LABELS[rows]], RAW[rows][~LABELS[rows]]
    # A process of its own has no files that other tests left open.
    code = "import resource, fastpsr.cli; "
    code += "resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)); fastpsr.cli.main()"
    command = [sys.executable, "-c", code, "evaluate", "many", "--json"]
    result = json.loads(subprocess.check_output(command))
    expected = fastpsr.evaluate(Scores.from_labels(RAW[:360], LABELS[:360]))
    assert [result["eer"], result["cllr"]] == pytest.approx([expected.eer, expected.cllr], 1e-12)


@pytest.mark.long
def test_counts_are_right_past_two_to_the_31():
    many = 2**31 + 5
    non = np.broadcast_to(np.float32(1), many)
    result = fastpsr.evaluate(
        Scores(np.float32([-1, 3, 3, 3]), non), fastpsr.AffineModel([1], 0), priors=[0.5]
    )
    assert (result.n_non, result.operating_points[0].false_alarms) == (many, many)
    assert (result.eer, result.operating_points[0].min_dcf) == pytest.approx((0.2, 0.25))


def test_systems_whose_files_share_a_name_are_told_apart():
    for name, raw in (("a", RAW), ("b", np.roll(RAW, 1)), ("key", LABELS)):
        Path(name).mkdir()
        for i, rows in enumerate(np.split(raw, 2)):
            np.save(f"{name}/{i}.npy", rows)
    for a, b, key in (("a", "b", "key"), ("a/0.npy", "b/0.npy", "key/0.npy")):
        model = fastpsr.fit(fastpsr.load(a, b, key=key))
        with pytest.raises(InputError, match="same order"):
            fastpsr.evaluate(fastpsr.load(b, a, key=key), model)
    Path("key/1.npy").rename("key/7.npy")
    with pytest.warns(fastpsr.FastpsrWarning, match="not numbered alike"):
        fastpsr.load("a", key="key")
    with pytest.raises(InputError, match="same file"):
        fastpsr.load(tar="a", non="[ab]/1.npy")


@pytest.mark.usefixtures("small_blocks")
def test_shards_keep_their_precision_and_may_order_their_columns_freely():
    narrow = RAW[:600].astype(np.float32)
    pd.DataFrame({"score": narrow, "label": LABELS[:600]}).to_parquet("0.parquet")
    pd.DataFrame({"label": LABELS[600:], "score": RAW[600:]}).to_parquet("1.parquet")
    assert_array_equal(fastpsr.load("*.parquet").arrays()[0], np.r_[narrow, RAW[600:]])


def test_the_slips_of_array_jobs_are_refused(cli):
    Path("out/more").mkdir(parents=True)
    for i, name in enumerate(["0", "1", "3"]):
        samples.write(f"out/{name}.txt", "{e} {t} {s} {word}", samples.ROWS[i::3])
    assert "skip '2'" in cli("info", "out").err
    assert cli("info", "--shards", "out/0.txt", "out/1.txt", "out/3.txt").code == 0
    Path("out/3.txt").rename("out/2.txt")
    for name, words in ("again.txt", "two shards have the same"), ("0.txt.bak", "a copy of out/0"):
        shutil.copy("out/0.txt", f"out/{name}")
        refused = cli("info", "out")
        assert (refused.code, words in refused.err) == (2, True)
        Path("out", name).unlink()
    assert "were not read: 'more'" in cli("info", "out").err
    fastpsr.AffineModel([2.0], 0.0).save("m.json")
    assert "one more shard" in cli("apply", "m.json", "out", "-o", "out/llrs.txt").err


def test_shards_without_ids_must_pair_row_for_row(cli):
    for name, values, cut in (("s", RAW, 599), ("y", LABELS * 1, 600)):
        for i, rows in enumerate(np.split(values, [cut])):
            np.savetxt(f"{name}{i}", rows, "%g")
    with pytest.raises(InputError, match="differ in length"):
        fastpsr.load("s?", key="y?")
    words = "info --shards --tar s0 --tar s1 --non y0 --non y1 --json"
    assert cli(*words.split()).json["n_tar"] == 1200


def test_one_array_of_each_shard_and_a_key_without_labels():
    for i in range(2):
        np.savez(f"{i}.npz", same=RAW[:5], other=RAW[5:12], square=np.eye(2))
    assert fastpsr.load(tar="*.npz:same", non="*.npz:other").n_non == 14
    with pytest.raises(InputError, match="found no labels"):
        fastpsr.load("0.npz:same", key="1.npz")


@pytest.mark.parametrize("ids", ["{e} {t}", "{u}"])
def test_a_trial_in_two_stores_is_refused(ids):
    def store(name, rows):
        fastpsr.save(fastpsr.load(samples.write("t", ids + " {s} {word}", rows)), name)

    store("0.h5", samples.ROWS[0::5])
    store("1.h5", [row for row in samples.ROWS if row["i"] % 5])
    samples.check("*.h5")
    store("2.h5", samples.ROWS[10:13])
    with pytest.raises(InputError, match=r"the same trial.* of [01]\.h5; .* of 2\.h5"):
        fastpsr.load("*.h5")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("{e} {t} {s} {word}", "{t} {e} {s} {word}"),
        ("{e} {t} {s} {bit}", "{e} {t} {bit} {s}"),
        ("{i} {s}", "{s} {i}"),
    ],
)
def test_headerless_shards_with_swapped_columns_are_refused(one, other, cli):
    rows = sorted(samples.ROWS, key=lambda row: row["e"])  # each job had its own models
    samples.write("s0", one, rows[:120]), samples.write("s1", other, rows[120:])
    fastpsr.AffineModel([2.0], 0.0).save("m.json")
    said = cli("apply", "m.json", "s?", "-o", "out").err
    assert "disagree in the order of columns" in said and "s1 like" in said


def test_blocks_of_one_set_against_itself_are_no_swap():
    one, other = samples.ROWS[:120], samples.ROWS[120:]
    samples.write("s0", "a{i} a1{i:03} {s} {word}", one)
    samples.write("s1", "a1{i:03} a{i} {s} {word}", other)
    samples.check("s?")


def frame():
    room = np.where(ROOM == "hall", "big/hall", ROOM)
    return pd.DataFrame({"score": RAW, "label": LABELS * 1, "room": room, "odd": ENROL % 2})


def test_a_parquet_folder_s_summaries_are_no_shards():
    Path("set").mkdir()
    frame()[:500].to_parquet("set/part.0.parquet")
    frame()[500:].to_parquet("set/part.1.parquet")
    for name in ("_metadata", "_common_metadata"):
        pq.write_metadata(pq.read_schema("set/part.0.parquet"), f"set/{name}")
    for given in ("set", "set/*"):
        assert_array_equal(fastpsr.load(given).arrays()[0], RAW)


@pytest.mark.parametrize("columns", [["room"], ["odd", "room"], ["label"]])
@pytest.mark.parametrize("rows", [slice(None), slice(100)])
def test_partitions_are_columns(columns, rows):
    frame()[rows].to_parquet("set", partition_cols=columns, index=False)
    wanted = (ROOM == "hall") & (ENROL % 2 == 1)
    fastpsr.apply(fastpsr.AffineModel([1], 0), "set", output="out.parquet")
    for given in ("set", "out.parquet"):
        scores = fastpsr.load(given, where={"room": "big/hall", "odd": {">": 0}})
        assert samples.contents(scores) == samples.expected(RAW[wanted], LABELS[wanted])


def test_only_parquet_is_read_from_partitions():
    Path("runs/rate=0.1").mkdir(parents=True)
    samples.write("runs/rate=0.1/scores", "{s} {word}")
    with pytest.raises(InputError, match=r"not Parquet.*glob"):
        fastpsr.load("runs")
    samples.check("runs/*/scores")


def parquet_llrs(path, rows, *options, cli):
    """As the column `score`, so that only the file's record tells the unit."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    fastpsr.AffineModel([0.5], 0).save("m.json")
    pd.DataFrame({"score": RAW[rows], "label": LABELS[rows]}).to_parquet("raw.parquet")
    assert cli("apply", "m.json", "raw.parquet", "-o", path, *options).code == 0
    table = pq.read_table(path, partitioning=None)
    (name,) = set(table.column_names) - {"label"}
    record = table.schema.metadata[b"fastpsr"].replace(f'"{name}": ['.encode(), b'"score": [')
    renamed = table.rename_columns(["score" if n == name else n for n in table.column_names])
    pq.write_table(renamed.replace_schema_metadata({"fastpsr": record}), path)


@pytest.mark.parametrize("pattern", ["set/{}.parquet", "set/half={}/0.parquet"])
@pytest.mark.parametrize("unrecorded", [None, 0, 1])
def test_parquet_shards_and_partitions_keep_their_unit(pattern, unrecorded, cli):
    for i in range(2):
        path = pattern.format(i)
        parquet_llrs(path, slice(i, None, 2), "--log10", cli=cli)
        if i == unrecorded:
            pq.write_table(pq.read_table(path, partitioning=None).replace_schema_metadata(), path)
    (system,) = cli("info", "set", "--json").json["systems"]
    assert (system["score_type"], system["calibrated"]) == ("log10", True)
    expected = oracle.objective(RAW / 2, LABELS) / np.log(2)
    assert "stored in base 10" in cli("evaluate", "set").err
    found = cli("evaluate", "set", "--score-type", "log10", "--json").json
    assert found["cllr"] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("pattern", ["set/{}.parquet", "set/half={}/0.parquet"])
def test_parquet_shards_in_two_units_are_refused(pattern, cli):
    parquet_llrs(pattern.format(0), slice(600), cli=cli)
    parquet_llrs(pattern.format(1), slice(600, None), "--log10", cli=cli)
    with pytest.raises(InputError, match=f"disagree: .* and {pattern.format(1)}"):
        fastpsr.load("set")


@pytest.mark.parametrize(
    ("output", "read"), [("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)]
)
def test_shards_with_their_arrays_in_other_orders_are_written_in_one(output, read):
    arrays = {"scores": [0.5, 1.5], "labels": [0, 1], "age": [30, 40], "room": [7, 8]}
    np.savez("0.npz", **arrays)
    np.savez("1.npz", **dict(reversed(arrays.items())))
    fastpsr.apply(fastpsr.AffineModel([2], 0), "*.npz", output=output)
    expected = {"labels": [0, 1], "age": [30, 40], "room": [7, 8], "llr": [1, 3]}
    assert read(output).to_dict("list") == {name: 2 * rows for name, rows in expected.items()}


def test_a_column_that_changes_type_between_shards_is_refused_for_parquet():
    np.savez("0.npz", scores=[0.5, 1.5], labels=[0, 1], age=[30, 40])
    np.savez("1.npz", scores=[0.5, 1.5], labels=[0, 1], age=[30.5, 40])
    with pytest.raises(InputError, match=r"'age' holds int64 in one input and double"):
        fastpsr.apply(fastpsr.AffineModel([2], 0), "*.npz", output="out.parquet")
    assert not Path("out.parquet").exists()


@pytest.mark.parametrize(
    ("first", "later", "written"),
    [
        ([True, False], [1, -1], None),
        ([7, 8], ["007", "07"], None),
        (np.float32([1, 2]), [1e300, 16777217.0], None),
        ([1.5, 2.5], [3, 4], [1.5, 2.5, 3, 4]),
        ([1.5, 2.5], np.float32([3, np.nan]), [1.5, 2.5, 3, np.nan]),
    ],
)
def test_parquet_takes_another_type_only_if_no_value_changes(first, later, written):
    for name, column in enumerate([first, later]):
        np.savez(f"{name}.npz", scores=[0.5, 1.5], labels=[0, 1], more=column)
    if written:
        fastpsr.apply(fastpsr.AffineModel([2], 0), "*.npz", output="out.parquet")
        np.testing.assert_array_equal(pd.read_parquet("out.parquet")["more"], written)
    else:
        with pytest.raises(InputError, match="Parquet has one type"):
            fastpsr.apply(fastpsr.AffineModel([2], 0), "*.npz", output="out.parquet")


def test_columns_that_are_left_out_of_an_output_are_named():
    np.savez("0.npz", scores=[0.5, 1.5], labels=[0, 1])
    np.savez("1.npz", score=[0.5, 1.5], label=[0, 1])
    with pytest.warns(fastpsr.FastpsrWarning, match="not every input has: 'label', 'labels'[.]"):
        fastpsr.apply(fastpsr.AffineModel([2], 0), "*.npz", output="out.csv")
