"""Every command, on mutated tables, model files and options, gives a right answer or exits 2.

A harmless change must give the clean figures. After damage, an answer must be the oracle's for a
plain reading of the files, and files with no plain reading must be refused. A warning excuses
nothing. Refusing everything fails too, since every command must read a share of its cases.

FASTPSR_MUTATIONS=30 runs thirty times the cases. A failure names its seed, and the folder of that
name in the test's own folder has its files.
"""

import csv
import json
import math
import os
import random
import re
import shutil
import signal
import traceback
from collections.abc import Callable
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastpsr
from fastpsr.cli import commands  # noqa: F401  # they join the app
from fastpsr.cli.app import program
from tests import oracle, samples
from tests.cli import mutations
from tests.cli.mutations import Table
from tests.conftest import ROOT
from tests.identification import oracle as by_hand

pytestmark = pytest.mark.usefixtures("here")

TIMES = int(os.environ.get("FASTPSR_MUTATIONS", "1"))
PATIENCE = 120  # seconds, after which a case is taken to have hung
MOST_DRAWN = 100
FAIR_SHARE = 0.15  # of damaged files. About four in ten are still whole and plain
DATA = ROOT / "data"
PROGRAM = program()
PARSERS = PROGRAM.commands
ROWS = [
    {
        "enrol": row["e"],
        "test": f"{row['true']}-{row['i']}",
        "score": row["s"],
        "label": row["word"],
        "sex": row["sex"],
    }
    for row in samples.ROWS
]
SCORES, LABELS = samples.SCORES, samples.LABELS


def table(names, gap, *, has_header):
    names = names.split()
    return Table(names, [[row[name] for name in names] for row in ROWS], gap, has_header)


WHOLE = table("enrol test score label sex", ",", has_header=True)
LAYOUTS = [
    {"s": WHOLE},
    {"s": table("label sex enrol test score", "\t", has_header=True)},
    {"s": table("enrol test score label", " ", has_header=False)},
    {
        "s": table("enrol test score", " ", has_header=False),
        "k": table("enrol test label", " ", has_header=False),
    },
]


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


# What each command must give for some scores, or for a model's LLRs, and their labels.


def check_counts(found, scores, labels):
    assert (found["n_tar"], found["n_non"]) == (labels.sum(), (~labels).sum())


def check_info(found, scores, labels):
    if found["n_tar"] is None:  # which is right only if damage took the label out of a header
        names = re.findall(rb"\w+", Path("s").read_bytes().splitlines()[0])
        assert b"score" in names
        assert b"label" not in names
        assert found["n_trials"] == len(scores)
        sides = {"all": np.ones(len(scores), bool)}
    else:
        check_counts(found, scores, labels)
        sides = {"tar": labels, "non": ~labels}
    for name, side in sides.items():
        if len(finite := scores[side & np.isfinite(scores)]):
            facts = [found["systems"][0][name][fact] for fact in ("min", "mean", "max")]
            assert facts == close([finite.min(), finite.mean(), finite.max()])


def check_store(found, scores, labels):
    assert samples.contents(fastpsr.load(found["output"])) == samples.expected(scores, labels)


def check_fit(found, scores, labels):
    """The objective is the oracle's, and no step away from the model lowers it."""
    check_counts(found, scores, labels)
    if found["regularize"] or found["rule"] != "log":
        return  # an option asked for another objective
    if found.get("clip"):
        scores = scores.clip(-found["clip"], found["clip"])
    llrs = found["weights"][0] * scores + found["offset"]
    least = oracle.objective(llrs, labels, tau=found["tau"])
    assert found["objective"] == close(least)
    for near in (llrs + 1e-3, llrs - 1e-3, llrs * 1.001, llrs * 0.999):
        assert oracle.objective(near, labels, tau=found["tau"]) >= least * (1 - 1e-12)


def check_selection(found, scores, labels):
    check_fit(json.loads(Path(found["output"]).read_bytes()), scores, labels)


