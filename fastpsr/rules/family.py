"""The family of proper scoring rules: the paper's equation 2, with a beta distribution for w.

The named rules are equations 12 to 15. Their formulas are compiled, in `kernels/costs.py`, and
any other α and β is looked up in a `cost_table`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastpsr._types import Floats
from fastpsr.engine.arrays import without_tensors
from fastpsr.errors import InputError
from fastpsr.kernels import costs
from fastpsr.rules import omega
from fastpsr.rules.cost_table import tabulate
from fastpsr.rules.prior import class_priors, prior_log_odds
from fastpsr.support.checks import number

NAMED = {"log": (1, 1), "brier": (2, 2), "asymmetric": (2, 1), "boosting": (0.5, 0.5)}

_LARGEST_PARAMETER = 1e4  # past this, float64 no longer holds the costs to ten digits

_CLOSED_FORMS: dict[tuple[float, float], costs.Form] = {
    (1, 1): costs.Log(),
    (2, 2): costs.Brier(),
    (2, 1): costs.TwoOne(),
    (1, 2): costs.OneTwo(),
    (0.5, 0.5): costs.Boosting(),
}


@dataclass(frozen=True)
class Rule:
    """The proper scoring rule that weights thresholds by a beta distribution.

    It is the paper's canonical form (equation 2) with the weighting of equation 11:

        w(t) = σ(t)^α σ(-t)^β / B(α, β)

    The named rules are boosting (½, ½), log (1, 1), brier (2, 2) and asymmetric (2, 1): equations
    12 to 15. Costs and slopes take posterior log odds, x = LLR + τ (equation 4).

    Parameters
    ----------
    alpha : float
        α, above 0 and at most 10,000. A larger one thins the weight on low thresholds.
    beta : float
        β, in the same range. A larger one thins the weight on high thresholds.

    Raises
    ------
    InputError
        If either is out of range.

    Examples
    --------
    >>> brier = Rule(alpha=2, beta=2)
    >>> brier.name, float(brier.cost_non(0.0)), float(brier.slope_tar(0.0))
    ('brier', 0.75, -0.75)
    """

    alpha: float
    beta: float

    def __post_init__(self) -> None:
        for name in ("alpha", "beta"):
            value = number(getattr(self, name), f"the rule's {name} (--rule ALPHA,BETA)")
            if not 0 < value <= _LARGEST_PARAMETER:
                raise InputError(
                    f"the rule's {name} (--rule ALPHA,BETA) must be above 0 and at most "
                    f"{_LARGEST_PARAMETER:,g}, not {value:g}."
                )
            object.__setattr__(self, name, value)

    @property
    def name(self) -> str:
        """The paper's name for the rule, or else 'ALPHA,BETA'. Either is accepted as a rule."""
        names = (name for name, pair in NAMED.items() if pair == (self.alpha, self.beta))
        return next(names, f"{self.alpha:.15g},{self.beta:.15g}")

    @property
    def is_convex(self) -> bool:
        """Whether the objective is convex in the calibration, and so has only one minimum."""
        return self.alpha <= 1 and self.beta <= 1

    def cost_tar(self, x: ArrayLike) -> Floats:
        """A target's cost, the paper's C*(σ(x), tar): the integral of (1 + e^-t) w(t) above x.

        Parameters
        ----------
        x : array_like
            Posterior log odds, LLR + τ, in natural logs.

        Returns
        -------
        ndarray
            The costs, in the shape of `x`.

        Examples
        --------
        >>> Rule(2, 2).cost_tar([0.0, np.inf]).tolist()
        [0.75, 0.0]
        """
        return _terms(self, True, x)[0]

    def cost_non(self, x: ArrayLike) -> Floats:
        """A non-target's cost, the paper's C*(σ(x), non): the integral of (1 + e^t) w(t) below x.

        Parameters
        ----------
        x : array_like
            Posterior log odds, LLR + τ, in natural logs.

        Returns
        -------
        ndarray
            The costs, in the shape of `x`.

        Examples
        --------
        >>> round(float(Rule(1, 1).cost_non(0.0)), 6)  # ln 2
        0.693147
        """
        return _terms(self, False, x)[0]

    def slope_tar(self, x: ArrayLike) -> Floats:
        """The derivative of `cost_tar`: -(1 + e^-x) w(x).

        Parameters
        ----------
        x : array_like
            Posterior log odds, LLR + τ, in natural logs.

        Returns
        -------
        ndarray
            The slopes, in the shape of `x`. None is positive.

        Examples
        --------
        >>> float(Rule(1, 1).slope_tar(0.0))
        -0.5
        """
        return -_terms(self, True, x)[1]

    def slope_non(self, x: ArrayLike) -> Floats:
        """The derivative of `cost_non`: (1 + e^x) w(x).

        Parameters
        ----------
        x : array_like
            Posterior log odds, LLR + τ, in natural logs.

        Returns
        -------
        ndarray
            The slopes, in the shape of `x`. None is negative.

        Examples
        --------
        >>> float(Rule(1, 1).slope_non(0.0))
        0.5
        """
        return _terms(self, False, x)[1]

    def normaliser(self, tau: float = 0.0) -> float:
        """Z of equation 10, which makes Ω integrate to 1.

        Parameters
        ----------
        tau : float, default 0
            The prior log odds τ, within ±700.

        Returns
        -------
        float
            Z. The objective of equation 3 is Z times the paper's C_Ω.

        Examples
        --------
        >>> round(Rule(1.3, 2.7).normaliser(tau=0), 10)
        0.5
        """
        return omega.normaliser(self.alpha, self.beta, prior_log_odds(tau=tau))

    def omega(self, t: ArrayLike, tau: float = 0.0) -> Floats:
        """The weight that the objective puts on each threshold: the paper's equation 10.

            Ω(t) = r_τ(t) w(t + τ) / Z

        Parameters
        ----------
        t : array_like
            Thresholds, as natural-log LLRs.
        tau : float, default 0
            The prior log odds τ, within ±700.

        Returns
        -------
        ndarray
            The density Ω, in the shape of `t`.

        Examples
        --------
        >>> round(float(Rule(1, 1).omega(0.0)), 10)
        0.25
        """
        return omega.density(
            self.alpha, self.beta, prior_log_odds(tau=tau), np.asarray(without_tensors(t), float)
        )


