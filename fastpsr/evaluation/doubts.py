"""Signs that some scores are not the LLRs that they were taken for."""

from fastpsr.calibration.llrs import Llrs
from fastpsr.errors import option
from fastpsr.roc.auc import area_under
from fastpsr.roc.cllr import cllr, min_cllr
from fastpsr.roc.pav import Ranking


def doubts(llrs: Llrs, ranking: Ranking) -> list[str]:
    """The warnings, if any."""
    return [*llrs.notes, *llrs.fallback_note(), *_signs(llrs, ranking)]


def _signs(llrs: Llrs, ranking: Ranking) -> list[str]:
    roc = ranking.roc
    auc = area_under(roc)
    if auc + ranking.auc_bound < 0.5 - 1e-9:
        if auc > 0.45:
            way = "That is near chance: check that the scores and the labels are in the same order"
        elif llrs.conversion.reverse:
            way = "Check the labels, and whether --reverse is right"
        elif llrs.model:
            way = "Check the labels, and that the model is for these scores or needs --reverse"
        else:
            way = f"If lower scores mean target, use {option('reverse')}"
        return [f"targets score lower than non-targets (AUC {auc:.3f}). {way}."]

    low, high = ranking.pav.low[0], ranking.pav.high[-1]
    odd = low >= 0 or high <= 0 or (low > -1 and high <= 1) or cllr(roc) > 1
    if llrs.model or not odd or cllr(roc) - min_cllr(roc) < 0.05:
        return []
    way = "calibrate with `fit`"
    if low >= 0 and high <= 1 and not llrs.conversion:
        way += f", or declare them with {option('score_type', 'probability')}"
    return [
        f"these scores look uncalibrated: as LLRs they run from {low:.4g} to {high:.4g}. The "
        f"EER and the minima hold, but for Cllr and actual DCF, {way}."
    ]