def check_llrs(found, llrs, labels):
    columns = pq.read_table(found["output"]).columns
    (written,) = [column for column in columns if column.type == pa.float64()]
    assert sorted(written.to_pylist()) == close(sorted(llrs))


def check_evaluation(found, llrs, labels):
    check_counts(found, llrs, labels)
    expected = oracle.Ranking(llrs, labels).metrics()
    expected["cllr"] = oracle.objective(llrs, labels) / math.log(2)
    assert {name: float(found[name]) for name in expected} == close(expected)


def check_errors(found, llrs, labels):
    check_counts(found, llrs, labels)
    accepted = llrs >= -found["tau"]
    assert found["misses"] == (labels & ~accepted).sum()
    assert found["false_alarms"] == (~labels & accepted).sum()


def check_comparison(found, llrs, labels):
    check_evaluation(found["first"], llrs, labels)


def check_table(found, llrs, labels):
    check_evaluation(found["rows"][0], llrs, labels)


def check_sweep(found, scores, labels):
    check_counts(found, scores, labels)
    ranking = oracle.Ranking(scores, labels)
    costs = [ranking.min_dcf(**point) for point in found["operating_points"]]
    assert found["min_c_primary"] == close(np.mean(costs))


def check_det(found, llrs, labels):
    """Every corner of the hull is among the plotted points."""
    with Path(found["csv"]).open(encoding="utf-8") as stream:
        points = np.array([[row["y"], row["x"]] for row in csv.DictReader(stream)], float)
    ranking = oracle.Ranking(llrs, labels)
    for corner in np.array(ranking.roc(ranking.blocks), float):
        assert np.isclose(points, corner, rtol=1e-9).all(axis=1).any()


def check_simulation(found, scores, labels):
    store = fastpsr.load(found["output"])
    assert (store.n_tar, store.n_non) == (found["n_tar"], found["n_non"])


def check_demo(found, scores, labels):
    fitted = [rule for rule in found["rules"] if rule["status"] == "ok"]
    assert all(rule["cllr"] >= found["min_cllr"] for rule in fitted)


def check_identification(found, llrs, labels):
    mated, _ = by_hand.searches([row["enrol"] for row in ROWS], llrs, labels)
    for each in found["ranks"]:
        assert each["rate"] == close(by_hand.cmc(mated, each["rank"]))


def check_accuracy(found, llrs, labels):
    folds = by_hand.accuracies(llrs, labels, [row["sex"] for row in ROWS], np.ones(len(ROWS)))
    assert found["mean"] == close(np.mean([accuracy for _, accuracy in folds]))


def check_backend(found, scores, labels):
    assert (found["n_vectors"], found["n_speakers"]) == (240, 40)
    assert fastpsr.load_backend(found["output"]).checksum == found["checksum"]


class Command(NamedTuple):
    line: str  # which reads scores from `s`, and a model from `m`
    check: Callable
    cases: int  # of each kind. Those that draw are slow


SPEAKERS = "--speaker-pattern ^[^-]+"
COMMANDS = {
    "info": Command("s", check_info, 30),
    "import": Command("s --output out.h5", check_store, 20),
    "fit": Command("s --output out", check_fit, 30),
    "apply": Command("m s --output out.parquet", check_llrs, 40),
    "evaluate": Command("s --model m", check_evaluation, 60),
    "errors": Command("s --model m", check_errors, 10),
    "compare": Command("s --model m --model clean --bootstrap 100", check_comparison, 10),
    "table": Command("s --model m", check_table, 10),
    "sweep": Command("s s --rule log --tau 0", check_sweep, 10),
    "select": Command(f"s {SPEAKERS} --rule log --tau 0 --output out", check_selection, 8),
    "cross-validate": Command(f"s {SPEAKERS} --folds 4 --output out.h5", check_counts, 8),
    "plot": Command("det s --model m --output out.svg --csv out.csv", check_det, 2),
    "report": Command("s --model m --output out.html", check_evaluation, 1),
    "simulate": Command("out.h5 --trials 1000", check_simulation, 20),
    "demo": Command("--trials 1000", check_demo, 1),
}
READ_TABLES = [name for name, command in COMMANDS.items() if "s" in command.line.split()]
READ_MODELS = [name for name, command in COMMANDS.items() if "m" in command.line.split()]

