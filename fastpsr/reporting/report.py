"""`report`: one HTML file that needs no network."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastpsr import plots
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import Model
from fastpsr.display import contents, evaluations, experiments
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, counted
from fastpsr.evaluation.curves import Curves, find_curves
from fastpsr.evaluation.evaluate import evaluate
from fastpsr.evaluation.planning import planner_for
from fastpsr.evaluation.results import Evaluation, OperatingPoint
from fastpsr.experiments.sweeps.results import Sweep
from fastpsr.reporting import markup
from fastpsr.roc.dcf import Application
from fastpsr.roc.thresholds import FEW_ERRORS
from fastpsr.support.atomic import check_output, replacing
from fastpsr.support.pipes import PathLike
from fastpsr.support.threads import takes_threads
from fastpsr.trials.scores import Scores, provenance_of, source_of

# The plots in order, each with its caption, whose first sentence is its title.
_CAPTIONS: dict[Callable[[Curves], Any], str] = {
    plots.det: "DET curve. Lower left is better. A square far from its circle is a miscalibrated "
    "threshold.",
    plots.pav: "Calibration. Where the line leaves the diagonal, the LLRs are too bold or too "
    "timid.",
    plots.bayes: "Bayes error. The gap down to the minimum is the cost of miscalibration at that "
    "prior.",
    plots.ece: "Cross-entropy. Above the dotted line, the LLRs are worse than no evidence.",
    plots.tippett: "Tippett plot. At 0, the curves give the rates of misleading evidence.",
    plots.distributions: "Distributions. Each class is scaled to unit area.",
}


@takes_threads
def report(
    scores: Scores,
    path: PathLike,
    model: Model | None = None,
    *,
    sweep: Sweep | None = None,
    command: str | None = None,
    **options: Any,
) -> Evaluation:
    """Write what was read, the model, the metrics, the warnings and the plots as one HTML file.

    The file needs no network, runs no script, and is written whole or not at all.

    Parameters
    ----------
    scores : Scores
        The labelled trials to evaluate.
    path : str or path-like
        The file to write. It may not be one that the scores were read from.
    model : Model, optional
        Turns the scores into LLRs. Without one, they are taken as LLRs.
    sweep : Sweep, optional
        Adds its table and its plot, which is the paper's figure 2.
    command : str, optional
        Quoted as what made the report.
    **options
        Passed to `evaluate`, where each is described: the operating points (`priors`,
        `cost_miss`, `cost_fa`, `protocol`, `p_known`), what the scores are (`score_type`,
        `reverse`, `drop_invalid`), what else to measure (`by`, `rule`, `tau`, `exact_auc`, `elub`),
        intervals (`bootstrap`, `seed`, `confidence`) and where to run (`threads`, `executor`).

    Returns
    -------
    Evaluation
        The figures that the report shows.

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
    source_of(scores)
    if not isinstance(sweep, Sweep | None):
        raise InputError("sweep must be a result of fastpsr.sweep.")
    if Path(path).suffix.lower() in (".pdf", ".png", ".svg"):
        raise InputError(f"a report is HTML, so {path} would mislead. End its name in .html.")
    check_output(path, provenance_of(scores).paths)
    result = evaluate(scores, model, **options)
    declared = options.get("score_type", "llr"), options.get("reverse", False)
    llrs = Llrs.to_measure(scores, model, *declared, result.n_dropped > 0)
    curves = _curves(llrs, result, options)
    figures = [(draw(curves), caption) for draw, caption in _CAPTIONS.items()]
    notes = _notes(scores, model, result)
    if model and not options.get("executor"):  # counting would read the scores here
        notes += [note for note in llrs.count(Executor()).notes() if note not in notes]
    notes += [_few_errors(at) for at in result.operating_points if at.few_errors]

    model_parts = contents.model(model) if model else ["None: the scores were taken as LLRs."]
    sections = {
        "What was read": markup.parts(
            (scores.description or "Arrays given in Python.").split("; ")
        ),
        "Warnings": markup.warnings(notes),
        "Model": markup.parts(model_parts),
        "Metrics": markup.parts(evaluations.evaluation(result)),
    }
    if sweep:
        sections["Rules compared"] = markup.parts(experiments.sweep(sweep))
        figures.append((plots.sweep(sweep), "Rules compared. A gap is a fit that collapsed."))
    sections["Plots"] = markup.figures(figures)
    title = "Evaluation of simulated scores" if scores.simulated else "Evaluation of scores"
    with replacing(path, provenance_of(scores).paths) as draft:
        draft.write_text(markup.page(title, sections, command), encoding="utf-8")
    return result


def _curves(llrs: Llrs, result: Evaluation, options: dict[str, Any]) -> Curves:
    """Those of the same trials, weights and operating points as the result's."""
    planner = planner_for(options.get("protocol"), options.get("p_known"), options.get("asv"))
    source = planner.plan(llrs.raw).source
    executor = Executor("finding the curves", options.get("executor"))
    points = [Application(at.prior, at.cost_miss, at.cost_fa) for at in result.operating_points]
    curves, _ = find_curves(replace(llrs, raw=source, bounds=result.elub), points, executor)
    return replace(curves, label="simulated" if result.simulated else "")


def _notes(scores: Scores, model: Model | None, result: Evaluation) -> list[str]:
    notes = [*provenance_of(scores).warnings, *result.warnings]
    if scores.simulated:
        notes.insert(0, "these scores are simulated. They say nothing of any real system.")
    if model and model.training:
        notes += [f"in training, {note}" for note in model.training.warnings]
    return notes


def _few_errors(at: OperatingPoint) -> str:
    misses = "1 miss" if at.misses == 1 else f"{at.misses:,} misses"
    return (
        f"at prior {at.prior:g} the decisions make {misses} and "
        f"{counted(at.false_alarms, 'false alarm')}. "
        f"With under {FEW_ERRORS} of either, that DCF could change much on other trials."
    )
