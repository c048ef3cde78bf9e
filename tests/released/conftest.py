import shlex
import shutil
import warnings
from pathlib import Path

import pytest

import fastpsr
from tests.conftest import ROOT
from tests.released import sample


@pytest.fixture
def quiet():
    """A later release may warn of more or of less, so its own warnings are no errors here."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fastpsr.FastpsrWarning)
        yield


@pytest.fixture
def shell(cli, quiet):
    """Run what follows `fastpsr` on a command line, beside a copy of data/. It must exit 0."""
    shutil.copytree(ROOT / "data", "data")

    def run(line):
        line, _, saved = line.partition(" > ")
        outcome = cli(*shlex.split(line))
        assert outcome.code == 0, f"fastpsr {line}: {outcome.err}"
        if saved:
            Path(saved).write_text(outcome.out)
        return outcome

    return run


@pytest.fixture
def run(shell):
    """The same with --json, beside the sample's usual files too. It returns the JSON."""
    sample.write_usual_files()
    return lambda line: shell(f"{line} --json").json
