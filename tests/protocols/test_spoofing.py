"""Attacks, the t-DCF, the a-DCF and the SASV EERs."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import fastpsr
from fastpsr import InputError, Scores
from tests import oracle
from tests.conftest import uncalibrated

pytestmark = [pytest.mark.usefixtures("here"), uncalibrated]

ATTACKS = ["A01", "A02", "A03", "A04"]


def three_classes(seed, n=1500):
    """A speaker system's (scores, labels, attacks)."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(["target", "nontarget", "spoof"], n)
    attacks = np.where(labels == "spoof", rng.choice(ATTACKS, n), "bonafide")
    means = {"A01": 2, "A02": 1, "A03": 0, "A04": -1, "bonafide": 0}
    shift = (
        np.array([means[a] for a in attacks])
        + 3 * (labels == "target")
        - 3 * (labels == "nontarget")
    )
    return np.round(rng.normal(shift, 2), 2), labels, attacks


def write(name, *columns, gap=" ", header=""):
    Path(name).write_text(
        header + "".join(gap.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
    )
    return name


ASV, CLASSES, SOURCES = three_classes(0)
IDS = [f"u{i}" for i in range(1500)]
_, KINDS, CM_ATTACKS = three_classes(1)
BONA_FIDE = KINDS != "spoof"
CM = np.random.default_rng(2).normal(np.where(BONA_FIDE, 2, -2), 2)


def tandem_files():
    words = np.where(BONA_FIDE, "bonafide", "spoof")
    write("cm", IDS, np.where(BONA_FIDE, "-", CM_ATTACKS), words, CM)
    write("asv", SOURCES, CLASSES, ASV)


def t_dcf(form, attacks, asv_rows=True, cm_rows=True):
    """From its definition."""
    tar, non = ASV[(CLASSES == "target") & asv_rows], ASV[(CLASSES == "nontarget") & asv_rows]
    both = np.r_[tar, non]
    order = np.argsort(both, kind="stable")
    misses = np.cumsum(order < len(tar)) / len(tar)
    alarms = 1 - np.cumsum(order >= len(tar)) / len(non)
    threshold = both[order][np.argmin(abs(misses - alarms))]
    c0 = 0.9405 * np.mean(tar < threshold) + 0.095 * np.mean(non >= threshold)
    c1, c2 = 0.9405 - c0, 0.5 * np.mean(ASV[np.isin(SOURCES, attacks) & asv_rows] >= threshold)
    real, spoofs = CM[BONA_FIDE & cm_rows], CM[np.isin(CM_ATTACKS, attacks) & cm_rows]
    least = min(c1 * np.mean(real < t) + c2 * np.mean(spoofs >= t) for t in [*CM, np.inf])
    return least / min(c1, c2) if form == "2019" else (c0 + least) / (c0 + min(c1, c2))


@pytest.mark.parametrize("form", ["2019", "2021"])
def test_the_t_dcf_pooled_and_by_attack(form, cli):
    tandem_files()
    words = "evaluate", "cm", "--protocol", f"asvspoof{form}", "--asv", "asv"
    result = cli(*words, "--json").json
    assert (result["min_t_dcf"], result["tandem"]["form"]) == (
        pytest.approx(t_dcf(form, ATTACKS)),
        form,
    )
    by_attack = {value: group["min_t_dcf"] for value, group in result["groups"].items()}
    assert by_attack == pytest.approx({attack: t_dcf(form, [attack]) for attack in ATTACKS})
    assert f"t-DCF ({form} form)" in cli(*words).out
    chosen = cli(*words, "--where", "attack=A02,A03,-", "--json").json
    assert chosen["min_t_dcf"] == pytest.approx(t_dcf(form, ["A02", "A03"]))


@pytest.mark.parametrize(
    "words",
    [
        "--protocol asvspoof2021 --where attack=A01,-",
        "--protocol asvspoof2021 --where attack!=A01",
        "--protocol asvspoof2021 --against attack",
        "--protocol own.toml",
    ],
)
def test_a_choice_of_trials_that_the_asv_scores_cannot_follow_is_refused(words, cli):
    tandem_files()
    write("bare", CLASSES, ASV)
    Path("own.toml").write_text("t_dcf = 2021\nwhere_non_target.attack = 'A01'")
    outcome = cli("evaluate", "cm", *words.split(), "--asv", "bare")
    assert (outcome.code, "narrowed by 'attack'" in outcome.err) == (2, True)
    assert cli("evaluate", "cm", *words.split(), "--asv", "asv").code == 0


def test_an_attack_that_never_fools_the_asv_system_lacks_only_its_t_dcf(cli):
    tandem_files()
    write("strong", SOURCES, CLASSES, ASV - 50 * (SOURCES == "A01"))
    words = "evaluate", "cm", "--protocol", "asvspoof2019", "--asv"
    usual = cli(*words, "asv", "--json").json["groups"]
    result = cli(*words, "strong", "--json").json
    alone = cli(*words, "strong", "--where", "attack=A01,-", "--json").json
    for each in (result["groups"]["A01"], alone):
        assert (each["min_t_dcf"], each["asvspoof_eer"]) == (None, usual["A01"]["asvspoof_eer"])
    assert result["groups"]["A02"]["min_t_dcf"] == pytest.approx(t_dcf("2019", ["A02"]))
    outcome = cli(*words, "strong", "--bootstrap", 20)
    assert "'A01', the ASV system accepts none" in outcome.err
    assert re.search(r"(?m)^A01 .*\d +- *$", outcome.out)
    outcome = cli(*words, "strong", "--where", "attack=A01,-")
    assert (outcome.code, "none of these spoofs" in outcome.err) == (0, True)


def test_the_t_dcf_has_an_interval_and_a_fit_takes_its_prior(cli):
    tandem_files()
    words = "cm", "--protocol", "asvspoof2021", "--asv", "asv", "--json"
    result = cli("evaluate", *words, "--bootstrap", 100).json
    low, high = result["intervals"]["min_t_dcf"]
    assert low < result["min_t_dcf"] < high
    c1, c2 = result["tandem"]["c1"], result["tandem"]["c2"]
    assert cli("fit", *words, "-o", "m").json["prior"] == pytest.approx(c1 / (c1 + c2))


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("cm --protocol asvspoof2019", "--asv"),
        ("cm --asv asv", "--protocol"),
        ("cm --protocol asvspoof2019 --asv cm", "nontarget"),
        ("cm --protocol asvspoof2019 --asv other", "no trial with attack = 'A04'"),
        ("cm --protocol asvspoof5-sasv", "nontarget"),
        ("asv", "asvspoof5-sasv"),
        ("cm --where attack=A02", "--against attack"),
    ],
)
def test_what_is_missing_is_named(words, named, cli):
    tandem_files()
    write("other", np.char.replace(SOURCES, "A04", "A05"), CLASSES, ASV)
    outcome = cli("evaluate", *words.split())
    assert (outcome.code, named in outcome.err) == (2, True), outcome.err


