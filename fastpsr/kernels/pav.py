"""Pool adjacent violators, on bins that each hold a weight of targets and of non-targets."""

import numpy as np

from fastpsr._types import Floats, Ints, Mask
from fastpsr.kernels.jit import BARE, kernel


def pool(non: Floats, tar: Floats) -> Ints:
    """The first bin of each PAV block. The blocks' odds of a target rise strictly."""
    starts = np.empty(len(non), np.int64)
    return starts[: _pool(non, tar, starts, np.empty((len(non), 2)))].copy()


@kernel(BARE)
def _pool(non: Floats, tar: Floats, starts: Ints, sums: Floats) -> int:
    """Fill `starts`, and return how many PAV blocks there are.

    The PAV blocks so far are a stack. Each bin swallows those on top whose odds are no lower than
    its own. The odds are compared by cross-multiplying, since a weight may be 0.
    """
    top = 0
    for i in range(len(non)):
        start, n, t = i, non[i], tar[i]
        while top and sums[top - 1, 1] * n >= t * sums[top - 1, 0]:
            top -= 1
            start, n, t = starts[top], n + sums[top, 0], t + sums[top, 1]
        starts[top], sums[top, 0], sums[top, 1] = start, n, t
        top += 1
    return top


@kernel(BARE)
def mark_promising(non: Floats, tar: Floats, starts: Ints, promising: Mask) -> None:
    """Mark the bins that could hide a vertex of the ROC convex hull.

    The best a bin can do is to have all its non-targets below its targets. If even that
    corner is not beyond the edge that its PAV block forms, the bin's order cannot matter.
    """
    for block in range(len(starts)):
        stop = starts[block + 1] if block + 1 < len(starts) else len(non)
        block_non = block_tar = n = t = 0.0
        for i in range(starts[block], stop):
            block_non, block_tar = block_non + non[i], block_tar + tar[i]
        for i in range(starts[block], stop):
            n += non[i]
            promising[i] = t * block_non < n * block_tar
            t += tar[i]
