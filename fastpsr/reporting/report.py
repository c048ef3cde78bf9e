"""`report`: one HTML file that needs no network."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, overload

from fastpsr.calibration.model import Model
from fastpsr.errors import InputError, listed
from fastpsr.evaluation.results import Evaluation
from fastpsr.evaluation.systems import System
from fastpsr.experiments.rows import RowMaker, sets_in, warnings_of
from fastpsr.experiments.sweeps.results import Sweep
from fastpsr.notes.note import Note, gathering, warn
from fastpsr.plots.scales import Base
from fastpsr.protocols.plans import Planner
from fastpsr.reporting import figures, groups, markup, method, results
from fastpsr.reporting.glossary import glossary
from fastpsr.reporting.markup import Element, Warnings
from fastpsr.reporting.summary import summary
from fastpsr.reporting.sweep import tables as sweep_tables
from fastpsr.reporting.systems import Reported, reported
from fastpsr.reporting.tabulation import Measured, Tabulation
from fastpsr.reporting.wording import NON_TARGETS, TARGETS, Wording, sentence
from fastpsr.scores.load import load_asv
from fastpsr.scores.scores import Scores, provenance_of
from fastpsr.support.atomic import Kind, check_output, replacing
from fastpsr.support.paths import without_folders
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads

Named = Mapping[str, Measured]


@overload
def report(
    scores: Scores, path: PathLike, model: Model | None = None, **options: Any
) -> Evaluation: ...


@overload
def report(
    scores: Named, path: PathLike, model: Model | None = None, **options: Any
) -> Tabulation: ...


@takes_threads
def report(
    scores: Scores | Named,
    path: PathLike,
    model: Model | None = None,
    *,
    sweep: Sweep | None = None,
    command: str | None = None,
    title: str | None = None,
    base: Base = 10,
    target_name: str = TARGETS,
    non_target_name: str = NON_TARGETS,
    sources: str = "speaker",
    **options: Any,
) -> Evaluation | Tabulation:
    """Write a plain summary, the warnings, tables, plots and their terms as one HTML file.

    The file needs no network, runs no script, prints on A4, and is written whole or not at all.
    Its date is today's, or that of the environment's SOURCE_DATE_EPOCH.

    Parameters
    ----------
    scores : Scores or mapping
        The labelled trials to evaluate. For several systems, a mapping of each one's name to its
        Scores, or to (Scores, model).
    path : str or path-like
        The file to write. It may not be one that the scores were read from.
    model : Model, optional
        Turns the scores into LLRs. Without one, they are taken as LLRs. With a mapping, it is for
        the systems that are not given as a pair.
    sweep : Sweep, optional
        Adds its table and its plot, which is the paper's figure 2.
    command : str, optional
        Quoted as what made the report.
    title : str, optional
        Heads the report, as plain text.
    base : {10, "e"}, default 10
        That of the LLRs and log odds in the text, tables and plots. The options and the result
        keep to natural logs.
    target_name, non_target_name : str, optional
        What to call the two hypotheses, such as "same firearm" and "different firearms".
    sources : str, default "speaker"
        What to call a speaker, such as "firearm". Unless the plural just adds an s, give it after
        a comma: "person,people".
    **options
        Passed to `evaluate`, where each is described: the operating points (`priors`,
        `cost_miss`, `cost_fa`, `protocol`, `p_known`, `asv`), the fixed points (`at_fa`,
        `at_miss`, `thresholds`), what the scores are (`score_type`, `reverse`, `drop_invalid`),
        what else to measure (`by`, `against`, `rule`, `tau`, `exact_auc`, `elub`), intervals
        (`bootstrap`, `seed`, `confidence`) and where to run (`threads`, `executor`).

    Returns
    -------
    Evaluation or Tabulation
        The figures that the report shows. For a mapping, a row for each system, as from `table`.

    Warns
    -----
    FastpsrWarning
        As `evaluate` does, and once for each thing.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import fastpsr
    >>> scores = fastpsr.Scores(tar=[1, 1, 1, 0], non=[1, 0, 0, 0])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result = fastpsr.report(scores, pathlib.Path(folder, "r.html"), fastpsr.fit(scores))
    >>> round(result.cllr, 4)
    0.8113
    """
    given = _named(scores, model)
    words = Wording.of(target_name, non_target_name, sources, base)
    dateline = _dateline(words)
    if not isinstance(sweep, Sweep | None):
        raise InputError("sweep must be a result of fastpsr.sweep.")
    if not isinstance(title, str | None):
        raise InputError(f"title must be a text, not {title!r}.")
    if re.fullmatch(r"\.(?!x?html?$)[a-z][a-z0-9]*", Path(path).suffix.lower()):
        raise InputError(f"a report is HTML, so {path} would mislead. End its name in .html.")
    protocol, p_known, asv = (options.pop(key, None) for key in ("protocol", "p_known", "asv"))
    options.pop("threads", None)
    maker = RowMaker.of(bool(protocol), None, **options)
    if not isinstance(asv, Scores | None):
        asv = load_asv(asv)
    every_set = [*(own for own, _ in given.values()), asv]
    read = [file for each in every_set if each is not None for file in provenance_of(each).paths]
    check_output(path, read, kind=Kind.REPORT)

    with gathering() as notes:  # about the ASV scores, which no result holds
        planner = Planner.of(protocol, p_known, asv)
    rows = maker.rows(given, None, planner)
    notes += warnings_of(rows)
    warn(*notes)
    systems = [reported(row, *given[row.system], maker, planner) for row in rows]
    shortened = without_folders([*read, *method.files_named(command, systems)])
    systems = [replace(each, name=shortened(each.name)) for each in systems]
    sections = _sections(systems, [*dict.fromkeys(notes)], words, sweep)
    sections["Record"] = method.record(systems, command, read)
    sections = {heading: markup.rewritten(own, shortened) for heading, own in sections.items()}
    with replacing(path, read, kind=Kind.REPORT) as draft:
        page = markup.page(title or _title(systems), dateline, sections)
        draft.write_text(page, encoding="utf-8")
    if isinstance(scores, Scores):
        return rows[0].result
    return Tabulation(tuple(rows), None, tuple(notes), tuple(given))


def _named(scores: Scores | Named, model: Model | None) -> dict[str, System]:
    """A lone system has an empty name."""
    if not isinstance(scores, Mapping):
        return {"": System(scores, model)}
    if any(isinstance(each, Mapping) for each in scores.values()):
        raise InputError("a report is of one test set. Give each system Scores or (Scores, model).")
    pairs = {name: own if isinstance(own, tuple) else (own, model) for name, own in scores.items()}
    return sets_in(pairs)[None]


def _sections(
    systems: list[Reported], notes: list[Note], words: Wording, sweep: Sweep | None
) -> dict[str, list[Element]]:
    of_sweep = []
    if sweep:
        of_sweep = sweep_tables(sweep, words) + figures.sweep(sweep, words)
    sections: dict[str, list[Element]] = {
        "Summary": [*summary(systems, words, len(notes))],
        "Warnings": [Warnings([sentence(words.reworded(note)) for note in notes])] if notes else [],
        "Results": results.tables(systems, words),
        "Plots": figures.overall(systems, words),
        "Groups": groups.tables(systems, words) + figures.groups(systems, words),
        "Rules compared": of_sweep,
        "Method": method.method(systems, words),
    }
    so_far = [element for elements in sections.values() for element in elements]
    return sections | {"Terms": glossary(so_far, words)}


def _title(systems: list[Reported]) -> str:
    if all(each.result.simulated for each in systems):
        return "Evaluation of simulated scores"
    if len(systems) > 1:
        return f"Evaluation of {len(systems)} systems"
    return f"Evaluation of {systems[0].name or 'scores'}"


def _dateline(words: Wording) -> str:
    day = _today()
    base = "natural (ln)" if words.base == "e" else "to base 10 (log10)"
    return f"{day.day} {day:%B %Y}. Logarithms are {base}. Terms are defined at the end."


def _today() -> date:
    if not (epoch := os.environ.get("SOURCE_DATE_EPOCH")):
        return date.today()
    try:
        return datetime.fromtimestamp(int(epoch), UTC).date()
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"SOURCE_DATE_EPOCH must be whole seconds since 1970, not {listed([epoch])}. Mend it, "
            "or unset it for today's date."
        ) from None
