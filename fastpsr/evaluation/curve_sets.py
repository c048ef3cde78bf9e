"""`curves`: what the plots show of a set of LLRs, or of each of its groups."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fastpsr.calibration.llrs import Llrs, is_clipped
from fastpsr.calibration.model import Model
from fastpsr.display.phrases import terms_under
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, MissingTrials, option
from fastpsr.evaluation.clipping import bounds_for
from fastpsr.evaluation.curves import Curves, find_curves
from fastpsr.evaluation.evaluate import ungrouped_note
from fastpsr.evaluation.failures import count_failures, failure_notes
from fastpsr.evaluation.grouping import planned_groups
from fastpsr.evaluation.planning import planner_for
from fastpsr.evaluation.score_checks import looks_uncalibrated, score_notes, to_judge
from fastpsr.notes.note import Note, of_groups, once, warn
from fastpsr.notes.terms import TermsName, terms_named
from fastpsr.protocols.plans import Plan, Planner
from fastpsr.protocols.points import chosen_points
from fastpsr.roc.dcf import Application
from fastpsr.roc.elub import Bounds
from fastpsr.roc.pav import Ranking
from fastpsr.scores.scores import Scores, provenance_of
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import Names, as_names
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.converted import Invalid


@takes_threads
def curves(
    scores: Scores,
    model: Model | None = None,
    *,
    label: str = "",
    by: Names | None = None,
    against: Names | None = None,
    priors: Iterable[float] | None = None,
    cost_miss: float = 1.0,
    cost_fa: float = 1.0,
    protocol: PathLike | None = None,
    p_known: float | None = None,
    asv: Scores | PathLike | None = None,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: Invalid = False,
    terms: TermsName | None = None,
    elub: bool | Bounds | None = None,
    threads: int | None = None,
    executor: Client = None,
) -> Any:
    """Summarise scores, or the LLRs that a model makes of them, for any of `fastpsr.plots`.

    Parameters
    ----------
    scores : Scores
        The labelled trials.
    model : Model, optional
        Makes LLRs of the scores, which it converts as it did in training. Without one, the scores
        of the single system are taken as LLRs.
    label : str, optional
        The curve's name in a legend.
    by : str or sequence of str, optional
        Conditions. Each combination of their values gets a curve.
    against : str or sequence of str, optional
        Conditions, such as an attack, each of whose values is set against all the targets.
    priors : iterable of float, optional
        The target prior of each operating point to mark. By default Cprimary's, 0.01 and 0.001.
    cost_miss, cost_fa : float, default 1
        The costs of a miss and of a false alarm at those priors.
    protocol : str or path-like, optional
        "sre12", "sre18-cts", "sre19-cts", "voxsrc", "asvspoof2019", "asvspoof2021", "asvspoof5",
        "asvspoof5-sasv", or a TOML file of your own.
        Sets which trials count, their weights and the operating points of Cprimary.
    p_known : float, optional
        For "sre12", the share of the non-targets' weight that known ones have. By default 0.5.
    asv : Scores or path-like, optional
        For a t-DCF, the speaker system's scores of targets, non-targets and spoofs.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What the scores are: "llr" is a natural log or any raw score. Others are converted first.
    reverse : bool, default False
        Whether lower scores mean target.
    drop_invalid : bool or "reject", default False
        Leave out the trials whose score is NaN or, with "reject", count them as rejected.
    terms : {"detection", "biometrics", "spoofing", "forensic"}, optional
        The field whose terminology labels the plots. By default, the protocol's.
    elub : bool or Bounds, optional
        Clip the LLRs to the model's empirical bounds or, without a model, to their own. For a part
        of a set, give the `Bounds` that `fastpsr.elub` found for the whole.
        By default, they are clipped only if the model has bounds.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    Curves or list of Curves
        The ROC, the PAV blocks, the Bayes error, the cross-entropy and the two densities.
        With `by` or `against`, a list with one for each group, as in `plots.det(*found)`.

    Raises
    ------
    InputError
        If a score cannot be used, the model does not suit the scores or lacks the bounds that
        `elub` asks for, or a protocol is given together with priors or costs.

    Examples
    --------
    >>> curves(Scores([0.5, 2.0], [-1.0, 1.0]), label="baseline")
    <Curves 'baseline'>
    """
    if isinstance(elub, tuple | list) and not isinstance(elub, Bounds):
        raise InputError(f"elub must be True, False or a fastpsr.Bounds, not {elub!r}.")
    llrs = Llrs.to_measure(scores, model, score_type, reverse, drop_invalid)
    planner = planner_for(protocol, p_known, asv)
    plan = planner.plan(llrs.raw, provenance_of(scores).filtered_by)
    words = terms_under(plan.protocol) if terms is None else terms_named(terms)
    runner = Executor("finding the curves", executor)
    maker = CurveMaker(llrs, lambda own: chosen_points(own, priors, cost_miss, cost_fa), runner)
    whole, ranking = maker.of(plan)
    planned = replace(llrs, raw=plan.source)
    notes = failure_notes(llrs, *count_failures(llrs, plan.source))
    notes += [*score_notes(*to_judge(planned, ranking, runner)), *plan.notes]
    if is_clipped(model, elub):  # after the checks, since clipping would hide what is wrong
        bounds = elub if isinstance(elub, Bounds) else bounds_for(planned, runner)
        maker = replace(maker, llrs=replace(llrs, bounds=bounds))
        whole, ranking = maker.of(plan)
        notes += bounds.notes()
    if math.isinf(ranking.roc.log_cost):
        notes.append(Note("infinite_cross_entropy"))

    found = {label: whole}
    names, attacks = as_names(by), as_names(against)
    if names or attacks:
        groups, of_each = maker.of_groups(planner, plan, names, attacks, whole)
        title = f"{label}: " * bool(label) + ",".join(names + attacks)
        if not groups:
            raise InputError(_no_curves(of_each, ",".join(names + attacks)))
        found = {f"{title} = {value}": own for value, own in groups.items()}
        notes += of_each
    notes = [note._within(f"for the curve {label!r}" if label else "") for note in notes]
    warn(*notes)
    shared: dict[str, Any] = {
        "warnings": once(*provenance_of(scores).warnings, *notes),
        "_terms": words,
    }
    labelled = [replace(own, label=named(name, scores), **shared) for name, own in found.items()]
    return labelled if names or attacks else labelled[0]


@dataclass(frozen=True)
class CurveMaker:
    """The passes behind `curves`, for the report too."""

    llrs: Llrs
    points_of: Callable[[Plan], Sequence[Application]]
    executor: Executor

    def of(self, plan: Plan) -> tuple[Curves, Ranking]:
        llrs = replace(self.llrs, raw=plan.source)
        found, ranking = find_curves(llrs, self.points_of(plan), self.executor)
        found = replace(found, _raw=_name_if_raw(*to_judge(llrs, ranking, self.executor)))
        if "sasv_eer" in plan.requested:  # which is of the trials as they come, without weights
            pooled, _ = find_curves(replace(llrs, raw=plan.views["pooled"]), (), self.executor)
            found = replace(found, _tradeoff=replace(pooled, _eer_name="SASV-EER"))
        return found, ranking

    def of_groups(
        self, planner: Planner, plan: Plan, by: Sequence[str], against: Sequence[str], whole: Curves
    ) -> tuple[dict[str, Curves], list[Note]]:
        """The curves of each group that has both classes. All look raw if the whole set does."""
        found, lacking = {}, {}
        in_place = bool(self.executor.client)
        for group in planned_groups(self.llrs.raw, planner, plan, by, against, in_place=in_place):
            try:
                found[group.value] = replace(self.of(group.plan())[0], _raw=whole._raw)
            except MissingTrials as error:
                lacking[group.value] = [Note("no_curve", why=str(error))]
        notes = of_groups([*by, *against], lacking)
        return found, notes + ungrouped_note(plan.source, by, against, planner)


def named(label: str, scores: Scores) -> str:
    """Add "(simulated)" to the label of simulated scores, since a plot may be copied anywhere."""
    if not scores.simulated or "simulated" in label:
        return label.strip()
    return f"{label} (simulated)".strip()


def _no_curves(notes: Sequence[Note], title: str) -> str:
    why = f" For one, {notes[0]}" if notes else ""
    return (
        f"no value of {title} has a curve.{why} To set each value's non-targets against all the "
        f"targets, use {option('against', title)}."
    )


def _name_if_raw(llrs: Llrs, ranking: Ranking) -> str:
    is_declared = llrs.conversion.score_type != "llr"
    if llrs.bounds or is_declared or not looks_uncalibrated(llrs, ranking):
        return ""
    return "Negated score" if llrs.conversion.reverse else "Score"
