"""How far a spline bends at each knot: as far as the trials give evidence for.

The unknowns are the LLR at one knot and the log of each piece's slope, so the map always rises.
A *bend* is the change of that log from one piece to the next. A knot's *place* is
ln(misses / false alarms) at its score: see `knots`.

1. The bends have a Gaussian prior, in which neighbours are alike, as they are where scores
   saturate. Its scale is the spline's *freedom*: with none, the map is straight.
2. For each freedom on a ladder, Newton's method finds the likeliest map, by the logistic likelihood
   of the trials' labels. That uses every trial as well as it can be used, whatever rule and prior
   the user trains for.
3. The *evidence* for a freedom is the likelihood averaged over its prior, here by Laplace's
   approximation. It charges a free map for the fits that it could have made, and did not need.
   A few trials can line up into a step by luck, so the freedom has a prior too, an exponential
   one. The freedom with the most evidence, counting that, wins.
4. Scores with very long tails are too far from a straight line for any such bends. So if a map
   that is straight in the knots' places has more evidence still, the bends start from that one.
5. Where one class runs out, the likeliest map is too steep. Firth's correction of that bias adds
   to each point a part of a trial of each class, by how much the fit leans on that point.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # whose modules take time to import, and are loaded at their first use

from fastpsr._types import Floats
from fastpsr.calibration.training.knots import Pieces

_FREEDOMS = 0.02 * 1.6 ** np.arange(13)  # the spread of a bend, for each unit of place
_MEAN_FREEDOM = 1.0  # under its prior
_ALIKE = 3.0  # how far apart in place two bends are still alike
_OWN = 0.2  # the share of a bend's variance that its neighbours do not have
_MARGIN = 2.0  # in nats: the evidence that it takes to bend at all
_TINY = 1e-12  # in place: trials of next to no weight can leave two knots at one
_MOST_STEPS = 100
_SETTLED = 1e-5  # in nats


class _Fit(NamedTuple):
    ladder: "_Ladder"
    freedom: float
    parameters: Floats
    evidence: float


def likeliest_llrs(pieces: Pieces) -> tuple[Floats, bool]:
    """The LLR at each knot, and whether they lie on one straight line."""
    *_, is_target, trials = pieces
    tau = float(np.log(trials @ is_target) - np.log(trials @ (1 - is_target)))
    best = straight = _Ladder(pieces, tau).lowest()
    if len(pieces.knots) > 2:
        best = _climbed(straight, _MARGIN)
        by_order = _Ladder(pieces._replace(log_widths=np.log(np.diff(pieces.places) + _TINY)), tau)
        if (other := by_order.lowest()).evidence > best.evidence + _MARGIN:
            best = _climbed(other, 0.0)
    ladder, freedom, parameters, _ = _less_biased(best) if best.freedom else best
    rises = np.exp(ladder.log_rises(freedom, parameters))
    is_straight = ladder is straight.ladder and not (freedom or pieces.has_gaps)
    return parameters[0] + np.r_[0, np.cumsum(rises)] - rises @ ladder.anchor, is_straight


def _climbed(lowest: _Fit, head_start: float) -> _Fit:
    """The fit with the most evidence over all the freedoms. `lowest` gets a head start, in nats."""
    best = latest = lowest._replace(evidence=lowest.evidence + head_start)
    for freedom in _FREEDOMS:
        start = latest.parameters.copy()
        start[2:] *= latest.freedom / freedom
        latest = lowest.ladder.fit(freedom, start)
        if latest.evidence > best.evidence:
            best = latest
        elif latest.evidence < best.evidence - 4 * _MARGIN:
            break
    return best


def _less_biased(fit: _Fit) -> _Fit:
    """One round of Firth's correction: each class gains half of each point's leverage."""
    ladder, freedom, parameters, _ = fit
    pieces, halves = ladder.pieces, ladder.leverages(freedom, parameters) / 2
    padded = pieces._replace(
        scores=np.tile(pieces.scores, 2),
        is_target=np.r_[pieces.is_target, 1 - pieces.is_target],
        trials=np.r_[pieces.trials + halves, halves],
    )
    return replace(ladder, pieces=padded).fit(freedom, parameters)


@dataclass(frozen=True)
class _Ladder:
    """The parameters are an LLR, a log slope, and standard normals that make up the bends."""

    pieces: Pieces
    tau: float  # the log odds of a target among the trials

    @cached_property
    def anchor(self) -> Floats:
        """The ramps of the knot whose LLR is a parameter: one amid the trials of both classes."""
        places = self.pieces.places
        return np.asarray(np.arange(len(places) - 1) < np.abs(places - self.tau).argmin(), float)

    def lowest(self) -> _Fit:
        """The fit with no freedom, from a map that rises no more than the places do."""
        widths, places = self.pieces.log_widths, self.pieces.places
        log_slope = np.log(places[-1] - places[0] + 1) - np.logaddexp.reduce(widths)
        return self.fit(0.0, np.r_[0.0, log_slope, np.zeros(len(widths) - 1)])

    def log_rises(self, freedom: float, parameters: Floats) -> Floats:
        bent = freedom * self._modes @ parameters[2:]
        return np.asarray(self.pieces.log_widths + parameters[1] + bent)

    def fit(self, freedom: float, start: Floats) -> _Fit:
        """Fisher's scoring, which leaves out the curvature of the map and so never goes uphill."""
        parameters = start
        cost = self._cost(freedom, parameters)
        for _ in range(_MOST_STEPS):
            gradient, curvature = self._derivatives(freedom, parameters)
            step = np.linalg.solve(curvature, -gradient)
            if -step @ gradient < _SETTLED:
                break
            change = np.abs(step[1] + freedom * self._modes @ step[2:]).max()
            step /= max(change / 2, 1)  # a slope may change by a factor of e² at a time
            for _ in range(20):
                if (lower := self._cost(freedom, parameters + step)) < cost:
                    break
                step /= 2
            else:
                break
            parameters, cost = parameters + step, lower
        evidence = -cost - np.linalg.slogdet(curvature)[1] / 2 - freedom / _MEAN_FREEDOM
        return _Fit(self, freedom, parameters, evidence)

    def leverages(self, freedom: float, parameters: Floats) -> Floats:
        """How many of the fit's degrees of freedom each point takes up."""
        _, moves, variances = self._linearised(freedom, parameters)
        _, curvature = self._derivatives(freedom, parameters)
        return np.asarray(variances * (moves * np.linalg.solve(curvature, moves.T).T).sum(axis=1))

    @cached_property
    def _ramps(self) -> Floats:
        return self.pieces.ramps - self.anchor

    @cached_property
    def _modes(self) -> Floats:
        """What each standard normal adds to each piece's log slope, at a freedom of 1."""
        places = self.pieces.places
        inner, reach = places[1:-1], (places[2:] - places[:-2]) / 2
        alike = np.exp(-np.abs(inner - inner[:, None]) / _ALIKE) * np.outer(reach, reach)
        sizes, axes = np.linalg.eigh((1 - _OWN) * alike + _OWN * np.diag(reach))
        bends = axes * np.sqrt(np.abs(sizes))
        modes = np.cumsum(np.vstack([np.zeros(len(inner)), bends]), axis=0)
        return np.asarray(modes - modes[min(int(self.anchor.sum()), len(inner))])

    def _log_odds(self, parameters: Floats, rises: Floats) -> Floats:
        return np.asarray(parameters[0] + self.tau + self._ramps @ rises)

    def _cost(self, freedom: float, parameters: Floats) -> float:
        """Minus the log of the likelihood times the prior."""
        *_, is_target, trials = self.pieces
        log_odds = self._log_odds(parameters, np.exp(self.log_rises(freedom, parameters)))
        misfit = trials @ np.logaddexp(0, (1 - 2 * is_target) * log_odds)
        return float(misfit + parameters[2:] @ parameters[2:] / 2)

    def _linearised(self, freedom: float, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """Each point's log odds, their gradient, and the variance of its number of targets."""
        rises = np.exp(self.log_rises(freedom, parameters))
        log_odds = self._log_odds(parameters, rises)
        risen = self._ramps * rises
        moves = np.c_[np.ones(len(risen)), risen.sum(axis=1), freedom * risen @ self._modes]
        return (
            log_odds,
            moves,
            self.pieces.trials * scipy.special.expit(log_odds) * scipy.special.expit(-log_odds),
        )

    def _derivatives(self, freedom: float, parameters: Floats) -> tuple[Floats, Floats]:
        *_, is_target, trials = self.pieces
        log_odds, moves, variances = self._linearised(freedom, parameters)
        prior = np.r_[1e-9, 1e-9, np.ones(len(parameters) - 2)]  # the first two are free
        gradient = moves.T @ (trials * (scipy.special.expit(log_odds) - is_target))
        gradient[2:] += parameters[2:]
        return gradient, moves.T * variances @ moves + np.diag(prior)
