import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastpsr import AffineModel, ConditionalModel, InputError, Scores, evaluate, fit
from tests import oracle
from tests.conftest import trials, uncalibrated

S, LABELS = trials(n=3000)
RNG = np.random.default_rng(5)
SEX, ROOM = RNG.choice(["f", "m"], len(S), p=[0.8, 0.2]), RNG.choice([1, 2, 10], len(S))
LENGTH = RNG.uniform(1, 9, len(S))
CONDITIONS = {"sex": SEX, "room": ROOM, "length": LENGTH}


@pytest.fixture
def scores(small_blocks):
    return Scores.from_labels(S, LABELS, conditions=CONDITIONS)


def check(result, s, labels, weights=None):
    expected = oracle.Ranking(s, labels, weights).metrics()
    expected["cllr"] = oracle.objective(s, labels, weights=weights) / np.log(2)
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, rel=1e-10)
    assert (result.n_tar, result.n_non) == (labels.sum(), (~labels).sum())


@uncalibrated
def test_each_condition_can_be_perfect_and_the_pool_not():
    scores = Scores.from_labels([1, 0, 3, 2], [1, 0, 1, 0], conditions={"c": list("aabb")})
    result = evaluate(scores, by="c")
    assert [group.result.eer for group in result.groups.values()] == [0, 0]
    assert result.eer == 0.25


def test_where_and_by(scores):
    chosen = (SEX == "f") & (ROOM != 2)
    check(evaluate(scores.where(sex="f", room=[1, "10"])), S[chosen], LABELS[chosen])
    groups = evaluate(scores, by="sex,room").groups
    assert list(groups) == ["f,1", "f,2", "f,10", "m,1", "m,2", "m,10"]
    chosen = (SEX == "m") & (ROOM == 10)
    check(groups["m,10"].result, S[chosen], LABELS[chosen])
    assert evaluate(scores, by="label").to_dict()["groups"]["True"]["status"] == "no non-targets"


def test_weights_and_equalised_partitions(scores):
    check(evaluate(scores.weight_by("length")), S, LABELS, LENGTH)
    _, cell, sizes = np.unique(
        np.c_[SEX, ROOM, LABELS], axis=0, return_inverse=True, return_counts=True
    )
    check(evaluate(scores.equalize("sex", "room")), S, LABELS, 1 / sizes[cell])
    explicit = fit(Scores.from_labels(S, LABELS, 1 / sizes[cell]))
    assert_allclose(fit(scores.equalize("sex,room")).weights, explicit.weights, rtol=1e-7)


@pytest.mark.parametrize("rule", ["log", "pav"])
def test_a_calibration_for_each_value(scores, rule):
    model, llr = fit(scores, rule, by="sex"), np.empty(len(S))
    for sex in "fm":
        own = sex == SEX
        llr[own] = fit(Scores.from_labels(S[own], LABELS[own]), rule).apply(S[own])
    assert_allclose(model.apply(S, conditions=CONDITIONS), llr, atol=1e-5)
    check(evaluate(scores, model), model.apply(S, conditions=CONDITIONS), LABELS)
    assert model.training.objective == pytest.approx(oracle.objective(llr, LABELS), rel=1e-6)


def test_an_unseen_value_is_an_error_unless_it_is_filtered_out(scores):
    model = fit(scores.where(room=[1, 2]), by="room")
    with pytest.raises(InputError, match="no calibration for room = '10'"):
        evaluate(scores, model)
    assert evaluate(scores.where(room=2), model).n_tar == np.sum(LABELS & (ROOM == 2))
    with pytest.raises(InputError, match="no column 'room'"):
        model.apply(S)


def test_a_quality_measure_is_fused_as_a_system(scores):
    model, both = fit(scores, quality="length"), np.c_[S, LENGTH]
    expected = fit(Scores.from_labels(both, LABELS)).apply(both)
    assert_allclose(model.apply(S, conditions=CONDITIONS), expected, atol=1e-6)
    check(evaluate(scores, model), expected, LABELS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.where(sex="x"), "no trial has sex = 'x'.*'f', 'm'"),
        (lambda s: s.where(age=3), "no column 'age'.*'sex'"),
        (lambda s: s.weight_by("sex"), "'sex' is needed as numbers.*'m' at index 0"),
        (lambda s: fit(s, quality="sex"), "'sex' is needed as numbers.*'m' at index 0"),
        (lambda s: fit(s, by="label"), "for label = 'False', there are no targets"),
        (lambda s: evaluate(s, protocol="sre99"), "--protocol"),
        (lambda s: evaluate(s, protocol="sre18-cts"), "no column 'phone_num_match'"),
        (lambda s: evaluate(s, p_known=0.5), "--p-known"),
    ],
)
def test_bad_conditions_are_named(scores, call, message):
    with pytest.raises(InputError, match=message):
        call(scores)


