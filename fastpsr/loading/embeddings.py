"""Each system of embeddings as a TrialFile: two sides with vectors, scored by a back end.

It can score the trials of any other file. Alone, its trials are all the pairs of its two sides.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastpsr._types import Ints
from fastpsr.backends.base import Backend, vectors_of
from fastpsr.backends.cosine import PlainCosine
from fastpsr.backends.kinds import as_backend, is_plain
from fastpsr.backends.scoring import Scored, score_sides
from fastpsr.engine.codes import code_type
from fastpsr.engine.columns import Computed, InMemory
from fastpsr.errors import InputError, counted, listed, option
from fastpsr.loading import overlaps
from fastpsr.loading.attaching import with_listed_ids
from fastpsr.loading.enrolments import Enrolments, read_enrolments
from fastpsr.loading.options import EmbeddingOptions, Options, VectorFiles, names_a_column
from fastpsr.loading.side_tables import SideTable
from fastpsr.loading.trial_files import Axes, TrialFile, among, id_fields, pair_in_words
from fastpsr.loading.vector_speakers import with_speaker_pattern, with_speakers
from fastpsr.loading.vectors import check_no_unnamed_ids, invalid_rows, read_vectors
from fastpsr.notes.note import Note
from fastpsr.sheets.hints import Hints
from fastpsr.support.paths import short_paths
from fastpsr.trials.id_patterns import IdPattern
from fastpsr.trials.meaning import Meaning
from fastpsr.trials.sides import SPEAKER, Side


def read_embeddings(
    options: Options, speakers: Sequence[SideTable], tested: Sequence[str] | None
) -> list[TrialFile]:
    """A TrialFile for each system. `tested` has the test ids of any other file's trials."""
    given, pattern = options.embeddings, options.id_pattern
    assert given
    hints = options.hints
    if options.systems or options.key is not None:  # --header and --delimiter are for those files
        hints = Hints(decimal=hints.decimal, encoding=hints.encoding)
    column = options.speakers.columns[0] if len(options.speakers.columns) == 1 else ""
    systems = _with_ids([_read(each, given, hints, column) for each in given.systems], given, hints)
    enrolments = [read_enrolments(each, hints.encoding) for each in given.enrolments]
    by_pattern = None if column and not speakers else options.speakers.pattern

    files = []
    for sources, sets in zip(given.systems, systems, strict=True):
        backends, paths = _backends(sources, given.top, hints)
        paths += [path for side in sets for path in side.paths]
        sides = plain = with_speakers(sets, speakers, pattern)
        needs_speakers = enrolments or any(each._cohort for each in backends)  # before any trials
        if by_pattern and needs_speakers:
            sides = with_speaker_pattern(sides, by_pattern)
        if enrolments:
            sides = plain = _with_models(sides, enrolments, given.tests, tested, pattern)
            paths += [path for each in enrolments for path in each.paths]
        axes = None if given.paired else _axes(plain, tested, options.allow_missing)
        own_pairs = overlaps.own_pairs(sides, pattern)  # before a back end changes the vectors
        names = _names(backends) if len(given.systems) == 1 else [""]
        for number, (backend, name) in enumerate(zip(backends, names, strict=True), 1):
            if backend._cohort:
                cohort = overlaps.with_shared_speakers(backend._cohort, sides, speakers, pattern)
                backend = replace(backend, _cohort=cohort)
            scored = score_sides(backend, sides[0], sides[1], may_overwrite=number == len(backends))
            file = _as_file(sides, scored, name, axes, own_pairs, has_list=tested is not None)
            bare = tuple(map(_without_vectors, plain))
            files.append(replace(file, paths=tuple(paths), sides=bare))
    return files


def _backends(files: VectorFiles, top: int | None, hints: Hints) -> tuple[list[Backend], list[str]]:
    """The back ends that score one extractor's vectors, and the files that they were read from."""
    if files.backends:
        named = (each for each in files.backends if isinstance(each, str | os.PathLike))
        paths = [os.fspath(each) for each in named if not is_plain(each)]
        return list(map(as_backend, files.backends)), paths
    centre = _read_valid(files.centre, "the centre", hints)
    cohort = _read_valid(files.cohort, "the cohort", hints)
    paths = [path for side in (centre, cohort) if side for path in side.paths]
    return [PlainCosine.of(centre, cohort, top)], paths


def _names(backends: list[Backend]) -> list[str]:
    """Systems that share their vectors go by their back ends' files, or else by their kinds."""
    names = [each._title for each in backends]
    names = list(map(short_paths(names).__getitem__, names)) if all(names) else names
    return [f"{name} {at}" if names.count(name) > 1 else name for at, name in enumerate(names, 1)]


