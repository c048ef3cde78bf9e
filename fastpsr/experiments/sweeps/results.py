"""What `sweep` returns."""

from dataclasses import dataclass
from typing import Any

from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.calibration.model import Model
from fastpsr.evaluation.results import Protocol
from fastpsr.roc.dcf import Application
from fastpsr.roc.thresholds import FEW_ERRORS
from fastpsr.rules.family import Rule, rule_entries
from fastpsr.support.documents import Record


@dataclass(frozen=True)
class SweepCell(Record):
    """One calibration and its cost. `status` is ok, collapsed, separable or failed.

    The counts of errors are for each operating point. The PAV calibrator has no `rule`.
    """

    rule: Rule | None
    tau: float | None
    status: str
    model: Model | None = None
    c_primary: float | None = None
    misses: tuple[int, ...] = ()
    false_alarms: tuple[int, ...] = ()

    @property
    def few_errors(self) -> bool:
        """Whether some operating point has under 30 misses or false alarms."""
        return any(count < FEW_ERRORS for count in self.misses + self.false_alarms)

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = {"rule": "pav"}
        if self.rule:
            document = rule_entries(self.rule) | {"tau": self.tau} | _parameters(self.model)
            parts = self.model.models if isinstance(self.model, ConditionalModel) else {}
            document["models"] = {value: _parameters(part) for value, part in parts.items()}
        counts = {"misses": list(self.misses), "false_alarms": list(self.false_alarms)}
        return document | {
            "c_primary": self.c_primary,
            **counts,
            "few_errors": self.few_errors,
            "status": self.status,
        }


@dataclass(frozen=True, repr=False)
class Sweep(Record):
    """The cells of a grid, beside the PAV calibrator and the test set's own minimum.

    `min_c_primary` is the least that any rising calibration could reach on the test set, with
    its own thresholds for each group of `by`. For a fusion it is that of the best cell's LLRs,
    and there is no `pav`.
    """

    cells: tuple[SweepCell, ...]
    pav: SweepCell | None
    min_c_primary: float | None
    operating_points: tuple[Application, ...]
    protocol: Protocol | None
    by: tuple[str, ...]
    n_tar: int
    n_non: int
    simulated: bool
    passes: int
    warnings: tuple[str, ...]

    @property
    def best(self) -> SweepCell | None:
        """The cell of least cost. It was chosen on the test set, so that cost is optimistic."""
        fitted = [cell for cell in self.cells if cell.c_primary is not None]
        return min(fitted, key=lambda cell: cell.c_primary or 0.0, default=None)

    def __repr__(self) -> str:
        text = f"Sweep of {len(self.cells)} cells"
        if (best := self.best) and best.rule:
            text += f": best {best.c_primary:.4f}, by {best.rule.name} at tau {best.tau:g}"
        return f"<{text} (simulated)>" if self.simulated else f"<{text}>"


def _parameters(model: Model | None) -> dict[str, Any]:
    if isinstance(model, AffineModel):
        return {"weights": model.weights.tolist(), "offset": model.offset}
    return {"weights": None, "offset": None}
