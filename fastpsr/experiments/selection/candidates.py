"""Which calibrations are tried, and in what order they are preferred once measured."""

from collections.abc import Iterable, Sequence

from fastpsr.calibration.training.grid import Grid
from fastpsr.calibration.training.trainer import Shape
from fastpsr.experiments.selection.results import Candidate
from fastpsr.rules.family import LOG, NAMED, Rule, as_grid, as_rule

_SAME_TAU = 1e-9  # the operating log odds are a mean of logs, which a typed τ misses by rounding


def grid_for(tau: float, rules: Iterable[Rule | str] | None, taus: Iterable[float] | None) -> Grid:
    """The rules and their priors. The first is the log rule at `tau`, the operating log odds."""
    if rules is None:  # the asymmetric rule should lean towards the rarer error
        rules = [Rule(1, 2) if name == "asymmetric" and tau > 0 else name for name in NAMED]
    grid = [(LOG, tau)]
    if taus is None:
        grid.append((LOG, tau / 2))
        taus = [tau, tau - 2, tau + 2, 0.0]
    for rule, own in as_grid(rules, taus):
        if rule == as_rule("boosting"):  # whose fit is the same at every tau
            own = 0.0
        elif abs(own - tau) < _SAME_TAU:
            own = tau
        grid.append((rule, own))
    return list(dict.fromkeys(grid))


def halfway(grid: Grid) -> float:
    """The log rule's τ that is nearest to half the operating log odds."""
    _, operating = grid[0]
    return min((tau for rule, tau in grid if rule == LOG), key=lambda t: abs(t - operating / 2))


def fallback_for(grid: Grid, shape: Shape | None, *, bends: bool) -> Candidate:
    """The default choice, which does best on average: affine, unless a spline is asked for.

    A fit at the operating prior rests on its few errors, so a map that can be right everywhere is
    trained halfway there. Where the trials show a bend, a line is right only where it is trained.
    """
    if shape == "spline":
        return Candidate(LOG, halfway(grid), "untried", shape="spline")
    _, operating = grid[0]
    return Candidate(LOG, operating if bends else halfway(grid), "untried")


def candidates_for(
    grid: Grid, shape: Shape | None, *, bends: bool, one_system: bool
) -> list[Candidate]:
    """The candidates, of which the first is always the log rule's affine map.

    If no shape was asked for, splines and PAV are tried only for a single system.
    """
    tries_curves = one_system and shape is None
    lines: Grid = grid
    splines: Grid = []
    if shape == "spline":
        lines, splines = grid[:1], grid
    elif tries_curves and bends:  # so free a map leaves the rules little to differ about
        splines = list(dict.fromkeys([grid[0], (LOG, halfway(grid))]))
    candidates = [Candidate(rule, tau, "untried") for rule, tau in lines]
    candidates += [Candidate(rule, tau, "untried", shape="spline") for rule, tau in splines]
    if tries_curves:
        candidates.append(Candidate(None, None, "untried", shape=None))  # PAV
    return candidates


def in_order_of_preference(
    candidates: Sequence[Candidate],
    fallback: Candidate,
    critical: float | None,
    shape: Shape | None,
) -> list[Candidate]:
    """The candidates with a significant gain, best first, and then the one to take if none has."""
    if critical is None:
        return [fallback]
    winners = [each for each in candidates if each._z_score > critical]
    winners.sort(key=lambda each: -(each.gain or 0.0))
    is_ruled_out = fallback.status != "ok" or fallback._z_score < -critical
    if is_ruled_out and shape != "spline":  # the first is a line, so it cannot stand for a spline
        return [*winners, candidates[0]]
    # A winner has beaten the first candidate. It must also do better than the fallback.
    needed = fallback.gain or 0.0
    if fallback in winners:  # then a lead within the noise of its own gain is not enough
        needed += fallback.standard_error or 0.0
    return [*(each for each in winners if (each.gain or 0.0) > needed), fallback]
