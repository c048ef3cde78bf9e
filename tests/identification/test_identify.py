import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import stats

import fastpsr
from fastpsr import AffineModel, FastpsrWarning, InputError, Scores, identify
from fastpsr.backends.products import AllPairs
from fastpsr.engine import columns
from fastpsr.identification import repeats
from fastpsr.scores.scores import source_of
from tests.identification import oracle

pytestmark = pytest.mark.usefixtures("here")

RANKS, RATES = (1, 2, 5, 1000), (0, 0.1, 0.25, 0.7)


def sparse(seed=0, density=0.4):
    """A shuffled list with ties. A person has up to three enrolments, and half have none."""
    rng = np.random.default_rng(seed)
    gallery, probes = rng.permutation(45)[:36] // 3, np.arange(120) % 30
    enrol, test = rng.permutation(np.argwhere(rng.random((36, 120)) < density)).T
    label = gallery[enrol] == probes[test]
    return pd.DataFrame(
        {
            "enrol": [f"g{each}" for each in enrol],
            "test": [f"p{each}" for each in test],
            "score": np.round(rng.normal(2.0 * label) * 2 ** (seed % 4)) / 2 ** (seed % 4),
            "label": label.astype(int),
            "enrol_speaker": gallery[enrol],
            "test_speaker": probes[test],
            "enrol_site": enrol % 2,
            "test_site": test % 3,
        }
    )


def loaded(frame, **options):
    frame.to_csv("trials.csv", index=False)
    return fastpsr.load("trials.csv", **options)


def check(scores, ids, values, labels, *, rank=1, rates=RATES, **options):
    result = identify(scores, ranks=RANKS, at_fpir=rates, fnir_rank=rank, **options)
    agree(result, oracle.searches(ids, values, labels), rank)
    assert len(result.open_set) == len(rates)
    return result


def agree(result, searches, rank=1):
    mated, non_mated = searches
    assert (result.n_mated, result.n_non_mated) == (len(mated), len(non_mated))
    assert [(at.rank, at.rate) for at in result.ranks] == [(r, oracle.cmc(mated, r)) for r in RANKS]
    for at in (*result.open_set, *result.at_pooled_thresholds):
        if at.asked == "fpir":
            assert at.threshold == oracle.at_fpir(mated, non_mated, at.value, rank)[0]
        false_alarms, misses = oracle.errors(mated, non_mated, at.threshold, rank)
        assert (at.false_alarms, at.misses) == (false_alarms, misses)
        expected = false_alarms / len(non_mated), misses / len(mated)
        assert (at.fpir, at.fnir) == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("name", ["face-C", "finger-left"])
def test_the_reference_values(name, shared, cli):
    values = json.loads((shared / "reference/model_values.json").read_text())
    closed, opened = values["bssr1, each row a search"][name].values()
    path, flags = shared / f"real/bssr1/{name}.csv.gz", "--matrix --label enrol,test --probes enrol"
    result = cli("identify", path, *flags.split(), "--json").json
    assert [at["rate"] for at in result["ranks"]] == pytest.approx(closed, abs=1e-12)
    pd.read_csv(path, index_col=0).iloc[:, ::2].to_csv("half.csv")
    result = cli("identify", "half.csv", *flags.split(), "--at-fpir", "10%", "--json").json
    assert (result["n_mated"], result["n_non_mated"]) == (259, 258)
    assert {key: result["open_set"][0][key] for key in opened} == pytest.approx(opened, abs=1e-12)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", range(12))
def test_sparse_lists_with_ties_and_several_mates(seed):
    frame = sparse(seed, (0.12, 0.4, 1)[seed % 3])
    scores, rank = loaded(frame), 1 + seed % 2
    result = check(scores, frame.test, frame.score, frame.label, rank=rank)
    sizes = frame.test.value_counts()
    assert result.search_sizes == (sizes.min(), sizes.max())
    assert identify(scores, ranks=RANKS, at_fpir=RATES, fnir_rank=rank, threads=1) == result
    given = identify(scores, ranks=RANKS, thresholds=[2, -50, 50], fnir_rank=rank)
    agree(given, oracle.searches(frame.test, frame.score, frame.label), rank)
    check(scores, frame.enrol, frame.score, frame.label, rates=(), probes="enrol")


def test_a_tie_counts_against_the_mate_and_another_mate_does_not():
    scores = Scores.from_matrix([[5, 5], [5, 5], [1, 5]], [[1, 1], [1, 0], [0, 0]])
    assert [at.rate for at in identify(scores, ranks=[1, 2, 3]).ranks] == [0.5, 0.5, 1]


