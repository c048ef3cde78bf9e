"""`Scorer`: the LLR of one pair of embeddings, for a service."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastpsr._types import Floats
from fastpsr.backends.base import Backend
from fastpsr.backends.cosine import untrained
from fastpsr.backends.kinds import as_backend
from fastpsr.backends.products import moments_of
from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.calibration.llrs import check_model
from fastpsr.calibration.model import Model, PlainModel
from fastpsr.calibration.model_file import load_model
from fastpsr.engine.arrays import without_tensors
from fastpsr.errors import InputError, counted, listed, option
from fastpsr.loading.options import inputs_in
from fastpsr.notes.note import Note, warn
from fastpsr.support.pipes import PathLike
from fastpsr.trials.filters import same_values
from fastpsr.trials.matching import match_systems
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.scoring import measure_suffixes
from fastpsr.trials.sides import COUNT
from fastpsr.verification.one_pair import Pair, key_of, side_values


class _Point(NamedTuple):
    """One side, as one back end sees it."""

    values: Floats
    recordings: int
    cohort_mean: float = 0.0
    cohort_deviation: float = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class PreparedSide:
    """One side of a trial, as `Scorer.prepare` returns it. `Scorer.llr` takes it on either side.

    Examples
    --------
    >>> from fastpsr import AffineModel
    >>> Scorer(AffineModel([10.0], -5.0)).prepare([[3.0, 4.0], [4.0, 3.0]])
    <PreparedSide: 2 vectors>
    """

    _points: list[_Point]
    _values: dict[str, Any]  # its conditions and measures
    _made_by: object

    def __repr__(self) -> str:
        return f"<PreparedSide: {counted(self._values[COUNT], 'vector')}>"


class _System(NamedTuple):
    name: str
    backend: Backend
    dimensions: int | None  # unknown for plain cosines under a model that does not record them
    suffixes: set[str]  # that the names of its measures may end in
    cohort: Floats | None  # as points


class Scorer:
    """Gives the LLR of one pair of embeddings at a time, with no files.

    It is the LLR that `apply` gives for that pair. Several threads may share a Scorer.

    Parameters
    ----------
    model : Model or path
        The calibration, or a fusion.
    backend : Backend, path or list of them, optional
        The back end that the model was trained on; for a fusion, each one. Leave it out for plain
        cosines.

    Attributes
    ----------
    model : Model
        The model.
    conditions : tuple of str
        What the model needs to know of a trial: its `by` and its `quality`.

    Raises
    ------
    InputError
        If the model was trained on other back ends.

    Examples
    --------
    >>> from fastpsr import AffineModel
    >>> scorer = Scorer(AffineModel([10.0], -5.0))
    >>> round(scorer.llr([3.0, 4.0], [4.0, 3.0]), 6)
    4.6
    """

    def __init__(self, model: Model | PathLike, backend: Any = None) -> None:
        if isinstance(model, str | os.PathLike):
            model = load_model(model)
        check_model(model)
        self.model = model
        self._by = model.by if isinstance(model, ConditionalModel) else ()
        self.conditions = (*self._by, *model.quality)
        self._systems = _systems(model, list(map(as_backend, inputs_in(backend))))
        self._conversion = model._conversion or None
        self._needs_lengths = any("length" in name.casefold() for name in self.conditions)
        self._signature = model._fingerprint, [each.backend.checksum for each in self._systems]

    def prepare(self, vectors: Any, conditions: Mapping[str, Any] | None = None) -> PreparedSide:
        """Do once all the work that one side needs, such as scoring it against the cohort.

        Parameters
        ----------
        vectors : array_like or mapping
            One vector, or a row for each enrolment. To fuse several extractors, a mapping from the
            name of each of the model's systems to its vectors.
        conditions : mapping, optional
            What is known of this side, as in ``{"gender": "f", "duration": [3.1, 8.0]}``. A list
            has a value for each enrolment, from which the side gets `total_duration`.

        Returns
        -------
        PreparedSide
            To give to `llr` in place of the vectors.

        Raises
        ------
        InputError
            If a vector is all zeros, is not finite or has other dimensions than in training.

        Examples
        --------
        >>> from fastpsr import AffineModel
        >>> scorer = Scorer(AffineModel([10.0], -5.0))
        >>> ann = scorer.prepare([[3.0, 4.0], [3.0, -4.0]])
        >>> [scorer.llr(ann, test) for test in ([2.0, 0.0], [0.0, 2.0])]
        [5.0, -5.0]
        """
        return self._prepared(vectors, "the side", conditions)

    def llr(self, enrol: Any, test: Any, conditions: Mapping[str, Any] | None = None) -> float:
        """The natural-log LLR of one trial, within the model's bounds if it has any.

        Parameters
        ----------
        enrol, test : array_like, mapping or PreparedSide
            Each side, as `prepare` takes it or returns it.
        conditions : mapping, optional
            Any of the model's `conditions` that the prepared sides do not give. Name the trial's
            own, as in ``{"min_duration": 3.1}``, or each side's, as in ``{"enrol_duration": [3.1,
            8.0], "test_duration": 5.2}``. Counts, lengths and cohort means need not be given.

        Returns
        -------
        float
            The LLR.

        Raises
        ------
        InputError
            If a vector is unusable, or a condition is missing or has a value that the model has no
            calibration for.

        Examples
        --------
        >>> from fastpsr import AffineModel
        >>> scorer = Scorer(AffineModel([10.0, 0.5], -5.0, quality=("min_duration",)))
        >>> scorer.llr([1.0, 0.0], [2.0, 0.0], {"enrol_duration": 9, "test_duration": 4})
        7.0
        """
        one, other = self._prepared(enrol, "the enrolment"), self._prepared(test, "the test")
        scores = np.array(list(map(_score, self._systems, one._points, other._points)))
        if self._conversion:
            scores = self._conversion.convert(scores)
        model: Any = self.model
        if self.conditions:
            pair = Pair(one._values, other._values, conditions or {})
            scores = np.array([*scores, *map(pair.number, model.quality)])
            model = self._part(pair) if self._by else model
        llr = float(model._llrs(scores[None] if len(scores) > 1 else scores)[0])
        if bounds := self.model.elub:
            return min(max(llr, float(bounds[0])), float(bounds[1]))
        return llr

    def _part(self, pair: Pair) -> PlainModel:
        model = self.model
        assert isinstance(model, ConditionalModel)
        value = pair.combination(self._by)
        if value is not None and (known := same_values([value], model.models, key_of(self._by))[0]):
            return model.models[known]
        if model.fallback:
            warn(Note("fallback", n=1))
            return model.fallback
        by = ",".join(self._by)
        case = f"two sides that differ in {by}" if value is None else f"{by} = {listed([value])}"
        raise InputError(
            f"the model has no calibration for {case}; it knows {listed(model.models)}. Fit it on "
            f"data that has such trials, or with {option('fallback')}."
        )

    def _prepared(
        self, vectors: Any, name: str, conditions: Mapping[str, Any] | None = None
    ) -> PreparedSide:
        if isinstance(vectors, PreparedSide):
            if vectors._made_by != self._signature or conditions:
                raise InputError(
                    f"{name} was prepared already, perhaps for another model or back end. Prepare "
                    "its vectors again."
                )
            return vectors
        points, measures, count = [], {}, 0
        for system in self._systems:
            raw = _rows(self._own(vectors, system, name), system.dimensions, name)
            if count not in (0, len(raw)):
                raise InputError(f"{name} must have equally many vectors for each system.")
            count = len(raw)
            points.append(point := _point(system, raw, name))
            for suffix in system.suffixes if self.conditions else ():
                if system.cohort is not None:
                    measures["cohort_mean" + suffix] = point.cohort_mean
                if self._needs_lengths:
                    centred = raw.sum(axis=0) / count - system.backend.mean
                    measures["length" + suffix] = math.sqrt(centred @ centred)
        values = {COUNT: count, **measures, **side_values(conditions or {}, count)}
        return PreparedSide(points, values, self._signature)

    def _own(self, vectors: Any, system: _System, name: str) -> Any:
        if isinstance(vectors, np.ndarray) or not isinstance(vectors, Mapping):
            return vectors
        names = [each.name for each in self._systems]
        if set(vectors) != set(names) or len(vectors) < len(names):
            raise InputError(
                f"{name} has {listed(map(str, vectors))}, and the model's systems are "
                f"{listed(names)}. Give an array, or a mapping from each system to its vectors."
            )
        return vectors[system.name]


def _systems(model: Model, backends: list[Backend]) -> list[_System]:
    """In the model's order. Any other back end is refused, as `apply` would refuse it."""
    trained = model._trained_on
    if backends:
        sizes: list[int | None] = [len(each.mean) for each in backends]
    else:
        backends = [untrained(None, None, None)] * len(trained)
        sizes = [each.scoring and each.scoring.dimensions for each in trained]
    given = [
        Meaning(each.kind if each.training else "", scoring=each._scoring(size) if size else None)
        for each, size in zip(backends, sizes, strict=True)
    ]
    places, notes = match_systems(trained, given)
    warn(*notes)
    scorings = [given[place].scoring for place in places]
    suffixes = measure_suffixes(scorings, ()), measure_suffixes(scorings, [t.name for t in trained])
    systems = []
    for system, place, *ends in zip(trained, places, *suffixes, strict=True):
        backend = backends[place]
        cohort = backend._points(backend._cohort, np.float64)[0].values if backend._cohort else None
        systems.append(
            _System(system.name, backend, sizes[place], set(map(str.casefold, ends)), cohort)
        )
    return systems


