"""`table`: several systems, models and fusions on one or more test sets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastpsr.calibration.model import Model
from fastpsr.display import entries, tables, typeset
from fastpsr.display.records import records
from fastpsr.engine.cluster import Client
from fastpsr.errors import InputError, listed, option
from fastpsr.evaluation.planning import planner_for
from fastpsr.experiments.rows import RowMaker, TabulationRow, sets_in, warnings_of
from fastpsr.notes.note import Note, warn
from fastpsr.roc.fixed import Values
from fastpsr.rules.family import Rule
from fastpsr.scores.scores import Scores
from fastpsr.support.checks import whole
from fastpsr.support.documents import to_csv
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.conditions import Names, as_names
from fastpsr.trials.conversion import ScoreType

Measured = Scores | tuple[Scores, Model | None]
Asv = Scores | PathLike

_MOST_DIGITS = 12


@dataclass(frozen=True, repr=False)
class Tabulation:
    """What `table` returns, and `report` for a mapping of systems. It prints as Markdown.

    Attributes
    ----------
    rows : tuple of TabulationRow
        One for each test set and system.
    baseline : str or None
        With paired intervals, the system from which the others' differences are taken.
    warnings : tuple of Note
        What was warned of.

    Examples
    --------
    >>> [row.system for row in table({"a": Scores([-1, 2, 4], [-2, 1])}).rows]
    ['a']
    """

    rows: tuple[TabulationRow, ...]
    baseline: str | None
    warnings: tuple[Note, ...]
    _systems: tuple[str, ...]  # in the user's order, which a set that lacks one does not show
    _metrics: tuple[str, ...] = ()
    _digits: int = 4

    def to_dict(self) -> dict[str, Any]:
        """The document that `table --json` prints.

        Returns
        -------
        dict
            `baseline`, `warnings` and `rows`. A row has `system`, `set`, `paired` and the keys of
            `evaluate`, whatever the columns.

        Examples
        --------
        >>> table({"a": Scores([-1, 2, 4], [-2, 1])}).to_dict()["rows"][0]["n_tar"]
        3
        """
        rows = [row.to_dict() for row in self.rows]
        return {"rows": rows, "baseline": self.baseline, "warnings": list(self.warnings)}

    def to_csv(self) -> str:
        """The columns at full precision, with rates as fractions.

        Returns
        -------
        str
            A line for each system, test set and group, with the flags that qualify its figures.

        Examples
        --------
        >>> table({"a": Scores([-1, 4], [-4, 1])}, metrics="auc").to_csv().split()[1]
        'a,2,2,0.75,,False,False,False,False'
        """
        lines = records(self.rows, self._metrics)
        return to_csv([list(lines[0]), *(list(each.values()) for each in lines)])

    def to_frame(self) -> Any:
        """The same as a data frame. This needs pandas.

        Returns
        -------
        pandas.DataFrame
            The rows and columns of `to_csv`.

        Examples
        --------
        >>> table({"a": Scores([-1, 4], [-4, 1])}, metrics="auc").to_frame()["auc"].tolist()
        [0.75]
        """
        import pandas as pd  # type: ignore[import-untyped]

        return pd.DataFrame(records(self.rows, self._metrics))

    def to_markdown(self) -> str:
        """A pipe table, with the best of each column in bold.

        Returns
        -------
        str
            Its rates are in per cent. Under it stands what was measured.

        Examples
        --------
        >>> print(table({"a": Scores([-1, 4], [-4, 1])}, metrics="auc").to_markdown().strip())
        | System |    AUC |
        | :----- | -----: |
        | a      | 0.7500 |
        <BLANKLINE>
        2 targets and 2 non-targets.
        """
        return typeset.markdown(self._laid_out())

    def to_latex(self) -> str:
        """A tabular for the package booktabs, with the best of each column in bold.

        Returns
        -------
        str
            Each test set or group is a block of columns. Rates are in per cent.

        Examples
        --------
        >>> "a & 0.7500" in table({"a": Scores([-1, 4], [-4, 1])}, metrics="auc").to_latex()
        True
        """
        return typeset.latex(self._laid_out())

    def _laid_out(self) -> tables.PrintedTable:
        return tables.laid_out(self.rows, self._systems, self.baseline, self._metrics, self._digits)

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def __repr__(self) -> str:
        return self.to_markdown().rstrip()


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
    drop_invalid: bool = False,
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
        That row's name. By default, the first.
    seed : int, default 0
        Fixes the draws of speakers.
    confidence : float, default 0.95
        The level of the intervals.
    elub : bool, optional
        First clip each row's LLRs: to its model's bounds or, without a model, to their own.
        By default, they are clipped only if the model has bounds.
    score_type : {"llr", "log10", "lr", "probability"}, default "llr"
        What all the scores are. Where they differ, tell `load` instead.
    reverse : bool, default False
        Whether lower scores mean target, in all of them.
    drop_invalid : bool, default False
        Leave out a row's trials whose score is NaN. With a bootstrap, they leave every row.
    threads : int, optional
        The most threads to use. By default, one for each core that the process may use.
    executor : distributed.Client, optional
        A Dask cluster on which to run the passes over the scores.

    Returns
    -------
    Tabulation
        The rows, to be written as CSV, Markdown, LaTeX or a data frame.

    Raises
    ------
    InputError
        If a row cannot be evaluated, a metric is unknown, or rows to be paired differ in trials.

    Examples
    --------
    >>> a, b = Scores([-1, 2, 4], [-2, 1]), Scores([1, 2, 4], [-2, -1])
    >>> table({"a": a, "b": b}, metrics="eer")
    | System | EER, hull (%) |
    | :----- | ------------: |
    | a      |         20.00 |
    | b      |      **0.00** |
    <BLANKLINE>
    3 targets and 2 non-targets.
    """
    sets = sets_in(systems)
    keys = tuple(dict.fromkeys(filter(None, as_names(metrics))))
    entries.check_metrics(keys)
    if whole(digits, "--digits", 0) > _MOST_DIGITS:
        raise InputError(f"--digits must be at most {_MOST_DIGITS}. CSV has every digit.")
    if baseline is not None and bootstrap == 0:
        raise InputError(f"--baseline is for paired intervals. Add {option('bootstrap', 1000)}.")
    if baseline is not None and baseline not in systems:
        raise InputError(f"--baseline {listed([str(baseline)])} is none of {listed(systems)}.")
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
        against=against or (),  # a table has only the groups that were asked for
        exact_auc=exact_auc,
        bootstrap=bootstrap,
        seed=seed,
        confidence=confidence,
        elub=elub,
        score_type=score_type,
        reverse=reverse,
        drop_invalid=drop_invalid,
        executor=executor,
    )
    rows = []
    for name, own in sets.items():
        planner = shared or planner_for(protocol, p_known, each_asv[str(name)])
        rows += maker.rows(own, name, planner, partial(entries.check_measured, keys))
    notes = tuple(warnings_of(rows))
    warn(*notes)
    return Tabulation(tuple(rows), baseline, notes, tuple(systems), keys, int(digits))
