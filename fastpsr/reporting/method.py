"""How the LLRs and the report came about."""

import hashlib
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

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

_MOST_CHECKSUMS = 50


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


def files_named(command: str | None, systems: list[Reported]) -> list[str]:
    """Any paths in the command, and the files that the models were trained on."""
    try:
        words = shlex.split(command or "")
    except ValueError:
        words = (command or "").split()
    parts = {part for word in words for part in (word, *re.split("^-o|[=,:]", word))}
    paths = [part for part in parts if os.sep in part and os.path.isdir(_top_of(part))]  # noqa: PTH112
    return [*paths, *(path for each in systems if each.model for path in each.model._inputs)]


def _top_of(path: str) -> str:
    """The folder in which a file lies, or a glob starts."""
    return os.path.dirname(re.split(r"[*?\[]", path.rstrip(os.sep))[0])  # noqa: PTH120


def record(systems: list[Reported], command: str | None, files: Sequence[str]) -> list[Element]:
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
    if lines := _checksums(files):
        elements += ["The SHA-256 checksums of those files:", *map(Verbatim, lines)]
    if steps:
        elements += ["What had been done to the trials:", Verbatim(" ".join(steps))]
    return elements


def _checksums(files: Sequence[str]) -> list[str]:
    """As `sha256sum` prints them. A pipe cannot be read again, and so has none."""

    def line(path: str) -> str:
        with Path(path).open("rb") as stream:
            return f"{hashlib.file_digest(stream, 'sha256').hexdigest()}  {path}"

    plain = [path for path in dict.fromkeys(files) if Path(path).is_file()]
    rest = len(plain) - _MOST_CHECKSUMS
    more = [f"and {counted(rest, 'more file')}"] if rest > 0 else []
    return [*map(line, plain[:_MOST_CHECKSUMS]), *more]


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
