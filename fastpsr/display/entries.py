"""What a results table holds for one system on one test set or group, in any format."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fastpsr.display.evaluations import is_clear
from fastpsr.display.groups import same_in
from fastpsr.display.measurements import (
    NO_T_DCF,
    has_own_rule,
    headlines,
    held,
    in_full,
    lacks_t_dcf,
    name,
    star,
)
from fastpsr.errors import InputError, listed
from fastpsr.evaluation.compare import Comparison, differences_at
from fastpsr.evaluation.results import (
    Evaluation,
    FixedPoint,
    OperatingPoint,
    holder_of,
    is_measured,
    measurements_of,
    value_of,
)
from fastpsr.experiments.rows import TabulationRow
from fastpsr.roc.fixed import Fixed
from fastpsr.roc.metrics import AT_EACH_FIXED, AT_EACH_POINT, METRICS, Measurement

Ends = tuple[float, float]

POOLED_KEYS = ("p_miss@pooled", "p_fa@pooled")
THRESHOLD_KEYS = ("threshold", "raw_threshold")
_KEYS = (
    *(metric.key for metric in (*METRICS, *AT_EACH_POINT, *AT_EACH_FIXED)),
    *POOLED_KEYS,
    *THRESHOLD_KEYS,
    "eer_threshold",
    "raw_eer_threshold",
    "decomposition",
)


class Heading(NamedTuple):
    """A column."""

    key: str  # by which --metrics chooses it
    name: str  # in CSV. It holds the point, since a protocol's points differ between groups
    text: str
    is_rate: bool = False
    best: Callable[[list[float]], float] | None = None  # None where no value is the best


class Value(NamedTuple):
    """A figure, with all that qualifies it."""

    number: float
    interval: Ends | None = None
    has_few_errors: bool | None = None  # None where errors are not counted
    is_void: bool = False  # it takes scores that look uncalibrated as LLRs
    gap: float | None = None  # from the baseline
    gap_interval: Ends | None = None
    is_clear: bool = False


Values = dict[Heading, Value | None]  # None is a figure that is missing


class SystemResult(NamedTuple):
    """One system on one test set or, if `group` is not None, on a group of it."""

    row: TabulationRow
    group: str | None
    result: Evaluation | None
    paired: Comparison | None

    def values(self, keys: Sequence[str], *, with_thresholds: bool = False) -> Values:
        """Those of the keys, or else the usual ones. What only the whole set has is missing."""
        others = self._at_pooled_thresholds() | self._thresholds() | self._decomposition()
        if keys:
            every = self._measured(self._every_measurement()) | self._reached() | others
            return {head: every[head] for key in keys for head in every if head.key == key}
        usual = [*POOLED_KEYS, *(THRESHOLD_KEYS if with_thresholds else ())]
        if has_own_rule(self.row.result):
            usual.append("decomposition")
        values = self._measured(self._headlines())
        return values | {head: value for head, value in others.items() if head.key in usual}

    def _every_measurement(self) -> Iterator[tuple[Evaluation, Measurement]]:
        whole = self.row.result
        own = measurements_of(self.result) if self.result else []
        yield from ((self.result or whole, each) for each in own)
        for each in measurements_of(whole):
            if not self.result or (each.point is None and each not in own):
                yield whole, each

    def _headlines(self) -> Iterator[tuple[Evaluation, Measurement]]:
        whole, own = self.row.result, self.result
        taken = measurements_of(own) if own else []
        for each in headlines(whole):
            if own and (place := same_in(own, whole, each)) in taken:
                yield own, place
            else:
                yield whole, each

    def _measured(self, places: Iterator[tuple[Evaluation, Measurement]]) -> Values:
        """Each comes with the result that has it. Another's gives a heading, but no value."""
        return {
            _heading(result, each): self._value(result, each) if result is self.result else None
            for result, each in places
        }

    def _value(self, result: Evaluation, measurement: Measurement) -> Value | None:
        if not is_measured(result, measurement):
            return None
        metric = measurement.metric
        value = Value(
            value_of(result, measurement),
            holder_of(result, measurement).intervals.get(metric.key),
            bool(star(result, measurement)) if metric.few_errors else None,
            metric.is_actual and result.looks_uncalibrated,
        )
        if not self.paired:
            return value
        gaps = differences_at(self.paired, measurement)
        return value._replace(
            gap=gaps.differences[metric.key],
            gap_interval=gaps.intervals[metric.key],
            is_clear=is_clear(self.paired, measurement),
        )

    def _reached(self) -> Values:
        """At a fixed rate, that rate as it was reached, and the HTER. Neither has an interval."""
        values = Values()
        for number, point in enumerate(self.row.result.fixed_points):
            at = self.result.fixed_points[number] if self.result else None
            for metric in AT_EACH_FIXED:
                if not metric.when(Fixed(point.asked, point.value)):
                    key, text = metric.key, f"{metric.label} (%) reached at {held(point)}"
                    head = Heading(key, f"{key}@{_point(point)}", text, is_rate=True)
                    values[head] = _rate(at, key)
        return values

    def _at_pooled_thresholds(self) -> Values:
        """One threshold for everybody, as a deployed system has."""
        whole, values = self.row.result, Values()
        for number, point in enumerate(whole.fixed_points if whole.groups else ()):
            if point.asked == "threshold":  # which is the same for every group already
                continue
            at = point if self.group is None else None
            if self.group is not None and self.result:
                at = self.result.at_pooled_thresholds[number]
            for key, label in (("p_miss", "Pmiss"), ("p_fa", "Pfa")):
                text = f"{label} (%) at pooled {held(point)}"
                head = Heading(f"{key}@pooled", f"{key}@pooled:{_point(point)}", text, is_rate=True)
                values[head] = _rate(at, key)
        return values

    def _thresholds(self) -> Values:
        """Raw ones are missing unless a one-system model or a conversion makes them differ."""
        own = self.result
        found = dict[Heading, float | None]()
        for raw, label in (("", "Threshold"), ("raw_", "Raw threshold")):
            key = f"{raw}eer_threshold"
            found[Heading(key, key, f"{label} at the EER")] = getattr(own, key) if own else None
            key = f"{raw}threshold"
            for number, at in enumerate(self.row.result.fixed_points):
                head = Heading(key, f"{key}@{_point(at)}", f"{label} at {held(at)}")
                point = own.fixed_points[number] if own else None
                found[head] = getattr(point, key) if point and not point.lowest_rate else None
        return {head: None if number is None else Value(number) for head, number in found.items()}

    def _decomposition(self) -> Values:
        own, losses = self.result, self.row.result.decomposition
        column = f"objective@{losses.rule}:{in_full(losses.tau)}"
        text = f"Rule {losses.rule}, tau {losses.tau:g}"
        actual = Heading("decomposition", column, text, best=min)
        least = Heading("decomposition", f"min_{column}", f"{text}, minimum", best=min)
        if not own:
            return {actual: None, least: None}
        return {
            actual: Value(own.decomposition.value, is_void=own.looks_uncalibrated),
            least: Value(own.decomposition.discrimination),
        }


