"""However the trials are brought into their groups, each gets the oracle's figures."""

import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, Scores
from fastpsr.engine import columns, fields
from fastpsr.engine.counts import count_trials
from fastpsr.trials import conditions
from tests.conftest import speaker_trials
from tests.trials.test_conditions import check

pytestmark = [
    pytest.mark.usefixtures("here", "small_blocks"),
    pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning"),
]


def in_shards(rng, llrs, labels, weights, named):
    """Each shard has its own codes, and may lack a value."""
    cuts = np.sort(rng.choice(np.arange(200, len(llrs) - 200, 200), rng.integers(3), replace=False))
    paths = []
    for i, rows in enumerate(np.split(np.arange(len(llrs)), cuts)):
        own = {name: values[rows] for name, values in named.items()}
        shard = Scores.from_labels(
            llrs[rows], labels[rows], None if weights is None else weights[rows], conditions=own
        )
        fastpsr.save(shard, f"{i}.h5")
        paths.append(f"{i}.h5")
    return fastpsr.load(paths)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.sampled
def test_each_group_is_evaluated_as_if_alone(seed):
    rng = np.random.default_rng(seed)
    n, values = 1500, [2, 4, 9, 40][seed % 4]
    group = rng.choice(values, n, p=rng.dirichlet(np.full(values, 0.7)))
    group = np.sort(group) if seed % 5 == 0 else group
    labels, used, side = rng.random(n) < 0.4, rng.random(n) < 0.8, rng.integers(2, size=n)
    llrs = np.where(used, rng.normal(2 * labels - 1, 1.5).round(1), np.nan)
    weights = rng.integers(0, 4, n).astype(float) if seed // 4 % 2 else None
    named = {"group": np.char.add("g", group.astype(str)), "used": 1 * used, "side": side}
    scores = in_shards(rng, llrs, labels, weights, named).where(used=1)
    by, names = "group", named["group"]
    if seed >= 8:
        by, names = "group,side", np.char.add(np.char.add(names, ","), side.astype(str))

    found = fastpsr.evaluate(scores, by=by).groups
    masses = used * (1.0 if weights is None else weights)
    assert set(found) == set(names[masses > 0])
    for value, result in found.items():
        own = (names == value) & (masses > 0)
        assert (result.n_tar, result.n_non) == (np.sum(own & labels), np.sum(own & ~labels))
        assert (result.status == "ok") == bool(result.n_tar and result.n_non)
        if result.result:
            check(result.result, llrs[own], labels[own], masses[own])


def test_a_dealt_group_is_equalized_afresh_and_keeps_its_speakers():
    llrs, labels, (enrol, test) = speaker_trials(n=3000, speakers=25)
    llrs, rng = llrs.ravel(), np.random.default_rng(0)
    group, sex = rng.integers(5, size=3000), rng.random(3000) < 0.2

    def some(rows):
        named = {"group": group[rows], "sex": sex[rows]}
        speakers = enrol[rows], test[rows]
        return Scores.from_labels(llrs[rows], labels[rows], None, speakers, conditions=named)

    found = fastpsr.evaluate(some(group >= 0).equalize("sex"), by="group", bootstrap=40).groups
    for value in range(5):
        own = group == value
        cell = 2 * sex[own] + labels[own]
        check(found[str(value)].result, llrs[own], labels[own], 1 / np.bincount(cell)[cell])
        assert found[str(value)].result.bootstrap.n_speakers == len({*enrol[own], *test[own]})


def test_a_bad_score_in_a_dealt_group_is_named_by_its_own_row():
    llrs, group = np.arange(900.0), np.arange(900) % 7
    llrs[612] = np.nan
    scores = Scores.from_labels(llrs, np.arange(900) % 2, conditions={"group": group})
    with pytest.raises(InputError, match="index 612"):
        fastpsr.fit(scores, by="group", regularize=0.1)


@pytest.mark.long
def test_more_values_than_sixteen_bits_hold(monkeypatch):
    monkeypatch.setattr(columns, "BLOCK_VALUES", 1 << 15)
    identity = np.random.default_rng(0).permutation(140_000) // 2
    labels = np.arange(140_000) % 3 == 0
    scores = Scores.from_labels(1.0 * identity, labels, conditions={"identity": identity})
    assert scores.where(identity=range(69_000, 70_000)).n_tar == labels[identity >= 69_000].sum()
    targets = np.bincount(identity, labels)
    seen = 0
    for value, source in conditions.groups(scores._source, ["identity"]):
        seen += 1
        if seen % 997 == 0:
            assert source[0].scores.read(0, 2).tolist() == [int(value)] * 2
            assert count_trials(source)[1] == targets[int(value)]
    assert seen == 70_000


def test_too_many_values_are_refused(monkeypatch):
    monkeypatch.setattr(fields, "MOST_VALUES", 100)
    scores = Scores.from_labels(np.arange(300.0), np.arange(300) % 2, conditions={"n": range(300)})
    with pytest.raises(InputError, match="'n' has more than 100 distinct values"):
        fastpsr.evaluate(scores, by="n")


def test_large_groups_of_big_endian_values(monkeypatch):
    monkeypatch.setattr(columns, "BLOCK_VALUES", 66_000)
    rng = np.random.default_rng(0)
    labels, group = rng.random(80_000) < 0.5, {"group": rng.integers(4, size=80_000)}
    llrs, weights = rng.normal(2 * labels - 1, 1.5).round(1), rng.integers(1, 4, 80_000)
    native, swapped = (
        Scores.from_labels(
            llrs.astype(f"{end}f8"), labels, weights.astype(f"{end}i4"), conditions=group
        )
        for end in "=>"
    )
    model = fastpsr.fit(native, "pav", by="group")
    assert fastpsr.fit(swapped, "pav", by="group") == model
    assert fastpsr.evaluate(swapped, model).cllr == fastpsr.evaluate(native, model).cllr


def test_counts_that_are_remembered_follow_the_filters_and_weights():
    named = {"odd": np.arange(12) % 2, "weight": np.arange(12) // 4}
    scores = Scores.from_labels(np.arange(12.0), np.arange(12) % 3 == 0, conditions=named)
    odd, weighted = scores.where(odd=1), scores.weight_by("weight")
    found = [
        count_trials(each._source) for each in (scores, odd, weighted, odd.weight_by("weight"))
    ]
    assert found == [(8, 4), (4, 2), (6, 2), (3, 1)]
    assert odd.arrays()[0].tolist() == [1, 3, 5, 7, 9, 11]
