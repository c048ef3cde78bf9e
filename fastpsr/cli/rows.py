"""Which systems, models and fusions a table, a plot or a report shows, and under which names."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import fastpsr
from fastpsr.cli.inputs import WeightedInputs, as_models_know, label_of, named_systems
from fastpsr.cli.options import flag
from fastpsr.cli.reading import Inputs
from fastpsr.errors import InputError, counted, listed

if TYPE_CHECKING:
    from fastpsr.evaluation.systems import System

EachSystem = Annotated[
    bool, flag("--each-system", "Show every system, and then any fusion, as `table` does.")
]


def shown_systems(
    inputs: WeightedInputs, paths: list[str], *, each_system: bool
) -> tuple["fastpsr.Scores", list[tuple[str, "fastpsr.Scores", "fastpsr.Model | None"]]]:
    """The scores; and a name, scores and a model for each curve of a plot or a report."""
    if not each_system:
        return named_systems(inputs, paths)
    models = [fastpsr.load_model(path) for path in paths]
    scores = inputs.unnamed().load(*models)
    rows = table_rows(inputs.files, scores, models, paths)
    return scores, [(name, *system) for name, system in rows.items()]


def table_rows(
    files: Inputs, scores: "fastpsr.Scores", models: "list[fastpsr.Model]", paths: Sequence[str]
) -> "dict[str, System]":
    """Each system, through its own models if it has any, and then each fusion.

    --name may be given for each row, for each system and then each fusion, or for the systems
    alone. Their number tells which.
    """
    from fastpsr.evaluation.systems import places_for, systems_at

    count, names = scores.n_systems, files.name or []
    renamed = as_models_know(scores, names[:count], models)
    scores = renamed or scores
    called = _system_names(files, scores)
    if len(names) >= count and not renamed:
        called = names[:count]
    found = list(zip(places_for(scores, models), models, paths, strict=True))
    wanted: list[tuple[list[int], fastpsr.Model | None]] = []
    labels = []
    for place, name in enumerate(called):
        own = [(model, path) for places, model, path in found if places == [place]]
        wanted += [([place], model) for model, _ in own] or [([place], None)]
        if len(own) < 2:
            labels.append(name)
        else:
            labels += [f"{name} by {path}" if count > 1 else path for _, path in own]
    fusions = [each for each in found if len(each[0]) > 1]
    wanted += [(places, model) for places, model, _ in fusions]
    if len(names) == len(wanted) and not (renamed and count > 1):
        labels = names
    elif len(names) == count + len(fusions):
        labels += names[count:]
    elif len(names) in (0, count):
        labels += [path for _, _, path in fusions]
    else:
        raise InputError(
            f"--name has {listed(names)} for {counted(count, 'system')} in "
            f"{counted(len(wanted), 'row')}. Give one for each system, then each fusion."
        )
    if twice := [label for label, times in Counter(labels).items() if times > 1]:
        raise InputError(f"two rows are called {listed(twice)}. Give each a --name of its own.")
    return dict(zip(labels, systems_at(scores, wanted), strict=True))


def _system_names(files: Inputs, scores: "fastpsr.Scores") -> list[str]:
    """A file's name as it was typed is the same for every test set."""
    from fastpsr.scores.scores import meanings_in

    typed = [] if files.shards else files.inputs or files.tar or []
    typed = [*typed, *(files.embeddings or ())]
    names = []
    for i, system in enumerate(meanings_in(scores)):
        if len(typed) == scores.n_systems and not system.is_named:
            names.append(short_names(typed)[i])
        else:
            names.append(label_of(scores.system(i), i + 1))
    return names


def short_names(paths: Sequence[str]) -> list[str]:
    """The files' own names, if those tell them apart."""
    names = [Path(path).name or path for path in paths]
    return names if len(set(names)) == len(names) else list(paths)