def test_shards_files_of_each_class_and_arrays():
    frame = sparse(1)
    trials = frame.test, frame.score, frame.label
    for name, part in frame.groupby(np.arange(len(frame)) % 3):
        part.to_csv(f"part{name}.csv", index=False)
    check(fastpsr.load("part*.csv"), *trials)
    for name, part in frame.groupby("label"):
        part[["enrol", "test", "score"]].to_csv(f"class{name}.csv", index=False)
    check(fastpsr.load(tar="class1.csv", non="class0.csv"), *trials)
    check(Scores.from_labels(frame.score, frame.label, conditions={"test": frame.test}), *trials)
    some = frame[frame.enrol_site == 1]
    check(loaded(frame).where(enrol_site=1), some.test, some.score, some.label)


def test_a_model_and_distances_keep_a_raw_threshold():
    frame = sparse(2)
    plain = identify(loaded(frame), at_fpir=0.1)
    mapped = identify(loaded(frame), AffineModel([2.0], -1.0), at_fpir=0.1)
    turned = identify(loaded(frame.assign(score=-frame.score)), at_fpir=0.1, reverse=True)
    assert plain.ranks == mapped.ranks == turned.ranks
    (at,), (llr,), (distance,) = plain.open_set, mapped.open_set, turned.open_set
    assert at.fnir == llr.fnir == distance.fnir
    assert (llr.threshold, distance.raw_threshold) == (2 * at.threshold - 1, -at.threshold)
    assert llr.raw_threshold == pytest.approx(at.threshold)
    with pytest.warns(FastpsrWarning, match="--reverse"):
        identify(loaded(frame.assign(score=-frame.score)))


@pytest.mark.parametrize("label", [0, 1])
def test_nan_is_an_error_or_is_dropped_or_rejected(label):
    frame = sparse(3)
    frame.loc[frame.index[frame.label == label][::3], "score"] = np.nan
    scores, kept = loaded(frame), frame.dropna()
    with pytest.raises(InputError, match="--drop-invalid"):
        identify(scores)
    with pytest.warns(FastpsrWarning, match="left out"):
        check(scores, kept.test, kept.score, kept.label, drop_invalid=True)
    with pytest.warns(FastpsrWarning, match="counted as rejected"):
        result = identify(scores, ranks=RANKS, at_fpir=RATES, drop_invalid="reject")
    mated, non_mated = oracle.searches(frame.test, frame.score.fillna(-np.inf), frame.label)
    agree(result, ([(s, rank if s > -np.inf else np.inf) for s, rank in mated], non_mated))


def test_infinite_scores():
    frame = sparse(3)
    frame.loc[::5, "score"] = -np.inf
    frame.loc[frame.index[frame.label == 1][::4], "score"] = np.inf
    check(loaded(frame), frame.test, frame.score, frame.label)


def test_a_rate_under_one_error_has_no_figure():
    with pytest.warns(FastpsrWarning, match="an FPIR of 0.1 % has no figure"):
        result = identify(loaded(sparse()), at_fpir=[0.001, 0.1], bootstrap=100)
    low, fine = result.to_dict()["open_set"]
    assert low["lowest_rate"] == 1 / result.n_non_mated
    assert [low[key] for key in ("threshold", "fpir", "fnir", "misses")] == [None] * 4
    assert (low["intervals"], list(fine["intervals"])) == ({}, ["fnir"])


def people(seed=0, dtype=np.float64):
    """A gallery of 500 and 60 probes, of which every second is mated; and whose they are."""
    rng = np.random.default_rng(seed)
    who = np.arange(500) // 2, np.arange(60) % 30 + 250 * (np.arange(60) % 2)
    looks = rng.normal(size=(300, 12))
    return [(looks[w] + rng.normal(0, 0.6, (len(w), 12))).astype(dtype) for w in who], who


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("way", ["cosine", "s-norm", "plda", "fusion"])
def test_embeddings_give_the_rates_of_their_own_scores(way, swapped, monkeypatch):
    monkeypatch.setattr(columns, "BLOCK_VALUES", 7001)
    (gallery, probes), who = people()
    gallery[3], gallery[40] = gallery[0], gallery[4]  # non-targets that tie with a mate
    backends = [fastpsr.fit_backend(gallery, speakers=who[0], kind=k) for k in ("plda", "cosine")]
    more = {"s-norm": {"cohort": gallery[::7] + 1}, "plda": {"backend": backends[0]}}.get(way, {})
    model, order = None, slice(None, None, -1 if swapped else 1)
    if way == "fusion":
        more, model = {"backend": backends}, AffineModel([0.5, 4.0], 0.0)
    scores = Scores.from_embeddings(*(gallery, probes)[order], speakers=who[order], **more)
    values, labels = scores.arrays()
    ids = np.arange(60).repeat(500) if swapped else np.tile(np.arange(60), 500)
    values = values @ [0.5, 4.0] if model else values
    check(scores, ids, values, labels, model=model, probes="enrol" if swapped else None)


