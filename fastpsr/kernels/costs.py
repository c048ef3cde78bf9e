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
from fastpsr.kernels.bits import bits_float, float_bits
from fastpsr.kernels.jit import FUSED, REORDERED, STRICT, inline, kernel

TILE = 320  # trials worked on at a time: the scratch rows stay in the L1 cache, in different sets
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
_EXP = (  # the Chebyshev fit of (exp(r) - 1 - r) / r² for |r| ≤ ln(2) / 2
    0.5000000000000001,
    0.16666666666666669,
    0.04166666666662416,
    0.008333333333330063,
    0.0013888888917199863,
    0.00019841269863042963,
    2.4801521317484083e-05,
    2.7557268476553695e-06,
    2.7620078203806394e-07,
    2.5100377619606372e-08,
)
_HALVED = 0.41  # near √2 - 1, where both branches give the series the same |z|
_ATANH = tuple(2 / n for n in range(3, 21, 2))


@inline()
def _exp_parts(n: int, x: Floats, power: Floats) -> None:
    """Write exp(x) as power * (1 + excess): a power of two, 0 or infinity, and over x the excess.

    Two short loops are faster than one long one, in which each step waits for the last.
    """
    for i in range(n):
        y = -709.0 if x[i] < -709.0 else x[i]
        y = 710.0 if y > 710.0 else y
        rounded = y * (1 / math.log(2)) + _ROUNDER
        k = rounded - _ROUNDER
        x[i] = y - k * _LN2_HEAD - k * _LN2_TAIL
        power[i] = bits_float((float_bits(rounded) + 1023) << 52)
    c = _EXP
    for i in range(n):
        r = x[i]
        r2 = r * r
        r4 = r2 * r2
        low = (c[0] + r * c[1]) + r2 * (c[2] + r * c[3])
        high = (c[4] + r * c[5]) + r2 * (c[6] + r * c[7]) + r4 * (c[8] + r * c[9])
        x[i] = r + r2 * (low + r4 * high)


@inline()
def _exp(n: int, x: Floats, spare: Floats) -> None:
    """Replace x by exp(x)."""
    _exp_parts(n, x, spare)
    for i in range(n):
        x[i] = spare[i] * (1.0 + x[i])


@inline()
def _log1p_argument(e: float) -> float:
    """For e in [0, 1], the z with ln(1 + e) = 2 atanh(z), plus ln 2 where e > 0.41."""
    halved = e > _HALVED
    return (e - 1.0 if halved else e) / (e + (3.0 if halved else 2.0))


@inline()
def _atanh_rest(z: float) -> float:
    """2 atanh(z) - 2z."""
    w = z * z
    w2 = w * w
    w4 = w2 * w2
    c = _ATANH
    low = (c[0] + w * c[1]) + w2 * (c[2] + w * c[3])
    high = (c[4] + w * c[5]) + w2 * (c[6] + w * c[7]) + w4 * c[8]
    return z * w * (low + w4 * high)


@inline()
def _log1p(e: float, z: float) -> float:
    return (2.0 * z + (math.log(2) if e > _HALVED else 0.0)) + _atanh_rest(z)


@inline()
def _posteriors(x: float, e: float) -> tuple[float, float]:
    """σ(x) and σ(-x), each with full relative precision."""
    large = 1.0 / (1.0 + e)
    small = e * large
    return (large if x > 0 else small), (small if x > 0 else large)


# The closed forms take x, e = exp(-|x|), and z from _log1p_argument if they have a logarithm.


@inline()
def _log(x: float, e: float, z: float) -> Terms:
    q, p = _posteriors(x, e)
    return (x if x > 0 else 0.0) + _log1p(e, z), q, q * p


@inline()
def _brier(x: float, e: float, z: float) -> Terms:
    q, p = _posteriors(x, e)
    slope = 6.0 * q * q * p
    return 3.0 * q * q, slope, slope * (2.0 * p - q)


