"""Scratch files go with their Scores, and do not wait for the garbage collector."""

import gc
import time
import weakref

import pandas as pd
import pytest

import fastpsr
from fastpsr.engine import spool
from tests.io.test_apply_reads_alike import write_matrix
from tests.samples import LABELS, ROWS, SCORES, write

pytestmark = [
    pytest.mark.usefixtures("here", "small_blocks"),
    pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning"),
]

TABLE = "enrol,test,score,label,sex,q\n{e},{t},{s},{word},{sex},{q}"


@pytest.fixture
def opened(monkeypatch):
    """Every scratch file, which here is closed at once and not by another thread."""
    files, make = [], spool.tempfile.TemporaryFile

    def recorded(**options):
        files.append(make(**options))
        return files[-1]

    monkeypatch.setattr(spool.tempfile, "TemporaryFile", recorded)
    monkeypatch.setattr(spool, "_discard", lambda file: file.close())
    gc.disable()
    yield files
    gc.enable()


@pytest.mark.parametrize(
    ("given", "options"),
    [
        ("table.csv", {}),
        ("table.parquet", {}),
        ("part?.csv", {}),
        ("scores", {"key": "key.csv"}),
        ("scores", {"key": "key.csv", "id_pattern": ".+", "meta": {"age": "ages"}}),
        ("store.h5", {"key": "key.csv"}),
        ("matrix.h5", {"key": "key.csv"}),
        ("matrix.h5", {"key": "key.h5"}),
    ],
)
@pytest.mark.sampled
def test_descriptors_return_with_no_collection(given, options, opened):
    write("table.csv", TABLE), write("scores", "{e} {t} {s}", shuffled=True)
    write("part0.csv", TABLE, ROWS[:100]), write("part1.csv", TABLE, ROWS[100:])
    write("key.csv", "enrol,test,label\n{e},{t},{word}", ROWS[::-1])
    write("ages", "{e} {q}", ROWS[:12])
    pd.read_csv("table.csv").to_parquet("table.parquet")
    fastpsr.save(fastpsr.load("table.csv"), "store.h5")
    write_matrix("matrix.h5", chunks=(4, 20), scores=SCORES)
    write_matrix("key.h5", slice(None, None, -1), trial_mask=2 * LABELS - 1)
    opened.clear()

    scores = fastpsr.load(given, speaker_pattern=".+", **options)
    model = fastpsr.fit(scores)
    result = fastpsr.evaluate(scores.equalize("enrol"), model, by="test", bootstrap=20)
    assert not all(file.closed for file in opened)
    table = weakref.ref(scores._source[0])
    del scores
    assert all(file.closed for file in opened) and table() is None
    assert result.n_tar == LABELS.sum()

    fastpsr.apply(model, given, output="out.h5", format="store", **options)
    assert all(file.closed for file in opened)


def test_the_thread_that_closes_them_gets_to_each():
    spools = [spool.Spool() for _ in range(5)]
    for each in spools:
        each.append(SCORES)
    files = [each._file for each in spools]
    del spools, each
    deadline = time.monotonic() + 30
    while not all(file.closed for file in files):
        assert time.monotonic() < deadline
        time.sleep(0.01)
