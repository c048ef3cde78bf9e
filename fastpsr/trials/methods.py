"""How some LLRs were calibrated. It travels with them, so that a report of them can say so."""

from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class Method:
    """A model's form and training, without its parameters."""

    shape: str  # the kind of map, such as "affine", "spline" or "pav"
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
    objective: float = 0.0

    held_out: str = ""  # in a cross-validation: "given" speakers, those from "ids", or "trials"
    units: int = 0  # how many of those there were
    folds: int = 0  # into how many folds they were dealt, or 0 if each was held out alone
    seed: int = 0

    @classmethod
    def from_entries(cls, entries: dict[str, Any] | None) -> Self | None:
        """From a file's record. Keys that are not known are left, and any may be absent."""
        if entries is None:
            return None
        blank = cls("")
        known = {
            each.name: type(getattr(blank, each.name))(entries[each.name])
            for each in fields(cls)
            if each.name in entries
        }
        names: dict[str, Any] = {
            name: tuple(map(str, known.get(name, ()))) for name in ("by", "quality")
        }
        return cls(**known | names)
