"""`--config` gives what the same flags give, from any working folder."""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr.cli import commands, config  # noqa: F401  # the commands join the program
from fastpsr.cli.app import program
from tests.conftest import ROOT

DEV = "exp/dev_scores.txt", "--key", "exp/dev_key.txt"
INPUTS = 'inputs = "dev_scores.txt"\nkey = "dev_key.txt"\n'


@pytest.fixture
def run(cli):
    shutil.copytree(ROOT / "data", "exp")

    def run(text, *words):
        Path("exp/run.toml").write_text(text)
        return cli(*words, "--config", "exp/run.toml")

    return run


def test_one_file_serves_several_commands(run, cli):
    text = f"""{INPUTS}by = ["gender"]
        model = "m.json"
        json = true
        [fit]
        prior = 0.1
        output = "m.json"
        [evaluate]
        prior = [0.05, 0.01]
        at_fa = "1%"
        [apply]
        output = "llrs.txt"
    """
    assert run(text, "fit").code == 0
    assert cli("fit", *DEV, "--by", "gender", "--prior", 0.1, "-o", "typed.json").code == 0
    assert Path("exp/m.json").read_text() == Path("typed.json").read_text()
    flags = "--by gender --model typed.json --prior 0.05 --prior 0.01 --at-fa 1% --json"
    assert run(text, "evaluate").json == cli("evaluate", *DEV, *flags.split()).json
    assert run(text, "apply").json["n_trials"] == len(Path("exp/llrs.txt").read_text().splitlines())


def test_the_command_line_overrides_the_table_and_the_table_the_top(run, cli):
    text = (
        f'{INPUTS}prior = 0.3\nreverse = true\nwhere = "gender=f"\n[evaluate]\nprior = [0.2, 0.1]'
    )

    def priors(*words):
        points = run(text, "evaluate", "--json", *words).json["operating_points"]
        return [point["prior"] for point in points]

    assert priors() == [0.2, 0.1]
    assert priors("--prior", 0.4) == [0.4]
    other = "exp/eval_scores.txt", "--key", "exp/eval_key.txt", "--json"
    found = run(text, "evaluate", *other, "--no-reverse", "--no-where", "--no-prior")
    assert found.json == cli("evaluate", *other).json


@pytest.mark.parametrize(
    ("command", "key", "written", "meant"),
    [
        ("fit", "inputs", "x.npz:a/b", "exp/x.npz:a/b"),
        ("fit", "inputs", "parts/*.txt", "exp/parts/*.txt"),
        ("fit", "inputs", "-", "-"),
        ("fit", "key", "/absolute/key", "/absolute/key"),
        ("fit", "key", "~/key", str(Path.home() / "key")),
        ("fit", "output", "a,b.json", "exp/a,b.json"),
        ("fit", "meta", "dur=utt2dur", "dur=exp/utt2dur"),
        ("fit", "meta", "lr=1.csv", "exp/lr=1.csv"),
        ("fit", "embeddings", "ark,t:x.ark", "ark,t:exp/x.ark"),
        ("fit", "speakers", "utt2spk", "exp/utt2spk"),
        ("fit", "speakers", "utt2spk,x.npz:who", "exp/utt2spk,exp/x.npz:who"),
        ("fit", "speakers", "enrol,test", "enrol,test"),
        ("fit", "speakers", "only_here", "exp/only_here"),
        ("fit", "ids", "", ""),
        ("fit", "protocol", "voxsrc", "voxsrc"),
        ("fit", "protocol", "own.toml", "exp/own.toml"),
        ("fit", "by", "utt2spk", "utt2spk"),
        ("table", "ids", "{set}_key.txt", "exp/{set}_key.txt"),
        ("sweep", "enrollments", "utt2spk,asv.txt", "exp/utt2spk,exp/asv.txt"),
        ("sweep", "test", "a.h5", "exp/a.h5"),
        ("simulate", "output", "a.h5", "exp/a.h5"),
        ("demo", "out", "kept", "exp/kept"),
        ("plot", "kind", "det", "det"),
    ],
)
def test_paths_are_relative_to_the_file(command, key, written, meant, run):
    for name in ("exp/x.npz", "exp/lr=1.csv", "exp/voxsrc", "only_here"):
        Path(name).touch()
    for name in ("exp/enrol", "exp/test"):
        Path(name).mkdir()
    Path("exp/run.toml").write_text(f'{key} = "{written}"')
    (found,) = config._defaults("exp/run.toml", program().commands, command).values()
    assert found in (meant, [meant])


