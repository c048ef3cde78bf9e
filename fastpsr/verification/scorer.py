"""`Scorer`: the LLR of one pair of embeddings, for a service."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastpsr._types import Floats
from fastpsr.backends.base import Backend, Points
from fastpsr.backends.cosine import PlainCosine
from fastpsr.backends.kinds import as_backend
from fastpsr.backends.placing import place, place_cohort
from fastpsr.backends.products import moments_of, products
from fastpsr.backends.scoring import check_deviations
from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.calibration.llrs import check_model
from fastpsr.calibration.model import Model, PlainModel
from fastpsr.calibration.model_file import load_model
from fastpsr.engine.arrays import without_tensors
from fastpsr.engine.columns import InMemory
from fastpsr.errors import InputError, counted, listed, option
from fastpsr.loading.options import inputs_in
from fastpsr.notes.note import Note, warn
from fastpsr.support.pipes import PathLike
from fastpsr.trials.conditions import MIXED
from fastpsr.trials.filters import same_values
from fastpsr.trials.matching import match_systems
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.scoring import COHORT_MEAN, LENGTH, share_vectors
from fastpsr.trials.sides import COUNT
from fastpsr.trials.vector_measures import suffixes_of
from fastpsr.verification.one_pair import Pair, Values, check_lists, wanted_of

_FIRST = np.zeros(1, np.int64)  # the one model of a side: its first row, its kind and its code


class _Point(NamedTuple):
    """One side, as one back end sees it."""

    points: Points
    length: float
    moments: Floats | None  # of its scores with the cohort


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
    _values: Values  # its conditions and measures
    _made_by: object

    def __repr__(self) -> str:
        return f"<PreparedSide: {counted(self._values[COUNT][0], 'vector')}>"


class _System(NamedTuple):
    key: str  # for its vectors in a mapping
    backend: Backend
    dimensions: int | None  # unknown for plain cosines under a model that does not record them
    suffixes: list[str]  # that the names of its measures may end in
    cohort: Points | None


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
        self._has_one_extractor = share_vectors([each.scoring for each in model._trained_on])
        self._signature = model._fingerprint, [each.backend.checksum for each in self._systems]

    def prepare(self, vectors: Any, conditions: Mapping[str, Any] | None = None) -> PreparedSide:
        """Do once all the work that one side needs, such as scoring it against the cohort.

        Parameters
        ----------
        vectors : array_like or mapping
            One vector, or a row for each enrolment. To fuse several extractors, a mapping from the
            name of each of the model's systems to its vectors. If they have no distinct names, the
            keys are their numbers, from 1.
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
            If a vector is all zeros, is not finite, or has another dimension or scale than in
            training.

        Examples
        --------
        >>> from fastpsr import AffineModel
        >>> scorer = Scorer(AffineModel([10.0], -5.0))
        >>> ann = scorer.prepare([[3.0, 4.0], [3.0, -4.0]])
        >>> [scorer.llr(ann, test) for test in ([2.0, 0.0], [0.0, 2.0])]
        [5.0, -5.0]
        """
        return self._prepared({"the side": vectors}, wanted_of(conditions, self.conditions))[0]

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
        one, other = self._prepared({"the enrolment": enrol, "the test": test})
        scores = np.array(list(map(_score, self._systems, one._points, other._points)))
        if self._conversion:
            scores = self._conversion.convert(scores)
        model: Any = self.model
        if self.conditions:
            pair = Pair(one._values, other._values, wanted_of(conditions, self.conditions))
            scores = np.array([*scores, *map(pair.number, model.quality)])
            model = self._part(pair) if self._by else model
        llr = float(model._llrs(scores[None] if len(scores) > 1 else scores)[0])
        if bounds := self.model.elub:
            return min(max(llr, float(bounds[0])), float(bounds[1]))
        return llr

    def _part(self, pair: Pair) -> PlainModel:
        model = self.model
        assert isinstance(model, ConditionalModel)
        value, key = pair.combination(self._by)
        if value != MIXED and (known := same_values([value], model.models, key)[0]):
            return model.models[known]
        if model.fallback:
            warn(Note("fallback", n=1))
            return model.fallback
        by = ",".join(self._by)
        case = f"two sides that differ in {by}" if value == MIXED else f"{by} = {listed([value])}"
        raise InputError(
            f"the model has no calibration for {case}; it knows {listed(model.models)}. Fit it on "
            f"data that has such trials, or with {option('fallback')}."
        )

    def _prepared(
        self, sides: dict[str, Any], conditions: Values | None = None
    ) -> list[PreparedSide]:
        """The sides, by name. They are placed together, which takes little longer than one."""
        raw = {}
        for name, side in sides.items():
            if not isinstance(side, PreparedSide):
                raw[name] = self._rows_of(side, name)
            elif side._made_by != self._signature or conditions:
                raise InputError(
                    f"{name} was prepared by another Scorer, or already has its conditions. "
                    "Prepare its vectors again."
                )
        if not raw:
            return list(sides.values())
        by_system = zip(self._systems, *raw.values(), strict=True)
        placed = [_points(system, rows, list(raw)) for system, *rows in by_system]
        by_side = zip(raw, *placed, strict=True)
        made = {name: self._side(points, conditions) for name, *points in by_side}
        return list((sides | made).values())

    def _side(self, points: list[_Point], conditions: Values | None) -> PreparedSide:
        values, (count,) = Values(), points[0].points.counts
        for system, point in zip(self._systems, points, strict=True):
            for suffix in system.suffixes if self.conditions else ():
                values[LENGTH + suffix] = [point.length]
                if point.moments is not None:
                    values[COHORT_MEAN + suffix] = [point.moments[0, 0]]
        values[COUNT] = [count]
        if conditions:
            check_lists(conditions, count)
            values |= conditions
        return PreparedSide(points, values, self._signature)

    def _rows_of(self, vectors: Any, name: str) -> list[Floats]:
        """One side's vectors, for each system."""
        given = zip(self._systems, self._for_each_system(vectors, name), strict=True)
        rows = [_rows(own, system.dimensions, name) for system, own in given]
        if len(set(map(len, rows))) > 1:
            raise InputError(f"{name} must have the same number of vectors for each system.")
        return rows

    def _for_each_system(self, vectors: Any, name: str) -> list[Any]:
        is_bare = isinstance(vectors, np.ndarray) or not isinstance(vectors, Mapping)
        if is_bare and self._has_one_extractor:
            return [vectors] * len(self._systems)
        keys = [each.key for each in self._systems]
        if is_bare:
            raise InputError(
                f"the model may fuse several extractors, and {name} is one array. Give a "
                f"mapping from each of {listed(keys)} to its own vectors."
            )
        given = {str(key): own for key, own in vectors.items()}
        if set(given) != set(keys):
            raise InputError(
                f"{name} has {listed(given)}, and the model's systems are {listed(keys)}. Give a "
                "mapping from each system to its vectors."
            )
        return [given[key] for key in keys]