@pytest.mark.parametrize("one_set", [False, True])
def test_single_cells_of_a_product_are_the_very_same_numbers(one_set, monkeypatch):
    (gallery, probes), who = people(dtype=np.float32)
    sets, who = ([gallery], who[0]) if one_set else ([gallery, probes], who)
    (table,) = source_of(Scores.from_embeddings(*sets, speakers=who, cohort=gallery[:50] + 1))
    every, chosen = table.scores.read(77, 29_000), np.array([0, 1, 42, 43, 500, 9999, 28_922])
    monkeypatch.setattr(AllPairs, "read", None)
    assert np.array_equal(table.scores.read_some(77, 29_000, chosen), every[chosen])


def test_one_set_is_searched_among_all_the_others():
    x, who = people()[0][0][:61], np.arange(61) // 2
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    enrol, test = np.nonzero(~np.eye(61, dtype=bool))
    expected = test, (x @ x.T)[enrol, test], who[enrol] == who[test]
    pairs = Scores.from_embeddings(x, speakers=who, conditions={"odd": who % 2})
    for scores in (pairs, Scores.from_matrix(x @ x.T, speakers=(who, who), mask="upper")):
        assert check(scores, *expected, rates=()).probes == "both"
    odd = who[test] % 2 == 1
    group = identify(pairs, ranks=RANKS, by="odd").groups["1"]
    agree(group, oracle.searches(*(each[odd] for each in expected)))
    fastpsr.save(pairs, "pairs.h5")
    with pytest.raises(InputError, match="--probes both"):
        identify(fastpsr.load("pairs.h5"))
    check(fastpsr.load("pairs.h5"), *expected, rates=(), probes="both")
    assert identify(fastpsr.load("pairs.h5"), probes="test").search_sizes == (1, 60)


def test_a_group_is_its_probes_against_the_whole_gallery():
    frame = sparse(5)
    result = identify(loaded(frame), ranks=RANKS, at_fpir=[0.2, 0], by="site")
    assert list(result.groups) == ["0", "1", "2"]
    for value, own in frame.groupby("test_site"):
        group = result.groups[str(value)]
        agree(group, oracle.searches(own.test, own.score, own.label))
        thresholds = [at.threshold for at in result.open_set]
        assert [at.threshold for at in group.at_pooled_thresholds] == thresholds
    rows = result.to_frame().set_index(["group", "metric", "point"]).value
    assert rows["1", "fpir", "pooled:fpir=0.2"] == result.groups["1"].at_pooled_thresholds[0].fpir
    assert rows["2", "rate", "rank=2"] == result.groups["2"].ranks[1].rate


@pytest.mark.filterwarnings("ignore:.*(too few speakers|are rough)")
def test_groups_that_lack_a_kind_of_search():
    frame = sparse(2, 1)
    frame["kind"] = frame.groupby("test").label.transform("max")
    result = identify(loaded(frame), at_fpir=0.1, by="kind", bootstrap=100)
    strangers, known = result.groups.values()
    assert (strangers.ranks, strangers.open_set, known.open_set) == ((), (), ())
    assert [at.rate for at in known.ranks] == [at.rate for at in result.ranks]
    assert "(pooled)" in repr(result)


def repeated(copies, hits, **options):
    """200 mated people and 400 others, each of whom searches many times with the same result."""
    who = np.arange(600).repeat(copies)
    matrix = np.array([np.where(who < hits, 1.0 + who, -1.0), np.where(who < 200, 0, who % 400)])
    labels = [who < 200, np.zeros(len(who), bool)]
    frame = pd.DataFrame({"score": matrix.ravel(), "label": np.ravel(labels), "who": [*who, *who]})
    frame["test"], frame["enrol"] = np.tile(np.arange(len(who)), 2), np.repeat([*"ab"], len(who))
    scores = loaded(frame, **{"speakers": "who"} | options)
    return identify(scores, ranks=1, at_fpir=[0.8, 0], thresholds=[100, 900], bootstrap=2000)


