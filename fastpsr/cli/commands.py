"""Every command: its options, its call into Python, and its result."""

import shlex
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import fastpsr
from fastpsr.cli import options
from fastpsr.cli.app import command
from fastpsr.cli.backend import Recipe, train
from fastpsr.cli.demo import compare_rules
from fastpsr.cli.identify import Measuring, Rates
from fastpsr.cli.inputs import (
    WeightedInputs,
    any_trials,
    load_model,
)
from fastpsr.cli.one_trial import OneTrial
from fastpsr.cli.options import Output, argument, flag, text
from fastpsr.cli.parsing import count
from fastpsr.cli.plot import Plot
from fastpsr.cli.reading import Inputs
from fastpsr.cli.report import Page, Plots, document_of, to_report
from fastpsr.cli.rows import EachSystem, against_baseline, shown_systems
from fastpsr.cli.table import TableInputs
from fastpsr.cli.table_output import TableOutput
from fastpsr.cli.terminal import Result, say
from fastpsr.cli.two_sets import TwoSets
from fastpsr.cli.worst import Listing
from fastpsr.display.grids import Part
from fastpsr.display.shown import write_rows
from fastpsr.engine.cluster import Client
from fastpsr.errors import InputError, counted
from fastpsr.support.atomic import check_output

if TYPE_CHECKING:
    from fastpsr.loading.gather import Trials

_TRY, _PREPARE, _CALIBRATE, _MEASURE, _PRESENT = "Try", "Prepare", "Calibrate", "Measure", "Present"


@command(_TRY, "demo", "demo --trials 120M")
def demo(
    trials: options.Trials = "2M",
    out: Annotated[str | None, text("DIR", "Keep the scores, models and report here.")] = None,
    seed: options.Seed = 0,
) -> Result:
    """Compare the paper's four rules on simulated scores.

    Each is fitted to one set, and measured on another.
    """
    return compare_rules(count(trials), out, seed)


@command(_TRY, "simulate dev.h5 --trials 120M", "simulate two.h5 --trials 1M --systems 2")
def simulate(
    output: Annotated[str, argument("OUT.h5", "The store to write.")],
    trials: options.Trials,
    systems: Annotated[int, Option(metavar="K", help="How many systems' scores to simulate.")] = 1,
    target_fraction: Annotated[float, Option(metavar="P", help="The share of targets.")] = 0.01,
    seed: options.Seed = 0,
) -> Result:
    """Write simulated scores."""
    size = count(trials)
    fastpsr.simulate(output, size, systems=systems, target_fraction=target_fraction, seed=seed)
    return _written(fastpsr.load(output), output)


@command(
    _PREPARE,
    "import scores.txt --key trials.txt -o dev.h5",
    "import a.txt b.txt --key key.tsv -o both.h5",
    "import --embeddings xvector.scp --key trials.txt -o cosines.tsv",
)
def import_(
    inputs: WeightedInputs,
    output: Output,
    format: Annotated[
        str | None,
        text(
            "FORMAT", "store, text, parquet or bosaris. Default: by the output's name, else store."
        ),
    ] = None,
) -> Result:
    """Convert scores and their key into one fast file.

    That file, a store, opens at once in every other command.
    """
    from fastpsr.writing.apply import save_trials

    trials = any_trials(inputs.files, inputs.weighting)
    save_trials(trials, output, format)
    return _written(trials, output)


@command(_PREPARE, "info dev.h5", "info scores.txt --key trials.txt", "info shards/ --verify")
def info(
    files: Inputs,
    verify: Annotated[bool, flag("--verify", "Check stores against their checksums.")] = False,
    executor: Client = None,
) -> Result:
    """Show how scores are read and what they hold."""
    from fastpsr.cli import contents
    from fastpsr.scores.describe import describe_trials

    verified = fastpsr.verify(*files.files) if verify else []
    trials = any_trials(files, options.Weighting())
    document = describe_trials(trials.tables, trials.provenance, executor, labelled=trials.labelled)
    if verify:
        document["verified"] = verified
    return Result(document, contents.info(document, verified))


@command(_PREPARE, "compile")
def compile_() -> Result:
    """Compile all kernels now, so that no first run waits.

    Run it while building a container's image, or before many jobs that share a cache. The cache is
    in NUMBA_CACHE_DIR if that is set, and serves this model of processor.
    """
    from fastpsr.experiments.rehearsals import compile_kernels

    done = compile_kernels()
    kernels, work = (
        counted(len(done["kernels"]), "kernel"),
        counted(done["n_compiled"], "compilation"),
    )
    return Result(done, [f"{kernels} are ready in {done['folder']}, after {work}."])


