"""A block's sums of costs, and of their derivatives in the calibration's parameters."""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from fastpsr._types import Array, Floats
from fastpsr.kernels.costs import CLOSED, Form, fill, whole_cost
from fastpsr.kernels.elementary import log1p, small_odds
from fastpsr.kernels.jit import FUSED, REORDERED, STRICT, inline, kernel

TILE = 320  # trials worked on at a time: the scratch rows stay in the L1 cache, in different sets


@inline(STRICT)
def _times(curvature: float, z: float) -> float:
    """A product that is never reordered. At an outlier z² may overflow, but the curvature is 0."""
    return curvature * z


@inline()
def _standard(score: float, centre: float, gain: float) -> float:
    """The standardised score. It is never reordered, since scores may have a large offset."""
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
    """Add values · z[j] to sums[j] from `first` on, four at a time. z's last row is ones."""
    last = len(sums) - 1
    for j in range(first, last + 1, 4):
        t, u, v, w = z[j], z[min(j + 1, last)], z[min(j + 2, last)], z[min(j + 3, last)]
        a = b = c = d = 0.0
        for i in range(n):
            a, b = a + values[i] * t[i], b + values[i] * u[i]
            c, d = c + values[i] * v[i], d + values[i] * w[i]
        sums[j] += a
        if j + 1 <= last:
            sums[j + 1] += b
        if j + 2 <= last:
            sums[j + 2] += c
        if j + 3 <= last:
            sums[j + 3] += d


@inline()
def _log_odds(
    n: int,
    scores: Array,
    apart: int,
    centre: Floats,
    gain: Floats,
    theta: Floats,
    x: Floats,
    z: Floats,
) -> None:
    """Write n trials' standardised scores to the rows of z, and their log odds to x."""
    k = len(centre)
    for j in range(k):
        row, middle, scale, coefficient, offset = z[j], centre[j], gain[j], theta[j], theta[k]
        if apart:  # a stride known to be 1 lets the loads vectorise
            own = scores[j * apart :]
            for i in range(n):
                row[i] = own[i]
        else:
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
    by_system: bool,
) -> None:
    """Sum a block's weighted costs and, up to `order`, their derivatives in theta.

    `scores` is a flattened (trials, k) array or, `by_system`, a (k, trials) one. Empty `weights`
    mean ones. The log odds are theta · z, with z = ((scores - centre) * gain, 1). Row 0 of the
    (k + 3, k + 1) array `sums` gains the cost, row 1 the gradient, and the rest the upper triangle
    of the Hessian.
    """
    k = len(centre)
    terms, spare, x, z = scratch[:4], scratch[3], scratch[4], scratch[5:]
    for i in range(TILE):
        z[k, i] = 1.0
    trials = len(scores) // k
    step, apart = (1, trials) if by_system else (k, 0)  # to the next trial, and to the next system
    for start in range(0, trials, TILE):
        n = min(TILE, trials - start)
        _log_odds(n, scores[start * step :], apart, centre, gain, theta, x, z)
        fill(form, n, x, terms)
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

Line = tuple[float, ...]  # centre, gain, slope and offset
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


@inline()
def _add_totals(
    sums: Floats, c: float, sz: float, s: float, hzz: float, hz: float, h: float
) -> None:
    """Add the sums of the cost c, slope s and curvature h, some of them times z or z²."""
    sums[0, 0] += c
    sums[1, 0] += sz
    sums[1, 1] += s
    sums[2, 0] += hzz
    sums[2, 1] += hz
    sums[3, 1] += h


def _add_stretch(form: Form, scores: Array, line: Line, scratch: Floats, sums: Floats) -> bool:
    raise TypeError("_add_stretch exists only in compiled code, as _choose_stretch defines it")


@overload(_add_stretch, jit_options=REORDERED, strict=False)  # type: ignore[untyped-decorator]
def _choose_stretch(form: Any, scores: Any, line: Any, scratch: Any, sums: Any) -> Any:
    exponential, formula, logarithms = CLOSED[form.instance_class]

    def add(form: Form, scores: Array, line: Line, scratch: Floats, sums: Floats) -> bool:
        centre, gain, slope, offset = line
        e, excess = scratch[:LANES], scratch[LANES + 64 : 2 * LANES + 64]
        excess[:] = 0.0
        totals = scratch[-6:]
        totals[:] = 0.0
        for start in range(0, len(scores), LANES):
            tile = scores[start : start + LANES]
            # One long loop would be slower: each step waits for the last.
            for i in range(len(tile)):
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
        if cost < -totals[0] / 64:  # six bits or more have cancelled
            return False
        _add_totals(sums, cost, totals[1], totals[2], totals[3], totals[4], totals[5])
        return True

    return add


