"""The result at each fixed rate or threshold, and notes on the rates that cannot be had."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from fastpsr.calibration.llrs import Llrs
from fastpsr.display.numbers import asked_rate
from fastpsr.evaluation.points import FixedPoint
from fastpsr.evaluation.results import Group
from fastpsr.evaluation.thresholds import at_place, thresholds_of
from fastpsr.notes.note import Note
from fastpsr.roc.fixed import Fixed
from fastpsr.roc.pav import Ranking
from fastpsr.roc.thresholds import FEW_ERRORS


def fixed_point(
    at: Fixed, errors: dict[float, list[int]], ranking: Ranking, llrs: Llrs
) -> FixedPoint:
    """`errors` has the (false alarms, misses) at each threshold."""
    if lowest := at.lowest_rate(int(ranking.pav.n_non.sum()), int(ranking.pav.n_tar.sum())):
        return unmeasured(at, lowest)
    p_miss, p_fa = at.rates(ranking.roc)
    if at.is_rate and not at.is_out_of_reach(ranking.roc):
        place = at.place(ranking.roc)
        threshold, raw = at_place(llrs, ranking.bins.low, ranking.bins.high, place)
        false_alarms, misses = ranking.errors(place)
    else:
        threshold = math.inf if at.is_rate else at.value
        _, raw = thresholds_of(llrs, threshold)
        false_alarms, misses = errors[threshold]
    return FixedPoint(
        asked=at.asked,
        value=at.value,
        threshold=threshold,
        raw_threshold=raw,
        p_miss=p_miss,
        p_fa=p_fa,
        misses=misses,
        false_alarms=false_alarms,
        hter=(p_miss + p_fa) / 2,
        few_errors=min(misses, false_alarms) < FEW_ERRORS,
    )


def unmeasured(at: Fixed, lowest_rate: float) -> FixedPoint:
    nan = math.nan
    return FixedPoint(
        at.asked, at.value, nan, None, nan, nan, None, None, nan, True, {}, lowest_rate
    )


def fixed_notes(points: Sequence[FixedPoint]) -> Iterator[Note]:
    for at in points:
        rate = asked_rate(at.value)
        if at.lowest_rate:
            kind = "fa_rate_too_low" if at.asked == "p_fa" else "miss_rate_too_low"
            trials, lowest = round(1 / at.lowest_rate), _rounded_up(at.lowest_rate)
            yield Note(kind, rate=rate, n=trials, lowest=lowest)
        elif at.asked == "p_fa" and at.p_fa > at.value:
            yield Note("rate_out_of_reach", rate=rate, reached=at.p_fa)


def _rounded_up(rate: float) -> str:
    """Round up to three digits, so that the rate as it is printed can be measured."""
    text = f"{rate:.3g}"
    if float(text) < rate:
        text = f"{float(text) + 10.0 ** (math.floor(math.log10(rate)) - 2):.3g}"
    return text


def with_worst_attacks(
    points: Sequence[FixedPoint], attacks: Mapping[str, Group]
) -> Iterator[FixedPoint]:
    """Each point with the attack that passes its threshold most often."""
    results = {name: group.result for name, group in attacks.items() if group.result}
    for number, at in enumerate(points):
        if at.lowest_rate or not results:
            yield at
            continue
        rates = {name: own.at_pooled_thresholds[number].p_fa for name, own in results.items()}
        worst = max(rates, key=rates.__getitem__)
        acer = (rates[worst] + at.p_miss) / 2
        is_few = results[worst].at_pooled_thresholds[number]._rests_on_few("p_fa")
        yield replace(
            at, apcer=rates[worst], acer=acer, worst_attack=worst, apcer_few_errors=is_few
        )
