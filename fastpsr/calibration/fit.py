"""`fit`: from options to a model."""

from fastpsr.calibration.model import Model
from fastpsr.calibration.training.trainer import Trainer, record_of, rule_or_pav
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.errors import warn
from fastpsr.rules.family import Rule
from fastpsr.rules.prior import prior_log_odds
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import Names, as_names
from fastpsr.trials.meaning import Meaning, ScoreType
from fastpsr.trials.scores import Scores


@takes_threads
def fit(
    scores: Scores,
    rule: Rule | str = "log",
    *,
    prior: float | None = None,
    tau: float | None = None,
    regularize: float = 0.0,
    by: Names | None = None,
    quality: Names | None = None,
    elub: bool = False,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: bool = False,
    threads: int | None = None,
    executor: Client = None,
) -> Model:
    """Train a calibration, or for several systems a fusion, whose output is a natural-log LLR.

    `rule` is a Rule, a rule's name, or "pav" for the non-parametric calibrator. `prior`
    (default 0.5), or its log odds `tau`, says which thresholds matter most.

    `regularize` adds λ/2 · Σ (weight × its system's spread)² to the objective over its
    prior-only value. It gives a finite fit where there would be a SeparationError or a
    CollapseError, and does not depend on the scores' units.

    `by` trains a calibration for each value of some conditions. `quality` names numeric
    conditions to fuse with the scores. `score_type` and `reverse` convert the scores first, as
    in `evaluate`. The model remembers all four. `drop_invalid` leaves out trials whose score is
    NaN or infinite. `elub` stores in the model the bounds that `fastpsr.elub` finds.

    >>> import numpy as np
    >>> model = fit(Scores([1, 1, 1, 0], [1, 0, 0, 0]), "brier", prior=0.01)
    >>> np.exp(model.apply([0, 1])).round(6).tolist()
    [0.333333, 3.0]
    """
    meaning = Meaning(score_type, reverse)
    runner = Executor("fitting", executor)
    trainer = Trainer(scores, regularize, meaning, as_names(quality), drop_invalid, runner)
    method = rule_or_pav(rule), prior_log_odds(prior, tau)
    names = as_names(by)
    model = trainer.train_each(*method, names) if names else trainer.train(*method)
    if elub:
        model = trainer.bounded(model)
    for note in record_of(model).warnings:
        warn(note)
    return model
