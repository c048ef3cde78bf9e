"""Time and memory at three sizes, and Dask against threads.

python -m benchmarks.scale [--trials 1.2G] [--folder DIR]
"""

import argparse
import os
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.harness import (
    Contender,
    Found,
    Job,
    Measurement,
    markdown,
    measure,
    peak_mib,
    publish,
    race,
)
from fastpsr.cli.parsing import count

FULL = 1_200_000_000
JOBS = ("fit", "evaluate", "sweep", "apply")


def make_store(path: Path, trials: int) -> Job:
    import fastpsr

    return partial(fastpsr.simulate, path, trials)


def job(name: str, path: Path, client: Any = None) -> Job:
    import fastpsr

    model, output = fastpsr.AffineModel([0.2], 1.0), path.with_name("llrs.h5")

    def run() -> Found:
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        if name == "apply":
            answer = fastpsr.apply(model, path, output=output)
        else:
            scores = fastpsr.load(path)
            more = {"fit": [], "evaluate": [model], "sweep": [scores]}[name]
            answer = getattr(fastpsr, name)(scores, *more, executor=client).to_dict()
        seconds = time.perf_counter() - start
        workers = max(client.run(peak_mib).values()) if client else None
        return Found(answer, answer.get("passes"), workers, seconds)

    return run


def plain_write(folder: Path, size: int) -> Job:
    path, data = Path(folder, "llrs.h5"), os.urandom(1 << 22)

    def run() -> Found:
        path.unlink(missing_ok=True)
        start = time.perf_counter()
        with path.open("wb", buffering=0) as stream:
            for at in range(0, size, len(data)):
                stream.write(data)
                os.posix_fadvise(stream.fileno(), at, len(data), os.POSIX_FADV_DONTNEED)
            os.fsync(stream.fileno())
        return Found(None, seconds=time.perf_counter() - start)

    return run


def on_cluster(name: str, path: Path, address: str) -> Job:
    from distributed import Client

    return job(name, path, Client(address))


def by_size(paths: dict[int, Path]) -> str:
    def row(title: str, cells: list[str], found: list[Measurement]) -> list[str]:
        return [title, *cells, f"{found[2].seconds / found[1].seconds:.1f}×"]

    rows, (_, middle, _) = [], paths.values()
    for name in JOBS:
        measure(job, name, middle, repeats=1, warm=False)  # to compile
        found = race(*(Contender("", partial(job, name, path), 3) for path in paths.values()))
        rows.append(row(f"`{name}`", [f"{each.timing}, {each.memory}" for each in found], found))
    writes = (partial(plain_write, middle.parent, 9 * size) for size in paths)
    found = race(*(Contender("", write, 3, warm=False) for write in writes))
    rows.append(row("Only writing as many bytes as `apply`", [f.timing for f in found], found))
    return markdown(["Job", *(f"{size:,} trials" for size in paths), "Last step"], rows)


def against_threads(paths: dict[int, Path]) -> str:
    from distributed import LocalCluster

    rows, local = [], {"host": "127.0.0.1", "dashboard_address": None}
    allocator = {"MALLOC_TRIM_THRESHOLD_": str(64 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
    with mock.patch.dict(os.environ, allocator):  # for the workers alone
        cluster = LocalCluster(n_workers=2, threads_per_worker=1, **local)
    with cluster:
        for (size, path), name in product(paths.items(), JOBS[:2]):
            threads, dask = race(
                Contender("", partial(job, name, path), 3),
                Contender("", partial(on_cluster, name, path, cluster.scheduler_address), 3),
            )
            assert threads.answer == dask.answer
            ratio = f"{dask.seconds / threads.seconds:.2f}×"
            rows.append([f"`{name}`", f"{size:,}", threads.timing, dask.timing, ratio, dask.memory])
    header = ["Job", "Trials", "Two threads", "Two workers", "Ratio", "A worker's memory"]
    return markdown(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=count, default=FULL)
    parser.add_argument("--only-dask", action="store_true")
    parser.add_argument("--folder", help="where to put the data: 14 bytes a trial, deleted after")
    options = parser.parse_args()
    sizes, full = [options.trials // n for n in (100, 10, 1)], options.trials == FULL
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        paths = {size: Path(folder, f"{size}.h5") for size in sizes}
        for size, path in paths.items():
            measure(make_store, path, size, repeats=1, warm=False)
        os.sync()
        if not options.only_dask:
            publish("benchmarks.md", "sizes", by_size(paths), full=full)
        publish(
            "benchmarks.md", "dask", against_threads({n: paths[n] for n in sizes[1:]}), full=full
        )


if __name__ == "__main__":
    main()
