"""Lists of every shape, in every format and by every way of joining, against plain dicts."""

import itertools
import json
import random
import warnings
from pathlib import Path
from unittest.mock import Mock

import h5py
import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

import fastpsr
from fastpsr import InputError, load
from fastpsr.formats import store
from fastpsr.loading import grids, joins
from fastpsr.sheets import coding, frames
from fastpsr.sheets.text.sheet import TextSheet
from fastpsr.trials import speakers
from tests.samples import in_bands

pytestmark = [
    pytest.mark.usefixtures("here", "small_blocks"),
    pytest.mark.filterwarnings("ignore:.*a different speaker on each side"),  # labels are random
]

SHAPES = ["dense", "sparse", "unique", "four"]
FORMS = ["text", "parquet", "store"]
PATHS = ["grid", "bands", "buckets", "uncoded"]
PATTERN = "^[^/]+"

# Any two of a shape, a format and a path meet in some case.
every_pair = pytest.mark.parametrize(
    ("shape", "form", "path"),
    [(s, FORMS[(i + j) % 3], p) for i, s in enumerate(SHAPES) for j, p in enumerate(PATHS)],
    indirect=["path"],
)


@pytest.fixture(params=PATHS)
def path(request, monkeypatch):
    monkeypatch.setattr(frames, "BATCH_ROWS", 53)
    monkeypatch.setattr(store, "_BATCH_ROWS", 71)
    if request.param == "bands":
        in_bands(monkeypatch)
    elif request.param != "grid":
        monkeypatch.setattr(grids, "MOST_BYTES", 0)
    if request.param == "uncoded":
        monkeypatch.setattr("fastpsr.loading.lists.MOST_IDS", 18)
        monkeypatch.setattr(coding, "FEW_VALUES", 18)
        monkeypatch.setattr(speakers, "MOST_VALUES", 600)
    return request.param


def trial_ids(shape, rng):
    def side(count):
        return [f"s{i % 7}/{'é' * rng.randrange(20)}{i}" for i in range(count)]

    if shape == "unique":
        return [(each,) for each in side(400)]
    sizes = {"dense": (16, 26), "sparse": (300, 300), "four": (6, 7, 2, 5)}[shape]
    return rng.sample(list(itertools.product(*map(side, sizes))), 400)


def put(name, form, rows, column):
    """Write (ids, value) pairs, and return the file and the names of its ids."""
    names = [f"id{i}" for i in range(len(rows[0][0]))]
    if form == "parquet":
        columns = [*zip(*(ids for ids, _ in rows), strict=True), [value for _, value in rows]]
        table = pa.table(list(map(list, columns)), [*names, column])
        if len(names) == 2:
            table = table.set_column(0, names[0], table[0].dictionary_encode())
        write_table(table, name, row_group_size=250)
        return name
    lines = [[*names, column], *([*ids, str(value)] for ids, value in rows)]
    Path(f"{name}.txt").write_text("".join(" ".join(each) + "\n" for each in lines), "utf-8")
    if form == "text" or column == "label":
        return f"{name}.txt"
    fastpsr.apply(fastpsr.AffineModel([1], 0), f"{name}.txt", ids=names, output=f"{name}.h5")
    return f"{name}.h5"


def joined(form, scores, key, **options):
    names = [f"id{i}" for i in range(len(key[0][0]))]
    files = put("s", form, scores, "score"), put("k", form, key, "label")
    return load(files[0], key=files[1], ids=names, key_ids=names, **options)


def rows_of(scores, *names):
    """The score, the class and some fields of each trial that counts, in order."""
    (table,) = scores._source
    everything = 0, table.scores.shape[0]
    columns = [table.scores.read(*everything).tolist(), table.targets(*everything).tolist()]
    for codes, values in (table.fields[name].coded for name in names):
        columns.append([values[code] for code in codes.read(*everything)])
    keep = table.kept(*everything)
    return [row for i, row in enumerate(zip(*columns, strict=True)) if keep is None or keep[i]]


def lists(shape, seed):
    rng = random.Random(f"{shape} {seed}")
    trials = trial_ids(shape, rng)
    scores = [(ids, round(rng.gauss(0, 5), rng.choice([3, 7, 17]))) for ids in trials]
    return rng, scores, [(ids, rng.choice(["target", "nontarget"])) for ids in trials]


@every_pair
@pytest.mark.sampled
def test_a_join_and_its_store_have_the_trials_that_a_dict_gives(shape, form, path):
    for shuffled, missing, extra in ((False, 0, 0), (True, 0, 0), (True, 31, 17)):
        rng, scores, key = lists(shape, (form, path, shuffled, missing))
        scores, key = scores[missing:], key[: len(key) - extra]
        if shuffled:
            rng.shuffle(key)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            warnings.filterwarnings("ignore", ".*a different speaker on each side")
            found = joined(form, scores, key, allow_missing=True, speaker_pattern=PATTERN)
        notes = sorted(" ".join(str(each.message).split()[:4]) for each in caught)
        assert notes == (["left out 17 scores", "left out 31 trials"] if missing else [])
        score_of = dict(scores)
        expected = [
            (score_of[ids], word == "target", *ids, ids[0][:2], ids[:2][-1][:2])
            for ids, word in key
            if ids in score_of
        ]
        names = [*(f"id{i}" for i in range(len(key[0][0]))), *speakers.SIDES]
        fastpsr.save(found, "both.h5")
        assert rows_of(found, *names) == rows_of(load("both.h5"), *names) == expected


