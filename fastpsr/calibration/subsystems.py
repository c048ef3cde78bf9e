"""The speaker system and the countermeasure behind the one score of spoofing-aware verification.

The t-DCF, the t-EER and ASVspoof 5's submission need the two subsystems' own scores. A tandem
model knows which they are. Otherwise they go by ASVspoof's names, `asv-score` and `cm-score`.
"""

from collections.abc import Sequence
from dataclasses import replace

from fastpsr.calibration.llrs import Llrs
from fastpsr.engine.columns import Column, side_by_side, systems_of
from fastpsr.engine.tables import Source, Table
from fastpsr.sheets.names import SUBSYSTEMS, canonical, of_file
from fastpsr.trials.converted import Converted
from fastpsr.trials.meaning import Meaning


def subsystems_of(llrs: Llrs) -> Source | None:
    """The LLRs' trials with the (speaker system's, countermeasure's) scores, if both are known."""
    inputs = Converted(llrs.raw, llrs.conversion, llrs.quality).source
    tables = []
    for own, table in zip(inputs, llrs.source, strict=True):
        columns = llrs.model._subsystems(own) if llrs.model else []
        columns = columns or _among_systems(own, llrs.systems) or _beside(own, llrs.systems)
        if not columns:
            return None
        tables.append(replace(table, scores=side_by_side(columns)))
    return tables


def _among_systems(table: Table, systems: Sequence[Meaning]) -> list[Column]:
    """Two of the systems that a model fuses."""
    names = [canonical(each.name if each.is_named else each.header) for each in systems]
    places = _places([f"{name}_score" if name in ("asv", "cm") else name for name in names])
    return [systems_of(table.scores, [place]) for place in places]


def _beside(table: Table, systems: Sequence[Meaning]) -> list[Column]:
    """Two further columns of one system's file. A system with no subsystems has '-' in them."""
    if len(systems) > 1:
        return []
    names = list(table.fields)
    if any(name.startswith(of_file(each, "")) for name in names for each in SUBSYSTEMS):
        own = [of_file(each, systems[0]._file or "") for each in SUBSYSTEMS]
        chosen = own if set(own) <= set(names) else []
    else:
        chosen = [names[place] for place in _places(list(map(canonical, names)))]
    return [table.fields[name].numbers for name in chosen]


def _places(names: list[str]) -> list[int]:
    is_clear = all(names.count(each) == 1 for each in SUBSYSTEMS)
    return [names.index(each) for each in SUBSYSTEMS] if is_clear else []