def _systems(model: Model, backends: list[Backend]) -> list[_System]:
    """In the model's order. Any other back end is refused, as `apply` would refuse it."""
    trained = model._trained_on
    if backends:
        plain = next((s.dimensions for each in trained if (s := each.scoring) and not s.backend), 1)
        sizes: list[int | None] = [len(b.mean) if b.mean.ndim else plain for b in backends]
    elif any(s and (s.backend or s.centre or s.cohort) for s in (t.scoring for t in trained)):
        raise InputError(
            "this model was not trained on plain cosines. Give its back end too, as in "
            "Scorer(model, 'plda.h5'). For a model that was fitted with --centre or --cohort, "
            "train a cosine back end with those, and fit the model again."
        )
    else:
        backends = [PlainCosine.of()] * len(trained)
        sizes = [each.scoring and each.scoring.dimensions for each in trained]
    given = [
        Meaning(each._title and each.kind, scoring=each._scoring(size) if size else None)
        for each, size in zip(backends, sizes, strict=True)
    ]
    places, notes = match_systems(trained, given)
    warn(*notes)
    keys = [each.name for each in trained]
    if not all(keys) or len(set(keys)) < len(keys):
        keys = [str(number) for number in range(1, len(keys) + 1)]
    suffixes = suffixes_of(trained, [given[at].scoring for at in places])
    return [
        _System(key, backends[at], sizes[at], own, place_cohort(backends[at], np.float64))
        for key, at, own in zip(keys, places, suffixes, strict=True)
    ]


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
    for row, square in enumerate(np.einsum("ij,ij->i", raw, raw).tolist()):
        if not 0 < square < math.inf:
            raise InputError(
                f"{_called(name, raw, row)} is all zeros, or has a NaN or an infinity. Extract it "
                "again."
            )
    return raw


def _called(name: str, raw: Floats, row: int) -> str:
    return f"row {row} of {name}" if len(raw) > 1 else name


def _points(system: _System, sides: Sequence[Floats], names: list[str]) -> list[_Point]:
    """One side or two, as one back end sees them."""
    first, last = sides[0], sides[-1]
    _check_dimensions(first, last)

    def called(row: int) -> str:
        if row < len(first):
            return _called(names[0], first, row)
        return _called(names[1], last, row - len(first))

    backend, raw, found = system.backend, np.concatenate(sides), []
    starts = np.array([0, len(first)][: len(sides)]) if len(raw) > len(sides) else None
    values, lengths = place(backend, raw, starts, called, names.__getitem__)
    for at, own in enumerate(sides):
        points = Points(values[at : at + 1], (len(own),), _FIRST, {})
        found.append(_Point(points, lengths[at], _moments(system, points, names[at])))
    return found


def _moments(system: _System, points: Points, name: str) -> Floats | None:
    if not system.cohort:
        return None
    own, impostors, _ = system.backend._factors(points, system.cohort)
    moments = moments_of(np.vecdot(own, impostors)[None], system.backend.top)
    check_deviations(system.backend, moments[1], lambda _: name, np.float64)
    return moments


def _check_dimensions(one: Floats, other: Floats) -> None:
    if one.shape[1] != other.shape[1]:
        raise InputError("the two sides differ in their dimensions. Give one extractor's vectors.")


def _score(system: _System, one: _Point, other: _Point) -> float:
    _check_dimensions(one.points.values, other.points.values)
    factors = system.backend._factors(one.points, other.points)
    if one.moments is None or other.moments is None:
        return float(factors.enrol[0] @ factors.test[0])
    codes = InMemory(_FIRST)
    return float(products(factors, (one.moments, other.moments), codes, codes).read(0, 1)[0])