def test_speakers_are_drawn_and_not_searches():
    def binomial(n, p):
        return pytest.approx(stats.binom.interval(0.95, n, p) / np.float64(n), abs=0.2 / n**0.5)

    by_people, by_searches = repeated(9, 140), repeated(9, 140, speakers="trials")
    assert (by_people.bootstrap.n_speakers, by_searches.bootstrap.n_speakers) == (600, None)
    for result, n in ((by_people, 200), (by_searches, 1800)):
        assert result.ranks[0].intervals["rate"] == binomial(n, 0.7)
        at = result.open_set[2]
        assert at.intervals == {"fnir": binomial(n, at.fnir), "fpir": binomial(2 * n, 0.75)}
    low, high = by_people.open_set[0].intervals["fnir"]
    assert low < by_people.open_set[0].fnir < high


@pytest.mark.filterwarnings("ignore:.*score lower than")
def test_no_interval_is_a_point_for_want_of_errors():
    perfect, hopeless = repeated(1, 200), repeated(1, 0)
    assert perfect.ranks[0].intervals["rate"] == (1 - 3 / 200, 1)
    assert hopeless.ranks[0].intervals["rate"] == (0, 3 / 200)
    assert perfect.open_set[1].intervals["fnir"][1] == 1
    assert perfect.open_set[3].intervals["fpir"] == (0, 3 / 400)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--rank 0", "--rank"),
        ("--rank 1.5", "--rank"),
        ("--fnir-rank 0", "--fnir-rank"),
        ("--at-fpir 1", "--at-fpir"),
        ("--probes rows", "--probes"),
        ("--probes enrol --at-fpir 0.1", "no FPIR"),
        ("--by enrol_site", "--where"),
        ("--by nothing", "no column"),
        ("--speakers enrol_speaker --bootstrap 100", "more than one speaker"),
        ("--where enrol=g0", "nothing to rank"),
        ("--terms faces", "--terms"),
        ("-o trials.csv", "would replace the input"),
    ],
)
def test_bad_usage_names_the_cause(options, named, cli):
    sparse(0, 1).to_csv("trials.csv", index=False)
    outcome = cli("identify", "trials.csv", *options.split())
    assert (outcome.code, outcome.out) == (2, "")
    assert named in outcome.err


def test_what_has_no_meaning_is_refused():
    with pytest.raises(InputError, match="weights"):
        identify(loaded(sparse()).weight_by("test_site"))
    with pytest.raises(InputError, match="no ids"):
        identify(Scores([1, 2], [0, 1]))
    square = np.random.default_rng(0).normal(size=(5, 5))
    with pytest.raises(InputError, match="comes twice"):
        identify(Scores.from_matrix(square, np.eye(5)), probes="both")


def test_the_command_gives_what_python_gives(cli):
    scores = loaded(sparse(1, 1))
    result = identify(scores, ranks=[1, 3], at_fpir=0.25, thresholds=2, terms="biometrics")
    flags = "--rank 1 --rank 3 --at-fpir 25% --threshold 2 --terms biometrics"
    command = "identify", "trials.csv", *flags.split()
    assert cli(*command, "--json").json == result.to_dict()
    printed = cli(*command, "-o", "rates.csv").out
    assert repr(result) in printed
    assert "36 comparisons" in printed
    assert Path("rates.csv").read_text() == result.to_csv()
    for ending in ("md", "tex", "xlsx"):
        assert cli(*command, "-o", f"rates.{ending}").code == 0


@pytest.mark.xdist_group("cluster")
def test_a_cluster_gives_the_same(monkeypatch):
    frame = sparse(1).assign(fold=lambda own: own.test_site)
    fastpsr.save(loaded(frame), "trials.h5")
    monkeypatch.setattr(columns, "BLOCK_VALUES", 900)
    stored, (vectors, who) = fastpsr.load("trials.h5"), people()
    made = Scores.from_embeddings(*vectors[::-1], speakers=who[::-1])
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        check(stored, frame.test, frame.score, frame.label, executor=client)
        for scores, more in ((stored, {"by": "site"}), (made, {"probes": "enrol"})):
            there = identify(scores, at_fpir=0.2, executor=client, **more)
            assert there == identify(scores, at_fpir=0.2, **more)
        assert fastpsr.accuracy(stored, executor=client) == fastpsr.accuracy(stored)


