"""The tandem fusion, LLR = -ln(exp(-v) + exp(-u)) of two lines v and u, and its sums of costs."""

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.kernels.costs import Form, fill
from fastpsr.kernels.elementary import log1p, small_odds
from fastpsr.kernels.jit import FUSED, inline, kernel
from fastpsr.kernels.sums import TILE, _add_dots, _line, _standard, _sum, _times

WORKING_ROWS = 9  # of the scratch, before a row for each parameter


@inline()
def _odds(v: float, u: float) -> float:
    """The smaller of the two exponentials over the larger. Equal infinities give 1."""
    return small_odds(0.0 if v == u else v - u)


@inline()
def _soft_minimum(v: float, u: float, odds: float) -> float:
    """If either line is NaN then so are the `odds`, and the result."""
    return (v if v < u else u) - log1p(odds)


@kernel(FUSED)
def soft_minimum(v: Floats, u: Floats, out: Floats) -> None:
    """The LLRs, from the two lines' values."""
    for i in range(len(out)):
        out[i] = _odds(v[i], u[i])
    for i in range(len(out)):
        out[i] = _soft_minimum(v[i], u[i], out[i])


@inline()
def _scaled(n: int, values: Floats, z: Floats, out: Floats) -> None:
    for i in range(n):
        out[i] = _times(values[i], z[i])


@kernel(FUSED)
def add_tandem_sums(
    form: Form,
    scores: Array,
    steps: tuple[int, int],
    weights: Floats,
    centre: Floats,
    gain: Floats,
    inputs: Ints,
    split: int,
    theta: Floats,
    tau: float,
    sign: float,
    order: int,
    scratch: Floats,
    sums: Floats,
) -> None:
    """As `add_cost_sums`, where a trial's log odds are sign · (LLR + tau).

    The first `split` parameters are those of v, and the rest those of u. Each multiplies the
    standardised input that `inputs` names or, where that is -1, is an offset. `steps` are the
    distances in `scores` to the next trial and to the next input. The gradient is in sign · theta.
    """
    size, trials = len(theta), len(scores) // len(centre)
    terms, z = scratch[:4], scratch[WORKING_ROWS:]
    slope, curvature, spare, x = terms[1], terms[2], terms[3], scratch[4]
    v, u, odds, across = scratch[5], scratch[6], scratch[7], scratch[8]
    z[:] = 1.0
    for start in range(0, trials, TILE):
        n = min(TILE, trials - start)
        v[:], u[:] = 0.0, 0.0
        for j in range(size):
            row, line, k, coefficient = z[j], (v if j < split else u), inputs[j], theta[j]
            if k >= 0:
                own, middle, scale = scores[start * steps[0] + k * steps[1] :], centre[k], gain[k]
                for i in range(n):
                    row[i] = own[np.uint64(i * steps[0])]
                for i in range(n):
                    row[i] = _standard(row[i], middle, scale)
            for i in range(n):
                line[i] = _line(row[i], coefficient, line[i])
        for i in range(n):
            odds[i] = _odds(v[i], u[i])
        for i in range(n):
            x[i] = sign * (_soft_minimum(v[i], u[i], odds[i]) + tau)
        fill(form, n, x, terms)
        for power in range(3 if len(weights) else 0):
            row, given = terms[power], weights[start:]
            for i in range(n):
                row[i] *= given[i]
        sums[0, 0] += _sum(n, terms[0])
        if order == 0:
            continue

        # The LLR's slopes in v and u are p and q, which sum to 1, and it bends by -pq in v - u.
        for i in range(n):
            large = 1.0 / (1.0 + odds[i])
            small = odds[i] * large
            v[i], u[i] = (large if v[i] < u[i] else small), (small if v[i] < u[i] else large)
        for i in range(n):
            across[i] = (curvature[i] + sign * slope[i]) * (v[i] * u[i])
        for first, last, share in ((0, split, v), (split, size, u)):
            _scaled(n, slope, share, spare)
            _add_dots(n, spare, z, first, sums[1, :last])
            for i in range(n):
                x[i] = curvature[i] * share[i] - across[i]
            for j in range(first, last if order == 2 else first):
                _scaled(n, x, z[j], spare)
                _add_dots(n, spare, z, j, sums[2 + j, :last])
                if last < size:
                    _scaled(n, across, z[j], spare)
                    _add_dots(n, spare, z, split, sums[2 + j])
