"""`table`: several systems, models and fusions on one or more test sets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from fastpsr.calibration.model import Model
from fastpsr.display.figures import Figure
from fastpsr.engine.cluster import Client
from fastpsr.errors import InputError, listed, option
from fastpsr.evaluation.evaluate import warn_of
from fastpsr.evaluation.planning import planner_for
from fastpsr.experiments.tables.rows import RowMaker, sets_in, warnings_of
from fastpsr.experiments.tables.tabulation import Tabulation, check_metrics, chosen
from fastpsr.experiments.tables.two_way import margins_of, with_margin
from fastpsr.notes.note import Note
from fastpsr.notes.terms import DETECTION, TermsName
from fastpsr.roc.fixed import Values
from fastpsr.rules.family import Rule
from fastpsr.scores.scores import Scores
from fastpsr.support.checks import whole
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import Names, as_names
from fastpsr.trials.conversion import ScoreType
from fastpsr.trials.converted import Invalid

Measured = Scores | tuple[Scores, Model | None]
Asv = Scores | PathLike

_MOST_DIGITS = 12


@takes_threads
def table(
    systems: Mapping[str, Measured] | Mapping[str, Mapping[str, Measured]],
    *,
    metrics: Names | None = None,
    digits: int = 4,
    priors: Iterable[float] | float | None = None,
    cost_miss: float = 1.0,
    cost_fa: float = 1.0,
    at_fa: Values = None,
    at_miss: Values = None,
    thresholds: Values = None,
    rule: Rule | str = "log",
    tau: float = 0.0,
    by: Names | None = None,
    against: Names | None = None,
    down: str | None = None,
    protocol: PathLike | None = None,
    p_known: float | None = None,
    asv: Asv | Mapping[str, Asv] | None = None,
    exact_auc: bool = False,
    bootstrap: int = 0,
    baseline: str | None = None,
    seed: int = 0,
    confidence: float = 0.95,
    elub: bool | None = None,
    score_type: ScoreType = "llr",
    reverse: bool = False,
    drop_invalid: Invalid = False,
    terms: TermsName | None = None,
    threads: int | None = None,
    executor: Client = None,
) -> Tabulation:
    """Evaluate several systems, models or fusions, as the rows of one table.

    Parameters
    ----------
    systems : mapping
        From each row's name to its Scores, or to (Scores, model). For several test sets, to a
        mapping from each set's name to either of those.
    metrics : str or sequence of str, optional
        The columns, by their JSON keys. A key such as "min_dcf" or "p_miss" gives one for each
        operating or fixed point, and "p_miss@pooled" a group's at each threshold of the whole set.
        By default the EERs, Cllr, and the costs and points asked for.
    digits : int, default 4
        Decimal places in Markdown and LaTeX. A rate in per cent has two fewer.
    priors : float or iterable of float, optional
        The target prior of each operating point, after any of the protocol's own.
    cost_miss, cost_fa : float, default 1
        The costs of a miss and of a false alarm at those priors.
    at_fa, at_miss : float or iterable of float, optional
        False-alarm and miss rates, as fractions, at which to find the other rate.
    thresholds : float or iterable of float, optional
        Natural-log LLRs at which to count the errors. With no model, they are plain scores.
    rule : Rule or str, default "log"
        The rule whose objective and its minimum are the columns "decomposition".
    tau : float, default 0
        The prior log odds of that rule's objective.
    by : str or sequence of str, optional
        Conditions. Each combination of their values gets a block of columns.
    against : str or sequence of str, optional
        Conditions, such as an attack, each of whose values is set against all the targets.
    down : str, optional
        A condition whose values go down the side of the table. Any others of `by` and `against`
        then go across its top, with a pooled row and a pooled column.
    protocol : str or path-like, optional
        A named protocol or a TOML file, which sets the trials, their weights and the costs.
    p_known : float, optional
        For "sre12", the share of the non-targets' weight that known ones have. By default 0.5.
    asv : Scores, path-like or mapping, optional
        For a t-DCF, the speaker system's scores; or those of each test set, by its name.
    exact_auc : bool, default False
        Spend more passes, on a large set, for an exact AUC.
    bootstrap : int, default 0
        How many times to resample the speakers, for each row's intervals and for those of its
        differences from the baseline. The rows of a test set must then have the same trials.
    baseline : str, optional
        The name of the system that the others are compared with. By default, the first.
    seed : int, default 0
        The seed of the bootstrap.
    confidence : float, default 0.95
        The level of the intervals.
    elub : bool, optional
        First clip each row's LLRs: to its model's bounds or, without a model, to their own.
        By default, they are clipped only if the model has bounds.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What all the scores are. Where they differ, tell `load` instead.
    reverse : bool, default False
        Whether lower scores mean target, in all of them.
    drop_invalid : bool or "reject", default False
        Leave out a row's trials whose score is NaN. With a bootstrap, leave them out of every row.
        With "reject", they count as failures that no threshold accepts.
    terms : {"detection", "biometrics", "spoofing", "forensic"}, optional
        The field whose terminology the result is printed in. By default, that of the protocol.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    Tabulation
        The rows, to be written as CSV, Markdown, LaTeX, a workbook or a data frame.

    Raises
    ------
    InputError
        If a row cannot be evaluated, a metric is unknown, or rows to be paired differ in trials.

    Examples
    --------
    >>> a, b = Scores([-1, 2, 4], [-2, 1]), Scores([1, 2, 4], [-2, -1])
    >>> table({"a": a, "b": b}, metrics="eer")
    | System | EER, convex hull (%) |
    | :----- | -------------------: |
    | a      |                20.00 |
    | b      |             **0.00** |
    <BLANKLINE>
    3 targets and 2 non-targets.
    """
    sets = sets_in(systems)
    keys = tuple(dict.fromkeys(filter(None, as_names(metrics))))
    by, against = as_names(by), as_names(against)
    if down is not None and len(as_names(down)) != 1:
        raise InputError(
            "--down takes one condition. Give those for the top with --by or --against."
        )
    if down is not None and down not in by + against:
        by = (down, *by)
    if whole(digits, "--digits", 0) > _MOST_DIGITS:
        raise InputError(f"--digits must be at most {_MOST_DIGITS}. CSV has every digit.")
    if baseline is not None and bootstrap == 0:
        raise InputError(f"--baseline is for paired intervals. Add {option('bootstrap', 1000)}.")
    if baseline is not None and baseline not in systems:
        raise InputError(
            f"--baseline {listed([str(baseline)])} is none of the systems, {listed(systems)}."
        )
    if bootstrap != 0 and baseline is None:
        baseline = next(iter(systems))
    if isinstance(asv, Mapping) and set(map(str, asv)) != set(sets):
        raise InputError("a mapping for asv must have the name of each test set, and no other.")
    each_asv = {str(name): own for name, own in asv.items()} if isinstance(asv, Mapping) else {}
    shared = None if isinstance(asv, Mapping) else planner_for(protocol, p_known, asv)
    maker = RowMaker.of(
        bool(protocol),
        baseline,
        priors=priors,
        cost_miss=cost_miss,
        cost_fa=cost_fa,
        at_fa=at_fa,
        at_miss=at_miss,
        thresholds=thresholds,
        rule=rule,
        tau=tau,
        by=by,
        against=against,  # a table has only the groups that were asked for
        exact_auc=exact_auc,
        bootstrap=bootstrap,
        seed=seed,
        confidence=confidence,
        elub=elub,
        score_type=score_type,
        reverse=reverse,
        drop_invalid=drop_invalid,
        terms=terms,
        executor=executor,
    )
    rows = []
    for name, own in sets.items():
        planner = shared or planner_for(protocol, p_known, each_asv[str(name)])
        found = maker.rows(own, name, planner, partial(check_metrics, keys))
        for margin in margins_of(maker, down) if down else ():
            found = list(map(with_margin, found, margin.rows(own, name, planner)))
        rows += found
    pooled = (replace(row, result=replace(row.result, groups={})) for row in rows)
    shown = [each for row in pooled for each in chosen(row._figures(DETECTION), keys)]
    notes = tuple(filter(partial(_bears_on, shown), warnings_of(rows)))
    warn_of(
        [row.result for row in rows if not keys],
        notes,
        is_asked=bool(keys) and any(x.looks_uncalibrated for x in shown),
    )
    return Tabulation(tuple(rows), baseline, notes, tuple(systems), keys, int(digits), down or "")


def _bears_on(figures: Sequence[Figure], note: Note) -> bool:
    """A table that has no DCF needs no caution about one."""
    has_dcf = any(each.measure.unit == "cost" and each.few_errors is not None for each in figures)
    return has_dcf or note.kind != "few_errors_in_difference"