def sasv(spoofs):
    tar, non = ASV[CLASSES == "target"], ASV[CLASSES == "nontarget"]

    def a_dcf(t):
        cost = 0.9405 * np.mean(tar < t) + 0.095 * np.mean(non >= t) + 0.5 * np.mean(spoofs >= t)
        return cost / 0.595

    def eer(others):
        labels = np.arange(len(tar) + len(others)) < len(tar)
        return oracle.Ranking(np.r_[tar, others], labels).metrics()["eer_interpolated"]

    return {
        "min_a_dcf": min(map(a_dcf, [*ASV, np.inf])),
        "act_a_dcf": a_dcf(np.log(0.595 / 0.9405)),
        "sasv_eer": eer(np.r_[non, spoofs]),
        "sv_eer": eer(non),
        "spf_eer": eer(spoofs),
    }


def sasv_inputs(layout):
    speakers, dashes = np.resize(["s1", "s2"], 1500), ["-"] * 1500
    files = [f"u{i // 2}" for i in range(1500)]  # so that a trial needs both its ids
    write("scores", speakers[::-1], files[::-1], ASV[::-1])
    if layout == "2019":
        return [write("asv", SOURCES, CLASSES, ASV)]
    if layout == "a-dcf":
        return [write("s", speakers, files, ASV, CLASSES)]
    if layout == "SASV":
        return ["scores", "--key", write("key", speakers, files, SOURCES, CLASSES)]
    if layout == "2021":
        rest = (
            ["none"] * 1500,
            ["loc_tx"] * 1500,
            SOURCES,
            CLASSES,
            ["notrim"] * 1500,
            ["eval"] * 1500,
        )
        return ["scores", "--key", write("key", speakers, files, *rest)]
    if layout == "numbers":
        numbers = [{"target": 1.0, "nontarget": 2.0, "spoof": 0.0}[each] for each in CLASSES]
        path = write("s", ASV, numbers, gap=",", header="asv_score,sasv_label\n")
        return [path, "--non-target", "2", "--spoof", "0"]
    header = "spk\tfilename\tcm-score\tasv-score\tsasv-score\n"
    write("scores", speakers, files, dashes, dashes, ASV, gap="\t", header=header)
    words = np.where(CLASSES == "spoof", "spoof", "bonafide")
    header = "spk\tfilename\tcm-label\tasv-label\n"
    return [
        "scores",
        "--key",
        write("key", speakers, files, words, CLASSES, gap="\t", header=header),
    ]


