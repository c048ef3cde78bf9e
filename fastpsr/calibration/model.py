"""What every model can do, and the record of its training."""

import hashlib
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fastpsr._types import Array, Floats, Mask
from fastpsr._version import __version__
from fastpsr.calibration.llrs import Calibration, Counts, Llrs
from fastpsr.calibration.posteriors import checked_prior, with_posteriors
from fastpsr.calibration.ranges import TrainingRange
from fastpsr.engine.arrays import as_array, as_column, without_tensors
from fastpsr.engine.columns import Column, pieces, width
from fastpsr.engine.executor import Executor
from fastpsr.engine.tables import Origin, Table
from fastpsr.errors import InputError
from fastpsr.kernels.jit import read_only
from fastpsr.notes.note import Note
from fastpsr.roc.elub import Bounds
from fastpsr.rules.family import Rule, rule_entries
from fastpsr.rules.prior import class_priors
from fastpsr.scores.scores import as_fields
from fastpsr.support.atomic import Kind, replacing
from fastpsr.support.checks import check_same_index, number
from fastpsr.support.documents import Record, as_document, entries_of, to_json
from fastpsr.support.pipes import PathLike
from fastpsr.trials.conversion import Conversion, ScoreType
from fastpsr.trials.matching import Trained
from fastpsr.trials.meaning import Meaning, named_by_columns
from fastpsr.trials.methods import Method
from fastpsr.trials.provenance import BASE_10
from fastpsr.trials.scoring import Scoring

FORMAT, VERSION = "fastpsr-model", 2

_IN_BASE_10: tuple[ScoreType] = ("log10",)

T = TypeVar("T")


@dataclass(frozen=True)
class Convergence:
    """Evidence that a fit is at a minimum, from the last pass and any step taken after it.

    Attributes
    ----------
    step : float
        The largest fraction by which one more Newton step would change a standardised parameter.
    gain : float
        What that step would take off the objective, as a fraction of the prior-only cost.
    condition : float
        The condition number of the Hessian, which is positive definite, once it is scaled to a
        unit diagonal.

    Examples
    --------
    >>> from fastpsr import Scores, fit
    >>> scores = Scores([1, 1, 1, 0], [1, 0, 0, 0])
    >>> fit(scores).training.convergence.step < 1e-6
    True
    """

    step: float
    gain: float
    condition: float


@dataclass(frozen=True)
class Training:
    """How a model was trained, and on what.

    Attributes
    ----------
    rule : Rule or None
        The scoring rule. None for the PAV calibrator.
    tau : float
        The prior log odds τ.
    objective : float
        Equation 3 on the training trials, without the penalty. For PAV it is the log rule's.
    n_tar, n_non : int
        The numbers of targets and non-targets that were used.
    n_dropped : int
        The number of trials that `drop_invalid` left out.
    weighted, simulated : bool
        Whether the trials had weights, and whether they came from `simulate`.
    regularize : float
        The strength λ of the penalty.
    passes : int
        How many times the scores were read.
    convergence : Convergence or None
        None for PAV, for a conditional model as a whole, and where all the scores were equal.
    warnings : tuple of Note
        What the reading of the trials and the fit warned of.
    systems : tuple of str
        The name of each system: its column, its file, or what the user called it.
    steps : tuple of str
        The filters and weights that were applied, written as command-line options.
    score_low, score_high : tuple of float
        The range of each system's converted scores, and then of each quality measure.
    named : bool
        Whether the names in `systems` come from columns or from the user, and not from file names.
    score_types : tuple of str or None
        Each system's unit, where a file or the user gave one. Empty if that was not recorded.
    calibrated : bool
        Whether any system's scores were known to be a model's LLRs.
    headers : tuple of str
        The name of the column that each system was read from, or an empty text.
    scorings : tuple
        How each system's scores were made from embeddings, or None: their `dimensions`, `centre`,
        `cohort` and `top`. Empty if that was not recorded.
    files : tuple of str
        The name of the file that held each system alone, or an empty text. Empty if that was not
        recorded.
    clipped_objective : float or None
        For a model with bounds, the objective of the clipped LLRs.

    Examples
    --------
    >>> from fastpsr import Scores, fit
    >>> scores = Scores([1, 1, 1, 0], [1, 0, 0, 0])
    >>> record = fit(scores, "brier", tau=-2).training
    >>> record.rule.name, record.n_tar, round(record.prior, 4)
    ('brier', 4, 0.1192)
    """

    rule: Rule | None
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
    warnings: tuple[Note, ...]
    systems: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    score_low: tuple[float, ...] = ()
    score_high: tuple[float, ...] = ()
    named: bool = False
    score_types: tuple[ScoreType | None, ...] = ()
    calibrated: bool = False
    headers: tuple[str, ...] = ()
    scorings: tuple[Scoring | None, ...] = ()
    files: tuple[str, ...] = ()
    clipped_objective: float | None = None

    @property
    def prior(self) -> float:
        """The target prior, π = σ(τ) (equation 5)."""
        return float(class_priors(self.tau)[1])


