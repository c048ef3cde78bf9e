"""Plain versions of the tandem fusion and its metrics, and trials of three classes."""

import numpy as np
from scipy.optimize import minimize

from fastpsr import Scores
from tests import oracle

SASV = "asvspoof5-sasv"
TAU = np.log(0.9405 / 0.595)
MEANS = {"target": (2.5, 2), "nontarget": (-1, 2), "spoof": (1.5, -1.5)}  # of (ASV, CM)


def three_classes(seed=0, n=3000, countermeasures=1, apart=1.0):
    """Scores of a speaker system and then of countermeasures, and each trial's label."""
    rng = np.random.default_rng(seed)
    labels = np.r_[list(MEANS), rng.choice(list(MEANS), n - 3, p=[0.3, 0.25, 0.45])]
    means = np.array([MEANS[label] for label in labels])[:, [0] + [1] * countermeasures]
    return apart * means + rng.normal(size=means.shape), labels


def as_scores(scores, labels, weights=None, speakers=None, **conditions):
    conditions["label"] = labels
    return Scores.from_labels(scores, labels == "target", weights, speakers, conditions=conditions)


def protocol_weights(labels, weights=None):
    weights = np.ones(len(labels)) if weights is None else weights
    shares = {"target": 1, "nontarget": 0.095, "spoof": 0.5}
    return sum(
        share * weights * (labels == name) / weights[labels == name].sum()
        for name, share in shares.items()
    )


def best_fusion(first, second, labels, rule="log", tau=TAU, weights=None):
    """The LLRs and the objective of the best two lines in those columns, by SciPy alone."""
    first, second = (np.c_[columns, np.ones(len(labels))] for columns in (first, second))

    def llrs(theta):
        v, u = first @ theta[: first.shape[1]], second @ theta[first.shape[1] :]
        return -np.log(np.exp(-v) + np.exp(-u))

    def cost(theta):
        return oracle.objective(llrs(theta), labels == "target", rule, tau, weights)

    start = np.zeros(first.shape[1] + second.shape[1])
    start[[0, first.shape[1]]] = 1
    found = minimize(cost, start, method="BFGS", jac="3-point", tol=1e-10)
    return llrs(found.x), found.fun


def _accepted(scores, chosen, weights):
    """The share of the chosen trials that each distinct score, and then infinity, accepts."""
    passes = scores[chosen] >= np.unique(scores)[:, None]
    return np.r_[passes @ weights[chosen] / weights[chosen].sum(), 0]


def t_eer(asv, cm, labels, weights=None):
    """By trying every pair of thresholds. It gives all the values that rounding could choose."""
    weights = np.ones(len(labels)) if weights is None else weights
    passed, p_fa, p_spoof = (_accepted(asv, labels == name, weights) for name in MEANS)
    q_passed, q_fa = (_accepted(cm, (labels == "spoof") == each, weights) for each in (False, True))
    found = []  # each speaker threshold's possible (gap, t-EER), and whether there is only one
    for i in np.flatnonzero(1 - passed < (p_fa + p_spoof) / 2 + 1e-13):
        distance = abs(1 - q_passed * passed[i] - (q_passed * p_fa[i] + q_fa * p_spoof[i]) / 2)
        near = np.flatnonzero(distance <= distance.min() + 1e-13)
        is_sure = len(near) == 1 and 1 - passed[i] < (p_fa[i] + p_spoof[i]) / 2 - 1e-13
        for j in near:
            has_ratios = p_spoof[i] and q_passed[j]
            gap = abs(p_fa[i] / p_spoof[i] - q_fa[j] / q_passed[j]) if has_ratios else np.inf
            found.append((gap, q_fa[j] * p_spoof[i], is_sure))
    gaps, values, is_sure = map(np.array, zip(*found, strict=True))
    return values[gaps <= gaps[is_sure].min(initial=np.inf) + 1e-13]


def min_t_dcf(cm, labels):
    """In the 2021 form, behind ASVspoof 5's fixed speaker system."""
    ones = np.ones(len(labels))
    q_passed, q_fa = (_accepted(cm, (labels == "spoof") == each, ones) for each in (False, True))
    c0 = 0.9405 * 0.01880141010575793 + 0.095 * 0.01881016557566423
    c1, c2 = 0.9405 - c0, 0.5 * 0.4607082907604729
    return np.min(c0 + c1 * (1 - q_passed) + c2 * q_fa) / (c0 + min(c1, c2))
