"""Trained back ends: accuracy on public data, and speed. At full size this writes into docs/.

python -m benchmarks.backends [--scale 1] [--only accuracy|speed]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.embeddings import DIMENSIONS, FULL, make_files
from benchmarks.harness import Found, Job, Measurement, markdown, processor, publish, race
from benchmarks.tables import timed

REAL = Path(__file__).parent.parent.parent / "shared" / "real"
TRAINING, TRAINING_SPEAKERS, KEPT, PAIRS = 1_000_000, 6000, 200, 2000


def command(*words: object) -> dict:
    line = [sys.executable, "-m", "fastpsr", *map(str, words), "--json"]
    return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)


def speech_sets(real: Path, folder: Path) -> dict[str, Path]:
    """A file for each split of speechocean762, and for its adults and its children."""
    import pandas as pd

    with np.load(real / "speechocean762/vectors.npz") as file:
        ids, x = file["ids"], file["x"]
    meta = pd.read_csv(real / "speechocean762/meta.csv").set_index("utt").loc[ids]
    files = {}
    for split in ("train", "test"):
        for group in ("", "adult", "child"):
            rows = ((meta.split == split) & meta.group.str.startswith(group)).to_numpy()
            path = files[split + group] = folder / f"{split}{group}.npz"
            speakers = meta.speaker.to_numpy(str)[rows]
            np.savez(path, ids=ids[rows], x=x[rows], speaker=speakers)
    return files


def glass_items(real: Path, folder: Path, name: str) -> Path:
    """Each item is a model, of the rows that have its fragments."""
    import pandas as pd

    items = pd.read_csv(real / f"glass/{name}.csv").groupby("Item").indices
    lines = (f"item{item} {' '.join(map(str, rows))}\n" for item, rows in items.items())
    (path := folder / f"{name}.txt").write_text("".join(lines))
    return path


def accuracy(real: Path, folder: Path) -> Iterator[list[str]]:
    """From the command line, with no tuning options."""
    speech = speech_sets(real, folder)
    training, triplo, duplo = (
        f"{real}/glass/{name}.csv:K39..Pb208" for name in ("training", "triplo", "duplo")
    )
    items = "--speakers", "Item"
    lists = [glass_items(real, folder, name) for name in ("triplo", "duplo")]
    # Two items have a fragment in both files, and only a key keeps such a pair among the trials.
    models, tests = ([line.split()[0] for line in own.read_text().splitlines()] for own in lists)
    (key := folder / "key.txt").write_text("".join(f"{m} {t}\n" for m in models for t in tests))
    glass = ["--embeddings", triplo, "--test-embeddings", duplo, *items]
    glass += ["--ids", "", "--enrolments", ",".join(map(str, lists)), "--key", key]
    adults, children = [speech["trainadult"]], ["--embeddings", speech["testchild"]]
    adapted = [*adults, "--adapt", speech["trainchild"]]
    kinds = "cosine", "lda", "plda"
    jobs = [
        *(("glass", kind, [training, *items], glass) for kind in kinds),
        *(("speech", k, [speech["train"]], ["--embeddings", speech["test"]]) for k in kinds),
        ("adults to children", "plda", adults, children),
        ("adults to children, `--adapt`", "plda", adapted, children),
        ("and `--adapt-covariances`", "plda", [*adapted, "--adapt-covariances"], children),
    ]
    for title, kind, to_train, to_test in jobs:
        made = command("backend", "--embeddings", *to_train, "--kind", kind, "-o", folder / "b.h5")
        found = command("evaluate", *to_test, "--backend", folder / "b.h5")
        shape = f"{made['dimensions']}" + ", length 1" * (kind == "plda" and made["length_norm"])
        trials = f"{found['n_tar']:,} and {found['n_non']:,}"
        figures = f"{found['min_cllr']:.4f}", f"{100 * found['eer']:.2f} %"
        yield [title, trials, kind, shape, *figures]


def labelled(vectors: int, speakers: int) -> tuple[np.ndarray, np.ndarray]:
    """Like those of `make_files`, made in place so that the peak of memory is the job's."""
    rng = np.random.default_rng(1)
    who = rng.integers(speakers, size=vectors)
    means = rng.standard_normal((speakers, DIMENSIONS), np.float32)
    x = rng.standard_normal((vectors, DIMENSIONS), np.float32)
    for start in range(0, vectors, 4096):
        rows = slice(start, start + 4096)
        x[rows] = 1.6 * x[rows] + means[who[rows]]
    return x, who


