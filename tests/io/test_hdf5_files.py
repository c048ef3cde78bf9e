"""HDF5 files give the values that h5py would, or an error where h5py would make some up."""

import gc
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, Scores, load
from fastpsr.engine import columns
from tests.conftest import ROOT
from tests.samples import LABELS, SCORES, check, contents, expected

pytestmark = pytest.mark.usefixtures("here")
TAR, NON = SCORES[LABELS], SCORES[~LABELS]
LONG = np.random.default_rng(0).normal(size=3000)
WITHOUT_THEN_WITH_THE_PLUGIN = """
import sys, fastpsr
from tests.samples import contents
sys.modules["hdf5plugin"] = None
try:
    fastpsr.load(sys.argv[1])
except fastpsr.InputError as error:
    print(error)
del sys.modules["hdf5plugin"]
print(sum(score for is_target, score in contents(fastpsr.load(sys.argv[1])) if not is_target))
"""


def non_targets(scores):
    return [score for is_target, score in contents(scores) if not is_target]


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize(
    "layout", [{}, {"chunks": (1024,)}, {"chunks": (1024,), "compression": "gzip"}], ids=str
)
def test_a_dataset_that_is_still_open_gives_its_new_values(layout, libver):
    with h5py.File("s.h5", "w", libver=libver) as file:
        file["tar"] = TAR
        file.create_dataset("non", data=LONG, **layout)
    with h5py.File("s.h5", "r+") as file:
        dataset = file["non"]
        dataset[:] = LONG + 1
        assert non_targets(load("s.h5")) == sorted(LONG + 1)
        dataset[:] = LONG + 2
        assert non_targets(load(tar="s.h5:tar", non="s.h5:non")) == sorted(LONG + 2)
        dataset[:] = LONG + 3
        assert non_targets(Scores(TAR, dataset)) == sorted(LONG + 3)


def test_a_new_file_that_is_still_open_is_read():
    with h5py.File("s.h5", "w") as file:
        held = [file.create_dataset("tar", data=TAR), file.create_dataset("non", data=NON)]
        check("s.h5")
        assert all(held)


def test_an_open_dataset_behind_a_link_gives_its_new_values():
    with h5py.File("other.h5", "w") as other, h5py.File("s.h5", "w") as file:
        other["x"], file["tar"], file["non"] = LONG, TAR, h5py.ExternalLink("other.h5", "x")
    with h5py.File("other.h5", "r+") as other:
        dataset = other["x"]
        dataset[:] = LONG + 1
        assert non_targets(load("s.h5")) == sorted(LONG + 1)


def virtual(path, source, mappings, rows):
    """`mappings` are (its rows, the source's rows), of a source said to have 4,000."""
    layout = h5py.VirtualLayout((rows,), "f8")
    for ours, theirs in mappings:
        layout[ours] = h5py.VirtualSource(str(source), "x", (4000,))[theirs]
    with h5py.File(path, "w") as file:
        file["tar"] = TAR
        file.create_virtual_dataset("non", layout)


@pytest.fixture
def source(here):
    with h5py.File("source.h5", "w") as file:
        file["x"] = LONG


@pytest.mark.parametrize(
    ("mappings", "message"),
    [
        ([(np.s_[:], np.s_[2000:4000])], "source.h5 is too short"),
        ([(np.s_[:], np.s_[::2])], "source.h5 is too short"),
        ([(np.s_[:1000], np.s_[:1000]), (np.s_[500:1500], np.s_[:1000])], "do not cover it"),
    ],
)
def test_virtual_rows_that_no_source_has_are_refused(source, mappings, message):
    virtual("s.h5", "source.h5", mappings, 2000)
    with pytest.raises(InputError, match=message):
        load("s.h5")
    with h5py.File("s.h5") as file, pytest.raises(InputError, match=message):
        Scores(TAR, file["non"])


