"""Threads, forks, changed inputs and flipped bytes. Outputs are in test_writing."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, Scores
from fastpsr.engine.executor import Executor
from fastpsr.formats import checksums
from fastpsr.support import progress
from tests import samples
from tests.conftest import trials

pytestmark = pytest.mark.usefixtures("here")
RAW, LABELS = trials(n=3000)


def answers(rule):
    scores = fastpsr.load("s.h5")
    model = fastpsr.fit(scores, rule, threads=2)
    return model.to_dict(), fastpsr.evaluate(scores, model, threads=2).to_dict()


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.long
def test_calls_from_several_threads_and_after_a_fork():
    fastpsr.save(Scores.from_labels(RAW, LABELS), "s.h5")
    rules = ["log", "brier", "1.5,1.1", "pav"]
    expected = list(map(answers, rules))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answers, rules * 2)) == expected * 2
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(answers, rules).get(120) == expected


def store(raw):
    fastpsr.save(Scores.from_labels(raw, LABELS), "data")


def compressed(raw):
    with h5py.File("data", "w") as file:
        file.create_dataset("scores", data=raw, compression="gzip")
        file["labels"] = LABELS


def virtual(raw):
    with h5py.File("data", "w") as file:
        file["values"] = raw
    layout = h5py.VirtualLayout(raw.shape, raw.dtype)
    layout[:] = h5py.VirtualSource("data", "values", raw.shape)
    if not Path("view.h5").exists():
        with h5py.File("view.h5", "w") as file:
            file.create_virtual_dataset("scores", layout)
            file["labels"] = LABELS
    return "view.h5"


def records(raw):
    with Path("data").open("wb") as stream:
        np.save(stream, np.rec.fromarrays([raw, LABELS], names="score,label"))


def zipped(raw):
    with Path("data").open("wb") as stream:
        np.savez(stream, scores=raw, labels=LABELS)


def text(raw):
    np.savetxt("data", np.c_[LABELS, raw], "%d %.17g")


@pytest.mark.parametrize("write", [store, compressed, virtual, records, zipped, text])
@pytest.mark.parametrize("change", ["replaced", "shortened"])
def test_an_input_that_changes_between_passes_never_gives_a_mixture(write, change):
    path = write(RAW) or "data"
    expected, changes = fastpsr.fit(fastpsr.load(path)), []

    def meddle(activity, fraction):
        if activity.endswith("pass 1") and fraction == 1:
            changes.append(write(RAW[::-1]) if change == "replaced" else os.truncate("data", 600))

    scores, token = fastpsr.load(path), progress.listener.set(meddle)
    try:
        if write in (zipped, text):  # these were copied when they were read
            assert fastpsr.fit(scores) == expected
        else:
            with pytest.raises(InputError, match="data changed after it was opened"):
                fastpsr.fit(scores)
    finally:
        progress.listener.reset(token)
    assert len(changes) == 1


def test_a_change_during_one_group_stops_the_evaluation():
    def save(raw):
        fastpsr.save(Scores.from_labels(raw, LABELS, conditions={"g": np.arange(3000) % 2}), "s.h5")

    def meddle(activity, fraction):
        firsts.append(activity == "evaluating, pass 1")
        if firsts[-1] and sum(firsts) == 3:  # the last group
            save(RAW + 1)

    save(RAW)
    scores, firsts, token = fastpsr.load("s.h5"), [], progress.listener.set(meddle)
    try:
        with pytest.raises(InputError, match="changed"):
            fastpsr.evaluate(scores, by="g")
    finally:
        progress.listener.reset(token)


def test_a_flipped_byte_is_found_wherever_it_is(cli, monkeypatch):
    monkeypatch.setattr(checksums, "_PIECE", 1024)
    fastpsr.save(fastpsr.load(samples.write("s", "{e} {t} {s} {word}")), "s.h5")
    assert cli("info", "s.h5", "--verify", "--json").json["verified"] == ["s.h5"]
    whole = Path("s.h5").read_bytes()
    for at in [*range(0, len(whole), 97), *range(len(whole) - 70, len(whole))]:
        Path("s.h5").write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(InputError, match=r"s\.h5 (is damaged|has no checksums)"):
            fastpsr.verify("s.h5")
    assert cli("info", "s.h5", "--verify").code == 2
    for data in (whole[:-1], whole[:100] + whole[101:], whole + b"\0"):
        Path("s.h5").write_bytes(data)
        assert cli("info", "s.h5", "--verify").code == 2


def test_every_store_has_checksums_and_a_damaged_shard_is_named(cli):
    Path("parts").mkdir()
    for i in range(2):
        fastpsr.simulate(f"parts/{i}.h5", 3_000_000, seed=i)
    fastpsr.apply(fastpsr.AffineModel([1], 0), "parts", output="llrs.h5")
    assert fastpsr.verify("parts", "llrs.h5") == ["parts/0.h5", "parts/1.h5", "llrs.h5"]
    with Path("parts/1.h5").open("rb+") as stream:
        stream.seek(7_000_000)
        stream.write(b"\1\2")
    assert "parts/1.h5 is damaged" in cli("info", "parts", "--verify").err


def test_a_pass_can_be_abandoned_from_one_of_its_own_threads():
    """The garbage collector does that, when the pass's consumer has failed."""
    consumed, closed = threading.Event(), threading.Event()

    def work(item):
        if item == 1:
            consumed.wait(10)
            results.close()
            closed.set()

    results = Executor(threads=2).stream(work, range(9))
    next(results)
    consumed.set()
    assert closed.wait(10)
