"""`describe`: what a score set holds."""

from typing import Any

import numpy as np

from fastpsr._types import Floats
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import FEW_VALUES, TooManyValues
from fastpsr.engine.reductions import sum_of
from fastpsr.engine.tables import Block, Source
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import census
from fastpsr.trials.scores import Scores, source_of


@takes_threads
def describe(
    scores: Scores, *, threads: int | None = None, executor: Client = None
) -> dict[str, Any]:
    """What a score set holds, from one pass over it. This is what `info --json` prints.

    Parameters
    ----------
    scores : Scores
        The labelled trials.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    dict
        "n_tar", "n_non", "n_systems", "weighted" and "simulated" are those of `scores`, and "read"
        is its `description`. "systems" lists, for each system's "tar" and "non", the "min",
        unweighted "mean" and "max" of the finite scores, with "n_nan" and "n_infinite". "ids"
        names the columns that identify a trial. "conditions" has the number of trials with each
        value of every other column, or None for a measure or for too many values.

    Examples
    --------
    >>> describe(Scores([1.0, 3.0], [0.0]))["systems"][0]["tar"]
    {'min': 1.0, 'mean': 2.0, 'max': 3.0, 'n_nan': 0, 'n_infinite': 0}
    """
    source = source_of(scores)
    found = Executor("reading", executor).reduce(source, sum_of(_facts))
    classes = {"tar": np.array(found[True]), "non": np.array(found[False])}
    ids = source[0].ids
    return {
        **{
            name: getattr(scores, name)
            for name in ("n_tar", "n_non", "n_systems", "weighted", "simulated")
        },
        "read": scores.description,
        "systems": [
            {name: _combine(facts[:, :, system]) for name, facts in classes.items()}
            for system in range(scores.n_systems)
        ],
        "ids": list(ids),
        "conditions": {
            name: _values(source, name) for name in scores.conditions if name not in ids
        },
    }


def _facts(block: Block) -> dict[bool, list[Floats]]:
    """Under its class, each system's lowest, highest and total, and its counts of each kind."""
    scores = np.ascontiguousarray(block.scores.T)
    finite = np.isfinite(scores)
    usable = np.count_nonzero(finite, axis=1)
    nans = np.count_nonzero(np.isnan(scores), axis=1)
    where = True if finite.all() else finite
    low = scores.min(1, where=where, initial=np.inf)
    high = scores.max(1, where=where, initial=-np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        total = scores.sum(1, np.float64, where=where)
    infinite = len(block.scores) - usable - nans
    return {block.target: [np.array([low, high, total, usable, nans, infinite])]}


def _combine(facts: Floats) -> dict[str, Any]:
    total, usable, nans, infinite = facts[:, 2:].sum(axis=0).tolist()
    values = {
        "min": float(facts[:, 0].min()),
        "mean": total / max(usable, 1),
        "max": float(facts[:, 1].max()),
    }
    known = {name: value if usable and value == value else None for name, value in values.items()}
    return known | {"n_nan": int(nans), "n_infinite": int(infinite)}


def _values(source: Source, name: str) -> dict[str, int] | None:
    """The number of trials with each value, or None for a measure or for too many values."""
    if source[0].fields[name].is_measure():
        return None
    try:
        counts = census(source, [table.fields[name].coded_up_to(FEW_VALUES) for table in source])
    except TooManyValues:
        return None
    if len(counts) > FEW_VALUES:
        return None
    return {value: int(pair.sum()) for value, pair in counts.items()}
