"""`report`: one HTML file that needs no network."""

import os
from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, overload

from fastpsr.calibration.model import Model
from fastpsr.errors import InputError, listed, warn
from fastpsr.evaluation.planning import load_asv
from fastpsr.evaluation.results import Evaluation
from fastpsr.experiments.sweeps.results import Sweep
from fastpsr.plots.scales import Base
from fastpsr.reporting import figures, groups, markup, method, tables
from fastpsr.reporting.glossary import glossary
from fastpsr.reporting.markup import Block, Warnings
from fastpsr.reporting.summary import summary
from fastpsr.reporting.systems import Named, System, measure, named, said_once
from fastpsr.reporting.wording import NON_TARGETS, TARGETS, Wording, sentence
from fastpsr.support.atomic import check_output, replacing
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.scores import Scores, provenance_of


@overload
def report(
    scores: Scores, path: PathLike, model: Model | None = None, **options: Any
) -> Evaluation: ...


@overload
def report(
    scores: Named, path: PathLike, model: Model | None = None, **options: Any
) -> dict[str, Evaluation]: ...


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
) -> Evaluation | dict[str, Evaluation]:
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
    Evaluation or dict of str to Evaluation
        The figures that the report shows. For a mapping, those of each system, by its name.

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
    given = named(scores, model)
    words = Wording.of(target_name, non_target_name, sources, base)
    dateline = _dateline(words)
    if not isinstance(sweep, Sweep | None):
        raise InputError("sweep must be a result of fastpsr.sweep.")
    if not isinstance(title, str | None):
        raise InputError(f"title must be a text, not {title!r}.")
    if Path(path).suffix.lower() in (".pdf", ".png", ".svg"):
        raise InputError(f"a report is HTML, so {path} would mislead. End its name in .html.")
    if not isinstance(options.get("asv"), Scores | None):
        options["asv"] = load_asv(options["asv"])
    every_set = [*(own for own, _ in given.values()), options.get("asv")]
    read = [file for each in every_set if each is not None for file in provenance_of(each).paths]
    check_output(path, read)
    options = {key: _reusable(value) for key, value in options.items()}

    systems = [measure(name, *pair, options) for name, pair in given.items()]
    warn(*said_once(systems, with_reading=False))
    sections = _sections(systems, words, sweep)
    sections["Record"] = method.record(systems, command)
    with replacing(path, read) as draft:
        page = markup.page(title or _title(systems), dateline, sections)
        draft.write_text(page, encoding="utf-8")
    if isinstance(scores, Scores):
        return systems[0].result
    return {each.name: each.result for each in systems}


def _sections(systems: list[System], words: Wording, sweep: Sweep | None) -> dict[str, list[Block]]:
    notes = [sentence(words.reworded(note)) for note in said_once(systems, with_reading=True)]
    if any(each.is_raw and each.has_llrs for each in systems):  # their range is in natural logs
        notes = [note.replace("as LLRs they run", "as natural logs they run") for note in notes]
    sections: dict[str, list[Block]] = {
        "Summary": [*summary(systems, words, len(notes))],
        "Warnings": [Warnings(notes)] if notes else [],
        "Results": tables.results(systems, words),
        "Plots": figures.overall(systems, words),
        "Groups": groups.tables(systems, words) + figures.groups(systems, words),
        "Rules compared": tables.sweep(sweep, words) + figures.sweep(sweep, words) if sweep else [],
        "Method": method.method(systems, words),
    }
    so_far = [block for blocks in sections.values() for block in blocks]
    return sections | {"Terms": glossary(so_far, words)}


def _reusable(value: Any) -> Any:
    """An iterator, as of priors, would be spent on the first system."""
    return list(value) if isinstance(value, Iterator) else value


def _title(systems: list[System]) -> str:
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