def listing(scores, names=("gallery", "probe")):
    """A gallery of 30 against 40 probes, of which the first 30 are mated."""
    rows = [(f"g{g}", f"p{p}", scores[g, p], int(g == p)) for g in range(30) for p in range(40)]
    return pd.DataFrame(rows, columns=["gallery", "probe", "score", "label"])[
        [*names, "score", "label"]
    ]


MATRIX = np.random.default_rng(3).normal(size=(30, 40)) + 2 * np.eye(30, 40)
FIRST = np.mean(MATRIX[:, :30].argmax(axis=0) == np.arange(30))


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"elub": True},
        {"rule": "pav"},
        {"rule": "pav", "elub": True},
        {"clip": 1.0, "regularize": 1e-3},
    ],
)
def test_bounds_and_steps_make_no_ties(options):
    sign = -1 if "clip" in options else 1  # so that the model's slope is negative
    scores = fastpsr.load(listing(sign * MATRIX))
    model = fastpsr.fit(scores, **options)
    result = fastpsr.identify(scores, model, ranks=1, thresholds=1.0)
    assert result.ranks[0].rate == pytest.approx(FIRST)
    assert result.open_set[0].fpir == np.mean(model.apply(sign * MATRIX[:, 30:].max(axis=0)) >= 1)


@pytest.mark.parametrize("ids", [None, ["probe", "gallery"], ["gallery", "probe"]])
def test_a_column_called_probe_holds_the_probes(ids):
    scores = fastpsr.load(listing(MATRIX, ("probe", "gallery")), ids=ids)
    result = fastpsr.identify(scores, ranks=1)
    assert (result.n_non_mated, result.ranks[0].rate) == (10, pytest.approx(FIRST))
    with pytest.raises(fastpsr.InputError, match="would take the gallery for the probes"):
        fastpsr.identify(scores, probes="test" if result.probes == "enrol" else "enrol")


def test_what_is_no_search_of_a_gallery_is_refused():
    table = listing(MATRIX)
    pairs = table[(table.label == 1) | (table.probe.str[1:].astype(int) > 25)]
    for given, probes, message in (
        (pd.concat([table, table], ignore_index=True), None, "listed twice"),
        (pd.concat([table[::3], table[:1]], ignore_index=True), None, "twice, such as 'g0'"),
        (
            table.assign(probe="x", gallery=table.gallery + table.probe),
            None,
            "every trial has the same probe, 'x'",
        ),
        (pairs.reset_index(drop=True), None, "nothing but their mate"),
        (table, "both", "no id is on both sides"),
    ):
        with pytest.raises(fastpsr.InputError, match=message):
            fastpsr.identify(fastpsr.load(given), probes=probes)
    with pytest.raises(fastpsr.InputError, match="expected Scores, not Identification"):
        fastpsr.report(fastpsr.identify(fastpsr.load(table)), "report.html")


def test_a_mate_without_a_score_is_best_counted_as_missed():
    scores = fastpsr.load(listing(np.where(np.eye(30, 40) * (np.arange(40) < 3), np.nan, MATRIX)))
    with pytest.raises(fastpsr.InputError, match="as missed, use --reject-invalid"):
        fastpsr.identify(scores)
    with pytest.warns(fastpsr.FastpsrWarning) as caught:
        assert fastpsr.identify(scores, drop_invalid=True).n_mated == 27
    assert "mates_may_be_lost" in [each.message.args[0].kind for each in caught]


@pytest.mark.parametrize("probes", ["test", "enrol"])
@pytest.mark.parametrize("model", [None, fastpsr.AffineModel([-2.0], 1.0)])
def test_a_long_list_is_refused_if_a_repeat_would_change_a_rank(probes, model, monkeypatch):
    monkeypatch.setattr(repeats, "MOST_CHECKED", 10)
    table = listing(MATRIX).rename(columns={"gallery": "enrol", "probe": "test"})
    table = table[(table.label == 1) | (table.index % 7 > 0)]  # so that no search is complete
    best = table[table.label == 1].groupby(probes).score.max()
    bars = table[probes].map(best)
    rival, loser = (
        table[(table.label == 0) & is_chosen][:1]
        for is_chosen in (table.score >= bars, table.score < bars)
    )

    def rate(*more):
        whole = pd.concat([table, *more], ignore_index=True)
        scores = fastpsr.load(whole.assign(score=-whole.score) if model else whole)
        return fastpsr.identify(scores, model, ranks=2, probes=probes).ranks[0].rate

    assert rate(loser) == rate()
    with pytest.raises(fastpsr.InputError, match=f"twice, such as '{rival.enrol.item()}' against"):
        rate(rival)
