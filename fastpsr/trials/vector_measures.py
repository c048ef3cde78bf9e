"""The measures of embeddings, under the names by which a model asks for them.

A measure's name depends on how the vectors were read: beside which other systems, under which
names, and whether as models. A model needs the same measure, however it is called now.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from fastpsr.engine.columns import InMemory
from fastpsr.engine.fields import Field, find_name
from fastpsr.engine.tables import Table
from fastpsr.trials.matching import Trained
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.measures import ENDS, LOG
from fastpsr.trials.scoring import MEASURES, Scoring, measure_suffixes, with_checksum
from fastpsr.trials.sides import COUNT, TOTAL

_STARTS = [f"{start}_" for start in ("enrol", "test", *ENDS)]


def suffixes_of(
    systems: Sequence[Trained | Meaning], scorings: Sequence[Scoring | None]
) -> list[list[str]]:
    """What each system's measures may end in. A store keeps those from before it got a --name."""
    names = [each.name for each in systems] if all(each.is_named for each in systems) else []
    named, plain = (
        [each.casefold() for each in measure_suffixes(scorings, own)] for own in (names, [])
    )
    found = [[a] if b in named else [a, b] for a, b in zip(named, plain, strict=True)]
    for own, system, scoring in zip(found, systems, scorings, strict=True):
        if scoring and scoring.backend:  # as it is called beside other back ends, in a table
            others = with_checksum(scoring.backend), scoring.backend.split()[0]
            own += [f"_{each}".casefold() for each in (*[system.name] * system.is_named, *others)]
    return found


def as_trained(
    table: Table,
    wanted: Sequence[str],
    trained: Sequence[Trained],
    given: Sequence[Meaning],
    places: Sequence[int],
) -> Table:
    """With any of the `wanted` conditions that the trials have under another name.

    `places` has each training system's place among the given ones.
    """
    if not (wanted and any(each.scoring for each in given)):
        return table
    old, new = _of_embeddings(trained), _of_embeddings(given)
    found = _of_single_recordings(table)
    for at, start, measure in product(old, _STARTS, MEASURES):
        names = (find_name(table.fields, start + measure + end) for end in new.get(places[at], ()))
        if name := next(filter(None, names), None):
            for end in old[at]:
                is_of_a_system = any(end in own for own in new.values())
                if is_of_a_system or not find_name(table.fields, start + measure + end):
                    found[start + measure + end] = table.fields[name]
    stems = {name.casefold().removeprefix(LOG) for name in wanted}
    stems |= {start + stem for start, stem in product(_STARTS[:2], stems)}
    found = {name: each for name, each in found.items() if name in stems}
    kept = {name: each for name, each in table.fields.items() if name.casefold() not in found}
    return replace(table, fields=kept | found) if found else table


def _of_embeddings(systems: Sequence[Trained | Meaning]) -> Mapping[int, list[str]]:
    """The suffixes, by the systems' places. Files of scores have no measures."""
    own = {at: each for at, each in enumerate(systems) if each.scoring}
    suffixes = suffixes_of(list(own.values()), [each.scoring for each in own.values()])
    return dict(zip(own, suffixes, strict=True))


def _of_single_recordings(table: Table) -> dict[str, Field]:
    """Where no side has models, each has the count 1, and each of its numbers as its total."""
    if find_name(table.fields, _STARTS[0] + COUNT):
        return {}
    ones = Field.of(COUNT, InMemory(np.broadcast_to(1, table.scores.shape[:1])))
    found = {start + COUNT: ones for start in _STARTS}
    for (name, field), start in product(table.fields.items(), _STARTS):
        if name.casefold().startswith(start):
            found[start + TOTAL + name.casefold().removeprefix(start)] = field
    return {name: each for name, each in found.items() if not find_name(table.fields, name)}
