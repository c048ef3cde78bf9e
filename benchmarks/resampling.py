"""The time and memory of the jobs that resample speakers.

python -m benchmarks.resampling [--trials 120M] [--folder DIR] [--only WORDS]
"""

import argparse
import math
import os
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import FULL, voxceleb_ids, write_bosaris
from benchmarks.harness import Job, markdown, measure, processor
from benchmarks.speakers import draw

SPEAKERS, EFFECT = 2019, 0.3
MATRIX, SCATTERED = "matrix and key", "shuffled list"
MEDIUM, SMALL = "500,000 trials", "2,000 trials"
STORES = {SCATTERED: "scattered.h5", MEDIUM: "medium.h5", SMALL: "few.h5"}


def as_llrs(normals: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.where(labels, np.float32(6), np.float32(-6)) + np.float32(12**0.5) * normals


def make_files(folder: Path, trials: int) -> Job:
    """A matrix with its key, a store of the same trials in random order, and two small stores."""
    import fastpsr

    def save(name: str, llrs: np.ndarray, labels: np.ndarray, speakers: Any) -> None:
        scores = fastpsr.Scores.from_labels(llrs, labels, speakers=speakers)
        fastpsr.save(scores, folder / STORES[name])

    def job() -> None:
        rng, side = np.random.default_rng(0), round(math.sqrt(trials))
        for name, sizes in ((MEDIUM, (1250, 250_000, 250_000)), (SMALL, (40, 400, 1600))):
            normals, labels, speakers = draw(rng, *sizes, EFFECT)
            save(name, as_llrs(normals, labels), labels, speakers)

        rows, columns = ((rng.permutation(side) % SPEAKERS).astype(np.int16) for _ in range(2))
        labels = rows[:, None] == columns
        own, others = rng.standard_normal((2, SPEAKERS), np.float32) * np.float32(EFFECT**0.5)
        others *= np.float32(0.5**0.5)
        normals = np.where(labels, own[columns], others[rows, None] + others[columns])
        normals += (1 - EFFECT) ** 0.5 * rng.standard_normal(labels.shape, np.float32)
        llrs, ids = as_llrs(normals, labels), [voxceleb_ids(each, rng) for each in (rows, columns)]
        key = np.where(labels, np.int8(1), np.int8(-1))
        write_bosaris(folder / "speakers.h5", ids, scores=llrs, score_mask=np.ones_like(key))
        write_bosaris(folder / "speakers_key.h5", ids, trial_mask=key)

        cells = rng.permutation(np.arange(labels.size, dtype=np.uint32))
        sides = rows[cells // side], columns[cells % side]
        save(SCATTERED, llrs.take(cells), sides[0] == sides[1], sides)
        os.sync()

    return job


def intervals(scores: Any) -> list[float]:
    import fastpsr

    found = fastpsr.evaluate(scores, bootstrap=1000).intervals
    return [*found["cllr"], *found["eer"]]


def comparison(scores: Any) -> list[float]:
    import fastpsr

    models = fastpsr.AffineModel([1.0], 0.0), fastpsr.AffineModel([0.9], 0.2)
    return list(fastpsr.compare(scores, models).intervals["cllr"])


def cross_validation(scores: Any) -> list[float]:
    import fastpsr

    return [fastpsr.evaluate(fastpsr.cross_validate(scores, folds=6)).cllr]


def selection(scores: Any) -> list[float]:
    import fastpsr

    choice = fastpsr.select(scores)
    return [choice.chosen.c_primary, choice.critical_value]


JOBS = {
    "1,000 bootstrap replicates": intervals,
    "`compare` of two models": comparison,
    "`cross_validate` with six folds, then `evaluate`": cross_validation,
    "`select`": selection,
}


def ours(work: Callable[[Any], list[float]], folder: Path, source: str) -> Job:
    """Loading is part of the time."""
    import fastpsr

    warnings.filterwarnings("ignore", category=fastpsr.FastpsrWarning)
    if source == MATRIX:
        key = {"key": folder / "speakers_key.h5", "speaker_pattern": "^[^/]+"}
        return lambda: work(fastpsr.load(folder / "speakers.h5", **key))
    return lambda: work(fastpsr.load(folder / STORES[source]))


def jobs(folder: Path) -> dict[str, Callable[[], Job]]:
    """Each job on each of the files of `make_files`."""
    return {
        f"{title}, {source}": partial(ours, work, folder, source)
        for title, work in JOBS.items()
        for source in (SMALL, MEDIUM, MATRIX, SCATTERED)
    }


def twenty_by_llreval(path: Path) -> Job:
    import h5py
    from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

    with h5py.File(path) as file:
        llrs, labels = file["scores"].astype(np.float64)[:], file["labels"][:] == 1
    tar, non = llrs[labels], llrs[~labels]
    return lambda: [tarnon_2_eer_cllr_mincllr(tar, non)[1] for _ in range(20)][-1]


def main() -> None:
    from fastpsr.cli.parsing import count

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=count, default=FULL)
    parser.add_argument("--folder", help="where to put the data: 15 bytes a trial, deleted after")
    parser.add_argument("--only", default="", help="run the rows whose titles have these words")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        measure(make_files, folder, options.trials, repeats=1, warm=False)
        for title, prepare in jobs(folder).items():
            if options.only in title:
                is_small = title.endswith((SMALL, MEDIUM))
                if not is_small:  # to compile, in a process whose memory is not counted
                    measure(prepare, repeats=1, warm=False)
                rows.append((title, measure(prepare, repeats=3 if is_small else 1, warm=is_small)))
        if options.only in (title := f"20 evaluations by llreval, {MEDIUM}"):
            peer = partial(twenty_by_llreval, folder / STORES[MEDIUM])
            rows.append((title, measure(peer, repeats=3, warm=True)))
    cells = [[title, found.timing, found.memory] for title, found in rows]
    sizes = f"The matrix and the list have {options.trials:,} trials of {SPEAKERS:,} speakers."
    text = f"{markdown(['Job', 'Time', 'Memory'], cells)}\n\n{sizes} {processor()}."
    print(text)


if __name__ == "__main__":
    main()
