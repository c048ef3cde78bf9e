"""A results table as data, for CSV and a data frame."""

from collections.abc import Sequence
from typing import Any

from fastpsr.display.entries import SystemResult, Value, entries_in
from fastpsr.display.marks import POOLED
from fastpsr.experiments.rows import TabulationRow


def records(rows: Sequence[TabulationRow], keys: Sequence[str]) -> list[dict[str, Any]]:
    """One for each system, test set and group, at full precision. All have the same keys."""
    has_groups = any(row.result.groups for row in rows)
    entries = [entry for row in rows for entry in entries_in(row)]
    figures = []
    for entry in entries:
        own = dict[str, Any]()
        for head, value in entry.values(keys, with_thresholds=True).items():
            own |= _fields(head.name, value) if value else {head.name: None}
        figures.append(own)
    # The fullest record sets the order, so that each figure's interval and flag stand beside it.
    names = dict.fromkeys(name for own in sorted(figures, key=len, reverse=True) for name in own)
    return [
        _identity(entry, has_groups) | {name: own.get(name) for name in names} | _flags(entry)
        for entry, own in zip(entries, figures, strict=True)
    ]


def _identity(entry: SystemResult, has_groups: bool) -> dict[str, Any]:
    row = entry.row
    group = None if entry.group is None else row.result.groups[entry.group]
    record: dict[str, Any] = {"system": row.system}
    if row.set is not None:
        record["set"] = row.set
    if has_groups:
        record["group"] = entry.group if group else POOLED
        record["pooled"] = group is None
        record["status"] = group.status if group else "ok"
    own = group or row.result
    return record | {"n_tar": own.n_tar, "n_non": own.n_non}


def _fields(name: str, value: Value) -> dict[str, Any]:
    fields: dict[str, Any] = {name: value.number}
    if value.has_few_errors is not None:
        fields[f"{name}_few_errors"] = value.has_few_errors
    if value.interval:
        fields[f"{name}_low"], fields[f"{name}_high"] = value.interval
    if value.gap_interval:
        fields[f"{name}_diff"] = value.gap
        fields[f"{name}_diff_low"], fields[f"{name}_diff_high"] = value.gap_interval
    return fields


def _flags(entry: SystemResult) -> dict[str, Any]:
    """What a reader must know of all the figures."""
    whole = entry.row.result
    return {
        "protocol": whole.protocol.name if whole.protocol else None,
        "weighted": (entry.result or whole).weighted,
        "simulated": whole.simulated,
        "clipped": whole.elub is not None,
        "looks_uncalibrated": whole.looks_uncalibrated,
    }
