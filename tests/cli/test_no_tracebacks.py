"""Input that strains a parser or the memory gets a message and exit status 2."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from tests.conftest import ROOT

DEV = ROOT / "data/dev_scores.txt", "--key", ROOT / "data/dev_key.txt"


@pytest.mark.parametrize(
    "words", [("plot", "sweep", "deep.json", "-o", "a.svg"), ("apply", "deep.json", "--value", 1)]
)
def test_deeply_nested_json(words, cli):
    Path("deep.json").write_text('{"a":' * 100_000 + "1" + "}" * 100_000)
    assert cli(*words).code == 2


def test_a_sweep_with_a_number_beyond_any_float(cli):
    cell = '{"rule": "log", "alpha": 1, "beta": 1, "c_primary": 1, "tau": ' + "9" * 400 + "}"
    Path("sweep.json").write_text(f'{{"cells": [{cell}]}}')
    assert "not a sweep" in cli("plot", "sweep", "sweep.json", "-o", "a.svg").err


@pytest.mark.parametrize("pattern", ["t{99999999999999999999}", "(" * 5000], ids=["count", "depth"])
def test_a_pattern_that_cannot_be_compiled(pattern, cli):
    outcome = cli("info", *DEV, "--speaker-pattern", pattern)
    assert outcome.code == 2
    assert "--speaker-pattern is not a regular expression" in outcome.err


def test_a_lack_of_memory(cli, monkeypatch):
    monkeypatch.setattr(fastpsr, "evaluate", lambda *_, **__: np.empty(1 << 60, np.uint8))
    outcome = cli("evaluate", *DEV)
    assert outcome.code == 2
    assert "error: there is not enough memory" in outcome.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_comes_within_a_finaliser_still_stops_the_command(number, tmp_path):
    script = f"""
import signal, sys, time
import fastpsr, fastpsr.cli

class Finalised:
    def __del__(self):
        signal.raise_signal({int(number)})

def simulate(*arguments, **keywords):
    Finalised()
    for _ in range(500):
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
fastpsr.simulate, sys.argv = simulate, ["fastpsr", "simulate", "out.h5", "--trials", "100"]
fastpsr.cli.main()
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=False
    )
    assert (done.returncode, b"Traceback" in done.stderr) == (128 + number, False)
