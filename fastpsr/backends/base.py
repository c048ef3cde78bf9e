"""What every back end does: centre the vectors, compare them, and perhaps normalise the scores.

A kind says how a centred vector becomes a *point*, and how two points are compared.
"""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.backends import storage
from fastpsr.backends.blas import one_blas_thread
from fastpsr.backends.products import Factors, cohort_moments, products
from fastpsr.backends.statistics import Sample
from fastpsr.engine.columns import Column
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, counted, listed
from fastpsr.kernels.jit import read_only
from fastpsr.notes.note import Note
from fastpsr.support.documents import as_document
from fastpsr.support.pipes import PathLike
from fastpsr.trials.scoring import Scoring, Signature
from fastpsr.trials.sides import SPEAKER, Side, positions_in

MOST_WIDENED = 1 << 21  # values, such as 8,192 vectors of 256
_AT_ONCE = 1 << 16  # values that are centred together
_LENGTHS = 1e-150, 1e150  # whose squares are normal floats
_ROUNDING = 1e-3  # the most by which lengths differ that were made equal, even in float16
_LEAST_DEVIATION = 1e-6  # any less is the rounding of equal scores
_SMALL_DEVIATION = 1e-3  # by which float32's rounding of a cosine grows to 1e-4 or more

ScoreColumn = Callable[[Column, Column], Column]  # each trial's score, from its code into each side


class Scored(NamedTuple):
    """What a back end makes of two sides. A vector that is NaN gives scores that are NaN."""

    scorer: ScoreColumn
    measures: tuple[Mapping[str, Floats], ...]  # for each side: its vectors' quality measures
    scoring: Scoring  # the record by which a model knows such scores
    notes: list[Note]


class Points(NamedTuple):
    """Some recordings or models, as a back end compares them."""

    values: Array  # a row for each
    counts: Ints  # how many recordings each stands for


class Shape(NamedTuple):
    """What can be tuned. A kind leaves at None what it does not have."""

    dimensions: int | None = None
    length_norm: bool | None = None


class Tried(NamedTuple):
    """A shape, and its mean minCllr on the folds of held-out training speakers."""

    dimensions: int | None
    length_norm: bool | None
    min_cllr: float


