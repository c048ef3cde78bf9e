"""Fits and evaluations straight from embeddings.

python -m benchmarks.embeddings [--vectors 15500] [--no-peers]
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import contenders
from benchmarks.harness import Contender, Found, Job, race
from benchmarks.tables import Row, agreed, table, timed

FULL, LARGE = 15_500, 50_000
DIMENSIONS, SPEAKERS, COHORT, TOP, TILE = 256, 150, 5994, 300, 1024


def make_files(folder: Path, vectors: int) -> None:
    """Speakers' means with noise, for an EER of about 1 %."""
    rng = np.random.default_rng(0)
    speakers = rng.integers(SPEAKERS, size=vectors)
    x = rng.normal(size=(SPEAKERS, DIMENSIONS))[speakers] + rng.normal(
        0, 1.6, (vectors, DIMENSIONS)
    )
    np.save(folder / "x.npy", x.astype(np.float32))
    np.save(folder / "speakers.npy", speakers)
    np.save(folder / "cohort.npy", rng.standard_normal((COHORT, DIMENSIONS), np.float32))


def ours(job: str, folder: Path, as_norm: bool) -> Job:
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)
    normalising = {"cohort": folder / "cohort.npy", "top": TOP} if as_norm else {}

    def run() -> Found:
        scores = fastpsr.Scores.from_embeddings(
            folder / "x.npy", speakers=folder / "speakers.npy", **normalising
        )
        if job == "Fit":
            model = fastpsr.fit(scores)
            return Found([*model.weights, model.offset], model.training.passes)
        result = fastpsr.evaluate(scores)
        return Found([result.eer, result.cllr, result.min_cllr], result.passes)

    return run


def bare_product(folder: Path) -> Job:
    x, out = np.load(folder / "x.npy"), np.empty(TILE * TILE, np.float32)
    other = x.copy()  # or NumPy would take a slower path for the tiles on the diagonal

    def run() -> None:
        for top in range(0, len(x), TILE):
            for left in range(top, len(x), TILE):
                rows, columns = x[top : top + TILE], other[left : left + TILE]
                tile = out[: len(rows) * len(columns)].reshape(len(rows), -1)
                np.matmul(rows, columns.T, out=tile)

    return run


def numpy_scores(folder: Path, as_norm: bool) -> tuple[np.ndarray, np.ndarray]:
    """The targets' and the non-targets', a band of rows at a time."""
    x, cohort, speakers = (np.load(folder / f"{name}.npy") for name in ("x", "cohort", "speakers"))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    if as_norm:
        cohort /= np.linalg.norm(cohort, axis=1, keepdims=True)
        nearest = np.partition(x @ cohort.T, -TOP, axis=1)[:, -TOP:]
        mean, spread = nearest.mean(axis=1), nearest.std(axis=1)
    tar, non, numbers = [], [], np.arange(len(x))
    for top in range(0, len(x), TILE):
        rows, rest = slice(top, top + TILE), slice(top, None)
        s = x[rows] @ x[rest].T
        if as_norm:
            s = ((s - mean[rows, None]) / spread[rows, None] + (s - mean[rest]) / spread[rest]) / 2
        is_pair, is_same = (
            numbers[rows, None] < numbers[rest],
            speakers[rows, None] == speakers[rest],
        )
        tar.append(s[is_pair & is_same])
        non.append(s[is_pair & ~is_same])
    return np.concatenate(tar, dtype=float), np.concatenate(non, dtype=float)


def peer(job: str, folder: Path, as_norm: bool) -> Job:
    if job == "Fit":
        return lambda: contenders.scikit_learn_fit(numpy_scores(folder, as_norm), "lbfgs")()
    return lambda: contenders.llreval(numpy_scores(folder, as_norm))()


def rows(folder: Path, vectors: int, *, with_peers: bool) -> Iterator[Row]:
    jobs = {
        job + (", AS-norm" if as_norm else ""): (job, folder, as_norm)
        for as_norm in (False, True)
        for job in ("Fit", "Evaluate")
    }
    bare = timed(bare_product, folder, name="the bare product", repeats=7)
    make_files(folder, vectors)
    race(*(timed(ours, *job, repeats=1)._replace(warm=False) for job in jobs.values()))  # compiles
    *found, product = race(*(timed(ours, *job, repeats=7) for job in jobs.values()), bare)
    small = dict(zip(jobs, found, strict=True))
    for title, result in small.items():
        yield Row(title, result, product, is_cost=True)
    for (title, job), result in zip(jobs.items(), found, strict=True) if with_peers else ():
        name = "NumPy and " + ("scikit-learn lbfgs" if job[0] == "Fit" else "llreval")
        (other,) = race(Contender(name, partial(peer, *job), 1, warm=False))
        yield agreed(title, result, other, 3 if job[0] == "Fit" else 5)

    make_files(folder, many := vectors * LARGE // FULL)
    for title in list(jobs)[2:]:
        once = timed(ours, *jobs[title], repeats=1)._replace(warm=False)
        both = race(once, bare._replace(repeats=1))
        # The speakers are other draws of the same kind, so the answers are only near.
        np.testing.assert_allclose(both[0].answer[0], small[title].answer[0], rtol=0.1)
        yield Row(f"{title}, {many:,} vectors: {many * (many - 1) // 2:,} trials", *both, True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=int, default=FULL)
    parser.add_argument("--no-peers", action="store_true", help="they need 9 GiB and many minutes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        found = rows(Path(folder), options.vectors, with_peers=not options.no_peers)
        table("embeddings", found, full=options.vectors == FULL and not options.no_peers)


if __name__ == "__main__":
    main()
