from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastpsr
from fastpsr import InputError, Scores, load
from tests.samples import LABELS, ROWS, SCORES, check, contents, expected, write

pytestmark = pytest.mark.usefixtures("here", "small_blocks")

FRAME = {
    "model": [r["e"] for r in ROWS],
    "test": [r["t"] for r in ROWS],
    "score": SCORES,
    "label": LABELS,
}
DOUBLE = fastpsr.AffineModel([2], 0)


def hdf5(name, datasets, **options):
    with h5py.File(name, "w") as file:
        for path, data in datasets.items():
            file.create_dataset(path, data=data, **options)
    return name


def test_arrays_in_place():
    check(hdf5("a.h5", {"tar": SCORES[LABELS], "non": SCORES[~LABELS]}))
    check(hdf5("b.h5", {"scores": SCORES, "labels": np.where(LABELS, b"target", b"nontarget")}))
    check(hdf5("c.h5", {"x/s": SCORES, "x/y": LABELS * 2 - 1}), score="x/s", label="/x/y")
    hdf5("d.h5", {"x/same": SCORES[LABELS], "x/different": SCORES[~LABELS]})
    check(tar="d.h5:x/same", non="d.h5:x/different")
    np.save("s.npy", SCORES)
    np.save("y.npy", LABELS.astype(np.uint8))
    check("s.npy", key="y.npy")
    np.save("r.npy", np.rec.fromarrays([SCORES, LABELS], names="score,label"))
    check("r.npy")
    np.savez_compressed("a.npz", scores=SCORES, labels=LABELS, sex=[r["sex"] for r in ROWS])
    assert contents(check("a.npz").where(sex="f")) == expected(SCORES[::2], LABELS[::2])
    np.savez("b.npz", tar=SCORES[LABELS], non=SCORES[~LABELS])
    check("b.npz")
    np.save("f.npy", np.asfortranarray(np.c_[SCORES, -SCORES]))
    assert contents(load("f.npy", key="y.npy")) == expected(np.c_[SCORES, -SCORES])


@pytest.mark.parametrize("library", [pd, pl])
def test_data_frames_and_parquet(library):
    frame = library.DataFrame(FRAME)
    check(frame)
    assert (
        contents(
            Scores.from_labels(frame["score"], frame["label"], conditions={"m": frame["model"]})
        )
        == expected()
    )
    frame.to_parquet("s.parquet") if library is pd else frame.write_parquet("s.parquet")
    check("s.parquet")
    check("s.parquet", key=write("k", "{e} {t} {word}", shuffled=True))


MODELS, SEGMENTS = (
    np.array([f"spk{i}" for i in range(12)], "S"),
    np.array([f"seg{i:03}" for i in range(21)], "S"),
)
MATRIX = np.c_[SCORES.reshape(20, 12).T, np.full(12, np.inf)]  # the last segment is in no trial
MASK = np.c_[np.where(LABELS, 1, -1).reshape(20, 12).T, np.zeros(12)].astype(np.int8)
DIALECTS = {
    "BOSARIS": ("ID/row_ids", "ID/column_ids", {"trial_mask": MASK}),
    "old BOSARIS": (
        "ID/row_ids",
        "ID/column_ids",
        {"target_mask": MASK > 0, "nontarget_mask": MASK < 0},
    ),
    "SIDEKIT": ("modelset", "segset", {"trial_mask": MASK}),
    "DCA-PLDA": ("enroll_ids", "test_ids", {"mask": MASK}),
    "DCA-PLDA, train": ("train_ids", "test_ids", {"trial_mask": MASK}),
}


@pytest.mark.filterwarnings("ignore:left out 12 scores")
@pytest.mark.parametrize("dialect", DIALECTS)
def test_matrices_align_by_name_and_are_written_back(dialect):
    rows, columns, masks = DIALECTS[dialect]
    options = {"compression": "gzip", "fletcher32": True} if dialect == "SIDEKIT" else {}
    mask = {} if "DCA" in dialect else {"score_mask": MASK[::-1, ::-1] != 0}
    hdf5(
        "s.h5",
        {rows: MODELS[::-1], columns: SEGMENTS[::-1], "scores": MATRIX[::-1, ::-1], **mask},
        **options,
    )
    check("s.h5", key=hdf5("k.h5", {rows: MODELS, columns: SEGMENTS, **masks}, **options))
    check("s.h5", key=write("k", "{e} {t} {word}"))
    check(write("s", "{e} {t} {s}"), key="k.h5")

    fastpsr.apply(DOUBLE, "s.h5", output="out.h5")
    with h5py.File("out.h5") as file:
        assert np.array_equal(file[rows], MODELS[::-1])
        assert np.array_equal(file["scores"][:, 1:], 2 * MATRIX[::-1, -2::-1])


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.abs(MASK), "is an Ndx"),
        (MASK.T, "transposed"),
        (np.where(MASK == 0, -2, MASK), "no score"),
        (np.where(np.eye(12, 21), -2, MASK), "more than two classes"),
        (MASK * 3, "other than"),
    ],
)
def test_bad_matrix_keys(mask, message):
    hdf5("k.h5", {"ID/row_ids": MODELS, "ID/column_ids": SEGMENTS, "trial_mask": mask})
    with pytest.raises(InputError, match=message):
        load(write("s", "{e} {t} {s}"), key="k.h5")


