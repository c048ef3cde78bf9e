"""The commands that compare and show: sweep, plot and report."""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fastpsr
from fastpsr.cli.app import app, examples, grouped
from fastpsr.cli.inputs import named_sets
from fastpsr.cli.options import (
    Json,
    MeaningOptions,
    Measures,
    ModelFile,
    Output,
    Points,
    Rules,
    Scheduler,
    Taus,
    TrainingOptions,
    Weighting,
    text,
)
from fastpsr.cli.parsing import grid
from fastpsr.cli.reading import Inputs, Reading
from fastpsr.cli.terminal import emit, show, show_json, working
from fastpsr.errors import InputError
from fastpsr.support.atomic import check_output, replacing
from fastpsr.support.documents import to_csv

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KINDS = ("det", "bayes", "ece", "tippett", "distributions", "pav", "omega", "sweep")


@app.command(
    epilog=examples(
        "sweep dev.h5 eval.h5",
        "sweep dev.txt eval.txt --dev-key dev_key.txt --test-key eval_key.txt --by gender",
        "sweep dev.h5 eval.h5 --rule log --rule 3,1 --tau -8:0:1 --prior 0.05 --csv cells.csv",
    )
)
@grouped
def sweep(
    dev: Annotated[str, typer.Argument(metavar="DEV", help="Scores to train on.")],
    test: Annotated[str, typer.Argument(metavar="TEST", help="Scores to measure on.")],
    reading: Reading,
    weighting: Weighting,
    meaning: MeaningOptions,
    recipe: TrainingOptions,
    points: Points,
    dev_key: Annotated[str | None, text("FILE", "The labels of DEV.")] = None,
    test_key: Annotated[str | None, text("FILE", "The labels of TEST.")] = None,
    rule: Rules = None,
    tau: Taus = None,
    csv: Annotated[str | None, text("FILE", "Write the cells as CSV; '-' prints them.")] = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Train under a grid of rules and priors, and compare the costs on other scores."""
    from fastpsr.display import experiments
    from fastpsr.trials.scores import provenance_of

    if csv == "-" and as_json:
        raise InputError("--csv - and --json would both print. Give --csv a file.")
    if csv and csv != "-":
        check_output(csv, filter(None, [dev, test, dev_key, test_key]))
    options = grid(rule, tau) | points.options | vars(recipe) | vars(meaning)
    with working(scheduler) as client:
        sets = [
            weighting(reading.read(file, key=key))
            for file, key in ((dev, dev_key), (test, test_key))
        ]
        result = fastpsr.sweep(*sets, executor=client, **options)
    if csv == "-":
        return emit(to_csv(experiments.sweep_rows(result)).rstrip())
    if csv:
        with replacing(csv, [path for each in sets for path in provenance_of(each).paths]) as draft:
            draft.write_text(to_csv(experiments.sweep_rows(result)), encoding="utf-8")
    return show_json(result.to_dict()) if as_json else show(*experiments.sweep(result))


@app.command(
    epilog=examples(
        "plot det a.txt b.txt --key trials.txt -o det.pdf",
        "plot pav eval.h5 --model log.json --model brier.json -o pav.svg --csv points.csv",
        "plot omega --rule log --rule brier --tau 0,-6 -o omega.png",
        "plot sweep sweep.json -o sweep.pdf",
    )
)
@grouped
def plot(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=", ".join(KINDS) + ".")],
    files: Inputs,
    output: Output,
    weighting: Weighting,
    meaning: MeaningOptions,
    points: Points,
    model: Annotated[list[str] | None, text("FILE", "Plot this model's LLRs. Repeatable.")] = None,
    name: Annotated[list[str] | None, text("TEXT", "Each curve's name in the legend.")] = None,
    rule: Rules = None,
    tau: Taus = None,
    csv: Annotated[str | None, text("FILE", "Write the plotted points too.")] = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Draw a plot as PNG, SVG or PDF, with a curve for each input or for each model.

    'sweep' takes what sweep --json printed. 'omega' takes no input, only --rule and --tau.
    """
    from fastpsr import plots
    from fastpsr.plots.files import picture_format
    from fastpsr.trials.scores import provenance_of

    if kind not in KINDS:
        raise InputError(f"KIND must be one of {', '.join(KINDS)}, not {kind!r}.")
    _refuse_unused(
        kind,
        files,
        [weighting, meaning, points],
        {"model": model, "name": name, "rule": rule, "tau": tau, "scheduler": scheduler},
    )
    picture_format(output)
    inputs = [*files.files, *(model or ())]
    targets = {check_output(path, inputs) for path in filter(None, [output, csv])}
    if csv and len(targets) == 1:
        raise InputError("-o and --csv name the same file.")
    with working(scheduler) as client:
        ax: Axes
        if kind == "omega":
            ax = plots.omega(**grid(rule, tau))
        elif kind == "sweep":
            ax = plots.sweep(_sweep_document(files.files))
        else:
            scores = weighting(files.load())
            options = points.options | vars(meaning) | {"executor": client}
            for path in targets:
                check_output(path, provenance_of(scores).paths)
            curves = [
                fastpsr.curves(part, calibration, label=label, **options)
                for label, part, calibration in named_sets(scores, model or [], name)
            ]
            ax = getattr(plots, kind)(*curves)
        plots.save(ax, output)
        if csv:
            plots.export(ax, csv)
    show_json({"output": output, "csv": csv}) if as_json else show(f"Wrote {output}")


@app.command(
    epilog=examples(
        "report eval.h5 --model model.json -o report.html",
        "report scores.txt --key key.tsv --by gender --protocol voxsrc -o report.html",
    )
)
@grouped
def report(
    files: Inputs,
    output: Output,
    weighting: Weighting,
    meaning: MeaningOptions,
    points: Points,
    measures: Measures,
    model: ModelFile = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Write an evaluation, its warnings and its plots as one HTML file."""
    check_output(output, filter(None, [*files.files, model]))
    options = points.options | vars(measures) | vars(meaning)
    command = shlex.join(["fastpsr", *sys.argv[1:]])
    with working(scheduler) as client:
        calibration = None if model is None else fastpsr.load_model(model)
        result = fastpsr.report(
            weighting(files.load()),
            output,
            calibration,
            command=command,
            executor=client,
            **options,
        )
    show_json(result.to_dict() | {"output": output}) if as_json else show(f"Wrote {output}")


def _refuse_unused(kind: str, files: Inputs, groups: list[Any], others: dict[str, Any]) -> None:
    given = {name for name, value in others.items() if value}
    for group in (files, *groups):
        given |= {
            name for name, value in vars(type(group)()).items() if getattr(group, name) != value
        }
    allowed = {"omega": {"rule", "tau"}, "sweep": {"inputs"}}.get(kind, given - {"rule", "tau"})
    for name in sorted(given - allowed - {"threads"}):
        what = "scores" if name == "inputs" else "--" + name.replace("_", "-")
        raise InputError(f"`plot {kind}` takes no {what}. Leave that out.")


def _sweep_document(files: list[str]) -> Any:
    try:
        (path,) = files
        return json.loads(sys.stdin.read() if path == "-" else Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(
            f"`plot sweep` takes one file, which holds what `sweep --json` printed ({error})."
        ) from None
