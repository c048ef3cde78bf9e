"""From the options that name embeddings to a sheet for each system."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastpsr.errors import InputError, counted, listed, option
from fastpsr.io.embeddings import per_vector
from fastpsr.io.embeddings.attributes import attributes_of
from fastpsr.io.embeddings.models import Enrolments
from fastpsr.io.embeddings.per_vector import Listing
from fastpsr.io.embeddings.readers.enrolments import read_enrolments
from fastpsr.io.embeddings.readers.sources import read_vectors
from fastpsr.io.embeddings.sheet import EmbeddingSheet
from fastpsr.io.embeddings.sides import precision_for, sides_of
from fastpsr.io.embeddings.vectors import Vectors, check_finite, check_not_zero, ids_of
from fastpsr.io.id_patterns import IdPattern
from fastpsr.io.meta_join import SPEAKER
from fastpsr.io.metadata import Attribute
from fastpsr.io.options import ReadOptions, inputs_in, wants_matrices
from fastpsr.support.checks import whole
from fastpsr.trials.scores import MOST_SYSTEMS

_FOR_EACH_SYSTEM = {
    "embeddings": "the embeddings",
    "test_embeddings": "the test embeddings",
    "centre": "the centre",
    "cohort": "the cohort",
}


class Embedded(NamedTuple):
    """What those options yield."""

    sheets: list[EmbeddingSheet]
    attributes: list[Attribute]  # those of --meta, and then the vectors' own
    options: ReadOptions  # for the other files: without those that spoke of the vectors


def read_embeddings(
    options: ReadOptions,
    conditions: Mapping[str, Any],
    meta: list[Attribute],
    *,
    has_scores: bool,
) -> Embedded:
    """`has_scores` says that files of scores are given too, as further systems."""
    are_alone = not has_scores and options.get("key") is None
    systems = _sources(options)
    _check_options(options, systems, are_alone=are_alone)
    if not systems:
        return Embedded([], meta, options)

    columns = dict(conditions)
    ids = None if has_scores else options.get("ids")
    if not has_scores:
        options = options | {"ids": None}
    if _lists_speakers(options.get("speakers"), are_alone=are_alone):
        columns[SPEAKER], options = options["speakers"], options | {"speakers": None}
    known = _Known(
        [] if ids is None else per_vector.listings(ids, "ids", options),
        {name: per_vector.listings(given, name, options) for name, given in columns.items()},
        _enrolments(options),
    )
    sheets = [_sheet(system, known, options, are_alone=are_alone) for system in systems]
    _check_lengths(sheets)
    if len(sheets) > 1:
        names = inputs_in(options.get("names"))[-len(sheets) :] or range(1, len(sheets) + 1)
        for sheet, name in zip(sheets, names, strict=False):
            sheet.suffix = f"_{name}"
    sources = {name: " and ".join(each.name for each in own) for name, own in known.columns.items()}
    if known.enrolments:
        for attribute in meta:
            known.enrolments.extend(attribute)
    return Embedded(sheets, [*meta, *attributes_of(sheets[0], sources)], options)


class _Known(NamedTuple):
    """What holds for the vectors of every system."""

    ids: list[Listing]
    columns: dict[str, list[Listing]]
    enrolments: Enrolments | None

    @property
    def paths(self) -> list[str]:
        listings = [*self.ids, *(each for own in self.columns.values() for each in own)]
        return [each.path for each in (*listings, self.enrolments) if each and each.path]


def _sources(options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each system's vectors, by the option that gives them."""
    count = len(inputs_in(options.get("embeddings")))
    systems: list[dict[str, Any]] = [{} for _ in range(count)]
    for name in _FOR_EACH_SYSTEM:
        given, flag = inputs_in(options.get(name)), "--" + name.replace("_", "-")
        if given and not count:
            raise InputError(f"{flag} goes with --embeddings. Give those, or leave it out.")
        if len(given) not in (0, count):
            raise InputError(
                f"there are {counted(count, 'system')} of embeddings and {len(given):,} of {flag}. "
                "Give it once for each, in their order, as each extractor has its own."
            )
        for system, source in zip(systems, given, strict=False):
            system[name] = source
    return systems


def _check_options(options: ReadOptions, systems: list[dict[str, Any]], *, are_alone: bool) -> None:
    if options.get("top") is not None:
        whole(options["top"], "--cohort-top (in Python, top=)", 2)
        if not (systems and "cohort" in systems[0]):
            raise InputError("--cohort-top (in Python, top=) needs a cohort. Give that too.")
    if not systems:
        if options.get("enrolments") is not None:
            raise InputError("--enrolments goes with --embeddings. Give those, or leave it out.")
        return
    if len(systems) > MOST_SYSTEMS:
        raise InputError(
            f"a list of embeddings has one for each system, up to {MOST_SYSTEMS}. Give a list of "
            "vectors as one array."
        )
    if options.get("tar") or options.get("non"):
        raise InputError(
            "--tar and --non have no ids to find embeddings by. Give one or the other."
        )
    if options.get("reverse") or options.get("score_type") not in (None, "llr"):
        raise InputError(
            "cosines are raw scores, and higher means target. Leave out --score-type and --reverse."
        )
    if are_alone and wants_matrices(options):
        raise InputError(
            "--matrix, --mask and --row-speakers are for matrices of scores. One set of embeddings "
            "gives each pair once, and --speakers FILE has its speakers."
        )


