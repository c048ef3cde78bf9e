"""What the options add to a table that has been read, and which of its trials they keep."""

from fastpsr._types import Mask
from fastpsr.engine.columns import Computed
from fastpsr.engine.fields import Field, find_name
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, listed
from fastpsr.io.id_patterns import IdPattern
from fastpsr.io.meta_join import SPEAKER, MetaJoin
from fastpsr.io.options import ReadOptions, names_in
from fastpsr.io.parts import Part
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import encode
from fastpsr.trials import conditions, filters, speakers


def with_conditions(table: Table, parts: list[Part], options: ReadOptions, *, whole: bool) -> Table:
    """The table with its speakers and the columns of --meta, and then filtered by --where.

    A shard is not `whole`: it need not have every value that `where` asks for.
    """
    base, ids = parts[0].assignment, IdPattern.of(options)
    meta: MetaJoin = options.get("meta") or MetaJoin()
    columns = [_title(base, table, name) for name in names_in(options.get("speakers"))]
    pattern = options.get("speaker_pattern")
    waiting = [name for name in columns if not find_name(table.fields, name)]  # for --meta
    if not waiting and (columns or pattern is not None):
        table = speakers.named(table, columns, pattern, encode)
    own = list(table.fields.values())

    # Whatever gives the speakers comes first, since the other tables may have a row for each.
    first = meta.giving([SPEAKER, *waiting])
    table = meta.added(table, first, ids)
    if waiting:
        table = speakers.named(table, columns, pattern, encode)
    elif any(link.name == SPEAKER for link in meta.links) and speakers.SIDES[0] not in table.fields:
        table = speakers.named(table, [SPEAKER], None, encode)
    table = meta.added(table, [each for each in meta.attributes if each not in first], ids)

    clauses = filters.clauses_of(options.get("where") or {})
    if whole:
        filters.check_values([table], clauses)
    for clause in clauses:
        passed = clause.passed(table)
        field = table.field(conditions.columns_of(table, clause.name)[0])
        # A trial that a file lacks has no value there, and is reported later.
        for part in parts[1:]:
            if part.present and field in part.fields.values():
                passed = Computed(_or_absent, (passed, part.present))
        table = table.filtered(passed if field in own else meta.or_faulty(passed))
    return table


def ids_for_options(table: Table, parts: list[Part], options: ReadOptions) -> dict[str, Field]:
    """An option may call an id what any joined file does, and sees it as the key writes it."""
    joined = [part for part in parts if part.by_id and len(part.ids) == len(table.ids)]
    if not (parts[0].by_id and joined and set(table.ids) <= set(table.fields)):
        return {}
    ids = [table.fields[name] for name in table.ids]
    if options.get("id_pattern") is not None and not joined[-1].scores:
        ids = list(joined[-1].ids.values())
    lent = dict(zip(table.ids, ids, strict=True))
    for name in (*(options.get("where") or {}), *names_in(options.get("speakers"))):
        for part in joined:
            if not find_name(table.fields, name) and (title := find_name(part.ids, name)):
                lent.setdefault(title, ids[list(part.ids).index(title)])
    return lent


def _or_absent(passed: Mask, present: Mask) -> Mask:
    return passed | ~present


def _title(base: Assignment, table: Table, name: str) -> str:
    """A column's name, from that or from its number in the first sheet."""
    by_number = {str(number): title for number, title in enumerate(base.titles.values(), 1)}
    return name if find_name(table.fields, name) else by_number.get(name, name)


def check_subset(table: Table, base: Assignment, options: ReadOptions, *, labelled: bool) -> None:
    """ASVspoof 2021's keys hold three evaluations, whose pooled figures mean nothing.

    A submission needs the LLRs of them all, so a command that needs no labels only warns.
    """
    if not (base.layout.startswith("ASVspoof 2021") and "subset" in table.fields):
        return
    clauses = filters.clauses_of(options.get("where") or {})
    if find_name([clause.name for clause in clauses if clause.operator == "="], "subset"):
        return
    subsets = conditions.census([table], [table.field("subset").coded])
    if len(subsets) > 1:
        fault = f"{base.sheet.name} holds the subsets {listed(subsets)}."
        way = "as with --where subset=eval."
        if labelled:
            raise InputError(f"{fault} Choose one, {way}")
        base.sheet.notes.append(f"{fault} When you measure these LLRs, choose one, {way}")