@command(
    _CALIBRATE,
    "backend --embeddings train.scp --speakers utt2spk -o plda.h5",
    "backend --embeddings train.scp --speakers utt2spk --adapt unlabelled.scp -o adapted.h5",
    "backend --embeddings train.scp --speakers utt2spk --kind cosine --cohort speakers "
    "--cohort-top 300 -o cosine.h5",
)
def backend(
    embeddings: Annotated[
        list[str], text("FILE", "The training vectors. Repeat it for the parts of one set.")
    ],
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="The back end to write.")],
    recipe: Recipe,
) -> Result:
    """Train PLDA, LDA or cosine scoring of embeddings.

    Other commands take the file as --backend.
    """
    return train(embeddings, recipe, output)


@command(
    _CALIBRATE,
    "fit dev.h5 -o model.json",
    "fit scores.txt --key trials.txt --rule brier --prior 0.01 -o model.json",
    "fit a.txt b.txt --key key.tsv --by gender -o fusion.json",
    "fit asv.tsv cm.tsv --key key.tsv --protocol asvspoof5-sasv --shape tandem -o tandem.json",
    "fit --embeddings xvector.scp --speakers utt2spk --cohort cohort.ark -o model.json",
)
def fit(
    inputs: WeightedInputs,
    output: Output,
    training: options.Training,
    *,
    fallback: Annotated[
        bool,
        flag(
            "--fallback",
            "With --by: use a pooled calibration for any value that has none of its own.",
        ),
    ] = False,
    objective: options.Objective,
    under: options.Protocol,
    elub: options.StoreElub = False,
    executor: Client = None,
) -> Result:
    """Train a calibration, or a fusion of several systems."""
    keywords = vars(objective) | vars(training) | under.options
    scores = inputs.under(under).load(wanted=_columns_for(training.shape))
    model = fastpsr.fit(scores, fallback=fallback, elub=elub, executor=executor, **keywords)
    model.save(output)
    return Result(model.to_dict(), [*_described(model, under), f"Wrote {output}"])


@command(
    _CALIBRATE,
    "apply model.json scores.txt -o llrs.txt",
    "apply model.json eval.h5 -o llrs.parquet",
    "apply model.json scores.txt --key trials.tsv --format nist -o submission.tsv",
    "apply model.json --value -2.3 --posterior 0.01",
)
def apply(
    model: Annotated[str, argument("MODEL", "A model file, from `fit` or `select`.")],
    files: Inputs,
    *,
    output: options.OutputOrPipe = "",
    writing: options.Writing,
    trial: OneTrial,
) -> Result:
    """Write LLRs for scores, or print one score's LR.

    The LLRs keep the input's own layout. No labels are needed.
    """
    trial.check(files, output, writing)
    calibration = fastpsr.load_model(model)
    if trial.value:
        return trial.result(calibration, writing)
    done = fastpsr.apply(
        calibration, *files.systems, output=output, **vars(writing), **files.options
    )
    say("read", done["read"])
    what = "base-10 LLRs" if writing.log10 else "LLRs"
    if writing.posterior:
        what = f"posteriors at prior {writing.posterior:g}"
    layout = "in the input's layout" if done["format"] == "same" else done["format"]
    return Result(done, [f"Wrote {done['n_trials']:,} {what} to {output} ({layout})"])


@command(
    _MEASURE,
    "evaluate eval.h5 --model model.json",
    "evaluate scores.txt --key trials.txt --prior 0.05 --by gender",
    "evaluate scores.txt --key veri_test.txt --speaker-pattern '^[^/]+' --bootstrap 1000",
    "evaluate --tar genuine.txt --non impostor.txt --at-fa 1e-3 --at-fa 1e-4",
    "evaluate cm.txt --protocol asvspoof2019 --asv asv.txt",
)
def evaluate(
    inputs: WeightedInputs,
    points: options.Points,
    fixed: options.FixedPoints,
    measures: options.Measures,
    failures: options.Failures,
    written: TableOutput,
    model: options.ModelFile = None,
    executor: Client = None,
) -> Result:
    """Measure Cllr, EER, DCF and Cprimary, with their minima.

    Under a spoofing --protocol it adds the t-DCF, the a-DCF and the t-EER.
    """
    written.check([*inputs.files.protected, *points.under.files, *filter(None, [model])])
    keywords = points.worded | fixed.options | vars(measures) | failures.options
    calibration = load_model(model)
    scores = inputs.under(points.under).load(calibration)
    result = fastpsr.evaluate(scores, calibration, executor=executor, **keywords)
    return written.result(result, scores._provenance.paths)


