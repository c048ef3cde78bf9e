"""Results as tidy rows. A `Figure` is one number, with its metric, system, group and interval."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from fastpsr.errors import listed

Ends = tuple[float, float]
Unit = Literal["cost", "rate", "count", "threshold"]

Section = Literal[
    "size",  # of the set
    "whole",  # not tied to a point, such as Cllr or the EER
    "operating",  # at a prior and costs
    "fixed",  # at a given rate or threshold
    "pooled",  # of a group, at the threshold that the whole set has for such a rate
    "attacks",  # of the worst attack at a fixed point
]

POOLED = "(pooled)"


class Measure(NamedTuple):
    """What a figure measures. Figures with equal measures can share a row or a column."""

    metric: str  # its key in JSON
    label: str
    unit: Unit = "cost"
    section: Section = "whole"
    point: str = ""  # for programs: "0.01" or "p_fa=0.001"
    place: str = ""  # the same in words: "prior 0.01" or "Pfa 0.1 %"
    qualifier: str = ""  # and as it follows the label: "(0.01)" or " at Pfa 0.1 %"
    is_minimum: bool = False  # of the cost with the same label
    is_actual: bool = False  # it takes the scores as LLRs
    is_detail: bool = False  # it says how another figure came about, as a threshold does
    best: Callable[[list[float]], float] | None = None  # None where no value is the best
    chosen_by: str = ""  # the name for it in --metrics, if that is not the metric

    @property
    def key(self) -> str:
        return self.chosen_by or self.metric

    @property
    def column(self) -> str:
        """Its name in CSV."""
        return f"{self.metric}@{self.point}" if self.point else self.metric

    @property
    def title(self) -> str:
        return self.label + self.qualifier + ", minimum" * self.is_minimum


class Figure(NamedTuple):
    measure: Measure
    value: float | None  # None where it could not be measured
    interval: Ends | None = None
    few_errors: bool | None = None  # None where errors are not counted
    looks_uncalibrated: bool = False  # it is an actual cost of scores that look uncalibrated
    difference: float | None = None  # from the baseline
    difference_interval: Ends | None = None
    is_significant: bool = False  # that interval excludes 0, and both figures can be trusted
    system: str = ""
    set: str | None = None
    group: str | None = None  # None for all the trials
    is_asked: bool = False  # the user's options or protocol name it
    is_headline: bool = False  # it is among the few that a table of systems or groups has
    on_request: bool = False  # another figure stands in its place, so it is shown only by request
    attack: str | None = None  # the worst, for a figure that goes by that
    remark: str = ""  # follows the measure's title, where there is room
    text: str = ""  # how to write the value, if not as its unit is written


def group_title(value: str | None) -> str:
    """None is all the trials. A value that could be taken for that, or for nothing, is quoted."""
    if value is None:
        return POOLED
    return listed([value]) if value.strip() in ("", POOLED) else value


def tidy_records(figures: Iterable[Figure]) -> list[dict[str, Any]]:
    """A record for each figure, without the keys that are None in all of them."""
    records = [
        {
            "system": each.system or None,
            "set": each.set,
            "group": each.group,
            "metric": each.measure.metric,
            "point": each.measure.point,
            "value": each.value,
            **dict(zip(("low", "high"), each.interval or (None, None), strict=True)),
            "diff": each.difference,
            **dict(
                zip(
                    ("diff_low", "diff_high"), each.difference_interval or (None, None), strict=True
                )
            ),
            "worst_attack": each.attack,
            "few_errors": bool(each.few_errors),
            "looks_uncalibrated": each.looks_uncalibrated,
        }
        for each in figures
    ]
    used = [key for key in records[0] if any(record[key] is not None for record in records)]
    return [{key: record[key] for key in used} for record in records]


def wide_record(figures: Sequence[Figure]) -> dict[str, Any]:
    """Some figures of one system and group as one record, with a key for each and its details."""
    record: dict[str, Any] = {}
    for each in figures:
        name = each.measure.column
        record[name] = each.value
        if each.few_errors is not None:
            record[f"{name}_few_errors"] = each.few_errors
        if each.attack is not None:
            record[f"{name}_worst_attack"] = each.attack
        if each.interval:
            record[f"{name}_low"], record[f"{name}_high"] = each.interval
        if each.difference_interval:
            record[f"{name}_diff"] = each.difference
            record[f"{name}_diff_low"], record[f"{name}_diff_high"] = each.difference_interval
    return record