def unwritten(file):
    file.create_dataset("non", (5000,), "f4")


def half_chunked(file):
    file.create_dataset("non", (5000,), "f4", chunks=(1024,))[:2000] = 1


def half_contiguous(file):
    file.create_dataset("non", (500_000,), "f4")[:2000] = 1


def missing_source(file):
    layout = h5py.VirtualLayout((10,), "f4")
    layout[:] = h5py.VirtualSource("gone.h5", "x", (10,))
    file.create_virtual_dataset("non", layout)


@pytest.mark.parametrize("make", [unwritten, half_chunked, half_contiguous, missing_source])
@pytest.mark.parametrize("user_block", [0, 512])
def test_storage_that_was_never_written_is_refused(make, user_block):
    with h5py.File("s.h5", "w", userblock_size=user_block) as file:
        file["tar"] = SCORES
        make(file)
    status = Path("s.h5").stat()
    if make is half_contiguous and status.st_blocks * 512 >= status.st_size:
        pytest.skip("this file system keeps no holes")
    with pytest.raises(InputError, match=r"s\.h5: dataset /non was not written in full"):
        load("s.h5")


def test_links_and_virtual_datasets_read_the_other_file():
    hdf5("other.h5", {"pad": np.zeros(999), "a": SCORES[LABELS], "b": SCORES[~LABELS]})
    layout = h5py.VirtualLayout((np.sum(~LABELS),), "f8")
    layout[:] = h5py.VirtualSource("other.h5", "b", layout.shape)
    with h5py.File("s.h5", "w") as file:
        file["tar"] = h5py.ExternalLink("other.h5", "a")
        file.create_virtual_dataset("non", layout)
    check("s.h5")


@pytest.mark.parametrize("name", ["s.h5", "s.npz", "s.npy", "s.parquet"])
@pytest.mark.parametrize("kept", [0.1, 0.6, 0.99])
def test_a_truncated_file_is_refused_by_name(name, kept):
    hdf5("s.h5", {"scores": SCORES, "labels": LABELS})
    np.savez("s.npz", scores=SCORES, labels=LABELS)
    np.save("s.npy", np.rec.fromarrays([SCORES, LABELS], names="score,label"))
    pl.DataFrame(FRAME).write_parquet("s.parquet")
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match=rf"{name}.*(truncated|damaged)"):
        load(name)


def test_a_damaged_chunk_is_refused_by_name():
    hdf5("s.h5", {"tar": SCORES, "non": SCORES}, fletcher32=True)
    content = Path("s.h5").read_bytes()
    Path("s.h5").write_bytes(content.replace(SCORES[:4].tobytes(), bytes(32)))
    with pytest.raises(InputError, match=r"s\.h5.*damaged"):
        fastpsr.evaluate(load("s.h5"))


def test_a_file_that_changes_between_passes_is_refused():
    scores = load(hdf5("s.h5", {"tar": SCORES, "non": SCORES}))
    Path(hdf5("new.h5", {"tar": SCORES, "non": -SCORES})).replace("s.h5")
    with pytest.raises(InputError, match=r"s\.h5 changed"):
        fastpsr.fit(scores)


def test_a_newer_store_names_both_versions():
    fastpsr.simulate("s.h5", 100)
    with h5py.File("s.h5", "r+") as file:
        file.attrs["version"] = 9
    with pytest.raises(InputError, match=r"version 9.*version 3"):
        load("s.h5")


def test_apply_keeps_an_array_files_layout():
    fastpsr.apply(
        DOUBLE, hdf5("s.h5", {"g/score": SCORES, "g/y": LABELS}), score="g/score", output="o.h5"
    )
    np.savez("s.npz", tar=SCORES[LABELS], non=SCORES[~LABELS], note=[1])
    fastpsr.apply(DOUBLE, "s.npz", output="o.npz")
    np.save("s.npy", SCORES)
    fastpsr.apply(DOUBLE, "s.npy", output="o.npy")
    pd.DataFrame(FRAME).to_parquet("s.parquet")
    fastpsr.apply(DOUBLE, "s.parquet", output="o.parquet")

    with h5py.File("o.h5") as file, np.load("o.npz") as archive:
        assert np.array_equal(file["g/y"], LABELS)
        assert np.array_equal(file["g/score"], 2 * SCORES)
        assert np.array_equal(archive["non"], 2 * SCORES[~LABELS])
        assert archive["note"] == [1]
    assert np.array_equal(np.load("o.npy"), 2 * SCORES)
    assert pd.read_parquet("o.parquet").equals(pd.DataFrame(FRAME | {"score": 2 * SCORES}))
