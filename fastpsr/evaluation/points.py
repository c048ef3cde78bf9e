"""The parts of an evaluation: its operating and fixed points, and how its intervals were made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fastpsr.roc.fixed import Asked
from fastpsr.roc.thresholds import FEW_ERRORS
from fastpsr.support.documents import Record, entries_of
from fastpsr.trials.rosters import SpeakersFrom

Intervals = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class OperatingPoint(Record):
    """The decisions for one prior and pair of costs: at the Bayes threshold, and at the best one.

    With π the prior, the detection cost is divided by that of the cheaper trivial decision:

        DCF = (π Cmiss Pmiss + (1 - π) Cfa Pfa) / min(π Cmiss, (1 - π) Cfa)

    Attributes
    ----------
    prior, cost_miss, cost_fa : float
        π, Cmiss and Cfa.
    act_dcf : float
        The DCF at `threshold`.
    threshold : float
        The Bayes threshold, ln((1 - π) Cfa / (π Cmiss)). An LLR equal to it is accepted.
    p_miss, p_fa : float
        The error rates there, as weighted fractions of each class.
    misses, false_alarms : int
        The numbers of those errors.
    few_errors : bool
        Whether either number is under 30, so that `act_dcf` is not reliable.
    min_dcf : float
        The least DCF at any threshold.
    min_threshold : float
        The lowest LLR that is then accepted. It is infinite if rejecting everything is best.
    min_p_miss, min_p_fa, min_misses, min_false_alarms, min_few_errors
        As above, at `min_threshold`.
    intervals : mapping of str to (float, float)
        After a bootstrap, the (low, high) of "act_dcf" and of "min_dcf".
    raw_threshold, raw_min_threshold : float or None
        The two thresholds as raw scores: see `FixedPoint`.

    Examples
    --------
    >>> from fastpsr import Scores, evaluate
    >>> (at,) = evaluate(Scores([-1, 2, 4, 5], [-2, 1]), priors=[0.5]).operating_points
    >>> at.p_miss, at.p_fa, at.act_dcf, at.min_dcf, at.min_threshold
    (0.25, 0.5, 0.75, 0.25, 2.0)
    """

    prior: float
    cost_miss: float
    cost_fa: float
    act_dcf: float
    threshold: float
    p_miss: float
    p_fa: float
    misses: int
    false_alarms: int
    few_errors: bool
    min_dcf: float
    min_threshold: float
    min_p_miss: float
    min_p_fa: float
    min_misses: int
    min_false_alarms: int
    min_few_errors: bool
    intervals: Intervals = field(default_factory=dict, hash=False)
    raw_threshold: float | None = None
    raw_min_threshold: float | None = None


@dataclass(frozen=True)
class FixedPoint(Record):
    """The errors at a given threshold, or at the best threshold for a given error rate.

    At a false-alarm rate, that is the least miss rate among the thresholds whose false-alarm rate
    is at most the given one; and the other way round. Tied scores are never split.

    n trials cannot measure a rate between 0 and 1/n. Such a point has only its `lowest_rate`: its
    threshold and rates are NaN (null in JSON), and its counts are None.

    Attributes
    ----------
    asked : {"p_fa", "p_miss", "threshold"}
        What was held fixed.
    value : float
        The rate or threshold that was asked for.
    threshold : float
        An LLR at or above it is accepted. For a rate it is the lowest LLR that is accepted, or
        infinite if none is.
    raw_threshold : float or None
        The same as a raw score, where a one-system model or a conversion makes those differ. It is
        the lowest score that is accepted or, if lower scores mean target, the highest.
    p_miss, p_fa : float
        The rates that are reached, which biometrics calls FNMR and FMR.
    misses, false_alarms : int or None
        The numbers of errors, which are never weighted.
    hter : float
        The half total error rate: the mean of the two rates.
    few_errors : bool
        Whether either number is under 30.
    intervals : mapping of str to (float, float)
        After a bootstrap, the (low, high) of the rate that was not fixed; for a given threshold, of
        both rates and of "hter".
    lowest_rate : float or None
        If the rate that was asked for is too low to measure or to reach, the lowest rate that
        can be asked for. Otherwise None.
    apcer, worst_attack : float and str, or None
        With `against` and no `by`: the highest share of any one attack that is accepted here, and
        that attack. The matching BPCER is `p_miss`.
    acer : float or None
        The mean of those two rates.
    apcer_few_errors : bool
        Whether under 30 trials of that attack are accepted.

    Examples
    --------
    >>> from fastpsr import Scores, evaluate
    >>> (at,) = evaluate(Scores([-1, 2, 4, 5], [-2, 1]), at_fa=0).fixed_points
    >>> at.threshold, at.p_miss, at.p_fa, at.misses
    (2.0, 0.25, 0.0, 1)
    """

    asked: Asked
    value: float
    threshold: float
    raw_threshold: float | None
    p_miss: float
    p_fa: float
    misses: int | None
    false_alarms: int | None
    hter: float
    few_errors: bool
    intervals: Intervals = field(default_factory=dict, hash=False)
    lowest_rate: float | None = None
    apcer: float | None = None
    acer: float | None = None
    worst_attack: str | None = None
    apcer_few_errors: bool = False

    def _rests_on_few(self, rate: str) -> bool:
        """At a threshold that is given, each rate depends on its own errors alone."""
        own = {"p_miss": self.misses, "p_fa": self.false_alarms}.get(rate)
        return self.few_errors if own is None or self.asked != "threshold" else own < FEW_ERRORS

    def to_dict(self) -> dict[str, Any]:
        """The point's part of the document that `evaluate --json` prints.

        Returns
        -------
        dict
            A key for each attribute, with None for what could not be measured.

        Examples
        --------
        >>> from fastpsr import Scores, evaluate
        >>> (at,) = evaluate(Scores([-1, 2, 4, 5], [-2, 1]), at_fa=0).fixed_points
        >>> at.to_dict()["p_miss"]
        0.25
        """
        absent = ("threshold", "p_miss", "p_fa", "hter") if self.lowest_rate else ()
        return entries_of(self) | dict.fromkeys(absent)


@dataclass(frozen=True)
class Bootstrap:
    """How intervals were made.

    Attributes
    ----------
    replicates : int
        The number of replicates used. Those with no targets or no non-targets are skipped.
    seed : int
        The seed of the draws.
    confidence : float
        The level of the intervals, such as 0.95.
    n_speakers : int or None
        How many speakers were resampled. None where trials stood in for them.
    widening : dict of str to float
        The bootstrap puts the LLRs into bins, which can only widen an interval. For each metric
        that this affects, the most by which an end may have moved, in the metric's units.
    speakers_from : {"given", "ids", "trials"}
        Whether the speakers were given, were found from the ids that target trials link, or had
        trials stand in for them.

    Examples
    --------
    >>> from fastpsr import Scores, evaluate
    >>> import numpy as np
    >>> enrol, test = np.divmod(np.arange(9000) % 900, 30)
    >>> llrs = np.where(enrol == test, 2, -2) + np.random.default_rng(0).normal(0, 2, 9000)
    >>> scores = Scores.from_labels(llrs, enrol == test, speakers=(enrol, test))
    >>> made = evaluate(scores, bootstrap=200).bootstrap
    >>> made.replicates, made.n_speakers
    (200, 30)
    """

    replicates: int
    seed: int
    confidence: float
    n_speakers: int | None
    widening: dict[str, float]
    speakers_from: SpeakersFrom = "given"


@dataclass(frozen=True)
class Decomposition:
    """A scoring rule's objective, split into discrimination loss and calibration loss.

    Attributes
    ----------
    rule : str
        The rule's name.
    alpha, beta, tau : float
        Its α and β, and the prior log odds.
    value : float
        The objective of the LLRs (the paper's equation 3). The log rule's is in nats.
    discrimination : float
        The objective after PAV: the least that any monotonic calibration reaches.
    calibration : float
        The calibration loss: `value` minus `discrimination`.

    Examples
    --------
    >>> from fastpsr import Scores, evaluate
    >>> parts = evaluate(Scores([-1, 2, 4], [-2, 1]), rule="brier").decomposition
    >>> round(parts.value, 4), round(parts.discrimination, 4), round(parts.calibration, 4)
    (0.686, 0.3, 0.386)
    """

    rule: str
    alpha: float
    beta: float
    tau: float
    value: float
    discrimination: float
    calibration: float
