"""A protocol from the keywords of a public function, where the ASV scores may be a file."""

from fastpsr.protocols.plans import Planner
from fastpsr.scores.load import load_asv
from fastpsr.scores.scores import Scores
from fastpsr.support.pipes import PathLike


def planner_for(
    protocol: PathLike | None, p_known: float | None, asv: Scores | PathLike | None
) -> Planner:
    if asv is not None and not isinstance(asv, Scores):
        asv = load_asv(asv)
    return Planner.of(protocol, p_known, asv)
