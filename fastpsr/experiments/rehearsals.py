"""`compile_kernels`: every kind of job on made-up trials, so that its kernels are in the cache.

A kernel is compiled for each combination of types that it is called with. Running the real jobs
finds those types, where a list of them would go out of date. A new kernel needs a job here that
reaches it: `tests/kernels/test_rehearsals.py` names any kernel that none does.
"""

import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fastpsr._types import Array
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.fit import fit
from fastpsr.engine.codes import WORTH_COMPILING, Coded, as_input, look_up, sort_codes
from fastpsr.engine.columns import InMemory
from fastpsr.engine.counts import count_values
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Origin, Table
from fastpsr.errors import FastpsrWarning, OutputError
from fastpsr.evaluation.compare import compare
from fastpsr.evaluation.curve_sets import curves
from fastpsr.evaluation.evaluate import evaluate
from fastpsr.evaluation.worst import worst
from fastpsr.experiments.cross_validation import cross_validate
from fastpsr.experiments.selection.select import select
from fastpsr.experiments.sweeps.sweep import sweep
from fastpsr.identification.identify import identify
from fastpsr.kernels.caching import writable_folder
from fastpsr.kernels.folds import mark_codes
from fastpsr.kernels.jit import KERNELS
from fastpsr.roc.exact_area import exact_area
from fastpsr.roc.histogram import Histogram
from fastpsr.rules.family import NAMED
from fastpsr.scores.load import load
from fastpsr.scores.scores import Scores, source_of
from fastpsr.support import progress
from fastpsr.support.threads import allowed_threads, takes_threads, thread_limit
from fastpsr.writing.apply import apply, save

_FLOATS = np.float64, np.float32
_RULES = (*NAMED, "1.5,2.5")  # the last stands for all those without a closed form
_SIZES = 2000, WORTH_COMPILING + 2000  # some kernels serve only the larger


@takes_threads
def compile_kernels(*, threads: int | None = None) -> dict[str, Any]:
    """Compile the kernels for float32 and float64 scores now, as `fastpsr compile` does.

    Otherwise each kernel is compiled when it is first needed, which adds some seconds to a first
    run. Call this while building a container's image, or before starting many jobs that share a
    cache. Kernels that are in the cache already are kept.

    The cache is in the folder that the environment variable NUMBA_CACHE_DIR names. Without that,
    it is inside the package or, if that cannot be written, in the user's cache folder. It serves
    this version of fastpsr and of Numba, on this model of processor.

    Parameters
    ----------
    threads : int, optional
        The most processes to compile in. By default, one for each core that may be used.

    Returns
    -------
    dict
        The cache's `folder`, the names of the `kernels` that are now in it, and `n_compiled`: how
        many compilations that took.

    Raises
    ------
    OutputError
        If there is no folder that the cache can be written to.

    Examples
    --------
    >>> compile_kernels()["folder"]  # doctest: +SKIP
    '/opt/venv/lib/python3.12/site-packages/fastpsr/kernels/__pycache__'
    """
    from loky import ProcessPoolExecutor  # Numba compiles one kernel at a time in each process

    if not (folder := writable_folder()):
        raise OutputError(
            "there is no folder to keep the kernels in. Set NUMBA_CACHE_DIR to a writable one."
        )
    jobs, kernels, compiled = _jobs(), set[str](), 0
    with ProcessPoolExecutor(min(allowed_threads(), len(jobs))) as pool:
        for done, (used, more) in enumerate(pool.map(_rehearse, jobs), 1):
            kernels, compiled = kernels | used, compiled + more
            progress.report("compiling", done / len(jobs))
    return {"folder": str(folder), "kernels": sorted(kernels), "n_compiled": compiled}


def _jobs() -> list[Callable[[], None]]:
    """Neighbours in this list run at the same time, and so should need different kernels."""
    return [
        _files,
        *(partial(_measures, kind) for kind in _FLOATS),
        _codes,
        *(partial(_fits, kind, rule) for kind, rule in product(_FLOATS, _RULES)),
        *(partial(job, kind) for kind, job in product(_FLOATS, (_resampling, _embeddings))),
    ]


def _rehearse(job: Callable[[], None]) -> tuple[set[str], int]:
    """The kernels that this process has used so far, and the number of the job's compilations."""

    def compilations() -> int:
        return sum(sum(each.stats.cache_misses.values()) for each in KERNELS.values())

    before = compilations()
    with warnings.catch_warnings(action="ignore", category=FastpsrWarning), thread_limit(1):
        job()
    return {name for name, each in KERNELS.items() if each.signatures}, compilations() - before