@inline()
def _two_one(x: float, e: float, z: float) -> Terms:
    q, p = _posteriors(x, e)
    # -ln(1 - q) - q cancels for small q. There 2z - q = zq, which leaves a sum of positives.
    half = z * q + _atanh_rest(z) if x < -1.0 else (x if x > 0 else 0.0) + _log1p(e, z) - q
    return 2.0 * half, 2.0 * q * q, 4.0 * q * q * p


@inline()
def _one_two(x: float, e: float, z: float) -> Terms:
    q, p = _posteriors(x, e)
    slope = 2.0 * q * p
    return 2.0 * q, slope, slope * (p - q)


@inline()
def _exponentials(n: int, x: Floats, e: Floats, z: Floats, logarithm: bool) -> None:
    for i in range(n):
        e[i] = -abs(x[i])
    _exp(n, e, z)
    for i in range(n if logarithm else 0):
        z[i] = _log1p_argument(e[i])


def _fill_boosting(form: Boosting, n: int, x: Floats, terms: Floats) -> None:
    cost, slope, curvature = terms[0], terms[1], terms[2]
    for i in range(n):
        cost[i] = 0.5 * x[i]
    _exp(n, cost, slope)
    for i in range(n):
        value = (2 / math.pi) * cost[i]
        cost[i], slope[i], curvature[i] = value, 0.5 * value, 0.25 * value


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
        cost[i] = -fall * above if above > 0 else cost[i] + (alpha * below if below < 0 else 0.0)
    _exp_parts(n, cost, slope)
    for i in range(n):
        power, excess, above = slope[i], cost[i], x[i] - high
        exp = power * (1.0 + excess)
        expm1 = power * excess + (power - 1.0) if power < 4.0 else exp - 1.0
        tail = form.cost_at_high + form.slope_at_high * (expm1 / -fall if fall else above)
        cost[i] = tail if above > 0 else exp

    e, z = terms[3], curvature
    _exponentials(n, x, e, z, True)
    for i in range(n):
        linear = (-fall * x[i] if fall else 0.0) if x[i] > 0 else alpha * x[i]
        slope[i] = linear - (alpha + fall) * _log1p(e[i], z[i]) - form.log_beta_function
    _exp(n, slope, curvature)
    for i in range(n):
        q, p = _posteriors(x[i], e[i])
        curvature[i] = slope[i] * (alpha * p - fall * q)


_CLOSED: dict[type, Callable[[float, float, float], Terms]] = {
    Log: _log,
    Brier: _brier,
    TwoOne: _two_one,
    OneTwo: _one_two,
}


def _fill(form: Form, n: int, x: Floats, terms: Floats) -> None:
    """Write the cost, slope and curvature at x[:n] into `terms`, whose fourth row is spare."""
    raise TypeError("_fill exists only in compiled code, as _choose_fill defines it")


@overload(_fill, jit_options=FUSED, strict=False)  # type: ignore[untyped-decorator]
def _choose_fill(form: Any, n: Any, x: Any, terms: Any) -> Callable[..., None]:
    if form.instance_class is Tabulated:
        return _fill_tabulated
    if form.instance_class is Boosting:
        return _fill_boosting
    formula, logarithm = _CLOSED[form.instance_class], form.instance_class in (Log, TwoOne)

    def fill_closed(form: Form, n: int, x: Floats, terms: Floats) -> None:
        cost, slope, curvature = terms[0], terms[1], terms[2]
        _exponentials(n, x, cost, slope, logarithm)
        for i in range(n):
            cost[i], slope[i], curvature[i] = formula(x[i], cost[i], slope[i])

    return fill_closed


@kernel(FUSED)
def cost_terms(form: Form, x: Floats, terms: Floats) -> None:
    """Write the cost, slope and curvature at each x into `terms`, whose fourth row is spare."""
    _fill(form, len(x), x, terms)


