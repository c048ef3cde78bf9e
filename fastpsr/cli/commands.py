"""The commands that make, read, calibrate and measure scores."""

from typing import Annotated, Any

import typer

import fastpsr
from fastpsr.cli.app import app, examples, grouped
from fastpsr.cli.options import (
    Json,
    Log10,
    MeaningOptions,
    Measures,
    ModelFile,
    ObjectiveOptions,
    Output,
    Points,
    Scheduler,
    Seed,
    StoreElub,
    Threads,
    TrainingOptions,
    Trials,
    Weighting,
    flag,
    text,
)
from fastpsr.cli.parsing import count
from fastpsr.cli.reading import Inputs
from fastpsr.cli.terminal import say, show, show_json, working
from fastpsr.support.atomic import check_output
from fastpsr.support.threads import takes_threads


@app.command(epilog=examples("demo", "demo --trials 120M"))
@takes_threads
def demo(
    trials: Trials = "2M",
    out: Annotated[str | None, text("DIR", "Keep the scores, models and report here.")] = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Fit the paper's four rules to simulated scores, and compare them on held-out ones."""
    from fastpsr.cli.demo import compare_rules, in_words

    with working():
        result = compare_rules(count(trials), out, seed)
    show_json(result) if as_json else show(*in_words(result))


@app.command(
    epilog=examples("simulate dev.h5 --trials 120M", "simulate two.h5 --trials 1M --systems 2")
)
def simulate(
    output: Annotated[str, typer.Argument(metavar="OUT.h5", help="The store to write.")],
    trials: Trials,
    systems: Annotated[int, typer.Option(metavar="K", help="Systems to fuse.")] = 1,
    target_fraction: Annotated[
        float, typer.Option(metavar="P", help="The share of targets.")
    ] = 0.01,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Write simulated scores."""
    with working():
        fastpsr.simulate(
            output,
            count(trials),
            systems=systems,
            target_fraction=target_fraction,
            seed=seed,
            threads=threads,
        )
    written(fastpsr.load(output), output, as_json)


@app.command(
    "import",
    epilog=examples(
        "import scores.txt --key trials.txt -o dev.h5",
        "import a.txt b.txt --key key.tsv -o both.h5",
    ),
)
@grouped
def import_(files: Inputs, output: Output, weighting: Weighting, as_json: Json = False) -> None:
    """Read, join and check files once, into a store that other commands open at once."""
    check_output(output, files.files)
    with working():
        scores = weighting(files.load())
        fastpsr.save(scores, output)
    written(scores, output, as_json)


@app.command(
    epilog=examples("info dev.h5", "info scores.txt --key trials.txt", "info shards/ --verify")
)
@grouped
def info(
    files: Inputs,
    verify: Annotated[bool, flag("--verify", "Check stores against their checksums.")] = False,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Show how scores are read and what they hold."""
    from fastpsr.display import contents

    with working(scheduler) as client:
        verified = fastpsr.verify(*files.files) if verify else []
        scores = files.load()
        result = fastpsr.describe(scores, executor=client)
    result |= {"verified": verified} if verify else {}
    show_json(result) if as_json else show(*contents.info(scores, result, verified))


@app.command(
    epilog=examples(
        "fit dev.h5 -o model.json",
        "fit scores.txt --key trials.txt --rule brier --prior 0.01 -o model.json",
        "fit a.txt b.txt --key key.tsv --by gender -o fusion.json",
    )
)
@grouped
def fit(
    files: Inputs,
    output: Output,
    weighting: Weighting,
    meaning: MeaningOptions,
    recipe: TrainingOptions,
    objective: ObjectiveOptions,
    elub: StoreElub = False,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Train a calibration, or for several systems a fusion."""
    from fastpsr.display import contents

    check_output(output, files.files)
    options: dict[str, Any] = vars(objective) | vars(recipe) | vars(meaning)
    with working(scheduler) as client:
        model = fastpsr.fit(weighting(files.load()), elub=elub, executor=client, **options)
        model.save(output)
    show_json(model.to_dict()) if as_json else show(*contents.model(model), f"Wrote {output}")


@app.command(
    epilog=examples(
        "apply model.json scores.txt -o llrs.txt", "apply model.json eval.h5 -o llrs.parquet"
    )
)
@grouped
def apply(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file that fit wrote.")],
    files: Inputs,
    output: Output,
    format: Annotated[
        str | None,
        text(
            "FORMAT",
            "same, store, parquet, bosaris or text. Default: by the output's name, else same.",
        ),
    ] = None,
    keep_nan: Annotated[bool, flag("--keep-nan", "Write NaN where a score is NaN.")] = False,
    elub: Annotated[bool, flag("--elub", "Clip the LLRs to the model's bounds.")] = False,
    log10: Log10 = False,
    as_json: Json = False,
) -> None:
    """Write LLRs for scores, in the input's own layout. No labels are needed."""
    check_output(output, [model, *files.files])
    with working():
        result = fastpsr.apply(
            fastpsr.load_model(model),
            *files.systems,
            output=output,
            format=format,  # type: ignore[arg-type]
            keep_nan=keep_nan,
            elub=elub,
            log10=log10,
            **files.options,
        )
    say("read", result["read"])
    show_json(result) if as_json else show(
        f"Wrote {result['n_trials']:,} {'base-10 ' * log10}LLRs to {output} ({result['format']})"
    )


@app.command(
    epilog=examples(
        "evaluate eval.h5 --model model.json",
        "evaluate scores.txt --key trials.txt --prior 0.05 --by gender",
        "evaluate scores.txt --key veri_test.txt --speaker-pattern '^[^/]+' --bootstrap 1000",
        "evaluate --tar same.txt --non different.txt --score-type log10",
    )
)
@grouped
def evaluate(
    files: Inputs,
    weighting: Weighting,
    meaning: MeaningOptions,
    points: Points,
    measures: Measures,
    model: ModelFile = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Measure LLRs: Cllr, EER, DCF and Cprimary, each beside its minimum."""
    from fastpsr.display import evaluations

    options: dict[str, Any] = points.options | vars(measures) | vars(meaning)
    with working(scheduler) as client:
        options["executor"] = client
        calibration = None if model is None else fastpsr.load_model(model)
        result = fastpsr.evaluate(weighting(files.load()), calibration, **options)
    show_json(result.to_dict()) if as_json else show(*evaluations.evaluation(result))


def written(scores: "fastpsr.Scores", output: str, as_json: bool) -> None:
    from fastpsr.display import contents

    names = ("n_tar", "n_non", "n_systems", "weighted", "simulated")
    result = {"output": output} | {name: getattr(scores, name) for name in names}
    show_json(result) if as_json else show(f"Wrote {output}: {contents.size(scores)}")
