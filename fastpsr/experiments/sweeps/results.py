"""What `sweep` returns."""

from dataclasses import dataclass
from typing import Any

from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.calibration.model import Model, parameters_of
from fastpsr.calibration.spline import SplineModel
from fastpsr.calibration.tandem import TandemModel
from fastpsr.display.grids import Page
from fastpsr.display.phrases import terms_under
from fastpsr.display.shown import Shown, rows_of
from fastpsr.experiments.sweeps.printing import page_of, records_of
from fastpsr.notes.note import Note
from fastpsr.notes.terms import Terms
from fastpsr.protocols.plans import Protocol
from fastpsr.roc.dcf import Application
from fastpsr.roc.thresholds import FEW_ERRORS
from fastpsr.rules.family import Rule, rule_entries
from fastpsr.support.documents import Record, as_document


@dataclass(frozen=True)
class SweepCell(Record):
    """One calibration of a sweep, and its cost on the test set.

    Attributes
    ----------
    rule : Rule or None
        The rule that it was trained under. None for the PAV calibrator.
    tau : float or None
        The prior log odds that it was trained at. None for the PAV calibrator.
    status : str
        "ok", or why there is no fit: "collapsed", "separable" or "failed".
    model : Model or None
        The calibration, if there is a fit.
    c_primary : float or None
        Its mean actual DCF at the sweep's operating points.
    misses, false_alarms : tuple of int
        The numbers of its errors at each operating point.

    Examples
    --------
    >>> from fastpsr import Scores, sweep
    >>> scores = Scores([1, 1, 1, 0], [1, 0, 0, 0])
    >>> result = sweep(scores, scores, rules=["log"], taus=[0, -2], priors=[0.5])
    >>> cell = result.cells[0]
    >>> cell.rule.name, cell.tau, cell.status, cell.c_primary, cell.misses
    ('log', 0.0, 'ok', 0.5, (1,))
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
        """The cell's part of the document that `sweep --json` prints.

        Returns
        -------
        dict
            Its status, cost and errors and, unless it is PAV's, its rule, τ, weights and offset.
            A spline has "knots", "llrs" and "fusion" in place of the last two, which are None.

        Examples
        --------
        >>> document = SweepCell(Rule(2, 2), -8.0, "collapsed").to_dict()
        >>> document["rule"], document["status"], document["weights"]
        ('brier', 'collapsed', None)
        """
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
class Sweep(Shown):
    """What `sweep` returns: its cells, beside the PAV calibrator and the test set's own minimum.

    Attributes
    ----------
    cells : tuple of SweepCell
        Each rule in turn, at each τ.
    pav : SweepCell or None
        The PAV calibrator, trained on the same trials. None for a fusion.
    min_c_primary : float or None
        The least that any rising calibration could reach on the test set, with its own
        thresholds for each group of `by`. For a fusion it is that of the best cell's LLRs, and
        None if no cell has a fit.
    operating_points : tuple of Application
        The priors and costs over which each `c_primary` is the mean.
    protocol : Protocol or None
        The protocol that the test followed.
    by : tuple of str
        The conditions whose values were calibrated apart.
    n_tar, n_non : int
        The numbers of test targets and non-targets.
    simulated : bool
        Whether either set comes from `simulate`.
    passes : int
        How many times scores were read, in both sets together.
    warnings : tuple of Note
        What `sweep` warned of.
    shape : str
        The shape of every cell's map: "affine", "spline" or "tandem".
    on_training_trials : bool
        Whether the test trials are the training trials, which makes every cost optimistic.

    Examples
    --------
    >>> from fastpsr import Scores, sweep
    >>> scores = Scores([1, 1, 1, 0], [1, 0, 0, 0])
    >>> result = sweep(scores, scores, rules=["log"], taus=[0, -2], priors=[0.5])
    >>> len(result.cells), result.best.c_primary, result.min_c_primary
    (2, 0.5, 0.5)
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
    warnings: tuple[Note, ...]
    shape: str = "affine"
    on_training_trials: bool = False

    @property
    def best(self) -> SweepCell | None:
        """The cell of least cost. It was chosen on the test set, so that cost is optimistic."""
        fitted = [cell for cell in self.cells if cell.c_primary is not None]
        return min(fitted, key=lambda cell: cell.c_primary or 0.0, default=None)

    def _rows(self) -> list[list[Any]]:
        return rows_of(records_of(self))

    def _page(self, terms: Terms | None = None) -> Page:
        return page_of(self, terms or terms_under(self.protocol))


def _parameters(model: Model | None) -> dict[str, Any]:
    if isinstance(model, AffineModel):
        return {"weights": model.weights.tolist(), "offset": model.offset}
    names = parameters_of(type(model)) if isinstance(model, SplineModel | TandemModel) else []
    own = {key: as_document(getattr(model, key)) for key in names}
    return {"weights": None, "offset": None} | own
