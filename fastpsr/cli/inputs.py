"""From the files that a command names to weighted scores, models and named systems."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import fastpsr
from fastpsr.cli import options
from fastpsr.cli.options import Weighting
from fastpsr.cli.reading import Inputs
from fastpsr.cli.terminal import say
from fastpsr.errors import InputError, NoLabels

if TYPE_CHECKING:
    from fastpsr.evaluation.systems import Side
    from fastpsr.loading.gather import Trials


@dataclass
class WeightedInputs:
    """One set of scores, as most commands take it."""

    files: Inputs
    weighting: Weighting

    def under(self, protocol: options.Protocol) -> "WeightedInputs":
        return replace(self, files=self.files.under(protocol))

    def unnamed(self) -> "WeightedInputs":
        return replace(self, files=replace(self.files, name=None))

    def load(self, *models: "fastpsr.Model | None") -> "fastpsr.Scores":
        return self.weighting(self.files.load(*models))


def any_trials(files: Inputs, weighting: Weighting) -> "Trials":
    """For the commands that can do without labels. A pipe cannot be read a second time."""
    from fastpsr.loading.gather import gather
    from fastpsr.loading.options import Options
    from fastpsr.scores.load import scores_of
    from fastpsr.scores.scores import provenance_of, source_of

    options = Options.parse(files.systems, files.options)
    try:
        trials = gather(options, labelled=True)
        scores = scores_of(trials)
        say("read", scores.description)
        scores = weighting(scores)
        return replace(trials, tables=list(source_of(scores)), provenance=provenance_of(scores))
    except NoLabels:
        has_pipe = any(name == "-" or Path(name).is_fifo() for name in files.files)
        if has_pipe or files.label or weighting != Weighting():
            raise
    trials = gather(options, labelled=False)
    say("read", trials.provenance.description)
    return trials


def load_model(path: str | None) -> "fastpsr.Model | None":
    return None if path is None else fastpsr.load_model(path)


def named_systems(
    inputs: WeightedInputs, paths: list[str]
) -> tuple["fastpsr.Scores", list[tuple[str, "fastpsr.Scores", "fastpsr.Model | None"]]]:
    """The scores; and a name, scores and a model for each system, model file, or pair of the two.

    As many of --name as of --model are labels for the models' LLRs, unless they are the names
    that the models were trained on.
    """
    from fastpsr.evaluation.systems import sides_of

    models = [load_model(path) for path in paths]
    names: list[str] = []
    if inputs.files.name and len(inputs.files.name) == len(paths):
        names, inputs = inputs.files.name, inputs.unnamed()
    scores = inputs.load(*models)
    renamed = as_models_know(scores, names, models)
    scores = renamed or scores
    sides = sides_of(scores, models or [None] * scores.n_systems)
    labels = [label_of(part, number) for number, (part, _) in enumerate(sides, 1)]
    is_one_each = all(part.n_systems == 1 for part, _ in sides) and len(set(labels)) == len(labels)
    if names and not renamed:
        labels = names
    elif paths and not (renamed and is_one_each):
        labels = [
            f"{label} by {path}" if part.n_systems == 1 and scores.n_systems > 1 else path
            for label, path, (part, _) in zip(labels, paths, sides, strict=True)
        ]
    return scores, [(label, *side) for label, side in zip(labels, sides, strict=True)]


def as_models_know(
    scores: "fastpsr.Scores", names: Sequence[str], models: "Sequence[fastpsr.Model | None]"
) -> "fastpsr.Scores | None":
    """The scores with those names for their systems; or None, if the names are only labels."""
    from fastpsr.calibration.llrs import systems_wanted
    from fastpsr.evaluation.systems import with_meanings
    from fastpsr.scores.scores import meanings_in

    systems = meanings_in(scores)
    given = {name.casefold() for name in names}
    wanted = {name.casefold() for name in systems_wanted(filter(None, models))}
    known = {each.name.casefold() for each in systems if each.is_named}
    if not (len(names) == len(given) == len(systems) and given & wanted):
        return None
    if given == known:
        return scores
    if wanted <= known:
        return None
    pairs = zip(systems, names, strict=True)
    return with_meanings(scores, [replace(each, name=name, is_named=True) for each, name in pairs])


def label_of(scores: "fastpsr.Scores", number: int) -> str:
    """What to call the first system of some scores. A file of one class would be a poor name."""
    from fastpsr.scores.scores import meanings_in, source_of

    system = meanings_in(scores)[0]
    by_class = isinstance(source_of(scores)[0].is_target, bool)
    if not system.is_named and (by_class or not system.name):
        return f"system {number}"
    return system.name


def against_baseline(
    inputs: WeightedInputs, paths: list[str], baseline: str
) -> "tuple[fastpsr.Scores, list[str], list[Side]]":
    """For `compare`: one system, alone or through the first of two models, and the last model."""
    from fastpsr.evaluation.systems import place_of

    if len(paths) not in (1, 2):
        raise InputError(
            "--baseline names the system to set against a model. Give that with --model, after "
            "any model of the system's own."
        )
    models = [fastpsr.load_model(path) for path in paths]
    scores = inputs.load(*models)
    place = place_of(scores, baseline)
    label = label_of(scores.system(place), place + 1)
    if len(paths) == 1:
        return scores, [label, paths[0]], [place, models[0]]
    return scores, [f"{label} by {paths[0]}", paths[1]], [(place, models[0]), models[1]]
