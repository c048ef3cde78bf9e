"""What every model can do, and the record of its training."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fastpsr._types import Floats
from fastpsr._version import __version__
from fastpsr.calibration.llrs import Applied
from fastpsr.engine.arrays import as_column
from fastpsr.engine.columns import pieces, width
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Origin, Source, Table
from fastpsr.errors import InputError, counted, listed, option
from fastpsr.roc.elub import Bounds
from fastpsr.rules.family import Rule, class_priors
from fastpsr.support.atomic import PathLike, replacing
from fastpsr.support.documents import to_json
from fastpsr.trials.converted import Screen
from fastpsr.trials.meaning import Conversion, ScoreType
from fastpsr.trials.scores import Provenance, as_fields

FORMAT, VERSION = "fastpsr-model", 1

KEEP_NAN = f"To get NaN for such trials, use {option('keep_nan')}"


@dataclass(frozen=True)
class Convergence:
    """Evidence that a fit is at a minimum, from the last pass and any step taken after it.

    The Hessian on the full data is positive definite. One more Newton step would change each
    standardised parameter by at most the fraction `step`, and gain `gain` of the prior-only cost.
    """

    step: float
    gain: float
    condition: float  # of the Hessian, scaled to a unit diagonal


@dataclass(frozen=True)
class Training:
    """How a model was trained, and on what. `objective` is without the regulariser's penalty."""

    rule: Rule | None  # None for PAV, whose `objective` is the log rule's
    tau: float
    objective: float
    n_tar: int
    n_non: int
    n_dropped: int
    weighted: bool
    simulated: bool
    regularize: float
    passes: int
    convergence: Convergence | None
    warnings: tuple[str, ...]
    systems: tuple[str, ...] = ()  # the files or columns of the scores
    steps: tuple[str, ...] = ()  # the filters and weights, as options
    score_low: tuple[float, ...] = ()  # of each system once converted, then of each quality measure
    score_high: tuple[float, ...] = ()

    @property
    def prior(self) -> float:
        return float(class_priors(self.tau)[1])


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """A map from raw scores to natural-log LLRs.

    It remembers what its training scores were declared to be, and converts new ones alike.
    `quality` names the numeric columns that it takes after the systems' scores. `elub` is
    the lowest and the highest LLR that its training data supports, if it was fitted with them.
    """

    kind: ClassVar[str]

    score_type: ScoreType = "llr"
    reverse: bool = False
    quality: tuple[str, ...] = ()
    elub: Bounds | None = None
    training: Training | None = field(default=None, repr=False)
    _inputs: tuple[str, ...] = field(default=(), repr=False)  # files that `save` must not replace

    @property
    @abstractmethod
    def n_systems(self) -> int:
        """How many scores it takes for each trial."""

    @abstractmethod
    def _each(self, table: Table, method: str) -> Table:
        """What the named method of each trial's own model makes of its converted scores."""

    @abstractmethod
    def _parameters(self) -> dict[str, Any]:
        """The entries of the model file that define the map."""

    def apply(
        self,
        scores: ArrayLike,
        *,
        conditions: Mapping[str, ArrayLike] | None = None,
        keep_nan: bool = False,
        elub: bool = False,
        log10: bool = False,
    ) -> Floats:
        """The float64 LLRs of scores of shape (n,) or (n, systems), or of one score.

        `conditions` holds any columns that the model was fitted `by`, or with as `quality`.
        A NaN score is an error, unless `keep_nan` asks for a NaN in its place. `elub` clips the
        LLRs to the model's bounds, and `log10` gives them in base 10. Warnings count the clipped
        values, and the scores outside the training range.
        """
        named = dict(conditions if conditions is not None else {})
        if np.isscalar(scores) or getattr(scores, "shape", None) == ():
            named = {name: np.atleast_1d(value) for name, value in named.items()}
            options = {"keep_nan": keep_nan, "elub": elub, "log10": log10}
            llr = self.apply(np.atleast_1d(scores), conditions=named, **options)
            return llr.reshape(())[()]
        column = as_column(scores, "scores")
        origin = Origin("the scores", key=Origin("the argument conditions="))
        table = Table(origin, column, False, fields=as_fields(named, column))
        applied = self._application([table], elub=elub, log10=log10, keep_nan=keep_nan)
        applied.check(Executor(threads=1))
        llrs = np.empty(column.shape[0])
        for start, values in pieces(applied.tables()[0].scores):
            llrs[start : start + len(values)] = values
        return llrs

    def to_dict(self) -> dict[str, Any]:
        """What the model file holds, which is also what `fit --json` prints."""
        header = {"format": FORMAT, "version": VERSION, "written_by": f"fastpsr {__version__}"}
        return header | self._entries()

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, whole or not at all."""
        with replacing(path, self._inputs) as draft:
            draft.write_text(to_json(self.to_dict()) + "\n", encoding="utf-8")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.to_dict() == other.to_dict()

    def __getattr__(self, name: str) -> Any:
        """Say why `fit` may return a model without weights; type checkers then allow them."""
        why = ": only an affine model does" if name in ("weights", "offset") else ""
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}{why}")

    def _entries(self) -> dict[str, Any]:
        entries = {"kind": self.kind, "weights": None, "offset": None} | self._parameters()
        entries |= {"score_type": self.score_type, "reverse": self.reverse}
        entries |= {
            "quality": list(self.quality),
            "elub": self.elub and Bounds(*self.elub)._asdict(),
        }
        if self.training:
            record, rule = asdict(self.training), self.training.rule
            shape = record.pop("rule") or {"alpha": None, "beta": None}
            entries |= {"rule": rule.name if rule else "pav", **shape, "prior": self.training.prior}
            entries |= {k: list(v) if isinstance(v, tuple) else v for k, v in record.items()}
        return entries

    def _calibrate(self, table: Table) -> Table:
        """LLRs in place of converted scores and quality measures."""
        return self._each(table, "_llrs")

    def _bounds(self) -> Bounds:
        if self.elub is None:
            raise InputError(f"the model has no bounds. Fit it with {option('elub')}.")
        return Bounds(*self.elub)

    def _application(self, source: Source, *, elub: bool, log10: bool, keep_nan: bool) -> Applied:
        screen = self._screen(source, way_out=KEEP_NAN)
        inputs = replace(screen, calibrate=None).source()
        beyond = [self._each(table, "_beyond").scores for table in inputs]
        return Applied(screen, beyond, self._bounds() if elub else None, log10, keep_nan)

    def _check_inputs(self, given: Provenance) -> None:
        record = self.training
        trained = Provenance(systems=record.systems, steps=record.steps) if record else Provenance()
        check_as_trained(trained, given, self.score_type)

    def _screen(self, source: Source, **options: Any) -> Screen:
        """Raw trials with this model applied on the fly."""
        if (systems := width(source[0].scores)) != self.n_systems:
            raise InputError(
                f"the model takes {counted(self.n_systems, 'system')} but the scores have "
                f"{systems:,}. Give the systems that it was trained on, in the same order."
            )
        conversion = Conversion(self.score_type, self.reverse)
        return Screen(source, conversion, self.quality, self._calibrate, **options)


def check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model from fit or load_model, not {model!r}.")


def check_as_trained(trained: Provenance, given: Provenance, score_type: ScoreType) -> None:
    """Refuse the training set's own systems in another order, or LLRs in another base."""
    if given.systems != trained.systems and sorted(given.systems) == sorted(trained.systems):
        raise InputError(
            f"the training scores were {listed(trained.systems)}, and these are "
            f"{listed(given.systems)}. Give them in the same order."
        )
    if given.in_base_10 and not trained.in_base_10 and score_type != "log10":
        raise InputError(
            "these LLRs were stored in base 10, and the training scores were not. Write both in "
            "the same base."
        )