@pytest.mark.parametrize("layout", ["2019", "a-dcf", "SASV", "2021", "numbers", "track 2"])
def test_the_a_dcf_and_the_three_eers_from_every_layout(layout, cli):
    result = cli("evaluate", *sasv_inputs(layout), "--protocol", "asvspoof5-sasv", "--json").json
    expected = sasv(ASV[CLASSES == "spoof"])
    assert {key: result[key] for key in expected} == pytest.approx(expected, abs=1e-12)


def test_among_three_classes_an_attack_is_set_against_both_others(cli):
    words = *sasv_inputs("2019"), "--protocol", "asvspoof5-sasv", "--against", "attack"
    result = cli("evaluate", *words, "--bootstrap", 40, "--json").json
    assert list(result["groups"]) == ATTACKS
    for attack, group in result["groups"].items():
        for key, value in sasv(ASV[attack == SOURCES]).items():
            assert group[key] == pytest.approx(value)
            assert group["intervals"][key][0] < value < group["intervals"][key][1]


def test_the_output_says_how_three_labels_were_read(cli):
    non, spoofs = np.sum(CLASSES == "nontarget"), np.sum(CLASSES == "spoof")
    words = "--protocol", "asvspoof5-sasv"
    outcome = cli("evaluate", *sasv_inputs("2019"), *words)
    assert f"{non} non-targets ('nontarget') and {spoofs} spoofs ('spoof')" in outcome.out
    assert "EER, interpolated, weighted" in outcome.out


def declared(labels):
    """A file of three classes with those labels, and the options that say which is which."""
    words = dict(zip(["target", "nontarget", "spoof"], labels, strict=True))
    header = "attack cm_score asv_score label\n"
    write("three", SOURCES, CM, ASV, map(words.get, CLASSES), header=header)
    return "--target", labels[0], "--non-target", labels[1], "--spoof", labels[2]


THREE = "three", "--score", "asv_score"
SASV = "--protocol", "asvspoof5-sasv"


