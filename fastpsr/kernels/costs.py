"""A rule's cost and its first two derivatives, and their sums over a block.

Everything here is the cost of a *non-target* at posterior log odds x, with q = σ(x) and
p = 1 - q. A target's cost is the same function at -x, with α and β swapped.

A *form* is a named tuple whose type selects the formula, so each rule compiles its own loop.
The file is long because compiled code may call only its own file. It runs from exp and log,
through the formulas, to the sums.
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
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a float's exponent in the low bits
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
def _exp_parts(x: float) -> tuple[float, float]:
    """exp(x) as power * (1 + excess), with a power of two, 0 or infinity. x is at most 710."""
    y = -709.0 if x < -709.0 else x
    rounded = y * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = y - k * _LN2_HEAD - k * _LN2_TAIL
    w, c = r * r, _EXP
    even = c[0] + w * (c[2] + w * (c[4] + w * (c[6] + w * c[8])))
    odd = c[1] + w * (c[3] + w * (c[5] + w * (c[7] + w * c[9])))
    return bits_float(float_bits(rounded) << 52), r + w * (even + r * odd)


@inline()
def _exp(x: float) -> float:
    power, excess = _exp_parts(710.0 if x > 710.0 else x)
    return power * (1.0 + excess)


@inline()
def _small_odds(x: float) -> float:
    """exp(-|x|)."""
    power, excess = _exp_parts(-abs(x))
    return power + power * excess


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
def _log1p(e: float) -> float:
    z = _log1p_argument(e)
    return (2.0 * z + (math.log(2) if e > _HALVED else 0.0)) + _atanh_rest(z)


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
    return _exp(0.5 * x)


class _Closed(NamedTuple):
    exponential: Callable[[float], float]
    formula: Callable[[float, float], Terms]
    logarithms: int = 0  # how many times ln(1 + e) the cost has


_CLOSED = {
    Log: _Closed(_small_odds, _log, 1),
    Brier: _Closed(_small_odds, _brier),
    TwoOne: _Closed(_small_odds, _two_one, 2),
    OneTwo: _Closed(_small_odds, _one_two),
    Boosting: _Closed(_root_odds, _boosting),
}


def _fill_tabulated(form: Tabulated, n: int, x: Floats, terms: Floats) -> None:
    alpha, fall, low, high = form.alpha, form.beta - 1.0, form.low, form.high
    cost, slope, curvature, e, pieces = terms[0], terms[1], terms[2], terms[3], form.pieces
    density, last, beyond = len(pieces) / (high - low), len(pieces) - 1.0, False

    # Below the table the cost is a multiple of exp(αx).
    for i in range(n):
        inside = x[i] if x[i] > low else low
        position = ((inside if inside < high else high) - low) * density
        piece = np.floor(position if position < last else last)
        cost[i], slope[i], e[i] = position - piece - 0.5, piece + _ROUNDER, _small_odds(x[i])
        beyond |= x[i] > high
    for i in range(n):  # the look-up has a loop of its own, which does not vectorise
        t, row = cost[i], np.uint64(float_bits(slope[i]) - float_bits(_ROUNDER))
        log_cost = pieces[row, TABLE_DEGREE]
        for power in range(TABLE_DEGREE - 1, -1, -1):
            log_cost = log_cost * t + pieces[row, power]
        curvature[i] = log_cost
    for i in range(n):
        cost[i] = _exp(curvature[i] + (alpha * (x[i] - low) if x[i] < low else 0.0))
        linear = (-fall * x[i] if fall else 0.0) if x[i] > 0 else alpha * x[i]
        slope[i] = linear - (alpha + fall) * _log1p(e[i]) - form.log_beta_function
    for i in range(n):
        q, p = _posteriors(x[i], e[i])
        slope[i] = value = _exp(slope[i])
        curvature[i] = value * (alpha * p - fall * q)

    # Above it the slope is a multiple of exp(-(β - 1)x).
    for i in range(n if beyond else 0):
        above = x[i] - high
        scale, excess = _exp_parts(min(-fall * above, 710.0))
        expm1 = scale * excess + (scale - 1.0) if scale < 4.0 else scale * (1.0 + excess) - 1.0
        tail = form.cost_at_high + form.slope_at_high * (expm1 / -fall if fall else above)
        cost[i] = tail if above > 0 else cost[i]


def _fill(form: Form, n: int, x: Floats, terms: Floats) -> None:
    """Write the cost, slope and curvature at x[:n] into `terms`, whose fourth row is spare."""
    raise TypeError("_fill exists only in compiled code, as _choose_fill defines it")


@overload(_fill, jit_options=FUSED, strict=False)  # type: ignore[untyped-decorator]
def _choose_fill(form: Any, n: Any, x: Any, terms: Any) -> Callable[..., None]:
    if form.instance_class is Tabulated:
        return _fill_tabulated
    exponential, formula, logarithms = _CLOSED[form.instance_class]
    cancels = form.instance_class is TwoOne

    def fill_closed(form: Form, n: int, x: Floats, terms: Floats) -> None:
        cost, slope, curvature, e = terms[0], terms[1], terms[2], terms[3]
        for i in range(n):
            e[i] = exponential(x[i])
        for i in range(n):
            rest, slope[i], curvature[i] = formula(x[i], e[i])
            # ln(1 + e) - q cancels for small q. There 2z - q = zq, and all terms are positive.
            z = _log1p_argument(e[i])
            whole = rest + logarithms * _log1p(e[i]) if logarithms else rest
            cost[i] = 2.0 * _atanh_rest(z) - z * rest if cancels & (x[i] < -1.0) else whole

    return fill_closed


@kernel(FUSED)
def cost_terms(form: Form, x: Floats, terms: Floats) -> None:
    """Write the cost, slope and curvature at each x into `terms`, whose fourth row is spare."""
    _fill(form, len(x), x, terms)


# Sums for any rule, weights and number of systems.


@inline(STRICT)
def _times(curvature: float, z: float) -> float:
    """Never reordered: the curvature is 0 at an outlier whose square would overflow."""
    return curvature * z


@inline()
def _standard(score: float, centre: float, gain: float) -> float:
    """Never reordered: scores may have a large offset."""
    return (score - centre) * gain


@inline()
def _line(z: float, slope: float, offset: float) -> float:
    return offset + slope * z


@inline(REORDERED)
def _sum(n: int, values: Floats) -> float:
    total = 0.0
    for i in range(n):
        total += values[i]
    return total


@inline(REORDERED)
def _add_dots(n: int, values: Floats, z: Floats, first: int, sums: Floats) -> None:
    """Add values · z[j] to sums[j] from `first` on, three at a time. z's last row is ones."""
    last = len(sums) - 1
    for j in range(first, last + 1, 3):
        u, v, w = z[j], z[min(j + 1, last)], z[min(j + 2, last)]
        a = b = c = 0.0
        for i in range(n):
            a, b, c = a + values[i] * u[i], b + values[i] * v[i], c + values[i] * w[i]
        sums[j] += a
        if j + 1 <= last:
            sums[j + 1] += b
        if j + 2 <= last:
            sums[j + 2] += c


