import math
import re

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastpsr
from fastpsr import InputError, Rule, Scores
from tests import oracle
from tests.conftest import ROOT, trials

torch = pytest.importorskip("torch")

from fastpsr.torch import ProperScoringLoss  # noqa: E402

NAMED = {"log": (1, 1), "brier": (2, 2), "asymmetric": (2, 1), "boosting": (0.5, 0.5)}
RULES = NAMED | {"3.5,0.7": (3.5, 0.7), "0.8,2.5": (0.8, 2.5)}
LLRS, LABELS = trials(n=200)
WEIGHTS = np.random.default_rng(1).exponential(size=200) * (np.arange(200) % 7 > 0)

each_rule = pytest.mark.parametrize("rule", RULES)


def value_and_gradient(loss, llrs, labels, weights=None, dtype=torch.float64):
    llrs = torch.tensor(llrs, dtype=dtype, requires_grad=True)
    value = loss(llrs, torch.tensor(labels), None if weights is None else torch.tensor(weights))
    value.backward()
    return value.item(), llrs.grad.double().numpy()


@each_rule
@pytest.mark.parametrize("tau", [0, -4.6, 200])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_it_is_the_objective(rule, tau, weights):
    scores = Scores.from_labels(LLRS, LABELS, weights)
    expected, slopes = fastpsr.objective(scores, [1], 0, rule=rule, tau=tau)
    value, gradient = value_and_gradient(ProperScoringLoss(rule, tau=tau), LLRS, LABELS, weights)
    assert_allclose([value, gradient @ LLRS, gradient.sum()], [expected, *slopes], rtol=1e-10)


@pytest.mark.parametrize("rule", NAMED)
def test_a_matrix_with_any_type_of_label_gives_the_papers_formula(rule):
    expected = oracle.objective(LLRS, LABELS, rule, math.log(0.1 / 0.9), WEIGHTS)
    llrs, labels, weights = (torch.tensor(a).reshape(10, 20).T for a in (LLRS, LABELS, WEIGHTS))
    for dtype in (torch.bool, torch.uint8, torch.int64, torch.bfloat16):
        value = ProperScoringLoss(rule, 0.1)(llrs, labels.to(dtype), weights)
        assert_allclose(value.item(), expected, rtol=1e-13)


@each_rule
def test_gradcheck(rule):
    """At 0 too, where a formula in |x| has a corner, and at ±2, where a series takes over."""
    x = torch.tensor([-6.0, -2, 0, 2, 6] * 2, dtype=torch.float64)
    labels, weights = torch.arange(10) < 5, torch.arange(1.0, 11, dtype=torch.float64)
    loss = ProperScoringLoss(rule, tau=-1)
    inputs = (x + 1).requires_grad_(), labels, weights.requires_grad_()
    assert torch.autograd.gradcheck(loss, inputs, atol=1e-8, rtol=1e-6)
    assert torch.autograd.gradgradcheck(loss, inputs, atol=1e-8, rtol=1e-6)


def exact_terms(alpha, beta, x):
    """With β = 1 the oracle's series takes seconds far out, and the paper has closed forms."""
    if beta != 1:
        return oracle.exact_terms(alpha, beta, x)
    with mp.workdps(400):
        odds = mp.exp(x)
        cost = {1: mp.log1p(odds), 2: 2 * mp.log1p(odds) - 2 * odds / (1 + odds)}[alpha]
        return float(cost), float(oracle.exact_slope_non(alpha, beta, x))


@each_rule
@pytest.mark.parametrize("target", [False, True])
def test_extreme_log_odds_against_mpmath(rule, target):
    """A batch of one trial also lacks a class: it has half of that trial's cost."""
    loss = ProperScoringLoss(rule)
    shape, sign = (RULES[rule][::-1], -1) if target else (RULES[rule], 1)
    tolerance = 1e-13 if rule in NAMED else 1e-10
    for x in (-800, -190, -40, -17, -2.001, -1.999, 0, 1e-9, 17, 40, 190, 800):
        cost, slope = exact_terms(*shape, x)
        value, gradient = value_and_gradient(loss, [sign * x], [target])
        assert_allclose([2 * value, 2 * sign * gradient[0]], [cost, slope], rtol=tolerance)


@each_rule
@pytest.mark.parametrize("far", [1e300, math.inf])
def test_a_sure_and_right_trial_costs_nothing(rule, far):
    value, gradient = value_and_gradient(ProperScoringLoss(rule, 0.1), [far, -far], [True, False])
    assert [value, *gradient] == [0, 0, 0]