# Their oracles need more than the scores and the labels, so these get odd options on clean files.
VECTORS = f"--embeddings {DATA / 'dev_vectors.ark'} --speakers {DATA / 'utt2spk'}"
COMMANDS |= {
    "identify": Command("s --model m --probes enrol", check_identification, 20),
    "accuracy": Command("s --model m --folds sex", check_accuracy, 20),
    "backend": Command(f"{VECTORS} --output out.h5", check_backend, 10),
}
HALVE = json.dumps(fastpsr.AffineModel([0.5], 0).to_dict()).encode()


class Case(NamedTuple):
    files: dict[str, bytes]
    scores: np.ndarray | None  # as the command should see them, or None if there is no telling
    labels: np.ndarray | None
    harmless: bool = False
    option: tuple[str, ...] = ()
    must_warn: bool = False


def words_for(name, case):
    words = COMMANDS[name].line.split()
    if "k" in case.files and name != "apply":
        words += ["--dev-key", "k", "--test-key", "k"] if name == "sweep" else ["--key", "k"]
    if case.option and case.option[0] in words:
        at = words.index(case.option[0])
        del words[at : at + 2]
    return [name, "--json", *case.option, *words]


@contextmanager
def stopped_if_hung():
    def stop(*_):
        raise AssertionError("it did not end")

    earlier = signal.signal(signal.SIGALRM, stop)
    signal.alarm(PATIENCE)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, earlier)


def run_in(folder, cli, name, case):
    Path(folder).mkdir(exist_ok=True)
    for file, data in ({"s": WHOLE.encoded(), "m": HALVE, "clean": HALVE} | case.files).items():
        Path(folder, file).write_bytes(data)
    with chdir(folder), stopped_if_hung():
        return cli(*words_for(name, case))


def warnings_in(outcome):
    """The start of each, without its figures."""
    lines = [line for line in outcome.err.splitlines() if line.startswith("warning: ")]
    return {re.sub("[-0-9.,]+", "", line)[:40] for line in lines}


def judge(name, case, outcome, usual_warnings):
    if outcome.code == 2 and not case.harmless:
        assert outcome.err
        assert not outcome.out
        return
    found = outcome.json
    warned = warnings_in(outcome) - usual_warnings
    if case.harmless:
        assert not warned
    if case.must_warn:
        assert warned, "a trial was left out without a warning"
    has_plain_reading = case.scores is not None and (case.labels is not None or name == "apply")
    assert has_plain_reading, "it has no plain reading, and was not refused"
    with np.errstate(all="ignore"):
        COMMANDS[name].check(found, case.scores, case.labels)


def run_cases(cli, name, make_case, *, share, telling=20, clean=({},)):
    """Judge the seeded cases. At least one must be read, and at least `share` of them.

    Fewer than `telling` cases can all deserve a refusal. A command with so few gets more until
    it has read enough, up to MOST_DRAWN.
    """
    outcomes = [run_in("clean", cli, name, Case(files, None, None)) for files in clean]
    assert [outcome.code for outcome in outcomes] == [0] * len(clean), outcomes
    usual_warnings = set().union(*map(warnings_in, outcomes))
    failures, read, count = [], 0, COMMANDS[name].cases * TIMES
    for number in range(count if count >= telling else MOST_DRAWN):
        seed = f"{name}-{make_case.__name__}-{number}"
        case = make_case(name, random.Random(seed))
        try:
            outcome = run_in(seed, cli, name, case)
            with chdir(seed):
                judge(name, case, outcome, usual_warnings)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}:{place.lineno}"
            line = " ".join(word[:30] for word in words_for(name, case))
            failures.append(f"{seed}: {line}: {error!r:.200} at {where}")
        else:
            read += outcome.code == 0
            shutil.rmtree(seed)
        drawn = number + 1
        has_read_enough = read >= max(1, share * drawn)
        if drawn >= count and (has_read_enough or failures):
            break
    if failures:
        pytest.fail("\n".join([f"in {Path.cwd()}:", *failures]), pytrace=False)
    assert has_read_enough, f"{name} read only {read} of {drawn} cases"


