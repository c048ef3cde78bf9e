"""`report`: one HTML file that needs no network."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, overload

from fastpsr.calibration.model import Model
from fastpsr.display.shown import for_a_reader
from fastpsr.errors import InputError, listed
from fastpsr.evaluation.evaluate import warn_of
from fastpsr.evaluation.results import Evaluation
from fastpsr.evaluation.systems import System
from fastpsr.experiments.sweeps.results import Sweep
from fastpsr.experiments.tables.rows import RowMaker, sets_in, warnings_of
from fastpsr.experiments.tables.table import Measured
from fastpsr.experiments.tables.tabulation import Tabulation
from fastpsr.notes.note import Note, gathering, once
from fastpsr.notes.terms import TermsName, capital, terms_named
from fastpsr.plots.scales import Base
from fastpsr.protocols.definitions import read_protocol
from fastpsr.protocols.plans import Planner
from fastpsr.reporting import markup, method, tables
from fastpsr.reporting.glossary import glossary
from fastpsr.reporting.markup import Element, Subheading, Warnings
from fastpsr.reporting.pictures import OfEachKind, Painter
from fastpsr.reporting.summary import summary
from fastpsr.reporting.systems import Reported, reported
from fastpsr.reporting.wording import Wording
from fastpsr.roc.fixed import fixed_points
from fastpsr.scores.load import load_asv
from fastpsr.scores.scores import Scores, provenance_of
from fastpsr.support.atomic import Kind, check_output, replacing
from fastpsr.support.paths import without_folders
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads

Named = Mapping[str, Measured]

_FIXED = "at_fa", "at_miss", "thresholds"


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
    terms: TermsName | None = None,
    target_name: str | None = None,
    non_target_name: str | None = None,
    sources: str | None = None,
    notes: str = "",
    plots: OfEachKind | None = None,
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
        What made the report. It is kept in the page's source, and not shown to the reader.
    title : str, optional
        Heads the report, as plain text.
    base : {10, "e"}, default 10
        The base of the LLRs and log odds in the text, tables and plots. The options and the
        returned result always use natural logs.
    terms : {"detection", "biometrics", "spoofing", "forensic"}, optional
        The reader's field, by default that of the protocol. It sets the words, and what comes
        first: Cllr and a Tippett plot for "forensic", and the fixed rates for "biometrics".
    target_name, non_target_name : str, optional
        What to call the two hypotheses, such as "same firearm" and "different firearms".
    sources : str, optional
        What to call a speaker, such as "firearm". Unless the plural just adds an s, give it after
        a comma: "person,people".
    notes : str, optional
        Your own text, such as the propositions and the conclusion, to follow the summary. Each
        line is a paragraph, and one that starts with "# " is a heading.
    plots : mapping, optional
        Keywords of `fastpsr.plots` for each kind of plot, as in
        `{"det": {"xlim": (0.1, 20)}, "tippett": {"crossing": True}}`.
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
        As `evaluate` does. A warning that several systems share is issued once.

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
    protocol, p_known, asv = (options.pop(key, None) for key in ("protocol", "p_known", "asv"))
    field = terms_named(terms or (read_protocol(protocol).terms if protocol else "detection"))
    words = Wording.of(field, target_name, non_target_name, sources, base)
    painter = Painter(words, {} if plots is None else plots)
    dateline = _dateline(words)
    if not isinstance(sweep, Sweep | None):
        raise InputError("sweep must be a result of fastpsr.sweep.")
    if not isinstance(title, str | None):
        raise InputError(f"title must be a text, not {title!r}.")
    if re.fullmatch(r"\.(?!x?html?$)[a-z][a-z0-9]*", Path(path).suffix.lower()):
        raise InputError(
            f"a report is HTML, so {path} would mislead. End its name in .html, and for a PDF "
            "print it from a browser."
        )
    if not isinstance(notes, str):
        raise InputError("notes must be a text. To use a file, give Path(name).read_text().")
    options.pop("threads", None)
    if field.name == "biometrics" and not fixed_points(*map(options.get, _FIXED)):
        options["at_fa"] = _usual_rates(min(own.n_non for own, _ in given.values()))
    maker = RowMaker.of(bool(protocol), None, terms=field.name, **options)
    if not isinstance(asv, Scores | None):
        asv = load_asv(asv)
    every_set = [*(own for own, _ in given.values()), asv]
    read = [file for each in every_set if each is not None for file in provenance_of(each).paths]
    check_output(path, read, kind=Kind.REPORT)

    with gathering() as found:  # about the ASV scores, which no result holds
        planner = Planner.of(protocol, p_known, asv)
    rows = maker.rows(given, None, planner)
    told = once(*found, *warnings_of(rows))
    warn_of([row.result for row in rows], told)
    systems = [reported(row, *given[row.system], maker, planner) for row in rows]
    shortened = without_folders([*read, *method.files_named(command, systems)])
    systems = [replace(each, name=shortened(each.name)) for each in systems]
    sections = _sections(systems, told, painter, sweep, notes)
    sections["Record"] = method.record(systems, read)
    sections = {heading: markup.rewritten(own, shortened) for heading, own in sections.items()}
    with replacing(path, read, kind=Kind.REPORT) as draft:
        how = "; ".join(dict.fromkeys(each.scores.description for each in systems))
        record = {"command": shortened(command or ""), "read": shortened(how)}
        page = markup.page(title or _title(systems), dateline, sections, record)
        draft.write_text(page, encoding="utf-8")
    if isinstance(scores, Scores):
        return rows[0].result
    return Tabulation(tuple(rows), None, told, tuple(given))


def _named(scores: Scores | Named, model: Model | None) -> dict[str, System]:
    """A lone system has an empty name."""
    if not isinstance(scores, Mapping):
        return {"": System(scores, model)}
    if any(isinstance(each, Mapping) for each in scores.values()):
        raise InputError("a report is of one test set. Give each system Scores or (Scores, model).")
    pairs = {name: own if isinstance(own, tuple) else (own, model) for name, own in scores.items()}
    return sets_in(pairs)[None]


def _usual_rates(n_non: int) -> list[float]:
    """The false match rates that a biometric test quotes, if each allows ten errors or more."""
    return [1 / 10**power for power in range(2, 7) if n_non >= 10 ** (power + 1)][-3:] or [0.1]


def _sections(
    systems: list[Reported], told: Sequence[Note], painter: Painter, sweep: Sweep | None, notes: str
) -> dict[str, list[Element]]:
    words = painter.words
    # The summary says which scores are raw, and a table marks any cost that takes them as LLRs.
    shown = for_a_reader((note for note in told if note.kind != "uncalibrated"), words.terms)
    figures = tables.figures_in(systems, words)
    sections: dict[str, list[Element]] = {
        "Summary": [*summary(systems, words, len(shown)), *painter.leading(systems)],
        "Warnings": [Warnings(list(map(capital, shown)))] if shown else [],
        "The author's notes": _paragraphs(notes),
        "Results": tables.results(figures, systems, words),
        "Groups": tables.groups(figures, systems, words) + painter.groups(systems),
        "Plots": painter.overall(systems),
        "Rules compared": tables.sweep(sweep, words) + painter.sweep(sweep) if sweep else [],
        "Method": method.method(systems, words, shown),
    }
    so_far = [element for elements in sections.values() for element in elements]
    return sections | {"Terms": glossary(so_far, words)}


def _paragraphs(notes: str) -> list[Element]:
    """Each line is a paragraph, so that a list or a pair of propositions keeps its lines."""
    lines = filter(None, map(str.strip, notes.splitlines()))
    return [Subheading(line.lstrip("# ")) if re.match("#+ ", line) else line for line in lines]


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
            f"SOURCE_DATE_EPOCH must be whole seconds since 1970, not {listed([epoch])}. "
            "Correct it, or unset it for today's date."
        ) from None
