"""A rule's cost and its first two derivatives, and their sums over a block.

Everything here is the cost of a *non-target* at posterior log odds x, with q = σ(x) and
p = 1 - q. A target's cost is the same function at -x, with α and β swapped.

A *form* is a named tuple whose type selects the formula, so each rule compiles its own loop.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from fastpsr._types import Array, Floats
from fastpsr.kernels.jit import FUSED, REORDERED, bits_float, float_bits, inline, kernel

TILE = 512  # trials worked on at a time: the scratch rows stay in the L1 cache
TABLE_DEGREE = 5

Terms = tuple[float, float, float]  # cost, slope, curvature


class Log(NamedTuple):
    """α = β = 1."""


class Brier(NamedTuple):
    """α = β = 2."""


class Boosting(NamedTuple):
    """α = β = ½."""


class TwoOne(NamedTuple):
    """α = 2, β = 1: the asymmetric rule's non-targets."""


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

# libm's exp and log are calls, which stop a loop from vectorising. These have no call and no
# branch, and are good to a few units in the last place.

_LN2_HEAD, _LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10  # k * head is exact
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, which lands in the low bits
_TAYLOR = tuple(1 / math.factorial(n) for n in range(13))
_ATANH = tuple(2 / n for n in range(3, 21, 2))


@inline()
def _exp_parts(x: float) -> tuple[float, float]:
    """exp(x) as power * (1 + excess), where power is 2**k, 0 or infinity."""
    x = -709.0 if x < -709.0 else x
    x = 710.0 if x > 710.0 else x
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HEAD - k * _LN2_TAIL
    r2 = r * r
    r4 = r2 * r2
    c = _TAYLOR
    low = (c[2] + r * c[3]) + r2 * (c[4] + r * c[5])
    middle = (c[6] + r * c[7]) + r2 * (c[8] + r * c[9])
    high = (c[10] + r * c[11]) + r2 * c[12]
    power = bits_float((float_bits(rounded) + 1023) << 52)
    return power, r + r2 * (low + r4 * (middle + r4 * high))


@inline()
def _exp(x: float) -> float:
    power, excess = _exp_parts(x)
    return power * (1.0 + excess)


@inline()
def _log1p_parts(e: float) -> tuple[float, float, float]:
    """For e in [0, 1]: ln(1 + e), and the z and rest that make it 2z + rest while e ≤ 0.41."""
    halved = e > 0.41  # near √2 - 1, where both branches give the series the same |z|
    z = (e - 1.0 if halved else e) / (e + (3.0 if halved else 2.0))
    w = z * z
    w2 = w * w
    w4 = w2 * w2
    c = _ATANH
    low = (c[0] + w * c[1]) + w2 * (c[2] + w * c[3])
    high = (c[4] + w * c[5]) + w2 * (c[6] + w * c[7]) + w4 * c[8]
    rest = z * w * (low + w4 * high)
    return 2.0 * z + rest + (math.log(2) if halved else 0.0), z, rest


@inline()
def _posteriors(x: float) -> tuple[float, float, float]:
    """exp(-|x|), σ(x) and σ(-x), each with full relative precision."""
    e = _exp(-abs(x))
    large = 1.0 / (1.0 + e)
    small = e * large
    return e, (large if x > 0 else small), (small if x > 0 else large)


@inline()
def _log(x: float) -> Terms:
    e, q, p = _posteriors(x)
    return (x if x > 0 else 0.0) + _log1p_parts(e)[0], q, q * p


@inline()
def _brier(x: float) -> Terms:
    _, q, p = _posteriors(x)
    slope = 6.0 * q * q * p
    return 3.0 * q * q, slope, slope * (2.0 * p - q)


@inline()
def _boosting(x: float) -> Terms:
    cost = (2 / math.pi) * _exp(0.5 * x)
    return cost, 0.5 * cost, 0.25 * cost


@inline()
def _two_one(x: float) -> Terms:
    e, q, p = _posteriors(x)
    log1p, z, rest = _log1p_parts(e)
    # -ln(1 - q) - q cancels for small q. There 2z - q = zq, which leaves a sum of positives.
    half = z * q + rest if x < -1.0 else (x if x > 0 else 0.0) + log1p - q
    return 2.0 * half, 2.0 * q * q, 4.0 * q * q * p


@inline()
def _one_two(x: float) -> Terms:
    _, q, p = _posteriors(x)
    slope = 2.0 * q * p
    return 2.0 * q, slope, slope * (p - q)


