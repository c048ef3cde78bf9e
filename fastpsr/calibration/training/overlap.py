"""Whether enough trials lie where the classes overlap to determine a fit.

A fit of p parameters is worse on new trials than the best calibration would be. For the log rule at
equal priors, its Cllr is higher by about

    p · (1 / targets + 1 / non-targets) / (8 ln 2)

That is half the trace of the Hessian times the parameters' covariance, if each class gives half of
the curvature, as it does where they are well apart. The excess does not shrink with Cllr, so it
matters once Cllr is as small: that is, when a handful of trials make up the whole cost. The
estimate is then far too low, since the slope's error has a long tail.
"""

import math

from fastpsr._types import Ints

_MUCH = 0.1  # of the cost. One system reaches this with about four errors at its best threshold
_WELL_APART = 0.25  # a costlier fit is not steep, however small its set, and a penalty does nothing


def rests_on_few_trials(cost: float, parameters: int, counts: Ints) -> bool:
    """`cost` is the objective over that of LLR 0: Cllr, or another rule's counterpart of it."""
    excess = parameters * float((1 / counts).sum()) / (8 * math.log(2))
    return cost < _WELL_APART and excess > _MUCH * cost
