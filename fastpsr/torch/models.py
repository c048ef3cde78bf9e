"""A fitted model in torch's operations, by the steps of `calibration/llrs.py`.

    raw scores → natural logs → the weighted sum → the spline, if any → the bounds, if any

A tandem model has two weighted sums, and takes their soft minimum.

Its numbers are constants, and not buffers, which `half()` on a network around it would round.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from fastpsr.calibration.affine import AffineModel
from fastpsr.calibration.llrs import bounds_of, check_model, is_clipped
from fastpsr.calibration.model import Model
from fastpsr.calibration.spline import SplineModel
from fastpsr.calibration.tandem import TandemModel
from fastpsr.errors import InputError, counted, listed
from fastpsr.torch.tensors import check_alike, check_tensor, result_type, widened
from fastpsr.trials.conversion import Conversion, ScoreType


def to_module(model: Model, *, elub: bool | None = None) -> torch.nn.Module:
    """An affine, spline or tandem model as a module, which gives the LLRs of `model.apply`.

    Call it as `module(scores)`, with a tensor of shape (n,) or (n, systems), or one score. A model
    with quality measures also takes `conditions`, a mapping from each name to a tensor of shape
    (n,). The LLRs are on the scores' device: float64 if the scores are, and otherwise float32.

    It has no parameters to train, but gradients pass through it. It does not look at the values,
    so an unusable score gives NaN, as with `keep_nan`, and nothing is warned of.

    Parameters
    ----------
    model : AffineModel, SplineModel or TandemModel
        From `fit` or `load_model`.
    elub : bool, optional
        Whether to clip the LLRs to the model's bounds. By default, yes if it has any.

    Returns
    -------
    torch.nn.Module
        The map from raw scores to natural-log LLRs.

    Raises
    ------
    InputError
        If the model is of another kind, or `elub` asks for bounds that it lacks.

    Examples
    --------
    >>> module = to_module(AffineModel([1.0, 2.0], -1.0))
    >>> module(torch.tensor([[0.0, 0.0], [1.0, 3.0]]))
    tensor([-1.,  6.])
    """
    check_model(model)
    if not isinstance(model, AffineModel | SplineModel | TandemModel):
        way_out = "Fit one of those in its place."
        if model.kind == "conditional":
            way_out = "Convert each of this one's `models`, and choose among them for each trial."
        raise InputError(
            "only an affine, a spline or a tandem model can become a torch module, not a "
            f"{model.kind} model. {way_out}"
        )
    return Calibration(model, is_clipped(model, elub))


class Calibration(torch.nn.Module):
    """What `to_module` returns."""

    def __init__(self, model: AffineModel | SplineModel | TandemModel, elub: bool) -> None:
        super().__init__()
        self._words = model._in_words()
        self._n_systems = model.n_systems
        self._quality = tuple(model.quality)
        self._conversion = model._conversion
        self._bounds = tuple(map(float, bounds_of(model))) if elub else None
        self._pieces: list[tuple[float, float, float]] = []  # each one's knot, LLR there and slope
        if isinstance(model, AffineModel):
            self._lines = [(model.weights.tolist(), model.offset)]
        elif isinstance(model, TandemModel):
            self._lines = [(line.weights.tolist(), line.offset) for line in model._lines]
        else:
            self._lines = [(model.fusion.tolist() or [1.0], 0.0)]
            tables = model.knots[:-1], model.llrs[:-1], model._slopes
            self._pieces = list(zip(*(table.tolist() for table in tables), strict=True))

    def forward(self, scores: Tensor, conditions: Mapping[str, Tensor] | None = None) -> Tensor:
        systems = self._systems(scores)
        measures = self._measures(conditions, systems[0])
        inputs = [_convert(self._conversion, widened(system)) for system in systems] + measures
        llrs, *others = (_weighted_sum(inputs, own) + offset for own, offset in self._lines)
        for other in others:
            llrs = -torch.logaddexp(-llrs, -other)
        if self._pieces:
            llrs = _spline(self._pieces, llrs)
        if self._bounds:
            llrs = llrs.clamp(*self._bounds)
        return llrs.to(result_type(scores))

    def extra_repr(self) -> str:
        return self._words

    def _systems(self, scores: Tensor) -> tuple[Tensor, ...]:
        check_tensor(scores, "scores")
        if scores.ndim == 2 and scores.shape[1] == self._n_systems:
            return scores.unbind(1)
        if scores.ndim < 2 and self._n_systems == 1:
            return (scores,)
        shape = "(n,)" if self._n_systems == 1 else f"(n, {self._n_systems})"
        raise InputError(
            f"the scores have shape {tuple(scores.shape)}, and the model takes "
            f"{counted(self._n_systems, 'system')}. Give a row for each trial, in shape {shape}."
        )

    def _measures(self, conditions: Mapping[str, Tensor] | None, scores: Tensor) -> list[Tensor]:
        measures = []
        for name in self._quality:
            if not (isinstance(conditions, Mapping) and name in conditions):
                raise InputError(
                    f"the model takes {listed([name])} as a quality measure. Give conditions, a "
                    "dict with a tensor under that name."
                )
            check_alike(conditions[name], f"values of {listed([name])}", scores, "trials")
            measures.append(widened(conditions[name]))
        return measures


def _convert(conversion: Conversion, scores: Tensor) -> Tensor:
    logs = _natural_logs(conversion.score_type, scores)
    if clip := conversion.clip:
        # The log of 0 has an infinite slope, which `clamp` alone would make a gradient of NaN.
        is_clipped = logs.abs() > clip
        within = _natural_logs(conversion.score_type, torch.where(is_clipped, 0.5, scores))
        logs = torch.where(is_clipped, logs.detach().clamp(-clip, clip), within)
    return -logs if conversion.reverse else logs


def _natural_logs(score_type: ScoreType, scores: Tensor) -> Tensor:
    match score_type:
        case "llr":
            return scores
        case "log10":
            return scores * math.log(10)
        case "lr":
            return torch.log(scores)
        case "probability":
            return torch.log(scores) - torch.log1p(-scores)


def _weighted_sum(inputs: list[Tensor], weights: list[float]) -> Tensor:
    total = torch.zeros_like(inputs[0])
    for values, weight in zip(inputs, weights, strict=True):
        if weight == 0:  # such a system says nothing, even with an infinite score
            values = torch.where(values.isinf(), 0, values)
        total = total + weight * values
    return total


def _spline(pieces: list[tuple[float, float, float]], scores: Tensor) -> Tensor:
    """Each piece takes over at its knot. The one before is capped, so that the map never falls."""
    knot, base, slope = pieces[0]
    llrs = base + slope * (scores - knot)
    for knot, base, slope in pieces[1:]:
        llrs = torch.where(scores >= knot, base + slope * (scores - knot), llrs.clamp(max=base))
    return llrs
