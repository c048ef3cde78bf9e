"""A protocol from the keywords of a public function, where the ASV scores may be a file."""

from typing import Any

from fastpsr.io.loading import load
from fastpsr.protocols.plans import Planner
from fastpsr.protocols.spoofs import BOTH_KINDS
from fastpsr.support.pipes import PathLike
from fastpsr.trials.scores import Scores


def planner_for(
    protocol: PathLike | None, p_known: float | None, asv: Scores | PathLike | None
) -> Planner:
    if asv is not None and not isinstance(asv, Scores):
        asv = load_asv(asv)
    return Planner.of(protocol, p_known, asv)


def load_asv(scores: Any, key: Any = None) -> Scores:
    """A speaker system's scores, with their targets, non-targets and spoofs."""
    return load(scores, key=key, non_target=BOTH_KINDS)
