"""How the LLRs and the report came about."""

from dataclasses import replace

from fastpsr._version import __version__
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.model import Model
from fastpsr.calibration.pav import PavModel
from fastpsr.calibration.spline import SplineModel
from fastpsr.display.contents import ranges_in_words, titled_parts
from fastpsr.errors import counted
from fastpsr.reporting.markup import Element, Subheading, Terms, Verbatim
from fastpsr.reporting.systems import Reported
from fastpsr.reporting.wording import Wording, sentence
from fastpsr.scores.scores import provenance_of


def method(systems: list[Reported], words: Wording) -> list[Element]:
    """The protocol, and each system's model."""
    protocols = dict.fromkeys(each.result.protocol for each in systems)
    elements: list[Element] = [
        f"The protocol is {each.name}: {each.statement}." for each in protocols if each
    ]
    if not any(each.model for each in systems):
        return [*elements, "No calibration was applied in making this report."]
    for each in systems:
        if len(systems) > 1:
            elements.append(Subheading(each.name))
        if each.model:
            elements += _model(each.model, each.n_outside, words)
        else:
            elements.append("No calibration was applied in making this report.")
    return elements


def record(systems: list[Reported], command: str | None) -> list[Element]:
    """What somebody would need to make the report again."""
    read = dict.fromkeys(each.scores.description for each in systems if each.scores.description)
    steps = dict.fromkeys(
        str(step)
        for each in systems
        for step in provenance_of(each.scores).steps
        if step.action and str(step) not in (command or "")
    )
    elements: list[Element] = [f"This report was made by fastpsr {__version__}, in Python."]
    if command:
        elements = [f"This report was made by fastpsr {__version__}, with:", Verbatim(command)]
    if read:
        elements += ["What it read:", *map(Verbatim, read)]
    if steps:
        elements += ["What had been done to the trials:", Verbatim(" ".join(steps))]
    return elements


def _model(model: Model, n_outside: int, words: Wording) -> list[Element]:
    parts = titled_parts(model, "Formula")
    entries = [(name, _formula(each, words)) for name, each in parts.items()]
    text = "The LLRs come from a calibration that was given, with no record of its training."
    notes = []
    if training := model.training:
        how = "PAV"
        if training.rule:
            how = f"the {training.rule.name} rule at prior {training.prior:.4g}"
        trials = words.classes(training.n_tar, training.n_non)
        if training.simulated:
            trials += " (simulated)"
        text = f"The LLRs come from a calibration that was fitted by {how} to {trials}."
        if training.score_low:
            entries.append(("Trained on", f"inputs from {ranges_in_words(training)}"))
        if training.steps:
            entries.append(("Training trials", " ".join(training.steps)))
        if training.regularize:
            entries.append(("Regularised", f"{training.regularize:g}"))
        notes = [sentence(words.reworded(f"in training, {note}")) for note in training.warnings]
    if model.elub:
        entries.append(("Its ELUB", words.bounds(model.elub)))
    if n_outside:
        notes.append(
            f"{counted(n_outside, 'trial')} had a score outside the range that the calibration "
            "was trained on, where an LLR rests on no data."
        )
    return [text, Terms(entries), *notes]


def _formula(model: Model, words: Wording) -> str:
    """That of the same model, scaled so that its LLRs are in the report's base."""
    if isinstance(model, AffineModel):
        scaled = replace(
            model, weights=model.weights / words.unit, offset=model.offset / words.unit
        )
        return f"{words.log} LR = {scaled._in_words().replace(' * ', ' × ')}"
    if isinstance(model, SplineModel):
        curve = replace(model, llrs=model.llrs / words.unit)._in_words()
        return f"{words.log} LR is {curve.replace(' * ', ' × ')}"
    if isinstance(model, PavModel):
        return f"{words.log} LR runs {replace(model, llrs=model.llrs / words.unit)._in_words()}"
    return "as in the model's file"
