"""Whether some LLRs are tested on the very trials that their calibration was trained on."""

import math
from dataclasses import replace

from fastpsr.calibration.llrs import Llrs
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Source
from fastpsr.rules.family import LOG, as_rule
from fastpsr.rules.objective import Objective
from fastpsr.trials.methods import Method

_SAME = 1e-6  # above the rounding of float32 LLRs, and far below the gap between two samples


def is_on_training_trials(llrs: Llrs, planned: Source, executor: Executor) -> bool:
    """Compare the recorded training objective with that of the `planned` and the given trials.

    Only a set of the training set's own size costs a pass. A part of that set is not recognised.
    """
    method = llrs.method
    if not (method and method.n_tar) or method.held_out:
        return False
    llrs = replace(llrs, drop=bool(llrs.drop))  # a fit cannot have had rejected failures
    sets = [planned] if planned is llrs.raw else [planned, llrs.raw]
    return any(_has_objective(replace(llrs, raw=each), method, executor) for each in sets)


def _has_objective(llrs: Llrs, method: Method, executor: Executor) -> bool:
    if count_trials(llrs.source) != (method.n_non, method.n_tar):
        return False
    if not method.weighted:
        llrs = replace(llrs, raw=[replace(t, weights=None, balance=None) for t in llrs.raw])
    objective = Objective.of_llrs(as_rule(method.rule) if method.rule else LOG, method.tau)
    with replace(llrs, bounds=None).watching() as source:
        value = objective.over(source, executor).value
    return any(math.isclose(value, known, rel_tol=_SAME) for known in method.objectives)
