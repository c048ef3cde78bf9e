"""Intervals, against replicates that are built trial by trial and measured by the oracle."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastpsr
from fastpsr import InputError, Scores
from fastpsr.evaluation.bootstrap import binning, intervals, sums
from fastpsr.roc.metrics import METRICS, Measurement, Questions
from tests import oracle
from tests.conftest import ROOT, miscalibrated, speaker_trials

pytestmark = pytest.mark.filterwarnings("ignore:(intervals from only|some DCFs rest)")
PRIOR = 0.2


def replicates(llrs, labels, speakers, count, seed, weights=1.0):
    """Each figure in two rows: with the speakers drawn, and with their pairs dropped or doubled."""
    enrol, test = speakers
    size, rng, rows = max(enrol.max(), test.max()) + 1, np.random.default_rng(seed), []
    drawn = [np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(count)]
    coins = [rng.integers(2, size=size) for _ in range(count)]
    counts = [np.where(enrol == test, each[enrol], each[enrol] * each[test]) for each in drawn]
    counts += [np.where(enrol == test, 1, 2 * (each[enrol] == each[test])) for each in coins]
    for times in weights * np.array(counts):
        llr, label, w = llrs[times > 0], labels[times > 0], times[times > 0]
        ranking = oracle.Ranking(llr, label, w)
        rows.append(
            ranking.metrics()
            | {
                "cllr": oracle.objective(llr, label, weights=w) / np.log(2),
                "c_primary": np.mean(
                    [oracle.act_dcf(llr, label, p, weights=w) for p in (0.01, 0.001)]
                ),
                "min_c_primary": np.mean([ranking.min_dcf(p) for p in (0.01, 0.001)]),
                "misleading_tar": np.average(llr[label] < 0, weights=w[label]),
                "misleading_non": np.average(llr[~label] > 0, weights=w[~label]),
                "act_dcf": oracle.act_dcf(llr, label, PRIOR, weights=w),
                "min_dcf": ranking.min_dcf(PRIOR),
            }
        )
    return {key: np.reshape([row[key] for row in rows], (2, count)) for key in rows[0]}


def percentiles(rows, size, confidence):
    values, (total, pairs) = rows[0], rows.var(axis=1)
    if not total:
        return values[:2]
    variance = np.clip(total - 2 * pairs, min(pairs, total), total)
    z = stats.t.ppf((1 + confidence) / 2, size - 1) * (size / (size - 1) * variance / total) ** 0.5
    a, plain = np.clip(stats.skew(values) / 6, -0.1, 0.1), np.array([-z, z])
    bca = a + (a + plain) / (1 - a * (a + plain))
    tails = stats.norm.sf(np.maximum(abs(bca), z))
    low, high = np.maximum((tails * (len(values) + 1)).round().astype(int), 1)
    return np.sort(values)[[low - 1, -high]]


def every(result):
    return {**result.intervals, **result.operating_points[0].intervals}


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("digits", "weighted"), [(9, False), (0, False), (1, True)])
def test_intervals_are_those_of_explicit_replicates(digits, weighted):
    llrs, labels, speakers = speaker_trials(n=250)
    llrs, weights = llrs.round(digits), np.resize([1.0, 0.5, 3.0], 250) if weighted else None
    scores = Scores.from_labels(llrs, labels, weights, speakers)
    result = fastpsr.evaluate(scores, priors=[PRIOR], bootstrap=40, seed=5, confidence=0.7)
    expected = replicates(llrs, labels, speakers, 40, 5, weights if weighted else 1.0)
    assert every(result).keys() == expected.keys()
    for key, values in expected.items():
        low, high = percentiles(values, 12, 0.7)
        if key.startswith("min_") or key == "eer":
            value = getattr(result.operating_points[0] if key == "min_dcf" else result, key)
            high = min(high + 2 * max(value - values[0].mean(), 0), 1)
        assert_allclose(every(result)[key], [low, high], rtol=1e-10, err_msg=key)
    assert (result.bootstrap.n_speakers, result.bootstrap.widening) == (12, {})


@pytest.mark.usefixtures("only_cllr")
@pytest.mark.parametrize("size", [12, 13])
@pytest.mark.parametrize("limit", [None, ("_MOST_PAIRS", 0), ("_MOST_DRAWN", 100)])
def test_costs_are_exact_by_pair_by_trial_and_in_narrow_batches(size, limit, monkeypatch):
    if limit:
        monkeypatch.setattr(sums, *limit)
    llrs, labels, speakers = speaker_trials(n=250, speakers=size)
    scores = Scores.from_labels(llrs, labels, speakers=speakers)
    found = fastpsr.evaluate(scores, bootstrap=20, seed=5, confidence=0.7).intervals["cllr"]
    expected = percentiles(replicates(llrs, labels, speakers, 20, 5)["cllr"], size, 0.7)
    assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.parametrize("size", [6, 70_000])
def test_whole_counts_agree_with_weights_of_1_where_16_bits_would_overflow(size):
    """With 6 speakers it is a bin's count that would, and with 70,000 a speaker's code."""
    llrs, labels, speakers = speaker_trials(n=300_000, speakers=size)
    llrs = np.sign(llrs)
    whole, weighted = (
        fastpsr.evaluate(Scores.from_labels(llrs, labels, weights, speakers), bootstrap=60)
        for weights in (None, np.ones(len(llrs)))
    )
    assert whole.bootstrap.n_speakers == len(np.unique(speakers))
    assert_allclose(list(whole.intervals.values()), list(weighted.intervals.values()), rtol=1e-12)
    low, high = whole.intervals["cllr"]
    assert low < whole.cllr < high


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_a_minimum_that_rests_on_one_error_reaches_0():
    enrol, test = np.divmod(np.arange(1600), 40)
    llrs = np.where(enrol == test, 5.0, -5.0)
    llrs[0] = -6
    scores = Scores.from_labels(llrs, enrol == test, speakers=(enrol, test))
    found = every(fastpsr.evaluate(scores, priors=[PRIOR], bootstrap=100))
    for key in ("eer", "min_cllr", "min_dcf"):
        assert found[key][0] == 0 < found[key][1], key


def cllr_terms(llrs, labels, weights):
    """What each trial adds to the error of Cllr."""
    costs, terms = np.logaddexp(0, np.where(labels, -llrs, llrs)) / np.log(4), np.zeros(len(llrs))
    for side in (labels, ~labels):
        shares = weights[side] / weights[side].sum()
        terms[side] = shares * (costs[side] - shares @ costs[side])
    return terms


def clustered_error(terms, enrol, test):
    """From the products of every two trials with a speaker in common or, if more, with both."""
    low, high = np.sort([enrol, test], axis=0)
    related = sum(one[:, None] == other for one in (low, high) for other in (low, high)) > 0
    same_pair = (low[:, None] == low) & (high[:, None] == high) & (low != high)
    return max(terms @ related @ terms, terms @ same_pair @ terms) ** 0.5


def noisy_non_targets(rng, labels, shared=0.0):
    """LLRs whose Cllr is uncertain mostly through the non-targets, with little skew."""
    return np.where(labels, 6, 1 + shared) + rng.uniform(-1, 1, len(labels))


def standard_error(interval):
    return np.diff(interval)[0] / (2 * 1.96)


@pytest.fixture
def only_cllr(monkeypatch):
    """So that thousands of replicates take little time."""
    (cllr,) = (metric for metric in METRICS if metric.key == "cllr")
    monkeypatch.setattr(Questions, "measurements", lambda *_: [Measurement(cllr)])


@pytest.mark.usefixtures("only_cllr")
@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.parametrize("design", ["plain", "strong", "repeated", "apart", "one", "paired"])
@pytest.mark.sampled
def test_the_width_is_that_of_the_clustered_variance(design):
    """Without the correction, all but "strong" and "one" would be about 1.7 times as wide."""
    rng, labels, size = np.random.default_rng(0), np.arange(2000) < 400, 200
    enrol = rng.integers(size, size=2000)
    test = np.where(labels, enrol, (enrol + rng.integers(1, size, 2000)) % size)
    weights, shared = np.ones(2000), 0.0
    if design == "strong":
        shared = rng.uniform(-1, 1, size)[[enrol, test]].sum(axis=0)
    elif design == "repeated":  # each pair meets again the other way round, with a like score
        enrol[1200:], test[1200:] = test[400:1200], enrol[400:1200]
        shared = np.r_[np.zeros(400), np.tile(rng.uniform(-2, 2, 800), 2)]
        weights = rng.uniform(0.2, 3, 2000)
    elif design == "apart":  # nobody is on both sides
        test = test + size
    elif design == "one":
        test = enrol
    llrs, other = (noisy_non_targets(rng, labels, shared) for _ in range(2))
    terms = cllr_terms(llrs, labels, weights)
    if design == "paired":
        both = Scores.from_labels(np.c_[other, llrs], labels, speakers=(enrol, test))
        result = fastpsr.compare(both, bootstrap=3000)
        terms -= cllr_terms(other, labels, weights)
    else:
        scores = Scores.from_labels(llrs, labels, weights, (enrol, test))
        result = fastpsr.evaluate(scores, bootstrap=3000)
    expected = clustered_error(terms, enrol, test)
    # The draws give a corrected width a standard error of up to 7 %.
    assert standard_error(result.intervals["cllr"]) == pytest.approx(expected, rel=0.15)


@pytest.mark.usefixtures("only_cllr")
@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_a_negative_variance_gives_way_to_that_of_the_pairs():
    """Round a ring, each speaker has one dear non-target and one cheap one, which cancel."""
    ring, labels = np.arange(200), np.arange(400) < 200
    enrol, test = np.r_[ring, ring], np.r_[ring, np.roll(ring, 1)]
    llrs = np.r_[np.full(200, 6.0), np.resize([-1.0, 1.0], 200)]
    scores = Scores.from_labels(llrs, labels, speakers=(enrol, test))
    found = fastpsr.evaluate(scores, bootstrap=1000).intervals["cllr"]
    pairs = np.linalg.norm(cllr_terms(llrs, labels, np.ones(400)))
    assert standard_error(found) == pytest.approx(pairs, rel=0.15)


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.parametrize(("errors", "is_clear"), [(2, False), (12, True)])
def test_a_difference_needs_more_than_a_few_errors(errors, is_clear):
    enrol, test = np.divmod(np.arange(1600), 40)
    llrs = np.where(enrol == test, 5.0, -5.0)
    worse = np.where((test == enrol + 20) & (enrol < errors), 5.0, llrs)
    both = Scores.from_labels(np.c_[llrs, worse], enrol == test, speakers=(enrol, test))
    low, _ = every(fastpsr.compare(both, priors=[PRIOR], bootstrap=100))["act_dcf"]
    assert (low > 0) == is_clear


@pytest.mark.filterwarnings("ignore:rounding the scores into bins")
def test_binning_only_widens_and_says_by_how_much(monkeypatch):
    llrs, labels, speakers = speaker_trials(n=5000, speakers=30)
    scores = Scores.from_labels(llrs, labels, speakers=speakers)
    chosen, choose = [], intervals.ranks
    monkeypatch.setattr(intervals, "ranks", lambda *of: chosen.append(choose(*of)) or chosen[-1])
    with monkeypatch.context() as coarse:
        coarse.setattr(binning, "MOST_BINS", 100)
        binned = fastpsr.evaluate(scores, priors=[PRIOR], bootstrap=100)
    monkeypatch.setattr(intervals, "ranks", lambda *_: chosen.pop(0))  # the same percentiles
    exact = fastpsr.evaluate(scores, priors=[PRIOR], bootstrap=100)
    assert not exact.bootstrap.widening
    width = np.diff(exact.intervals["eer_interpolated"])[0]
    assert 0 < binned.bootstrap.widening["eer_interpolated"] < width / 5
    for key, (low, high) in every(exact).items():
        outwards = np.array([low - every(binned)[key][0], every(binned)[key][1] - high])
        most = binned.bootstrap.widening.get(key, 0)
        assert np.all((outwards >= -1e-12) & (outwards <= most + 1e-12)), key


def test_intervals_depend_on_the_seed_and_not_on_order_names_or_threads():
    llrs, labels, (enrol, test) = speaker_trials()
    order, named = np.random.default_rng(0).permutation(600), np.vectorize("s{}".format)
    plain = Scores.from_labels(llrs, labels, speakers=(enrol, test))
    other = Scores.from_labels(
        llrs[order], labels[order], speakers=(named(enrol[order]), named(test[order]))
    )
    first = fastpsr.evaluate(plain, bootstrap=1100, seed=1, threads=1)
    assert first == fastpsr.evaluate(plain, bootstrap=1100, seed=1, threads=3)
    assert first.intervals != fastpsr.evaluate(plain, bootstrap=600, seed=2).intervals
    again = fastpsr.evaluate(other, bootstrap=1100, seed=1)
    assert_allclose(list(again.intervals.values()), list(first.intervals.values()), rtol=1e-12)


@pytest.mark.parametrize("n", [3000, 80_000])
def test_without_speakers_trials_are_resampled_with_a_warning(n):
    llrs, labels, _ = speaker_trials(n=n)
    with pytest.warns(fastpsr.FastpsrWarning, match="too narrow.*--speakers"):
        result = fastpsr.evaluate(Scores(llrs[labels], llrs[~labels]), bootstrap=500)
    sides = np.logaddexp(0, -llrs[labels]), np.logaddexp(0, llrs[~labels])
    error = np.hypot(*map(stats.sem, sides)) / np.log(4)
    assert np.diff(result.intervals["cllr"])[0] == pytest.approx(2 * 1.96 * error, rel=0.12)
    assert result.bootstrap.n_speakers is None


@pytest.mark.filterwarnings("ignore:the data name no")
def test_trials_that_do_not_count_are_not_resampled():
    llrs, labels, _ = speaker_trials()
    keep = np.arange(600) % 3 > 0
    weighted = fastpsr.evaluate(Scores.from_labels(llrs, labels, keep * 1.0), bootstrap=50)
    alone = fastpsr.evaluate(Scores.from_labels(llrs[keep], labels[keep]), bootstrap=50)
    assert_allclose(list(weighted.intervals.values()), list(alone.intervals.values()), rtol=1e-12)


def test_a_paired_interval_is_that_of_the_replicates_differences():
    llrs, labels, speakers = speaker_trials(n=250, systems=2)
    scores = Scores.from_labels(llrs, labels, speakers=speakers)
    result = fastpsr.compare(scores, priors=[PRIOR], bootstrap=40, seed=3, confidence=0.7)
    a, b = (replicates(each, labels, speakers, 40, 3) for each in llrs.T)
    for key in a:
        assert_allclose(every(result)[key], percentiles(b[key] - a[key], 12, 0.7), atol=1e-12)
    assert result.differences["eer"] == result.second.eer - result.first.eer


@miscalibrated
def test_two_models_of_one_system_rank_alike():
    llrs, labels, speakers = speaker_trials()
    scores = Scores.from_labels(llrs, labels, speakers=speakers)
    result = fastpsr.compare(scores, (None, fastpsr.AffineModel([4.0], 0.0)), bootstrap=200)
    assert result.intervals["eer"] == (0, 0)
    assert result.intervals["cllr"][0] > 0


def test_a_comparison_drops_a_trial_from_both():
    llrs, labels, speakers = speaker_trials(systems=2)
    llrs[3, 0] = llrs[7, 1] = np.nan
    scores = Scores.from_labels(llrs, labels, speakers=speakers)
    with pytest.raises(InputError, match="drop-invalid"):
        fastpsr.compare(scores, bootstrap=20)
    with pytest.warns(fastpsr.FastpsrWarning, match="left out 2 trials"):
        result = fastpsr.compare(scores, bootstrap=20, drop_invalid=True)
    assert [each.n_tar + each.n_non for each in (result.first, result.second)] == [598, 598]


@miscalibrated
def test_an_infinite_cost_counts_only_where_it_is_drawn():
    llrs, labels, speakers = speaker_trials()
    llrs[labels.argmax()] = -np.inf
    scores, same = Scores.from_labels(llrs, labels, speakers=speakers), fastpsr.AffineModel([1], 0)
    result = fastpsr.compare(scores, (same, same), bootstrap=100)
    assert result.first.intervals["cllr"][0] < 1 < result.first.intervals["cllr"][1] == np.inf
    assert (result.differences["cllr"], result.intervals["cllr"]) == (None, (-np.inf, np.inf))


@pytest.mark.parametrize(
    ("speakers", "message"),
    [
        (list("aabbaabb"), "2 speakers cannot"),
        (list("aaaabcde"), "replicates lack it"),
        (["a", "b", "c", "d", "e", "f", "g", ""], "no speaker"),
    ],
)
def test_too_few_speakers_are_refused(speakers, message):
    labels = [1, 1, 1, 1, 0, 0, 0, 0]
    scores = Scores.from_labels([2, 1, 3, -1, -2, 1, -3, -2], labels, speakers=(speakers, speakers))
    with pytest.raises(InputError, match=message):
        fastpsr.evaluate(scores, bootstrap=100)


def test_what_weakens_an_interval_is_noted(monkeypatch):
    llrs, labels, speakers = speaker_trials(speakers=40, n=3000)
    scores, same = Scores.from_labels(llrs, labels, speakers=speakers), fastpsr.AffineModel([1], 0)
    with pytest.warns(fastpsr.FastpsrWarning, match="only 100 replicates fall short"):
        fastpsr.evaluate(scores, bootstrap=100, confidence=0.999)
    monkeypatch.setattr(binning, "MOST_BINS", 60)
    with pytest.warns(fastpsr.FastpsrWarning, match="into bins may"):
        result = fastpsr.compare(scores, (same, same), bootstrap=100)
    assert result.intervals["auc"][1] <= result.bootstrap.widening["auc"]  # the exact end is 0


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_a_group_with_too_few_speakers_keeps_its_figures():
    llrs, labels, (enrol, test) = speaker_trials()
    pair = {"pair": (enrol < 2) & (test < 2)}
    scores = Scores.from_labels(llrs, labels, speakers=(enrol, test), conditions=pair)
    few, many = (
        fastpsr.evaluate(scores, by="pair", bootstrap=99).groups[v].result
        for v in ("True", "False")
    )
    assert few.cllr == fastpsr.evaluate(scores.where(pair=True)).cllr
    assert (few.intervals, "2 speakers" in few.warnings[-1], bool(many.intervals)) == (
        {},
        True,
        True,
    )


@pytest.mark.usefixtures("here")
def test_a_comparison_pairs_models_by_name_and_stars_few_errors(cli):
    llrs, labels, _ = speaker_trials(systems=2)
    np.savetxt("s.csv", np.c_[llrs, labels], "%g", ",", header="x,y,label", comments="")
    for name in "xy":
        cli("fit", "s.csv", "--score", name, "-o", name)
    words = "compare s.csv --score x,y --bootstrap 50 --model {} --model {}"
    straight, swapped = (cli(*words.format(*pair).split(), "--json").json for pair in ("xy", "yx"))
    assert swapped["first"]["cllr"] == straight["second"]["cllr"] != straight["first"]["cllr"]
    assert swapped["second"]["cllr"] == straight["first"]["cllr"]
    lines = cli(*words.format("x", "y").split()).out.splitlines()
    assert ["*" in line for line in lines if line.startswith(("DCF(0.001)", "Cprimary"))] == [
        True
    ] * 4


def test_targets_with_two_speakers_are_noted():
    llrs, labels, (enrol, test) = speaker_trials()
    with pytest.warns(fastpsr.FastpsrWarning, match="different speaker on each side"):
        fastpsr.evaluate(
            Scores.from_labels(llrs, labels, speakers=(enrol, test + 50)), bootstrap=20
        )
    with pytest.warns(fastpsr.FastpsrWarning, match="same speaker is named on both sides"):
        fastpsr.evaluate(Scores.from_labels(llrs, labels, speakers=(enrol, enrol)), bootstrap=20)


@pytest.mark.usefixtures("here", "small_blocks")
@pytest.mark.parametrize(
    ("head", "line", "options"),
    [
        ("", "{y} id{e}/a{i}.wav id{t}/b.wav", ["--speaker-pattern", "^[^/]+"]),
        ("", "{y} id{e}/a{i}.wav id{t}/b.wav", ["--speaker-pattern", r"id(\d+)"]),
        ("", "id{e}/a{i}.wav*id{t}/b.wav {y}", ["--speaker-pattern", "^[^/]+"]),
        ("enrol,test,label,p,q\n", "id{e}/a{i}.wav,id{t}/b.wav,{y},{e},{t}", ["--speakers", "p,q"]),
        ("enrol,test,label,p,q\n", "id{e}/a{i}.wav,id{t}/b.wav,{y},{e},{t}", ["--speakers", "4,5"]),
        (
            "enrol,test,label,enrol_speaker,test_speaker\n",
            "id{e}/a{i}.wav,id{t}/b.wav,{y},{e},{t}",
            [],
        ),
    ],
)
@pytest.mark.sampled
def test_speakers_come_from_columns_or_ids_and_stay_in_a_store(head, line, options, cli):
    llrs, labels, speakers = speaker_trials()
    rows = [
        {"i": i, "s": s, "y": int(y), "e": e, "t": t}
        for i, (s, y, e, t) in enumerate(zip(llrs.tolist(), labels, *speakers, strict=True))
    ]
    Path("key").write_text(head + "".join(line.format(**row) + "\n" for row in rows))
    scored = "id{e}/a{i}.wav id{t}/b.wav {s}\n"
    Path("scores").write_text("".join(scored.format(**row) for row in rows[::-1]))
    expected = fastpsr.evaluate(
        Scores.from_labels(llrs, labels, speakers=speakers), bootstrap=30, seed=2
    )
    assert cli("import", "scores", "--key", "key", *options, "-o", "s.h5").code == 0
    for given in (["scores", "--key", "key", *options], ["s.h5"]):
        found = cli("evaluate", *given, "--bootstrap", 30, "--seed", 2, "--json").json
        assert found["intervals"] == expected.to_dict()["intervals"]


@pytest.mark.usefixtures("here")
def test_a_pattern_that_misses_names_the_id(cli):
    Path("s").write_text("id1/a id2/b 0.5 target\nx id3/c -1.5 nontarget\n")
    for pattern, words in (("^id[0-9]", "no speaker in 'x'"), ("(", "not a regular expression")):
        outcome = cli("evaluate", "s", "--speaker-pattern", pattern, "--bootstrap", 20)
        assert (outcome.code, words in outcome.err) == (2, True)


@pytest.mark.usefixtures("here")
def test_the_commands_show_intervals(cli):
    llrs, labels, speakers = speaker_trials(systems=2)
    both = Scores.from_labels(llrs, labels, speakers=speakers, conditions={"g": np.arange(600) % 2})
    fastpsr.save(both, "two.h5")
    fastpsr.save(both.system(0), "one.h5")
    shown = cli("evaluate", "one.h5", "--bootstrap", 50, "--by", "g").out
    assert "50 replicates of 12 speakers" in shown and shown.count("\n  95 % interval") >= 3
    found = cli("compare", "two.h5", "--bootstrap", 50, "--json").json
    assert found == fastpsr.compare(both, bootstrap=50).to_dict()
    assert "paired" in cli("compare", "two.h5", "--bootstrap", 50).out
    assert "nothing to compare" in cli("compare", "one.h5").err


@pytest.mark.filterwarnings("ignore:intervals from only")
def test_a_speaker_that_may_be_a_missing_value_is_warned_of():
    rng = np.random.default_rng(0)
    names = np.repeat([*"abcdefgh", "NA"], 20)
    labels = np.arange(180) % 2 == 0
    scores = Scores.from_labels(rng.normal(2 * labels - 1, 1.5), labels, speakers=(names, names))
    with pytest.warns(fastpsr.FastpsrWarning) as issued:
        fastpsr.evaluate(scores, bootstrap=20)
    assert any("'NA' is taken for one speaker" in str(each.message) for each in issued)


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_models_that_keep_the_order_differ_by_exactly_0_in_the_eer():
    data = ROOT / "data"
    dev, test = (
        fastpsr.load(data / f"{name}_scores.txt", key=data / f"{name}_key.txt")
        for name in ("dev", "eval")
    )
    result = fastpsr.compare(test, (fastpsr.fit(dev), fastpsr.fit(dev, "brier")))
    assert result.intervals["eer_interpolated"] == (0, 0)


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
def test_rounding_puts_no_difference_outside_its_interval():
    llrs, labels, speakers = speaker_trials()
    weights = np.random.default_rng(0).random(len(llrs))
    both = Scores.from_labels(np.c_[llrs, 2 * llrs + 0.3], labels, weights, speakers=speakers)
    result = fastpsr.compare(both, bootstrap=20)
    for name in "eer", "eer_interpolated", "min_cllr":
        assert result.differences[name] == 0
