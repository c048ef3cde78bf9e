"""The second process of a first run starts only when it can help, and ends with the command."""

import subprocess

import numba
import pytest

from fastpsr.cli.head_start import head_start
from fastpsr.kernels.caching import writable_folder
from fastpsr.support.threads import thread_limit


@pytest.fixture
def started(monkeypatch, tmp_path):
    """The processes that are started, with an empty cache."""
    processes, start = [], subprocess.Popen

    def recorded(*words, **options):
        processes.append(start(*words, **options))
        return processes[-1]

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(subprocess, "Popen", recorded)
    return processes


def test_it_needs_a_second_thread_and_an_empty_cache(started):
    with thread_limit(1), head_start():
        (writable_folder() / "any.nbc").touch()
    with thread_limit(2), head_start():
        assert started == []


def test_it_ends_with_a_command_that_fails(started):
    with pytest.raises(KeyboardInterrupt), thread_limit(2), head_start():
        raise KeyboardInterrupt
    assert [process.returncode not in (None, 0) for process in started] == [True]


@pytest.mark.long
def test_it_compiles_the_kernels_of_the_roc(started):
    with thread_limit(2), head_start():
        assert started[0].wait() == 0
    names = {path.name.split("-")[0] for path in writable_folder().glob("*.nbc")}
    assert {"bins.count_roots", "bins.find", "bins.merge_runs", "pav._pool"} <= names