def test_a_share_for_known_non_targets_needs_some():
    scores = Scores.from_labels(S, np.where(LABELS, "target", "nontarget"))
    with pytest.raises(InputError, match=r"--p-known 0\.9 .* known_nontarget"):
        evaluate(scores, protocol="sre12", p_known=0.9)
    for p_known in (None, 0):
        result = evaluate(scores, protocol="sre12", p_known=p_known)
        assert result.c_primary == evaluate(scores).c_primary


@pytest.mark.parametrize("p_known", [None, 0, 0.3])
def test_sre12(p_known):
    s, known = 2 * S, SEX == "f"
    words = np.where(LABELS, "target", np.where(known, "known_nontarget", "unknown_nontarget"))
    result = evaluate(Scores.from_labels(s, words), protocol="sre12", p_known=p_known)
    p = 0.5 if p_known is None else p_known

    def cost(b):
        accept = s >= np.log(b)
        p_fa = p * accept[~LABELS & known].mean() + (1 - p) * accept[~LABELS & ~known].mean()
        return 1 - accept[LABELS].mean() + b * p_fa

    assert result.c_primary == pytest.approx((cost(99) + cost(999)) / 2)
    assert f"Pknown {p}" in result.protocol.statement
    plain = Scores.from_labels(s, LABELS)
    assert evaluate(plain, protocol="sre12").c_primary == evaluate(plain).c_primary


def test_sre18_cts():
    rng, s = np.random.default_rng(1), 2 * S
    choices = {
        "num_enroll_segs": "13",
        "gender": "fm",
        "source_type": "pv",
        "phone_num_match": "YN",
    }
    key = {name: rng.choice(list(values), len(s), p=[0.3, 0.7]) for name, values in choices.items()}
    vast = rng.random(len(s)) < 0.2
    conditions = key | {"data_source": np.where(vast, "vast", "cmn2")}
    result = evaluate(Scores.from_labels(s, LABELS, conditions=conditions), protocol="sre18-cts")

    cells = [
        ~vast
        & np.all([key[name] == value for name, value in zip(key, values, strict=True)], axis=0)
        for values in itertools.product(*choices.values())
    ]
    non = ~LABELS & (key["phone_num_match"] == "N")

    def cost(b, threshold):
        p_miss = np.mean([np.mean(s[cell & LABELS] < threshold) for cell in cells])
        p_fa = np.mean(
            [np.mean(s[cell & non] >= threshold) for cell in cells if (cell & non).any()]
        )
        return p_miss + b * p_fa

    assert result.c_primary == pytest.approx((cost(99, np.log(99)) + cost(199, np.log(199))) / 2)
    least = [
        min(cost(b, threshold) for threshold in [*s[LABELS & (s > 3)], np.inf]) for b in (99, 199)
    ]
    assert result.min_c_primary == pytest.approx(np.mean(least))
    assert result.groups["vast"].result.c_primary == pytest.approx(
        oracle.act_dcf(s[vast], LABELS[vast], 0.05)
    )


def test_voxsrc_and_asvspoof5(scores):
    (point,) = evaluate(scores, protocol="voxsrc").operating_points
    assert point.min_dcf == pytest.approx(oracle.Ranking(S, LABELS).min_dcf(0.05))
    result, accept = evaluate(scores, protocol="asvspoof5"), -np.log(1.9) <= S
    assert result.c_primary == pytest.approx(
        1.9 * np.mean(~accept[LABELS]) + np.mean(accept[~LABELS])
    )
    assert "Cfa 10" in result.protocol.statement


@pytest.mark.filterwarnings("ignore:left out")
def test_equalising_comes_after_every_filter():
    gone = (SEX == "m") & (LENGTH > 2)
    scores = Scores.from_labels(np.where(gone, np.nan, S), LABELS, conditions=CONDITIONS).equalize(
        "sex"
    )
    result = evaluate(scores, by="room", drop_invalid=True)
    for part, kept in ((result, ~gone), (result.groups["2"].result, ~gone & (ROOM == 2))):
        _, cell, sizes = np.unique(
            np.c_[SEX, LABELS][kept], axis=0, return_inverse=True, return_counts=True
        )
        check(part, S[kept], LABELS[kept], 1 / sizes[cell])


def test_values_keep_their_meaning_across_formats_and_commas():
    conditions = {"a": ["x,y", "x", "x,y", "x"], "b": ["z", "y,z", "z", "y,z"], "c": ["1.0"] * 4}
    scores = Scores.from_labels([2, 3, -1, -2], [1, 1, 0, 0], conditions=conditions)
    assert len(evaluate(scores.where(c=1), by=["a", "b"]).groups) == 2
    model = ConditionalModel(("c",), {"1": AffineModel([2], 0)})
    assert model.apply([1.5], conditions={"c": ["1.0"]}) == [3]
