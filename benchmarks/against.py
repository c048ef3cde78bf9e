"""This checkout against another commit, on the screen: a check that a change costs no speed.

python -m benchmarks.against COMMIT [--trials 120000000] [--folder DIR]
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks import contenders as jobs, data
from benchmarks.harness import DOCS, Job, measure, race
from benchmarks.tables import Row, agreed, table, timed


def in_tree(tree: Path, prepare: Callable[..., Job], *arguments: Any) -> Job:
    assert "fastpsr" not in sys.modules
    sys.path.insert(0, str(tree))
    return prepare(*arguments)


def compared(folder: Path, other: Path, commit: str) -> Iterator[Row]:
    trees = {"this checkout": DOCS.parent, commit: other}
    for job, prepare, name in (
        ("Fit", jobs.our_fit, "main.h5"),
        ("Evaluate", jobs.our_evaluation, "main.h5"),
        ("Evaluate, balanced overlapping float64", jobs.our_evaluation, "balanced.h5"),
    ):
        both = (timed(in_tree, trees[n], prepare, folder / name, name=n) for n in trees)
        yield agreed(job, *race(*both), 9)
    firsts = (timed(jobs.first_fit, folder, trees[n], name=n, repeats=3) for n in trees)
    yield Row("A first `fastpsr fit`", *race(*(each._replace(warm=False) for each in firsts)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--trials", type=int, default=data.FULL)
    parser.add_argument("--folder", help="where to put the data: 20 bytes a trial, deleted after")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", options.commit], cwd=DOCS.parent)
        (other := folder / "other").mkdir()
        subprocess.run(["tar", "-x"], input=archive, cwd=other, check=True)
        measure(data.make_plain, folder, options.trials, repeats=1, warm=False)
        measure(data.make_others, folder, options.trials, repeats=1, warm=False)
        table("", compared(folder, other, options.commit), full=False)


if __name__ == "__main__":
    main()
