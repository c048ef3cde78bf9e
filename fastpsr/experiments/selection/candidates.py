"""Which calibrations are tried, and in what order they are preferred once measured."""

from collections.abc import Iterable, Sequence

from fastpsr.calibration.training.grid import Grid
from fastpsr.calibration.training.trainer import Shape
from fastpsr.experiments.selection.results import Candidate
from fastpsr.rules.family import LOG, NAMED, Rule, as_grid, as_rule


def grid_for(tau: float, rules: Iterable[Rule | str] | None, taus: Iterable[float] | None) -> Grid:
    """The rules and their priors. The first is the log rule at `tau`, the operating log odds."""
    if rules is None:  # the asymmetric rule should lean towards the rarer error
        rules = [Rule(1, 2) if name == "asymmetric" and tau > 0 else name for name in NAMED]
    grid = as_grid(rules, [tau, tau - 2, tau + 2, 0.0] if taus is None else taus)
    boosting = as_rule("boosting")  # whose fit is the same at every tau
    grid = [(r, 0.0 if r == boosting else tau if abs(t - tau) < 1e-9 else t) for r, t in grid]
    midway = [(LOG, tau / 2)] if taus is None else []
    return list(dict.fromkeys([(LOG, tau), *midway, *grid]))


def halfway(grid: Grid) -> float:
    """The log rule's τ that is nearest to half the operating log odds."""
    return min((tau for rule, tau in grid if rule == LOG), key=lambda t: abs(t - grid[0][1] / 2))


def fallback_for(grid: Grid, shape: Shape | None, *, bends: bool) -> Candidate:
    """What does best on average: a line, unless a spline is asked for.

    A fit at the operating prior rests on its few errors, so a map that can be right everywhere is
    trained halfway there. Where the trials show a bend, a line is right only where it is trained.
    """
    if shape == "spline":
        return Candidate(LOG, halfway(grid), "untried", shape="spline")
    return Candidate(LOG, grid[0][1] if bends else halfway(grid), "untried")


def candidates_for(grid: Grid, shape: Shape | None, *, bends: bool, alone: bool) -> list[Candidate]:
    """By default, maps that are not lines are tried only for one system `alone`."""
    lines, splines = grid, grid[:0]
    if shape == "spline":
        lines, splines = grid[:1], grid
    elif bends and alone and not shape:  # so free a map leaves the rules little to differ about
        splines = list(dict.fromkeys([grid[0], (LOG, halfway(grid))]))
    return [
        *(Candidate(*pair, "untried") for pair in lines),
        *(Candidate(*pair, "untried", shape="spline") for pair in splines),
        *([Candidate(None, None, "untried", shape=None)] if alone and not shape else []),
    ]


def in_order_of_preference(
    candidates: Sequence[Candidate],
    fallback: Candidate,
    critical: float | None,
    shape: Shape | None,
) -> list[Candidate]:
    """Those that clearly gain, the cheapest first, and last the one to take if none does."""
    if critical is None:
        return [fallback]
    winners = [each for each in candidates if each._gain_in_errors > critical]
    winners.sort(key=lambda each: each.c_primary or 0.0)
    if shape != "spline" and (fallback.status != "ok" or fallback._gain_in_errors < -critical):
        return [*winners, candidates[0]]
    needed = fallback.gain or 0.0
    if fallback in winners:  # then a lead within the noise of its own gain is not enough
        needed += fallback.standard_error or 0.0
    return [*(each for each in winners if (each.gain or 0.0) > needed), fallback]