def _trials(kind: Any, size: int, systems: int = 1) -> tuple[Array, Array, dict[str, Any]]:
    """Scores, labels, and conditions that include the speakers."""
    rng = np.random.default_rng(0)
    labels, enrol = rng.random(size) < 0.3, rng.integers(40, size=size)
    test = np.where(labels, enrol, (enrol + rng.integers(1, 40, size)) % 40)
    scores = rng.normal(4 * labels[:, None] - 2, 2, (size, systems)).astype(kind).squeeze()
    return scores, labels, {"enrol_speaker": enrol, "test_speaker": test, "group": enrol % 5}


def _sets(kind: Any, systems: int = 1) -> list[Scores]:
    """A set of each size, without weights and with them."""
    return [
        Scores.from_labels(scores, labels, weights, conditions=conditions)
        for scores, labels, conditions in (_trials(kind, size, systems) for size in _SIZES)
        for weights in (None, 1.0 + conditions["group"])
    ]


def _measures(kind: Any) -> None:
    for scores in _sets(kind):
        for model in (None, fit(scores), fit(scores, shape="spline"), fit(scores, "pav")):
            evaluate(scores, model, by="group")
        evaluate(scores, elub=True)
        curves(scores)
        worst(scores)
    # Only a very large set would take these steps by itself.
    histogram = Histogram(source_of(Scores.from_labels(*_trials(kind, 1 << 21)[:2])), Executor())
    bins = histogram.survey()
    exact_area(histogram, bins)
    bins = histogram.split(bins, bins.divisible)
    histogram.split(bins, bins.mixed)


def _fits(kind: Any, rule: str) -> None:
    for scores in (*_sets(kind), *_sets(kind, systems=2)):
        evaluate(scores, fit(scores, rule), rule=rule)
    for scores in _sets(kind, systems=2):
        evaluate(scores, fit(scores, rule, shape="tandem", regularize=1e-3))


def _resampling(kind: Any) -> None:
    for scores in _sets(kind):
        models = fit(scores), fit(scores, shape="spline")
        for model in (None, models[0]):
            evaluate(scores, model, bootstrap=100)
        compare(scores, models, bootstrap=100)
        evaluate(cross_validate(scores))
        select(scores, rules=["log"])
        sweep(scores, scores, rules=["log"], taus=[0])


def _embeddings(kind: Any) -> None:
    rng = np.random.default_rng(0)
    speakers = np.arange(400) % 20
    vectors = (rng.normal(size=(20, 8))[speakers] + rng.normal(size=(400, 8))).astype(kind)
    ids = [f"v{number}" for number in range(len(vectors))]
    with tempfile.TemporaryDirectory() as folder:
        key = Path(folder, "key.txt")
        pairs = ((i, j) for i in range(380) for j in (i + 1, i + 20))
        key.write_text("".join(f"v{i} v{j} {int(j - i == 20)}\n" for i, j in pairs))
        for more in ({}, {"cohort": vectors[::3] + 1}):
            evaluate(Scores.from_embeddings(vectors, speakers=speakers, **more))
            evaluate(Scores.from_embeddings(vectors, ids=ids, trials=key, **more))
    for size in (200, 400):  # whose probes' codes take one byte, and two
        identify(Scores.from_embeddings(vectors[:size], speakers=speakers[:size]))


def _codes() -> None:
    """A column of codes has the narrowest type that its number of values allows."""
    for kind in (np.uint8, np.uint16, np.uint32, np.int32, np.int64):
        codes = InMemory(np.zeros(WORTH_COMPILING, kind))
        sort_codes(codes.array, 1)
        mark_codes(as_input(codes.array), np.zeros(1, bool))
        count_values(Table(Origin("codes"), codes, False), Coded(codes, [""] * 100))
        for size in (1, 2, 4, 8):
            look_up(np.zeros(1, f"u{size}"), codes.array)


def _files() -> None:
    """Lists with few ids and with many, which are joined in different ways, in and out."""
    model = AffineModel(np.ones(1), 0.0)
    few, many = _SIZES
    for size, models, repeats in ((few, 50, 50), (many, 300, 300), (many, many, 1)):
        scores, labels, _ = _trials(np.float64, size)
        ids = [f"model{row % models} segment{row // repeats}" for row in range(size)]
        with tempfile.TemporaryDirectory() as name:
            listed, key, store = (Path(name, each) for each in ("scores.txt", "key.txt", "all.h5"))
            listed.write_text("".join(map("{} {:.6f}\n".format, ids, scores)))
            key.write_text("".join(map("{} {:d}\n".format, ids[::-1], labels[::-1].tolist())))
            save(load(listed, key=key), store)
            evaluate(load(store))
            apply(model, listed, output=Path(name, "llrs.txt"))
            apply(model, store, output=Path(name, "llrs.csv"))
