"""What a back end keeps of its training."""

from typing import NamedTuple


class Shape(NamedTuple):
    """A back end's tunable settings. Those that its kind does not have stay None."""

    dimensions: int | None = None
    length_norm: bool | None = None


class Tried(NamedTuple):
    """A shape, and its mean minCllr on the folds of held-out training speakers."""

    dimensions: int | None
    length_norm: bool | None
    min_cllr: float


class BackendTraining(NamedTuple):
    """What a back end was trained on."""

    n_vectors: int = 0
    n_speakers: int | None = None
    n_adapted: int = 0
    adapt_covariances: bool = False
    tried: tuple[Tried, ...] = ()
