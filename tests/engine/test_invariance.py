"""Answers must not depend on row order, block size, thread count or storage."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import Scores
from fastpsr.engine import columns
from fastpsr.roc import histogram
from tests.conftest import trials, uncalibrated


def answers(scores, **options):
    model = fastpsr.fit(scores, "asymmetric", tau=-1, **options)
    result = fastpsr.evaluate(scores, fastpsr.AffineModel([1] * scores.n_systems, 0), **options)
    names = "cllr", "min_cllr", "eer", "eer_interpolated", "auc", "c_primary", "min_c_primary"
    return [*model.weights, model.offset, *(getattr(result, name) for name in names)]


@pytest.mark.parametrize("systems", [1, 2])
def test_row_order_and_block_size(systems, request):
    s, labels = trials(systems=systems)
    expected, order = (
        answers(Scores.from_labels(s, labels)),
        np.argsort(s.reshape(len(s), -1)[:, 0]),
    )
    request.getfixturevalue("small_blocks")
    assert_allclose(answers(Scores.from_labels(s[order], labels[order])), expected, rtol=1e-7)
    assert_allclose(answers(Scores(s[labels], s[~labels])), expected, rtol=1e-7)


@pytest.mark.parametrize("systems", [1, 2])
def test_thread_count_changes_no_bit(systems, small_blocks):
    s, labels = trials(systems=systems)
    scores = Scores.from_labels(s, labels, np.random.default_rng(0).random(len(s)))
    with ThreadPoolExecutor(3) as callers:
        first, *others = callers.map(lambda n: answers(scores, threads=n), [1, 2, 7])
    assert others == [first, first]


def test_whole_weights_are_repeats():
    s, labels = trials()
    weights = np.random.default_rng(0).integers(0, 4, len(s))
    repeated = Scores.from_labels(s.repeat(weights), labels.repeat(weights))
    assert_allclose(answers(Scores.from_labels(s, labels, weights)), answers(repeated), rtol=1e-7)


@uncalibrated
def test_ranking_metrics_ignore_a_rising_map():
    s, labels = trials()
    results = [
        fastpsr.evaluate(Scores.from_labels(x, labels)) for x in (s, 3e-8 * s + 5, np.exp(s))
    ]
    figures = [[r.min_cllr, r.eer, r.eer_interpolated, r.auc, r.min_c_primary] for r in results]
    assert_allclose(figures[1:], figures[:1] * 2, rtol=1e-12)


STORAGE = {
    "contiguous": ({}, "Contiguous"),
    "big-endian": ({"dtype": ">f4"}, "Contiguous"),
    "float64": ({"dtype": "f8"}, "Contiguous"),
    "chunked": ({"chunks": (1100, 2)}, "Chunked"),
    "chunked by system": ({"chunks": (1100, 1)}, "Chunked"),
    "tiny chunks": ({"chunks": (7, 1)}, "Decoded"),
    "gzip": ({"compression": "gzip", "shuffle": True, "chunks": (1100, 1)}, "Filtered"),
    "one gzip chunk": ({"compression": "gzip", "chunks": (5000, 2)}, "Filtered"),
    "one lzf chunk": ({"compression": "lzf", "chunks": (5000, 2)}, "Decoded"),
    "checksummed": ({"fletcher32": True, "chunks": (1100, 2)}, "Filtered"),
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("systems", [1, 2])
@pytest.mark.parametrize("user_block", [0, 512])
@pytest.mark.sampled
def test_hdf5_layout_changes_no_bit(storage, systems, user_block, tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "BLOCK_VALUES", 1900)
    s, labels = trials(systems=systems, n=5000)
    s, (options, reader) = s.astype(np.float32), STORAGE[storage]
    if "chunks" in options:
        options = options | {"chunks": options["chunks"][: s.ndim]}
    with h5py.File(tmp_path / "s.h5", "w", userblock_size=user_block) as file:
        file["odd"] = np.zeros(3, np.uint8)  # so that what follows is not aligned
        file.create_dataset("scores", data=s, **options)
        file["labels"] = labels
    scores = fastpsr.load(tmp_path / "s.h5")
    if not user_block:
        assert type(scores._source[0].scores).__name__ == reader
    assert answers(scores) == answers(Scores.from_labels(s, labels))


def test_memmaps_views_and_open_datasets(tmp_path, small_blocks):
    s, labels = trials()
    expected = answers(Scores.from_labels(s, labels))
    np.save(tmp_path / "s.npy", np.c_[s, s])
    edited = np.load(tmp_path / "s.npy", mmap_mode="c")
    edited[:, 1] = s[::-1]
    frozen = np.broadcast_to(s, s.shape)
    with h5py.File(tmp_path / "s.h5", "w") as file:
        file["s"] = s
        for view in (
            np.load(tmp_path / "s.npy", mmap_mode="r")[:, 0],
            edited[::-1, 1],
            frozen,
            file["s"],
        ):
            assert answers(Scores.from_labels(view, labels)) == expected


@pytest.mark.long
def test_nothing_as_long_as_the_data_is_allocated(monkeypatch):
    monkeypatch.setattr(columns, "BLOCK_VALUES", 1 << 15)
    monkeypatch.setattr(histogram, "MOST_COLLECTED", 1 << 17)
    monkeypatch.setattr(histogram, "MOST_BINS", 1 << 14)
    s, labels = trials(n=1 << 20)
    s, labels = np.tile(s.astype(np.float32), 48), np.tile(labels, 48)

    def peak(job):
        tracemalloc.start()
        job()
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    answers(Scores.from_labels(s[:9999], labels[:9999]))  # so that compiling is not counted
    least_array = peak(lambda: np.isnan(s))  # a byte for each trial
    assert peak(lambda: answers(Scores.from_labels(s, labels), threads=1)) < least_array
