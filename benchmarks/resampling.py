"""The time and memory of intervals and of `select`. At full size this writes into docs/.

python -m benchmarks.resampling [--trials 120M] [--folder DIR]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Contender, Job, markdown, measure, processor, publish, race
from benchmarks.speakers import draw
from fastpsr.cli.parsing import count

FULL, SMALL = 120_000_000, 500_000


def make_store(path: Path, trials: int, n_tar: int, speakers: int) -> Job:
    import fastpsr

    normals, labels, sides = draw(np.random.default_rng(0), speakers, n_tar, trials - n_tar, 0.3)
    llrs = np.where(labels, np.float32(6), np.float32(-6)) + np.float32(12**0.5) * normals
    return partial(fastpsr.save, fastpsr.Scores.from_labels(llrs, labels, speakers=sides), path)


def intervals(path: Path) -> Job:
    import fastpsr

    return lambda: fastpsr.evaluate(fastpsr.load(path), bootstrap=1000).cllr


def selection(path: Path) -> Job:
    import fastpsr

    return lambda: fastpsr.select(fastpsr.load(path)).critical_value


def twenty_by_llreval(path: Path) -> Job:
    import h5py
    from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

    with h5py.File(path) as file:
        llrs, labels = file["scores"].astype(np.float64)[:], file["labels"][:] == 1
    tar, non = llrs[labels], llrs[~labels]
    return lambda: [tarnon_2_eer_cllr_mincllr(tar, non)[1] for _ in range(20)][-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=count, default=FULL)
    parser.add_argument("--folder", help="where to put the data: 11 bytes a trial, deleted after")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        small, large, trials = Path(folder, "small.h5"), Path(folder, "large.h5"), options.trials
        measure(make_store, small, SMALL, SMALL // 2, 1250, repeats=1, warm=False)
        measure(make_store, large, trials, trials // 100, 5000, repeats=1, warm=False)
        measure(selection, small, repeats=1, warm=False)  # to compile
        ours, theirs = race(
            Contender("", partial(intervals, small), 5),
            Contender("", partial(twenty_by_llreval, small), 5),
        )
        np.testing.assert_allclose(ours.answer, theirs.answer, rtol=1e-9)
        rows = [
            ["1,000 replicates of every metric", SMALL, ours],
            ["20 evaluations by llreval", SMALL, theirs],
            [
                "1,000 replicates of every metric",
                trials,
                measure(intervals, large, repeats=1, warm=False),
            ],
            ["`select`", trials, measure(selection, large, repeats=1, warm=False)],
        ]
    cells = [[job, f"{n:,}", found.timing, found.memory] for job, n, found in rows]
    table = markdown(["Job", "Trials", "Time", "Memory"], cells)
    publish("benchmarks.md", "resampling", f"{table}\n\n{processor()}.", full=trials == FULL)


if __name__ == "__main__":
    main()