@inline(REORDERED)
def _dot(n: int, a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@inline(STRICT)
def _times(curvature: float, z: float) -> float:
    """Never reordered: the curvature is 0 at an outlier whose square would overflow."""
    return curvature * z


@inline(REORDERED)
def _add_moments(n: int, terms: Floats, z: Floats, sums: Floats) -> None:
    """All the sums of one system, in one loop."""
    cost, slope, curvature = terms[0], terms[1], terms[2]
    c = s = sz = h = hz = hzz = 0.0
    for i in range(n):
        moment = _times(curvature[i], z[i])
        c, s, sz = c + cost[i], s + slope[i], sz + slope[i] * z[i]
        h, hz, hzz = h + curvature[i], hz + moment, hzz + moment * z[i]
    sums[0, 0] += c
    sums[1, 0] += sz
    sums[1, 1] += s
    sums[2, 0] += hzz
    sums[2, 1] += hz
    sums[3, 1] += h


@inline(REORDERED)
def _sum(n: int, values: Floats) -> float:
    total = 0.0
    for i in range(n):
        total += values[i]
    return total


@inline()
def _log_odds(
    n: int, scores: Array, centre: Floats, gain: Floats, theta: Floats, x: Floats, z: Floats
) -> None:
    k = len(centre)
    for j in range(k):
        row, middle, scale, coefficient, offset = z[j], centre[j], gain[j], theta[j], theta[k]
        if k == 1:  # a stride known to be 1 lets the loads vectorise
            for i in range(n):
                row[i] = value = (scores[i] - middle) * scale
                x[i] = offset + coefficient * value
        else:
            for i in range(n):
                row[i] = (scores[np.uint64(i * k + j)] - middle) * scale
            for i in range(n):
                x[i] = (x[i] if j else offset) + coefficient * row[i]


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
    theta · z, with z = ((scores - centre) * gain, 1). Row 0 of the
    (k + 3, k + 1) array `sums` gains the cost, row 1 the gradient, and the rest the upper
    triangle of the Hessian.
    """
    k = len(centre)
    terms, spare, x, z = scratch[:4], scratch[3], scratch[4], scratch[5:]
    for i in range(TILE):
        z[k, i] = 1.0
    trials = len(scores) // k
    for start in range(0, trials, TILE):
        n = min(TILE, trials - start)
        _log_odds(n, scores[start * k :], centre, gain, theta, x, z)
        _fill(form, n, x, terms)
        for power in range(order + 1 if len(weights) else 0):
            row, given = terms[power], weights[start:]
            for i in range(n):
                row[i] *= given[i]
        if k == 1 and order:
            _add_moments(n, terms, z[0], sums)
            continue
        sums[0, 0] += _sum(n, terms[0])
        for j in range(k + 1 if order >= 1 else 0):
            sums[1, j] += _dot(n, terms[1], z[j])
        for j in range(k + 1 if order >= 2 else 0):
            for i in range(n):
                spare[i] = _times(terms[2, i], z[j, i])
            for m in range(j, k + 1):
                sums[2 + j, m] += _dot(n, spare, z[m])


@kernel(FUSED)
def sum_log_costs(scores: Array, slope: float, offset: float, scratch: Floats) -> float:
    """The log rule's cost alone, of one system without weights: all that Cllr needs.

    A sum of ln(1 + e) is the log of a product, so a tile takes one logarithm. The product is
    kept as its excess over 1, which loses nothing when every e is tiny.
    """
    excess, spare, linear, total = scratch[0], scratch[1], scratch[2], 0.0
    for start in range(0, len(scores), TILE):
        tile = scores[start : start + TILE]
        n = len(tile)
        for i in range(n):
            x = offset + slope * tile[i]
            excess[i], linear[i] = -abs(x), x if x > 0 else 0.0
        _exp(n, excess, spare)
        total += _sum(n, linear)
        while n > 1:
            half = n >> 1
            n -= half
            upper = excess[n:]
            for i in range(half):
                excess[i] += upper[i] * (1.0 + excess[i])
        total += math.log1p(excess[0])
    return total


def make_scratch(systems: int) -> Floats:
    """Working rows for `add_cost_sums`, aligned so that no vector straddles two cache lines."""
    size = (systems + 6) * TILE
    memory = np.empty(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(-1, TILE)