class _OnlyIfAffine(Generic[T]):
    """Lets `fit(...).weights` pass a type checker, and says why a model may have none."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: object, kind: type) -> T:
        raise AttributeError(
            f"{kind.__name__} has no attribute {self._name!r}: only an affine model does. "
            "To get one from `select`, give it shape='affine'."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Calibration, Record):
    """A map from raw scores to natural-log LLRs: the base of every kind of model.

    Get one from `fit` or `load_model`. It remembers what its training scores were declared to be,
    and converts new ones alike. Two models are equal if their files would be.

    Attributes
    ----------
    kind : str
        "affine", "spline", "tandem", "pav" or "conditional".
    n_systems : int
        How many scores it takes for each trial.
    score_type : {"llr", "log10", "lr", "probability"}
        What the raw scores are.
    reverse : bool
        Whether lower raw scores mean target.
    clip : float or None
        Converted scores are first kept within plus and minus this.
    quality : tuple of str
        The numeric conditions that it takes after the systems' scores.
    elub : Bounds or None
        The lowest and highest LLR that its training data supports, if it was fitted with them.
        Its LLRs are clipped to these wherever it is used, unless `elub=False` is given there.
    training : Training or None
        The record of its fit. None for a model that was built by hand.
    weights, offset
        A and B of equation 16. Only an `AffineModel` has them.

    Examples
    --------
    >>> from fastpsr import Scores, fit
    >>> scores = Scores([1, 1, 1, 0], [1, 0, 0, 0])
    >>> model = fit(scores)
    >>> model.kind, model.n_systems, round(float(model.apply(1)), 4)
    ('affine', 1, 1.0986)
    """

    kind: ClassVar[str]

    score_type: ScoreType = "llr"
    reverse: bool = False
    clip: float | None = None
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
        elub: bool | None = None,
        log10: bool = False,
        posterior: float | None = None,
    ) -> Floats:
        """Turn raw scores into LLRs, in memory. `fastpsr.apply` does so for files.

        Parameters
        ----------
        scores : array_like
            Of shape (n,) or (n, systems), or one score.
        conditions : mapping of str to array_like, optional
            Each trial's values of the conditions that `fit` was given as `by` or `quality`.
        keep_nan : bool, default False
            Give NaN for a score that is NaN, in place of an error.
        elub : bool, optional
            Whether to clip the LLRs to the model's bounds. By default, yes if it has any.
        log10 : bool, default False
            Give the LLRs in base 10, in place of natural logs.
        posterior : float, optional
            A target prior. Give the probability of a target at that prior, in place of the LLR.

        Returns
        -------
        ndarray of float64
            Of shape (n,), or a scalar for one score.

        Raises
        ------
        InputError
            If a score is unusable, the systems or conditions are not the model's, or `elub` asks
            for bounds that it lacks.

        Warns
        -----
        FastpsrWarning
            With the number of scores outside the training range, of clipped LLRs, and of trials
            that got a conditional model's `fallback`.

        Examples
        --------
        >>> from fastpsr import AffineModel
        >>> AffineModel([1.0, 2.0], -1.0).apply([[0, 0], [1, 3]]).tolist()
        [-1.0, 6.0]
        >>> round(float(AffineModel([1.0], 0.0).apply(np.log(99), posterior=0.01)), 6)
        0.5
        """
        is_bare = conditions is None and posterior is None and not (log10 or elub)
        if is_bare and isinstance(scores, float | np.floating):
            llr: Floats | None = self._llr_if_in_range(scores)
            if llr is not None:
                return llr
        scores = without_tensors(scores)
        named = dict(conditions if conditions is not None else {})
        check_same_index({"the scores": scores} | named)
        prior = checked_prior(posterior, log10=log10)
        is_single = np.isscalar(scores) or getattr(scores, "shape", None) == ()
        if is_single:
            scores = np.atleast_1d(scores)
            named = {name: np.atleast_1d(value) for name, value in named.items()}
        values, _ = self._apply(scores, named, prior, keep_nan=keep_nan, elub=elub, log10=log10)
        return values.reshape(())[()] if is_single else values

    def _llr_if_in_range(self, score: Any) -> Any:
        """The fast path for one score: its LLR, or None if `_apply` might warn or raise."""
        if not (line := self._line()):
            return None
        scores = np.array([score])
        if self.score_type != "llr" or self.reverse or self.clip:
            scores = self._conversion.convert(scores)
        low, high = -math.inf, math.inf
        if (record := self.training) and record.score_low:
            (low,), (high,) = record.score_low, record.score_high
        if not low <= float(scores[0]) <= high:
            return None
        llr, (least, most) = line(scores)[0], self.elub or (-math.inf, math.inf)
        return llr if least <= llr <= most else None

    def _apply(
        self,
        scores: ArrayLike,
        conditions: Mapping[str, ArrayLike],
        prior: float | None = None,
        *,
        keep_nan: bool = False,
        elub: bool | None = None,
        log10: bool = False,
    ) -> tuple[Floats, Counts]:
        """`apply` for an array of trials. It also returns the counts behind the warnings."""
        column = as_column(scores, "scores")
        origin = Origin("the scores", key=Origin("the argument conditions="))
        table = Table(origin, column, False, fields=as_fields(conditions, column))
        systems = named_by_columns(scores) or (Meaning(),) * width(column)
        step = Llrs.to_hand_over([table], systems, self, elub=elub, log10=log10)
        counts = step.vet(Executor(threads=1), keep_nan=keep_nan)
        (table,) = with_posteriors(step.source, prior) if prior else step.source
        result = np.empty(column.shape[0])
        for start, values in pieces(table.scores):
            result[start : start + len(values)] = values
        return result, counts

    def to_dict(self) -> dict[str, Any]:
        """What the model file holds, which is also what `fit --json` prints.

        Returns
        -------
        dict
            The format and its version, the kind, the parameters and any record of training.

        Examples
        --------
        >>> from fastpsr import AffineModel
        >>> AffineModel([2.0], -1.0).to_dict()["weights"]
        [2.0]
        """
        header = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"fastpsr {__version__}",
        }
        return header | self._entries()

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, whole or not at all, for `load_model` to read.

        Parameters
        ----------
        path : str or path-like
            The file to write. It may replace an earlier model, but no other kind of file.

        Raises
        ------
        OutputError
            If the file cannot be written.

        Examples
        --------
        >>> import tempfile
        >>> from fastpsr import AffineModel, load_model
        >>> model = AffineModel([2.0], -1.0)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/model.json")
        ...     load_model(f"{folder}/model.json") == model
        True
        """
        with replacing(path, self._inputs, kind=Kind.MODEL) as draft:
            draft.write_text(to_json(self.to_dict()) + "\n", encoding="utf-8")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.to_dict() == other.to_dict()

    @property
    def _conversion(self) -> Conversion:
        return Conversion(self.score_type, self.reverse, self.clip)

    @property
    def _fingerprint(self) -> str:
        """A hash of the map alone, without the systems' names or the training record."""
        return hashlib.sha256(to_json(self._map()).encode()).hexdigest()[:16]

    @property
    def _method(self) -> Method:
        form = Method(self.kind, systems=self.n_systems, quality=self.quality, elub=bool(self.elub))
        if not (record := self.training):
            return form
        return replace(
            form,
            rule=record.rule.name if record.rule else "",
            tau=record.tau,
            regularize=record.regularize,
            n_tar=record.n_tar,
            n_non=record.n_non,
            weighted=record.weighted,
            objectives=(record.objective, *filter(None, [record.clipped_objective])),
        )

    def _map(self) -> dict[str, Any]:
        own = {name: as_document(getattr(self, name)) for name in parameters_of(type(self))}
        return own | vars(self._conversion)

    @property
    def _trained_on(self) -> list[Trained]:
        """Each training system. An older file or a model built by hand records less, or none."""
        record, count = self.training, self.n_systems
        names = record.systems if record and len(record.systems) == count else ("",) * count
        units = record.score_types if record else ()
        if self.score_type != "llr":
            units = (self.score_type,) * count
        is_recorded = bool(units)
        if record and not units and BASE_10 in record.steps:  # as the first release noted it
            units = _IN_BASE_10 * count
        is_named, calibrated = (record.named, record.calibrated) if record else (False, None)
        headers = record.headers if record and len(record.headers) == count else ("",) * count
        unknown = (None,) * count
        scorings = record.scorings if record else ()
        files = record.files if record and record.files else ("",) * count
        each = zip(names, units or unknown, headers, scorings or unknown, files, strict=True)
        return [
            Trained(
                name, is_named, unit, self.reverse, calibrated, header, scoring, file, is_recorded
            )
            for name, unit, header, scoring, file in each
        ]

    @property
    def _range(self) -> TrainingRange | None:
        record = self.training
        if not (record and record.score_low):
            return None
        return TrainingRange(record.score_low, record.score_high, record.n_tar + record.n_non)

    def _entries(self) -> dict[str, Any]:
        """Every kind's file has `weights` and `offset`, and its own fields come first."""
        entries = entries_of(self)
        own = {name: entries.pop(name) for name in parameters_of(type(self))}
        record = entries.pop("training")
        document = {"kind": self.kind, "weights": None, "offset": None} | own | entries
        document["elub"] = as_document(Bounds(*self.elub)) if self.elub else None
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

    def _line(self) -> Callable[[Array], Array] | None:
        return self._llrs if self.n_systems == 1 and not self.quality else None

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
