"""Simulated scores, of a shape that no affine calibration fits everywhere.

Targets are N(20, 14²), with 2 % replaced by N(-25, 25²). Non-targets are N(-22, 8²) less an
exponential of mean 22. Further systems are drawn alike, share half of the Gaussian variance,
and each has a scale and an offset of its own.
"""

from functools import partial

import numpy as np

from fastpsr._types import Array
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError
from fastpsr.support.checks import probability, whole
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.meaning import MOST_SYSTEMS
from fastpsr.trials.provenance import Provenance
from fastpsr.writing import hdf5, store
from fastpsr.writing.outputs import check_ending, format_named

_VALUES = 1 << 19  # drawn from one stream of random numbers; changing it changes every score


@takes_threads
def simulate(
    path: PathLike,
    trials: int,
    *,
    systems: int = 1,
    target_fraction: float = 0.01,
    seed: int = 0,
    threads: int | None = None,
) -> None:
    """Write a store of simulated float32 scores, which no affine calibration fits everywhere.

    Parameters
    ----------
    path : path
        The file to write.
    trials : int
        The number of trials, at least 2.
    systems : int, default 1
        The number of scores for each trial. The systems are correlated.
    target_fraction : float, default 0.01
        The share of targets. Each class gets at least one trial.
    seed : int, default 0
        The same arguments give the same scores, whatever the number of threads.
    threads : int, optional
        How many threads to use. By default, all cores.

    Returns
    -------
    None

    Examples
    --------
    >>> import tempfile
    >>> import fastpsr
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fastpsr.simulate(f"{folder}/scores.h5", 1000, target_fraction=0.1)
    ...     fastpsr.load(f"{folder}/scores.h5")
    <Scores: 100 targets, 900 non-targets, 1 system, simulated>
    """
    check_ending(path)
    if format_named(path) not in (None, "store"):
        raise InputError(f"simulated scores are HDF5, so {path} would mislead. End it in .h5.")
    trials = whole(trials, "--trials", 2)
    seed = whole(seed, "--seed", 0)
    systems = whole(systems, "--systems", 1)
    if systems > MOST_SYSTEMS:
        raise InputError(f"--systems must be at most {MOST_SYSTEMS}, not {systems}.")
    n_tar = round(trials * probability(target_fraction, "--target-fraction"))
    n_tar = min(max(n_tar, 1), trials - 1)
    step = _VALUES // systems
    executor = Executor(f"simulating {path}")
    with hdf5.creating(path, size=4 * trials * systems, checksums=True) as writer:
        for name, count in (("tar", n_tar), ("non", trials - n_tar)):
            draw = partial(_draw, seed, name == "tar", systems, count, step)
            writer.write(name, executor.map(draw, range(0, count, step)), count)
        store.stamp(writer, Provenance(simulated=True))


def _draw(seed: int, target: bool, systems: int, count: int, step: int, start: int) -> Array:
    rng = np.random.default_rng([seed, target, start])
    shape = (min(step, count - start), systems)
    normal = rng.standard_normal(shape, np.float32)
    if systems > 1:
        normal = (normal + rng.standard_normal((shape[0], 1), np.float32)) / np.float32(2**0.5)
    if target:
        scores = np.where(rng.random(shape) < 0.02, -25 + 25 * normal, 20 + 14 * normal)
    else:
        scores = -22 + 8 * normal - 22 * rng.standard_exponential(shape, np.float32)
    number = np.arange(systems, dtype=np.float32)
    return np.asarray(scores / (1 + number) + number if systems > 1 else scores[:, 0])
