"""What `worst` returns."""

from dataclasses import dataclass
from typing import Any

from fastpsr.display.grids import Page
from fastpsr.display.phrases import terms_under
from fastpsr.display.shown import Shown
from fastpsr.evaluation.worst_printing import page_of, trial_rows
from fastpsr.notes.note import Note
from fastpsr.notes.terms import Terms
from fastpsr.protocols.plans import Protocol
from fastpsr.support.documents import Record


@dataclass(frozen=True)
class WorstTrial(Record):
    """One trial, and its part in the total cost.

    Attributes
    ----------
    ids : dict of str to str
        The trial's ids, by column. Empty if there are none.
    place : str
        Its line, index or cell in the file that names it: the key, if that has ids.
    target : bool
        Whether it is a target trial.
    scores : tuple of float
        The raw score of each system.
    llr : float
        Its natural-log LLR.
    weight : float
        Its weight, which is 1 in a set without weights.
    cost : float
        Its term of the total: the rule's cost, times its share of its class's weight, times that
        class's prior.
    share : float or None
        `cost` as a fraction of the total. None if the total is 0, or both are infinite.

    Examples
    --------
    >>> from fastpsr import Scores, worst
    >>> trial = worst(Scores([-3, 2, 4], [-2, -4])).trials[0]
    >>> trial.place, trial.llr, round(trial.share, 2)
    ('index 0 of tar', -3.0, 0.89)
    """

    ids: dict[str, str]
    place: str
    target: bool
    scores: tuple[float, ...]
    llr: float
    weight: float
    cost: float
    share: float | None


@dataclass(frozen=True)
class WorstSpeaker(Record):
    """The trials that have one speaker on either side, or else one enrolment id.

    Attributes
    ----------
    speaker : str
        The speaker, or the id.
    n_tar, n_non : int
        How many of those trials are targets and non-targets.
    misses, false_alarms : int
        How many are decided wrongly at the threshold. Weights do not change these.
    cost : float
        The sum of their costs. A trial of two speakers counts in full for each.
    share : float or None
        `cost` as a fraction of the total. None if the total is 0, or both are infinite.

    Examples
    --------
    >>> from fastpsr import Scores, worst
    >>> who = ["ann", "bob", "ann"], ["ann", "bob", "bob"]
    >>> first = worst(Scores.from_labels([3, -1, -2], [1, 1, 0], speakers=who)).speakers[0]
    >>> first.speaker, first.n_tar, first.misses
    ('bob', 1, 1)
    """

    speaker: str
    n_tar: int
    n_non: int
    misses: int
    false_alarms: int
    cost: float
    share: float | None


@dataclass(frozen=True, repr=False)
class Worst(Shown):
    """The trials and the speakers that cost the most, each from the costliest down.

    Attributes
    ----------
    measure : {"cllr", "objective"}
        What the costs add up to: Cllr in bits, for the log rule at prior 0.5, or else the
        objective of equation 3, which for the log rule is in nats.
    total : float
        The value of `measure` over all the trials.
    rule : str
        The scoring rule's name.
    prior, tau : float
        The target prior, and its log odds.
    threshold : float
        That prior's Bayes threshold, from which an LLR is accepted.
    n_tar, n_non, n_dropped : int
        The numbers of targets and non-targets, and of trials that `drop_invalid` left out.
    misses, false_alarms : int
        The errors of all the trials at the threshold.
    weighted, simulated : bool
        Whether the trials have weights, and whether they come from `simulate`.
    systems : tuple of str
        The name of each of a trial's scores.
    trials : tuple of WorstTrial
        The costliest trials. Those of equal cost are in the order of the rows.
    speakers_by : {"speaker", "enrolment"} or None
        Whether `speakers` lists speakers or, for want of those, enrolment ids. None for neither.
    n_speakers : int
        How many of them have a trial.
    speakers : tuple of WorstSpeaker
        The costliest speakers. Those of equal cost are in the order of their names.
    warnings : tuple of Note
        The warnings that `worst` issued.
    protocol : Protocol or None
        The protocol whose trials and weights these are.

    Examples
    --------
    >>> from fastpsr import Scores, worst
    >>> found = worst(Scores([-3, 2, 4], [-2, -4]), top=2)
    >>> [(each.place, round(each.share, 3)) for each in found.trials]
    [('index 0 of tar', 0.894), ('index 0 of non', 0.056)]
    """

    measure: str
    total: float
    rule: str
    prior: float
    tau: float
    threshold: float
    n_tar: int
    n_non: int
    n_dropped: int
    misses: int
    false_alarms: int
    weighted: bool
    simulated: bool
    systems: tuple[str, ...]
    trials: tuple[WorstTrial, ...]
    speakers_by: str | None
    n_speakers: int
    speakers: tuple[WorstSpeaker, ...]
    warnings: tuple[Note, ...]
    protocol: Protocol | None = None

    def _rows(self) -> list[list[Any]]:
        return trial_rows(self)

    def _page(self, terms: Terms | None = None) -> Page:
        return page_of(self, terms or terms_under(self.protocol))
