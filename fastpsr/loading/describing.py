"""All that is known of a table's ids, added to it as conditions: speakers, --meta and measures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastpsr.engine import arrow
from fastpsr.engine.fields import Field, find_name
from fastpsr.engine.tables import Table
from fastpsr.loading.align import Aligned, in_same_order
from fastpsr.loading.metadata import Keyed, Metadata
from fastpsr.loading.options import Options, Speakers
from fastpsr.loading.side_conditions import Link, fields_of
from fastpsr.loading.side_tables import PREFIXES, SideTable, open_values
from fastpsr.notes.note import Note
from fastpsr.sheets.sheet import Sheet
from fastpsr.trials.id_patterns import IdPattern
from fastpsr.trials.matrices import check_one_set
from fastpsr.trials.scoring import measure_suffixes
from fastpsr.trials.sides import COUNT, SPEAKER, TOTAL, Attribute


class Described(NamedTuple):
    table: Table
    links: list[Link]
    meta: list[str]  # what was taken from each table of ids or speakers
    sheets: list[Sheet]  # of the lists of speakers
    lent: tuple[str, ...]  # the other files' names for its ids, which only the options may use
    notes: list[Note]


def described(
    table: Table, parts: list[Aligned], tables: Sequence[SideTable], options: Options
) -> Described:
    """The table, with what is known of its ids added as conditions. It was made of `parts`."""
    lent = _other_names(table, parts, options)
    table = replace(
        table, fields=lent | dict(table.fields), is_independent=options.speakers.are_trials
    )
    sides = _sides(parts, options.id_pattern)
    metadata = Metadata(table, sides, options.id_pattern)
    columns, lists = _speakers(table, parts, options)
    # Models got their speakers from their recordings' ids, and the pattern need not suit their own.
    has_models = any(side.members for part in parts for side in part.file.sides)
    pattern = None if has_models and not columns else options.speakers.pattern
    metadata.add([*lists, *tables], columns, pattern)
    links, notes = list(metadata.links.values()), list(metadata.notes)
    people = [link.attribute.values for link in links if link.stem == SPEAKER]
    if options.matrices and options.matrices.mask == "upper" and len(people) > 1:
        check_one_set("upper", "speakers", *(each.to_pylist() for each in people))
    table = _with_sums_of_tests(metadata.table, metadata.links, sides)
    table = _with_measures(table, parts, options.declared.names, notes)
    sheets = [each.sheet for each in lists]
    return Described(table, links, metadata.describe(), sheets, tuple(lent), notes)


def _other_names(table: Table, parts: list[Aligned], options: Options) -> dict[str, Field]:
    """The table's id columns under the names that options take from the other joined files."""
    asked = [*(clause.name for clause in options.where), *options.speakers.columns]
    lent = {}
    for ids in (part.file.ids for part in parts if len(part.file.ids) == len(table.ids)):
        for name in (name for name in asked if not find_name(table.fields, name)):
            if title := find_name(ids, name):
                lent[title] = table.fields[table.ids[list(ids).index(title)]]
    return lent


def _sides(parts: list[Aligned], pattern: IdPattern | None) -> list[Keyed]:
    """The sides of the first embeddings, or else of a matrix, with the trials' codes into them."""
    found = [part for part in parts if part.file.sides]
    if not found:
        return []
    ranks = [(part.file.layout != "embeddings", not part.file.sides[0].has_ids) for part in found]
    first = found[ranks.index(min(ranks))]
    sides = list(first.file.sides)
    if first.file.layout == "matrix":
        others = (part.own for part in found if part.file.sides[0].has_ids)
        is_in_order = all(in_same_order(first.own, each, pattern) for each in others)
        is_one_set = parts[0].file.present is not parts[0].own.present  # as a mask says
        name = first.file.name if is_one_set else ""
        sides = [replace(s, is_in_order=is_in_order, name=name or s.name) for s in sides]
    return [(side, ids.coded) for side, ids in zip(sides, first.file.ids.values(), strict=True)]


def _speakers(
    table: Table, parts: list[Aligned], options: Options
) -> tuple[list[str], list[SideTable]]:
    """The columns that name the speakers, or else the lists that do."""
    given: Speakers = options.speakers
    by_number = dict(enumerate(parts[0].file.titles.values(), 1))
    columns = [
        by_number.get(int(name), name) if name.isdecimal() and name not in table.fields else name
        for name in given.columns
    ]
    are_columns = bool(columns) and all(find_name(table.fields, name) for name in columns)
    if options.embeddings:  # which have taken any lists, and any column of their own
        has_own = any(
            SPEAKER in part.file.sides[0].attributes() for part in parts if part.file.sides
        )
        is_of_trials = are_columns and not (has_own and given.columns[0].isdecimal())
        return [] if given.files or (has_own and not is_of_trials) else columns, []
    if are_columns or not given.files:
        return columns, []
    return [], open_values(given.files, SPEAKER, "--speakers", options.hints)


def _with_sums_of_tests(table: Table, links: Mapping[str, Link], sides: Sequence[Keyed]) -> Table:
    """Against models, a lone recording has the count 1, and each of its numbers as its total."""
    if not (sides and sides[0][0].members) or sides[1][0].members:
        return table
    (tests, codes), prefix = sides[1], PREFIXES[1]
    own = {
        COUNT: Link(
            prefix,
            COUNT,
            "ids",
            codes,
            Attribute(arrow.from_numpy(np.ones(len(tests))), tests.name),
        )
    }
    for link in links.values():
        if (
            link.prefix == prefix
            and PREFIXES[0] + TOTAL + link.stem in links
            and (numbers := link.attribute.numbers()) is not None
        ):
            values = link.attribute._replace(values=arrow.from_numpy(numbers))
            own[TOTAL + link.stem] = link._replace(stem=TOTAL + link.stem, attribute=values)
    for stem, link in own.items():
        if (models := links.get(PREFIXES[0] + stem)) and pa.types.is_floating(models.values.type):
            new = fields_of([models, link])
            new = {name: each for name, each in new.items() if not find_name(table.fields, name)}
            table = replace(table, fields={**table.fields, **new})
    return table


def _with_measures(
    table: Table, parts: list[Aligned], names: Sequence[str], notes: list[Note]
) -> Table:
    """Add the vectors' quality measures. With several systems, a suffix tells theirs apart."""
    files = [part.file for part in parts if part.file.measures]
    suffixes = measure_suffixes([file.meanings[0].scoring for file in files], names[-len(files) :])
    for file, suffix in zip(files, suffixes, strict=False):
        for name in file.measures[0]:
            links = []
            for prefix, ids, own in zip(PREFIXES, file.ids.values(), file.measures, strict=True):
                values = Attribute(arrow.from_numpy(own[name]), file.name)
                links.append(Link(prefix, name + suffix, "ids", ids.coded, values))
            fields = fields_of(links)
            if any(find_name(table.fields, title) for title in fields):
                notes.append(Note("own_measure", name=name, file=file.name))
            else:
                table = replace(table, fields={**table.fields, **fields})
    return table
