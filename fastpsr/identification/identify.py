"""`identify`: how well searches of a gallery find their mates, as a whole and in groups."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.direction import NEAR_CHANCE
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import Model
from fastpsr.engine.cluster import Client
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, MissingTrials, listed, option
from fastpsr.evaluation.evaluate import resampling_for
from fastpsr.evaluation.failures import count_failures, failure_notes
from fastpsr.identification.probes import PerSearch, Probes, ProbeSide, Speakers
from fastpsr.identification.rates import Rater
from fastpsr.identification.results import Identification
from fastpsr.identification.searches import Searches, search
from fastpsr.notes.note import Note, of_groups, once, warn
from fastpsr.notes.terms import TermsName, terms_named
from fastpsr.roc.fixed import Fixed, Values, fixed_points
from fastpsr.scores.scores import Scores, provenance_of
from fastpsr.support.checks import number, whole
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import Names, as_names, natural
from fastpsr.trials.conversion import Conversion, ScoreType
from fastpsr.trials.converted import Invalid

NO_NON_MATED = (
    "every probe has a mate in the gallery, so there is no FPIR. Add probes of people who are not "
    "enrolled, or leave some people out of the gallery with --where."
)
_MOST_RANK = 1 << 53
_MOST_UNOPPOSED = 0.1  # of the mated searches, which then have rank 1 whatever their score
_WAY_OUT = (
    "To count a mate without a score as missed, use --reject-invalid (in Python, "
    "drop_invalid='reject'). --drop-invalid would make its search non-mated"
)
_LEFT_OUT = {"unscored_trials", "trials_without_vectors"}
_LEAST_TRIANGLE = 10  # searches: fewer could have each size once by chance


@takes_threads
def identify(
    scores: Scores,
    model: Model | None = None,
    *,
    ranks: Iterable[int] | int = (1, 5, 10),
    at_fpir: Values = None,
    thresholds: Values = None,
    fnir_rank: int = 1,
    probes: ProbeSide | None = None,
    by: Names | None = None,
    bootstrap: int = 0,
    seed: int = 0,
    confidence: float = 0.95,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: Invalid = False,
    label: str = "",
    terms: TermsName | None = None,
    threads: int | None = None,
    executor: Client = None,
) -> Identification:
    """Measure 1:N identification: the rate at each rank, and FNIR at a fixed FPIR.

    A search is one probe against all the enrolments with which it has trials. It is mated if one
    of those is a target, and its mate is the target that scores highest. The mate's rank is 1 plus
    the number of non-targets that score at least as high, so a tie counts against it.

    Parameters
    ----------
    scores : Scores
        Labelled trials with ids: a matrix, a list, or a gallery and probes as embeddings.
    model : Model, optional
        Calibrates or fuses the scores first. Its bounds, and the steps of a PAV calibrator, apply
        only after the ranking, so they make no ties.
    ranks : int or iterable of int, default (1, 5, 10)
        The ranks at which to give the share of the mated searches that find their mate.
    at_fpir : float or iterable of float, optional
        False-positive identification rates, as fractions. Each gives the least FNIR among the
        thresholds whose FPIR is at most that. Tied scores are never split.
    thresholds : float or iterable of float, optional
        Natural-log LLRs at which to give FPIR and FNIR. With no model, they are plain scores.
    fnir_rank : int, default 1
        A mate that ranks worse than this counts as missed, even if it reaches the threshold.
    probes : {"test", "enrol", "both"}, optional
        The side whose ids are the probes. By default "test", which is a matrix's columns. "enrol"
        swaps the sides. "both" is for one set with each pair once, and searches for each id among
        all the others. It is the default for one set of embeddings, and under the mask "upper".
    by : str or sequence of str, optional
        Conditions of the probes. Each combination of their values gets a result of its own, in
        `groups`, against the whole gallery. For a column of each side, the probe's value counts.
    bootstrap : int, default 0
        How many times to resample the probes' speakers, for intervals: 0, or from 20 to 100,000.
    seed : int, default 0
        Fixes the draws of speakers.
    confidence : float, default 0.95
        The level of the intervals.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What the scores are: "llr" is a natural log or any raw score. Others are converted first.
    reverse : bool, default False
        Whether lower scores mean target.
    drop_invalid : bool or "reject", default False
        What to do with a trial whose score is NaN, in place of an error. True leaves it out, so a
        search that loses its only mate is non-mated. With "reject", that mate is never found.
    label : str, optional
        Names the result in a plot's legend.
    terms : {"detection", "biometrics", "spoofing", "forensic"}, optional
        The field whose terminology the printed result uses.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    Identification
        The rates, and any intervals and groups.

    Raises
    ------
    InputError
        If an option or a score cannot be used, the trials have weights or lack ids, a condition of
        `by` varies within a search, or an FPIR is asked for and every search is mated.

    Examples
    --------
    >>> gallery, probes = ["ann", "bob"], ["ann", "bob", "eve"]
    >>> scores = Scores.from_matrix([[9, 2, 4], [1, 3, 0]], speakers=(gallery, probes))
    >>> result = identify(scores, ranks=1, at_fpir=0)
    >>> result.ranks[0].rate, result.open_set[0].fnir
    (1.0, 0.5)
    """
    words = terms_named("detection" if terms is None else terms)
    wanted = tuple(dict.fromkeys(_rank(each, "--rank") for each in _each(ranks)))
    fixed, fnir_rank = _fixed_points(at_fpir, thresholds), _rank(fnir_rank, "--fnir-rank")
    resampling = resampling_for(bootstrap, seed, confidence)
    llrs = Llrs.to_measure(scores, model, score_type, reverse, drop_invalid)
    llrs = replace(llrs, bounds=model.elub if model else None, way_out=_WAY_OUT)
    if scores.weighted:
        raise InputError(
            "searches count equally, but these trials have weights. Leave out the weights."
        )

    ids, names = Probes.of(llrs.raw, probes), as_names(by)
    group_of = ids.groups(names) if names else None
    speakers = ids.speakers() if resampling else Speakers(None, "trials")
    searches = _searches(llrs, ids, Executor("searching", executor))
    _check(searches, ids, is_chosen=probes is not None, is_open=bool(fixed))

    rater = Rater(llrs, wanted, fixed, fnir_rank, resampling, speakers)
    result = rater.of(searches)
    if resampling:
        result = rater.with_intervals(result)
    shared: dict[str, Any] = {"probes": ids.side, "simulated": scores.simulated}
    shared["terms"] = words.name
    groups = {value: replace(own, **shared) for value, own in _groups(rater, result, group_of)}
    told = {(note.kind, note.fields.get("rate")) for note in result.warnings}
    news = {
        value: [note for note in own.warnings if (note.kind, note.fields.get("rate")) not in told]
        for value, own in groups.items()
    }
    read, failures = provenance_of(scores).warnings, count_failures(llrs, llrs.raw)
    may_lose = (drop_invalid is True and failures[1]) or _LEFT_OUT & {note.kind for note in read}
    notes = once(
        *read,
        *llrs.notes,
        *failure_notes(llrs, *failures),
        *[Note("mates_may_be_lost")] * bool(may_lose),
        *llrs.fallback_note(),
        *_direction_note(searches, llrs),
        *speakers.notes,
        *result.warnings,
        *of_groups(names, news),
    )
    warn(*notes)
    return replace(result, by=names, groups=groups, label=label, warnings=notes, **shared)


def _searches(llrs: Llrs, ids: Probes, executor: Executor) -> Searches:
    """Clipping, bounds and PAV's steps would tie a mate with its rivals.

    So the bounds apply after the search, and so does any model of one score, which keeps its order.
    """
    ranked, line = replace(llrs, bounds=None), llrs.model._line() if llrs.model else None
    if line:
        falls = isinstance(llrs.model, AffineModel) and bool(llrs.model.weights[0] < 0)
        unclipped = Conversion(llrs.conversion.score_type, llrs.conversion.reverse != falls)
        ranked = replace(ranked, model=None, conversion=unclipped)
    with ranked.watching() as source:
        found = search(ids.tables(source), len(ids.ids), executor)
        if (has_rivals := found.is_mated & (found.ranks > 1)).any():
            bars = np.full(len(ids.ids), np.nan)
            bars[found.numbers[has_rivals]] = found.scores[has_rivals]
            ids.check_rivals(source, bars)
    scores = found.scores
    if line:
        scores = line(Conversion(reverse=falls, clip=llrs.conversion.clip).convert(scores))
    if llrs.bounds:
        scores = scores.clip(*llrs.bounds)
    failed = (found.scores == -np.inf) & (llrs.drop == "reject")
    return found._replace(
        scores=np.where(failed, -np.inf, scores), ranks=np.where(failed, np.inf, found.ranks)
    )


def _each(values: Any) -> list[Any]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [] if values is None else [values]


def _rank(value: Any, flag: str) -> int:
    if (rank := whole(value, flag, 1)) > _MOST_RANK:
        raise InputError(f"{flag} is larger than any gallery. Give a lower rank.")
    return rank


def _fixed_points(at_fpir: Values, thresholds: Values) -> tuple[Fixed, ...]:
    rates = [Fixed("p_fa", number(each, "--at-fpir")) for each in _each(at_fpir)]
    if wrong := [at.value for at in rates if not 0 <= at.value < 1]:
        raise InputError(
            f"--at-fpir takes a fraction from 0 to below 1, such as 0.01 for 1 %, not {wrong[0]:g}."
        )
    return (*rates, *fixed_points(None, None, thresholds))


def _check(searches: Searches, probes: Probes, *, is_chosen: bool, is_open: bool) -> None:
    sizes, side = np.sort(searches.sizes), probes.side
    if not searches.is_mated.any():
        raise MissingTrials("no target trial has a usable score, so no search is mated.")
    if sizes[-1] == 1:
        raise InputError(
            "each probe is in just one trial, so there is nothing to rank. Name the gallery's and "
            "the probes' columns with --ids or, for a list of pairs, use `evaluate`."
        )
    if len(sizes) == 1 and not is_chosen:
        raise InputError(
            f"every trial has the same probe, {listed([probes.ids[searches.numbers[0]]])}. Name "
            "the columns with --ids GALLERY,PROBE or, if there is just one search, add "
            f"{option('probes', side)}."
        )
    if probes.n_gallery and sizes[-1] > probes.n_gallery:
        raise InputError(
            f"a probe has {sizes[-1]:,} trials, but the gallery has only {probes.n_gallery:,} ids, "
            "so some trials are listed twice. Remove the repeats, or give each recording an id."
        )
    if np.mean(searches.sizes[searches.is_mated] == 1) > _MOST_UNOPPOSED and not is_chosen:
        raise InputError(
            "many probes are compared with nothing but their mate, as in a list of pairs for 1:1 "
            f"verification. Use `evaluate` or, to rank them anyway, {option('probes', side)}."
        )
    if side == "both" and sizes[-1] >= len(sizes):
        raise InputError(
            "--probes both is for one set with each pair once, and here a pair comes twice or an "
            "id meets itself. Leave it out."
        )
    is_triangle = len(sizes) >= _LEAST_TRIANGLE and (sizes == 1 + np.arange(len(sizes))).all()
    if is_triangle and side != "both" and not is_chosen:
        raise InputError(
            "these trials look like one set with each pair once, so each probe would meet only "
            f"the ids before it. To search among all the others, use {option('probes', 'both')}. "
            "To take the trials as they are, use --probes test."
        )
    if is_open and searches.is_mated.all():
        raise MissingTrials(NO_NON_MATED)


def _groups(
    rater: Rater, pooled: Identification, group_of: PerSearch | None
) -> Iterator[tuple[str, Identification]]:
    if not group_of:
        return
    searches = pooled._searches
    codes = group_of.codes[searches.numbers]
    order = np.argsort(codes, kind="stable")
    used, starts = np.unique(codes[order], return_index=True)
    members = dict(
        zip((group_of.values[at] for at in used), np.split(order, starts[1:]), strict=True)
    )
    for value in sorted(members, key=natural):
        own = rater.of(searches.taken(members[value]), pooled.open_set)
        try:
            own = rater.with_intervals(own) if rater.resampling else own
        except MissingTrials as error:
            own = replace(own, warnings=(*own.warnings, Note("no_intervals", why=str(error))))
        yield value, own


def _direction_note(searches: Searches, llrs: Llrs) -> list[Note]:
    """Warn of reversed scores. The mean share of its search that a mate outscores is an AUC."""
    mated = searches.taken(np.isfinite(searches.ranks) & (searches.sizes > 1))
    if not len(mated.ranks):
        return []
    auc = float(np.mean((mated.sizes - mated.ranks) / (mated.sizes - 1)))
    kind = "reversed_twice" if llrs.conversion.reverse else "reversed"
    return [Note("reversed_by_model" if llrs.model else kind, auc=auc)] if auc < NEAR_CHANCE else []
