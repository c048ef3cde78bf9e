"""What a model and a score set hold."""

from collections.abc import Mapping
from typing import Any

from fastpsr.calibration.conditional import ConditionalModel
from fastpsr.calibration.model import Model, PlainModel
from fastpsr.display.parts import Part, TextTable, bounds_in_words, trials
from fastpsr.errors import counted, listed
from fastpsr.trials.scores import Scores


def model(model: Model) -> list[Part]:
    parts: Mapping[str, Model] = {"LLR": model}
    if isinstance(model, ConditionalModel):
        parts = {f"{','.join(model.by)} = {value}": each for value, each in model.models.items()}
    rows = [
        [name, part._in_words()] for name, part in parts.items() if isinstance(part, PlainModel)
    ]
    if not (record := model.training):  # it was made by hand
        return [TextTable(rows, left=2, header=False)]
    rows.append(["Objective", f"{record.objective:.8g}"])
    if record.score_low:
        ends = zip(record.score_low, record.score_high, strict=True)
        rows.append(["Trained on", ", ".join(f"{low:.6g} to {high:.6g}" for low, high in ends)])
    if model.elub:
        rows.append(["ELUB", bounds_in_words(model.elub)])
    if record.steps:
        rows.append(["Trials", " ".join(record.steps)])
    if record.regularize:
        rows.append(["Regularised", f"{record.regularize:g}"])
    rows.append(["Passes", str(record.passes)])
    records = [part.training for part in parts.values() if part.training]
    if steps := [each.convergence.step for each in records if each.convergence]:
        rows[-1][1] += f"; a further step would change a parameter by {max(steps):.0e}"
    method = "the PAV calibrator"
    if record.rule:
        method = f"rule {record.rule.name} at prior {record.prior:.4g}"
    data = trials(record.n_tar, record.n_non, simulated=record.simulated, weighted=record.weighted)
    return [f"Fitted {method} to {data}", "", TextTable(rows, left=2, header=False), ""]


def size(scores: Scores) -> str:
    kinds = {"simulated": scores.simulated, "weighted": scores.weighted}
    return trials(scores.n_tar, scores.n_non, scores.n_systems, **kinds)


def info(scores: Scores, result: dict[str, Any], verified: list[str]) -> list[Part]:
    """`result` is what `describe` says of the scores."""
    rows = [["system", "class", "lowest", "mean", "highest", "NaN", "infinite"]]
    for number, system in enumerate(result["systems"], 1):
        for name, key in (("target", "tar"), ("non-target", "non")):
            part = system[key]
            values = ["-" if part[k] is None else f"{part[k]:.6g}" for k in ("min", "mean", "max")]
            rows.append(
                [str(number), name, *values, f"{part['n_nan']:,}", f"{part['n_infinite']:,}"]
            )
    lines: list[Part] = [size(scores), "", TextTable(rows, left=2)]
    if verified:
        lines += ["", f"Every byte of {counted(len(verified), 'store')} matches its checksum."]
    if result["ids"]:
        lines += ["", f"Ids: {listed(result['ids'])}"]
    conditions = [
        [name, "numbers, or too many values to list" if values is None else listed(values, 6)]
        for name, values in result["conditions"].items()
    ]
    return lines + (
        ["", TextTable([["column", "values"], *conditions], left=2)] if conditions else []
    )
