"""`fit`: from options to a model."""

from dataclasses import replace

from fastpsr.calibration.model import Model
from fastpsr.calibration.training.trainer import Shape, Trainer, record_of, rule_or_pav, with_notes
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError
from fastpsr.notes.note import gathering, warn
from fastpsr.protocols.plans import Plan, Planner
from fastpsr.protocols.points import mean_log_odds
from fastpsr.rules.family import Rule
from fastpsr.rules.prior import prior_log_odds
from fastpsr.scores.scores import Scores, provenance_of, source_of
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import Names, as_names
from fastpsr.trials.conversion import Conversion, ScoreType
from fastpsr.trials.provenance import Action, Step


@takes_threads
def fit(
    scores: Scores,
    rule: Rule | str = "log",
    *,
    prior: float | None = None,
    tau: float | None = None,
    shape: Shape = "affine",
    protocol: PathLike | None = None,
    p_known: float | None = None,
    asv: Scores | None = None,
    regularize: float = 0.0,
    by: Names | None = None,
    fallback: bool = False,
    quality: Names | None = None,
    elub: bool = False,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    clip: float | None = None,
    drop_invalid: bool = False,
    threads: int | None = None,
    executor: Client = None,
) -> Model:
    """Train a calibration, or for several systems a fusion, whose output is a natural-log LLR.

    It finds the affine map, LLR = A·s + B (the paper's equation 16), that minimises the
    prior-weighted objective (equation 3):

        π · mean of cost_tar(LLR + τ) + (1 - π) · mean of cost_non(LLR + τ)

    The rule and the prior together say which thresholds matter most: see `Rule.omega`.

    Parameters
    ----------
    scores : Scores
        The labelled trials.
    rule : Rule or str, default "log"
        A `Rule`, "log", "brier", "asymmetric", "boosting" or "ALPHA,BETA"; or "pav" for the
        non-parametric calibrator of one system.
    prior : float, optional
        The target prior π that weights the two classes, between 0 and 1. By default 0.5.
    tau : float, optional
        Its log odds, τ = ln(π / (1 - π)) (equation 5), within ±700. Give this or `prior`.
    shape : {"affine", "spline", "tandem"}, default "affine"
        A straight line, or a strictly rising piecewise-linear map that is fitted to the trials.
        A spline of several inputs maps their affine fusion. "tandem" takes a speaker system and
        then one or more countermeasures, and a trial must pass both: see `TandemModel`.
    protocol : str or path-like, optional
        A protocol of `evaluate`. The fit takes its trials and their weights and, unless you give a
        prior, the mean log odds of its operating points.
    p_known, asv : optional
        As in `evaluate`, but the speaker system's scores must be loaded already.
    regularize : float, default 0
        The strength λ of an L2 penalty, λ/2 · Σ (weight × its system's spread)². The penalty is
        added to the objective after that is divided by its value for LLRs of 0.
        It gives a finite fit where there would be a SeparationError or a CollapseError, and does
        not depend on the scores' units. Try 1e-4.
    by : str or sequence of str, optional
        Conditions, such as gender. Each combination of their values gets its own calibration.
        Where each side has the column, as with `meta`, a trial is in a group only if both of its
        sides have that group's value.
    fallback : bool, default False
        With `by`, fit all the trials together too. That pooled calibration is used, with a warning
        in place of an error, for a value that lacks targets or non-targets or was not seen here.
    quality : str or sequence of str, optional
        Numeric conditions, such as duration, to fuse with the scores.
    elub : bool, default False
        Store in the model the bounds that `fastpsr.elub` finds for its training LLRs. They then
        apply wherever the model is used.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What the scores are: "llr" is a natural log or any raw score. Others are converted first.
    reverse : bool, default False
        Whether lower scores mean target.
    clip : float, optional
        Keep the converted scores within ±clip, here and wherever the model is used: for
        probabilities of 0 and 1, whose log odds are infinite. Try 20.
    drop_invalid : bool, default False
        Leave out the trials whose score is NaN or infinite, with a warning, in place of an error.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    Model
        An `AffineModel`, a `SplineModel`, a `TandemModel`, a `PavModel` or, with `by`, a
        `ConditionalModel`. It remembers `by`, `quality`, `score_type`, `reverse` and `clip`, and
        has a record of its `training`.

    Raises
    ------
    SeparationError
        If a threshold leaves no trial on its wrong side, so that no finite fit is best.
    CollapseError
        If a non-convex rule steepens the calibration into a step.
    FitError
        If the descent finds no minimum for another reason, or a spline would have to fall.
    InputError
        If an option cannot be used, or a score is not finite.

    Examples
    --------
    >>> import numpy as np
    >>> model = fit(Scores([1, 1, 1, 0], [1, 0, 0, 0]), "brier", prior=0.01)
    >>> np.exp(model.apply([0, 1])).round(6).tolist()
    [0.333333, 3.0]
    """
    scores, plan, tau = under_protocol(scores, Planner.of(protocol, p_known, asv), prior, tau)
    asked = Conversion(score_type, reverse, clip)
    runner = Executor("fitting", executor)
    with gathering() as input_notes:
        trainer = Trainer.of(scores, regularize, asked, quality, drop_invalid, runner, shape)
    chosen_rule = rule_or_pav(rule)  # None for PAV
    tau = prior_log_odds(prior, tau)
    trainer = replace(trainer.for_rule(chosen_rule), tells_misfit=not regularize)
    names = as_names(by)
    if fallback and not names:
        raise InputError("--fallback is for a fit with --by. Add that, or leave it out.")
    model = trainer.train_by(chosen_rule, tau, names, fallback=fallback)
    if elub:
        model = trainer.bounded(model)
    model = with_notes(model, *provenance_of(scores).shareable_warnings, *plan.notes, *input_notes)
    warn(*record_of(model).warnings)
    return model


def under_protocol(
    scores: Scores, planner: Planner, prior: float | None, tau: float | None
) -> tuple[Scores, Plan, float | None]:
    """Any protocol's trials and weights, with its own tau unless the user gave a prior."""
    plan = planner.plan(source_of(scores), provenance_of(scores).filtered_by)
    if plan.protocol:
        scores = scores._with(plan.source, Step(Action.PROTOCOL, plan.protocol.name))
        if prior is None and tau is None:
            tau = mean_log_odds(plan.primary)
    return scores, plan, tau
