"""Slow, plain versions of the maths. Nothing here imports fastpsr."""

from fractions import Fraction
from itertools import pairwise

import mpmath as mp
import numpy as np


def exact_slope_non(alpha, beta, x):
    return (1 + mp.exp(-x)) ** -alpha * (1 + mp.exp(x)) ** (1 - beta) / mp.beta(alpha, beta)


def exact_terms(alpha, beta, x):
    """A non-target's cost and slope, from the incomplete beta function."""
    with mp.workdps(40 + int(abs(x) / 2)):
        alpha, beta, x = mp.mpf(alpha), mp.mpf(beta), mp.mpf(x)
        q = 1 / (1 + mp.exp(-x))
        cost = q**alpha / alpha * mp.hyp2f1(alpha, 2 - beta, alpha + 1, q) / mp.beta(alpha, beta)
        return float(cost), float(exact_slope_non(alpha, beta, x))


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


# The paper's closed forms, as (target's cost, non-target's cost) of posterior log odds.
COSTS = {
    "log": lambda x: (np.logaddexp(0, -x), np.logaddexp(0, x)),
    "brier": lambda x: (3 * sigmoid(-x) ** 2, 3 * sigmoid(x) ** 2),
    "asymmetric": lambda x: (2 * sigmoid(-x), 2 * np.logaddexp(0, x) - 2 * sigmoid(x)),
    "boosting": lambda x: (2 / np.pi * np.exp(-x / 2), 2 / np.pi * np.exp(x / 2)),
}


def objective(llr, labels, rule="log", tau=0.0, weights=None):
    weights = np.ones(len(llr)) if weights is None else weights
    tar = np.average(COSTS[rule](llr[labels] + tau)[0], weights=weights[labels])
    non = np.average(COSTS[rule](llr[~labels] + tau)[1], weights=weights[~labels])
    return sigmoid(tau) * tar + sigmoid(-tau) * non


class Ranking:
    """Everything that follows from the order, in exact fractions, one distinct score at a time."""

    def __init__(self, scores, labels, weights=None):
        weights = np.ones(len(scores)) if weights is None else weights
        ties = {}
        for score, label, weight in zip(
            scores.tolist(), labels.tolist(), weights.tolist(), strict=True
        ):
            if weight:
                tie = ties.setdefault(score + 0.0, [0, 0, 0, 0])
                tie[int(label)] += Fraction(weight)
                tie[2 + int(label)] += 1
        self.ties = [[score, score, *ties[score]] for score in sorted(ties)]
        self.non, self.tar = (sum(tie[i] for tie in self.ties) for i in (2, 3))

        # Rows of [low, high, weight of non-targets, of targets, count of each].
        self.blocks = []
        for block in self.ties:
            while self.blocks and self.blocks[-1][3] * block[2] >= block[3] * self.blocks[-1][2]:
                last = self.blocks.pop()
                block = [
                    last[0],
                    block[1],
                    *(a + b for a, b in zip(last[2:], block[2:], strict=True)),
                ]
            self.blocks.append(block)

    def roc(self, groups):
        points = [(Fraction(0), Fraction(1))]
        for group in groups:
            miss, fa = points[-1]
            points.append((miss + group[3] / self.tar, fa - group[2] / self.non))
        return points

    def eer(self, groups):
        for (m0, f0), (m1, f1) in pairwise(self.roc(groups)):
            if m1 >= f1:
                return float(m0 + (m1 - m0) * (f0 - m0) / ((m1 - m0) - (f1 - f0)))
        raise AssertionError

    def metrics(self):
        roc = self.roc(self.ties)
        shares = [(float(b[3] / self.tar), float(b[2] / self.non)) for b in self.blocks]
        bits = sum(t * np.log2(1 + n / t) + n * np.log2(1 + t / n) for t, n in shares if t and n)
        return {
            "min_cllr": bits / 2,
            "eer": self.eer(self.blocks),
            "eer_interpolated": self.eer(self.ties),
            "auc": float(
                sum((f0 - f1) * (1 - (m0 + m1) / 2) for (m0, f0), (m1, f1) in pairwise(roc))
            ),
        }

    def min_dcf(self, prior, cost_miss=1, cost_fa=1):
        a, b = prior * cost_miss, (1 - prior) * cost_fa
        return min(a * float(miss) + b * float(fa) for miss, fa in self.roc(self.ties)) / min(a, b)


def act_dcf(llr, labels, prior, cost_miss=1, cost_fa=1, weights=None):
    weights = np.ones(len(llr)) if weights is None else weights
    a, b = prior * cost_miss, (1 - prior) * cost_fa
    accept = llr >= np.log(b / a)
    p_miss = np.average(~accept[labels], weights=weights[labels])
    p_fa = np.average(accept[~labels], weights=weights[~labels])
    return (a * p_miss + b * p_fa) / min(a, b)


def elub(llrs, labels, weights=None):
    """Vergeer's bounds by their definition, walking outwards on a grid of 1e-4."""
    weights = np.ones(len(llrs)) if weights is None else weights
    tar, non = (np.r_[llrs[side], end] for side, end in ((labels, -np.inf), (~labels, np.inf)))
    w_tar, w_non = (np.r_[weights[side], weights[side].mean()] for side in (labels, ~labels))
    bounds = []
    for sign, last in ((-1, llrs.min()), (1, llrs.max())):
        t = sign * np.arange(0.5e-4, min(max(sign * last, 0), 12) + 2e-4, 1e-4)
        p_miss = (tar < t[:, None]) @ w_tar / w_tar.sum()
        p_fa = (non >= t[:, None]) @ w_non / w_non.sum()
        worse = p_miss + np.exp(t) * p_fa > np.minimum(1, np.exp(t))
        bounds.append(t[worse.argmax()])
    return bounds
