"""The t-EER and the t-DCF of ASVspoof 5's track 2, and its submission."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastpsr
from fastpsr import AffineModel, FastpsrWarning, TandemModel
from fastpsr.roc import tandem_eer
from tests.conftest import miscalibrated, uncalibrated
from tests.protocols import tandem_oracle as oracle
from tests.protocols.tandem_oracle import SASV, as_scores, three_classes

pytestmark = [uncalibrated, miscalibrated]

RAW, LABELS = three_classes(n=600)
RAW = RAW.round(3)
MODEL = TandemModel([2, 0], -1, [0, 2], 0.5)
FIVE = "spk\tfilename\tcm-score\tasv-score\tsasv-score"


def write(name, header, *columns):
    ids = [f"s{row % 9}\tu{row}" for row in range(len(columns[0]))]
    rows = ("\t".join(map(str, row)) for row in zip(ids, *columns, strict=True))
    Path(name).write_text("\n".join([header, *rows]) + "\n")


def write_set(name, raw, labels):
    write(f"{name}.tsv", FIVE, raw[:, 1], raw[:, 0], raw.sum(axis=1))
    write(f"{name}_asv.tsv", "spk\tfilename\tasv-score", raw[:, 0])
    write(f"{name}_cm.tsv", "spk\tfilename\tcm-score", raw[:, 1])
    is_spoof = np.where(labels == "spoof", "spoof", "bonafide")
    write(f"{name}_key.tsv", "spk\tfilename\tcm-label\tasv-label", is_spoof, labels)


def check(found, raw, labels, weights=None):
    expected = oracle.t_eer(*raw.T, labels, weights)
    assert np.abs(expected - found).min() < 1e-12, (found, expected)


def hard_case(seed):
    """Ties, infinities, huge offsets, and systems that are faultless, useless or reversed."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([6, 30, 200, 900]))
    raw, labels = three_classes(seed, n, apart=rng.choice([0, 0.3, 1, 1, 5, -1], 2))
    for scores in raw.T:
        kind = rng.integers(6)
        if kind == 0:
            scores[:] = scores.round(rng.integers(-1, 2))
        elif kind == 1:
            scores[:] = 1e9 + scores * 1e-3
        elif kind == 2:
            scores[np.abs(scores) > 2] *= np.inf
    return raw, labels, rng.choice([0.1, 1, 3.7], n) if seed % 3 == 0 else None


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.sampled
@pytest.mark.parametrize("seeds", np.arange(160).reshape(8, -1).tolist())
@pytest.mark.parametrize("is_cramped", [False, True])
def test_the_t_eer_is_that_of_every_pair_of_thresholds(seeds, is_cramped, monkeypatch):
    if is_cramped:
        monkeypatch.setattr(tandem_eer, "MOST_SPLIT", 2)
        monkeypatch.setattr(tandem_eer, "MOST_PARTS", 8)
    for raw, labels, weights in map(hard_case, seeds):
        result = fastpsr.evaluate(as_scores(raw, labels, weights), MODEL, protocol=SASV)
        check(result.t_eer, raw, labels, weights)


@pytest.mark.filterwarnings("ignore:the two subsystems together")
def test_it_holds_few_bins_even_where_every_threshold_is_about_as_good(monkeypatch):
    raw, labels = three_classes(n=200_000, apart=0)
    scores, sizes, rates = as_scores(raw + 1e6, labels), [], tandem_eer._rates
    expected = fastpsr.evaluate(as_scores(raw + 1e6 - 1e6, labels), MODEL, protocol=SASV).t_eer
    monkeypatch.setattr(tandem_eer, "MOST_SPLIT", 64)
    monkeypatch.setattr(tandem_eer, "MOST_PARTS", 1024)
    monkeypatch.setattr(
        tandem_eer, "_rates", lambda *bins: sizes.extend(map(len, bins)) or rates(*bins)
    )
    assert fastpsr.evaluate(scores, MODEL, protocol=SASV).t_eer == expected
    assert max(sizes) < 8 * 1024


def test_the_five_column_file_gives_all_three_metrics(cli, small_blocks):
    write_set("dev", RAW, LABELS)
    options = "--key", "dev_key.tsv", "--protocol", SASV, "--json"
    result = cli("evaluate", "dev.tsv", *options, "--bootstrap", 50).json
    check(result["t_eer"], RAW, LABELS)
    assert_allclose(result["min_t_dcf"], oracle.min_t_dcf(RAW[:, 1], LABELS), rtol=1e-12)
    alone = fastpsr.evaluate(as_scores(RAW.sum(axis=1), LABELS), protocol=SASV)
    assert_allclose(result["min_a_dcf"], alone.min_a_dcf, rtol=1e-12)
    assert alone.t_eer is alone.min_t_dcf is alone.tandem is None
    low, high = result["intervals"]["min_t_dcf"]
    assert low < result["min_t_dcf"] < high
    assert "t_eer" not in result["intervals"]

    assert cli("import", "dev.tsv", *options[:2], "--spoof", "spoof", "-o", "dev.h5").code == 0
    assert cli("evaluate", "dev.h5", *options[2:]).json["t_eer"] == result["t_eer"]


