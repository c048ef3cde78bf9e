"""What `select` returns."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from fastpsr.calibration.model import Model
from fastpsr.calibration.training.trainer import Shape
from fastpsr.display.grids import Grid, Page
from fastpsr.display.numbers import cost
from fastpsr.display.phrases import point_in_words, protocol_line, terms_under
from fastpsr.display.shown import Shown, rows_of
from fastpsr.notes.note import Note
from fastpsr.notes.terms import Terms
from fastpsr.protocols.plans import Protocol
from fastpsr.roc.dcf import Application
from fastpsr.rules.family import Rule, rule_entries
from fastpsr.support.documents import Record, entries_of
from fastpsr.trials.rosters import SpeakersFrom

Criterion = Literal["dcf", "cllr"]

RISK = 0.05  # the significance level: the chance of passing the test when no candidate is better


@dataclass(frozen=True)
class Candidate(Record):
    """One calibration that `select` considered.

    Attributes
    ----------
    rule : Rule or None
        Its scoring rule. None for the PAV calibrator.
    tau : float or None
        Its prior log odds. None for the PAV calibrator.
    status : str
        "ok" if it was measured; else "untried", "collapsed", "separable" or "failed".
    c_primary : float or None
        Its cross-validated mean actual DCF.
    gain : float or None
        How much lower its `cost` is than that of the log rule at the operating prior.
    standard_error : float or None
        The standard error of the gain.
    shape : str or None
        "affine" or "spline". None for the PAV calibrator.
    cost : float or None
        The cross-validated figure by which it was judged: `c_primary`, or its Cllr in bits.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpsr import Scores, select
    >>> enrol, test = np.divmod(np.arange(3600), 60)
    >>> raw = (enrol == test) + np.random.default_rng(0).normal(0, 0.5, 3600)
    >>> dev = Scores.from_labels(raw, enrol == test, speakers=(enrol, test))
    >>> first = select(dev, priors=[0.05], rules=["log"]).candidates[0]
    >>> str(first), first.status, first.gain
    ('the log rule at tau -2.94', 'ok', 0.0)
    """

    rule: Rule | None
    tau: float | None
    status: str
    c_primary: float | None = None
    gain: float | None = None
    standard_error: float | None = None
    shape: Shape | None = "affine"
    cost: float | None = None

    @property
    def _z_score(self) -> float:
        """The gain in standard errors, or 0 if it has none."""
        return (self.gain or 0.0) / (self.standard_error or math.inf)

    def __str__(self) -> str:
        if not self.rule:
            return "PAV"
        what = "rule's spline" if self.shape == "spline" else "rule"
        return f"the {self.rule.name} {what} at tau {self.tau:.3g}"

    def to_dict(self) -> dict[str, Any]:
        """The candidate's part of the document that `select --json` prints.

        Returns
        -------
        dict
            A key for each attribute, with the rule as its name, "alpha" and "beta".

        Examples
        --------
        >>> Candidate(None, None, "untried", shape=None).to_dict()["rule"]
        'pav'
        """
        return entries_of(self) | rule_entries(self.rule)


@dataclass(frozen=True, repr=False)
class Selection(Shown):
    """What `select` returns: the chosen model, and why it was chosen.

    Attributes
    ----------
    model : Model
        The chosen candidate, fitted to all the trials.
    chosen : Candidate
        Its shape, rule, τ and cross-validated cost.
    candidates : tuple of Candidate
        All that were considered. The first is the log rule at the operating prior.
    critical_value : float or None
        The number of standard errors that another's gain must exceed. None if none was measured.
    explanation : tuple of str
        The choice in a few lines, which is also how a selection prints.
    operating_points : tuple of Application
        The priors and costs over which each `c_primary` is the mean.
    protocol : Protocol or None
        The protocol that was followed.
    folds : int
        The number of folds: fewer than asked for, if there are fewer speakers.
    n_speakers : int or None
        None where trials stood in for speakers.
    seed : int
        The seed of the random split into folds.
    warnings : tuple of Note
        What `select` warned of.
    fallback : Candidate
        The default choice, which is kept unless another is clearly better.
    speakers_from : {"given", "ids", "trials"}
        Whether the speakers were given, were inferred from the ids that target trials link, or
        were unknown, so that each trial counted as a speaker.
    criterion : {"dcf", "cllr"}
        Whether each candidate's `cost` is its mean actual DCF or its Cllr.

    Examples
    --------
    >>> import numpy as np
    >>> from fastpsr import Scores, select
    >>> enrol, test = np.divmod(np.arange(3600), 60)
    >>> raw = (enrol == test) + np.random.default_rng(0).normal(0, 0.5, 3600)
    >>> dev = Scores.from_labels(raw, enrol == test, speakers=(enrol, test))
    >>> choice = select(dev, priors=[0.05], rules=["log"])
    >>> choice.model.kind, choice.folds, choice.n_speakers
    ('affine', 6, 60)
    """

    model: Model
    chosen: Candidate
    candidates: tuple[Candidate, ...]
    critical_value: float | None
    explanation: tuple[str, ...]
    operating_points: tuple[Application, ...]
    protocol: Protocol | None
    folds: int
    n_speakers: int | None
    seed: int
    warnings: tuple[Note, ...]
    fallback: Candidate | None = None
    speakers_from: SpeakersFrom = "given"
    criterion: Criterion = "dcf"

    def _rows(self) -> list[list[Any]]:
        return rows_of(
            [each.to_dict() | {"chosen": each == self.chosen} for each in self.candidates]
        )

    def _page(self, terms: Terms | None = None) -> Page:
        terms = terms or terms_under(self.protocol)
        if self.critical_value is None:
            return Page(self.explanation, [], terms)
        rows = []
        for each in self.candidates:
            figures = [each.status]
            if each.cost is not None:
                figures = [cost(each.cost, 4), f"{each.gain:+.4f}", f"{each.standard_error:.4f}"]
            name, tau = (each.rule.name, f"{each.tau:.2f}") if each.rule else ("pav", "")
            rows.append([">" * (each == self.chosen), each.shape or "", name, tau, *figures])
        dealt = (
            terms.counted(self.n_speakers, "speaker") if self.n_speakers else terms.say("{trials}")
        )
        if self.speakers_from == "ids":
            dealt += f", {terms.from_ids}"
        points = "; ".join(map(point_in_words, self.operating_points))
        figure = "Cllr" if self.criterion == "cllr" else f"Mean actual DCF ({points})"
        grid = Grid.of(["", "shape", "rule", "tau", "cost", "gain", "standard error"], rows, left=3)
        about = [f"{figure} over {self.folds} folds of {dealt}", *protocol_line(self.protocol)]
        return Page(about, [replace(grid, notes=["", *self.explanation])], terms)


def explain(
    chosen: Candidate,
    fallback: Candidate,
    candidates: list[Candidate],
    critical: float | None,
    criterion: Criterion,
) -> list[str]:
    """The choice in a few sentences."""
    base, *others = candidates
    lines = [f"Chose {chosen}."]
    if critical is None:
        why = "there are too few speakers, errors or distinct scores to test others"
        return [*lines, f"It is the default choice, because {why}."]
    figure = "Cllr" if criterion == "cllr" else "mean actual DCF"
    if chosen.cost is not None:
        beside = "" if chosen is base else f", against {base.cost:.4g} for {base}"
        lines.append(f"Its cross-validated {figure} is {chosen.cost:.4g}{beside}.")

    measured = [each for each in others if each.status == "ok"]
    best = max(measured, key=lambda each: each.gain or 0.0, default=base)
    shown = chosen if chosen._z_score > critical else best
    if shown._z_score <= 0:
        lines.append(f"No candidate has a lower {figure} than {base}.")
    else:
        whose = "That gain" if shown is chosen else f"The largest gain is that of {shown}. It"
        verdict = "significant" if shown._z_score > critical else "not significant"
        lines.append(
            f"{whose} is {verdict} at the {100 * RISK:g} % level: it is {shown._z_score:.1f} "
            f"standard errors, and the test requires {critical:.1f}."
        )
    if chosen is fallback:
        lines.append("The choice is the default, which is kept unless another is clearly better.")
    elif chosen is base and fallback.cost is not None:
        lines.append(
            f"The default choice, {fallback}, was passed over: its {figure} is {fallback.cost:.4g}."
        )
    if chosen.rule:
        flags = f"--rule {chosen.rule.name} --tau {chosen.tau:.6g} --shape {chosen.shape}"
        lines.append(f"To use it in `fit` or `cross-validate`, give {flags}.")
    if lost := len(others) - len(measured):
        lines.append(f"{lost} of the {len(candidates)} candidates could not be fitted.")
    return lines