def _rows(vectors: Any, dimensions: int | None, name: str) -> Floats:
    try:
        raw = np.asarray(without_tensors(vectors))
    except ValueError:
        raise InputError(f"the vectors of {name} differ in length. Give one extractor's.") from None
    if raw.dtype.kind not in "fiu" or not raw.size or raw.ndim not in (1, 2):
        raise InputError(
            f"{name} must be one vector of real numbers, or a row for each enrolment, and it is "
            f"an array of {raw.dtype} with shape {raw.shape}."
        )
    if raw.shape[-1] != (dimensions or raw.shape[-1]):
        raise InputError(
            f"{name} has {counted(raw.shape[-1], 'dimension')}, and the training vectors had "
            f"{dimensions:,}. Give vectors of the same extractor."
        )
    raw = raw.astype(np.float64, copy=False).reshape(-1, raw.shape[-1])
    for square in np.einsum("ij,ij->i", raw, raw).tolist():
        if not 0 < square < math.inf:
            raise InputError(
                f"a vector of {name} is all zeros, or has a NaN or an infinity. Extract it again."
            )
    return raw


def _point(system: _System, raw: Floats, name: str) -> _Point:
    backend = system.backend
    values, count = backend._point(raw, name)
    if system.cohort is None:
        return _Point(values, count)
    scores = backend._against(values, count, system.cohort, 1)
    mean, deviation = moments_of(scores[None], backend.top)
    backend._check_deviations(lambda _: name, deviation, np.float64)
    return _Point(values, count, float(mean[0]), float(deviation[0]))


def _score(system: _System, one: _Point, other: _Point) -> float:
    if len(one.values) != len(other.values):
        raise InputError("the two sides differ in their dimensions. Give one extractor's vectors.")
    score = float(
        system.backend._against(one.values, one.recordings, other.values, other.recordings)
    )
    if system.cohort is None:
        return score
    return sum((score - side.cohort_mean) / side.cohort_deviation for side in (one, other)) / 2