@command(
    _MEASURE,
    "identify scores.txt --key trials.txt --rank 1 --rank 10 --at-fpir 0.01",
    "identify scores.csv --matrix --label enrol,test --probes enrol",
    "identify --embeddings gallery.npz --test-embeddings probes.npz --speakers people.txt",
)
def identify(files: Inputs, rates: Rates, how: Measuring, executor: Client = None) -> Result:
    """Measure 1:N identification: ranks, and FNIR at an FPIR.

    A search is one probe against all the enrolments with which it has trials.
    """
    return how.result(fastpsr.identify, files, executor=executor, **rates.options)


@command(_MEASURE, "accuracy scores.txt --key pairs.txt", "accuracy pairs.csv --folds split")
def accuracy(
    inputs: WeightedInputs,
    how: Measuring,
    folds: Annotated[str, text("COL", "The column of folds. Default: fold.")] = "fold",
    executor: Client = None,
) -> Result:
    """Measure the accuracy over folds, as for LFW.

    Each fold is tested at the most accurate threshold of the other folds.
    """
    return how.result(fastpsr.accuracy, inputs, folds=folds, executor=executor)


@command(
    _MEASURE,
    "errors scores.txt --key trials.txt --model model.json --speaker-pattern '^[^/]+'",
    "errors llrs.h5 --prior 0.01 --top 100 --csv worst.csv",
)
def errors(
    inputs: WeightedInputs,
    listing: Listing,
    under: options.Protocol,
    model: options.ModelFile = None,
    as_json: options.Json = False,
) -> Result:
    """List the trials and the speakers that cost the most."""
    inputs_read = [*inputs.files.protected, *filter(None, [model, *under.files])]
    listing.check(inputs_read, as_json=as_json)
    calibration = load_model(model)
    keywords = listing.options | under.options
    scores = inputs.under(under).load(calibration)
    return listing.result(fastpsr.worst(scores, calibration, **keywords), scores, under.words)


@command(
    _CALIBRATE,
    "sweep dev.h5 eval.h5",
    "sweep dev.txt eval.txt --dev-key dev_key.txt --test-key eval_key.txt --by gender",
    "sweep dev.h5 eval.h5 --rule log --rule 3,1 --tau -8:0:1 --prior 0.05 --csv cells.csv",
)
def sweep(
    sets: TwoSets,
    training: options.Training,
    points: options.Points,
    *,
    grid: options.Grid,
    csv: Annotated[
        str | None, text("FILE", "Write the results as CSV or .xlsx; '-' prints them.")
    ] = None,
    executor: Client = None,
    as_json: options.Json = False,
) -> Result:
    """Train under a grid of rules and priors, and compare them.

    It trains on DEV, and measures the costs on TEST.
    """
    from fastpsr.scores.scores import provenance_of

    if csv == "-" and as_json:
        raise InputError("--csv - and --json would both print. Give --csv a file.")
    if csv and csv != "-":
        check_output(csv, [*sets.protected, *points.under.files])
    keywords = grid.options | points.options | vars(training)
    dev_scores, test_scores = sets.load(points.under, _columns_for(training.shape))
    result = fastpsr.sweep(dev_scores, test_scores, executor=executor, **keywords)
    if csv == "-":
        return Result(result.to_dict(), result.to_csv().splitlines())
    if csv:
        paths = provenance_of(dev_scores).paths + provenance_of(test_scores).paths
        write_rows(csv, result._rows(), paths)
    return Result(result.to_dict(), result._page(points.under.words).parts)


@command(
    _PRESENT,
    "plot det a.txt b.txt --key trials.txt -o det.pdf",
    "plot det scores.txt --key trials.txt --meta gender=utt2gender --by test_gender -o det.pdf",
    "plot roc faces.csv --xlim 0.001,10 --ylim 90,100 --width 3.5 -o roc.pdf",
    "plot tippett llrs.csv --crossing --elub --target-name 'same source' -o tippett.pdf",
    "plot pav eval.h5 --model log.json --model brier.json -o pav.svg --csv points.csv",
    "plot omega --rule log --rule brier --tau 0,-6 -o omega.png",
    "plot cmc scores.txt --key trials.txt -o cmc.pdf",
    "plot sweep sweep.json -o sweep.pdf",
)
def plot(asked: Plot, executor: Client = None) -> Result:
    """Draw a DET, Tippett or other plot as PNG, SVG or PDF.

    It has a curve for each input, model or value of --by.

    'sweep' takes what sweep --json printed. 'omega' takes no input, only --rule and --tau.
    """
    ax = asked.draw(executor)
    fastpsr.plots.save(ax, asked.output)
    if asked.csv:
        fastpsr.plots.export(ax, asked.csv)
    return Result({"output": asked.output, "csv": asked.csv}, [f"Wrote {asked.output}"])


