"""How some LLRs were calibrated. It travels with them, so that a report of them can say so."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

from fastpsr.display.phrases import joined
from fastpsr.notes.note import Note, from_entries
from fastpsr.notes.terms import Terms


@dataclass(frozen=True)
class Method:
    """A model's form and training, without its parameters."""

    shape: str  # the kind of map, such as "affine", "spline", "tandem" or "pav"
    rule: str = ""  # the scoring rule's name. It is empty for PAV, and for a model built by hand
    tau: float = 0.0
    regularize: float = 0.0
    systems: int = 1  # how many were fused
    by: tuple[str, ...] = ()
    quality: tuple[str, ...] = ()
    elub: bool = False  # the LLRs are clipped to the bounds that the training trials support

    # These four are the fingerprint of the training trials: no other set has the same objective.
    n_tar: int = 0
    n_non: int = 0
    weighted: bool = False
    objectives: tuple[float, ...] = ()  # of their LLRs and, with bounds, of those when clipped

    held_out: str = ""  # in a cross-validation: "given" speakers, those from "ids", or "trials"
    units: int = 0  # how many of those there were
    folds: int = 0  # into how many folds they were dealt, or 0 if each was held out alone
    seed: int = 0
    inputs: tuple[str, ...] = ()  # the files that it read, each after its checksum
    warnings: tuple[Note, ...] = ()  # what it warned of

    def in_words(self, terms: Terms) -> str:
        """Such as 'logistic regression at prior 0.5, cross-validated by source'."""
        if not (self.rule or self.n_tar):
            return "a calibration that has no record of its training"
        rule = f"the {self.rule.replace('brier', 'Brier')} rule"
        affine = "logistic regression" if self.rule == "log" else f"a line fitted under {rule}"
        shapes = {
            "affine": affine,
            "spline": f"a monotonic spline fitted under {rule}",
            "tandem": f"a tandem fusion of a speaker system and a countermeasure under {rule}",
            "pav": "isotonic regression (PAV)",
        }
        text = shapes.get(self.shape, f"a {self.shape} fusion fitted under {rule}")
        if self.rule:
            text += f" at prior {1 / (1 + math.exp(min(-self.tau, 700))):.4g}"
        parts = [text]
        inputs = [f"{self.systems} systems' scores" if self.systems > 1 else "the score"]
        if self.systems > 1 or self.quality:
            parts.append(f"on {joined([*inputs, *self.quality])}")
        if self.regularize:
            parts.append(f"regularised with a penalty of {self.regularize:g}")
        if self.by:
            parts.append(f"separately for each {joined(self.by)}")
        if self.elub:
            parts.append("bounded by the ELUB of its training data")
        if self.held_out:
            folds = f" in {self.folds} folds (seed {self.seed})" if self.folds else ""
            unit = terms.trial if self.held_out == "trials" else terms.speaker
            parts.append(f"cross-validated by {unit}{folds}")
        return ", ".join(parts)

    @classmethod
    def from_entries(cls, entries: dict[str, Any] | None) -> Self | None:
        """From a file's record. Unknown keys are ignored, and any may be absent."""
        if entries is None:
            return None
        blank = cls("")
        known = {
            each.name: type(getattr(blank, each.name))(entries[each.name])
            for each in fields(cls)
            if each.name in entries
        }
        for name in ("by", "quality", "inputs", "warnings"):
            known[name] = tuple(map(str, known.get(name, ())))
        known["objectives"] = tuple(map(float, known.get("objectives", ())))
        known["warnings"] = from_entries(known["warnings"], entries.get("notes"))
        return cls(**known)
