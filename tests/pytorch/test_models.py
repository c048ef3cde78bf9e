import math
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpsr
from fastpsr import AffineModel, Bounds, InputError, Scores, SplineModel, TandemModel
from tests.conftest import extrapolating, trials

torch = pytest.importorskip("torch")

from fastpsr.torch import to_module  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:clipped .* to the model's bounds")

KNOTS, LLRS = [-3.0, -0.1, 0.7, 4.0], [-7.0, -1.0, 2.0, 2.3]
MODELS = {
    "affine": partial(AffineModel, [-1.7], 0.3),
    "flat": partial(AffineModel, [0.0], 0.3),
    "fusion": partial(AffineModel, [1.7, 0.0, -0.4], 0.3),
    "quality": partial(AffineModel, [1.7, 0.2, -0.6], 0.3, quality=("snr", "seconds")),
    "spline": partial(SplineModel, KNOTS, LLRS),
    "line": partial(SplineModel, KNOTS[:2], LLRS[:2]),
    "fused spline": partial(SplineModel, KNOTS, LLRS, [0.8, -0.3, 0.1], quality=("snr",)),
    "tandem": partial(TandemModel, [1.7, 0, 0.1], 0.3, [0, -0.4, 0.2], 1.0, quality=("snr",)),
}
EDGES = [*KNOTS, 0, 1, 1e-300, 1 - 1e-16, math.inf, -math.inf, math.nan]

each_model = pytest.mark.parametrize("kind", MODELS)


def inputs(model):
    """Scores of every unit, usable or not, and conditions in another order than the model's."""
    rng = np.random.default_rng(0)
    values = np.r_[np.repeat(EDGES, 4), rng.random(60), rng.normal(0, 4, 60)]
    scores = rng.choice(values, (600, model.n_systems))
    return scores, {name: rng.normal(0, 5, 600) for name in ("seconds", "unused", "snr")}


def tensors(conditions):
    return {name: torch.tensor(values) for name, values in conditions.items()}


@each_model
@pytest.mark.parametrize("score_type", ["llr", "log10", "lr", "probability"])
@pytest.mark.parametrize(("reverse", "clip"), [(False, None), (True, None), (True, 2.5)])
def test_it_gives_the_llrs_of_apply(kind, score_type, reverse, clip):
    model = MODELS[kind](score_type=score_type, reverse=reverse, clip=clip, elub=Bounds(-2, 2.1))
    scores, conditions = inputs(model)
    for elub in (None, False, True):
        expected = model.apply(scores, conditions=conditions, elub=elub, keep_nan=True)
        llrs = to_module(model, elub=elub)(torch.tensor(scores), tensors(conditions))
        assert_allclose(llrs.numpy(), expected, rtol=1e-14, atol=1e-14)


@extrapolating
def test_a_fitted_model_from_its_file(tmp_path):
    scores, labels = trials(systems=2)
    conditions = {"snr": np.random.default_rng(1).normal(20, 5, len(labels))}
    dev = Scores.from_labels(-scores, labels, conditions=conditions)
    model = fastpsr.fit(dev, reverse=True, clip=6, quality="snr", elub=True)
    model.save(tmp_path / "model.json")
    module = to_module(fastpsr.load_model(tmp_path / "model.json"), elub=True)
    llrs = pickle.loads(pickle.dumps(module))(torch.tensor(scores), tensors(conditions))
    assert_array_equal(llrs.numpy(), model.apply(scores, conditions=conditions, elub=True))


@pytest.mark.parametrize("shape", [(), (0,), (3,), (3, 1)])
def test_one_system_takes_the_shapes_that_apply_does(shape):
    model = MODELS["spline"]()
    llrs = to_module(model)(torch.ones(shape, dtype=torch.float64))
    assert llrs.shape == shape[:1]
    assert (llrs == model.apply(1.0)).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.int32])
def test_a_narrow_type_costs_only_the_last_rounding(dtype):
    """Neither these knots nor the offset would survive in float32."""
    scores = torch.tensor([992, 1000, 1008]).to(dtype)
    for model in (
        SplineModel([999.99999, 1000.00001, 1001], [-1, 1, 3]),
        AffineModel([12345.678], -12345678.9),
    ):
        with torch.autocast("cpu"):
            llrs = to_module(model).half()(scores)
        assert_array_equal(llrs.numpy(), model.apply(scores).astype(np.float32), strict=True)


def test_gradients_pass_through_it():
    module = to_module(MODELS["fused spline"](score_type="probability", reverse=True, clip=3))
    rng = np.random.default_rng(0)
    scores, snr = (torch.tensor(rng.random(shape), requires_grad=True) for shape in ((9, 2), 9))
    assert torch.autograd.gradcheck(lambda s, snr: module(s, {"snr": snr}), (scores, snr))


def test_a_clipped_score_has_a_gradient_of_0():
    scores = torch.tensor([0, 0.5, 1], requires_grad=True)
    to_module(AffineModel([2], 0, score_type="probability", clip=9))(scores).sum().backward()
    assert scores.grad.tolist() == [0, 8, 0]


def test_it_exports_for_batches_of_any_size():
    model = MODELS["fused spline"](score_type="probability", clip=3, elub=Bounds(-2, 2.1))
    scores, conditions = inputs(model)
    expected = model.apply(scores, conditions=conditions, elub=True, keep_nan=True)
    scores, snr = torch.tensor(scores), torch.tensor(conditions["snr"])
    batch = {0: torch.export.Dim("batch")}
    program = torch.export.export(
        to_module(model, elub=True),
        (scores[:5].clone(), {"snr": snr[:5].clone()}),
        dynamic_shapes=(batch, {"snr": batch}),
    )
    assert_allclose(program.module()(scores, {"snr": snr}), expected, rtol=1e-14, atol=1e-14)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fastpsr.PavModel(KNOTS, LLRS), "not a pav model. Fit one of those"),
        (
            fastpsr.ConditionalModel(("sex",), {"f": MODELS["affine"]()}),
            "not a conditional model. Convert each",
        ),
        ("model.json", "from fit or load_model"),
        (MODELS["affine"](), "has no bounds"),
    ],
)
def test_what_cannot_become_a_module(model, message):
    with pytest.raises(InputError, match=message):
        to_module(model, elub=True)


ONES = torch.ones(3)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("affine", ([1.0],), "scores must be a tensor, not list"),
        ("affine", (torch.ones(3, 2),), r"shape \(3, 2\), and the model takes 1 system\b"),
        ("fusion", (ONES,), r"takes 3 systems.*\(n, 3\)"),
        ("quality", (torch.ones(3, 3),), "takes 1 system"),
        ("quality", (ONES,), "takes 'snr' as a quality measure"),
        ("quality", (ONES, ONES), "takes 'snr' as a quality measure"),
        ("quality", (ONES, {"snr": ONES}), "takes 'seconds' as a quality measure"),
        ("quality", (ONES, {"snr": ONES[:1]}), r"values of 'snr' have shape \(1,\)"),
    ],
)
def test_bad_scores_are_refused(kind, arguments, message):
    with pytest.raises(InputError, match=message):
        to_module(MODELS[kind]())(*arguments)
