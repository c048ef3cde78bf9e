"""What the form of a file, weights and groups cost, against the plain file or the pooled job."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import contenders as jobs
from benchmarks.contenders import Files
from benchmarks.data import GROUPS
from benchmarks.harness import race
from benchmarks.tables import Row, agreed, timed

JOBS = (("Fit", jobs.our_fit), ("Evaluate", jobs.our_evaluation))


def harder_files(folder: Path) -> Iterator[Row]:
    main, matrix = folder / "main.h5", folder / "matrix.h5"
    same_trials = {
        "BOSARIS matrix and key": Files(matrix, folder / "key.h5"),
        "the same, with the key's ids shuffled": Files(matrix, folder / "shuffled_key.h5"),
        "a store from `import`": folder / "store.h5",
    }
    reweighted = {
        "a store with weights": folder / "weighted.h5",
        "a store, with `--equalize`": Files(folder / "groups.h5", equalize="of2"),
    }
    for job, prepare in JOBS:
        sources = same_trials | reweighted
        plain, *results = race(
            timed(prepare, main, name="the plain file", repeats=7),
            *(timed(prepare, source, repeats=7) for source in sources.values()),
        )
        for title, result in zip(sources, results, strict=True):
            row = partial(agreed, digits=8) if title in same_trials else Row
            yield row(f"{job}: {title}", result, plain, is_cost=True)
        gzip, read, cold = race(
            timed(prepare, folder / "gzip.h5", repeats=3),
            timed(jobs.h5py_read, folder / "gzip.h5", name="h5py reading it once", repeats=3),
            timed(jobs.cold, prepare, main, repeats=3),
        )
        yield agreed(f"{job}: cold page cache", cold, plain, 8, is_cost=True)
        yield agreed(f"{job}: gzip HDF5", gzip, plain, 8, is_cost=True)._replace(other=read)


def groups(folder: Path) -> Iterator[Row]:
    path = folder / "groups.h5"
    for (job, prepare), sizes in zip(JOBS, (GROUPS[:2], GROUPS), strict=True):
        pooled, *results = race(
            timed(prepare, path, name="pooled", repeats=7),
            *(timed(jobs.our_groups, job.lower(), path, f"of{n}", repeats=3) for n in sizes),
        )
        for size, result in zip(sizes, results, strict=True):
            assert result.answer == size
            yield Row(f"{job} by {size:,} values", result, pooled, is_cost=True)