def fit(folder: Path, backend: Path | None) -> Job:
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)

    def run() -> Found:
        files = {"speakers": folder / "speakers.npy", "backend": backend}
        model = fastpsr.fit(fastpsr.Scores.from_embeddings(folder / "x.npy", **files))
        return Found(model.weights[0], model.training.passes)

    return run


def train(vectors: int, speakers: int, length_norm: bool | None) -> Job:
    import fastpsr

    x, who = labelled(vectors, speakers)
    options = {"dimensions": KEPT, "length_norm": length_norm}
    return lambda: fastpsr.fit_backend(x, who, **options).dimensions


def scatter(vectors: int, speakers: int) -> Job:
    x = labelled(vectors, speakers)[0].astype(np.float64)
    return lambda: (x.T @ x)[0, 0]


def one_pair(folder: Path, backend: Path, *, is_prepared: bool) -> Job:
    """The time is that of one call, for pairs that differ."""
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)
    x, who = (np.load(folder / f"{name}.npy")[:500] for name in ("x", "speakers"))
    scores = fastpsr.Scores.from_embeddings(x, speakers=who, backend=backend)
    model = fastpsr.fit(scores, regularize=1e-6)
    scorer = fastpsr.Scorer(model, backend)
    enrol = scorer.prepare(x[0]) if is_prepared else x[0]
    expected = model.apply(scores.arrays()[0][: len(x) - 1])
    np.testing.assert_allclose([scorer.llr(enrol, test) for test in x[1:]], expected, atol=1e-9)
    tests = [x[1 + number % (len(x) - 1)] for number in range(PAIRS)]

    def run() -> Found:
        start = time.perf_counter()
        total = sum(scorer.llr(enrol, test) for test in tests)
        return Found(total, seconds=(time.perf_counter() - start) / PAIRS)

    return run


def against(title: str, ours: Measurement, other: Measurement) -> list[str]:
    """By the fastest runs, since BLAS's threads suffer far more than ours on a busy machine."""
    ratio = f"{min(ours.times) / min(other.times):.2f}× its time"
    return [title, ours.timing, ours.memory, other.name, other.timing, other.memory, ratio]


def speed(folder: Path, scale: float) -> Iterator[list[str]]:
    import fastpsr

    make_files(folder, vectors := round(FULL * scale**0.5))
    x, who = labelled(20_000, 2000)
    backend = folder / "plda.h5"
    fastpsr.fit_backend(x, who, dimensions=DIMENSIONS, length_norm=True).save(backend)
    jobs = (
        timed(fit, folder, backend, repeats=7),
        timed(fit, folder, None, name="cosines", repeats=7),
    )
    race(*(job._replace(repeats=1, warm=False) for job in jobs))  # which compiles
    yield against(f"Fit to all pairs of {vectors:,} vectors, by PLDA", *race(*jobs))

    size = round(TRAINING * scale), round(TRAINING_SPEAKERS * scale)
    title = f"Train on {size[0]:,} vectors ({size[0] * DIMENSIONS * 4 / 2**20:,.0f} MiB)"
    chosen, scaled, bare = race(
        timed(train, *size, None, repeats=3),
        timed(train, *size, True, repeats=3),
        timed(scatter, *size, name="`x.T @ x` in float64", repeats=3),
    )
    yield against(f"{title}, `dimensions={KEPT}`", chosen, bare)
    yield against("and `length_norm=True`", scaled, bare)

    for title, is_prepared in ("`Scorer.llr`", False), ("with one side prepared", True):
        (found,) = race(timed(partial(one_pair, is_prepared=is_prepared), folder, backend))
        yield [title, f"{found.seconds * 1e6:.0f} µs", *[""] * 5]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the trials, and of the training")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "speed" and REAL.is_dir():
            header = ["Data", "Targets and non-targets", "Kind", "Dimensions", "minCllr", "EER"]
            rows = list(accuracy(REAL, Path(folder)))
            publish("backends.md", "accuracy", markdown(header, rows), full=True)
        if options.only != "accuracy":
            header = ["Job", "Time", "Memory", "Against", "Time", "Memory", "Ratio"]
            text = markdown(header, list(speed(Path(folder), options.scale)))
            publish("backends.md", "speed", f"{text}\n\n{processor()}.", full=options.scale == 1)


if __name__ == "__main__":
    main()