@inline()
def _log_odds(
    n: int, scores: Array, centre: Floats, gain: Floats, theta: Floats, x: Floats, z: Floats
) -> None:
    k = len(centre)
    for j in range(k):
        row, middle, scale, coefficient, offset = z[j], centre[j], gain[j], theta[j], theta[k]
        if k == 1:  # a stride known to be 1 lets the loads vectorise
            for i in range(n):
                row[i] = value = _standard(scores[i], middle, scale)
                x[i] = _line(value, coefficient, offset)
            return
        for i in range(n):
            row[i] = scores[np.uint64(i * k + j)]
        for i in range(n):
            row[i] = value = _standard(row[i], middle, scale)
            x[i] = _line(value, coefficient, x[i] if j else offset)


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
    theta · z, with z = ((scores - centre) * gain, 1). Row 0 of the (k + 3, k + 1) array `sums`
    gains the cost, row 1 the gradient, and the rest the upper triangle of the Hessian.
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
        sums[0, 0] += _sum(n, terms[0])
        if order >= 1:
            _add_dots(n, terms[1], z, 0, sums[1])
        for j in range(k + 1 if order >= 2 else 0):
            for i in range(n):
                spare[i] = _times(terms[2, i], z[j, i])
            _add_dots(n, spare, z, j, sums[2 + j])


