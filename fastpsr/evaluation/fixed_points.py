"""The result at each fixed rate or threshold, and notes on the rates that cannot be had."""

import math
from collections.abc import Iterator, Mapping, Sequence

from fastpsr.calibration.llrs import Llrs
from fastpsr.errors import counted, listed
from fastpsr.evaluation.results import FixedPoint, Group
from fastpsr.roc.fixed import FLAGS, Fixed
from fastpsr.roc.pav import Ranking
from fastpsr.roc.thresholds import FEW_ERRORS


def fixed_point(
    at: Fixed, errors: dict[float, list[int]], ranking: Ranking, llrs: Llrs
) -> FixedPoint:
    """`errors` has the (false alarms, misses) at each threshold."""
    if lowest := at.lowest_rate(int(ranking.pav.n_non.sum()), int(ranking.pav.n_tar.sum())):
        return FixedPoint(
            asked=at.asked,
            value=at.value,
            threshold=math.nan,
            raw_threshold=None,
            p_miss=math.nan,
            p_fa=math.nan,
            misses=None,
            false_alarms=None,
            hter=math.nan,
            few_errors=True,
            lowest_rate=lowest,
        )
    p_miss, p_fa = at.rates(ranking.roc)
    if at.is_rate and not at.is_out_of_reach(ranking.roc):
        place = at.place(ranking.roc)
        threshold, (false_alarms, misses) = ranking.threshold(place), ranking.errors(place)
    else:
        threshold = math.inf if at.is_rate else at.value
        false_alarms, misses = errors[threshold]
    return FixedPoint(
        asked=at.asked,
        value=at.value,
        threshold=threshold,
        raw_threshold=llrs.raw_scores_at([threshold])[0],
        p_miss=p_miss,
        p_fa=p_fa,
        misses=misses,
        false_alarms=false_alarms,
        hter=(p_miss + p_fa) / 2,
        few_errors=min(misses, false_alarms) < FEW_ERRORS,
    )


def fixed_notes(points: Sequence[FixedPoint]) -> Iterator[str]:
    for at in points:
        if at.lowest_rate:
            trials = round(1 / at.lowest_rate)
            kind = "non-target" if at.asked == "p_fa" else "target"
            yield (
                f"{_asked(at)} has no figure: the lowest rate that {counted(trials, kind)} can "
                f"measure is 1/{trials:,}. Ask for {_rounded_up(at.lowest_rate)} or more, or for "
                "0 to allow no error in these trials."
            )
        elif at.asked == "p_fa" and at.p_fa > at.value:
            yield (
                f"no threshold keeps to {_asked(at)}, since a score of +inf is always accepted. "
                f"Its figures are at the lowest false-alarm rate that is reached, {at.p_fa:.3g}."
            )


def notes_on_groups(whole: Sequence[FixedPoint], groups: Mapping[str, Group]) -> Iterator[str]:
    """Of the rates that the whole set can measure, and some of its groups cannot."""
    results = {value: group.result for value, group in groups.items() if group.result}
    for number, at in enumerate(whole):
        rates = {value: own.fixed_points[number].lowest_rate for value, own in results.items()}
        lacking = {value: rate for value, rate in rates.items() if rate}
        if lacking and not at.lowest_rate:
            yield (
                f"{_asked(at)} has no figure in {listed(lacking)}, for want of trials. The lowest "
                f"rate that every group can measure is {_rounded_up(max(lacking.values()))}."
            )


def _asked(at: FixedPoint) -> str:
    return f"{FLAGS[at.asked]} {at.value:g}"


def _rounded_up(rate: float) -> str:
    """To three digits, so that the rate as it is printed can be measured."""
    text = f"{rate:.3g}"
    if float(text) < rate:
        text = f"{float(text) + 10.0 ** (math.floor(math.log10(rate)) - 2):.3g}"
    return text
