"""A rule's cost and its first two derivatives.

Everything here is the cost of a *non-target* at posterior log odds x, with q = σ(x) and
p = 1 - q. A target's cost is the same function at -x, with α and β swapped.

A *form* is a named tuple whose type selects the formula, so each rule compiles its own loop.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from fastpsr._types import Floats
from fastpsr.kernels.bits import float_bits
from fastpsr.kernels.elementary import (
    ROUNDER,
    atanh_rest,
    exp,
    exp_parts,
    log1p,
    log1p_argument,
    small_odds,
)
from fastpsr.kernels.jit import FUSED, inline, kernel

TABLE_DEGREE = 5

Terms = tuple[float, float, float]  # cost, slope, curvature


class Log(NamedTuple):
    """α = β = 1: equation 13."""


class Brier(NamedTuple):
    """α = β = 2: equation 14."""


class Boosting(NamedTuple):
    """α = β = ½: equation 12."""


class TwoOne(NamedTuple):
    """α = 2, β = 1: the asymmetric rule's non-targets, in equation 15."""


class OneTwo(NamedTuple):
    """α = 1, β = 2: the asymmetric rule's targets."""


class Tabulated(NamedTuple):
    """Any α and β: ln(cost) as polynomials on equal pieces of [low, high]."""

    alpha: float
    beta: float
    log_beta_function: float
    low: float
    high: float
    cost_at_high: float
    slope_at_high: float
    pieces: Floats  # a row of coefficients for each piece, in a variable from -½ to ½


Form = Log | Brier | Boosting | TwoOne | OneTwo | Tabulated


@inline()
def _posteriors(x: float, e: float) -> tuple[float, float]:
    """σ(x) and σ(-x), each with full relative precision."""
    large = 1.0 / (1.0 + e)
    small = e * large
    return (large if x > 0 else small), (small if x > 0 else large)


# A closed form takes x and one exponential of it, e. Its cost leaves out any ln(1 + e).


@inline()
def _log(x: float, e: float) -> Terms:
    q, _ = _posteriors(x, e)
    large, small = _posteriors(1.0, e)
    return x if x > 0 else 0.0, q, large * small


@inline()
def _brier(x: float, e: float) -> Terms:
    q, p = _posteriors(x, e)
    cost = 3.0 * q * q
    slope = cost * (p + p)
    return cost, slope, slope * (p + p - q)


@inline()
def _two_one(x: float, e: float) -> Terms:
    q, p = _posteriors(x, e)
    slope = 2.0 * q * q
    return 2.0 * ((x if x > 0 else 0.0) - q), slope, 2.0 * slope * p


@inline()
def _one_two(x: float, e: float) -> Terms:
    q, p = _posteriors(x, e)
    slope = 2.0 * q * p
    return 2.0 * q, slope, slope * (p - q)


@inline()
def _boosting(x: float, e: float) -> Terms:
    return (2 / math.pi) * e, (1 / math.pi) * e, (0.5 / math.pi) * e


@inline()
def _root_odds(x: float) -> float:
    return exp(0.5 * x)


@inline()
def whole_cost(x: float, e: float, rest: float, logarithms: int) -> float:
    """A closed form's cost, from the `rest` that its formula gives."""
    whole = rest + logarithms * log1p(e) if logarithms else rest
    # Only TwoOne has two logarithms. Its ln(1 + e) - q cancels for small q, so there it is
    # rewritten with 2z - q = zq, which makes all the terms positive.
    z = log1p_argument(e)
    return 2.0 * atanh_rest(z) - z * rest if (logarithms == 2) & (x < -1.0) else whole


class _Closed(NamedTuple):
    exponential: Callable[[float], float]
    formula: Callable[[float, float], Terms]
    logarithms: int = 0  # how many times ln(1 + e) the cost has


CLOSED = {
    Log: _Closed(small_odds, _log, 1),
    Brier: _Closed(small_odds, _brier),
    TwoOne: _Closed(small_odds, _two_one, 2),
    OneTwo: _Closed(small_odds, _one_two),
    Boosting: _Closed(_root_odds, _boosting),
}


def _fill_tabulated(form: Tabulated, n: int, x: Floats, terms: Floats) -> None:
    """The cost from the table, and the slope, q^α p^(β - 1) / B(α, β), from its formula.

    Until the last loops, the rows of `terms` hold working values and not what their names say.
    """
    alpha, fall, low, high = form.alpha, form.beta - 1.0, form.low, form.high
    cost, slope, curvature, e, pieces = terms[0], terms[1], terms[2], terms[3], form.pieces
    density, last, beyond = len(pieces) / (high - low), len(pieces) - 1.0, False

    # Below the table the cost is a multiple of exp(αx).
    for i in range(n):
        inside = x[i] if x[i] > low else low
        position = ((inside if inside < high else high) - low) * density
        piece = np.floor(position if position < last else last)
        cost[i], slope[i], e[i] = position - piece - 0.5, piece + ROUNDER, small_odds(x[i])
        beyond |= x[i] > high
    for i in range(n):  # the look-up has a loop of its own, which does not vectorise
        t, row = cost[i], np.uint64(float_bits(slope[i]) - float_bits(ROUNDER))
        log_cost = pieces[row, TABLE_DEGREE]
        for power in range(TABLE_DEGREE - 1, -1, -1):
            log_cost = log_cost * t + pieces[row, power]
        curvature[i] = log_cost
    for i in range(n):
        cost[i] = exp(curvature[i] + (alpha * (x[i] - low) if x[i] < low else 0.0))
        linear = (-fall * x[i] if fall else 0.0) if x[i] > 0 else alpha * x[i]
        slope[i] = linear - (alpha + fall) * log1p(e[i]) - form.log_beta_function
    for i in range(n):
        q, p = _posteriors(x[i], e[i])
        slope[i] = value = exp(slope[i])
        curvature[i] = value * (alpha * p - fall * q)

    # Above it the slope is a multiple of exp(-(β - 1)x).
    for i in range(n if beyond else 0):
        above = x[i] - high
        scale, excess = exp_parts(min(-fall * above, 710.0))
        expm1 = scale * excess + (scale - 1.0) if scale < 4.0 else scale * (1.0 + excess) - 1.0
        tail = form.cost_at_high + form.slope_at_high * (expm1 / -fall if fall else above)
        cost[i] = tail if above > 0 else cost[i]


def fill(form: Form, n: int, x: Floats, terms: Floats) -> None:
    """Write the cost, slope and curvature at x[:n] into `terms`, whose fourth row is spare."""
    raise TypeError("fill exists only in compiled code, as _choose_fill defines it")


@overload(fill, jit_options=FUSED, strict=False)  # type: ignore[untyped-decorator]
def _choose_fill(form: Any, n: Any, x: Any, terms: Any) -> Callable[..., None]:
    if form.instance_class is Tabulated:
        return _fill_tabulated
    exponential, formula, logarithms = CLOSED[form.instance_class]

    def fill_closed(form: Form, n: int, x: Floats, terms: Floats) -> None:
        cost, slope, curvature, e = terms[0], terms[1], terms[2], terms[3]
        for i in range(n):
            e[i] = exponential(x[i])
        for i in range(n):
            rest, slope[i], curvature[i] = formula(x[i], e[i])
            cost[i] = whole_cost(x[i], e[i], rest, logarithms) if logarithms else rest

    return fill_closed


@kernel(FUSED)
def cost_terms(form: Form, x: Floats, terms: Floats) -> None:
    """Write the cost, slope and curvature at each x into `terms`, whose fourth row is spare."""
    fill(form, len(x), x, terms)