@pytest.mark.parametrize("labels", [(1, 0, 2), (1, 2, 0), (1, -1, 0)])
def test_three_numbers_are_refused_until_they_are_declared(labels, cli):
    tandem_files()
    declared(labels)
    for words in (
        THREE,
        (*THREE, *SASV),
        (*THREE, *SASV, f"--non-target={labels[1]},{labels[2]}"),
        ("cm", "--protocol", "asvspoof2019", "--asv", "three"),
    ):
        outcome = cli("evaluate", *words)
        assert (outcome.code, "--spoof" in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize("labels", [(1, 0, 2), (1, 2, 0), (0, 1, 2), ("me", "other", "replay")])
def test_declared_spoofs_are_spoofs_everywhere(labels, cli):
    tandem_files()
    words = declared(labels)
    for name in ("s.h5", "s.csv"):
        assert cli("import", *THREE, *words, "-o", name).code == 0
    for inputs in ((*THREE, *words), ["s.h5"], ["s.csv", "--score", "llr"]):
        result = cli("evaluate", *inputs, *SASV, "--against", "attack", "--json").json
        for found, rows in (
            (result, CLASSES == "spoof"),
            (result["groups"]["A02"], SOURCES == "A02"),
        ):
            expected = sasv(ASV[rows])
            assert {key: found[key] for key in expected} == pytest.approx(expected)
    for asv in (("three", *words), ["s.h5"]):
        result = cli("evaluate", "cm", "--protocol", "asvspoof2021", "--asv", *asv, "--json").json
        assert result["min_t_dcf"] == pytest.approx(t_dcf("2021", ATTACKS))


def test_spoofs_are_declared_in_python_too():
    declared((1, 0, 2))
    result = fastpsr.evaluate(fastpsr.load("three", score=3, spoof=2), protocol="asvspoof5-sasv")
    assert result.min_a_dcf == pytest.approx(sasv(ASV[CLASSES == "spoof"])["min_a_dcf"])
    with pytest.raises(InputError, match="both --target and --spoof"):
        fastpsr.load("three", target=1, spoof=1)


def test_a_countermeasures_protocol_does_not_pool_non_targets_with_spoofs(cli):
    words = *THREE, "--protocol", "asvspoof5"
    outcome = cli("evaluate", *words, *declared((1, 0, 2)))
    assert (outcome.code, "asvspoof5-sasv" in outcome.err) == (2, True)
    result = cli("evaluate", *words, "--target", "1,0", "--spoof", 2, "--json").json
    assert result["n_non"] == np.sum(CLASSES == "spoof")


def test_each_role_takes_its_own_column_of_a_track_2_file(cli):
    tandem_files()
    sasv_inputs("track 2")
    ids = np.resize(["s1", "s2"], 1500), [f"u{i // 2}" for i in range(1500)]
    own = CM + 3 * (CLASSES != "spoof")
    write("five", *ids, own, ASV, ASV + own, header="spk filename cm-score asv-score sasv-score\n")
    write("one", *ids, ASV, header="spk filename asv-score\n")
    for path in ("five", "one"):
        words = "cm", "--protocol", "asvspoof2021", "--asv", path, "--asv-key", "key", "--json"
        assert cli("evaluate", *words).json["min_t_dcf"] == pytest.approx(t_dcf("2021", ATTACKS))
    words = "five", "--key", "key", "--protocol", "asvspoof5", "--label"
    expected = oracle.Ranking(own, CLASSES != "spoof").metrics()["eer"]
    assert cli("evaluate", *words, "cm-label", "--json").json["eer"] == pytest.approx(expected)
    assert cli("evaluate", *words, 3, "--json").json["eer"] == pytest.approx(expected)
    assert cli("fit", *words[:3], "--label", "cm-label", "-o", "m.json").code == 0
    assert cli("apply", "m.json", "five", "-o", "llrs").code == 0
    llrs = np.loadtxt("llrs", skiprows=1, usecols=(2, 4))
    np.testing.assert_allclose(llrs[:, 0], fastpsr.load_model("m.json").apply(own), atol=1e-4)
    np.testing.assert_allclose(llrs[:, 1], ASV + own, atol=1e-4)
    outcome = cli("evaluate", *words[:-1], "--non-target", "spoof", "--target", "target,nontarget")
    assert (outcome.code, "--score cm-score" in outcome.err) == (2, True)


SUBSETS = np.resize(["eval", "progress", "eval", "hidden", "eval"], 1500)
IS_EVAL = SUBSETS == "eval"
IS_PLAIN = np.resize([True, False, False], 1500)  # with codec none, or in room R1


def keys_of_2021(track):
    """The CM's and the ASV system's scores and keys, and each key with its scores appended."""
    speakers, dashes, trim = ["LA_0001"] * 1500, ["-"] * 1500, ["notrim"] * 1500
    for name, scores, labels, attacks, no_transmission in (
        ("cm", CM, np.where(BONA_FIDE, "bonafide", "spoof"), CM_ATTACKS, "-"),
        ("asv", ASV, CLASSES, SOURCES, "none"),
    ):
        if track == "PA":
            replay = [np.where(labels == "spoof", word, "-") for word in ("r1", "m1", "s4", "c4")]
            distance = np.where(labels == "spoof", "d1", "D1")
            middle = [np.where(IS_PLAIN, "R1", "R2"), ["M3"] * 1500, distance, *replay]
        else:
            transmission = np.where(IS_PLAIN, no_transmission, "ita_tx")
            middle = [np.where(IS_PLAIN, "none", "alaw"), transmission, attacks]
        columns = [speakers, IDS, *middle, labels, trim, SUBSETS]
        if track == "DF":
            columns += [np.where(labels == "spoof", "unknown", "bonafide"), *[dashes] * 4]
        spoofs_first = np.argsort(labels != "spoof")
        write(f"{name}_key", *(np.array(column)[spoofs_first] for column in columns))
        write(f"{name}_rows", *columns, scores)
        write(name, *([speakers] if name == "asv" else []), IDS, scores)


@pytest.mark.parametrize("track", ["LA", "PA", "DF"])
@pytest.mark.parametrize("inputs", ["cm --key cm_key", "cm_rows", "cm --key cm_rows"])
def test_a_countermeasure_of_2021_is_measured_on_one_subset(track, inputs, cli):
    keys_of_2021(track)
    result = cli("evaluate", *inputs.split(), "--where", "subset=eval", "--json").json
    expected = oracle.Ranking(CM[IS_EVAL], BONA_FIDE[IS_EVAL]).metrics()
    assert result["eer"] == pytest.approx(expected["eer"])
    outcome = cli("evaluate", *inputs.split())
    assert (outcome.code, "subset=eval" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("track", "column", "value"),
    [("LA", "codec", "none"), ("LA", "transmission", "-"), ("PA", "asv_room", "R1")],
)
@pytest.mark.parametrize("asv", ["asv --asv-key asv_key", "asv_rows"])
def test_the_t_dcf_from_the_keys_of_2021(track, column, value, asv, cli):
    keys_of_2021(track)
    words = f"evaluate cm --key cm_key --protocol asvspoof2021 --where subset=eval --asv {asv}"
    result = cli(*words.split(), "--by", column, "--json").json
    assert result["min_t_dcf"] == pytest.approx(t_dcf("2021", ATTACKS, IS_EVAL, IS_EVAL))
    chosen = cli(*words.split(), "--where", f"{column}={value}", "--json").json
    rows = IS_EVAL & IS_PLAIN
    for each in (result["groups"][value], chosen):
        assert each["min_t_dcf"] == pytest.approx(t_dcf("2021", ATTACKS, rows, rows))


def test_only_a_filter_a_group_or_the_subset_narrows_the_asv_trials(cli):
    keys_of_2021("LA")
    rows = IS_EVAL & IS_PLAIN
    Path("part").write_text("\n".join(np.array(Path("cm_rows").read_text().splitlines())[rows]))
    words = "--protocol", "asvspoof2021", "--asv", "asv_rows"
    outcome = cli("evaluate", "part", *words, "--json")
    assert (outcome.code, "--where 'codec=none'" in outcome.err) == (2, True)
    result = cli("evaluate", "part", *words, "--where", "codec=none", "--json").json
    assert result["min_t_dcf"] == pytest.approx(t_dcf("2021", ATTACKS, rows, rows))
    tandem_files()
    outcome = cli("evaluate", "cm", *words)
    assert (outcome.code, "subset=eval" in outcome.err) == (2, True)


def test_a_plot_of_groups_is_refused_where_the_asv_scores_cannot_follow(cli):
    tandem_files()
    write("bare", CLASSES, ASV)
    words = "plot", "det", "cm", "--against", "attack", "-o", "p.svg"
    words += "--protocol", "asvspoof2021", "--asv"
    assert (cli(*words, "bare").code, cli(*words, "asv").code) == (2, 0)


def test_a_label_of_neither_kind_is_refused():
    labels = {"label": np.where(SOURCES == "A01", "replay", CLASSES)}
    scores = Scores.from_labels(ASV, CLASSES == "target", conditions=labels)
    with pytest.raises(InputError, match="'replay' could mean"):
        fastpsr.evaluate(scores, protocol="asvspoof5-sasv")
    with pytest.raises(InputError, match="ASV scores, the label 'replay'"):
        fastpsr.evaluate(Scores.from_labels(CM, BONA_FIDE), protocol="asvspoof2019", asv=scores)


def test_a_files_shares_may_be_in_any_letter_case(cli):
    Path("own.toml").write_text(
        "priors = [0.9405]\ncost_fa = 10\nshares = {NonTarget = 95, Spoof = 500}\n"
        "metrics = ['min_a_dcf']"
    )
    words = *sasv_inputs("2019"), "--protocol", "own.toml", "--against", "attack", "--json"
    group = cli("evaluate", *words).json["groups"]["A02"]
    assert group["min_a_dcf"] == pytest.approx(sasv(ASV[SOURCES == "A02"])["min_a_dcf"])


def test_a_t_dcf_states_its_own_priors_beside_a_files():
    tandem_files()
    Path("own.toml").write_text("t_dcf = 2021\npriors = [0.5]\ncost_miss = 7")
    result = fastpsr.evaluate(fastpsr.load("cm"), protocol="own.toml", asv="asv", against=())
    assert result.min_t_dcf == pytest.approx(t_dcf("2021", ATTACKS))
    assert "2021 form (priors 0.9405, 0.0095 and 0.05, costs 1," in result.protocol.statement


def test_a_track_1_protocol_needs_no_option(cli):
    dashes, words = ["-"] * 1500, np.where(BONA_FIDE, "bonafide", "spoof")
    write("key", ["E_1"] * 1500, IDS, ["F"] * 1500, *[dashes] * 4, CM_ATTACKS, words, dashes)
    write("s", IDS[::-1], CM[::-1], gap="\t", header="filename\tcm-score\n")
    result = cli("evaluate", "s", "--key", "key", "--against", "attack", "--json").json
    assert (result["n_tar"], list(result["groups"])) == (BONA_FIDE.sum(), ATTACKS)


def test_an_id_in_the_first_column_is_not_taken_for_an_attack():
    write("s", IDS, np.where(BONA_FIDE, "target", "nontarget"), CM)
    assert "attack" not in fastpsr.load("s").conditions


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("by", [None, "codec"])
def test_each_attack_is_set_against_all_the_targets(count, by):
    attacks = np.where(BONA_FIDE, "-", np.resize(ATTACKS[:count], 1500))
    codecs, weights = np.resize(["a", "b", "b"], 1500), np.resize([1, 2.5, 0.5, 1, 3], 1500)
    scores = Scores.from_labels(
        CM, BONA_FIDE, weights, conditions={"attack": attacks, "codec": codecs}
    )
    groups = fastpsr.evaluate(scores, against="attack", by=by).groups
    assert len(groups) == count * (2 if by else 1)
    for value, group in groups.items():
        *codec, attack = value.split(",")
        rows = (BONA_FIDE | (attacks == attack)) & np.isin(codecs, codec or ["a", "b"])
        expected = oracle.Ranking(CM[rows], BONA_FIDE[rows], weights[rows]).metrics()
        assert group.result.eer == pytest.approx(expected["eer"])


def test_by_attack_points_to_against(cli):
    tandem_files()
    assert "--against attack" in cli("evaluate", "cm", "--by", "attack").err
    assert "--against attack" in cli("plot", "det", "cm", "--by", "attack", "-o", "p.svg").err
    assert cli("plot", "det", "cm", "--against", "attack", "-o", "p.svg").code == 0


def test_in_python_the_asv_scores_may_be_a_path_or_arrays():
    tandem_files()
    labels = {"label": CLASSES, "attack": SOURCES}
    for asv in ("asv", Scores.from_labels(ASV, CLASSES == "target", conditions=labels)):
        result = fastpsr.evaluate(fastpsr.load("cm"), protocol="asvspoof2019", asv=asv)
        assert result.groups["A01"].result.min_t_dcf == pytest.approx(t_dcf("2019", ["A01"]))
    with pytest.raises(InputError, match="must be loaded"):
        fastpsr.fit(fastpsr.load("cm"), protocol="asvspoof2019", asv="asv")


@pytest.fixture
def official(shared):
    return json.loads((shared / "reference/tandem_values.json").read_text())


@pytest.mark.parametrize("system", ["rawgat_mul", "air_ocsoftmax", "air_softmax"])
@pytest.mark.parametrize("form", ["2019", "2021"])
def test_the_official_t_dcf(system, form, official, shared, cli):
    folder, expected = shared / "real/asvspoof2019", official[system]
    words = [folder / f"{system}_eval.txt.gz", "--asv", folder / "asv_eval.txt.gz"]
    words += ["--reverse"] if expected["sign"] < 0 else []
    result = cli("evaluate", *words, "--protocol", f"asvspoof{form}", "--json").json
    assert result["tandem"]["threshold"] == official["asv_2019_la_eval"]["threshold"]
    assert list(result["groups"]) == list(expected["per_attack"])
    pairs = zip(
        [result, *result["groups"].values()],
        [expected, *expected["per_attack"].values()],
        strict=True,
    )
    for ours, theirs in pairs:
        assert ours["min_t_dcf"] == pytest.approx(theirs[f"min_tdcf_{form}"], abs=1e-9)
        assert ours["asvspoof_eer"] == pytest.approx(theirs["cm_eer"], abs=1e-9)


@pytest.mark.parametrize("part", ["dev", "eval"])
@pytest.mark.parametrize("system", ["asv", "cm"])
def test_the_official_sasv_figures(part, system, official, shared, cli):
    words = [shared / "real/sasv2022/dev_scores_label.csv.gz", "--score", f"{system}_score"]
    words += ["--non-target", "2", "--spoof", "0"] if part == "dev" else []
    if part == "eval":
        words[0] = shared / "real/sasv2022/eval_scores.csv.gz"
        words += ["--key", shared / "real/asvspoof2019/asv_eval.txt.gz"]
    expected = official[f"sasv_{part}"][system]
    result = cli("evaluate", *words, "--protocol", "asvspoof5-sasv", "--json").json
    for key in ("sasv_eer", "sv_eer", "spf_eer"):
        assert result[key] == pytest.approx(expected[key], abs=1e-9)
    assert result["min_a_dcf"] == pytest.approx(expected["min_adcf_asvspoof5"], abs=1e-9)
    Path("own.toml").write_text(
        'priors = [0.9]\ncost_fa = 15\nshares = {nontarget = 1, spoof = 2}\nmetrics = ["min_a_dcf"]'
    )
    result = cli("evaluate", *words, "--protocol", "own.toml", "--json").json
    assert result["min_a_dcf"] == pytest.approx(expected["min_adcf_package_default"], abs=1e-9)


@pytest.mark.parametrize(
    "run",
    [
        lambda cm, **under: fastpsr.select(cm, rules=["log"], **under),
        lambda cm, **under: fastpsr.sweep(cm, cm, rules=["log"], taus=[0], **under),
        lambda cm, **under: fastpsr.compare(cm, (None, fastpsr.fit(cm)), bootstrap=20, **under),
        fastpsr.fit,
        fastpsr.curves,
    ],
    ids=["select", "sweep", "compare", "fit", "curves"],
)
def test_every_function_refuses_a_filter_that_the_asv_scores_cannot_follow(run):
    tandem_files()
    asv = fastpsr.load(write("bare", CLASSES, ASV), spoof="spoof")
    with pytest.raises(InputError, match="narrowed by 'attack'"):
        run(fastpsr.load("cm").where(attack=["A01", "-"]), protocol="asvspoof2021", asv=asv)