@command(
    _PRESENT,
    "report eval.h5 --model model.json -o report.html",
    "report scores.txt --key key.tsv --by gender --protocol voxsrc -o report.html",
    "report a.txt b.txt --key key.tsv --title 'Two systems' --base e -o report.html",
    "report faces.csv --terms biometrics --at-fa 1e-3 --by group -o report.html",
    "report llrs.h5 --terms forensic --sources firearm --notes propositions.txt -o report.html",
)
def report(
    inputs: WeightedInputs,
    output: Output,
    points: options.Points,
    fixed: options.FixedPoints,
    measures: options.Measures,
    failures: options.Failures,
    page: Page,
    plots: Plots,
    *,
    model: Annotated[list[str] | None, text("FILE", "Apply this model. Repeatable.")] = None,
    each_system: EachSystem = False,
    executor: Client = None,
) -> Result:
    """Write a summary, tables and plots as one HTML file.

    It shows one system, or several.
    """
    keywords = points.worded | fixed.options | vars(measures) | failures.options
    keywords |= page.options | plots.options
    keywords["command"] = shlex.join(["fastpsr", *sys.argv[1:]])
    inputs = inputs.under(points.under)
    scores, calibration = to_report(inputs, model or [], each_system=each_system)
    result = fastpsr.report(scores, output, calibration, executor=executor, **keywords)
    return Result(document_of(result) | {"output": output}, [f"Wrote {output}"])


@command(
    _CALIBRATE,
    "select dev.h5 --prior 0.01 -o model.json",
    "select dev.txt --key trials.txt --speaker-pattern '^[^/]+' --protocol voxsrc -o m.json",
)
def select(
    inputs: WeightedInputs,
    points: options.Points,
    *,
    output: Output = "",
    grid: options.Grid,
    shape: Annotated[
        str | None, text("SHAPE", "Try only lines (affine), or only curves (spline).")
    ] = None,
    criterion: Annotated[
        str, text("dcf|cllr", "Choose by the DCF at the operating points (the default), or Cllr.")
    ] = "dcf",
    folds: Annotated[int, text("K", "How many folds to split the speakers into. Default: 6.")] = 6,
    validation: options.CrossValidation,
    elub: options.StoreElub = False,
    executor: Client = None,
) -> Result:
    """Choose the calibration for your operating points.

    It chooses by cross-validation, and says why.
    """
    keywords: dict[str, Any] = grid.options | points.options | vars(validation)
    keywords |= {"shape": shape, "criterion": criterion}
    result = fastpsr.select(
        inputs.under(points.under).load(), folds=folds, elub=elub, executor=executor, **keywords
    )
    if output:
        result.model.save(output)
    parts = [*result._page(points.under.words).parts, "", *_described(result.model, points.under)]
    parts.append(f"Wrote {output}" if output else "To keep the model, add -o FILE.")
    return Result(result.to_dict() | {"output": output or None}, parts)


@command(
    _MEASURE,
    "compare a.txt b.txt --key key.tsv --speakers enrol_id,test_id",
    "compare eval.h5 --model log.json --model brier.json --prior 0.01",
    "compare a.txt b.txt --key key.tsv --baseline a.txt --model fusion.json",
)
def compare(
    inputs: WeightedInputs,
    points: options.Points,
    fixed: options.FixedPoints,
    failures: options.Failures,
    written: TableOutput,
    model: Annotated[
        list[str] | None,
        text(
            "FILE", "Give two models, or one with --baseline. With none, two systems are compared."
        ),
    ] = None,
    baseline: Annotated[
        str | None, text("NAME", "One system, by name or number, to compare with a fusion.")
    ] = None,
    bootstrap: Annotated[
        int, text("N", "How many times to resample the speakers. Default: 1000.")
    ] = 1000,
    seed: options.Seed = 0,
    confidence: options.Confidence = 0.95,
    elub: options.ClipToElub = None,
    executor: Client = None,
) -> Result:
    """Compare two systems or models on the same trials.

    Each difference has an interval.
    """
    written.check([*inputs.files.protected, *points.under.files, *(model or ())])
    keywords = points.worded | fixed.options | failures.options
    keywords |= {"bootstrap": bootstrap, "seed": seed, "confidence": confidence, "elub": elub}
    inputs = inputs.under(points.under)
    if baseline is not None:
        scores, names, pair = against_baseline(inputs, model or [], baseline)
    else:
        scores, sides = shown_systems(inputs, model or [])
        names = [name for name, _ in sides]
        pair = [system.model for _, system in sides] if model else [None, None]
    result = fastpsr.compare(scores, pair, executor=executor, **keywords)
    return written.result(replace(result, _names=tuple(names)), scores._provenance.paths)


