"""The two-covariance model from its definition, with SciPy. It shares no code with the package."""

import numpy as np
from scipy.stats import multivariate_normal


def truth(dimensions=6, seed=0):
    """μ, B and W, which have no basis in common with the axes."""
    rng = np.random.default_rng(seed)
    b, w = rng.normal(size=(2, dimensions, 2 * dimensions))
    return rng.normal(0, 3, dimensions), b @ b.T / dimensions, w @ w.T / (2 * dimensions)


def draw(counts, seed=1, model=None):
    """(vectors, speakers), in random order."""
    mean, between, within = model or truth()
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    voices = rng.multivariate_normal(mean, between, len(counts))
    return voices[who] + rng.multivariate_normal(0 * mean, within, len(who)), who


def log_likelihood(rows, mean, between, within):
    """That all the rows have one speaker: they are one long Gaussian vector."""
    n = len(rows)
    covariance = np.kron(np.ones((n, n)), between) + np.kron(np.eye(n), within)
    return multivariate_normal(np.tile(mean, n), covariance).logpdf(np.ravel(rows))


def llr(enrol, test, *model):
    together = log_likelihood(np.vstack([enrol, test]), *model)
    return together - log_likelihood(enrol, *model) - log_likelihood(test, *model)


def pair_llrs(enrol, test, mean, between, within):
    """Of row k against row k."""
    total = between + within
    joint = multivariate_normal(np.tile(mean, 2), np.block([[total, between], [between, total]]))
    alone = multivariate_normal(mean, total)
    return joint.logpdf(np.hstack([enrol, test])) - alone.logpdf(enrol) - alone.logpdf(test)


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def raw_score(backend, enrol, test):
    """Of two sides' rows, from the back end's documented attributes."""
    sides = [np.atleast_2d(side) - backend.mean for side in (enrol, test)]
    if backend.kind != "cosine":
        sides = [side @ backend.projection for side in sides]
    if backend.kind != "plda":
        return unit(sides[0].mean(0)) @ unit(sides[1].mean(0))
    sides = list(map(unit, sides)) if backend.length_norm else sides
    return llr(*sides, backend.offset, backend.between, backend.within)


def score(backend, enrol, test):
    raw = raw_score(backend, enrol, test)
    if backend.cohort is None:
        return raw
    total, cohort = 0, backend.cohort
    if backend.cohort_mean is not None:
        cohort = cohort - backend.cohort_mean + backend.mean
    for side in enrol, test:
        nearest = sorted(raw_score(backend, side, other) for other in cohort)
        nearest = nearest[-(backend.top or 0) :]
        total += (raw - np.mean(nearest)) / np.std(nearest) / 2
    return total


def cllr(tar, non):
    return (np.logaddexp(0, -tar).mean() + np.logaddexp(0, non).mean()) / np.log(4)