def entries_in(row: TabulationRow) -> list[SystemResult]:
    """Its groups, and then the whole."""
    groups = [
        SystemResult(row, value, group.result, row.paired_groups.get(value))
        for value, group in row.result.groups.items()
    ]
    return [*groups, SystemResult(row, None, row.result, row.paired)]


def check_metrics(keys: Sequence[str]) -> None:
    if unknown := [key for key in keys if key not in _KEYS]:
        raise InputError(f"--metrics has {listed(unknown)}. Choose from {', '.join(_KEYS)}.")


def check_measured(keys: Sequence[str], result: Evaluation) -> None:
    whole = SystemResult(TabulationRow("", None, result, None, {}), None, result, None)
    taken = dict.fromkeys(head.key for head in whole.values(_KEYS))
    if "min_t_dcf" in keys and lacks_t_dcf(result):
        raise InputError(f"these trials have {NO_T_DCF}. Take min_t_dcf out of --metrics.")
    if absent := [key for key in keys if key not in taken]:
        raise InputError(
            f"--metrics has {listed(absent)}, for which these options give no figure. Add the "
            "--protocol, --prior, --at-fa, --at-miss, --threshold or --by that gives it, or choose "
            f"from {', '.join(taken)}."
        )


def _heading(result: Evaluation, measurement: Measurement) -> Heading:
    metric, at = measurement.metric, holder_of(result, measurement)
    best = max if metric.higher_is_better else min
    # Any system can bring one error rate to 0 by raising the other, so neither alone has a best.
    if isinstance(at, FixedPoint):
        column, text = f"{metric.key}@{_point(at)}", f"{metric.label} (%) at {held(at)}"
        is_lone_rate = at.asked == "threshold" and metric.key != "hter"
        return Heading(metric.key, column, text, metric.is_rate, None if is_lone_rate else best)

    column = metric.key
    text = name(result, measurement).replace("convex hull", "hull")
    if isinstance(at, OperatingPoint):
        column += f"@{in_full(at.prior)}"
        if (at.cost_miss, at.cost_fa) != (1, 1):
            column += f":{in_full(at.cost_miss)}:{in_full(at.cost_fa)}"
            text = f"{metric.label}({at.prior:g}, {at.cost_miss:g}, {at.cost_fa:g})"
    elif metric.key == "min_t_dcf" and result.tandem:
        column += f"@{result.tandem.form}"
    if metric.minimum_of:
        text = f"min {text}"
    elif metric.is_rate:
        text += " (%)"
    return Heading(metric.key, column, text, metric.is_rate, None if metric.thresholds else best)


def _rate(at: FixedPoint | None, key: str) -> Value | None:
    if not at or at.lowest_rate:
        return None
    return Value(getattr(at, key), at.intervals.get(key), at.few_errors)


def _point(at: FixedPoint) -> str:
    return f"{at.asked}={in_full(at.value)}"