# The usual case, in half the time: a closed form, one system and no weights. A sum of ln(1 + e)
# is the log of a product, so it takes one logarithm for many trials. Each product is kept as its
# excess over 1, which loses nothing when every e is tiny.

LANES = 2 * TILE
STRETCH = 820 * LANES  # trials: half a block, and a lane's product stays under 2**820


@inline()
def _grown(excess: float, e: float) -> float:
    return excess + e * (1.0 + excess)


@inline()
def _sum_logs(excess: Floats) -> float:
    total = 0.0
    for value in excess:
        total += math.log1p(value)
    return total


def _add_stretch(
    form: Form, scores: Array, line: tuple[float, ...], scratch: Floats, sums: Floats
) -> bool:
    """`add_stretch`."""
    raise TypeError("_add_stretch exists only in compiled code, as _choose_stretch defines it")


@overload(_add_stretch, jit_options=REORDERED, strict=False)  # type: ignore[untyped-decorator]
def _choose_stretch(form: Any, scores: Any, line: Any, scratch: Any, sums: Any) -> Any:
    exponential, formula, logarithms = _CLOSED[form.instance_class]

    def add(
        form: Form, scores: Array, line: tuple[float, ...], scratch: Floats, sums: Floats
    ) -> bool:
        centre, gain, slope, offset = line
        e, excess = scratch[:LANES], scratch[LANES + 64 : 2 * LANES + 64]
        excess[:] = 0.0
        totals = scratch[-6:]
        totals[:] = 0.0
        for start in range(0, len(scores), LANES):
            tile = scores[start : start + LANES]
            for i in range(
                len(tile)
            ):  # one long loop would be slower: each step waits for the last
                e[i] = exponential(_line(_standard(tile[i], centre, gain), slope, offset))
            c = s = sz = h = hz = hzz = 0.0
            for i in range(len(tile)):
                z = _standard(tile[i], centre, gain)
                cost, rise, curvature = formula(_line(z, slope, offset), e[i])
                if logarithms:
                    excess[i] = _grown(excess[i], e[i])
                moment = _times(curvature, z)
                c, s, sz = c + cost, s + rise, sz + rise * z
                h, hz, hzz = h + curvature, hz + moment, hzz + moment * z
            for j, value in enumerate((c, sz, s, hzz, hz, h)):
                totals[j] += value
        cost = totals[0] + (logarithms * _sum_logs(excess) if logarithms else 0.0)
        if cost < -totals[0] / 64:
            return False
        sums[0, 0] += cost
        for j, place in enumerate((2, 3, 4, 5, 7)):
            sums[place >> 1, place & 1] += totals[j + 1]
        return True

    return add


@kernel(FUSED)
def add_stretch(
    form: Form, scores: Array, line: tuple[float, ...], scratch: Floats, sums: Floats
) -> bool:
    """`add_cost_sums` of order 2 for up to STRETCH scores; `line` is centre, gain and theta.

    Adds nothing, and returns False, if the cost would lose digits by cancellation.
    """
    return _add_stretch(form, scores, line, scratch, sums)


@kernel(REORDERED)
def sum_log_costs(scores: Array, slope: float, offset: float, scratch: Floats) -> float:
    """The log rule's cost alone, of up to STRETCH scores: all that Cllr needs."""
    excess, total = scratch[:LANES], 0.0
    excess[:] = 0.0
    for start in range(0, len(scores), LANES):
        tile, linear = scores[start : start + LANES], 0.0
        for i in range(len(tile)):
            x = _line(tile[i], slope, offset)
            excess[i] = _grown(excess[i], _small_odds(x))
            linear += x if x > 0 else 0.0
        total += linear
    return total + _sum_logs(excess)


def make_scratch(systems: int) -> Floats:
    """Working rows for the sums, aligned so that no vector straddles two cache lines."""
    size = (systems + 6) * TILE
    memory = np.empty(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(-1, TILE)
