"""The cache of compiled code survives races, damage and a read-only disk."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from tests.conftest import trials

pytestmark = pytest.mark.usefixtures("here")
RAW, LABELS = trials(n=3000)


def start(cache, before=""):
    """A small command in a process of its own, with a cache of compiled code of its own."""
    fastpsr.AffineModel([2.0], 1.0).save("m.json")
    program = f"{before}\nfrom fastpsr.cli import main; main()"
    words = [sys.executable, "-c", program, "apply", "m.json", "s.npy", "--json", "-o"]
    output = f"{len(list(Path().iterdir()))}.npy"
    Path(output).touch()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*words, output], env=environment, text=True, **pipes)


def finish(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert np.load(json.loads(out)["output"]).tolist() == (2 * RAW + 1).tolist()
    return err


@pytest.mark.long
def test_two_first_runs_at_once_and_then_a_damaged_cache(here):
    np.save("s.npy", RAW)
    notes = [finish(run) for run in [start(here / "cache"), start(here / "cache")]]
    assert max(note.count("note: compiling") for note in notes) == 1
    assert [path.name.split("-")[0] for path in here.rglob("*.nbc")] == ["rows.affine"]
    assert "compiling" not in finish(start(here / "cache"))

    def flip(data):
        return data[:2000] + bytes(255 - byte for byte in data[2000:2400]) + data[2400:]

    for damage in (lambda data: data[:20], flip):
        for path in here.rglob("*.nbc"):
            path.write_bytes(damage(path.read_bytes()))
        assert "compiling" in finish(start(here / "cache"))
    assert "compiling" not in finish(start(here / "cache"))


def test_with_no_writable_cache_it_compiles_and_says_how_not_to(here):
    np.save("s.npy", RAW)
    # Permissions do not bind root, so the test of each folder is refused.
    refuse = "import tempfile\ndef no(**_): raise PermissionError\ntempfile.TemporaryFile = no"
    assert "NUMBA_CACHE_DIR" in finish(start(here / "cache", refuse))
