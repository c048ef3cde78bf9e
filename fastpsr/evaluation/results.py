"""What `evaluate` returns. Rates are fractions, and thresholds are natural-log LLRs."""

from collections.abc import Mapping
from dataclasses import InitVar, dataclass, field, fields
from typing import Any, Self

from fastpsr.display.figures import tidy_records
from fastpsr.display.grids import Page
from fastpsr.display.shown import Shown, for_a_reader, rows_of
from fastpsr.evaluation.figures import figures_of
from fastpsr.evaluation.points import (
    Bootstrap,
    Decomposition,
    FixedPoint,
    Intervals,
    OperatingPoint,
)
from fastpsr.evaluation.printing import page_of
from fastpsr.notes.note import Note
from fastpsr.notes.terms import DETECTION, TERMS, Terms, TermsName, capital
from fastpsr.protocols.plans import Protocol
from fastpsr.roc.elub import Bounds
from fastpsr.roc.fixed import Fixed
from fastpsr.roc.metrics import METRICS, Measurement, measurements
from fastpsr.roc.tandem import Tandem
from fastpsr.support.documents import Record, entries_of
from fastpsr.trials.methods import Method


@dataclass(frozen=True)
class Group(Record):
    """The trials with one value of a condition, in `Evaluation.groups`.

    Attributes
    ----------
    n_tar, n_non : int
        The numbers of its targets and non-targets.
    status : str
        "ok", or why there is no result.
    result : Evaluation or None
        The evaluation of these trials alone.

    Examples
    --------
    >>> from fastpsr import Scores, evaluate
    >>> sex = {"sex": ["f", "f", "m"]}
    >>> scores = Scores.from_labels([3, -2, 2], [1, 0, 1], conditions=sex)
    >>> {value: group.status for value, group in evaluate(scores, by="sex").groups.items()}
    {'f': 'ok', 'm': 'no non-targets'}
    """

    n_tar: int
    n_non: int
    status: str
    result: "Evaluation | None"

    def to_dict(self) -> dict[str, Any]:
        """The group's part of the document that `evaluate --json` prints.

        Returns
        -------
        dict
            The status and the counts, and then the keys of any result.

        Examples
        --------
        >>> Group(3, 0, "no non-targets", None).to_dict()
        {'status': 'no non-targets', 'n_tar': 3, 'n_non': 0}
        """
        counts = {"status": self.status, "n_tar": self.n_tar, "n_non": self.n_non}
        return counts | (self.result.to_dict() if self.result else {})


