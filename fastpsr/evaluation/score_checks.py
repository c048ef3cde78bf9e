"""Signs that some scores are not the LLRs that they were taken for."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fastpsr.calibration.direction import NEAR_CHANCE
from fastpsr.calibration.llrs import Llrs
from fastpsr.engine.executor import Executor
from fastpsr.errors import MissingTrials, option
from fastpsr.evaluation.points import FixedPoint
from fastpsr.notes.note import Note
from fastpsr.roc.auc import area_under
from fastpsr.roc.cllr import cllr, min_cllr
from fastpsr.roc.dcf import Application, best_point
from fastpsr.roc.pav import Ranking, rank
from fastpsr.rules.family import LOG
from fastpsr.rules.objective import Objective


def to_judge(llrs: Llrs, ranking: Ranking, executor: Executor) -> tuple[Llrs, Ranking]:
    """The LLRs and ranking to check, without rejected failures, whose LLR is minus infinity."""
    if llrs.drop != "reject" or ranking.pav.low[0] > -math.inf:
        return llrs, ranking
    usable = replace(llrs, drop=True)
    try:
        with usable.watching() as source:
            cost = Objective.of_llrs(LOG, 0.0).over(source, executor).value
            return usable, rank(source, executor, "close").with_log_cost(cost)
    except MissingTrials:  # all of one class failed
        return llrs, ranking


def score_notes(llrs: Llrs, ranking: Ranking) -> list[Note]:
    """The warnings about these LLRs, such as that they look reversed or uncalibrated."""
    return [*llrs.notes, *llrs.fallback_note(), *_signs(llrs, ranking)]


def _signs(llrs: Llrs, ranking: Ranking) -> list[Note]:
    roc = ranking.roc
    auc = area_under(roc)
    if auc + ranking.auc_bound < 0.5 - 1e-9:
        if auc > NEAR_CHANCE:
            return [Note("near_chance", auc=auc)]
        if llrs.conversion.reverse:
            return [Note("reversed_twice", auc=auc)]
        return [Note("reversed_by_model" if llrs.model else "reversed", auc=auc)]

    low, high = ranking.pav.low[0], ranking.pav.high[-1]
    costs = {"cllr": cllr(roc), "min_cllr": min_cllr(roc)}
    if looks_uncalibrated(llrs, ranking):
        way = ""
        if low >= 0 and high <= 1 and not llrs.conversion:
            way = f", or declare them with {option('score_type', 'probability')}"
        return [Note("uncalibrated", low=low, high=high, or_declare=way, **costs)]
    return [Note("poorly_calibrated", **costs)] if _is_far_above_minimum(ranking) else []


def looks_uncalibrated(llrs: Llrs, ranking: Ranking) -> bool:
    """Whether the LLRs seem to be raw scores, whose actual costs mean nothing."""
    if llrs.model or any(each.calibrated for each in llrs.systems):
        return False
    roc, low, high = ranking.roc, ranking.pav.low[0], ranking.pav.high[-1]
    if (low >= 0) != (high <= 0):  # however weak, true LLRs have both signs or are all 0
        return True
    is_odd = (low > -1 and high <= 1) or cllr(roc) > 1
    return (is_odd and cllr(roc) - min_cllr(roc) >= 0.05) or _is_far_above_minimum(ranking)


def tie_note(ranking: Ranking, points: Sequence[Application]) -> list[Note]:
    """For a protocol whose official scorer sorts the trials, and may set a threshold inside a tie.

    The points are those of the ranking's `cut_costs`.
    """
    gains = [
        best_point(at, *ranking.roc.hull.rates).dcf - cost
        for at, cost in zip(points, ranking.cut_costs, strict=True)
    ]
    if max(gains, default=0) < 5e-5:
        return []
    return [Note("ties", gain=max(gains))]


def _is_far_above_minimum(ranking: Ranking) -> bool:
    """PAV flatters a small set: by chance alone, its minimum is low by about n to the -2/3."""
    roc, rarer = ranking.roc, min(ranking.pav.n_tar.sum(), ranking.pav.n_non.sum())
    return bool(cllr(roc) > max(1.5 * min_cllr(roc), min_cllr(roc) + 0.15 + 3 * rarer ** (-2 / 3)))


def scale_note(llrs: Llrs, points: Sequence[FixedPoint]) -> list[Note]:
    """A threshold that decides all trials alike may have been meant as a raw score."""
    return [
        Note(
            "threshold_decides_all",
            threshold=at.value,
            verb="accepts" if at.false_alarms else "rejects",
        )
        for at in points
        if at.asked == "threshold"
        and (llrs.model or llrs.conversion)
        and abs(at.p_miss - at.p_fa) == 1
    ]
