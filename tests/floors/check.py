"""Use the installed product as the README says, then in a way that needs each dependency.

It is a plain script, since pytest would bring packages that a user does not have.
"""

import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path
from statistics import mean

from openpyxl import Workbook
from scipy.io import savemat

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(sys.executable).with_name("fastpsr")
SCORES = "data/eval_scores.txt"
KEY = "--key data/eval_key.txt"


def run(line, code=0):
    """All that a command prints, if it ends as it should."""
    print("fastpsr", line, flush=True)
    done = subprocess.run(
        [COMMAND, *shlex.split(line)], capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout if code == 0 else done.stderr


def cllr(arguments):
    return json.loads(run(f"evaluate {arguments} --json"))["cllr"]


def check_the_readme():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    commands = re.findall(r"^fastpsr (.*?)(?:\s+#.*)?$", readme, re.MULTILINE)
    outputs = re.findall(r"```text\n(.*?)```", readme, re.DOTALL)
    programs = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    assert all([commands, outputs, programs])
    printed = "".join(map(run, commands))
    for shown in outputs:
        assert shown in printed, printed
    for program in programs:
        subprocess.run([sys.executable, "-c", program], check=True)
    assert "PAV reference" in run("demo --trials 20k")


def check_the_formats():
    """Arrow, h5py and charset-normalizer."""
    run(f"import {SCORES} {KEY} -o scores.parquet")
    run("apply model.json scores.parquet -o llrs.h5")
    run("apply model.json scores.parquet -o llrs.csv")
    table = Path("llrs.csv").read_text(encoding="utf-8")
    Path("wide.csv").write_text(table, encoding="utf-16-le")
    expected = cllr(f"{SCORES} {KEY} --model model.json")
    for name in ("llrs.h5", "wide.csv"):
        assert math.isclose(cllr(name), expected, rel_tol=1e-12)


def check_other_programs_files():
    """openpyxl, SciPy's MATLAB reader and Arrow's JSON reader."""
    tar, non = [2.5, 0.25, -0.5], [-3.0, -1.25, 0.75, -2.0]
    rows = [(score, "target") for score in tar] + [(score, "nontarget") for score in non]
    book = Workbook()
    for row in [("score", "label"), *rows]:
        book.active.append(row)
    book.save("scores.xlsx")
    savemat("scores.mat", {"tar": tar, "non": non})
    lines = [json.dumps({"score": score, "label": label}) for score, label in rows]
    Path("scores.jsonl").write_text("\n".join(lines), encoding="utf-8")
    costs = (
        [math.log2(1 + math.exp(-s)) for s in tar],
        [math.log2(1 + math.exp(s)) for s in non],
    )
    for name in ("scores.xlsx", "scores.mat", "scores.jsonl"):
        assert math.isclose(cllr(name), mean(map(mean, costs)), rel_tol=1e-12)


def check_the_figures():
    """Matplotlib and SciPy."""
    run("plot det llrs.h5 --by gender -o det.png")
    assert Path("det.png").read_bytes().startswith(b"\x89PNG")
    run("report llrs.h5 --speakers enrol_speaker,test_speaker --bootstrap 100 -o report.html")
    assert "<img" in Path("report.html").read_text(encoding="utf-8")


def check_the_usage():
    """Typer and Rich."""
    assert "Examples:" in run("evaluate --help")
    assert "Missing option" in run("fit llrs.h5", code=2)
    assert "Missing argument" in run("simulate --trials 9", code=2)
    assert "given twice" in run("evaluate llrs.h5 --by a --by b", code=2)


if __name__ == "__main__":
    assert not find_spec("pandas"), "pandas would hide a need for it"
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "data", "data")
        check_the_readme()
        check_the_formats()
        check_other_programs_files()
        check_the_figures()
        check_the_usage()
    print("The lowest allowed versions work.")