def test_a_single_system_has_dashes_and_a_partly_filled_column_is_warned_of(here):
    write_set("dev", RAW, LABELS)
    dashes = ["-"] * len(RAW)

    def evaluated(cm, asv):
        write("dev.tsv", FIVE, cm, asv, RAW.sum(axis=1))
        scores = fastpsr.load("dev.tsv", key="dev_key.tsv", spoof="spoof")
        return fastpsr.evaluate(scores, protocol=SASV)

    assert evaluated(dashes, dashes).metrics.keys() & {"t_eer", "min_t_dcf"} == set()
    with pytest.warns(FastpsrWarning, match="no t-DCF or t-EER.* of 1 trial "):
        assert evaluated([*RAW[1:, 1], "-"], RAW[:, 0]).t_eer is None


def test_each_of_several_files_has_its_own_subsystems(cli):
    other = (RAW + np.random.default_rng(0).normal(size=RAW.shape)).round(3)
    write_set("a", RAW, LABELS)
    write_set("b", other, LABELS)
    write("c.tsv", "spk\tfilename\tsasv-score", RAW[:, 0])
    scores = fastpsr.load("c.tsv", "a.tsv", "b.tsv", key="a_key.tsv", spoof="spoof")
    c, a, b = (fastpsr.evaluate(scores.system(i), protocol=SASV).t_eer for i in range(3))
    check(a, RAW, LABELS)
    check(b, other, LABELS)
    assert c is None
    for command in ("table", "compare"):
        for files in (("a.tsv", "c.tsv"), ("c.tsv", "a.tsv")):
            outcome = cli(command, *files, "--key", "a_key.tsv", "--protocol", SASV)
            assert outcome.code == 0, outcome.err
            assert "t-EER" in outcome.out


def test_a_tandem_model_turns_a_reversed_system_and_sums_its_countermeasures():
    raw, labels = three_classes(1, 500, countermeasures=2)
    model = TandemModel([-2, 0, 0], 1, [0, 1, 0.5], 0)
    result = fastpsr.evaluate(as_scores(raw * [-1, 1, 1], labels), model, protocol=SASV)
    check(result.t_eer, np.c_[raw[:, 0], raw[:, 1:] @ [1, 0.5]], labels)
    assert_allclose(result.min_t_dcf, oracle.min_t_dcf(raw[:, 1:] @ [1, 0.5], labels))
    line = AffineModel([1, 1], 0)
    assert fastpsr.evaluate(as_scores(RAW, LABELS), line, protocol=SASV).t_eer is None


def test_each_attack_leads_with_the_eer_against_its_spoofs():
    attack = np.where(LABELS == "spoof", np.arange(len(RAW)) % 5, -1)
    named = {"asv-score": RAW[:, 0], "cm-score": RAW[:, 1]}
    scores = as_scores(RAW.sum(axis=1), LABELS, attack=attack, **named)
    result = fastpsr.evaluate(scores, protocol=SASV, against="attack")
    assert len(result.groups) == 5
    for value, group in result.groups.items():
        own = np.isin(attack, [-1, int(value)])
        check(group.result.t_eer, RAW[own], LABELS[own])
        assert_allclose(group.result.min_t_dcf, oracle.min_t_dcf(RAW[own, 1], LABELS[own]))
    header = next(line for line in repr(result).splitlines() if line.startswith("attack"))
    assert header.split()[:4] == ["attack", "targets", "non-targets", "SPF-EER"]


def submitted(name):
    header, *rows = Path(name).read_text().splitlines()
    assert header == FIVE
    return np.array([row.split("\t") for row in rows])


def test_apply_writes_the_submission_from_any_of_its_inputs(cli, small_blocks):
    write_set("dev", RAW, LABELS)
    MODEL.save("model.json")
    lines = Path("dev_cm.tsv").read_text().splitlines()
    Path("turned.tsv").write_text("\n".join(lines[:1] + lines[:0:-1]))
    Path("by_file.tsv").write_text("\n".join(line.split("\t", 1)[1] for line in lines))
    for name in ("asv", "cm"):
        Path(f"{name}.txt").write_text(Path(f"dev_{name}.tsv").read_text().split("\n", 1)[1])
    expected = np.c_[RAW[:, ::-1], -np.logaddexp(1 - 2 * RAW[:, 0], -0.5 - 2 * RAW[:, 1])]
    for inputs in (
        ["dev.tsv", "--score", "asv-score,cm-score"],
        ["dev_asv.tsv", "turned.tsv"],
        ["dev_asv.tsv", "by_file.tsv"],
        ["dev_asv.tsv", "turned.tsv", "--key", "dev_key.tsv", "--order", "key", "--spoof", "spoof"],
        ["asv.txt", "cm.txt", "--format", "asvspoof5"],
    ):
        outcome = cli("apply", "model.json", *inputs, "-o", "out.tsv")
        assert outcome.code == 0, outcome.err
        rows = submitted("out.tsv")
        assert_array_equal(rows[:, :2], submitted("dev.tsv")[:, :2])
        assert_allclose(rows[:, 2:].astype(float), expected, atol=1e-13)
        Path("out.tsv").unlink()


