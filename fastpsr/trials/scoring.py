"""How scores were made from embeddings. A model accepts only scores made the same way."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastpsr._types import Array
from fastpsr.errors import InputError, listed
from fastpsr.notes.note import Note
from fastpsr.support.checks import number, whole

LENGTH, COHORT_MEAN = MEASURES = "length", "cohort_mean"  # the quality measures of a vector

_BACKEND = re.compile("[a-z]+ [0-9a-f]+")
_ROUNDING = 1e-5  # a checksum's tolerance, relative to the vectors' length: text files round


class Signature(NamedTuple):
    """A fingerprint of a cohort or a mean, whatever its file's format and order."""

    name: str
    size: int  # the number of vectors
    checksums: tuple[float, ...]  # their mean length, and three projections of their mean

    @classmethod
    def of(cls, name: str, vectors: Array) -> "Signature":
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
        waves = np.cos(np.outer([1, 2, 3], np.arange(vectors.shape[1])))
        projections = waves @ vectors.mean(axis=0, dtype=np.float64)
        return cls(Path(name).name, len(vectors), (float(lengths.mean()), *projections.tolist()))

    @classmethod
    def from_entries(cls, entries: Mapping[str, Any]) -> "Signature":
        length, a, b, c = (number(each, "a checksum") for each in entries["checksums"])
        name = Path(str(entries["name"])).name  # earlier releases kept its folder too
        return cls(name, whole(entries["size"], "a size", 1), (length, a, b, c))

    def matches(self, other: "Signature") -> bool:
        gap = np.abs(np.subtract(self.checksums, other.checksums)).max()
        return self.size == other.size and bool(gap <= _ROUNDING * self.checksums[0])


class Scoring(NamedTuple):
    """Cosines or a back end's scores: perhaps of centred vectors, and perhaps S-normalised.

    Attributes
    ----------
    dimensions : int
        The number of values in a vector.
    centre, cohort : Signature or None
        The `name`, `size` and `checksums` of the mean that was taken off, and of the cohort.
    top : int or None
        How many of each vector's scores with the cohort were used. None for all.
    backend : str or None
        The kind and the checksum of a trained back end. None for plain cosines.
    vectors : str or None
        With a back end: a checksum that is equal for systems which scored the same vectors.
    """

    dimensions: int
    centre: Signature | None = None
    cohort: Signature | None = None
    top: int | None = None
    backend: str | None = None
    vectors: str | None = None

    @classmethod
    def from_entries(cls, entries: Mapping[str, Any] | None) -> "Scoring | None":
        """From a model file or a store."""
        if entries is None:
            return None
        centre, cohort = (
            None if entries[name] is None else Signature.from_entries(entries[name])
            for name in ("centre", "cohort")
        )
        top = None if entries["top"] is None else whole(entries["top"], "top", 2)
        backend = entries.get("backend")  # which earlier releases did not have
        if not (backend is None or (isinstance(backend, str) and _BACKEND.fullmatch(backend))):
            raise InputError("backend must be a kind and a checksum.")
        if not isinstance(vectors := entries.get("vectors"), str | None):
            raise InputError("vectors must be a checksum.")
        dimensions = whole(entries["dimensions"], "dimensions", 1)
        return cls(dimensions, centre, cohort, top, backend, vectors)

    def of_vectors(self, vectors: Array) -> "Scoring":
        """A copy with a checksum of the first 100 vectors."""
        digest = hashlib.sha256(vectors[:100].astype("<f8").tobytes()).hexdigest()[:16]
        return self._replace(vectors=digest)

    def differences(self, other: "Scoring") -> list[str]:
        """What would have to change for the other's scores to be like these."""
        if self.backend or other.backend:
            return [] if self.backend == other.backend else ["--backend"]
        alike = {
            "the vectors": self.dimensions == other.dimensions,
            "--centre": _match(self.centre, other.centre),
            "--cohort": _match(self.cohort, other.cohort),
            "--cohort-top": self.top == other.top,
        }
        return [name for name, is_alike in alike.items() if not is_alike]

    def __str__(self) -> str:
        words = f"cosines in {self.dimensions:,} dimensions"
        if self.backend:
            words = f"scores of the back end {self.backend}, in {self.dimensions:,} dimensions"
        elif self.centre:
            words += f", centred on {listed([self.centre.name])}"
        if self.cohort:
            share = f"AS-norm on the top {self.top:,} of" if self.top else "S-norm on"
            source = "its cohort" if self.backend else listed([self.cohort.name])
            words += f", with {share} the {self.cohort.size:,} of {source}"
        return words


def measure_suffixes(scorings: Sequence[Scoring | None], names: Sequence[str]) -> list[str]:
    """What the quality measures of each system of embeddings end in, given any chosen names.

    A model finds its back ends in any order, so theirs cannot be numbered.
    """
    if len(scorings) == 1:
        return [""]
    backends = [(each and each.backend) or "" for each in scorings]
    if any(backends):  # a plain cosine among them goes by what `--backend` calls it
        backends = [
            own or "none" * bool(each) for own, each in zip(backends, scorings, strict=True)
        ]
    kinds = [each.partition(" ")[0] for each in backends]
    if not names and all(backends) and len(set(backends)) == len(backends):
        pairs = zip(kinds, backends, strict=True)
        names = [k if kinds.count(k) == 1 else with_checksum(own) for k, own in pairs]
    return [f"_{name}" for name in names or range(1, len(scorings) + 1)]


def with_checksum(backend: str) -> str:
    kind, checksum = backend.split()
    return f"{kind}_{checksum[:6]}"


def share_vectors(scorings: Sequence[Scoring | None]) -> bool:
    """Whether some systems are known to be scores of one extractor's vectors."""
    checksums = {each and each.vectors for each in scorings}
    return len(scorings) == 1 or (len(checksums) == 1 and None not in checksums)


def check_scoring(trained: Scoring | None, given: Scoring | None, *, can_tell: bool) -> list[Note]:
    """Refuse scores that were made in another way. If only one side says how, warn.

    The warning needs `can_tell`: both came from files or embeddings, and not from bare arrays.
    """
    if trained and given and (differences := trained.differences(given)):
        raise InputError(
            f"the model was trained on {trained}, and these scores are {given}. They differ in "
            f"{' and '.join(differences)}. Make them as in training, or fit a model to these."
        )
    if can_tell and trained and not given:
        return [Note("unknown_scoring", scoring=str(trained))]
    if can_tell and given and not trained:
        return [Note("unknown_training_scoring", scoring=str(given))]
    return []


def _match(one: Signature | None, other: Signature | None) -> bool:
    return one.matches(other) if one and other else one is other