@dataclass(frozen=True, repr=False)
class Evaluation(Shown):
    """What `evaluate` returns: how good a set of LLRs is. Rates are fractions, not per cent.

    It prints as tables, also in a notebook. `to_frame` gives a row for each figure, with its
    `metric`, `point` and `value`, and with any `group` and interval (`low` and `high`).

    Attributes
    ----------
    n_tar, n_non : int
        The numbers of targets and non-targets that were measured.
    n_dropped : int
        The number of trials that `drop_invalid` left out.
    weighted, simulated : bool
        Whether the trials have weights, and whether they come from `simulate`.
    cllr, min_cllr : float
        The log rule's objective at τ = 0 (the paper's equations 3 and 13), in bits: as the LLRs
        are, and after PAV. LLRs that are all 0 cost 1.
    eer : float
        The equal error rate of the ROC convex hull.
    eer_interpolated : float
        The equal error rate of the ROC itself, with straight lines between its points.
    auc, auc_bound : float
        The area under the ROC, and the most by which it can be off.
    c_primary, min_c_primary : float
        The mean actual DCF at `primary_priors` (equation 17), and the mean minimum DCF.
    primary_few_errors : bool
        Whether one of those actual DCFs rests on under 30 misses or false alarms.
    primary_priors : tuple of float
        0.01 and 0.001, unless a protocol says otherwise.
    misleading_tar, misleading_non : float
        The rates of targets with an LLR below 0, and of non-targets with one above 0.
    operating_points : tuple of OperatingPoint
        The protocol's points, if there is one, and then those of `priors`.
    decomposition : Decomposition
        The chosen rule's objective, as discrimination plus calibration loss.
    warnings : tuple of Note
        The warnings from reading the scores, and from evaluating the set and its groups.
    passes : int
        How many times the scores were read, apart from the passes for `groups`.
    protocol : Protocol or None
        The protocol that was followed.
    elub : Bounds or None
        The bounds to which the LLRs were clipped.
    n_clipped : int
        How many LLRs lay beyond them.
    bootstrap : Bootstrap or None
        How the intervals were made.
    intervals : mapping of str to (float, float)
        After a bootstrap, the (low, high) of each of `metrics` but `t_eer`.
    by : tuple of str
        The conditions that make the groups.
    groups : mapping of str to Group
        A result for each of their values. Those of several conditions are joined by commas.
    looks_uncalibrated : bool
        Whether the scores seem to be raw. If so, only the EER, the AUC and the minima mean much.
    eer_threshold, raw_eer_threshold : float, and float or None
        The lowest LLR that is accepted where the two error rates are nearest, and that as a raw
        score: see `FixedPoint`.
    fixed_points : tuple of FixedPoint
        Those of `at_fa`, then of `at_miss`, then of `thresholds`, each in the order given.
        On the command line, all in the order of their flags.
    at_pooled_thresholds : tuple of FixedPoint
        In a group's result: its errors at the threshold of each of the whole set's fixed points.
    against : tuple of str
        The conditions in `by` that split only the non-targets, such as the attack.
    mean_dcf, min_mean_dcf : float or None
        With several `priors`, the mean actual and the mean minimum DCF at those.
    mean_few_errors : bool
        Whether one of those actual DCFs rests on under 30 misses or false alarms.
    min_primary_few_errors, min_mean_few_errors, min_t_dcf_few_errors : bool
        The same at the best thresholds: for `min_c_primary` and `min_a_dcf`, for `min_mean_dcf`,
        and for `min_t_dcf`.
    asvspoof_eer : float or None
        Under an ASVspoof protocol, the mean of the two error rates where they are closest. As in
        the official scorer, the threshold may fall between tied scores.
    min_t_dcf : float or None
        Under an ASVspoof protocol, the minimum t-DCF. `tandem.form` gives its form. None if the
        speaker system accepts no spoof.
    tandem : Tandem or None
        The speaker system's rates, and the constants, that the t-DCF used.
    act_a_dcf, min_a_dcf : float or None
        Under "asvspoof5-sasv", the a-DCF at the Bayes threshold and at the best one.
    sasv_eer, sv_eer, spf_eer : float or None
        Under "asvspoof5-sasv", the interpolated EER of the targets against both other classes,
        against the non-targets, and against the spoofs.
    t_eer : float or None
        Under "asvspoof5-sasv", the t-EER of the speaker system and the countermeasure. Like
        `min_t_dcf`, it needs those two systems' own scores. It has no interval.
    n_mixed : int
        How many of the trials are in no group, because their two sides differ in a column of `by`.
    method : Method or None
        How the LLRs were calibrated, if a model was given or their file records it.
    on_training_trials : bool
        Whether that calibration was trained on these same trials, which makes its costs optimistic.
    failed_tar, failed_non : int
        The numbers of targets and non-targets with no usable score, which `drop_invalid` left out
        or counted as rejections.
    terms : str
        The field whose terminology the printed result uses.

    Examples
    --------
    >>> from fastpsr import Scores, evaluate
    >>> result = evaluate(Scores([-1, 2, 4], [-2, 1]))
    >>> round(result.cllr, 4), round(result.min_cllr, 4), round(result.metrics["eer"], 4)
    (0.8701, 0.4046, 0.2)
    """

    n_tar: int
    n_non: int
    n_dropped: int
    weighted: bool
    simulated: bool
    cllr: float
    min_cllr: float
    eer: float
    eer_interpolated: float
    auc: float
    auc_bound: float
    c_primary: float
    min_c_primary: float
    primary_few_errors: bool
    primary_priors: tuple[float, ...]
    misleading_tar: float
    misleading_non: float
    operating_points: tuple[OperatingPoint, ...]
    decomposition: Decomposition
    warnings: tuple[Note, ...]
    passes: int
    protocol: Protocol | None = None
    elub: Bounds | None = None
    n_clipped: int = 0
    bootstrap: Bootstrap | None = None
    intervals: Intervals = field(default_factory=dict)
    by: tuple[str, ...] = ()
    groups: Mapping[str, Group] = field(default_factory=dict)
    looks_uncalibrated: bool = False
    eer_threshold: float = 0.0
    raw_eer_threshold: float | None = None
    fixed_points: tuple[FixedPoint, ...] = ()
    at_pooled_thresholds: tuple[FixedPoint, ...] = ()
    against: tuple[str, ...] = ()
    mean_dcf: float | None = None
    min_mean_dcf: float | None = None
    mean_few_errors: bool = False
    min_primary_few_errors: bool = False
    min_mean_few_errors: bool = False
    min_t_dcf_few_errors: bool = False
    asvspoof_eer: float | None = None
    min_t_dcf: float | None = None
    tandem: Tandem | None = None
    act_a_dcf: float | None = None
    min_a_dcf: float | None = None
    sasv_eer: float | None = None
    sv_eer: float | None = None
    spf_eer: float | None = None
    t_eer: float | None = None
    n_mixed: int = 0
    method: Method | None = None
    on_training_trials: bool = False
    failed_tar: int = 0
    failed_non: int = 0
    terms: TermsName = "detection"
    _further: InitVar[Mapping[str, float] | None] = None  # metrics with no field above

    def __post_init__(self, _further: Mapping[str, float] | None) -> None:
        vars(self)["_further"] = _further or {}  # under this name, `replace` carries it over

    @classmethod
    def _of(cls, metrics: Mapping[str, float], **rest: Any) -> Self:
        names = {each.name for each in fields(cls)}
        rest |= {key: value for key, value in metrics.items() if key in names}
        return cls(**rest, _further={key: metrics[key] for key in metrics if key not in names})

    @property
    def metrics(self) -> dict[str, float]:
        """Every metric that was taken of the whole set, by its key in `intervals` and in JSON."""
        values = vars(self) | vars(self)["_further"]
        return {m.key: values[m.key] for m in METRICS if values.get(m.key) is not None}

    def to_dict(self) -> dict[str, Any]:
        """The document that `evaluate --json` prints.

        Returns
        -------
        dict
            A key for each attribute and each metric, with plain lists, dicts, numbers and texts.

        Examples
        --------
        >>> from fastpsr import Scores, evaluate
        >>> evaluate(Scores([-1, 2, 4], [-2, 1])).to_dict()["primary_priors"]
        [0.01, 0.001]
        """
        return entries_of(self) | self.metrics

    def _rows(self) -> list[list[Any]]:
        figures = figures_of(self, TERMS[self.terms])
        records = tidy_records(each for each in figures if each.value is not None)
        flags = {"on_training_trials": self.on_training_trials}
        records[0]["warnings"] = " ".join(map(capital, for_a_reader(self.warnings, DETECTION)))
        return rows_of([record | flags for record in records])

    def _page(self, terms: Terms | None = None) -> Page:
        return page_of(self, terms or TERMS[self.terms])


def measurements_of(result: Evaluation) -> list[Measurement]:
    """Every figure of a result that can have an interval."""
    whole = [metric for metric in METRICS if metric.key in result.metrics]
    fixed = [Fixed(at.asked, at.value) for at in result.fixed_points]
    return measurements(whole, len(result.operating_points), fixed)


def holder_of(
    result: Evaluation, measurement: Measurement
) -> Evaluation | OperatingPoint | FixedPoint:
    """The part of a result that has a figure, its interval and its flags."""
    if measurement.point is None:
        return result
    points = result.fixed_points if measurement.is_fixed else result.operating_points
    return points[measurement.point]


def is_measured(result: Evaluation, measurement: Measurement) -> bool:
    """A group can lack a metric that the whole set has, and a fixed rate can be too low."""
    if measurement.is_fixed and measurement.point is not None:
        return not result.fixed_points[measurement.point].lowest_rate
    return measurement.point is not None or measurement.metric.key in result.metrics


def value_of(result: Evaluation, measurement: Measurement) -> float:
    if measurement.point is None:
        return result.metrics[measurement.metric.key]
    return float(getattr(holder_of(result, measurement), measurement.metric.key))
