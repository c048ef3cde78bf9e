"""All that a user's program can depend on, as plain data.

`python -m tests.released.surface > tests/released/COMMIT.json` records a release.
"""

import contextlib
import importlib
import inspect
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

MODULES = "fastpsr", "fastpsr.plots", "fastpsr.estimator"
DATA = Path(__file__).parents[2] / "data"

DEV = "data/dev_scores.txt --key data/dev_key.txt"
TEST = "data/eval_scores.txt --key data/eval_key.txt"
VECTORS = "--embeddings data/dev_vectors.ark --speakers data/utt2spk"
COHORT = "--centre data/cohort_vectors.ark --cohort data/cohort_vectors.ark --cohort-top 50"
TANDEM = "--protocol asvspoof2019 --asv data/asv.txt --against attack"
MEASURES = "--model affine.json --by gender --bootstrap 50 --elub --protocol voxsrc"

# In order: some read what earlier ones wrote. Between them they fill every optional key.
RUNS = [
    "demo --trials 20k",
    "simulate simulated.h5 --trials 1000",
    f"import {DEV} -o dev.h5",
    "info dev.h5 --verify",
    "fit dev.h5 --elub -o affine.json",
    "fit dev.h5 --rule pav -o pav.json",
    "fit dev.h5 --by gender -o conditional.json",
    "apply affine.json data/eval_scores.txt -o llrs.txt",
    f"evaluate {TEST} {MEASURES}",
    f"report {TEST} {MEASURES} -o report.html",
    f"compare {TEST} --model affine.json --model pav.json --bootstrap 50",
    "sweep dev.h5 dev.h5 --rule log --tau 0 --by gender --protocol voxsrc",
    "select dev.h5 --rule brier --tau 0 --protocol voxsrc -o selected.json",
    "cross-validate dev.h5 --folds 3 -o validated.h5",
    "plot det dev.h5 --model affine.json -o det.png --csv det.csv",
    "fit dev.h5 --shape spline -o spline.json",
    "apply spline.json --value 2 --posterior 0.01",
    f"evaluate {TEST} --model spline.json --at-fa 0.01 --at-miss 0.1 --threshold 0 --bootstrap 50",
    f"evaluate data/cm_a.txt {TANDEM}",
    "evaluate data/asv.txt --protocol asvspoof5-sasv",
    f"errors {TEST} --model affine.json --top 3",
    f"table data/cm_a.txt data/cm_b.txt {TANDEM} --bootstrap 50",
    f"fit {VECTORS} {COHORT} --quality min_length -o cosine.json",
    f"info {VECTORS} {COHORT}",
]


def python_names():
    """Each public function, class, method and attribute, with its parameters."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            item, title = getattr(module, name), f"{module.__name__}.{name}"
            found[title] = parameters(item)
            if inspect.isclass(item):
                found |= {f"{title}.{key}": value for key, value in members(item).items()}
                found |= {f"{title} is a {base}": [] for base in public_bases(item)}
    return found


def members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("fastpsr")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    return {
        name: parameters(getattr(cls, name, None))
        for name in sorted(names)
        if not name.startswith("_") and not name.endswith("_request")  # scikit-learn adds those
    }


def public_bases(cls):
    public = importlib.import_module("fastpsr").__all__
    return [
        base.__name__
        for base in cls.__mro__[1:-1]
        if base.__name__ in public or base.__module__ == "builtins"
    ]


def parameters(item):
    """'name', '*name' or 'name=default' for each, with '*' before those that are keyword-only."""
    if not callable(item) or (inspect.isclass(item) and issubclass(item, BaseException)):
        return []
    words = []
    for each in inspect.signature(item).parameters.values():
        if each.name.startswith("_") or each.name == "self":
            continue
        if each.kind is each.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        words.append(str(each.replace(annotation=each.empty)))
    return words


def commands():
    """Each command's arguments in order, and its flags."""
    from fastpsr import cli

    for module in Path(cli.__file__).parent.glob("[a-z]*.py"):
        importlib.import_module(f"fastpsr.cli.{module.stem}")
    program = typer.main.get_command(sys.modules["fastpsr.cli.app"].app)
    found = {}
    for name, command in {"": program, **program.commands}.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        found[name] = {
            "arguments": [f"{each.nargs} {each.required}" for each in arguments],
            "flags": {
                flag: describe_flag(each)
                for each in command.params
                if each not in arguments
                for flag in each.opts
            },
        }
    return found


def describe_flag(option):
    kind = "switch" if option.is_flag else "values" if option.multiple else "value"
    return f"required {kind}" if option.required else f"{kind}, by default {option.default!r}"


def json_keys(run):
    """The keys that each of RUNS prints. `run` takes a command's words and returns its JSON."""
    shutil.copytree(DATA, "data")
    return {line: sorted(set(keys_in(run(*shlex.split(line), "--json")))) for line in RUNS}


def keys_in(value, path=""):
    """Each key by its path, with the type of its value unless that is null."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys_in(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys_in(item, f"{path}[]")
    elif value is not None:
        kinds = {bool: "boolean", int: "number", float: "number", str: "string"}
        yield f"{path}: {kinds[type(value)]}"


def _in_a_process(*words):
    done = subprocess.run([sys.executable, "-m", "fastpsr", *words], capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


if __name__ == "__main__":
    surface = {"python": python_names(), "commands": commands()}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        surface["json"] = json_keys(_in_a_process)
    print(json.dumps(surface, indent=1))
