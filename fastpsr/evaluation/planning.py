"""A protocol from the keywords of a public function, where the ASV scores may be a file."""

from typing import Any

from fastpsr.io.loading import load
from fastpsr.io.options import Columns
from fastpsr.protocols.plans import Planner
from fastpsr.support.pipes import PathLike
from fastpsr.trials.labels import SPOOF_WORDS
from fastpsr.trials.scores import Scores


def planner_for(
    protocol: PathLike | None, p_known: float | None, asv: Scores | PathLike | None
) -> Planner:
    if asv is not None and not isinstance(asv, Scores):
        asv = load_asv(asv)
    return Planner.of(protocol, p_known, asv)


def load_asv(
    scores: Any,
    key: Any = None,
    target: Columns = None,
    non_target: Columns = None,
    spoof: Columns = None,
) -> Scores:
    """A speaker system's scores, with their targets, non-targets and spoofs."""
    spoof = spoof or SPOOF_WORDS
    # The name also chooses the column asv-score, in a file that has several scores.
    return load(scores, key=key, names="asv", target=target, non_target=non_target, spoof=spoof)
