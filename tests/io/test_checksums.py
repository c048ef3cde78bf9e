"""A store's values are checked against its checksums when they are first read."""

import pickle
from pathlib import Path

import h5py
import pytest

import fastpsr
from fastpsr import InputError, load
from fastpsr.engine import files
from fastpsr.formats import checksums
from fastpsr.scores.scores import source_of
from tests.conftest import trials, uncalibrated

pytestmark = [pytest.mark.usefixtures("here"), uncalibrated]
DAMAGED = r"s\.h5 is damaged: a byte from .* has changed\. Copy or write it again"


@pytest.fixture
def store(here, monkeypatch):
    """With so many pieces that each dataset has some of its own."""
    monkeypatch.setattr(checksums, "_PIECE", 2048)
    scores, labels = trials(n=20_000)
    rows = (
        f"{s},{int(y)},{'fm'[i % 2]},{1 + i % 3}"
        for i, (s, y) in enumerate(zip(scores, labels, strict=True))
    )
    Path("s.csv").write_text("\n".join(["score,label,sex,w", *rows]))
    fastpsr.save(load("s.csv").weight_by("w"), "s.h5")
    return "s.h5"


def zero(name, dataset):
    """Zero up to 4 KiB in the middle of a dataset."""
    with h5py.File(name) as file:
        data = file[dataset]
        start = data.id.get_chunk_info(0).byte_offset if data.chunks else data.id.get_offset()
        size = data.nbytes
    with Path(name).open("rb+") as stream:
        stream.seek(start + size // 2)
        stream.write(bytes(min(4096, size // 4)))


@pytest.mark.parametrize(
    "dataset", ["scores", "labels", "weights", "columns/0", "columns/0_values"]
)
def test_zeroed_values_are_refused(store, dataset):
    zero(store, dataset)
    with pytest.raises(InputError, match=DAMAGED):
        fastpsr.evaluate(load(store), by="sex")


def test_an_array_that_is_chosen_by_name_is_checked_too():
    fastpsr.simulate("s.h5", 400_000)
    zero("s.h5", "non")
    with pytest.raises(InputError, match=DAMAGED):
        fastpsr.fit(load(tar="s.h5:tar", non="s.h5:non"))


def test_a_piece_is_checked_once_however_often_its_column_is_sent(store, monkeypatch):
    sent = pickle.dumps(source_of(load(store))[0].portable().scores)
    files._trailer.cache_clear()  # as in another process
    sizes, crc32 = [], files.crc32
    monkeypatch.setattr(files, "crc32", lambda data: sizes.append(len(data)) or crc32(data))
    pickle.loads(sent).read(0, 20_000)
    assert 160_000 <= sum(sizes) < 180_000
    sizes.clear()
    pickle.loads(sent).read(5, 19_000)
    assert not sizes


def test_a_store_whose_trailer_was_cut_off_loads_with_its_edits(store):
    with h5py.File(store, "r+") as file:
        file["scores"][:] = 0.5
    assert fastpsr.describe(load(store))["systems"][0]["tar"]["mean"] == pytest.approx(0.5)


def test_every_store_is_of_the_current_version_and_has_checksums():
    fastpsr.simulate("s.h5", 1000)
    fastpsr.apply(fastpsr.AffineModel([1], 0), "s.h5", output="llrs.h5", log10=True)
    for name in fastpsr.verify("s.h5", "llrs.h5"):
        with h5py.File(name) as file:
            assert (file.attrs["version"], file.attrs["steps"]) == (3, "[]")
            assert "systems" not in file.attrs
    with pytest.raises(InputError, match="base 10"):
        fastpsr.evaluate(load("llrs.h5"))