def test_a_glob_in_a_folder_whose_name_looks_like_one(cli):
    Path("run[1]").mkdir()
    for part in range(2):
        fastpsr.simulate(f"run[1]/part{part}.h5", 1000, seed=part)
    Path("run[1]/c.toml").write_text('inputs = "part*.h5"')
    assert cli("info", "--config=run[1]/c.toml", "--json").json["n_trials"] == 2000


def test_each_set_of_a_table(run, cli):
    text = 'inputs = "{set}_scores.txt"\nkey = "{set}_key.txt"\nset = ["dev", "eval"]'
    typed = cli("table", "exp/{set}_scores.txt", "--key", "exp/{set}_key.txt", "--set", "dev,eval")
    assert typed.code == 0
    assert run(text, "table").out == typed.out


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("priors = 0.1", "no command has an option 'priors'. Did you mean 'prior'?"),
        ("[evalute]\nprior = 0.1", "Did you mean the table [evaluate]?"),
        ("[evaluate]\nfallback = true", "`evaluate` has no option 'fallback'"),
        ('config = "other.toml"', "no command has an option 'config'"),
        ("prior = [0.1, 0.2]", "prior has 2 values"),
        ('reverse = "no"', "reverse = true"),
        ("rule = true", "rule takes a text or a number"),
        ('where = { gender = "f" }', 'where = "NAME=A,B"'),
        ('key = "a\\u0000"', "key takes a text"),
        ('centre = "a"\ncenter = "b"', "twice"),
        ("prior = ", "as TOML"),
    ],
)
def test_a_faulty_file_is_refused(text, named, run):
    outcome = run(text, "fit", *DEV, "-o", "m.json")
    assert outcome.code == 2
    assert named in outcome.err
    assert "exp/run.toml" in outcome.err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('output = "run.toml"', ["fit"]),
        ("", ["fit", "-o", "link"]),
        ("", ["errors", "--csv", "exp/../exp/run.toml"]),
        ("", ["simulate", "exp/run.toml", "--trials", "1000"]),
    ],
)
def test_no_output_replaces_the_file(text, words, run):
    Path("link").symlink_to("exp/run.toml")
    outcome = run(INPUTS + text, *words)
    assert (outcome.code, Path("exp/run.toml").read_text()) == (2, INPUTS + text)
    assert "is the --config file" in outcome.err


@pytest.mark.parametrize("flag", ["--config", "--protocol"])
@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("a." * 20_000 + "a = 1", "12 parts"),
        ("[" + "\"a\" . 'b'." * 20_000 + "a]", "12 parts"),
        ("a = " + "[" * 100_000, "nested too deeply"),
        ("#" * (2**20 + 1), "1 MB"),
    ],
    ids=["dotted", "quoted", "nested", "long"],
)
def test_toml_past_its_limits_is_refused_at_once(flag, text, named, cli):
    Path("big.toml").write_text(text)
    start = time.process_time()
    outcome = cli("evaluate", "s.txt", flag, "big.toml")
    assert time.process_time() - start < 5
    assert outcome.code == 2
    assert named in outcome.err


def test_american_spellings(run, cli):
    np.save("exp/mean.npy", np.ones(4))
    np.savez("exp/x.npz", **{f"u{i}": x for i, x in enumerate(np.eye(4) + 2)})
    Path("exp/models").write_text("a u0\nb u1\n")
    Path("trials").write_text("a u2 target\nb u2 nontarget\na u3 nontarget\n")
    base = "info", "--embeddings", "exp/x.npz", "--key", "trials", "--json"
    british = cli(*base, "--enrolments", "exp/models", "--centre", "exp/mean.npy").json
    assert cli(*base, "--enrollments", "exp/models", "--center", "exp/mean.npy").json == british
    assert run('enrollments = "models"\ncenter = "mean.npy"', *base).json == british
    assert "twice" in cli(*base, "--enrolments", "a", "--enrollments", "b").err


def test_the_page_shows_the_sample_file():
    assert (ROOT / "data/example.toml").read_text() in (ROOT / "docs/guides/config.md").read_text()
