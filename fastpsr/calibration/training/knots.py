"""Where a spline may bend, and the few points that stand for the scores between its knots.

Knots are spaced evenly in ln(misses / false alarms). That rises about as the LLR does, but is
smooth where PAV's LLR jumps, and goes on where only one class is left. It depends on the scores'
order alone, so it finds the range that matters in any unit and however they saturate.
"""

from typing import NamedTuple

import numpy as np

from fastpsr._types import Floats, Ints

_STEP = 1.25  # between knots, in that log ratio
_MOST_PIECES = 20
_FINE = 0.1  # between the points that stand for the scores, in the same log ratio
_GAP = 3.0  # in spreads: an empty range as wide as this sets outliers apart from the rest
_NEGLIGIBLE = 0.02  # of an LLR


class Pieces(NamedTuple):
    """The straight pieces between some knots, and the trials on them."""

    knots: Floats
    log_widths: Floats  # of each piece, in which a gap before outliers counts as a short one
    has_gaps: bool
    places: Floats  # of each knot, in ln(misses / false alarms)
    scores: Floats  # of the points, each the mean of some trials of one class
    is_target: Floats  # 1 or 0 for each point
    trials: Floats  # how many each point stands for

    @property
    def ramps(self) -> Floats:
        """For each point, how much of each piece lies below it."""
        knots, scores = self.knots / 2, self.scores[:, None] / 2  # a whole width may overflow
        return np.asarray((np.clip(scores, knots[:-1], knots[1:]) - knots[:-1]) / np.diff(knots))


def pieces_for(scores: Floats, trials: Floats, spread: float) -> Pieces:
    """Place the knots, and pool the scores into points.

    `scores` are two or more, in rising order. `trials` has a row for each class, with its number of
    trials at each score.
    """
    non, tar = trials
    misses = np.cumsum(tar) - tar / 2
    false_alarms = np.cumsum(non[::-1])[::-1] - non / 2
    places = np.log(misses + 0.5) - np.log(false_alarms + 0.5)

    count = np.clip(np.ceil((places[-1] - places[0]) / _STEP), 1, _MOST_PIECES)
    inner = np.searchsorted(places, np.linspace(places[0], places[-1], int(count) + 1)[1:-1])
    half_steps = np.diff(scores / 2)
    spread = _without_the_ends(scores, spread)
    parts_the_classes = (np.cumsum(tar)[:-1] == 0) & (np.cumsum(non[::-1])[-2::-1] == 0)
    gaps = np.flatnonzero((half_steps > _GAP / 2 * spread) & ~parts_the_classes)
    gaps = gaps[np.argsort(places[gaps] ** 2)[:2]]  # a long tail has many: these end the bulk
    chosen = np.unique(np.r_[0, inner, gaps, gaps + 1, len(scores) - 1])
    half_widths = np.diff(scores[chosen] / 2)
    half_widths[np.isin(chosen[:-1], gaps)] = spread / 4

    fine = np.flatnonzero(np.diff(np.floor(places / _FINE))) + 1
    starts = np.union1d(fine, chosen)
    means, sizes = np.concatenate([_pooled(scores, side, starts) for side in (non, tar)], axis=1)
    is_target = np.repeat([0.0, 1.0], len(starts))
    held = sizes > 0
    points = means[held], is_target[held], sizes[held]
    return Pieces(scores[chosen], np.log(half_widths), bool(len(gaps)), places[chosen], *points)


def beside_a_tied_class(scores: Floats, trials: Floats, spread: float) -> tuple[Floats, Floats]:
    """For separable classes: add a stand-in score if one class is all tied at one far score.

    Such a score, as a probability of 0 or a floor of -999, does not say where between the classes
    the map should rise. The stand-in lies near the other class, so that it rises there.
    """
    reach = _GAP * _without_the_ends(scores, spread)
    non, tar = trials
    if len(scores) <= 3:
        return scores, trials
    if non[0] > 1 and not non[1:].any() and scores[1] / 2 - scores[0] / 2 > reach:
        return np.insert(scores, 1, scores[1] - reach), np.insert(trials, 1, trials[:, 0], axis=1)
    if tar[-1] > 1 and not tar[:-1].any() and scores[-1] / 2 - scores[-2] / 2 > reach:
        stand_in = scores[-2] + reach
        return np.insert(scores, -1, stand_in), np.insert(trials, -1, trials[:, -1], axis=1)
    return scores, trials


def needed_knots(knots: Floats, llrs: Floats) -> Ints:
    """The knots without which some LLR would change by more than a negligible amount."""
    kept = np.array([0, len(knots) - 1])
    while True:
        right = np.clip(np.searchsorted(kept, np.arange(len(knots))), 1, None)
        low, high = kept[right - 1], kept[right]
        along = (knots / 2 - knots[low] / 2) / (knots[high] / 2 - knots[low] / 2)
        errors = np.abs(llrs[low] + along * (llrs[high] - llrs[low]) - llrs)
        if errors.max() <= _NEGLIGIBLE:
            return kept
        kept = np.union1d(kept, errors.argmax())


def _without_the_ends(scores: Floats, spread: float) -> float:
    """The spread, or less where the ends are heavy ties, as 0 and 1 can be."""
    if len(scores) <= 3:
        return spread
    edge = max(len(scores) // 8, 1)
    return min(spread, 2 * float(np.diff(scores / 2)[edge:-edge].sum()))


def _pooled(scores: Floats, trials: Floats, starts: Ints) -> Floats:
    """Rows of the mean score and the trials in each run of scores."""
    totals = np.add.reduceat(trials, starts)
    run = np.searchsorted(starts, np.arange(len(scores)), "right") - 1
    shares = trials / np.where(totals > 0, totals, 1)[run]
    return np.array([np.add.reduceat(shares * scores, starts), totals])
