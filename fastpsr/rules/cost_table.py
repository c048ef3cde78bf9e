"""The general path: a table of one rule's non-target cost, for the kernels to look up.

The table holds ln(cost), so that its absolute error is the cost's relative error.
"""

import math

import numpy as np
import scipy  # whose `special` takes time to import, and is loaded at its first use
from numpy.polynomial import chebyshev, legendre, polynomial

from fastpsr._types import Floats
from fastpsr.kernels.costs import TABLE_DEGREE, Tabulated
from fastpsr.rules.omega import log_slope

_TOLERANCE = 1e-12
_UNDERFLOW = -800.0  # the log of a slope that float64 cannot tell from zero
_NODES = chebyshev.chebpts2(TABLE_DEGREE + 1) / 2  # with both ends, so that the pieces join
_QUADRATURE = legendre.leggauss(10)


def tabulate(alpha: float, beta: float) -> Tabulated:
    """Halve the pieces until the table meets the tolerance between its nodes."""
    low, high = _span(alpha, beta)
    # Rounding in the terms of log_slope, which grow with α and β, sets a floor.
    tolerance = _TOLERANCE + 2e-15 * (alpha + beta)
    points = np.sort(np.r_[_NODES[1:], (_NODES[1:] + _NODES[:-1]) / 2])
    for count in 2 ** np.arange(9, 17):
        x = low + (np.arange(count)[:, None] + 0.5 + points) * ((high - low) / count)
        log_cost = _log_integral(alpha, beta, np.r_[low, x.ravel()])
        starts = log_cost[: -1 : len(points), None]
        rest = log_cost[1:].reshape(x.shape)
        rises = np.c_[np.zeros(count), rest[:, 1::2] - starts]
        pieces = polynomial.polyfit(_NODES, rises.T, TABLE_DEGREE)
        pieces[0] += starts[:, 0]
        error = np.abs(polynomial.polyval(points, pieces) - rest)
        if np.all((error <= tolerance + 2e-15 * np.abs(rest)) | (starts < _UNDERFLOW + 80)):
            return Tabulated(
                alpha,
                beta,
                float(scipy.special.betaln(alpha, beta)),
                low,
                high,
                math.exp(log_cost[-1]),
                math.exp(log_slope(alpha, beta, np.array(high))),
                np.ascontiguousarray(pieces.T),
            )
    raise ArithmeticError(f"the cost table of rule ({alpha}, {beta}) did not converge")


def _span(alpha: float, beta: float) -> tuple[float, float]:
    """The range of x to tabulate. Outside it the slope is 0 or, to rounding, an exponential."""
    reach = 37 + math.log1p(alpha + beta)
    x = np.linspace(-reach, reach, 8193)
    alive = np.flatnonzero(log_slope(alpha, beta, x) > _UNDERFLOW)
    return float(x[max(alive[0] - 1, 0)]), float(x[min(alive[-1] + 1, len(x) - 1)])


def _log_integral(alpha: float, beta: float, x: Floats) -> Floats:
    """ln(cost) at rising x, where the slope below x[0] is a multiple of exp(αx)."""
    nodes, weights = _QUADRATURE
    half = np.diff(x)[:, None] / 2
    inner = log_slope(alpha, beta, x[:-1, None] + half * (1 + nodes))
    steps = scipy.special.logsumexp(inner, b=half * weights, axis=1)
    first = log_slope(alpha, beta, x[:1]) - math.log(alpha)
    # A scan by doubling: the rounding error grows with the log of the length, not the length.
    total = np.r_[first, steps]
    for shift in 2 ** np.arange(math.ceil(math.log2(len(total)))):
        total[shift:] = np.logaddexp(total[shift:], total[:-shift])
    return np.asarray(total)
