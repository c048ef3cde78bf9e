"""Signs that some scores are not the LLRs that they were taken for."""

from collections.abc import Sequence

from fastpsr.calibration.direction import NEAR_CHANCE
from fastpsr.calibration.llrs import Llrs
from fastpsr.errors import option
from fastpsr.evaluation.results import FixedPoint
from fastpsr.roc.auc import area_under
from fastpsr.roc.cllr import cllr, min_cllr
from fastpsr.roc.curve import Roc
from fastpsr.roc.dcf import Application, best_point
from fastpsr.roc.pav import Ranking


def doubts(llrs: Llrs, ranking: Ranking) -> list[str]:
    """The warnings, if any."""
    return [*llrs.notes, *llrs.fallback_note(), *_signs(llrs, ranking)]


def _signs(llrs: Llrs, ranking: Ranking) -> list[str]:
    roc = ranking.roc
    auc = area_under(roc)
    if auc + ranking.auc_bound < 0.5 - 1e-9:
        if auc > NEAR_CHANCE:
            way = "That is near chance: check that the scores and the labels are in the same order"
        elif llrs.conversion.reverse:
            way = "Check the labels, and whether --reverse is right"
        elif llrs.model:
            way = "Check the labels, and that the model is for these scores or needs --reverse"
        else:
            way = f"If lower scores mean target, use {option('reverse')}"
        return [f"targets score lower than non-targets (AUC {auc:.3f}). {way}."]

    low, high = ranking.pav.low[0], ranking.pav.high[-1]
    if looks_uncalibrated(llrs, ranking):
        way = "calibrate with `fit`"
        if low >= 0 and high <= 1 and not llrs.conversion:
            way += f", or declare them with {option('score_type', 'probability')}"
        return [
            f"these scores look uncalibrated: as LLRs they run from {low:.4g} to {high:.4g}, with "
            f"{_both_cllrs(roc)}. The EER and the minima hold, but for Cllr and actual DCF, {way}."
        ]
    if _is_far_above_minimum(ranking):
        return [
            f"these LLRs are poorly calibrated for these trials, with {_both_cllrs(roc)}. Check "
            "that the model is for this system, and for trials like these."
        ]
    return []


def looks_uncalibrated(llrs: Llrs, ranking: Ranking) -> bool:
    """Whether they seem to be raw scores, whose actual costs mean nothing."""
    if llrs.model or any(each.calibrated for each in llrs.systems):
        return False
    roc, low, high = ranking.roc, ranking.pav.low[0], ranking.pav.high[-1]
    if (low >= 0) != (high <= 0):  # however weak, true LLRs have both signs or are all 0
        return True
    is_odd = (low > -1 and high <= 1) or cllr(roc) > 1
    return (is_odd and cllr(roc) - min_cllr(roc) >= 0.05) or _is_far_above_minimum(ranking)


def tie_note(ranking: Ranking, points: Sequence[Application]) -> list[str]:
    """For a protocol whose official scorer sorts the trials, and may set a threshold inside a tie.

    The points are those of the ranking's `cut_costs`.
    """
    gains = [
        best_point(at, *ranking.roc.hull.rates).dcf - cost
        for at, cost in zip(points, ranking.cut_costs, strict=True)
    ]
    if max(gains, default=0) < 5e-5:
        return []
    return [
        "some targets and non-targets tie at the best threshold. The official scorer cuts ties by "
        f"the order of the rows, so its minimum DCF may be lower, by up to {max(gains):.2g}, and "
        "its EER may differ too."
    ]


def _is_far_above_minimum(ranking: Ranking) -> bool:
    """PAV flatters a small set: by chance alone, its minimum is low by about n to the -2/3."""
    roc, rarer = ranking.roc, min(ranking.pav.n_tar.sum(), ranking.pav.n_non.sum())
    return bool(cllr(roc) > max(1.5 * min_cllr(roc), min_cllr(roc) + 0.15 + 3 * rarer ** (-2 / 3)))


def _both_cllrs(roc: Roc) -> str:
    return f"a Cllr of {cllr(roc):.3g} where its minimum is {min_cllr(roc):.3g}"


def scale_note(llrs: Llrs, points: Sequence[FixedPoint]) -> list[str]:
    """A threshold that decides all trials alike may have been meant as a raw score."""
    return [
        f"--threshold {at.value:g} {'accepts' if at.false_alarms else 'rejects'} every trial. It "
        "is a natural-log LLR, after any model, --score-type and --reverse, and not a raw score."
        for at in points
        if at.asked == "threshold"
        and (llrs.model or llrs.conversion)
        and abs(at.p_miss - at.p_fa) == 1
    ]
