"""What files and options say of each system's scores."""

from collections.abc import Sequence
from dataclasses import replace

from fastpsr.errors import InputError, counted, listed
from fastpsr.loading.options import Declared
from fastpsr.loading.roles import Assignment
from fastpsr.sheets import names
from fastpsr.support.paths import short_paths
from fastpsr.trials.meaning import Evidence, Meaning, agreed


def meanings_in(assignment: Assignment) -> tuple[Meaning, ...]:
    """Each system's meaning. A system is named after its column if that was one of several."""
    sheet, columns = assignment.sheet, assignment.roles.scores
    if assignment.is_difference and sheet.named and len(columns) == 2:
        return (Meaning("-".join(columns), is_named=True, _chosen_by="--score"),)
    if assignment.is_difference or assignment.systems:
        return (Meaning(),) * (1 if assignment.is_difference else len(assignment.systems))
    found: list[Meaning] = []
    for column in columns:
        own = sheet.recorded.get(column, ())
        if len(own) != sheet.systems_in(column):
            own = (_by_header(column),) * sheet.systems_in(column)
        if len(own) == 1 and (len(columns) > 1 or (assignment.is_chosen and sheet.named)):
            own = (replace(own[0], name=column, is_named=sheet.named),)
        elif len(own) == 1 and not own[0].is_named:
            own = (replace(own[0], name=""),)
        found += own
    if assignment.is_chosen and assignment.has_choices:
        return tuple(replace(each, _chosen_by="--score") for each in found)
    return tuple(found)


def _by_header(column: str) -> Meaning:
    if unit := names.unit_named(column):
        prior = names.prior_named(column)
        return Meaning(score_type=unit, evidence=Evidence.HEADER, header=column, prior=prior)
    return Meaning(header=column)


def named_after_files(files: Sequence[tuple[str, tuple[Meaning, ...]]]) -> list[Meaning]:
    """The systems of some files. A file's only system takes the file's name if it has none."""
    short = short_paths(name for name, _ in files)  # so that a moved set keeps its names
    found: list[Meaning] = []
    for name, own in files:
        file = short[name]
        found += [replace(own[0], name=own[0].name or file, _file=file)] if len(own) == 1 else own
    return found


def of_the_set(
    tables: Sequence[Sequence[Meaning]], files: Sequence[str], declared: Declared
) -> tuple[Meaning, ...]:
    """Each system's meaning, on which all the tables (the classes or the shards) must agree."""
    found = [[each.declared(declared.score_type, declared.reverse) for each in t] for t in tables]
    systems = [agreed(each, files) for each in zip(*found, strict=False)]
    if not declared.names:
        return tuple(systems)
    if len(declared.names) != len(systems):
        raise InputError(
            f"--name has {listed(declared.names)} for {counted(len(systems), 'system')}. Give it "
            "once for each system, in their order."
        )
    pairs = zip(systems, declared.names, strict=True)
    return tuple(
        replace(each, name=name, is_named=True, _chosen_by="--name") for each, name in pairs
    )
