"""The vectors' lengths and cohort means, as conditions of the trials."""

from collections.abc import Callable, Sequence

import numpy as np

from fastpsr._types import Array, Floats, Ints
from fastpsr.engine.codes import Coded, code_type
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.fields import Field, check_few, find_name
from fastpsr.errors import listed
from fastpsr.io.embeddings.sheet import EmbeddingSheet


def _first(enrol: Array, test: Array) -> Array:
    return enrol


def _second(enrol: Array, test: Array) -> Array:
    return test


_OF_TWO_SIDES: dict[str, Callable[[Array, Array], Array]] = {
    "enrol": _first,
    "test": _second,
    "min": np.minimum,
    "max": np.maximum,
}


def measures_of(
    sheet: EmbeddingSheet, trials: list[Coded], places: list[Ints], taken: list[str]
) -> dict[str, Field]:
    """`places` has the vector of each id of a side. The user's columns have `taken` some names."""
    fields: dict[str, Field] = {}
    enrol, test = (side.measures for side in sheet.sides)
    for name in enrol:
        titles = {f"{end}_{name}{sheet.suffix}": choose for end, choose in _OF_TWO_SIDES.items()}
        if any(find_name(taken, title) for title in titles):
            sheet.notes.append(
                f"the trials have their own {listed([name])}, so that is not taken from the "
                f"vectors of {sheet.name}."
            )
            continue
        values = [enrol[name].take(places[0]), test[name].take(places[1])]
        fields |= {title: _measure(title, how, trials, values) for title, how in titles.items()}
    return fields


def _measure(
    name: str, choose: Callable[[Array, Array], Array], trials: list[Coded], values: list[Floats]
) -> Field:
    """One side's value or the other's, as `choose` says. `values` has one for each id of a side."""

    def chosen(tables: Sequence[Array]) -> Column:
        return Computed(choose, tuple(map(Coded.lookup, trials, tables)))

    def coded(most: int) -> Coded:
        distinct = np.union1d(*values)
        check_few(name, len(distinct), most)
        ranks = [distinct.searchsorted(own).astype(code_type(len(distinct))) for own in values]
        return Coded(chosen(ranks), list(map(repr, distinct.tolist())))

    return Field(coded, lambda: chosen(values), is_measure=lambda: True, is_numeric=True)
