"""`elub`: how far a set's data supports its LLRs, and so where they are clipped."""

from fastpsr.calibration.llrs import Llrs, bounds_of
from fastpsr.calibration.model import Model
from fastpsr.engine.cluster import Client
from fastpsr.engine.counts import count_trials
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError
from fastpsr.notes.note import warn
from fastpsr.roc.elub import Bounds, find_bounds
from fastpsr.scores.scores import Scores
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.converted import dropped_note


@takes_threads
def elub(
    scores: Scores,
    model: Model | None = None,
    *,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: bool = False,
    threads: int | None = None,
    executor: Client = None,
) -> Bounds:
    """The empirical lower and upper bounds (ELUB) of some LLRs.

    Beyond a bound, deciding by these LLRs would be worse than ignoring them, if one more trial
    of each class had been wholly misleading.

    Parameters
    ----------
    scores : Scores
        The labelled trials.
    model : Model, optional
        Makes LLRs of the scores, which it converts as it did in training. Without one, the scores
        of the single system are taken as LLRs.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What the scores are: "llr" is a natural log or any raw score. Others are converted first.
    reverse : bool, default False
        Whether lower scores mean target.
    drop_invalid : bool, default False
        Leave out the trials whose score is NaN, with a warning, in place of an error.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    Bounds
        (low, high) as natural-log LLRs, with low ≤ 0 ≤ high.

    Raises
    ------
    InputError
        If a score cannot be used, or the model does not suit the scores.

    Examples
    --------
    >>> import numpy as np
    >>> np.exp(elub(Scores([20.0] * 9, [-20.0] * 99))).round(6).tolist()
    [0.10101, 90.0]
    """
    llrs = Llrs.to_measure(scores, model, score_type, reverse, drop_invalid)
    with llrs.watching() as source:
        bounds = find_bounds(source, Executor("bounding", executor))
    dropped = scores.n_tar + scores.n_non - sum(count_trials(source))
    warn(*dropped_note(dropped), *llrs.notes, *llrs.fallback_note())
    return bounds


def bounds_for(llrs: Llrs, executor: Executor) -> Bounds:
    """What --elub clips to: the model's bounds or, without a model, the LLRs' own."""
    if llrs.drop == "reject":
        raise InputError(
            "a rejected failure has an LR of 0, which no bounded LR can have. Leave the failures "
            "out with --drop-invalid, or turn clipping off with --no-elub."
        )
    if llrs.model:
        return bounds_of(llrs.model)
    with llrs.watching() as source:
        return find_bounds(source, executor)