@kernel(FUSED)
def add_stretch(form: Form, scores: Array, line: Line, scratch: Floats, sums: Floats) -> bool:
    """`add_cost_sums` of order 2 for up to STRETCH scores.

    Adds nothing, and returns False, if the cost would lose digits by cancellation.
    """
    return _add_stretch(form, scores, line, scratch, sums)


def _add_weighted(
    form: Form, scores: Array, weights: Floats, line: Line, scratch: Floats, sums: Floats
) -> float:
    raise TypeError("_add_weighted exists only in compiled code, as _choose_weighted defines it")


@overload(_add_weighted, jit_options=REORDERED, strict=False)  # type: ignore[untyped-decorator]
def _choose_weighted(
    form: Any, scores: Any, weights: Any, line: Any, scratch: Any, sums: Any
) -> Any:
    exponential, formula, logarithms = CLOSED[form.instance_class]

    def add(
        form: Form, scores: Array, weights: Floats, line: Line, scratch: Floats, sums: Floats
    ) -> float:
        centre, gain, slope, offset = line
        start, e, mass = 0, scratch, 0.0
        while start < len(scores):
            n = LANES if start + LANES < len(scores) else len(scores) - start
            for i in range(n):
                z = _standard(scores[np.uint64(start + i)], centre, gain)
                e[i] = exponential(_line(z, slope, offset))
            w = c = s = sz = h = hz = hzz = 0.0
            for i in range(n):
                at = np.uint64(start + i)
                z, weight = _standard(scores[at], centre, gain), weights[at]
                x = _line(z, slope, offset)
                cost, rise, curvature = formula(x, e[i])
                if logarithms:
                    cost = whole_cost(x, e[i], cost, logarithms)
                rise, curvature = _times(rise, weight), _times(curvature, weight)
                moment = _times(curvature, z)
                w, c, s, sz = w + weight, c + cost * weight, s + rise, sz + rise * z
                h, hz, hzz = h + curvature, hz + moment, hzz + moment * z
            _add_totals(sums, c, sz, s, hzz, hz, h)
            start, mass = start + n, mass + w
        return mass

    return add


@kernel(FUSED)
def add_weighted(
    form: Form, scores: Array, weights: Floats, line: Line, scratch: Floats, sums: Floats
) -> float:
    """`add_stretch` for any number of weighted scores, whose total weight it returns.

    Each trial's cost is computed in full before it is added, so the sum loses no digits.
    """
    return _add_weighted(form, scores, weights, line, scratch, sums)


@kernel(REORDERED)
def sum_log_costs(scores: Array, slope: float, offset: float, scratch: Floats) -> float:
    """The log rule's cost alone, of up to STRETCH scores: all that Cllr needs."""
    excess, total = scratch[:LANES], 0.0
    excess[:] = 0.0
    for start in range(0, len(scores), LANES):
        tile, linear = scores[start : start + LANES], 0.0
        for i in range(len(tile)):
            x = _line(tile[i], slope, offset)
            excess[i] = _grown(excess[i], small_odds(x))
            linear += x if x > 0 else 0.0
        total += linear
    return total + _sum_logs(excess)


@kernel(REORDERED)
def weigh_log_costs(
    scores: Array, weights: Floats, slope: float, offset: float, scratch: Floats
) -> tuple[float, float]:
    """The same for any number of weighted scores, and their total weight."""
    e, total, mass = scratch, 0.0, 0.0
    for start in range(0, len(scores), LANES):
        tile, given = scores[start : start + LANES], weights[start : start + LANES]
        for i in range(len(tile)):
            e[i] = small_odds(_line(tile[i], slope, offset))
        c = w = 0.0
        for i in range(len(tile)):
            x = _line(tile[i], slope, offset)
            c, w = c + given[i] * ((x if x > 0 else 0.0) + log1p(e[i])), w + given[i]
        total, mass = total + c, mass + w
    return total, mass


def make_scratch(systems: int) -> Floats:
    """Working rows for the sums, aligned so that no vector straddles two cache lines."""
    size = (systems + 6) * TILE
    memory = np.empty(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(-1, TILE)
