"""What the system does to a command: signals, odd names, Windows's globs and a CPU quota."""

import builtins
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import typer.core

import fastpsr
from fastpsr.support import threads
from tests.samples import ROWS, write

pytestmark = pytest.mark.usefixtures("here")

# Waits with its draft open, until its standard input is closed.
SLOW_DISK = """
import os, sys
from fastpsr.cli import main
os.fsync = lambda descriptor: sys.stdin.read()
main()
"""


@pytest.mark.parametrize(
    ("on_hangup", "code", "left"),
    [(signal.SIG_DFL, 128 + signal.SIGHUP, "earlier"), (signal.SIG_IGN, 0, "ann a 3.5\n")],
    ids=["plainly", "under nohup"],
)
def test_a_hangup_leaves_no_draft(on_hangup, code, left):
    fastpsr.AffineModel([2], -1).save("m")
    Path("s").write_text("ann a 2.25\n")
    Path("out").write_text("earlier")
    with subprocess.Popen(
        [sys.executable, "-c", SLOW_DISK, "apply", "m", "s", "-o", "out"],
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, on_hangup),
    ) as process:
        while not any(draft.stat().st_size for draft in Path().glob(".*.partial")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGHUP)
    assert (process.returncode, Path("out").read_text()) == (code, left)
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("loop", "levels of symbolic links"), ("n" * 300, "name too long")],
    ids=["loop", "long"],
)
@pytest.mark.parametrize(
    "arguments",
    [
        "evaluate {}",
        "evaluate {}/s",
        "evaluate s {}",
        "evaluate s {} --shards",
        "evaluate --tar s --non {}",
        "evaluate s --key {}",
        "evaluate s --model {}",
        "evaluate s --meta {}",
        "evaluate s --meta age={}",
        "evaluate matrix --mask upper --row-speakers {}",
        "info {} --verify",
        "fit {} -o out",
        "fit s --key {} -o out",
        "fit s -o {}",
        "fit s -o {}/out",
        "apply {} s -o out",
        "apply m {} -o out",
        "apply m s -o {}",
        "import s -o {}",
        "report s -o {}",
        "sweep s {} --csv out",
        "sweep s s --csv {}",
        "plot det s -o {}/p.png",
        "plot det s -o p.png --csv {}",
        "plot sweep {} -o p.png",
        "simulate {} --trials 1000",
        "demo --trials 1000 --out {}/kept",
    ],
)
def test_a_name_that_the_system_refuses_exits_2_with_the_cause(arguments, name, cause, cli):
    write("s", "{e} {t} {s} {word}")
    fastpsr.AffineModel([2], -1).save("m")
    Path("out").write_text("earlier")
    Path("matrix").write_text("1 0.5 0.2\n0.5 1 0.1\n0.2 0.1 1\n")
    Path("loop").symlink_to("loop")
    outcome = cli(*arguments.format(name).split())
    assert outcome[:2] == (2, "")
    assert cause in outcome.err
    assert name in outcome.err
    assert (Path("out").read_text(), Path("loop").is_symlink()) == ("earlier", True)


@pytest.mark.parametrize("shards", ["parts", "parts/*"])
def test_a_loop_among_shards_is_named(shards, cli):
    Path("parts").mkdir()
    write("parts/0", "{s} {word}")
    Path("parts/1").symlink_to("1")
    outcome = cli("evaluate", shards)
    assert outcome.code == 2
    assert "parts/1: Too many levels" in outcome.err


def test_the_longest_name_can_be_an_output():
    name = "\N{MUSICAL SYMBOL G CLEF}" * 63  # of four bytes each
    fastpsr.AffineModel([2], -1).save(name)
    assert fastpsr.load_model(name).offset == -1


class Windows:
    """The module `os`, but for its name."""

    name = "nt"

    def __getattr__(self, attribute):
        return getattr(os, attribute)


def test_on_windows_a_glob_is_still_one_set_in_shards(cli, monkeypatch):
    write("part0", "{s} {word}", ROWS[:120])
    write("part1", "{s} {word}", ROWS[120:])
    monkeypatch.setattr(typer.core, "os", Windows())
    found = cli("info", "part*", "--json").json
    assert (found["n_systems"], found["n_tar"] + found["n_non"]) == (1, 240)


V1 = "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000\n"}, 16),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "10000 100000\n"}, 1),
        ({"cpu.max": "3200000 100000\n"}, 16),
        (dict(zip(V1, ["-1\n", "100000\n"], strict=True)), 16),
        (dict(zip(V1, ["200000\n", "50000\n"], strict=True)), 4),
    ],
)
def test_the_threads_keep_to_a_containers_quota(files, expected, here, monkeypatch):
    """The process may run on 16 of 64 cores, and this folder stands for /sys/fs/cgroup."""

    def redirected(function):
        return lambda path, *rest, **options: function(
            str(path).replace("/sys/fs/cgroup", str(here)), *rest, **options
        )

    Path("cpu").mkdir()
    for name, content in files.items():
        Path(name).write_text(content)
    monkeypatch.setattr(threads, "usable_cores", threads.usable_cores.__wrapped__)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(os.path, "exists", redirected(os.path.exists))
    monkeypatch.setattr(builtins, "open", redirected(open))
    assert threads.allowed_threads() == expected
    with threads.thread_limit(20):
        assert threads.allowed_threads() == 20
