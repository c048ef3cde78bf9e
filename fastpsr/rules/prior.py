"""The prior that weights the two classes: π, and its log odds τ (the paper's equation 5)."""

import math

import numpy as np

from fastpsr._types import Floats
from fastpsr.errors import InputError
from fastpsr.support.checks import number, probability

_LARGEST_TAU = 700.0  # past this, float64 no longer holds the prior


def prior_log_odds(prior: float | None = None, tau: float | None = None) -> float:
    """The checked τ, given as a target prior or as `tau`. It is 0 when neither is given."""
    if prior is not None and tau is not None:
        raise InputError("give --prior or --tau, not both: tau is the prior's log odds.")
    if prior is not None:
        prior = probability(prior, "--prior")
        tau = math.log(prior / (1 - prior))
    tau = 0.0 if tau is None else number(tau, "--tau")
    if abs(tau) > _LARGEST_TAU:
        raise InputError(f"--tau, the prior's log odds, must be within ±{_LARGEST_TAU:g}.")
    return tau


def class_priors(tau: float) -> Floats:
    """(1 - π, π): like every pair of class values, indexed by whether the class is the target."""
    return np.asarray(1 / (1 + np.exp([tau, -tau])))
