"""From scores and perhaps a model to one LLR for each trial, and doubts about whether they are."""

import math

from fastpsr.calibration.model import Model, check_model
from fastpsr.engine.tables import Source
from fastpsr.errors import InputError, option
from fastpsr.roc.pav import Ranking, check_one_system
from fastpsr.trials.converted import Screen
from fastpsr.trials.meaning import Conversion
from fastpsr.trials.scores import Scores


def check_llrs(scores: Scores, model: Model | None, conversion: Conversion) -> None:
    """Refuse what does not come to one LLR for each trial."""
    if model is None:
        check_one_system(scores, "an evaluation")
        if scores._provenance.in_base_10 and conversion.score_type != "log10":
            raise InputError(
                f"these LLRs were stored in base 10. Add {option('score_type', 'log10')}."
            )
        return
    check_model(model)
    if conversion and conversion != (own := Conversion(model.score_type, model.reverse)):
        raise InputError(
            f"the model converts scores as it was fitted to: with {own or 'no option'}, not "
            f"{conversion}. Leave that out here, or fit with it."
        )
    model._check_inputs(scores._provenance)


def as_llrs(source: Source, model: Model | None, conversion: Conversion) -> Screen:
    """The model's LLRs or, without one, the converted scores."""
    return model._screen(source) if model else Screen(source, conversion)


def hints(ranking: Ranking, cllr: float, model: Model | None, conversion: Conversion) -> list[str]:
    """Warnings that the scores are not the LLRs that they were taken for."""
    min_cllr = ranking.pav.min_objective() / math.log(2)
    if ranking.auc + ranking.auc_bound < 0.5 - 1e-9:
        way = "Check the labels, and that the model is for these scores"
        if conversion.reverse:
            way = "Check the labels, and whether --reverse is right"
        elif not model:
            way = f"If lower scores mean target, use {option('reverse')}"
        return [f"targets score lower than non-targets (AUC {ranking.auc:.3f}). {way}."]
    low, high = ranking.pav.low[0], ranking.pav.high[-1]
    odd = low >= 0 or high <= 0 or (low > -1 and high <= 1) or cllr > 1
    if model or not odd or cllr - min_cllr < 0.05:
        return []
    declare = f", or declare them with {option('score_type', 'probability')}"
    return [
        f"these scores look uncalibrated: as LLRs they run from {low:.4g} to {high:.4g}. The "
        "EER and the minima hold, but for Cllr and actual DCF, calibrate with `fit`"
        + declare * bool(low >= 0 and high <= 1 and not conversion)
        + "."
    ]
