"""Values of vectors and of models, in the form in which `--meta` joins them to trials."""

from dataclasses import replace

from fastpsr.errors import InputError
from fastpsr.io.embeddings.models import Enrolments
from fastpsr.io.embeddings.options import Known
from fastpsr.io.embeddings.per_vector import check_not_speakers
from fastpsr.io.embeddings.sheet import EmbeddingSheet
from fastpsr.io.embeddings.vectors import Vectors, ids_of
from fastpsr.io.id_patterns import IdPattern
from fastpsr.io.meta_join import SPEAKER
from fastpsr.io.metadata import PREFIXES, Attribute


def attributes_of(sheet: EmbeddingSheet, known: Known) -> list[Attribute]:
    """Each side has its own, since the two may use one id for different recordings."""
    attributes = []
    for prefix, side in zip(PREFIXES, sheet.sides, strict=True):
        vectors = side.vectors
        for name, values in vectors.columns.items():
            pairs = zip(ids_of(vectors), values, strict=True)
            source = " and ".join(each.name for each in known.columns.get(name, ()))
            attributes.append(
                Attribute(
                    prefix + name,
                    {id_: value for id_, value in pairs if value is not None},
                    rows_are={"ids"},
                    beside_vectors=source or vectors.name,
                )
            )
    return attributes


def row_of_both(
    attribute: Attribute, one: Vectors, other: Vectors, pattern: IdPattern | None
) -> str | None:
    """A table's row that fits both sets, only because one has its rows' numbers for ids."""
    if (one.ids and other.ids) or attribute.rows_are == {"speakers"}:
        return None
    find = pattern.find if pattern else str
    both = set(map(find, ids_of(one))).intersection(map(find, ids_of(other)))
    return next((find(id_) for id_ in attribute.values if find(id_) in both), None)


def check_sides_apart(attribute: Attribute, sets: list[Vectors], pattern: IdPattern | None) -> None:
    """A set without ids numbers its rows from 0, and those must not pass for the other set's."""
    if len(sets) == 1 or attribute.side:
        return
    one, other = sets
    if row := row_of_both(attribute, one, other, pattern):
        raise InputError(
            f"{attribute.subject} has the row {row}, and so do both {one.name} and {other.name}. "
            f"Name the column enrol_{attribute.stem} or test_{attribute.stem}, or give --ids. If "
            "its rows are speakers, head its first column 'speaker'."
        )


def with_own_speakers(attribute: Attribute, sets: list[Vectors]) -> Attribute:
    """A column of speakers in --meta, with rows for any set that has a vector for each speaker."""
    if attribute.name != SPEAKER:
        return attribute
    rows = attribute.values
    check_not_speakers(sets, rows, attribute.files)
    people = set(rows.values())
    for ids in (each.ids for each in sets):
        if ids and rows.keys().isdisjoint(ids) and not people.isdisjoint(ids):
            rows = rows | {id_: id_ for id_ in ids}
    return replace(attribute, values=rows)


def with_models(
    attribute: Attribute, enrolments: Enrolments, sets: list[Vectors]
) -> list[Attribute]:
    """A column of --meta that has rows for the enrolments, as one for the models and the tests.

    A model's own row comes first, unless that is the row of a vector with the same name.
    """
    find = enrolments.pattern.find if enrolments.pattern else str
    rows = {find(id_): id_ for id_ in attribute.values}
    own = {model: [rows.get(find(id_)) for id_ in ids] for model, ids in enrolments.ids.items()}
    is_by_speaker = attribute.rows_are == {"speakers"}  # whose numbers may also be vectors' ids
    if attribute.side == PREFIXES[1] or is_by_speaker or not any(map(any, own.values())):
        return [attribute]
    values = [[attribute.values[id_] if id_ else None for id_ in ids] for ids in own.values()]
    found = enrolments.agreed(attribute.stem, values)
    vectors = {find(id_) for each in sets for id_ in ids_of(each)}
    disputed = {}
    for model, ids in own.items():
        if find(model) in rows and find(model) not in vectors:
            ids = [rows[find(model)]]
            found[model] = attribute.values[rows[find(model)]]
        for id_ in ids:
            if id_ in attribute.disputed:
                disputed[model] = attribute.disputed[id_]

    split = []
    if found:
        name = PREFIXES[0] + attribute.stem
        split.append(
            replace(attribute, name=name, values=found, disputed=disputed, rows_are={"ids"})
        )
    enrolled = {id_ for ids in own.values() for id_ in ids}
    tests = {rows.get(find(id_)) for id_ in ids_of(sets[-1])} - {None}
    if not attribute.side and tests - (enrolled if len(sets) == 1 else set()):
        models = set(map(find, own)) - vectors  # whose rows would pass for their speakers'
        rest = {id_: value for id_, value in attribute.values.items() if find(id_) not in models}
        split.append(replace(attribute, name=PREFIXES[1] + attribute.stem, values=rest))
    return split
