"""The jobs of the speed benchmark. Each function loads what it needs and returns a job to time."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import Found, Job

SLOPE, OFFSET = 0.2, 1.0  # near the minimum, where a fit spends its passes


class Files(NamedTuple):
    scores: Path
    key: Path | None = None
    equalize: str | None = None


def our_pass(path: Path, rule: str = "log", threads: int | None = None) -> Job:
    import fastpsr

    def job() -> Found:
        scores = fastpsr.load(path)
        value, gradient = fastpsr.objective(scores, [SLOPE], OFFSET, rule=rule, threads=threads)
        return Found([value, *gradient], passes=1)

    return job


def bare_kernel(_: Path, threads: int) -> Job:
    """A pass's arithmetic with no file and no executor: all that two cores can gain here."""
    from concurrent.futures import ThreadPoolExecutor

    from fastpsr.kernels.costs import Log
    from fastpsr.kernels.sums import STRETCH, add_stretch, make_scratch

    scores = np.random.default_rng(0).standard_normal(STRETCH, np.float32)

    def half(_: int) -> float:
        scratch, sums = make_scratch(1).reshape(-1), np.zeros((4, 2))
        for _ in range(114):
            add_stretch(Log(), scores, (0.0, 1.0, SLOPE, OFFSET), scratch, sums)
        return sums[0, 0]

    return lambda: list(ThreadPoolExecutor(threads).map(half, range(2)))


def our_fit(source: Files | Path | int, rule: str = "log", threads: int | None = None) -> Job:
    import fastpsr

    warnings.simplefilter("ignore", fastpsr.FastpsrWarning)
    read = _reader(source)

    def job() -> Found:
        model = fastpsr.fit(read(), rule, threads=threads)
        return Found([*model.weights, model.offset], model.training.passes)

    return job


def our_spline(source: Path) -> Job:
    import fastpsr

    def job() -> Found:
        record = fastpsr.fit(fastpsr.load(source), shape="spline").training
        return Found(record.objective, record.passes)

    return job


def our_evaluation(source: Files | Path | int, threads: int | None = None) -> Job:
    import warnings

    import fastpsr

    warnings.filterwarnings("ignore", category=fastpsr.FastpsrWarning)
    read = _reader(source)

    def job() -> Found:
        result = fastpsr.evaluate(read(), threads=threads)
        return Found([result.eer, result.cllr, result.min_cllr], result.passes)

    return job


def our_groups(job: str, path: Path, by: str) -> Job:
    """`job` is "fit" or "evaluate". The answer is the number of groups."""
    import warnings

    import fastpsr

    warnings.filterwarnings("ignore", category=fastpsr.FastpsrWarning)
    if job == "fit":
        return lambda: len(fastpsr.fit(fastpsr.load(path), by=by).models)
    return lambda: len(fastpsr.evaluate(fastpsr.load(path), by=by).groups)


def our_auc(trials: int) -> Job:
    import warnings

    import fastpsr

    warnings.filterwarnings("ignore", category=fastpsr.FastpsrWarning)
    scores, labels = _mixed(trials)
    return lambda: fastpsr.evaluate(fastpsr.Scores.from_labels(scores, labels), exact_auc=True).auc


def our_plain_regression(trials: int) -> Job:
    """At the data's own prior, which is all that an unweighted logistic regression can do."""
    import fastpsr

    scores, labels = _mixed(trials)

    def job() -> Found:
        model = fastpsr.fit(fastpsr.Scores.from_labels(scores, labels), prior=labels.mean())
        return Found([*model.weights, model.offset + model.training.tau], model.training.passes)

    return job


def _reader(source: Files | Path | int) -> Any:
    """Opening a file is part of our time. A number stands for so many trials in memory."""
    import fastpsr

    if isinstance(source, Files):
        load = partial(fastpsr.load, source.scores, key=source.key)
        return (lambda: load().equalize(source.equalize)) if source.equalize else load
    if isinstance(source, Path):
        return partial(fastpsr.load, source)
    return partial(fastpsr.Scores, *_arrays(source))


