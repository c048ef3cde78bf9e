"""Outputs that are no file of their own. Each command runs in a process, as under a shell."""

import io
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import fastpsr
from tests.samples import LABELS, SCORES, write

pytestmark = pytest.mark.usefixtures("here")
EARLIER = b"earlier\n"
LLRS = b"ann a 3.5\nann b -3.5\n"


@pytest.fixture(autouse=True)
def files(here):
    fastpsr.AffineModel([2], -1).save("m")
    Path("s").write_text("ann a 2.25\nann b -1.25\n")
    Path("log").write_bytes(EARLIER)


@pytest.fixture
def log():
    """The name of a descriptor that is open as `>> log` leaves it."""
    with Path("log").open("ab") as stream:
        yield f"/dev/fd/{stream.fileno()}"


def shell(line):
    define = f'fastpsr() {{ {shlex.quote(sys.executable)} -m fastpsr "$@"; }}; '
    return subprocess.run(["sh", "-c", define + line], capture_output=True, check=False)


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_standard_output_is_appended_to_and_carries_only_the_llrs(output):
    done = shell(f"fastpsr apply m s -o {output} >> log")
    assert done.returncode == 0, done.stderr
    assert Path("log").read_bytes() == EARLIER + LLRS
    assert b"Wrote 2 LLRs" in done.stderr


def test_a_descriptor_keeps_its_place_among_other_writers(cli):
    with Path("log").open("wb", buffering=0) as stream:
        stream.write(b"before\n")
        Path("link").symlink_to(f"/dev/fd/{stream.fileno()}")
        assert cli("apply", "m", "s", "-o", "link")[:2] == (0, "")
        stream.write(b"after\n")
    assert Path("log").read_bytes() == b"before\n" + LLRS + b"after\n"


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", ["out", "out.csv", "out.gz", "out.parquet"])
def test_a_named_pipe_gets_what_a_file_gets(name, cli):
    Path("s").write_text("".join(f"ann segment{i} {i / 8}\n" for i in range(2000)))
    assert cli("apply", "m", "s", "-o", name).code == 0
    expected = Path(name).read_bytes()
    Path(name).unlink()
    os.mkfifo(name)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(Path(name).read_bytes)
        outcome = cli("apply", "m", "s", "-o", name)
        if outcome.code:
            Path(name).write_bytes(b"")  # so that the reader ends
    assert outcome[:2] == (0, "")
    assert received.result() == expected
    assert Path(name).is_fifo()


@pytest.mark.parametrize("format", ["npy", "npz", "parquet"])
def test_binary_formats_survive_being_appended(format, log, cli):
    np.save("s.npy", SCORES)
    np.savez("s.npz", scores=SCORES, labels=LABELS)
    source = ["s.npy", "--format", "parquet"] if format == "parquet" else [f"s.{format}"]
    assert cli("apply", "m", *source, "-o", log).code == 0
    stream = io.BytesIO(Path("log").read_bytes().removeprefix(EARLIER))
    if format == "parquet":
        llrs = pq.read_table(stream).column(0).to_numpy()
    else:
        llrs = np.load(stream) if format == "npy" else np.load(stream)["scores"]
    assert llrs.tolist() == (2 * SCORES - 1).tolist()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("apply m s --json -o", "--json cannot go with"),
        ("apply m s --format store -o", "--format text"),
        ("apply m log -o", "leads into the input log"),
        ("fit t -o", "Give it a name"),
        ("select t -o", "Give it a name"),
        ("import t -o", "Give it a name"),
        ("report t -o", "Give it a name"),
        ("cross-validate t -o", "Give it a name"),
        ("sweep t t --csv", "Give it a name"),
        ("plot det t -o p.png --csv", "Give it a name"),
        ("simulate --trials 1000", "Give it a name"),
    ],
)
def test_what_cannot_go_to_a_pipe_is_refused_and_nothing_is_lost(arguments, named, log, cli):
    write("t", "{s} {word}")
    outcome = cli(*arguments.split(), log)
    assert outcome[:2] == (2, "")
    assert named in outcome.err
    assert Path("log").read_bytes() == EARLIER


def test_a_descriptor_that_is_closed_or_only_read_is_refused(cli):
    with Path("log").open("rb") as stream:
        for number in (stream.fileno(), 999_999):
            outcome = cli("apply", "m", "s", "-o", f"/dev/fd/{number}")
            assert (outcome.code, "Bad file descriptor" in outcome.err) == (2, True)
    assert Path("log").read_bytes() == EARLIER


def test_bad_scores_are_found_before_a_byte_is_sent(log, cli):
    Path("s").write_text("ann a 2.25\nann b nan\n")
    assert cli("apply", "m", "s", "-o", log).code == 2
    assert Path("log").read_bytes() == EARLIER


@pytest.mark.parametrize("format", ["same", "parquet"])
@pytest.mark.sampled
def test_a_reader_that_stops_early_is_no_error_to_report(format):
    np.save("s.npy", np.random.default_rng(0).normal(size=300_000))
    done = shell(f"fastpsr apply m s.npy -o - --format {format} | head -c 4")
    assert len(done.stdout) == 4
    assert [line for line in done.stderr.splitlines() if not line.startswith(b"note: ")] == []