LOG = Rule(1, 1)


def as_rule(rule: Rule | str) -> Rule:
    """A Rule from itself, its name or 'ALPHA,BETA'."""
    if isinstance(rule, Rule):
        return rule
    text = rule.strip().lower() if isinstance(rule, str) else ""
    try:
        alpha, beta = NAMED.get(text) or map(float, text.split(","))
    except ValueError:
        raise InputError(
            f"{rule!r} is not a scoring rule. Give --rule as {', '.join(NAMED)} or ALPHA,BETA "
            "(in Python, a name or a Rule)."
        ) from None
    return Rule(alpha, beta)


def rule_entries(rule: Rule | None) -> dict[str, Any]:
    """How every JSON document names a rule, or with None the PAV calibrator."""
    if rule is None:
        return {"rule": "pav", "alpha": None, "beta": None}
    return {"rule": rule.name, "alpha": rule.alpha, "beta": rule.beta}


def as_grid(
    rules: Iterable[Rule | str] | Rule, taus: Iterable[float] | float
) -> list[tuple[Rule, float]]:
    """Each rule with each tau, once."""
    if isinstance(rules, str | Rule):
        rules = [rules]
    if not isinstance(taus, Iterable):
        taus = [taus]
    checked = [as_rule(rule) for rule in rules]
    log_odds = [prior_log_odds(tau=tau) for tau in taus]
    if not (checked and log_odds):
        raise InputError("give at least one rule and one tau.")
    return list(dict.fromkeys((rule, tau) for rule in checked for tau in log_odds))


def expected_cost(rule: Rule, tau: float, llr: ArrayLike, tar: ArrayLike, non: ArrayLike) -> float:
    """The objective of a few distinct LLRs, given each class's share of trials at each."""
    x = np.atleast_1d(llr) + tau
    total = 0.0
    for target, prior, share in zip((False, True), class_priors(tau), (non, tar), strict=True):
        share = np.atleast_1d(share)
        held = share > 0  # an infinite cost that no trial pays is no cost
        total += prior * np.sum(share[held] * _terms(rule, target, x[held])[0])
    return float(total)


def form(rule: Rule, target: bool) -> costs.Form:
    """What the kernels need to compute one class's cost. Targets take negated log odds."""
    pair = (rule.beta, rule.alpha) if target else (rule.alpha, rule.beta)
    return _CLOSED_FORMS[pair] if pair in _CLOSED_FORMS else _table(*pair)


_table = lru_cache(maxsize=64)(tabulate)


def _terms(rule: Rule, target: bool, x: ArrayLike) -> tuple[Floats, Floats]:
    """One class's cost at x, and the size of its slope."""
    x = np.asarray(without_tensors(x), np.float64)
    terms = np.empty((4, x.size))
    costs.cost_terms(form(rule, target), x.ravel() * (-1.0 if target else 1.0), terms)
    terms[:, np.isnan(x.ravel())] = np.nan
    return terms[0].reshape(x.shape)[()], terms[1].reshape(x.shape)[()]