@every_pair
@pytest.mark.sampled
def test_missing_and_repeated_trials_are_counted_and_named(shape, form, path):
    rng, scores, key = lists(shape, form)
    rng.shuffle(key)
    lost = {ids for ids, _ in scores[:5]}
    first = " ".join(next(ids for ids, _ in key if ids in lost))[:25]
    with pytest.raises(InputError, match=f"found 5 trials of k.* with no score in .*: '{first}"):
        joined(form, scores[5:], key)
    for culprit, files in (
        ("s", (scores + scores[9:12], key)),
        ("s", (scores + scores[9:12], [row for row in key if row[0] not in dict(scores[9:12])])),
        ("k", (scores, key + key[9:12] * 2)),
    ):
        twice = " ".join(files[culprit == "k"][9][0])[:25]
        with pytest.raises(InputError, match=rf"^{culprit}\S* has 3 trials more than .*: '{twice}"):
            joined(form, *files)


def test_each_path_is_the_one_that_runs(path, monkeypatch):
    in_grid = path in ("grid", "bands")
    monkeypatch.setattr(*((joins, "_deal") if in_grid else (grids.IdGrid, "fill")), None)
    if path != "bands":
        monkeypatch.setattr(grids, "_Bands", None)
    else:
        monkeypatch.setattr(grids, "_Bands", bands := Mock(wraps=grids._Bands))
    _, scores, key = lists("dense", 0)
    assert len(rows_of(joined("text", scores, key[::-1]))) == 400
    assert path != "bands" or bands.called


def test_glued_ids_join_by_every_path(path):
    _, scores, key = lists("dense", 0)
    Path("s").write_text("".join(f"{'*'.join(ids)} {s:.3f}\n" for ids, s in scores), "utf-8")
    Path("k").write_text("".join(f"{' '.join(ids)} {w}\n" for ids, w in key[::-1]), "utf-8")
    found = rows_of(load("s", key="k"), "enrol", "test")
    assert [(s, (e, t)) for s, _, e, t in found] == [(round(s, 3), ids) for ids, s in scores[::-1]]


@pytest.mark.parametrize(("pattern", "scans"), [(PATTERN, 1), (None, 2)])
def test_one_scan_codes_all_the_ids(pattern, scans, monkeypatch):
    _, scores, key = lists("dense", 0)
    rows = zip(scores, key, strict=True)
    Path("s").write_text("".join(f"{e} {t} {s} {w}\n" for ((e, t), s), (_, w) in rows), "utf-8")
    calls, scan = [], TextSheet.scan
    monkeypatch.setattr(TextSheet, "scan", lambda *given: calls.append(1) or scan(*given))
    fastpsr.save(load("s", speaker_pattern=pattern), "s.h5")
    assert len(calls) == scans


@pytest.mark.parametrize("shape", ["dense", "unique"])
def test_only_the_trials_that_count_need_a_speaker(shape, path):
    _, scores, key = lists(shape, 0)
    odd = ("/nobody", *key[0][0][1:])
    options = {"speaker_pattern": PATTERN, "allow_missing": True}
    with pytest.warns(fastpsr.FastpsrWarning, match="left out 1 trial"):
        unscored = joined("text", scores, [*key, (odd, "target")], **options)
    expected = [ids[0][:2] for ids, _ in key]
    assert [row[2] for row in rows_of(unscored, "enrol_speaker")] == expected
    files = [*scores, (odd, 0.5)], [*key, (odd, "spoof")]
    chosen = joined("text", *files, **options, where={"label": ["target", "nontarget"]})
    assert [row[2] for row in rows_of(chosen, "enrol_speaker")] == expected
    with pytest.raises(InputError, match="finds no speaker in '/nobody'"):
        rows_of(joined("text", *files, **options, non_target="nontarget,spoof"), "enrol_speaker")


def test_a_store_has_the_narrowest_codes_and_text_only_where_codes_save_nothing(monkeypatch):
    monkeypatch.setattr("fastpsr.engine.columns.BLOCK_VALUES", 1 << 20)
    n = np.arange(140_000)
    conditions = {"few": n % 256, "more": n % 257, "many": n // 2, "each": n}
    fastpsr.save(fastpsr.Scores.from_labels(n / 7, n % 2, conditions=conditions), "s.h5")
    with h5py.File("s.h5") as file:
        columns = enumerate(json.loads(file.attrs["columns"]))
        found = {c["name"]: (c["kind"], file[f"columns/{i}"].dtype.itemsize) for i, c in columns}
    widths = {
        "label": ("codes", 1),
        "few": ("codes", 1),
        "more": ("codes", 2),
        "many": ("codes", 4),
    }
    assert found == widths | {"each": ("text", 1)}
    assert load("s.h5").where(many=69_999, each=[3, 139_998, 139_999]).n_tar == 1


@pytest.mark.parametrize(("weight", "dtype"), [(float(np.float32(0.1)), "f4"), (0.1, "f8")])
def test_a_store_narrows_weights_only_where_that_is_exact(weight, dtype):
    weights = np.r_[np.ones(299), weight]
    fastpsr.save(fastpsr.Scores.from_labels(np.arange(300), np.arange(300) % 2, weights), "s.h5")
    with h5py.File("s.h5") as file:
        assert file["weights"].dtype == dtype
    fastpsr.save(load("s.h5"), "s.csv")
    assert np.array_equal(load("s.csv")._source[0].weights.read(0, 300), weights)


def test_a_code_for_no_id_is_refused():
    _, scores, key = lists("dense", 0)
    with h5py.File(put("s", "store", scores, "score"), "r+") as file:
        file["columns/0"][7] = 200
    with pytest.raises(InputError, match="a code that stands for no value"):
        load("s.h5", key=put("k", "text", key, "label"), key_ids="id0,id1")
