"""The kinds of back end, and reading one from its file."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from fastpsr._types import Array
from fastpsr.backends import storage
from fastpsr.backends.base import Backend, parameters_of
from fastpsr.backends.cosine import NO_BACKEND, Cosine, PlainCosine
from fastpsr.backends.extent import Extent
from fastpsr.backends.lda import Lda
from fastpsr.backends.plda import Plda
from fastpsr.backends.record import BackendTraining, Tried
from fastpsr.errors import InputError
from fastpsr.support.pipes import PathLike
from fastpsr.trials.sides import Side

# A kind that is listed here can be trained, saved and used by every command, and by `Scorer`.
KINDS: dict[str, type[Backend]] = {kind.kind: kind for kind in (Cosine, Lda, Plda)}


def load_backend(path: PathLike) -> Backend:
    """Read a back end that `Backend.save` or `fastpsr backend` wrote.

    Parameters
    ----------
    path : str or path-like
        The back end's file. Nothing in it is run or unpickled.

    Returns
    -------
    Backend
        Of the kind that was saved, with any cohort.

    Raises
    ------
    InputError
        If the file cannot be read, is not a back end, is damaged or is of a later format version.

    Examples
    --------
    >>> import tempfile
    >>> from fastpsr import fit_backend
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit_backend([[1.0, 2.0], [3.0, 0.0]], kind="cosine").save(f"{folder}/cosine.h5")
    ...     load_backend(f"{folder}/cosine.h5").mean.tolist()
    [2.0, 1.0]
    """
    record, arrays = storage.read(path)
    try:
        if record["kind"] not in KINDS:
            raise InputError(f"its kind, {record['kind']!r}, is unknown. Upgrade fastpsr")
        backend = _from_entries(record, arrays, os.fspath(path))
        if backend.to_dict()["checksum"] != record["checksum"]:
            raise InputError("its arrays are not those that were trained")
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a usable back end: {cause}.") from None
    return backend


def is_plain(given: Any) -> bool:
    """`--backend none` puts the plain cosine beside trained back ends."""
    return isinstance(given, str) and given == NO_BACKEND


def as_backend(given: Any) -> Backend:
    """The back end that a user gave as a Backend, as a path or as "none"."""
    if isinstance(given, Backend):
        return given
    if is_plain(given):
        return replace(PlainCosine.of(), _name=NO_BACKEND)
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            "a back end must be a path, or come from fit_backend or load_backend, not a "
            f"{type(given).__name__}."
        )
    return load_backend(given)


def _from_entries(record: dict[str, Any], arrays: dict[str, Array], name: str) -> Backend:
    kind = KINDS[record["kind"]]
    own: dict[str, Any] = {key: arrays[key] for key in parameters_of(kind)}
    own = {key: each if np.ndim(each) else each.item() for key, each in own.items()}
    if (cohort := arrays.get("cohort")) is not None:
        own["_cohort"] = Side.of_rows(f"the cohort of {name}", len(cohort), cohort)
    own["cohort_mean"] = arrays.get("cohort_mean")
    own["_extent"] = Extent(*(arrays[f"extent_{key}"] for key in Extent._fields))
    training = BackendTraining(*(record[key] for key in BackendTraining._fields))
    training = training._replace(tried=tuple(Tried(**each) for each in record["tried"]))
    return kind(**own, top=record["top"], training=training, _name=name)
