"""The commands that hold out or resample speakers: select, compare and cross-validate."""

from typing import Annotated, Any

import fastpsr
from fastpsr.cli.app import app, examples, grouped
from fastpsr.cli.commands import written
from fastpsr.cli.inputs import named_sets
from fastpsr.cli.options import (
    Confidence,
    Json,
    Log10,
    MeaningOptions,
    ObjectiveOptions,
    Output,
    Points,
    Quality,
    Regularize,
    Rules,
    Scheduler,
    Seed,
    StoreElub,
    Taus,
    Weighting,
    text,
)
from fastpsr.cli.parsing import grid
from fastpsr.cli.reading import Inputs
from fastpsr.cli.terminal import show, show_json, working
from fastpsr.support.atomic import check_output


@app.command(
    epilog=examples(
        "select dev.h5 --prior 0.01 -o model.json",
        "select dev.txt --key trials.txt --speaker-pattern '^[^/]+' --protocol voxsrc -o m.json",
    )
)
@grouped
def select(
    files: Inputs,
    weighting: Weighting,
    meaning: MeaningOptions,
    points: Points,
    output: Output = "",
    rule: Rules = None,
    tau: Taus = None,
    folds: Annotated[int, text("K", "Folds of speakers. Default: 6.")] = 6,
    seed: Seed = 0,
    regularize: Regularize = 0.0,
    quality: Quality = None,
    elub: StoreElub = False,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Choose the rule for your operating points by cross-validation, fit it, and say why."""
    from fastpsr.display import contents, experiments

    if output:
        check_output(output, files.files)
    options: dict[str, Any] = grid(rule, tau) | points.options | vars(meaning)
    options |= {"folds": folds, "seed": seed, "regularize": regularize, "quality": quality}
    with working(scheduler) as client:
        selection = fastpsr.select(weighting(files.load()), elub=elub, executor=client, **options)
        if output:
            selection.model.save(output)
    result: dict[str, Any] = selection.to_dict() | {"output": output or None}
    saved = f"Wrote {output}" if output else "To keep the model, add -o FILE."
    show_json(result) if as_json else show(
        *experiments.selection(selection), *contents.model(selection.model), saved
    )


@app.command(
    epilog=examples(
        "compare a.txt b.txt --key key.tsv --speakers enrol_id,test_id",
        "compare eval.h5 --model log.json --model brier.json --prior 0.01",
    )
)
@grouped
def compare(
    files: Inputs,
    weighting: Weighting,
    meaning: MeaningOptions,
    points: Points,
    model: Annotated[list[str] | None, text("FILE", "Give two models, or none.")] = None,
    bootstrap: Annotated[int, text("N", "Replicates. Default: 1000.")] = 1000,
    seed: Seed = 0,
    confidence: Confidence = 0.95,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Measure two systems or models on the same trials, with an interval for each difference."""
    from fastpsr.display import evaluations

    options: dict[str, Any] = points.options | vars(meaning)
    options |= {"bootstrap": bootstrap, "seed": seed, "confidence": confidence}
    with working(scheduler) as client:
        scores = weighting(files.load())
        names, _, models = zip(*named_sets(scores, model or [], None), strict=True)
        pair = models if model else (None, None)
        result = fastpsr.compare(scores, pair, executor=client, **options)
    show_json(result.to_dict()) if as_json else show(*evaluations.comparison(result, list(names)))


@app.command(
    "cross-validate",
    epilog=examples(
        "cross-validate pairs.csv --speakers suspect,trace -o llrs.h5",
        "cross-validate pairs.csv --speakers suspect,trace --log10 -o llrs.csv",
    ),
)
@grouped
def cross_validate(
    files: Inputs,
    output: Output,
    weighting: Weighting,
    meaning: MeaningOptions,
    objective: ObjectiveOptions,
    folds: Annotated[int | None, text("K", "Leave out folds of speakers, for a large set.")] = None,
    seed: Seed = 0,
    regularize: Regularize = 0.0,
    quality: Quality = None,
    log10: Log10 = False,
    as_json: Json = False,
) -> None:
    """Write each trial's LLR from a fit that leaves out its speakers, as a store or a table."""
    check_output(output, files.files)
    options: dict[str, Any] = vars(objective) | vars(meaning) | {"log10": log10}
    options |= {"folds": folds, "seed": seed, "regularize": regularize, "quality": quality}
    with working():
        llrs = fastpsr.cross_validate(weighting(files.load()), **options)
        fastpsr.save(llrs, output)
    written(llrs, output, as_json)
