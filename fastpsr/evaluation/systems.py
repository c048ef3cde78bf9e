"""Which of a set's systems each of several models takes, and a system alone beside them."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

from fastpsr.calibration.llrs import check_model
from fastpsr.calibration.model import Model
from fastpsr.errors import InputError, counted, listed
from fastpsr.notes.note import warn
from fastpsr.scores.scores import Scores, meanings_in, provenance_of, source_of
from fastpsr.trials.matching import Trained, by_name, check_positions
from fastpsr.trials.meaning import Evidence, Meaning

Side = Model | int | str | tuple[int | str, Model | None] | None


class System(NamedTuple):
    """What gives one LLR for each trial: one system's scores, or those that a model takes."""

    scores: Scores
    model: Model | None


def sides_of(scores: Scores, sides: Sequence[Side]) -> list[System]:
    """Each side with its own scores. A side that is None takes the system in its own position."""
    chosen = {}
    models: list[Model | None] = []
    for number, side in enumerate(sides):
        if isinstance(side, int | Integral | str):
            side = (side, None)
        if isinstance(side, tuple) and len(side) == 2:
            system, side = side
            chosen[number] = place_of(scores, system)
        if side is not None:
            check_model(side)
        models.append(side)
    free = [model for number, model in enumerate(models) if number not in chosen]
    found = iter(places_for(scores, free))
    places = [[chosen[n]] if n in chosen else next(found) for n in range(len(sides))]
    return systems_at(scores, list(zip(places, models, strict=True)))


def places_for(scores: Scores, models: Sequence[Model | None]) -> list[list[int]]:
    """Each model's systems: by their names, else one each if that fits, else by their files."""
    given = meanings_in(scores)
    every = list(range(len(given)))
    places = [by_name(model._trained_on, given) if model else None for model in models]
    singles = [i for i, model in enumerate(models) if not model or model.n_systems == 1]
    files = [replace(each, is_named=bool(each.name)) for each in given]
    # As many one-system sides as there are systems pair up in order, unless names settle them all.
    if len(singles) == len(given) > 1 and not all(places[i] for i in singles):
        trained = [model._trained_on[0] for model in models if model and model.n_systems == 1]
        if len(trained) == len(given):
            warn(*check_positions(trained, given))
            _refuse_misplaced(trained, given, files)
        for place, i in enumerate(singles):
            places[i] = [place]
    for i, model in enumerate(models):
        if places[i]:
            continue
        count = model.n_systems if model else 1
        if count >= len(given):
            places[i] = every  # which the model then checks
        elif not model:
            raise InputError(
                f"there are {counted(len(given), 'system')}. Give two, or two models, or say which "
                "to set against a model with --baseline (in Python, its name or index for None)."
            )
        elif not (own := by_name(model._trained_on, files)):
            raise InputError(
                f"a model takes {counted(count, 'system')}, trained as "
                f"{listed(each.name for each in model._trained_on)}, and cannot tell which of "
                f"{listed(each.name for each in given)} to take. Name the systems with --name, "
                "here and in the fit, or give each a model of its own, in their order."
            )
        else:
            places[i] = own
    return [own or every for own in places]


def _refuse_misplaced(
    trained: Sequence[Trained], given: Sequence[Meaning], files: Sequence[Meaning]
) -> None:
    """Refuse to pair a model by position with one file if it was trained on another of them."""
    for place, old in enumerate(trained):
        if by_name([old], files) not in (None, [place]) and not given[place]._chosen_by:
            raise InputError(
                f"a model trained on {listed([old.name])} would be given "
                f"{listed([files[place].name])}, since as many models as systems pair up in order. "
                "Give only the systems that the models were trained on or, if this is meant, give "
                "each system a --name (in Python, load's names=)."
            )


def systems_at(scores: Scores, wanted: Sequence[tuple[list[int], Model | None]]) -> list[System]:
    """A system with no model is read in the unit and direction that a fusion of it knows."""
    systems = []
    for places, model in wanted:
        part = scores._with_systems(places)
        fusions = [other for own, other in wanted if other and len(own) > 1 and places[0] in own]
        if fusions and not model:
            (meaning,), known = meanings_in(part), fusions[0]._conversion
            is_open = known.score_type != "llr" and meaning.evidence < Evidence.DECLARED
            unit = known.score_type if is_open else None
            part = with_meanings(part, [meaning.declared(unit, known.reverse)])
        systems.append(System(part, model))
    return systems


def place_of(scores: Scores, system: int | str) -> int:
    """A system's index, from that itself, its name, or its number from 1 as a text."""
    if not isinstance(system, str):
        scores.system(system)  # which checks it
        return int(system)
    names = [each.name.casefold() for each in meanings_in(scores)]
    if system and names.count(system.casefold()) == 1:
        return names.index(system.casefold())
    if system in map(str, range(1, len(names) + 1)):
        return int(system) - 1
    known = [each.name for each in meanings_in(scores) if each.name]
    way = f"one of {listed(known)}, or " if known else ""
    raise InputError(
        f"no single system is called {listed([system])}. Give {way}a number from 1 to {len(names)}."
    )


def with_meanings(scores: Scores, systems: Sequence[Meaning]) -> Scores:
    return Scores._of(source_of(scores), replace(provenance_of(scores), systems=tuple(systems)))