def _arrays(source: Path | int | tuple) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(source, tuple):
        return source
    if isinstance(source, int):
        rng = np.random.default_rng(0)
        return rng.normal(2, 2, source // 100), rng.normal(-2, 2, source - source // 100)
    import h5py

    with h5py.File(source) as file:
        return file["tar"].astype(np.float64)[:], file["non"].astype(np.float64)[:]


def _mixed(trials: int) -> tuple[np.ndarray, np.ndarray]:
    """Scores and labels, with the classes in no order."""
    rng = np.random.default_rng(0)
    labels = rng.random(trials) < 0.01
    return rng.normal(np.where(labels, 2, -2), 2), labels


def _design(source: Path | int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scores, labels, and weights that give each class half of the total."""
    tar, non = _arrays(source)
    labels = np.repeat([True, False], [len(tar), len(non)])
    weights = np.where(labels, len(labels) / 2 / len(tar), len(labels) / 2 / len(non))
    return np.concatenate([tar, non]).reshape(len(labels), -1), labels, weights


def scikit_learn_pass(path: Path, dtype: str) -> Job:
    """Only the loss kernel is timed: on each class, without weights, into existing arrays."""
    from sklearn._loss import HalfBinomialLoss

    sides = []
    for label, scores in zip((1, 0), _arrays(path), strict=True):
        raw = (SLOPE * scores + OFFSET).astype(dtype)
        sides.append((scores, np.full_like(raw, label), raw, np.ones_like(raw), np.ones_like(raw)))

    def job() -> Found:
        start, sums = time.perf_counter(), np.zeros(3)
        for _, truth, raw, costs, slopes in sides:
            HalfBinomialLoss().loss_gradient(truth, raw, None, costs, slopes, n_threads=2)
        seconds = time.perf_counter() - start
        for scores, _, _, costs, slopes in sides:
            moment = np.einsum("i,i", slopes, scores) / len(scores)
            sums += [costs.mean(dtype=float), moment, slopes.mean(dtype=float)]
        return Found(sums / 2, passes=1, seconds=seconds)

    return job


def scikit_learn_fit(source: Path | int, solver: str, dtype: str = "float64") -> Job:
    """With standardised scores, which take fewer steps, and both cores for BLAS.

    At the default tolerance of 1e-4 a fusion's weights are 0.5 % off.
    """
    from benchmarks.logistic import unpenalised

    scores, labels, weights = _design(source)
    centre, spread = scores.mean(axis=0), scores.std(axis=0)
    scores -= centre
    scores /= spread
    scores, weights = scores.astype(dtype, copy=False), weights.astype(dtype, copy=False)

    def job() -> Found:
        peer = unpenalised(solver=solver, tol=1e-6)
        slopes = peer.fit(scores, labels, weights).coef_[0] / spread
        return Found([*slopes, peer.intercept_[0] - slopes @ centre], int(peer.n_iter_[0]))

    return job


def numpy_brier_fit(path: Path) -> Job:
    """The paper's recipe: BFGS on the objective and its gradient, here from standardised scores."""
    from scipy.optimize import minimize
    from scipy.special import expit

    tar, non = _arrays(path)
    centre, spread = (tar.mean() + non.mean()) / 2, (tar.std() + non.std()) / 2
    sides = [(-1, (tar - centre) / spread), (1, (non - centre) / spread)]
    del tar, non

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = 0.0, np.zeros(2)
        for sign, z in sides:
            q = z * (sign * theta[0])
            q += sign * theta[1]
            square = np.square(expit(q, out=q))
            value += 1.5 * square.mean()
            square *= np.subtract(1, q, out=q)
            gradient += 3 * sign * np.array([square @ z, square.sum()]) / len(z)
        return value, gradient

    def job() -> Found:
        found = minimize(objective, [1.0, 0.0], jac=True, method="BFGS", options={"gtol": 1e-7})
        slope = found.x[0] / spread
        return Found([slope, found.x[1] - slope * centre], found.nfev)

    return job


def llreval(source: Path | int) -> Job:
    from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

    return partial(tarnon_2_eer_cllr_mincllr, *_arrays(source))


def polars_ds_fit(trials: int) -> Job:
    """With standardised scores, which take fewer steps."""
    import polars as pl
    import polars_ds

    scores, labels = _mixed(trials)
    centre, spread = scores.mean(), scores.std()
    frame = pl.DataFrame({"score": (scores - centre) / spread, "label": labels.astype(float)})

    def job() -> list[float]:
        fitted = frame.select(polars_ds.logistic_reg("score", target="label"))
        slope, offset = fitted.to_series().explode()
        return [slope / spread, offset - slope * centre / spread]

    return job


def scors_auc(trials: int) -> Job:
    import scors

    scores, labels = _mixed(trials)
    return partial(scors.roc_auc, labels, scores)


def h5py_read(path: Path) -> Job:
    """What any other tool must do before it can start."""
    import h5py

    def job() -> Found:
        with h5py.File(path) as file:
            return Found(sum(len(file[name][:]) for name in file), passes=1)

    return job


def cold(prepare: Any, path: Path) -> Job:
    """The same job after the file has been dropped from the page cache."""
    warm = prepare(path)

    def job() -> Found:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        start = time.perf_counter()
        return warm()._replace(seconds=time.perf_counter() - start)

    return job


def command(*words: object, **variables: str) -> Job:
    """A whole run of a program of this environment, with its bytecode cached as pip leaves it."""
    program = [str(Path(sys.executable).with_name(str(words[0]))), *map(str, words[1:])]
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    environment |= variables

    def job() -> Found:
        quiet = subprocess.DEVNULL
        with subprocess.Popen(program, stdout=quiet, stderr=quiet, env=environment) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, program
        return Found(None, peak_mib=usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10))

    return job


def first_fit(folder: Path, tree: Path) -> Job:
    """The command of that source tree, with an empty cache of compiled kernels."""

    def job() -> Found:
        words = "fastpsr", "fit", folder / "main.h5", "-o", folder / "model.json"
        with tempfile.TemporaryDirectory() as cache:
            return command(*words, NUMBA_CACHE_DIR=cache, PYTHONPATH=str(tree))()

    return job
