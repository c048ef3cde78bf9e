"""What a back end is: its parameters, its checksum, and what each kind must provide.

A *model* here is an enrolment: one or more recordings of a speaker. Each kind of back end says how
a model's centred vectors become one *point*, and how two points are scored.
"""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.backends import storage
from fastpsr.backends.extent import Extent
from fastpsr.backends.products import Factors
from fastpsr.backends.record import BackendTraining, Shape
from fastpsr.backends.statistics import Sample
from fastpsr.errors import InputError, counted
from fastpsr.kernels.jit import read_only
from fastpsr.support.documents import as_document
from fastpsr.support.pipes import PathLike
from fastpsr.trials.scoring import Scoring, Signature
from fastpsr.trials.sides import Side

LENGTHS = 1e-150, 1e150  # the range of vector lengths whose squares are normal floats


class Points(NamedTuple):
    """Some recordings or models, as a back end compares them."""

    values: Array  # a row for each
    counts: tuple[int, ...]  # the distinct numbers of recordings that they stand for
    kinds: Ints  # for each row, its index into `counts`
    known: dict[Any, Any]  # the back end's cache for these points, such as a cohort's PLDA terms

    @classmethod
    def of(cls, values: Array, counts: Ints) -> Self:
        distinct, kinds = np.unique(counts, return_inverse=True)
        return cls(values, tuple(distinct.tolist()), kinds, {})


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Backend(ABC):
    """A way to score pairs of embeddings. Get one from `fit_backend` or `load_backend`.

    Give it as `backend=` to `Scores.from_embeddings`, `load` or `apply`, or give it to a `Scorer`.

    Attributes
    ----------
    kind : str
        "cosine", "lda" or "plda".
    mean : ndarray
        The mean that is subtracted from every vector first.
    dimensions : int
        How many dimensions are left when two vectors are compared.
    length_norm : bool
        Whether vectors are scaled to length 1 in those dimensions. For cosines they always are.
    cohort : ndarray or None
        The impostors' vectors, for S-norm.
    cohort_mean : ndarray or None
        The mean that is subtracted from the cohort, if that is not `mean`. After adaptation, it
        may be the old domain's mean.
    top : int or None
        For adaptive S-norm, how many of each vector's highest cohort scores are used. None for all.
    training : tuple
        The record of its training, with the fields `n_vectors`, `n_speakers`, `n_adapted`,
        `adapt_covariances` and `tried`. The last lists each candidate's `dimensions`,
        `length_norm` and held-out `min_cllr`.
    checksum : str
        A hash of everything that affects its scores. A calibration records it, to recognise the
        back end that it was trained on.
    projection : ndarray
        Only for LDA and PLDA. Centred vectors are multiplied by it, as ``(x - mean) @ projection``.
    offset : ndarray
        Only for PLDA: the mean μ of the vectors, once they are projected and perhaps scaled.
    between : ndarray
        Only for PLDA: their covariance B between speakers.
    within : ndarray
        Only for PLDA: their covariance W within a speaker.

    Examples
    --------
    >>> from fastpsr import fit_backend
    >>> backend = fit_backend([[1.0, 2.0], [3.0, 0.0]], kind="cosine")
    >>> backend.kind, backend.mean.tolist()
    ('cosine', [2.0, 1.0])
    """

    kind: ClassVar[str]
    _tuned: ClassVar[tuple[str, ...]] = ()  # the fields of `Shape` that it has
    _needs_speakers: ClassVar[bool] = True
    _has_covariances: ClassVar[bool] = False  # which `_adapted` can widen
    _scores_are: ClassVar[str] = "scores"  # for messages

    mean: Floats
    cohort_mean: Floats | None = None
    top: int | None = None
    training: BackendTraining = field(default_factory=BackendTraining)
    _cohort: Side | None = None  # if it has speakers, a vector's own speaker is left out of it
    _extent: Extent | None = None  # of the vectors that it may score
    _name: str = ""  # the file that it came from, or that its mean did
    _inputs: tuple[str, ...] = ()  # files that `save` must not replace

    @classmethod
    @abstractmethod
    def _trained(cls, sample: Sample, shape: Shape) -> Self:
        """Train on vectors with speakers. `shape` asks for at most `_most_dimensions`."""

    @classmethod
    def _most_dimensions(cls, sample: Sample) -> int:
        return len(sample.mean)

    @abstractmethod
    def _projected(self, centred: Floats) -> Floats:
        """Each recording's share of its model's point. It is NaN for a vector that has none."""

    def _pooled(self, sums: Floats) -> Floats:
        """Each model's point, from the sum of its shares. It is NaN for a model that has none."""
        return sums

    @abstractmethod
    def _factors(self, enrol: Points, test: Points) -> Factors:
        """Rows whose dot products are the scores. It starts no thread."""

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
                way = way if len(cohort) > 1 else "Give a larger cohort"
                raise InputError(
                    f"{cohort.name} has {counted(len(cohort), 'vector')}, and {self.top or 2:,} "
                    f"are needed for S-norm. {way}."
                )
            if self.top == len(cohort):
                object.__setattr__(self, "top", None)

    @property
    def dimensions(self) -> int:
        """How many dimensions are left when two vectors are compared."""
        return int(self._projected(np.empty((0, len(self.mean)))).shape[1])

    @property
    def cohort(self) -> Array | None:
        """The impostors' vectors, if it has any."""
        return read_only(vectors_of(self._cohort)) if self._cohort else None

    @cached_property
    def checksum(self) -> str:
        """A hash of everything that affects its scores."""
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
            **as_document(self.training),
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
        """The arrays that its file holds, by name."""
        arrays = self._parameters | {"cohort": self.cohort, "cohort_mean": self.cohort_mean}
        if self._extent:
            arrays |= {f"extent_{name}": each for name, each in self._extent._asdict().items()}
        return {name: np.asarray(each) for name, each in arrays.items() if each is not None}

    @property
    def _title(self) -> str:
        """What its scores are called, beside other back ends' scores of the same vectors."""
        return self._name or self.kind

    def _scoring(self, dimensions: int) -> Scoring:
        """The record of how scores were made. It names no file, so files may be moved."""
        mean = Signature.of("mean", self.mean[None])
        cohort = Signature.of("cohort", vectors_of(self._cohort)) if self._cohort else None
        return Scoring(dimensions, mean, cohort, self.top, f"{self.kind} {self.checksum}")


def parameters_of(kind: type[Backend]) -> list[str]:
    """The fields that the file of such a back end always has an array for."""
    return ["mean", *(each.name for each in fields(kind) if not each.kw_only)]


def vectors_of(side: Side) -> Array:
    assert side.vectors is not None
    return side.vectors


def times(rows: Floats, matrix: Floats) -> Floats:
    """rows @ matrix. A few rows go one at a time, since BLAS would first copy the whole matrix."""
    return np.asarray((rows[:, None] @ matrix)[:, 0] if len(rows) <= 4 else rows @ matrix)


def lengths_of(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def of_length_one(rows: Floats) -> Floats:
    """The rows scaled to length 1. A row that is too short or too long for that becomes NaN."""
    lengths = lengths_of(rows)
    lengths[(lengths < LENGTHS[0]) | (lengths > LENGTHS[1])] = np.nan
    return np.asarray(rows / lengths[:, None])
