"""`accuracy`: the share of right decisions in each fold, at a threshold from the other folds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import Model
from fastpsr.display.figures import Figure, Measure, group_title, tidy_records
from fastpsr.display.grids import Page
from fastpsr.display.layouts import by_measure, of_the_whole
from fastpsr.display.numbers import Style
from fastpsr.display.phrases import trials
from fastpsr.display.pivot import pivot
from fastpsr.display.shown import Shown, rows_of
from fastpsr.engine.cluster import Client
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import is_missing
from fastpsr.engine.tables import Source
from fastpsr.errors import InputError, counted, listed
from fastpsr.evaluation.failures import count_failures, failure_notes
from fastpsr.evaluation.score_checks import score_notes
from fastpsr.evaluation.thresholds import at_place, in_few_digits
from fastpsr.notes.note import Note, once, warn
from fastpsr.notes.terms import TERMS, Terms, TermsName, terms_named
from fastpsr.roc.pav import rank
from fastpsr.roc.thresholds import errors_at
from fastpsr.scores.scores import Scores, check_both_classes, provenance_of
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import as_names, census, partitions, refuse_mixed
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.converted import Invalid

_MOST_FOLDS = 100  # each takes a few passes


@dataclass(frozen=True)
class FoldAccuracy:
    """One fold, at the threshold that is the most accurate on all the others.

    Attributes
    ----------
    fold : str
        Its value in the column of folds.
    n_tar, n_non : int
        Its numbers of targets and non-targets.
    threshold, raw_threshold
        As in `FixedPoint`: the lowest score that is accepted in the other folds.
    accuracy : float
        The share of its trials, or of their weight, that is decided rightly.

    Examples
    --------
    >>> scores = Scores.from_labels([3, 0, 2, 1], [1, 0, 1, 0], conditions={"fold": [1, 1, 2, 2]})
    >>> [(each.threshold, each.accuracy) for each in accuracy(scores).folds]
    [(2.0, 1.0), (3.0, 0.5)]
    """

    fold: str
    n_tar: int
    n_non: int
    threshold: float
    raw_threshold: float | None
    accuracy: float


@dataclass(frozen=True, repr=False)
class Accuracy(Shown):
    """The accuracy of verification over some folds, as `accuracy` returns it.

    Attributes
    ----------
    mean : float
        The mean of the folds' accuracies.
    deviation : float
        Their sample standard deviation, which for k folds divides by k - 1.
    standard_error : float
        The standard error of the mean: the deviation over √k.
    folds : tuple of FoldAccuracy
        Each fold's threshold and accuracy.
    n_tar, n_non : int
        The numbers of targets and non-targets in all the folds.
    weighted, simulated : bool
        Whether the trials have weights, and whether they come from `simulate`.
    terms : str
        The field whose terminology it is printed in.
    warnings : tuple of Note
        What `accuracy` warned of.

    Examples
    --------
    >>> scores = Scores.from_labels([3, 0, 2, 1], [1, 0, 1, 0], conditions={"fold": [1, 1, 2, 2]})
    >>> result = accuracy(scores)
    >>> result.mean, round(result.standard_error, 6)
    (0.75, 0.25)
    """

    mean: float
    deviation: float
    standard_error: float
    folds: tuple[FoldAccuracy, ...]
    n_tar: int
    n_non: int
    weighted: bool
    simulated: bool
    terms: TermsName
    warnings: tuple[Note, ...]

    def _figures(self) -> Iterator[Figure]:
        for each in self.folds:
            yield Figure(Measure("accuracy", "Accuracy", "rate"), each.accuracy, group=each.fold)
            for key, label in (("threshold", "Threshold"), ("raw_threshold", "Raw threshold")):
                if (value := getattr(each, key)) is not None:
                    measure, text = Measure(key, label, "threshold"), in_few_digits(value)
                    yield Figure(measure, value, group=each.fold, text=text)
        yield Figure(Measure("mean", "Mean", "rate"), self.mean)
        yield Figure(Measure("deviation", "Standard deviation", "rate"), self.deviation)
        yield Figure(Measure("standard_error", "Standard error", "rate"), self.standard_error)

    def _rows(self) -> list[list[Any]]:
        return rows_of(tidy_records(self._figures()))

    def _page(self, terms: Terms | None = None) -> Page:
        terms, figures = terms or TERMS[self.terms], list(self._figures())
        folds = pivot(
            [each for each in figures if each.group is not None],
            ("Fold",),
            lambda each: (group_title(each.group),),
            lambda each: ("", each.measure.label),
            Style(),
        )
        about = [
            f"Measured {trials(self, terms)} in {len(self.folds)} folds",
            "Each fold is tested at the most accurate threshold of the other folds",
        ]
        whole = by_measure(of_the_whole(figures), Style(), lone="Accuracy")
        return Page(about, [whole, folds], terms)


@takes_threads
def accuracy(
    scores: Scores,
    model: Model | None = None,
    *,
    folds: str = "fold",
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: Invalid = False,
    terms: TermsName | None = None,
    threads: int | None = None,
    executor: Client = None,
) -> Accuracy:
    """Measure verification accuracy over folds, as for Labeled Faces in the Wild (LFW).

    Each fold is decided at the threshold that is the most accurate on all the others. That is the
    lowest score that is accepted there. Of equally accurate thresholds, the lowest is taken.

    Parameters
    ----------
    scores : Scores
        The labelled trials.
    model : Model, optional
        Calibrates or fuses the scores first. Any bounds that it has apply too.
    folds : str, default "fold"
        The condition that gives each trial's fold. LFW's `pairs.txt`, as a key, gives "fold".
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What the scores are: "llr" is a natural log or any raw score. Others are converted first.
    reverse : bool, default False
        Whether lower scores mean target.
    drop_invalid : bool or "reject", default False
        Leave out the trials whose score is NaN or, with "reject", count them as rejected.
    terms : {"detection", "biometrics", "spoofing", "forensic"}, optional
        The field whose terminology the result is printed in.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    Accuracy
        The mean and the deviation, and each fold's threshold and accuracy.

    Raises
    ------
    InputError
        If a score cannot be used, there are not from 2 to 100 folds, or all the trials of one class
        are in one fold.

    Examples
    --------
    >>> scores = Scores.from_labels([3, 0, 2, 1], [1, 0, 1, 0], conditions={"fold": [1, 1, 2, 2]})
    >>> accuracy(scores).mean
    0.75
    """
    words = terms_named("detection" if terms is None else terms)
    llrs = Llrs.to_measure(scores, model, score_type, reverse, drop_invalid)
    llrs = replace(llrs, bounds=model.elub if model else None)
    if not (isinstance(folds, str) and (names := as_names(folds))):
        raise InputError(f"--folds takes the name of a column, not {folds!r}.")
    runner, found = Executor("measuring the folds", executor), []
    with llrs.watching() as source:
        refuse_mixed(source, names, "so they are in no fold", "Give each trial a fold of its own")
        codings = partitions(source, names)
        sizes = census(source, codings)
        if not 2 <= len(sizes) <= _MOST_FOLDS:
            raise InputError(
                f"{listed([folds])} has {counted(len(sizes), 'value')}, and accuracy needs from "
                f"2 to {_MOST_FOLDS} folds. Name the column of folds with --folds."
            )
        if any(map(is_missing, sizes)):
            raise InputError(
                f"some trials have no {listed([folds])}. Give them one, or leave them out with "
                "--where."
            )

        def part(tables: Source, fold: str, *, inside: bool) -> Source:
            marks = (each.lookup((v == fold) == inside for v in each.values) for each in codings)
            return [table.filtered(keep) for table, keep in zip(tables, marks, strict=True)]

        n_non, n_tar = count_trials(source)
        usable = replace(llrs, drop=bool(drop_invalid)).source  # no threshold accepts a failure
        for fold, (non, tar) in sizes.items():
            others, own = part(usable, fold, inside=False), part(source, fold, inside=True)
            check_both_classes(*count_trials(others), f" outside the fold {listed([fold])}")
            threshold, raw = _most_accurate(others, llrs, runner)
            errors = runner.reduce(own, errors_at(np.array([threshold])))
            right = float(1 - errors.masses.sum() / errors.weight.sum())
            found.append(FoldAccuracy(fold, int(tar), int(non), threshold, raw, right))
        doubted = score_notes(llrs, rank(usable, runner, "close"))
    notes = once(
        *provenance_of(scores).warnings,
        *failure_notes(llrs, *count_failures(llrs, llrs.raw)),
        *(note for note in doubted if note.kind not in ("uncalibrated", "poorly_calibrated")),
    )
    warn(*notes)
    rates = [each.accuracy for each in found]
    deviation = float(np.std(rates, ddof=1))
    return Accuracy(
        mean=float(np.mean(rates)),
        deviation=deviation,
        standard_error=deviation / math.sqrt(len(rates)),
        folds=tuple(found),
        n_tar=n_tar,
        n_non=n_non,
        weighted=scores.weighted,
        simulated=scores.simulated,
        terms=words.name,
        warnings=notes,
    )


def _most_accurate(source: Source, llrs: Llrs, executor: Executor) -> tuple[float, float | None]:
    """The threshold with the fewest errors, a vertex of the ROC hull, and its raw score."""
    blocks = rank(source, executor).pav
    errors = np.r_[0, np.cumsum(blocks.weight_tar - blocks.weight_non)]  # less those of the first
    rounding = 1e-12 * (blocks.weight_tar.sum() + blocks.weight_non.sum())
    lowest = int(np.argmax(errors <= errors.min() + rounding))
    return at_place(llrs, blocks.low, blocks.high, lowest)