def _read(files: VectorFiles, given: EmbeddingOptions, hints: Hints, speakers: str) -> list[Side]:
    """The enrolments and the tests, which are the same side if there is one set."""
    columns = [each if names_a_column(each) else "" for each in given.ids] or [""]
    read = partial(read_vectors, hints=hints, speakers=speakers, by_row=given.by_row)
    enrol = _with_invalid_as_nan(read(files.embeddings, "the set of embeddings", ids=columns[0]))
    if files.test_embeddings is None:
        return [enrol, enrol]
    return [
        enrol,
        _with_invalid_as_nan(read(files.test_embeddings, "the test set", ids=columns[-1])),
    ]


def _with_invalid_as_nan(side: Side) -> Side:
    """Set each invalid vector to NaN, so that its scores are NaN too."""
    values = vectors_of(side)
    values[rows := invalid_rows(values)] = np.nan
    return replace(side, invalid=frozenset(rows.tolist()))


def _read_valid(source: Any, name: str, hints: Hints) -> Side | None:
    """Read a centre or a cohort, and refuse invalid vectors. A single mean vector may be zero."""
    if source is None:
        return None
    side = replace(read_vectors(source, name, hints), columns={})
    assert side.vectors is not None
    if (len(side) > 1 or side.vectors.any()) and (invalid := _with_invalid_as_nan(side).invalid):
        raise InputError(
            f"{side.called(min(invalid))} is all zeros, or has a NaN or an infinity. Extract it "
            "again, or leave it out."
        )
    return side


def _with_ids(systems: list[list[Side]], given: EmbeddingOptions, hints: Hints) -> list[list[Side]]:
    """A list of ids is for the systems that have none. If all have, it must agree with them."""
    lists = [each for each in given.ids if not names_a_column(each)]
    count = 1 if systems[0][0] is systems[0][1] else 2
    if lists and len(lists) != count:
        way = "Give a pair, as in enrol.txt,test.txt" if count > 1 else "Give one"
        raise InputError(
            f"--ids has {counted(len(lists), 'list')} for {counted(count, 'set')} of vectors. "
            f"{way}."
        )
    for at, source in enumerate(lists):
        bare = [sets for sets in systems if not sets[at].has_ids]
        for sets in bare or systems[:1]:
            sets[at] = with_listed_ids(sets[at], source, hints)
            sets[1] = sets[1] if count > 1 else sets[0]
    for side in () if given.by_row else (side for sets in systems for side in sets):
        check_no_unnamed_ids(side)
    for first, *others in zip(*systems, strict=True):
        if given.ids and not lists and not first.has_ids:
            raise InputError(
                f"--ids: {listed(map(str, given.ids))} is neither a file nor a column of "
                f"{first.name}, which has {listed(first.columns) or 'no other columns'}."
            )
        for other in others:
            is_bare = not (first.has_ids or other.has_ids)
            if (is_bare and len(first) != len(other)) or (given.paired and first.ids != other.ids):
                raise InputError(
                    f"{first.name} has {counted(len(first), 'vector')} and {other.name} has "
                    f"{len(other):,}, which pair by position. Give each system the same "
                    "recordings, in the same order."
                )
    return systems


def _with_models(
    sets: list[Side],
    lists: list[Enrolments],
    tests: str | None,
    tested: Sequence[str] | None,
    pattern: IdPattern | None,
) -> list[Side]:
    """The models and the tests. With one set, a key may name a model on either side."""
    if len(lists) > 1:
        return [own.models_of(side, pattern) for own, side in zip(lists, sets, strict=True)]
    (enrolments,) = lists
    models = enrolments.models_of(sets[0], pattern)
    if tests == "models":
        return [models, models]
    if tests == "vectors" or tested is None or sets[0] is not sets[1]:
        return [models, sets[1]]
    places = [side.positions(tested, "the key", pattern) for side in (models, sets[1])]
    if (places[0] < 0).all():
        return [models, sets[1]]
    assert models.members
    _, rows, starts = models.members
    is_itself = (np.diff(starts, append=len(rows)) == 1)[places[0]]
    is_itself &= rows[starts][places[0]] == places[1]
    if (is_both := (places[0] >= 0) & (places[1] >= 0) & ~is_itself).any():
        raise InputError(
            f"the test id {listed([tested[int(is_both.argmax())]])} is both a model of "
            f"{enrolments.name} and a vector of {sets[1].name}. Say which is meant, with --tests "
            "models or --tests vectors (in Python, tests=)."
        )
    lone = [sets[1].ids[row] for row in places[1][(places[0] < 0) & (places[1] >= 0)].tolist()]
    both = enrolments._replace(ids={**enrolments.ids, **{id_: [id_] for id_ in lone}})
    return [models, both.models_of(sets[0], pattern) if lone else models]


