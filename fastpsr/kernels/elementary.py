"""exp and log for compiled loops.

libm's are calls, which stop a loop from vectorising. These have no call and no branch, and are
good to a few units in the last place.
"""

import math

from fastpsr.kernels.bits import bits_float, float_bits
from fastpsr.kernels.jit import inline

_LN2_HEAD, _LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10  # k * head is exact
ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a float's exponent in the low bits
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
def exp_parts(x: float) -> tuple[float, float]:
    """exp(x) as power * (1 + excess), with a power of two, 0 or infinity. x is at most 710."""
    y = -709.0 if x < -709.0 else x
    rounded = y * (1 / math.log(2)) + ROUNDER
    k = rounded - ROUNDER
    r = y - k * _LN2_HEAD - k * _LN2_TAIL
    w, c = r * r, _EXP
    even = c[0] + w * (c[2] + w * (c[4] + w * (c[6] + w * c[8])))
    odd = c[1] + w * (c[3] + w * (c[5] + w * (c[7] + w * c[9])))
    return bits_float(float_bits(rounded) << 52), r + w * (even + r * odd)


@inline()
def exp(x: float) -> float:
    power, excess = exp_parts(710.0 if x > 710.0 else x)
    return power * (1.0 + excess)


@inline()
def small_odds(x: float) -> float:
    """exp(-|x|)."""
    power, excess = exp_parts(-abs(x))
    return power + power * excess


@inline()
def log1p_argument(e: float) -> float:
    """For e in [0, 1], the z with ln(1 + e) = 2 atanh(z), plus ln 2 where e > 0.41."""
    halved = e > _HALVED
    return (e - 1.0 if halved else e) / (e + (3.0 if halved else 2.0))


@inline()
def atanh_rest(z: float) -> float:
    """2 atanh(z) - 2z."""
    w = z * z
    w2 = w * w
    w4 = w2 * w2
    c = _ATANH
    low = (c[0] + w * c[1]) + w2 * (c[2] + w * c[3])
    high = (c[4] + w * c[5]) + w2 * (c[6] + w * c[7]) + w4 * c[8]
    return z * w * (low + w4 * high)


@inline()
def log1p(e: float) -> float:
    """ln(1 + e), for e in [0, 1] only."""
    z = log1p_argument(e)
    return (2.0 * z + (math.log(2) if e > _HALVED else 0.0)) + atanh_rest(z)
