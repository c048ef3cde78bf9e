"""`compare`: two systems or models on the same trials, with an interval for each difference."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from fastpsr.calibration.llrs import Llrs, is_clipped
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError
from fastpsr.evaluation.bootstrap.intervals import find_intervals, of_point
from fastpsr.evaluation.bootstrap.replicates import Replicates, Resampling, difference
from fastpsr.evaluation.clipping import bounds_for
from fastpsr.evaluation.comparison import Comparison, Differences
from fastpsr.evaluation.evaluate import warn_of, with_context
from fastpsr.evaluation.evaluator import Evaluator
from fastpsr.evaluation.failures import without_lost_trials
from fastpsr.evaluation.pairing import usable_by_all
from fastpsr.evaluation.planning import planner_for
from fastpsr.evaluation.results import Evaluation, is_measured, measurements_of, value_of
from fastpsr.evaluation.systems import Side, sides_of
from fastpsr.notes.note import Note, merged, once
from fastpsr.notes.terms import TermsName, terms_named
from fastpsr.protocols.points import shown_points
from fastpsr.roc.fixed import Values, fixed_points
from fastpsr.roc.metrics import Measurement
from fastpsr.roc.thresholds import FEW_ERRORS
from fastpsr.scores.scores import Scores, meanings_in, provenance_of
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.converted import Invalid

PAIRED_DETAIL = 4  # a difference is far smaller than the metrics' own spread, so takes finer bins


@takes_threads
def compare(
    scores: Scores,
    models: Sequence[Side] = (None, None),
    *,
    priors: Iterable[float] | float | None = None,
    cost_miss: float = 1.0,
    cost_fa: float = 1.0,
    at_fa: Values = None,
    at_miss: Values = None,
    thresholds: Values = None,
    protocol: PathLike | None = None,
    p_known: float | None = None,
    asv: Scores | PathLike | None = None,
    bootstrap: int = 1000,
    seed: int = 0,
    confidence: float = 0.95,
    elub: bool | None = None,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: Invalid = False,
    terms: TermsName | None = None,
    threads: int | None = None,
    executor: Client = None,
) -> Comparison:
    """Evaluate two sets of LLRs on the same trials, and on the same resampled speakers.

    The intervals are of the paired differences, so they can show a gain that the overlap of two
    separate intervals would hide.

    Parameters
    ----------
    scores : Scores
        The labelled trials: two systems, one for each side, or any set that holds the systems
        that `models` name or were trained on.
    models : pair, default (None, None)
        The first side and the second. Each is a model; None, which takes that side's scores as
        LLRs; one system, by its name or its index from 0; or such a system and its model, as a
        tuple. So ``(0, fusion)`` compares the first system with a fusion.
    priors : float or iterable of float, optional
        The target prior of each operating point to show, after any of the protocol's own. Without
        a protocol, by default 0.05, 0.01 and 0.001.
    cost_miss, cost_fa : float, default 1
        The costs of a miss and of a false alarm at those priors.
    at_fa, at_miss : float or iterable of float, optional
        False-alarm and miss rates, as fractions, at which to find the other rate.
    thresholds : float or iterable of float, optional
        Natural-log LLRs at which to count the errors. With no model, they are plain scores.
    protocol : str or path-like, optional
        "sre12", "sre18-cts", "sre19-cts", "voxsrc", "asvspoof2019", "asvspoof2021", "asvspoof5",
        "asvspoof5-sasv", or a TOML file of your own.
        Sets which trials count, their weights and the operating points of Cprimary.
    p_known : float, optional
        For "sre12", the share of the non-targets' weight that known ones have. By default 0.5.
    asv : Scores or path-like, optional
        For a t-DCF, the speaker system's scores of targets, non-targets and spoofs.
    bootstrap : int, default 1000
        How many times to resample the speakers: from 20 to 100,000.
    seed : int, default 0
        Fixes the draws of speakers.
    confidence : float, default 0.95
        The level of the intervals.
    elub : bool, optional
        First clip each side's LLRs: to its model's bounds or, without a model, to their own.
        By default, they are clipped only if the model has bounds.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What the scores are: "llr" is a natural log or any raw score. Others are converted first.
    reverse : bool, default False
        Whether lower scores mean target.
    drop_invalid : bool or "reject", default False
        Leave out of both sides any trial for which either has NaN, in place of an error. With
        "reject", a NaN counts as a failure of its own side, which no threshold accepts.
    terms : {"detection", "biometrics", "spoofing", "forensic"}, optional
        The field whose terminology the printed result uses. By default, the protocol's.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    Comparison
        The second side's metrics minus the first's, with their intervals, and both evaluations.

    Raises
    ------
    InputError
        If the systems and models do not make two sides, an option or a score cannot be used, or
        there are too few speakers for an interval.

    Examples
    --------
    >>> import numpy as np
    >>> enrol, test = np.divmod(np.arange(9000) % 900, 30)
    >>> llrs = np.where(enrol == test, 2, -2) + np.random.default_rng(0).normal(0, 2, 9000)
    >>> both = Scores.from_labels(np.c_[llrs, llrs / 2], enrol == test, speakers=(enrol, test))
    >>> compare(both, priors=[0.5]).intervals["cllr"][0] > 0  # the second is surely worse
    True
    """
    planner = planner_for(protocol, p_known, asv)
    if not isinstance(models, Sequence) or len(models) != 2:
        raise InputError(
            "give --model twice, or once with --baseline for the system to set against it, or not "
            "at all (in Python, a pair of models, systems or None)."
        )
    if len(meanings_in(scores)) == 1 and all(side is None for side in models):
        raise InputError("there is nothing to compare. Give two systems, or two models.")
    words = None if terms is None else terms_named(terms)
    systems = sides_of(scores, models)
    if drop_invalid not in (False, "reject"):
        systems, drop_invalid = usable_by_all(systems, score_type, reverse), False

    points = shown_points(bool(protocol), priors, cost_miss, cost_fa)
    are_chosen = priors is not None
    fixed = fixed_points(at_fa, at_miss, thresholds)
    resampling = Resampling(bootstrap, seed, confidence, PAIRED_DETAIL)
    runner = Executor("comparing", executor)
    measured = []
    for part, model in systems:
        llrs = Llrs.to_measure(part, model, score_type, reverse, drop_invalid)
        evaluator = Evaluator(
            part, llrs, points, runner, resampling=resampling, fixed=fixed, are_chosen=are_chosen
        )
        own = planner.plan(llrs.raw, provenance_of(scores).filtered_by)
        if is_clipped(model, elub):
            bounds = bounds_for(replace(llrs, raw=own.source), runner)
            evaluator = replace(evaluator, llrs=replace(llrs, bounds=bounds))
        side = with_context(evaluator.run(own), evaluator, own, words)
        measured.append((evaluator, without_lost_trials(side, scores, part), own))
    # Both are evaluated first, so that a fault of the second shows before the long work.
    sides = [evaluator.resampled(result, own) for evaluator, result, own in measured]
    (first, a), (second, b) = sides
    result = paired(first, a, second, b)
    own_notes = {"of the first": first.warnings, "of the second": second.warnings}
    notes = merged(own_notes, lambda sides: sides[0] if len(sides) == 1 else "")
    result = replace(result, warnings=once(*notes, *result.warnings))
    warn_of([first], result.warnings)
    return result


def paired(first: Evaluation, a: Replicates, second: Evaluation, b: Replicates) -> Comparison:
    """Two evaluations of the same trials, each with its replicates from the same draws."""
    differences = dict[Measurement, float | None]()
    shown = measurements_of(first)  # a group's replicates also have the pooled thresholds
    shown = [each for each in shown if each in b.ends]  # one side may have no subsystems
    for measurement in (each for each in a.ends if each in shown and is_measured(first, each)):
        value = float(difference(value_of(first, measurement), value_of(second, measurement)))
        differences[measurement] = None if math.isnan(value) else value
    found = find_intervals(a.gaps_to(b, differences), {})

    notes = found.notes
    points = first.operating_points + second.operating_points
    has_few = any(at.few_errors or at.min_few_errors for at in points)
    if has_few or first.min_t_dcf_few_errors or second.min_t_dcf_few_errors:
        notes.append(Note("few_errors_in_difference", n=FEW_ERRORS))
    return Comparison(
        differences=of_point(differences, None),
        intervals=of_point(found.intervals, None),
        operating_points=tuple(
            Differences(of_point(differences, point), of_point(found.intervals, point))
            for point in range(len(first.operating_points))
        ),
        fixed_points=tuple(
            Differences(
                of_point(differences, point, fixed=True),
                of_point(found.intervals, point, fixed=True),
            )
            for point in range(len(first.fixed_points))
        ),
        bootstrap=found.record,
        first=first,
        second=second,
        warnings=tuple(dict.fromkeys(notes)),
    )