@pytest.mark.parametrize(
    ("rule", "cost", "slope"),
    [
        ("log", math.inf, 1),
        ("brier", 3, 0),
        ("asymmetric", math.inf, 2),
        ("boosting", math.inf, math.inf),
        ("3,1", math.inf, 3),
        ("0.8,2.5", 2.3 / 1.5, 0),
    ],
)
def test_a_sure_and_wrong_trial_costs_the_limit(rule, cost, slope):
    value, gradient = value_and_gradient(ProperScoringLoss(rule), [math.inf], [False])
    assert_allclose([2 * value, 2 * gradient[0]], [cost, slope], rtol=1e-10)


@each_rule
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_a_narrow_type_costs_only_the_last_rounding(rule, dtype):
    llrs = torch.tensor(np.r_[LLRS, 6e4, -6e4, -15, 20]).to(dtype).tolist()
    labels, loss = np.r_[LABELS, True, False, True, False], ProperScoringLoss(rule, 0.01)
    expected, slopes = value_and_gradient(loss, llrs, labels)
    value, gradient = value_and_gradient(loss, llrs, labels, dtype=dtype)
    assert value == np.float32(expected)
    assert gradient.tolist() == torch.tensor(slopes).to(dtype).tolist()


def test_half_types_do_not_overflow_in_the_sums():
    many = torch.full((4,), 6e4, dtype=torch.float16)
    assert ProperScoringLoss("asymmetric", 0.25)(many, torch.zeros(4), many).item() == (
        pytest.approx(0.75 * 2 * (6e4 - math.log(3) - 1), rel=1e-7)
    )


@each_rule
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_under_autocast(rule, dtype):
    slope = torch.tensor([0.5], requires_grad=True)
    with torch.autocast("cpu", dtype):
        llrs = (torch.tensor(LLRS[:, None]).float() @ slope[:, None])[:, 0]
        value = ProperScoringLoss(rule, 0.1)(llrs, torch.tensor(LABELS))
    value.backward()
    assert (llrs.dtype, value.dtype) == (dtype, torch.float32)
    expected, slopes = fastpsr.objective(
        Scores.from_labels(llrs, LABELS), [1], 0, rule=rule, prior=0.1
    )
    assert_allclose(value.item(), expected, rtol=1e-7)
    assert_allclose(slope.grad.item(), slopes[0] / 0.5, rtol=4 * torch.finfo(dtype).eps)


@each_rule
def test_batches_of_one_class_add_up_to_the_whole(rule):
    loss = ProperScoringLoss(rule, 0.1)
    whole, slopes = value_and_gradient(loss, LLRS, LABELS, WEIGHTS)
    tar, gradient = value_and_gradient(loss, LLRS[LABELS], LABELS[LABELS], WEIGHTS[LABELS])
    non, _ = value_and_gradient(loss, LLRS, LABELS, WEIGHTS * ~LABELS)
    assert_allclose([tar + non, *gradient], [whole, *slopes[LABELS]], rtol=1e-13)
    assert value_and_gradient(loss, [], [])[0] == 0


@each_rule
def test_nan_spreads_unless_its_weight_is_0(rule):
    loss, llrs, labels = ProperScoringLoss(rule), [1, -2, math.nan, math.inf], [1, 0, 1, 0]
    expected, slopes = value_and_gradient(loss, llrs[:2], labels[:2])
    value, gradient = value_and_gradient(loss, llrs, labels, [1, 1, 0, 0])
    assert [value, *gradient] == [expected, *slopes, 0, 0]
    value, gradient = value_and_gradient(loss, llrs, labels, [1, 1, 1, 0])
    assert np.isnan([value, gradient[2]]).all()


@pytest.mark.parametrize("rule", NAMED)
def test_named_rules_never_read_the_device(rule):
    """A meta tensor has no values, so any copy to the CPU or branch on them would raise."""
    llrs = torch.empty(5, device="meta", requires_grad=True)
    labels, weights = torch.empty(2, 5, device="meta")
    value = ProperScoringLoss(rule, 0.1)(llrs, labels, weights)
    value.backward()
    assert value.is_meta
    assert llrs.grad.is_meta