def test_other_models_write_it_on_request(cli):
    write_set("dev", RAW, LABELS)
    write("one.tsv", "spk\tfilename\tscore", RAW[:, 0])
    write("two.tsv", "spk\tfilename\tscore", RAW[:, 1])
    AffineModel([1, 2], 0).save("sum.json")
    AffineModel([2], 0).save("line.json")
    how = "--format", "asvspoof5", "-o"
    assert cli("apply", "line.json", "one.tsv", *how, "a.tsv").code == 0
    assert set(submitted("a.tsv")[:, 2:4].ravel()) == {"-"}
    assert "--name asv" in cli("apply", "sum.json", "one.tsv", "two.tsv", *how, "b.tsv").err
    names = "--name", "cm", "--name", "asv"
    assert cli("apply", "sum.json", "two.tsv", "one.tsv", *names, *how, "b.tsv").code == 0
    assert_allclose(submitted("b.tsv")[:, 2:].astype(float), np.c_[RAW[:, ::-1], RAW @ [2, 1]])
    assert "--log10" in cli("apply", "line.json", "one.tsv", "--log10", *how, "c.tsv").err
    np.savetxt("bare.txt", RAW[:, 0])
    assert "by no column" in cli("apply", "line.json", "bare.txt", *how, "c.tsv").err
    assert not Path("c.tsv").exists()


def test_the_public_scores_give_the_official_figures(cli, shared):
    official = json.loads((shared / "reference/tandem_values.json").read_text())
    fusion = json.loads((shared / "reference/model_values.json").read_text())
    fusion = fusion["sasv2022, tandem fusion trained on dev"]
    for part, name in (("dev", "dev_scores_label"), ("eval", "eval_scores")):
        raw = np.loadtxt(shared / f"real/sasv2022/{name}.csv.gz", delimiter=",", skiprows=1)
        labels = np.loadtxt(shared / f"real/asvspoof2019/asv_{part}.txt.gz", str)[:, 1]
        write_set(part, raw[:, :2], labels)
    under = "--protocol", SASV, "--json"
    how = "--key", "dev_key.tsv", "--shape", "tandem", "-o", "model.json"
    model = cli("fit", "dev.tsv", *under, *how).json
    shares = np.log([0.095 / 0.595, 0.5 / 0.595])  # which the offsets here take in
    b, d = shares + [model["speaker_offset"], model["countermeasure_offset"]]  # noqa: RUF005
    found = model["speaker"][0], b, model["countermeasure"][1], d
    assert_allclose(found, fusion["a, b, c, d"], atol=1e-4)
    for part in ("dev", "eval"):
        assert cli("apply", "model.json", f"{part}.tsv", "-o", f"{part}_out.tsv").code == 0
        result = cli("evaluate", f"{part}_out.tsv", "--key", f"{part}_key.tsv", *under).json
        expected = official[f"sasv_{part}"]["asvspoof5_t2_tandem"]
        assert abs(result["t_eer"] - expected["teer_percent"] / 100) < 1e-12
        assert abs(result["min_t_dcf"] - expected["min_tdcf_fixed_asv_rates"]) < 1e-9
    assert result["min_a_dcf"] <= 0.0335
    assert result["act_a_dcf"] <= 0.042


@pytest.mark.filterwarnings("ignore::fastpsr.FastpsrWarning")
@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        (np.asarray, []),
        (lambda raw: raw[:, ::-1], ["t_eer_near_chance"]),
        (lambda raw: raw * [1, -1], ["t_eer_near_chance"]),
        (
            lambda raw: 1.0 * (raw > np.quantile(raw, [0.3, 0.5], axis=0).diagonal()),
            ["t_eer_unequal"],
        ),
    ],
)
def test_a_t_eer_that_says_little_is_explained(change, kinds):
    raw, labels = three_classes()
    result = fastpsr.evaluate(as_scores(change(raw), labels), MODEL, protocol=SASV)
    assert [note.kind for note in result.warnings if note.kind.startswith("t_eer")] == kinds
