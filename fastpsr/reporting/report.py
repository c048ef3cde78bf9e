"""`report`: one HTML file that needs no network."""

import base64
from collections.abc import Iterable
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

from fastpsr import plots
from fastpsr._version import __version__
from fastpsr.calibration.llrs import Llrs
from fastpsr.calibration.model import Model
from fastpsr.display import contents, evaluations, experiments
from fastpsr.display.parts import Part, TextTable
from fastpsr.engine.executor import Executor
from fastpsr.errors import InputError, counted
from fastpsr.evaluation.curves import Curves, trace
from fastpsr.evaluation.evaluate import evaluate
from fastpsr.evaluation.protocols import plan
from fastpsr.evaluation.results import Evaluation
from fastpsr.experiments.sweeps.results import Sweep
from fastpsr.plots.files import render
from fastpsr.roc.dcf import Application
from fastpsr.roc.thresholds import FEW_ERRORS
from fastpsr.support.atomic import PathLike, check_output, replacing
from fastpsr.support.documents import plain
from fastpsr.support.threads import takes_threads
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.scores import Scores, provenance_of, source_of

_FIGURES = (
    (
        plots.det,
        "DET curve",
        "Lower left is better. A square far from its circle is a miscalibrated threshold.",
    ),
    (
        plots.pav,
        "Calibration",
        "Where the line leaves the diagonal, the LLRs are too bold or too timid.",
    ),
    (
        plots.bayes,
        "Bayes error",
        "The gap down to the minimum is the cost of miscalibration at that prior.",
    ),
    (plots.ece, "Cross-entropy", "Above the dotted line, the LLRs are worse than no evidence."),
    (plots.tippett, "Tippett plot", "At 0, the curves give the rates of misleading evidence."),
    (plots.distributions, "Distributions", "Each class is scaled to unit area."),
)

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
  max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2rem; border-bottom: 1px solid #ddd; font-size: 1.25rem }
.wide { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; white-space: nowrap;
  border-bottom: 1px solid #eee }
.left { text-align: left }
.warnings { background: #fff6e0; border-left: 4px solid #e69f00; padding: .6rem 1rem .6rem 2rem }
.figures { display: grid; gap: 1.5rem;
  grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)) }
figure { margin: 0 } img { width: 100% } figcaption { color: #444; font-size: .9rem }
@media (max-width: 40rem) { table { font-size: .8rem } th, td { padding: .2rem .35rem } }
code { background: #f4f4f4; padding: .1rem .3rem }
"""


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

    `options` are those of `evaluate`, whose result this returns. `sweep` adds its table and its
    plot. `command` is quoted as what made the report.
    """
    source_of(scores)
    if not isinstance(sweep, Sweep | None):
        raise InputError("sweep must be a result of fastpsr.sweep.")
    if Path(path).suffix.lower() in (".pdf", ".png", ".svg"):
        raise InputError(f"a report is HTML, so {path} would mislead. End its name in .html.")
    check_output(path, provenance_of(scores).paths)
    result = evaluate(scores, model, **options)
    declared = Meaning(options.get("score_type", "llr"), options.get("reverse", False))
    llrs = Llrs.to_measure(scores, model, declared, result.n_dropped > 0)
    summary = _summary(llrs, result, options)
    figures: list[tuple[Any, ...]] = [(draw(summary), *words) for draw, *words in _FIGURES]
    notes = _notes(scores, model, result)
    if model and not options.get("executor"):  # counting would read the scores here
        notes += llrs.count(Executor()).notes()
    notes += _few_errors(result)

    page = [
        f"<h1>Evaluation of {'simulated ' * scores.simulated}scores</h1>",
        "<h2>What was read</h2>",
    ]
    page += _html((scores.description or "Arrays given in Python.").split("; "))
    page.append("<h2>Warnings</h2>")
    items = "".join(f"<li>{_text(note[0].upper() + note[1:])}</li>" for note in notes)
    page.append(f'<ul class="warnings">{items}</ul>' if notes else "<p>None.</p>")
    page.append("<h2>Model</h2>")
    page += _html(contents.model(model) if model else ["None: the scores were taken as LLRs."])
    page += ["<h2>Metrics</h2>", *_html(evaluations.evaluation(result))]
    if sweep:
        page += ["<h2>Rules compared</h2>", *_html(experiments.sweep(sweep))]
        figures.append((plots.sweep(sweep), "Rules compared", "A gap is a fit that collapsed."))
    page += ["<h2>Plots</h2>", '<div class="figures">']
    for ax, title, caption in figures:
        # As an image, a picture can run nothing, and its ids cannot clash with another's.
        data = base64.b64encode(render(ax, "svg")).decode()
        page.append(
            f'<figure><img alt="{title}" src="data:image/svg+xml;base64,{data}">'
            f"<figcaption><b>{title}.</b> {caption}</figcaption></figure>"
        )
    made_by = (
        f"<code>{_text(command)}</code>" if command else "<code>fastpsr.report</code>, in Python"
    )
    page += ["</div>", "<h2>How this was made</h2>", f"<p>fastpsr {__version__}: {made_by}</p>"]

    head = (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
        f"<title>fastpsr report</title><style>{_STYLE}</style></head><body>"
    )
    with replacing(path, provenance_of(scores).paths) as draft:
        draft.write_text("\n".join([head, *page, "</body></html>\n"]), encoding="utf-8")
    return result


def _summary(llrs: Llrs, result: Evaluation, options: dict[str, Any]) -> Curves:
    """The curves of the same trials, weights and operating points as the result's."""
    source = plan(options.get("protocol"), llrs.raw, options.get("p_known")).source
    executor = Executor("tracing", options.get("executor"))
    points = [Application(at.prior, at.cost_miss, at.cost_fa) for at in result.operating_points]
    summary, _ = trace(replace(llrs, raw=source, bounds=result.elub), points, executor)
    return replace(summary, label="simulated" if result.simulated else "")


def _notes(scores: Scores, model: Model | None, result: Evaluation) -> list[str]:
    notes = [*provenance_of(scores).warnings, *result.warnings]
    if scores.simulated:
        notes.insert(0, "these scores are simulated. They say nothing of any real system.")
    if model and model.training:
        notes += [f"in training, {note}" for note in model.training.warnings]
    return notes


def _few_errors(result: Evaluation) -> list[str]:
    notes = []
    for point in result.operating_points:
        if point.few_errors:
            notes.append(
                f"at prior {point.prior:g} the decisions make {point.misses:,} "
                f"miss{'es' * (point.misses != 1)} and "
                f"{counted(point.false_alarms, 'false alarm')}. "
                f"With under {FEW_ERRORS} of either, that DCF could change much on other trials."
            )
    return notes


def _html(parts: Iterable[Part]) -> list[str]:
    return [
        _table(part) if isinstance(part, TextTable) else f"<p>{_text(part)}</p>"
        for part in parts
        if part
    ]


def _table(grid: TextTable) -> str:
    def row(number: int, cells: list[str]) -> str:
        tag = "th" if grid.header and not number else "td"
        left = ' class="left"'
        return "".join(
            f"<{tag}{left * (i < grid.left)}>{_text(cell)}</{tag}>" for i, cell in enumerate(cells)
        )

    rows = "".join(f"<tr>{row(number, cells)}</tr>" for number, cells in enumerate(grid.rows))
    return f'<div class="wide"><table>{rows}</table></div>'


def _text(text: str) -> str:
    return escape(plain(text))
