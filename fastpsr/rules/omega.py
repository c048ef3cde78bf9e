"""Ω(t), the weight that a rule puts on each threshold t: the paper's equations 7, 10 and 11.

    Ω(t) = r_τ(t) w(t + τ) / Z                              (10)
    w(x) = σ(x)^α σ(-x)^β / B(α, β)                         (11)

With r_τ of equation 7, the numerator is (1 - π) σ(-t) times the slope of a non-target's cost at
t + τ. It is computed in logs, since a formula in the posterior loses precision in the tails.
"""

import math

import numpy as np
import scipy  # whose `special` takes time to import, and is loaded at its first use

from fastpsr._types import Floats


def density(alpha: float, beta: float, tau: float, t: Floats) -> Floats:
    """Ω(t)."""
    return np.exp(_log_numerator(alpha, beta, tau, t)) / normaliser(alpha, beta, tau)


def normaliser(alpha: float, beta: float, tau: float) -> float:
    """Z, by the trapezoid rule, which converges geometrically on an analytic integrand.

    Outside the grid the integrand is a pure exponential, so the rest is a geometric series.
    """
    step = 0.25 / math.sqrt(1 + min(alpha, beta))
    reach = math.ceil((50 + abs(tau)) / step)
    t = np.arange(-reach, reach + 1, dtype=np.float64) * step
    heights = np.exp(_log_numerator(alpha, beta, tau, t))
    ratios = -step * np.array([alpha, beta])
    tails = heights[[0, -1]] * np.exp(ratios) / -np.expm1(ratios)
    return float(step * (heights.sum() + tails.sum()))


def _log_numerator(alpha: float, beta: float, tau: float, t: Floats) -> Floats:
    return np.asarray(log_sigmoid(-tau) + log_sigmoid(-t) + log_slope(alpha, beta, t + tau))


def log_sigmoid(x: Floats | float) -> Floats:
    return np.asarray(scipy.special.log_expit(x))


def log_slope(alpha: float, beta: float, x: Floats) -> Floats:
    """ln of σ(x)^α σ(-x)^(β-1) / B(α, β), the derivative of the non-target cost."""
    log_beta_function = scipy.special.betaln(alpha, beta)
    return np.asarray(alpha * log_sigmoid(x) + (beta - 1) * log_sigmoid(-x) - log_beta_function)
