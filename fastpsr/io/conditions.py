"""What the options add to a table that has been read, and which of its trials they keep."""

from fastpsr.engine.fields import find_name
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, listed
from fastpsr.io.options import ReadOptions, names_in
from fastpsr.io.roles import Assignment
from fastpsr.io.sheets import encode
from fastpsr.trials import conditions, filters, speakers


def with_conditions(
    table: Table, base: Assignment, options: ReadOptions, *, labelled: bool, whole: bool
) -> Table:
    """A shard is not `whole`: it need not have every value that `where` asks for."""
    columns = [_title(base, table, name) for name in names_in(options.get("speakers"))]
    if columns or options.get("speaker_pattern") is not None:
        table = speakers.named(table, columns, options.get("speaker_pattern"), encode)
    clauses = filters.clauses_of(options.get("where") or {})
    if whole:
        filters.check_values([table], clauses)
    for clause in clauses:
        table = table.filtered(clause.passed(table))
    if labelled:
        _check_subset(table, base, options)
    return table


def _title(base: Assignment, table: Table, name: str) -> str:
    """A column's name, from that or from its number in the first sheet."""
    by_number = {str(number): title for number, title in enumerate(base.titles.values(), 1)}
    return name if find_name(table.fields, name) else by_number.get(name, name)


def _check_subset(table: Table, base: Assignment, options: ReadOptions) -> None:
    """ASVspoof 2021's keys hold three evaluations, whose pooled figures mean nothing."""
    if base.layout.startswith("ASVspoof 2021") and not find_name(
        options.get("where") or {}, "subset"
    ):
        subsets = (
            conditions.census([table], [table.field("subset").coded])
            if "subset" in table.fields
            else {}
        )
        if len(subsets) > 1:
            raise InputError(
                f"{base.sheet.name} holds the subsets {listed(subsets)}. Choose one, as with "
                "--where subset=eval."
            )
