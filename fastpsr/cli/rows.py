"""Which systems, models and fusions a command shows, and under which names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import fastpsr
from fastpsr.cli.inputs import WeightedInputs
from fastpsr.cli.options import flag
from fastpsr.cli.reading import Inputs
from fastpsr.errors import InputError, counted, listed

if TYPE_CHECKING:
    from fastpsr.evaluation.systems import Side, System

EachSystem = Annotated[
    bool, flag("--each-system", "Show every system, and then any fusion, as `table` does.")
]


class _Row(NamedTuple):
    places: list[int]  # the indices of its systems in the scores
    model: "fastpsr.Model | None" = None
    path: str = ""  # of the model


def shown_systems(
    inputs: WeightedInputs, paths: Sequence[str], *, each_system: bool = False
) -> "tuple[fastpsr.Scores, list[tuple[str, System]]]":
    """The scores, with any names that the models know them by; and their `named_rows`."""
    models = list(map(fastpsr.load_model, paths))
    # Names that can only be the systems' are given to `load`, where they also choose columns.
    may_be_labels = each_system or len(inputs.files.name or ()) == len(paths)
    scores = (inputs.unnamed() if may_be_labels else inputs).load(*models)
    rows = named_rows(inputs.files, scores, models, paths, each_system=each_system)
    return _as_models_know(scores, inputs.files.name or (), models) or scores, rows


def named_rows(
    files: Inputs,
    scores: "fastpsr.Scores",
    models: "Sequence[fastpsr.Model]",
    paths: Sequence[str],
    *,
    each_system: bool,
) -> "list[tuple[str, System]]":
    """A row for each model or, if there is none, for each system.

    With `each_system`, every system has a row, through its own models if it has any, and the
    fusions follow. --name may be given for each row, for the systems alone, or for each system and
    then each fusion. Their number tells which.
    """
    from fastpsr.evaluation.systems import places_for, systems_at

    count, names = scores.n_systems, files.name or []
    renamed = _as_models_know(scores, names[:count], models)
    scores = renamed or scores
    rows = list(map(_Row, places_for(scores, models), models, paths))
    fusions = [row for row in rows if len(row.places) > 1]
    if each_system or not models:
        own = ([row for row in rows if row.places == [at]] or [_Row([at])] for at in range(count))
        rows = [*(row for each in own for row in each), *fusions]

    called = _system_names(scores, files if each_system else None)
    if len(names) >= count and not renamed:
        called = names[:count]
    labels = [_label(row, rows, called, by_system=each_system or bool(renamed)) for row in rows]
    if len(names) == len(rows) and not (renamed and count > 1):
        labels = names
    elif each_system and len(names) == count + len(fusions):
        labels[len(rows) - len(fusions) :] = names[count:]
    elif len(names) not in (0, count):
        raise InputError(
            f"--name has {listed(names)} for {counted(count, 'system')} in "
            f"{counted(len(rows), 'row')}. Give one for each system, then each fusion."
        )
    if each_system and (twice := [label for label, n in Counter(labels).items() if n > 1]):
        raise InputError(f"two rows are called {listed(twice)}. Give each a --name of its own.")
    systems = systems_at(scores, [(row.places, row.model) for row in rows])
    return list(zip(labels, systems, strict=True))


def _label(row: _Row, rows: Sequence[_Row], systems: Sequence[str], *, by_system: bool) -> str:
    """`by_system` lets a system's only model go by the system's name."""
    if len(row.places) > 1:
        return row.path
    name = systems[row.places[0]]
    if not row.model or (by_system and sum(each.places == row.places for each in rows) == 1):
        return name
    return f"{name} by {row.path}" if len(systems) > 1 else row.path


def _as_models_know(
    scores: "fastpsr.Scores", names: Sequence[str], models: "Sequence[fastpsr.Model]"
) -> "fastpsr.Scores | None":
    """The scores with those names for their systems; or None, if the names are only labels."""
    from fastpsr.calibration.llrs import systems_wanted
    from fastpsr.evaluation.systems import with_meanings
    from fastpsr.scores.scores import meanings_in

    systems = meanings_in(scores)
    given = {name.casefold() for name in names}
    wanted = {name.casefold() for name in systems_wanted(models)}
    known = {each.name.casefold() for each in systems if each.is_named}
    if not (len(names) == len(given) == len(systems) and given & wanted):
        return None
    if given == known:
        return scores
    if wanted <= known:
        return None
    pairs = zip(systems, names, strict=True)
    return with_meanings(scores, [replace(each, name=name, is_named=True) for each, name in pairs])


def _system_names(scores: "fastpsr.Scores", files: Inputs | None = None) -> list[str]:
    """Each system's label. With `files`, paths are as typed, so they match across test sets."""
    from fastpsr.scores.scores import meanings_in, source_of

    systems = meanings_in(scores)
    is_by_class = isinstance(source_of(scores)[0].is_target, bool)  # a class's file is a poor name
    found = ["" if is_by_class else each.name for each in systems]
    if files and not files.shards:
        typed = [*(files.inputs or files.tar or ()), *(files.embeddings or ())]
        found = short_names(typed) if len(typed) == len(systems) else found
    return [
        each.name if each.is_named else name or f"system {number}"
        for number, (each, name) in enumerate(zip(systems, found, strict=True), 1)
    ]


def short_names(paths: Sequence[str]) -> list[str]:
    """The files' own names, if those tell them apart."""
    names = [Path(path).name or path for path in paths]
    return names if len(set(names)) == len(names) else list(paths)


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
    label = _system_names(scores)[place]
    if len(paths) == 1:
        return scores, [label, paths[0]], [place, models[0]]
    return scores, [f"{label} by {paths[0]}", paths[1]], [(place, models[0]), models[1]]
