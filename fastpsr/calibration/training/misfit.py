"""Whether a rising map would fit the training set much better than the affine map does.

PAV gives the best rising map of the training trials, but some of its gain there is overfitting: for
each PAV block, about the variance of the objective's gradient over its curvature. Twice that is
subtracted, and only the rest counts as the affine map's loss.
"""

import math

import numpy as np

from fastpsr._types import Floats
from fastpsr.calibration.training.fitter import Fitter
from fastpsr.calibration.training.solution import Solution
from fastpsr.calibration.training.summary import masses_at
from fastpsr.notes.note import Note
from fastpsr.roc.curve import Roc
from fastpsr.rules.family import Rule, expected_cost
from fastpsr.rules.prior import class_priors

_LARGE = 0.2  # of the objective
_SAFETY_FACTOR = 2.0


def misfit_notes(fitter: Fitter, found: Solution) -> list[Note]:
    """A warning that suggests a spline, if the loss is large and no other warning suggests one."""
    rule, tau, summary = found.rule, found.tau, fitter.summary
    if not (rule and fitter.used.any()) or any(note.kind == "outliers" for note in found.notes):
        return []
    weights, offset = found.model.weights[fitter.used], found.model.offset
    with np.errstate(over="ignore", invalid="ignore"):
        classes = [
            side._replace(scores=np.einsum("ij,j", side.scores, weights) + offset)
            for side in summary.classes
        ]
    llrs, (non, tar) = masses_at(classes)
    hull = Roc(non, tar).hull
    cost = expected_cost(rule, tau, llrs, tar, non)
    least = expected_cost(rule, tau, hull.llrs, hull.tar, hull.non)
    trials = summary.effective_counts
    if not summary.histogram:  # PAV saw only a sample of them
        trials = trials * [len(side.scores) for side in summary.classes] / summary.counts
    if not cost - least - _SAFETY_FACTOR * _overfitting(rule, tau, hull, trials) > _LARGE * cost:
        return []
    return [Note("misfit", share=1 - least / cost)]


def _overfitting(rule: Rule, tau: float, hull: Roc, trials: Floats) -> float:
    log_odds = hull.llrs[np.isfinite(hull.llrs)] + tau
    log_tar, log_non = -np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds)
    log_weights = (rule.alpha - 1) * log_tar + (rule.beta - 1) * log_non
    log_beta = (
        math.lgamma(rule.alpha) + math.lgamma(rule.beta) - math.lgamma(rule.alpha + rule.beta)
    )
    one_non, one_tar = np.array(class_priors(tau)) / trials
    with np.errstate(over="ignore", invalid="ignore"):
        weights = np.exp(log_weights - log_beta)
        inner = weights @ (one_non * np.exp(log_tar) + one_tar * np.exp(log_non))
    return float(inner + one_non + one_tar)  # the blocks at the ends hold one class each
