"""Identification and accuracy by brute force, from lists of plain numbers."""

import math
from collections import defaultdict
from fractions import Fraction


def searches(probes, scores, labels):
    """(mate's score, rank) for each mated search, and the highest score of each other."""
    trials = defaultdict(list)
    for probe, score, label in zip(probes, scores, labels, strict=True):
        trials[probe].append((float(score), bool(label)))
    mated, non_mated = [], []
    for own in trials.values():
        if mates := [score for score, label in own if label]:
            mate = max(mates)
            mated.append((mate, 1 + sum(score >= mate for score, label in own if not label)))
        else:
            non_mated.append(max(own)[0])
    return mated, non_mated


def cmc(mated, rank):
    return sum(own <= rank for _, own in mated) / len(mated)


def errors(mated, non_mated, threshold, rank=1):
    """The numbers of false positives and false negatives."""
    return (
        sum(score >= threshold for score in non_mated),
        sum(score < threshold or own > rank for score, own in mated),
    )


def at_fpir(mated, non_mated, rate, rank=1):
    """The lowest accepted score that keeps to the rate, and its errors."""
    scores = {*non_mated, *(score for score, own in mated if own <= rank), math.inf}
    for threshold in sorted(scores):
        found = errors(mated, non_mated, threshold, rank)
        if found[0] <= Fraction(str(rate)) * len(non_mated):
            return threshold, *found
    raise AssertionError


def accuracies(scores, labels, folds, weights):
    """Each fold's (threshold, accuracy). A NaN is never accepted."""
    trials = list(zip(scores, labels, folds, weights, strict=True))

    def right(some, threshold):
        return sum(w for s, label, _, w in some if (s >= threshold) == label)

    found = []
    for fold in sorted(set(folds)):
        own, others = ([t for t in trials if (t[2] == fold) == inside] for inside in (True, False))
        candidates = sorted({math.inf, *(t[0] for t in others if not math.isnan(t[0]))})
        best = max(candidates, key=lambda threshold: right(others, threshold))
        found.append((best, right(own, best) / sum(t[3] for t in own)))
    return found
