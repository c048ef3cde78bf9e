"""Identification from stored scores and from embeddings.

python -m benchmarks.identification [--trials 120M] [--gallery 1M] [--probes 10k]
"""

import argparse
import math
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Job, race
from benchmarks.tables import Row, table, timed
from fastpsr.cli.parsing import count

TRIALS, GALLERY, PROBES = 120_000_000, 1_000_000, 10_000
DIMENSIONS, TILE, RANKS, FPIR = 256, 1024, (1, 10), 0.01


def make_scores(folder: Path, trials: int) -> list[float]:
    """A matrix in which half the probes are mated, and a store of its trials. Returns the rates."""
    import fastpsr

    rng, probes = np.random.default_rng(0), math.isqrt(trials * 5 // 6)
    shape, mated = (trials // probes, probes), np.arange(0, probes, 2)
    matrix = np.lib.format.open_memmap(folder / "matrix.npy", "w+", np.float32, shape)
    for top in range(0, len(matrix), TILE):
        rng.standard_normal(dtype=np.float32, out=matrix[top : top + TILE])
    matrix[mated, mated] += 5
    fastpsr.save(stored(folder, "matrix"), folder / "list.h5")
    mates = np.full(probes, np.inf)
    mates[mated] = matrix[mated, mated]
    bands = (matrix[top : top + TILE] for top in range(0, len(matrix), TILE))
    ranks = sum((band >= mates).sum(axis=0) for band in bands)
    return rates(mates[mated], ranks[mated], matrix.max(axis=0)[1::2])


def rates(mates: np.ndarray, ranks: np.ndarray, highest: np.ndarray) -> list[float]:
    rejected = np.sort(highest)[::-1][int(FPIR * len(highest))]
    return [*(np.mean(ranks <= rank) for rank in RANKS), np.mean((mates <= rejected) | (ranks > 1))]


def stored(folder: Path, layout: str):
    import fastpsr

    if layout == "list":
        return fastpsr.load(folder / "list.h5")
    matrix = np.load(folder / "matrix.npy", mmap_mode="r")
    rows, columns = map(np.arange, matrix.shape)
    people = rows, np.where(columns % 2, -columns, columns)
    return fastpsr.Scores.from_matrix(matrix, speakers=people)


def identified(scores, **more) -> list[float]:
    import fastpsr

    result = fastpsr.identify(scores, ranks=RANKS, at_fpir=FPIR, **more)
    return [*(each.rate for each in result.ranks), result.open_set[0].fnir]


def of_scores(job: str, folder: Path, layout: str) -> Job:
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)
    scores = stored(folder, layout)
    return lambda: identified(scores) if job == "identify" else fastpsr.evaluate(scores).eer


def make_vectors(folder: Path, gallery: int, probes: int) -> None:
    """Every second probe is a noisy copy of the gallery's vector with its number."""
    rng = np.random.default_rng(0)
    x, y = (rng.standard_normal((size, DIMENSIONS), np.float32) for size in (gallery, probes))
    y[::2] = 2.5 * y[::2] + x[:probes:2]
    np.save(folder / "gallery.npy", x)
    np.save(folder / "probes.npy", y)


def of_vectors(folder: Path, gallery: int, probes: int, swapped: bool) -> Job:
    """It includes reading the vectors and labelling the trials."""
    import fastpsr

    numbers, order = np.arange(probes), slice(None, None, -1 if swapped else 1)
    people = (np.arange(gallery), np.where(numbers % 2, -numbers, numbers))[order]
    files = (folder / "gallery.npy", folder / "probes.npy")[order]
    side = "enrol" if swapped else "test"
    return lambda: identified(fastpsr.Scores.from_embeddings(*files, speakers=people), probes=side)


def bare_product(folder: Path) -> Job:
    x, y = (np.load(folder / f"{name}.npy") for name in ("gallery", "probes"))
    out = np.empty(TILE * TILE, np.float32)

    def run() -> None:
        for top in range(0, len(x), TILE):
            for left in range(0, len(y), TILE):
                rows, columns = x[top : top + TILE], y[left : left + TILE]
                tile = out[: len(rows) * len(columns)].reshape(len(rows), -1)
                np.matmul(rows, columns.T, out=tile)

    return run


def numpy_rates(folder: Path) -> list[float]:
    x, y = (np.load(folder / f"{name}.npy") for name in ("gallery", "probes"))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    y /= np.linalg.norm(y, axis=1, keepdims=True)
    mated = np.arange(0, len(y), 2)
    mates, ranks, highest = np.vecdot(x[mated], y[mated]), 1, -np.inf
    for top in range(0, len(x), TILE):
        band = x[top : top + TILE] @ y.T
        own = mated[(mated >= top) & (mated < top + TILE)]
        band[own - top, own] = -np.inf
        ranks = ranks + (band[:, ::2] >= mates).sum(axis=0)
        highest = np.maximum(highest, band.max(axis=0)[1::2])
    return rates(mates, ranks, highest)


def rows(folder: Path, trials: int, gallery: int, probes: int) -> Iterator[Row]:
    expected = make_scores(folder, trials)
    for layout in ("matrix", "list"):
        ours, other = race(
            timed(of_scores, "identify", folder, layout, repeats=5),
            timed(of_scores, "evaluate", folder, layout, name="`evaluate`", repeats=5),
        )
        np.testing.assert_allclose(ours.answer, expected, rtol=0, atol=1e-12)
        yield Row(f"Identify, a {layout} of {trials:,} trials", ours, other, is_cost=True)

    make_vectors(folder, *(small := (max(gallery // 50, probes), probes)))
    race(timed(of_vectors, folder, *small, False, repeats=1)._replace(warm=False))  # compiles
    make_vectors(folder, gallery, probes)
    expected = numpy_rates(folder)
    jobs = [timed(of_vectors, folder, gallery, probes, each, repeats=1) for each in (False, True)]
    jobs.append(timed(bare_product, folder, name="the bare product", repeats=1))
    *found, product = race(*(each._replace(warm=False) for each in jobs))
    for ours, how in zip(found, ("", ", sides swapped"), strict=True):
        # BLAS rounds otherwise, which could swap two close scores in a search.
        np.testing.assert_allclose(ours.answer, expected, rtol=0, atol=2.1 / probes)
        yield Row(f"Identify {probes:,} probes in {gallery:,} vectors{how}", ours, product, True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("trials", TRIALS), ("gallery", GALLERY), ("probes", PROBES)):
        parser.add_argument(f"--{name}", type=count, default=default)
    sizes = tuple(vars(parser.parse_args()).values())
    with tempfile.TemporaryDirectory() as folder:
        table("identification", rows(Path(folder), *sizes), full=sizes == (TRIALS, GALLERY, PROBES))


if __name__ == "__main__":
    main()
