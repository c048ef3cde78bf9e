"""The prior-weighted objective of a batch, as a loss: the paper's equation 3.

No shape and no branch depends on a tensor's values, so that a GPU is never waited for: each class's
mean runs over the whole batch, with a weight of 0 for the other class's trials.
"""

from __future__ import annotations

import torch
from torch import Tensor

from fastpsr.errors import InputError
from fastpsr.rules.family import Rule, as_rule
from fastpsr.rules.prior import class_priors, prior_log_odds
from fastpsr.torch.costs import cost
from fastpsr.torch.tensors import check_alike, check_tensor, result_type, widened


class ProperScoringLoss(torch.nn.Module):
    """The objective of the paper's equation 3, to train a network that gives LLRs.

        π · mean of cost_tar(LLR + τ) + (1 - π) · mean of cost_non(LLR + τ)

    The prior weights the classes, whatever their shares of the batch. A class that the batch lacks
    adds nothing. Call it as `loss(llrs, labels)` or `loss(llrs, labels, weights)`.

    Parameters
    ----------
    rule : Rule or str, default "log"
        A `Rule`, "log", "brier", "asymmetric", "boosting" or "ALPHA,BETA". The named rules stay
        on the tensors' device. Any other looks its costs up on the CPU.
    prior : float, optional
        The target prior π, between 0 and 1. By default 0.5.
    tau : float, optional
        Its log odds, τ = ln(π / (1 - π)) (equation 5), within ±700. Give this or `prior`.

    Attributes
    ----------
    rule : Rule
    tau : float

    Raises
    ------
    InputError
        If the rule is unknown or the prior is out of range.

    Examples
    --------
    >>> loss = ProperScoringLoss("brier", prior=0.5)
    >>> llrs = torch.zeros(2, requires_grad=True)
    >>> value = loss(llrs, torch.tensor([True, False]))
    >>> value.backward()
    >>> value.item(), llrs.grad.tolist()
    (0.75, [-0.375, 0.375])
    """

    def __init__(
        self, rule: Rule | str = "log", prior: float | None = None, *, tau: float | None = None
    ) -> None:
        super().__init__()
        self._rule = as_rule(rule)
        self._tau = prior_log_odds(prior, tau)
        self._priors: list[float] = class_priors(self._tau).tolist()

    @property
    def rule(self) -> Rule:
        """The scoring rule."""
        return self._rule

    @property
    def tau(self) -> float:
        """The prior log odds τ."""
        return self._tau

    def forward(self, llrs: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        """The loss of a batch.

        Parameters
        ----------
        llrs : Tensor
            Natural-log LLRs, without the prior, in any shape.
        labels : Tensor
            In the same shape: True or 1 for a target, and False or 0 for a non-target.
        weights : Tensor, optional
            In the same shape: each trial's weight in its class's mean. One of weight 0 is left
            out, even if its LLR is NaN.

        Returns
        -------
        Tensor
            A scalar: float64 if the LLRs are, and otherwise float32. It is NaN if an LLR is.

        Raises
        ------
        InputError
            If the shapes or the devices differ, or a label or a weight is not as described. On a
            GPU and in compiled code, such a label or weight makes the loss NaN instead.

        Examples
        --------
        >>> llrs, labels = torch.tensor([0.0, 0.0, 99.0]), torch.tensor([1, 0, 0])
        >>> round(ProperScoringLoss()(llrs, labels, torch.tensor([1, 1, 0])).item(), 4)  # ln 2
        0.6931
        """
        check_tensor(llrs, "LLRs")
        if not llrs.is_floating_point():
            raise InputError(
                f"the LLRs must be floats, not {llrs.dtype}. Give the LLRs first, then the labels."
            )
        check_alike(labels, "labels", llrs, "LLRs")
        x = widened(llrs) + self.tau
        if weights is None:
            weights = torch.ones_like(x)
        check_alike(weights, "weights", llrs, "LLRs")
        weights = widened(weights)
        is_valid = _check_values(labels, weights)
        non, tar = (self._term(target, x, labels, weights) for target in (False, True))
        # As a factor, the NaN reaches the gradients too.
        return ((non + tar) * torch.where(is_valid, 1.0, torch.nan)).to(result_type(llrs))

    def extra_repr(self) -> str:
        return f"rule={self.rule.name!r}, tau={self.tau:g}"

    def _term(self, target: bool, x: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """One class's mean cost, times its prior."""
        counts = (labels.bool() == target) & (weights > 0)
        weights = torch.where(counts, weights, 0)
        total = weights.sum()
        shares = weights / torch.where(total > 0, total, 1)
        # Another trial's cost may be infinite, and 0 times that is NaN, so its x is replaced.
        costs = cost(self.rule, target, torch.where(counts, x, 0))
        return self._priors[target] * (shares * costs).sum()


def _check_values(labels: Tensor, weights: Tensor) -> Tensor:
    """Whether all labels and weights are valid. On the CPU, unless compiling, it raises if not."""
    is_label = labels == labels.bool()
    is_weight = (weights >= 0) & weights.isfinite()
    is_valid = (is_label & is_weight).all() & weights.sum().isfinite()
    if labels.device.type != "cpu" or torch.compiler.is_compiling() or is_valid:
        return is_valid
    if not is_label.all():
        raise InputError(
            f"a label is {labels[~is_label][0].item():g}. Give True or 1 for a target and False or "
            "0 for a non-target, after the LLRs. To leave a trial out, give it a weight of 0."
        )
    if not is_weight.all():
        raise InputError(
            f"a weight is {weights[~is_weight][0].item():g}. Each must be finite, and 0 or more."
        )
    raise InputError("the weights' sum is too large for a float. Scale them down.")
