"""`worst`: the trials and the speakers that add the most to a scoring rule's objective."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import Model
from fastpsr.engine.columns import Column, ranges
from fastpsr.engine.executor import Executor
from fastpsr.engine.fields import TooManyValues, in_one_coding
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError
from fastpsr.evaluation.evaluate import evaluate
from fastpsr.evaluation.planning import planner_for
from fastpsr.evaluation.trial_costs import ClassCosts, Speakers, TrialCosts, costliest
from fastpsr.evaluation.worst_results import Worst, WorstSpeaker, WorstTrial
from fastpsr.notes.note import Note, warn
from fastpsr.roc.dcf import Application
from fastpsr.rules.family import LOG, Rule, as_rule
from fastpsr.rules.prior import class_priors, prior_log_odds
from fastpsr.scores.scores import Scores, source_of
from fastpsr.sheets import names
from fastpsr.support.checks import whole
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import natural
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.speakers import SIDES, check_named

MOST_LISTED = 100_000


@takes_threads
def worst(
    scores: Scores,
    model: Model | None = None,
    *,
    top: int = 20,
    rule: Rule | str = "log",
    prior: float | None = None,
    tau: float | None = None,
    protocol: PathLike | None = None,
    p_known: float | None = None,
    asv: Scores | PathLike | None = None,
    elub: bool | None = None,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: bool = False,
    threads: int | None = None,
) -> Worst:
    """List the trials and the speakers that cost the most, as `fastpsr errors` does.

    A trial's cost is its term of the objective (the paper's equation 3). A target's is

        π · weight / (the weight of all targets) · cost_tar(LLR + τ)

    so the costs of all the trials add up to what `evaluate` gives: by default, Cllr.

    Parameters
    ----------
    scores : Scores
        The labelled trials.
    model : Model, optional
        Makes LLRs of the scores. Without one, the scores of the single system are taken as LLRs.
    top : int, default 20
        How many trials to list, and how many speakers: at most 100,000.
    rule : Rule or str, default "log"
        A `Rule`, "log", "brier", "asymmetric", "boosting" or "ALPHA,BETA".
    prior : float, optional
        The target prior π, by default 0.5. Errors are counted at its Bayes threshold.
    tau : float, optional
        Its log odds τ. Give this or `prior`.
    protocol : str or path-like, optional
        Sets which trials count, and their weights, as in `evaluate`. It does not set the prior.
    p_known, asv : optional
        What that protocol may need, as in `evaluate`.
    elub : bool, optional
        First clip the LLRs: to the model's bounds or, without a model, to their own.
        By default, they are clipped only if the model has bounds.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What the scores are: "llr" is a natural log or any raw score. Others are converted first.
    reverse : bool, default False
        Whether lower scores mean target.
    drop_invalid : bool, default False
        Leave out the trials whose score is NaN, with a warning, in place of an error.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.

    Returns
    -------
    Worst
        The costliest trials and speakers. If no speakers are named, any enrolment ids are listed.

    Raises
    ------
    InputError
        If an option or a score cannot be used, or the model does not suit the scores.

    Warns
    -----
    FastpsrWarning
        As `evaluate` does.

    Examples
    --------
    >>> scores = Scores([-3, 2, 4], [-2, -4])
    >>> result = worst(scores)
    >>> [trial.llr for trial in result.trials]
    [-3.0, -2.0, 2.0, -4.0, 4.0]
    >>> math.isclose(sum(trial.cost for trial in result.trials), evaluate(scores).cllr)
    True
    """
    if whole(top, "--top", 1) > MOST_LISTED:
        raise InputError(f"--top can be at most {MOST_LISTED:,}. `apply` writes every LLR.")
    rule, tau = as_rule(rule), prior_log_odds(prior, tau)
    threshold = 0.0 - tau if prior is None else Application(prior).threshold
    plan = planner_for(protocol, p_known, asv).plan(source_of(scores))
    if plan.protocol:
        scores = scores._with(plan.source)
    llrs = Llrs.to_measure(scores, model, score_type, reverse, drop_invalid)
    # Reversed or raw scores would make these lists meaningless, and `evaluate` warns of both.
    checked = evaluate(
        scores, model, elub=elub, score_type=score_type, reverse=reverse, drop_invalid=drop_invalid
    )
    source = replace(llrs, bounds=checked.elub).source
    speakers_by, speakers, notes = _speakers_of(source)
    notes += plan.notes
    warn(*notes)
    classes = TrialCosts(source, rule, tau, threshold, top, speakers).run(Executor("listing"))

    is_cllr = rule == LOG and tau == 0
    priors = class_priors(tau)
    if is_cllr:  # which is in bits
        priors = priors / math.log(2)
    parts = [_scaled(each, share) for each, share in zip(classes, priors.tolist(), strict=True)]
    non, tar = parts
    total = non.cost + tar.cost
    present = np.flatnonzero(non.by_speaker[0] + tar.by_speaker[0])
    if speakers_by == "speaker":
        check_named(speakers.names[code] for code in present.tolist())
    trials = costliest(np.r_[non.costliest, tar.costliest], top)
    return Worst(
        measure="cllr" if is_cllr else "objective",
        total=total,
        rule=rule.name,
        prior=float(class_priors(tau)[1] if prior is None else prior),
        tau=tau,
        threshold=threshold,
        n_tar=checked.n_tar,
        n_non=checked.n_non,
        n_dropped=checked.n_dropped,
        misses=tar.errors,
        false_alarms=non.errors,
        weighted=scores.weighted,
        simulated=scores.simulated,
        systems=tuple(each.name for each in llrs.systems),
        trials=tuple(_described(trials, llrs.raw, total)),
        speakers_by=speakers_by,
        n_speakers=len(present),
        speakers=tuple(_worst_speakers(parts, speakers, present, top)),
        warnings=(*checked.warnings, *notes),
        protocol=plan.protocol,
    )


def _speakers_of(source: Source) -> tuple[str | None, Speakers, list[Note]]:
    """What stands for the speakers, their codes, and any warning."""
    nobody = Speakers([()] * len(source), ())
    if all(side in table.fields for table in source for side in SIDES):
        codes, values = in_one_coding([t.fields[side].coded for t in source for side in SIDES])
        return "speaker", Speakers(list(zip(codes[::2], codes[1::2], strict=True)), values), []
    ids = [_enrolment_id(table) for table in source]
    if not all(ids):
        return None, nobody, []
    try:
        codings = [table.field(name).coded for table, name in zip(source, ids, strict=True)]
    except TooManyValues:
        return None, nobody, [Note("too_many_ids")]
    codes, values = in_one_coding(codings)
    return "enrolment", Speakers([(each,) for each in codes], values), []


def _enrolment_id(table: Table) -> str:
    """The id that is named as one, or else the first of several, unless that is the test's."""
    ids = [name for name in table.ids if name in table.fields]
    if len(ids) < 2:
        return ""
    enrolment, test, _ = (names.matching(pattern, ids) for pattern in names.IDS)
    if enrolment:
        return enrolment[0]
    return "" if ids[0] in test else ids[0]