def _axes(sides: list[Side], tested: Sequence[str] | None, allow_missing: bool) -> Axes:
    """The ids whose pairs are the trials, unless another file lists those."""
    axes = Axes.whole(sides)._replace(is_upper=sides[0] is sides[1])
    if tested is not None:
        return axes
    chosen = list(axes.chosen)
    if sides[0].members and sides[0].members.side is sides[1]:
        chosen[1] = np.setdiff1d(chosen[1], sides[0].members.rows)
    lacking: dict[str, None] = {}
    for at, side in enumerate(sides):
        if speakers := side.attributes().get(SPEAKER):
            is_known = speakers.is_known[chosen[at]]
            lacking |= dict.fromkeys(side.ids[row] for row in chosen[at][~is_known].tolist())
            chosen[at] = chosen[at][is_known]
    fault = f"{counted(len(lacking), 'vector')} with no speaker: {listed(lacking, 3)}"
    if lacking and not allow_missing:
        raise InputError(
            f"found {fault}. Give their speakers or, to go on without them, use "
            f"{option('allow_missing')}."
        )
    notes = (
        [Note("vectors_without_speakers", n=len(lacking), ids=list(lacking)[:3])] if lacking else []
    )
    axes = axes._replace(chosen=tuple(chosen), notes=notes)
    if not axes.pairs.size:
        way = "Give the tests with --test-embeddings" if sides[0].members else "Add vectors"
        raise InputError(f"{sides[0].recordings.name} has too few vectors to make a trial. {way}.")
    return axes


def _as_file(
    sides: list[Side],
    scored: Scored,
    name: str,
    axes: Axes | None,
    own_pairs: tuple[Ints, Ints],
    *,
    has_list: bool,
) -> TrialFile:
    """Without `axes`, row k of one side meets row k of the other."""
    scorer, measures, scoring, notes = scored
    codes = axes.codes if axes else [InMemory(_rows_to_pair(sides))] * 2
    sets = dict.fromkeys(side.recordings for side in sides)
    words = " and ".join(f"{s.name} ({s.form}, {_counted(s)})" for s in sets)
    if sides[0].members:
        words += f", as {counted(len(sides[0]), 'model')}"
    if sides[1].members and len(sets) > 1:
        words += f" and {counted(len(sides[1]), 'model')}"
    ids = id_fields(sides, codes)
    file = TrialFile(
        sides[0].recordings.name,
        f"{words}: {scoring}" + ("" if has_list else ", all pairs" if axes else ", row by row"),
        codes[0].shape[0],
        partial(pair_in_words, list(map(_without_vectors, sides)), codes),
        scores=None if has_list and axes else scorer(*codes),
        meanings=(Meaning(name, scoring=scoring),),
        ids=ids,
        pairs=axes.pairs if axes else None,
        scorer=scorer if axes else None,
        measures=measures,
        own_pairs=own_pairs,
        layout="embeddings",
        titles={title: title for title in ids},
        notes=[*notes, *(axes.notes if axes else ())],
    )
    if has_list or not axes or axes.is_upper or not len(own_pairs[0]):
        return file
    if not (np.isin(own_pairs[0], axes.chosen[0]) & np.isin(own_pairs[1], axes.chosen[1])).any():
        return file
    file.notes.append(Note("own_pairs", example=sides[1].called(own_pairs[1][0])))
    enrol, test = (each.coded for each in ids.values())
    is_own = among(enrol, test, own_pairs)
    return replace(file, present=Computed(np.logical_not, (is_own,)))


def _counted(side: Side) -> str:
    return counted(len(side), "vector") + ("" if side.has_ids else " numbered by row")


def _rows_to_pair(sides: list[Side]) -> Ints:
    if len(sides[0]) != len(sides[1]):
        raise InputError(
            f"--paired sets row k of one set against row k of the other, but {sides[0].name} has "
            f"{counted(len(sides[0]), 'vector')} and {sides[1].name} has {len(sides[1]):,}."
        )
    if list(sides[0].ids) != list(sides[1].ids) and set(sides[0].ids) == set(sides[1].ids):
        raise InputError(
            f"{sides[0].name} and {sides[1].name} have the same ids in another order, and --paired "
            "goes by row. Sort them alike or, if the rows are the pairs as they stand, add "
            "--ids ''."
        )
    return np.arange(len(sides[0]), dtype=code_type(len(sides[0])))


def _without_vectors(side: Side) -> Side:
    """The back end holds what it needs of them."""
    members = side.members and side.members._replace(side=_without_vectors(side.members.side))
    return replace(side, vectors=None, members=members)