@command(
    _PRESENT,
    "table a.txt b.txt c.txt --key trials.txt --metrics eer,min_dcf --prior 0.05",
    "table a.txt b.txt --key key.tsv --model fusion.json --bootstrap 1000 -o results.tex",
    "table a.txt b.txt --key vox1_o.txt --key vox1_e.txt --key vox1_h.txt --set O,E,H",
    "table a_{set}.txt b_{set}.txt --key {set}_key.tsv --set dev,eval -o results.csv",
    "table cm.txt --against attack --by codec --down attack --metrics eer -o eers.xlsx",
)
def table(
    inputs: TableInputs,
    fixed: options.FixedPoints,
    measures: options.Measures,
    failures: options.Failures,
    written: TableOutput,
    metrics: Annotated[
        str | None, text("KEYS", "The columns to show, such as eer,min_dcf,cllr.")
    ] = None,
    digits: Annotated[
        int, text("N", "Decimal places of costs. Percentages get two fewer. Default: 4.")
    ] = 4,
    baseline: Annotated[
        str | None,
        text("NAME", "With --bootstrap: the row to compare the others with. Default: the first."),
    ] = None,
    down: Annotated[
        str | None, text("COL", "Put this condition down the side, and --by across the top.")
    ] = None,
    executor: Client = None,
) -> Result:
    """Measure several systems, models and fusions as one table.

    It is printed, or written as CSV, Markdown, LaTeX or an Excel workbook.
    """
    written.check(inputs.protected)
    systems, keywords, paths = inputs.load()
    keywords |= fixed.options | vars(measures) | failures.options | {"down": down}
    result = fastpsr.table(
        systems, metrics=metrics, digits=digits, baseline=baseline, executor=executor, **keywords
    )
    return written.result(result, paths)


@command(
    _CALIBRATE,
    "cross-validate pairs.csv --speakers suspect,trace -o llrs.h5",
    "cross-validate pairs.csv --speakers suspect,trace --log10 -o llrs.csv",
)
def cross_validate(
    inputs: WeightedInputs,
    output: Output,
    objective: options.Objective,
    *,
    shape: options.Shape = "affine",
    folds: Annotated[
        int | None,
        text("K", "Split the speakers into K folds. Default: leave out each trial's own speakers."),
    ] = None,
    under: options.Protocol,
    validation: options.CrossValidation,
    elub: Annotated[
        bool, flag("--elub", "Limit each LLR to the range that its training trials support.")
    ] = False,
    log10: options.Log10 = False,
) -> Result:
    """Write cross-validated LLRs.

    Each trial's LLR is from a calibration that has not seen its speakers.
    """
    keywords: dict[str, Any] = vars(objective) | vars(validation) | under.options
    keywords |= {"shape": shape, "folds": folds, "elub": elub, "log10": log10}
    scores = inputs.under(under).load(wanted=_columns_for(shape))
    llrs = fastpsr.cross_validate(scores, **keywords)
    fastpsr.save(llrs, output)
    return _written(llrs, output)


def _columns_for(shape: str) -> tuple[str, ...]:
    """The score columns that a model of this shape takes from a file that has several."""
    return ("asv-score", "cm-score") if shape == "tandem" else ()


def _described(model: "fastpsr.Model", under: options.Protocol) -> list[Part]:
    from fastpsr.cli import contents

    return contents.model(model, under.words)


def _written(written: "fastpsr.Scores | Trials", output: str) -> Result:
    from fastpsr.cli import contents
    from fastpsr.scores.describe import size_of
    from fastpsr.writing.apply import trials_of

    trials = trials_of(written) if isinstance(written, fastpsr.Scores) else written
    size = size_of(trials.tables, trials.provenance, labelled=trials.labelled)
    return Result({"output": output} | size, [f"Wrote {output}: {contents.size(size)}"])