def _scaled(costs: ClassCosts, prior: float) -> ClassCosts:
    """Scale each cost to its term of the objective. The arrays are changed in place."""
    for values in (costs.costliest["cost"], costs.by_speaker[2]):
        values /= costs.weight
        values *= prior
    return replace(costs, cost=costs.cost / costs.weight * prior)


def _described(trials: Array, raw: Source, total: float) -> Iterator[WorstTrial]:
    """Each file is scanned once for all its trials."""
    found = {}
    for number in np.unique(trials["table"]).tolist():
        rows = np.sort(trials["row"][trials["table"] == number])
        for row, facts in zip(rows.tolist(), _facts(raw[number], rows), strict=True):
            found[number, row] = facts
    for cost, number, row, llr, weight in trials.tolist():
        place, ids, target, scores = found[number, row]
        yield WorstTrial(ids, place, target, scores, llr, weight, cost, _share(cost, total))


def _facts(
    table: Table, rows: Array
) -> Iterator[tuple[str, dict[str, str], bool, tuple[float, ...]]]:
    """The place, the ids, the class and the scores of some rising rows."""
    if table.origin.look_up:
        named = table.origin.look_up(rows)
    else:
        ids = {name: table.fields[name].coded for name in table.ids}
        named = [
            (
                table.origin(row),
                {name: each.values[each.codes.read(row, row + 1)[0]] for name, each in ids.items()},
            )
            for row in rows.tolist()
        ]
    targets, scores = _values_at(table.target_column, rows), _values_at(table.scores, rows)
    for (place, texts), target, own in zip(named, targets, scores.astype(float), strict=True):
        yield place, texts, bool(target), tuple(np.ravel(own).tolist())


def _values_at(column: Column, rows: Array) -> Array:
    """Some rising rows of a column, with one read for each block that has any."""
    parts = []
    for start, stop in ranges(column):
        if len(own := rows[rows.searchsorted(start) : rows.searchsorted(stop)]):
            parts.append(column.read(int(own[0]), int(own[-1]) + 1)[own - own[0]])
    return np.concatenate(parts)


def _worst_speakers(
    classes: list[ClassCosts], speakers: Speakers, present: Array, top: int
) -> Iterator[WorstSpeaker]:
    non, tar = (each.by_speaker for each in classes)
    costs: Floats = non[2] + tar[2]
    total = sum(each.cost for each in classes)
    if len(present) > top:  # so that few names need be compared
        present = present[costs[present] >= np.partition(costs[present], -top)[-top]]

    def rank(code: int) -> tuple[float, object, str]:
        return -costs[code], natural(speakers.names[code]), speakers.names[code]

    for code in heapq.nsmallest(top, present.tolist(), rank):
        counts = map(int, (tar[0, code], non[0, code], tar[1, code], non[1, code]))
        n_tar, n_non, misses, false_alarms = counts
        cost = float(costs[code])
        yield WorstSpeaker(
            speakers.names[code], n_tar, n_non, misses, false_alarms, cost, _share(cost, total)
        )


def _share(cost: float, total: float) -> float | None:
    return cost / total if total and math.isfinite(cost) else None
