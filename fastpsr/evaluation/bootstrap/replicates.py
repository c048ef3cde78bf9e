"""Draw speakers with replacement, and weigh every trial by how often its speakers were drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.engine.executor import Executor
from fastpsr.engine.reductions import Reduction
from fastpsr.engine.tables import Block, Source
from fastpsr.errors import MissingTrials, counted
from fastpsr.evaluation.bootstrap.binned_metrics import BinnedMetrics, Key
from fastpsr.evaluation.bootstrap.binning import find_bins
from fastpsr.evaluation.protocols import Application
from fastpsr.evaluation.results import MISLEADING
from fastpsr.kernels.draws import add_replicates
from fastpsr.rules.family import LOG
from fastpsr.support.checks import probability, whole
from fastpsr.trials.speakers import roster

_AT_ONCE = 1024  # replicates in one pass: with 2,048 bins, a class's sums take 16 MiB
_LEAST_SPEAKERS = 5

# For each class: a row for each bin and a last one of its costs, with a column for each replicate.
Sides = dict[bool, Floats]


@dataclass(frozen=True)
class Resampling:
    """The checked options of a bootstrap. The same seed draws the same speakers for any system."""

    count: int
    seed: int
    confidence: float
    detail: int = 1  # times the usual number of bins

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", whole(self.count, "--bootstrap", 20))
        object.__setattr__(self, "seed", whole(self.seed, "--seed", 0))
        object.__setattr__(self, "confidence", probability(self.confidence, "--confidence"))

    def run(
        self,
        llrs: Source,
        primary: Sequence[Application],
        shown: Sequence[Application],
        executor: Executor,
    ) -> "Replicates":
        speakers = roster(llrs, "if they share speakers, these intervals are too narrow")
        size, unit = speakers.size, "speaker" if speakers.names else "trial"
        if size < _LEAST_SPEAKERS:
            raise MissingTrials(f"{counted(size, unit)} cannot give an interval. Add more.")
        thresholds = np.array([*MISLEADING, *(at.threshold for at in (*primary, *shown))])
        bins, rng = (
            find_bins(llrs, executor, thresholds, self.detail),
            np.random.default_rng(self.seed),
        )
        metrics, rows = BinnedMetrics(bins, primary, shown), []
        at_once = _AT_ONCE // self.detail
        for start in range(0, self.count, at_once):
            draws = np.ones((size + 1, min(at_once, self.count - start)), np.uint8)
            for column in draws[:-1].T:
                column[:] = np.bincount(rng.integers(size, size=size), minlength=size)
            weigh = partial(_weigh, bins.edges, draws)
            sides = executor.reduce(
                speakers.source, Reduction[Block, Sides](weigh, dict, span=2, at_once=8)
            )
            for non, tar in zip(*(sides[target].T.copy() for target in (False, True)), strict=True):
                if non[:-1].any() and tar[:-1].any():
                    rows.append(metrics(non[:-1], tar[:-1], np.array([non[-1], tar[-1]])))
        if len(rows) < 0.9 * self.count:
            raise MissingTrials(
                f"so few {unit}s hold one of the classes that {self.count - len(rows):,} of "
                f"{self.count:,} replicates lack it, which gives no interval. Add more."
            )
        ends = {key: np.array([row[key] for row in rows]).T for key in rows[0]}
        return Replicates(self, ends, size, speakers.names is not None, speakers.notes)


@dataclass(frozen=True)
class Replicates:
    """For each metric, a row of its least and a row of its greatest value in each replicate."""

    options: Resampling
    ends: dict[Key, Floats]
    size: int  # how many were drawn
    of_speakers: bool
    notes: list[str]


def _weigh(edges: Floats, draws: Array, sides: Sides, block: Block) -> Sides:
    if block.target not in sides:
        sides[block.target] = np.zeros((len(edges) + 2, draws.shape[1]))
    narrow = np.min_scalar_type(len(edges) | 256)  # 16 bits at least, which sort by radix
    bins = np.searchsorted(edges, block.flat, "right").astype(narrow)
    costs = (LOG.cost_tar if block.target else LOG.cost_non)(block.flat)
    order = np.argsort(bins, kind="stable")
    masses, totals = sides[block.target][:-1], sides[block.target][-1]
    add_replicates(order, bins, block.speakers, block.weights, costs, draws, masses, totals)
    return sides
