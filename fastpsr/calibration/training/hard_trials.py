"""The trials that a fusion gets most nearly wrong, and a summary that holds them all.

Where the classes are nearly separable, a few hundred trials among millions decide the fit, and a
sample misses most of them. Finding them takes a pass without a Hessian, which is cheap: its cost
grows with the number of systems, and a Newton step's with its square.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.calibration.training.summary import Summary
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.tables import Block, Source, in_memory, take_rows


class _Hardest(NamedTuple):
    """Some of a class's trials, and the weight of all those from which they were chosen."""

    scores: Array
    weights: Floats
    margins: Floats
    mass: float


Classes = dict[bool, _Hardest]


def with_hard_trials(
    summary: Summary, source: Source, executor: Executor, slopes: Floats
) -> Source:
    """Each class's hardest trials under a fusion's `slopes`, and the sample for all the others."""
    most = max(len(side.scores) for side in summary.classes) // 4 + 1
    add, merge = partial(_add, slopes, most), partial(_merge, most)
    found: Classes = executor.reduce(source, Reduction(add, dict, merge, span=16, at_once=4))
    blocks = []
    for side in summary.classes:
        hard = found[side.target]
        edge = hard.margins.max()
        inside = hard.margins < edge  # of the trials that tie at the edge, some may be missing
        shares = hard.weights * inside / hard.mass
        others = side.weights * ~(_margins(slopes, side) < edge)
        if others.any():
            others *= max(1 - shares.sum(), 0) / others.sum()
        blocks += [Block(side.target, hard.scores, shares), side._replace(weights=others)]
    return in_memory(blocks)


def lowest(values: Floats, most: int) -> Ints:
    """Where the `most` lowest values are."""
    if len(values) <= most:
        return np.arange(len(values))
    return np.argpartition(values, most)[:most]


def _margins(slopes: Floats, block: Block) -> Floats:
    """Higher is further on the right side."""
    return np.asarray(np.einsum("ij,j", block.scores, slopes if block.target else -slopes))


def _add(slopes: Floats, most: int, total: Classes, block: Block) -> Classes:
    margins = _margins(slopes, block)
    rows = lowest(margins, most)
    weights = block.weights[rows] if len(block.weights) else np.ones(len(rows))
    own = _Hardest(take_rows(block.scores, rows), weights, margins[rows], block.mass)
    return _merge(most, total, {block.target: own})


def _merge(most: int, total: Classes, more: Classes) -> Classes:
    merged = total | more
    for target in total.keys() & more.keys():
        both = total[target], more[target]
        margins = np.concatenate([each.margins for each in both])
        rows = lowest(margins, most)
        merged[target] = _Hardest(
            np.concatenate([each.scores for each in both]).take(rows, axis=0),
            np.concatenate([each.weights for each in both])[rows],
            margins[rows],
            sum(each.mass for each in both),
        )
    return merged
