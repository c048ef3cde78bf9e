"""Printed descriptions of a model and of a score set."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from fastpsr.calibration.describing import ranges_in_words, titled_parts
from fastpsr.calibration.model import Model, PlainModel
from fastpsr.display.grids import Grid, Part
from fastpsr.display.phrases import bounds_in_words, trials
from fastpsr.errors import counted, listed
from fastpsr.notes.terms import DETECTION, Terms
from fastpsr.trials.meaning import IN_WORDS

_CLASSES = {"tar": "target", "non": "non-target", "all": "all"}


def model(model: Model, terms: Terms = DETECTION) -> list[Part]:
    models = titled_parts(model, "LLR")
    rows = [
        [name, each._in_words()] for name, each in models.items() if isinstance(each, PlainModel)
    ]
    if not (record := model.training):  # it was made by hand
        return [Grid.of((), rows, left=2)]
    rows.append(["Objective", f"{record.objective:.8g}"])
    if record.score_low:
        rows.append(["Training range", ranges_in_words(model, record)])
    rows += [["Scores", str(scoring)] for scoring in record.scorings if scoring]
    if model.elub:
        rows.append(["ELUB", bounds_in_words(*model.elub)])
    if record.steps:
        rows.append(["Trials", " ".join(record.steps)])
    if record.regularize:
        rows.append(["Regularised", f"{record.regularize:g}"])
    passes = str(record.passes)
    records = [each.training for each in models.values() if each.training]
    if steps := [each.convergence.step for each in records if each.convergence]:
        passes += f" over the data; converged to within {max(steps):.0e}"
    rows.append(["Passes", passes])
    method = "the PAV calibrator"
    if record.rule:
        method = f"rule {record.rule.name} at prior {record.prior:.4g}"
    return [f"Fitted {method} to {trials(record, terms)}", "", Grid.of((), rows, left=2), ""]


def size(found: Mapping[str, Any]) -> str:
    """The size of a score set in words, from the result of `size_of`."""
    if found["n_tar"] is None:
        text = f"{counted(found['n_trials'], 'trial')} with no labels"
        return text + (f", of {found['n_systems']} systems" if found["n_systems"] > 1 else "")
    return trials(SimpleNamespace(**found), systems=found["n_systems"])


def info(result: dict[str, Any], verified: list[str]) -> list[Part]:
    """`result` is what `describe_trials` returned."""
    head, rows = ["system", "class", "lowest", "mean", "highest", "NaN", "infinite"], []
    units = []
    for number, system in enumerate(result["systems"], 1):
        title = system["name"] if len(result["systems"]) > 1 and system["name"] else str(number)
        if known := _what_it_is(system):
            units.append(f"System {title}: {known}")
        for key in (key for key in _CLASSES if key in system):
            facts = system[key]
            values = [
                "-" if facts[k] is None else f"{facts[k]:.6g}" for k in ("min", "mean", "max")
            ]
            counts = [f"{facts[k]:,}" for k in ("n_nan", "n_infinite")]
            rows.append([title, _CLASSES[key], *values, *counts])
    lines: list[Part] = [size(result), *units, "", Grid.of(head, rows, left=2)]
    if verified:
        lines += ["", f"Every byte of {counted(len(verified), 'store')} matches its checksum."]
    if result["ids"]:
        lines += ["", f"Ids: {listed(result['ids'])}"]
    conditions = [
        [name, "numbers, or too many values to list" if values is None else listed(values, 6)]
        for name, values in result["conditions"].items()
    ]
    if conditions:
        lines += ["", Grid.of(["column", "values"], conditions, left=2)]
    return lines


def _what_it_is(system: Mapping[str, Any]) -> str:
    facts = [IN_WORDS[system["score_type"]]] if system["score_type"] else []
    if system["calibrated"]:
        facts.append("made by a model")
    if system["reverse"]:
        facts.append("lower means target")
    return ", ".join(facts)
