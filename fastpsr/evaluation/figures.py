"""An evaluation as tidy rows of figures. Every table and data frame of one is made from these."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fastpsr.display.figures import Figure, Measure, Section, Unit
from fastpsr.display.numbers import asked_rate, in_full
from fastpsr.display.phrases import point_in_words
from fastpsr.evaluation.points import FixedPoint, OperatingPoint
from fastpsr.evaluation.thresholds import in_few_digits
from fastpsr.notes.terms import Terms
from fastpsr.protocols.points import DEFAULT_PRIORS
from fastpsr.roc.fixed import Fixed
from fastpsr.roc.metrics import AT_EACH_FIXED, AT_EACH_POINT, METRICS, PRIMARY, Metric
from fastpsr.roc.thresholds import FEW_ERRORS

if TYPE_CHECKING:
    from fastpsr.evaluation.results import Evaluation

_PLAIN_EERS = ("eer", "eer_interpolated")


def plain_threshold(value: float) -> str:
    return f"threshold {in_full(value)}"


def figures_of(
    whole: "Evaluation", terms: Terms, threshold: Callable[[float], str] = plain_threshold
) -> list[Figure]:
    """Each group's figures, then the pooled ones. `threshold` labels a user's threshold."""
    maker = FigureMaker(whole, terms, threshold)
    pooled = list(maker.of(whole))
    figures = []
    for value, group in whole.groups.items():
        own = (
            [*maker.of(group.result)] if group.result else [*maker.sizes(group.n_tar, group.n_non)]
        )
        # A figure that the group lacks gets a blank, unless it has other operating points.
        having = {each.measure for each in own}
        own += [
            each._replace(value=None, interval=None, few_errors=None, text="")
            for each in pooled
            if each.measure not in having
            and each.measure.section != "attacks"
            and not (group.result and each.measure.section == "operating")
        ]
        figures += [each._replace(group=value) for each in own]
    return figures + pooled


def name_of(at: OperatingPoint | FixedPoint) -> str:
    """A point as programs see it: '0.01', '0.01:10:1' with its costs, or 'p_fa=0.001'."""
    if isinstance(at, FixedPoint):
        return f"{at.asked}={in_full(at.value)}"
    costs = [at.cost_miss, at.cost_fa] * ((at.cost_miss, at.cost_fa) != (1, 1))
    return ":".join(map(in_full, [at.prior, *costs]))


def has_own_points(result: "Evaluation") -> bool:
    """Whether the user chose its operating points, or a protocol that has some."""
    points = [(at.prior, at.cost_miss, at.cost_fa) for at in result.operating_points]
    if result.protocol:
        return not _has_derived_point(result) or len(points) > len(result.primary_priors)
    return result.mean_dcf is not None or points not in ([], [(p, 1, 1) for p in DEFAULT_PRIORS])


def asks_actual_costs(result: "Evaluation") -> bool:
    return has_own_points(result) or _has_own_rule(result)


@dataclass(frozen=True)
class FigureMaker:
    """Makes the figures of a set or of one of its groups. `whole` says which were asked for."""

    whole: "Evaluation"
    terms: Terms
    threshold: Callable[[float], str] = plain_threshold

    def of(self, result: "Evaluation") -> Iterator[Figure]:
        yield from self.sizes(result.n_tar, result.n_non)
        yield from self._failures(result)
        by_attack = bool(self.whole.against)
        for metric in sorted(METRICS, key=lambda each: not (by_attack and each.leads_by_attack)):
            if metric.key in result.metrics:
                yield self._of_the_curve(result, metric)
            if metric.key == "min_cllr":
                yield self._calibration_loss(result)
            if metric.key == "eer_interpolated":
                place = Measure("", "", qualifier=" at the EER")
                yield from _thresholds(
                    place, "eer_", result.eer_threshold, result.raw_eer_threshold
                )
        yield from self._decomposition(result)
        for number, point in enumerate(result.operating_points):
            yield from self._at_operating_point(result, number, point)
        for at in result.fixed_points:
            yield from self._at_fixed_point(at)
        pooled = result.at_pooled_thresholds or result.fixed_points
        for asked, at in zip(
            self.whole.fixed_points if self.whole.groups else (), pooled, strict=False
        ):
            if asked.asked != "threshold":  # which is the same for every group already
                yield from self._at_pooled_threshold(asked, at)

    def sizes(self, n_tar: int, n_non: int) -> Iterator[Figure]:
        yield Figure(self.size("n_tar", "{targets}"), n_tar)
        yield Figure(self.size("n_non", "{non_targets}"), n_non)

    def size(self, key: str, label: str) -> Measure:
        return Measure(key, self.terms.say(label), "count", "size", is_detail=True)

    def _failures(self, result: "Evaluation") -> Iterator[Figure]:
        if self.whole.failed_tar or self.whole.failed_non:
            yield Figure(self.size("failed_tar", "{targets} with no score"), result.failed_tar)
            yield Figure(self.size("failed_non", "{non_targets} with no score"), result.failed_non)

    def _of_the_curve(self, result: "Evaluation", metric: Metric) -> Figure:
        whole, key = self.whole, metric.key
        measure, remark = self._measure(metric), ""
        has_protocol_costs = bool(whole.protocol) and not _has_derived_point(whole)
        is_asked = metric.on_request or (has_protocol_costs and key in ("cllr", "min_cllr"))
        is_headline, on_request = metric.is_headline, False
        if key in PRIMARY:
            remark = f" ({', '.join(f'{prior:g}' for prior in result.primary_priors)})"
            is_asked, on_request = has_protocol_costs, not _shows_primary(whole)
            is_headline = not on_request and (is_asked or not has_own_points(whole))
        elif key.endswith("mean_dcf"):
            own = result.operating_points[len(result.primary_priors) * bool(result.protocol) :]
            remark, is_asked = f" ({', '.join(f'{at.prior:g}' for at in own)})", True
        elif key == "min_t_dcf" and result.tandem:
            form, is_asked = result.tandem.form, True
            measure = measure._replace(point=form, qualifier=f" ({form} form)")
        elif key in _PLAIN_EERS and whole.sasv_eer is not None:  # not to be taken for SASV-EER
            is_headline = False
            measure = measure._replace(qualifier=", weighted" * result.weighted)
        elif key == "auc" and result.auc_bound:
            remark = f" (within {result.auc_bound:.1e})"
        figure = _figure(measure, metric, result, result.metrics[key])
        if key.startswith("misleading_") and not result.weighted:
            size = result.n_tar if key.endswith("tar") else result.n_non
            figure = figure._replace(few_errors=round(result.metrics[key] * size) < FEW_ERRORS)
        return figure._replace(
            looks_uncalibrated=metric.is_actual and result.looks_uncalibrated,
            is_asked=is_asked,
            is_headline=is_headline,
            on_request=on_request,
            remark=remark,
        )

    def _calibration_loss(self, result: "Evaluation") -> Figure:
        """Cllr minus its minimum, in bits, which forensic work quotes."""
        return Figure(
            Measure("calibration_loss", "Cllr, calibration loss", is_actual=True),
            result.cllr - result.min_cllr if math.isfinite(result.cllr) else None,
            looks_uncalibrated=result.looks_uncalibrated,
            is_headline=False,
            on_request=self.terms.name != "forensic",
        )

    def _decomposition(self, result: "Evaluation") -> Iterator[Figure]:
        losses, is_own = result.decomposition, _has_own_rule(self.whole)
        actual = Measure(
            "objective",
            f"Rule {losses.rule}, tau {losses.tau:g}",
            point=f"{losses.rule}:{in_full(losses.tau)}",
            is_actual=True,
            best=min,
            chosen_by="decomposition",
        )
        least = actual._replace(metric="min_objective", is_minimum=True, is_actual=False)
        loss = actual._replace(
            metric="objective_loss", qualifier=", calibration loss", is_detail=True, chosen_by=""
        )
        values = losses.value, losses.discrimination, losses.calibration
        for measure, value in zip((actual, least, loss), values, strict=True):
            yield Figure(
                measure,
                value,
                looks_uncalibrated=measure.is_actual and result.looks_uncalibrated,
                is_asked=is_own,
                is_headline=is_own and measure is not loss,
                on_request=not is_own,
            )

    def _at_operating_point(
        self, result: "Evaluation", number: int, at: OperatingPoint
    ) -> Iterator[Figure]:
        """A protocol's own points get no column where one figure stands for them all."""
        whole = self.whole
        place = Measure(
            "",
            "",
            section="operating",
            point=name_of(at),
            place=point_in_words(at),
            qualifier=f"({name_of(at).replace(':', ', ')})",
        )
        is_protocols = bool(whole.protocol) and number < len(result.primary_priors)
        on_request = is_protocols and _has_derived_point(whole)
        is_asked = has_own_points(whole) and not on_request
        is_covered = is_protocols and (_shows_primary(whole) or whole.min_a_dcf is not None)
        for metric, prefix in zip(AT_EACH_POINT, ("", "min_"), strict=True):
            cost = self._measure(metric, place)
            own = cost._replace(qualifier=f" at {'best ' * cost.is_minimum}{cost.place}", best=None)
            raw = getattr(at, f"raw_{prefix}threshold")
            figures = [
                *_thresholds(own, prefix, getattr(at, f"{prefix}threshold"), raw),
                _figure(cost, metric, at, getattr(at, metric.key)),
                *self._errors(own, at, prefix),
            ]
            for each in figures:
                measure = each.measure
                if measure.is_detail and not prefix:  # the plain keys are for the fixed points
                    measure = measure._replace(chosen_by=f"act_{measure.metric}")
                yield each._replace(
                    measure=measure,
                    looks_uncalibrated=metric.is_actual and result.looks_uncalibrated,
                    is_asked=is_asked,
                    is_headline=is_asked and not (is_covered or measure.is_detail),
                    on_request=on_request,
                )

    def _at_fixed_point(self, at: FixedPoint) -> Iterator[Figure]:
        place = self._place(at, "fixed")
        figures = _thresholds(place, "", at.threshold, at.raw_threshold)
        for metric in AT_EACH_FIXED:
            measure = self._measure(metric, place)
            if not metric.when(Fixed(at.asked, at.value)):
                measure = measure._replace(
                    qualifier=f" reached{place.qualifier}", is_detail=True, best=None
                )
            elif at.asked == "threshold" and metric.key != "hter":
                measure = measure._replace(best=None)  # any system can trade one for the other
            figure = _figure(measure, metric, at, getattr(at, metric.key))
            figures.append(figure._replace(is_headline=not measure.is_detail))
        figures += self._errors(place, at)
        if at.worst_attack is not None:
            figures += _of_attacks(place, at)
        return (_unless_too_low(each, at)._replace(is_asked=True) for each in figures)

    def _at_pooled_threshold(self, asked: FixedPoint, at: FixedPoint) -> Iterator[Figure]:
        place = self._place(asked, "pooled")
        place = place._replace(point=f"pooled:{place.point}", qualifier=f" at pooled {place.place}")
        figures = []
        for metric in AT_EACH_FIXED[:2]:
            measure = self._measure(metric, place)._replace(best=None)
            figure = _figure(measure, metric, at, getattr(at, metric.key))
            figures.append(figure._replace(is_headline=True))
        for each in (*figures, *self._errors(place, at)):
            measure = each.measure._replace(chosen_by=f"{each.measure.metric}@pooled")
            yield _unless_too_low(each, at)._replace(measure=measure, is_asked=True)

    def _errors(
        self, place: Measure, at: OperatingPoint | FixedPoint, prefix: str = ""
    ) -> Iterator[Figure]:
        for key in ("misses", "false_alarms"):
            measure = _detail(place, prefix + key, getattr(self.terms, key), "count")
            yield Figure(measure, getattr(at, prefix + key))

    def _place(self, at: FixedPoint, section: Section) -> Measure:
        words = self.threshold(at.value)
        if at.asked != "threshold":
            words = f"{getattr(self.terms, at.asked)} {asked_rate(at.value)}"
        return Measure(
            "", "", section=section, point=name_of(at), place=words, qualifier=f" at {words}"
        )

    def _measure(self, metric: Metric, place: Measure | None = None) -> Measure:
        best = max if metric.higher_is_better else min
        return (place or Measure("", ""))._replace(
            metric=metric.key,
            label=self.terms.say(metric.label),
            unit="rate" if metric.is_rate else "cost",
            is_minimum=bool(metric.minimum_of),
            is_actual=metric.is_actual,
            best=None if metric.thresholds else best,
        )


