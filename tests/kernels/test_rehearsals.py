"""After `fastpsr compile`, nothing that the docs show has to compile a kernel."""

import importlib
import json
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import fastpsr
from fastpsr import kernels
from fastpsr.experiments.rehearsals import compile_kernels
from fastpsr.kernels.jit import KERNELS
from tests.conftest import ROOT

pytestmark = pytest.mark.xdist_group("rehearsals")

# Examples that name files of the reader's own fail before they compile anything.
EXAMPLES = """
import json, sys
from fastpsr.cli import main
ran, names = 0, {}
for language, code in json.load(sys.stdin):
    try:
        if language == "sh":
            sys.argv = code
            main()
        else:
            exec(code, names)
            ran += 1
    except SystemExit as stop:
        ran += not stop.code
    except (NameError, ModuleNotFoundError):
        pass
print(ran, file=sys.stderr)
"""


def python(cache, *words, **more):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(ROOT)}
    run = subprocess.run(
        [sys.executable, *words], env=environment, capture_output=True, text=True, **more
    )
    assert run.returncode == 0, run.stderr
    return run


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A cache that was empty, and what the command said of it."""
    cache = tmp_path_factory.mktemp("cache")
    program = "from fastpsr.cli import main; main()"
    return cache, json.loads(python(cache, "-c", program, "compile", "--json").stdout)


def examples():
    """Each page's commands and Python blocks, in order."""
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))):
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
            if language == "python":
                yield language, code
                continue
            for line in code.replace("\\\n", "").splitlines():
                words = shlex.split(line.partition(" > ")[0], comments=True)
                if words[:1] == ["fastpsr"] and not {"--scheduler", "compile"} & set(words):
                    yield language, words


@pytest.mark.long
def test_every_kernel_is_rehearsed(compiled):
    for module in pkgutil.iter_modules(kernels.__path__):
        importlib.import_module(f"{kernels.__name__}.{module.name}")
    cache, said = compiled
    forgotten = set(KERNELS) - {path.name.split("-")[0] for path in cache.rglob("*.nbc")}
    assert not forgotten, "add a job that calls these to fastpsr/experiments/rehearsals.py"
    assert said["kernels"] == sorted(KERNELS)
    assert said["n_compiled"] >= len(list(cache.rglob("*.nbc")))


@pytest.mark.long
def test_no_example_in_the_docs_compiles_a_kernel(compiled, here):
    cache, _ = compiled
    shutil.copytree(ROOT / "data", "data")
    before = {path: path.stat().st_mtime_ns for path in cache.rglob("*.nbc")}
    for page in (ROOT / "docs").rglob("*.md"):
        for text, name in re.findall(r"(?s)```toml\n(# (\w+\.toml)\n.*?)```", page.read_text()):
            (here / name).write_text(text)
    given = [*examples(), ("sh", ["fastpsr", "demo", "--out", "demo"])]
    run = python(cache, "-c", EXAMPLES, input=json.dumps(given))
    new = [
        path.name for path in cache.rglob("*.nbc") if path.stat().st_mtime_ns != before.get(path)
    ]
    assert new == []
    assert int(run.stderr.split()[-1]) > 0.7 * len(given)


@pytest.mark.long
def test_a_cache_that_cannot_be_written_is_still_read(compiled, here):
    # Permissions do not bind root, so the test of each folder is refused.
    program = (
        "import logging, tempfile, fastpsr\n"
        "def no(**_): raise PermissionError\n"
        "tempfile.TemporaryFile = no\n"
        "logging.basicConfig(level='INFO')\n"
        "print(fastpsr.AffineModel([2.0], 1.0).apply([1.0]))"
    )
    run = python(compiled[0], "-c", program)
    assert (run.stdout, run.stderr) == ("[3.]\n", "")


def test_with_no_writable_folder_it_says_what_to_set(monkeypatch, here):
    (here / "file").touch()
    monkeypatch.setattr("numba.config.CACHE_DIR", str(here / "file"))
    with pytest.raises(fastpsr.OutputError, match="NUMBA_CACHE_DIR"):
        compile_kernels()
