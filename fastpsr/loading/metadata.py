"""The trials' speakers and the tables of --meta, added to a table of trials as conditions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastpsr.engine.codes import Coded
from fastpsr.engine.columns import Computed
from fastpsr.engine.counts import find_marked
from fastpsr.engine.fields import MOST_IDS_HELD, Field, find_name, in_one_coding
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, listed
from fastpsr.loading import attaching
from fastpsr.loading.side_conditions import Link, fields_of
from fastpsr.loading.side_tables import PREFIXES, SideTable
from fastpsr.notes.kinds import GIVE_SPEAKERS
from fastpsr.notes.note import Note
from fastpsr.trials import speakers
from fastpsr.trials.id_patterns import IdPattern, in_halves
from fastpsr.trials.sides import SPEAKER, Side

Keyed = tuple[Side, Coded]  # a side, and each trial's code into it


class Metadata:
    """Builds up one table's conditions. Each side's ids and speakers are looked up separately."""

    def __init__(self, table: Table, sides: Sequence[Keyed], pattern: IdPattern | None) -> None:
        """`sides` are those of a matrix or of embeddings. A list's are made of its id columns."""
        self.table = table
        self.links: dict[str, Link] = {}
        self.notes: list[Note] = []
        self._pattern = pattern
        self._sides: dict[tuple[str, str], Keyed] = {}  # by the prefix, and "ids" or "speakers"
        if sides:
            self._sides = {(p, "ids"): each for p, each in zip(PREFIXES, sides, strict=True)}

    def add(
        self, tables: Sequence[SideTable], columns: Sequence[str], pattern: speakers.Pattern | None
    ) -> None:
        """`columns` and `pattern` name the speakers, which come first: tables may go by those."""
        given = [name for name in columns if not find_name(self.table.fields, name)]
        stems = [SPEAKER, *(_stem(name.casefold()) for name in given)]
        first, rest = (
            zip(*(table.split(stems) for table in tables), strict=True) if tables else ((), ())
        )
        if (columns or pattern) and not given:
            self.table = speakers.named(self.table, columns, pattern)
        self._attach(first)
        self._add_fields([stem for stem in self._stems() if stem in stems])
        if given:
            self.table = speakers.named(self.table, columns, pattern)
        elif SPEAKER in self.links and speakers.SIDES[0] not in self.table.fields:
            self.table = speakers.named(self.table, [SPEAKER], None)
        self._attach(rest)
        self._add_fields([stem for stem in self._stems() if stem not in stems])

    def describe(self) -> list[str]:
        """Each file with the columns that were taken from it."""
        taken: dict[str, dict[str, list[str]]] = {}
        for link in self.links.values():
            if not link.attribute.is_own:
                taken.setdefault(link.attribute.source, {}).setdefault(link.by, []).append(
                    link.name
                )
        return [
            f"{file}: " + ", ".join(f"{listed(names, 30)} by {by}" for by, names in ways.items())
            for file, ways in taken.items()
        ]

    def _stems(self) -> list[str]:
        sides = (side for side, _ in self._sides.values())
        return list(dict.fromkeys(stem for side in sides for stem in side.attributes()))

    def _attach(self, tables: Sequence[SideTable]) -> None:
        for table in (each for each in tables if each.columns):
            self._find_sides()
            prefixes = list(dict.fromkeys(prefix for prefix, _ in self._sides))
            own = {prefix: table.for_side(prefix) for prefix in prefixes}
            if not any(each.columns for each in own.values()):
                raise InputError(
                    f"{table.flag}: {table.name} has {listed(table.columns)}, but the trials have "
                    "one id and not two sides. Remove enrol_ or test_ from the name."
                )
            found = {
                key: side
                for prefix, each in own.items()
                for key, side in (self._attached(prefix, each) if each.columns else {}).items()
            }
            if not found:
                tried = {by: side for (_, by), (side, _) in self._sides.items()}
                are_known = "speakers" in tried or table.flag != "--meta"
                how = "" if are_known else f" Are they speakers? {GIVE_SPEAKERS}."
                raise attaching.no_row_matches(table, tried, how)
            attaching.check_serves(table, [side for (_, by), side in found.items() if by == "ids"])
            self._sides |= {key: (side, self._sides[key][1]) for key, side in found.items()}

    def _attached(self, prefix: str, table: SideTable) -> dict[tuple[str, str], Side]:
        """One side with the table, by its ids or else by its speakers."""
        found: dict[tuple[str, str], Side] = {}
        for by in ("speakers", "ids") if table.rows_are == "speakers" else ("ids", "speakers"):
            if (prefix, by) in self._sides and not (found and (table.rows_are or not table.key)):
                pattern = self._pattern if by == "ids" else None
                if side := attaching.attach(self._sides[prefix, by][0], table, pattern):
                    found[prefix, by] = side
        if len(found) > 1:  # some rows are named like each, as happens with numbers
            for stem in (
                name
                for name in table.columns
                if all(name in s.attributes() for s in found.values())
            ):
                keyed = [
                    (side.attributes()[stem], self._sides[key][1]) for key, side in found.items()
                ]
                if self._differ(
                    *(keys.recoded(map(repr, a.values.to_pylist())) for a, keys in keyed)
                ):
                    raise InputError(
                        f"{table.flag}: the rows of {table.name} could be of ids or of speakers, "
                        "since both occur in its first column. Say which, with the header "
                        "'utterance' or 'speaker' on that column."
                    )
            del found[prefix, "speakers"]
        return found

    def _find_sides(self) -> None:
        """Make sides of the trials' ids and of their speakers, as far as those are known by now."""
        table, kinds = self.table, {by for _, by in self._sides}
        codings: dict[str, list[Coded]] = {}
        if "ids" not in kinds:
            names = [name for name in table.ids[:2] if name.casefold() != "side"]
            codings["ids"] = in_halves([table.fields[n].coded_up_to(MOST_IDS_HELD) for n in names])
        has_one_id = len(codings.get("ids", ())) == 1 or ("", "ids") in self._sides
        if "speakers" not in kinds:
            people = [table.fields[s].coded for s in speakers.SIDES if s in table.fields]
            if has_one_id and len(people) == 2 and not self._differ(*people):
                codings["speakers"] = people[:1]
            elif has_one_id and not people and (name := find_name(table.fields, SPEAKER)):
                codings["speakers"] = [table.fields[name].coded]
            elif len(people) == 2:
                codings["speakers"] = people
        for by, own in codings.items():
            for prefix, coded in zip(PREFIXES if len(own) > 1 else [""], own, strict=False):
                side = Side(table.origin.label_file, coded.values, is_in_order=False)
                self._sides[prefix, by] = side, coded
        if not self._sides:
            raise InputError(
                f"--meta needs the trials' ids or speakers, and none are known in "
                f"{table.origin.name}. Name their columns with --ids or --speakers."
            )

    def _add_fields(self, stems: Sequence[str]) -> None:
        columns = {key: side.attributes() for key, (side, _) in self._sides.items()}
        for stem in stems:
            links: dict[str, Link] = {}
            for (prefix, by), own in sorted(columns.items()):  # so a row by id comes first
                if stem in own:
                    keys = self._sides[prefix, by][1]
                    links.setdefault(prefix, Link(prefix, stem, by, keys, own[stem]))
            fields = fields_of(list(links.values()))
            taken = [name for name in fields if find_name([*self.table.fields, "score"], name)]
            if taken and not self._gives_way(links, fields, taken):
                attribute = next(iter(links.values())).attribute
                raise InputError(
                    f"{attribute.source} would give the trials a column {taken[0]!r}, and they "
                    f"have one already. Rename {stem!r} there, or leave it out. A store keeps the "
                    "columns that it was imported with."
                )
            if not taken:
                self.links |= {link.name: link for link in links.values()}
                self.table = replace(self.table, fields={**self.table.fields, **fields})

    def _gives_way(self, links: dict[str, Link], new: dict[str, Field], taken: list[str]) -> bool:
        """Whether a new column may be dropped, since the trials have one of that name already."""
        link = next(iter(links.values()))
        if link.attribute.is_own:
            self.notes.append(Note("own_condition", name=link.stem, file=link.attribute.source))
            return True
        for name in (name for name in taken if link.stem == SPEAKER and name != "same_speaker"):
            if self._differ(self.table.field(name).coded, new[name].coded):
                raise InputError(
                    f"the speakers are given twice, and differ: {link.attribute.source} has other "
                    f"ones than the trials' {name!r}. Give only the right ones."
                )
        return link.stem == SPEAKER

    def _differ(self, *pair: Coded) -> bool:
        sides = tuple(in_one_coding(pair)[0])
        return bool(find_marked(self.table, Computed(np.not_equal, sides))[0])


def _stem(name: str) -> str:
    return next((name.removeprefix(prefix) for prefix in PREFIXES if name.startswith(prefix)), name)
