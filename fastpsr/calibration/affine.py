"""The kinds of model: affine, PAV, and one of those for each value of a condition."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.calibration.model import Model
from fastpsr.engine.arrays import as_array
from fastpsr.engine.columns import Computed, as_floats
from fastpsr.engine.tables import Table
from fastpsr.errors import InputError, counted, listed
from fastpsr.kernels import rows
from fastpsr.kernels.jit import read_only
from fastpsr.support.checks import number
from fastpsr.trials.conditions import census, partitions, same_value


class _Plain(Model):
    """A model that is one function of a trial's scores."""

    @abstractmethod
    def _llrs(self, scores: Array) -> Floats:
        """The LLRs of a block of converted scores."""

    def _beyond(self, scores: Array) -> Mask:
        """Which of those trials lie outside the training range, if that is known."""
        beyond, record = np.zeros(len(scores), bool), self.training
        if record and record.score_low:
            rows = scores.reshape(len(scores), -1).T
            for row, low, high in zip(rows, record.score_low, record.score_high, strict=True):
                beyond |= (row < np.float64(low)) | (row > np.float64(high))
        return beyond

    def _each(self, table: Table, method: str) -> Table:
        return table.mapped(getattr(self, method))

    def _freeze(self, *names: str) -> None:
        for name in names:
            values = np.atleast_1d(as_array(getattr(self, name), name))
            if values.ndim != 1 or not values.size:
                raise InputError(f"a model's {name} must be a list of numbers.")
            array = np.array(
                [number(value, f"each of a model's {name}") for value in values.tolist()]
            )
            object.__setattr__(self, name, read_only(array))


@dataclass(frozen=True, eq=False)
class AffineModel(_Plain):
    """LLR = weights · scores + offset.

    >>> AffineModel([2.0], -1.0).apply([0.0, 3.0]).tolist()
    [-1.0, 5.0]
    """

    kind = "affine"

    weights: Floats
    offset: float

    def __post_init__(self) -> None:
        self._freeze("weights")
        object.__setattr__(self, "offset", number(self.offset, "a model's offset"))

    @property
    def n_systems(self) -> int:
        return len(self.weights) - len(self.quality)

    def _llrs(self, scores: Array) -> Floats:
        llrs, flat = np.empty(len(scores)), read_only(as_floats(scores)).reshape(-1)
        rows.affine(flat, read_only(self.weights), self.offset, llrs)
        return llrs

    def _parameters(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), "offset": self.offset}


@dataclass(frozen=True, eq=False)
class PavModel(_Plain):
    """A rising map: straight lines through the points (knots, llrs), and level beyond them.

    >>> PavModel([0.0, 1.0], [-2.0, 2.0]).apply([-9.0, 0.75, 9.0]).tolist()
    [-2.0, 1.0, 2.0]
    """

    kind = "pav"

    knots: Floats
    llrs: Floats

    def __post_init__(self) -> None:
        self._freeze("knots", "llrs")
        knots, llrs = self.knots, self.llrs
        if len(knots) != len(llrs) or np.any((knots[1:] <= knots[:-1]) | (llrs[1:] < llrs[:-1])):
            raise InputError("a PAV model needs rising knots, and as many LLRs that never fall.")

    @property
    def n_systems(self) -> int:
        return 1

    def _llrs(self, scores: Array) -> Floats:
        llrs = np.interp(scores.reshape(-1), self.knots, self.llrs)
        llrs[np.isnan(scores.reshape(-1))] = np.nan  # a single knot would hide it
        return np.clip(llrs, self.llrs[0], self.llrs[-1], out=llrs)

    def _parameters(self) -> dict[str, Any]:
        return {"knots": self.knots.tolist(), "llrs": self.llrs.tolist()}


Plain = AffineModel | PavModel


@dataclass(frozen=True, eq=False)
class ConditionalModel(Model):
    """A calibration for each value of the conditions `by`; several values are joined by commas.

    >>> models = {"f": AffineModel([1.0], 0.0), "m": AffineModel([2.0], 0.0)}
    >>> ConditionalModel(("sex",), models).apply([3, 3], conditions={"sex": ["m", "f"]}).tolist()
    [6.0, 3.0]
    """

    kind = "conditional"

    by: tuple[str, ...]
    models: Mapping[str, AffineModel | PavModel]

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
        return next(iter(self.models.values())).n_systems

    def _each(self, table: Table, method: str) -> Table:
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
        own = [None if v is None else getattr(self.models[v], method) for v in known.values()]
        pick = partial(each_by_its_own, own)
        return replace(table, scores=Computed(pick, (table.scores, coded.codes)))

    def _parameters(self) -> dict[str, Any]:
        models = {value: model._entries() for value, model in self.models.items()}
        return {"by": list(self.by), "models": models}


def each_by_its_own(
    functions: Sequence[Callable[[Array], Array] | None], scores: Array, codes: Array
) -> Floats:
    """Each row of scores through the function that its code names; NaN where there is none."""
    results, order = np.full(len(scores), np.nan), np.argsort(codes, kind="stable")
    parts = np.split(order, np.cumsum(np.bincount(codes)))
    for function, chosen in zip(functions, parts, strict=False):
        if function and len(chosen):
            results[chosen] = function(scores.take(chosen, axis=0))
    return results