class BackendTraining(NamedTuple):
    """What a back end was trained on."""

    n_vectors: int
    n_speakers: int | None
    n_adapted: int = 0
    adapt_covariances: bool = False
    tried: tuple[Tried, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Backend(ABC):
    """A way to score pairs of embeddings. Get one from `fit_backend` or `load_backend`.

    Give it as `backend=` to `Scores.from_embeddings`, `load` or `apply`, or give it to a `Scorer`.

    Attributes
    ----------
    kind : str
        "cosine", "lda" or "plda".
    mean : ndarray
        What is taken from every vector first.
    dimensions : int
        How many dimensions are left when two vectors are compared.
    length_norm : bool
        Whether vectors are scaled to length 1 in those dimensions. For cosines they always are.
    cohort : ndarray or None
        The impostors' vectors, for S-norm.
    top : int or None
        How many of a side's scores with the cohort count. None for all.
    training : tuple
        `n_vectors` and `n_speakers` of training; `n_adapted` and `adapt_covariances`; and as
        `tried`, the `dimensions`, `length_norm` and held-out `min_cllr` of each candidate.
    checksum : str
        Of all that its scores depend on. A model knows its back end by this.
    projection : ndarray
        Only for LDA and PLDA. Centred vectors are multiplied by it, as ``(x - mean) @ projection``.
    offset, between, within : ndarray
        Only for PLDA: the model's μ, B and W, for vectors that are projected and perhaps scaled.

    Examples
    --------
    >>> from fastpsr import fit_backend
    >>> backend = fit_backend([[1.0, 2.0], [3.0, 0.0]], kind="cosine")
    >>> backend.kind, backend.mean.tolist()
    ('cosine', [2.0, 1.0])
    """

    kind: ClassVar[str]
    _tuned: ClassVar[tuple[str, ...]] = ()  # the fields of `Shape` that it has
    _adds_points: ClassVar[bool] = False  # or else a model's point is that of its mean raw vector

    mean: Floats
    top: int | None = None
    training: BackendTraining | None = None  # None where options stand for it, and not a file
    _cohort: Side | None = None  # if it has speakers, no vector meets those of its own speaker
    _name: str = ""  # the file that it came from, or that its mean did
    _inputs: tuple[str, ...] = field(default=())  # files that `save` must not replace

    @classmethod
    @abstractmethod
    def _trained(cls, sample: Sample, shape: Shape) -> Self:
        """From vectors with speakers. The shape has no more than `_most_dimensions`."""

    @classmethod
    def _most_dimensions(cls, sample: Sample) -> int:
        return len(sample.mean)

    @abstractmethod
    def _placed(self, centred: Floats) -> Floats:
        """The point of each row. It is NaN for a vector that has none."""

    @abstractmethod
    def _factors(self, enrol: Points, test: Points) -> Factors:
        """Rows whose dot products are the scores."""

    @abstractmethod
    def _against(self, point: Floats, count: int, others: Floats, their_count: int) -> Any:
        """The scores of one point against another, or against rows of them. It starts no thread."""

    def _adapted(self, sample: Sample, *, covariances: bool) -> dict[str, Floats]:
        """The parameters that change for a new domain."""
        return {"mean": sample.mean}

    def __post_init__(self) -> None:
        for name, values in self._parameters.items():
            if isinstance(values, np.ndarray):
                object.__setattr__(self, name, read_only(np.array(values, np.float64, order="C")))
        if cohort := self._cohort:
            if len(cohort) < (self.top or 2):
                way = "Give a lower --cohort-top, or none to use them all"
                way = way if len(cohort) > 1 else "Give a larger one"
                raise InputError(
                    f"the cohort, {cohort.name}, has {counted(len(cohort), 'vector')}, and "
                    f"{self.top or 2:,} are needed. {way}."
                )
            if self.top == len(cohort):
                object.__setattr__(self, "top", None)

    @property
    def dimensions(self) -> int:
        """How many dimensions are left when two vectors are compared."""
        return int(self._placed(np.empty((0, len(self.mean)))).shape[1])

    @property
    def cohort(self) -> Array | None:
        """The impostors' vectors, if it has any."""
        return read_only(vectors_of(self._cohort)) if self._cohort else None

    @cached_property
    def checksum(self) -> str:
        """Of all that its scores depend on."""
        digest = hashlib.sha256(f"{self.kind} {self.top}".encode())
        for name, values in self._arrays.items():
            digest.update(f" {name} {values.shape} ".encode())
            digest.update(values.astype("<f8").tobytes())
        return digest.hexdigest()[:16]

    def to_dict(self) -> dict[str, Any]:
        """What `fastpsr backend --json` prints: all but the arrays.

        Returns
        -------
        dict
            Its kind, checksum and sizes, and the record of its training.

        Examples
        --------
        >>> from fastpsr import fit_backend
        >>> fit_backend([[1.0, 2.0], [3.0, 0.0]], kind="cosine").to_dict()["n_vectors"]
        2
        """
        return {
            "kind": self.kind,
            "checksum": self.checksum,
            "input_dimensions": len(self.mean),
            "dimensions": self.dimensions,
            "length_norm": getattr(self, "length_norm", True),
            "n_cohort": len(self._cohort or ()),
            "top": self.top,
            **(as_document(self.training) or {}),
        }

    def save(self, path: PathLike) -> None:
        """Write the back end as HDF5, whole or not at all, for `load_backend` to read.

        Parameters
        ----------
        path : str or path-like
            The file to write. It may replace an earlier back end, but no other kind of file.

        Raises
        ------
        OutputError
            If the file cannot be written.

        Examples
        --------
        >>> import tempfile
        >>> from fastpsr import fit_backend, load_backend
        >>> backend = fit_backend([[1.0, 2.0], [3.0, 0.0]], kind="cosine")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     backend.save(f"{folder}/cosine.h5")
        ...     load_backend(f"{folder}/cosine.h5").checksum == backend.checksum
        True
        """
        storage.write(path, self.to_dict(), self._arrays, self._inputs)

    def __repr__(self) -> str:
        return f"<Backend: {self._scoring(len(self.mean))}>"

    @property
    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in parameters_of(type(self))}

    @property
    def _arrays(self) -> dict[str, Array]:
        arrays = {name: np.asarray(values) for name, values in self._parameters.items()}
        return arrays | ({"cohort": vectors_of(self._cohort)} if self._cohort else {})

    def _scoring(self, dimensions: int) -> Scoring:
        """A trained back end names no file, so that moving it changes no record."""
        cohort, is_trained = self._cohort, self.training is not None
        names = ("mean", "cohort") if is_trained else (self._name, cohort.name if cohort else "")
        return Scoring(
            dimensions,
            Signature.of(names[0], self.mean[None]) if self.mean.ndim else None,
            Signature.of(names[1], vectors_of(cohort)) if cohort else None,
            self.top,
            f"{self.kind} {self.checksum}" if is_trained else None,
        )

    def _scored(self, enrol: Side, test: Side, *, may_overwrite: bool) -> Scored:
        """One set against itself is the same side twice."""
        sides = [enrol] if enrol is test else [enrol, test]
        self._check_dimensions(sides)
        precision = _precision([side.recordings for side in sides])
        cohort = self._points(self._cohort, precision)[0] if self._cohort else None
        points, measures, moments, notes = [], [], [], []
        for side in sides:
            own, lengths = self._points(side, precision, may_overwrite=may_overwrite)
            points.append(own)
            measures.append({"length": _evened(lengths)})
            if cohort:
                factors = self._factors(own, cohort)
                moments.append(cohort_moments(factors, self.top, self._speakers(side)))
                measures[-1]["cohort_mean"] = moments[-1][0]
                notes += self._check_deviations(side.called, moments[-1][1], precision)
        factors = self._factors(points[0], points[-1])
        scorer = partial(products, factors, (moments[0], moments[-1]) if moments else None)
        scoring = self._scoring(vectors_of(enrol).shape[1])
        return Scored(scorer, (measures[0], measures[-1]), scoring, notes[:1])

    @one_blas_thread()
    def _points(
        self, side: Side, precision: type[np.floating], *, may_overwrite: bool = False
    ) -> tuple[Points, Floats]:
        """A side's points, and the lengths of its vectors once they are centred."""
        raw, members = vectors_of(side), side.members if self._adds_points else None
        shape = len(raw), self._placed(raw[:0] - self.mean).shape[1]
        is_in_place = may_overwrite and raw.shape == shape and raw.dtype == precision
        values = raw if is_in_place else np.empty(shape, precision)
        lengths, counts = np.empty(len(raw)), np.ones(len(raw), np.int64)
        for rows, own, placed in self._in_blocks(side, np.arange(len(raw)), placing=not members):
            lengths[rows], values[rows] = own, placed
        if members:
            counts = np.bincount(models := members.models)
            for places, _, placed in self._in_blocks(members.side, members.rows, placing=True):
                rows, starts = np.unique(models[places], return_index=True)
                values[rows] += np.add.reduceat(placed, starts)
        return Points(values, counts), lengths

    def _point(self, raw: Floats, name: str) -> tuple[Floats, int]:
        """The same for a single model, from a row for each of its recordings; and its count."""
        centred = raw - self.mean
        if len(raw) > 1 and not self._adds_points:
            centred = centred.mean(axis=0, keepdims=True)
        placed = self._placed(centred)
        point = placed[0] if len(placed) == 1 else placed.sum(axis=0)
        if math.isnan(point[0]):
            raise self._no_direction(name, centred[np.isnan(placed[:, 0]).argmax()])
        return point, len(placed)

    def _in_blocks(
        self, side: Side, rows: Ints, *, placing: bool
    ) -> Iterator[tuple[Any, Floats, Floats]]:
        """A few of some rows at a time: their places among those, lengths, and points or zeros."""
        raw = vectors_of(side)
        step = max(_AT_ONCE // raw.shape[1], 1)

        def block(start: int) -> tuple[slice, Floats, Floats]:
            places = slice(start, start + step)
            centred = np.subtract(raw[rows[places]], self.mean, dtype=float)
            placed = self._placed(centred) if placing else np.zeros((len(centred), 1))
            if (is_bad := np.isnan(placed[:, 0]) & ~np.isnan(centred[:, 0])).any():
                at = int(is_bad.argmax())
                raise self._no_direction(side.called(int(rows[start + at])), centred[at])
            return places, np.sqrt(np.einsum("ij,ij->i", centred, centred)), placed

        return Executor().stream(block, range(0, len(rows), step))

    def _no_direction(self, vector: str, centred: Floats) -> InputError:
        length = np.sqrt(np.einsum("i,i", centred, centred))
        how = " once it is centred" if self.mean.ndim else ""
        if _LENGTHS[0] <= length <= _LENGTHS[1]:
            length, how = 0, " once it is centred and projected"
        return InputError(
            f"{vector} has length {length:g}{how}, so it has no direction. Leave it out."
        )

    def _check_dimensions(self, sides: list[Side]) -> None:
        first, *others = [*sides, *filter(None, [self._cohort])]
        sizes = [(other.called(0), vectors_of(other).shape[1]) for other in others]
        if self.mean.ndim:
            sizes.insert(0, (self._name or "the back end", len(self.mean)))
        for name, theirs in sizes:
            if theirs != (ours := vectors_of(first).shape[1]):
                raise InputError(
                    f"{name} has {counted(theirs, 'dimension')}, and {first.called(0)} has "
                    f"{ours:,}. Give vectors of one extractor."
                )

    def _speakers(self, side: Side) -> tuple[Ints, Ints] | None:
        """Numbers for the side's speakers and the cohort's, which are equal only for one person."""
        if not (self._cohort and SPEAKER in self._cohort.columns):
            return None
        theirs = self._cohort.columns[SPEAKER].values
        people = theirs.drop_null().unique()
        ours = positions_in(people, side.attributes()[SPEAKER].values)
        return np.where(ours < 0, -2, ours), positions_in(people, theirs)

    def _check_deviations(
        self, called: Callable[[int], str], deviations: Floats, precision: type[np.floating]
    ) -> list[Note]:
        assert self._cohort
        deviations = np.nan_to_num(deviations, nan=np.inf)
        least = deviations[row := int(deviations.argmin())]
        if least < _LEAST_DEVIATION:
            what = "scores" if self._adds_points else "cosines"
            raise InputError(
                f"{called(row)} has equal {what} with its nearest vectors of "
                f"{listed([self._cohort.name])}, so its scores cannot be normalised. Take the "
                "repeats out of the cohort, or give a higher --cohort-top."
            )
        if least >= _SMALL_DEVIATION or precision is np.float64:
            return []
        return [Note("flat_cohort", example=called(row), deviation=least, error=1e-6 / least)]


def parameters_of(kind: type[Backend]) -> list[str]:
    """The fields that its file has an array for, apart from the cohort."""
    return ["mean", *(each.name for each in fields(kind) if not each.kw_only)]


def vectors_of(side: Side) -> Array:
    assert side.vectors is not None
    return side.vectors


def of_length_one(rows: Floats) -> Floats:
    """NaN for a row that has no direction."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    lengths[(lengths < _LENGTHS[0]) | (lengths > _LENGTHS[1])] = np.nan
    return np.asarray(rows / lengths[:, None])


def _precision(sides: list[Side]) -> type[np.floating]:
    """Float32 is twice as fast, but it can swap two close scores, which shows in a small set."""
    arrays = {id(side.vectors): vectors_of(side) for side in sides}.values()
    is_small = sum(each.size for each in arrays) <= MOST_WIDENED
    has_doubles = any(each.dtype == np.float64 for each in arrays)
    return np.float64 if is_small or has_doubles else np.float32


def _evened(lengths: Floats) -> Floats:
    """Lengths that were made equal stay so, or a fit would take their rounding for quality."""
    known = lengths[is_known := ~np.isnan(lengths)]
    if len(known) and np.ptp(known) < _ROUNDING * known.max():
        rounded = float(f"{known.mean():.2e}")
        lengths[is_known] = rounded if known.min() <= rounded <= known.max() else known.mean()
    return lengths
