"""A rule's cost in torch's operations: the paper's equations 12 to 15, and 2 for any other rule.

As in `kernels/costs.py`, each is a non-target's cost at posterior log odds x, with q = σ(x). Powers
of q are taken through ln q, since the gradient of `sigmoid` rounds to 0 once q rounds to 1.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from fastpsr.rules.family import Rule

_SERIES_BELOW = -2.0  # above this, the closed form loses about one digit
_SERIES_POWERS = range(13, 1, -2)  # the next term is below float64's rounding


def cost(rule: Rule, target: bool, x: Tensor) -> Tensor:
    """One class's cost. A target's is a non-target's at -x, with α and β swapped."""
    alpha, beta = rule.alpha, rule.beta
    if target:
        alpha, beta, x = beta, alpha, -x
    if (alpha, beta) in _CLOSED_FORMS:
        return _CLOSED_FORMS[alpha, beta](x)
    look_up: Callable[..., Tensor] = _Tabulated.apply
    if torch.compiler.is_compiling():  # which would trace into NumPy and Numba
        look_up = torch.compiler.disable(look_up)  # type: ignore[no-untyped-call]
    return look_up(x, alpha, beta)


def _log(x: Tensor) -> Tensor:
    return -logsigmoid(-x)


def _brier(x: Tensor) -> Tensor:
    return 3 * torch.exp(2 * logsigmoid(x))


def _boosting(x: Tensor) -> Tensor:
    return (2 / math.pi) * torch.exp(x / 2)


def _one_two(x: Tensor) -> Tensor:
    return 2 * torch.exp(logsigmoid(x))


def _two_one(x: Tensor) -> Tensor:
    """-2 ln(1 - q) - 2q, whose terms cancel for small q.

    With z = q / (2 - q), it is also 2zq + 4(z³/3 + z⁵/5 + ...), where all are positive.
    """
    q = torch.exp(logsigmoid(x))
    z = q / (2 - q)
    series = torch.zeros_like(z)
    for power in _SERIES_POWERS:
        series = (series + 1 / power) * (z * z)
    return 2 * torch.where(x < _SERIES_BELOW, z * (q + 2 * series), _log(x) - q)


_CLOSED_FORMS: dict[tuple[float, float], Callable[[Tensor], Tensor]] = {
    (1, 1): _log,
    (2, 2): _brier,
    (0.5, 0.5): _boosting,
    (1, 2): _one_two,
    (2, 1): _two_one,
}


class _Tabulated(torch.autograd.Function):
    """Torch has no incomplete beta function, so the cost comes from the rule's table, on the CPU.

    The slope has a closed form, which autograd can differentiate again.
    """

    @staticmethod
    def forward(x: Tensor, alpha: float, beta: float) -> Tensor:
        return torch.as_tensor(Rule(alpha, beta).cost_non(x), dtype=x.dtype, device=x.device)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, ctx.alpha, ctx.beta = inputs
        ctx.save_for_backward(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (x,) = ctx.saved_tensors
        return gradient * _slope(ctx.alpha, ctx.beta, x), None, None


def _slope(alpha: float, beta: float, x: Tensor) -> Tensor:
    """q^α (1 - q)^(β-1) / B(α, β)."""
    log_beta_function = math.lgamma(alpha) + math.lgamma(beta) - math.lgamma(alpha + beta)
    log_slope = alpha * logsigmoid(x) - log_beta_function
    if beta != 1:  # or an infinite x would give 0 × ∞
        log_slope = log_slope + (beta - 1) * logsigmoid(-x)
    return torch.exp(log_slope)
