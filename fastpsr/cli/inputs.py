"""From the files that a command names to weighted scores, models and named systems."""

from dataclasses import dataclass

import fastpsr
from fastpsr.cli.options import Weighting
from fastpsr.cli.reading import Inputs
from fastpsr.errors import InputError


@dataclass
class WeightedInputs:
    """One set of scores, as most commands take it."""

    files: Inputs
    weighting: Weighting

    def load(self) -> "fastpsr.Scores":
        return self.weighting(self.files.load())


def load_model(path: str | None) -> "fastpsr.Model | None":
    return None if path is None else fastpsr.load_model(path)


def named_systems(
    scores: "fastpsr.Scores", paths: list[str], names: list[str] | None = None
) -> list[tuple[str, "fastpsr.Scores", "fastpsr.Model | None"]]:
    """A name, scores and a model: for each system, each model file, or each pair of the two."""
    from fastpsr.evaluation.compare import systems_for
    from fastpsr.trials.scores import provenance_of, source_of

    models = [load_model(path) for path in paths] or [None] * scores.n_systems
    parts = systems_for(scores, models)
    systems = list(provenance_of(scores).meaning.systems)
    if len(systems) != scores.n_systems or isinstance(source_of(scores)[0].is_target, bool):
        systems = [f"system {i + 1}" for i in range(scores.n_systems)]
    labels = names or paths or systems
    if paths and parts[0] is not scores and not names:
        labels = [f"{system} by {path}" for system, path in zip(systems, paths, strict=True)]
    if len(labels) != len(models):
        raise InputError(f"give --name once for each of the {len(models)} curves.")
    return list(zip(labels, parts, models, strict=True))
