"""Cllr: the log rule's objective at prior 0.5 (the paper's equation 13), in bits."""

import math

from fastpsr.roc.curve import Roc
from fastpsr.rules.family import LOG, Rule, expected_cost


def cllr(roc: Roc) -> float:
    return roc.log_cost / math.log(2)


def min_cllr(roc: Roc) -> float:
    return best_objective(roc.hull, LOG, 0.0) / math.log(2)


def best_objective(roc: Roc, rule: Rule, tau: float) -> float:
    """The objective if each bin is given its own LLR. On the hull, no rising map does better."""
    non, tar = roc.shares
    return expected_cost(rule, tau, roc.llrs, tar, non)
