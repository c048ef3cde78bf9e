"""This checkout against another commit and against the NumPy peer.

python -m benchmarks.against COMMIT [--trials 120M] [--folder DIR] [--only WORDS] [--table waits]

The table "waits" has the jobs that users wait for, and at full size it goes into docs/. The table
"jobs" has every job of the other benchmarks, as a check that a change costs no speed.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import contenders as jobs, data, embeddings, text, text_import
from benchmarks.contenders import Files
from benchmarks.harness import DOCS, Job, in_tree, measure, race
from benchmarks.tables import Row, agreed, table, timed
from benchmarks.waits import Waits

Prepare = Callable[[], Job]


def in_python(folder: Path) -> dict[str, Prepare]:
    """Each of fastpsr's own jobs in the speed, text and embeddings benchmarks."""
    main, matrix, groups = (folder / f"{name}.h5" for name in ("main", "matrix", "groups"))
    sources: dict[str, Any] = {
        "plain file": main,
        "BOSARIS matrix and key": Files(matrix, folder / "key.h5"),
        "matrix and shuffled key": Files(matrix, folder / "shuffled_key.h5"),
        "store": folder / "store.h5",
        "store with weights": folder / "weighted.h5",
        "store, equalized": Files(groups, equalize="of2"),
        "gzip HDF5": folder / "gzip.h5",
        f"{data.SMALL:,} trials in memory": data.SMALL,
    }
    found = {"One pass": partial(jobs.our_pass, main)}
    for job, prepare in (("Fit", jobs.our_fit), ("Evaluate", jobs.our_evaluation)):
        found |= {f"{job}, {name}": partial(prepare, each) for name, each in sources.items()}
        found[f"{job} by 20 values"] = partial(jobs.our_groups, job.lower(), groups, "of20")
        found[f"{job}, embeddings"] = partial(embeddings.ours, job, folder, False)
        found[f"{job}, embeddings with AS-norm"] = partial(embeddings.ours, job, folder, True)
    return found | {
        "Fit, Brier rule": partial(jobs.our_fit, main, "brier"),
        "Fit, spline": partial(jobs.our_spline, main),
        "Fit, 5 systems": partial(jobs.our_fit, folder / "five.h5"),
        "Evaluate, balanced float64": partial(jobs.our_evaluation, folder / "balanced.h5"),
        "Text with a shuffled key and speakers": partial(text.our_reading, folder, join=True),
        "Text with its labels": partial(text.our_reading, folder, join=False),
        "Text to text by `apply`": partial(text.our_apply, folder),
        "Text to a store": partial(text_import.with_fastpsr, folder),
    }


def commands(folder: Path) -> dict[str, list[object]]:
    key = "--key", folder / "key.txt", "--speaker-pattern", text.SPEAKER
    matrices = folder / "matrix.h5", "--key", folder / "key.h5"
    return {
        "`fastpsr --help`": ["--help"],
        f"`fastpsr evaluate`, {data.SMALL:,} trials": ["evaluate", folder / "small.h5"],
        "`fastpsr evaluate`, matrix and key": ["evaluate", *matrices],
        "`fastpsr evaluate`, text with a key": ["evaluate", folder / "scores.txt", *key],
        "`fastpsr fit`, plain file": ["fit", folder / "main.h5", "-o", folder / "model.json"],
    }


def compared(folder: Path, trees: dict[str, Path], only: str) -> Iterator[Row]:
    for job, prepare in in_python(folder).items():
        if only in job:
            pair = (timed(in_tree, trees[n], prepare, name=n, repeats=7) for n in trees)
            ours, theirs = race(*pair)
            yield Row(job, ours, theirs) if " to " in job else agreed(job, ours, theirs, 9)
            for output in folder.glob("[0-9]*"):
                output.unlink()
    for job, words in commands(folder).items():
        if only in job:
            runs = {n: partial(jobs.command, PYTHONPATH=str(trees[n])) for n in trees}
            yield Row(job, *race(*(timed(runs[n], "fastpsr", *words, name=n) for n in trees)))
    if only in (job := "A first `fastpsr fit`"):
        firsts = (timed(jobs.first_fit, folder, trees[n], name=n, repeats=3) for n in trees)
        yield Row(job, *race(*(each._replace(warm=False) for each in firsts)))


def every_job(folder: Path, trees: dict[str, Path], trials: int, only: str) -> Iterator[Row]:
    _, other = trees.values()
    for step in (
        partial(data.make_arrays, folder, trials),
        partial(data.make_store, folder),
        partial(data.make_others, folder, trials),
        partial(data.make_text, folder, trials // 10),
    ):
        measure(in_tree, other, step, repeats=1, warm=False)  # a later commit reads its stores
    embeddings.make_files(folder, round((2 * trials) ** 0.5))
    return compared(folder, trees, only)


def main() -> None:
    from fastpsr.cli.parsing import count  # not at the top: a contender imports its own tree's

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--trials", type=count, default=data.FULL)
    parser.add_argument("--folder", help="where to put the data: 80 bytes a trial, deleted after")
    parser.add_argument("--only", default="", help="run the rows whose titles have these words")
    parser.add_argument("--table", choices=("waits", "jobs"), default="waits")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", options.commit], cwd=DOCS.parent)
        (other := folder / "other").mkdir()
        subprocess.run(["tar", "-x"], input=archive, cwd=other, check=True)
        trees = {"this checkout": DOCS.parent, options.commit: other}
        if options.table == "waits":
            rows = Waits(folder, trees, options.trials).rows(options.only)
        else:
            rows = every_job(folder, trees, options.trials, options.only)
        is_whole = options.trials == data.FULL and not options.only
        table(options.table, rows, full=is_whole)


if __name__ == "__main__":
    main()
