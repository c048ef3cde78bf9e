"""A calibration for each value of a condition, such as the paper's one for each gender."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastpsr._types import Array, Floats, Mask
from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.model import Model, PlainModel
from fastpsr.engine.codes import as_input, code_type, look_up, sort_codes
from fastpsr.engine.columns import Column, Computed, as_floats
from fastpsr.engine.tables import Source, Table
from fastpsr.errors import InputError, counted, listed, option
from fastpsr.kernels.jit import read_only
from fastpsr.kernels.rows import affine_by_code
from fastpsr.trials.conditions import census, combinations, groups, key_for, refuse_mixed
from fastpsr.trials.filters import same_values
from fastpsr.trials.methods import Method


@dataclass(frozen=True, eq=False)
class ConditionalModel(Model):
    """A calibration for each value of some conditions, as `fit` makes with `by`.

    Parameters
    ----------
    by : tuple of str
        The names of the conditions.
    models : mapping of str to AffineModel, SplineModel or PavModel
        The model for each value. The values of several conditions are joined by commas.
    fallback : AffineModel, SplineModel or PavModel, optional
        The model for any other value, which is used with a warning. Without it, that is an error.
    score_type, reverse, clip, quality, elub, training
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
    fallback: PlainModel | None = None

    def __post_init__(self) -> None:
        inputs = {(part._conversion, part.quality) for part in self._parts}
        widths = {part.n_systems for part in self._parts}
        are_alike = inputs == {(self._conversion, self.quality)} and len(widths) == 1
        if not (self.by and self.models and are_alike):
            raise InputError(
                "a conditional model needs a condition, and models that take the same inputs."
            )

    @property
    def n_systems(self) -> int:
        """How many scores each of its models takes for a trial."""
        return next(iter(self.models.values())).n_systems

    @property
    def _parts(self) -> list[PlainModel]:
        return [*self.models.values(), *filter(None, [self.fallback])]

    @property
    def _method(self) -> Method:
        return replace(super()._method, shape=next(iter(self.models.values())).kind, by=self.by)

    @property
    def _subsystems(self) -> list[Floats]:
        """The mean of its models' weights, so that all the trials' scores are on one scale."""
        each = zip(*(part._subsystems for part in self._parts), strict=False)
        return [np.mean(weights, axis=0) for weights in each]

    def _calibrate(self, table: Table) -> Table:
        return replace(table, scores=Computed(llrs_by_code(self._parts), self._inputs_of(table)))

    def _outside(self, table: Table) -> Column:
        nowhere = np.full((2, self.n_systems + len(self.quality)), np.nan)
        records = [part.training for part in self._parts]
        ends = [(r.score_low, r.score_high) if r and r.score_low else nowhere for r in records]
        return Computed(partial(_is_outside, np.array([*ends, nowhere]).T), self._inputs_of(table))

    def _n_fallback(self, source: Source) -> int:
        return sum(self._unseen(source).values()) if self.fallback else 0

    def _inputs_of(self, table: Table) -> tuple[Column, Column]:
        """The scores, and each trial's place in `_parts`: just beyond them, if it has no part."""
        coded = combinations(table, self.by)
        own = self._as_known(coded.values, table)
        if None in own and not self.fallback and (unseen := self._unseen([table])):
            way = f"Fit it with {option('fallback')}"
            refuse_mixed([table], self.by, "and the model has no calibration for those", way)
            raise InputError(
                f"the model has no calibration for {','.join(self.by)} = {listed(unseen)} "
                f"({counted(sum(unseen.values()), 'trial')}); it knows {listed(self.models)}. "
                "Leave those trials out with --where, or fit on data that has them or with "
                f"{option('fallback')}."
            )
        place: dict[str | None, int] = {value: i for i, value in enumerate(self.models)}
        places = [place.get(value, len(place)) for value in own]
        return table.scores, coded.lookup(np.array(places, code_type(len(place) + 1)))

    def _as_known(self, values: Sequence[str], table: Table) -> list[str | None]:
        """Some of a table's values as the model spells them, or None for any that it lacks."""
        return same_values(values, self.models, key_for(table, self.by))

    def _unseen(self, source: Source) -> dict[str, int]:
        """The values that have no model of their own, and how many trials that count have each."""
        codings = [combinations(table, self.by) for table in source]
        values = list({value for coded in codings for value in coded.values})
        own = dict(zip(values, self._as_known(values, source[0]), strict=True))
        counts = census(source, codings) if None in own.values() else {}
        return {value: int(pair.sum()) for value, pair in counts.items() if own[value] is None}

    def _map(self) -> dict[str, Any]:
        parts = {value: model._map() for value, model in self.models.items()}
        return {"by": self.by, "models": parts, "fallback": self.fallback and self.fallback._map()}

    def _entries(self) -> dict[str, Any]:
        models = {value: model._entries() for value, model in self.models.items()}
        fallback = self.fallback._entries() if self.fallback else None
        return super()._entries() | {"models": models, "fallback": fallback}


def refuse_ungrouped(source: Source, by: tuple[str, ...]) -> None:
    """Refuse trials that belong to no group, in a job that needs an LLR for every trial."""
    refuse_mixed(source, by, "so no group's calibration would give those an LLR")


class Part(NamedTuple):
    """The model and the trials of one value of the conditions."""

    value: str
    model: PlainModel
    source: Source


def groups_of(model: Model, source: Source) -> list[Part]:
    """The trials that a model was fitted to, in the groups that it has: one, if it is plain.

    They stay in their own tables, and so keep their speakers and their weights in the whole set.
    """
    if isinstance(model, PlainModel):
        return [Part("", model, source)]
    assert isinstance(model, ConditionalModel)
    key = key_for(source[0], model.by)
    models = {key(value): own for value, own in model.models.items()}
    found = groups(source, model.by, in_place=True)
    return [Part(value, models[key(value)], tables) for value, tables in found]


def llrs_by_code(models: Sequence[PlainModel]) -> Callable[[Array, Array], Floats]:
    """The function that gives each row of scores the LLR of the model that its code names.

    The LLRs are the models' own, bit for bit. The code just beyond the last model gives NaN.
    """
    lines = [np.r_[m.weights, m.offset] for m in models if type(m) is AffineModel]
    if len(lines) == len(models):
        return partial(_affine_by_code, np.array([*lines, lines[0] * np.nan]))
    return partial(_each_by_its_own, [model._llrs for model in models])


def _affine_by_code(lines: Floats, scores: Array, codes: Array) -> Floats:
    llrs = np.empty(len(scores))
    flat = read_only(as_floats(scores)).reshape(-1)
    affine_by_code(flat, as_input(codes), read_only(lines), llrs)
    return llrs


def _each_by_its_own(
    functions: Sequence[Callable[[Array], Array]], scores: Array, codes: Array
) -> Floats:
    order, sizes = sort_codes(codes, len(functions) + 1)
    rows, ends = look_up(scores, order), np.cumsum(sizes)
    in_order = np.full(len(scores), np.nan)
    for code in np.flatnonzero(sizes[:-1]).tolist():
        own = slice(ends[code] - sizes[code], ends[code])
        in_order[own] = functions[code](rows[own])
    llrs = np.empty(len(scores))
    llrs[order] = in_order
    return llrs


def _is_outside(ranges: Floats, scores: Array, codes: Array) -> Mask:
    """`ranges` has, for each system, every model's lowest and highest training score."""
    outside = np.zeros(len(scores), bool)
    for (low, high), system in zip(ranges, scores.reshape(-1, len(ranges)).T, strict=True):
        outside |= (system < look_up(low, codes)) | (system > look_up(high, codes))
    return outside
