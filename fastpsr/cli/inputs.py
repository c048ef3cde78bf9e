"""From the files that a command names to weighted scores, models and named systems."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import fastpsr
from fastpsr.cli import options
from fastpsr.cli.options import Weighting
from fastpsr.cli.reading import Inputs
from fastpsr.cli.terminal import say
from fastpsr.errors import NoLabels

if TYPE_CHECKING:
    from fastpsr.io.formats.base import Trials


@dataclass
class WeightedInputs:
    """One set of scores, as most commands take it."""

    files: Inputs
    weighting: Weighting

    def under(self, protocol: options.Protocol) -> "WeightedInputs":
        return replace(self, files=self.files.under(protocol))

    def load(self, *models: "fastpsr.Model | None") -> "fastpsr.Scores":
        return self.weighting(self.files.load(*models))


def any_trials(files: Inputs, weighting: Weighting) -> "Trials":
    """For the commands that can do without labels. A pipe cannot be read a second time."""
    from fastpsr.io.loading import gather
    from fastpsr.io.writing import trials_of

    try:
        return trials_of(weighting(files.load()))
    except NoLabels:
        has_pipe = any(name == "-" or Path(name).is_fifo() for name in files.files)
        if has_pipe or files.label or weighting != Weighting():
            raise
    trials = gather(files.systems, files.options, labelled=False)
    say("read", trials.provenance.description)
    return trials


def load_model(path: str | None) -> "fastpsr.Model | None":
    return None if path is None else fastpsr.load_model(path)


def named_systems(
    inputs: WeightedInputs, paths: list[str]
) -> tuple["fastpsr.Scores", list[tuple[str, "fastpsr.Scores", "fastpsr.Model | None"]]]:
    """The scores; and a name, scores and a model for each system, model file, or pair of the two.

    With as many of --name as of --model, they name the models' LLRs and not their inputs.
    """
    from fastpsr.evaluation.compare import systems_for
    from fastpsr.trials.scores import meanings_in, source_of

    models = [load_model(path) for path in paths]
    names = inputs.files.name if len(inputs.files.name or ()) == len(paths) else None
    if names:
        inputs = replace(inputs, files=replace(inputs.files, name=None))
    scores = inputs.load(*models)
    models = models or [None] * scores.n_systems
    parts = systems_for(scores, models)
    by_class = isinstance(source_of(scores)[0].is_target, bool)
    labels = []
    for i, part in enumerate(parts):
        system = meanings_in(part)[0]
        label = system.name
        if not system.is_named and (by_class or not label):
            label = f"system {i + 1}"
        if paths:
            is_one_of_several = part.n_systems == 1 and scores.n_systems > 1
            label = f"{label} by {paths[i]}" if is_one_of_several else paths[i]
        labels.append(label)
    return scores, list(zip(names or labels, parts, models, strict=True))
