"""What every model can do, and the record of its training."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fastpsr._types import Array, Floats, Mask
from fastpsr._version import __version__
from fastpsr.calibration.llrs import Calibration, Llrs
from fastpsr.engine.arrays import as_array, as_column
from fastpsr.engine.columns import Column, pieces
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Origin, Table
from fastpsr.errors import InputError
from fastpsr.kernels.jit import read_only
from fastpsr.roc.elub import Bounds
from fastpsr.rules.family import Rule, rule_entries
from fastpsr.rules.prior import class_priors
from fastpsr.support.atomic import PathLike, replacing
from fastpsr.support.checks import number
from fastpsr.support.documents import Record, as_document, entries_of, to_json
from fastpsr.trials.meaning import Meaning, ScoreType
from fastpsr.trials.provenance import Provenance
from fastpsr.trials.scores import as_fields

FORMAT, VERSION = "fastpsr-model", 1

T = TypeVar("T")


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


class _OnlyIfAffine(Generic[T]):
    """Lets `fit(...).weights` pass a type checker, and says why a model may have none."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: object, kind: type) -> T:
        raise AttributeError(
            f"{kind.__name__} has no attribute {self._name!r}: only an affine model does"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Calibration, Record):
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

    weights = _OnlyIfAffine[Floats]()
    offset = _OnlyIfAffine[float]()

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
        step = Llrs.to_hand_over([table], Meaning(), self, elub=elub, log10=log10)
        step.vet(Executor(threads=1), keep_nan=keep_nan)
        llrs = np.empty(column.shape[0])
        for start, values in pieces(step.source[0].scores):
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

    @property
    def _trained_on(self) -> Meaning:
        record = self.training
        known = Provenance.from_record(record.steps, record.systems) if record else Provenance()
        return known.meaning.declared(self.score_type, self.reverse)

    def _entries(self) -> dict[str, Any]:
        """Every kind's file has `weights` and `offset`, and its own fields come first."""
        entries = entries_of(self)
        own = {name: entries.pop(name) for name in parameters_of(type(self))}
        record = entries.pop("training")
        document = {"kind": self.kind, "weights": None, "offset": None} | own | entries
        document["elub"] = self.elub and as_document(Bounds(*self.elub))
        if self.training:
            named = rule_entries(self.training.rule) | {"prior": self.training.prior}
            del record["rule"]
            document |= named | record
        return document


class PlainModel(Model):
    """A model that is one function of a trial's scores."""

    @abstractmethod
    def _llrs(self, scores: Array) -> Floats:
        """The LLRs of a block of converted scores. A NaN must stay a NaN."""

    @abstractmethod
    def _in_words(self) -> str:
        """The map on one line."""

    def _calibrate(self, table: Table) -> Table:
        return table.mapped(self._llrs)

    def _outside(self, table: Table) -> Column:
        return table.mapped(self._is_outside).scores

    def _is_outside(self, scores: Array) -> Mask:
        outside = np.zeros(len(scores), bool)
        if (record := self.training) and record.score_low:
            systems = scores.reshape(len(scores), -1).T
            for row, low, high in zip(systems, record.score_low, record.score_high, strict=True):
                outside |= (row < np.float64(low)) | (row > np.float64(high))
        return outside

    def _freeze(self, *names: str) -> None:
        """Check some fields, and make each a read-only array."""
        for name in names:
            values = np.atleast_1d(as_array(getattr(self, name), name))
            if values.ndim != 1 or not values.size:
                raise InputError(f"a model's {name} must be a list of numbers.")
            array = np.array(
                [number(value, f"each of a model's {name}") for value in values.tolist()]
            )
            object.__setattr__(self, name, read_only(array))


def parameters_of(kind: type[Model]) -> list[str]:
    """The fields that define a kind's map. Its file has a key for each."""
    return [each.name for each in fields(kind) if not each.kw_only]