def test_it_compiles_whole_and_then_gives_nan_for_a_bad_value():
    loss = torch.compile(ProperScoringLoss("asymmetric"), backend="eager", fullgraph=True)
    value, _ = value_and_gradient(loss, LLRS, 1 * LABELS, WEIGHTS)
    assert_allclose(value, oracle.objective(LLRS, LABELS, "asymmetric", 0, WEIGHTS), rtol=1e-13)
    for labels, weights in ((2 * LABELS - 1, WEIGHTS), (1 * LABELS, WEIGHTS - 0.1)):
        value, gradient = value_and_gradient(loss, LLRS, labels, weights)
        assert np.isnan([value, gradient.sum()]).all()


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # torch's own, at any break in a graph
def test_compiled_code_leaves_the_table_alone():
    loss = ProperScoringLoss("3.5,0.7")
    value, gradient = value_and_gradient(torch.compile(loss, backend="eager"), LLRS, LABELS)
    expected, slopes = value_and_gradient(loss, LLRS, LABELS)
    assert [value, *gradient] == [expected, *slopes]


@each_rule
def test_training_an_affine_layer_reaches_the_fit(rule):
    scores, labels = trials(n=2000, systems=2)
    weights = np.random.default_rng(2).exponential(size=2000)
    model = fastpsr.fit(Scores.from_labels(scores, labels, weights), rule, prior=0.2)
    scores, labels, weights = map(torch.tensor, (scores, labels, weights))
    layer, loss = torch.nn.Linear(2, 1, dtype=torch.float64), ProperScoringLoss(rule, 0.2)
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    optimizer = torch.optim.LBFGS(
        layer.parameters(),
        max_iter=100,
        tolerance_grad=1e-10,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
    )

    def closure():
        optimizer.zero_grad()
        value = loss(layer(scores)[:, 0], labels, weights)
        value.backward()
        return value

    optimizer.step(closure)
    found = [*layer.weight[0].tolist(), layer.bias.item()]
    assert_allclose(found, [*model.weights, model.offset], rtol=1e-5)
    assert_allclose(closure().item(), model.training.objective, rtol=1e-10)


def test_the_example_trains_a_scorer_that_is_nearly_ideal():
    (program,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/guides/torch.md").read_text(), re.DOTALL
    )
    names = {}
    exec(program, names)
    features, labels = names["features"], names["labels"].numpy()
    true_llrs = (features.numpy() ** 2).sum(axis=1) * 4 / 9 - math.log(9)
    ideal = oracle.objective(true_llrs, labels)
    for network in ("scorer", "recogniser"):
        assert oracle.objective(names[network](features).detach().numpy(), labels) < 1.03 * ideal
    assert_allclose(names["result"].cllr, ideal / math.log(2), rtol=0.03)


ONES = torch.ones(3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.0, 1, 1], ONES), "LLRs must be a tensor, not list"),
        ((ONES, np.ones(3)), "labels must be a tensor, not ndarray"),
        ((ONES, ONES, 2.0), "weights must be a tensor, not float"),
        ((ONES.bool(), ONES), "LLRs must be floats, not torch.bool. Give the LLRs first"),
        ((ONES, ONES, ONES * 1j), "weights must be real"),
        ((ONES[:, None], ONES), r"labels have shape \(3,\) and the LLRs \(3, 1\).*squeeze"),
        ((ONES, ONES, ONES[:1]), r"weights have shape \(1,\)"),
        ((ONES.to("meta"), ONES), "labels are on cpu and the LLRs on meta"),
        ((ONES, torch.tensor([1, -1, 0])), "a label is -1"),
        ((ONES, torch.tensor([1, 0, 0.9])), "a label is 0.9"),
        ((ONES, ONES * math.nan), "a label is nan"),
        ((ONES, ONES, torch.tensor([1, -2, 3])), "a weight is -2"),
        ((ONES, ONES, ONES * math.nan), "a weight is nan"),
        ((ONES, ONES, ONES * math.inf), "a weight is inf"),
        ((ONES, ONES, ONES.double() * 1e308), "sum is too large"),
    ],
)
def test_a_bad_batch_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        ProperScoringLoss()(*arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "pav"}, "not a scoring rule"),
        ({"rule": "0,1"}, "above 0"),
        ({"prior": 1}, "between 0 and 1"),
        ({"prior": 0.1, "tau": 0}, "not both"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        ProperScoringLoss(**options)


def test_it_prints_its_options():
    assert repr(ProperScoringLoss(Rule(2, 1), tau=-3)) == (
        "ProperScoringLoss(rule='asymmetric', tau=-3)"
    )