def as_seen(name, scores):
    has_model = "m" in COMMANDS[name].line.split()
    return scores * 0.5 if has_model and scores is not None else scores


def harmless_table(name, rng):
    files = {file: mutations.saved_otherwise(of, rng) for file, of in rng.choice(LAYOUTS).items()}
    return Case(files, as_seen(name, SCORES), LABELS, harmless=True)


def damaged_table(name, rng):
    layout = rng.choice(LAYOUTS)
    files = {file: of.encoded() for file, of in layout.items()}
    victim = rng.choice(list(layout))
    files[victim] = mutations.damaged_table(layout[victim], rng)
    rows = mutations.read_rows(files["s"], layout["s"])
    read = ["s"] if name == "apply" else layout
    if "k" in read:
        rows = mutations.joined(rows, mutations.read_rows(files["k"], layout["k"]))
    scores = as_seen(name, mutations.read_scores(rows))
    labels = None if name == "apply" else mutations.read_labels(rows)
    hides_a_trial = any(mutations.hides_a_trial(files[file]) for file in read)
    return Case(files, scores, labels, must_warn=hides_a_trial)


def odd_option(name, rng):
    """Any option that takes a value, but for --scheduler, which would look for a server."""
    flags = [
        parameter.opts[0]
        for parameter in PARSERS[name].params
        if parameter.param_type_name == "option" and not parameter.is_flag
    ]
    flag = rng.choice([flag for flag in flags if flag != "--scheduler"])
    option = flag, rng.choice(mutations.ODD_TEXTS)
    if (name, flag) == ("apply", "--output"):
        option += "--format", "parquet"
    return Case({}, as_seen(name, SCORES), LABELS, option=option)


@pytest.mark.parametrize("name", READ_TABLES)
@pytest.mark.sampled
def test_a_table_saved_in_another_way_gives_the_clean_figures(name, cli):
    run_cases(cli, name, harmless_table, share=1)


@pytest.mark.parametrize("name", READ_TABLES)
@pytest.mark.sampled
def test_a_damaged_table_is_read_plainly_or_refused(name, cli):
    run_cases(cli, name, damaged_table, share=FAIR_SHARE)


@pytest.mark.parametrize("name", READ_MODELS)
@pytest.mark.sampled
def test_a_changed_model_file_is_read_plainly_or_refused(name, cli):
    Path("s").write_bytes(WHOLE.encoded())
    recipes = ["", "--rule pav", "--by sex --fallback", "--rule brier --elub"]
    recipes = recipes[: COMMANDS[name].cases * TIMES]  # each costs a clean run of the command
    models = [cli("fit", "s", "-o", "m", "--json", *recipe.split()).json for recipe in recipes]

    def changed_model(name, rng):
        harmless = rng.random() < 0.15
        change = mutations.model_saved_otherwise if harmless else mutations.damaged_model
        data = change(rng.choice(models), rng)
        return Case({"m": data}, mutations.read_llrs(data, ROWS), LABELS, harmless)

    clean = [{"m": json.dumps(model).encode()} for model in models]
    run_cases(cli, name, changed_model, share=FAIR_SHARE, clean=clean)


@pytest.mark.parametrize("name", [name for name in PARSERS if name != "compile"])  # it has no input
@pytest.mark.sampled
def test_an_odd_option_gives_a_right_answer_or_is_refused(name, cli):
    run_cases(cli, name, odd_option, share=0, telling=40)  # most of the values are nonsense
