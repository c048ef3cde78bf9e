import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import stats

import fastpsr
from fastpsr.cli import commands as _commands  # noqa: F401  # they join the app
from fastpsr.cli.app import program
from tests.samples import write

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.filterwarnings("ignore:the classes barely overlap")
def test_the_commands_give_what_python_gives(cli):
    assert (
        "simulated" in cli("simulate", "s.h5", "--trials", "20k", "--systems", 2, "--seed", 3).out
    )
    scores = fastpsr.load("s.h5")
    model = fastpsr.fit(scores, "brier", tau=-1)
    assert (
        cli("fit", "s.h5", "--rule", "2,2", "--tau", -1, "-o", "m", "--json").json
        == model.to_dict()
    )
    result = cli("evaluate", "s.h5", "--model", "m", "--prior", 0.2, "--threads", 1, "--json").json
    assert result == fastpsr.evaluate(scores, model, priors=[0.2]).to_dict()
    assert cli("info", "s.h5", "--json").json == fastpsr.describe(scores)
    assert cli("apply", "m", "s.h5", "-o", "llr.h5", "--json").json["n_trials"] == 20_000
    assert cli("evaluate", "llr.h5", "--prior", 0.2, "--json").json == result
    assert result["simulated"]


@pytest.mark.long
def test_the_demo_shows_the_papers_pattern(cli):
    result = cli("demo", "--trials", "1M", "--out", "kept", "--json").json
    cost = {row["rule"]: row["c_primary"] for row in result["rules"]}
    assert (
        result["min_c_primary"]
        < cost["asymmetric"]
        < cost["brier"]
        < cost["log"]
        < cost["boosting"]
    )
    assert fastpsr.load_model("kept/simulated_brier.json").training.simulated
    assert "simulated" in cli("demo", "--trials", "1000").out
    assert "These scores are simulated" in Path("fastpsr-demo.html").read_text()


def test_the_simulator_is_seeded_and_follows_its_recipe():
    arrays = []
    for seed, threads in ((1, 1), (1, 3), (2, 1)):
        fastpsr.simulate("s.h5", 1_200_000, seed=seed, threads=threads)
        with h5py.File("s.h5") as file:
            arrays.append((file["tar"][:], file["non"][:]))
    (tar, non), same, other = arrays
    assert np.array_equal(non, same[1])
    assert not np.array_equal(non, other[1])
    assert stats.kstest(-non, stats.exponnorm(22 / 8, 22, 8).cdf).pvalue > 0.01
    mixture = stats.kstest(
        tar, lambda x: 0.98 * stats.norm.cdf(x, 20, 14) + 0.02 * stats.norm.cdf(x, -25, 25)
    )
    assert mixture.pvalue > 0.01


def test_json_is_strict_even_with_infinities(cli):
    Path("s").write_text("-inf target\n1.5 nontarget\n")
    outcome = cli("evaluate", "s", "--json")
    assert float(outcome.json["cllr"]) == np.inf
    assert "warning: " in outcome.err


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("fit s -o m --rule 0,1", "--rule"),
        ("fit s -o m --prior 1", "--prior"),
        ("fit s -o m --prior 0.1 --tau 2", "--tau"),
        ("fit s -o nowhere/m", "no folder"),
        ("fit s -o .", "not a plain file"),
        ("fit s", "output"),
        ("evaluate gone", "gone"),
        ("evaluate none*.h5", "no file matches"),
        ("evaluate", "--tar"),
        ("evaluate s --model s", "not a whole fastpsr model"),
        ("evaluate s --where sex", "--where"),
        ("evaluate s --threads 0", "--threads"),
        ("fit s -o m --by a --by b", "--by is given twice"),
        ("fit s -o -", "Give it a name"),
        ("evaluate --tar s --non s", "same file"),
        ("sweep s s --tau 0:1:0", "--tau"),
        ("plot pie s -o p.png", "KIND"),
        ("plot omega --prior 0.3 -o p.png", "takes no --prior"),
        ("plot omega --weight w -o p.png", "takes no --weight"),
        ("plot det s --tau 0 -o p.png", "takes no --tau"),
        ("select s -o s", "would replace the input s"),
        ("report gone --model s -o s", "would replace the input s"),
        ("plot det s -o p.gif", ".png"),
        ("plot sweep s -o p.png", "sweep --json"),
        ("evaluate --tar s", "--non"),
        ("simulate o.h5 --trials many", "--trials"),
        ("simulate o.h5 --trials 1e15", "MB free"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(arguments, named, cli):
    write("s", "{s} {word}")
    outcome = cli(*arguments.split())
    assert (outcome.code, outcome.out) == (2, "")
    assert named in re.sub(r"\x1b\[[0-9;]*m", "", outcome.err)


def test_users_text_cannot_drive_the_terminal(cli):
    write("[bold]s\x1b[2J", "score,label,[red]c\n{s},{word},[/x]\x1b]0;{sex}\x07")
    for arguments in (
        ["evaluate", "--by", "[red]c"],
        ["info"],
        ["fit", "--by", "[red]c", "-o", "m"],
    ):
        outcome = cli(*arguments, "[bold]s\x1b[2J")
        assert "[/x]\\x1b]0;f\\x07" in outcome.out
        assert "[bold]s\\x1b[2J" in outcome.err
        assert "\x1b" not in outcome.out + outcome.err


@pytest.mark.parametrize("command", program().commands)
def test_help_has_examples_and_the_common_flags(command, cli):
    text = re.sub(r"\x1b\[[0-9;]*m", "", cli(command, "--help").out)
    for expected in ("Examples:", f"fastpsr {command}", "--threads", "--json"):
        assert expected in text
    assert not re.search("<(bool|str|list)|]\\.\\.\\.", text)


def test_help_has_the_usual_options_first(cli):
    text = re.sub(r"\x1b\[[0-9;]*m", "", cli("fit", "--help").out)
    assert "fastpsr fit [INPUT...] [OPTIONS]" in text
    listed = re.findall(r"(?m)^\W[ *]{1,4}(--[a-z-]+)", text)
    usual = "output rule protocol key meta weight embeddings score matrix threads help"
    places = [listed.index(f"--{name}") for name in usual.split()]
    assert places[0] == 0
    assert places == sorted(places)


@pytest.mark.parametrize("flag", ["--protocol", "--asv", "--asv-key"])
def test_the_points_of_a_plot_never_replace_a_protocols_file(flag, cli):
    Path("own.csv").write_text("precious")
    outcome = cli("plot", "det", "scores", flag, "own.csv", "-o", "det.svg", "--csv", "own.csv")
    assert "would replace the input own.csv" in outcome.err


def test_help_imports_nothing_heavy():
    code = "import sys, fastpsr.cli.commands; "
    code += "print({'numpy', 'numba', 'h5py'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.long
def test_a_progress_bar_appears_only_on_a_terminal():
    code = "from fastpsr.cli import main, terminal; terminal._BAR_DELAY = 0; main()"
    command = [sys.executable, "-c", code, "simulate", "s.h5", "--trials", "2M"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    ours, theirs = pty.openpty()
    subprocess.run(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    os.close(theirs)  # so that the read cannot wait for ever
    assert b"simulating s.h5" in os.read(ours, 1 << 16)
