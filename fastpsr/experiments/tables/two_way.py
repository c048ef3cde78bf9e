"""A table with one condition down its side and any others across its top, as attack by codec."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastpsr.display import layouts
from fastpsr.display.figures import POOLED, Figure
from fastpsr.display.grids import Grid
from fastpsr.display.numbers import Style
from fastpsr.errors import InputError, listed
from fastpsr.evaluation.results import Evaluation
from fastpsr.experiments.tables.rows import RowMaker, TabulationRow
from fastpsr.notes.note import once
from fastpsr.trials.conditions import natural


def margins_of(maker: RowMaker, down: str) -> list[RowMaker]:
    """The makers of the table's margins: its pooled column and its pooled row."""
    if len(maker.by + (maker.against or ())) == 1:
        return []
    return [
        replace(
            maker,
            by=tuple(name for name in maker.by if (name == down) == is_kept),
            against=tuple(name for name in maker.against or () if (name == down) == is_kept),
        )
        for is_kept in (True, False)
    ]


def with_margin(row: TabulationRow, margin: TabulationRow) -> TabulationRow:
    """The margin's groups join the row's, with "(pooled)" for each condition that they span."""

    def key(value: str) -> str:
        own = _values(margin.result, value)
        if POOLED in own.values():
            raise InputError(f"a value {POOLED} would pass for a margin of the table. Rename it.")
        return ",".join(own.get(name, POOLED) for name in row.result.by)

    groups = {key(value): own for value, own in margin.result.groups.items()}
    pairs = {key(value): own for value, own in margin.paired_groups.items()}
    notes = once(*row.result.warnings, *margin.result.warnings)
    result = replace(row.result, groups={**row.result.groups, **groups}, warnings=notes)
    return replace(row, result=result, paired_groups={**row.paired_groups, **pairs})


def two_way(
    figures: Sequence[Figure], whole: Evaluation, down: str, systems: Sequence[str], style: Style
) -> Grid:
    """The table's grid. With several systems, each value of `down` has a row for each system."""
    several = len(systems) > 1

    def side(figure: Figure) -> str:
        return POOLED if figure.group is None else _values(whole, figure.group)[down]

    def top(figure: Figure) -> str:
        values = _values(whole, figure.group) if figure.group is not None else {}
        rest = [values.get(name, POOLED) for name in whole.by if name != down]
        rest = [POOLED] if set(rest) == {POOLED} else rest
        return ", ".join([*filter(None, [figure.set]), *rest])

    def labels(figure: Figure) -> tuple[str, ...]:
        return (side(figure), figure.system) if several else (side(figure),)

    def last_if_pooled(text: str) -> tuple[bool, Any]:
        return text.endswith(POOLED), natural(text)

    sets = list(dict.fromkeys(each.set for each in figures))
    figures = sorted(figures, key=lambda each: (sets.index(each.set), last_if_pooled(top(each))))
    values = sorted(set(map(side, figures)), key=last_if_pooled)
    order = [(value, name) if several else (value,) for value in values for name in systems]
    return layouts.crossed(figures, (down, "System")[: 1 + several], labels, top, style, order)


def _values(result: Evaluation, group: str) -> dict[str, str]:
    """Each condition's value, from the name of a group."""
    values = group.split(",") if len(result.by) > 1 else [group]
    if len(values) != len(result.by):
        raise InputError(
            f"{listed([group])} has a comma within a value, and --down cannot tell its "
            "conditions apart. Rename that value."
        )
    return dict(zip(result.by, values, strict=True))
