"""The jobs that users wait for: against the NumPy peer, another commit, or a simpler job."""

import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import data, resampling, text_import
from benchmarks.contenders import command
from benchmarks.harness import Contender, Found, Job, in_tree, measure, peak_mib, race
from benchmarks.tables import Row, agreed

USUAL = 550_000  # trials, as in VoxCeleb1-H
Prepare = Callable[[], Job]


def _classes(trials: int, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Scores in float32, made in place so that nothing else counts towards the peak of memory."""
    rng, targets = np.random.default_rng(7), round(trials * share)
    tar, non = (rng.standard_normal(n, np.float32) for n in (targets, trials - targets))
    for scores, mean, deviation in ((tar, 6, 3.5), (non, -7, 3)):
        scores *= deviation
        scores += mean
    return tar, non


def _beyond(arrays: list[np.ndarray], job: Job) -> Job:
    """The job, with a peak of memory that leaves out the caller's own arrays."""
    return lambda: Found(job(), peak_mib=peak_mib() - sum(each.nbytes for each in arrays) / 2**20)


def _fastpsr() -> Any:
    import fastpsr

    warnings.filterwarnings("ignore", category=fastpsr.FastpsrWarning)
    return fastpsr


def peer_in_memory(job: str, trials: int, share: float) -> Job:
    from threadpoolctl import threadpool_limits

    from benchmarks import numpy_peer

    threadpool_limits(1)
    np.empty(31 << 20, np.uint8)  # glibc then reuses freed arrays, as it does for fastpsr
    classes = _classes(trials, share)
    return _beyond([*classes], partial(getattr(numpy_peer, job), *classes))


def ours_in_memory(job: str, trials: int, share: float) -> Job:
    fastpsr, classes = _fastpsr(), _classes(trials, share)

    def run() -> Any:
        scores = fastpsr.Scores(*classes)
        if job == "fit":
            model = fastpsr.fit(scores)
            return [*model.weights, model.offset]
        result = fastpsr.evaluate(scores, exact_auc=job == "auc")
        return result.auc if job == "auc" else [result.eer, result.cllr, result.min_cllr]

    return _beyond([*classes], run)


def first_by(trials: int, by: str | None) -> Job:
    """Each run has a new `Scores`, so that it pays for coding the values."""
    fastpsr, rng = _fastpsr(), np.random.default_rng(7)
    values, labels = rng.integers(20, size=trials, dtype=np.uint8), np.zeros(trials, bool)
    labels[rng.integers(trials, size=trials // 100)] = True
    scores = rng.standard_normal(trials, np.float32)
    scores *= 3
    scores -= 7
    scores[labels] += 13

    def run() -> float:
        given = fastpsr.Scores.from_labels(scores, labels, conditions={"channel": values})
        return fastpsr.evaluate(given, by=by).min_cllr

    return _beyond([values, labels, scores], run)


def one_score() -> Job:
    """The mean time of a call, with a model that has a training range to check."""
    fastpsr = _fastpsr()
    model = fastpsr.fit(fastpsr.Scores(*_classes(10_000, 0.5)))

    def run() -> Found:
        start = time.perf_counter()
        llrs = [model.apply(0.5) for _ in range(500)]
        return Found(llrs[0], seconds=(time.perf_counter() - start) / len(llrs))

    return run


def on_matrices(job: str, folder: Path) -> Job:
    """Loading is part of the job."""
    fastpsr = _fastpsr()
    load = partial(fastpsr.load, folder / "a.h5", key=folder / "key.h5")
    model = fastpsr.AffineModel([0.9], 0.3)

    def fit(*others: Path, quality: list[str] | None = None, **options: Any) -> list[float]:
        found = fastpsr.fit(load(*others, **options), quality=quality)
        return [*found.weights, found.offset]

    def crossing() -> float:
        found = fastpsr.curves(load(), model)
        return np.interp(0, found.p_miss - found.p_fa, found.p_miss)

    def apply() -> int:
        fastpsr.apply(model, folder / "a.h5", output=folder / "llrs.tsv")
        (folder / "llrs.tsv").unlink()
        return 1

    meta = folder / "meta.csv"
    return {
        "quality": partial(fit, meta=meta, quality=["enrol_duration", "test_duration"]),
        "fusion": partial(fit, folder / "b.h5"),
        "errors": lambda: [t.cost for t in fastpsr.worst(load(meta=meta), model).trials],
        "curves": crossing,
        "apply": apply,
    }[job]


def with_empty_cache(*words: object, **variables: str) -> Job:
    def run() -> Found:
        with tempfile.TemporaryDirectory() as empty:
            return command(*words, NUMBA_CACHE_DIR=empty, **variables)()

    return run


def importing(folder: Path) -> Job:
    job = text_import.with_fastpsr(folder)

    def run() -> Found:
        start = time.perf_counter()
        job()
        seconds = time.perf_counter() - start
        for store in folder.glob("*.h5"):
            store.unlink()
        return Found(None, seconds=seconds)

    return run


class Waits:
    """`trees` has this checkout and then the other. Only the rows that are run make their data."""

    def __init__(self, folder: Path, trees: dict[str, Path], trials: int) -> None:
        self.folder, self.trees, self.trials = folder, trees, trials
        self.made = cache(self._made)

    def rows(self, only: str) -> Iterator[Row]:
        large, tenth = self.trials, self.trials // 10
        rows: dict[str, Callable[[str], Row]] = {}
        for job, trials, share in (
            *((job, large, 0.01) for job in ("evaluate", "fit", "auc")),
            ("auc", large, 0.5),
            *((job, USUAL, 0.5) for job in ("evaluate", "fit")),
        ):
            name = "Exact AUC" if job == "auc" else f"`{job}`"
            title = f"{name}, {trials:,} trials in memory, {100 * share:g} % targets"
            rows[title] = partial(self._against_numpy, job, trials, share)
        rows |= {
            f"`fastpsr evaluate`, {USUAL:,} trials of CSV": partial(self._command, "evaluate"),
            f"`fastpsr fit`, {USUAL:,} trials of CSV": partial(self._command, "fit"),
            "The first `fastpsr evaluate`, with an empty cache": self._first_command,
        }
        for job, title, trials in (
            ("quality", "`fit` with two quality measures", large),
            ("fusion", "`fit` of a fusion of two", large),
            ("errors", "`errors`", large),
            ("curves", "`curves`", large),
            ("apply", "`apply` to a .tsv", tenth),
        ):
            rows[f"{title}, matrix of {trials:,} trials"] = partial(self._matrices, job, trials)
        rows |= {
            f"The first `evaluate(by=)`, {large // 2:,} trials, 20 values": self._by,
            f"`import` of {large:,} trials of text, shuffled key": self._import,
            "`model.apply` of one score": lambda job: self._in_both(job, one_score, 5),
        }
        for source in (resampling.MATRIX, resampling.SCATTERED):
            for title, work in resampling.JOBS.items():
                rows[f"{title}, {source}, {large:,} trials"] = partial(
                    self._resampling, work, source
                )
        return (row(title) for title, row in rows.items() if only in title)

    def _made(self, make: Callable[[Path, int], Job], trials: int) -> Path:
        (own := self.folder / f"{make.__module__}.{make.__name__}_{trials}").mkdir()
        _, other = self.trees.values()  # a later commit reads its stores, but not the reverse
        measure(in_tree, other, partial(make, own, trials), repeats=1, warm=False)
        os.sync()
        return own

    def _against_numpy(self, job: str, trials: int, share: float, title: str) -> Row:
        repeats = 25 if trials <= USUAL else 5
        ours, peer = (
            partial(each, job, trials, share) for each in (ours_in_memory, peer_in_memory)
        )
        both = race(Contender("fastpsr", ours, repeats), Contender("NumPy", peer, repeats))
        return agreed(title, *both, 4 if job == "fit" else 6)

    def _command(self, name: str, title: str, run: Callable[..., Job] = command) -> Row:
        words = ["fastpsr", name, self.made(data.make_csv, USUAL) / "trials.csv"]
        words += ["-o", self.folder / "model.json"] * (name == "fit")
        is_warm = run is command
        runs = {n: partial(run, *words, PYTHONPATH=str(tree)) for n, tree in self.trees.items()}
        return Row(
            title, *race(*(Contender(n, runs[n], 9 if is_warm else 2, is_warm) for n in runs))
        )

    def _first_command(self, title: str) -> Row:
        return self._command("evaluate", title, with_empty_cache)

    def _matrices(self, job: str, trials: int, title: str) -> Row:
        prepare = partial(on_matrices, job, self.made(data.make_matrices, trials))
        return self._in_both(title, prepare, 3)

    def _in_both(self, title: str, prepare: Prepare, repeats: int) -> Row:
        each = {name: partial(in_tree, tree, prepare) for name, tree in self.trees.items()}
        for own in each.values():  # compiling takes memory, so another process does it
            measure(own, repeats=1, warm=False)
        return agreed(title, *race(*(Contender(n, own, repeats) for n, own in each.items())), 7)

    def _resampling(self, work: Callable[[Any], list[float]], source: str, title: str) -> Row:
        """One run of each, since the other commit may take minutes. Smaller sets compile first."""
        folder = self.made(resampling.make_files, self.trials)
        job = partial(resampling.ours, work, folder)
        found = []
        for name, tree in self.trees.items():
            is_ours = not found
            warm_up = partial(job, source if is_ours else resampling.MEDIUM)
            measure(in_tree, tree, warm_up, repeats=1, warm=False)
            found += race(Contender(name, partial(in_tree, tree, partial(job, source)), 1, False))
        return Row(title, *found)

    def _by(self, title: str) -> Row:
        by, pooled = (partial(first_by, self.trials // 2, name) for name in ("channel", None))
        measure(by, repeats=1, warm=False)
        both = race(Contender("fastpsr", by, 5), Contender("pooled", pooled, 5))
        return agreed(title, *both, 12, is_cost=True)

    def _import(self, title: str) -> Row:
        whole, tenth = (
            partial(importing, self.made(text_import.make_files, trials))
            for trials in (self.trials, self.trials // 10)
        )
        both = race(Contender("fastpsr", whole, 2, False), Contender("a tenth", tenth, 3))
        return Row(title, *both, is_cost=True)