def test_virtual_sources_may_interleave(source):
    mappings = [(np.s_[::2], np.s_[2996:3000]), ([1, 3, 7], np.s_[:3]), (np.s_[5:6], np.s_[3:4])]
    virtual("s.h5", "source.h5", mappings, 8)
    assert non_targets(load("s.h5")) == sorted([*LONG[:4], *LONG[-4:]])


@pytest.mark.parametrize("way", ["working folder", "moved", "prefix"])
def test_a_virtual_source_is_found_where_hdf5_finds_it(source, way, here, monkeypatch):
    Path("sub").mkdir()
    name = here / "gone" / "source.h5" if way == "moved" else "source.h5"
    virtual("sub/s.h5", name, [(np.s_[:], np.s_[:3000])], 3000)
    if way == "moved":
        Path("source.h5").rename("sub/source.h5")
    if way == "prefix":
        monkeypatch.setenv("HDF5_VDS_PREFIX", str(here))
        monkeypatch.chdir("sub")
    assert non_targets(load(here / "sub/s.h5")) == sorted(LONG)


def test_a_virtual_source_that_is_lost_with_the_working_folder_is_an_error(source, monkeypatch):
    Path("sub").mkdir()
    virtual("sub/s.h5", "source.h5", [(np.s_[:], np.s_[:3000])], 3000)
    scores = load("sub/s.h5")
    monkeypatch.chdir("sub")
    with pytest.raises(InputError, match="no longer finds the files"):
        contents(scores)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("maxshape", [(1500, None), (None, 2), (None, None), (4000, 9)])
def test_every_chunk_index_of_the_latest_format(maxshape, compression):
    scores, labels = LONG.reshape(-1, 2), np.arange(1500) % 3 == 0
    with h5py.File("s.h5", "w", libver="latest") as file:
        file["labels"] = labels
        file.create_dataset(
            "scores", data=scores, chunks=(512, 1), maxshape=maxshape, compression=compression
        )
    assert contents(load("s.h5")) == expected(scores, labels)


@pytest.mark.parametrize("name", ["Zstd", "Blosc"])
@pytest.mark.sampled
def test_a_filter_that_needs_a_plugin(name):
    plugin = getattr(pytest.importorskip("hdf5plugin"), name)
    with h5py.File("s.h5", "w") as file:
        file["tar"] = TAR
        file.create_dataset("non", data=np.arange(3000.0), **plugin())
    # A process of its own, since a filter stays registered.
    command = [sys.executable, "-c", WITHOUT_THEN_WITH_THE_PLUGIN, Path("s.h5").resolve()]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    refusal, total = done.stdout.splitlines()
    assert f"compressed with {name}" in refusal
    assert "pip install hdf5plugin" in refusal
    assert float(total) == sum(range(3000))


@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_large_compressed_chunks_leave_no_lock(compression, monkeypatch):
    monkeypatch.setattr(columns, "BLOCK_VALUES", 100)
    with h5py.File("s.h5", "w") as file:
        file["tar"] = TAR
        file.create_dataset("non", data=LONG, chunks=(2000,), compression=compression)
    gc.disable()
    try:
        scores = load("s.h5")
        assert non_targets(scores) == sorted(LONG)
        h5py.File("s.h5", "w").close()  # which HDF5 refuses while any handle is open
    finally:
        gc.enable()


def test_a_store_that_was_opened_for_writing_says_why_it_has_no_checksums():
    fastpsr.save(Scores(TAR, NON), "s.h5")
    h5py.File("s.h5", "r").close()
    assert fastpsr.verify("s.h5") == ["s.h5"]
    h5py.File("s.h5", "r+").close()
    with pytest.raises(InputError, match=r"no checksums.*opened for writing, as with h5py's 'r\+'"):
        fastpsr.verify("s.h5")
    fastpsr.save(check("s.h5"), "new.h5")
    assert fastpsr.verify("new.h5") == ["new.h5"]
