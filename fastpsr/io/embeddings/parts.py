"""What embeddings give to a table: a score for each trial, found by the trial's ids."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fastpsr._types import Ints
from fastpsr.engine.codes import Coded, code_type
from fastpsr.engine.columns import Computed
from fastpsr.engine.cosines import cosines
from fastpsr.engine.fields import Field
from fastpsr.errors import InputError, counted, listed
from fastpsr.io import names
from fastpsr.io.embeddings.measures import measures_of
from fastpsr.io.embeddings.sheet import EmbeddingSheet
from fastpsr.io.embeddings.sides import ScoredSet
from fastpsr.io.embeddings.vectors import ids_of
from fastpsr.io.formats import matrices
from fastpsr.io.id_patterns import IdPattern, joined_on, pattern_advice
from fastpsr.io.meta_join import in_halves
from fastpsr.io.options import ReadOptions
from fastpsr.io.parts import Part
from fastpsr.io.roles import Assignment
from fastpsr.trials.matrices import IDS

_WHERE_ELSE = (
    "If those are models, list their vectors with --enrolments",
    "If the tests are in another file, give it with --test-embeddings",
)


def embedding_parts(
    assignments: Sequence[Assignment], others: Sequence[Part], options: ReadOptions
) -> list[Part]:
    """They score the trials of the `others` or, if there are none, all the first one's pairs."""
    sheets = [each.sheet for each in assignments if isinstance(each.sheet, EmbeddingSheet)]
    if others:
        file, trials = _ids_of_trials(others)
        _check_shapes(others, sheets[0])
    else:
        file, trials = sheets[0].name, _all_pairs(sheets[0])
    taken = [name for part in others for name in part.fields]
    taken += [f"test_{each.stem}" for each in options["meta"].attributes]
    parts = []
    for assignment, sheet in zip(assignments, sheets, strict=True):
        part = _part(assignment, sheet, trials, file, IdPattern.of(options), taken)
        if not (others or part.present):
            part = part._replace(extra=max(sheet.pairs.size - sheets[0].pairs.size, 0))
        parts.append(part)
    if not others:
        parts[0] = parts[0]._replace(fields=parts[0].ids | parts[0].fields)
    return parts


def _all_pairs(sheet: EmbeddingSheet) -> list[Coded]:
    sheet.scan_every_cell()
    return [
        Coded(sheet.pairs.along(np.arange(len(ids), dtype=code_type(len(ids))), axis), ids)
        for axis, ids in enumerate(sheet.ids)
    ]


def _ids_of_trials(parts: Sequence[Part]) -> tuple[str, list[Coded]]:
    """The first file that has ids, and its enrolment and test ids."""
    part = next((each for each in parts if each.ids), parts[0])
    file, ids = part.assignment.sheet.name, [field.coded for field in part.ids.values()]
    if len(ids) == 3 and len(ids[2].values) == 1:  # NIST's side, where it tells nothing apart
        ids.pop()
    if len(ids) == 3 and names.matching(names.IDS[2], list(part.ids)):
        raise InputError(
            f"{file} has trials on both sides of a call, and each side needs a vector of its own. "
            "Join each segment's id and side into the id of that vector, in one column."
        )
    if len(ids := in_halves(ids)) != 2:
        raise InputError(
            f"embeddings need a trial's two ids, of its enrolment and its test, and {file} has "
            f"{listed(part.ids) or 'none'}. Name the two columns with "
            f"{'--ids' if part.scores else '--key-ids'}, or leave out the others."
        )
    return file, ids


def _check_shapes(parts: Sequence[Part], sheet: EmbeddingSheet) -> None:
    """A matrix without ids is paired with the vectors by position, so it must fit them all."""
    shape = tuple(len(side.lengths) for side in sheet.sides)
    for other in (part.assignment.sheet for part in parts):
        if not isinstance(other, matrices.MatrixSheet) or other.matrices.ids:
            continue
        if other.matrices.shape != shape:
            raise InputError(
                f"{other.name} has shape {other.matrices.shape}, and the pairs of {sheet.name} "
                f"have {shape}. Give a row for each enrolment and a column for each test."
            )


def _part(
    assignment: Assignment,
    sheet: EmbeddingSheet,
    trials: list[Coded],
    file: str,
    pattern: IdPattern | None,
    taken: list[str],
) -> Part:
    pairs = list(zip(sheet.sides, trials, strict=True))
    places = [
        _places(side, ids, file, pattern, way)
        for (side, ids), way in zip(pairs, _WHERE_ELSE, strict=True)
    ]
    found = list(zip(trials, places, strict=True))
    numbers = [ids.lookup(own.clip(0).astype(np.uint32)) for ids, own in found]
    present = None
    if any(own.min() < 0 for own in places):
        present = Computed(np.logical_and, tuple(ids.lookup(own >= 0) for ids, own in found))

    def ids_at(row: int) -> list[str]:
        return [ids.values[ids.codes.read(row, row + 1)[0]] for ids in trials]

    def lacking(rows: list[int]) -> str:
        absent = [
            f"{side.vectors.name} has no {listed([ids.values[code]])}"
            for row in rows
            for (side, ids), own in zip(pairs, places, strict=True)
            if own[code := ids.codes.read(row, row + 1)[0]] < 0
        ]
        if rows == [0] and len(absent) == 2:
            absent.append("if that first row names the columns, add --header")
        return "; ".join(dict.fromkeys(absent))

    return Part(
        assignment,
        sheet.pairs.size,
        scores=cosines(sheet.sides[0].unit, sheet.sides[1].unit, *numbers),
        labels=None,
        weights=None,
        fields=measures_of(sheet, trials, places, taken),
        ids={name: Field(partial(_itself, ids)) for name, ids in zip(IDS, trials, strict=True)},
        present=present,
        extra=0,
        by_id=True,
        locate=lambda row: " against ".join(listed([id_]) for id_ in ids_at(row)),
        examples=lacking,
    )


def _itself(coded: Coded, most: int) -> Coded:
    return coded


def _places(side: ScoredSet, wanted: Coded, file: str, pattern: IdPattern | None, way: str) -> Ints:
    """The number of each wanted id's vector, or -1. `way` is the advice if none has one."""
    name, own = side.vectors.name, ids_of(side.vectors)
    known = matrices.Side(joined_on(pattern, own, name))
    places = known.positions(joined_on(pattern, wanted.values, file))
    if places.max() < 0:
        way = pattern_advice([wanted.values], [own]) or way
        if not side.vectors.ids:
            way = "Its rows are numbered from 0, unless --ids or --speakers lists their ids"
        raise InputError(
            f"{name} has none of the {counted(len(places), 'id')} that {file} asks of it, such "
            f"as {listed(wanted.values[:2])}. It has {listed(own[:2])}. {way}."
        )
    return places
