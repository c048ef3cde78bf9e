"""What `compare` returns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from fastpsr.display import layouts
from fastpsr.display.figures import Figure, tidy_records
from fastpsr.display.grids import Cell, Page
from fastpsr.display.numbers import Style
from fastpsr.display.phrases import trials
from fastpsr.display.pivot import pivot
from fastpsr.display.shown import Shown, rows_of
from fastpsr.evaluation.figures import figures_of, name_of
from fastpsr.evaluation.points import Bootstrap, FixedPoint, Intervals, OperatingPoint
from fastpsr.evaluation.printing import left_out, statements
from fastpsr.evaluation.results import Evaluation
from fastpsr.notes.note import Note
from fastpsr.notes.terms import DETECTION, TERMS, Terms
from fastpsr.support.documents import Record, entries_of


@dataclass(frozen=True)
class Differences(Record):
    """The second side's metrics minus the first's, and the paired interval of each.

    Attributes
    ----------
    differences : dict of str to float or None
        By the metric's key, in its units. A difference between two infinite values is None.
    intervals : mapping of str to (float, float)
        The (low, high) of each. One that excludes 0 is significant at the chosen confidence.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpsr import Scores, compare
    >>> enrol, test = np.divmod(np.arange(9000) % 900, 30)
    >>> llrs = np.where(enrol == test, 2, -2) + np.random.default_rng(0).normal(0, 2, 9000)
    >>> both = Scores.from_labels(np.c_[llrs, llrs / 2], enrol == test, speakers=(enrol, test))
    >>> compare(both, priors=[0.5]).operating_points[0].differences
    {'act_dcf': 0.0, 'min_dcf': 0.0}
    """

    differences: dict[str, float | None]
    intervals: Intervals


@dataclass(frozen=True, repr=False)
class Comparison(Shown, Differences):
    """What `compare` returns: the differences between two evaluations.

    It prints as a table, also in a notebook. `to_frame` gives a row for each figure of each side,
    and the second's rows have the difference in `diff`, `diff_low` and `diff_high`.

    Attributes
    ----------
    differences : dict of str to float or None
        The second side's value minus the first's, for each key of `Evaluation.metrics`.
    intervals : mapping of str to (float, float)
        The paired (low, high) of each difference.
    operating_points : tuple of Differences
        The same for "act_dcf" and "min_dcf", at each of the evaluations' operating points.
    first, second : Evaluation
        Each side's own result, with its own intervals.
    bootstrap : Bootstrap
        How the paired intervals were made.
    warnings : tuple of Note
        What `compare` warned of.
    fixed_points : tuple of Differences
        The same for the rates at each of the evaluations' fixed points. One whose rate is too low
        to measure has none.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpsr import Scores, compare
    >>> enrol, test = np.divmod(np.arange(9000) % 900, 30)
    >>> llrs = np.where(enrol == test, 2, -2) + np.random.default_rng(0).normal(0, 2, 9000)
    >>> both = Scores.from_labels(np.c_[llrs, llrs / 2], enrol == test, speakers=(enrol, test))
    >>> result = compare(both, priors=[0.5])
    >>> result.differences["cllr"] == result.second.cllr - result.first.cllr
    True
    """

    operating_points: tuple[Differences, ...]
    first: Evaluation
    second: Evaluation
    bootstrap: Bootstrap
    warnings: tuple[Note, ...]
    fixed_points: tuple[Differences, ...] = ()
    _names: tuple[str, ...] = ()  # of the two sides, if they have any

    def to_dict(self) -> dict[str, Any]:
        """The document that `compare --json` prints.

        Returns
        -------
        dict
            A key for each attribute. Each operating point also has its prior and costs.

        Examples
        --------
        >>> import numpy as np
        >>> from fastpsr import Scores, compare
        >>> enrol, test = np.divmod(np.arange(9000) % 900, 30)
        >>> llrs = np.where(enrol == test, 2, -2) + np.random.default_rng(0).normal(0, 2, 9000)
        >>> both = Scores.from_labels(np.c_[llrs, llrs / 2], enrol == test, speakers=(enrol, test))
        >>> compare(both, priors=[0.5]).to_dict()["operating_points"][0]["prior"]
        0.5
        """
        document = entries_of(self)
        for at, gaps in zip(self.first.operating_points, document["operating_points"], strict=True):
            gaps |= {"prior": at.prior, "cost_miss": at.cost_miss, "cost_fa": at.cost_fa}
        return document

    def _with_differences(self, figures: Iterable[Figure], terms: Terms) -> Iterator[Figure]:
        """Some figures of the second side, each with any difference from the first's."""
        theirs = {
            each.measure.column: each
            for each in figures_of(self.first, terms)
            if each.group is None
        }
        points: list[OperatingPoint | FixedPoint] = [
            *self.first.operating_points,
            *self.first.fixed_points,
        ]
        gaps = zip(map(name_of, points), self.operating_points + self.fixed_points, strict=True)
        holders: dict[str, Differences] = dict(gaps)
        for each in figures:
            measure = each.measure
            holder = self if measure.section == "whole" else holders.get(measure.point)
            if not holder or measure.metric not in holder.differences:
                yield each
                continue
            low, high = ends = holder.intervals[measure.metric]
            is_sound = not any(
                x.looks_uncalibrated or x.few_errors for x in (each, theirs[measure.column])
            )
            gap = holder.differences[measure.metric]
            yield each._replace(
                difference=gap,
                difference_interval=ends,
                is_significant=is_sound and (low > 0 or high < 0),
            )

    def _figures(self, terms: Terms) -> list[Figure]:
        second = self._with_differences(figures_of(self.second, terms), terms)
        sides = {"first": figures_of(self.first, terms), "second": second}
        return [each._replace(system=name) for name, own in sides.items() for each in own]

    def _rows(self) -> list[list[Any]]:
        return rows_of(
            tidy_records(each for each in self._figures(DETECTION) if each.value is not None)
        )

    def _page(self, terms: Terms | None = None) -> Page:
        terms = terms or TERMS[self.first.terms]
        every = [each for each in self._figures(terms) if not each.measure.is_detail]
        figures = sorted(layouts.printable(every), key=lambda each: not each.is_asked)
        grid = pivot(
            [each._replace(interval=None) for each in figures],
            ("",),
            lambda each: (each.measure.title,),
            lambda each: ("", each.system),
            Style(),
            beside=True,
        )
        verdicts = {each.measure.title: _verdict(each) for each in figures if each.is_significant}
        rows = [[*row, Cell(verdicts.get(row[0].text, ""))] for row in grid.rows]
        attached = frozenset(range(grid.width + 1))
        grid = replace(grid, head=[*grid.head, ""], rows=rows, attached=attached)
        return Page([*self._about(terms), *left_out(every, figures)], [grid], terms)

    def _about(self, terms: Terms) -> Iterator[str]:
        who = "{} (first) and {} (second)".format(*self._names) if self._names else "two sides"
        yield f"Compared {who} on {trials(self.first, terms)}"
        first, second = (list(statements(each, terms)) for each in (self.first, self.second))
        for name, own, side in (("first", first, self.first), ("second", second, self.second)):
            if side.on_training_trials:
                yield f"The {name} was calibrated on these same {terms.words['trials']}"
            yield from (
                f"The {name}: {line}" for line in own if line not in first or line not in second
            )
        yield from (line for line in first if line in second)


def _verdict(figure: Figure) -> str:
    assert figure.difference_interval
    has_risen = figure.difference_interval[0] > 0
    if figure.measure.best:
        return f"{'second' if has_risen == (figure.measure.best is max) else 'first'} is better"
    return f"{'first' if has_risen else 'second'} is lower"
