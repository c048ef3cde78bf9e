"""What `select` returns."""

from dataclasses import dataclass
from typing import Any

from fastpsr.calibration.model import Model
from fastpsr.evaluation.results import Protocol
from fastpsr.roc.dcf import Application
from fastpsr.rules.family import Rule, rule_entries
from fastpsr.support.documents import Record, entries_of


@dataclass(frozen=True)
class Candidate(Record):
    """A rule and a tau, both None for the PAV calibrator. `status` is as in a sweep.

    `c_primary` is its cross-validated mean DCF, `gain` how much less that is than the log
    rule's at the operating prior, and `standard_error` that of the gain.
    """

    rule: Rule | None
    tau: float | None
    status: str
    c_primary: float | None = None
    gain: float | None = None
    standard_error: float | None = None

    def __str__(self) -> str:
        return f"the {self.rule.name} rule at tau {self.tau:.3g}" if self.rule else "PAV"

    def to_dict(self) -> dict[str, Any]:
        return entries_of(self) | rule_entries(self.rule)


@dataclass(frozen=True, repr=False)
class Selection(Record):
    """The chosen candidate's model, fitted to all the trials, and why it was chosen.

    The first of `candidates` is the log rule at the operating prior. Another is chosen only if
    its gain is more than `critical_value` standard errors, which is None if none was measured.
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
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(self.explanation)


def explain(chosen: Candidate, candidates: list[Candidate], critical: float | None) -> list[str]:
    """The choice in a few lines."""
    base, *others = candidates
    lines = [
        f"Chose {chosen}" + (": prior-weighted logistic regression." if chosen is base else ".")
    ]
    if critical is None:
        return [
            *lines,
            "There are too few speakers, errors or distinct scores to try anything else.",
        ]
    measured = [each for each in others if each.status == "ok"]
    best = max(measured, key=lambda each: each.gain or 0.0, default=base)
    shown = best if chosen is base else chosen
    assert (
        base.c_primary is not None and shown.gain is not None and shown.standard_error is not None
    )
    if shown.gain <= 0:
        lines.append(f"On held-out trials it costs {base.c_primary:.4g}, and no other costs less.")
    else:
        whose = f"The best other, {shown}," if chosen is base else "It"
        lines += [
            f"{whose} costs {shown.c_primary:.4g} on held-out trials, against "
            f"{base.c_primary:.4g} for {base}.",
            f"That gain is {shown.gain / shown.standard_error:.1f} standard errors, and luck alone "
            f"can give {critical:.1f} to the best of {len(measured)}.",
        ]
    if lost := len(others) - len(measured):
        lines.append(f"{lost} of the {len(candidates)} candidates collapsed or had no fit.")
    return lines
