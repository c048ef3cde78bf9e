"""The costs are fast only while the compiler can work on several trials at once."""

import math
import re

import numba
import numpy as np
import pytest

from fastpsr import Rule
from fastpsr.kernels import costs, jit
from fastpsr.rules.family import form


def costly_loops(function, *arguments):
    """For each plain loop that divides or takes an exponential, whether LLVM vectorised it."""
    compiled = numba.njit(**jit.FUSED)(function)  # afresh: cached code cannot be inspected
    compiled(*arguments)
    code = compiled.inspect_llvm(compiled.signatures[0])
    marks = set(re.findall(r'(!\d+) = !\{!"llvm.loop.isvectorized"', code))
    nodes = re.findall(r"(!\d+) = distinct !\{(.*)\}", code)
    vectorised = {node for node, items in nodes if marks & set(items.split(", "))}
    verdicts = []
    for name, body in re.findall(r"(?ms)^([\w.$]+):(.*?)\n\n", code):
        jump = body.splitlines()[-1].replace(",", "").split()
        is_loop = f"%{name}" in jump and not name.endswith(".prol")  # that is a peeled start
        if is_loop and re.search(r"fdiv [a-z ]*double|shl i64 \S+ 52|@\S*(exp|log)", body):
            verdicts.append(jump[-1] in vectorised)
    return verdicts


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (2, 1), (1, 2), (0.5, 0.5), (1.3, 2.7)])
@pytest.mark.sampled
def test_every_costly_loop_of_a_rule_is_vectorised(shape):
    arguments = form(Rule(*shape), False), np.zeros(8), np.empty((4, 8))
    assert set(costly_loops(costs.cost_terms.py_func, *arguments)) == {True}


def test_a_loop_that_cannot_be_vectorised_is_noticed():
    def chained(x):
        for i in range(1, len(x)):
            x[i] = math.log1p(x[i - 1]) / x[i]

    assert set(costly_loops(chained, np.ones(8))) == {False}
