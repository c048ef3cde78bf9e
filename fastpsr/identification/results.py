"""What `identify` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from fastpsr.display.figures import tidy_records
from fastpsr.display.grids import Page
from fastpsr.display.shown import Shown, rows_of
from fastpsr.evaluation.points import Bootstrap, Intervals
from fastpsr.identification.printing import figures_of, page_of
from fastpsr.identification.probes import ProbeSide
from fastpsr.identification.searches import Searches
from fastpsr.notes.note import Note
from fastpsr.notes.terms import TERMS, Terms, TermsName
from fastpsr.support.documents import Record, entries_of


@dataclass(frozen=True)
class RankRate:
    """A point of the cumulative match characteristic (CMC).

    Attributes
    ----------
    rank : int
        A mate's rank is 1 plus the number of non-targets in its search that score at least as high.
    rate : float
        The share of the mated searches whose best mate has this rank or a better one.
    identified : int
        The number of those searches.
    few_errors : bool
        Whether under 30 mated searches fail at this rank, so that `rate` is not reliable.
    intervals : mapping of str to (float, float)
        After a bootstrap, the (low, high) of "rate".

    Examples
    --------
    >>> from fastpsr import Scores, identify
    >>> scores = Scores.from_matrix([[9, 5], [1, 5]], speakers=(["a", "b"], ["a", "b"]))
    >>> [(at.rank, at.rate) for at in identify(scores, ranks=[1, 2]).ranks]
    [(1, 0.5), (2, 1.0)]
    """

    rank: int
    rate: float
    identified: int
    few_errors: bool
    intervals: Intervals = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class OpenSetPoint(Record):
    """The errors of searches at a given threshold, or at the best threshold for a given FPIR.

    n non-mated searches cannot measure an FPIR between 0 and 1/n. Such a point has only its
    `lowest_rate`: its threshold and rates are NaN (null in JSON), and its counts are None.

    Attributes
    ----------
    asked : {"fpir", "threshold"}
        What was held fixed.
    value : float
        The FPIR or threshold that was asked for.
    threshold, raw_threshold, lowest_rate
        As in `FixedPoint`.
    fpir : float
        The share of the non-mated searches whose highest score reaches the threshold.
    fnir : float
        The share of the mated searches whose best mate scores under the threshold, or ranks beyond
        the result's `fnir_rank`.
    false_alarms, misses : int or None
        The numbers of those two kinds of search.
    few_errors : bool
        Whether either number is under 30.
    intervals : mapping of str to (float, float)
        After a bootstrap, the (low, high) of "fnir" and, at a given threshold, of "fpir".

    Examples
    --------
    >>> from fastpsr import Scores, identify
    >>> scores = Scores.from_matrix([[9, 2, 4], [1, 3, 0]], speakers=(["a", "b"], ["a", "b", "c"]))
    >>> (at,) = identify(scores, at_fpir=0).open_set
    >>> at.threshold, at.fpir, at.fnir
    (9.0, 0.0, 0.5)
    """

    asked: Literal["fpir", "threshold"]
    value: float
    threshold: float
    raw_threshold: float | None
    fpir: float
    fnir: float
    false_alarms: int | None
    misses: int | None
    few_errors: bool
    intervals: Intervals = field(default_factory=dict, hash=False)
    lowest_rate: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The point's part of the document that `identify --json` prints.

        Returns
        -------
        dict
            A key for each attribute, with None for what could not be measured.

        Examples
        --------
        >>> from fastpsr import Scores, identify
        >>> scores = Scores.from_matrix([[9, 2], [1, 3]], speakers=(["a", "b"], ["a", "c"]))
        >>> identify(scores, at_fpir=0).open_set[0].to_dict()["fnir"]
        0.0
        """
        absent = ("threshold", "fpir", "fnir") if self.lowest_rate else ()
        return entries_of(self) | dict.fromkeys(absent)


@dataclass(frozen=True, repr=False, kw_only=True)
class Identification(Shown):
    """How well searches of a gallery find their mates, as `identify` returns it.

    `plots.cmc` and `plots.fnir` draw its whole curves.

    Attributes
    ----------
    n_mated, n_non_mated : int
        The numbers of searches that have a target trial, and that have none.
    search_sizes : (int, int)
        The fewest and the most trials that a search has.
    ranks : tuple of RankRate
        The identification rate at each rank that was asked for.
    open_set : tuple of OpenSetPoint
        FPIR and FNIR: at each of `at_fpir`, and then at each of `thresholds`.
    fnir_rank : int
        The worst rank at which those points count a mate as found.
    at_pooled_thresholds : tuple of OpenSetPoint
        For a group, its errors at the thresholds of the whole set's `open_set`.
    probes : {"test", "enrol", "both"}
        The side whose ids were the probes.
    by : tuple of str
        The conditions that make the groups.
    groups : mapping of str to Identification
        The result of each group's probes, against the whole gallery. A group with no mated search
        has no `ranks`, and one that lacks either kind of search has no `open_set`.
    bootstrap : Bootstrap or None
        How any intervals were made.
    label : str
        Its name in a plot's legend.
    simulated : bool
        Whether the scores come from `simulate`.
    terms : str
        The field whose terminology the printed result uses.
    warnings : tuple of Note
        The warnings from reading the scores, and from measuring the set and its groups.

    Examples
    --------
    >>> from fastpsr import Scores, identify
    >>> scores = Scores.from_matrix([[9, 2, 4], [1, 3, 0]], speakers=(["a", "b"], ["a", "b", "c"]))
    >>> result = identify(scores)
    >>> result.n_mated, result.n_non_mated, result.ranks[0].rate
    (2, 1, 1.0)
    """

    n_mated: int
    n_non_mated: int
    search_sizes: tuple[int, int]
    ranks: tuple[RankRate, ...]
    open_set: tuple[OpenSetPoint, ...] = ()
    fnir_rank: int
    at_pooled_thresholds: tuple[OpenSetPoint, ...] = ()
    probes: ProbeSide = "test"
    by: tuple[str, ...] = ()
    groups: Mapping[str, "Identification"] = field(default_factory=dict, hash=False)
    bootstrap: Bootstrap | None = None
    label: str = ""
    simulated: bool = False
    terms: TermsName = "detection"
    warnings: tuple[Note, ...] = ()
    _searches: Searches = field(compare=False)

    def _rows(self) -> list[list[Any]]:
        return rows_of(tidy_records(figures_of(self, TERMS[self.terms])))

    def _page(self, terms: Terms | None = None) -> Page:
        return page_of(self, terms or TERMS[self.terms])
