"""The check that distances, where lower means target, are not taken for scores by mistake."""

from collections.abc import Sequence

from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, listed, option
from fastpsr.roc.auc import area_under
from fastpsr.roc.pav import rank
from fastpsr.sheets.names import DISTANCE, matching
from fastpsr.trials.converted import Converted
from fastpsr.trials.meaning import Evidence, Meaning

NEAR_CHANCE = 0.45  # an AUC under this is taken to show the wrong direction


def is_distance(header: str) -> bool:
    return bool(matching(DISTANCE, [header]))


def check_direction(scores: Converted, systems: Sequence[Meaning]) -> None:
    """Refuse one system whose column's name and whose labels both say that lower means target.

    It reads the scores only if the name says so, and the user has said nothing of them.
    """
    system, *others = systems
    is_overruled = system.evidence is Evidence.DECLARED and system.score_type == "llr"
    if others or scores.conversion.reverse or is_overruled or not is_distance(system.header):
        return
    with scores.watching() as source:
        auc = area_under(rank(source, Executor("checking the direction"), "close").roc)
    if auc < NEAR_CHANCE:
        raise InputError(
            f"the column name {listed([system.header])} says that lower scores mean target, and "
            f"so do the labels (AUC {auc:.3f}). Add {option('reverse')}, here or in the fit of any "
            "model, or --score-type llr (in Python, give that to load) to take them as they are."
        )
