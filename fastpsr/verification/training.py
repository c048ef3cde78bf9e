"""`fit_backend`, from labelled embeddings to a back end."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from fastpsr.backends.base import Backend, vectors_of
from fastpsr.backends.blas import one_blas_thread
from fastpsr.backends.extent import Extent
from fastpsr.backends.kinds import KINDS
from fastpsr.backends.placing import place_cohort
from fastpsr.backends.record import BackendTraining, Shape, Tried
from fastpsr.backends.statistics import Sample
from fastpsr.errors import FitError, InputError, counted
from fastpsr.loading.training_vectors import Labelling, Read, read_sample
from fastpsr.sheets.hints import Hints
from fastpsr.support.checks import whole
from fastpsr.support.threads import takes_threads
from fastpsr.trials.sides import Side
from fastpsr.verification import tuning


@takes_threads
@one_blas_thread()
def fit_backend(
    x: Any,
    speakers: Any = None,
    *,
    kind: Literal["cosine", "lda", "plda"] = "plda",
    dimensions: int | None = None,
    length_norm: bool | None = None,
    adapt: Any = None,
    adapt_covariances: bool = False,
    cohort: Any = None,
    cohort_speakers: Any = None,
    top: int | None = None,
    ids: Any = None,
    speaker_pattern: str | None = None,
    id_pattern: str | None = None,
    allow_missing: bool = False,
    drop_invalid: bool = False,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    threads: int | None = None,
) -> Backend:
    """Train a back end, which scores pairs of embeddings.

    Train it on other speakers than those that you calibrate or evaluate on.

    Parameters
    ----------
    x : array_like, mapping, data frame or path
        The training vectors, in any form that `Scores.from_embeddings` takes. An array of floats
        is neither copied nor changed.
    speakers : array_like, mapping, path or str, optional
        Each vector's speaker, in order or by id; or the name of a column of `x`. The kind "cosine"
        needs none.
    kind : {"cosine", "lda", "plda"}, default "plda"
        Cosines of centred vectors; cosines after LDA; or the LLRs of the two-covariance model.
    dimensions : int, optional
        How many to keep: LDA's directions, or for PLDA the principal components. By default it is
        chosen on held-out training speakers.
    length_norm : bool, optional
        Whether PLDA then scales each vector to length 1. By default it is chosen likewise.
    adapt : optional
        Unlabelled vectors of a new domain, whose mean takes the place of the training mean.
    adapt_covariances : bool, default False
        For PLDA, also share out any further variance of `adapt` between the two covariances.
    cohort : optional
        Impostors' vectors, for S-norm. "speakers" takes the mean of each training speaker. With
        `adapt`, a cohort that is nearer the training set than the new domain is centred on the
        training mean.
    cohort_speakers : optional
        The speakers of `cohort`, in the forms of `speakers`. The cohort is then one mean for each
        speaker.
    top : int, optional
        Use only each side's `top` highest scores with the cohort, for adaptive S-norm.
    ids, speaker_pattern, id_pattern, decimal, encoding : optional
        As in `load`. `ids` and `speaker_pattern` apply only to `x`.
    allow_missing : bool, default False
        Leave out, with a warning, the vectors that have no speaker.
    drop_invalid : bool, default False
        Leave out, with a warning, the vectors that are all zeros, not finite or extreme outliers.
    threads : int, optional
        How many threads to use. By default, all cores.

    Returns
    -------
    Backend
        Its `dimensions` and `length_norm` say what was chosen.

    Raises
    ------
    InputError
        If a vector is unusable or has no speaker, the sets differ in dimension, an option does not
        suit the kind, or too few speakers have several vectors.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> speakers = np.repeat(np.arange(50), 4)
    >>> x = rng.normal(size=(50, 6))[speakers] + rng.normal(0, 0.5, (200, 6))
    >>> backend = fit_backend(x, speakers)
    >>> backend.kind, backend.dimensions, backend.length_norm
    ('plda', 6, False)
    """
    if kind not in KINDS:
        raise InputError(f"--kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    if decimal not in (None, "point", "comma"):
        raise InputError(f"--decimal must be point or comma, not {decimal!r}.")
    backend_type, hints = KINDS[kind], Hints(decimal=decimal, encoding=encoding)
    shape = _checked(backend_type, Shape(dimensions, length_norm))
    is_of_training = isinstance(cohort, str) and cohort == "speakers"
    adaptable = " or ".join(name for name, each in KINDS.items() if each._has_covariances)
    needs = {
        "--adapt-covariances goes with --adapt": adapt_covariances and adapt is None,
        f"--adapt-covariances goes with --kind {adaptable}": adapt_covariances
        and not backend_type._has_covariances,
        "--cohort-top goes with --cohort": top is not None and cohort is None,
        "--cohort-speakers goes with a file as --cohort": cohort_speakers is not None
        and (cohort is None or is_of_training),
    }
    if fault := next((fault for fault, is_unmet in needs.items() if is_unmet), None):
        raise InputError(f"{fault}. Give both, or neither.")
    top = None if top is None else whole(top, "--cohort-top (in Python, top=)", 2)
    sides: list[Side] = []

    def read(source: Any, name: str, labelling: Labelling | None = None) -> Read:
        found = read_sample(source, name, hints, labelling, drop_invalid=drop_invalid)
        sides.append(found.side)
        ours, theirs = (vectors_of(side).shape[1] for side in (sides[0], found.side))
        if ours != theirs:
            raise InputError(
                f"{found.side.name} has {counted(theirs, 'dimension')}, and {sides[0].name} has "
                f"{ours:,}. Give vectors of one extractor."
            )
        return found

    labelling = Labelling(speakers, ids, speaker_pattern, id_pattern, allow_missing)
    has_speakers = backend_type._needs_speakers or is_of_training
    has_speakers |= speakers is not None or speaker_pattern is not None
    training = domain = read(x, "the training set", labelling if has_speakers else None)
    if adapt is not None:
        domain = read(adapt, "the set to adapt to")
    if adapt_covariances and len(domain.sample.rows) < 2:
        raise InputError("--adapt-covariances needs many vectors, and --adapt has one.")
    parts: dict[str, Any] = {"top": top, "_extent": _extent(domain, training)}
    if cohort is not None:
        own = Labelling(cohort_speakers, id_pattern=id_pattern, allow_missing=allow_missing)
        of_means = is_of_training or cohort_speakers is not None
        impostors = (
            training if is_of_training else read(cohort, "the cohort", own if of_means else None)
        )
        parts |= _cohort(impostors, training, domain, of_means=of_means)

    backend, tried = _trained(backend_type, training.sample, shape)
    if adapt is not None:
        parts |= backend._adapted(domain.sample, covariances=adapt_covariances)
    record = BackendTraining(
        len(training.sample.rows),
        training.sample.n_speakers if has_speakers else None,
        0 if adapt is None else len(domain.sample.rows),
        bool(adapt_covariances),
        tried,
    )
    paths = tuple(path for side in sides for path in side.paths)
    backend = replace(backend, **parts, training=record, _inputs=paths)
    place_cohort(backend, np.float64)  # so that a vector which cannot be scored is refused now
    return backend


def _checked(kind: type[Backend], shape: Shape) -> Shape:
    if not isinstance(shape.length_norm, bool | np.bool_ | None):
        raise InputError(f"length_norm must be True or False, not {shape.length_norm!r}.")
    if "length_norm" not in kind._tuned and shape.length_norm not in (None, True):
        raise InputError(
            f"--kind {kind.kind} always scales the vectors to length 1. Leave out --no-length-norm."
        )
    if shape.dimensions is None:
        return shape
    if "dimensions" not in kind._tuned:
        raise InputError(f"--kind {kind.kind} keeps every dimension. Leave out --dimensions.")
    return shape._replace(dimensions=whole(shape.dimensions, "--dimensions", 1))


def _trained(
    kind: type[Backend], sample: Sample, shape: Shape
) -> tuple[Backend, tuple[Tried, ...]]:
    if not kind._needs_speakers:
        return kind._trained(sample, shape), ()
    counts = f"{counted(len(sample.rows), 'vector')} of {counted(sample.n_speakers, 'speaker')}"
    if sample.n_speakers < 2 or not sample.n_repeats:
        raise InputError(
            f"--kind {kind.kind} needs several speakers, and some that have several vectors, but "
            f"found {counts}. Check the speakers, or use --kind cosine."
        )
    try:
        with np.errstate(over="raise"):
            if not sample.components.size:
                raise InputError("the training vectors are all the same. Check their extraction.")
            if (shape.dimensions or 0) > (most := kind._most_dimensions(sample)):
                raise InputError(
                    f"these {counts} allow {kind.kind} at most {counted(most, 'dimension')}. "
                    "Give lower --dimensions, or leave that out."
                )
            if tried := tuning.tried(kind, sample, shape):
                shape = Shape(*min(tried, key=lambda each: each.min_cllr)[:2])
            return kind._trained(sample, shape), tried
    except (np.linalg.LinAlgError, FloatingPointError):
        raise FitError(
            f"the covariances of these {counts} cannot be inverted. Check for values that are "
            "huge or mostly repeated, or give lower --dimensions."
        ) from None


def _extent(domain: Read, training: Read) -> Extent:
    """The new domain's extent or, if it has too few vectors, the training set's moved there."""
    if domain is training or domain.extent.has_limits:
        return domain.extent
    return training.extent.moved(domain.sample.mean - training.sample.mean)


def _cohort(impostors: Read, training: Read, domain: Read, *, of_means: bool) -> dict[str, Any]:
    """The back end's fields for a cohort. It keeps no ids, which could be paths or people's names.

    A cohort is centred on the mean of the training set or of the new domain, whichever is nearer.
    """
    sample, side, _ = impostors

    def gap(other: Read) -> float:
        return float(np.linalg.norm((other.sample.mean - sample.mean) * training.extent.gains))

    home = training if impostors is training else min(domain, training, key=gap)
    vectors = sample.speakers_means() if of_means else sample.vectors[sample.rows]
    if impostors is not training:
        extent = _extent(home, training)
        extent.check(extent.sizes_in(sample), lambda at: side.called(int(sample.rows[at])))
    name = "the cohort of training speakers" if impostors is training else side.name
    return {
        "_cohort": Side.of_rows(name, len(vectors), vectors),
        "cohort_mean": None if home is domain else home.sample.mean,
    }
