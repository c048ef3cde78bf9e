import contextlib
import gc
import io
import json
import math
import signal
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from fastpsr.cli import main
from fastpsr.engine import columns, spool
from fastpsr.loading import joins
from fastpsr.roc import histogram
from fastpsr.sheets.text import streams

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"

# For tests of figures, whose scores are not meant to be good LLRs.
uncalibrated = pytest.mark.filterwarnings("ignore:.*(look uncalibrated|score lower than)")
miscalibrated = pytest.mark.filterwarnings("ignore:.*LLRs are poorly calibrated")
misfitting = pytest.mark.filterwarnings("ignore:.*a straight line fits these scores poorly")
extrapolating = pytest.mark.filterwarnings("ignore:.*outside the range that the model")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a sampled test, a fixed quarter of the cases are in `make test` and the rest are long."""
    cases = {}
    for item in items:
        if item.get_closest_marker("sampled"):
            cases.setdefault(item.function, []).append(item)
    for own in cases.values():
        for number in np.random.default_rng(0).permutation(len(own))[math.ceil(len(own) / 4) :]:
            own[number].add_marker("long")


def pytest_collection_finish():
    """Searching the libraries' objects for garbage, again and again, would take minutes."""
    gc.freeze()
    gc.set_threshold(100_000)


def trials(seed=0, n=2000, systems=1, targets=0.3):
    """Overlapping classes of unequal shape, as (scores, labels)."""
    rng = np.random.default_rng(seed)
    labels = rng.random(n) < targets
    tar, non = rng.normal(2, 2, (n, systems)), rng.logistic(-2, 1, (n, systems))
    scores = np.where(labels[:, None], tar, non)
    return (scores if systems > 1 else scores[:, 0]), labels


def speaker_trials(seed=0, speakers=12, n=600, systems=1):
    """LLRs with speaker effects, as (llrs, labels, (enrolment speakers, test speakers))."""
    rng = np.random.default_rng(seed)
    enrol, labels = rng.integers(speakers, size=n), rng.random(n) < 0.3
    test = np.where(labels, enrol, (enrol + rng.integers(1, speakers, n)) % speakers)
    effect = rng.normal(0, 0.7, speakers)
    mean = np.where(labels, 2, -2) + effect[enrol] + effect[test]
    llrs = mean[:, None] + rng.normal(0, 1.7, (n, systems))
    return (llrs if systems > 1 else llrs[:, 0]), labels, (enrol, test)


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public score files and reference values are not in ../shared")
    return SHARED


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def small_blocks(monkeypatch):
    """Sizes so small that a few hundred trials cross every kind of edge and spill to disk."""
    monkeypatch.setattr(columns, "BLOCK_VALUES", 97)
    monkeypatch.setattr(streams, "PIECE_BYTES", 1500)
    monkeypatch.setattr(joins, "BUCKET_ROWS", 64)
    monkeypatch.setattr(spool, "MOST_IN_MEMORY", 200)


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(histogram, "MOST_COLLECTED", 40)
    monkeypatch.setattr(histogram, "MOST_BINS", 8)
    monkeypatch.setattr(histogram, "MOST_PARENTS", 1)
    monkeypatch.setattr(histogram, "MOST_SORTED", 4)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(monkeypatch, here):
    """Run a command in this process, in an empty folder."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fastpsr", *map(str, arguments)])
        out, err = io.StringIO(), io.StringIO()
        handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
        thresholds = gc.get_threshold()
        with (
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as stop,
        ):
            main()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        gc.set_threshold(*thresholds)
        return Outcome(stop.value.code or 0, out.getvalue(), err.getvalue())

    return run
