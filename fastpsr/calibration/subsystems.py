"""The speaker system and the countermeasure behind the one score of spoofing-aware verification.

The t-DCF, the t-EER and ASVspoof 5's submission need the two subsystems' own scores. A tandem
model knows which they are. Otherwise they go by ASVspoof's names, `asv-score` and `cm-score`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastpsr._types import Floats
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.llrs import Llrs
from fastpsr.engine.columns import Column, Computed, side_by_side, systems_of
from fastpsr.engine.tables import Source, Table
from fastpsr.sheets.names import SUBSYSTEMS, canonical, of_file
from fastpsr.trials.conversion import Conversion
from fastpsr.trials.meaning import Meaning


def subsystems_of(llrs: Llrs) -> Source | None:
    """The LLRs' trials with the (speaker system's, countermeasure's) scores, if both are known."""
    weights = (llrs.model and llrs.model._subsystems) or _by_name(llrs.systems)
    tables = []
    for raw, table in zip(llrs.raw, llrs.source, strict=True):
        columns = [_weighted(raw, each, llrs.conversion) for each in weights]
        if not (columns := columns or _beside(raw, llrs.systems)):
            return None
        tables.append(replace(table, scores=side_by_side(columns)))
    return tables


def roles_of(systems: Sequence[Meaning]) -> list[str]:
    """Each system's name, spelt as in SUBSYSTEMS if it is one of those."""
    names = (canonical(each.name if each.is_named else each.header) for each in systems)
    return [f"{name}_score" if name in ("asv", "cm") else name for name in names]


def _weighted(raw: Table, weights: Floats, conversion: Conversion) -> Column:
    """A subsystem's scores: one system's raw ones, negated if need be, or a weighted sum."""
    used = np.flatnonzero(weights).tolist()
    if len(used) != 1:
        return raw.mapped(conversion.convert).mapped(AffineModel(weights, 0.0)._llrs).scores
    turn = Conversion(reverse=bool(weights[used[0]] < 0) != conversion.reverse)
    return Computed(turn.convert, (systems_of(raw.scores, used),))


def _by_name(systems: Sequence[Meaning]) -> list[Floats]:
    """The weights that pick the two from the systems that a model fuses."""
    return list(np.eye(len(systems))[_places(roles_of(systems))])


def _beside(table: Table, systems: Sequence[Meaning]) -> list[Column]:
    """The two subsystems' columns in one system's file. They hold '-' if it has no subsystems."""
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
