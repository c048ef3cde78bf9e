"""A block's weight in every replicate of a bootstrap at once."""

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.kernels.jit import FUSED, kernel


@kernel(FUSED)
def add_replicates(
    order: Array,
    bins: Array,
    speakers: Array,
    weights: Floats,
    costs: Floats,
    draws: Array,
    base: int,
    masses: Floats,
    totals: Floats,
) -> None:
    """Add each trial to its bin's row of `masses`, and its cost to `totals`.

    draws[s, r] is speaker s's number in replicate r. A trial counts `base` times more than the
    product of its two speakers' numbers, and the last row stands in where it has no second speaker.
    `order` keeps each bin's trials together, so that its row stays in the cache.
    """
    for row in order:
        enrol, test = speakers[row, 0], speakers[row, 1]
        first, second = draws[enrol], draws[len(draws) - 1 if enrol == test else test]
        out, weight, cost = masses[bins[row]], weights[row] if len(weights) else 1.0, costs[row]
        for r in range(len(totals)):
            mass = weight * np.int32(np.int32(first[r]) * np.int32(second[r]) + np.int32(base))
            out[r] += mass
            totals[r] += mass * cost if mass > 0 else 0.0  # the cost may be infinite
