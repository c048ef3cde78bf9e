"""`describe`: what a score set holds."""

import math
from typing import Any

import numpy as np

from fastpsr._types import Floats
from fastpsr.engine.cluster import Client
from fastpsr.engine.columns import width
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import FEW_VALUES, TooManyValues
from fastpsr.engine.reductions import sum_of
from fastpsr.engine.tables import Block, Source
from fastpsr.scores.scores import Scores, provenance_of, source_of
from fastpsr.support.documents import as_document
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import census, spelt_alike
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.provenance import Provenance

# No sum of scores overflows once they are divided by this, but the tiniest scores are lost.
_SHRINK = 2.0**64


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
        "n_trials" is the number of trials. "n_tar", "n_non", "n_systems", "weighted" and
        "simulated" are the attributes of `scores`, and "read" is its `description`.
        "systems" lists each system's "name", "score_type" (None if unknown), "reverse",
        "calibrated" and "scoring" (how it was made from embeddings). Its "tar" and "non" have the
        "min", unweighted "mean" and "max" of the finite scores, with "n_nan" and "n_infinite".
        "ids" names the columns that identify a trial. "conditions" has the number of trials with
        each value of every other column, or None for a measure or for too many values.

    Examples
    --------
    >>> describe(Scores([1.0, 3.0], [0.0]))["systems"][0]["tar"]
    {'min': 1.0, 'mean': 2.0, 'max': 3.0, 'n_nan': 0, 'n_infinite': 0}
    """
    return describe_trials(source_of(scores), provenance_of(scores), executor, labelled=True)


def describe_trials(
    source: Source, provenance: Provenance, executor: Client, *, labelled: bool
) -> dict[str, Any]:
    """`describe` for trials that may have no labels. "all" then replaces "tar" and "non"."""
    found = Executor("reading", executor).reduce(source, sum_of(_facts))
    classes = {"tar": found.get(True), "non": found.get(False)}
    if not labelled:
        classes = {"all": [facts for own in found.values() for facts in own]}
    systems = provenance.systems or (Meaning(),) * width(source[0].scores)
    ids = source[0].ids
    shared = [name for name in source[0].fields if all(name in table.fields for table in source)]
    return {
        **size_of(source, provenance, labelled=labelled),
        "read": provenance.description,
        "systems": [
            _what_it_is(meaning)
            | {name: _combine(np.array(facts)[:, :, i]) for name, facts in classes.items()}
            for i, meaning in enumerate(systems)
        ],
        "ids": list(ids),
        "conditions": {name: _values(source, name) for name in shared if name not in ids},
    }


def size_of(source: Source, provenance: Provenance, *, labelled: bool) -> dict[str, Any]:
    n_non, n_tar = count_trials(source)
    return {
        "n_trials": n_tar + n_non,
        "n_tar": n_tar if labelled else None,
        "n_non": n_non if labelled else None,
        "n_systems": width(source[0].scores),
        "weighted": any(table.weights for table in source),
        "simulated": provenance.simulated,
    }


def _what_it_is(meaning: Meaning) -> dict[str, Any]:
    return {
        "name": meaning.name or None,
        "score_type": meaning.score_type if meaning.evidence else None,
        "reverse": meaning.reverse,
        "calibrated": meaning.calibrated,
        "scoring": as_document(meaning.scoring),
    }


def _facts(block: Block) -> dict[bool, list[Floats]]:
    """By class, each system's minimum, maximum and sums, and its counts of finite, NaN and inf."""
    scores = np.ascontiguousarray(block.scores.T)
    finite = np.isfinite(scores)
    usable = np.count_nonzero(finite, axis=1)
    nans = np.count_nonzero(np.isnan(scores), axis=1)
    where = True if finite.all() else finite
    low = scores.min(1, where=where, initial=np.inf)
    high = scores.max(1, where=where, initial=-np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        total = scores.sum(1, np.float64, where=where)
    shrunk = total / _SHRINK
    if not np.isfinite(total).all():
        shrunk = (scores / _SHRINK).sum(1, np.float64, where=where)
    infinite = len(block.scores) - usable - nans
    return {block.target: [np.array([low, high, total, shrunk, usable, nans, infinite])]}


def _combine(facts: Floats) -> dict[str, Any]:
    with np.errstate(over="ignore", invalid="ignore"):
        total, shrunk, usable, nans, infinite = facts[:, 2:].sum(axis=0).tolist()
    low, high = float(facts[:, 0].min()), float(facts[:, 1].max())
    mean = total / max(usable, 1)
    if not math.isfinite(mean):
        mean = min(max(shrunk / usable * _SHRINK, low), high)
    values = {"min": low, "mean": mean, "max": high}
    known = {name: value if usable else None for name, value in values.items()}
    return known | {"n_nan": int(nans), "n_infinite": int(infinite)}


def _values(source: Source, name: str) -> dict[str, int] | None:
    """The number of trials with each value, or None for a measure or for too many values."""
    if source[0].fields[name].is_measure():
        return None
    try:
        codings = [table.fields[name].coded_up_to(FEW_VALUES) for table in source]
    except TooManyValues:
        return None
    counts = census(source, spelt_alike(source, name, codings))
    if len(counts) > FEW_VALUES:
        return None
    return {value: int(pair.sum()) for value, pair in counts.items()}