def _figure(
    measure: Measure,
    metric: Metric,
    holder: "Evaluation | OperatingPoint | FixedPoint",
    value: float,
) -> Figure:
    few_errors = getattr(holder, metric.few_errors) if metric.few_errors else None
    if isinstance(holder, FixedPoint):
        few_errors = holder._rests_on_few(metric.key)
    return Figure(measure, value, holder.intervals.get(metric.key), few_errors)


def _detail(place: Measure, key: str, label: str, unit: Unit) -> Measure:
    return place._replace(metric=key, label=label, unit=unit, is_detail=True)


def _thresholds(place: Measure, prefix: str, llr: float, raw: float | None) -> list[Figure]:
    """The threshold as an LLR and, if a one-system model or a conversion applies, as a score."""
    both = (
        (f"{prefix}threshold", "Threshold", llr),
        (f"raw_{prefix}threshold", "Raw threshold", raw),
    )
    return [
        Figure(_detail(place, key, label, "threshold"), value, text=in_few_digits(value))
        for key, label, value in both
    ]


def _of_attacks(place: Measure, at: FixedPoint) -> Iterator[Figure]:
    """The rates of ISO/IEC 30107-3, which go by the worst kind of attack."""
    few_misses = at._rests_on_few("p_miss")
    for key, value, interval, is_few in (
        ("apcer", at.apcer, None, at.apcer_few_errors),
        ("bpcer", at.p_miss, at.intervals.get("p_miss"), few_misses),
        ("acer", at.acer, None, at.apcer_few_errors or few_misses),
    ):
        measure = place._replace(metric=key, label=key.upper(), unit="rate", section="attacks")
        is_apcer = key == "apcer"
        measure = measure._replace(best=min if is_apcer and at.asked == "p_miss" else None)
        yield Figure(measure, value, interval, is_few, is_headline=is_apcer, attack=at.worst_attack)


def _unless_too_low(figure: Figure, at: FixedPoint) -> Figure:
    return (
        Figure(figure.measure, None, is_headline=figure.is_headline) if at.lowest_rate else figure
    )


def _shows_primary(result: "Evaluation") -> bool:
    """Whether to show Cprimary: not if another cost replaces it, or it is a single DCF."""
    if result.protocol:
        return len(result.primary_priors) > 1 and result.min_a_dcf is None
    return result.mean_dcf is None


def _has_derived_point(result: "Evaluation") -> bool:
    """Whether its t-DCF rests on ASV scores, whose operating point is nobody's choice."""
    return result.tandem is not None and result.tandem.threshold is not None


def _has_own_rule(result: "Evaluation") -> bool:
    return (result.decomposition.rule, result.decomposition.tau) != ("log", 0)