def _lists_speakers(given: Any, *, are_alone: bool) -> bool:
    """Whether `speakers` has each vector's, and does not name columns of the trials."""
    if given is None:
        return False
    parts = given.split(",") if isinstance(given, str) and not os.path.lexists(given) else given
    names = inputs_in(parts)
    are_columns = len(names) <= 2 and all(
        isinstance(each, int) or (isinstance(each, str) and not _looks_like_a_file(each))
        for each in names
    )
    return are_alone or not are_columns


def _looks_like_a_file(name: str) -> bool:
    return os.sep in name or os.path.isfile(name)  # noqa: PTH113


def _enrolments(options: ReadOptions) -> Enrolments | None:
    if (given := options.get("enrolments")) is None:
        return None
    path = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    return Enrolments(read_enrolments(given, options.get("encoding")), path, IdPattern.of(options))


def _sheet(
    system: dict[str, Any], known: _Known, options: ReadOptions, *, are_alone: bool
) -> EmbeddingSheet:
    read = {name: read_vectors(source, _FOR_EACH_SYSTEM[name]) for name, source in system.items()}
    centre, cohort = read.pop("centre", None), read.pop("cohort", None)
    sets = list(read.values())
    if known.ids:
        sets = per_vector.with_ids(sets, known.ids)
    for name, given in known.columns.items():
        sets = per_vector.with_column(sets, name, given, IdPattern.of(options))
    for vectors in filter(None, [*sets, centre, cohort]):
        check_finite(vectors)
        if vectors is not centre or len(vectors.values) > 1:  # a mean may be zero
            check_not_zero(vectors)
    described = " and ".join(map(_in_words, sets))
    notes = _cohort_note(sets, cohort)

    scored, tests = sets, ids_of(sets[-1])
    enrolled = set(sets[0].ids or ())
    if known.enrolments:
        models, enrolled = known.enrolments.models_of(sets[0])
        scored = [models, sets[-1]]
        described += f", as {counted(len(models.values), 'model')}"
        if len(sets) == 1:
            tests = [id_ for id_ in tests if id_ not in enrolled]
    ids = [ids_of(scored[0]), tests]
    if are_alone:
        notes += _self_trials_note(sets, enrolled)
        ids, more = _with_speakers(scored, ids, options)
        notes += more

    sides, scoring = sides_of(scored, centre, cohort, options.get("top"), precision_for(sets))
    sheet = EmbeddingSheet(
        sets[0].name, (sides[0], sides[-1]), scoring, ids, is_one_set=len(scored) == 1
    )
    if are_alone and not sheet.pairs.size:
        way = "Give the tests with --test-embeddings" if known.enrolments else "Give more"
        raise InputError(f"{sets[0].name} has too few vectors to make a trial. {way}.")
    sheet.summary = f"{described}: {scoring}" + (", all pairs" if are_alone else "")
    sheet.linked = (*known.paths, *(p for v in (*sets, centre, cohort) if v for p in v.paths))
    sheet.notes += notes
    return sheet


def _in_words(vectors: Vectors) -> str:
    return f"{vectors.name} ({vectors.form}, {counted(len(vectors.values), 'vector')})"


def _with_speakers(
    sets: list[Vectors], ids: list[list[str]], options: ReadOptions
) -> tuple[list[list[str]], list[str]]:
    """Each side's ids, less those that a list of speakers lacks; and a note of those."""
    kept, lacking = [], dict[str, None]()
    for vectors, own in zip((sets[0], sets[-1]), ids, strict=True):
        speakers = dict(zip(ids_of(vectors), vectors.columns.get(SPEAKER, ()), strict=False))
        kept.append([id_ for id_ in own if speakers.get(id_, "") is not None])
        lacking |= dict.fromkeys(id_ for id_ in own if speakers.get(id_, "") is None)
    if not lacking:
        return kept, []
    fault = f"{counted(len(lacking), 'vector')} with no speaker: {listed(lacking, 3)}"
    if not options.get("allow_missing"):
        raise InputError(
            f"found {fault}. List their speakers or, to go on without them, use "
            f"{option('allow_missing')}."
        )
    return kept, [f"left out {fault}."]


def _self_trials_note(sets: list[Vectors], enrolled: set[str]) -> list[str]:
    if len(sets) == 1:
        return []
    enrol, test = sets
    if shared := [id_ for id_ in test.ids or () if id_ in enrolled]:
        fact = f"both have {counted(len(shared), 'id')}: {listed(shared, 3)}"
    elif np.array_equal(enrol.values, test.values):
        fact = "are equal"
    else:
        return []
    return [
        f"the enrolments and the tests {fact}. A recording's trial against itself counts as a "
        "target. For one set against itself, give it only once."
    ]


def _cohort_note(sets: list[Vectors], cohort: Vectors | None) -> list[str]:
    scored = {id_ for vectors in sets for id_ in vectors.ids or ()}
    shared = [id_ for id_ in cohort.ids or () if id_ in scored] if cohort else []
    if not shared:
        return []
    return [
        f"the cohort has {counted(len(shared), 'id')} that the embeddings have too: "
        f"{listed(shared, 3)}. If those are scored, each is its own nearest impostor."
    ]


def _check_lengths(sheets: list[EmbeddingSheet]) -> None:
    """Without ids, the systems' vectors pair by position."""
    for one, *others in zip(*([side.vectors for side in s.sides] for s in sheets), strict=True):
        for other in others:
            if not (one.ids or other.ids) and len(one.values) != len(other.values):
                raise InputError(
                    f"{one.name} has {counted(len(one.values), 'vector')} and {other.name} has "
                    f"{len(other.values):,}. Without ids, give each system the same recordings."
                )
