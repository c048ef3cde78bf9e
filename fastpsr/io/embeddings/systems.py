"""From the options that name embeddings to a sheet for each system."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from fastpsr.errors import InputError, counted, listed, option
from fastpsr.io.embeddings import notes, per_vector
from fastpsr.io.embeddings.attributes import (
    attributes_of,
    check_sides_apart,
    with_models,
    with_own_speakers,
)
from fastpsr.io.embeddings.options import VECTORS, Known, check_options, sources_of, take_known
from fastpsr.io.embeddings.readers.sources import read_vectors
from fastpsr.io.embeddings.sheet import EmbeddingSheet
from fastpsr.io.embeddings.sides import precision_for, sides_of
from fastpsr.io.embeddings.vectors import Vectors, check_finite, check_not_zero, ids_of
from fastpsr.io.id_patterns import IdPattern
from fastpsr.io.meta_join import SPEAKER
from fastpsr.io.metadata import Attribute
from fastpsr.io.options import ReadOptions, inputs_in
from fastpsr.trials.speakers import speakers_in


class Embedded(NamedTuple):
    """What those options yield."""

    sheets: list[EmbeddingSheet]
    attributes: list[Attribute]  # those of --meta, and then the vectors' own
    options: ReadOptions  # for the other files: without those that spoke of the vectors


class _System(NamedTuple):
    """One extractor's raw vectors."""

    sets: list[Vectors]  # one, or the enrolments and the tests
    centre: Vectors | None
    cohort: Vectors | None


def read_embeddings(
    options: ReadOptions, conditions: Mapping[str, Any], meta: list[Attribute], *, has_scores: bool
) -> Embedded:
    """`has_scores` says that files of scores are given too, as further systems."""
    are_alone = not has_scores and options.get("key") is None
    sources = sources_of(options)
    check_options(options, sources, are_alone=are_alone)
    if not sources:
        return Embedded([], meta, options)
    known, options = take_known(options, conditions, has_scores=has_scores, are_alone=are_alone)
    systems = _described(list(map(_read, sources)), known, IdPattern.of(options))
    sheets = [_sheet(system, known, options, are_alone=are_alone) for system in systems]
    if len(sheets) > 1:
        names = inputs_in(options.get("names"))[-len(sheets) :] or range(1, len(sheets) + 1)
        for sheet, name in zip(sheets, names, strict=False):
            sheet.suffix = f"_{name}"
    for attribute in meta:
        check_sides_apart(attribute, systems[0].sets, IdPattern.of(options))
    meta = [with_own_speakers(each, systems[0].sets) for each in meta]
    if known.enrolments:
        meta = [
            new for each in meta for new in with_models(each, known.enrolments, systems[0].sets)
        ]
    return Embedded(sheets, [*meta, *attributes_of(sheets[0], known)], options)


def _read(sources: dict[str, Any]) -> _System:
    read = {name: read_vectors(source, VECTORS[name]) for name, source in sources.items()}
    centre, cohort = read.pop("centre", None), read.pop("cohort", None)
    return _System(list(read.values()), centre, cohort)


def _described(systems: list[_System], known: Known, pattern: IdPattern | None) -> list[_System]:
    """Each system gets any ids that it lacks. The first alone carries the conditions."""
    every = per_vector.with_ids([each.sets for each in systems], known.ids, known.columns.values())
    first, *others = every
    for name in sorted(known.columns, key=lambda name: name != SPEAKER):  # others may go by it
        first = per_vector.with_column(first, name, known.columns[name], pattern)
    if known.speaker_pattern:
        found = [speakers_in(ids_of(each), known.speaker_pattern) for each in first]
        first = [
            each.with_column(SPEAKER, [speaker or None for speaker in speakers])
            for each, speakers in zip(first, found, strict=True)
        ]
    every = [first, *([replace(each, columns={}) for each in sets] for sets in others)]
    return [system._replace(sets=sets) for system, sets in zip(systems, every, strict=True)]


def _sheet(
    system: _System, known: Known, options: ReadOptions, *, are_alone: bool
) -> EmbeddingSheet:
    sets, centre, cohort = system
    every = [*sets, *filter(None, [centre, cohort])]
    for vectors in every:
        check_finite(vectors)
        if vectors is not centre or len(vectors.values) > 1:  # a mean may be zero
            check_not_zero(vectors)
    scored, ids, enrolled = _to_score(sets, known)
    warnings = notes.of_cohort(sets, cohort) if cohort else []
    if are_alone:
        if len(sets) > 1:
            warnings += notes.of_self_trials(sets[0], sets[1], enrolled)
        ids, left_out = _with_speakers(scored, ids, options)
        warnings += left_out
    may_test_enrolled = not are_alone and (
        len(sets) == 1 or notes.share_recordings(sets[0], sets[1], IdPattern.of(options))
    )

    top = options.get("cohort_top")
    sides, scoring = sides_of(scored, centre, cohort, top, precision_for(sets))
    both = sides[0], sides[-1]
    sheet = EmbeddingSheet(sets[0].name, both, scoring, ids, is_one_set=len(scored) == 1)
    if are_alone and not sheet.pairs.size:
        way = "Give the tests with --test-embeddings" if known.enrolments else "Give more"
        raise InputError(f"{sets[0].name} has too few vectors to make a trial. {way}.")
    if may_test_enrolled:
        sheet.enrolled = known.enrolments.ids if known.enrolments else {i: [i] for i in ids[0]}
    sheet.summary = " and ".join(map(_in_words, sets))
    if known.enrolments:
        sheet.summary += f", as {counted(len(ids[0]), 'model')}"
    sheet.summary += f": {scoring}, all pairs" if are_alone else f": {scoring}"
    sheet.linked = (*known.paths, *(path for vectors in every for path in vectors.paths))
    sheet.notes += [*warnings, *notes.of_rounding(sides)]
    return sheet


def _to_score(
    sets: list[Vectors], known: Known
) -> tuple[list[Vectors], list[list[str]], list[str] | None]:
    """The sets, with any models first; the ids along each side; and those that enrol a model."""
    tests = ids_of(sets[-1])
    if not known.enrolments:
        return sets, [ids_of(sets[0]), tests], None
    models, enrolled = known.enrolments.models_of(sets[0])
    if len(sets) == 1:
        tests = [id_ for id_ in tests if id_ not in enrolled]
    return [models, sets[-1]], [ids_of(models), tests], sorted(enrolled)


def _in_words(vectors: Vectors) -> str:
    return f"{vectors.name} ({vectors.form}, {counted(len(vectors.values), 'vector')})"


def _with_speakers(
    sets: list[Vectors], ids: list[list[str]], options: ReadOptions
) -> tuple[list[list[str]], list[str]]:
    """Each side's ids, less those that a list of speakers lacks; and a note of those."""
    kept, lacking = [], dict[str, None]()
    for vectors, own in zip((sets[0], sets[-1]), ids, strict=True):
        pairs = zip(ids_of(vectors), vectors.columns.get(SPEAKER, ()), strict=False)
        unnamed = {id_ for id_, speaker in pairs if speaker is None}
        kept.append([id_ for id_ in own if id_ not in unnamed])
        lacking |= dict.fromkeys(id_ for id_ in own if id_ in unnamed)
    if not lacking:
        return kept, []
    fault = f"{counted(len(lacking), 'vector')} with no speaker: {listed(lacking, 3)}"
    if not options.get("allow_missing"):
        raise InputError(
            f"found {fault}. Give their speakers or, to go on without them, use "
            f"{option('allow_missing')}."
        )
    return kept, [f"left out {fault}."]