def _fill_tabulated(form: Tabulated, n: int, x: Floats, terms: Floats) -> None:
    alpha, fall, low, high = form.alpha, form.beta - 1.0, form.low, form.high
    cost, slope, curvature = terms[0], terms[1], terms[2]
    pieces = form.pieces
    density, last = len(pieces) / (high - low), len(pieces) - 1

    # The look-up has a loop of its own: a gather would keep the others from vectorising.
    for i in range(n):
        inside = x[i] if x[i] > low else low
        position = ((inside if inside < high else high) - low) * density
        piece = np.uint64(min(int(position), last))
        t = position - piece - 0.5
        log_cost = pieces[piece, TABLE_DEGREE]
        for power in range(TABLE_DEGREE - 1, -1, -1):
            log_cost = log_cost * t + pieces[piece, power]
        cost[i] = log_cost

    # Below the table the slope is a multiple of exp(αx), above it of exp(-(β - 1)x).
    for i in range(n):
        below, above = x[i] - low, x[i] - high
        exponent = -fall * above if above > 0 else cost[i] + (alpha * below if below < 0 else 0.0)
        scale, excess = _exp_parts(exponent)
        expm1 = scale * excess + (scale - 1.0) if exponent < 1.0 else scale * (1.0 + excess) - 1.0
        tail = form.cost_at_high + form.slope_at_high * (expm1 / -fall if fall else above)
        cost[i] = tail if above > 0 else scale * (1.0 + excess)

    for i in range(n):
        e, q, p = _posteriors(x[i])
        linear = (-fall * x[i] if fall else 0.0) if x[i] > 0 else alpha * x[i]
        slope[i] = _exp(linear - (alpha + fall) * _log1p_parts(e)[0] - form.log_beta_function)
        curvature[i] = slope[i] * (alpha * p - fall * q)


_CLOSED: dict[type, Callable[[float], Terms]] = {
    Log: _log,
    Brier: _brier,
    Boosting: _boosting,
    TwoOne: _two_one,
    OneTwo: _one_two,
}


def _fill(form: Form, n: int, x: Floats, terms: Floats) -> None:
    """Write the cost, slope and curvature at x[:n] into the three rows of `terms`."""
    raise TypeError("_fill exists only in compiled code, as _choose_fill defines it")


@overload(_fill, jit_options=FUSED, strict=False)  # type: ignore[untyped-decorator]
def _choose_fill(form: Any, n: Any, x: Any, terms: Any) -> Callable[..., None]:
    if form.instance_class is Tabulated:
        return _fill_tabulated
    formula = _CLOSED[form.instance_class]

    def fill_closed(form: Form, n: int, x: Floats, terms: Floats) -> None:
        cost, slope, curvature = terms[0], terms[1], terms[2]
        for i in range(n):
            cost[i], slope[i], curvature[i] = formula(x[i])

    return fill_closed


@kernel(FUSED)
def cost_terms(form: Form, x: Floats, terms: Floats) -> None:
    """Write the cost, slope and curvature at each x into the three rows of `terms`."""
    _fill(form, len(x), x, terms)


@inline(REORDERED)
def _dot(n: int, a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@inline()
def _multiply(n: int, a: Floats, b: Floats, out: Floats) -> None:
    for i in range(n):
        out[i] = a[i] * b[i]


@inline()
def _standardise(n: int, scores: Array, stride: int, centre: float, gain: float, z: Floats) -> None:
    if stride == 1:  # a stride known to be 1 lets the loads vectorise
        for i in range(n):
            z[i] = (scores[i] - centre) * gain
    else:
        for i in range(n):
            z[i] = (scores[np.uint64(i * stride)] - centre) * gain


@kernel(FUSED)
def add_cost_sums(
    form: Form,
    scores: Array,
    weights: Floats,
    centre: Floats,
    gain: Floats,
    theta: Floats,
    order: int,
    scratch: Floats,
    sums: Floats,
) -> None:
    """Sum a block's weighted costs and, up to `order`, their derivatives in theta.

    `scores` is a flattened (trials, k) array, and empty `weights` mean ones. The log odds are
    theta · z, with z = ((scores - centre) * gain, 1). `scratch` is (k + 7, TILE). Row 0 of the
    (k + 3, k + 1) array `sums` gains the cost, row 1 the gradient, and the rest the upper
    triangle of the Hessian.
    """
    k = len(centre)
    terms, x, product, given, z = scratch[:3], scratch[3], scratch[4], scratch[5], scratch[6:]
    for i in range(TILE):
        given[i] = z[k, i] = 1.0
    trials = len(scores) // k
    for start in range(0, trials, TILE):
        n = min(TILE, trials - start)
        for j in range(k):
            row, coefficient, offset = z[j], theta[j], theta[k]
            _standardise(n, scores[start * k + j :], k, centre[j], gain[j], row)
            for i in range(n):
                x[i] = (x[i] if j else offset) + coefficient * row[i]
        _fill(form, n, x, terms)
        if len(weights):
            part = weights[start:]
            for i in range(n):
                given[i] = part[i]
        sums[0, 0] += _dot(n, terms[0], given)
        if order >= 1:
            _multiply(n, terms[1], given, product)
            for j in range(k + 1):
                sums[1, j] += _dot(n, product, z[j])
        if order >= 2:
            _multiply(n, terms[2], given, x)
            for j in range(k + 1):
                # Curvature first: it is 0 for an outlier whose square would overflow.
                _multiply(n, x, z[j], product)
                for m in range(j, k + 1):
                    sums[2 + j, m] += _dot(n, product, z[m])
