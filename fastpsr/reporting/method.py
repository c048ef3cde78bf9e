"""How the LLRs and the report came about."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from fastpsr._version import __version__
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.describing import ranges_in_words, titled_parts
from fastpsr.calibration.model import Model
from fastpsr.calibration.pav import PavModel
from fastpsr.calibration.spline import SplineModel
from fastpsr.calibration.tandem import TandemModel
from fastpsr.display.phrases import joined
from fastpsr.display.shown import for_a_reader
from fastpsr.notes.note import Note, as_note
from fastpsr.notes.terms import capital
from fastpsr.reporting.markup import Definitions, Element, Subheading, Verbatim
from fastpsr.reporting.systems import Reported
from fastpsr.reporting.wording import Wording
from fastpsr.scores.scores import provenance_of
from fastpsr.support.paths import checksums
from fastpsr.trials.meaning import IN_WORDS
from fastpsr.trials.provenance import Action, Step, steps_in


def method(systems: list[Reported], words: Wording, told: Sequence[str]) -> list[Element]:
    """The protocol, and each system's trials and calibration. `told` is not repeated."""
    protocols = dict.fromkeys(each.result.protocol for each in systems)
    elements: list[Element] = [
        f"The protocol is {each.name}: {each.statement}." for each in protocols if each
    ]
    each_own = [_system(each, words, told) for each in systems]
    if all(own == each_own[0] for own in each_own):
        return elements + each_own[0]
    for each, own in zip(systems, each_own, strict=True):
        elements += [Subheading(each.name), *own]
    return elements


def _system(system: Reported, words: Wording, told: Sequence[str]) -> list[Element]:
    provenance, how = provenance_of(system.scores), system.result.method
    elements: list[Element] = []
    if steps := _steps(provenance.steps):
        elements.append(words.terms.say("The {trials} were ") + f"{steps}.")
    elements += [f"The scores are {each.scoring}." for each in provenance.systems if each.scoring]
    if system.is_reversed or system.is_raw:
        direction, side = ("Lower", "most") if system.is_reversed else ("Higher", "least")
        elements.append(
            f"{direction} scores were taken to mean {words.tar}, so a {words.terms.trial} is "
            f"accepted if its score is at {side} the threshold."
        )
    if not how:
        return [*elements, _as_they_are(system)]
    text = f"The LLRs come from {how.in_words(words.terms)}."
    if how.held_out:
        unit = "trial" if how.held_out == "trials" else "speaker"
        found = f", {words.terms.from_ids}" * (how.held_out == "ids")
        text += f" The cross-validation was over {words.terms.counted(how.units, unit)}{found}."
    elif how.n_tar:
        text += f" It was trained on {words.classes(how.n_tar, how.n_non)}."
    if not system.model:
        return [*elements, f"{text} The file of LLRs records this."]
    return [*elements, text, *_model(system.model, system, words, told)]


def _as_they_are(system: Reported) -> str:
    if system.is_raw:
        return "The scores were measured as they are."
    unit = IN_WORDS[system.score_type]
    return (
        f"The scores were read as {unit}, and were not calibrated again. Their files do not record "
        "how they were calibrated."
    )


def _steps(steps: Sequence[Step]) -> str:
    phrases = {
        Action.WHERE: "limited to those with {}",
        Action.WEIGHT: "weighted by {}",
        Action.EQUALIZE: "weighted so that each {} counts equally",
        Action.PROTOCOL: "chosen and weighted by the protocol {}",
    }
    done = [phrases[each.action].format(each.argument) for each in steps if each.action in phrases]
    return joined(done) if done else ""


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


def record(systems: list[Reported], files: Sequence[str]) -> list[Element]:
    """The Record section: the version, and checksums with which a reader can check the inputs."""
    made = (
        f"This report was made by fastpsr {__version__}. The command and the way that the files "
        "were read are recorded in its HTML code."
    )
    if not (lines := checksums(files)):
        return [f"{made} Its scores were not read from files, and so have no checksums."]
    elements: list[Element] = [
        made,
        "The SHA-256 checksums of its input files:",
        *map(Verbatim, lines),
    ]
    methods = filter(None, (each.result.method for each in systems))
    if earlier := dict.fromkeys(
        line for each in methods for line in each.inputs if line not in lines
    ):
        elements += ["The LLRs were cross-validated from these files:", *map(Verbatim, earlier)]
    return elements


def _model(model: Model, system: Reported, words: Wording, told: Sequence[str]) -> list[Element]:
    entries = [(name, _formula(own, words)) for name, own in titled_parts(model, "Formula").items()]
    notes = []
    if training := model.training:
        if training.score_low:
            entries.append(("Training range", ranges_in_words(model, training)))
        kinds = ["simulated"] * training.simulated + [_steps(steps_in(training.steps))]
        if any(kinds):
            entries.append((words.terms.say("Training {trials}"), ", ".join(filter(None, kinds))))
        notes = [
            as_note(note)._within("in training")
            for note in training.warnings
            if for_a_reader([as_note(note)], words.terms)[0] not in told
        ]
    if model.elub:
        entries.append(("Its ELUB", words.bounds(model.elub)))
    if system.n_outside:
        total = system.result.n_tar + system.result.n_non
        notes.append(Note("outside", n=system.n_outside, total=total))
    return [Definitions(entries), *map(capital, for_a_reader(notes, words.terms))]


def _formula(model: Model, words: Wording) -> str:
    """The model's formula, scaled so that its LLRs are in the report's base."""
    if isinstance(model, AffineModel):
        scaled = replace(
            model, weights=model.weights / words.unit, offset=model.offset / words.unit
        )
        return f"{words.log} LR = {scaled._in_words().replace(' * ', ' × ')}"
    if isinstance(model, SplineModel):
        curve = replace(model, llrs=model.llrs / words.unit)._in_words()
        return f"{words.log} LR is {curve.replace(' * ', ' × ')}"
    if isinstance(model, TandemModel):  # whose formula is plain only in natural logs
        return f"ln LR = {model._in_words().replace(' * ', ' × ')}"
    if isinstance(model, PavModel):
        return f"{words.log} LR runs {replace(model, llrs=model.llrs / words.unit)._in_words()}"
    return "as in the model's file"
