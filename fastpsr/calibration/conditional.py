"""A calibration for each value of a condition, such as the paper's one for each gender."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastpsr._types import Array, Floats
from fastpsr.calibration.model import Model, PlainModel
from fastpsr.engine.columns import Column, Computed
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, listed
from fastpsr.trials.conditions import census, partitions
from fastpsr.trials.filters import same_value


@dataclass(frozen=True, eq=False)
class ConditionalModel(Model):
    """A calibration for each value of some conditions, as `fit` makes with `by`.

    Parameters
    ----------
    by : tuple of str
        The names of the conditions.
    models : mapping of str to AffineModel or PavModel
        The model for each value. The values of several conditions are joined by commas.
    score_type, reverse, quality, elub, training
        Keyword-only, and described under `Model`.

    Raises
    ------
    InputError
        If `by` is empty, or the models do not all take the same inputs as this one.

    Examples
    --------
    >>> from fastpsr import AffineModel
    >>> models = {"f": AffineModel([1.0], 0.0), "m": AffineModel([2.0], 0.0)}
    >>> ConditionalModel(("sex",), models).apply([3, 3], conditions={"sex": ["m", "f"]}).tolist()
    [6.0, 3.0]
    """

    kind = "conditional"

    by: tuple[str, ...]
    models: Mapping[str, PlainModel]

    def __post_init__(self) -> None:
        inputs = {(m.n_systems, m.score_type, m.reverse, m.quality) for m in self.models.values()}
        if (
            not self.by
            or {shape[1:] for shape in inputs} != {(self.score_type, self.reverse, self.quality)}
            or len(inputs) > 1
        ):
            raise InputError(
                "a conditional model needs a condition, and models that take the same inputs."
            )

    @property
    def n_systems(self) -> int:
        """How many scores each of its models takes for a trial."""
        return next(iter(self.models.values())).n_systems

    def _calibrate(self, table: Table) -> Table:
        return replace(table, scores=self._each(table, lambda model: model._llrs))

    def _outside(self, table: Table) -> Column:
        return self._each(table, lambda model: model._is_outside)

    def _each(
        self, table: Table, method: Callable[[PlainModel], Callable[[Array], Array]]
    ) -> Column:
        """What a method of each trial's own model makes of its scores."""
        coded = partitions(table, self.by)
        known = {value: same_value(value, self.models) for value in coded.values}
        if None in known.values():  # which matters only in trials that count
            counts = census([table], [coded])
            if unseen := [value for value in counts if known[value] is None]:
                trials = counted(int(sum(counts[value].sum() for value in unseen)), "trial")
                raise InputError(
                    f"the model has no calibration for {','.join(self.by)} = {listed(unseen)} "
                    f"({trials}); it knows {listed(self.models)}. Leave those trials out with "
                    "--where, or fit on data that has them."
                )
        own = [None if v is None else method(self.models[v]) for v in known.values()]
        return Computed(partial(each_by_its_own, own), (table.scores, coded.codes))

    def _entries(self) -> dict[str, Any]:
        models = {value: model._entries() for value, model in self.models.items()}
        return super()._entries() | {"models": models}


def each_by_its_own(
    functions: Sequence[Callable[[Array], Array] | None], scores: Array, codes: Array
) -> Floats:
    """Each row of scores through the function that its code names; NaN where there is none."""
    results = np.full(len(scores), np.nan)
    order = np.argsort(codes, kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(codes)))
    for function, chosen in zip(functions, parts, strict=False):
        if function and len(chosen):
            results[chosen] = function(scores.take(chosen, axis=0))
    return results
